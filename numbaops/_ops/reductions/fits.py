"""Covariances, correlations and straight lines, over the pairs that two arrays have."""

import functools
from typing import Any, NamedTuple

from numbaops._calls.common.arguments import ArrayLike, AxisLike, Result, count_of
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.matrices import PairMatrix
from numbaops._calls.reductions.pairs import PairReduction
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._calls.reductions.weights import statistic
from numbaops._core.reducers.fits import Correlation, Covariance, LinearFit, Statistic
from numbaops._gradients import reductions as gradients
from numbaops._gradients.matrices import of_matrix
from numbaops._ops.parameters import USUAL_ARGS


class LinregressResult(NamedTuple):
    """What `nanlinregress` returns."""

    slope: Any
    intercept: Any
    rvalue: Any
    stderr: Any
    count: Any


def _bind(kind: type[Statistic], types: Types, ddof: float = 1, min_count: int = 0) -> Task:
    return statistic(kind, types, (types.source, types.second), types.third, ddof, min_count)


def _op(name: str, kind: type[Statistic], result: Any = None) -> PairReduction:
    bind = functools.partial(_bind, kind)
    return PairReduction(name, bind, result=result, skips="fmM", gradients=gradients.PAIRS)


NANCOV = _op("nancov", Covariance)
NANCORR = _op("nancorr", Correlation)
NANLINREGRESS = _op("nanlinregress", LinearFit, LinregressResult)
NANCOVMATRIX = PairMatrix("nancovmatrix", NANCOV, of_matrix)
NANCORRMATRIX = PairMatrix("nancorrmatrix", NANCORR, of_matrix)

_ARGS = USUAL_ARGS | {
    "a": "Real numbers or times, with a row for each variable and a column for each observation. "
    "Any axes before those two are kept.",
    "b": "The same. If either has one dimension, it lies along a single `axis`. Otherwise the two "
    "broadcast together.",
    "min_count": "A slice with fewer pairs gives NaN.",
}


@public(NANCOV, _ARGS)
def nancov(
    a: ArrayLike,
    b: ArrayLike,
    axis: AxisLike = None,
    *,
    ddof: float = 1,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Result:
    """The covariance of each slice of `a` with that of `b`, over the pairs without a gap.

    Args:
        a: Real numbers, or times, which count in their own unit. NaN and NaT are gaps.
        ddof: Is taken from the number of pairs before dividing by it. A slice with no more pairs
            than this gives NaN.
        weights: As `nanmean` reads them. They are scaled to average 1, and a pair with a weight of
            NaN or 0 is left out.

    Example:
        >>> nbo.nancov([1, 2, np.nan, 3], [2, 4, 100, 6])
        np.float64(2.0)
    """
    ddof, min_count = ddof if type(ddof) is int else float(ddof), count_of("min_count", min_count)
    return call(NANCOV, a, b, axis, ddof, keepdims, weights, min_count)


@public(NANCORR, _ARGS)
def nancorr(
    a: ArrayLike,
    b: ArrayLike,
    axis: AxisLike = None,
    *,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Result:
    """Pearson's correlation of each slice of `a` with that of `b`, over the pairs without a gap.

    It never leaves [-1, 1], and is NaN where either slice is constant.

    Args:
        a: Real numbers, or times. NaN and NaT are gaps.
        weights: As `nanmean` reads them. A pair with a weight of NaN or 0 is left out.

    Example:
        >>> nbo.nancorr([1, 2, 3], [[2, np.nan, 6], [3, 2, 1]], axis=1)
        array([ 1., -1.])
    """
    return call(NANCORR, a, b, axis, keepdims, weights, count_of("min_count", min_count))


@public(NANLINREGRESS, _ARGS)
def nanlinregress(
    x: ArrayLike,
    y: ArrayLike,
    axis: AxisLike = None,
    *,
    keepdims: bool = False,
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> LinregressResult:
    """The least-squares line through each slice's points, as `scipy.stats.linregress` fits it.

    Args:
        x: Real numbers, or times, which count in their own unit. NaN and NaT are gaps.
        y: The same. If either has one dimension, it lies along a single `axis`. Otherwise the
            two broadcast together.
        weights: Those of the squared residuals, as `nanmean` reads them. A point with a weight of
            NaN or 0 is left out.
        min_count: A slice with fewer points gives NaN.

    Returns:
        The named tuple `(slope, intercept, rvalue, stderr, count)`: the line, the correlation, the
        slope's standard error and the number of points. With fewer than two points, or constant
        `x`, all but the count are NaN.

    Example:
        >>> fit = nbo.nanlinregress([0, 1, 2, 3], [1, 3, np.nan, 7])
        >>> print(fit.slope, fit.intercept, fit.count)
        2.0 1.0 3
    """
    return call(NANLINREGRESS, x, y, axis, keepdims, weights, count_of("min_count", min_count))


@public(NANCOVMATRIX, _ARGS)
def nancovmatrix(a: ArrayLike, *, ddof: float = 1, min_count: int = 0) -> Result:
    """The symmetric matrix of `nancov` of each two rows, over the places where both have values.

    Args:
        ddof: Is taken from a pair's number of places before dividing by it.
        min_count: A pair with fewer places gives NaN.

    Example:
        >>> nbo.nancovmatrix([[1, 2, 3, np.nan], [2, 4, 6, 4]]).round(3)
        array([[1.   , 2.   ],
               [2.   , 2.667]])
    """
    ddof, min_count = ddof if type(ddof) is int else float(ddof), count_of("min_count", min_count)
    return call(NANCOVMATRIX, a, ddof, min_count)


@public(NANCORRMATRIX, _ARGS)
def nancorrmatrix(a: ArrayLike, *, min_count: int = 0) -> Result:
    """The symmetric matrix of `nancorr` of each two rows, over the places where both have values.

    Args:
        min_count: A pair with fewer places gives NaN.

    Example:
        >>> nbo.nancorrmatrix([[0, 2, np.nan, 6, 20], [0, 4, 9, 12, np.nan]])
        array([[1., 1.],
               [1., 1.]])
    """
    return call(NANCORRMATRIX, a, count_of("min_count", min_count))
