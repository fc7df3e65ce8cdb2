"""The gradient rules of fills and exponential windows, which are scans the other way."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.windows.scans import Scanner, decayed, scanner
from numbaops._core import derivatives, dtypes
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Step
from numbaops._core.reducers.ewm import Pull, Shares, SpreadTerms, Weighing
from numbaops._core.reducers.fills import Gathered
from numbaops._gradients import backward

# `(formula, *arrays)` to a float64 array.
_Apply = Callable[..., Any]


def _gathered(scan: Scanner, a: Any, shares: Any, backwards: bool) -> Any:
    """Each value's own share, with those of the gaps that the scan meets just before it."""
    return scan(Gathered(dtypes.native(a.dtype), FLOAT64), a, shares, backwards=backwards)[0]


def _weighted(upstream: Any, result: Any, slope: Any) -> Any:
    return np.where(np.isnan(result) | (upstream == 0), 0.0, upstream * slope)


def _to_left(upstream: Any, share: Any) -> Any:
    return _weighted(upstream, share, 1 - share)


def _to_right(upstream: Any, share: Any) -> Any:
    return np.where(share > 0, upstream * share, 0.0)


def _of_variance(upstream: Any, variance: Any, slope: Any) -> Any:
    return _weighted(upstream, variance, 2 * slope)


def _of_deviation(upstream: Any, deviation: Any, slope: Any) -> Any:
    return _weighted(upstream, deviation, np.where(deviation == 0, 0.0, slope / deviation))


def _fill(scan: Scanner, apply: _Apply, op: Any, upstream: Any, a: Any, **params: Any) -> Any:
    shares = apply(derivatives.unless_nan, op.scanned(scan, a, **params), upstream)
    return _gathered(scan, a, shares, not op.backwards)


def _between(scan: Scanner, apply: _Apply, op: Any, upstream: Any, *arrays: Any, **own: Any) -> Any:
    a, shares = arrays[0], op.scanned(scan, *arrays, shares=True, **own)
    left, right = (apply(side, upstream, shares) for side in (_to_left, _to_right))
    return apply(np.add, _gathered(scan, a, left, True), _gathered(scan, a, right, False))


def _total(
    mean: bool, scan: Scanner, apply: _Apply, op: Any, upstream: Any, a: Any, **params: Any
) -> Any:
    types, alpha = (dtypes.native(a.dtype), FLOAT64), params["alpha"]
    weighing = functools.partial(Weighing, *types, mean=mean)
    found = decayed(scan, weighing, a, alpha=alpha, min_weight=params["min_weight"])
    shares = _gathered(scan, a, apply(_weighted, upstream, *found), True)
    summing = functools.partial(Shares, *types)
    return decayed(scan, summing, a, shares, alpha=alpha, backwards=True)[0]


def _spread(
    root: bool, scan: Scanner, apply: _Apply, op: Any, upstream: Any, a: Any, **params: Any
) -> Any:
    types, alpha = (dtypes.native(a.dtype), FLOAT64), params["alpha"]
    terms = functools.partial(SpreadTerms, *types, root=root)
    found, deviations, slope = decayed(scan, terms, a, alpha=alpha, min_weight=params["min_weight"])
    shares = apply(_of_deviation if root else _of_variance, upstream, found, slope)
    inputs = a, _gathered(scan, a, shares, True), deviations
    return decayed(scan, functools.partial(Pull, *types), *inputs, alpha=alpha, backwards=True)[0]


def _run(backend: Backend, upstream: Any, *arrays: Any, how: Any, plain: Any, **params: Any) -> Any:
    def apply(function: Callable[..., Any], *operands: Any) -> Any:
        return backend.evaluate(Formula(function, FLOAT64), *operands)

    a, found = (
        arrays[0],
        how(scanner(backend, params["axis"]), apply, plain, upstream, *arrays, **params),
    )
    return backend.evaluate(Formula(derivatives.unless_nan, dtypes.native(a.dtype)), a, found)


BACK = Op("scan_gradient", backward.like_second, *on_both(_run), backward.final(2))


def _rule(how: Callable[..., Any]) -> Rule:
    return lambda step: backward.call(
        BACK, step.upstream, *step.arrays, how=how, plain=step.op, **step.params
    )


def in_x(step: Step) -> Any:
    """The result isn't constant in the coordinate."""
    raise NotImplementedError("interpolate has no gradient in x")


FILL, BETWEEN = _rule(_fill), _rule(_between)
SUM, MEAN = (_rule(functools.partial(_total, mean)) for mean in (False, True))
VARIANCE, DEVIATION = (_rule(functools.partial(_spread, root)) for root in (False, True))
