"""The keys at some ranks of one long slice, found by all threads with no copy of it.

A sample brackets each rank. One pass counts the keys below each bracket and keeps those within it.
If a bracket misses, or there are too many, one pass counts the keys in buckets, and another keeps
the buckets that hold a rank.
"""

import math
from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Wanted
from numbaops._core.reducers.logic import Count
from numbaops._cpu.compile.intrinsics import atomic_add
from numbaops._cpu.compile.native import (
    LINE_KEYS,
    address_of,
    advance,
    count_bits,
    lowest_bit,
    on_stack,
    only_if,
    which_above,
)
from numbaops._cpu.folds.reduce import results
from numbaops._cpu.grouping import table
from numbaops._cpu.order import partitioning
from numbaops._cpu.order.finishing import Quantile
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, running_total, split
from numbaops._cpu.pointers.source import BLOCK, LARGEST_KEY, Source, key_block, keys_of, read
from numbaops._cpu.sorting import buckets, sampling

# A sample has this share of (size * brackets) ** (2 / 3) keys: sorting more narrows the brackets.
_SAMPLE_SHARE = 0.3
# A bracket reaches this many standard deviations each way, and misses once in 2,000 times.
_DEVIATIONS = 3.5
# Each bracket costs comparisons on every key. With more, buckets are quicker.
_MOST_BRACKETS = 6
# No more than one key in this many is held at a time.
_HELD = 16
_BUCKETS_PER_RANK, _FEWEST_BUCKETS, _MOST_BUCKETS = 32, 512, 8192
# The keys that `which_above` compares.
_STRIDE = 64
# A thread hands in the keys that it keeps by this many, since each time costs an atomic addition.
_HANDED_IN = 256
_held_block = on_stack(np.uint64, _HANDED_IN + BLOCK)

# From how many keys aren't NaN to the ranks that are wanted, or None if the answer is NaN.
_Ranks = Callable[[int], np.ndarray | None]
_Found = tuple[int, np.ndarray | None]


def find(values: np.ndarray, q: np.ndarray, quantile: Quantile) -> tuple[int, np.ndarray]:
    """How many values aren't NaN; and for each `q` the keys at its lower and its upper rank."""
    source, ceiling = Source(values), keys.ceiling(values.dtype)

    def ranks_among(count: int) -> np.ndarray | None:
        if count < (1 if quantile.skip_nan else source.size):
            return None
        return np.ravel(quantile.method.locate(np.float64(count), q)[:2])

    if values.itemsize <= 2:
        count, found = _by_counting(source, ceiling, ranks_among)
    else:
        levels = quantile.method.locate(np.float64(source.size), q)[0] / source.size
        outcome = _by_brackets(source, ceiling, ranks_among, levels)
        count, found = outcome or _by_buckets(source, ranks_among, q.size)
    return count, np.zeros((2, q.size), np.uint64) if found is None else found.reshape(2, -1)


def _counts(values: np.ndarray) -> np.ndarray:
    """How often each key occurs."""
    if values.itemsize == 1 and values.flags.forc:
        # Counting two neighbours at once halves the work.
        flat = values.ravel("K").view(np.uint8)
        pairs = _counts(flat[flat.size % 2 :].view(np.uint16)).reshape(256, 256)
        of_bytes, counts = pairs.sum(axis=0) + pairs.sum(axis=1), np.zeros(256, np.int64)
        of_bytes[flat[0]] += flat.size % 2
        np.add.at(
            counts, keys_of(Source(np.arange(256, dtype=np.uint8).view(values.dtype))), of_bytes
        )
        return counts
    tallied = table.tally(Source(values), Wanted(counts=True), table.Range(0, 256**values.itemsize))
    assert tallied is not None
    return tallied[2]


def _by_counting(source: Source, ceiling: int, ranks_among: _Ranks) -> _Found:
    edges = running_total(_counts(source.array))
    count = int(edges[ceiling + 1])
    ranks = ranks_among(count)
    return count, ranks if ranks is None else (edges.searchsorted(ranks, "right") - 1).view(
        np.uint64
    )


def _brackets(source: Source, ceiling: int, levels: np.ndarray) -> tuple[np.ndarray, int]:
    """Disjoint pairs of bounds around the `levels`, and how many keys they are likely to hold."""
    drawn = _SAMPLE_SHARE * (source.size * min(levels.size, _MOST_BRACKETS)) ** (2 / 3)
    sample = sampling.draw(source, int(drawn), batch=1)
    sample.sort()
    count = int(sample.searchsorted(np.uint64(ceiling), "right"))
    bounds: list[list[int]] = []
    for level in sorted(levels.tolist()):
        reach = _DEVIATIONS * math.sqrt(count * level * (1 - level)) + 3
        first, last = math.floor(level * count - reach), math.ceil(level * count + reach)
        low, high = (
            int(sample[first]) if first >= 0 else 0,
            int(sample[last]) if last < count else ceiling,
        )
        if bounds and low <= bounds[-1][1]:
            bounds[-1][1] = max(bounds[-1][1], high)
        else:
            bounds.append([low, high])
    pairs = np.array(bounds, np.uint64)
    sampled = sample.searchsorted(pairs[:, 1], "right") - sample.searchsorted(pairs[:, 0]) + 8
    # The keys of a bracket that has room for only one aren't kept.
    return pairs, int(sampled @ (pairs[:, 0] < pairs[:, 1])) * source.size // sample.size


def _by_brackets(
    source: Source, ceiling: int, ranks_among: _Ranks, levels: np.ndarray
) -> _Found | None:
    pairs, expected = _brackets(source, ceiling, levels)
    if len(pairs) > _MOST_BRACKETS or expected > max(source.size // _HELD, 1 << 17):
        return None
    bounds, kept = split(source.size), np.empty(2 * expected + BLOCK, np.uint64)
    tallies, filled = np.zeros((len(bounds) - 1, 2 * LINE_KEYS), np.int64), np.zeros(1, np.int64)
    _sift(bounds, source.words, pairs, tallies, kept, filled, len(pairs), kept.size, ceiling)
    gaps, *counts = tallies.sum(axis=0)[: 1 + pairs.size]
    count, (below, within) = source.size - int(gaps), np.reshape(counts, (-1, 2)).T
    if (ranks := ranks_among(count)) is None:
        return count, None
    home = (below + within).searchsorted(ranks, "right")
    if filled[0] > kept.size or (home == len(pairs)).any() or (ranks < below[home]).any():
        return None
    is_kept = pairs[:, 0] < pairs[:, 1]
    places = ranks - below[home] + running_total(within * is_kept)[home]
    found = pairs[home, 0]
    found[is_kept[home]] = _at(kept[: filled[0]], places[is_kept[home]])
    return count, found


def _by_buckets(source: Source, ranks_among: _Ranks, levels: int) -> _Found:
    values = source.array
    present = Count(dtypes.native(values.dtype), dtypes.INT64, test="present")
    count = int(results(present, [values], (), tuple(range(values.ndim)))[0])
    if (ranks := ranks_among(count)) is None:
        return count, None
    number = min(max(_BUCKETS_PER_RANK * levels, _FEWEST_BUCKETS), _MOST_BUCKETS, source.size // 64)
    finder, limits = buckets.choose(source, number)
    bounds = split(source.size)
    shares = buckets.count(source, bounds, finder, limits.size + 1)
    sizes = shares.sum(axis=0)
    edges = running_total(sizes)
    home = edges.searchsorted(ranks, "right") - 1
    lows = np.concatenate([np.zeros(1, np.uint64), limits + 1])
    found, pending = lows[home], np.zeros(sizes.size, bool)
    pending[home] = (lows < np.append(limits, np.uint64(LARGEST_KEY)))[home]
    while pending.any():
        held = np.add.accumulate(sizes * pending)
        chosen = pending & (held <= max(source.size // _HELD, held[pending.argmax()]))
        places = ranks - edges[home] + running_total(sizes * chosen)[home]
        found[chosen[home]] = _at(
            buckets.gather(source, bounds, finder, shares, chosen), places[chosen[home]]
        )
        pending &= ~chosen
    return count, found


def _at(held: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The keys that sorting `held` would put at `places`."""
    if places.size:
        _settle((0, held.size), held, np.sort(places), places.size, partitioning.address())
    return held[places]


@Kernel
def _settle(
    chunk: int, start: int, stop: int, held: Pointer, ranks: Pointer, wanted: int, selector: int
) -> int:
    partitioning.select(selector, held, stop, only_if(False, held), ranks, wanted)
    return 0


@Kernel
def _sift(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    pairs: Pointer,
    tallies: Pointer,
    kept: Pointer,
    filled: Pointer,
    brackets: int,
    room: int,
    ceiling: Key,
) -> int:
    """Tally the NaNs, and the keys below and within each bracket. Keep the latter."""
    block, own, held, found = key_block(), advance(tallies, 2 * LINE_KEYS * chunk), _held_block(), 0
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for first in range(0, count, _STRIDE):
            stretch, hits = advance(block, first), 0
            exist = -1 if count - first >= _STRIDE else (1 << count - first) - 1
            if ceiling < np.uint64(LARGEST_KEY):
                own[0] += count_bits(which_above(stretch, ceiling) & exist)
            for k in range(brackets):
                low, high = pairs[2 * k], pairs[2 * k + 1]
                reached = which_above(stretch, low - np.uint64(1)) if low else -1
                within = reached & ~which_above(stretch, high) & exist
                own[1 + 2 * k] += count_bits(~reached & exist)
                own[2 + 2 * k] += count_bits(within)
                hits |= within if low < high else 0
            while hits:
                held[found], found, hits = stretch[lowest_bit(hits)], found + 1, hits & hits - 1
        if found >= _HANDED_IN or at + count == stop:
            place = atomic_add(address_of(filled), found)
            for i in range(min(found, room - place)):
                kept[place + i] = held[i]
            found = 0
    return 0
