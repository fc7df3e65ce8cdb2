"""A whole-array reduction as code that Numba compiles into a user's own kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.extremes import Extreme
from numbaops._cpu import jit
from numbaops._cpu.drivers import run_folder
from numbaops._cpu.steps import FoldSteps
from numbaops._cpu.vectors import Access

# Users' rows tend to be short, and merging fewer lanes is quicker.
_LANES = 16


def whole_array(
    reducer: Reducer, settings: Sequence[np.ndarray] | None, kind: Any, error: str | None
) -> Callable[..., Any]:
    """The function that reduces an array of the Numba type `kind`, on its caller's thread.

    Without `settings`, `ddof` is the setting. With an `error`, it raises that as ValueError for an
    array without values.
    """
    flat = kind.layout == "C" or (kind.layout == "F" and not reducer.indexed)
    operands = 1 + reducer.indexed
    inputs = (Access(reducer.source, 1 if flat else None), Access(None, None))[:operands]
    steps = FoldSteps(reducer, inputs, (), (), _LANES, collapse=True)
    identity, fold_run = steps.identity, run_folder(reducer, steps, operands, _LANES)
    result, is_empty = steps.scalar_result(settings, reducer.result)
    itemsize, ahead = reducer.source.itemsize, (4096, 0)[:operands]
    raises, needs_values = error is not None, isinstance(reducer, Extreme)

    def contiguous(a: Any) -> Any:
        cursor, lane = (np.int64(a.ctypes.data), 0)[:operands], (itemsize, 1)[:operands]
        return fold_run(identity(), cursor, lane, a.size, ahead)

    def by_rows(a: Any) -> Any:
        state, index = identity(), 0
        for place in np.ndindex(a.shape[:-1]):
            row = np.int64(a[place].ctypes.data)
            cursor, lane = (row, index)[:operands], (a.strides[-1], 1)[:operands]
            state = fold_run(state, cursor, lane, a.shape[-1], ahead)
            index += a.shape[-1]
        return state

    gather = jit.helper(contiguous if flat else by_rows)

    def reduce(a: Any, axis: Any = None, ddof: Any = None) -> Any:
        state = gather(a)
        if raises and (a.size == 0 if needs_values else is_empty(state, ddof)):
            raise ValueError(error)
        return result(state, ddof)

    return reduce
