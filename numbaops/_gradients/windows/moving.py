"""The gradient rules of moving windows.

An element's gradient sums over the windows that hold it, which is a moving window the other way.
Each function here takes the `_Call` and the upstream gradient, and gives that of the first array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.windows import tiling
from numbaops._calls.windows.moving import span_of
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.reducers.fits import Correlation
from numbaops._core.reducers.windows import Count, Moving, Paired, Spread, Tied, Total
from numbaops._gradients import backward

_WIDE = FLOAT64, FLOAT64


class _Call:
    """The windows of a call, on a back end. All of the work is in float64."""

    def __init__(self, backend: Backend, length: int, **params: Any) -> None:
        self._backend, self._axis = backend, params["axis"]
        self._span = span_of(params["window"], params["center"], length)
        self._least, self.ddof = params["min_count"] or params["window"], params.get("ddof", 0)

    def apply(self, function: Callable[..., Any], *arrays: Any) -> Any:
        arrays = tuple(np.array(x, FLOAT64) if isinstance(x, int) else x for x in arrays)
        return self._backend.evaluate(Formula(function, FLOAT64), *arrays)

    def over(self, fold: Moving, *arrays: Any) -> list[Any]:
        """The results of each window."""
        settings = self._least, self.ddof
        return tiling.moved(self._backend, fold, arrays, settings, self._axis, self._span)

    def back(self, fold: Moving, *arrays: Any) -> list[Any]:
        """For each element, the results over the windows that hold it."""
        return tiling.moved(self._backend, fold, arrays, (0, 0), self._axis, self._span.mirrored())

    def spread(self, shares: Any) -> Any:
        """For each element, the sum of its windows' `shares`."""
        return self.back(Total(*_WIDE, skip_nan=False), shares)[0]

    def pull(self, shares: Any, a: Any) -> Any:
        """The same of `share * (the element - the window's mean)`."""
        (means,) = self.over(Total(*_WIDE, mean=True), a)
        centres = self.spread(self.apply(_times, shares, means))
        return self.apply(np.subtract, self.apply(_times, self.spread(shares), a), centres)


def _times(share: Any, value: Any) -> Any:
    """Zero wherever `share` is, even against NaN or inf."""
    return np.where(share == 0, 0.0, share.astype(np.float64) * value)


def _per_value(upstream: Any, count: Any, ddof: Any) -> Any:
    return np.where(count > ddof, upstream / (count - ddof), 0.0)


def _where_defined(upstream: Any, count: Any) -> Any:
    return np.where(np.isnan(count), 0.0, upstream.astype(np.float64))


def _over(share: Any, divisor: Any) -> Any:
    return np.where((share == 0) | (divisor == 0), 0.0, share / divisor)


def _if_paired(value: Any, other: Any) -> Any:
    return np.where(np.isnan(other), np.nan, value.astype(np.float64))


def _if_equal(value: Any, best: Any, total: Any) -> Any:
    return np.where(value == best, total, 0.0)


def _sum(call: _Call, upstream: Any, a: Any) -> Any:
    return call.spread(call.apply(_where_defined, upstream, *call.over(Count(*_WIDE), a)))


def _shares(call: _Call, upstream: Any, a: Any) -> Any:
    return call.apply(_per_value, upstream, *call.over(Count(*_WIDE), a), call.ddof)


def _mean(call: _Call, upstream: Any, a: Any) -> Any:
    return call.spread(_shares(call, upstream, a))


def _variance(call: _Call, upstream: Any, a: Any) -> Any:
    return call.pull(call.apply(_times, _shares(call, upstream, a), 2), a)


def _deviation(call: _Call, upstream: Any, a: Any) -> Any:
    (deviations,) = call.over(Spread(*_WIDE, root=True), a)
    return call.pull(call.apply(_over, _shares(call, upstream, a), deviations), a)


def _extreme(call: _Call, upstream: Any, a: Any, largest: bool) -> Any:
    best, ties = call.over(Tied(*_WIDE, largest=largest), a)
    defined = call.apply(_where_defined, upstream, *call.over(Count(*_WIDE), a))
    # No window's extreme is worse than an element of its own, so those that equal it are the worst.
    worst = Tied(*_WIDE, largest=not largest, weighted=True)
    return call.apply(_if_equal, a, *call.back(worst, best, call.apply(_over, defined, ties)))


def _minimum(call: _Call, upstream: Any, a: Any) -> Any:
    return _extreme(call, upstream, a, largest=False)


def _maximum(call: _Call, upstream: Any, a: Any) -> Any:
    return _extreme(call, upstream, a, largest=True)


def _covariance(call: _Call, upstream: Any, a: Any, b: Any) -> Any:
    return call.pull(_shares(call, upstream, a), b)


def _correlation(call: _Call, upstream: Any, a: Any, b: Any) -> Any:
    (found,) = call.over(Paired.of(Correlation, _WIDE, FLOAT64), a, b)
    own, other = (call.over(Spread(*_WIDE, root=True), x)[0] for x in (a, b))
    shares = call.apply(_over, _shares(call, call.apply(_where_defined, upstream, found), a), own)
    inwards = call.apply(_over, call.apply(_times, shares, found), own)
    pulls = call.pull(call.apply(_over, shares, other), b), call.pull(inwards, a)
    return call.apply(np.subtract, *pulls)


def _run(backend: Backend, upstream: Any, *arrays: Any, how: Any, **params: Any) -> Any:
    call = _Call(backend, upstream.shape[params["axis"]], **params)
    dtype = _infer(upstream, *arrays).dtype
    if len(arrays) > 1:
        arrays = call.apply(_if_paired, *arrays), call.apply(_if_paired, *arrays[::-1])
    found = how(call, upstream, *arrays)
    return backend.evaluate(Formula(derivatives.unless_nan, dtype), arrays[0], found)


def _infer(upstream: Any, *arrays: Any, **params: Any) -> Spec:
    # One of a pair stays wide, as it has yet to be summed over its broadcast.
    dtype = FLOAT64 if len(arrays) > 1 else dtypes.native(arrays[0].dtype)
    return Spec(layout.broadcast_shapes(*[array.shape for array in arrays]), dtype)


_BACK = Op("window_gradient", _infer, *on_both(_run), backward.final(3))


def _rule(how: Callable[..., Any]) -> Rule:
    def rule(step: Step) -> Any:
        arrays = step.arrays[::-1] if step.position else step.arrays
        return backward.call(_BACK, step.upstream, *arrays, how=how, **step.params)

    return rule


def lacking(step: Step) -> Any:
    """The rule of an op that isn't constant, and yet has no gradient here."""
    raise NotImplementedError(f"{step.op.name} has no gradient")


SUM, MEAN, VARIANCE, DEVIATION = map(_rule, (_sum, _mean, _variance, _deviation))
MINIMUM, MAXIMUM = map(_rule, (_minimum, _maximum))
COVARIANCE, CORRELATION = map(_rule, (_covariance, _correlation))
