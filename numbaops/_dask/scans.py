"""Scans of dask arrays.

Each block is scanned alone, and each prefix is merged with the state of the earlier blocks. A
block's total is computed by the same steps as its scan. So the next block continues from exactly
the state that gave the last result, and results don't show where the blocks meet.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.reductions.tasks import Task
from numbaops._calls.scans import Scan
from numbaops._core import layout
from numbaops._core.fold import FLOAT_ERROR, Fold
from numbaops._core.stages import Partial, WithCarry
from numbaops._core.types import AnyArray
from numbaops._cpu import interface as cpu
from numbaops._dask.reductions import Part, attempt, merged, peak_of, placed
from numbaops._dask.task_graph import Block, Graph, Key, aligned, key_of, require_known

_Arrays = Sequence[np.ndarray]


class Pass(NamedTuple):
    """A scan along `axis`. If it `reports`, it warns of overflows as NumPy would."""

    task: Task
    axis: int
    backwards: bool = False
    reports: bool = False


def scanned(op: Scan, a: da.Array, *, axis: int | None, dtype: np.dtype) -> da.Array:
    """A cumulative function along `axis`, or of the flattened array."""
    if axis is None:
        if a.ndim > 1:
            require_known(op.name, a.shape)
        a, axis = da.empty(0, dtype=a.dtype) if a.size == 0 else a.ravel() if a.ndim != 1 else a, 0
    return prefixes(op.name, Pass(op.task(a.dtype, dtype), axis, reports=True), a)[0]


def prefixes(name: str, how: Pass, a: da.Array, *others: AnyArray) -> list[da.Array]:
    """A dask array for each result of a scan. The `others` broadcast to `a`."""
    (fold, settings, _), axis = how.task, how.axis
    arrays = [a, *[aligned(x, a.chunks) for x in others]]
    graph = Graph(name, arrays, {"how": repr(how), "settings": settings})
    step = -1 if how.backwards else 1
    if fold.indexed:
        require_known(name, [a.shape[axis]])
    starts = list(itertools.accumulate(a.chunks[axis][::step], initial=0))[:-1][::step]
    merge = functools.partial(merged, fold)
    results: dict[Block, Key] = {}
    carries: dict[Block, Key] = {}
    for block in list(np.ndindex(a.numblocks))[::step]:
        line, keys = block[:axis] + block[axis + 1 :], [key_of(x, block) for x in arrays]
        before, first = carries.get(line), starts[block[axis]]
        results[block] = graph.add("scan", functools.partial(_scan, how, first), before, *keys)
        own = graph.add("chunk", functools.partial(_total, how, first), *keys)
        carries[line] = graph.add("merge", merge, before, own) if before else own
    return graph.arrays(results, a.chunks, fold.result_dtypes(*[x.dtype for x in settings]))


def _run(
    how: Pass, fold: Fold, first: int, arrays: _Arrays, settings: _Arrays, outputs: _Arrays
) -> int:
    """Scan a block that starts at the index `first`."""
    if how.backwards:
        arrays, outputs = (
            [np.flip(x, how.axis) if x.ndim else x for x in group] for group in (arrays, outputs)
        )
    stage, arrays = placed(fold, first, list(arrays))
    return cpu.scan_in_one_piece(stage, arrays, settings, (how.axis,), outputs)


def _total(how: Pass, first: int, *arrays: np.ndarray) -> Part:
    a, axes = arrays[0], (how.axis,)

    def last_state(fold: Fold) -> Sequence[Any]:
        shape = layout.reduced_shape(a.shape, axes, keepdims=True)
        state = [np.full(shape, nothing) for nothing in fold.identity()]
        # Every prefix is written to the same place, where the last one stays.
        spread = [np.broadcast_to(field, a.shape) for field in state]
        return _run(how, Partial(fold), first, arrays, (), spread), *state

    flags, state, is_overflow_safe = attempt(how.task.reducer, last_state)
    peak = peak_of(how.task, flags * how.reports, [a], axes)
    return Part(state, is_overflow_safe, peak, a.shape[how.axis])


def _scan(how: Pass, first: int, before: Part | None, *arrays: np.ndarray) -> list[np.ndarray]:
    task, a = how.task, arrays[0]
    kinds = task.reducer.result_dtypes(*[x.dtype for x in task.settings])
    results = [np.empty_like(a, dtype) for dtype in kinds]

    def run(fold: Fold, *carry: Sequence[np.ndarray]) -> Sequence[Any]:
        stage, state = (WithCarry(fold), carry[0]) if carry else (fold, ())
        return (_run(how, stage, first, arrays, [*state, *task.settings], results),)

    flags, _, is_overflow_safe = attempt(task.reducer, run, *[before] if before else [])
    if how.reports and (flags := flags | FLOAT_ERROR * is_overflow_safe):
        peak = np.maximum(peak_of(task, flags, [a], (how.axis,)), before.peak if before else 0)
        task.report(flags, results[0], lambda: np.asarray(peak), "accumulate")
    return results
