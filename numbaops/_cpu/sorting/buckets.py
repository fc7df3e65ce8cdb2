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
    count_below,
    fetch,
)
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
    Pointer,
    aligned_lines,
    given,
    running_total,
    signed,
)
from numbaops._cpu.sorting import sampling

# Keys per bucket: small buckets sort in L1, but scattering into many of them thrashes the cache.
_BUCKET_SIZE = 2048
_MAX_BUCKETS = 700
# Sampled keys per bucket. More give evener buckets, and delay the start of the threads.
_OVERSAMPLING = 4
# The search tree has a cache line of limits per node.
_BRANCHES = LINE_KEYS + 1
# The grids to try, as the bits of a cell's number and the most buckets that rounding may merge.
# Merged buckets sort more slowly. A fine grid takes more cache only if the keys spread over all of
# it, which floats of both signs don't.
_GRIDS = (16, 3), (18, 3), (20, 12)

_BUCKET = np.dtype(np.uint16)
_NO_BUCKETS = np.empty(0, _BUCKET)


class Finder(NamedTuple):
    """What finds a key's bucket: either a tree or a grid of cells. The other is empty."""

    # A tree's depth. Or a grid's lowest and highest key, and log2 of the number of keys per cell.
    words: np.ndarray
    tree: np.ndarray = NO_KEYS
    cells: np.ndarray = _NO_BUCKETS


def classify(source: Source, bounds: Bounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per key, its bucket; per chunk, its keys in each; per bucket but the last, its limit."""
    finder, limits = choose(source, min(max(source.size // _BUCKET_SIZE, 2), _MAX_BUCKETS))
    homes = np.empty(source.size, _BUCKET)
    return homes, count(source, bounds, finder, limits.size + 1, homes), limits


def choose(source: Source, buckets: int) -> tuple[Finder, np.ndarray]:
    """A finder for about this many buckets, and the greatest key of each but the last."""
    limits, any_frequent = _choose_limits(source, buckets)
    rounded = None if any_frequent else _grid(limits, source.size)
    return rounded or (tree_of(limits), limits)


def count(
    source: Source, bounds: Bounds, finder: Finder, buckets: int, homes: np.ndarray = _NO_BUCKETS
) -> np.ndarray:
    """Per chunk, its keys in each bucket. If there is room in `homes`, write each key's bucket."""
    sizes = np.zeros((len(bounds) - 1, buckets), np.int64)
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


def _choose_limits(source: Source, buckets: int) -> tuple[np.ndarray, bool]:
    """The limits, and whether some key is so frequent that it has a bucket to itself."""
    sample = sampling.draw(source, buckets * _OVERSAMPLING)
    sample.sort()
    ends = sample[_OVERSAMPLING - 1 :]
    frequent = ends[ends == sample[: ends.size]]
    limits = np.concatenate([sample[:1], ends[::_OVERSAMPLING], frequent[frequent > 0] - 1])
    limits.sort()
    return np.append(limits[:-1][limits[:-1] != limits[1:]], limits[-1:]), bool(frequent.size)


def _grid(limits: np.ndarray, size: int) -> tuple[Finder, np.ndarray] | None:
    """A grid for `size` keys, and the limits rounded down to its cells; unless too many merge."""
    low, high = int(limits[0]), int(limits[-1])
    for bits, merged in _GRIDS:
        shift = max(0, (high - low).bit_length() - min(bits, (size // 8).bit_length()))
        places = ((limits - low) >> shift).view(np.int64)
        if places[-1] and not np.count_nonzero(places[merged:] == places[:-merged]):
            break
    else:
        return None
    starts = places[1:][places[1:] != places[:-1]]
    finder = Finder(np.array([low, high, shift], np.uint64), cells=_cells(starts))
    return finder, (starts.view(np.uint64) << shift) - 1 + low


def _cells(starts: np.ndarray) -> np.ndarray:
    """Each cell's bucket, given the cells at which all but the first bucket start."""
    lengths = np.ones(starts.size + 1, np.int64)
    lengths[0], lengths[1:-1] = starts[0], starts[1:] - starts[:-1]
    return np.arange(lengths.size, dtype=_BUCKET).repeat(lengths)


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
