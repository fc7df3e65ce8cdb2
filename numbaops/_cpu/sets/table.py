"""Keys from a small range: each has its own entry in a table, and nothing is compared."""

from typing import NamedTuple

import numpy as np

from numbaops._cpu import jit, pool
from numbaops._cpu.sets import runs
from numbaops._cpu.sets.groups import NO_INDICES, Groups, Wanted, take
from numbaops._cpu.sets.launch import Kernel, Key, Pointer, given, narrowest_index, split
from numbaops._cpu.sets.native import advance, fetch, put
from numbaops._cpu.sets.source import BLOCK, Source, key_block, key_range, read

# All threads' tables together may take this many bytes per element: more threads, or less memory.
_BYTES_PER_ELEMENT = 16


class Range(NamedTuple):
    """`span` keys, from `low` up."""

    low: int
    span: int


def range_of(source: Source) -> Range:
    """The smallest range that holds every key."""
    bounds = split(source.size)
    lows, highs = extremes = np.empty((2, len(bounds) - 1), np.uint64)
    _find_extremes(bounds, source.words, lows, highs)
    smallest, largest = extremes.tolist()
    return Range(min(smallest), max(largest) - min(smallest) + 1)


def affordable_tables(size: int, span: int, wanted: Wanted) -> int:
    """For how many threads `size` elements justify a table of `span` entries."""
    entry_bytes = 1 + 8 * wanted.first + 8 * wanted.counts
    return min(pool.get_num_threads(), _BYTES_PER_ELEMENT * size // (entry_bytes * span))


def group(source: Source, wanted: Wanted, within: Range) -> Groups:
    """The groups of `source` in ascending order. All keys lie `within`."""
    marks, first, counts = tally(source, wanted, within)
    ranking = Wanted(True, wanted.inverse, False, narrowest_index(within.span))
    present = runs.find(Source(marks), ranking, runs.MARKS)
    inverse = wanted.new_inverse(source.size)
    if wanted.inverse:
        look_up(source, present.inverse, within.low, inverse)
    first = take(first, present.first) if wanted.first else NO_INDICES
    counts = take(counts, present.first) if wanted.counts else NO_INDICES
    keys = present.first.view(np.uint64)
    keys += within.low
    return Groups(keys, first, inverse, counts)


def tally(source: Source, wanted: Wanted, within: Range) -> tuple[np.ndarray, ...]:
    """Per key `within`: 1 if it occurs, else 0; and, if wanted, where first and how often."""
    low, span = within
    bounds = split(source.size, max(1, affordable_tables(source.size, span, wanted)))
    parts = len(bounds) - 1
    marks = np.zeros(0 if wanted.first or wanted.counts else parts * span, np.uint8)
    first = np.full(parts * span, source.size, np.int64) if wanted.first else NO_INDICES
    counts = np.zeros(parts * span, np.int64) if wanted.counts else NO_INDICES
    _tally(bounds, source.words, marks, first, counts, low, span)
    if parts > 1:
        _fold(split(span, weight=parts), marks, first, counts, parts, span)
    first, counts = first[:span], counts[:span]
    if wanted.first or wanted.counts:
        marks = (first < source.size if wanted.first else counts > 0).view(np.uint8)
    return marks[:span], first, counts


def look_up(source: Source, entries: np.ndarray, low: int, out: np.ndarray) -> None:
    """Write `entries[key - low]` for each key. Keys outside the table get its last entry."""
    _look_up(split(source.size), source.words, entries, out, low, entries.size - 1)


@Kernel
def _find_extremes(
    chunk: int, start: int, stop: int, source: Pointer, lows: Pointer, highs: Pointer
) -> int:
    block, low, high = key_block(), ~np.uint64(0), np.uint64(0)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        smallest, largest = key_range(block, count)
        low, high = min(low, smallest), max(high, largest)
    lows[chunk], highs[chunk] = low, high
    return 0


@jit.helper
def _read_entries(
    source: Pointer, at: int, count: int, block: Pointer, low: Key, last: Key
) -> None:
    read(source, at, count, block)
    for i in range(count):
        block[i] = min(block[i] - low, last)


@Kernel
def _tally(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    marks: Pointer,
    first: Pointer,
    counts: Pointer,
    low: Key,
    span: int,
) -> int:
    block, base = key_block(), part * span
    # Backwards, so that the position written last is the first.
    for end in range(stop, start, -BLOCK):
        count = min(BLOCK, end - start)
        _read_entries(source, end - count, count, block, low, np.uint64(span - 1))
        if given(first):
            for i in range(1, count + 1):
                put(advance(first, base), block[count - i], end - i)
        if given(marks):
            for i in range(count):
                put(advance(marks, base), block[i], 1)
        if given(counts):
            for i in range(count):
                advance(counts, base)[block[i]] += 1
    return 0


@Kernel
def _fold(
    chunk: int,
    start: int,
    stop: int,
    marks: Pointer,
    first: Pointer,
    counts: Pointer,
    parts: int,
    span: int,
) -> int:
    for base in range(span, parts * span, span):
        if given(marks):
            for i in range(start, stop):
                marks[i] |= marks[base + i]
        if given(first):
            for i in range(start, stop):
                first[i] = min(first[i], first[base + i])
        if given(counts):
            for i in range(start, stop):
                counts[i] += counts[base + i]
    return 0


@Kernel
def _look_up(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    entries: Pointer,
    out: Pointer,
    low: Key,
    last: Key,
) -> int:
    block = key_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        _read_entries(source, at, count, block, low, last)
        for i in range(count):
            out[at + i] = fetch(entries, block[i])
    return 0
