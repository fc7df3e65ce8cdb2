"""Orders rows by sorting their first column, and then only the rows that tie by each next one.

`order` lists the rows. `marks` is 1 at the start of each segment of rows that tie so far, and has
one more 1 after the last row.
"""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, advance, count_below, fetch
from numbaops._cpu.factorize import runs, segmented_sort
from numbaops._cpu.pointers.gather import differences, take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Scattered,
    Source,
    index_block,
    key_block,
    read_at,
)
from numbaops._cpu.pointers.launch import Kernel, Pointer
from numbaops._cpu.sorting import radix, stable

# Up to this many keys, comparing every pair in vectors beats a sort's mispredicted branches.
_FEW = 48
# Rows per batch. In a larger batch more cache misses overlap, until its rows outgrow the cache.
_BATCH = 1024


def sort_column(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order and the marks that one column gives."""
    keys, order = stable.sort_keys(Source(column), ordered=True)
    marks = np.ones(column.size + 1, np.uint8)
    differences(np.not_equal, keys, marks[1:-1].view(bool))
    return order, marks


def break_ties(order: np.ndarray, marks: np.ndarray, table: np.ndarray, first: int = 0) -> None:
    """Refine `order` and `marks` in place, by the columns of a 2-d `table` from `first` on."""
    width = table.shape[1]
    work, long = _segments(marks)
    # All threads sort each long segment, a column at a time, until only short ones are left.
    for column in range(first, width):
        if not long:
            break
        for k in long:
            start, stop = work.edges[k : k + 2]
            moves, marks[start : stop + 1] = sort_column(take(table[:, column], order[start:stop]))
            order[start:stop] = take(order[start:stop], moves)
        if width - first > 1:
            work, long = _segments(marks)
    keys, tied = Scattered(table.reshape(-1), table.dtype), np.empty_like(order)
    _sort_short(*work, keys.words, order, marks, tied, first, width, radix.address())


def _segments(marks: np.ndarray) -> tuple[segmented_sort.ShortSegments, list[int]]:
    edges = runs.find(Source(marks), Wanted(first=True), runs.MARKS).first
    return segmented_sort.share_out(edges, ordered=True)


@jit.helper
def _sort_few(keys: Pointer, size: int, members: Pointer, marks: Pointer) -> None:
    """A rank sort: a row goes after those with lower keys, and earlier ones with its own."""
    ranks, taken, before = index_block(), index_block(), index_block()
    for i in range(LINE_KEYS):
        keys[size + i] = ~np.uint64(0)
    for i in range(size):
        below = 0
        for line in range(0, size, LINE_KEYS):
            below += count_below(advance(keys, line), keys[i])
        ranks[i], taken[i], before[i] = below, 0, members[i]
    for i in range(size):
        rank = ranks[i]
        members[rank + taken[rank]], marks[rank] = before[i], 1
        taken[rank] += 1


@jit.helper
def _sort_segment(keys: Pointer, size: int, members: Pointer, marks: Pointer, sorter: int) -> None:
    if size <= _FEW:
        _sort_few(keys, size, members, marks)
    else:
        moves = advance(keys, size)
        radix.sort(sorter, keys, size, moves, advance(moves, size))
        for i in range(size):
            moves[i] = fetch(members, moves[i])
        for i in range(size):
            members[i] = moves[i]
        for i in range(1, size):
            marks[i] = keys[i] != keys[i - 1]


@jit.helper
def _keep_tied(places: Pointer, count: int, marks: Pointer) -> int:
    """Drop the places in `order` of rows that tie with no other. Return how many are left."""
    kept = 0
    for i in range(count):
        places[kept] = place = places[i]
        kept += not marks[place] & marks[place + 1]
    return kept


@Kernel
def _sort_short(
    task: int,
    segment: int,
    stop: int,
    edges: Pointer,
    sizes: Pointer,
    scratch: Pointer,
    starts: Pointer,
    table: Pointer,
    order: Pointer,
    marks: Pointer,
    all_tied: Pointer,
    first: int,
    width: int,
    sorter: int,
) -> int:
    """Take segments in batches, whose cache misses overlap and whose rows then stay in cache."""
    block, places = key_block(), index_block()
    keys, tied = advance(scratch, starts[task]), advance(all_tied, edges[segment])
    while segment < stop:
        # A long segment has size zero, and ends the batch.
        start, count = edges[segment], 0
        while segment < stop and count < _BATCH and start + count == edges[segment]:
            count, segment = count + sizes[segment], segment + 1
        for i in range(count):
            tied[i] = start + i
        for column in range(first, width):
            count = _keep_tied(tied, count, marks)
            if not count:
                break
            size, varies = 0, False
            for at in range(0, count, BLOCK):
                fetched = min(BLOCK, count - at)
                for i in range(fetched):
                    places[i] = fetch(order, tied[at + i]) * width + column
                read_at(table, places, fetched, block)
                for i in range(fetched):
                    keys[size], end = block[i], tied[at + i] + 1
                    size, varies = size + 1, varies | (block[i] != keys[0])
                    if marks[end]:
                        if varies:
                            low = end - size
                            _sort_segment(
                                keys, size, advance(order, low), advance(marks, low), sorter
                            )
                        size, varies = 0, False
    return 0
