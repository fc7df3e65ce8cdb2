"""The total float64 weight in each bin. It starts sooner than a general reduction by label.

Chunks depend on the sizes alone, and their totals are added in order, so results are reproducible.
"""

import functools
from collections.abc import Callable

import numpy as np

from numbaops._core.formulas import two_sum
from numbaops._core.plans import planner
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, advance
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, split
from numbaops._cpu.threads import pool

# Input of up to this many elements may be converted first, and may have up to this many bins.
_SMALL = 1 << 19
# A chunk has at least so many elements, and so many for each of its bins.
_CHUNK, _ELEMENTS_PER_BIN, _MOST_CHUNKS = 1 << 15, 32, 64

jit.helper(two_sum)
# No partial sum can overflow, unless a weight is this large.
_HUGE = 2.0**960


def takes(codes: np.ndarray, weights: np.ndarray, count: int) -> bool:
    """Whether `sums` needs no large copy, and leaves no threads idle."""
    if codes.size <= _SMALL or codes.size != weights.size:
        return count <= _SMALL and codes.size == weights.size
    is_dense = codes.flags.c_contiguous and weights.flags.c_contiguous
    is_native = (codes.dtype, weights.dtype) == (np.int64, np.float64)
    return is_dense and is_native and _chunks(codes.size, count) >= _MOST_CHUNKS // 4


def sums(codes: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, int] | None:
    """The total for each code below `count`, and the greatest code as a uint64.

    None if a weight is huge.
    """
    codes, weights = np.ascontiguousarray(codes, np.int64), np.ascontiguousarray(weights, float)
    run, chunks, row = _plan(codes.size, count)
    totals, errors, tops = np.zeros(chunks * row), np.zeros(chunks * row), np.empty(chunks, "u8")
    if run(codes, weights, totals, errors, tops):
        return None
    if chunks == 1:
        return totals, tops.item()
    merged = np.empty(count)
    _merge(split(count, weight=2 * chunks), totals, errors, merged, row, chunks)
    return merged, int(tops.max())


def _chunks(size: int, count: int) -> int:
    return max(min(size // max(_CHUNK, _ELEMENTS_PER_BIN * count), _MOST_CHUNKS), 1)


@planner
def _plan(size: int, count: int) -> tuple[Callable[..., int], int, int]:
    chunks = _chunks(size, count)
    # The padding keeps threads out of each other's cache lines.
    row = count + LINE_KEYS * (chunks > 1)
    arrays = NO_INDICES, *[np.empty(0)] * 3, np.empty(0, np.uint64)
    job = _add.job([size * k // chunks for k in range(chunks + 1)], arrays, (count, row, chunks))
    return functools.partial(pool.launcher(), job), chunks, row


@Kernel
def _merge(
    part: int,
    start: int,
    stop: int,
    totals: Pointer,
    errors: Pointer,
    out: Pointer,
    row: int,
    chunks: int,
) -> int:
    for base in range(row, chunks * row, row):
        for k in range(start, stop):
            totals[k], error = two_sum(totals[k], totals[base + k])
            errors[k] += errors[base + k] + error
    for k in range(start, stop):
        out[k] = totals[k] + errors[k] if abs(errors[k]) > 0 else totals[k]
    return 0


@Kernel
def _add(
    chunk: int,
    start: int,
    stop: int,
    codes: Pointer,
    weights: Pointer,
    all_totals: Pointer,
    all_errors: Pointer,
    tops: Pointer,
    count: int,
    row: int,
    chunks: int,
) -> int:
    totals, errors = advance(all_totals, chunk * row), advance(all_errors, chunk * row)
    top = np.uint64(0)
    for i in range(start, stop):
        code, weight = np.uint64(codes[i]), weights[i]
        top = max(top, code)
        if abs(weight) > _HUGE:
            return 1
        if code < np.uint64(count):
            totals[code], error = two_sum(totals[code], weight)
            errors[code] += error
    tops[chunk] = top
    for k in range(count if chunks == 1 else 0):
        # The error is NaN if the total is, and an empty bin's page need never be written.
        if abs(errors[k]) > 0:
            totals[k] += errors[k]
    return 0
