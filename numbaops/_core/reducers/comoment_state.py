"""The state of the co-moments of one or two columns of values, and how two states merge.

A state is a flat tuple of float64: the total weight, each column's origin, each one's offset, and
the sums of products of deviations, `xx` or `xx, xy, yy`. Without weights, the weight is the count.

A mean is its origin plus its offset. Rounded into one number, a mean far from zero would put an
error of its own last place into every merge. Constant values have products of exactly 0, and an
infinite value makes them NaN.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core.fold import State, select
from numbaops._core.types import Value


class Moments(NamedTuple):
    """A state's fields by name."""

    weight: Value
    origins: Sequence[Value]
    offsets: Sequence[Value]
    products: Sequence[Value]

    @classmethod
    def of(cls, state: State) -> "Moments":
        columns = len(state) // 4
        means = 1 + 2 * columns
        return cls(state[0], state[1 : 1 + columns], state[1 + columns : means], state[means:])

    @property
    def state(self) -> State:
        return self.weight, *self.origins, *self.offsets, *self.products


def factor_pairs(columns: Sequence[Value], others: Sequence[Value]) -> list[tuple[Value, Value]]:
    """The factors of `xx`, or of `xx, xy, yy`. Each argument has an item per column."""
    places = itertools.combinations_with_replacement(range(len(columns)), 2)
    return [(columns[first], others[second]) for first, second in places]


def empty_state(columns: int = 2) -> State:
    """The state of no values."""
    return (np.float64(0),) * 4 * columns


def split_float64(value: Value) -> tuple[Value, Value]:
    """A number, or a time's ticks, as two float64 whose sum it is."""
    if value.dtype.kind in "mM":
        value = value.view(np.int64)
    wide = value.astype(np.float64)
    if value.dtype.kind not in "iu" or value.dtype.itemsize < 8:
        return wide, wide - wide
    low = np.where(abs(wide) < 2.0**53, 0, value & 0x7FF)
    return (value - low).astype(np.float64), low.astype(np.float64)


def single(values: Sequence[Value], weight: Value, present: Value) -> State:
    """The state of one value per column, or that of none unless they are `present`."""
    origins, offsets = zip(*map(split_float64, values), strict=True)
    zeros = [offset - offset for offset in offsets]
    products = [first + second for first, second in factor_pairs(zeros, zeros)]
    return select(
        present, Moments(weight, origins, offsets, products).state, empty_state(len(values))
    )


def of_pair(x: Value, y: Value) -> State:
    """The state of one pair, or that of none if either value is NaN or NaT."""
    return single((x, y), np.float64(1), ~(np.isnan(x) | np.isnan(y)))


def merge(earlier: State, later: State) -> State:
    """The state of two parts together, by Chan's formula. It keeps the first origins."""
    first, second = Moments.of(earlier), Moments.of(later)
    weight = first.weight + second.weight
    share = second.weight / np.where(weight == 0, 1.0, weight)
    origins = select(first.weight == 0, tuple(second.origins), tuple(first.origins))
    means = zip(origins, first.offsets, second.origins, second.offsets, strict=True)
    gaps = [(theirs - ours) + (far - near) for ours, near, theirs, far in means]
    shifts = [gap * share for gap in gaps]
    offsets = [offset + shift for offset, shift in zip(first.offsets, shifts, strict=True)]
    between = [x * y for x, y in factor_pairs(gaps, [shift * first.weight for shift in shifts])]
    terms = zip(first.products, second.products, between, strict=True)
    return weight, *origins, *offsets, *[ours + theirs + more for ours, theirs, more in terms]


def covariance(state: State, ddof: Value) -> Value:
    """The covariance of unweighted pairs. It is NaN unless their count exceeds `ddof` and 0."""
    count, xy = state[0], Moments.of(state).products[1]
    return np.where((count > ddof) & (count > 0), xy / (count - ddof), np.nan)


def correlation(state: State) -> Value:
    """Pearson's correlation, within [-1, 1]. It is NaN if either column is constant."""
    xx, xy, yy = Moments.of(state).products
    # In this order no step overflows, and a column against itself gives exactly 1.
    ratio = xy / xx * (np.sqrt(abs(xx)) / np.sqrt(abs(yy)))
    ratio = np.where(ratio > 1, 1.0, np.where(ratio < -1, -1.0, ratio))
    return np.where((xx > 0) & (yy > 0), ratio, np.nan)


def merge_weighted(earlier: State, later: State) -> State:
    """`merge`, but it moves the origin to the mean: a value of little weight can be far off."""
    means = 1 + len(earlier) // 2
    swaps, ours, theirs = abs(later[0]) > abs(earlier[0]), earlier[:means], later[:means]
    heavy, light = select(swaps, theirs, ours), select(swaps, ours, theirs)
    both = Moments.of(merge(heavy + earlier[means:], light + later[means:]))
    parts = list(zip(both.origins, both.offsets, strict=True))
    origins = [origin + offset for origin, offset in parts]
    offsets = [offset - (new - old) for (old, offset), new in zip(parts, origins, strict=True)]
    return both._replace(origins=origins, offsets=offsets).state
