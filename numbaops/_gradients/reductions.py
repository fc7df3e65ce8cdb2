"""The gradient rules of the reductions."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Types, broadcast_with, inputs
from numbaops._core import dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.plans import planner
from numbaops._core.reducers import gradients
from numbaops._core.reducers.fits import StatisticGradient
from numbaops._core.reducers.gradients import ReductionGradient
from numbaops._core.reducers.groups import Size
from numbaops._core.reducers.higher_moments import StandardizedMomentGradient
from numbaops._core.reducers.logsumexp import LogSumExp, LogSumExpGradient
from numbaops._core.reducers.moments import WeightedMean
from numbaops._core.reducers.variances import Variance, VarianceAbout
from numbaops._core.types import AnyArray, Argument
from numbaops._gradients import backward

_TRUE = np.ones((), bool)
_LINEAR = gradients.SumGradient, gradients.MeanGradient


def _infer(
    upstream: Spec, a: Spec, *others: Spec | None, formula: Formula, **params: Argument
) -> Spec:
    return Spec(broadcast_with(a, *others[1:2]).shape, formula.result)


def _backward(
    backend: Backend,
    upstream: AnyArray,
    a: AnyArray,
    where: AnyArray,
    *others: AnyArray,
    formula: Formula,
    settings: tuple[float, ...],
    axis: Axes,
) -> AnyArray:
    fold, a = formula.constants[0], broadcast_with(a, others[0])
    # The gradient of a sum needs no pass over the data, nor that of a mean that skips nothing.
    kind = None if any(settings) else type(fold)
    if kind in (gradients.SumGradient, gradients.WeightedSumGradient):
        varies, coefficients = _TRUE, []
    elif kind is gradients.MeanGradient and where is None and not fold.inner.skip_nan:
        varies, coefficients = _TRUE, [np.array(1 / (math.prod(a.shape[k] for k in axis) or 1))]
    else:
        scalars = tuple(np.array(setting, np.float64) for setting in settings)
        varies, *coefficients = backend.results(
            fold, inputs(a, where, *others), scalars, axis, True
        )
    if 0 < len(upstream.shape) < len(a.shape):
        upstream = backend.reshape(upstream, layout.reduced_shape(a.shape, axis, keepdims=True))
    mask, seconds = _TRUE if where is None else where, [x for x in others if x is not None]
    return backend.evaluate(formula, a, upstream, mask, varies, *seconds, *coefficients)


BACKWARD = Op("reduction_gradient", _infer, *on_both(_backward), backward.final(5))
# That of a sum or a mean that skips no NaN, whose gradient is the same whatever the values.
_SPREAD = dataclasses.replace(BACKWARD, shape_only=(1,))

_Bound = tuple[ReductionGradient, tuple[float, ...]]
# From a call's types and parameters to its gradient fold and settings. The parameters include the
# `op`, the `place` of the input among the reducer's, and the `number` of the result.
_Bind = Callable[[Types, dict[str, Any]], _Bound]


def _reduction_rules(bind: _Bind, others: int = 1) -> tuple[Rule | None, ...]:
    """The rules in the array, and in this many `others` after the mask."""

    @planner
    def plan(types: Types, gradient: np.dtype, **params: Argument) -> dict[str, Any]:
        fold, settings = bind(types, params)
        formula = Formula(gradients.element_gradient, gradient, (fold, params["place"]))
        return {"formula": formula, "settings": settings, "axis": params["axis"]}

    def rule(step: Step) -> AnyArray:
        specs: list[Any] = [x if x is None else spec_of(x) for x in step.arrays]
        (a, where, *more), own = specs, specs[step.position]
        source, *kinds = [x and dtypes.native(x.dtype) for x in (a, *more)]
        skip_nan = dtypes.kind(source) in cast(Reduction, step.op).skips
        types = Types(source, dtypes.FLOAT64, skip_nan, where is not None, *kinds)
        # A gradient stays wide if it has yet to be summed over a broadcast.
        is_final = own.shape == broadcast_with(a, more[0]).shape
        dtype = dtypes.native(own.dtype) if is_final else dtypes.FLOAT64
        which = {"op": step.op, "place": max(step.position - 1, 0), "number": step.number}
        params = plan(types, dtype, **which, **step.params)
        is_linear = not skip_nan and type(params["formula"].constants[0]) in _LINEAR
        return backward.call(
            _SPREAD if is_linear else BACKWARD, step.upstream, *step.arrays, **params
        )

    return rule, None, *[rule] * others


def _statistic(types: Types, params: dict[str, Argument]) -> _Bound:
    options = {name: params[name] for name in ("ddof", "min_count") if name in params}
    reducer, settings, _ = params["op"].bind(types, **options)
    fold = StatisticGradient(reducer, params["number"], params["place"])
    return fold, tuple(map(float, settings))


def _sum(types: Types, params: dict[str, Argument]) -> _Bound:
    kind = gradients.SumGradient if types.second is None else gradients.WeightedSumGradient
    return kind(types.make(Size)), (params.get("min_count", 0),)


def _mean(types: Types, params: dict[str, Argument]) -> _Bound:
    settings = (params.get("min_count", 0),)
    if types.second is None:
        return gradients.MeanGradient(types.make(Size)), settings
    return gradients.WeightedMeanGradient(cast(WeightedMean, types.make(WeightedMean))), settings


def _variance(root: bool, types: Types, params: dict[str, Argument]) -> _Bound:
    if types.second is not None and "has_mean" not in params:
        return _statistic(types, params)
    reducer: Any = types.make(Variance if types.second is None else VarianceAbout, root=root)
    return gradients.VarianceGradient(reducer), (params.get("ddof", 0), params.get("min_count", 0))


def _product(types: Types, params: dict[str, Argument]) -> _Bound:
    initial = params.get("initial")
    settings = params.get("min_count", 0), 1.0 if initial is None else float(initial)
    return gradients.ProductGradient(types.make(gradients.Factors)), settings


def _extreme(largest: bool, types: Types, params: dict[str, Argument]) -> _Bound:
    initial = params.get("initial")
    absent = initial is None or (types.skip_nan and initial != initial)
    fold = gradients.ExtremeGradient(types.make(gradients.Ties, largest=largest))
    initials = [] if absent else [float(params["initial"])]
    return fold, (params.get("min_count", 0), *initials)


def _standardized(types: Types, params: dict[str, Argument]) -> _Bound:
    options = {name: params[name] for name in ("bias", "fisher", "min_count") if name in params}
    reducer, settings, _ = params["op"].bind(types, **options)
    return StandardizedMomentGradient(reducer), tuple(map(float, settings))


def _logsumexp(types: Types, params: dict[str, Argument]) -> _Bound:
    return LogSumExpGradient(types.make(LogSumExp)), ()


STANDARDIZED = _reduction_rules(_standardized)
LOGSUMEXP = _reduction_rules(_logsumexp)
SUM = _reduction_rules(_sum)
MEAN = _reduction_rules(_mean)
VARIANCE = _reduction_rules(functools.partial(_variance, False))
DEVIATION = _reduction_rules(functools.partial(_variance, True))
PAIRS = _reduction_rules(_statistic, others=2)
PRODUCT = _reduction_rules(_product)
MINIMUM = _reduction_rules(functools.partial(_extreme, False))
MAXIMUM = _reduction_rules(functools.partial(_extreme, True))
