"""Moving the elements of GPU arrays about, for tensors, graphs and their gradients."""

import numpy as np

from numbaops._cuda import gather
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate


def _dense(array: View, shape: tuple[int, ...]) -> View:
    """An array that is in C order, in another shape."""
    return array.part(shape, arrays.c_strides(shape, array.dtype.itemsize))


def reshape(array: View, shape: tuple[int, ...]) -> View:
    """The elements in C order: a view if only axes of length 1 differ, and otherwise a copy."""
    own = [(n, stride) for n, stride in zip(array.shape, array.strides, strict=True) if n != 1]
    if [n for n, _ in own] == [n for n in shape if n != 1]:
        return array.part(shape, [0 if n == 1 else own.pop(0)[1] for n in shape])
    result = arrays.empty(shape, array.dtype)
    evaluate.copy(array, _dense(result, array.shape))
    return result


def transpose(array: View, *, axes: tuple[int, ...]) -> View:
    """A view with the axes in that order."""
    return array.part([array.shape[k] for k in axes], [array.strides[k] for k in axes])


def flip(array: View, axis: int, /) -> View:
    """A view that runs the other way along `axis`."""
    strides = [-stride if k == axis else stride for k, stride in enumerate(array.strides)]
    return array.part(array.shape, strides, max(array.shape[axis] - 1, 0) * array.strides[axis])


def place(values: View, like: View, places: View, axis: int | None) -> View:
    """Zeros like `like`, with the items of `values` at the distinct `places` along `axis`."""
    result = evaluate.copy(np.zeros((), like.dtype), arrays.empty(like.shape, like.dtype))
    gather.put(
        result if axis is not None else _dense(result, (like.size,)), places, axis or 0, values
    )
    return result
