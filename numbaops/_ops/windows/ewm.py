"""Exponential moving windows. A value `k` places back has the weight `(1 - alpha) ** k`."""

from functools import partial

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows.scans import Exponential
from numbaops._core.reducers.ewm import DecayingSpread, DecayingSum, decaying_mean
from numbaops._gradients.windows import scans as gradients
from numbaops._ops.overloads import windows as typed

SUM = Exponential("move_exp_nansum", DecayingSum, gradients.SUM)
MEAN = Exponential("move_exp_nanmean", decaying_mean, gradients.MEAN)
VAR = Exponential("move_exp_nanvar", DecayingSpread, gradients.VARIANCE)
STD = Exponential("move_exp_nanstd", partial(DecayingSpread, root=True), gradients.DEVIATION)


@typed.floating
@public(SUM)
def move_exp_nansum(a: ArrayLike, *, alpha: float, min_weight: float = 0, axis: int = -1) -> Result:
    """The exponentially weighted sum of the values so far.

    Args:
        a: The values. NaN is a gap, through which the weights go on decaying.
        alpha: The share of its weight that a value loses per place: above 0, and at most 1.
        min_weight: The least weight of values that gives a result, if an endless run weighs 1.
        axis: The axis to move along.

    Example:
        >>> nbo.move_exp_nansum([4, np.nan, 2], alpha=0.5)
        array([4., 2., 3.])
    """
    return call(SUM, a, alpha, min_weight, axis)


@typed.floating
@public(MEAN)
def move_exp_nanmean(
    a: ArrayLike, *, alpha: float, min_weight: float = 0, axis: int = -1
) -> Result:
    """The exponentially weighted mean of the values so far.

    Args:
        a: The values. NaN is a gap, through which the weights go on decaying.
        alpha: The share of its weight that a value loses per place: above 0, and at most 1.
        min_weight: The least weight of values that gives a result, if an endless run weighs 1.
        axis: The axis to move along.

    Example:
        >>> nbo.move_exp_nanmean([1, np.nan, 6], alpha=0.5)
        array([1., 1., 5.])
    """
    return call(MEAN, a, alpha, min_weight, axis)


@typed.floating
@public(VAR)
def move_exp_nanvar(a: ArrayLike, *, alpha: float, min_weight: float = 0, axis: int = -1) -> Result:
    """The exponentially weighted variance of the values so far, corrected for bias.

    Args:
        a: The values. NaN is a gap, through which the weights go on decaying.
        alpha: The share of its weight that a value loses per place: above 0, and at most 1.
        min_weight: The least weight of values that gives a result, if an endless run weighs 1.
        axis: The axis to move along.

    Example:
        >>> nbo.move_exp_nanvar([5, np.nan, 9], alpha=0.5)
        array([nan, nan,  8.])
    """
    return call(VAR, a, alpha, min_weight, axis)


@typed.floating
@public(STD)
def move_exp_nanstd(a: ArrayLike, *, alpha: float, min_weight: float = 0, axis: int = -1) -> Result:
    """The square root of `move_exp_nanvar`.

    Args:
        a: The values. NaN is a gap, through which the weights go on decaying.
        alpha: The share of its weight that a value loses per place: above 0, and at most 1.
        min_weight: The least weight of values that gives a result, if an endless run weighs 1.
        axis: The axis to move along.

    Example:
        >>> nbo.move_exp_nanstd([5, 5, 5], alpha=0.5)
        array([nan,  0.,  0.])
    """
    return call(STD, a, alpha, min_weight, axis)
