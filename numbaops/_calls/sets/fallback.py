"""The set routines with our extra parameters, in NumPy, for the input that no kernel takes."""

import math
from typing import Any

import numpy as np
from numpy import unique as _numpy_unique
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls.common.fallback import refuse_dask
from numbaops._core.types import Argument


def require_index_room(size: int, index_dtype: np.dtype) -> None:
    """Raise unless `index_dtype` can count `size` items."""
    if size > np.iinfo(index_dtype).max:
        raise ValueError(f"index_dtype {index_dtype} can't count {size} items: use int64")


def unique(
    ar: Argument,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: Argument,
    equal_nan: bool,
    sorted: bool,
    index_dtype: np.dtype,
) -> tuple[Any, ...]:
    """The values, then those of the index, inverse and counts that are asked for."""
    refuse_dask("unique", ar)
    asked = return_index, return_inverse, return_counts
    if sorted:
        found = _numpy_unique(ar, *asked, axis, equal_nan=equal_nan)  # type: ignore[call-overload]
        values, *extras = found if any(asked) else (found,)
    elif not any(asked) and axis is None and _has_unordered_strings(ar):
        values, extras = _first_seen_strings(ar, equal_nan), []
    else:
        values, index, inverse, counts = _numpy_unique(
            ar, True, True, True, axis, equal_nan=equal_nan
        )
        order = np.argsort(index)
        values = np.take(values, order, axis=0 if axis is None else axis)
        every = index[order], np.asarray(np.argsort(order)[inverse]), counts[order]
        extras = [array for array, is_asked in zip(every, asked, strict=True) if is_asked]
    if extras and axis is not None and return_inverse:
        # NumPy 2.0.0 alone gave this inverse the input's number of dimensions.
        extras[return_index] = extras[return_index].reshape(-1)
    if extras and index_dtype != np.intp:
        require_index_room(np.size(ar, axis), index_dtype)
        extras = [array.astype(index_dtype) for array in extras]
    return (values, *extras)


def unique_consecutive(
    a: Argument, *, return_inverse: bool, return_counts: bool, axis: Argument
) -> tuple[Any, ...]:
    """The first item of each run, then those of the inverse and counts that are asked for."""
    refuse_dask("unique_consecutive", a)
    array = np.asanyarray(a)
    along = 0 if axis is None else normalize_axis_index(axis, array.ndim)
    whole = np.ravel(array) if axis is None else array
    items = np.moveaxis(whole, along, 0)
    table = items.reshape(len(items), math.prod(items.shape[1:]))
    # Masked elements equal each other, and nothing else.
    masks = (
        np.ma.getmaskarray(table) if np.ma.isMaskedArray(table) else np.zeros((len(table), 1), bool)
    )
    differs = np.ma.filled(table[1:] != table[:-1], False) | (masks[1:] != masks[:-1])
    starts = np.ones(len(items), bool)
    starts[1:] = np.asarray(differs).any(axis=1)
    first = np.flatnonzero(starts)
    results = [np.take(whole, first, axis=along)]
    if return_inverse:
        results.append((np.cumsum(starts) - 1).reshape(array.shape if axis is None else -1))
    if return_counts:
        results.append(np.diff(first, append=len(items)))
    return tuple(results)


def _has_unordered_strings(ar: Argument) -> bool:
    """Whether `ar` may hold the missing strings that NumPy can hash, but refuses to sort."""
    return isinstance(ar, np.ndarray) and getattr(ar.dtype, "na_object", "") is None


def _first_seen_strings(ar: np.ndarray, equal_nan: bool) -> np.ndarray:
    first: dict[Any, int] = {}
    for position, string in enumerate(ar.ravel().tolist()):
        first.setdefault(position if string is None and not equal_nan else string, position)
    return ar.ravel()[list(first.values())]
