"""Reading the arguments of windows and fills. The errors are of bottleneck's types."""

import numbers
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls.intake import values_of
from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.types import AnyArray, Argument


def integer(name: str, value: Argument) -> int:
    """The argument `name` as an int."""
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def number(name: str, value: Argument) -> float:
    """The argument `name` as a float."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, numbers.Real) or isinstance(value, np.timedelta64):
        raise TypeError(f"{name} must be one real number, not {type(value).__name__}")
    return float(value)


def axis_of(function: str, axis: Argument, ndim: int) -> int:
    """The argument `axis` as an int that isn't negative."""
    if not ndim:
        raise ValueError(f"{function} needs an array with at least one axis")
    return normalize_axis_index(integer("axis", axis), ndim)


def operand_of(function: str, name: str, value: Argument, kinds: str) -> AnyArray:
    """The array `name`, whose dtype must be of one of these `kinds`."""
    array = values_of(name, value)
    if dtypes.kind(dtype := spec_of(array).dtype) not in kinds:
        raise TypeError(f"{function} can't take {name} of dtype {dtype}")
    return array


def floating(*sources: np.dtype) -> np.dtype:
    """The type of a result that can be NaN: floats keep theirs, and all else gets float64."""
    own = [dtypes.native(x) if dtypes.is_inexact(x) else dtypes.FLOAT64 for x in sources]
    return dtypes.promote(*own)
