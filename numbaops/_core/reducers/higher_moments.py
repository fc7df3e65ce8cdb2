"""Skewness and kurtosis, from central moments that merge."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core.fold import Fold, State, select
from numbaops._core.reducers.base import (
    Reducer,
    difference,
    exponent_of,
    is_double,
    magnitude,
    origin_dtype,
    power_of_two,
)
from numbaops._core.reducers.gradients import ReductionGradient
from numbaops._core.types import Value

# If the largest value is within this factor of 1, a deviation's fourth power is a normal number.
_SAFE = 2.0**150
_ZERO, _ONE = np.float64(0), np.float64(1)


def shifted(sums: Sequence[Value], shift: Value) -> list[Value]:
    """The sums of `(d + shift)**k`, from those of `d**k`, for `k` from 0 up."""

    def expand(k: int) -> Value:
        terms = [math.comb(k, j) * sums[j] for j in range(k + 1)]
        return functools.reduce(lambda total, term: total * shift + term, terms)

    return [*map(expand, range(len(sums)))]


def standardized(count: Value, central: Sequence[Value]) -> Value:
    """The skewness from the central sums `(m2, m3)`, or the kurtosis from `(m2, m3, m4)`."""
    variance = central[0] / count
    return central[-1] / central[0] / (np.sqrt(variance) if len(central) == 2 else variance)


def bias_correction(count: Value, order: int) -> tuple[Value, Value]:
    """The factor and the offset that correct `standardized` of more than `order - 1` values."""
    if order == 3:
        return np.sqrt(count * (count - 1)) / (count - 2), _ZERO
    share = (count - 1) / ((count - 2) * (count - 3))
    return share * (count + 1), 3 - 3 * (count - 1) * share


@dataclass(frozen=True, kw_only=True)
class StandardizedMoment(Reducer):
    """The skewness if `order` is 3, and the kurtosis if it is 4. Both are NaN for flat data.

    A state is the count, an origin, the mean's offset from it, the sums of the deviations' powers
    from 2 to `order`, and the largest magnitude. A block has the same fields, but its sums, from
    the first power on, are about the origin, which is its first value.

    The settings are `bias`, a number to subtract from the result, and `min_count`.
    """

    order: int
    # Whether values are divided by the largest one's power of two, which the result is free of.
    is_scaled: bool = False

    commutes = True

    @property
    def block_steps(self) -> int:
        # Cancellation within a block costs about this many units in float64's last place.
        return 16 if self.result.itemsize == 8 else super().block_steps

    @property
    def drifts(self) -> bool:
        return is_double(self.result)

    def start(self) -> State:
        return _ZERO, origin_dtype(self.source).type(0), *[_ZERO] * (self.order + 1)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.step_where(np.True_, block, value)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        count, origin, *sums, peak = block
        if is_double(self.source):
            size = np.where(valid, magnitude(value), 0.0)
            larger = np.where(size > peak, size, peak)
            if self.is_scaled:
                count, origin, *sums, _ = self._at_peak(block, larger)
                value = value * scale_for(larger)
            peak = larger
        # A value that is left out is replaced by the origin, whose deviation is zero.
        value = np.where(valid, value.astype(origin.dtype), origin)
        origin = np.where(count == 0, value, origin)
        deviation = difference(value, origin)
        square = deviation * deviation
        powers = deviation, square, square * deviation, square * square
        sums = [total + power for total, power in zip(sums, powers, strict=False)]
        return count + np.where(valid, 1.0, 0.0), origin, *sums, peak

    def widen(self, block: State) -> State:
        count, origin, *sums, peak = block
        offset = sums[0] / np.where(count == 0, 1.0, count)
        return count, origin, offset, *shifted([count, *sums], -offset)[2:], peak

    def merge(self, earlier: State, later: State) -> State:
        peak = np.where(later[-1] > earlier[-1], later[-1], earlier[-1])
        if self.is_scaled:
            earlier, later = self._at_peak(earlier, peak), self._at_peak(later, peak)
        count = earlier[0] + later[0]
        gap = difference(later[1], earlier[1]) + (later[2] - earlier[2])
        step = gap / count
        # Each part's sums are moved from its own mean to the common one.
        ours = shifted([earlier[0], _ZERO, *earlier[3:-1]], -step * later[0])
        theirs = shifted([later[0], _ZERO, *later[3:-1]], step * earlier[0])
        central = [x + y for x, y in zip(ours[2:], theirs[2:], strict=True)]
        both = count, earlier[1], earlier[2] + step * later[0], *central, peak
        return select(earlier[0] == 0, later, select(later[0] == 0, earlier, both))

    def finish(self, state: State, *settings: Value) -> Value:
        factor, offset = self.correction(state[0], settings[0])
        found = standardized(state[0], state[3:-1]) * factor + (offset - settings[1])
        return np.where(self.is_defined(state, settings[2]), found, np.nan)

    def correction(self, count: Value, bias: Value) -> State:
        """The factor and offset for the result. As in SciPy, too few values get no correction."""
        applies = (bias == 0) & (count >= self.order)
        return select(applies, bias_correction(count, self.order), (_ONE, _ZERO))

    def is_defined(self, state: State, min_count: Value) -> Value:
        """Whether there are enough values, which are finite and not all equal."""
        return (state[0] >= min_count) & (state[3] > 0) & (state[3] < np.inf)

    def warning_flags(self, state: State, *settings: Value) -> tuple[Value, Value]:
        return False, False

    def out_of_range(self, state: State, *settings: Value) -> Value:
        peak = state[-1]
        is_unsafe = (peak != 0) & (peak < np.inf) & ((peak < 1 / _SAFE) | (peak > _SAFE))
        return not self.is_scaled and is_unsafe

    def scaled_variants(self) -> tuple[Self, ...]:
        needs_scaling = is_double(self.source) and not self.is_scaled
        return (replace(self, is_scaled=True),) if needs_scaling else ()

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def rescaled(self, state: State) -> State:
        return _times(state, scale_for(state[-1]), state[-1]) if self.is_scaled else state

    def _at_peak(self, state: State, peak: Value) -> State:
        """A scaled block or state, at the scale of a `peak` that is at least its own."""
        return _times(state, scale_for(peak) / scale_for(state[-1]), peak)


def scale_for(peak: Value) -> Value:
    """The power of two that brings `peak` near 1."""
    return power_of_two(-exponent_of(peak))


def _times(state: State, factor: Value, peak: Value) -> State:
    """The block or state of values that are `factor` times as large, with this `peak`."""
    count, origin, *sums, _ = state
    for first in range(len(sums)):
        sums[first:] = [total * factor for total in sums[first:]]
    return count, origin * factor, *sums, peak


@dataclass(frozen=True)
class StandardizedMomentGradient(ReductionGradient):
    """With `z` a value's deviation over the standard deviation, it is a polynomial in `z`."""

    inner: StandardizedMoment

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def results(self, state: State, *settings: Value) -> State:
        (count, origin, offset, *central, peak), order = state, self.inner.order
        per_deviation = 1 / np.sqrt(central[0] / count)
        below = _ONE if order == 3 else standardized(count, central[:2])
        factor = self.inner.correction(count, settings[0])[0] * order / count * per_deviation
        scale = scale_for(peak) if self.inner.is_scaled else _ONE
        coefficients = scale, origin, offset, per_deviation, standardized(count, central), below
        return self.inner.is_defined(state, settings[2]), *coefficients, factor

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        scale, origin, offset, per_deviation, moment, below, factor = more
        z = ((value.astype(np.float64) * scale - origin) - offset) * per_deviation
        power = z * z if self.inner.order == 3 else z * z * z
        return (upstream * ((power - moment * z - below) * factor * scale),)
