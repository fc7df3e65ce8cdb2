"""The gradient rules of the ops by label: those of the plain op, within each group."""

from typing import Any, cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.labels import gather, group_reductions
from numbaops._calls.labels.batches import Batch, mapped
from numbaops._calls.labels.broadcast import expanded
from numbaops._calls.labels.coding import Coding, check_fit, spread_shape
from numbaops._calls.labels.probe import Probe
from numbaops._calls.labels.reduce import Grouped
from numbaops._calls.reductions.tasks import covering, inputs
from numbaops._core import derivatives, dtypes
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
from numbaops._gradients import backward, reductions
from numbaops._gradients.order import quantiles
from numbaops._gradients.windows import scans

_TRUE = np.ones((), bool)


def _coded(backend: Backend, coding: Coding, codes: Any, a: Any, axes: Axes) -> Coded:
    """A graph may run a backward op without the forward one, which would have checked this."""
    check_fit(codes.shape, a.shape, axes)
    return coding.of(backend, codes)


def _zero(dtype: np.dtype) -> np.ndarray:
    return np.zeros((), dtypes.native(dtype))


def _spread_back(
    backend: Backend,
    upstream: Any,
    a: Any,
    where: Any,
    *others: Any,
    formula: Formula,
    settings: tuple[float, ...],
    axis: Axes,
    coding: Coding,
) -> Any:
    a, (*seconds, codes) = covering(a, others[0]), [x for x in others if x is not None]
    fold, coded = formula.constants[0], _coded(backend, coding, codes, a, axis)
    if isinstance(fold, FirstOrLastGradient):
        shape = spread_shape([1] * len(upstream.shape), axis, codes.shape)
        seconds = [backend.send_indices(np.arange(codes.size).reshape(shape))]
    scalars = tuple(np.array(setting, np.float64) for setting in settings)
    _, *shared = backend.results_by(fold, inputs(a, where, *seconds), scalars, axis, coded)
    # An element without a group gets zero from upstream, which silences whatever else it gets.
    upstream = expanded(backend, upstream, coded, axis, _zero(upstream.dtype))
    varies, *coefficients = [expanded(backend, x, coded, axis, None) for x in shared]
    mask = _TRUE if where is None else where
    return backend.evaluate(formula, a, upstream, mask, varies, *seconds, *coefficients)


SPREAD = Op(
    "reduction_by_gradient", reductions.SPREAD.infer, *on_both(_spread_back), backward.final(5)
)


def _plain_params(step: Step) -> dict[str, Any]:
    """The parameters that the plain op's rule would give its backward op."""
    plain = cast(Grouped, step.op).plain
    params = {name: x for name, x in step.params.items() if name not in ("coding", "fill")}
    probe = Probe(spec_of(step.upstream))
    asked = plain.gradients[step.position](
        Step(plain, step.arrays[:-1], params, None, probe, step.position, step.number)
    )
    return asked.params | {"coding": step.params["coding"]}


def _fold_rule(step: Step) -> Any:
    return backward.call(SPREAD, step.upstream, *step.arrays, **_plain_params(step))


def _end_rule(step: Step) -> Any:
    end = (
        cast(Any, step.op).plain.default_task(dtypes.native(spec_of(step.arrays[0]).dtype)).reducer
    )
    fold = FirstOrLastGradient(
        FirstOrLastIndex(end.source, dtypes.INT64, end.skip_nan, last=end.last)
    )
    params = {name: step.params[name] for name in ("axis", "coding")}
    formula = Formula(gradients.element_gradient, end.source, (fold, 0))
    return backward.call(
        SPREAD, step.upstream, *step.arrays, formula=formula, settings=(), **params
    )


def _to_neighbours(
    backend: Backend, upstream: Any, a: Any, weights: Any, codes: Any, **params: Any
) -> Any:
    axes, zero = params["axis"], _zero(a.dtype)
    coded = _coded(backend, params.pop("coding"), codes, a, axes)
    kernel = backend.kernel_of(quantiles.TO_NEIGHBOURS)

    def gradient(batch: Batch) -> Any:
        own = gather.pick(upstream, batch.groups, params["q"].ndim + axes[0])
        return kernel(own, *batch.arrays, **params | {"axis": (axes[0] + 1,)})

    return mapped(backend, gradient, [a, weights], axes, coded, zero.dtype, zero)


TO_NEIGHBOURS = Op(
    "quantile_by_gradient", backward.like_second, *on_both(_to_neighbours), backward.final(2)
)


def _quantile_rule(step: Step) -> Any:
    return backward.call(TO_NEIGHBOURS, step.upstream, *step.arrays, **_plain_params(step))


def _suffix_sums(
    backend: Backend, upstream: Any, a: Any, codes: Any, *, axis: Axes, coding: Coding
) -> Any:
    coded, zero = _coded(backend, coding, codes, upstream, axis), _zero(a.dtype)
    kernel = backend.kernel_of(reductions.SUFFIX_SUMS)

    def gradient(batch: Batch) -> Any:
        return kernel(*batch.arrays, Spec(batch.arrays[0].shape, zero.dtype), axis=axis[0] + 1)

    return mapped(backend, gradient, [upstream], axis, coded, zero.dtype, zero)


SUFFIX_SUMS = Op("suffix_sums_by", backward.like_second, *on_both(_suffix_sums), backward.final(1))


def _scan_rule(step: Step) -> Any:
    plain, params = cast(Grouped, step.op).plain, {x: step.params[x] for x in ("axis", "coding")}
    if plain.gradients is not reductions.SCAN:
        raise NotImplementedError(f"{plain.name} has no gradient by label")
    sums = backward.call(SUFFIX_SUMS, step.upstream, *step.arrays, **params)
    if not plain.skips:
        return sums
    return backward.fused(derivatives.unless_nan, spec_of(sums).dtype, step.arrays[0], sums)


def _within(backend: Backend, *arrays: Any, axis: Axes, coding: Coding, **params: Any) -> Any:
    upstream, a, *others, codes = arrays
    coded, zero = _coded(backend, coding, codes, a, axis), _zero(a.dtype)
    kernel = backend.kernel_of(scans.BACK)

    def gradient(batch: Batch) -> Any:
        return kernel(*batch.arrays, **params, axis=axis[0] + 1)

    return mapped(backend, gradient, [upstream, a, *others], axis, coded, zero.dtype, zero)


WITHIN = Op("scan_by_gradient", backward.like_second, *on_both(_within), backward.final(2))


def _running_rule(step: Step) -> Any:
    params = _plain_params(step)
    del params["gap"]
    return backward.call(WITHIN, step.upstream, *step.arrays, **params)


def _totals(
    backend: Backend, upstream: Any, values: Any, codes: Any, *, axis: Axes, coding: Coding
) -> Any:
    coded, zero = _coded(backend, coding, codes, upstream, axis), _zero(values.dtype)
    return backend.results_by(Sum(upstream.dtype, zero.dtype), [upstream], [zero], axis, coded)[1]


TOTALS = Op("expand_gradient", backward.like_second, *on_both(_totals), backward.final(1))


def _expansion_rule(step: Step) -> Any:
    params = {name: step.params[name] for name in ("axis", "coding")}
    return backward.call(TOTALS, step.upstream, *step.arrays, **params)


def of_fold(plain: Op) -> tuple[Rule | None, ...]:
    """The rules of a reduction by label, in each array in which the plain one has a rule."""
    if plain.name in group_reductions.ENDS:
        return (_end_rule,)
    return tuple(rule and _fold_rule for rule in plain.gradients)


def of_running(plain: Op) -> tuple[Rule, ...]:
    """The rules of a fill or an exponential window by label."""
    return (_running_rule,) * len(plain.gradients)


QUANTILE = (_quantile_rule,)
SCAN = (_scan_rule,)
EXPANSION = (_expansion_rule,)
