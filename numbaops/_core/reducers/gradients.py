"""The backward pass of each reduction, which computes in float64 whatever the data's type.

A fold finds the coefficients that a slice's elements share, and a formula applies them to each.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.reducers.base import Joint, Reducer, scaled
from numbaops._core.reducers.moments import WeightedMean
from numbaops._core.reducers.sums import COUNT, Product, Sum
from numbaops._core.reducers.variances import Variance, VarianceAbout
from numbaops._core.stages import Partial
from numbaops._core.types import Value

_PRODUCT = Product(dtypes.FLOAT64, dtypes.FLOAT64)


@dataclass(frozen=True)
class ReductionGradient(Partial):
    """Its results are whether a slice's result depends on the data, and then the coefficients."""

    inner: Reducer

    @property
    def unscaled_fields(self) -> int:
        return self.inner.unscaled_fields

    def scaled_variants(self) -> tuple[Self, ...]:
        return tuple(replace(self, inner=x) for x in self.inner.scaled_variants())

    @abstractmethod
    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        """The gradient of an element, and of any second operand.

        `more` has that operand, and then the slice's coefficients.
        """


def element_gradient(
    value: Value, upstream: Value, mask: Value, varies: Value, *rest: Value
) -> Value:
    """The formula of a backward pass. `rest` ends with the fold, and which gradient to give."""
    *more, fold, which = rest
    valid = mask & varies & (upstream != 0)
    if fold.inner.skip_nan:
        valid = valid & ~np.isnan(value)
    return np.where(valid, fold.gradients(upstream, value, *more)[which], 0)


def _wide(*values: Value) -> list[Value]:
    return [value.astype(np.float64) for value in values]


@dataclass(frozen=True)
class SumGradient(ReductionGradient):
    """Of a `Size`. The setting is `min_count`."""

    def results(self, state: State, *settings: Value) -> State:
        return (self.inner.finish(state) >= settings[0],)

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        return (upstream,)


@dataclass(frozen=True)
class WeightedSumGradient(SumGradient):
    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        value, weight = _wide(value, *more)
        return tuple(np.where(np.isnan(weight), 0, upstream * other) for other in (weight, value))


@dataclass(frozen=True)
class MeanGradient(SumGradient):
    def results(self, state: State, *settings: Value) -> State:
        return *super().results(state, *settings), 1 / self.inner.finish(state).astype(np.float64)

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        return (upstream * more[0],)


@dataclass(frozen=True)
class WeightedMeanGradient(ReductionGradient):
    """The setting is `min_count`."""

    inner: WeightedMean

    def results(self, state: State, *settings: Value) -> State:
        count, total, weight = self.inner.ratio(state)
        mean = scaled(total / weight, 1 / self.inner.scale)
        scale = np.float64(self.inner.weight_scale)
        return (count >= settings[0]) & (weight != 0), mean, weight, scale

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        value, weight, mean, total_weight, scale = _wide(value, *more)
        slopes = weight * scale / total_weight, (value - mean) * (scale / total_weight)
        return tuple(np.where(np.isnan(weight), 0, upstream * slope) for slope in slopes)


@dataclass(frozen=True)
class VarianceGradient(ReductionGradient):
    """Of a variance or its root. The settings are `ddof` and `min_count`."""

    inner: Variance | VarianceAbout

    def results(self, state: State, *settings: Value) -> State:
        freedom, squares = state[0] - settings[0], self.inner.squares(state)
        if self.inner.root:
            # The root has a kink at constant data, where we take the gradient to be zero.
            varies = (freedom > 0) & (squares != 0)
            factor = 1 / (np.sqrt(freedom) * np.sqrt(squares))
        else:
            varies, factor = freedom > 0, scaled(2 / freedom, 1 / self.inner.scale)
        # The mean stays in its two parts, so that deviations are exact far from zero.
        centre = state[1:3] if isinstance(self.inner, Variance) else ()
        return varies & (state[0] >= settings[1]), *centre, factor, np.float64(self.inner.scale)

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        value, *centre, factor, scale = _wide(value, *more)
        if isinstance(self.inner, Variance):
            deviation = (value * scale - centre[0]) - centre[1]
        else:
            deviation = value * scale - centre[0] * scale
        gradient = upstream * (deviation * factor)
        return gradient, -gradient


def is_tie(value: Value, best: Value) -> Value:
    """Whether two values are equal, or both NaN."""
    return (value == best) | (np.isnan(value) & np.isnan(best))


@dataclass(frozen=True)
class Ties(Reducer):
    """The best value, where a NaN beats all others, how often it occurs, and the count of all."""

    largest: bool = True

    commutes = True

    def start(self) -> State:
        return np.float64(-np.inf if self.largest else np.inf), np.float64(0), np.float64(0)

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.merge(block, (value.astype(np.float64), np.float64(1), np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        best = (np.maximum if self.largest else np.minimum)(earlier[0], later[0])
        counts = [np.where(is_tie(value, best), count, 0) for value, count, _ in (earlier, later)]
        return best, counts[0] + counts[1], earlier[2] + later[2]

    def finish(self, state: State, *settings: Value) -> Value:
        return state[1]


@dataclass(frozen=True)
class ExtremeGradient(ReductionGradient):
    """Of `Ties`, which share it evenly. The settings are `min_count` and any `initial`."""

    def results(self, state: State, *settings: Value) -> State:
        min_count, *initial = settings
        best, count, _ = self.inner.step(state, *initial) if initial else state
        return (count > 0) & (state[2] >= min_count), best, 1 / count

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        best, share = more
        return (np.where(is_tie(value.astype(np.float64), best), upstream * share, 0),)


@dataclass(frozen=True)
class FirstOrLastGradient(ReductionGradient):
    """Of a `FirstOrLastIndex`: the element there gets the whole gradient."""

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        position, chosen = more
        return (np.where(position == chosen, upstream.astype(np.float64), 0.0),)


def _classify(value: Value) -> State:
    """Whether a factor is zero, whether it is infinite, and its finite nonzero part.

    A NaN counts as both, since it does to a product what a zero and an inf do together.
    """
    (value,) = _wide(value)
    is_zero, is_inf = ~(abs(value) > 0), ~(abs(value) < np.inf)
    sign = np.where(np.signbit(value), -1.0, 1.0)
    return is_zero, is_inf, np.where(is_zero | is_inf, sign, value)


@dataclass(frozen=True)
class Factors(Joint):
    """A product in a form from which any one factor can be taken out again."""

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, COUNT, COUNT, _PRODUCT

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        return np.True_, *_classify(value)

    def finish(self, state: State, *settings: Value) -> Value:
        return self.totals(state)[0]


@dataclass(frozen=True)
class ProductGradient(ReductionGradient):
    """Of `Factors`: the product of the others. The settings are `min_count` and `initial`."""

    def results(self, state: State, *settings: Value) -> State:
        min_count, initial = settings
        first = self.inner.widen(self.inner.step(self.inner.start(), initial))
        return self.inner.finish(state) >= min_count, *self.inner.merge(state, first)[1:]

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        zeros, infinities, mantissa, exponent = more
        is_zero, is_inf, ordinary = _classify(value)
        own_mantissa, own_exponent = _PRODUCT.step(_PRODUCT.start(), ordinary)
        others = _PRODUCT.finish((mantissa / own_mantissa, exponent - own_exponent))
        has_zero, has_inf = zeros > is_zero, infinities > is_inf
        special = np.where(has_zero, 0.0, 1.0) * np.where(has_inf, np.inf, 1.0)
        others = np.where(has_zero | has_inf, mantissa * own_mantissa * special, others)
        return (upstream * others,)


@dataclass(frozen=True)
class Contraction(Joint):
    """The sum of each value times the second operand, its upstream gradient, unless that is 0."""

    def parts(self) -> tuple[Reducer, ...]:
        return (Sum(dtypes.FLOAT64, dtypes.FLOAT64),)

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        value, upstream = _wide(value, *more)
        return (np.where(upstream, upstream * value, 0),)

    def finish(self, state: State, *settings: Value) -> Value:
        # The sum of nothing is -0.0.
        return self.totals(state)[0] + 0.0


@dataclass(frozen=True, kw_only=True)
class SummedGradient(Contraction):
    """The sum of the elements' gradients. Its inputs are `element_gradient`'s, without the mask."""

    gradient: ReductionGradient

    def feed(self, value: Value, *more: Value) -> tuple[Value, ...]:
        return (element_gradient(value, more[0], np.True_, *more[1:], self.gradient, 0),)
