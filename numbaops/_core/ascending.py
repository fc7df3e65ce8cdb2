"""What robust statistics ask of a sorted slice. Each method of sorting answers in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core.looping import repeat

# The sums of some deviations, and of their squares.
Sums = tuple[Any, Any]

# Terms are added up by this many, so that a long slice's rounding errors don't pile up.
_RUN = 256


class Ascending(ABC):
    """A slice in ascending order, with its gaps last. Places are int64, and values float64.

    A *stretch* is the places from `first` up to, but not including, `last`.
    """

    def __init__(self, length: Any) -> None:
        self.length = length

    @abstractmethod
    def held(self, place: Any) -> Any:
        """The value at a place that exists."""

    def value(self, place: Any) -> Any:
        """The value at a place, or at the nearest one that exists."""
        return self.held(self.clamped(place))

    def probe(self, place: Any) -> Any:
        """`value`, for a search that ends by reading the values on both sides of what it found."""
        return self.value(place)

    def clamped(self, place: Any) -> Any:
        """The nearest place that exists."""
        return np.minimum(np.maximum(place, 0), self.length - 1)

    def present(self) -> Any:
        """How many values aren't gaps."""
        return bisect(self.length * 0, self.length, lambda place: ~np.isnan(self.value(place)))

    def within(self, low: Any, high: Any) -> tuple[Any, Any]:
        """The stretch of the values from `low` to `high`, which are finite."""
        first = bisect(self.length * 0, self.length, lambda place: self.value(place) < low)
        return first, bisect(first, self.length, lambda place: self.value(place) <= high)

    def sums(self, first: Any, last: Any, origin: Any, unit: Any) -> Sums:
        """Over a stretch, of `value * unit - origin * unit`."""

        def of_value(place: Any) -> Sums:
            return terms(self.held(place), origin, unit)

        def of_run(run: Any) -> Sums:
            start = first + run * _RUN
            return added(start, np.minimum(start + _RUN, last), of_value)

        return added(first * 0, (last - first + _RUN - 1) >> _RUN.bit_length() - 1, of_run)


def bisect(first: Any, last: Any, holds: Callable[[Any], Any]) -> Any:
    """The first place of a stretch at which something no longer holds, or else `last`."""

    def halve(low: Any, high: Any) -> tuple[Any, Any]:
        middle = (low + high) >> 1
        is_later = holds(middle) & (low < high)
        return np.where(is_later, middle + 1, low), np.where(is_later, high, middle)

    return repeat(np.less, halve, first, last)[0]


def added(first: Any, last: Any, of_place: Callable[[Any], Sums]) -> Sums:
    """The sums of `of_place` over a stretch, which is the same in all lanes."""

    def add(place: Any, total: Any, squares: Any) -> tuple[Any, ...]:
        more = of_place(place)
        return place + 1, total + more[0], squares + more[1]

    zero = np.float64(0)
    _, total, squares = repeat(lambda place, *_: place < last, add, first, zero, zero)
    return total, squares


def terms(value: Any, origin: Any, unit: Any) -> Sums:
    """What one value adds to the sums."""
    deviation = value * unit - origin * unit
    return deviation, deviation * deviation


def unit_for(least: Any, greatest: Any) -> Any:
    """A power of two in which the squared deviations among such values stay in range."""
    size = np.where(greatest > -least, greatest, -least)
    return np.where(size > 2.0**400, 2.0**-600, np.where(size < 2.0**-400, 2.0**600, 1.0))


def moved(sums: Sums, count: Any, old: tuple[Any, Any], new: tuple[Any, Any]) -> Sums:
    """The `sums` of `count` values, from one origin and unit to another with no larger unit."""
    (old_origin, old_unit), (origin, unit) = old, new
    shift, ratio = terms(old_origin, origin, unit)[0], unit / old_unit
    total = sums[0] * ratio
    return total + count * shift, sums[1] * ratio * ratio + shift * (2 * total + count * shift)
