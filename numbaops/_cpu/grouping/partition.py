"""Many distinct keys: deal them into buckets that fit in cache, then sort each bucket.

No positions are carried along. Each element remembers its bucket instead, and a second walk over
the input picks up, in the order they were dealt, the ranks that the buckets' sorts left behind.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import CACHE_LINE, prefetch
from numbaops._cpu.compile.native import address_of, advance, only_if, put
from numbaops._cpu.grouping import runs
from numbaops._cpu.grouping.groups import Groups, Wanted, indices, running_total
from numbaops._cpu.pointers.launch import (
    Bounds,
    Kernel,
    Pointer,
    given,
    narrowest_index,
    signed,
    split,
)
from numbaops._cpu.pointers.source import BLOCK, Source, index_block, key_block, read, write
from numbaops._cpu.sorting import buckets
from numbaops._cpu.sorting import radix as sorting

# Each task has scratch for one bucket, so this trades the threads at work against memory.
_BUCKETS_PER_TASK = 12


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order."""
    size, bounds = source.size, split(source.size)
    homes, sizes, limits = buckets.classify(source, bounds)
    bucket_count = limits.size + 1

    # Bucket by bucket and, within one, chunk by chunk: equal keys stay in the input's order.
    starts = running_total(sizes.T.ravel())
    edges = starts[:: len(sizes)].copy()
    cursors = starts[:-1].reshape(bucket_count, -1).T
    dealt = np.empty(size, np.uint32 if source.array.itemsize == 4 else np.uint64)
    _deal(bounds, source.words, homes, cursors.copy(), dealt, bucket_count)

    ranked = wanted.first or wanted.inverse
    if not ranked:
        del homes
    most = min(len(sizes), 2 + bucket_count // _BUCKETS_PER_TASK)
    tasks = sorting.share_out(edges, split(size, most))
    ranks, offsets = _sort_buckets(dealt, edges, limits, tasks, ranked)
    if offsets[-1] == size:
        keys, counts = dealt, np.ones(size * wanted.counts, np.int64)
    else:
        chunks, counted = edges[tasks].tolist(), Wanted(counts=wanted.counts)
        keys, _, _, counts = runs.collect(
            Source(dealt), chunks, offsets[tasks], counted, key_dtype=dealt.dtype
        )
    del dealt
    first, inverse = indices(keys.size, wanted.first), wanted.new_inverse(size)
    if ranked:
        _pick_up(bounds, homes, cursors.copy(), ranks, offsets, first, inverse, bucket_count)
    return Groups(keys, first, inverse, counts)


def _sort_buckets(
    dealt: np.ndarray, edges: np.ndarray, limits: np.ndarray, tasks: Bounds, ranked: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sort in place. Return the ranks, and per bucket how many distinct keys come before it."""
    sizes = edges[1:] - edges[:-1]
    ranks = np.empty(dealt.size * ranked, narrowest_index(int(sizes.max())))
    # A bucket with room for only one key needs no sorting, however large it is.
    sizes[1:-1] *= limits[1:] - limits[:-1] > 1
    sizes[0] *= limits[0] > 0
    scratch, shares = sorting.share_scratch(sizes, tasks, ranked)
    distinct = np.zeros(sizes.size, np.int64)
    _sort(tasks, dealt, edges, sizes, scratch, shares, distinct, ranks, sorting.sorter())
    return ranks, running_total(distinct)


@Kernel
def _deal(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    homes: Pointer,
    all_cursors: Pointer,
    dealt: Pointer,
    bucket_count: int,
) -> int:
    block, cursors = key_block(), advance(all_cursors, chunk * bucket_count)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for i in range(count):
            bucket = homes[at + i]
            position = cursors[bucket]
            cursors[bucket], dealt[position] = position + 1, block[i]
            prefetch(address_of(advance(dealt, position)) + CACHE_LINE)
    return 0


@Kernel
def _sort(
    task: int,
    start: int,
    stop: int,
    dealt: Pointer,
    edges: Pointer,
    unsorted: Pointer,
    scratch: Pointer,
    shares: Pointer,
    distinct: Pointer,
    all_ranks: Pointer,
    code: int,
) -> int:
    """Sort, and leave where each key was its rank in the bucket: inverted, if it came first."""
    keys = advance(scratch, shares[task])
    for bucket in range(start, stop):
        stored, ranks = advance(dealt, edges[bucket]), advance(all_ranks, edges[bucket])
        count, changes = edges[bucket + 1] - edges[bucket], 0
        if not unsorted[bucket]:
            for i in range(count * given(all_ranks)):
                ranks[i] = ~0 if i == 0 else 0
            distinct[bucket] = min(count, 1)
            continue
        for i in range(count):
            keys[i] = stored[i]
        order = only_if(given(all_ranks), advance(keys, count))
        sorting.sort(code, keys, count, order, advance(keys, count + count * given(order)))
        for i in range(count):
            stored[i] = keys[i]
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
def _pick_up(
    chunk: int,
    start: int,
    stop: int,
    homes: Pointer,
    all_cursors: Pointer,
    ranks: Pointer,
    offsets: Pointer,
    first: Pointer,
    inverse: Pointer,
    bucket_count: int,
) -> int:
    cursors, numbers, newcomers = (
        advance(all_cursors, chunk * bucket_count),
        index_block(),
        index_block(),
    )
    for at in range(start, stop, BLOCK):
        count, found = min(BLOCK, stop - at), 0
        for i in range(count):
            bucket = homes[at + i]
            position = cursors[bucket]
            cursors[bucket], rank = position + 1, signed(ranks[position])
            prefetch(address_of(advance(ranks, position)) + CACHE_LINE)
            numbers[i], newcomers[found] = offsets[bucket] + (rank ^ rank >> 63), i
            found += rank < 0
        if given(inverse):
            write(numbers, count, inverse, at)
        if given(first):
            for newcomer in range(found):
                i = newcomers[newcomer]
                put(first, numbers[i], at + i)
    return 0
