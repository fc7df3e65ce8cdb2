"""pandas' window statistics of float64 arrays that have a row for each column of a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._calls.windows import reducers
from numbaops._calls.windows.grid import Grid, grid_of
from numbaops._calls.windows.moving import reduce_windows
from numbaops._calls.windows.timeline import Timeline
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.quantiles import MEDIAN, Method
from numbaops._core.reducers import fits
from numbaops._core.window_bounds import Bounds, Interval
from numbaops._core.windows import OrderStatistic
from numbaops._fusion.statement import Tree
from numbaops.accel._answering import fused
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas.common import require, require_one_zero, without_infinities

_REDUCERS = {
    "count": reducers.count,
    "sum": reducers.total(mean=False),
    "mean": reducers.total(mean=True),
    "var": reducers.variance(root=False),
    "std": reducers.variance(root=True),
    "skew": reducers.moment(3),
    "kurt": reducers.moment(4),
    "min": reducers.extreme(largest=False),
    "max": reducers.extreme(largest=True),
    "cov": reducers.paired(fits.Covariance),
    "corr": reducers.paired(fits.Correlation),
}
NAMES = {*_REDUCERS, "median", "quantile", "rank"}


class Statistic(NamedTuple):
    """One of `NAMES`, and the options that it takes."""

    name: str
    min_periods: int
    ddof: int = 0
    quantile: float = 0.5
    interpolation: str = "linear"
    ascending: bool = True
    percentile: bool = False


@dataclass(frozen=True)
class _GivenWindows(Timeline):
    """Windows whose bounds pandas has found. So `x` serves only for its length."""

    given: Bounds

    def bounds(self, backend: Backend) -> Iterator[tuple[Bounds, int]]:
        yield self.given, self.size


def by_count(
    arrays: tuple[np.ndarray, ...], statistic: tuple[object, ...], size: int, center: bool
) -> np.ndarray:
    """The statistic of windows of `size` places."""
    return _compute(
        arrays, Statistic._make(statistic), grid_of(arrays[0].shape, size, 1, center, None)
    )


def by_bounds(
    arrays: tuple[np.ndarray, ...], statistic: Statistic, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """The statistic of the windows from each start up to each stop."""
    length = arrays[0].shape[1]
    require(starts.shape == stops.shape == (length,), "a window for only some of the rows")
    ascend = (starts[:-1] <= starts[1:]).all() and (stops[:-1] <= stops[1:]).all()
    is_inside = starts[0] >= 0 and stops[-1] <= length and (starts <= stops).all()
    require(ascend and is_inside, "windows that move backwards")
    if statistic.name == "rank":
        require((stops == np.arange(1, length + 1)).all(), "ranks in windows that end elsewhere")
    bounds = Bounds(0, starts[None], stops[None])
    return _compute(arrays, statistic, _GivenWindows(bounds.starts, 1, Interval(0, 0), bounds))


def exponential(
    values: np.ndarray, name: str, options: dict[str, object], groups: np.ndarray | None
) -> np.ndarray:
    """An exponentially weighted statistic, which starts afresh in each group if there are any."""
    function = f"move_exp_nan{name}"
    if groups is None:
        return public_function(function)(values, **options)
    return public_function("scan_by")(values, groups, function, 1, **options)


def _compute(
    arrays: tuple[np.ndarray, ...], statistic: Statistic, windows: Grid | Timeline
) -> np.ndarray:
    name, arrays = statistic.name, tuple(map(without_infinities, arrays))
    # The sum of a window without values is 0 if `min_periods` allows it.
    fewest = max(statistic.min_periods, name != "sum")
    if name in ("min", "max", "median", "quantile"):
        require_one_zero(arrays[0])
    if name in _REDUCERS:
        return _reduce(name, arrays, windows, fewest, statistic.ddof)
    method = {"median": MEDIAN, "quantile": Method(statistic.interpolation), "rank": None}[name]
    order = OrderStatistic(method, FLOAT64)
    result = windows.order(cpu, arrays[0], order, statistic.quantile, fewest)
    if name == "rank":
        return _rescaled_ranks(result, _reduce("count", arrays, windows, 0, 0), statistic)
    return result


def _reduce(
    name: str, arrays: tuple[np.ndarray, ...], windows: Grid | Timeline, fewest: int, ddof: int
) -> np.ndarray:
    fold = _REDUCERS[name]((FLOAT64,) * len(arrays), FLOAT64, windows.size)
    return reduce_windows(cpu, fold, arrays, (fewest, ddof), windows)[0]


def _rescaled_ranks(ranks: np.ndarray, counts: np.ndarray, statistic: Statistic) -> np.ndarray:
    """Turn ranks from -1 to 1 into pandas' ranks from 1. Twice such a rank is a whole number."""
    rank, count, one, two = range(4)
    steps = (np.subtract, count, one) if statistic.ascending else (np.subtract, one, count)
    twice = np.add, (np.rint, (np.multiply, rank, steps)), (np.add, count, one)
    tree: Tree = np.divide, twice, two
    return fused((np.divide, tree, count) if statistic.percentile else tree, ranks, counts, 1, 2)
