"""Restoring the bits and the order of zeros and NaNs after a sort or a partition.

Sorting networks, integer keys and NumPy's SIMD sort all lose the sign of a zero and the payload of
a NaN. This copies those values from the input again, in their original order.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import empty_like
from numpy.lib.stride_tricks import as_strided

from numbaops._core import dtypes, keys
from numbaops._core.fold import State
from numbaops._core.layout import Strides
from numbaops._core.plans import planner
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.logic import Exists
from numbaops._core.types import Value
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, lowest_bit
from numbaops._cpu.pointers.launch import NO_KEYS, Kernel, Key, Pointer, given, split
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.threads import pool

# A slice this long is tested 64 values at a time, which lets the loads overlap but adds a branch.
_LONG = 1 << 16


def is_irregular(value: Value) -> Value:
    """Whether a float is -0.0, or a NaN other than NumPy's own. A sort loses the bits of these."""
    unsigned = keys.key_dtype(value.dtype)
    bits, usual = value.view(unsigned), missing(value.dtype).view(unsigned)
    return (bits == 1 << 8 * unsigned.itemsize - 1) | (np.isnan(value) & (bits != usual))


@dataclass(frozen=True, kw_only=True)
class _AnyIrregular(Exists):
    def step(self, block: State, value: Value, *more: Value) -> State:
        return (block[0] | is_irregular(value),)


def has_irregular(array: np.ndarray) -> bool:
    """Whether sorting the array's keys loses any bits."""
    if dtypes.kind(dtype := dtypes.native(array.dtype)) != "f":
        return False
    test = _AnyIrregular(dtype, dtypes.BOOL, test="nonzero")
    return bool(results(test, [array], (), tuple(range(array.ndim)))[0])


@planner
def plan(
    shape: tuple[int, ...], strides: Strides, dtype: np.dtype, axis: int | None
) -> Callable[[np.ndarray, np.ndarray], int]:
    """A quick `restore(result, original)` on one thread, for small arrays of native floats.

    The result is the original's `copy("K")` sorted along `axis`, or else all of it in one row.
    """
    order: Literal["C", "K"] = "C" if axis is None else "K"
    dense = empty_like(as_strided(np.empty(1, dtype), shape, strides), order=order).strides
    length = math.prod(shape) if axis is None else shape[axis]
    inner = 1 if axis is None or length == 1 else dense[axis] // dtype.itemsize
    bits, scalars = np.empty(0, keys.key_dtype(dtype)), (length, inner, True, *_limits(dtype))
    run = functools.partial(
        pool.launcher(), _restore.job((0, math.prod(shape)), [bits] * 2, scalars)
    )
    if dense == strides:
        return run
    return lambda result, original: run(result, NO_KEYS) and run(result, original.copy(order))


def restore(
    result: np.ndarray, original: np.ndarray, length: int, inner: int, is_sorted: bool
) -> None:
    """Repair a dense `result` on all threads. In its memory, `inner` slices are interleaved."""
    dtype, original = dtypes.native(result.dtype), original.reshape(result.shape)
    if original.strides != result.strides or not original.dtype.isnative:
        strided, original = original, empty_like(result, dtype)
        original[...] = strided
    out, source = (x.ravel("K").view(keys.key_dtype(dtype)) for x in (result, original))
    if not result.dtype.isnative:
        out.byteswap(inplace=True)
    bounds = [length * number for number in split(out.size // length, weight=length)]
    _restore(bounds, out, source, length, inner, is_sorted, *_limits(dtype))
    if not result.dtype.isnative:
        out.byteswap(inplace=True)


def _limits(dtype: np.dtype) -> list[int]:
    """The sign bit, and the bits of infinity."""
    return np.array([-0.0, np.inf], dtype).view(keys.key_dtype(dtype)).tolist()


@jit.helper
def _refill_run(
    line: Pointer, source: Pointer, length: int, step: int, at: int, low: Key, span: Key, mask: Key
) -> None:
    """Refill the run at `at` with the source's values of a magnitude from `low` to `low + span`."""
    end, usual, alike = at, line[at * step], 0
    while end < length and (line[end * step] & mask) - low <= span:
        line[end * step] = usual
        end += 1
    # Most often they all have the same bits, which this loop shows at the speed of SIMD.
    for i in range(length):
        alike += source[i * step] == usual
    searched = length if alike != end - at else 0
    for i in range(searched if length < _LONG else 0):
        if at == end:
            break
        line[at * step] = bits = source[i * step]
        at += (bits & mask) - low <= span
    for top in range(0, searched if length >= _LONG else 0, 64):
        hits = 0
        for i in range(min(64, length - top)):
            hits |= int((source[(top + i) * step] & mask) - low <= span) << i
        while hits and at < end:
            line[at * step] = source[(top + lowest_bit(hits)) * step]
            at, hits = at + 1, hits & hits - 1


@jit.helper
def _refill_anywhere(
    line: Pointer, source: Pointer, length: int, step: int, infinity: Key, mask: Key
) -> None:
    """Refill a partitioned slice, whose zeros and NaNs may lie anywhere."""
    zeros, nans, last, zero = 0, 0, length - 1, np.uint64(0)
    for i in range(length):
        bits = source[i * step]
        # The limits hold even if another thread has changed the input since the partition.
        if bits & mask == zero:
            while zeros < last and line[zeros * step] & mask != zero:
                zeros += 1
            line[zeros * step], zeros = bits, min(zeros + 1, last)
        elif bits & mask > infinity:
            while nans < last and line[nans * step] & mask <= infinity:
                nans += 1
            line[nans * step], nans = bits, min(nans + 1, last)


@Kernel
def _restore(
    chunk: int,
    start: int,
    stop: int,
    out: Pointer,
    source: Pointer,
    length: int,
    inner: int,
    is_sorted: int,
    sign: Key,
    infinity: Key,
) -> int:
    """Return 1 if a sorted slice has a zero or a NaN, but `source` is null."""
    zero, one = np.uint64(0), np.uint64(1)
    mask = sign - one
    outer, column = divmod(start // max(length, 1), inner)
    for _ in range(start, stop, max(length, 1)):
        first = outer * length * inner + column
        outer, column = (outer + 1, 0) if column + 1 == inner else (outer, column + 1)
        line, zeros, nans = advance(out, first), 0, length
        if not is_sorted:
            _refill_anywhere(line, advance(source, first), length, inner, infinity, mask)
            continue
        # The NaNs are at the end, and a bisection finds where the zeros would start.
        while nans and line[(nans - 1) * inner] & mask > infinity:
            nans -= 1
        left = nans if line[0] >= sign else 0
        while left:
            half = (left + 1) >> 1
            zeros += half * (line[(zeros + half - 1) * inner] > sign)
            left -= half
        has_zeros = zeros < nans and line[zeros * inner] & mask == zero
        if (has_zeros or nans < length) and not given(source):
            return 1
        # Each call of a helper is compiled separately, so one call in a loop compiles sooner.
        for is_nan in range(1 - has_zeros, 1 + (nans < length)):
            at, low, span = (nans, infinity + one, mask) if is_nan else (zeros, zero, zero)
            _refill_run(line, advance(source, first), length, inner, at, low, span, mask)
    return 0
