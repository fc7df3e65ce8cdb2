"""Means."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.formulas import cast
from numbaops._core.reducers.base import (
    Joint,
    Reducer,
    is_double,
    magnitude,
    scaled,
    zero_unless,
)
from numbaops._core.reducers.bounds import Bounds
from numbaops._core.reducers.sums import COUNT, Sum
from numbaops._core.types import Value

# A sum of squares or products below this may have lost digits to underflow.
UNDERFLOW_LIMIT = 2.0**-900


def _bounds_for(source: np.dtype, result: np.dtype, masked: bool) -> tuple[Bounds, ...]:
    """The bounds of a mean, or nothing if its final rounding keeps it in range anyway."""
    if not (dtypes.is_inexact(result) and (is_double(source) or is_double(result))):
        return ()
    kept = dtypes.real(source) if result.kind != "c" else source
    return (Bounds(source, dtypes.promote(kept, dtypes.FLOAT32), masked=masked),)


@dataclass(frozen=True)
class Mean(Joint):
    """A sum over a count. A slice with fewer values than the setting, `min_count`, is NaN."""

    # Values are multiplied by this power of two, and the mean is divided by it.
    scale: float = 1

    @property
    def _sum(self) -> Sum:
        return Sum(self.source, self.result, scale=self.scale)

    @property
    def _bounds(self) -> tuple[Bounds, ...]:
        """The part that keeps the mean within its values' range, if rounding could take it out."""
        # Equal values of one or two bytes add up exactly.
        is_exact = self.source.itemsize <= 2
        return () if is_exact else _bounds_for(self.source, self.result, self.masked)

    @property
    def unscaled_fields(self) -> int:
        return 2 * len(self._bounds)

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, self._sum, *self._bounds

    def scaled_variants(self) -> tuple[Self, ...]:
        return tuple(replace(self, scale=variant.scale) for variant in self._sum.scaled_variants())

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        """`more` is whether the value is valid. If it isn't, each part gets its identity."""
        (valid,) = more
        summand = zero_unless(valid, value, self._sum.start()[0].dtype)
        return valid, summand, *[part.entry(valid, value) for part in self._bounds]

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.step_where(np.True_, block, value, *more)

    def step_where(self, valid: Value, block: State, value: Value, *more: Value) -> State:
        # Feeding zeros takes fewer selections than choosing between two blocks.
        return super().step(block, value, valid, *more)

    def ratio(self, state: State) -> tuple[Value, Value, Value]:
        """The count, and the mean's numerator and denominator. Their ratio is times `scale`."""
        (count,), own, *_ = self.states(state)
        return count, self._sum.total(own), count

    def finish(self, state: State, *settings: Value) -> Value:
        count, total, weight = self.ratio(state)
        mean = (total.astype(dtypes.widest(total.dtype)) + 0.0) / weight
        # Where NumPy divides zero by zero, and warns of it, so do we.
        undefined = (count < settings[0]) | ((weight == 0) & self.skip_nan)
        mean = scaled(mean, 1 / self.scale)
        return np.where(undefined, np.nan, self._clamped(state, mean) if self._bounds else mean)

    def _clamped(self, state: State, mean: Value) -> Value:
        return self._bounds[0].finish(self.states(state)[-1], mean)

    def is_empty(self, state: State, *settings: Value) -> Value:
        count, _, weight = self.ratio(state)
        return (weight == 0) & (count >= settings[0])


@dataclass(frozen=True)
class WeightedMean(Mean):
    """The second operand is a real weight. A NaN weight skips its value.

    Values with a weight of zero don't count towards the bounds. With weights of both signs a mean
    can truly lie beyond its values, so it is then clamped only if they are all equal.
    """

    # Weights are multiplied by this power of two, which cancels.
    weight_scale: float = 1

    @property
    def _bounds(self) -> tuple[Bounds, ...]:
        """The bounds of the values, and those of the weights."""
        values = _bounds_for(self.source, self.result, masked=True)
        return values and (*values, Bounds(dtypes.FLOAT64, dtypes.FLOAT64))

    def parts(self) -> tuple[Reducer, ...]:
        wide = dtypes.widest(self.result)
        return COUNT, Sum(wide, wide), Sum(dtypes.FLOAT64, dtypes.FLOAT64), *self._bounds

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        valid = more[0] & ~np.isnan(more[1])
        weight = np.where(valid, more[1].astype(np.float64), 0.0)
        wide = np.where(valid, cast(value, dtypes.widest(self.result)), 0)
        share = scaled(weight, self.weight_scale)
        bounded = (self._bounds[0].entry(weight != 0, value), weight) if self._bounds else ()
        return valid, scaled(wide, self.scale) * share, share, *bounded

    def _clamped(self, state: State, mean: Value) -> Value:
        *_, (least, greatest), (lightest, heaviest) = self.states(state)
        applies = (lightest >= 0) | (heaviest <= 0) | (least == greatest)
        return np.where(applies, self._bounds[0].finish((least, greatest), mean), mean)

    def out_of_range(self, state: State, *settings: Value) -> Value:
        _, total, weight = self.ratio(state)
        # A total of zero is common. Under ordinary weights it can hide no more than a subnormal.
        tiny = np.where(total == 0, abs(weight) < 2.0**-30, magnitude(total) < UNDERFLOW_LIMIT)
        if self.weight_scale != 1:
            return super().out_of_range(state) | (weight == 0)
        return super().out_of_range(state) | (tiny & (weight != 0))

    def scaled_variants(self) -> tuple[Self, ...]:
        if not (is_double(self.source) or is_double(self.result)):
            return ()
        # The first scales keep the least product from underflowing. The second keep the greatest
        # from overflowing, and that product has a weight of at least 1.
        scales = (2.0**550, 2.0**550), (2.0**-100, 2.0**-1000)
        return tuple(replace(self, scale=scale, weight_scale=other) for scale, other in scales)

    def rescaled(self, state: State) -> State:
        count, total, weight, *bounds = self.states(state)
        total = tuple(scaled(field, self.scale) for field in total)
        sums = [scaled(field, self.weight_scale) for field in total + weight]
        return *count, *sums, *self.join(bounds)

    def ratio(self, state: State) -> tuple[Value, Value, Value]:
        sums = zip(self.parts()[:3], self.states(state), strict=False)
        count, total, weight = (part.finish(own) for part, own in sums)
        return count, total, weight


@dataclass(frozen=True)
class TimeMean(Mean):
    """The mean of timedeltas, rounded towards zero as NumPy's is, even if their sum wraps."""

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, Sum(dtypes.INT64, dtypes.INT64), Sum(dtypes.FLOAT64, dtypes.FLOAT64)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        (valid,) = more
        ticks = np.where(valid, value.view(np.int64), 0)
        return valid, ticks, np.where(ticks == dtypes.NAT, np.nan, ticks.astype(np.float64))

    def ratio(self, state: State) -> tuple[Value, Value, Value]:
        count, _, estimate = self.totals(state)
        return count, estimate, count

    def finish(self, state: State, *settings: Value) -> Value:
        count, wrapped, estimate = self.totals(state)
        # The float mean is so close that subtracting it from the wrapped sum leaves an exact rest.
        guess = np.minimum(estimate / count, 2.0**63 - 1024).astype(np.int64)
        guess = guess + ((wrapped - guess * count) / count).astype(np.int64)
        left = wrapped - guess * count
        mean = guess - ((guess > 0) & (left < 0)) + ((guess < 0) & (left > 0))
        undefined = np.isnan(estimate) | (count < np.maximum(settings[0], 1))
        return np.where(undefined, dtypes.NAT, mean).view(self.result)
