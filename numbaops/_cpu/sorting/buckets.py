"""Cuts the range of keys into buckets that get about as many each, and finds each key's bucket.

The buckets' limits are quantiles of a sample, so skewed keys fill them as evenly as uniform ones.
Where the limits can be rounded to an even grid, a key's leading bits look up its bucket. Where they
lie too close together for that, a search tree finds the bucket, which takes about twice as long.
"""

from typing import NamedTuple

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    advance,
    bit_length,
    count_below,
    fetch,
    only_if,
)
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    LARGEST_KEY,
    Source,
    index_block,
    key_block,
    read,
)
from numbaops._cpu.pointers.launch import (
    NO_KEYS,
    Bounds,
    Kernel,
    Key,
    Pointer,
    aligned_lines,
    given,
    running_total,
    signed,
)
from numbaops._cpu.sorting import radix, sampling

# Sampled keys per bucket. More give evener buckets, and delay the start of the threads.
_OVERSAMPLING = 4
# The search tree has a cache line of limits per node.
_BRANCHES = LINE_KEYS + 1
# Grids are tried from coarse to fine, with so many bits in a cell's number. A fine grid takes more
# cache only if the keys spread over all of it, which floats of both signs don't.
_COARSEST_BITS, _MORE_BITS, _FINEST_BITS = 16, 2, 20
# A grid has at most one cell for every so many keys, since it must be filled first.
_KEYS_PER_CELL = 4
# The most buckets that rounding may merge, in the finest grid and in others. They sort more slowly.
_MERGED_AT_LAST, _MERGED = 12, 3

BUCKET = np.dtype(np.uint16)
_NO_BUCKETS = np.empty(0, BUCKET)


class Finder(NamedTuple):
    """What finds a key's bucket: either a tree or a grid of cells. The other is empty."""

    # A tree's depth. Or a grid's lowest and highest key, and log2 of the number of keys per cell.
    words: np.ndarray
    tree: np.ndarray = NO_KEYS
    cells: np.ndarray = _NO_BUCKETS


def choose(source: Source, buckets: int) -> tuple[Finder, np.ndarray]:
    """A finder for about this many buckets, and the greatest key of each but the last."""
    batch = min(sampling.BATCH, source.size)
    batches = max(1, min(buckets * _OVERSAMPLING, source.size) // batch)
    sample, drawn = np.empty(radix.room(batches * batch, False), np.uint64), (0, batches)
    limits, words = np.empty(batches * batch + 1, np.uint64), np.empty(4, np.uint64)
    most_bits = min((source.size // (2 * _KEYS_PER_CELL)).bit_length(), _FINEST_BITS)
    cells = np.empty(1 << most_bits, BUCKET)
    scalars = batch, source.size // batches, hashing.SEED, radix.address(), most_bits
    limits = limits[: _choose(drawn, source.words, sample, limits, words, cells, *scalars)]
    return Finder(words, NO_KEYS, cells) if words.item(3) else tree_of(limits), limits


def count(
    source: Source, bounds: Bounds, finder: Finder, buckets: int, homes: np.ndarray = _NO_BUCKETS
) -> np.ndarray:
    """Per chunk, its keys in each bucket. If there is room in `homes`, write each key's bucket."""
    sizes = np.empty((len(bounds) - 1, buckets), np.int64)
    _classify(bounds, source.words, homes, sizes, *finder, buckets)
    return sizes


def gather(
    source: Source, bounds: Bounds, finder: Finder, sizes: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """The keys of the `chosen` buckets, in any order, given what `count` found."""
    edges = running_total((sizes * chosen).sum(axis=1))
    keys = np.zeros(edges[-1], np.uint64)
    _gather(bounds, source.words, chosen.view(np.uint8), edges, keys, *finder)
    return keys


@Kernel
def _choose(
    chunk: int,
    start: int,
    batches: int,
    source: Pointer,
    sample: Pointer,
    limits: Pointer,
    words: Pointer,
    cells: Pointer,
    batch: int,
    length: int,
    seed: Key,
    sorter: int,
    most_bits: int,
) -> int:
    """Write the limits, and return their number. The last word says if a grid was made for them."""
    size, one = batches * batch, np.uint64(1)
    sampling.draw_batches(source, 0, batches, sample, batch, length, seed)
    radix.sort(sorter, sample, size, only_if(False, sample), advance(sample, size))
    count, any_frequent = 0, False
    for i in range(size):
        key = sample[i]
        # A frequent key gets a bucket to itself.
        if i + _OVERSAMPLING <= size and sample[i + _OVERSAMPLING - 1] == key:
            any_frequent = True
            if key >= one and (count == 0 or limits[count - 1] < key - one):
                limits[count], count = key - one, count + 1
        if (i == 0 or (i + 1) % _OVERSAMPLING == 0) and (count == 0 or limits[count - 1] < key):
            limits[count], count = key, count + 1
    rounded = 0 if any_frequent else _round_to_grid(limits, count, words, cells, most_bits)
    words[3] = rounded
    return rounded or count


@jit.helper
def _round_to_grid(
    limits: Pointer, count: int, words: Pointer, cells: Pointer, most_bits: int
) -> int:
    """Round the limits down to cells, and return how many are left, or 0 if too many merge."""
    low, high = limits[0], limits[count - 1]
    for bits in range(_COARSEST_BITS, _FINEST_BITS + 1, _MORE_BITS):
        shift = np.uint64(max(0, bit_length(high - low) - min(bits, most_bits)))
        merged, crowded = _MERGED_AT_LAST if bits == _FINEST_BITS else _MERGED, 0
        for i in range(count - merged):
            crowded += (limits[i] - low) >> shift == (limits[i + merged] - low) >> shift
        if most_bits and high > low and not crowded:
            words[0], words[1], words[2] = low, high, shift
            kept = filled = 0
            for i in range(count):
                place = signed((limits[i] - low) >> shift)
                if place > filled:
                    for cell in range(filled, place):
                        cells[cell] = kept
                    limits[kept] = (np.uint64(place) << shift) + low - np.uint64(1)
                    kept, filled = kept + 1, place
            cells[filled] = kept
            return kept
    return 0


def tree_of(limits: np.ndarray) -> Finder:
    """A tree that counts the limits below a key, with its nodes stored level by level."""
    depth = 1
    while _BRANCHES**depth <= limits.size:
        depth += 1
    padded = np.full(_BRANCHES**depth, LARGEST_KEY, np.uint64)
    padded[: limits.size] = limits
    levels = [padded.reshape(_BRANCHES**n, _BRANCHES, -1)[:, :-1, -1] for n in range(depth)]
    nodes = aligned_lines(padded.size // LINE_KEYS)
    return Finder(np.array([depth], np.uint64), np.concatenate(levels, axis=None, out=nodes))


@jit.helper
def descend(tree: Pointer, depth: int, block: Pointer, count: int, found: Pointer) -> None:
    """Write how many of a tree's limits lie below each key."""
    for i in range(count):
        found[i] = count_below(tree, block[i])
    # All keys of the block descend each level together, so that their loads overlap.
    nodes_above = 1
    for _ in range(1, depth):
        level = advance(tree, nodes_above * LINE_KEYS)
        for i in range(count):
            node = advance(level, found[i] * LINE_KEYS)
            found[i] = found[i] * _BRANCHES + count_below(node, block[i])
        nodes_above = nodes_above * _BRANCHES + 1


@jit.helper
def _find(
    block: Pointer, count: int, found: Pointer, words: Pointer, tree: Pointer, cells: Pointer
) -> None:
    if given(cells):
        low, high, shift = words[0], words[1], words[2]
        for i in range(count):
            found[i] = signed((min(max(block[i], low), high) - low) >> shift)
        for i in range(count):
            found[i] = fetch(cells, found[i])
    else:
        descend(tree, signed(words[0]), block, count, found)


@Kernel
def _classify(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    homes: Pointer,
    sizes: Pointer,
    words: Pointer,
    tree: Pointer,
    cells: Pointer,
    buckets: int,
) -> int:
    block, found, own_sizes = key_block(), index_block(), advance(sizes, chunk * buckets)
    for bucket in range(buckets):
        own_sizes[bucket] = 0
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        _find(block, count, found, words, tree, cells)
        for i in range(count * given(homes)):
            homes[at + i] = found[i]
        for i in range(count):
            own_sizes[found[i]] += 1
    return 0


@Kernel
def _gather(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    chosen: Pointer,
    edges: Pointer,
    keys: Pointer,
    words: Pointer,
    tree: Pointer,
    cells: Pointer,
) -> int:
    block, found, place = key_block(), index_block(), edges[chunk]
    for at in range(start, stop, BLOCK):
        count, kept = min(BLOCK, stop - at), 0
        read(source, at, count, block)
        _find(block, count, found, words, tree, cells)
        for i in range(count):
            block[kept] = block[i]
            kept += signed(chosen[found[i]])
        # The limit holds even if another thread changed the input since it was counted.
        for i in range(min(kept, edges[chunk + 1] - place)):
            keys[place + i] = block[i]
        place += kept
    return 0
