"""Paddle's functions. Each checks its arguments as Paddle does, and calls one of ours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._autodiff import arithmetic, reshape
from numbaops._autodiff.expression import Expression, Kind
from numbaops._core import dtypes
from numbaops._core.types import Argument
from numbaops._ops import sets
from numbaops._ops.elementwise import predicates
from numbaops._ops.reductions import sums
from numbaops.paddle._types import dtype_of

_UNIQUE_TYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64")


def checked(function: str, x: Argument) -> Any:
    """`x`, which must be a tensor or a variable."""
    if not isinstance(x, Expression):
        raise TypeError(f"x of {function} must be a Tensor or a Variable, not {type(x).__name__}")
    return x


def _is_integer(value: Argument) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _total(function: Argument, x: Argument, axis: Argument, dtype: Argument, keepdim: bool) -> Any:
    x = checked(function.__name__, x)
    axes = () if axis is None else tuple(axis) if isinstance(axis, list | tuple) else (axis,)
    if not all(map(_is_integer, axes)):
        raise TypeError(f"axis must be None, an int, or a list or tuple of them, not {axis!r}")
    if dtype is None:
        dtype = x.dtype if dtypes.is_inexact(x.dtype) else dtypes.INT64
    axis = axes[0] if len(axes) == 1 else axes or None
    return function(x, axis=axis, dtype=dtype_of(dtype), keepdims=keepdim)


def sum(
    x: Kind,
    axis: int | Sequence[int] | None = None,
    dtype: Argument = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Kind:
    """Sum over `axis`. None or an empty list means every axis. Integers and bools give int64."""
    return _total(sums.sum, x, axis, dtype, keepdim)


def nansum(
    x: Kind,
    axis: int | Sequence[int] | None = None,
    dtype: Argument = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Kind:
    """As `sum`, counting NaN as zero."""
    return _total(sums.nansum, x, axis, dtype, keepdim)


def signbit(x: Kind, name: str | None = None) -> Kind:
    """Whether each sign bit is set. That of -0.0 is."""
    return predicates.signbit(checked("signbit", x))


def sign(x: Argument, name: str | None = None) -> Any:
    """-1, 0 or 1 for each element, in the dtype of `x`."""
    return arithmetic.sign(checked("sign", x))


def unique(
    x: Argument,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Argument = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements of `x`, or its distinct slices along `axis`.

    Args:
        x: Floats, int32 or int64. If it has no elements, the values keep its shape.
        return_index: Also return the position of each value's first occurrence.
        return_inverse: Also return the indices into the values that rebuild `x`, always flat.
        return_counts: Also return how often each value occurs.
        axis: The axis whose slices are compared. With None, `x` is flattened.
        dtype: int32 or int64, for the index, inverse and counts.
        sorted: Whether the values ascend. With False they are in the order first seen.
        name: Has no effect.

    Returns:
        The values, or a tuple of them and the tensors asked for, in the order above.
    """
    x = checked("unique", x)
    if x.dtype.name not in _UNIQUE_TYPES:
        raise TypeError(f"x of unique must be one of {', '.join(_UNIQUE_TYPES)}, not {x.dtype}")
    flags: dict[str, Any] = {
        "return_index": return_index,
        "return_inverse": return_inverse,
        "return_counts": return_counts,
        "sorted": sorted,
    }
    for flag, value in flags.items():
        if not isinstance(value, bool):
            raise TypeError(f"{flag} of unique must be a bool, not {value!r}")
    if axis is not None and not _is_integer(axis):
        raise TypeError(f"axis of unique must be None or an int, not {axis!r}")
    if (dtype := dtype_of(dtype)) not in (np.int32, np.int64):
        raise TypeError(f"dtype of unique must be int32 or int64, not {dtype}")

    if (is_empty := 0 in x.shape) and axis is not None:
        normalize_axis_index(axis, x.ndim)
        axis = None
    found = sets.unique(x, axis=axis, index_dtype=dtype, **flags)
    results = list(found) if isinstance(found, tuple) else [found]
    if is_empty:
        results[0] = reshape.reshape_like(results[0], x)
    if return_inverse and results[1 + return_index].ndim != 1:
        results[1 + return_index] = reshape.reshape(results[1 + return_index], -1)
    return tuple(results) if len(results) > 1 else results[0]
