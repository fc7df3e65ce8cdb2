"""What every scan does around its reducer.

A scan's parameters are `axis` (None, or not negative) and the result's `dtype`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from numbaops._calls.common import arguments
from numbaops._calls.common.backends import cpu, cuda
from numbaops._calls.common.functions import Function, Request
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._core import dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.dispatch import operand, spec_of
from numbaops._core.fold import Fold
from numbaops._core.layout import Layout
from numbaops._core.op import Rule, Spec
from numbaops._core.plans import planner
from numbaops._core.types import AnyArray, Argument


class Scanner(Protocol):
    """Gives a new array for each result of a scan along one axis, from its end if `backwards`."""

    def __call__(
        self, fold: Fold, *inputs: AnyArray, settings: Sequence[float] = (), backwards: bool = False
    ) -> Sequence[AnyArray]: ...


def scanner(backend: Backend, axis: int) -> Scanner:
    """The `Scanner` of a back end. The inputs have the first one's number of axes, or none."""

    def scan(
        fold: Fold, *inputs: AnyArray, settings: Sequence[float] = (), backwards: bool = False
    ) -> Sequence[AnyArray]:
        outputs = [
            backend.empty_like(inputs[0], dtype=dtype, order="K", shape=None)
            for dtype in fold.result_dtypes(*[dtypes.FLOAT64] * len(settings))
        ]
        read, written = (
            [backend.flip(x, axis) if backwards and x.shape else x for x in group]
            for group in (inputs, outputs)
        )
        if inputs[0].size:
            scalars = [np.array(setting, np.float64) for setting in settings]
            backend.accumulate(fold, read, scalars, (axis,), written)
        return outputs

    return scan


class Scan(Function):
    """The op that gives, for every prefix, the result of the task that `bind(types)` gives.

    It skips NaN in the kinds of dtype in `skips`.
    """

    array_names = ("out",)
    converts_literals = True

    def __init__(
        self,
        reference: Callable[..., AnyArray],
        bind: Callable[[Types], Task],
        *,
        skips: str = "",
        gradients: tuple[Rule | None, ...] = (),
    ) -> None:
        super().__init__(reference, gradients)
        self.bind, self.skips = bind, skips

    def accept(
        self, a: AnyArray, axis: Argument = None, dtype: Argument = None, out: AnyArray = None
    ) -> Request:
        a, out = operand(a), arguments.output_of(out)
        spec = spec_of(a)
        axes = arguments.axes_of(self.reference, axis, len(spec.shape))
        params: dict[str, Argument] = {
            "axis": axes[0] if axes and axis is not None else None,
            "dtype": arguments.result_dtype(self.reference, spec.dtype, dtype, out),
        }
        arguments.check_output_shape(out, self.infer(spec, **params).shape)
        return Request((a,), params, out, repeatable=spec.dtype.kind != "c" or dtype is None)

    def infer(self, a: Spec, *, axis: int | None, dtype: np.dtype) -> Spec:
        return Spec(layout.flat_shape(a.shape) if axis is None else a.shape, dtype)

    def plan(self, a: AnyArray, *, axis: int | None, dtype: np.dtype) -> Callable[..., AnyArray]:
        return _plan(self, layout.of(a), axis, dtype)

    def cuda(
        self, a: AnyArray, *, axis: int | None, dtype: np.dtype, out: AnyArray = None
    ) -> AnyArray:
        task = self.task(a.dtype, dtype)
        return cuda.scan(task.reducer.most_accurate(), a, axis, task.settings, out=out)

    def as_fold(self, source: np.dtype, *, dtype: np.dtype, **params: Argument) -> Fold | None:
        """The fold whose scan this is, if it takes no settings."""
        fold, settings, _ = self.task(source, dtype)
        return None if settings else fold

    def task(self, source: np.dtype, dtype: np.dtype) -> Task:
        """The task from `source` to `dtype`."""
        skip_nan = dtypes.kind(source) in self.skips
        return self.bind(Types(dtypes.native(source), dtype, skip_nan, False, None))


@planner
def _plan(op: Scan, array: Layout, axis: int | None, dtype: np.dtype) -> Callable[..., AnyArray]:
    task, shape = op.task(array.dtype, dtype), array.shape
    fold, settings, dtype = task.reducer, task.settings, task.reducer.result
    axes = tuple(range(len(shape))) if axis is None else (axis,)
    order = layout.result_order("C" if axis is None else "K", shape, array.strides)
    strides = layout.dense_strides(shape, dtype.itemsize, order)
    fresh: Any = (math.prod(shape), dtype) if axis is None else (shape, dtype, None, 0, strides)
    kinds = tuple(map(layout.of, settings))

    @functools.lru_cache(maxsize=4)
    def kernel(strides: tuple[int, ...]) -> Callable[..., int]:
        return cpu.scan_plan(fold, (array,), kinds, (Layout(shape, strides, dtype),), axes, True)

    def run(a: np.ndarray, out: AnyArray = None) -> np.ndarray:
        is_direct = out is not None and out.dtype == dtype and not np.may_share_memory(a, out)
        result = out if is_direct else np.ndarray(*fresh)
        spread = result if result.ndim == len(shape) else result.reshape(shape)
        if flags := kernel(spread.strides)(a, *settings, spread):
            peak = task.peak()
            task.report(
                flags, spread, lambda: cpu.results(peak, [a], (), axes, True)[0], "accumulate"
            )
        if out is None or is_direct:
            return result
        np.copyto(out, result, casting="unsafe")
        return out

    return run
