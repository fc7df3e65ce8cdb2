"""Copying the items at given positions, and comparing neighbours, on all threads."""

import math

import numpy as np

from numbaops._core.formulas import Formula
from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# From this many items on, a kernel that copies them repays its launch. A large item counts for
# one more with each so many bytes.
_PARALLEL_TAKE, _LARGE_ITEM = 1 << 12, 256
# Likewise for a kernel that compares neighbours, which NumPy does with SIMD.
_PARALLEL_DIFFERENCES = 1 << 20
# Scattered items are prefetched this many places ahead, which hides the latency of memory.
_AHEAD = 32
# `ndarray.flat` refuses more.
_FLAT_DIMENSIONS = 32


def take(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`table[positions]`, for a table of any dtype and layout. It must have at least one axis."""
    is_few = positions.size * (1 + table[:1].nbytes // _LARGE_ITEM) < _PARALLEL_TAKE
    if is_few or not (table.size and table[:1].flags.c_contiguous):
        return table[positions]
    out = np.empty((positions.size, *table.shape[1:]), table.dtype)
    item_bytes, stride = table.nbytes // len(table), table.strides[0]
    unit = math.gcd(item_bytes, stride, table.ctypes.data, 8)
    words = [array.reshape(-1).view(f"u{unit}") for array in (table[:1], out)]
    width, step = item_bytes // unit, stride // unit % (1 << 64)
    _take(split(positions.size, weight=width), positions, *words, width, step)
    return out


def differences(ufunc: np.ufunc, values: np.ndarray, out: np.ndarray) -> None:
    """Write `ufunc` of each value and the one before it."""
    if values.size < _PARALLEL_DIFFERENCES:
        ufunc(values[1:], values[:-1], out=out)
    else:
        evaluate(Formula(ufunc, out.dtype), values[1:], values[:-1], out=out)


def take_flat(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The elements at `positions` in C order, with no copy of the others."""
    if array.flags.c_contiguous or array.ndim == 1:
        return take(array.reshape(-1), positions)
    if array.ndim <= _FLAT_DIMENSIONS:
        return array.flat[positions]
    # NumPy takes fewer indices than it has dimensions.
    array = array.squeeze()
    return array[np.unravel_index(positions, array.shape)]


@Kernel
def _take(
    chunk: int,
    start: int,
    stop: int,
    positions: Pointer,
    table: Pointer,
    out: Pointer,
    width: int,
    step: Key,
) -> int:
    """Items are `step` words apart. It comes as a key, since it may be negative."""
    for i in range(start, stop):
        prefetch(address_of(advance(table, positions[min(i + _AHEAD, stop - 1)] * signed(step))))
        item, copy = advance(table, positions[i] * signed(step)), advance(out, i * width)
        for word in range(width):
            copy[word] = item[word]
    return 0
