"""Medians, quantiles and percentiles."""

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result, count_of
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.order.quantiles import Median, Quantile
from numbaops._core.types import Argument
from numbaops._gradients.order.quantiles import QUANTILE as _GRADIENTS
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS

MEDIAN = Median(np.median, gradients=_GRADIENTS)
NANMEDIAN = Median(np.nanmedian, skip_nan=True, gradients=_GRADIENTS)
QUANTILE = Quantile(np.quantile, gradients=_GRADIENTS)
NANQUANTILE = Quantile(np.nanquantile, skip_nan=True, gradients=_GRADIENTS)
PERCENTILE = Quantile(np.percentile, scale=100, gradients=_GRADIENTS)
NANPERCENTILE = Quantile(np.nanpercentile, scale=100, skip_nan=True, gradients=_GRADIENTS)

_ARGS = USUAL_ARGS | {
    "overwrite_input": "No effect: `a` is never modified.",
    "min_count": "A slice with fewer values gives NaN, without a warning. Above 0, that makes an "
    "integer result float64, and one of 2**53 or more raises `ValueError`.",
    "q": "A number from 0 to 1, or an array of them on the host, whose axes lead the result's.",
    "method": "One of the 13 methods of `numpy.quantile`.",
    "weights": 'For "inverted_cdf", each value\'s weight: in the shape of `a`, or along `axis`.',
    "interpolation": "The old name of `method`, if the installed NumPy still takes it.",
}


@common.middle
@public(MEDIAN, _ARGS)
def median(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Result:
    """The median over `axis`, as `numpy.median` gives it, but without overflow.

    Example:
        >>> nbo.median([[1, 9, 2], [4, 3, 8]], axis=1)
        array([2., 4.])
    """
    return call(MEDIAN, a, axis, out, overwrite_input, keepdims)


@common.middle
@public(NANMEDIAN, _ARGS)
def nanmedian(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    keepdims: bool = NO_VALUE,
    *,
    min_count: int = 0,
) -> Result:
    """The median over `axis`, skipping NaN and NaT, as `numpy.nanmedian` gives it.

    Args:
        min_count: A slice with fewer values gives NaN, without a warning.

    Example:
        >>> nbo.nanmedian([1, np.nan, 9, 2, 4])
        np.float64(3.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANMEDIAN, a, axis, out, overwrite_input, keepdims, min_count)


@common.quantile
@public(QUANTILE, _ARGS)
def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    interpolation: str | None = None,
) -> Result:
    """Quantiles over `axis`, as `numpy.quantile` gives them.

    Interpolation is rounded once, and neither overflows nor turns an infinity into NaN.

    Example:
        >>> nbo.quantile([2, np.inf, 7], [0.25, 0.5])
        array([4.5, 7. ])
    """
    options = axis, out, overwrite_input, method, keepdims, weights, interpolation
    return call(QUANTILE, a, q, *options)


@common.quantile
@public(NANQUANTILE, _ARGS)
def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = NO_VALUE,
    *,
    weights: ArrayLike | None = None,
    interpolation: str | None = None,
    min_count: int = 0,
) -> Result:
    """Quantiles over `axis`, skipping NaN and NaT, as `numpy.nanquantile` gives them.

    Example:
        >>> nbo.nanquantile([1, np.nan, 9], 0.5, method="inverted_cdf", weights=[1, 3, 2])
        np.float64(9.0)
    """
    options = axis, out, overwrite_input, method, keepdims, weights, interpolation
    return call(NANQUANTILE, a, q, *options, count_of("min_count", min_count))


@common.quantile
@public(PERCENTILE, _ARGS)
def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    interpolation: str | None = None,
) -> Result:
    """`quantile` with `q` in percent, as `numpy.percentile` is.

    Args:
        q: A number from 0 to 100, or an array of them on the host, whose axes lead the result's.

    Example:
        >>> nbo.percentile([10, 20, 30], [25, 100])
        array([15., 30.])
    """
    options = axis, out, overwrite_input, method, keepdims, weights, interpolation
    return call(PERCENTILE, a, q, *options)


@common.quantile
@public(NANPERCENTILE, _ARGS)
def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxisLike = None,
    out: Argument = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = NO_VALUE,
    *,
    weights: ArrayLike | None = None,
    interpolation: str | None = None,
    min_count: int = 0,
) -> Result:
    """`nanquantile` with `q` in percent, as `numpy.nanpercentile` is.

    Args:
        q: A number from 0 to 100, or an array of them on the host, whose axes lead the result's.

    Example:
        >>> nbo.nanpercentile([[10, np.nan, 30], [1, 2, 3]], 75, axis=1)
        array([25. ,  2.5])
    """
    options = axis, out, overwrite_input, method, keepdims, weights, interpolation
    return call(NANPERCENTILE, a, q, *options, count_of("min_count", min_count))
