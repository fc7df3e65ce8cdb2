"""Moving windows."""

from numbaops._calls.common.arguments import ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.windows import reducers
from numbaops._calls.windows.moving import WindowFold
from numbaops._core.reducers.fits import Correlation, Covariance
from numbaops._gradients.windows import moving as gradients
from numbaops._ops.overloads import windows as typed
from numbaops._ops.windows.parameters import WINDOW_ARGS, Mode, Window, WindowAxis

SUM = WindowFold("move_sum", reducers.total(mean=False), gradients.SUM, kinds="biufc")
MEAN = WindowFold("move_mean", reducers.total(mean=True), gradients.MEAN, kinds="biufc")
COUNT = WindowFold("move_count", reducers.count, kinds="biufcmM", counts=True)
VAR = WindowFold("move_var", reducers.variance(root=False), gradients.VARIANCE)
STD = WindowFold("move_std", reducers.variance(root=True), gradients.DEVIATION)
COV = WindowFold("move_cov", reducers.paired(Covariance), *[gradients.COVARIANCE] * 2, arrays="ab")
CORR = WindowFold(
    "move_corr", reducers.paired(Correlation), *[gradients.CORRELATION] * 2, arrays="ab"
)


@typed.floating
@public(SUM, WINDOW_ARGS)
def move_sum(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The sum of each moving window.

    Example:
        >>> nbo.move_sum([1, np.inf, 2, 3, 4], 2)
        array([nan, inf, inf,  5.,  7.])
    """
    return call(SUM, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(MEAN, WINDOW_ARGS)
def move_mean(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The mean of each moving window.

    Example:
        >>> nbo.move_mean([1, 1e36, 2, 4, np.nan], 2, min_count=1)[3:]
        array([3., 4.])
    """
    return call(MEAN, a, window, min_count, axis, center, x, mode)


@public(COUNT, WINDOW_ARGS)
def move_count(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """How many values each moving window has, as float64.

    Args:
        min_count: The fewest values that give a result other than NaN. The default is none.

    Example:
        >>> nbo.move_count([1, np.nan, 2, 3], 2)
        array([1., 1., 1., 2.])
    """
    return call(COUNT, a, window, min_count, axis, center, x, mode)


@typed.floating
@public(VAR, WINDOW_ARGS)
def move_var(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    ddof: int = 0,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The variance of each moving window.

    Example:
        >>> nbo.move_var([1, 3, 3, 7], 2)
        array([nan,  1.,  0.,  4.])
    """
    return call(VAR, a, window, min_count, axis, ddof, center, x, mode)


@typed.floating
@public(STD, WINDOW_ARGS)
def move_std(
    a: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    ddof: int = 0,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The standard deviation of each moving window.

    Example:
        >>> nbo.move_std([1, 3, 3, 7], 2)
        array([nan,  1.,  0.,  2.])
    """
    return call(STD, a, window, min_count, axis, ddof, center, x, mode)


@public(COV, WINDOW_ARGS)
def move_cov(
    a: ArrayLike,
    b: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    ddof: int = 1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """The covariance in each moving window, over the pairs present.

    Example:
        >>> nbo.move_cov([1, 3, 5], [2, 6, 4], 2)
        array([nan,  4., -2.])
    """
    return call(COV, a, b, window, min_count, axis, ddof, center, x, mode)


@public(CORR, WINDOW_ARGS)
def move_corr(
    a: ArrayLike,
    b: ArrayLike,
    window: Window,
    min_count: int | None = None,
    axis: WindowAxis = -1,
    *,
    center: bool = False,
    x: ArrayLike | None = None,
    mode: Mode = None,
) -> Result:
    """Pearson's correlation in each moving window, over the pairs present.

    Example:
        >>> nbo.move_corr([1, 3, 5], [2, 6, 4], 2)
        array([nan,  1., -1.])
    """
    return call(CORR, a, b, window, min_count, axis, center, x, mode)
