"""Functions of tensors and graph symbols that are made of other ops, with their gradients."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from numbaops._autodiff.arithmetic import abs, array_of, elementwise, power, sqrt, where
from numbaops._autodiff.clip_cast import astype
from numbaops._autodiff.concatenate import concatenate
from numbaops._autodiff.indexing import index
from numbaops._autodiff.matmul import matmul
from numbaops._autodiff.reshape import reshape, transpose
from numbaops._autodiff.singular_values import SINGULAR_VALUES
from numbaops._calls.common.arguments import ArrayLike, AxisLike
from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.types import AnyArray
from numbaops._gradients import backward
from numbaops._ops.elementwise.creation import full_like
from numbaops._ops.reductions import extremes, logic, sums


def ravel(a: ArrayLike, order: str = "C") -> AnyArray:
    """The elements in one dimension, in C order or, if `order` is "F", in Fortran order."""
    if order not in ("C", "F"):
        raise ValueError(f"the order of a tensor or a graph symbol is 'C' or 'F', not {order!r}")
    shape = spec_of(a := array_of(a)).shape
    return reshape(transpose(a) if order == "F" else a, 0 if 0 in shape else -1)


def squeeze(a: ArrayLike, axis: AxisLike = None) -> AnyArray:
    """`a` without the given axes of length 1, or without all of them."""
    shape = spec_of(a := array_of(a)).shape
    if axis is None and None in shape:
        raise ValueError(f"the shape {shape} has an unknown length, which may be 1: pass axis")
    ones = [k for k, length in enumerate(shape) if length == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, len(shape))
    if not set(axes) <= set(ones):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    if None not in shape:
        return reshape(a, [length or 0 for k, length in enumerate(shape) if k not in axes])
    return index(a, (*[0 if k in axes else slice(None) for k in range(len(shape))], ...))


def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> AnyArray:
    """The differences of neighbours along an axis, taken `n` times, as `numpy.diff` gives them.

    `prepend` and `append` are numbers or arrays that first extend `a` along the axis.
    """
    shape = spec_of(a := array_of(a)).shape
    if operator.index(n) < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if not n:
        return a
    if not shape:
        raise ValueError("diff requires input that is at least one dimensional")
    before = (slice(None),) * normalize_axis_index(axis, len(shape))
    parts = [_extension(x, a, axis) for x in (prepend, a, append) if x is not None]
    a = concatenate(parts, axis) if len(parts) > 1 else a
    ufunc = np.not_equal if spec_of(a).dtype.kind == "b" else np.subtract
    for _ in range(n):
        a = elementwise(ufunc, *[index(a, (*before, part)) for part in (slice(1, None), slice(-1))])
    return a


def _extension(values: ArrayLike, a: AnyArray, axis: int) -> AnyArray:
    """`values` as an array. A number fills one slice across the `axis` of `a`."""
    shape, dtype = spec_of(values := array_of(values))
    # Only a reduction gives that shape whatever the lengths turn out to be.
    return values if shape else full_like(logic.any(a, axis, keepdims=True), values, dtype)


def dot(a: ArrayLike, b: ArrayLike) -> AnyArray:
    """Sums of products over the last axis of `a` and the last but one of `b`, as `numpy.dot`."""
    a, b = array_of(a), array_of(b)
    left, right = spec_of(a).shape, spec_of(b).shape
    if not left or not right:
        return elementwise(np.multiply, a, b)
    if len(left) == 1 or len(right) <= 2:
        return matmul(a, b)
    # Each row of `a` meets each matrix of `b`.
    rows = index(a, (..., *[None] * (len(right) - 1), slice(None)))
    return index(matmul(rows, b), (..., 0, slice(None)))


def norm(
    x: ArrayLike, ord: float | str | None = None, axis: AxisLike = None, keepdims: bool = False
) -> AnyArray:
    """A norm of vectors or matrices, as `numpy.linalg.norm` gives it. Its gradient at zero is zero.

    The norms of matrices that need singular values, with `ord` 2, -2 or "nuc", don't run on a GPU.
    """
    shape, dtype = spec_of(x := array_of(x))
    x = x if dtypes.is_inexact(dtype) else astype(x, np.float64)
    axes = tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape))
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or ord in ((2,) if len(axes) == 1 else ("fro", "f")):
        squares = power(abs(x) if dtype.kind == "c" else x, 2)
        total = sums.sum(squares, axes, keepdims=keepdims)
        return where(elementwise(np.equal, total, 0), 0, sqrt(total))
    if len(axes) == 2:
        result = _matrix_norm(x, ord, axes)
        return result if keepdims else squeeze(result, axes)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    sizes = abs(x)
    if ord == 1 or math.isinf(ord):
        reduce = sums.sum if ord == 1 else _extreme(ord)
        return reduce(sizes, axes, keepdims=keepdims)
    if ord == 0:
        counted = astype(elementwise(np.not_equal, sizes, 0), spec_of(sizes).dtype)
        return sums.sum(counted, axes, keepdims=keepdims)
    total = sums.sum(power(sizes, float(ord)), axes, keepdims=keepdims)
    is_zero = elementwise(np.equal, total, 0)
    return where(is_zero, 0 if ord > 0 else math.inf, power(total, 1 / float(ord)))


def _matrix_norm(x: AnyArray, ord: float | str, axes: Sequence[int]) -> AnyArray:
    """It keeps both axes."""
    if ord not in (1, -1, 2, -2, math.inf, -math.inf, "nuc"):
        raise ValueError("Invalid norm order for matrices.")
    reduce = sums.sum if isinstance(ord, str) else _extreme(ord)
    if ord not in (2, -2, "nuc"):
        summed, compared = axes if ord in (1, -1) else axes[::-1]
        return reduce(sums.sum(abs(x), summed, keepdims=True), compared, keepdims=True)
    ndim = len(spec_of(x).shape)
    matrices = transpose(x, [*[k for k in range(ndim) if k not in axes], *axes])
    result = reduce(backward.call(SINGULAR_VALUES, matrices), -1)
    return index(result, (*[None if k in axes else slice(None) for k in range(ndim)], ...))


def _extreme(ord: float) -> Callable[..., AnyArray]:
    """The reduction of sizes for an order. The largest of none is zero."""
    return functools.partial(extremes.max, initial=0) if ord > 0 else extremes.min
