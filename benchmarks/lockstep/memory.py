"""Global and shared memory. Every access is checked, and those of global memory are counted."""

import collections
import itertools
import math
import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np

from .threads import batch

WARP = 32
# Fills new memory, so that reading what nobody wrote changes the result.
_POISON = 0xA5
# The bits of an address above these are the number of its allocation.
_OFFSET_BITS = 40

# The "launches", the "waits", and the "bytes" that kernels have read and written.
counts: collections.Counter[str] = collections.Counter()

_allocations: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


class DeviceArray:
    """Stands in for one of Numba's."""

    __cuda_ndarray__ = True

    def __init__(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, stream: int
    ) -> None:
        self.shape, self.strides, self.dtype, self.stream = shape, strides, dtype, stream
        number = next(_numbers)
        self.gpu_data = np.full(math.prod(shape) * dtype.itemsize, _POISON, np.uint8)
        _allocations[number] = self.gpu_data
        self.device_ctypes_pointer = SimpleNamespace(value=number << _OFFSET_BITS)
        interface = {"shape": shape, "strides": strides, "typestr": dtype.str}
        self.__cuda_array_interface__ = interface | {"data": (number << _OFFSET_BITS, False)}


def allocation_at(address: Any) -> tuple[np.ndarray, Any]:
    """The bytes of the allocation that holds the first of some addresses, and their offsets."""
    number = int(np.ravel(address)[0]) >> _OFFSET_BITS
    return _allocations[number], address - (number << _OFFSET_BITS)


def of_active(value: Any) -> np.ndarray:
    """An array with the value of each active thread."""
    every = np.broadcast_to(value, batch.thread.shape)
    return every if batch.active is np.True_ else every[batch.active]


def for_all(values: np.ndarray) -> np.ndarray:
    """The inverse of `of_active`. The other threads get zeros."""
    if batch.active is np.True_:
        return values
    every = np.zeros(batch.thread.shape, values.dtype)
    every[batch.active] = values
    return every


def cells(address: Any, dtype: np.dtype, count: int, shared: Any) -> list[tuple[Any, Any]]:
    """For each of `count` neighbouring values, an array and the active threads' indices in it."""
    size = count * dtype.itemsize
    if shared is None:
        data, offsets = allocation_at(of_active(address))
        room, starts = data.size, offsets
        counts["bytes"] += size * _requests(offsets)
    else:
        data, room, offsets = shared.data.view(np.uint8), shared.room, of_active(address)
        starts = offsets + of_active(batch.block) * room
    unit = dtype.alignment
    if offsets.min() < 0 or offsets.max() + size > room:
        raise IndexError("an access outside its array")
    if np.bitwise_or.reduce(offsets) % (unit if count == 1 else min(size, 16)):
        raise IndexError("a misaligned access")
    index, length = starts >> unit.bit_length() - 1, (data.size - size) // unit + 1
    firsts = range(0, size, dtype.itemsize)
    return [(np.ndarray(length, dtype, data, first, (unit,)), index) for first in firsts]


def _requests(offsets: np.ndarray) -> int:
    """Neighbouring threads of a warp that name the same address share one request."""
    if (is_new := offsets[1:] != offsets[:-1]).all():
        return offsets.size
    warps = of_active(np.arange(batch.thread.size) // WARP)
    return 1 + np.count_nonzero(is_new | (warps[1:] != warps[:-1]))


class SharedArray:
    """A 1-d array for each block of the batch."""

    def __init__(self, length: int, dtype: Any) -> None:
        self.dtype, self.room = np.dtype(dtype), length * np.dtype(dtype).itemsize
        self.data = np.full((batch.block[-1] + 1) * self.room, _POISON, np.uint8)

    def _cells(self, index: Any) -> tuple[Any, Any]:
        return cells(index * self.dtype.itemsize, self.dtype, 1, self)[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        array, places = self._cells(index)
        return for_all(array[places].astype(np.int64))

    def __setitem__(self, index: Any, value: Any) -> None:
        array, places = self._cells(index)
        array[places] = of_active(value)

    def add(self, index: Any, amount: Any) -> None:
        """`cuda.atomic.add`."""
        np.add.at(*self._cells(index), of_active(amount).astype(self.dtype))
