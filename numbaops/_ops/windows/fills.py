"""Filling gaps."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows.scans import Filling, Interpolation
from numbaops._core.types import Argument
from numbaops._gradients.windows import scans as gradients
from numbaops._ops.overloads import common

FFILL = Filling("ffill", gradients.FILL)
BFILL = Filling("bfill", gradients.FILL, backwards=True)
PUSH = Filling("push", gradients.FILL)
INTERPOLATE = Interpolation("interpolate", (gradients.BETWEEN, gradients.in_x))

_ARGS = {
    "a": "The values. NaN and NaT are gaps.",
    "limit": "The most places that a value fills. The default is no limit.",
    "axis": "The axis to fill along.",
}


@common.rearranged
@public(FFILL, _ARGS)
def ffill(a: ArrayLike, *, limit: int | None = None, axis: int = -1) -> Result:
    """A copy in which each gap has the last value before it.

    Example:
        >>> nbo.ffill([np.nan, 7, np.nan, np.nan, 2], limit=1)
        array([nan,  7.,  7., nan,  2.])
    """
    return call(FFILL, a, limit, axis)


@common.rearranged
@public(BFILL, _ARGS)
def bfill(a: ArrayLike, *, limit: int | None = None, axis: int = -1) -> Result:
    """A copy in which each gap has the first value after it.

    Example:
        >>> nbo.bfill([np.nan, 7, np.nan, 2, np.nan])
        array([ 7.,  7.,  2.,  2., nan])
    """
    return call(BFILL, a, limit, axis)


@common.rearranged
@public(PUSH, _ARGS)
def push(a: ArrayLike, n: int | None = None, axis: int = -1) -> Result:
    """`ffill`, with bottleneck's name and signature.

    Args:
        n: The most places that a value fills. The default is no limit.

    Example:
        >>> nbo.push([5, np.nan, np.nan], 1)
        array([ 5.,  5., nan])
    """
    return call(PUSH, a, n, axis)


@common.rearranged
@public(INTERPOLATE, _ARGS)
def interpolate(
    a: ArrayLike, *, x: ArrayLike | None = None, max_gap: Argument = None, axis: int = -1
) -> Result:
    """A copy in which each gap between two values lies on the line through them.

    Args:
        x: Numbers or times that rise or fall strictly: one per place along `axis`, or an array with
            as many axes as `a` that broadcasts to it. The default is 0, 1, 2 and so on.
        max_gap: A gap stays if the values on its two sides are further apart in `x` than this. For
            times it is a timedelta.

    Example:
        >>> nbo.interpolate([np.nan, 1, np.nan, 5, np.nan], x=[0, 1, 4, 5, 6])
        array([nan,  1.,  4.,  5., nan])
    """
    return call(INTERPOLATE, a, x, max_gap, axis)
