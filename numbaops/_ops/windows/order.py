"""Extremes and order statistics of moving windows."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows import reducers
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._gradients.windows import moving as gradients
from numbaops._ops.overloads import windows as typed
from numbaops._ops.windows.parameters import ONE_AXIS_ARGS, WINDOW_ARGS, Mode, Window, WindowAxis

MIN = WindowFold("move_min", reducers.extreme(largest=False), gradients.MINIMUM, picks=True)
MAX = WindowFold("move_max", reducers.extreme(largest=True), gradients.MAXIMUM, picks=True)
ARGMIN = WindowFold("move_argmin", reducers.arg_extreme(largest=False), locates=True)
ARGMAX = WindowFold("move_argmax", reducers.arg_extreme(largest=True), locates=True)
MEDIAN = WindowOrder("move_median", gradients.not_implemented)
QUANTILE = WindowOrder("move_quantile", gradients.not_implemented)
RANK = WindowOrder("move_rank", ranks=True)


@typed.floating
@public(MIN, WINDOW_ARGS)
def move_min(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The least value of each moving window.

    Example:
        >>> nbo.move_min([3, 1, 4, 5], 2)
        array([nan,  1.,  1.,  4.])
    """
    return call(MIN, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(MAX, WINDOW_ARGS)
def move_max(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The greatest value of each moving window.

    Example:
        >>> nbo.move_max([3, 1, 4, 5], 2)
        array([nan,  3.,  4.,  5.])
    """
    return call(MAX, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(ARGMIN, ONE_AXIS_ARGS)
def move_argmin(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """How many places before each moving window's end its last minimum lies.

    Example:
        >>> nbo.move_argmin([3, 1, 4, 4], 2)
        array([nan,  0.,  1.,  0.])
    """
    return call(ARGMIN, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(ARGMAX, ONE_AXIS_ARGS)
def move_argmax(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """How many places before each moving window's end its last maximum lies.

    Example:
        >>> nbo.move_argmax([3, 1, 4, 4], 2)
        array([nan,  1.,  0.,  0.])
    """
    return call(ARGMAX, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(MEDIAN, WINDOW_ARGS)
def move_median(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The median of each moving window.

    Example:
        >>> nbo.move_median([3, 1, 4, 9, 5], 3, min_count=1, center=True)
        array([2., 3., 4., 5., 7.])
    """
    return call(MEDIAN, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(QUANTILE, WINDOW_ARGS)
def move_quantile(
    a: ArrayLike,
    window: Window,
    q: float,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    method: str = "linear",
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """A quantile of each moving window.

    Example:
        >>> nbo.move_quantile([0, 4, 8, 0], 2, 0.25)
        array([nan,  1.,  5.,  2.])
    """
    return call(QUANTILE, a, window, q, min_count, axis, method, center, x, mode)


@typed.floating
@public(RANK, WINDOW_ARGS)
def move_rank(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The rank of each moving window's last value, from -1 to 1. Ties share their mean rank.

    Example:
        >>> nbo.move_rank([3, 1, 4, 2, 2], 3)
        array([ nan,  nan,  1. ,  0. , -0.5])
    """
    return call(RANK, a, window, min_count, axis, center, x, mode)
