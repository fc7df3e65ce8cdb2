"""A group-by's aggregations and transforms, by the group numbers that pandas has made."""

import numpy as np
from pandas.core.groupby.ops import WrappedCythonOp

from numbaops._core.types import Argument
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import common
from numbaops.accel._pandas.common import plain, rehearsed, require
from numbaops.accel._pandas.reductions import RANK_METHODS, opposite

_AGGREGATIONS = ("sum", "mean", "var", "std", "median", "min", "max")
# With fewer groups pandas' running results stay in the cache, and its loops are as quick as ours.
FEWEST_GROUPS = 10_000


def operate(
    self: WrappedCythonOp,
    values: np.ndarray,
    min_count: int,
    ngroups: int,
    comp_ids: np.ndarray,
    mask: np.ndarray | None,
    result_mask: np.ndarray | None,
    initial: object,
    kwargs: dict[str, Argument],
) -> np.ndarray:
    """The answer for a block that has a row for each column. The number -1 is no group."""
    how, options = self.how, dict(kwargs)
    require(options.pop("skipna", True), "skipna=False")
    require(ngroups, "no groups")
    if how == "rank":
        require(options["na_option"] == "keep", "na_option=")
        # pandas ranks integers as floats if some rows have no group.
        plain(values, "f" if self.has_dropped_na else "iuf", mask)
        method, ascending = RANK_METHODS[options["ties_method"]], bool(options["ascending"])
        result = rehearsed(_ranks, values, comp_ids, method, ascending, bool(options["pct"]))
    else:
        require(how in _AGGREGATIONS, f"{how} by group")
        if how == "median":
            require(len(values) > 1, "a single column, for which pandas is as quick")
        else:
            require(ngroups >= FEWEST_GROUPS, "few groups, for which pandas is as quick")
        plain(values, "iuf" if how in ("mean", "var", "std", "median") else "f", mask)
        require(type(ddof := options.get("ddof", 0)) is int and ddof >= 0, "an unusual ddof")
        require(how != "sum" or initial == 0, "initial=")
        result = rehearsed(_aggregate, values, comp_ids, ngroups, how, max(min_count, 0), ddof)
    # pandas keeps each group's or row's results together in memory.
    return np.asfortranarray(result)


def _aggregate(
    values: np.ndarray, codes: np.ndarray, count: int, how: str, min_count: int, ddof: int
) -> np.ndarray:
    options: dict[str, Argument] = {"ddof": ddof} if how in ("var", "std") else {}
    if min_count:
        options["min_count"] = min_count
    # Without `groups=`, codes that fill a range are used as they are.
    result, groups = public_function("reduce_by")(values, codes, f"nan{how}", 1, **options)
    if how in ("min", "max", "median") and not result.all():
        common.require_one_zero(values)
    if how not in ("min", "max"):
        common.require_moderate(values, result)
    if len(groups) == count and groups[0] == 0:
        return result
    # The last place takes the result of the rows without a group.
    empty = 0 if how == "sum" and not min_count else np.nan
    every = np.full((len(result), count + 1), empty, result.dtype)
    every[:, groups] = result
    return every[:, :count]


def _ranks(
    values: np.ndarray, codes: np.ndarray, method: str, ascending: bool, pct: bool
) -> np.ndarray:
    labels = public_function("Labels")(codes)
    ranked = values if ascending else opposite(values)
    ranks = np.asarray(
        public_function("scan_by")(ranked, labels, "rank", 1, method=method), np.float64
    )
    if pct:
        divisors = public_function("reduce_by")(
            ranks, labels, "nanmax" if method == "dense" else "nancount", 1
        )
        ranks /= labels.expand(divisors.values, 1)
    if labels.groups[0] < 0:
        ranks[:, codes < 0] = np.nan
    return ranks
