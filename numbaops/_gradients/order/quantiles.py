"""The gradient rules of quantiles, sorts and partitions: ties share evenly, and NaNs get zero."""

from typing import Any, cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.order.quantiles import Quantile
from numbaops._calls.reductions.min_count import counter
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula, unless_below
from numbaops._core.layout import Axes
from numbaops._core.op import Op, Step
from numbaops._core.quantiles import Method
from numbaops._core.reducers import tie_gradients
from numbaops._core.types import AnyArray, BackendArray
from numbaops._gradients import backward

_ZERO = np.zeros(())


def zeros_like(backend: Backend, a: BackendArray) -> BackendArray:
    """The gradient in an array on which nothing depends."""
    return backend.evaluate(Formula(derivatives.first_operand, dtypes.native(a.dtype)), _ZERO, a)


def to_neighbours(
    backend: Backend,
    upstream: BackendArray,
    a: BackendArray,
    weights: BackendArray,
    *,
    q: np.ndarray,
    axis: Axes,
    method: Method,
    skip_nan: bool,
    min_count: int = 0,
) -> BackendArray:
    """Each quantile's gradient goes to the copies of the two values that it lies between."""
    if not (a.size and q.size):
        return zeros_like(backend, a)
    source, points = dtypes.native(a.dtype), q.ravel()
    stacked = (q.size, *layout.reduced_shape(a.shape, axis, keepdims=True))

    def per_point(array: BackendArray) -> BackendArray:
        return backend.unstack(backend.reshape(array, stacked)) if array.shape else [array]

    def values(method: Method) -> BackendArray:
        options: dict[str, Any] = {"axes": axis, "skip_nan": skip_nan, "dtype": source}
        return per_point(backend.quantiles(a, points, weights, method=method, **options)[1])

    if weights is None:
        lows, highs = values(Method(method.name, "lower")), values(Method(method.name, "upper"))
    else:
        lows = highs = values(method)
    total, fold = _ZERO, tie_gradients.QuantileGradient(method)
    for k, (own, low, high) in enumerate(zip(per_point(upstream), lows, highs, strict=True)):
        slopes = backend.results(fold, [a, low, high], [np.array(points[k])], axis, True)
        formula = Formula(
            tie_gradients.with_quantile, source if k == q.size - 1 else dtypes.FLOAT64
        )
        total = backend.evaluate(formula, a, total, own, low, high, *slopes)
    if min_count:
        (counts,) = backend.results(counter(source), [a], (), axis, True)
        limit, zero = np.array(min_count), np.zeros((), source)
        backend.evaluate(Formula(unless_below, source), total, counts, limit, zero, out=total)
    return total


TO_NEIGHBOURS = Op(
    "quantile_gradient", backward.like_second, *on_both(to_neighbours), backward.final(2)
)


def _quantile_rule(step: Step) -> AnyArray:
    params = {name: x for name, x in step.params.items() if name not in ("keepdims", "dtype")}
    skip_nan = cast(Quantile, step.op).skip_nan
    return backward.call(TO_NEIGHBOURS, step.upstream, *step.arrays, **params, skip_nan=skip_nan)


def _to_origins(
    backend: Backend,
    upstream: BackendArray,
    a: BackendArray,
    result: BackendArray,
    *,
    axis: int | None,
    ascends: bool,
) -> BackendArray:
    """Each value gets the mean gradient of the places in `result` that hold its equals."""
    if not a.size:
        return zeros_like(backend, a)
    along = axis or 0
    if not ascends:
        order = backend.order_along(result, along)
        result, upstream = (backend.take_along(x, order, along) for x in (result, upstream))
    means = backend.empty_like(result, dtype=dtypes.FLOAT64, order="C", shape=None)
    backend.accumulate(tie_gradients.RunMean(), [result, upstream], (), (along,), [means])
    # The last place of a run has the mean of all of it.
    ranks = backend.ranks(a, axis, ties="max", skip_nan=True)
    places = backend.evaluate(Formula(tie_gradients.place_of, dtypes.INT64), ranks)
    shared = backend.reshape(backend.take_along(means, places, along), a.shape)
    return backend.evaluate(Formula(derivatives.unless_nan, dtypes.native(a.dtype)), a, shared)


TO_ORIGINS = Op("sort_gradient", backward.like_second, *on_both(_to_origins), backward.final(3))


def _sort_rule(step: Step) -> AnyArray:
    ascends = not (step.params.get("descending") or step.params.get("kth"))
    arrays = step.upstream, *step.arrays, step.result
    return backward.call(TO_ORIGINS, *arrays, axis=step.params["axis"], ascends=ascends)


# A weighted quantile is a step function of its weights.
QUANTILE = (_quantile_rule, None)
SORT = (_sort_rule,)
