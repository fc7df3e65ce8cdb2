"""For many distinct keys: scatter them into buckets that fit in cache, then sort each bucket.

The keys don't carry their positions. Instead, each bucket's sort leaves every key's rank where the
key was scattered to, and a second pass repeats the scatter's steps to read those ranks back.
"""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile.intrinsics import CACHE_LINE, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, put
from numbaops._cpu.factorize import in_cache
from numbaops._cpu.factorize.groups import Groups, new_codes
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, write
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Pointer,
    given,
    indices,
    narrowest_index,
    signed,
)
from numbaops._cpu.sorting import bucket_scatter, radix
from numbaops._cpu.threads import prefault


def sort_and_group(source: Source, wanted: Wanted) -> Groups:
    """The groups of any keys in ascending order, by buckets if there are enough of them."""
    is_long = source.size > bucket_scatter.PAYS_ABOVE
    return group(source, wanted) if is_long else in_cache.group(source, wanted)


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order."""
    size, ranked = source.size, wanted.first or wanted.codes
    bucketed, (bounds, homes, cursors) = bucket_scatter.distribute(source, ranked)
    if not ranked:
        del homes
    keys, edges, unsorted, tasks, shares = bucketed
    del bucketed
    # No rank is as high as the length of the scratch.
    ranks = np.empty(size * ranked, narrowest_index(room := shares.item(-1)))
    scratch, distinct = np.empty(room, np.uint64), np.empty(len(tasks) - 1, np.int64)
    _sort(tasks, keys, edges, unsorted, scratch, shares, distinct, ranks, radix.address())
    del scratch
    total = sum(distinct.tolist())
    if total == size:
        # Per bucket, how many distinct keys come before it.
        offsets, counts = edges, np.ones(size, np.int64) if wanted.counts else NO_INDICES
    else:
        repeated, keys = keys, np.empty(total, keys.dtype)
        offsets, counts = np.empty(edges.size, np.int64), indices(total, wanted.counts)
        _drop_repeats(tasks, repeated, edges, unsorted, distinct, offsets, keys, counts)
        del repeated
    first, codes = indices(total, wanted.first), new_codes(wanted, size)
    if ranked:
        prefault.populate(first)
        _read_ranks(bounds, homes, cursors, ranks, offsets, first, codes, *cursors.shape)
    return Groups(keys, first, codes, counts)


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
    """Sort, and write each key's rank at its old place. A first occurrence's rank is inverted.

    Also write how many distinct keys the task has.
    """
    keys, total = advance(scratch, shares[task]), 0
    for bucket in range(start, stop):
        stored, ranks = advance(bucketed, edges[bucket]), advance(all_ranks, edges[bucket])
        count, changes = edges[bucket + 1] - edges[bucket], 0
        if not unsorted[bucket]:
            for i in range(count * given(all_ranks)):
                ranks[i] = ~0 if i == 0 else 0
            total += min(count, 1)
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
        total += changes + 1
    distinct[task] = total
    return 0


@Kernel
def _drop_repeats(
    task: int,
    start: int,
    stop: int,
    bucketed: Pointer,
    edges: Pointer,
    unsorted: Pointer,
    distinct: Pointer,
    offsets: Pointer,
    keys: Pointer,
    counts: Pointer,
) -> int:
    """Write each key of the sorted buckets once, and how many are written before each bucket."""
    number = -1
    for earlier in range(task):
        number += distinct[earlier]
    for bucket in range(start, stop):
        stored, count = advance(bucketed, edges[bucket]), edges[bucket + 1] - edges[bucket]
        offsets[bucket] = number + 1
        if not count:
            continue
        number, length = number + 1, 1 if unsorted[bucket] else count
        keys[number] = stored[0]
        if given(counts):
            counts[number] = length
        for i in range(1, unsorted[bucket]):
            is_new = stored[i] != stored[i - 1]
            number += is_new
            keys[number] = stored[i]
            if given(counts):
                counts[number] = length = length * (1 - is_new) + 1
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
