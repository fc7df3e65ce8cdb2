"""Views of device memory, and the queue of the call that is under way."""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from numbaops._core import layout
from numbaops._core.layout import Strides
from numbaops._core.types import AnyArray
from numbaops._cuda.device import driver

BYTE = np.dtype(np.uint8)


@dataclass(eq=False)
class View:
    """An array in device memory, which `owner` keeps alive. Strides are in bytes."""

    address: int
    shape: tuple[int, ...]
    strides: Strides
    dtype: np.dtype
    # The library's own array or, for a view of a view, that one.
    owner: AnyArray

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def part(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int = 0,
        dtype: DTypeLike | None = None,
    ) -> "View":
        """Another view of this memory, which starts `offset` bytes further on."""
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return View(self.address + offset, tuple(shape), tuple(strides), dtype, self)

    def is_in_c_order(self) -> bool:
        """Whether the elements follow each other in memory, the last axis fastest."""
        dense = c_strides(self.shape, self.dtype.itemsize)
        return all(
            n == 1 or x == y for n, x, y in zip(self.shape, self.strides, dense, strict=True)
        )

    def extent(self) -> tuple[int, int]:
        """The lowest address in use, and the one after the highest."""
        if not self.size:
            return self.address, self.address
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(min(reach, 0) for reach in reaches)
        return low, low + sum(map(abs, reaches)) + self.dtype.itemsize


# A view, or a 0-d array on the host, which is passed by value.
Operand = View | np.ndarray


class Queue(NamedTuple):
    """Where an array's library would run its next operation, and how it allocates there."""

    device: int
    stream: int
    # `(shape, dtype, strides)` to a view of a new dense array. The device must be current.
    allocate: Callable[[tuple[int, ...], np.dtype, Strides], View]
    # If allocating is slow, this gives reusable scratch memory of at least so many bytes.
    lend: Callable[[int], View] | None = None


queue: ContextVar[Queue] = ContextVar("numbaops.cuda.queue")
# The small host arrays that the call has sent to the device, by their bytes.
sent: ContextVar[dict[bytes, View]] = ContextVar("numbaops.cuda.sent")


def c_strides(shape: Sequence[int], itemsize: int) -> Strides:
    """The strides of a dense array in C order."""
    return layout.dense_strides(shape, itemsize, range(len(shape))[::-1])


def empty(shape: Sequence[int], dtype: DTypeLike, strides: Strides | None = None) -> View:
    """A new dense array, in C order unless `strides` say otherwise."""
    dtype = np.dtype(dtype)
    strides = c_strides(shape, dtype.itemsize) if strides is None else strides
    return queue.get().allocate(tuple(shape), dtype, strides)


def scratch(size: int) -> View:
    """At least so many bytes, for work that this thread queues before it asks for more."""
    _, _, allocate, lend = queue.get()
    return lend(size) if lend else allocate((size,), BYTE, (1,))


def overlap(first: Operand, second: View) -> bool:
    """Whether the two may share memory."""
    if not isinstance(first, View):
        return False
    (low, high), (other_low, other_high) = first.extent(), second.extent()
    return low < other_high and other_low < high


def download(dense: View) -> np.ndarray:
    """A dense array's copy on the host. This waits for the queue."""
    host = np.ndarray(dense.shape, dense.dtype, strides=dense.strides if dense.size else None)
    if dense.size:
        driver.download(host, dense.address, queue.get().stream)
    return host
