"""The bins of samples, and how many elements each has."""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import bins, dtypes, keys, layout
from numbaops._core.factors import Wanted
from numbaops._core.reducers.extremes import Extreme
from numbaops._cpu.bins import edge_search
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, advance
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.factorize.factors import factorize
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Source,
    decode,
    index_block,
    key_block,
    modified,
    read,
    write,
)
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given, split
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.sorting import counting

_COUNTS = Wanted(counts=True)
# The greatest code is guessed from this many. If the guess is high enough, it saves a pass.
_SAMPLED = 256
# Room for this many codes costs nothing, and keeps threads' tables out of each other's cache lines.
_LEAST_GUESS = 2048
# A chunk gets a table of its own for every so many elements per bin.
_ELEMENTS_PER_ENTRY = 4
# Up to this many integers, NumPy finds their extremes in less time than a kernel takes to start.
_FEW_INTEGERS = 1 << 14


def extremes(array: np.ndarray, /) -> np.ndarray:
    """The least and the greatest of some real values. A NaN is the greatest."""
    if array.size <= _FEW_INTEGERS and array.dtype.kind in "iu":
        return np.array([array.min(), array.max()])
    low, span = direct_table.range_of(Source(_in_memory_order([array])[0]))
    return decode(np.array((low, low + span - 1), np.uint64), dtypes.native(array.dtype))


def code_span(codes: np.ndarray, /) -> int:
    """One more than the greatest of some integers. Raises if any is negative."""
    unsigned = codes.view(bins.unsigned(codes.dtype))
    if codes.size <= _FEW_INTEGERS:
        greatest = unsigned.item(unsigned.argmax())
    else:
        dtype = keys.key_dtype(codes.dtype)
        (greatest,) = results(Extreme(dtype, dtype), [unsigned], (), (0,))
    return bins.span_of(greatest, codes.dtype)


def code_counts(codes: np.ndarray, least: int, /) -> np.ndarray:
    """How often each of the integers from 0 up occurs, with a length of at least `least`."""
    if not codes.size:
        return np.zeros(least, np.intp)
    # As uint64 a code is its own key, and a negative one lies outside any table.
    source = Source(codes, np.dtype(np.uint64))
    guess = _guess(codes)
    is_cheap = guess <= max(codes.size, _LEAST_GUESS)
    tallied = (
        direct_table.tally(source, _COUNTS, direct_table.Range(0, guess)) if is_cheap else None
    )
    if tallied:
        length = guess - int(tallied[0][::-1].argmax())
    else:
        length = code_span(codes)
        if bins.is_sparse(length, codes.size):
            present, _, _, found = factorize(codes, _COUNTS)
            if present.min() < 0 or present.max() >= length:
                raise modified()
            counts = np.zeros(max(length, least), np.intp)
            counts[present] = found
            return counts
        tallied = direct_table.tally(source, _COUNTS, direct_table.Range(0, length))
    if tallied is None:
        raise modified()
    counts = np.zeros(max(length, least), np.intp)
    counts[:length] = tallied[2][:length]
    return counts


def _guess(codes: np.ndarray) -> int:
    greatest = int(codes[:: codes.size // _SAMPLED + 1].max())
    return max(greatest + greatest // 2, _LEAST_GUESS)


def bin_counts(samples: Sequence[np.ndarray], edges: Sequence[np.ndarray], /) -> np.ndarray:
    """How many elements each bin has, with an axis per sample."""
    shape, size = bins.shape_of(edges), samples[0].size
    total = math.prod(shape)
    row = total + 1 + LINE_KEYS
    bounds = split(size)
    if (affordable := size // (_ELEMENTS_PER_ENTRY * row)) < len(bounds) - 1:
        bounds = split(
            size, max(affordable, direct_table.affordable_tables(size, 2 * row, _COUNTS), 1)
        )
    counts = np.empty((len(bounds) - 1, row), np.intp)
    _assign_bins(
        bounds, _in_memory_order(samples), edges, counts, np.empty(0, bins.code_dtype(0)), row
    )
    return counting.to_cursors(counts)[:total].reshape(shape).copy()


def bin_codes(samples: Sequence[np.ndarray], edges: Sequence[np.ndarray], /) -> np.ndarray:
    """Each element's bin, numbered in C order. Where it has none, the number of bins."""
    codes = np.empty(samples[0].shape, bins.code_dtype(math.prod(bins.shape_of(edges))))
    _assign_bins(split(codes.size), samples, edges, NO_INDICES, codes, 0)
    return codes


def bin_values(entries: np.ndarray, codes: np.ndarray, /) -> np.ndarray:
    """The `entries` at `codes` in C order, and zero for a code beyond them."""
    padded = np.append(entries, np.zeros(1, entries.dtype))
    places = np.empty(codes.size, np.int64)
    source = Source(codes, np.dtype(np.uint64))
    direct_table.look_up(source, NO_INDICES, direct_table.Range(0, padded.size), places)
    return take(padded, places).reshape(codes.shape)


def _in_memory_order(samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    if samples[0].flags.c_contiguous:
        return [*samples]
    axes = layout.memory_order(samples[0].shape, samples[0].strides)[::-1]
    return [sample.transpose(axes) for sample in samples]


def _assign_bins(
    bounds: list[int],
    samples: Sequence[np.ndarray],
    edges: Sequence[np.ndarray],
    counts: np.ndarray,
    codes: np.ndarray,
    row: int,
) -> None:
    axes = [
        edge_search.prepare(cuts, sample, right=True, closed=True)
        for cuts, sample in zip(edges, samples, strict=True)
    ]
    arrays = [array for source, finder in axes for array in (source.words, *finder)]
    arrays += [NO_INDICES, *edge_search.Finder()] * (2 - len(axes))
    rows, columns, *_ = *bins.shape_of(edges), 1
    _bin(bounds, *arrays, counts.reshape(-1), codes.reshape(-1), rows, columns, row)


@Kernel
def _bin(
    chunk: int,
    start: int,
    stop: int,
    x: Pointer,
    x_words: Pointer,
    x_limits: Pointer,
    y: Pointer,
    y_words: Pointer,
    y_limits: Pointer,
    counts: Pointer,
    codes: Pointer,
    rows: int,
    columns: int,
    row: int,
) -> int:
    block, found, other = key_block(), index_block(), index_block()
    own, total = advance(counts, chunk * row), rows * columns
    for entry in range(row):
        own[entry] = 0
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(x, at, count, block)
        shift = edge_search.find(x_words, x_limits, block, count, found) - 1
        # As an unsigned number, the bin before the first lies beyond the last.
        for i in range(count):
            found[i] = min(np.uint64(found[i] + shift), np.uint64(rows))
        if given(y):
            read(y, at, count, block)
            shift = edge_search.find(y_words, y_limits, block, count, other) - 1
            for i in range(count):
                column = other[i] + shift
                found[i] = (
                    min(found[i] * columns + column, total) if 0 <= column < columns else total
                )
        if given(counts):
            direct_table.count_each(found, count, own)
        else:
            write(found, count, codes, at)
    return 0
