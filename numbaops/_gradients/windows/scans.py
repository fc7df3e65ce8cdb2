"""The gradient rules of fills and exponential windows, which are scans in the other direction."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.scans import scanner
from numbaops._calls.windows.scans import Filling, Running, ewm_scan, weight_for
from numbaops._core import derivatives, dtypes
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Step
from numbaops._core.reducers.ewm import (
    Ewm,
    EwmSumGradient,
    EwmSumTerms,
    EwmVarianceGradient,
    EwmVarianceTerms,
)
from numbaops._core.reducers.fills import FillGradient, Spacing
from numbaops._core.types import Argument, BackendArray, Params, Value
from numbaops._gradients import backward


class _Call:
    """A call of `op` on `a`, on a back end. All of the work is in float64."""

    def __init__(self, backend: Backend, op: Running, a: BackendArray, params: Params) -> None:
        self.backend, self.op, self.a, self.params = backend, op, a, params
        self.scan, self.types = scanner(backend, params["axis"]), (dtypes.native(a.dtype), FLOAT64)

    def apply(self, function: Callable[..., Value], *arrays: BackendArray) -> BackendArray:
        return self.backend.evaluate(Formula(function, FLOAT64), *arrays)

    def collect(self, shares: BackendArray, backwards: bool = True) -> BackendArray:
        """Each value's own share, with those of the gaps that the scan meets just before it."""
        return self.scan(FillGradient(*self.types), self.a, shares, backwards=backwards)[0]

    def forwards(self, kind: Callable[..., Ewm], **options: bool) -> Sequence[BackendArray]:
        """The results of an exponential window, as the op runs it."""
        make = functools.partial(kind, *self.types, **options)
        return ewm_scan(self.scan, make, self.a, self.params)

    def backwards(self, kind: type[Ewm], *others: BackendArray) -> BackendArray:
        """The result of an exponential window that runs from the far end."""
        alpha, adjust = self.params["alpha"], self.params["adjust"]
        fold, weight = kind(*self.types, forgets=alpha == 1), weight_for(alpha)
        decay = np.array(1 - alpha) if adjust else self._unadjusted(_kept_share, backwards=True)
        inputs = self.a, decay, np.array(weight), *others
        (found,) = self.scan(fold, *inputs, settings=(weight, 0), backwards=True)
        return found if adjust else self.apply(np.multiply, found, self._unadjusted(_new_share))

    def _unadjusted(self, share: Callable[..., Value], backwards: bool = False) -> BackendArray:
        """A `share` of each value, from its distance to the one before, or after if `backwards`."""
        (spacing,) = self.scan(Spacing(*self.types), self.a, np.ones(()), backwards=backwards)
        return self.apply(share, self.a, spacing, np.array(self.params["alpha"]))


def _new_share(value: Value, spacing: Value, alpha: Value) -> Value:
    """The share of the weight with which a value enters an unadjusted window."""
    return alpha / (np.where(spacing < np.inf, np.power(1 - alpha, spacing), 0.0) + alpha)


def _kept_share(value: Value, spacing: Value, alpha: Value) -> Value:
    """The share that the next value leaves to this one and those before it. A gap takes none."""
    decay = np.power(1 - alpha, spacing)
    return np.where(np.isnan(value), 1.0, decay / (decay + alpha))


def _weighted(upstream: Value, result: Value, slope: Value) -> Value:
    return np.where(np.isnan(result) | (upstream == 0), 0.0, upstream * slope)


def _to_left(upstream: Value, share: Value) -> Value:
    return _weighted(upstream, share, 1 - share)


def _to_right(upstream: Value, share: Value) -> Value:
    return np.where(share > 0, upstream * share, 0.0)


def _of_variance(upstream: Value, variance: Value, slope: Value) -> Value:
    return _weighted(upstream, variance, 2 * slope)


def _of_deviation(upstream: Value, deviation: Value, slope: Value) -> Value:
    return _weighted(upstream, deviation, np.where(deviation == 0, 0.0, slope / deviation))


def _fill(call: _Call, upstream: BackendArray) -> BackendArray:
    assert isinstance(call.op, Filling)
    filled = call.op.scanned(call.scan, call.a, **call.params)
    return call.collect(call.apply(derivatives.unless_nan, filled, upstream), not call.op.backwards)


def _between(call: _Call, upstream: BackendArray, *x: BackendArray) -> BackendArray:
    shares = call.op.scanned(call.scan, call.a, *x, shares=True, **call.params)
    left, right = (call.apply(side, upstream, shares) for side in (_to_left, _to_right))
    return call.apply(np.add, call.collect(left), call.collect(right, backwards=False))


def _total(mean: bool, call: _Call, upstream: BackendArray) -> BackendArray:
    shares = call.apply(_weighted, upstream, *call.forwards(EwmSumTerms, mean=mean))
    return call.backwards(EwmSumGradient, call.collect(shares))


def _variance(root: bool, call: _Call, upstream: BackendArray) -> BackendArray:
    found, deviations, slope = call.forwards(EwmVarianceTerms, root=root)
    shares = call.apply(_of_deviation if root else _of_variance, upstream, found, slope)
    return call.backwards(EwmVarianceGradient, call.collect(shares), deviations)


def _run(backend: Backend, *arrays: BackendArray, **params: Argument) -> BackendArray:
    (upstream, a, *others), how, op = arrays, params.pop("how"), params.pop("plain")
    found = how(_Call(backend, op, a, params), upstream, *others)
    return backend.evaluate(Formula(derivatives.unless_nan, dtypes.native(a.dtype)), a, found)


BACK = Op("scan_gradient", backward.like_second, *on_both(_run), backward.final(2))


def _rule(how: Callable[..., BackendArray]) -> Rule:
    return lambda step: backward.call(
        BACK, step.upstream, *step.arrays, how=how, plain=step.op, **step.params
    )


def in_x(step: Step) -> BackendArray:
    """The rule for the coordinate, in which the result isn't constant."""
    raise NotImplementedError("interpolate has no gradient in x")


FILL, BETWEEN = _rule(_fill), _rule(_between)
SUM, MEAN = (_rule(functools.partial(_total, mean)) for mean in (False, True))
VARIANCE, DEVIATION = (_rule(functools.partial(_variance, root)) for root in (False, True))
