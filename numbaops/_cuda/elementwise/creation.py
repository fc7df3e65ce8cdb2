"""New GPU arrays: like another, or filled with one value."""

from collections.abc import Sequence

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate


def empty_like(
    prototype: Operand, *, dtype: np.dtype, order: str, shape: tuple[int, ...] | None
) -> View:
    """An uninitialised array, with its axes in the order in which NumPy would put them."""
    if not (dtypes.has_kernel(dtype) and dtype.isnative):
        raise TypeError(f"no GPU kernel takes dtype {dtype}: choose a number in native byte order")
    shape = prototype.shape if shape is None else shape
    axes = layout.result_order(order, prototype.shape, prototype.strides)
    if len(shape) != len(prototype.shape):
        is_fortran = order == "F" or (order == "A" and axes != sorted(axes, reverse=True))
        axes = sorted(range(len(shape)), reverse=not is_fortran)
    return arrays.empty(shape, dtype, layout.dense_strides(shape, dtype.itemsize, axes))


def filled(shape: Sequence[int], value: np.generic) -> View:
    """A new array in C order, of the value's dtype."""
    return evaluate.copy(np.asarray(value), arrays.empty(shape, value.dtype))


def on_device(operand: Operand) -> View:
    """The operand, which is a host scalar if only other arrays of the call are on the GPU."""
    return operand if isinstance(operand, View) else evaluate.copy(operand)
