"""Concatenating and stacking, for tensors and graph symbols.

The op's `lengths` say how much of the result's `axis` each array fills, or None if a graph doesn't
know yet. If it `stacks`, the arrays lack that axis.
"""

import functools
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from numbaops._autodiff.arithmetic import array_of
from numbaops._autodiff.reshape import reshape
from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.backends import cuda, on_both
from numbaops._core import dtypes, formulas
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Shape, Spec, Step
from numbaops._core.types import AnyArray, Argument
from numbaops._gradients import backward


def _infer(*specs: Spec, axis: int, stacks: bool, lengths: Shape) -> Spec:
    shapes = [spec.shape[:axis] + spec.shape[axis + (not stacks) :] for spec in specs]
    known = [set(column) - {None} for column in zip(*shapes, strict=False)]
    if len({len(spec.shape) for spec in specs}) > 1 or any(len(x) > 1 for x in known):
        listed = " ".join(map(str, dict.fromkeys(spec.shape for spec in specs)))
        rule = "be equal to stack" if stacks else f"differ only along axis {axis} to concatenate"
        raise ValueError(f"the shapes {listed} must {rule} them")
    shape = [x.pop() if x else None for x in known]
    own = lengths if stacks else [spec.shape[axis] for spec in specs]
    shape.insert(axis, None if None in own else sum(filter(None, own)))
    return Spec(tuple(shape), dtypes.native(dtypes.promote(*{spec.dtype for spec in specs})))


def _piece(whole: AnyArray, like: AnyArray, axis: int, start: int) -> AnyArray:
    """A view of where the array `like` lies in the result, from `start` on."""
    stacks = len(like.shape) < len(whole.shape)
    if isinstance(whole, np.ndarray):
        place = start if stacks else slice(start, start + like.shape[axis])
        return whole[(*[slice(None)] * axis, place, ...)]
    strides = whole.strides[:axis] + whole.strides[axis + stacks :]
    return whole.part(like.shape, strides, start * whole.strides[axis])


def _concatenated(
    backend: Backend, *arrays: AnyArray, axis: int, stacks: bool, lengths: Shape
) -> AnyArray:
    shape, dtype = cast(Any, _infer(*arrays, axis=axis, stacks=stacks, lengths=lengths))
    whole, start = backend.empty_like(arrays[0], dtype=dtype, order="C", shape=shape), 0
    for array in arrays:
        piece = _piece(whole, array, axis, start)
        if isinstance(piece, np.ndarray):
            piece[...] = array
        else:
            cuda.evaluate(Formula(formulas.same, dtype), array, out=piece)
        start += 1 if stacks else array.shape[axis]
    return whole


def _slice_of(
    upstream: AnyArray, like: AnyArray, *earlier: AnyArray, axis: int, start: int
) -> AnyArray:
    """`start` leaves out the lengths of the `earlier` arrays."""
    return _piece(upstream, like, axis, start + sum(array.shape[axis] for array in earlier))


def _infer_slice(upstream: Spec, like: Spec, *earlier: Spec, **params: Argument) -> Spec:
    return Spec(like.shape, upstream.dtype)


_SLICE = Op("concatenate", _infer_slice, _slice_of, _slice_of, backward.final(1))


def _rule(step: Step) -> AnyArray:
    lengths = step.params["lengths"][: step.position]
    unknown = [x for x, length in zip(step.arrays, lengths, strict=False) if length is None]
    params = {"axis": step.params["axis"], "start": sum(filter(None, lengths))}
    return backward.call(_SLICE, step.upstream, step.arrays[step.position], *unknown, **params)


def _join(arrays: list[AnyArray], axis: int, stacks: bool) -> AnyArray:
    name, shapes = "stack" if stacks else "concatenate", [spec_of(x).shape for x in arrays]
    if not arrays:
        raise ValueError(f"need at least one array to {name}")
    if not (stacks or all(shapes)):
        raise ValueError("zero-dimensional arrays cannot be concatenated: stack them")
    axis = normalize_axis_index(axis, min(map(len, shapes)) + stacks)
    lengths = tuple(1 if stacks else shape[axis] for shape in shapes)
    return backward.call(_op(name, len(arrays)), *arrays, axis=axis, stacks=stacks, lengths=lengths)


@functools.lru_cache
def _op(name: str, count: int) -> Op:
    return Op(name, _infer, *on_both(_concatenated), (_rule,) * count)


def concatenate(arrays: Iterable[ArrayLike], /, axis: int | None = 0) -> AnyArray:
    """The arrays end to end along an axis that they have or, if `axis` is None, flattened."""
    if axis is None:
        return _join([reshape(array, -1) for array in arrays], 0, stacks=False)
    return _join(list(map(array_of, arrays)), axis, stacks=False)


def stack(arrays: Iterable[ArrayLike], axis: int = 0) -> AnyArray:
    """Arrays of one shape, side by side along a new axis."""
    return _join(list(map(array_of, arrays)), axis, stacks=True)
