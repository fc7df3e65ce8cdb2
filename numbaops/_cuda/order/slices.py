"""Any axes of an array as one last axis."""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import layout
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.elementwise.creation import empty_like
from numbaops._cuda.reshape import reshape, transpose


def along(array: View, axes: Sequence[int]) -> View:
    """The kept axes, and then `axes` as one, the last of them fastest. A view if that can be."""
    kept = [axis for axis in range(len(array.shape)) if axis not in axes]
    moved = transpose(array, axes=(*kept, *axes))
    shape = *moved.shape[: len(kept)], math.prod(moved.shape[len(kept) :])
    loops = layout.loops(array.shape, [array.strides], (), axes[::-1])
    if len(loops) > 1:
        return reshape(moved, shape)
    stride = loops[0].strides[0] if loops else array.dtype.itemsize
    return moved.part(shape, (*moved.strides[: len(kept)], stride))


def along_one(array: View, axis: int | None) -> View:
    """With `axis` last or, if that is None, flat in C order."""
    return along(array, range(len(array.shape)) if axis is None else [axis])


def new_result(array: View, axis: int | None, dtype: np.dtype) -> View:
    """Room for a result per element, laid out as `array` is or, without an axis, flat."""
    return empty_like(array, dtype=dtype, order="K", shape=(array.size,) if axis is None else None)


def as_result(rows: View, array: View, axis: int | None, dtype: np.dtype) -> View:
    """A result per element, which has `axis` last, with the axes of `array`."""
    if axis in (None, len(array.shape) - 1) and rows.dtype == dtype:
        return rows
    result = new_result(array, axis, dtype)
    evaluate.copy(rows, along_one(result, axis))
    return result


def broadcast(array: View, shape: tuple[int, ...]) -> View:
    """A view that repeats the array to fill `shape`."""
    return array.part(shape, layout.broadcast_strides(layout.of(array), len(shape)))
