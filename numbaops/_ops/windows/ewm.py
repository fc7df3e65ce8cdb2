"""Exponential moving windows. A value `k` places back has the weight `(1 - alpha) ** k`."""

from functools import partial

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows.scans import Exponential
from numbaops._core.reducers.ewm import EwmSum, EwmVariance, ewm_mean
from numbaops._gradients.windows import scans as gradients
from numbaops._ops.overloads import windows as typed
from numbaops._ops.windows.parameters import ONE_AXIS_ARGS

SUM = Exponential("move_exp_nansum", EwmSum, gradients.SUM)
MEAN = Exponential("move_exp_nanmean", ewm_mean, gradients.MEAN)
VAR = Exponential("move_exp_nanvar", EwmVariance, gradients.VARIANCE)
STD = Exponential("move_exp_nanstd", partial(EwmVariance, root=True), gradients.DEVIATION)

_ARGS = ONE_AXIS_ARGS | {"min_count": "The result is NaN until there have been this many values."}


@typed.floating
@public(SUM, _ARGS)
def move_exp_nansum(
    a: ArrayLike, *, alpha: float, min_weight: float = 0, axis: int = -1, min_count: int = 0
) -> Result:
    """The exponentially weighted sum of the values so far.

    Example:
        >>> nbo.move_exp_nansum([4, np.nan, 2], alpha=0.5)
        array([4., 2., 3.])
    """
    return call(SUM, a, alpha, min_weight, axis, min_count)


@typed.floating
@public(MEAN, _ARGS)
def move_exp_nanmean(
    a: ArrayLike,
    *,
    alpha: float,
    min_weight: float = 0,
    axis: int = -1,
    min_count: int = 0,
    adjust: bool = True,
) -> Result:
    """The exponentially weighted mean of the values so far.

    Example:
        >>> nbo.move_exp_nanmean([1, np.nan, 6], alpha=0.5)
        array([1., 1., 5.])
    """
    return call(MEAN, a, alpha, min_weight, axis, min_count, adjust)


@typed.floating
@public(VAR, _ARGS)
def move_exp_nanvar(
    a: ArrayLike,
    *,
    alpha: float,
    min_weight: float = 0,
    axis: int = -1,
    min_count: int = 0,
    adjust: bool = True,
) -> Result:
    """The exponentially weighted variance of the values so far, corrected for bias.

    Example:
        >>> nbo.move_exp_nanvar([5, np.nan, 9], alpha=0.5)
        array([nan, nan,  8.])
    """
    return call(VAR, a, alpha, min_weight, axis, min_count, adjust)


@typed.floating
@public(STD, _ARGS)
def move_exp_nanstd(
    a: ArrayLike,
    *,
    alpha: float,
    min_weight: float = 0,
    axis: int = -1,
    min_count: int = 0,
    adjust: bool = True,
) -> Result:
    """The square root of `move_exp_nanvar`.

    Example:
        >>> nbo.move_exp_nanstd([5, 5, 5], alpha=0.5)
        array([nan,  0.,  0.])
    """
    return call(STD, a, alpha, min_weight, axis, min_count, adjust)
