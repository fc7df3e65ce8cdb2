"""Selection in one long slice, by all threads and without a copy, after Floyd and Rivest.

A sample gives a bracket around each rank. One pass counts the keys below each bracket and collects
those inside it. If a bracket misses, or they hold too much, one pass counts the keys in buckets and
another collects the buckets that hold a rank. Keys of up to two bytes need only the count.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Wanted
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.reducers.logic import Count
from numbaops._cpu.compile.pointer_intrinsics import only_if
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.order.interpolate import Quantile
from numbaops._cpu.order.select import quickselect
from numbaops._cpu.order.select.bracket_pass import MOST_BRACKETS, count_and_collect
from numbaops._cpu.pointers.key_source import LARGEST_KEY, Source
from numbaops._cpu.pointers.launch import Kernel, Pointer, running_total, split
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.sorting import buckets, sampling

# A sample has this times (size * brackets) ** (2 / 3) keys. A larger one narrows the brackets.
_SAMPLE_SHARE = 0.3
# A bracket reaches this many standard deviations each way, and misses once in 2,000 times.
_DEVIATIONS = 3.5
# At most one key in this many is collected at a time, which bounds the memory.
_COLLECTED_ONE_IN = 16
_BUCKETS_PER_RANK, _FEWEST_BUCKETS, _MOST_BUCKETS = 32, 512, 8192

# Maps the number of keys that aren't NaN to the wanted ranks, or to None if the answer is NaN.
_Ranks = Callable[[int], np.ndarray | None]
_Found = tuple[int, np.ndarray | None]


def find(values: np.ndarray, q: np.ndarray, quantile: Quantile) -> tuple[int, np.ndarray]:
    """How many values aren't NaN; and for each `q` the keys at its lower and its upper rank."""
    source, ceiling = Source(values), keys.ceiling(values.dtype)

    def ranks_among(count: int) -> np.ndarray | None:
        if count < (1 if quantile.skip_nan else source.size):
            return None
        return np.ravel(quantile.method.locate(np.float64(count), q)[:2])

    levels = quantile.method.locate(np.float64(source.size), q)[0] / source.size
    if outcome := _by_brackets(source, ceiling, ranks_among, levels):
        count, found = outcome
    elif values.itemsize <= 2:
        count, found = _by_counting(source, ceiling, ranks_among)
    else:
        count, found = _by_buckets(source, ranks_among, q.size)
    return count, np.zeros((2, q.size), np.uint64) if found is None else found.reshape(2, -1)


def _by_counting(source: Source, ceiling: int, ranks_among: _Ranks) -> _Found:
    tallied = direct_table.tally(
        source, Wanted(counts=True), direct_table.Range(0, 256**source.array.itemsize)
    )
    assert tallied is not None
    edges = running_total(tallied[2])
    count = int(edges[ceiling + 1])
    ranks = ranks_among(count)
    if ranks is None:
        return count, None
    return count, (edges.searchsorted(ranks, "right") - 1).view(np.uint64)


@functools.cache
def _key_range(dtype: np.dtype) -> list[int]:
    """The keys of the least and of the greatest value."""
    ends = [Extreme(dtype, dtype, largest=largest).worst() for largest in (True, False)]
    return keys.encode(np.array(ends).astype(dtype))[0].tolist()


def _brackets(source: Source, ceiling: int, levels: np.ndarray) -> tuple[np.ndarray, int]:
    """Disjoint pairs of bounds around the `levels`, and how many keys they are likely to hold."""
    drawn = _SAMPLE_SHARE * (source.size * min(levels.size, MOST_BRACKETS)) ** (2 / 3)
    sample = sampling.draw(source, int(drawn), batch=1)
    sample.sort()
    count = int(sample.searchsorted(np.uint64(ceiling), "right"))
    least, greatest = _key_range(dtypes.native(source.array.dtype))
    bounds: list[list[int]] = []
    for level in sorted(levels.tolist()):
        reach = _DEVIATIONS * math.sqrt(count * level * (1 - level)) + 3
        first, last = math.floor(level * count - reach), math.ceil(level * count + reach)
        low = int(sample[first]) if first >= 0 else least
        high = int(sample[last]) if last < count else greatest
        if bounds and low <= bounds[-1][1]:
            bounds[-1][1] = max(bounds[-1][1], high)
        else:
            bounds.append([low, high])
    pairs = np.array(bounds, np.uint64)
    sampled = sample.searchsorted(pairs[:, 1], "right") - sample.searchsorted(pairs[:, 0]) + 8
    # A bracket with equal ends holds only one value, so its keys aren't collected.
    return pairs, int(sampled @ (pairs[:, 0] < pairs[:, 1])) * source.size // sample.size


def _by_brackets(
    source: Source, ceiling: int, ranks_among: _Ranks, levels: np.ndarray
) -> _Found | None:
    pairs, expected = _brackets(source, ceiling, levels)
    if len(pairs) > MOST_BRACKETS or expected > max(source.size // _COLLECTED_ONE_IN, 1 << 17):
        return None
    nans, counts, kept = count_and_collect(source.array, pairs, 2 * expected)
    count, (below, within) = source.size - nans, counts.T
    if (ranks := ranks_among(count)) is None:
        return count, None
    bin_of = (below + within).searchsorted(ranks, "right")
    if kept is None or (bin_of == len(pairs)).any() or (ranks < below[bin_of]).any():
        return None
    is_kept = pairs[:, 0] < pairs[:, 1]
    places = ranks - below[bin_of] + running_total(within * is_kept)[bin_of]
    found = pairs[bin_of, 0]
    found[is_kept[bin_of]] = _select(kept, places[is_kept[bin_of]])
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
    bin_of = edges.searchsorted(ranks, "right") - 1
    lows = np.concatenate([np.zeros(1, np.uint64), limits + 1])
    found, pending = lows[bin_of], np.zeros(sizes.size, bool)
    pending[bin_of] = (lows < np.append(limits, np.uint64(LARGEST_KEY)))[bin_of]
    while pending.any():
        held = np.add.accumulate(sizes * pending)
        chosen = pending & (held <= max(source.size // _COLLECTED_ONE_IN, held[pending.argmax()]))
        places = ranks - edges[bin_of] + running_total(sizes * chosen)[bin_of]
        found[chosen[bin_of]] = _select(
            buckets.gather(source, bounds, finder, shares, chosen), places[chosen[bin_of]]
        )
        pending &= ~chosen
    return count, found


def _select(held: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The keys that sorting `held` would put at `places`."""
    if places.size:
        _partition_at((0, held.size), held, np.sort(places), places.size, quickselect.address())
    return held[places]


@Kernel
def _partition_at(
    chunk: int, start: int, stop: int, held: Pointer, ranks: Pointer, wanted: int, selector: int
) -> int:
    quickselect.select(selector, held, stop, only_if(False, held), ranks, wanted)
    return 0
