"""The order of rows, by one column or by several."""

from collections.abc import Callable, Sequence
from types import FunctionType

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype
from pandas.core.construction import extract_array

from numbaops._core.types import Argument
from numbaops._cpu.compile.jit import NotCompiled
from numbaops.accel import _value_checks
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import arrow
from numbaops.accel._pandas.common import column, rehearsed, require, with_loops

# One part in so many is searched for ties first, which spares most tied data a full sort.
_SAMPLED_PART = 64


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
    if arrow.is_text(values := extract_array(items)):
        # Arrow's sort is stable whatever the kind.
        codes, firsts = arrow.number(values, sort=True)
        places = codes if ascending else len(firsts) - 1 - codes
        places[codes < 0] = -1 if na_position == "first" else len(firsts)
        return rehearsed(_argsort, places, True, True, na_position)
    require(kind in ("stable", "mergesort", "quicksort"), f"kind={kind!r}")
    values, options = column(values), (kind != "quicksort", bool(ascending), na_position)
    if mask is None:
        return rehearsed(_argsort, values, *options)
    present = values[~mask] if (is_masked := mask.any()) else values
    require(not rehearsed(_value_checks.has_nan, present), "NaNs that aren't masked")
    order = rehearsed(_argsort, present, *options)
    if not is_masked:
        return order
    parts = np.flatnonzero(~mask)[order], np.flatnonzero(mask)
    return np.concatenate(parts if na_position == "last" else parts[::-1])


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
    columns = keys if codes_given else [*map(_sort_key, keys)]
    own = with_loops(original, "np", lexsort=_lexsort)
    return own(columns, orders, na_position, None, codes_given)


def _lexsort(labels: list[np.ndarray]) -> np.ndarray:
    """Declining here would have pandas factorise the columns a second time."""
    try:
        return rehearsed(public_function("lexsort"), labels)
    except NotCompiled:
        return np.lexsort(labels)


def _sort_key(key: Argument) -> Argument:
    """A column with the same order, which spares pandas the factorising of text and times."""
    values = extract_array(key, extract_numpy=True)
    if arrow.is_text(values):
        codes, firsts = arrow.number(values, sort=True)
        return pd.Categorical.from_codes(codes, range(len(firsts)), validate=False)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        values = pd.array(values, copy=False)
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return key if values._hasna else values.asi8
    # Comparing objects may run the program's own code.
    require(not is_object_dtype(values.dtype), "dtype object")
    return key
