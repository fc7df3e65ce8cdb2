"""What every scan does around its reducer.

A scan's parameters are `axis` (None, or not negative) and the result's `dtype`.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls import arguments
from numbaops._calls.backends import cpu, cuda
from numbaops._calls.functions import Function, Request
from numbaops._calls.tasks import Task, Types
from numbaops._core import dtypes, layout
from numbaops._core.dispatch import operand, spec_of
from numbaops._core.op import Rule, Spec


class Scan(Function):
    """The op that gives, for every prefix, the result of the task that `bind(types)` gives.

    It skips NaN in the kinds of dtype in `skips`.
    """

    accepts_by_layout = True

    def __init__(
        self,
        reference: Callable[..., Any],
        bind: Callable[[Types], Task],
        *,
        skips: str = "",
        gradients: tuple[Rule | None, ...] = (),
    ) -> None:
        super().__init__(reference, gradients)
        self.bind, self.skips = bind, skips

    def accept(self, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Request:
        a, out = operand(a), arguments.output_of(out)
        spec = spec_of(a)
        axes = arguments.axes_of(self.reference, axis, len(spec.shape))
        params: dict[str, Any] = {
            "axis": axes[0] if axes and axis is not None else None,
            "dtype": arguments.result_dtype(self.reference, spec.dtype, dtype, out),
        }
        arguments.check_output_shape(out, self.infer(spec, **params).shape)
        return Request((a,), params, out, repeatable=spec.dtype.kind != "c" or dtype is None)

    def infer(self, a: Spec, *, axis: int | None, dtype: np.dtype) -> Spec:
        return Spec(layout.flat_shape(a.shape) if axis is None else a.shape, dtype)

    def plan(self, a: Any, *, axis: int | None, dtype: np.dtype) -> Callable[..., Any]:
        return functools.partial(_scan, self.task(a.dtype, dtype), axis)

    def cuda(self, a: Any, *, axis: int | None, dtype: np.dtype, out: Any = None) -> Any:
        task = self.task(a.dtype, dtype)
        return cuda.scan(task.reducer.finest(), a, axis, task.settings, out=out)

    def task(self, source: np.dtype, dtype: np.dtype) -> Task:
        """The task from `source` to `dtype`."""
        skip_nan = dtypes.kind(source) in self.skips
        return self.bind(Types(dtypes.native(source), dtype, skip_nan, False, None))


def _scan(task: Task, axis: int | None, a: np.ndarray, out: Any = None) -> np.ndarray:
    dtype = task.reducer.result
    axes = tuple(range(a.ndim)) if axis is None else (axis,)
    if out is not None and out.dtype == dtype and not np.may_share_memory(a, out):
        result = out
    else:
        result = np.empty(a.size, dtype) if axis is None else np.empty_like(a, dtype)
    spread = result.reshape(a.shape)
    if flags := cpu.accumulate(task.reducer, [a], task.settings, axes, [spread], seamless=True):
        task.report(
            flags, spread, lambda: cpu.results(task.peak(), [a], (), axes, True)[0], "accumulate"
        )
    if out is not None and result is not out:
        np.copyto(out, result, casting="unsafe")
    return result if out is None else out
