"""For many distinct keys: scatter them into buckets that fit in cache, then sort each bucket.

The keys don't carry their positions. Instead, each bucket's sort leaves every key's rank where the
key was scattered to, and a second pass repeats the scatter's steps to read those ranks back.
"""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile.intrinsics import CACHE_LINE, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, put
from numbaops._cpu.factorize import runs
from numbaops._cpu.factorize.groups import Groups, new_codes
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, write
from numbaops._cpu.pointers.launch import (
    Kernel,
    Pointer,
    given,
    indices,
    narrowest_index,
    running_total,
    signed,
)
from numbaops._cpu.sorting import bucket_scatter, radix
from numbaops._cpu.threads import prefault


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order."""
    bucketed, (bounds, homes, cursors) = bucket_scatter.distribute(source)
    size, ranked = source.size, wanted.first or wanted.codes
    if not ranked:
        del homes
    ranks, offsets = _sort_buckets(bucketed, ranked)
    if offsets[-1] == size:
        keys, counts = bucketed.keys, np.ones(size * wanted.counts, np.int64)
    else:
        chunks, counted = bucketed.edges[bucketed.tasks].tolist(), Wanted(counts=wanted.counts)
        keys, _, _, counts = runs.collect(
            Source(bucketed.keys),
            chunks,
            offsets[bucketed.tasks],
            counted,
            key_dtype=bucketed.keys.dtype,
        )
    del bucketed
    first, codes = indices(keys.size, wanted.first), new_codes(wanted, size)
    if ranked:
        prefault.populate(first)
        _read_ranks(bounds, homes, cursors, ranks, offsets, first, codes, *cursors.shape)
    return Groups(keys, first, codes, counts)


def _sort_buckets(bucketed: bucket_scatter.Bucketed, ranked: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sort in place. Return the ranks, and per bucket how many distinct keys come before it."""
    keys, edges, unsorted, tasks = bucketed
    ranks = np.empty(keys.size * ranked, narrowest_index(int((edges[1:] - edges[:-1]).max())))
    scratch, shares = radix.share_scratch(unsorted, tasks, ranked)
    distinct = np.zeros(unsorted.size, np.int64)
    _sort(tasks, keys, edges, unsorted, scratch, shares, distinct, ranks, radix.address())
    return ranks, running_total(distinct)


@Kernel
def _sort(
    task: int,
    start: int,
    stop: int,
    bucketed: Pointer,
    edges: Pointer,
    unsorted: Pointer,
    scratch: Pointer,
    shares: Pointer,
    distinct: Pointer,
    all_ranks: Pointer,
    sorter: int,
) -> int:
    """Sort, and write each key's rank at its old place. A first occurrence's rank is inverted."""
    keys = advance(scratch, shares[task])
    for bucket in range(start, stop):
        stored, ranks = advance(bucketed, edges[bucket]), advance(all_ranks, edges[bucket])
        count, changes = edges[bucket + 1] - edges[bucket], 0
        if not unsorted[bucket]:
            for i in range(count * given(all_ranks)):
                ranks[i] = ~0 if i == 0 else 0
            distinct[bucket] = min(count, 1)
            continue
        order = bucket_scatter.sort_bucket(sorter, stored, count, keys, given(all_ranks))
        if given(order):
            ranks[order[0]] = ~0
            for i in range(1, count):
                is_new = keys[i] != keys[i - 1]
                changes += is_new
                ranks[order[i]] = changes ^ -signed(is_new)
        else:
            for i in range(count - 1):
                changes += keys[i] != keys[i + 1]
        distinct[bucket] = changes + 1
    return 0


@Kernel
def _read_ranks(
    chunk: int,
    start: int,
    stop: int,
    homes: Pointer,
    all_cursors: Pointer,
    ranks: Pointer,
    offsets: Pointer,
    first: Pointer,
    codes: Pointer,
    chunks: int,
    bucket_count: int,
) -> int:
    cursors = advance(all_cursors, (chunk - 1) % chunks * bucket_count)
    numbers, firsts = index_block(), index_block()
    for at in range(start, stop, BLOCK):
        count, found = min(BLOCK, stop - at), 0
        for i in range(count):
            bucket = homes[at + i]
            position = cursors[bucket]
            cursors[bucket], rank = position + 1, signed(ranks[position])
            prefetch(address_of(advance(ranks, position)) + CACHE_LINE)
            numbers[i], firsts[found] = offsets[bucket] + (rank ^ rank >> 63), i
            found += rank < 0
        if given(codes):
            write(numbers, count, codes, at)
        if given(first):
            for k in range(found):
                i = firsts[k]
                put(first, numbers[i], at + i)
    return 0
