"""Factorising, searching and sorting, on which `groupby`, `merge` and `sort_values` are built.

pandas numbers keys in the order in which they first occur, and takes all NaNs for one key.
"""

from collections.abc import Callable, Sequence, Sized
from types import FunctionType, SimpleNamespace

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype
from pandas.core.construction import extract_array

from numbaops._core.types import Argument
from numbaops.accel import _value_checks
from numbaops.accel._answering import with_globals
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import text
from numbaops.accel._pandas.common import plain, rehearsed, require, with_loops

_KINDS = "iufmM"
# One part in so many is searched for ties first, which spares most tied data a full sort.
_SAMPLED_PART = 64


def factorize_array(
    values: np.ndarray,
    use_na_sentinel: bool,
    size_hint: int | None,
    na_value: object,
    mask: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The number of each value, and the distinct values."""
    require(na_value is None or values.dtype.kind in "mM", "a value that stands for gaps")
    return rehearsed(factorize, _column(values, mask), bool(use_na_sentinel))


def factorize(values: np.ndarray, drop_gaps: bool) -> tuple[np.ndarray, np.ndarray]:
    """The same for a plain array. With `drop_gaps`, NaN and NaT get the number -1."""
    distinct, codes = public_function("unique")(values, return_inverse=True, sorted=False)
    is_kept = distinct == distinct
    if drop_gaps and not is_kept.all():
        return np.where(is_kept, np.cumsum(is_kept) - 1, -1).take(codes), distinct[is_kept]
    return codes, distinct


def unique(values: Argument, mask: np.ndarray | None) -> np.ndarray:
    """The distinct values."""
    return rehearsed(_unique, _column(values, mask))


def _unique(values: np.ndarray) -> np.ndarray:
    return public_function("unique")(values, sorted=False)


def value_counts(
    values: np.ndarray, dropna: bool, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The distinct values, their counts, and the number of masked values."""
    distinct, counts = rehearsed(_count, _column(extract_array(values), mask))
    is_kept = (distinct == distinct) | (not dropna)
    return distinct[is_kept], counts[is_kept], 0


def _count(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return public_function("unique")(values, return_counts=True, sorted=False)


def duplicated(values: Argument, keep: str | bool, mask: np.ndarray | None) -> np.ndarray:
    """Whether each value repeats another, apart from the one of them to `keep`."""
    require(keep in ("first", "last") or keep is False, "an unknown keep")
    return rehearsed(_duplicated, _column(values, mask), keep)


def _duplicated(values: np.ndarray, keep: str | bool) -> np.ndarray:
    result, order = np.ones(len(values), bool), slice(None, None, -1 if keep == "last" else 1)
    _, firsts, *counts = public_function("unique")(
        values[order], return_index=True, return_counts=not keep, sorted=False
    )
    result[order][firsts if keep else firsts[counts[0] == 1]] = False
    return result


def duplicated_rows(
    original: FunctionType, self: pd.DataFrame, subset: Argument, keep: str | bool
) -> pd.Series:
    """The answer to `DataFrame.duplicated`. pandas hands a single column to `duplicated`."""
    require(type(self) is pd.DataFrame, f"a {type(self).__name__}")
    columns = self.columns if subset is None else subset
    require(isinstance(columns, list | pd.Index) and len(columns) > 1, "a single column")
    for dtype in self[columns].dtypes:
        require(not is_object_dtype(dtype), "dtype object")
    own = with_globals(
        original,
        algorithms=SimpleNamespace(factorize=_number_column),
        duplicated=lambda numbers, keep: duplicated(numbers, keep, None),
    )
    return own(self, subset, keep)


def _number_column(values: Argument, size_hint: int) -> tuple[np.ndarray, Sized]:
    """The number of each value, and something as long as the distinct values."""
    if text.is_text(values):
        return text.number(values, sort=False)
    if type(values) is np.ndarray and values.dtype.kind in "iuf":
        return rehearsed(factorize, _column(values), True)
    return pd.factorize(values, size_hint=size_hint)


def isin(comps: Argument, values: Argument) -> np.ndarray:
    """Whether each of `comps` is among `values`, if both have one dtype."""
    if type(values) is list and {*map(type, values)} == {int}:
        values = np.array(values)
    sought = _column(extract_array(comps, extract_numpy=True), kinds="iuf")
    keys = _column(extract_array(values, extract_numpy=True), kinds="iuf")
    require(sought.dtype == keys.dtype or sought.dtype.kind == keys.dtype.kind == "i", "two dtypes")
    return rehearsed(_isin, sought, keys)


def _isin(sought: np.ndarray, keys: np.ndarray) -> np.ndarray:
    found = public_function("isin")(sought, keys)
    return found | np.isnan(sought) if (keys != keys).any() else found


def factorize_keys(
    lk: Argument, rk: Argument, sort: bool, how: str | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The numbers of a merge's keys and their count, or else the rows that match and -1."""
    require(lk.dtype == rk.dtype and not sort, "two dtypes, or a sorted merge")
    if text.is_text(lk):
        return text.join_keys(lk, rk)
    left, right = _column(lk, kinds="iu"), _column(rk, kinds="iu")
    return rehearsed(_join_keys, left, right, how in ("inner", "left") and how)


def _join_keys(
    left: np.ndarray, right: np.ndarray, how: str | bool
) -> tuple[np.ndarray, np.ndarray, int]:
    if not how:
        codes, distinct = factorize(np.concatenate([left, right]), False)
        return codes[: len(left)], codes[len(left) :], len(distinct)
    # In these joins pandas numbers the right keys first, and looks the left up if none repeats.
    if len(_unique(right)) < len(right):
        right_codes, left_codes, count = _join_keys(right, left, False)
        return left_codes, right_codes, count
    matches = public_function("index_in")(left, right)
    if how == "left":
        return np.arange(len(left)), matches, -1
    rows = np.flatnonzero(matches >= 0)
    return rows, matches[rows], -1


def argsort(
    items: Argument,
    kind: str,
    ascending: bool,
    na_position: str,
    key: Callable[..., object] | None,
    mask: np.ndarray | None,
) -> np.ndarray:
    """The order of one column. An unstable sort is answered only if there are no ties."""
    require(key is None and na_position in ("first", "last"), "key=")
    if text.is_text(column := extract_array(items)):
        # Arrow's sort is stable whatever the kind.
        codes, firsts = text.number(column, sort=True)
        places = codes if ascending else len(firsts) - 1 - codes
        places[codes < 0] = -1 if na_position == "first" else len(firsts)
        return rehearsed(_argsort, places, True, True, na_position)
    require(kind in ("stable", "mergesort", "quicksort"), f"kind={kind!r}")
    values = _column(column, mask)
    return rehearsed(_argsort, values, kind != "quicksort", bool(ascending), na_position)


def _argsort(values: np.ndarray, is_stable: bool, ascending: bool, na_position: str) -> np.ndarray:
    if not is_stable:
        for part in values[::_SAMPLED_PART], values:
            ordered = np.sort(part)
            require(not (ordered[1:] == ordered[:-1]).any(), "NumPy's order of ties")
    order = public_function("argsort")(values, stable=True, descending=not ascending)
    if na_position == "first" and _value_checks.has_nan(values):
        return np.roll(order, np.count_nonzero(values != values))
    return order


def lexsort_indexer(
    original: FunctionType,
    keys: Sequence[Argument],
    orders: Sequence[bool] | bool | None,
    na_position: str,
    key: Callable[..., object] | None,
    codes_given: bool,
) -> np.ndarray:
    """The order of several columns."""
    require(key is None, "key=")
    columns = keys if codes_given else [_sort_key(column) for column in keys]
    own = with_loops(
        original, "np", lexsort=lambda labels: rehearsed(public_function("lexsort"), labels)
    )
    return own(columns, orders, na_position, None, codes_given)


def _sort_key(column: Argument) -> Argument:
    """A column with the same order, which spares pandas the factorising of text and times."""
    values = extract_array(column, extract_numpy=True)
    if text.is_text(values):
        codes, firsts = text.number(values, sort=True)
        return pd.Categorical.from_codes(codes, range(len(firsts))) if values._hasna else codes
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        values = pd.array(values, copy=False)
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return column if values._hasna else values.asi8
    # Comparing objects may run the program's own code.
    require(not is_object_dtype(values.dtype), "dtype object")
    return column


def _column(values: object, mask: object = None, kinds: str = _KINDS) -> np.ndarray:
    array = plain(values, kinds, mask)
    require(array.ndim == 1, "several axes")
    return array
