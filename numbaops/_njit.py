"""The whole-array reductions and quantiles inside users' own `@njit` functions.

This module is imported as soon as both Numba and any public function have been.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from numbaops._calls.common.functions import registered
from numbaops._calls.order.quantiles import Median, Quantile
from numbaops._calls.reductions.reduction import Reduction
from numbaops._core.quantiles import MEDIAN, Method
from numbaops._core.reducers.variances import Variance
from numbaops._cpu import interface as cpu

# These fill the registry.
from numbaops._ops.order import quantiles  # noqa: F401
from numbaops._ops.reductions import extremes, logic, moments, statistics, sums  # noqa: F401

# Stated, because an overload otherwise inherits its first caller's, and fastmath can't see NaNs.
_OPTIONS = {"fastmath": False, "error_model": "numpy"}


def _is_given(kind: Any) -> bool:
    return not isinstance(kind, types.NoneType | types.Omitted | None)


def _require_whole(name: str, a: Any, axis: Any) -> None:
    if not isinstance(a, types.Array) or _is_given(axis):
        raise TypingError(f"in compiled code, {name} takes one array, and no axis")


def _register_reduction(op: Reduction, function: Callable[..., Any]) -> None:
    def implement(a: Any, axis: Any = None, ddof: Any = None) -> Callable[..., Any]:
        _require_whole(op.name, a, axis)
        given_ddof = _is_given(ddof)
        task = op.default_task(as_dtype(a.dtype))
        if given_ddof and not isinstance(task.reducer, Variance):
            raise TypingError(f"{op.name} takes no ddof")
        error = f"{op.name} of an array without values" if op.needs_values else None
        return cpu.njit_reduction(task.reducer, None if given_ddof else task.settings, a, error)

    overload(function, jit_options=_OPTIONS)(implement)


def _finder(op: Quantile, method: Method, a: Any, axis: Any) -> Callable[..., Any]:
    _require_whole(op.name, a, axis)
    if (source := as_dtype(a.dtype)).kind == "c":
        raise TypingError(f"in compiled code, {op.name} takes no complex numbers")
    return cpu.njit_quantile(method, source, op.default_dtype(source), op.skip_nan)


def _register_median(op: Median, function: Callable[..., Any]) -> None:
    def implement(a: Any, axis: Any = None) -> Callable[..., Any]:
        find = _finder(op, MEDIAN, a, axis)

        def median(a: Any, axis: Any = None) -> Any:
            return find(a, 0.5)

        return median

    overload(function, jit_options=_OPTIONS)(implement)


def _register_quantile(op: Quantile, function: Callable[..., Any]) -> None:
    scale, error = op.scale, f"q of {op.name} must be in the range [0, {op.scale}]"

    def implement(a: Any, q: Any, axis: Any = None) -> Callable[..., Any]:
        if not isinstance(q, types.Integer | types.Float):
            raise TypingError(f"in compiled code, {op.name} takes one number for q")
        find = _finder(op, Method("linear"), a, axis)

        def quantile(a: Any, q: Any, axis: Any = None) -> Any:
            if not 0 <= q <= scale:
                raise ValueError(error)
            return find(a, np.float64(q) / scale)

        return quantile

    overload(function, jit_options=_OPTIONS)(implement)


for _entry in registered(Reduction).values():
    _register_reduction(*_entry)
for _entry in registered(Median).values():
    _register_median(*_entry)
for _entry in registered(Quantile).values():
    _register_quantile(*_entry)

# A function may be imported by Numba's own look-up of its name, after that has read the overloads.
if global_compiler_lock.is_locked():
    cpu_target.typing_context.refresh()
