"""A whole-array reduction as code that Numba compiles into a user's own kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core import cgutils

from numbaops._core import dtypes
from numbaops._core.fold import Fold
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.trace import Traced
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import WORD, operation
from numbaops._cpu.compile.numba import pipeline  # noqa: F401 (It shows Numba our helpers.)
from numbaops._cpu.compile.templates import inlined
from numbaops._cpu.simd.drivers import run_folder
from numbaops._cpu.simd.steps import FoldSteps, registers
from numbaops._cpu.simd.vectors import Access

# Users' rows tend to be short, and merging fewer lanes is quicker.
_LANES = 16


def whole_array(
    reducer: Reducer, settings: Sequence[np.ndarray] | None, kind: Any, error: str | None
) -> Callable[..., Any]:
    """The function that reduces an array of the Numba type `kind`, on its caller's thread.

    Without `settings`, `ddof` is the setting. With an `error`, it raises that as ValueError for an
    array without values.
    """
    first = _folder(reducer, reducer, settings, kind)
    has_variants = bool(reducer.scaled_variants())
    again = _folder(overflow_safe(reducer), reducer, settings, kind) if has_variants else first
    raises, needs_values = error is not None, isinstance(reducer, Extreme)

    def reduce(a: Any, axis: Any = None, ddof: Any = None) -> Any:
        result, is_empty, out_of_range = first(a, ddof)
        if raises and (a.size == 0 if needs_values else is_empty):
            raise ValueError(error)
        if has_variants and out_of_range:
            return again(a, ddof)[0]
        return result

    return reduce


def _folder(fold: Fold, reducer: Reducer, settings: Sequence[np.ndarray] | None, kind: Any) -> Any:
    """The helper `(a, ddof)` that gives the result, and whether it is empty or overflowed."""
    any_order = fold.commutes and not fold.indexed
    flat = kind.layout == "C" or (kind.layout == "F" and any_order)
    operands = 1 + fold.indexed
    inputs = (Access(reducer.source, 1 if flat else None), Access(None, None))[:operands]
    steps = FoldSteps(fold, (inputs, (), (), ()), _LANES if fold.commutes else 1, collapse=True)
    reset, fold_run = inlined(steps)("reset"), run_folder(operands, inlined(steps))
    result = _outcome(steps, settings, fold.results, reducer.result)
    is_empty = _outcome(steps, settings, fold.warning_flags, dtypes.BOOL)
    out_of_range = _outcome(steps, (), lambda state: (fold.out_of_range(state),), dtypes.BOOL)
    itemsize, ahead = reducer.source.itemsize, (4096, 0)[:operands]

    def contiguous(state: Any, a: Any) -> None:
        cursor, lane = (np.int64(a.ctypes.data), 0)[:operands], (itemsize, 1)[:operands]
        fold_run(state, cursor, lane, a.size, ahead)

    def by_rows(state: Any, a: Any) -> None:
        index = 0
        for place in np.ndindex(a.shape[:-1]):
            row = np.int64(a[place].ctypes.data)
            cursor, lane = (row, index)[:operands], (a.strides[-1], 1)[:operands]
            fold_run(state, cursor, lane, a.shape[-1], ahead)
            index += a.shape[-1]

    gather = jit.helper(contiguous if flat else by_rows)

    @jit.helper
    def run(a: Any, ddof: Any) -> Any:
        state = registers()
        reset(state)
        gather(state, a)
        return result(state, ddof), is_empty(state, ddof), out_of_range(state, ddof)

    return run


def _outcome(
    steps: FoldSteps,
    settings: Sequence[np.ndarray] | None,
    conclude: Callable[..., Any],
    dtype: np.dtype,
) -> Any:
    """The intrinsic `(state, ddof)` that gives the first of what `conclude` gives."""

    def emit(builder: Any, state: Any, ddof: Any) -> Any:
        emitter, fields = steps.per_slice(builder, state)
        if settings is None:
            known = [Traced(emitter, np.int64 if ddof.type == WORD else np.float64, ddof)]
        else:
            known = [emitter.lift(setting) for setting in settings]
        parts = emitter.lift(conclude(fields, *known)[0]).parts
        return cgutils.make_anonymous_struct(builder, parts) if len(parts) > 1 else parts[0]

    return operation(dtype, emit)
