"""Factorising and searching, on which `groupby`, `drop_duplicates` and `cut` are built.

pandas numbers keys in the order in which they first occur, and takes all NaNs for one key.
"""

from types import FunctionType

import numpy as np
import pandas as pd
from pandas.core import algorithms
from pandas.core.construction import extract_array

from numbaops._core.types import Argument
from numbaops.accel._answering import with_globals
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import arrow
from numbaops.accel._pandas.common import column, rehearsed, require, starts_unsorted

# If a column repeats in a smaller share of the rows, the other columns are read only in those.
_FEW_REPEATS = 0.25


def _unmasked(values: object, mask: np.ndarray | None) -> tuple[np.ndarray, int | None]:
    """The keys, and the unused integer that stands for the masked ones, if there are any."""
    keys = column(values, "iufmM" if mask is None else "iu")
    if mask is None or not mask.any():
        return keys, None
    gap = int(keys.max()) + 1
    require(gap <= np.iinfo(keys.dtype).max, "masked integers that reach their dtype's limit")
    return np.where(mask, gap, keys), gap


def _is_value(distinct: np.ndarray, gap: int | None) -> np.ndarray:
    return distinct == distinct if gap is None else distinct != gap


def factorize_array(
    values: np.ndarray,
    use_na_sentinel: bool,
    size_hint: int | None,
    na_value: object,
    mask: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The number of each value, and the distinct values."""
    require(na_value is None or values.dtype.kind in "mM", "a value that stands for gaps")
    require(use_na_sentinel or mask is None, "masked values as a key")
    keys, gap = _unmasked(values, mask)
    return rehearsed(factorize, keys, False, bool(use_na_sentinel), gap)


def factorize(
    values: np.ndarray, sort: bool, drop_gaps: bool = False, gap: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The same for a plain array. With `drop_gaps`, NaN and NaT or else `gap` get the number -1."""
    distinct, codes = public_function("unique")(values, return_inverse=True, sorted=sort)
    if drop_gaps and not (is_kept := _is_value(distinct, gap)).all():
        return np.where(is_kept, np.cumsum(is_kept) - 1, -1).take(codes), distinct[is_kept]
    return codes, distinct


def compress(group_index: np.ndarray, sort: bool) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of several keys that occur. -1 is none."""
    require(column(group_index).dtype == np.int64, f"dtype {group_index.dtype}")
    require(starts_unsorted(group_index), "sorted keys, for which pandas is as quick")
    return rehearsed(factorize, group_index, bool(sort), True, -1)


def unique(values: Argument, mask: np.ndarray | None) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """The distinct values, and their mask if there is one."""
    keys, gap = _unmasked(values, mask)
    distinct = rehearsed(_unique, keys)
    return distinct if mask is None else (distinct, ~_is_value(distinct, gap))


def _unique(values: np.ndarray) -> np.ndarray:
    return public_function("unique")(values, sorted=False)


def value_counts(
    values: np.ndarray, dropna: bool, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The distinct values, their counts, and the number of masked values that are counted."""
    keys, gap = _unmasked(extract_array(values), mask)
    require(dropna or gap is None, "masked values as a key")
    distinct, counts = rehearsed(_count, keys)
    is_kept = _is_value(distinct, gap) | (not dropna)
    return distinct[is_kept], counts[is_kept], 0


def _count(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return public_function("unique")(values, return_counts=True, sorted=False)


def duplicated(values: Argument, keep: str | bool, mask: np.ndarray | None) -> np.ndarray:
    """Whether each value repeats another, apart from the one of them to `keep`."""
    require(keep in ("first", "last") or keep is False, "an unknown keep")
    return rehearsed(_duplicated, _unmasked(values, mask)[0], keep)


def _duplicated(values: np.ndarray, keep: str | bool) -> np.ndarray:
    result, order = np.ones(len(values), bool), slice(None, None, -1 if keep == "last" else 1)
    _, firsts, *counts = public_function("unique")(
        values[order], return_index=True, return_counts=not keep, sorted=False
    )
    result[order][firsts if keep else firsts[counts[0] == 1]] = False
    return result


def find_repeats(original: FunctionType, **arguments: object) -> pd.Series:
    """Have a method that calls pandas' compiled `duplicated` call the one that is diverted."""
    return with_globals(original, duplicated=algorithms.duplicated)(**arguments)


def duplicated_rows(
    original: FunctionType, self: pd.DataFrame, subset: Argument, keep: str | bool
) -> pd.Series:
    """A row can repeat another only if its first number does, which an id seldom does."""
    require(keep in ("first", "last") or keep is False, "an unknown keep")
    if (first := _first_numbers(self, subset)) is not None:
        repeats = rehearsed(_duplicated, first, False)
        if len(rows := np.flatnonzero(repeats)) < _FEW_REPEATS * len(self):
            suspects = (self if subset is None else self[subset]).take(rows)
            repeats[rows] = find_repeats(original, self=suspects, keep=keep)
            return pd.Series(repeats, self.index, copy=False).__finalize__(self, "duplicated")
    return find_repeats(original, self=self, subset=subset, keep=keep)


def _first_numbers(table: pd.DataFrame, subset: Argument) -> np.ndarray | None:
    """The first column of plain numbers, if several columns are compared and all have names."""
    names = [*table.columns] if subset is None else subset
    if type(table) is pd.DataFrame and table.columns.is_unique and type(names) is list:
        for name in names if len(names) > 1 and {*map(type, names)} == {str} else ():
            if type(values := table[name]._values) is np.ndarray and values.dtype.char in "ilqfd":
                return values
    return None


def isin(comps: Argument, values: Argument) -> np.ndarray:
    """Whether each of `comps` is among `values`, if both have one dtype."""
    sought, keys = (extract_array(x, extract_numpy=True) for x in (comps, values))
    if arrow.is_text(sought):
        return arrow.isin(sought, keys)
    if type(keys) is list and {*map(type, keys)} == {int}:
        keys = np.array(keys, np.int64)
    sought, keys = column(sought, "iuf"), column(keys, "iuf")
    require(sought.dtype == keys.dtype or sought.dtype.kind == keys.dtype.kind == "i", "two dtypes")
    return rehearsed(_isin, sought, keys)


def _isin(sought: np.ndarray, keys: np.ndarray) -> np.ndarray:
    found = public_function("isin")(sought, keys)
    return found | np.isnan(sought) if (keys != keys).any() else found


def searchsorted(arr: Argument, value: Argument, side: str, sorter: object) -> np.ndarray:
    """Where many values belong among fewer edges, as in `cut` and `qcut`."""
    edges, sought = column(arr, "iuf"), column(extract_array(value, extract_numpy=True), "iuf")
    require(sorter is None and len(edges) <= len(sought), "sorter=, or more edges than values")
    require(edges.dtype == sought.dtype or edges.dtype.kind == "f", "two dtypes")
    require((edges[:-1] <= edges[1:]).all(), "edges that aren't sorted")
    return rehearsed(public_function("searchsorted"), edges, sought, side)


def times(original: FunctionType, arg: Argument, **options: object) -> pd.DatetimeIndex:
    """`to_datetime` of nanoseconds, each of which pandas would turn into an object and back."""
    counts = column(extract_array(arg, extract_numpy=True), "i")
    require(options["unit"] is None and options["format"] is None, "unit=, or format=")
    require(counts.dtype == np.int64 and not np.isnat(counts[:1].view("M8[ns]")), "unusual times")
    return original(counts.astype("M8[ns]"), **options)
