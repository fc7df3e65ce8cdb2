"""Extremes and order statistics of moving windows."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows import reducers
from numbaops._calls.windows.moving import WindowFold, WindowOrder
from numbaops._gradients.windows import moving as gradients
from numbaops._ops.overloads import windows as typed

MIN = WindowFold("move_min", reducers.best(largest=False), gradients.MINIMUM, picks=True)
MAX = WindowFold("move_max", reducers.best(largest=True), gradients.MAXIMUM, picks=True)
ARGMIN = WindowFold("move_argmin", reducers.place(largest=False))
ARGMAX = WindowFold("move_argmax", reducers.place(largest=True))
MEDIAN = WindowOrder("move_median", gradients.lacking)
QUANTILE = WindowOrder("move_quantile", gradients.lacking)
RANK = WindowOrder("move_rank", ranks=True)


@typed.floating
@public(MIN)
def move_min(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The least value of each moving window.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_min([3, 1, 4, 5], 2)
        array([nan,  1.,  1.,  4.])
    """
    return call(MIN, a, window, min_count, axis, center)


@typed.floating
@public(MAX)
def move_max(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The greatest value of each moving window.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_max([3, 1, 4, 5], 2)
        array([nan,  3.,  4.,  5.])
    """
    return call(MAX, a, window, min_count, axis, center)


@typed.floating
@public(ARGMIN)
def move_argmin(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """How many places before each moving window's end its last minimum lies.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_argmin([3, 1, 4, 4], 2)
        array([nan,  0.,  1.,  0.])
    """
    return call(ARGMIN, a, window, min_count, axis, center)


@typed.floating
@public(ARGMAX)
def move_argmax(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """How many places before each moving window's end its last maximum lies.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_argmax([3, 1, 4, 4], 2)
        array([nan,  1.,  0.,  0.])
    """
    return call(ARGMAX, a, window, min_count, axis, center)


@typed.floating
@public(MEDIAN)
def move_median(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The median of each moving window.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_median([3, 1, 4, 9, 5], 3, min_count=1, center=True)
        array([2., 3., 4., 5., 7.])
    """
    return call(MEDIAN, a, window, min_count, axis, center)


@typed.floating
@public(QUANTILE)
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

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        q: One probability, from 0 to 1.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        method: Any of `numpy.quantile`'s.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_quantile([0, 4, 8, 0], 2, 0.25)
        array([nan,  1.,  5.,  2.])
    """
    return call(QUANTILE, a, window, q, min_count, axis, method, center)


@typed.floating
@public(RANK)
def move_rank(
    a: ArrayLike, window: int, min_count: int | None = None, axis: int = -1, *, center: bool = False
) -> Result:
    """The rank of each moving window's last value, from -1 to 1. Ties share their mean rank.

    Args:
        a: The values. NaN is a gap, and an infinity is a value.
        window: How many places a window has.
        min_count: The fewest values that give a result other than NaN. The default is `window`.
        axis: The axis to move along.
        center: Whether a result stands at its window's middle, and not at its end.

    Example:
        >>> nbo.move_rank([3, 1, 4, 2, 2], 3)
        array([ nan,  nan,  1. ,  0. , -0.5])
    """
    return call(RANK, a, window, min_count, axis, center)
