"""Elementwise ops and array creation, which need only one block at a time."""

import functools

import dask.array as da
import numpy as np

from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op
from numbaops._core.types import AnyArray, Params
from numbaops._dask.task_graph import Graph, aligned


def tested(op: Op, x: AnyArray, where: AnyArray, **params: object) -> da.Array:
    """A predicate of each block."""
    x, where = (x, None) if where is None else da.broadcast_arrays(x, where)
    return _blockwise(op, [x, where], params, dtypes.BOOL)


def created(
    op: Op,
    prototype: AnyArray,
    *fill: AnyArray,
    dtype: np.dtype,
    order: str,
    shape: tuple[int, ...] | None,
) -> da.Array:
    """A new array, block by block."""
    op.infer(*map(spec_of, (prototype, *fill)), dtype=dtype, order=order, shape=shape)
    # The empty array has the prototype's chunks, but doesn't depend on their values.
    blank = da.empty_like(da.asarray(prototype), dtype=dtype, shape=shape)
    arrays = [blank, *[aligned(value, blank.chunks) for value in fill]]
    return _blockwise(op, arrays, {"dtype": dtype, "order": order, "shape": None}, dtype)


def _blockwise(op: Op, arrays: list[da.Array], params: Params, dtype: np.dtype) -> da.Array:
    graph, run = Graph(op.name, arrays, params), functools.partial(op.cpu, **params)
    keys = graph.per_block(run, arrays[0].numblocks, *arrays)
    return graph.array("result", keys, arrays[0].chunks, dtype)
