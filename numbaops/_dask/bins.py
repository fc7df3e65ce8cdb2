"""Searches and histograms of dask arrays. The blocks' counts and states merge in a tree."""

import functools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from numbaops._calls.bins.edges import SPACED, AxisBins
from numbaops._calls.bins.histograms import (
    Bincount,
    Divisions,
    Histogram,
    by_bin,
    coded_by,
    summing,
)
from numbaops._calls.common.arguments import specs_of
from numbaops._core import bins
from numbaops._core.dtypes import INTP
from numbaops._core.fold import Fold
from numbaops._core.group_codes import Coded
from numbaops._core.op import Op
from numbaops._core.reducers.sums import Sum
from numbaops._core.stages import Partial
from numbaops._core.types import AnyArray, Params
from numbaops._cpu import interface as cpu
from numbaops._dask.reductions import Part, attempt, together
from numbaops._dask.task_graph import Graph, Key, key_of, require_known


def searched(
    op: Op, table: AnyArray, values: AnyArray, sorter: AnyArray, *, right: bool
) -> da.Array:
    """`searchsorted`. For each value, add up how many entries precede it in each table block."""
    table = da.asarray(table) if sorter is None else _whole(table)
    arrays = table, values, sorter = table, da.asarray(values), _whole(sorter)
    graph, results = Graph(op.name, arrays, {"right": right}), {}
    is_whole = table.npartitions == 1
    run = functools.partial(op.cpu if is_whole else functools.partial(_search, op), right=right)
    for block in np.ndindex(values.numblocks):
        own = key_of(values, block)
        parts = [
            graph.add("chunk", run, key_of(table, part), own, key_of(sorter, part))
            for part in np.ndindex(table.numblocks)
        ]
        results[block] = parts[0] if is_whole else _total(graph, parts, *summing(INTP, INTP))
    return graph.array("result", results, values.chunks, INTP)


def digitized(op: Op, x: AnyArray, given: AnyArray, **params: Any) -> da.Array:
    """`digitize`. Each block is searched in all of the edges."""
    arrays = x, given = da.asarray(x), _whole(given)
    graph, run = Graph(op.name, arrays, params), functools.partial(op.cpu, **params)
    results = {
        block: graph.add("chunk", run, key_of(x, block), key_of(given, (0,)))
        for block in np.ndindex(x.numblocks)
    }
    return graph.array("result", results, x.chunks, INTP)


def counted(op: Bincount, x: AnyArray, weights: AnyArray, *, least: int) -> da.Array:
    """`bincount`. The result's length is unknown, since a value may exceed `minlength`."""
    arrays = _chunked_alike(op, x, weights)
    spec = op.infer(*specs_of(arrays), least=least)
    graph = Graph(op.name, arrays, {"least": least})
    # NumPy ignores the weights of an empty array.
    arrays[1] = None if spec.dtype == INTP else arrays[1]
    fold, settings = _summing(arrays[1], spec.dtype)
    run = functools.partial(_count, op, fold, least)
    parts = list(graph.per_block(run, arrays[0].numblocks, *arrays).values())
    return graph.single("result", _total(graph, parts, fold, settings), spec)


def histogram(
    op: Histogram, *arrays: AnyArray, divisions: Divisions, density: bool
) -> tuple[Any, ...]:
    """A histogram, whose edges must not depend on the sample."""
    givens = [_whole(given) for given in arrays[2::2]]
    if any(x is None and each.edges is None for x, each in zip(givens, divisions, strict=True)):
        raise ValueError(
            f"{op.name} of a dask array can't choose edges without computing it: give the edges, "
            "or a number of bins and a range, which may be lazy, as (x.min(), x.max()) is"
        )
    params: dict[str, Any] = {"divisions": divisions, "density": density}
    result, *edge_specs = op.infer(*specs_of(arrays), **params)
    x, weights, *y = _chunked_alike(op, *arrays[:2], *arrays[3::2])
    graph = Graph(op.name, [x, weights, *y, *givens], params)
    edges = [
        graph.add("edges", functools.partial(_edges, division), key_of(given, (0,)))
        for division, given in zip(divisions, givens, strict=True)
    ]
    fold, settings = _summing(weights, op.amount_dtype(weights))
    run = functools.partial(_bin, op, fold, divisions)
    parts = [
        graph.add("chunk", run, *[key_of(array, block) for array in (weights, x, *y)], *edges)
        for block in np.ndindex(x.numblocks)
    ]
    finish = functools.partial(_finish, op, op.amount_dtype(weights), density)
    keys = graph.add("finish", finish, _total(graph, parts, fold, settings), *edges), *edges
    outputs = enumerate(zip(keys, (result, *edge_specs), strict=True))
    return tuple(graph.single(f"result{k}", key, spec) for k, (key, spec) in outputs)


def spaced(op: Op, *ends: AnyArray, **params: Any) -> da.Array:
    """The edges between two numbers, in one task."""
    spec, arrays = op.infer(*specs_of(ends), **params), [da.asarray(end) for end in ends]
    graph, run = Graph(op.name, arrays, params), functools.partial(_between, params)
    return graph.single("result", graph.add("edges", run, *[key_of(x, ()) for x in arrays]), spec)


def _whole(array: AnyArray) -> AnyArray:
    return None if array is None else da.asarray(array).rechunk(-1)


def _chunked_alike(op: Op, *arrays: AnyArray) -> list[Any]:
    """Arrays of one shape, all chunked like the first lazy one. A None stays None."""
    lazy = [array for array in arrays if isinstance(array, da.Array)] or [da.asarray(arrays[0])]
    chunks = lazy[0].chunks
    # Unknown chunk sizes are assumed to match, as they do after one mask. Each task checks that.
    if all(x is None or str(getattr(x, "chunks", None)) == str(chunks) for x in arrays):
        return list(arrays)
    require_known(op.name, [length for array in lazy for length in array.shape])
    return [x if x is None else da.asarray(x).rechunk(chunks) for x in arrays]


def _summing(weights: AnyArray, dtype: np.dtype) -> tuple[Sum, Any]:
    """The fold that adds up the blocks' results, and its settings. Plain counts are its state."""
    return summing(INTP, INTP) if weights is None else summing(weights.dtype, dtype)


def _total(
    graph: Graph, parts: Sequence[Key], fold: Fold, settings: Sequence[np.ndarray] | None
) -> Key:
    last = graph.merged(functools.partial(_merge, fold, None), parts)
    return graph.add("total", functools.partial(_merge, fold, settings), *last)


def _merge(fold: Fold, settings: Sequence[np.ndarray] | None, *parts: Part) -> Any:
    """Merge parts into a part or, given `settings`, the totals. Shorter parts are padded."""
    shape = max(part.state[0].shape for part in parts)

    def padded(field: np.ndarray) -> np.ndarray:
        return field if field.shape == shape else np.pad(field, (0, shape[0] - field.size))

    alike = [part._replace(state=[*map(padded, part.state)]) for part in parts]
    _, merged = together(fold, settings, alike)
    return merged if settings is None else merged.state[0]


def _counts(counts: AnyArray) -> Part:
    return Part([np.asarray(counts)], False, 0.0, 0)


def _weighted_part(fold: Fold, weights: np.ndarray, coded: Coded) -> Part:
    _, state, is_overflow_safe = attempt(
        fold, lambda own: by_bin(cpu, Partial(own), weights, (), coded)
    )
    return Part(state, is_overflow_safe, 0.0, 0)


def _search(op: Op, *arrays: AnyArray, right: bool) -> Part:
    return _counts(op.cpu(*arrays, right=right))


def _count(op: Bincount, fold: Fold, least: int, x: np.ndarray, weights: AnyArray) -> Part:
    if weights is None:
        return _counts(op.run(cpu, x, least=least))
    op.infer(*specs_of((x, weights)), least=least)
    return _weighted_part(fold, weights, op.coded(cpu, x, least))


def _between(params: Params, *ends: np.ndarray) -> np.ndarray:
    """Tasks refer to this function, since the op holds a module and so can't be pickled."""
    return SPACED.cpu(*ends, **params)


def _edges(division: AxisBins, given: np.ndarray | None) -> np.ndarray:
    return division.resolved(cpu, None, given).copy()


def _bin(
    op: Histogram, fold: Fold, divisions: Divisions, weights: AnyArray, *arrays: AnyArray
) -> Part:
    samples, edges = arrays[: len(divisions)], arrays[len(divisions) :]
    op.check_shapes(samples[0], weights, None, *samples[1:])
    cuts = [division.cuts(each) for division, each in zip(divisions, edges, strict=True)]
    if weights is None:
        return _counts(cpu.bin_counts(samples, cuts))
    return _weighted_part(fold, weights, coded_by(cpu, samples, cuts))


def _finish(
    op: Histogram, dtype: np.dtype, density: bool, amounts: AnyArray, *edges: AnyArray
) -> np.ndarray:
    return op.finished(cpu, amounts.reshape(bins.shape_of(edges)), edges, dtype, density)
