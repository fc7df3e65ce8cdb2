"""The median absolute deviation, and sigma clipping."""

from typing import Any, Literal

from numbaops._calls.common.arguments import ArrayLike, AxisLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.order.robust import (
    Clipped,
    ClippedSummary,
    MedianDeviation,
    SigmaClippedStatsResult,
)
from numbaops._gradients.order import robust as gradients
from numbaops._ops.order.quantiles import nanmedian
from numbaops._ops.parameters import USUAL_ARGS
from numbaops._ops.reductions.moments import nanmean, nanstd

NANMAD = MedianDeviation("nanmad", gradients.MAD)
SIGMA_CLIP = Clipped("sigma_clip", gradients.CLIP)
SIGMA_CLIPPED_STATS = ClippedSummary(
    "sigma_clipped_stats", gradients.of_summary(SIGMA_CLIP, nanmean, nanmedian, nanstd)
)

_ARGS = USUAL_ARGS | {
    "sigma": "How many spreads a value may lie from the centre.",
    "sigma_lower": "In place of `sigma`, below the centre.",
    "sigma_upper": "In place of `sigma`, above the centre.",
    "maxiters": "The most rounds, or None to go on until one drops nothing.",
    "cenfunc": 'The centre: "median" or "mean".',
    "stdfunc": 'The spread: "std", or "mad_std" for 1.4826 times the median absolute deviation.',
}


@public(NANMAD, _ARGS)
def nanmad(
    a: ArrayLike,
    axis: AxisLike = None,
    *,
    scale: float = 1.0,
    keepdims: bool = False,
    min_count: int = 0,
) -> Result:
    """`scale` times the median absolute deviation from the median, over `axis`, skipping NaN.

    Args:
        a: The values, which are real.
        scale: A positive factor. With 1.4826 the result estimates a normal distribution's standard
            deviation.
        min_count: A slice with fewer values gives NaN, with no warning.

    Example:
        >>> nbo.nanmad([1, 2, np.nan, 4, 7, 1000])
        np.float64(3.0)
    """
    return call(NANMAD, a, axis, scale, keepdims, min_count)


@public(SIGMA_CLIP, _ARGS)
def sigma_clip(
    a: ArrayLike,
    axis: AxisLike = None,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: Literal["median", "mean"] = "median",
    stdfunc: Literal["std", "mad_std"] = "std",
) -> Result:
    """A copy of `a` with NaN in place of the values that astropy's `sigma_clip` masks.

    Each round drops the values of a slice that lie more than `sigma` spreads from the centre of
    those that are left. Infinities are always dropped.

    Args:
        a: The values, which are real. Integers become float64.
        axis: The axis or axes that make a slice. The default is all of them.

    Example:
        >>> nbo.sigma_clip([4, 5, 6, 5, 90], sigma=2)
        array([ 4.,  5.,  6.,  5., nan])
    """
    return call(SIGMA_CLIP, a, axis, sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc)


@public(SIGMA_CLIPPED_STATS, _ARGS)
def sigma_clipped_stats(
    a: ArrayLike,
    axis: AxisLike = None,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: Literal["median", "mean"] = "median",
    stdfunc: Literal["std", "mad_std"] = "std",
) -> SigmaClippedStatsResult[Any]:
    """The mean, median and standard deviation after clipping, as astropy's function gives them.

    Args:
        a: The values, which are real. NaNs and infinities are skipped.

    Returns:
        The named tuple `(mean, median, std)`. All are NaN for a slice of which nothing is left.

    Example:
        >>> nbo.sigma_clipped_stats([4, 6, 4, 6, 90], sigma=2)
        SigmaClippedStatsResult(mean=np.float64(5.0), median=np.float64(5.0), std=np.float64(1.0))
    """
    options = sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc
    return call(SIGMA_CLIPPED_STATS, a, axis, *options)
