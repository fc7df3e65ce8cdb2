"""The ops of which backward passes are made: fused formulas, and undoing a broadcast."""

import functools
from collections.abc import Callable

import numpy as np

from numbaops._calls.common.backends import cpu, cuda, on_both
from numbaops._core import dtypes, formulas, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import apply, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Shape, Spec, Step
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, Argument

# Below this size NumPy's temporaries stay in the cache, and a kernel would not repay its compiling.
_KERNEL_SIZE = 1 << 16


def call(op: Op, *arrays: AnyArray, **params: Argument) -> AnyArray:
    """`apply`, with a 0-d array in place of a NumPy scalar, so that other ops take the result."""
    result = apply(op, arrays, params)
    return np.asarray(result) if isinstance(result, np.generic) else result


def _refuse(step: Step) -> AnyArray:
    raise NotImplementedError("gradients of gradients are not supported")


def final(arrays: int) -> tuple[Rule, ...]:
    """Rules that refuse a second derivative. An op without rules would pass for a constant."""
    return (_refuse,) * arrays


def like_second(first: Spec, second: Spec, *others: AnyArray, **params: Argument) -> Spec:
    """The inference of an op whose result is the gradient of its second array."""
    return Spec(second.shape, dtypes.native(second.dtype))


def _infer_fused(*specs: Spec, formula: Formula) -> Spec:
    return Spec(layout.broadcast_shapes(*[spec.shape for spec in specs]), formula.result)


@np.errstate(all="ignore")
def _fused_on_cpu(*arrays: np.ndarray, formula: Formula) -> np.ndarray:
    # Deferred arrays record the formula's operations, and fuse them with their neighbours.
    if any(x.size >= _KERNEL_SIZE for x in arrays) and {*map(type, arrays)} == {np.ndarray}:
        return cpu.evaluate(formula, *arrays)
    return formula(*arrays)


def _fused_on_gpu(*arrays: AnyArray, formula: Formula) -> AnyArray:
    return cuda.evaluate(formula, *arrays)


FUSED = Op("gradient", _infer_fused, _fused_on_cpu, _fused_on_gpu, final(3), is_elementwise=True)
_formula = functools.cache(Formula)


def fused(
    function: Callable[..., AnyArray],
    dtype: np.dtype,
    *arrays: AnyArray,
    then: tuple[object, ...] = (),
) -> AnyArray:
    """A new array of `function(*arrays, *then)`, elementwise and without warnings."""
    return call(FUSED, *arrays, formula=_formula(function, dtype, then))


def copy(array: AnyArray, dtype: np.dtype) -> AnyArray:
    """The same values as `dtype`, in memory of their own."""
    return fused(formulas.same, dtype, array)


def converted(array: AnyArray, dtype: np.dtype) -> AnyArray:
    """`array` as `dtype`, copied only if need be."""
    return array if spec_of(array).dtype == dtype else copy(array, dtype)


def add(first: AnyArray, second: AnyArray) -> AnyArray:
    """The sum of two gradients of one array."""
    return fused(np.add, spec_of(first).dtype, first, second)


def broadcast_axes(whole: Shape, shape: Shape) -> layout.Axes:
    """The axes of `whole` along which an array of `shape` is broadcast to it."""
    padded = (1,) * (len(whole) - len(shape)) + shape
    return tuple([axis for axis, length in enumerate(padded) if length == 1])


def _sum_to(backend: Backend, gradient: AnyArray, like: AnyArray) -> AnyArray:
    dtype = dtypes.native(like.dtype)
    if gradient.shape == like.shape and gradient.dtype == dtype:
        return gradient
    axes, initial = broadcast_axes(gradient.shape, like.shape), (np.zeros((), dtype),)
    (total,) = backend.results(Sum(gradient.dtype, dtype), [gradient], initial, axes, True)
    return backend.reshape(total, like.shape)


SUM_TO = Op("sum_to", like_second, *on_both(_sum_to), final(1))


def conform(gradient: AnyArray, array: AnyArray, target: Spec) -> AnyArray:
    """What a rule gave, in the shape and dtype of `array`, whose spec is `target`."""
    shape, dtype = spec_of(gradient)
    # An unknown length may turn out to be a 1 that was broadcast.
    if shape != target.shape or None in shape:
        return call(SUM_TO, gradient, array)
    return gradient if dtype == target.dtype else converted(gradient, dtypes.native(target.dtype))
