"""Matching the keys of two tables."""

import numpy as np
import pandas as pd
from pandas._libs.lib import is_range_indexer
from pandas.core.reshape import merge

from numbaops._core.types import Argument
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import arrow, keys
from numbaops.accel._pandas.common import column, rehearsed, require, starts_unsorted

# The numbers of both tables' keys and their count, or else the rows that match and -1.
_Matched = tuple[np.ndarray, np.ndarray, int]


def join(
    left_keys: list[Argument], right_keys: list[Argument], sort: bool, how: str
) -> tuple[np.ndarray | None, ...]:
    """The rows that match. pandas would turn text into objects just to see that it isn't sorted."""
    both = *left_keys, *right_keys
    require(len(both) == 2 and all(map(arrow.is_text, both)), "not one key of Arrow's strings")
    require(any(map(starts_unsorted, both)), "sorted keys")
    found = merge.get_join_indexers_non_unique(*both, sort, how)
    # None stands for all rows in their order.
    pairs = zip(found, both, strict=True)
    return tuple(None if is_range_indexer(rows, len(key)) else rows for rows, key in pairs)


def factorize_keys(lk: Argument, rk: Argument, sort: bool, how: str | None = None) -> _Matched:
    """The answer to `_factorize_keys`. Only a caller that gives `how` can take rows that match."""
    require(lk.dtype == rk.dtype, "two dtypes")
    lookup = how if how in ("inner", "left") and not sort else None
    if arrow.is_text(lk) and arrow.is_text(rk):
        return _match_text(lk, rk, bool(sort), lookup)
    return rehearsed(_match_integers, _as_integers(lk), _as_integers(rk), bool(sort), lookup)


def _as_integers(values: Argument) -> np.ndarray:
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return column(values.asi8)
    if isinstance(values, pd.arrays.IntegerArray) and not values._hasna:
        return column(values._data)
    return column(values, "iu")


def _match_integers(
    left: np.ndarray, right: np.ndarray, sort: bool, lookup: str | None
) -> _Matched:
    if not lookup:
        codes, distinct = keys.factorize(np.concatenate([left, right]), sort)
        return codes[: len(left)], codes[len(left) :], len(distinct)
    if len(public_function("unique")(right, sorted=False)) == len(right):
        return _looked_up(public_function("index_in")(left, right), lookup)
    # In these joins pandas numbers the right keys first, and the order of the rows can show that.
    right_codes, left_codes, count = _match_integers(right, left, False, None)
    return left_codes, right_codes, count


def _match_text(left: Argument, right: Argument, sort: bool, lookup: str | None) -> _Matched:
    if lookup and len(right) <= len(left) and not right._hasna:
        matches, own = arrow.match(left, right)
        if is_range_indexer(own, len(right)):
            return _looked_up(matches, lookup)
    both = left._concat_same_type([left, right])
    codes, firsts = arrow.number(both, sort=sort)
    # Nulls match each other, and come last.
    if both._hasna:
        codes[codes < 0] = len(firsts)
    return codes[: len(left)], codes[len(left) :], len(firsts) + both._hasna


def _looked_up(matches: np.ndarray, how: str) -> _Matched:
    """The rows of a join, from the only right row that each left row matches, or -1."""
    if how == "left":
        return np.arange(len(matches)), matches, -1
    rows = np.flatnonzero(matches >= 0)
    return rows, matches[rows], -1
