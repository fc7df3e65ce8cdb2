"""Means, variances and standard deviations."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result, count_of, scalar
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._calls.reductions.weights import check_real, statistic
from numbaops._core import dtypes
from numbaops._core.reducers.fits import WeightedVariance
from numbaops._core.reducers.moments import Mean, TimeMean, WeightedMean
from numbaops._core.reducers.variances import Variance, VarianceAbout
from numbaops._gradients import reductions as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


def _bind_mean(types: Types, min_count: int = 0) -> Task:
    if types.second is None:
        reducer = types.make(TimeMean if types.source.kind == "m" else Mean)
    else:
        check_real(types.second, types.source)
        reducer = types.make(WeightedMean)
    return Task(reducer, (scalar(min_count, dtypes.INT64),), RuntimeWarning("Mean of empty slice"))


def _bind_spread(
    root: bool, types: Types, ddof: float = 0, min_count: int = 0, has_mean: bool = False
) -> Task:
    warning = RuntimeWarning("Degrees of freedom <= 0 for slice" + "." * types.skip_nan)
    if types.second is not None and not has_mean:
        how = (types.source,), types.second, ddof, min_count
        return statistic(WeightedVariance, types, *how, root=root)._replace(if_empty=warning)
    if types.second is not None and types.second.kind in "mM":
        raise TypeError(f"mean must be a number, not {types.second}")
    reducer = types.make(Variance if types.second is None else VarianceAbout, root=root)
    limits = [scalar(min_count, dtypes.INT64)] if min_count else []
    return Task(reducer, (scalar(ddof, dtypes.FLOAT64), *limits), warning)


def _ddof(ddof: float, correction: float) -> float:
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    return ddof if type(ddof) is int else float(ddof)


_bind_variance = functools.partial(_bind_spread, False)
_bind_deviation = functools.partial(_bind_spread, True)

MEAN = Reduction(np.mean, _bind_mean, gradients=gradients.MEAN)
NANMEAN = Reduction(np.nanmean, _bind_mean, skips="fc", gradients=gradients.MEAN)
VAR = Reduction(np.var, _bind_variance, floats_only=True, gradients=gradients.VARIANCE)
NANVAR = Reduction(
    np.nanvar, _bind_variance, skips="fc", floats_only=True, gradients=gradients.VARIANCE
)
STD = Reduction(np.std, _bind_deviation, floats_only=True, gradients=gradients.DEVIATION)
NANSTD = Reduction(
    np.nanstd, _bind_deviation, skips="fc", floats_only=True, gradients=gradients.DEVIATION
)

_ARGS = USUAL_ARGS | {
    "weights": "As `nanmean` reads them. They are scaled to average 1, so `ddof` counts values. A "
    "value with a weight of NaN or 0 is left out.",
    "ddof": "Is taken from the count before dividing by it.",
    "mean": "The mean, with the reduced axes kept, if it is known already.",
    "correction": "Another name for `ddof`.",
}


@common.moment
@public(MEAN, _ARGS)
def mean(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Average over `axis`, as `numpy.mean` does. Integers and timedeltas don't overflow.

    Example:
        >>> nbo.mean([[1, 2], [3, 4]], axis=1)
        array([1.5, 3.5])
    """
    return call(MEAN, a, axis, dtype, out, keepdims, where)


@common.moment
@public(NANMEAN, _ARGS)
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
) -> Result:
    """Average over `axis`, skipping NaNs, as `numpy.nanmean` does.

    Args:
        weights: With one dimension for each of `axis`, they lie along those, as in
            `numpy.average`. Other shapes broadcast against `a`. A NaN weight skips its value.

    Example:
        >>> nbo.nanmean([2, np.nan, 6], weights=[3, 50, 1])
        np.float64(3.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANMEAN, a, axis, dtype, out, keepdims, where, weights, min_count)


@common.moment
@public(VAR, _ARGS)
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
) -> Result:
    """Variance over `axis`, as `numpy.var` gives it.

    It reads the data once, and stays accurate however far from zero the mean is.

    Example:
        >>> nbo.var([1e9 + 1, 1e9 + 2, 1e9 + 3], ddof=1)
        np.float64(1.0)
    """
    return call(VAR, a, axis, dtype, out, _ddof(ddof, correction), keepdims, where, mean)


@common.moment
@public(NANVAR, _ARGS)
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
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Result:
    """Variance over `axis`, skipping NaNs, as `numpy.nanvar` gives it.

    Example:
        >>> nbo.nanvar([1, np.nan, 3])
        np.float64(1.0)
    """
    ddof, min_count = _ddof(ddof, correction), count_of("min_count", min_count)
    return call(
        NANVAR, a, axis, dtype, out, ddof, keepdims, where, mean, NO_VALUE, weights, min_count
    )


@common.moment
@public(STD, _ARGS)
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
) -> Result:
    """Standard deviation over `axis`, as `numpy.std` gives it: the root of `var`.

    Example:
        >>> nbo.std([1e160, -1e160])
        np.float64(1e+160)
    """
    return call(STD, a, axis, dtype, out, _ddof(ddof, correction), keepdims, where, mean)


@common.moment
@public(NANSTD, _ARGS)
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
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Result:
    """Standard deviation over `axis`, skipping NaNs, as `numpy.nanstd` gives it.

    Example:
        >>> nbo.nanstd([[1, np.nan, 3], [2, 2, 2]], axis=1)
        array([1., 0.])
    """
    ddof, min_count = _ddof(ddof, correction), count_of("min_count", min_count)
    return call(
        NANSTD, a, axis, dtype, out, ddof, keepdims, where, mean, NO_VALUE, weights, min_count
    )
