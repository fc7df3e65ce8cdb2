"""A group-by's aggregations and transforms, by the group numbers that pandas has made.

The number -1 is no group.
"""

import copy
import functools
from collections.abc import Callable
from types import FunctionType

import numpy as np
import pandas as pd
from pandas.core.groupby import GroupBy
from pandas.core.groupby.ops import WrappedCythonOp

from numbaops._core.types import Argument
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import MOMENTS, VERSION, common
from numbaops.accel._pandas.common import plain, rehearsed, require
from numbaops.accel._pandas.reductions import RANK_METHODS, RENAMED, opposite

# From this length on, quantiles are found quicker one column at a time than in batches of groups.
_LONG_COLUMN = 20_000


def operate(
    original: FunctionType,
    self: WrappedCythonOp,
    values: np.ndarray,
    kwargs: dict[str, Argument],
    **arguments: Argument,
) -> np.ndarray:
    """The answer for a block of columns. pandas converts it and the result, around our loop."""
    how, mask = self.how, arguments["mask"]
    plain(values, "biuf")
    require(how in _LOOPS, f"{how} by group")
    require(kwargs.get("skipna", True), "skipna=False")
    # These methods pass any keyword on to the loop, which refuses it.
    require(how not in MOMENTS or {*kwargs} <= {"skipna"}, "an unknown option")
    require(arguments["ngroups"], "no groups")
    if how not in ("rank", "median"):
        require(mask is None or not mask.any(), "masked values, for which pandas is as quick")
    own = copy.copy(self)
    own._get_cython_function = lambda *signature: functools.partial(_LOOPS[how], how)
    return original(own, values, **arguments, **kwargs)


def _as_rows(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """A row for each column, with NaN for the masked values."""
    if mask is None:
        return values.T
    if values.dtype.kind == "f":
        require(not (np.isnan(values) > mask).any(), "NaNs that aren't masked")
    if not mask.any():
        return values.T
    if values.dtype.kind != "f":
        require(max(-int(values.min()), int(values.max())) < 2**53, "huge masked integers")
    return np.where(mask, np.nan, values).T


def _reduce_by(
    rows: np.ndarray, codes: np.ndarray, function: str, **options: Argument
) -> tuple[np.ndarray, np.ndarray]:
    """The results for each row, and the codes that occur. Asking for all groups would be slower."""
    reduce_by = public_function("reduce_by")
    if len(rows) == 1:
        result, groups = reduce_by(rows[0], codes, function, **options)
        return result[..., None, :], groups
    if function not in ("nanmedian", "nanquantile") or len(codes) < _LONG_COLUMN:
        return reduce_by(rows, codes, function, 1, **options)
    labels = public_function("Labels")(codes)
    results = [reduce_by(row, labels, function, **options).values for row in rows]
    return np.stack(results, -2), labels.groups


def _aggregate_into(
    how: str,
    out: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    mask: np.ndarray | None,
    result_mask: np.ndarray | None,
    min_count: int = 0,
    ddof: int = 1,
    initial: object = 0,
    **unused: object,
) -> None:
    """Stands for pandas' loops, such as `group_mean`. They fill a row of `out` for each group."""
    require(type(ddof) is int and ddof >= 0 and initial == 0, "an unusual ddof, or initial=")
    require(out.dtype.kind == "f" or min_count <= 1, "min_count= with integers")
    fewest = max(min_count, 0) if out.dtype.kind == "f" else 0
    result, groups = rehearsed(_aggregate, _as_rows(values, mask), labels, how, fewest, ddof)
    if len(groups) == len(out) and groups[0] == 0:
        out[...], counts[...] = result.T, 1
    else:
        # pandas asks of the counts only whether a group has members.
        is_group = groups >= 0
        out[...] = 0 if out.dtype.kind != "f" or (how == "sum" and not fewest) else np.nan
        out[groups[is_group]], counts[groups[is_group]] = result.T[is_group], 1
    if result_mask is not None:
        # The moments of equal values are NaN, and not masked.
        require(how not in MOMENTS or not np.isnan(out).any(), "groups without a result")
        is_empty = (counts == 0) & (how != "sum" or min_count > 0)
        result_mask[...] = np.isnan(out) | is_empty[:, None]


def _aggregate(
    rows: np.ndarray, codes: np.ndarray, how: str, min_count: int, ddof: int
) -> tuple[np.ndarray, np.ndarray]:
    function, implied = RENAMED.get(f"nan{how}", (f"nan{how}", {}))
    options = {"ddof": ddof} if how in ("var", "std") else {}
    if min_count:
        options["min_count"] = min_count
    result, groups = _reduce_by(rows, codes, function, **options, **implied)
    if how in ("min", "max", "median") and not result.all():
        common.require_one_zero(rows)
    if how not in ("min", "max") and rows.dtype.kind == "f":
        common.require_moderate(rows, None if how in MOMENTS else result)
    return result, groups


def _locate_into(
    how: str,
    out: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    mask: np.ndarray | None,
    **unused: object,
) -> None:
    """Stands for `group_idxmin_idxmax`."""
    rows = _as_rows(values, mask)
    places, groups = rehearsed(_reduce_by, rows, labels, how.replace("idx", "nanarg"))
    places = places[:, int(groups[0] < 0) :]
    require(places.shape[1] == len(out), "an empty group")
    require(np.isfinite(np.take_along_axis(rows, places, 1)).all(), "infinities")
    out[...] = places.T


def _rank_into(
    how: str,
    out: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    mask: np.ndarray | None,
    ties_method: str,
    ascending: bool,
    pct: bool,
    na_option: str,
    **unused: object,
) -> None:
    """Stands for `group_rank`."""
    require(na_option == "keep", "na_option=")
    options = RANK_METHODS[ties_method], bool(ascending), bool(pct)
    out[...] = rehearsed(_ranks, _as_rows(values, mask), labels, *options).T


def _ranks(
    rows: np.ndarray, codes: np.ndarray, method: str, ascending: bool, pct: bool
) -> np.ndarray:
    labels = public_function("Labels")(codes)
    ranked = rows if ascending else opposite(rows)
    ranks = public_function("scan_by")(ranked, labels, "rank", 1, method=method)
    if pct:
        divisors = public_function("reduce_by")(
            ranks, labels, "nanmax" if method == "dense" else "nancount", 1
        )
        ranks /= labels.expand(divisors.values, 1)
    if labels.groups[0] < 0:
        ranks[:, codes < 0] = np.nan
    return ranks


_AGGREGATIONS = "sum", "mean", "var", "std", "median", "min", "max", *MOMENTS
_LOOPS: dict[str, Callable[..., None]] = dict.fromkeys(_AGGREGATIONS, _aggregate_into)
_LOOPS.update(idxmin=_locate_into, idxmax=_locate_into, rank=_rank_into)


def quantile(
    self: GroupBy, q: Argument, interpolation: str, numeric_only: bool
) -> pd.Series | pd.DataFrame:
    """The answer to `GroupBy.quantile`, for which pandas would sort the table by group."""
    require(not vars(self).get("axis"), "axis=1")
    # pandas has its own rule for the nearest of two equally near values.
    require(interpolation in ("linear", "lower", "higher", "midpoint"), "this interpolation")
    qs = np.asarray(q, np.float64)
    require(pd.api.types.is_scalar(q) or (qs.ndim == 1 and qs.size), "an unusual quantile")
    table = self._get_data_to_aggregate(numeric_only=numeric_only, name="quantile")
    require(table.blocks, "no values")
    for block in table.blocks:
        # pandas converts a quantile that is one of the integers back to them.
        plain(block.values, "iuf" if interpolation in ("linear", "midpoint") else "f")
    codes = self._grouper.group_info[0] if VERSION == "2.3" else self._grouper.ids
    count = self._grouper.ngroups
    require(count, "no groups")

    def of_block(values: np.ndarray) -> np.ndarray:
        rows = np.atleast_2d(values).astype(np.float64, copy=False)
        result, groups = rehearsed(_quantiles, rows, codes, qs.ravel(), interpolation)
        # The last place takes the result of the rows without a group.
        every = np.full((len(rows), count + 1, qs.size), np.nan)
        every[:, groups] = result.transpose(1, 2, 0)
        return np.ascontiguousarray(every[:, :count]).reshape(*values.shape[:-1], -1)

    result = self._wrap_agged_manager(table.grouped_reduce(of_block))
    return self._wrap_aggregated_output(result, qs=qs if qs.ndim else None)


def _quantiles(
    rows: np.ndarray, codes: np.ndarray, qs: np.ndarray, method: str
) -> tuple[np.ndarray, np.ndarray]:
    common.require_moderate(rows)
    result, groups = _reduce_by(rows, codes, "nanquantile", q=qs, method=method)
    if not result.all():
        common.require_one_zero(rows)
    return result, groups
