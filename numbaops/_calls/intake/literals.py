"""Python's own collections as arrays."""

import functools
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any

import numpy as np

from numbaops._calls.intake.kinds import is_foreign
from numbaops._core import dtypes, times
from numbaops._core.dispatch import host_array
from numbaops._core.types import Argument

_LIMIT = np.array(float(dtypes.EXACT_BELOW))
_COLLECTIONS = Set, Mapping, ValuesView, Iterator
# Scalars of one family share an array without changing their meaning.
_FAMILIES = (int, float, complex, np.number, np.bool), str, bytes, np.datetime64


def ids(values: Argument, objects: bool = True) -> Any:
    """Python's collections as arrays: sets by their members, and integers without rounding.

    Integers that share no dtype become objects. Without `objects`, they stay as NumPy has them.
    Anything else, such as a list of masked arrays, is returned as it is.
    """
    if type(values) is np.ndarray:
        return values
    if isinstance(values, _COLLECTIONS) and not hasattr(values, "__array__"):
        values = list(values)
        kinds = set(map(type, values))
        # NumPy would unpack tuples, and spell out numbers beside strings.
        if not any(all(issubclass(kind, family) for kind in kinds) for family in _FAMILIES):
            return np.fromiter(values, object, len(values))
    if not isinstance(values, list | tuple | range) or is_foreign(values):
        return values
    array = host_array(values)
    if array.dtype.kind in "mM" and array.ndim == 1 and len({*map(_dtype_of, values)}) > 1:
        return of_times(values)
    if array.dtype != dtypes.FLOAT64 or not np.count_nonzero(abs(array) >= _LIMIT):
        return array
    items = np.array(values, object).ravel().tolist()
    numbers = [int(item) for item in items if isinstance(item, int | np.integer)]
    # NumPy holds a mix of int64 and uint64 in float64.
    if len(numbers) == len(items):
        exact = np.uint64 if min(numbers) >= 0 else np.int64 if max(numbers) < 2**63 else object
        if objects or exact is not object:
            return np.array(numbers, exact).reshape(array.shape)
    for number in numbers:
        if float(number) != number:
            raise ValueError(
                f"the integer {number} would be rounded, since NaN or other items make its list a "
                "float64 array: pass an array of integers, or of floats if rounding does no harm"
            )
    return array


def unspelled(values: Argument, array: np.ndarray) -> np.ndarray:
    """The `array` of a list, or its objects if NumPy has spelled out numbers or NaN beside text."""
    if array.dtype.kind not in "SU" or not isinstance(values, list | tuple):
        return array
    items = values if array.ndim == 1 else np.array(values, object).flat
    text = str if array.dtype.kind == "U" else bytes
    is_text = all(issubclass(kind, text | np.ndarray) for kind in set(map(type, items)))
    return array if is_text else np.array(values, object)


def exact_array(values: Argument) -> Any:
    """Lists of integers without rounding, and numbers as arrays, so that they share a plan."""
    if isinstance(values, int | float | np.number):
        return np.asarray(values)
    return ids(values) if isinstance(values, list | tuple | range) else values


def of_times(items: Sequence[Argument]) -> np.ndarray:
    """Times in the finest of their units. Raises if one is beyond its range, where NumPy wraps."""
    kinds = [_dtype_of(item) for item in items]
    dtype = functools.reduce(times.common, [kind for kind in {*kinds} if kind.kind in "mM"])
    result = np.empty(len(items), dtype)
    for kind in {*kinds}:
        places = [k for k, own in enumerate(kinds) if own == kind]
        result[places] = times.converted("a list", np.array([items[k] for k in places]), dtype)
    return result


def _dtype_of(item: Argument) -> np.dtype:
    return item.dtype if isinstance(item, np.generic) else np.asarray(item).dtype
