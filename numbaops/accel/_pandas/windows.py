"""`rolling`, `expanding` and `ewm`. pandas runs them column by column, and we on whole tables."""

import functools
import inspect
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.core.indexers import objects as indexers
from pandas.core.ops.common import get_op_result_name
from pandas.core.window.ewm import ExponentialMovingWindow
from pandas.core.window.rolling import BaseWindow

from numbaops._core.types import Argument
from numbaops.accel import _value_checks
from numbaops.accel._declining import Declined
from numbaops.accel._pandas import MOMENTS, window_statistics
from numbaops.accel._pandas.common import (
    INTERPOLATIONS,
    dtypes_of,
    rehearsed,
    require,
    without_infinities,
)
from numbaops.accel._pandas.window_statistics import Statistic

Table: TypeAlias = pd.Series | pd.DataFrame

_BY_COUNT = indexers.FixedWindowIndexer, indexers.ExpandingIndexer


def apply(
    self: BaseWindow,
    func: Callable[..., np.ndarray],
    name: str,
    numeric_only: bool,
    numba_args: tuple[object, ...],
    kwargs: dict[str, object],
) -> Table:
    """The answer to `BaseWindow._apply`, which serves every statistic of one table."""
    require(self.method == "single" and not numba_args, "method='table', or a function")
    require(not vars(self).get("axis"), "axis=1")
    require(name in MOMENTS or name not in ("skew", "kurt"), f"{name} before pandas 3.1")
    loop, options = _loop_of(func)
    self._validate_numeric_only(name, numeric_only)
    table = self._create_data(self._selected_obj, numeric_only)
    values = _as_rows(table.notna() if name == "count" else table)
    if isinstance(self, ExponentialMovingWindow):
        result = _exponential(self, values, name, options, func)
    else:
        own = name if name == "std" else loop.removeprefix("roll_").removesuffix("_c")
        result = _moving(self, (values,), own, options)
    if table.ndim == 1:
        return pd.Series(result[0], table.index, name=table.name, copy=False)
    return self._resolve_output(_as_frame(result, table), table)


def apply_pairwise(
    self: BaseWindow,
    target: Table,
    other: Table | None,
    pairwise: bool | None,
    func: Callable[..., object],
    numeric_only: bool,
) -> Table:
    """The answer to `cov` and `corr` of tables that need no aligning."""
    require(not isinstance(self, ExponentialMovingWindow), "an exponential covariance")
    require(not vars(self).get("axis"), "axis=1")
    if other is None or pairwise or numeric_only:
        raise Declined("all pairs of columns, or numeric_only=True")
    first, second = self._create_data(target), other
    if first.ndim < second.ndim:
        first, second = second, first
    arrays = _as_rows(first), _as_rows(second)
    require(first.index.identical(second.index), "tables that need aligning")
    if second.ndim == 2:
        columns = first.columns
        require(columns.identical(second.columns) and columns.is_unique, "other columns")
    # pandas adds each table to zero times the other, which narrow or masked dtypes would feel.
    require(dtypes_of(first, second) == {np.dtype(float)}, "a dtype other than float64")
    options = {"ddof": inspect.getclosurevars(func).nonlocals.get("ddof", 0)}
    # With too few values for a larger ddof, versions of pandas differ.
    require(options["ddof"] in (0, 1), "an unusual ddof")
    result = _moving(self, arrays, func.__name__.removesuffix("_func"), options)
    if first.ndim == 1:
        return pd.Series(result[0], first.index, name=get_op_result_name(first, second), copy=False)
    return _as_frame(result, first)


def _loop_of(func: Callable[..., object]) -> tuple[str, dict[str, Argument]]:
    """The name of the compiled loop that pandas would run, and the options that it has bound."""
    if isinstance(func, functools.partial):
        return _loop_of(func.func)[0], func.keywords
    if inspect.isfunction(func) and func.__name__ in ("zsqrt_func", "var_func"):
        closed = dict(inspect.getclosurevars(func).nonlocals)
        loop, options = _loop_of(closed.pop("window_func", None) or closed.pop("wfunc"))
        return loop, options | closed
    require(func.__module__ == "pandas._libs.window.aggregations", "a function, or engine='numba'")
    return func.__name__, {}


def _as_rows(table: Table) -> np.ndarray:
    """The values as float64, with a row for each column, and NaN for masked values and nulls."""
    require(type(table) in (pd.Series, pd.DataFrame), f"a {type(table).__name__}")
    require(table.size, "no values")
    dtypes = dtypes_of(table)
    for dtype in dtypes:
        require(dtype.kind in "biuf" and not isinstance(dtype, pd.SparseDtype), f"dtype {dtype}")
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return np.atleast_2d(table.to_numpy(np.float64).T)
    return np.atleast_2d(table.to_numpy(np.float64, na_value=np.nan).T)


def _as_frame(rows: np.ndarray, like: pd.DataFrame) -> pd.DataFrame:
    columns = like.columns.take(np.arange(len(rows)))
    return pd.DataFrame(np.ascontiguousarray(rows).T, like.index, columns, copy=False)


def _moving(
    self: BaseWindow, arrays: tuple[np.ndarray, ...], name: str, options: dict[str, Argument]
) -> np.ndarray:
    require(name in window_statistics.NAMES, f"{name} in windows")
    require(self.step in (None, 1), "step=")
    options, indexer, length = dict(options), self._get_window_indexer(), arrays[0].shape[1]
    require(options.pop("method", "average") == "average", "ranks by another method than average")
    fewest = indexer.window_size if self.min_periods is None else self.min_periods
    statistic = Statistic(name, fewest, **options)
    require(type(statistic.ddof) is int and statistic.ddof >= 0, "an unusual ddof")
    require(type(statistic.quantile) is float and 0 < statistic.quantile < 1, "an unusual quantile")
    require(statistic.interpolation in INTERPOLATIONS, "an unknown interpolation")

    if type(indexer) is indexers.ExpandingIndexer:
        return rehearsed(window_statistics.by_count, arrays, tuple(statistic), length, False)
    if type(indexer) is indexers.FixedWindowIndexer and self.closed in (None, "right"):
        require(indexer.window_size > 0, "empty windows")
        require(not (self.center and name == "rank"), "ranks in windows that end elsewhere")
        size, center = int(indexer.window_size), bool(self.center)
        return rehearsed(window_statistics.by_count, arrays, tuple(statistic), size, center)
    # The program's own indexer may count its calls, or answer differently each time.
    require(not isinstance(self.window, indexers.BaseIndexer), "a custom indexer")
    bounds = _bounds(indexer, length, fewest, self.center, self.closed)
    return window_statistics.by_bounds(arrays, statistic, *bounds)


def _bounds(indexer: indexers.BaseIndexer, length: int, *options: object) -> list[np.ndarray]:
    """The starts and stops. Windows by count need no loop over the groups, as pandas has."""
    if not _is_by_group(indexer) or indexer.window_indexer not in _BY_COUNT:
        return indexer.get_window_bounds(length, *options)
    sizes = _group_sizes(indexer)
    ends = np.cumsum(sizes)
    require(ends[-1] == length, "a table with other rows than the groups")
    limits = np.repeat(ends - sizes, sizes), np.repeat(ends, sizes)
    ungrouped = indexer.window_indexer(window_size=indexer.window_size)
    return [bound.clip(*limits) for bound in ungrouped.get_window_bounds(length, *options)]


def _is_by_group(indexer: indexers.BaseIndexer) -> bool:
    """The name of that class differs between versions."""
    return hasattr(indexer, "groupby_indices")


def _group_sizes(indexer: indexers.BaseIndexer) -> np.ndarray:
    """pandas has sorted the rows by group."""
    sizes = np.array([len(members) for members in indexer.groupby_indices.values()])
    require(sizes.all(), "an empty group")
    return sizes


def _exponential(
    self: BaseWindow,
    values: np.ndarray,
    name: str,
    given: dict[str, Argument],
    func: Callable[..., np.ndarray],
) -> np.ndarray:
    require(self.times is None and not given.get("bias"), "times=, or bias=True")
    options = {"alpha": 1 / (1 + given["com"]), "min_count": self.min_periods}
    if name != "sum":
        options["adjust"] = bool(given["adjust"])
    groups, indexer, sizes = None, self._get_window_indexer(), np.array(values.shape[1:])
    if _is_by_group(indexer):
        sizes = _group_sizes(indexer)
        groups = np.repeat(np.arange(len(sizes)), sizes)
    values = without_infinities(values)
    require(not (given["ignore_na"] and _value_checks.has_nan(values)), "gaps with ignore_na=True")
    if name == "mean" and given["com"] == 1 and not given["adjust"]:
        # Some versions of pandas have another formula for just this case.
        require(not _value_checks.has_nan(values), "gaps with alpha=0.5 and adjust=False")
    result = rehearsed(window_statistics.exponential, values, name, options, groups)
    if name == "var" and self.min_periods < 2:
        # In the gaps after a single value, the rounding of pandas' weights decides on NaN or 0.
        gaps, stops = np.isnan(values), np.cumsum(sizes)
        is_affected = (np.isnan(result[:, :-1]) & (gaps[:, :-1] < gaps[:, 1:])).any(axis=1)
        for row in np.flatnonzero(is_affected):
            result[row] = func(values[row], stops - sizes, stops, self.min_periods)
    return result
