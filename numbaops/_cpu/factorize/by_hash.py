"""For few distinct keys: all threads number them in one hash table, and only those are sorted."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize.by_sort import sort_and_group
from numbaops._cpu.factorize.groups import Groups, new_codes, renumber_codes
from numbaops._cpu.hashtable import build
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Bounds,
    Kernel,
    Pointer,
    given,
    indices,
    split,
)


def group(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int, first_seen: bool
) -> Groups | None:
    """The groups of `source`, in either order of `dispatch.group`. See `build.fill`."""
    codes = new_codes(wanted, source.size)
    tracked = Wanted(wanted.first, wanted.codes, wanted.counts, values=not first_seen)
    table = build.fill(source, tracked, bounds, expected, limit, codes)
    if table is None:
        return None
    keys, first, counts = table[1:]
    del table
    is_ranked = wanted.codes or wanted.counts or (wanted.first and not first_seen)
    ranking = Wanted(codes=is_ranked, index_dtype=wanted.index_dtype)
    keys, _, ranks, _ = sort_and_group(Source(first.view("u8") if first_seen else keys), ranking)
    if first_seen:
        # The unused numbers sort last.
        earliest, keys, first = keys.view("i8"), NO_KEYS, NO_INDICES
        earliest = earliest[:-1] if earliest[-1] < 0 else earliest
    else:
        earliest = indices(keys.size, wanted.first)
    # A key is never counted if another thread overwrites it while the table grows.
    totals = np.zeros(max(keys.size, earliest.size), np.int64) if wanted.counts else NO_INDICES
    if first.size or counts.size:
        rows, row = len(counts), counts.shape[-1]
        _place(
            split(ranks.size, weight=rows + 1), ranks, first, counts, earliest, totals, rows, row
        )
    renumber_codes(codes, ranks)
    return Groups(keys, earliest, codes, totals)


@Kernel
def _place(
    chunk: int,
    start: int,
    stop: int,
    ranks: Pointer,
    first: Pointer,
    counts: Pointer,
    earliest: Pointer,
    totals: Pointer,
    rows: int,
    row: int,
) -> int:
    """Write the first position and the total count of each number that is used, at its rank."""
    for base in range(row, rows * row, max(row, 1)):
        for number in range(start, stop):
            counts[number] += counts[base + number]
    for number in range(start, stop):
        if given(first) and first[number] >= 0:
            earliest[ranks[number]] = first[number]
        if given(counts) and counts[number]:
            totals[ranks[number]] = counts[number]
    return 0
