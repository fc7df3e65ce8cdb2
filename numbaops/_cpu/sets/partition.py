"""Many distinct keys: deal them into buckets that fit in cache, then sort each bucket.

The buckets' limits are quantiles of a sample, so skewed keys fill them as evenly as uniform ones.
No positions are carried along. Each element remembers its bucket instead, and a second walk over
the input picks up, in the order they were dealt, the ranks that the buckets' sorts left behind.
"""

import numpy as np

from numbaops._cpu.intrinsics import prefetch
from numbaops._cpu.sets import runs, sampling, sorting
from numbaops._cpu.sets.groups import Groups, Wanted, indices, running_total
from numbaops._cpu.sets.launch import (
    Bounds,
    Kernel,
    Pointer,
    aligned_lines,
    given,
    narrowest_index,
    signed,
    split,
)
from numbaops._cpu.sets.native import (
    LINE_BYTES,
    LINE_KEYS,
    address_of,
    advance,
    count_below,
    only_if,
)
from numbaops._cpu.sets.source import (
    BLOCK,
    LARGEST_KEY,
    Source,
    index_block,
    key_block,
    read,
    write,
)

# Keys per bucket: small buckets sort in L1, but dealing into many of them thrashes the cache.
_BUCKET_SIZE = 2048
_MAX_BUCKETS = 700
# Sampled keys per bucket: evener buckets against time before the threads start.
_OVERSAMPLING = 4
# The search tree has a cache line of splitters per node.
_BRANCHES = LINE_KEYS + 1


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order."""
    size, bounds = source.size, split(source.size)
    splitters = _choose_splitters(source)
    buckets = splitters.size + 1
    homes, sizes = np.empty(size, np.uint16), np.zeros((len(bounds) - 1, buckets), np.int64)
    _classify(bounds, source.words, homes, sizes, *_search_tree(splitters), buckets)

    # Bucket by bucket and, within one, chunk by chunk: equal keys stay in the input's order.
    starts = running_total(sizes.T.ravel())
    edges = starts[:: len(sizes)].copy()
    cursors = starts[:-1].reshape(buckets, -1).T
    dealt = np.empty(size, np.uint32 if source.array.itemsize == 4 else np.uint64)
    _deal(bounds, source.words, homes, cursors.copy(), dealt, buckets)

    ranked = wanted.first or wanted.inverse
    if not ranked:
        del homes
    tasks = sorting.share_out(edges, bounds)
    ranks, offsets = _sort_buckets(dealt, edges, splitters, tasks, ranked)
    if offsets[-1] == size:
        keys, counts = dealt, np.ones(size * wanted.counts, np.int64)
    else:
        limits, counted = edges[tasks].tolist(), Wanted(counts=wanted.counts)
        keys, _, _, counts = runs.collect(
            Source(dealt), limits, offsets[tasks], counted, key_dtype=dealt.dtype
        )
    del dealt
    first, inverse = indices(keys.size, wanted.first), wanted.new_inverse(size)
    if ranked:
        _pick_up(bounds, homes, cursors.copy(), ranks, offsets, first, inverse, buckets)
    return Groups(keys, first, inverse, counts)


def _choose_splitters(source: Source) -> np.ndarray:
    """The largest key of each bucket but the last. A frequent key has a bucket to itself."""
    buckets = min(max(source.size // _BUCKET_SIZE, 2), _MAX_BUCKETS)
    sample = sampling.draw(source, buckets * _OVERSAMPLING)
    found = sorting.group(Source(sample), Wanted(counts=True))
    is_quantile = np.diff(running_total(found.counts) // _OVERSAMPLING) > 0
    frequent = found.keys[(found.counts >= _OVERSAMPLING) & (found.keys > 0)]
    splitters = np.concatenate([found.keys[:1], found.keys[is_quantile], frequent - 1])
    return sorting.group(Source(splitters), Wanted()).keys


def _search_tree(splitters: np.ndarray) -> tuple[np.ndarray, int]:
    """The nodes, level by level, of a tree that counts the splitters below a key; and its depth."""
    depth = 1
    while _BRANCHES**depth <= splitters.size:
        depth += 1
    padded = np.full(_BRANCHES**depth, LARGEST_KEY, np.uint64)
    padded[: splitters.size] = splitters
    levels = [padded.reshape(_BRANCHES**n, _BRANCHES, -1)[:, :-1, -1] for n in range(depth)]
    tree = aligned_lines(padded.size // LINE_KEYS)
    return np.concatenate(levels, axis=None, out=tree), depth


def _sort_buckets(
    dealt: np.ndarray, edges: np.ndarray, splitters: np.ndarray, tasks: Bounds, ranked: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sort in place. Return the ranks, and per bucket how many distinct keys come before it."""
    sizes = edges[1:] - edges[:-1]
    ranks = np.empty(dealt.size * ranked, narrowest_index(int(sizes.max())))
    # A bucket with room for only one key needs no sorting, however large it is.
    sizes[1:-1] *= splitters[1:] - splitters[:-1] > 1
    sizes[0] *= splitters[0] > 0
    scratch, shares = sorting.share_scratch(sizes, tasks, ranked)
    distinct = np.zeros(sizes.size, np.int64)
    _sort(tasks, dealt, edges, sizes, scratch, shares, distinct, ranks, sorting.sorter())
    return ranks, running_total(distinct)


@Kernel
def _classify(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    homes: Pointer,
    sizes: Pointer,
    tree: Pointer,
    depth: int,
    buckets: int,
) -> int:
    block, found, own_sizes = key_block(), index_block(), advance(sizes, chunk * buckets)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for i in range(count):
            found[i] = count_below(tree, block[i])
        # Level by level across the block, so that no load waits for the one before it.
        nodes_above = 1
        for _ in range(1, depth):
            level = advance(tree, nodes_above * LINE_KEYS)
            for i in range(count):
                node = advance(level, found[i] * LINE_KEYS)
                found[i] = found[i] * _BRANCHES + count_below(node, block[i])
            nodes_above = nodes_above * _BRANCHES + 1
        for i in range(count):
            homes[at + i] = found[i]
        for i in range(count):
            own_sizes[found[i]] += 1
    return 0


@Kernel
def _deal(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    homes: Pointer,
    all_cursors: Pointer,
    dealt: Pointer,
    buckets: int,
) -> int:
    block, cursors = key_block(), advance(all_cursors, chunk * buckets)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for i in range(count):
            bucket = homes[at + i]
            position = cursors[bucket]
            cursors[bucket], dealt[position] = position + 1, block[i]
            prefetch(address_of(advance(dealt, position)) + LINE_BYTES)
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
    buckets: int,
) -> int:
    cursors, numbers, newcomers = (
        advance(all_cursors, chunk * buckets),
        index_block(),
        index_block(),
    )
    for at in range(start, stop, BLOCK):
        count, found = min(BLOCK, stop - at), 0
        for i in range(count):
            bucket = homes[at + i]
            position = cursors[bucket]
            cursors[bucket], rank = position + 1, signed(ranks[position])
            prefetch(address_of(advance(ranks, position)) + LINE_BYTES)
            numbers[i], newcomers[found] = offsets[bucket] + (rank ^ rank >> 63), i
            found += rank < 0
        if given(inverse):
            write(numbers, count, inverse, at)
        if given(first):
            for newcomer in range(found):
                i = newcomers[newcomer]
                first[numbers[i]] = at + i
    return 0
