"""The median absolute deviation and sigma clipping, of a slice that is in ascending order.

In sorted order, the values that clipping keeps are contiguous, so a round only moves two indices.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.loops import repeat
from numbaops._core.quantiles import MEDIAN
from numbaops._core.sorted_slice import SortedSlice, bisect, unit_for
from numbaops._core.types import Value

# The standard deviation of a normal distribution whose median absolute deviation is 1.
_NORMAL_SCALE = 1.482602218505602
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Statistic(ABC):
    """A statistic of each slice, as `dtype`. A kernel is compiled for each value of its fields."""

    dtype: np.dtype

    # How many float64 settings it takes, and how many results it has.
    settings = 0
    results = 1
    # The indices of the results that shift with the values, as a mean does and a deviation doesn't.
    locations: ClassVar[tuple[int, ...]] = ()

    @property
    def needs_sums(self) -> bool:
        """Whether `of` asks for the sums of ranges."""
        return False

    @abstractmethod
    def of(self, ordered: SortedSlice, *settings: Value) -> State:
        """Whether to warn of an empty slice, followed by each result in float64."""


@dataclass(frozen=True)
class Mad(Statistic):
    """The median absolute deviation. The settings are its scale, and `min_count`."""

    settings = 2

    def of(self, ordered: SortedSlice, *settings: Value) -> State:
        (scale, fewest), count = settings, ordered.present()
        first = count * 0
        median = _median(ordered, first, count)
        found = _median_distance(ordered, first, count, median, scale)
        is_enough = count.astype(np.float64) >= fewest
        is_defined = is_enough & (count > 0) & np.isfinite(median)
        return is_enough & (count == 0), np.where(is_defined, found, np.nan)


@dataclass(frozen=True)
class Clipping(Statistic):
    """The least and the greatest value that sigma clipping keeps.

    The settings are the distances below and above the centre, in units of the spread; the most
    rounds; and whether the last round's bounds readmit values that an earlier round clipped.
    """

    by_mean: bool = False
    by_mad: bool = False

    settings = 4
    results = 2
    # The two bounds, or the mean and the median of `ClippedStats`.
    locations = (0, 1)

    @property
    def needs_sums(self) -> bool:
        return self.by_mean or not self.by_mad

    def of(self, ordered: SortedSlice, *settings: Value) -> State:
        def step(first: Value, last: Value, left: Value) -> State:
            summary = self._summary(ordered, first, last)
            return self._round(ordered, first, last, left, summary, settings)

        first, last, _ = repeat(lambda *x: x[-1] > 0, step, *_start(ordered, settings))
        ends = ordered.value(first), ordered.value(last - 1)
        return np.False_, *[np.where(first < last, end, np.nan) for end in ends]

    def _summary(self, ordered: SortedSlice, first: Value, last: Value) -> State:
        """The mean, median and standard deviation of a range. Only the median may be needed."""
        median, unit = _median(ordered, first, last), np.float64(1)
        if not self.needs_sums:
            return np.nan, median, np.nan
        if self.dtype == dtypes.FLOAT64:
            unit = unit_for(ordered.value(first), ordered.value(last - 1))
        total, squares = ordered.sums(first, last, median, unit)
        count = (last - first).astype(np.float64)
        # The mean is within one deviation of the median, so this cancels one bit at most. For
        # counts it is exact, and so keeps one that lies a whole number of deviations away.
        deviation = np.sqrt(count * squares - total * total) / count
        return (median * unit + total / count) / unit, median, deviation / unit

    def _round(
        self,
        ordered: SortedSlice,
        first: Value,
        last: Value,
        left: Value,
        summary: State,
        settings: State,
    ) -> State:
        """The next range, and how many rounds are then left. With none left, nothing changes."""
        (mean, median, spread), (below, above, _, readmits) = summary, settings
        centre = mean if self.by_mean else median
        if self.by_mad:
            spread = _median_distance(ordered, first, last, median, _NORMAL_SCALE)
        start, stop = ordered.within(-_bound(-centre, below, spread), _bound(centre, above, spread))
        inner = np.maximum(start, first), np.minimum(stop, last)
        count = inner[1] - inner[0]
        ends = (count <= 0) | (count == last - first) | (left <= 1)
        widens, is_over = ends & (readmits > 0), left <= 0
        return (
            np.where(is_over, first, np.where(widens, start, inner[0])),
            np.where(is_over, last, np.where(widens, stop, np.maximum(*inner))),
            np.where(ends, 0.0, left - 1),
        )


@dataclass(frozen=True)
class ClippedStats(Clipping):
    """The mean, median and standard deviation of those values."""

    results = 3

    @property
    def needs_sums(self) -> bool:
        return True

    def of(self, ordered: SortedSlice, *settings: Value) -> State:
        def step(first: Value, last: Value, left: Value, *unused: Value) -> State:
            summary = self._summary(ordered, first, last)
            start, stop, left = self._round(ordered, first, last, left, summary, settings)
            return start, stop, left, *summary, (start != first) | (stop != last)

        initial = *_start(ordered, settings), *[np.float64(0)] * self.results, np.True_
        first, last, _, *summary, _ = repeat(lambda *x: x[-1], step, *initial)
        return first == last, *[np.where(first < last, x, np.nan) for x in summary]


def kept(value: Value, least: Value, greatest: Value) -> Value:
    """An element, or NaN if it lies beyond what `Clipping` gives."""
    value = value.astype(least.dtype)
    return np.where((value >= least) & (value <= greatest), value, np.nan)


def original(kept: Value, value: Value) -> Value:
    """The original element, or NaN if the value that represented it was clipped."""
    return np.where(np.isnan(kept), kept, value.astype(kept.dtype))


def _start(ordered: SortedSlice, settings: State) -> State:
    """The range of the finite values, and the rounds that are left."""
    return *ordered.within(-_LARGEST, _LARGEST), settings[2]


def _bound(centre: Value, reach: Value, spread: Value) -> Value:
    """`centre + reach * spread`, but finite. An infinite reach clips nothing, even at no spread."""
    bound = centre + reach * spread
    bound = np.where(bound < np.inf, bound, (centre * 0.5 + reach * (spread * 0.5)) * 2)
    return np.where(bound < np.inf, bound, _LARGEST)


def _midway(low: Value, high: Value) -> Value:
    return MEDIAN.between(low, high, 0.5, dtypes.FLOAT64)


def _median(ordered: SortedSlice, first: Value, last: Value) -> Value:
    """A zero comes out positive, whichever way the sort left it."""
    return _midway(ordered.value((first + last - 1) >> 1), ordered.value((first + last) >> 1)) + 0.0


def _median_distance(
    ordered: SortedSlice, first: Value, last: Value, median: Value, scale: Value
) -> Value:
    """`scale` times the median distance from `median`, within a range.

    The nearer half of the values is a range too, so a bisection finds it with no second sort.
    """
    # A distance can overflow only from this far out.
    unit = np.where(abs(median) > 2.0**960, 0.25, 1.0)
    count, origin = last - first, median * unit
    half = (count + 1) >> 1

    def is_too_early(start: Value) -> Value:
        return origin - ordered.probe(start) * unit > ordered.probe(start + half) * unit - origin

    start = bisect(first, last - half, is_too_early)
    before, low, high, after = (
        abs(ordered.value(place) * unit - origin)
        for place in (start - 1, start, start + half - 1, start + half)
    )
    nearer = np.where(low > high, low, high)
    is_after = (start == first) | ((start + half < last) & (after < before))
    farther = np.where(count & 1 == 1, nearer, np.where(is_after, after, before))
    return _midway(nearer, farther) * scale / unit


def in_deviation(upstream: Value, result: Value, scale: Value) -> Value:
    """The gradient in the unscaled deviation of a slice, which is zero if it has none."""
    return np.where(np.isnan(result), 0.0, upstream.astype(np.float64) * scale)


def distance(value: Value, median: Value) -> Value:
    """An element's distance from its slice's median."""
    return abs(value.astype(np.float64) - median)


def away(slope: Value, value: Value, median: Value) -> Value:
    """The gradient in an element, from that in its `distance`."""
    value = value.astype(np.float64)
    return np.where(value > median, slope, np.where(value < median, -slope, 0.0))
