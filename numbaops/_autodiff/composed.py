"""Functions of tensors and graph symbols that are made of other ops, with their gradients."""

import math
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from numbaops._autodiff.arithmetic import abs, array_of, elementwise, power, sqrt, where
from numbaops._autodiff.clip_cast import astype
from numbaops._autodiff.indexing import index
from numbaops._autodiff.matmul import matmul
from numbaops._autodiff.reshape import reshape
from numbaops._calls.common.arguments import ArrayLike, AxisLike
from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.types import AnyArray
from numbaops._ops.reductions import extremes, sums


def ravel(a: ArrayLike) -> AnyArray:
    """The elements in one dimension, in C order."""
    shape = spec_of(a := array_of(a)).shape
    return reshape(a, 0 if 0 in shape else -1)


def squeeze(a: ArrayLike, axis: AxisLike = None) -> AnyArray:
    """`a` without the given axes of length 1, or without all of them."""
    shape = spec_of(a := array_of(a)).shape
    if axis is None and None in shape:
        raise ValueError(f"the shape {shape} has an unknown length, which may be 1: pass axis")
    ones = [k for k, length in enumerate(shape) if length == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, len(shape))
    if not set(axes) <= set(ones):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return index(a, (*[0 if k in axes else slice(None) for k in range(len(shape))], ...))


def diff(a: ArrayLike, n: int = 1, axis: int = -1) -> AnyArray:
    """The differences of neighbours along an axis, taken `n` times, as `numpy.diff` gives them."""
    shape, dtype = spec_of(a := array_of(a))
    if operator.index(n) < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if n and not shape:
        raise ValueError("diff requires input that is at least one dimensional")
    for _ in range(n):
        before = (slice(None),) * normalize_axis_index(axis, len(shape))
        later, earlier = (index(a, (*before, part)) for part in (slice(1, None), slice(-1)))
        a = elementwise(np.not_equal if dtype.kind == "b" else np.subtract, later, earlier)
    return a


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

    The norms of matrices that need singular values, with `ord` 2, -2 or "nuc", are not supported.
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
    if isinstance(ord, str) or (len(axes) == 2 and ord not in (1, -1, math.inf, -math.inf)):
        kind = "vectors" if len(axes) == 1 else "matrices"
        raise ValueError(f"the norm of order {ord!r} isn't supported for {kind}")
    sizes, extreme = abs(x), extremes.max if ord > 0 else extremes.min
    if len(axes) == 2:
        summed, compared = axes if math.isfinite(ord) else axes[::-1]
        result = extreme(sums.sum(sizes, summed, keepdims=True), compared, keepdims=True)
        return result if keepdims else squeeze(result, axes)
    if math.isinf(ord):
        return extreme(sizes, axes, keepdims=keepdims)
    if ord == 0:
        counted = astype(elementwise(np.not_equal, sizes, 0), spec_of(sizes).dtype)
        return sums.sum(counted, axes, keepdims=keepdims)
    total = sums.sum(power(sizes, float(ord)), axes, keepdims=keepdims)
    is_zero = elementwise(np.equal, total, 0)
    return where(is_zero, 0 if ord > 0 else math.inf, power(total, 1 / float(ord)))
