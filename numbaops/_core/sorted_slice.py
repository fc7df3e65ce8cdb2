"""What robust statistics ask of a sorted slice. Each method of sorting answers in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from numbaops._core.loops import repeat

# The sums of some deviations, and of their squares.
Sums = tuple[Any, Any]

# Terms are added up by this many, so that a long slice's rounding errors don't pile up.
_RUN = 256
# A node of a `SumTree` has 2**NODE_BITS children. More take less memory, and longer to search.
NODE_BITS = 4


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


class SumTree(Ascending):
    """A slice that gives the sums of any stretch in time that grows with its logarithm.

    Clipping may take a round for every value or two, so a round can't afford to read them all.

    The node `number` at a `shift` has the sums of the `2**shift` values from `number << shift` on.
    Shifts are multiples of `NODE_BITS`, and only whole nodes exist. Each must be filled by
    `add_up`, after its children and before `sums` is called.
    """

    @staticmethod
    def words(length: Any) -> Any:
        """How many float64s the nodes take."""
        return 4 * (length >> NODE_BITS)

    @abstractmethod
    def load(self, word: Any) -> Any:
        """One of those float64s."""

    @abstractmethod
    def store(self, word: Any, value: Any) -> None:
        """Write one of those float64s."""

    def add_up(self, shift: Any, number: Any) -> None:
        """Fill a node from its children, which at the lowest shift are values."""
        scale, first = self._scale(shift, number), number << NODE_BITS
        values = np.where(shift == NODE_BITS, 1 << NODE_BITS, 0)
        of_values = added(first, first + values, lambda place: terms(self.held(place), *scale))
        of_nodes = added(
            first + values, first + (1 << NODE_BITS), partial(self._node, shift - NODE_BITS, scale)
        )
        for k in range(2):
            self.store(self._word(shift, number) + k, of_values[k] + of_nodes[k])

    def sums(self, first: Any, last: Any, origin: Any, unit: Any) -> Sums:
        def climb(first: Any, last: Any, shift: Any, total: Any, squares: Any) -> tuple[Any, ...]:
            first, last, more = _ragged_ends(
                first, last, partial(self._node, shift, (origin, unit))
            )
            return first, last, shift + NODE_BITS, total + more[0], squares + more[1]

        first, last, ends = _ragged_ends(first, last, lambda k: terms(self.held(k), origin, unit))
        found = repeat(lambda *x: x[0] < x[1], climb, first, last, np.int64(NODE_BITS), *ends)
        return found[-2], found[-1]

    def _word(self, shift: Any, number: Any) -> Any:
        """Where a node is kept. As in a heap, a level of n nodes has the slots from n on."""
        return 2 * ((self.length >> shift) + number)

    def _scale(self, shift: Any, number: Any) -> tuple[Any, Any]:
        """The origin and unit of a node's sums. Moving them from its median cancels little."""
        first, size = number << shift, 1 << shift
        unit = unit_for(self.held(first), self.held(first + size - 1))
        return self.held(first + (size >> 1)), unit

    def _node(self, shift: Any, scale: tuple[Any, Any], number: Any) -> Sums:
        """A node's sums, in another origin and unit."""
        word = self._word(shift, number)
        own, count = (self.load(word), self.load(word + 1)), (1 << shift).astype(np.float64)
        return moved(own, count, self._scale(shift, number), scale)


def _ragged_ends(first: Any, last: Any, of_child: Callable[[Any], Sums]) -> tuple[Any, Any, Sums]:
    """The range of the parents that lie wholly within a range of children, and the others' sums."""
    start = np.minimum((first + (1 << NODE_BITS) - 1) >> NODE_BITS << NODE_BITS, last)
    stop = np.maximum(last >> NODE_BITS << NODE_BITS, start)
    inner = stop - start
    ends = added(first, last - inner, lambda k: of_child(np.where(k < start, k, k + inner)))
    return start >> NODE_BITS, stop >> NODE_BITS, ends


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
