"""For keys from a small range: each has its own entry in a table, and nothing is compared."""

from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, atomic_min, fetch, put
from numbaops._cpu.factorize import runs
from numbaops._cpu.factorize.groups import Groups, new_codes
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    LARGEST_KEY,
    Source,
    key_block,
    key_range,
    read,
    write,
)
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    given,
    narrowest_index,
    signed,
    split,
)
from numbaops._cpu.threads import pool

# All threads' tables together may take this many bytes per element. More lets more threads work.
_BYTES_PER_ELEMENT = 10


class Range(NamedTuple):
    """`span` keys, from `low` up."""

    low: int
    span: int

    def widened(self, margin: int) -> "Range":
        """This range with `margin` more keys at each end, as far as there are such keys."""
        low = max(0, self.low - margin)
        return Range(low, min(self.low + self.span + margin, LARGEST_KEY + 1) - low)


def range_of(source: Source) -> Range:
    """The smallest range that holds every key."""
    extremes = np.array((LARGEST_KEY, LARGEST_KEY), np.uint64)
    _find_extremes(split(source.size), source.words, extremes)
    low, below_largest = extremes.tolist()
    return Range(low, LARGEST_KEY - below_largest - low + 1)


def affordable_tables(size: int, span: int, wanted: Wanted) -> int:
    """For how many threads `size` elements justify a table of `span` entries."""
    entry_bytes = 1 + narrowest_index(size).itemsize * (wanted.first + wanted.counts)
    return min(pool.width(), _BYTES_PER_ELEMENT * size // (entry_bytes * span))


def group(source: Source, wanted: Wanted, within: Range) -> Groups | None:
    """The groups of `source` in ascending order, or None if some key isn't `within`."""
    tallied = tally(source, wanted, within)
    if tallied is None:
        return None
    marks, first, counts = tallied
    present, ranks = _rank(marks, wanted.codes)
    codes = new_codes(wanted, source.size)
    if wanted.codes:
        if present[-1] - present[0] < present.size:
            # Without gaps, a key's rank is its distance from the lowest.
            look_up(source, ranks[:0], Range(within.low + int(present[0]), present.size), codes)
        else:
            look_up(source, ranks, within, codes)
    first, counts = (
        take(column, present).astype(np.int64, copy=False) if column.size else NO_INDICES
        for column in (first, counts)
    )
    keys = present.view(np.uint64)
    keys += within.low
    return Groups(keys, first, codes, counts)


def _rank(marks: np.ndarray, ranked: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which entries are marked and, if `ranked`, the number of each among those."""
    wanted = Wanted(first=True, codes=ranked, index_dtype=narrowest_index(marks.size))
    _, present, ranks, _ = runs.find(Source(marks), wanted, runs.MARKS)
    # These are -1, which would become the code of a key that changed since it was tallied.
    ranks[: present[0]] = 0
    return present, ranks


def tally(source: Source, wanted: Wanted, within: Range) -> tuple[np.ndarray, ...] | None:
    """Per key `within`: 1 if it occurs, else 0; and, if wanted, where first and how often.

    None if some key lies outside.
    """
    (low, span), index = within, narrowest_index(source.size)
    bounds = split(source.size, max(1, affordable_tables(source.size, span, wanted)))
    parts = len(bounds) - 1
    marks = np.zeros(0 if wanted.first or wanted.counts else parts * span, np.uint8)
    first = np.full(parts * span * wanted.first, source.size, index)
    counts = np.zeros(parts * span * wanted.counts, index)
    if _tally(bounds, source.words, marks, first, counts, low, span):
        return None
    if parts > 1:
        _merge_tables(split(span, weight=parts), marks, first, counts, parts, span)
        # Copies, which free the other threads' tables.
        marks, first, counts = marks[:span].copy(), first[:span].copy(), counts[:span].copy()
    if wanted.first or wanted.counts:
        marks = (first < source.size if wanted.first else counts > 0).view(np.uint8)
    return marks, first, counts


def look_up(source: Source, entries: np.ndarray, within: Range, out: np.ndarray) -> None:
    """Write each key's entry or, if there are none, its place. Keys not `within` get the last."""
    _look_up(split(source.size), source.words, entries, out, within.low, within.span - 1)


@jit.helper
def count_each(places: Pointer, count: int, counts: Pointer) -> None:
    """Add one to the entry at each of `count` places."""
    # Many virtual machines don't let a load pass an earlier store whose address is unknown. So four
    # places are loaded before any entry is updated.
    for i in range(0, count - 3, 4):
        first, second, third, fourth = places[i], places[i + 1], places[i + 2], places[i + 3]
        counts[first] += 1
        counts[second] += 1
        counts[third] += 1
        counts[fourth] += 1
    for i in range(count - count % 4, count):
        counts[places[i]] += 1


@Kernel
def _find_extremes(chunk: int, start: int, stop: int, source: Pointer, extremes: Pointer) -> int:
    """Lower the first word to the smallest key, and the second to the largest key's complement."""
    block, low, high = key_block(), ~np.uint64(0), np.uint64(0)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        smallest, largest = key_range(block, count)
        low, high = min(low, smallest), max(high, largest)
    atomic_min(extremes, 0, low)
    atomic_min(extremes, 1, ~high)
    return 0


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
    """Return whether a key lay outside the table."""
    block, base = key_block(), part * span
    for at in range(start, stop, BLOCK):
        count, outside = min(BLOCK, stop - at), 0
        read(source, at, count, block)
        for i in range(count):
            block[i] = entry = block[i] - low
            outside += entry >= np.uint64(span)
        if outside:
            return 1
        if given(marks):
            for i in range(count):
                put(advance(marks, base), block[i], 1)
        if given(first):
            for i in range(count):
                earliest = advance(first, base + signed(block[i]))
                earliest[0] = min(earliest[0], at + i)
        if given(counts):
            count_each(block, count, advance(counts, base))
    return 0


@Kernel
def _merge_tables(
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
        read(source, at, count, block)
        for i in range(count):
            block[i] = min(block[i] - low, last)
        if given(entries):
            for i in range(count):
                block[i] = fetch(entries, block[i])
        write(block, count, out, at)
    return 0
