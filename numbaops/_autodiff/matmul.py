"""The matrix product, for tensors and graph symbols, whose gradient ignores unused NaNs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._autodiff.arithmetic import array_of, by_numpy
from numbaops._calls.common.backends import cuda, on_both
from numbaops._core import derivatives, dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op, Spec, Step
from numbaops._core.reducers.gradients import Contraction
from numbaops._core.types import AnyArray
from numbaops._gradients import backward


def _infer(a: Spec, b: Spec) -> Spec:
    if not a.shape or not b.shape:
        raise ValueError(f"matmul needs at least one dimension, not shapes {a.shape} and {b.shape}")
    inner = a.shape[-1], b.shape[-2:][0]
    if None not in inner and inner[0] != inner[1]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} differ in the summed length")
    batch = layout.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return Spec((*batch, *a.shape[-2:-1], *columns), dtypes.loop(np.matmul, a.dtype, b.dtype)[-1])


def _product(a: AnyArray, b: AnyArray) -> AnyArray:
    if isinstance(a, np.ndarray):
        return by_numpy(np.matmul, a, b)
    # torch doesn't promote.
    dtype = _infer(spec_of(a), spec_of(b)).dtype
    return backward.converted(a, dtype) @ backward.converted(b, dtype)


def _skipping_zeros(
    product: Callable[[Any, Any], Any], upstream: AnyArray, factor: AnyArray
) -> AnyArray:
    """`product(upstream, factor)` without the terms whose upstream is zero."""
    # A look at the data saves work on the host, but would cost a GPU a synchronisation.
    on_host = isinstance(upstream, np.ndarray)
    if on_host:
        plain = product(upstream, factor)
        if np.isfinite(factor if factor.size < plain.size else plain).all():
            return plain
    dtype = spec_of(upstream).dtype
    finite = product(upstream, backward.fused(derivatives.finite_part, dtype, factor))

    def count(of_upstream: Callable[..., AnyArray], of_factor: Callable[..., AnyArray]) -> AnyArray:
        left, right = (of_upstream, upstream), (of_factor, factor)
        return product(*[backward.fused(test, dtypes.FLOAT64, x) for test, x in (left, right)])

    nonfinite = count(derivatives.is_nonzero, derivatives.is_nonfinite)
    if on_host and not nonfinite.any():
        return finite
    balance = count(np.sign, derivatives.infinite_sign)
    return backward.fused(derivatives.with_nonfinite_terms, dtype, finite, nonfinite, balance)


def _infer_gradient(upstream: Spec, a: Spec, b: Spec, *, position: int) -> Spec:
    own, other = (b, a) if position else (a, b)
    if len(own.shape) == 1:
        return Spec(own.shape, upstream.dtype)
    return Spec(
        (*layout.broadcast_shapes(own.shape[:-2], other.shape[:-2]), *own.shape[-2:]),
        upstream.dtype,
    )


@np.errstate(all="ignore")
def _matrix_gradient(upstream: AnyArray, a: AnyArray, b: AnyArray, *, position: int) -> AnyArray:
    if b.ndim == 1:
        b, upstream = b[:, None], upstream[..., None]
    if a.ndim == 1:
        a, upstream = a[None], upstream[..., None, :]
    if position == 0:
        # NumPy's `matmul` is several times slower than `multiply` at an outer product.
        is_outer = isinstance(b, np.ndarray) and b.shape[-1] == 1
        product = functools.partial(by_numpy, np.multiply) if is_outer else _product
        return _skipping_zeros(product, upstream, b.swapaxes(-1, -2))
    return _skipping_zeros(lambda g, x: _product(x, g), upstream, a.swapaxes(-1, -2))


def _vector_gradient(
    backend: Backend, upstream: AnyArray, a: AnyArray, b: AnyArray, *, position: int
) -> AnyArray:
    """A reduction reads the other factor once, where products would take several passes."""
    factor = (b, a)[position]
    last = len(factor.shape) - 1
    kept = last if position else max(last - 1, 0)
    spread = backend.reshape(upstream, layout.reduced_shape(factor.shape, (kept,), keepdims=True))
    fold = Contraction(dtypes.native(factor.dtype), upstream.dtype)
    axes = tuple(axis for axis in range(last + 1) if axis != kept)
    return backend.results(fold, [factor, spread], (), axes, False)[0]


def _rule(step: Step) -> AnyArray:
    is_vector = len(spec_of(step.arrays[step.position]).shape) == 1
    op = _OF_VECTOR if is_vector else _OF_MATRIX
    return backward.call(op, step.upstream, *step.arrays, position=step.position)


def _by_gpu_library(function: Callable[..., AnyArray]) -> Callable[..., AnyArray]:
    return functools.partial(cuda.borrow, "matmul", function)


_OF_MATRIX = Op(
    "matmul",
    _infer_gradient,
    _matrix_gradient,
    _by_gpu_library(_matrix_gradient),
    backward.final(3),
)
_OF_VECTOR = Op("matmul", _infer_gradient, *on_both(_vector_gradient), backward.final(3))
MATMUL = Op("matmul", _infer, _product, _by_gpu_library(_product), (_rule, _rule))


def matmul(a: AnyArray, b: AnyArray) -> AnyArray:
    """`a @ b`, on any kinds of array."""
    return backward.call(MATMUL, array_of(a), array_of(b))
