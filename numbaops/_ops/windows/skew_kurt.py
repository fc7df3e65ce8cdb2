"""The skewness and kurtosis of moving windows."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows import reducers
from numbaops._calls.windows.moving import WindowFold
from numbaops._gradients.windows import moving as gradients
from numbaops._ops.overloads import windows as typed
from numbaops._ops.windows.parameters import WINDOW_ARGS, Mode, Window, WindowAxis

SKEW = WindowFold("move_skew", reducers.moment(3), gradients.SKEWNESS)
KURT = WindowFold("move_kurt", reducers.moment(4), gradients.KURTOSIS)


@typed.floating
@public(SKEW, WINDOW_ARGS)
def move_skew(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The skewness of each moving window, corrected for bias as in pandas.

    It is NaN for fewer than three values, and for equal ones.

    Example:
        >>> nbo.move_skew([2, 2, 2, 2, 7], 4)
        array([nan, nan, nan, nan,  2.])
    """
    return call(SKEW, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(KURT, WINDOW_ARGS)
def move_kurt(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The excess kurtosis of each moving window, corrected for bias as in pandas.

    It is NaN for fewer than four values, and for equal ones.

    Example:
        >>> nbo.move_kurt([2, 2, 2, 2, 7], 4)
        array([nan, nan, nan, nan,  4.])
    """
    return call(KURT, a, window, min_count, axis, center, x, mode)
