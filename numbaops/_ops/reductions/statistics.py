"""Skewness, kurtosis and `logsumexp`, as SciPy has them."""

import functools
from typing import Any

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result, count_of, scalar
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._core import dtypes
from numbaops._core.reducers.higher_moments import StandardizedMoment
from numbaops._core.reducers.logsumexp import LogSumExp
from numbaops._core.types import Argument
from numbaops._gradients import reductions as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


def _real(name: str, a: Argument) -> np.ndarray:
    """`a` as floats, with integers as float64."""
    if (a := np.asarray(a)).dtype.kind not in "biuf":
        raise TypeError(f"{name} takes real numbers, not {a.dtype}: convert them with astype")
    return a * 1.0


def _standardized(name: str, order: int) -> Reduction:
    def reference(a: Argument, axis: Argument = None, **options: Argument) -> Any:
        """This gives the types and errors, from the NaN of a single value. It is no fallback."""
        if (a := _real(name, a)).size > 1 or not dtypes.has_kernel(a.dtype):
            raise TypeError(f"{name} has no kernel for {a.dtype}: convert it with astype(float)")
        return np.sum(a * np.nan, axis)

    reference.__name__, bind = name, functools.partial(_bind_standardized, order)
    return Reduction(reference, bind, skips="f", gradients=gradients.STANDARDIZED)


def _bind_standardized(
    order: int, types: Types, bias: bool = True, fisher: bool = True, min_count: int = 0
) -> Task:
    settings = bias, 3 * (order == 4 and fisher), min_count
    reducer = types.make(StandardizedMoment, order=order)
    return Task(reducer, tuple(scalar(x, dtypes.FLOAT64) for x in settings))


def _logsumexp(a: Argument, axis: Argument = None, **options: Argument) -> Any:
    return np.logaddexp.reduce(_real("logsumexp", a), axis, **options)


NANSKEW = _standardized("nanskew", 3)
NANKURTOSIS = _standardized("nankurtosis", 4)
LOGSUMEXP = Reduction(
    _logsumexp, lambda types: Task(types.make(LogSumExp)), gradients=gradients.LOGSUMEXP
)

_ARGS = USUAL_ARGS | {
    "a": "Real numbers.",
    "min_count": "A slice with fewer values gives NaN.",
}


@common.moment
@public(NANSKEW, _ARGS)
def nanskew(
    a: ArrayLike,
    axis: AxisLike = None,
    *,
    bias: bool = True,
    keepdims: bool = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    min_count: int = 0,
) -> Result:
    """The skewness over `axis`, skipping NaNs, as `scipy.stats.skew` gives it.

    It reads the data once, and stays accurate far from zero. A slice that is empty, constant or
    holds an infinity gives NaN, without a warning.

    Args:
        bias: With False, correct for the sample's size as pandas does, from three values on.

    Example:
        >>> nbo.nanskew([[0, 0, np.nan, 0, 4], [7, 7, 7, 7, 7]], axis=1).round(4)
        array([1.1547,    nan])
    """
    return call(NANSKEW, a, axis, bool(bias), keepdims, where, count_of("min_count", min_count))


@common.moment
@public(NANKURTOSIS, _ARGS)
def nankurtosis(
    a: ArrayLike,
    axis: AxisLike = None,
    *,
    fisher: bool = True,
    bias: bool = True,
    keepdims: bool = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    min_count: int = 0,
) -> Result:
    """The kurtosis over `axis`, skipping NaNs, as `scipy.stats.kurtosis` gives it.

    It reads the data once, and stays accurate far from zero. A slice that is empty, constant or
    holds an infinity gives NaN, without a warning.

    Args:
        fisher: Subtract 3, so that a normal distribution gives 0.
        bias: With False, correct for the sample's size as pandas does, from four values on.

    Example:
        >>> nbo.nankurtosis([1e9 + 1, 1e9 - 1, np.nan, 1e9 + 1, 1e9 - 1])
        np.float64(-2.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANKURTOSIS, a, axis, bool(fisher), bool(bias), keepdims, where, min_count)


@common.moment
@public(LOGSUMEXP, _ARGS)
def logsumexp(
    a: ArrayLike, axis: AxisLike = None, *, keepdims: bool = NO_VALUE, where: ArrayLike = NO_VALUE
) -> Result:
    """`log(sum(exp(a)))` over `axis`, without overflow, as `scipy.special.logsumexp` gives it.

    It reads the data once. An empty slice gives `-inf`, and a slice with a NaN gives NaN.

    Example:
        >>> nbo.logsumexp([[1000, 1000], [0, -50]], axis=1)
        array([1.00069315e+03, 1.92874985e-22])
    """
    return call(LOGSUMEXP, a, axis, keepdims, where)
