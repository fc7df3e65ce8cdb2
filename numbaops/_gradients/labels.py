"""The gradient rules of the ops by label: those of the plain op, within each group."""

from typing import cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.labels import gather, group_reductions
from numbaops._calls.labels.batches import Batch, mapped
from numbaops._calls.labels.broadcast import expanded
from numbaops._calls.labels.coding import Coding, check_fit, spread_shape
from numbaops._calls.labels.group_scans import shifted
from numbaops._calls.labels.probe import OpCall, Probe
from numbaops._calls.labels.reduce import Grouped
from numbaops._calls.reductions.tasks import broadcast_with, inputs
from numbaops._core import dtypes
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Rule, Spec, Step
from numbaops._core.reducers import gradients
from numbaops._core.reducers.gradients import FirstOrLastGradient
from numbaops._core.reducers.groups import FirstOrLastIndex
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, Argument
from numbaops._gradients import backward, reductions
from numbaops._gradients.order import quantiles

_TRUE = np.ones((), bool)


def _coded(backend: Backend, coding: Coding, codes: AnyArray, a: AnyArray, axes: Axes) -> Coded:
    """A graph may run a backward op without the forward one, which would have checked this."""
    check_fit(codes.shape, a.shape, axes)
    return coding.of(backend, codes)


def _zero(dtype: np.dtype) -> np.ndarray:
    return np.zeros((), dtypes.native(dtype))


def _backward(backend: Backend, *arrays: AnyArray, **params: Argument) -> AnyArray:
    (upstream, a, where, *others), formula, axis = arrays, params["formula"], params["axis"]
    a, (*seconds, codes) = broadcast_with(a, others[0]), [x for x in others if x is not None]
    fold, coded = formula.constants[0], _coded(backend, params["coding"], codes, a, axis)
    if isinstance(fold, FirstOrLastGradient):
        shape = spread_shape([1] * len(upstream.shape), axis, codes.shape)
        seconds = [backend.send_indices(np.arange(codes.size).reshape(shape))]
    scalars = tuple(np.array(setting, np.float64) for setting in params["settings"])
    _, *shared = backend.results_by(fold, inputs(a, where, *seconds), scalars, axis, coded)
    # An element without a group gets zero from upstream, so its coefficients are ignored.
    upstream = expanded(backend, upstream, coded, axis, _zero(upstream.dtype))
    varies, *coefficients = [expanded(backend, x, coded, axis, None) for x in shared]
    mask = _TRUE if where is None else where
    return backend.evaluate(formula, a, upstream, mask, varies, *seconds, *coefficients)


BACKWARD = Op(
    "reduction_by_gradient", reductions.BACKWARD.infer, *on_both(_backward), backward.final(5)
)


def _plain_call(step: Step) -> OpCall:
    """The backward op that the plain op's rule would call, and its parameters with the coding."""
    plain, probe = cast(Grouped, step.op).plain, Probe(spec_of(step.upstream))
    params = {name: x for name, x in step.params.items() if name not in ("coding", "fill", "gap")}
    own = Step(plain, step.arrays[:-1], params, None, probe, step.position, step.number)
    call: OpCall = plain.gradients[step.position](own)
    return call._replace(params=call.params | {"coding": step.params["coding"]})


def _fold_rule(step: Step) -> AnyArray:
    return backward.call(BACKWARD, step.upstream, *step.arrays, **_plain_call(step).params)


def _first_or_last_rule(step: Step) -> AnyArray:
    source = dtypes.native(spec_of(step.arrays[0]).dtype)
    end = cast(Grouped, step.op).plain.default_task(source).reducer
    fold = FirstOrLastGradient(FirstOrLastIndex(source, dtypes.INT64, end.skip_nan, last=end.last))
    params = {name: step.params[name] for name in ("axis", "coding")}
    formula = Formula(gradients.element_gradient, end.source, (fold, 0))
    return backward.call(
        BACKWARD, step.upstream, *step.arrays, formula=formula, settings=(), **params
    )


def _in_batches(backend: Backend, *arrays: AnyArray, inner: Op, **params: Argument) -> AnyArray:
    """Run the plain backward op `inner` on each group's members."""
    (upstream, a, *others, codes), axes = arrays, params.pop("axis")
    # A quantile's upstream gradient has an entry per group, and a scan's has one per member.
    members = a if inner is quantiles.TO_NEIGHBOURS else upstream
    coded, zero = _coded(backend, params.pop("coding"), codes, members, axes), _zero(a.dtype)
    kernel, axis = backend.kernel_of(inner), axes[0] + 1

    def of_scan(batch: Batch) -> AnyArray:
        return kernel(*batch.arrays, **params, axis=axis)

    def of_quantile(batch: Batch) -> AnyArray:
        own = gather.pick(upstream, batch.groups, params["q"].ndim + axes[0])
        return kernel(own, *batch.arrays, **params, axis=(axis,))

    if inner is quantiles.TO_NEIGHBOURS:
        return mapped(backend, of_quantile, [a, *others], axes, coded, zero.dtype, zero)
    return mapped(backend, of_scan, [upstream, a, *others], axes, coded, zero.dtype, zero)


def _infer_in_batches(upstream: Spec, a: Spec, *others: Spec, **params: Argument) -> Spec:
    # The second array of a window may be broadcast, and its gradient is summed afterwards.
    shape = a.shape if params["inner"] is quantiles.TO_NEIGHBOURS else upstream.shape
    return Spec(shape, dtypes.native(a.dtype))


IN_BATCHES = Op("gradient_by", _infer_in_batches, *on_both(_in_batches), backward.final(2))


def _batched_rule(step: Step) -> AnyArray:
    inner, (_, *arrays), params = _plain_call(step)
    return backward.call(IN_BATCHES, step.upstream, *arrays, step.arrays[-1], inner=inner, **params)


def _shift_back(backend: Backend, *arrays: AnyArray, periods: int, axis: int) -> AnyArray:
    return shifted(backend, arrays[0], periods=-periods, vacant=_zero(arrays[1].dtype), axis=axis)


SHIFT_BACK = Op("shift_gradient", backward.like_second, *on_both(_shift_back), backward.final(1))


def _shift_rule(step: Step) -> AnyArray:
    params = {name: step.params[name] for name in ("periods", "axis")}
    return backward.call(SHIFT_BACK, step.upstream, *step.arrays, **params)


def _totals(backend: Backend, *arrays: AnyArray, axis: Axes, coding: Coding) -> AnyArray:
    upstream, values, codes = arrays
    coded, zero = _coded(backend, coding, codes, upstream, axis), _zero(values.dtype)
    return backend.results_by(Sum(upstream.dtype, zero.dtype), [upstream], [zero], axis, coded)[1]


TOTALS = Op("expand_gradient", backward.like_second, *on_both(_totals), backward.final(1))


def _expansion_rule(step: Step) -> AnyArray:
    params = {name: step.params[name] for name in ("axis", "coding")}
    return backward.call(TOTALS, step.upstream, *step.arrays, **params)


def of_fold(plain: Op) -> tuple[Rule | None, ...]:
    """The rules of a reduction by label, in each array in which the plain one has a rule."""
    if plain.name in group_reductions.ENDS:
        return (_first_or_last_rule,)
    return tuple(rule and _fold_rule for rule in plain.gradients)


def in_batches(plain: Op) -> tuple[Rule | None, ...]:
    """The same for a quantile, a scan, a fill or a window by label."""
    return tuple(rule and _batched_rule for rule in plain.gradients)


SHIFT = (_shift_rule,)
EXPANSION = (_expansion_rule,)
