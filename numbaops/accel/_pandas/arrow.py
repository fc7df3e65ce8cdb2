"""Keys in Arrow's buffers: strings, which are read in place, and integers without nulls."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.arrays import ArrowExtensionArray

from numbaops._calls import rehearsal
from numbaops._calls.common.backends import cpu
from numbaops._calls.intake.arrow_stream import strings_of
from numbaops._core.dtypes import INTP
from numbaops._core.types import Argument
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas.common import rehearsed, require

_Pair: TypeAlias = tuple[np.ndarray, np.ndarray]

# So many strings are looked at to tell the compiler how many distinct ones to expect.
_SAMPLE_SIZE = 2048


def _type_of(values: Argument) -> str:
    """Arrow's name for the type, if this is one of pandas' own Arrow arrays and isn't empty."""
    is_own = isinstance(values, ArrowExtensionArray) and values.__module__.startswith("pandas.")
    return str(values._pa_array.type) if is_own and len(values) else ""


def is_text(values: Argument) -> bool:
    """Whether it is pandas' array of Arrow's strings."""
    return _type_of(values) in ("string", "large_string")


def number(values: ArrowExtensionArray, *, sort: bool) -> _Pair:
    """The number of each value, or -1 for a null, and the first row that has each number."""
    if is_text(values):
        return _on_strings(cpu.factorize_strings, values, sorted=sort, index_dtype=INTP)
    is_integer = _type_of(values).startswith(("int", "uint")) and not values._hasna
    require(is_integer, "neither Arrow's strings nor its integers without nulls")
    return rehearsed(_number_integers, values._pa_array.to_numpy(), sort)


def _number_integers(values: np.ndarray, sort: bool) -> _Pair:
    _, firsts, codes = public_function("unique")(values, True, True, sorted=sort)
    return codes, firsts


def match(values: ArrowExtensionArray, keys: ArrowExtensionArray) -> _Pair:
    """The first row of `keys` that has each string of `values`, or -1, and the same for `keys`."""
    require(not keys._hasna, "nulls among the keys")
    return _on_strings(cpu.match_strings, values, keys)


def _on_strings(
    function: Callable[..., _Pair], *columns: ArrowExtensionArray, **options: object
) -> _Pair:
    """Like `rehearsed`, for a function of Arrow's strings."""
    try:
        return function(*[strings_of(x._pa_array)[0] for x in columns], **options)
    except cpu.NotCompiled:
        rehearsal.post(_rehearse, (function.__name__, *map(_as_integers, columns)), options)
        raise


def _as_integers(column: ArrowExtensionArray) -> np.ndarray:
    """An array of its size that takes no memory, and whose sample repeats as the strings' does."""
    step = -(-len(column) // _SAMPLE_SIZE)
    sample = [hash(column._pa_array[row].as_py()) for row in range(0, len(column), step)]
    return np.broadcast_to(np.array(sample)[:, None], (len(sample), step))


def _rehearse(name: str, *columns: np.ndarray, **options: object) -> None:
    numbers = [pd.array(x.ravel(), "int64[pyarrow]")._pa_array for x in columns]
    texts = [x.cast("large_string") for x in numbers]
    getattr(cpu, name)(*[strings_of(text)[0] for text in texts], **options)


def factorize(
    values: ArrowExtensionArray, sort: bool, use_na_sentinel: bool, size_hint: int | None
) -> tuple[np.ndarray, ArrowExtensionArray]:
    """The number of each value, and the distinct values."""
    require(_type_of(values), "not an Arrow array")
    require(use_na_sentinel or not values._hasna, "nulls as a key")
    codes, firsts = number(values, sort=bool(sort))
    return codes, values.take(firsts)


def factorize_array(
    self: ArrowExtensionArray, use_na_sentinel: bool
) -> tuple[np.ndarray, ArrowExtensionArray]:
    """The same for the array's own method."""
    return factorize(self, False, use_na_sentinel, None)


def unique(self: ArrowExtensionArray) -> ArrowExtensionArray:
    """The distinct values. A null has its place among them."""
    codes, firsts = number(self, sort=False)
    return self.take(np.sort(np.append(firsts, codes.argmin())) if self._hasna else firsts)


def value_counts(self: ArrowExtensionArray, dropna: bool) -> pd.Series:
    """How often each value occurs, in the order in which they first do."""
    require(dropna or not self._hasna, "nulls as a key")
    codes, firsts = number(self, sort=False)
    counts = np.bincount(codes + 1)[1:] if self._hasna else np.bincount(codes)
    index = pd.Index(self.take(firsts), copy=False)
    return pd.Series(counts, index, "int64[pyarrow]", "count", copy=False)


def isin(comps: ArrowExtensionArray, values: Argument) -> np.ndarray:
    """Whether each string is among `values`."""
    if not is_text(values):
        is_listed = type(values) in (list, tuple, set, frozenset, np.ndarray)
        require(is_listed and {*map(type, values)} == {str}, "other keys than strings")
        values = comps._from_sequence([*values], dtype=comps.dtype)
    return match(comps, values)[0] >= 0
