"""The interface through which robust statistics read a sorted slice, however it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from numbaops._core.loops import repeat
from numbaops._core.types import Value

# The sums of some deviations, and of their squares.
Sums = tuple[Value, Value]

# Terms are summed in blocks of this many, so that rounding errors don't pile up in a long slice.
_RUN = 256
# A node of a `SumTree` has 2**NODE_BITS children. More take less memory, and longer to search.
NODE_BITS = 4


class SortedSlice(ABC):
    """A slice in ascending order, with NaNs last. A *place* is an int64 index; values are float64.

    A *range* is the places from `first` up to, but not including, `last`.
    """

    def __init__(self, length: Value) -> None:
        self.length = length

    @abstractmethod
    def at(self, place: Value) -> Value:
        """The value at a place that exists."""

    def value(self, place: Value) -> Value:
        """The value at a place, or at the nearest one that exists."""
        return self.at(self.clamped(place))

    def probe(self, place: Value) -> Value:
        """`value` or an estimate of it, for a search that then reads its result's neighbours."""
        return self.value(place)

    def clamped(self, place: Value) -> Value:
        """The nearest place that exists."""
        return np.minimum(np.maximum(place, 0), self.length - 1)

    def present(self) -> Value:
        """How many values aren't NaN."""
        return bisect(self.length * 0, self.length, lambda place: ~np.isnan(self.value(place)))

    def within(self, low: Value, high: Value) -> tuple[Value, Value]:
        """The range of the values from `low` to `high`, which are finite."""
        first = bisect(self.length * 0, self.length, lambda place: self.value(place) < low)
        return first, bisect(first, self.length, lambda place: self.value(place) <= high)

    def sums(self, first: Value, last: Value, origin: Value, unit: Value) -> Sums:
        """The sum and the sum of squares of `value * unit - origin * unit` over a range."""

        def of_value(place: Value) -> Sums:
            return terms(self.at(place), origin, unit)

        def of_run(run: Value) -> Sums:
            start = first + run * _RUN
            return sum_over(start, np.minimum(start + _RUN, last), of_value)

        return sum_over(first * 0, (last - first + _RUN - 1) >> _RUN.bit_length() - 1, of_run)


class SumTree(SortedSlice):
    """A slice that gives the sums of any range in time that grows with its logarithm.

    Clipping may take a round for every value or two, so a round can't afford to read them all.

    The node `number` at a `shift` has the sums of the `2**shift` values from `number << shift` on.
    Shifts are multiples of `NODE_BITS`, and only whole nodes exist. Each must be filled by
    `add_up`, after its children and before `sums` is called.
    """

    @staticmethod
    def words(length: Value) -> Value:
        """How many float64s the nodes take."""
        return 4 * (length >> NODE_BITS)

    @abstractmethod
    def load(self, word: Value) -> Value:
        """One of those float64s."""

    @abstractmethod
    def store(self, word: Value, value: Value) -> None:
        """Write one of those float64s."""

    def add_up(self, shift: Value, number: Value) -> None:
        """Fill a node from its children, which at the lowest shift are values."""
        scale, first = self._scale(shift, number), number << NODE_BITS
        values = np.where(shift == NODE_BITS, 1 << NODE_BITS, 0)
        of_values = sum_over(first, first + values, lambda place: terms(self.at(place), *scale))
        of_nodes = sum_over(
            first + values, first + (1 << NODE_BITS), partial(self._node, shift - NODE_BITS, scale)
        )
        for k in range(2):
            self.store(self._word(shift, number) + k, of_values[k] + of_nodes[k])

    def sums(self, first: Value, last: Value, origin: Value, unit: Value) -> Sums:
        def climb(
            first: Value, last: Value, shift: Value, total: Value, squares: Value
        ) -> tuple[Value, ...]:
            first, last, more = _partial_nodes(
                first, last, partial(self._node, shift, (origin, unit))
            )
            return first, last, shift + NODE_BITS, total + more[0], squares + more[1]

        first, last, ends = _partial_nodes(first, last, lambda k: terms(self.at(k), origin, unit))
        found = repeat(lambda *x: x[0] < x[1], climb, first, last, np.int64(NODE_BITS), *ends)
        return found[-2], found[-1]

    def _word(self, shift: Value, number: Value) -> Value:
        """Where a node is kept. As in a heap, a level of n nodes has the slots from n on."""
        return 2 * ((self.length >> shift) + number)

    def _scale(self, shift: Value, number: Value) -> tuple[Value, Value]:
        """The origin and unit of a node's sums. Moving them from its median cancels little."""
        first, size = number << shift, 1 << shift
        unit = unit_for(self.at(first), self.at(first + size - 1))
        return self.at(first + (size >> 1)), unit

    def _node(self, shift: Value, scale: tuple[Value, Value], number: Value) -> Sums:
        """A node's sums, in another origin and unit."""
        word = self._word(shift, number)
        own, count = (self.load(word), self.load(word + 1)), (1 << shift).astype(np.float64)
        return moved(own, count, self._scale(shift, number), scale)


def _partial_nodes(
    first: Value, last: Value, of_child: Callable[[Value], Sums]
) -> tuple[Value, Value, Sums]:
    """The range of the parents that lie wholly within a range of children, and the others' sums."""
    start = np.minimum((first + (1 << NODE_BITS) - 1) >> NODE_BITS << NODE_BITS, last)
    stop = np.maximum(last >> NODE_BITS << NODE_BITS, start)
    inner = stop - start
    ends = sum_over(first, last - inner, lambda k: of_child(np.where(k < start, k, k + inner)))
    return start >> NODE_BITS, stop >> NODE_BITS, ends


def bisect(first: Value, last: Value, holds: Callable[[Value], Value]) -> Value:
    """The first place of a range at which something no longer holds, or else `last`."""

    def halve(low: Value, high: Value) -> tuple[Value, Value]:
        middle = (low + high) >> 1
        is_later = holds(middle) & (low < high)
        return np.where(is_later, middle + 1, low), np.where(is_later, high, middle)

    return repeat(np.less, halve, first, last)[0]


def sum_over(first: Value, last: Value, of_place: Callable[[Value], Sums]) -> Sums:
    """The sums of `of_place` over a range, which is the same in all lanes."""

    def add(place: Value, total: Value, squares: Value) -> tuple[Value, ...]:
        more = of_place(place)
        return place + 1, total + more[0], squares + more[1]

    zero = np.float64(0)
    _, total, squares = repeat(lambda place, *_: place < last, add, first, zero, zero)
    return total, squares


def terms(value: Value, origin: Value, unit: Value) -> Sums:
    """What one value adds to the sums."""
    deviation = value * unit - origin * unit
    return deviation, deviation * deviation


def unit_for(least: Value, greatest: Value) -> Value:
    """A power of two in which the squared deviations among such values stay in range."""
    size = np.where(greatest > -least, greatest, -least)
    return np.where(size > 2.0**400, 2.0**-600, np.where(size < 2.0**-400, 2.0**600, 1.0))


def moved(sums: Sums, count: Value, old: tuple[Value, Value], new: tuple[Value, Value]) -> Sums:
    """Convert the `sums` of `count` values to another origin, and to a unit that is no larger."""
    (old_origin, old_unit), (origin, unit) = old, new
    shift, ratio = terms(old_origin, origin, unit)[0], unit / old_unit
    total = sums[0] * ratio
    return total + count * shift, sums[1] * ratio * ratio + shift * (2 * total + count * shift)
