"""Weights and second arrays, which lie along the reduced axes as in `np.average`, or broadcast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.common import arguments
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._core import dtypes
from numbaops._core.dispatch import apply, spec_of
from numbaops._core.op import Op, Shape, Spec, Step
from numbaops._core.reducers.comoments import comoments_for
from numbaops._core.reducers.fits import Statistic
from numbaops._core.types import AnyArray, Argument

_Sources = tuple[int | None, ...]


def aligned(name: str, array: AnyArray, shape: Shape, axis: Argument) -> AnyArray:
    """The argument `name` as it broadcasts against `shape`.

    With one dimension for each of `axis`, it lies along those, as weights do in `np.average`,
    unless a length of 1 shows that it is meant to broadcast. Equal lengths play no part in that.
    """
    own = spec_of(array).shape
    if axis is None or not 0 < len(own) < len(shape):
        return array
    axes = normalize_axis_tuple(axis, len(shape))
    if len(own) != len(axes) or axes == tuple(range(len(shape) - len(own), len(shape))):
        return array
    lengths = tuple(shape[k] for k in axes)
    pairs = [*zip(own, lengths, strict=True)]
    if any(n == 1 != m for n, m in pairs):
        return array
    if not all(n in (m, None) or m in (1, None) for n, m in pairs):
        raise ValueError(
            f"{name} of shape {own} must lie along axis {axis} of the shape {shape}, and doesn't "
            f"fit. To broadcast it along the last axes instead, give it the shape "
            f"{(1,) * (len(shape) - len(own)) + own}"
        )
    sources = tuple(axes.index(k) if k in axes else None for k in range(len(shape)))
    return apply(ARRANGE, (array,), {"sources": sources})


def paired(
    names: Sequence[str], a: AnyArray, b: AnyArray, axis: Argument
) -> tuple[AnyArray, AnyArray]:
    """Two arrays of a statistic, of which one with a single dimension lies along `axis`."""
    first, second = spec_of(a).shape, spec_of(b).shape
    if len(first) == len(second) or 1 not in (len(first), len(second)):
        return a, b
    return aligned(names[0], a, second, axis), aligned(names[1], b, first, axis)


def widened(source: np.dtype, weights: np.dtype) -> np.dtype:
    """The result type with weights, as in `np.average`. Invalid weights are refused later."""
    numbers = dtypes.kind(source) in "biufc" and dtypes.kind(weights) in "biuf"
    if numbers and not dtypes.is_inexact(source) and dtypes.is_inexact(weights):
        return dtypes.FLOAT64
    return dtypes.promote(source, weights) if numbers else source


def check_real(weights: np.dtype, source: np.dtype | None = None) -> None:
    """Raise unless these can be weights, and can multiply values of `source`."""
    if dtypes.kind(weights) not in "biuf":
        raise TypeError(f"weights must be real numbers, not {weights}")
    if source is not None and source.kind in "mM":
        raise TypeError(f"weights must weigh numbers, not {source}")


def statistic(
    kind: type[Statistic],
    types: Types,
    sources: tuple[Any, ...],
    weights: np.dtype | None,
    ddof: float,
    min_count: int,
    **fields: Any,
) -> Task:
    """The task of a statistic of the co-moments of `sources`, with any `weights`."""
    if weights is not None:
        check_real(weights)
    inner = comoments_for(tuple(map(dtypes.native, sources)), weights, types.masked)
    settings = arguments.scalar(ddof, dtypes.FLOAT64), arguments.scalar(min_count, dtypes.INT64)
    return Task(types.make(kind, inner=inner, **fields), settings)


def _picked(per_axis: Sequence[Any], sources: _Sources, otherwise: int) -> tuple[AnyArray, ...]:
    return tuple(otherwise if k is None else per_axis[k] for k in sources)


def arrange(array: AnyArray, *, sources: _Sources) -> AnyArray:
    """`ARRANGE` of any array that has NumPy's indexing and `transpose`."""
    kept = [k for k in sources if k is not None]
    dropped = [k for k in range(array.ndim) if k not in kept]
    key = (*[None if k is None else slice(None) for k in sources], *[0] * len(dropped))
    return array.transpose(kept + dropped)[key]


def _put_back(step: Step) -> AnyArray:
    sources = step.params["sources"]
    ndim = len(spec_of(step.arrays[0]).shape)
    back = tuple(sources.index(k) if k in sources else None for k in range(ndim))
    return apply(ARRANGE, (step.upstream,), {"sources": back})


# For each axis of the result, `sources` has the array's axis, or None for a new one of length 1.
# The axes that it leaves out have length 1.
ARRANGE = Op(
    "weights",
    lambda array, *, sources: Spec(_picked(array.shape, sources, 1), array.dtype),
    arrange,
    lambda view, *, sources: view.part(
        _picked(view.shape, sources, 1), _picked(view.strides, sources, 0)
    ),
    (_put_back,),
)
