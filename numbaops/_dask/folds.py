"""Reductions and scans of dask arrays. What passes between tasks is the reducers' wide state."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls import reduction
from numbaops._calls.reduction import Task
from numbaops._core import layout
from numbaops._core.dispatch import spec_of
from numbaops._core.fold import SUSPECT, Fold, Merged, Partial
from numbaops._core.layout import Axes
from numbaops._core.reducers.extremes import NOWHERE
from numbaops._cpu.folds.reduce import reduce
from numbaops._dask.tasks import Block, Graph, Key, aligned, groups, key_of, require_known
from numbaops._ops import scans


class _Part(NamedTuple):
    """What is known of some blocks."""

    # With the reduced axes kept, at length 1.
    state: Sequence[np.ndarray]
    # The largest magnitude in those blocks whose state is suspect.
    peak: Any
    # How many elements of each slice they hold.
    depth: int


def reduced(op: reduction.Reduction, a: Any, where: Any, second: Any, **params: Any) -> Any:
    """A state per block, merged in a tree and then finished."""
    axes, keepdims, a = params["axis"], params["keepdims"], da.asarray(a)
    task = op.task(*[x if x is None else spec_of(x) for x in (a, where, second)], **params)
    arrays = [a, aligned(where, a.chunks), aligned(second, a.chunks)]
    graph = Graph(op.name, arrays, params)
    shape = [a.shape[axis] for axis in axes]
    if task.reducer.indexed:
        require_known(op.name, shape)
    edges = [list(itertools.accumulate(a.chunks[axis], initial=0)) for axis in axes]

    slices: dict[Block, list[Key]] = defaultdict(list)
    for block in np.ndindex(a.numblocks):
        corner = [edge[block[axis]] for axis, edge in zip(axes, edges, strict=True)]
        start = functools.partial(_start, task, axes, corner, shape)
        place = tuple(
            0 if k in axes else i for k, i in enumerate(block) if keepdims or k not in axes
        )
        slices[place].append(graph.add("chunk", start, *[key_of(x, block) for x in arrays]))

    merge = functools.partial(_merge, task.reducer)
    finish = functools.partial(_finish, task, axes, keepdims, op.lacks_stand_in(params))
    results = {}
    for place, parts in slices.items():
        while len(level := groups(parts)) > 1:
            parts = [graph.add("merge", merge, *group) for group in level]
        results[place] = graph.add("finish", finish, *parts)
    chunks = [
        (1,) if cuts == 1 else cuts for cuts in layout.reduced_shape(a.chunks, axes, keepdims)
    ]
    return graph.array("result", results, tuple(chunks), task.reducer.result)


def _start(
    task: Task,
    axes: Axes,
    corner: list[int],
    shape: list[int],
    a: np.ndarray,
    where: Any = None,
    second: Any = None,
) -> _Part:
    flags, *state = reduce(
        Partial(task.reducer), reduction.inputs(a, where, second), (), axes, True
    )
    own_shape = [a.shape[axis] for axis in axes]
    if task.reducer.indexed and axes and a.size:
        # The index, which is the state's last field, counts within the block so far.
        found = state[-1] != NOWHERE
        places = np.unravel_index(np.where(found, state[-1], 0), own_shape)
        flat = np.ravel_multi_index(tuple(map(np.add, places, corner)), shape)
        state[-1] = np.where(found, flat, NOWHERE)
    peak = (
        reduce(task.peak(), reduction.inputs(a, where), (), axes, True)[1]
        if flags & SUSPECT
        else 0.0
    )
    return _Part(state, peak, math.prod(own_shape))


def _together(fold: Fold, settings: Any, parts: Sequence[_Part]) -> tuple[int, _Part]:
    fields = [np.stack(field) for field in zip(*[part.state for part in parts], strict=True)]
    flags, *results = reduce(Merged(fold), fields, settings, (0,), keepdims=False)
    peak = functools.reduce(np.maximum, [part.peak for part in parts])
    return flags, _Part(results, peak, sum(part.depth for part in parts))


def _merge(fold: Fold, *parts: _Part) -> _Part:
    return _together(Partial(fold), (), parts)[1]


def _finish(task: Task, axes: Axes, keepdims: bool, needs_values: bool, *parts: _Part) -> Any:
    flags, ((result,), peak, depth) = _together(task.reducer, task.settings, parts)
    if needs_values and depth == 0:
        raise ValueError("zero-size array to a reduction operation which has no identity")
    task.report(flags, result, lambda: np.asarray(peak))
    return result if keepdims else result.squeeze(axes)[()]


def scanned(op: scans.Scan, a: Any, *, axis: int | None, dtype: np.dtype) -> Any:
    """Each block is scanned after the merged states of those before it."""
    if axis is None:
        if a.ndim > 1:
            require_known(op.name, a.shape)
        a, axis = a.ravel() if a.ndim != 1 else a, 0
    task, graph = op.task(a.dtype, dtype), Graph(op.name, [a], {"axis": axis, "dtype": dtype})
    start = functools.partial(_start, task, (axis,), [], [])
    merge, scan = functools.partial(_merge, task.reducer), functools.partial(_scan, task, axis)
    results: dict[Block, Key] = {}
    carries: dict[Block, Key] = {}
    for block in np.ndindex(a.numblocks):
        line, chunk = block[:axis] + block[axis + 1 :], key_of(a, block)
        before = carries.get(line)
        results[block] = graph.add("scan", scan, chunk, before)
        own = graph.add("chunk", start, chunk)
        carries[line] = graph.add("merge", merge, before, own) if before else own
    return graph.array("result", results, a.chunks, dtype)


def _scan(task: Task, axis: int, a: np.ndarray, before: _Part | None) -> np.ndarray:
    return scans.run_on_cpu(task, a, axis, carry=before.state if before else ())
