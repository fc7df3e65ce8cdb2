"""Searches and histograms of dask arrays. What the blocks find is added up in a tree."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from numbaops._calls.histograms import Counting, Divisions, Histogram
from numbaops._calls.searching import INTP, specs_of
from numbaops._core import dtypes
from numbaops._core.op import Op, Spec
from numbaops._core.reducers.totals import Sum
from numbaops._cpu import interface as cpu
from numbaops._dask.tasks import Graph, Key, key_of, require_known


def searched(op: Op, table: Any, values: Any, sorter: Any, *, right: bool) -> Any:
    """The entries that precede a value are counted in each block of the table."""
    table = da.asarray(table) if sorter is None else _whole(table)
    arrays = table, values, sorter = table, da.asarray(values), _whole(sorter)
    graph, run = Graph(op.name, arrays, {"right": right}), functools.partial(op.cpu, right=right)
    results = {}
    for block in np.ndindex(values.numblocks):
        parts = [
            graph.add(
                "chunk", run, key_of(table, part), key_of(values, block), key_of(sorter, part)
            )
            for part in np.ndindex(table.numblocks)
        ]
        results[block] = _total(graph, parts)
    return graph.array("result", results, values.chunks, INTP)


def digitized(op: Op, x: Any, given: Any, **params: Any) -> Any:
    """Every block meets all of the edges."""
    arrays = x, given = da.asarray(x), _whole(given)
    graph, run = Graph(op.name, arrays, params), functools.partial(op.cpu, **params)
    results = {
        block: graph.add("chunk", run, key_of(x, block), key_of(given, (0,)))
        for block in np.ndindex(x.numblocks)
    }
    return graph.array("result", results, x.chunks, INTP)


def counted(op: Counting, x: Any, weights: Any, *, least: int) -> Any:
    """The result's length is unknown, since a value may lie beyond `minlength`."""
    arrays = _cut_alike(op, x, weights)
    spec = op.infer(*specs_of(arrays), least=least)
    graph = Graph(op.name, arrays, {"least": least})
    run = functools.partial(_count, op, least, spec.dtype)
    parts = [
        graph.add("chunk", run, *[key_of(array, block) for array in arrays])
        for block in np.ndindex(arrays[0].numblocks)
    ]
    return _single(graph, "result", _total(graph, parts), spec)


def histogram(op: Histogram, *arrays: Any, divisions: Divisions, density: bool) -> tuple[Any, ...]:
    """The edges must not depend on the sample."""
    givens = [_whole(given) for given in arrays[2::2]]
    if any(x is None and each.edges is None for x, each in zip(givens, divisions, strict=True)):
        raise ValueError(
            f"{op.name} of a dask array can't choose edges without computing it: give the edges, "
            "or a number of bins and a range, which may be lazy, as (x.min(), x.max()) is"
        )
    params: dict[str, Any] = {"divisions": divisions, "density": density}
    result, *edge_specs = op.infer(*specs_of(arrays), **params)
    x, weights, *y = _cut_alike(op, *arrays[:2], *arrays[3::2])
    graph = Graph(op.name, [x, weights, *y, *givens], params)
    edges = [
        graph.add("edges", functools.partial(division.resolved, cpu, None), key_of(given, (0,)))
        for division, given in zip(divisions, givens, strict=True)
    ]
    run = functools.partial(_amounts, op, divisions)
    parts = [
        graph.add("chunk", run, *[key_of(array, block) for array in (weights, x, *y)], *edges)
        for block in np.ndindex(x.numblocks)
    ]
    finish = functools.partial(_finish, op, op.amount_dtype(weights), density)
    keys = graph.add("finish", finish, _total(graph, parts), *edges), *edges
    outputs = enumerate(zip(keys, (result, *edge_specs), strict=True))
    return tuple(_single(graph, f"result{k}", key, spec) for k, (key, spec) in outputs)


def spaced(op: Op, *ends: Any, **params: Any) -> Any:
    """The edges between two numbers, in one task."""
    spec, arrays = op.infer(*specs_of(ends), **params), [da.asarray(end) for end in ends]
    graph, run = Graph(op.name, arrays, params), functools.partial(op.cpu, **params)
    return _single(graph, "result", graph.add("edges", run, *[key_of(x, ()) for x in arrays]), spec)


def _whole(array: Any) -> Any:
    return None if array is None else da.asarray(array).rechunk(-1)


def _cut_alike(op: Op, *arrays: Any) -> list[Any]:
    """Arrays of one shape, or None, in the chunks of the first that has any."""
    lazy = [array for array in arrays if isinstance(array, da.Array)] or [da.asarray(arrays[0])]
    chunks = lazy[0].chunks
    # Unknown chunks are taken to match, as they do after one mask. Each task checks that.
    if all(x is None or str(getattr(x, "chunks", None)) == str(chunks) for x in arrays):
        return list(arrays)
    require_known(op.name, [length for array in lazy for length in array.shape])
    return [x if x is None else da.asarray(x).rechunk(chunks) for x in arrays]


def _single(graph: Graph, label: str, key: Key, spec: Spec) -> Any:
    chunks = tuple((math.nan if length is None else length,) for length in spec.shape)
    return graph.array(label, {(0,) * len(chunks): key}, chunks, spec.dtype)


def _total(graph: Graph, parts: Sequence[Key]) -> Key:
    return parts[0] if len(parts) == 1 else graph.add("total", _add, *graph.merged(_add, parts))


def _add(*parts: np.ndarray) -> np.ndarray:
    """Those of `bincount` differ in length, and end in zeros."""
    dtype, shape = parts[0].dtype, max(part.shape for part in parts)
    stack = np.zeros((len(parts), math.prod(shape)), dtype)
    for row, part in zip(stack, parts, strict=True):
        row[: part.size] = part.ravel()
    return cpu.results(Sum(dtype, dtype), [stack], (), (0,))[0].reshape(shape)


def _count(op: Counting, least: int, dtype: np.dtype, x: np.ndarray, weights: Any) -> np.ndarray:
    return op.run(cpu, x, weights, least=least).astype(dtype, copy=False)


def _amounts(op: Histogram, divisions: Divisions, weights: Any, *arrays: np.ndarray) -> np.ndarray:
    """Those of one block. Float weights stay wide until all blocks are added up."""
    samples, edges = arrays[: len(divisions)], arrays[len(divisions) :]
    op.check_shapes(samples[0], weights, None, *samples[1:])
    cuts = [division.cuts(each) for division, each in zip(divisions, edges, strict=True)]
    dtype = op.amount_dtype(weights)
    wide = dtypes.widest(dtype) if dtypes.is_inexact(dtype) else dtype
    return op.amounts(cpu, samples, cuts, weights, wide)


def _finish(op: Histogram, dtype: np.dtype, density: bool, amounts: Any, *edges: Any) -> Any:
    return op.finished(cpu, amounts, edges, dtype, density)
