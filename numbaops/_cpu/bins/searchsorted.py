"""Searches a sorted table of any length, without copying it.

If the values are many, a search in a sample of the entries narrows each range first. Bisection does
the rest, a level at a time across a block of values, so that their cache misses overlap.
"""

import numpy as np

from numbaops._core import bins
from numbaops._cpu.bins import edge_search
from numbaops._cpu.compile import jit
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Scattered,
    Source,
    index_block,
    key_block,
    read,
    read_at,
    write,
)
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given, signed, split

# A tree of five levels, which stays in the L2 cache.
_MOST_SAMPLED = 9**5 - 1
# The fewest values that repay making a finder, and how many it takes for each of its entries.
_FEWEST_VALUES, _VALUES_PER_SAMPLE = 4096, 8


def search(
    table: np.ndarray,
    values: np.ndarray,
    /,
    *,
    right: bool,
    sorter: np.ndarray | None = None,
    back: bool = False,
) -> np.ndarray:
    """How many entries of the ascending `table` precede each value, or if `back` don't."""
    possible = 256**values.itemsize
    if values.itemsize <= 2 and values.size >= max(_FEWEST_VALUES, _VALUES_PER_SAMPLE * possible):
        # Each value that the dtype can hold is searched for only once.
        every = np.arange(possible, dtype=f"u{values.itemsize}")
        found = search(table, every.view(values.dtype), right=right, sorter=sorter, back=back)
        return take(found, values.view(every.dtype))
    table, values, dtype = edge_search.comparable(table, values)
    order = NO_INDICES if sorter is None else np.require(sorter, np.int64, ["C", "A"])

    def places(ranks: slice) -> slice | np.ndarray:
        if sorter is None:
            return ranks
        if order[ranks].size:
            bins.require_places(order[ranks], table.size)
        return order[ranks]

    within = edge_search.reachable(table, dtype, places)
    length = within.stop - within.start
    step, source, finder = length + 1, Source(values, dtype), edge_search.Finder()
    if values.size >= _FEWEST_VALUES and dtype.kind != "c" and length:
        step = length // (min(values.size // _VALUES_PER_SAMPLE, _MOST_SAMPLED) + 1) + 1
        sample = table[places(slice(within.start + step - 1, within.stop, step))]
        # A bisection needs the keys of `dtype`.
        source, finder = edge_search.prepare(sample, values, right=right, may_widen=step == 1)

    out, entries = np.empty(values.shape, np.intp), Scattered(table, dtype)
    arrays = source.words, *finder, entries.words, order, out.reshape(-1)
    spans = within.start, within.stop, table.size, step
    bounds = split(values.size, weight=step.bit_length())
    if _search(bounds, *arrays, *spans, entries.width, right, back):
        bins.require_places(np.array(-1), table.size)
    return out


@jit.helper
def _advance(
    block: Pointer, probes: Pointer, count: int, found: Pointer, by: int, width: int, right: int
) -> None:
    """Advance each search whose probed entry precedes its value."""
    if width == 1:
        for i in range(count):
            found[i] += by * signed(probes[i] <= block[i] if right else probes[i] < block[i])
    else:
        for i in range(count):
            entry, key = probes[2 * i + 1], block[2 * i + 1]
            if_tied = (probes[2 * i] == block[2 * i]) & (entry <= key if right else entry < key)
            found[i] += by * signed((probes[2 * i] < block[2 * i]) | if_tied)


@Kernel
def _search(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    words: Pointer,
    limits: Pointer,
    table: Pointer,
    sorter: Pointer,
    out: Pointer,
    first: int,
    end: int,
    length: int,
    step: int,
    width: int,
    right: int,
    back: int,
) -> int:
    """Search from `first` to `end`. Return whether the sorter pointed outside the table."""
    block, probes, found, places = key_block(), key_block(), index_block(), index_block()
    for at in range(start, stop, BLOCK // width):
        count, left = min(BLOCK // width, stop - at), step - 1
        read(source, at * width, count * width, block)
        if given(words):
            passed = edge_search.find(words, limits, block, count, found)
            for i in range(count):
                found[i] = min(first + (found[i] + passed) * step, end - left)
        else:
            for i in range(count):
                found[i] = first
        while left:
            half = (left + 1) >> 1
            for i in range(count):
                places[i] = found[i] + half - 1
            for i in range(count * given(sorter)):
                places[i] = sorter[places[i]]
                if not 0 <= places[i] < length:
                    return 1
            read_at(table, places, count, probes)
            _advance(block, probes, count, found, half, width, right)
            left -= half
        for i in range(count * back):
            found[i] = length - found[i]
        write(found, count, out, at)
    return 0
