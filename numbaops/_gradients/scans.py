"""The gradient rules of the cumulative functions, which are scans in the other direction."""

from collections.abc import Callable
from typing import cast

from numbaops._calls.common.backends import on_both
from numbaops._calls.scans import Scan, Scanner, scanner
from numbaops._core import derivatives, dtypes
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.op import Op, Rule, Step
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import BackendArray
from numbaops._gradients import backward

# From the scanner, the upstream gradient, the input, and `skip_nan`, to the input's gradient.
_Gradient = Callable[[Scanner, BackendArray, BackendArray, bool], BackendArray]


def _backward(
    backend: Backend, *arrays: BackendArray, gradient: _Gradient, skip_nan: bool, axis: int | None
) -> BackendArray:
    upstream, a = arrays
    values = backend.reshape(a, upstream.shape) if axis is None else a
    found = gradient(scanner(backend, axis or 0), upstream, values, skip_nan)
    if skip_nan:
        backend.evaluate(Formula(derivatives.unless_nan, found.dtype), values, found, out=found)
    return backend.reshape(found, a.shape)


BACKWARD = Op("cumulative_gradient", backward.like_second, *on_both(_backward), backward.final(2))


def _rules(gradient: _Gradient) -> tuple[Rule]:
    def rule(step: Step) -> BackendArray:
        params = {"skip_nan": bool(cast(Scan, step.op).skips), "axis": step.params["axis"]}
        return backward.call(BACKWARD, step.upstream, *step.arrays, gradient=gradient, **params)

    return (rule,)


def _of_sum(scan: Scanner, upstream: BackendArray, a: BackendArray, skip_nan: bool) -> BackendArray:
    return scan(Sum(upstream.dtype, dtypes.native(a.dtype)), upstream, backwards=True)[0]


SUM = _rules(_of_sum)
