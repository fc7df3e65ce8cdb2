"""Ops by label on dask arrays. A block's state covers only the groups that occur in it."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._calls.labels.broadcast import GroupedScan
from numbaops._calls.labels.coding import Coding, compacted, grouped_shape, spread_shape
from numbaops._calls.labels.factorization import ENCODE
from numbaops._calls.labels.reduce import Grouped, GroupedFold, completed
from numbaops._calls.reductions.tasks import Task, inputs
from numbaops._core import layout
from numbaops._core.dispatch import spec_of
from numbaops._core.fold import FLOAT_ERROR, Fold
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.op import Op
from numbaops._core.reducers.extremes import MaxMagnitude
from numbaops._core.stages import FromStates, Partial, WithIndexOffset
from numbaops._core.types import AnyArray, Argument
from numbaops._dask.order.per_slice import rechunked
from numbaops._dask.reductions import arrays_of, attempt, check_blocks, leader
from numbaops._dask.task_graph import Block, Graph, Key, aligned, key_of, require_known


class _Part(NamedTuple):
    """The partial result of some blocks. Its arrays have an entry for each of the `groups`."""

    groups: np.ndarray
    state: Sequence[np.ndarray]
    is_overflow_safe: bool
    # The largest magnitude in the blocks that may have overflowed, or None if there are none.
    peak: np.ndarray | None


def encoded(op: Op, *columns: AnyArray, groups: Any) -> tuple[da.Array]:
    """The codes of each block."""
    if groups is None:
        raise ValueError("lazy labels need groups=, since their values aren't known yet")
    ((_, dtype),) = op.infer(*map(spec_of, columns), groups=groups)
    leader = next(x for x in columns if isinstance(x, da.Array))
    require_known(op.name, leader.shape)
    arrays = [da.asarray(column).rechunk(leader.chunks) for column in columns]
    graph, run = Graph(op.name, arrays, {"groups": groups}), functools.partial(_codes, groups)
    keys = graph.per_block(run, leader.numblocks, *arrays)
    return (graph.array("result", keys, leader.chunks, dtype),)


def _codes(groups: Any, *columns: np.ndarray) -> np.ndarray:
    return ENCODE.cpu(*columns, groups=groups)[0]


def _checked(op: Grouped, arrays: Sequence[Any], params: dict[str, Any]) -> list[np.dtype]:
    """The results' dtypes. This drops the memo from `params`, since it describes all the blocks."""
    params["coding"] = params["coding"]._replace(memo=None)
    specs = op.infer(*[x if x is None else spec_of(x) for x in arrays], **params)
    return [spec.dtype for spec in (specs if type(specs) is tuple else [specs])]


def reduced(op: GroupedFold, *given: AnyArray, **params: Any) -> AnyArray:
    """Reduce each block to a state, merge the states in a tree, and finish the last one."""
    kinds, axes, (a, *others, codes) = _checked(op, given, params), params["axis"], given
    a = leader(op.plain, a, others[1])
    require_known(op.name, [a.shape[k] for k in axes])
    own = {name: x for name, x in params.items() if name not in ("coding", "fill")}
    task = op.task(*[x if x is None else spec_of(x) for x in (a, *others)], **own)
    if not task.reducer.commutes:
        # The fold depends on order, so the blocks must be in the order of their elements.
        a = a.rechunk(dict.fromkeys(axes[1:], -1))
    arrays = [a, *[aligned(x, a.chunks) for x in others]]
    codes = da.asarray(codes).rechunk(tuple(a.chunks[k] for k in axes))
    graph, coding = Graph(op.name, [*arrays, codes], params), params["coding"]
    starts = [list(itertools.accumulate(cuts, initial=0)) for cuts in codes.chunks]

    slices: dict[Block, list[Key]] = defaultdict(list)
    for block in np.ndindex(a.numblocks):
        labelled = tuple(block[k] for k in axes)
        corner = [along[i] for along, i in zip(starts, labelled, strict=True)]
        start = functools.partial(_start, task, axes, coding, corner, codes.shape)
        keys = key_of(codes, labelled), *[key_of(x, block) for x in arrays]
        slices[grouped_shape(block, axes, 0)].append(graph.add("chunk", start, *keys))

    refuser = op.plain.refuses_empty(own) and op.plain.name
    merge = functools.partial(_merge, task.reducer, axes[0])
    finish = functools.partial(_finish, task, axes[0], coding.length, params["fill"], refuser)
    results = {
        place: graph.add("finish", finish, *graph.merged(merge, parts))
        for place, parts in slices.items()
    }
    return arrays_of(graph, results, grouped_shape(a.chunks, axes, (coding.length,)), kinds)


def _start(
    task: Task,
    axes: Axes,
    coding: Coding,
    corner: Sequence[int],
    whole: tuple[int, ...],
    codes: np.ndarray,
    a: np.ndarray,
    where: np.ndarray | None = None,
    *others: np.ndarray | None,
) -> _Part:
    """Reduce a block, whose labels start at `corner` among those of the shape `whole`."""
    check_blocks(a, where, *others)
    groups, coded = compacted(cpu, coding.of(cpu, codes))
    arrays = inputs(a, where, *others)
    if task.reducer.indexed:
        shift = _shift(corner, codes.shape, whole)
        arrays.append(shift.reshape([n if k in axes else 1 for k, n in enumerate(a.shape)]))

    def run(fold: Fold) -> Sequence[Any]:
        stage = Partial(WithIndexOffset(fold) if fold.indexed else fold)
        return cpu.results_by(stage, arrays, (), axes, coded)

    flags, state, is_overflow_safe = attempt(task.reducer, run)
    peak = task.peak(), inputs(a, where), (), axes, coded
    return _Part(
        groups, state, is_overflow_safe, cpu.results_by(*peak)[1] if flags & FLOAT_ERROR else None
    )


def _shift(corner: Sequence[int], shape: tuple[int, ...], whole: tuple[int, ...]) -> np.ndarray:
    """What to add to each flat index in a block to get that in the whole array."""
    every = tuple(range(len(shape)))
    steps = layout.index_strides(shape, every), layout.index_strides(whole, every)
    terms = zip(np.indices(shape, sparse=True), corner, *steps, strict=True)
    return np.asarray(sum((at + first) * far - at * near for at, first, near, far in terms))


def _together(
    fold: Fold,
    settings: Sequence[np.ndarray] | None,
    axis: int,
    coded: Coded,
    parts: Sequence[_Part],
) -> tuple[int, Sequence[np.ndarray], bool]:
    """Merge parts into final results if there are `settings`, and otherwise into a state."""

    def merge(fold: Fold, *states: Sequence[np.ndarray]) -> Sequence[Any]:
        fields = [np.concatenate(field, axis) for field in zip(*states, strict=True)]
        stage = FromStates(Partial(fold) if settings is None else fold)
        return cpu.results_by(stage, fields, settings or (), (axis,), coded)

    return attempt(fold, merge, *parts)


def _peak(axis: int, coded: Coded, parts: Sequence[_Part]) -> np.ndarray:
    peaks = [np.zeros(x.state[0].shape) if x.peak is None else x.peak for x in parts]
    fold = MaxMagnitude(peaks[0].dtype, peaks[0].dtype)
    return cpu.results_by(fold, [np.concatenate(peaks, axis)], (), (axis,), coded)[1]


def _merge(fold: Fold, axis: int, *parts: _Part) -> _Part:
    groups, codes = np.unique(np.concatenate([x.groups for x in parts]), return_inverse=True)
    coded, is_suspect = Coded(codes, len(groups)), any(x.peak is not None for x in parts)
    _, state, is_overflow_safe = _together(fold, None, axis, coded, parts)
    return _Part(groups, state, is_overflow_safe, _peak(axis, coded, parts) if is_suspect else None)


def _finish(task: Task, axis: int, count: int, fill: Argument, refuser: Any, *parts: _Part) -> Any:
    def compute(coded: Coded) -> Sequence[np.ndarray]:
        flags, results, _ = _together(task.reducer, task.settings, axis, coded, parts)
        task.report(flags, results[0], lambda: _peak(axis, coded, parts))
        return results

    coded = Coded(np.concatenate([part.groups for part in parts]), count)
    return completed(cpu, compute, coded, axis, fill, refuser)


def gathered(op: Grouped, *arrays: AnyArray, **params: Any) -> da.Array:
    """An order statistic or a scan, for which each task is given the whole of the labelled axes."""
    (dtype,), axes, (a, *others, codes) = _checked(op, arrays, params), params["axis"], arrays
    require_known(op.name, [a.shape[k] for k in axes])
    a = rechunked(da.asarray(a), axes)
    others, codes = [aligned(x, a.chunks) for x in others], da.asarray(codes).rechunk(-1)
    graph, run = Graph(op.name, [a, *others, codes], params), functools.partial(op.cpu, **params)
    lead, keys = params["q"].shape if "q" in params else (), {}
    for block in np.ndindex(a.numblocks):
        own = *[key_of(x, block) for x in (a, *others)], key_of(codes, (0,) * len(axes))
        keys[*[0] * len(lead), *grouped_shape(block, axes, 0)] = graph.add("chunk", run, *own)
    length = a.shape[axes[0]] if isinstance(op, GroupedScan) else params["coding"].length
    chunks = *[(n,) for n in lead], *grouped_shape(a.chunks, axes, (length,))
    return graph.array("result", keys, chunks, dtype)


def expanded(op: Grouped, values: AnyArray, codes: AnyArray, **params: Any) -> da.Array:
    """Broadcast the groups' values to their members, one block of labels at a time."""
    (dtype,), axes = _checked(op, [values, codes], params), params["axis"]
    values = da.asarray(values)
    require_known(op.name, values.shape)
    values = values.rechunk({axes[0]: -1})
    if not isinstance(codes, da.Array):
        wanted = spread_shape(values.chunks, axes, ["auto"] * len(axes))
        shape = spread_shape(values.shape, axes, codes.shape)
        cuts = da.core.normalize_chunks(wanted, shape, dtype=dtype) if all(shape) else shape
        codes = da.from_array(codes, tuple(cuts[k] for k in axes))
    graph, run = Graph(op.name, [values, codes], params), functools.partial(op.cpu, **params)
    chunks, keys = spread_shape(values.chunks, axes, codes.chunks), {}
    for block in np.ndindex(*map(len, chunks)):
        own = grouped_shape(block, axes, 0), tuple(block[k] for k in axes)
        keys[block] = graph.add("chunk", run, *map(key_of, (values, codes), own))
    return graph.array("result", keys, chunks, dtype)
