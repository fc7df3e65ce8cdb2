"""Order statistics and robust statistics of dask arrays. Each task is given whole slices."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import dask.config
import numpy as np
from dask.utils import parse_bytes

from numbaops._calls.common.functions import Function
from numbaops._calls.order.quantiles import Quantile
from numbaops._calls.order.robust import Robust
from numbaops._core import layout
from numbaops._core.dispatch import spec_of
from numbaops._core.layout import Axes
from numbaops._core.types import AnyArray, Params
from numbaops._dask.order import whole_quantile
from numbaops._dask.reductions import arrays_of
from numbaops._dask.task_graph import Block, Graph, Key, aligned, key_of, require_known


def quantiles(op: Quantile, a: AnyArray, weights: AnyArray, **params: Any) -> da.Array:
    """Quantiles. One slice in several blocks is searched in place; others are joined first."""
    a, axes, q = da.asarray(a), params["axis"], params["q"]
    if weights is not None:
        require_known(f"{op.name} with weights", (*a.shape, *weights.shape))
    elif a.npartitions > 1 and q.size and set(layout.reduced_shape(a.shape, axes, True)) == {1}:
        return whole_quantile.selected(op, a, **params)
    a = rechunked(a, axes)
    graph, keys = _per_slice(op, params, axes, a, aligned(weights, a.chunks))
    keys = {(0,) * q.ndim + _kept(x, axes, params["keepdims"]): key for x, key in keys.items()}
    chunks = _chunks((*q.shape, *layout.reduced_shape(a.chunks, axes, params["keepdims"])))
    return graph.array("result", keys, chunks, params["dtype"])


def ordered(op: Function, a: AnyArray, **params: Any) -> da.Array:
    """A sort, partition or ranking, which has one block along its axis."""
    (shape, dtype), axis = op.infer(spec_of(a), **params), params["axis"]
    axes = tuple(range(a.ndim)) if axis is None else (axis,)
    a = rechunked(a, axes)
    graph, keys = _per_slice(op, params, axes, a)
    keys = {(0,) if axis is None else block: key for block, key in keys.items()}
    along = axis or 0
    chunks = [()] if axis is None else list(a.chunks)
    chunks[along] = (math.nan if shape[along] is None else shape[along],)
    return graph.array("result", keys, tuple(chunks), dtype)


def summarised(op: Robust, a: AnyArray, **params: Any) -> AnyArray:
    """A robust statistic of each slice, or a tuple of several."""
    axes, keepdims, statistic = params["axis"], params["keepdims"], params["statistic"]
    a = rechunked(a, axes)
    graph, keys = _per_slice(op, params, axes, a)
    keys = {_kept(block, axes, keepdims): key for block, key in keys.items()}
    chunks = _chunks(layout.reduced_shape(a.chunks, axes, keepdims))
    return arrays_of(graph, keys, chunks, [statistic.dtype] * statistic.results)


def clipped(op: Robust, a: AnyArray, **params: Any) -> da.Array:
    """A clipped array, which has one block along its axes."""
    axes = params["axis"]
    a = rechunked(a, axes)
    graph, keys = _per_slice(op, params, axes, a)
    chunks = tuple((sum(cuts),) if k in axes else cuts for k, cuts in enumerate(a.chunks))
    return graph.array("result", keys, chunks, params["statistic"].dtype)


def _kept(block: Block, axes: Axes, keepdims: bool) -> Block:
    return tuple(i for k, i in enumerate(block) if keepdims or k not in axes)


def _chunks(lengths: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    """Chunks from a mix of chunk tuples and plain lengths, each of which becomes one chunk."""
    return tuple(cuts if type(cuts) is tuple else (cuts,) for cuts in lengths)


def rechunked(a: AnyArray, axes: Axes) -> da.Array:
    """`a` with one block along those `axes` whose length is known, and finer along the others.

    Whole slices then make a chunk no larger than it was, or than dask's option `array.chunk-size`.
    """
    pieces = math.prod(a.numblocks[k] for k in axes)
    if pieces == 1:
        return a
    cuts = {k: -1 for k in axes if not math.isnan(a.shape[k])}
    excess: float = pieces
    if not math.isnan(a.size):
        whole = math.prod(a.shape[k] if k in axes else n for k, n in enumerate(a.chunksize))
        room = parse_bytes(dask.config.get("array.chunk-size")) // a.dtype.itemsize
        excess = whole / max(math.prod(a.chunksize), room, 1)
    for k, width in enumerate(a.chunksize):
        if k not in axes and excess > 1 and width > 1 and not math.isnan(a.shape[k]):
            cuts[k] = max(int(width / excess), 1)
            excess *= cuts[k] / width
    return a.rechunk(cuts)


def _per_slice(
    op: Function, params: Params, axes: Axes, a: da.Array, *others: da.Array | None
) -> tuple[Graph, dict[Block, Key]]:
    """A task of `op` for each set of whole slices, by the first of its blocks.

    dask can't rechunk along an axis of unknown length, so there the blocks are joined here.
    """
    graph, run = Graph(op.name, [a, *others], params), functools.partial(op.cpu, **params)
    spans = [count if k in axes else 1 for k, count in enumerate(a.numblocks)]
    join, tasks = functools.partial(_joined, spans), {}
    for first in np.ndindex(layout.reduced_shape(a.numblocks, axes, keepdims=True)):
        ranges = [range(i, i + span) for i, span in zip(first, spans, strict=True)]
        keys = [key_of(a, block) for block in itertools.product(*ranges)]
        whole = graph.add("join", join, *keys) if len(keys) > 1 else keys[0]
        tasks[first] = graph.add("chunk", run, whole, *[key_of(x, first) for x in others])
    return graph, tasks


def _joined(spans: Sequence[int], *blocks: np.ndarray) -> np.ndarray:
    for axis, span in reversed(list(enumerate(spans))):
        if span > 1:
            rows = [blocks[first : first + span] for first in range(0, len(blocks), span)]
            blocks = tuple(np.concatenate(row, axis, dtype=row[0].dtype) for row in rows)
    return blocks[0]
