"""Scans of dask arrays.

Each block is scanned on its own, and each state is merged with that of the blocks before. A block's
total takes the same steps as its scan. So the next block goes on from the very state that gave the
last result, and no seam shows.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.reductions.tasks import Task
from numbaops._calls.scans import Scan
from numbaops._core import layout
from numbaops._core.fold import FLOAT_ERROR, Fold
from numbaops._core.stages import Partial, WithCarry
from numbaops._cpu import interface as cpu
from numbaops._dask.reductions import Part, attempt, merged, peak_of, placed
from numbaops._dask.tasks import Block, Graph, Key, aligned, key_of, require_known


class Pass(NamedTuple):
    """A scan along `axis`. One that `reports` tells of overflows, as NumPy would."""

    task: Task
    axis: int
    backwards: bool = False
    reports: bool = False


def scanned(op: Scan, a: Any, *, axis: int | None, dtype: np.dtype) -> Any:
    """The rule of a `Scan`."""
    if axis is None:
        if a.ndim > 1:
            require_known(op.name, a.shape)
        a, axis = da.empty(0, dtype=a.dtype) if a.size == 0 else a.ravel() if a.ndim != 1 else a, 0
    return prefixes(op.name, Pass(op.task(a.dtype, dtype), axis, reports=True), a)[0]


def prefixes(name: str, how: Pass, a: Any, *others: Any) -> list[Any]:
    """A dask array for each result of a scan. The `others` broadcast to `a`."""
    (fold, settings, _), axis = how.task, how.axis
    arrays = [a, *[aligned(x, a.chunks) for x in others]]
    graph, step = (
        Graph(name, arrays, {"how": repr(how), "settings": settings}),
        1 - 2 * how.backwards,
    )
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
    found = []
    for k, dtype in enumerate(fold.result_dtypes(*[x.dtype for x in settings])):
        pick = operator.itemgetter(k)
        picked = {block: graph.add("pick", pick, key) for block, key in results.items()}
        found.append(graph.array(f"result{k}", picked, a.chunks, dtype))
    return found


def _run(how: Pass, fold: Fold, first: int, arrays: Any, settings: Any, outputs: Any) -> int:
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
