"""Robust statistics of one long slice, by all threads, with no copy of it and no pass per round.

One pass counts and sums the values in buckets. A trial run, in which each bucket's mean replaces
its values, shows which few buckets hold the medians and the bounds. A second pass collects those.
This repeats until a run has needed no estimate, and so is exact.

The rounds run in Python, and clipping may take one for every few values. So this method gives up
once it has taken about as long as sorting the slice would.
"""

from typing import Literal

import numpy as np

from numbaops._core.fold import State
from numbaops._core.robust import Statistic
from numbaops._core.sorted_slice import SortedSlice, Sums, moved, terms, unit_for
from numbaops._core.types import Value
from numbaops._cpu.order.robust.bucket_sums import BucketSums
from numbaops._cpu.pointers.launch import running_total

# Held values are summed by this many, whose temporaries stay in the cache.
_PIECE = 1 << 13
# Work is counted in values that a pass reads. A round costs as much as reading this many.
_ROUND_WORK = 1 << 15
# The budget is the work of this many passes, but never less than that of this many rounds.
_MOST_PASSES, _FEWEST_ROUNDS = 16, 256


class _OverBudget(Exception):
    """The budget of work is used up."""


@np.errstate(all="ignore")
def of(statistic: Statistic, values: np.ndarray, settings: np.ndarray) -> State | None:
    """What `statistic.of` gives for all of `values`, or None if they had better be sorted."""
    bucketed = _BucketedSlice(values)
    try:
        while True:
            found = statistic.of(bucketed, *settings)
            if not bucketed.collect():
                return found
    except _OverBudget:
        return None


class _BucketedSlice(SortedSlice):
    """A sorted slice that is known by its buckets. It records where it had to estimate."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(np.int64(values.size))
        self._buckets = BucketSums(values)
        self._work_left = max(_MOST_PASSES * values.size, _FEWEST_ROUNDS * _ROUND_WORK)
        self._tops, bottoms = self._buckets.tops, np.roll(self._buckets.tops, 1)
        is_outer = self._tops == np.finfo(np.float64).max
        self._origins = np.where(is_outer & np.isfinite(bottoms), bottoms, self._tops)
        self._units = unit_for(bottoms, self._tops)
        self._counts, self._sums = self._buckets.add_up(self._origins, self._units)
        self._edges = running_total(self._counts)

        has_one_value = ~(np.nextafter(bottoms, np.inf) < self._tops)
        means = self._origins + self._sums[0] / self._counts / self._units
        self._estimates = np.where(has_one_value, self._tops, np.clip(means, bottoms, self._tops))
        self._is_exact = has_one_value | (self._counts == 0)
        self._is_held, self._is_needed = np.zeros((2, self._tops.size), bool)
        self._held, self._held_edges = np.empty(0), np.zeros_like(self._edges)

    def collect(self) -> bool:
        """Hold the values of the buckets that were estimated, and say whether there were any."""
        missed = self._is_needed & ~self._is_exact
        if not missed.any():
            return False
        self._spend(self.length)
        # Exact values may move a bound into the next bucket.
        chosen = (missed | np.roll(missed, 1) | np.roll(missed, -1)) & ~self._is_exact
        self._held = self._buckets.gather(chosen, self._held)
        self._held.sort()
        self._is_held |= chosen
        self._is_exact |= chosen
        self._held_edges = running_total(self._counts * self._is_held)
        return True

    def at(self, place: Value) -> Value:
        self._is_needed[self._bucket_of(place)] = True
        return self.probe(place)

    def probe(self, place: Value) -> Value:
        place = self.clamped(place)
        bucket = self._bucket_of(place)
        return (
            self._held[self._in_held(place)] if self._is_held[bucket] else self._estimates[bucket]
        )

    def present(self) -> Value:
        return self._edges[-2]

    def within(self, low: Value, high: Value) -> tuple[Value, Value]:
        # Each round asks this once.
        self._spend(_ROUND_WORK)
        return self._place_of(low, "left"), self._place_of(high, "right")

    def sums(self, first: Value, last: Value, origin: Value, unit: Value) -> Sums:
        values = self._held[self._in_held(first) : self._in_held(last)]
        self._spend(values.size)
        is_inside = (self._edges[:-1] >= first) & (self._edges[1:] <= last) & (self._counts > 0)
        whole = moved(self._sums, self._counts, (self._origins, self._units), (origin, unit))
        parts = [[x[is_inside & ~self._is_held].sum() for x in whole]]
        for at in range(0, values.size, _PIECE):
            parts.append([x.sum() for x in terms(values[at : at + _PIECE], origin, unit)])
        return tuple(np.sum(parts, axis=0))

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise _OverBudget

    def _bucket_of(self, place: Value) -> Value:
        return self._edges[:-1].searchsorted(place, "right") - 1

    def _in_held(self, place: Value) -> Value:
        """How many held values come before a place."""
        bucket = self._bucket_of(place)
        return self._held_edges[bucket] + (place - self._edges[bucket]) * self._is_held[bucket]

    def _place_of(self, bound: Value, side: Literal["left", "right"]) -> Value:
        bucket = self._tops.searchsorted(bound)
        self._is_needed[bucket] = True
        if self._is_held[bucket]:
            return (
                self._edges[bucket]
                + self._held.searchsorted(bound, side)
                - self._held_edges[bucket]
            )
        return self._edges[bucket + self._estimates[bucket : bucket + 1].searchsorted(bound, side)]
