"""The gradient rules of the robust statistics. Which values are clipped counts as constant."""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.labels.probe import Probe
from numbaops._core import derivatives, dtypes, layout, robust
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Rule, Step
from numbaops._core.quantiles import MEDIAN
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, BackendArray
from numbaops._gradients import backward
from numbaops._gradients.order import quantiles

_HALF = np.array([0.5])


def _through_medians(
    backend: Backend,
    upstream: BackendArray,
    a: BackendArray,
    result: BackendArray,
    *,
    axis: Axes,
    scale: float,
) -> BackendArray:
    """Back through the median of the distances, and then through the median they are taken from."""
    if not a.size:
        return quantiles.zeros_like(backend, a)
    wide, kept = dtypes.FLOAT64, layout.reduced_shape(a.shape, axis, keepdims=True)
    how: dict[str, Any] = {"method": MEDIAN, "skip_nan": True}

    def through_median(slope: BackendArray, values: BackendArray) -> BackendArray:
        return quantiles.to_neighbours(backend, slope, values, None, q=_HALF, axis=axis, **how)

    median = backend.reshape(backend.quantiles(a, _HALF, axes=axis, dtype=wide, **how)[1], kept)
    slope = backend.evaluate(Formula(robust.in_deviation, wide), upstream, result, np.array(scale))
    slopes = through_median(slope, backend.evaluate(Formula(robust.distance, wide), a, median))
    slopes = backend.evaluate(Formula(robust.away, wide), slopes, a, median)
    (total,) = backend.results(Sum(wide, wide), [slopes], (np.zeros(()),), axis, True)
    difference = Formula(np.subtract, dtypes.native(a.dtype))
    return backend.evaluate(difference, slopes, through_median(total, a))


_OF_MAD = Op("nanmad_gradient", backward.like_second, *on_both(_through_medians), backward.final(3))


def _mad_rule(step: Step) -> AnyArray:
    params = {"axis": step.params["axis"], "scale": step.params["settings"][0]}
    return backward.call(_OF_MAD, step.upstream, *step.arrays, step.result, **params)


def _clip_rule(step: Step) -> AnyArray:
    dtype = spec_of(step.upstream).dtype
    return backward.fused(derivatives.unless_nan, dtype, step.result, step.upstream)


def of_summary(clip: Op, *summaries: Callable[..., Any]) -> tuple[Rule, ...]:
    """The rules of an op whose results are the public `summaries` of what `clip` keeps."""

    def rule(step: Step) -> AnyArray:
        stats = step.params["statistic"]
        bounds = robust.Clipping(stats.dtype, stats.by_mean, stats.by_mad)
        kept = backward.call(clip, *step.arrays, **step.params | {"statistic": bounds})
        op, (_, *others), params = summaries[step.number](Probe(spec_of(kept)), step.params["axis"])
        return op.gradients[0](Step(op, (kept, *others), params, step.result, step.upstream, 0))

    return (rule,)


MAD = (_mad_rule,)
CLIP = (_clip_rule,)
