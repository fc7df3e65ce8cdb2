"""Means, variances and standard deviations."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.arguments import NO_VALUE, ArrayLike, AxisLike, count_of, scalar
from numbaops._calls.reduction import Task, Types, call, reduction
from numbaops._core import dtypes
from numbaops._core.reducers.moments import Mean, TimeMean, Variance, VarianceAbout, WeightedMean
from numbaops._gradients import folds as gradients


def _bind_mean(types: Types, min_count: int = 0) -> Task:
    if types.second is None:
        reducer = types.make(TimeMean if types.source.kind == "m" else Mean)
    elif dtypes.kind(types.second) in "biuf" and types.source.kind != "m":
        reducer = types.make(WeightedMean)
    else:
        raise TypeError(
            f"weights must be real and weigh numbers, not {types.second} on {types.source}"
        )
    return Task(reducer, (scalar(min_count, dtypes.INT64),), RuntimeWarning("Mean of empty slice"))


def _bind_spread(root: bool, types: Types, ddof: float = 0) -> Task:
    if types.second is not None and types.second.kind in "mM":
        raise TypeError(f"mean must be a number, not {types.second}")
    reducer = types.make(Variance if types.second is None else VarianceAbout, root=root)
    warning = RuntimeWarning("Degrees of freedom <= 0 for slice" + "." * types.skip_nan)
    return Task(reducer, (scalar(ddof, dtypes.FLOAT64),), warning)


def _degrees(ddof: float, correction: float) -> float:
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    return ddof if type(ddof) is int else float(ddof)


_bind_variance = functools.partial(_bind_spread, False)
_bind_deviation = functools.partial(_bind_spread, True)

MEAN = reduction(np.mean, _bind_mean, gradients=gradients.MEAN)
NANMEAN = reduction(np.nanmean, _bind_mean, skips="fc", gradients=gradients.MEAN)
VAR = reduction(np.var, _bind_variance, floats_only=True, gradients=gradients.VARIANCE)
NANVAR = reduction(
    np.nanvar, _bind_variance, skips="fc", floats_only=True, gradients=gradients.VARIANCE
)
STD = reduction(np.std, _bind_deviation, floats_only=True, gradients=gradients.DEVIATION)
NANSTD = reduction(
    np.nanstd, _bind_deviation, skips="fc", floats_only=True, gradients=gradients.DEVIATION
)


def mean(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Average over `axis`, as `numpy.mean` does. Integers and timedeltas don't overflow."""
    return call(MEAN, a, axis, out, keepdims, where, dtype=dtype)


def nanmean(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Any:
    """Average over `axis`, skipping NaNs, as `numpy.nanmean` does.

    `weights` broadcast against `a`, and a NaN weight skips its value. A slice with fewer than
    `min_count` values gives NaN, without a warning.
    """
    min_count = count_of("min_count", min_count)
    return call(
        NANMEAN, a, axis, out, keepdims, where, dtype=dtype, weights=weights, min_count=min_count
    )


def var(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """Variance over `axis`, as `numpy.var` gives it.

    It reads the data once, and stays accurate however far from zero the mean is.
    """
    ddof = _degrees(ddof, correction)
    return call(VAR, a, axis, out, keepdims, where, dtype=dtype, ddof=ddof, mean=mean)


def nanvar(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """Variance over `axis`, skipping NaNs, as `numpy.nanvar` gives it."""
    ddof = _degrees(ddof, correction)
    return call(NANVAR, a, axis, out, keepdims, where, dtype=dtype, ddof=ddof, mean=mean)


def std(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """Standard deviation over `axis`, as `numpy.std` gives it: the root of `var`."""
    ddof = _degrees(ddof, correction)
    return call(STD, a, axis, out, keepdims, where, dtype=dtype, ddof=ddof, mean=mean)


def nanstd(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
    mean: ArrayLike = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """Standard deviation over `axis`, skipping NaNs, as `numpy.nanstd` gives it."""
    ddof = _degrees(ddof, correction)
    return call(NANSTD, a, axis, out, keepdims, where, dtype=dtype, ddof=ddof, mean=mean)
