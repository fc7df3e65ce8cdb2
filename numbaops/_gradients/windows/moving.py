"""The gradient rules of moving windows.

An element's gradient sums over the windows that hold it, which is a mirrored moving window.
Each function here takes the `_Call` and the upstream gradient, and gives that of the first array.
"""

import functools
from collections.abc import Callable

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.windows.grid import Grid
from numbaops._calls.windows.moving import (
    default_min_count,
    reduce_windows,
    values_among,
    windows_of,
)
from numbaops._calls.windows.timeline import Timeline
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.reducers.fits import Correlation
from numbaops._core.reducers.sums import Sum
from numbaops._core.reducers.window_moments import (
    MovingMomentGradient,
    MovingMomentTerms,
    MovingPair,
    MovingVariance,
    polynomial_at,
)
from numbaops._core.reducers.windows import (
    MovingCount,
    MovingSum,
    TiedExtreme,
    WindowReducer,
)
from numbaops._core.types import Argument, BackendArray, Params, Value
from numbaops._core.windows import source_place
from numbaops._gradients import backward

_WIDE = FLOAT64, FLOAT64


class _Call:
    """The windows of a call, on a back end. All of the work is in float64."""

    def __init__(self, backend: Backend, windows: Grid | Timeline, params: Params) -> None:
        self._backend, self._windows, self.ddof = backend, windows, params.get("ddof", 0)
        self._least = params["min_count"] or default_min_count(params["window"])

    def apply(self, function: Callable[..., BackendArray], *arrays: BackendArray) -> BackendArray:
        arrays = tuple(np.array(x, FLOAT64) if isinstance(x, int) else x for x in arrays)
        return self._backend.evaluate(Formula(function, FLOAT64), *arrays)

    def over(self, fold: WindowReducer, *arrays: BackendArray) -> list[BackendArray]:
        """The results of each window."""
        return reduce_windows(self._backend, fold, arrays, (self._least, self.ddof), self._windows)

    def back(self, fold: WindowReducer, *arrays: BackendArray) -> list[BackendArray]:
        """For each element, the results over the windows that hold it."""
        return reduce_windows(self._backend, fold, arrays, (0, 0), self._windows.mirrored())

    def sum_back(self, shares: BackendArray) -> BackendArray:
        """For each element, the sum of its windows' `shares`."""
        return self.back(MovingSum(*_WIDE, skip_nan=False), shares)[0]

    def deviations_back(self, shares: BackendArray, a: BackendArray) -> BackendArray:
        """For each element, the sum over its windows of `share * (element - window's mean)`."""
        (means,) = self.over(MovingSum(*_WIDE, mean=True), a)
        centres = self.sum_back(self.apply(_times, shares, means))
        return self.apply(np.subtract, self.apply(_times, self.sum_back(shares), a), centres)


def _times(share: Value, value: Value) -> Value:
    """Zero wherever `share` is, even against NaN or inf."""
    return np.where(share == 0, 0.0, share.astype(np.float64) * value)


def _per_value(upstream: Value, count: Value, ddof: Value) -> Value:
    return np.where(count > ddof, upstream / (count - ddof), 0.0)


def _where_defined(upstream: Value, count: Value) -> Value:
    return np.where(np.isnan(count), 0.0, upstream.astype(np.float64))


def _over(share: Value, divisor: Value) -> Value:
    return np.where((share == 0) | (divisor == 0), 0.0, share / divisor)


def _if_paired(value: Value, other: Value) -> Value:
    return np.where(np.isnan(other), np.nan, value.astype(np.float64))


def _if_equal(value: Value, best: Value, total: Value) -> Value:
    return np.where(value == best, total, 0.0)


def _sum(call: _Call, upstream: BackendArray, a: BackendArray) -> BackendArray:
    return call.sum_back(call.apply(_where_defined, upstream, *call.over(MovingCount(*_WIDE), a)))


def _shares(call: _Call, upstream: BackendArray, a: BackendArray) -> BackendArray:
    return call.apply(_per_value, upstream, *call.over(MovingCount(*_WIDE), a), call.ddof)


def _mean(call: _Call, upstream: BackendArray, a: BackendArray) -> BackendArray:
    return call.sum_back(_shares(call, upstream, a))


def _variance(call: _Call, upstream: BackendArray, a: BackendArray) -> BackendArray:
    return call.deviations_back(call.apply(_times, _shares(call, upstream, a), 2), a)


def _deviation(call: _Call, upstream: BackendArray, a: BackendArray) -> BackendArray:
    (deviations,) = call.over(MovingVariance(*_WIDE, root=True), a)
    return call.deviations_back(call.apply(_over, _shares(call, upstream, a), deviations), a)


def _moment(call: _Call, upstream: BackendArray, a: BackendArray, order: int) -> BackendArray:
    terms = call.over(MovingMomentTerms(*_WIDE, order=order), a)
    polynomial = call.back(MovingMomentGradient(*_WIDE, order=order), *terms, upstream)
    return call.apply(polynomial_at, a, *polynomial)


def _extreme(call: _Call, upstream: BackendArray, a: BackendArray, largest: bool) -> BackendArray:
    best, ties = call.over(TiedExtreme(*_WIDE, largest=largest), a)
    defined = call.apply(_where_defined, upstream, *call.over(MovingCount(*_WIDE), a))
    # No window's extreme is worse than an element of its own, so those that equal it are the worst.
    worst = TiedExtreme(*_WIDE, largest=not largest, weighted=True)
    return call.apply(_if_equal, a, *call.back(worst, best, call.apply(_over, defined, ties)))


def _covariance(
    call: _Call, upstream: BackendArray, a: BackendArray, b: BackendArray
) -> BackendArray:
    return call.deviations_back(_shares(call, upstream, a), b)


def _correlation(
    call: _Call, upstream: BackendArray, a: BackendArray, b: BackendArray
) -> BackendArray:
    (found,) = call.over(MovingPair.of(Correlation, _WIDE, FLOAT64), a, b)
    own, other = (call.over(MovingVariance(*_WIDE, root=True), x)[0] for x in (a, b))
    shares = call.apply(_over, _shares(call, call.apply(_where_defined, upstream, found), a), own)
    inwards = call.apply(_over, call.apply(_times, shares, found), own)
    terms = (
        call.deviations_back(call.apply(_over, shares, other), b),
        call.deviations_back(inwards, a),
    )
    return call.apply(np.subtract, *terms)


def _if_inside(upstream: Value, place: Value, source: Value) -> Value:
    return np.where(place == source, upstream.astype(np.float64), 0.0)


def _run(backend: Backend, *operands: BackendArray, **params: Argument) -> BackendArray:
    upstream, *arrays = operands
    dtype, windows = _infer(*operands, **params).dtype, windows_of(backend, arrays, params)
    call, (a, *others) = _Call(backend, windows, params), values_among(arrays, params)
    if others:
        a, others = call.apply(_if_paired, a, *others), [call.apply(_if_paired, *others, a)]
    # What a mode puts beyond the ends is copied there, and each copy's gradient goes to its source.
    values, copied = [a, *others], []
    for axis, span, mode in windows.extents if isinstance(windows, Grid) and a.size else ():
        if mode:
            length, trailing = a.shape[axis], (1,) * (len(a.shape) - axis - 1)
            places = np.arange(-span.before, length + span.after)
            sources = source_place(places, length, mode)
            codes = backend.send_indices(sources)
            upstream, *values = (backend.pick(x, codes, axis) for x in (upstream, *values))
            pair = [backend.send_indices(x.reshape(-1, *trailing)) for x in (places, sources)]
            upstream = call.apply(_if_inside, upstream, *pair)
            copied.append(((axis,), Coded(codes, length)))
    found = params["how"](call, upstream, *values)
    for axes, coded in copied:
        _, found = backend.results_by(Sum(*_WIDE), [found], [np.zeros(())], axes, coded)
    return backend.evaluate(Formula(derivatives.unless_nan, dtype), a, found)


def _infer(upstream: BackendArray, *arrays: BackendArray, **params: Argument) -> Spec:
    # The gradient of one of two arrays stays float64 until it is summed over broadcast axes.
    values = values_among(arrays, params)
    dtype = FLOAT64 if len(values) > 1 else dtypes.native(values[0].dtype)
    return Spec(layout.broadcast_shapes(*[array.shape for array in values]), dtype)


_BACK = Op("window_gradient", _infer, *on_both(_run), backward.final(3))


def _rule(how: Callable[..., BackendArray]) -> Rule:
    def rule(step: Step) -> BackendArray:
        arrays = list(step.arrays)
        arrays.insert(0, arrays.pop(step.position))
        return backward.call(_BACK, step.upstream, *arrays, how=how, **step.params)

    return rule


def not_implemented(step: Step) -> BackendArray:
    """The rule of an op that isn't constant, but whose gradient we don't compute."""
    raise NotImplementedError(f"{step.op.name} has no gradient")


SUM, MEAN, VARIANCE, DEVIATION = map(_rule, (_sum, _mean, _variance, _deviation))
MINIMUM, MAXIMUM = (_rule(functools.partial(_extreme, largest=x)) for x in (False, True))
SKEWNESS, KURTOSIS = (_rule(functools.partial(_moment, order=order)) for order in (3, 4))
COVARIANCE, CORRELATION = map(_rule, (_covariance, _correlation))
