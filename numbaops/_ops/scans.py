"""Running sums. A scan's parameters are `axis` (None, or not negative) and the result's `dtype`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls import arguments
from numbaops._calls.arguments import ArrayLike
from numbaops._calls.backends import cuda
from numbaops._calls.reduction import Task
from numbaops._core import dtypes
from numbaops._core.dispatch import NoKernel, apply, fallback, operand, spec_of
from numbaops._core.op import Op, Spec
from numbaops._core.reducers.totals import Sum
from numbaops._cpu.folds import reduce as cpu_reduce
from numbaops._cpu.folds import scan as cpu_scan
from numbaops._gradients import folds as gradients


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scan(Op):
    """An op that gives a reducer's result for every prefix."""

    reference: Callable[..., Any]
    # The kinds of dtype in which it skips NaN.
    skips: str

    def task(self, source: np.dtype, dtype: np.dtype) -> Task:
        """The reducer from `source` to `dtype`."""
        return Task(Sum(dtypes.native(source), dtype, dtypes.kind(source) in self.skips))


def _infer(a: Spec, *, axis: int | None, dtype: np.dtype) -> Spec:
    if axis is not None:
        return Spec(a.shape, dtype)
    known = [length for length in a.shape if length is not None]
    return Spec((math.prod(known) if len(known) == len(a.shape) else None,), dtype)


def run_on_cpu(
    task: Task, a: np.ndarray, axis: int | None, out: np.ndarray | None = None, carry: Any = ()
) -> np.ndarray:
    """The scan of `a`, after the state `carry` if there is one."""
    dtype = task.reducer.result
    axes = tuple(range(a.ndim)) if axis is None else (axis,)
    if out is not None and out.dtype == dtype and not np.may_share_memory(a, out):
        result = out
    else:
        result = np.empty(a.size, dtype) if axis is None else np.empty_like(a, dtype)
    spread = result.reshape(a.shape)
    if flags := cpu_scan.scan(task.reducer, a, axes, spread, carry):

        def peak() -> np.ndarray:
            own = cpu_reduce.reduce(task.peak(), [a], (), axes, keepdims=True)[1]
            return np.maximum(own, abs(carry[0])) if carry else own

        last = spread[tuple(slice(-1, None) if k in axes else slice(None) for k in range(a.ndim))]
        task.report(flags, last, peak, "accumulate")
    if out is not None and result is not out:
        np.copyto(out, result, casting="unsafe")
    return result if out is None else out


def _scan(reference: Callable[..., Any], skips: str) -> Scan:
    def on_cpu(a: np.ndarray, *, axis: int | None, dtype: np.dtype, out: Any = None) -> np.ndarray:
        return run_on_cpu(op.task(a.dtype, dtype), a, axis, out)

    def on_gpu(a: Any, *, axis: int | None, dtype: np.dtype, out: Any = None) -> Any:
        return cuda.scan(op.task(a.dtype, dtype).reducer, a, axis, out=out)

    op = Scan(
        reference.__name__, _infer, on_cpu, on_gpu, gradients.SCAN, reference=reference, skips=skips
    )
    return op


CUMSUM = _scan(np.cumsum, skips="")
NANCUMSUM = _scan(np.nancumsum, skips="fc")


def _call(op: Scan, a: Any, axis: Any, dtype: Any, out: Any) -> Any:
    try:
        array, target = operand(a), arguments.output_of(out)
        spec = spec_of(array)
        axes = arguments.axes_of(op.reference, axis, len(spec.shape))
        result_dtype = arguments.result_dtype(op.reference, spec.dtype, dtype, target)
    except NoKernel as cause:
        return fallback(cause, op.reference, a, axis=axis, dtype=dtype, out=out)
    params: dict[str, Any] = {
        "axis": axes[0] if axes and axis is not None else None,
        "dtype": result_dtype,
    }
    arguments.check_output_shape(target, _infer(spec, **params).shape)
    result = apply(op, (array,), params, target)
    return result if out is None else out


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Any:
    """The running sum along `axis`, as `numpy.cumsum` gives it, but without error building up."""
    return _call(CUMSUM, a, axis, dtype, out)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Any:
    """The running sum along `axis`, counting NaN as zero, as `numpy.nancumsum` gives it."""
    return _call(NANCUMSUM, a, axis, dtype, out)
