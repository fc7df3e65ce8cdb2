"""The whole-array reductions inside users' own `@njit` functions."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.errors import TypingError
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from numbaops import _ops  # noqa: F401 (it fills the registry)
from numbaops._calls.functions import registered
from numbaops._calls.reduction import Reduction
from numbaops._core.reducers.moments import Variance
from numbaops._cpu.folds import inline

# Stated, because an overload otherwise inherits its first caller's, and fastmath can't see NaNs.
_OPTIONS = {"fastmath": False, "error_model": "numpy"}


def _register(op: Reduction, function: Callable[..., Any]) -> None:
    def implement(a: Any, axis: Any = None, ddof: Any = None) -> Callable[..., Any]:
        given_axis, given_ddof = (
            not isinstance(kind, types.NoneType | types.Omitted | None) for kind in (axis, ddof)
        )
        if not isinstance(a, types.Array) or given_axis:
            raise TypingError(f"in compiled code, {op.name} takes one array, and no axis")
        task = op.default_task(as_dtype(a.dtype))
        if given_ddof and not isinstance(task.reducer, Variance):
            raise TypingError(f"{op.name} takes no ddof")
        error = f"{op.name} of an array without values" if op.needs_values else None
        return inline.whole_array(task.reducer, None if given_ddof else task.settings, a, error)

    overload(function, jit_options=_OPTIONS)(implement)


for _op, _function in registered(Reduction).values():
    _register(_op, _function)
