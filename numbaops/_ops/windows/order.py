"""Extremes and order statistics of moving windows."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows import reducers
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._gradients.windows import moving as gradients
from numbaops._ops.overloads import windows as typed
from numbaops._ops.windows.parameters import documented

MIN = WindowFold("move_min", reducers.extreme(largest=False), gradients.MINIMUM, picks=True)
MAX = WindowFold("move_max", reducers.extreme(largest=True), gradients.MAXIMUM, picks=True)
ARGMIN = WindowFold("move_argmin", reducers.arg_extreme(largest=False))
ARGMAX = WindowFold("move_argmax", reducers.arg_extreme(largest=True))
MEDIAN = WindowOrder("move_median", gradients.not_implemented)
QUANTILE = WindowOrder("move_quantile", gradients.not_implemented)
RANK = WindowOrder("move_rank", ranks=True)


@typed.floating
@public(MIN)
@documented()
def move_min(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The least value of each moving window.

    Example:
        >>> nbo.move_min([3, 1, 4, 5], 2)
        array([nan,  1.,  1.,  4.])
    """
    return call(MIN, a, window, min_count, axis, center)


@typed.floating
@public(MAX)
@documented()
def move_max(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The greatest value of each moving window.

    Example:
        >>> nbo.move_max([3, 1, 4, 5], 2)
        array([nan,  3.,  4.,  5.])
    """
    return call(MAX, a, window, min_count, axis, center)


@typed.floating
@public(ARGMIN)
@documented()
def move_argmin(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """How many places before each moving window's end its last minimum lies.

    Example:
        >>> nbo.move_argmin([3, 1, 4, 4], 2)
        array([nan,  0.,  1.,  0.])
    """
    return call(ARGMIN, a, window, min_count, axis, center)


@typed.floating
@public(ARGMAX)
@documented()
def move_argmax(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """How many places before each moving window's end its last maximum lies.

    Example:
        >>> nbo.move_argmax([3, 1, 4, 4], 2)
        array([nan,  1.,  0.,  0.])
    """
    return call(ARGMAX, a, window, min_count, axis, center)


@typed.floating
@public(MEDIAN)
@documented()
def move_median(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The median of each moving window.

    Example:
        >>> nbo.move_median([3, 1, 4, 9, 5], 3, min_count=1, center=True)
        array([2., 3., 4., 5., 7.])
    """
    return call(MEDIAN, a, window, min_count, axis, center)


@typed.floating
@public(QUANTILE)
@documented()
def move_quantile(
    a: ArrayLike,
    window: int,
    q: float,
    min_count: int | None = None,
    axis: int = -1,
    *,
    method: str = "linear",
    center: bool = False,
) -> Result:
    """A quantile of each moving window.

    Example:
        >>> nbo.move_quantile([0, 4, 8, 0], 2, 0.25)
        array([nan,  1.,  5.,  2.])
    """
    return call(QUANTILE, a, window, q, min_count, axis, method, center)


@typed.floating
@public(RANK)
@documented()
def move_rank(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The rank of each moving window's last value, from -1 to 1. Ties share their mean rank.

    Example:
        >>> nbo.move_rank([3, 1, 4, 2, 2], 3)
        array([ nan,  nan,  1. ,  0. , -0.5])
    """
    return call(RANK, a, window, min_count, axis, center)
