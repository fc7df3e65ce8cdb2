"""From axes and strides to a few loops, so that any ndim and any transposition share kernels."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._core.op import Shape

Axes = tuple[int, ...]
Strides = tuple[int, ...]


class Layout(NamedTuple):
    """All that a plan needs to know of an array. Strides are in bytes."""

    shape: tuple[int, ...]
    strides: Strides
    dtype: np.dtype


class Loop(NamedTuple):
    """One or more merged axes, with a stride per operand."""

    length: int
    strides: Strides
    reduced: bool


def of(array: Any) -> Layout:
    """The layout of a host or device array."""
    return Layout(array.shape, array.strides, array.dtype)


def reduced_shape(shape: Shape, axes: Axes, keepdims: bool) -> Any:
    """What is left of `shape` when `axes` are reduced."""
    return tuple(
        1 if axis in axes else n for axis, n in enumerate(shape) if keepdims or axis not in axes
    )


def flat_shape(shape: Shape) -> Shape:
    """The shape of all elements in a row."""
    known = [length for length in shape if length is not None]
    return (math.prod(known) if len(known) == len(shape) else None,)


def may_equal(first: Shape, second: Shape) -> bool:
    """Whether two shapes are equal, or may be once their unknown lengths are known."""
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(n == m or None in (n, m) for n, m in pairs)


@functools.lru_cache
def broadcast_shapes(*shapes: Shape) -> Any:
    """`np.broadcast_shapes`, where a dimension may be None: unknown."""
    # NumPy's own stops at 32 dimensions, though arrays can have 64.
    common = []
    for lengths in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(known := set(lengths) - {1, None}) > 1:
            listed = " ".join(map(str, shapes))
            raise ValueError(f"operands could not be broadcast together with shapes {listed}")
        common.append(known.pop() if known else None if None in lengths else 1)
    return tuple(common[::-1])


def broadcast_strides(layout: Layout, ndim: int) -> Strides:
    """The strides of an array when it is broadcast to `ndim` dimensions."""
    own = [0 if n == 1 else stride for n, stride in zip(layout.shape, layout.strides, strict=True)]
    return (0,) * (ndim - len(own)) + tuple(own)


def memory_order(shape: Sequence[int], *strides: Strides) -> list[int]:
    """The axes, innermost first, of the first operand that isn't broadcast; failing that, C's."""
    axes = list(reversed(range(len(shape))))
    for candidate in strides:
        if all(stride or n == 1 for n, stride in zip(shape, candidate, strict=True)):
            return sorted(axes, key=lambda axis: abs(candidate[axis]))
    return axes


def in_sequence(order: Sequence[int], axes: Axes) -> list[int]:
    """`order`, with `axes` trading places so that loops visit their elements in C order."""
    innermost_first = iter(sorted(axes, reverse=True))
    return [next(innermost_first) if axis in axes else axis for axis in order]


def result_order(order: str, shape: Sequence[int], *strides: Strides) -> list[int]:
    """The axes, innermost first, that NumPy's `order` letter gives a result of these operands."""
    found, fortran = memory_order(shape, *strides), list(range(len(shape)))
    if order == "K":
        return found
    is_fortran = [k for k in found if shape[k] > 1] == [k for k in fortran if shape[k] > 1]
    return fortran if order == "F" or (order == "A" and is_fortran) else fortran[::-1]


def dense_strides(shape: Sequence[int], itemsize: int, order: Sequence[int]) -> Strides:
    """The strides of a new array whose axes lie in `order`, innermost first."""
    strides = [0] * len(shape)
    # An axis of length 1 has no place of its own; last, it leaves C order as NumPy writes it.
    if [axis for axis in order if shape[axis] > 1] == [
        axis for axis in reversed(range(len(shape))) if shape[axis] > 1
    ]:
        order = range(len(shape) - 1, -1, -1)
    for axis in order:
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def index_strides(shape: Sequence[int], axes: Axes) -> Strides:
    """The strides of a virtual operand whose address is the flat C-order index within `axes`."""
    strides, span = [0] * len(shape), 1
    for axis in sorted(axes, reverse=True):
        strides[axis] = span
        span *= shape[axis]
    return tuple(strides)


def loops(
    shape: Sequence[int], strides: Sequence[Strides], axes: Axes, order: Sequence[int]
) -> list[Loop]:
    """The loops over the axes in `order`, with neighbours merged where every operand allows it."""
    nest: list[Loop] = []
    for axis in order:
        loop = Loop(shape[axis], tuple(operand[axis] for operand in strides), axis in axes)
        if loop.length == 1:
            continue
        if nest and nest[-1].reduced == loop.reduced:
            inner = nest[-1]
            if loop.strides == tuple(inner.length * stride for stride in inner.strides):
                nest[-1] = inner._replace(length=inner.length * loop.length)
                continue
        nest.append(loop)
    return nest
