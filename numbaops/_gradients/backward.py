"""The ops of which backward passes are made: fused formulas, and undoing a broadcast."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.backends import cpu, cuda
from numbaops._core import derivatives, dtypes, formulas, layout
from numbaops._core.dispatch import apply, setting, spec_of
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.op import Op, Rule, Shape, Spec, Step
from numbaops._core.plans import planner
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import AnyArray, Argument

# Below this size NumPy has run a formula before a kernel has been looked up.
_KERNEL_SIZE = 1 << 13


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
    for array in arrays:
        # Deferred arrays record the formula's operations, and fuse them with their neighbours.
        if type(array) is np.ndarray and array.size >= _KERNEL_SIZE:
            if derivatives.TRANSCENDENTAL.isdisjoint(formula.constants):
                with contextlib.suppress(cpu.NotCompiled), setting(cpu.has_alternative, True):
                    return cpu.evaluate(formula, *arrays)
            break
    result = formula.function(*arrays, *formula.constants)
    is_final = result.dtype == formula.result and result is not arrays[0]
    return result if is_final else formulas.cast(result, formula.result)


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


def summation(gradient: AnyArray, like: AnyArray) -> tuple[Sum, np.ndarray, layout.Axes]:
    """The reducer, its initial value and the axes that undo the broadcast of `like`."""
    dtype = dtypes.native(like.dtype)
    padded = (1,) * (len(gradient.shape) - len(like.shape)) + like.shape
    axes = tuple([axis for axis, length in enumerate(padded) if length == 1])
    return Sum(gradient.dtype, dtype), np.zeros((), dtype), axes


@planner
def _sum_plan(gradient: tuple[Any, ...], shape: Shape, dtype: np.dtype) -> Callable[..., Any]:
    fold, initial, axes = summation(whole := Layout(*gradient), Spec(shape, dtype))
    kernel = cpu.fold_plan(fold, (whole,), (initial.dtype,), axes, True)
    return lambda array: kernel(array, initial)[1].reshape(shape)


def _sum_to_on_cpu(gradient: np.ndarray, like: np.ndarray) -> np.ndarray:
    if gradient.shape == like.shape and gradient.dtype == dtypes.native(like.dtype):
        return gradient
    whole = gradient.shape, gradient.strides, gradient.dtype
    return _sum_plan(whole, like.shape, like.dtype)(gradient)


def _sum_to_on_gpu(gradient: AnyArray, like: AnyArray) -> AnyArray:
    if gradient.shape == like.shape and gradient.dtype == like.dtype:
        return gradient
    fold, initial, axes = summation(gradient, like)
    return cuda.reshape(cuda.results(fold, [gradient], (initial,), axes, True)[0], like.shape)


SUM_TO = Op("sum_to", like_second, _sum_to_on_cpu, _sum_to_on_gpu, final(1), shape_only=(1,))


def conform(gradient: AnyArray, array: AnyArray, target: Spec) -> AnyArray:
    """What a rule gave, in the shape and dtype of `array`, whose spec is `target`."""
    shape, dtype = spec_of(gradient)
    # An unknown length may turn out to be a 1 that was broadcast.
    if shape != target.shape or None in shape:
        return call(SUM_TO, gradient, array)
    return gradient if dtype == target.dtype else converted(gradient, dtypes.native(target.dtype))
