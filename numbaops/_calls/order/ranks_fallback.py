"""Ranks in NumPy, which has no such function, for the input that no kernel takes."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._core.types import Argument


def ranks(
    skip_nan: bool, a: Argument, axis: Argument = None, method: str = "average"
) -> np.ndarray:
    """A NaN's rank is NaN if `skip_nan`. Otherwise each has its own, after all numbers."""
    array = np.asarray(a)
    array, axis = (array.ravel(), 0) if axis is None else (array, axis)
    axis = normalize_axis_index(axis, array.ndim)
    rows, result = np.moveaxis(array, axis, -1), np.empty(array.shape)
    for index in np.ndindex(rows.shape[:-1]):
        np.moveaxis(result, axis, -1)[index] = _of_row(rows[index], method, skip_nan)
    return result


def _of_row(row: np.ndarray, method: str, skip_nan: bool) -> np.ndarray:
    # Among objects, a NaN would leave the others unsorted.
    is_gap = row != row
    gaps, present = np.flatnonzero(is_gap), np.flatnonzero(~is_gap)
    order = np.concatenate([present[row[present].argsort(kind="stable")], gaps])
    ordered, starts = row[order], np.ones(row.size, bool)
    if method != "ordinal":
        starts[1:] = ordered[1:] != ordered[:-1]
    dense, edges = starts.cumsum(), np.append(np.flatnonzero(starts), row.size)
    first, last = edges[dense - 1] + 1, edges[dense]
    ranks = np.empty(row.size)
    ranks[order] = {"average": (first + last) / 2, "min": first, "dense": dense}.get(method, last)
    if skip_nan:
        ranks[gaps] = np.nan
    return ranks
