"""Robust statistics of one long slice, by all threads, with no copy of it and no pass per round.

One pass counts and sums the values in buckets. A rehearsal, in which each bucket's mean stands in
for its values, shows which few buckets the medians and the bounds fall in. A second pass collects
those. If the statistic then needs no other, it was exact; otherwise those are collected too.
"""

from typing import Any

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.ascending import Ascending, Sums, moved, terms, unit_for
from numbaops._core.fold import State
from numbaops._core.robust import Statistic
from numbaops._cpu.compile.native import advance, decoder, pointer_to
from numbaops._cpu.pointers.launch import Kernel, Pointer, running_total, split
from numbaops._cpu.pointers.source import BLOCK, Source, decode, index_block, key_block, read
from numbaops._cpu.sorting import buckets

# As many as a search tree of three levels tells apart. With more, fewer values are collected.
_BUCKETS = 720
# Sampled values per bucket: evener buckets against time before the threads start.
_OVERSAMPLING = 8
# Each chunk has sums of its own, so it must be much longer than there are buckets.
_CHUNK, _MOST_CHUNKS = 1 << 16, 256
# With these limits, each infinity has a bucket, and the gaps have the last.
_OUTER_LIMITS = keys.encode(np.array([-np.inf, np.finfo(np.float64).max, np.inf]))[0]

_to_bits, _as_floats = decoder(dtypes.FLOAT64, swapped=False), pointer_to(np.float64)


@np.errstate(all="ignore")
def of(statistic: Statistic, values: np.ndarray, settings: np.ndarray) -> State:
    """What `statistic.of` gives for all of `values`."""
    survey = _Survey(values)
    while True:
        found = statistic.of(survey, *settings)
        if not survey.collect():
            return found


def _limits(values: np.ndarray) -> np.ndarray:
    """The greatest key of each bucket but the last. A frequent value has a bucket to itself."""
    # The buckets decide how the sums round, so the sample must be the same in every process.
    places = np.random.default_rng(0).integers(values.size, size=_BUCKETS * _OVERSAMPLING + 1)
    sample = values[np.unravel_index(places, values.shape)].astype(np.float64)
    ends = np.sort(keys.encode(sample)[0])[::_OVERSAMPLING]
    ends = ends[(ends > _OUTER_LIMITS[0]) & (ends < _OUTER_LIMITS[-1])]
    return np.unique(np.concatenate([_OUTER_LIMITS, ends, ends[1:][ends[1:] == ends[:-1]] - 1]))


class _Survey(Ascending):
    """It notes each bucket of which it could give only an estimate."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(np.int64(values.size))
        limits = _limits(values)
        self._source, self._finder = Source(values, dtypes.FLOAT64), buckets.tree_of(limits)
        self._chunks = split(values.size, min(values.size // _CHUNK + 1, _MOST_CHUNKS))
        self._tops = np.append(keys.decode(limits, dtypes.FLOAT64), np.nan)
        bottoms = np.roll(self._tops, 1)
        is_outer = self._tops == np.finfo(np.float64).max
        self._origins = np.where(is_outer & np.isfinite(bottoms), bottoms, self._tops)
        self._units = unit_for(bottoms, self._tops)

        self._sizes = np.zeros((len(self._chunks) - 1, self._tops.size), np.int64)
        sums = np.zeros((*self._sizes.shape, 2))
        scales = np.stack([self._units, self._origins * self._units], axis=1)
        arrays = self._source.words, self._finder.tree, scales, self._sizes, sums
        _add_up(self._chunks, *arrays, self._finder.depth, self._tops.size)
        self._counts, self._sums = self._sizes.sum(axis=0), sums.sum(axis=0).T
        self._edges = running_total(self._counts)

        has_one_value = np.concatenate([[True], np.diff(limits) == 1, [True]])
        means = self._origins + self._sums[0] / self._counts / self._units
        self._stand_ins = np.where(has_one_value, self._tops, np.clip(means, bottoms, self._tops))
        self._is_exact = has_one_value | (self._counts == 0)
        self._is_held, self._is_needed = np.zeros((2, self._tops.size), bool)
        self._held, self._held_edges = np.empty(0), np.zeros_like(self._edges)

    def collect(self) -> bool:
        """Hold the values of the buckets that were estimated, and say whether there were any."""
        missed = self._is_needed & ~self._is_exact
        if not missed.any():
            return False
        # Exact values may move a bound into the next bucket.
        chosen = (missed | np.roll(missed, 1) | np.roll(missed, -1)) & ~self._is_exact
        found = buckets.gather(self._source, self._chunks, self._finder, self._sizes, chosen)
        self._held = np.concatenate([self._held, decode(found, dtypes.FLOAT64)])
        self._held.sort()
        self._is_held |= chosen
        self._is_exact |= chosen
        self._held_edges = running_total(self._counts * self._is_held)
        return True

    def held(self, place: Any) -> Any:
        self._is_needed[self._home(place)] = True
        return self.probe(place)

    def probe(self, place: Any) -> Any:
        place = self.clamped(place)
        home = self._home(place)
        return self._held[self._in_held(place)] if self._is_held[home] else self._stand_ins[home]

    def present(self) -> Any:
        return self._edges[-2]

    def within(self, low: Any, high: Any) -> tuple[Any, Any]:
        return self._place_of(low, "left"), self._place_of(high, "right")

    def sums(self, first: Any, last: Any, origin: Any, unit: Any) -> Sums:
        values = self._held[self._in_held(first) : self._in_held(last)]
        is_inside = (self._edges[:-1] >= first) & (self._edges[1:] <= last) & (self._counts > 0)
        whole = moved(self._sums, self._counts, (self._origins, self._units), (origin, unit))
        total, squares = (
            of_values.sum() + of_buckets[is_inside & ~self._is_held].sum()
            for of_values, of_buckets in zip(terms(values, origin, unit), whole, strict=True)
        )
        return total, squares

    def _home(self, place: Any) -> Any:
        return self._edges[:-1].searchsorted(place, "right") - 1

    def _in_held(self, place: Any) -> Any:
        """How many held values come before a place."""
        home = self._home(place)
        return self._held_edges[home] + (place - self._edges[home]) * self._is_held[home]

    def _place_of(self, bound: Any, side: Any) -> Any:
        home = self._tops.searchsorted(bound)
        self._is_needed[home] = True
        if self._is_held[home]:
            return self._edges[home] + self._held.searchsorted(bound, side) - self._held_edges[home]
        return self._edges[home + self._stand_ins[home : home + 1].searchsorted(bound, side)]


@Kernel
def _add_up(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    tree: Pointer,
    scales: Pointer,
    sizes: Pointer,
    sums: Pointer,
    depth: int,
    number: int,
) -> int:
    """Each bucket's `scales` are its unit, and its origin in that unit."""
    block, homes = key_block(), index_block()
    own_sizes, own_sums = advance(sizes, chunk * number), advance(sums, 2 * chunk * number)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        buckets.descend(tree, depth, block, count, homes)
        for i in range(count):
            block[i] = _to_bits(block[i])
        for i in range(count):
            home = homes[i]
            deviation = _as_floats(block)[i] * scales[2 * home] - scales[2 * home + 1]
            own_sizes[home] += 1
            own_sums[2 * home] += deviation
            own_sums[2 * home + 1] += deviation * deviation
    return 0
