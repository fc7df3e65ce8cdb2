"""The gradient rules of the reductions and scans."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from numbaops._calls.backends import cpu, cuda, on_both
from numbaops._calls.reduction import Reduction
from numbaops._calls.tasks import Types, inputs
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.plans import planner
from numbaops._core.reducers import slopes
from numbaops._core.reducers.moments import Variance, VarianceAbout, WeightedMean
from numbaops._core.reducers.slopes import Slopes
from numbaops._core.reducers.totals import Sum
from numbaops._gradients import backward

_TRUE = np.ones((), bool)
_SECOND = 2


def _infer(upstream: Spec, a: Spec, *others: Spec | None, formula: Formula, **params: Any) -> Spec:
    return Spec(a.shape, formula.result)


def _spread_back(
    backend: Backend,
    upstream: Any,
    a: Any,
    where: Any,
    second: Any,
    *,
    formula: Formula,
    settings: tuple[float, ...],
    axis: Axes,
) -> Any:
    fold = formula.constants[0]
    # A plain sum has nothing to learn from its slices.
    if type(fold) is slopes.SumSlopes and not any(settings):
        varies, coefficients = _TRUE, []
    else:
        scalars = tuple(np.array(setting, np.float64) for setting in settings)
        varies, *coefficients = backend.results(fold, inputs(a, where, second), scalars, axis, True)
    if 0 < len(upstream.shape) < len(a.shape):
        upstream = backend.reshape(upstream, layout.reduced_shape(a.shape, axis, keepdims=True))
    mask, seconds = _TRUE if where is None else where, [] if second is None else [second]
    return backend.evaluate(formula, a, upstream, mask, varies, *seconds, *coefficients)


SPREAD = Op("reduction_gradient", _infer, *on_both(_spread_back), backward.final(4))

# From a call's types and parameters to its slopes, and their settings.
_Bind = Callable[[Types, dict[str, Any]], tuple[Slopes, tuple[float, ...]]]


def _reduction_rules(bind: _Bind) -> tuple[Rule | None, ...]:
    @planner
    def plan(types: Types, position: int, **params: Any) -> dict[str, Any]:
        fold, settings = bind(types, params)
        # The second operand's gradient stays wide, as it has yet to be summed over its broadcast.
        dtype, which = (dtypes.FLOAT64, 1) if position == _SECOND else (types.source, 0)
        formula = Formula(slopes.element_gradient, dtype, (fold, which))
        return {"formula": formula, "settings": settings, "axis": params["axis"]}

    def rule(step: Step) -> Any:
        a, where, second = step.arrays
        source = dtypes.native(spec_of(a).dtype)
        skip_nan = dtypes.kind(source) in cast(Reduction, step.op).skips
        kind = None if second is None else spec_of(second).dtype
        types = Types(source, dtypes.FLOAT64, skip_nan, where is not None, kind)
        params = plan(types, step.position, **step.params)
        return backward.call(SPREAD, step.upstream, *step.arrays, **params)

    return rule, None, rule


def _sum(types: Types, params: dict[str, Any]) -> tuple[Slopes, tuple[float, ...]]:
    return slopes.SumSlopes(types.make(slopes.Tally)), (params.get("min_count", 0),)


def _mean(types: Types, params: dict[str, Any]) -> tuple[Slopes, tuple[float, ...]]:
    settings = (params.get("min_count", 0),)
    if types.second is None:
        return slopes.MeanSlopes(types.make(slopes.Tally)), settings
    return slopes.WeightedMeanSlopes(cast(WeightedMean, types.make(WeightedMean))), settings


def _spread(root: bool, types: Types, params: dict[str, Any]) -> tuple[Slopes, tuple[float, ...]]:
    reducer: Any = types.make(Variance if types.second is None else VarianceAbout, root=root)
    return slopes.SpreadSlopes(reducer), (params.get("ddof", 0),)


def _product(types: Types, params: dict[str, Any]) -> tuple[Slopes, tuple[float, ...]]:
    initial = params.get("initial")
    settings = params.get("min_count", 0), 1.0 if initial is None else float(initial)
    return slopes.ProductSlopes(types.make(slopes.Factors)), settings


def _extreme(
    largest: bool, types: Types, params: dict[str, Any]
) -> tuple[Slopes, tuple[float, ...]]:
    initial = params.get("initial")
    absent = initial is None or (types.skip_nan and initial != initial)
    fold = slopes.ExtremeSlopes(types.make(slopes.Ties, largest=largest))
    return fold, () if absent else (float(params["initial"]),)


SUM = _reduction_rules(_sum)
MEAN = _reduction_rules(_mean)
VARIANCE = _reduction_rules(functools.partial(_spread, False))
DEVIATION = _reduction_rules(functools.partial(_spread, True))
PRODUCT = _reduction_rules(_product)
MINIMUM = _reduction_rules(functools.partial(_extreme, False))
MAXIMUM = _reduction_rules(functools.partial(_extreme, True))


def _suffix_sums_on_cpu(upstream: np.ndarray, like: np.ndarray, *, axis: int | None) -> np.ndarray:
    out, along = np.empty(upstream.shape, dtypes.native(like.dtype)), axis or 0
    fold = Sum(upstream.dtype, out.dtype)
    cpu.accumulate(fold, [np.flip(upstream, along)], (), (along,), [np.flip(out, along)])
    return out.reshape(like.shape)


SUFFIX_SUMS = Op(
    "suffix_sums",
    backward.like_second,
    _suffix_sums_on_cpu,
    cuda.suffix_sums,
    backward.final(1),
)


def _scan_rule(step: Step) -> Any:
    (a,) = step.arrays
    sums = backward.call(SUFFIX_SUMS, step.upstream, a, axis=step.params["axis"])
    if not cast(Any, step.op).skips:
        return sums
    return backward.fused(derivatives.unless_nan, spec_of(sums).dtype, a, sums)


SCAN = (_scan_rule,)
