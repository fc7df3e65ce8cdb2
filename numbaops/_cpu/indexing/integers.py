"""Indexing by one integer array along one axis. An index out of range raises IndexError."""

import numpy as np

from numbaops._cpu.indexing import results, thresholds
from numbaops._cpu.pointers.gather import take_into


def get_indexed(array: np.ndarray, indices: np.ndarray, axis: int = 0) -> np.ndarray | None:
    """`array[:, ..., :, indices]`, with `axis` colons."""
    if not _takes(array, indices, axis, is_take=False):
        return None
    # The stride that NumPy then gives the axis of length one can't be learnt from a miniature.
    if indices.ndim > 2 and 1 in indices.shape and not indices.flags.c_contiguous:
        return None
    # The result may follow the memory order of the indices. A ufunc keeps that by the same rules.
    few = results.corner(indices) * 0
    return _gather(array, indices, axis, results.corner(array)[(slice(None),) * axis + (few,)])


def take_indexed(
    array: np.ndarray, indices: np.ndarray, axis: int | None = None
) -> np.ndarray | None:
    """`np.take(array, indices, axis)`."""
    if type(array) is not np.ndarray:
        return None
    if axis is None and (array.flags.c_contiguous or array.ndim == 1):
        array, axis = array.reshape(-1), 0
    if axis is not None and axis < 0:
        axis += array.ndim
    if axis is None or not _takes(array, indices, axis, is_take=True):
        return None
    few = results.corner(indices) * 0
    return _gather(array, indices, axis, results.corner(array).take(few, axis))


def _takes(array: np.ndarray, indices: np.ndarray, axis: int, is_take: bool) -> bool:
    return (
        results.is_copyable(array)
        and 0 <= axis < array.ndim
        and type(indices) is np.ndarray
        and indices.dtype.kind in "iu"
        and np.can_cast(indices.dtype, np.intp)
        and indices.ndim > 0
        and indices.size > 0
        and thresholds.of_indices(array, indices.size, axis, is_take)
    )


def _gather(array: np.ndarray, indices: np.ndarray, axis: int, miniature: np.ndarray) -> np.ndarray:
    shape = *array.shape[:axis], *indices.shape, *array.shape[axis + 1 :]
    out = results.empty_like_miniature(miniature, shape)
    take_into(array, indices, axis, out)
    return out
