"""Giving zeros and NaNs their bits and their order back after NumPy's SIMD sort, in one launch.

A sorted slice shows at a glance whether it has any, so this is almost free where none does.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import empty_like
from numpy.lib.stride_tricks import as_strided

from numbaops._core import keys
from numbaops._core.layout import Strides
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance
from numbaops._cpu.pointers.launch import NO_KEYS, Kernel, Key, Pointer, given
from numbaops._cpu.threads import pool

_Mend = Callable[[np.ndarray, np.ndarray], int]


@functools.lru_cache(maxsize=1024)
def plan(shape: tuple[int, ...], strides: Strides, dtype: np.dtype, axis: int | None) -> _Mend:
    """`mend(result, original)` for an original of this layout, in native float32 or float64.

    The result is its `copy("K")` sorted along `axis`, or else all of it sorted in a row.
    """
    order: Any = "C" if axis is None else "K"
    unsigned = keys.key_dtype(dtype)
    sign, infinity = np.array([-0.0, np.inf], dtype).view(unsigned).tolist()
    dense = empty_like(as_strided(np.empty(1, dtype), shape, strides), order=order).strides
    length = math.prod(shape) if axis is None else shape[axis]
    inner = 1 if axis is None or length == 1 else dense[axis] // dtype.itemsize
    scalars = length, inner, sign, infinity
    job = _mend.job((0, math.prod(shape)), [np.empty(0, unsigned)] * 2, scalars)
    run = functools.partial(pool.launcher(), job)
    if dense == strides:
        return run
    return lambda result, original: run(result, NO_KEYS) and run(result, original.copy(order))


@jit.helper
def _refill(
    line: Pointer, source: Pointer, length: int, step: int, at: int, low: Key, span: Key, mask: Key
) -> None:
    """From place `at` on, write the source's values of a magnitude from `low` to `span` more."""
    end, usual, alike = at, line[at * step], 0
    while end < length and (line[end * step] & mask) - low <= span:
        line[end * step] = usual
        end += 1
    # Most often they all have the same bits, which SIMD tells sooner.
    for i in range(length):
        alike += source[i * step] == usual
    for i in range(length if alike != end - at else 0):
        if at == end:
            break
        line[at * step] = bits = source[i * step]
        at += (bits & mask) - low <= span


@Kernel
def _mend(
    chunk: int,
    start: int,
    size: int,
    out: Pointer,
    source: Pointer,
    length: int,
    inner: int,
    sign: Key,
    infinity: Key,
) -> int:
    """Return whether the source is needed, and wasn't given. `inner` slices lie side by side."""
    zero, one = np.uint64(0), np.uint64(1)
    mask = sign - one
    for block in range(0, size, length * inner):
        for first in range(block, block + inner):
            line, zeros, nans = advance(out, first), 0, length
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
            # One call in a loop, since each is compiled on its own.
            for is_nan in range(1 - has_zeros, 1 + (nans < length)):
                at, low, span = (nans, infinity + one, mask) if is_nan else (zeros, zero, zero)
                _refill(line, advance(source, first), length, inner, at, low, span, mask)
    return 0
