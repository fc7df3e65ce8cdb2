"""The backward pass of each reduction: a fold for what a slice shares, then a formula per element.

All of it computes in float64, whatever the types of the data.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.reducers.base import Joint, Reducer, scaled
from numbaops._core.reducers.moments import Variance, VarianceAbout, WeightedMean
from numbaops._core.reducers.sums import COUNT, Product, Sum
from numbaops._core.stages import Partial

_PRODUCT = Product(dtypes.FLOAT64, dtypes.FLOAT64)


@dataclass(frozen=True)
class ReductionGradient(Partial):
    """Its results are whether a slice's result depends on the data, and then its coefficients."""

    inner: Reducer

    def scaled_variants(self) -> tuple["ReductionGradient", ...]:
        variants: Any = self.inner.scaled_variants()
        return tuple(replace(self, inner=variant) for variant in variants)

    @abstractmethod
    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        """The gradient of an element, and of any second operand.

        That operand, and then the slice's coefficients, follow the element.
        """


def element_gradient(value: Any, upstream: Any, mask: Any, varies: Any, *rest: Any) -> Any:
    """`rest` ends with the `ReductionGradient`, and with which of their gradients to give."""
    *more, slopes, which = rest
    valid = mask & varies & (upstream != 0)
    if slopes.inner.skip_nan:
        valid = valid & ~np.isnan(value)
    return np.where(valid, slopes.gradients(upstream, value, *more)[which], 0)


def _wide(*values: Any) -> list[Any]:
    return [value.astype(np.float64) for value in values]


@dataclass(frozen=True)
class ValidCount(Joint):
    """How many values a slice has. Any second operand is a weight, whose NaN skips its value."""

    def parts(self) -> tuple[Reducer, ...]:
        return (COUNT,)

    def feed(self, value: Any, *more: Any) -> tuple[Any, ...]:
        return (~np.isnan(more[0]) if more else np.True_,)

    def finish(self, state: State, *settings: Any) -> Any:
        return self.totals(state)[0]


@dataclass(frozen=True)
class SumGradient(ReductionGradient):
    """Of a `ValidCount`. The setting is `min_count`."""

    def results(self, state: State, *settings: Any) -> State:
        return (self.inner.finish(state) >= settings[0],)

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        return (upstream,)


@dataclass(frozen=True)
class WeightedSumGradient(SumGradient):
    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        value, weight = _wide(value, *more)
        return tuple(np.where(np.isnan(weight), 0, upstream * other) for other in (weight, value))


@dataclass(frozen=True)
class MeanGradient(SumGradient):
    def results(self, state: State, *settings: Any) -> State:
        return *super().results(state, *settings), 1 / self.inner.finish(state).astype(np.float64)

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        return (upstream * more[0],)


@dataclass(frozen=True)
class WeightedMeanGradient(ReductionGradient):
    """The setting is `min_count`."""

    inner: WeightedMean

    def results(self, state: State, *settings: Any) -> State:
        count, total, weight = self.inner.ratio(state)
        mean, unit = (
            scaled(total / weight, 1 / self.inner.scale),
            np.float64(self.inner.weight_scale),
        )
        return (count >= settings[0]) & (weight != 0), mean, weight, unit

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        value, weight, mean, total_weight, unit = _wide(value, *more)
        slopes = weight * unit / total_weight, (value - mean) * (unit / total_weight)
        return tuple(np.where(np.isnan(weight), 0, upstream * slope) for slope in slopes)


@dataclass(frozen=True)
class VarianceGradient(ReductionGradient):
    """Of a variance or its root. The settings are `ddof` and `min_count`."""

    inner: Variance | VarianceAbout

    def results(self, state: State, *settings: Any) -> State:
        freedom, squares = state[0] - settings[0], self.inner.squares(state)
        if self.inner.root:
            # The root has a kink at constant data, where we take the gradient to be zero.
            varies = (freedom > 0) & (squares != 0)
            scale = 1 / (np.sqrt(freedom) * np.sqrt(squares))
        else:
            varies, scale = freedom > 0, scaled(2 / freedom, 1 / self.inner.scale)
        # The mean stays in its two parts, so that deviations are exact far from zero.
        centre = state[1:3] if isinstance(self.inner, Variance) else ()
        return varies & (state[0] >= settings[1]), *centre, scale, np.float64(self.inner.scale)

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        value, *centre, scale, unit = _wide(value, *more)
        if isinstance(self.inner, Variance):
            deviation = (value * unit - centre[0]) - centre[1]
        else:
            deviation = value * unit - centre[0] * unit
        gradient = upstream * (deviation * scale)
        return gradient, -gradient


def _ties(value: Any, best: Any) -> Any:
    return (value == best) | (np.isnan(value) & np.isnan(best))


@dataclass(frozen=True)
class Ties(Reducer):
    """The best value, where a NaN beats all others, how often it occurs, and the count of all."""

    largest: bool = True

    commutes = True

    def start(self) -> State:
        return np.float64(-np.inf if self.largest else np.inf), np.float64(0), np.float64(0)

    def step(self, block: State, value: Any, *more: Any) -> State:
        return self.merge(block, (value.astype(np.float64), np.float64(1), np.float64(1)))

    def merge(self, earlier: State, later: State) -> State:
        best = (np.maximum if self.largest else np.minimum)(earlier[0], later[0])
        counts = [np.where(_ties(value, best), count, 0) for value, count, _ in (earlier, later)]
        return best, counts[0] + counts[1], earlier[2] + later[2]

    def finish(self, state: State, *settings: Any) -> Any:
        return state[1]


@dataclass(frozen=True)
class ExtremeGradient(ReductionGradient):
    """Of `Ties`, which share evenly. The settings are `min_count` and any `initial`, a rival."""

    def results(self, state: State, *settings: Any) -> State:
        min_count, *initial = settings
        best, count, _ = self.inner.step(state, *initial) if initial else state
        return (count > 0) & (state[2] >= min_count), best, 1 / count

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        best, share = more
        return (np.where(_ties(value.astype(np.float64), best), upstream * share, 0),)


def _classify(value: Any) -> State:
    """A factor, as whether it is zero, whether it is infinite, and what else it contributes.

    A NaN is both, since it does to a product what a zero and an inf do together.
    """
    (value,) = _wide(value)
    vanishes, explodes = ~(abs(value) > 0), ~(abs(value) < np.inf)
    sign = np.where(np.signbit(value), -1.0, 1.0)
    return vanishes, explodes, np.where(vanishes | explodes, sign, value)


@dataclass(frozen=True)
class Factors(Joint):
    """A product in a form from which any one factor can be taken out again."""

    def parts(self) -> tuple[Reducer, ...]:
        return COUNT, COUNT, COUNT, _PRODUCT

    def feed(self, value: Any, *more: Any) -> tuple[Any, ...]:
        return np.True_, *_classify(value)

    def finish(self, state: State, *settings: Any) -> Any:
        return self.totals(state)[0]


@dataclass(frozen=True)
class ProductGradient(ReductionGradient):
    """Of `Factors`: the product of the others. The settings are `min_count` and `initial`."""

    def results(self, state: State, *settings: Any) -> State:
        min_count, initial = settings
        factors = self.inner.merge(
            state, self.inner.widen(self.inner.step(self.inner.start(), initial))
        )
        return self.inner.finish(state) >= min_count, *factors[1:]

    def gradients(self, upstream: Any, value: Any, *more: Any) -> State:
        zeros, infinities, mantissa, exponent = more
        vanishes, explodes, ordinary = _classify(value)
        own_mantissa, own_exponent = _PRODUCT.step(_PRODUCT.start(), ordinary)
        others = _PRODUCT.finish((mantissa / own_mantissa, exponent - own_exponent))
        has_zero, has_inf = zeros > vanishes, infinities > explodes
        special = np.where(has_zero, 0.0, 1.0) * np.where(has_inf, np.inf, 1.0)
        others = np.where(has_zero | has_inf, mantissa * own_mantissa * special, others)
        return (upstream * others,)


@dataclass(frozen=True)
class Contraction(Joint):
    """The sum of each value times its upstream, the second operand, unless that is zero."""

    def parts(self) -> tuple[Reducer, ...]:
        return (Sum(dtypes.FLOAT64, dtypes.FLOAT64),)

    def feed(self, value: Any, *more: Any) -> tuple[Any, ...]:
        value, upstream = _wide(value, *more)
        return (np.where(upstream, upstream * value, 0),)

    def finish(self, state: State, *settings: Any) -> Any:
        # The sum of nothing is -0.0.
        return self.totals(state)[0] + 0.0
