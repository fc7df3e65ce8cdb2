"""Reshaping and transposing, for tensors and graph symbols."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._autodiff.arithmetic import array_of
from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.backends import cuda
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op, Spec, Step
from numbaops._core.types import AnyArray
from numbaops._gradients import backward


def _infer_reshape(a: Spec, *, shape: tuple[int, ...]) -> Spec:
    known = math.prod(length for length in a.shape if length is not None)
    wanted = math.prod(length for length in shape if length != -1)
    exact = None not in a.shape or known == 0
    if -1 in shape:
        fits = wanted > 0 and not (exact and known % wanted)
    else:
        fits = wanted == known if exact else wanted % known == 0
    if not fits:
        raise ValueError(f"cannot reshape an array of shape {a.shape} into the shape {shape}")
    rest = known // wanted if exact and wanted else None
    return Spec(tuple(rest if length == -1 else length for length in shape), a.dtype)


def _infer_transpose(a: Spec, *, axes: tuple[int, ...]) -> Spec:
    return Spec(tuple(a.shape[axis] for axis in axes), a.dtype)


def _untranspose(step: Step) -> AnyArray:
    axes = step.params["axes"]
    return transpose(step.upstream, [axes.index(axis) for axis in range(len(axes))])


def _unreshape(step: Step) -> AnyArray:
    return reshape_like(step.upstream, step.arrays[0])


RESHAPE = Op(
    "reshape",
    _infer_reshape,
    lambda a, *, shape: a.reshape(shape),
    lambda a, *, shape: cuda.reshape(a, cast(Any, _infer_reshape(a, shape=shape).shape)),
    (_unreshape,),
)
RESHAPE_LIKE = Op(
    "reshape",
    lambda a, like: Spec(like.shape, a.dtype),
    lambda a, like: a.reshape(like.shape),
    lambda a, like: cuda.reshape(a, like.shape),
    (_unreshape,),
    shape_only=(1,),
)
TRANSPOSE = Op("transpose", _infer_transpose, np.transpose, cuda.transpose, (_untranspose,))


def reshape(a: ArrayLike, shape: SupportsIndex | Sequence[SupportsIndex]) -> AnyArray:
    """The elements of `a` in another shape, in C order. One length may be -1, for the rest."""
    given = np.atleast_1d(np.asarray(shape)).tolist()
    if None in given:
        raise TypeError(f"the shape {shape} holds None: write -1 for a length that is unknown")
    lengths = tuple(map(operator.index, given))
    if lengths.count(-1) > 1 or min(lengths, default=0) < -1:
        raise ValueError(f"the shape {lengths} may hold one -1, and no other negative length")
    return backward.call(RESHAPE, array_of(a), shape=lengths)


def reshape_like(a: AnyArray, like: AnyArray) -> AnyArray:
    """The elements of `a` in the shape of `like`, which a graph may not know yet."""
    return backward.call(RESHAPE_LIKE, a, like)


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> AnyArray:
    """`a` with its axes in the given order, or reversed."""
    array = array_of(a)
    ndim = len(spec_of(array).shape)
    order = tuple(range(ndim))[::-1] if axes is None else normalize_axis_tuple(axes, ndim)
    if len(order) != ndim:
        raise ValueError(f"axes {order} don't match an array of {ndim} dimensions")
    return backward.call(TRANSPOSE, array, axes=order)
