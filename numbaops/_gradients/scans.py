"""The gradient rules of the cumulative functions, which are scans in the other direction."""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np

from numbaops._calls.common.backends import on_both
from numbaops._calls.scans import Scan, scanner
from numbaops._core import derivatives, dtypes
from numbaops._core.backend import Backend
from numbaops._core.dtypes import FLOAT64
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Step
from numbaops._core.reducers.cumulative import Exclusive, Horner, times_unless_zero
from numbaops._core.reducers.gradients import Ties, is_tie
from numbaops._core.reducers.sums import Product, Sum
from numbaops._core.reducers.tie_gradients import RunSum
from numbaops._core.stages import Partial
from numbaops._core.types import BackendArray, Value
from numbaops._gradients import backward

# From the back end, the axis, `skip_nan`, the upstream gradient and the input, to the gradient.
_Gradient = Callable[..., BackendArray]


def _backward(
    backend: Backend, *arrays: BackendArray, gradient: _Gradient, skip_nan: bool, axis: int | None
) -> BackendArray:
    upstream, a = arrays
    values = backend.reshape(a, upstream.shape) if axis is None else a
    found = gradient(backend, axis or 0, skip_nan, upstream, values)
    if skip_nan:
        backend.evaluate(Formula(derivatives.unless_nan, found.dtype), values, found, out=found)
    return backend.reshape(found, a.shape)


BACKWARD = Op("cumulative_gradient", backward.like_second, *on_both(_backward), backward.final(2))


def _rules(gradient: _Gradient) -> tuple[Rule]:
    def rule(step: Step) -> BackendArray:
        params = {"skip_nan": bool(cast(Scan, step.op).skips), "axis": step.params["axis"]}
        return backward.call(BACKWARD, step.upstream, *step.arrays, gradient=gradient, **params)

    return (rule,)


def _of_sum(backend: Backend, axis: int, skip_nan: bool, *arrays: BackendArray) -> BackendArray:
    (upstream, a), scan = arrays, scanner(backend, axis)
    return scan(Sum(upstream.dtype, dtypes.native(a.dtype)), upstream, backwards=True)[0]


def _of_product(backend: Backend, axis: int, skip_nan: bool, *arrays: BackendArray) -> BackendArray:
    """It never divides by a factor, so it is right where some are zero."""
    (upstream, a), scan, dtype = arrays, scanner(backend, axis), dtypes.native(arrays[1].dtype)
    (before,) = scan(Exclusive(Product(dtype, FLOAT64, skip_nan)), a)
    (after,) = scan(Exclusive(Horner(skip_nan)), a, upstream, backwards=True)
    return backend.evaluate(Formula(_product_gradient, dtype), upstream, before, after)


def _product_gradient(upstream: Value, before: Value, after: Value) -> Value:
    return times_unless_zero(upstream + after, before)


def _of_extreme(
    largest: bool, backend: Backend, axis: int, skip_nan: bool, *arrays: BackendArray
) -> BackendArray:
    """Each result's gradient is shared evenly by the values so far that equal it."""
    (upstream, a), scan, dtype = arrays, scanner(backend, axis), dtypes.native(arrays[1].dtype)
    best, ties, _ = scan(Partial(Ties(dtype, FLOAT64, skip_nan, largest=largest)), a)
    shares = backend.evaluate(Formula(_share, FLOAT64), upstream, ties)
    (totals,) = scan(RunSum(), best, shares, backwards=True)
    return backend.evaluate(Formula(_if_tie, dtype), a, best, totals)


def _share(upstream: Value, ties: Value) -> Value:
    return np.where(ties > 0, upstream / ties, 0.0)


def _if_tie(value: Value, best: Value, total: Value) -> Value:
    return np.where(is_tie(value.astype(np.float64), best), total, 0.0)


SUM, PRODUCT = _rules(_of_sum), _rules(_of_product)
MINIMUM, MAXIMUM = (_rules(functools.partial(_of_extreme, largest)) for largest in (False, True))
