"""Statistics of co-moments, with their derivatives: weighted variances, covariances and lines."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import Fold, State
from numbaops._core.formulas import cast
from numbaops._core.reducers import comoment_state
from numbaops._core.reducers.base import Reducer, is_double, power_of_two, times_power_of_two
from numbaops._core.reducers.comoment_state import Moments, factor_pairs
from numbaops._core.reducers.comoments import Comoments, Summary
from numbaops._core.reducers.gradients import ReductionGradient
from numbaops._core.reducers.scaled_comoments import ScaledComoments
from numbaops._core.stages import Adaptor
from numbaops._core.types import Value

_ZERO = np.float64(0)


class Estimate(NamedTuple):
    """One result of a slice, and its derivatives, at the scale of its `Summary`."""

    value: Value
    defined: Value
    # The degree of the result in each column, which says how it scales.
    powers: tuple[int, ...]
    # Its derivatives in each sum of products, and in each mean.
    by_products: Sequence[Value]
    by_means: Sequence[Value] = (_ZERO, _ZERO)
    # False at a kink, where we take the gradient to be zero.
    smooth: Value = True

    def exponent(self, summary: Summary) -> Value:
        """The power of two by which the value must be multiplied to undo the scaling."""
        return sum(map(operator.mul, self.powers, summary.exponents), np.int64(0))


@dataclass(frozen=True, kw_only=True)
class Statistic(Adaptor, Reducer):
    """Results computed from the co-moments `inner`. The settings are `ddof` and `min_count`."""

    inner: Comoments

    @property
    def drifts(self) -> bool:
        return self.result.itemsize >= 8

    @abstractmethod
    def estimates(self, moments: Moments, ddof: Value) -> list[Estimate]:
        """An estimate for each result."""

    def step(self, block: State, value: Value, *more: Value) -> State:
        return self.absorb(block, value, *more)

    def finish(self, state: State, *settings: Value) -> Value:
        return self.results(state, *settings)[0]

    def results(self, state: State, *settings: Value) -> State:
        summary, (ddof, min_count) = self.inner.summary(state), settings
        found = []
        for estimate in self.estimates(summary.moments, ddof):
            value, defined = estimate.value, estimate.defined & self.has_enough(summary, min_count)
            if summary.exponents:
                value = times_power_of_two(value, estimate.exponent(summary))
            found.append(cast(np.where(defined, value, np.nan), self.result))
        return tuple(found)

    def has_enough(self, summary: Summary, min_count: Value) -> Value:
        """Whether there are enough values, all finite, with weights that don't add up to zero."""
        count, squares = summary.moments.weight, summary.moments.products[::2]
        is_finite = functools.reduce(operator.and_, map(np.isfinite, squares))
        return (count >= min_count) & (count > 0) & ~np.isnan(summary.factor) & is_finite

    def scaled_variants(self) -> tuple[Self, ...]:
        own = self.inner
        needs_scaling = own.weights is not None or any(map(is_double, own.sources))
        if isinstance(own, ScaledComoments) or not needs_scaling:
            return ()
        return (replace(self, inner=ScaledComoments(own.sources, own.weights, own.masked)),)

    def for_constant_inputs(self, constant: tuple[bool, ...]) -> Fold:
        return replace(self, inner=self.inner.for_constant_inputs(constant))

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)


@dataclass(frozen=True, kw_only=True)
class WeightedVariance(Statistic):
    """A variance, or its `root`. That of complex values is the sum of their parts'."""

    root: bool = False

    def estimates(self, moments: Moments, ddof: Value) -> list[Estimate]:
        freedom = moments.weight - ddof
        value = functools.reduce(operator.add, moments.products[::2]) / freedom
        value = np.sqrt(value) if self.root else value
        rate = 1 / (2 * value * freedom if self.root else freedom)
        rates = [rate, _ZERO, rate][: len(moments.products)]
        smooth = value != 0 if self.root else True
        return [Estimate(value, freedom > 0, (1 if self.root else 2,), rates, smooth=smooth)]

    def is_empty(self, state: State, *settings: Value) -> Value:
        summary, (ddof, min_count) = self.inner.summary(state), settings
        count = summary.moments.weight
        return ((count <= ddof) | np.isnan(summary.factor)) & (count >= min_count)

    warning_flags = Reducer.warning_flags


@dataclass(frozen=True, kw_only=True)
class Covariance(Statistic):
    def estimates(self, moments: Moments, ddof: Value) -> list[Estimate]:
        freedom, value = moments.weight - ddof, comoment_state.covariance(moments.state, ddof)
        return [Estimate(value, freedom > 0, (1, 1), (_ZERO, 1 / freedom, _ZERO))]


@dataclass(frozen=True, kw_only=True)
class Correlation(Statistic):
    def estimates(self, moments: Moments, ddof: Value) -> list[Estimate]:
        (xx, _, yy), value = moments.products, comoment_state.correlation(moments.state)
        rates = -0.5 * value / xx, 1 / (np.sqrt(xx) * np.sqrt(yy)), -0.5 * value / yy
        return [Estimate(value, (xx != 0) & (yy != 0), (0, 0), rates)]


@dataclass(frozen=True, kw_only=True)
class LinearFit(Correlation):
    """The slope, the intercept, the correlation, the slope's standard error, and the count."""

    @property
    def output_dtypes(self) -> tuple[np.dtype, ...]:
        return *[self.result] * 4, np.dtype(np.intp)

    def estimates(self, moments: Moments, ddof: Value) -> list[Estimate]:
        count, (x, y), (x_offset, y_offset), (xx, xy, yy) = moments
        defined, slope, mean = xx != 0, xy / xx, x + x_offset
        intercept = (y - slope * x) + (y_offset - slope * x_offset)
        residual = yy - slope * xy
        # As in SciPy, a line through two points has no error.
        error = np.sqrt(np.where(residual < 0, 0.0, residual) / (count - 2)) / np.sqrt(xx)
        error = np.where(count == 2, slope - slope, error)
        rate = 0.5 / (error * (count - 2) * xx)
        of_error = rate * (2 * slope * slope - yy / xx), -2 * rate * slope, rate
        of_intercept = mean * slope / xx, -mean / xx, _ZERO
        return [
            Estimate(slope, defined, (-1, 1), (-slope / xx, 1 / xx, _ZERO)),
            Estimate(intercept, defined, (0, 1), of_intercept, (-slope, np.float64(1))),
            *super().estimates(moments, ddof),
            Estimate(error, defined, (-1, 1), of_error, smooth=error != 0),
        ]

    def results(self, state: State, *settings: Value) -> State:
        count = self.inner.summary(state).moments.weight
        return *super().results(state, *settings), count.astype(dtypes.INT64)


@dataclass(frozen=True)
class StatisticGradient(ReductionGradient):
    """The gradient of the result with this `number` in the input at `place`.

    That input is a source or the weights. The gradient is a polynomial in an element's deviations,
    whose coefficients are the last results of this fold.
    """

    inner: Statistic
    number: int = 0
    place: int = 0

    def self_scaling(self) -> Fold | None:
        return next(iter(self.scaled_variants()), None)

    def results(self, state: State, *settings: Value) -> State:
        summary, (ddof, min_count) = self.inner.inner.summary(state), settings
        count, origins, offsets, products = summary.moments
        estimate = self.inner.estimates(summary.moments, ddof)[self.number]
        rates, linear = estimate.by_products, [rate / count for rate in estimate.by_means]
        exponents = summary.exponents or [np.int64(0)] * (len(origins) + 1)
        if self._is_of_weights:
            # More weight on one element leaves less on all, since they average 1.
            constant = -sum(map(operator.mul, rates, products)) / count
            terms, own = [constant, *linear[: len(origins)], *rates], exponents[-1]
        else:
            row = rates[self.place : self.place + len(origins)]
            terms = [linear[self.place], *[x * (1 + (k == self.place)) for k, x in enumerate(row)]]
            own = exponents[self.place]
        return (
            estimate.defined & estimate.smooth & self.inner.has_enough(summary, min_count),
            *[power_of_two(-exponent) for exponent in exponents],
            *origins,
            *offsets,
            estimate.exponent(summary) - own,
            *[term * summary.factor for term in terms],
        )

    @property
    def _is_of_weights(self) -> bool:
        return self.place == len(self.inner.inner.sources)

    def gradients(self, upstream: Value, value: Value, *more: Value) -> State:
        comoments, given = self.inner.inner, iter((value, *more))

        def take(count: int) -> list[Value]:
            return [next(given) for _ in range(count)]

        values = take(len(comoments.sources))
        weight = np.float64(1) if comoments.weights is None else next(given).astype(np.float64)
        parts = [comoment_state.split_float64(column) for column in comoments.columns(values)]
        *scales, weight_scale = take(len(parts) + 1)
        origins, offsets = take(len(parts)), take(len(parts))
        (exponent, total), rates = take(2), list(given)
        columns = zip(parts, scales, origins, offsets, strict=True)
        deviations = [
            (high * scale - origin) + (low * scale - offset)
            for (high, low), scale, origin, offset in columns
        ]
        monomials = deviations + [x * y for x, y in factor_pairs(deviations, deviations)]
        for rate, monomial in zip(rates, monomials, strict=False):
            total = total + rate * monomial
        absent = functools.reduce(operator.or_, map(np.isnan, (*values, weight)))
        if not self._is_of_weights:
            total, absent = total * (weight * weight_scale), absent | (weight == 0)
        gradient = np.where(absent, 0.0, upstream * times_power_of_two(total, exponent))
        # `element_gradient` picks the item at `place`.
        return (gradient,) * (self.place + 1)
