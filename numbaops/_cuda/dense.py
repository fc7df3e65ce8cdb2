"""Contiguous arrays that kernels index freely, and `for_each`, which runs a step per index."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, SharedArray, Words, cuda, factory
from numbaops._cuda.device import arrays, driver
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.simt.operands import Launch

# Up to this many items, positions are held in 32 bits, which halves the traffic that they cause.
NARROW_UP_TO = np.iinfo(np.int32).max
# The positions of one thread. More keeps more loads in flight, and takes registers.
_POSITIONS_PER_THREAD = 4
# Host values are passed as a kernel's arguments, padded to one of these numbers. Arguments may take
# 4 KB, so a longer array is copied, which waits for the queue.
_FEW_LISTED, _MOST_LISTED = 16, 500


class Column(NamedTuple):
    """A dense array within a step: at a global address, or at a byte of a shared array."""

    start: Value
    dtype: np.dtype
    shared: SharedArray = None
    # Where `put` leaves its stores, if they are to be made later.
    pending: list[tuple[Value, Value, Value]] | None = None

    def get(self, position: Value) -> Value:
        """The value at `position`."""
        return instructions.load(self._at(position), self.dtype, shared=self.shared)[0]

    def put(self, position: Value, value: Value, guard: Value = None) -> None:
        """Convert and write a value, unless a `guard` is false."""
        value = instructions.constant(value).astype(self.dtype)
        if self.pending is None:
            instructions.store(self._at(position), [value], guard, self.shared)
        else:
            self.pending.append((self._at(position), value, guard))

    def _at(self, position: Value) -> Value:
        return self.start + position.astype(np.int64) * self.dtype.itemsize


def for_each(function: Callable[..., None], count: int, *arguments: View | int) -> None:
    """Queue the step `function(position, *arguments)` for each position, with views as columns.

    A step's stores happen after it ends, so it can't read back what it has written.
    """
    kinds = tuple([x.dtype if isinstance(x, View) else None for x in arguments])
    Launch(_each(function, kinds), -(-count // _POSITIONS_PER_THREAD), (count,))(*arguments)


@factory
def _each(function: Callable[..., None], kinds: tuple[np.dtype | None, ...]) -> Kernel:
    @instructions.step
    def visit(first: Value, gap: Value, count: Value, words: Words) -> None:
        # All loads come first, since none can move past a store. Surplus ones repeat the first.
        stores, given = [], list(zip(words, kinds, strict=True))
        for position in [first + gap * k for k in range(_POSITIONS_PER_THREAD)]:
            pending: list[tuple[Value, Value, Value]] = []
            inside = position < count
            columns = [x if kind is None else Column(x, kind, None, pending) for x, kind in given]
            function(np.where(inside, position, first), *columns)
            stores += [(at, [x], inside if ok is None else inside & ok) for at, x, ok in pending]
        for store in stores:
            instructions.store(*store)

    @cuda.jit
    def each(words: Words, count: int) -> None:
        gap = cuda.blockDim.x
        first = cuda.blockIdx.x * gap * _POSITIONS_PER_THREAD + cuda.threadIdx.x
        if first < count:
            visit(first, gap, count, words)

    return each


def per_thread(function: Callable[..., None]) -> Kernel:
    """The kernel with a thread for each number below `count`, for steps too long for `for_each`.

    Each runs `function(addresses, number, first, second)`.
    """
    step = instructions.step(function)

    @cuda.jit
    def per_number(addresses: Words, count: int, first: int, second: int) -> None:
        number = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if number < count:
            step(addresses, number, first, second)

    return per_number


def position_dtype(count: int) -> np.dtype:
    """The type in which to count this many items."""
    return np.dtype(np.int32 if count <= NARROW_UP_TO else np.int64)


def items(array: Operand, axis: int | None = None, dtype: np.dtype | None = None) -> View:
    """The elements, or a row for each slice along `axis`, densely. It may be `array`'s memory."""
    dtype = array.dtype if dtype is None else dtype
    shape: tuple[int, ...] = (array.size,)
    if axis is not None and isinstance(array, View):
        array = array.part(to_front(array.shape, axis), to_front(array.strides, axis))
        shape = array.shape[0], math.prod(array.shape[1:])
    if not (isinstance(array, View) and array.dtype == dtype and array.is_in_c_order()):
        array = evaluate.copy(array, arrays.empty(array.shape, dtype))
    return array.part(shape, arrays.c_strides(shape, dtype.itemsize))


def to_front(per_axis: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """A shape or strides, with the entry for `axis` first."""
    return per_axis[axis], *per_axis[:axis], *per_axis[axis + 1 :]


def positions(*shape: int) -> View:
    """0, 1, 2 and so on, in C order."""
    count = math.prod(shape)
    result = arrays.empty(shape, position_dtype(count))
    for_each(_number, count, result)
    return result


def listed(values: np.ndarray) -> View:
    """Copy a 1-d host array of an 8-byte type to the device. This waits only for a long one."""
    result, values = arrays.empty(values.shape, values.dtype), np.ascontiguousarray(values)
    if values.size > _MOST_LISTED:
        driver.upload(values, result.address, arrays.queue.get().stream)
    elif values.size:
        room = _FEW_LISTED if values.size <= _FEW_LISTED else _MOST_LISTED
        words = values.view(np.int64).tolist() + [0] * (room - values.size)
        Launch(_listing_kernel(), 1, (1, values.size, 0)).at((result.address, *words))
    return result


@factory
def _listing_kernel() -> Kernel:
    @per_thread
    def write(words: Words, number: Value, count: Value, unused: Value) -> None:
        for k, word in enumerate(words[1:]):
            instructions.store(words[0] + 8 * k, [word], guard=count > k)

    return write


def download_scalars(scalars: Sequence[View]) -> np.ndarray:
    """Some 0-d arrays of one dtype, in a row on the host. This waits once for all of them."""
    stacked = arrays.empty([len(scalars)], scalars[0].dtype)
    for_each(_stack, 1, stacked, *scalars)
    return arrays.download(stacked)


def take(source: View, chosen: View, out: View | None = None) -> View:
    """`source[chosen]` of a dense array, in new memory or converted into that of a dense `out`."""
    shape = (chosen.size, *source.shape[1:])
    out = out or arrays.empty(shape, source.dtype)
    if len(shape) == 1:
        for_each(_take_value, out.size, source, chosen, out)
    elif out.size:
        for_each(_take_from_row, out.size, source, chosen, out, out.size // chosen.size)
    return out


def _number(position: Value, out: Column) -> None:
    out.put(position, position)


def _stack(first: Value, out: Column, *scalars: Column) -> None:
    for k, scalar in enumerate(scalars):
        out.put(first + k, scalar.get(first))


def _take_value(position: Value, source: Column, chosen: Column, out: Column) -> None:
    out.put(position, source.get(chosen.get(position)))


def _take_from_row(
    position: Value, source: Column, chosen: Column, out: Column, width: Value
) -> None:
    row, column = instructions.divide(position, width)
    out.put(position, source.get(chosen.get(row) * width + column))
