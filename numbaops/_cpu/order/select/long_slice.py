"""Selection in one long slice, by all threads and without a copy.

`brackets` usually reads the slice once. Where it gives up, one pass counts the keys in buckets and
another collects the buckets that hold a rank. Keys of up to two bytes need only the count.
"""

import itertools
from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Wanted
from numbaops._core.fold import EMPTY
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.reducers.logic import Count
from numbaops._cpu.compile.pointer_intrinsics import only_if
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.order.interpolate import Quantile, of_keys
from numbaops._cpu.order.select import brackets, quickselect
from numbaops._cpu.pointers.key_source import LARGEST_KEY, Source
from numbaops._cpu.pointers.launch import Kernel, Pointer, running_total, split
from numbaops._cpu.reductions.reduce import results
from numbaops._cpu.sorting import buckets

_BUCKETS_PER_RANK, _FEWEST_BUCKETS, _MOST_BUCKETS = 32, 512, 8192

# Maps the number of keys that aren't NaN to the wanted ranks, or to None if the answer is NaN.
_Ranks = Callable[[int], np.ndarray | None]
_Found = tuple[int, np.ndarray | None]


def plan(quantile: Quantile, array: Layout, depth: int, levels: int) -> Callable[..., int]:
    """The function `(array, q, table) -> flags` for the slices over the last `depth` axes.

    It fills a row of `table` for each of the `levels` in `q`.
    """
    kept = len(array.shape) - depth
    indices = list(itertools.product(*map(range, array.shape[:kept])))
    own = Layout(array.shape[kept:], array.strides[kept:], array.dtype)
    gap, fit = len(indices) * quantile.result.itemsize, levels <= brackets.MOST_LEVELS
    by_brackets = brackets.plan(quantile, own, levels, gap) if fit else None

    def run(array: np.ndarray, q: np.ndarray, table: np.ndarray) -> int:
        flags = 0
        for column, index in enumerate(indices):
            values, out = array[index], table[:, column]
            count = by_brackets(values, q, out) if by_brackets else None
            if count is None:
                count = _without_brackets(quantile, values, q, out)
            flags |= EMPTY * (quantile.skip_nan and not count)
        return flags

    return run


def _without_brackets(
    quantile: Quantile, values: np.ndarray, q: np.ndarray, out: np.ndarray
) -> int:
    """Write the quantiles, and return how many values aren't NaN."""
    source, ceiling = Source(values), keys.ceiling(values.dtype)

    def ranks_among(count: int) -> np.ndarray | None:
        if count < (1 if quantile.skip_nan else source.size):
            return None
        return np.ravel(quantile.method.locate(np.float64(count), q)[:2])

    if values.itemsize <= 2:
        count, found = _by_counting(source, ceiling, ranks_among)
    else:
        count, found = _by_buckets(source, ranks_among, q.size)
    pairs = np.zeros((2, q.size), np.uint64) if found is None else found.reshape(2, -1)
    share = quantile.method.locate(np.float64(count), q)[2]
    formula = Formula(of_keys, quantile.result, (quantile,))
    evaluate(formula, *pairs, share, np.array(count), np.array(values.size), out=out)
    return count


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
        most = max(source.size // brackets.COLLECTED_ONE_IN, held[pending.argmax()])
        chosen = pending & (held <= most)
        places = ranks - edges[bin_of] + running_total(sizes * chosen)[bin_of]
        found[chosen[bin_of]] = _select(
            buckets.gather(source, bounds, finder, shares, chosen), places[chosen[bin_of]]
        )
        pending &= ~chosen
    return count, found


def _select(held: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The keys that sorting `held` would put at `places`."""
    _partition_at((0, held.size), held, np.sort(places), places.size, quickselect.address())
    return held[places]


@Kernel
def _partition_at(
    chunk: int, start: int, stop: int, held: Pointer, ranks: Pointer, wanted: int, selector: int
) -> int:
    quickselect.select(selector, held, stop, only_if(False, held), ranks, wanted)
    return 0
