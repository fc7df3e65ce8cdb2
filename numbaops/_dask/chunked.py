"""Which way each op takes over a dask array, and the ops that need only one block at a time."""

import functools
from typing import Any

import dask.array as da
import numpy as np

from numbaops._calls.reduction import Reduction
from numbaops._core import dtypes
from numbaops._core.dispatch import handler_of, spec_of
from numbaops._core.op import Op
from numbaops._dask import folds, sets
from numbaops._dask.tasks import Graph, aligned, key_of
from numbaops._ops.creation import EMPTY_LIKE, FULL_LIKE
from numbaops._ops.predicates import Predicate
from numbaops._ops.scans import Scan
from numbaops._ops.sets import ISIN, UNIQUE


def apply(op: Op, arrays: tuple[Any, ...], params: dict[str, Any]) -> Any:
    """The lazy result of `op`."""
    for array in arrays:
        if not isinstance(array, da.Array) and handler_of(array):
            raise TypeError(f"{op.name} can't combine a dask array with a {type(array).__name__}")
    if isinstance(op, Reduction):
        return folds.reduced(op, *arrays, **params)
    if isinstance(op, Scan):
        return folds.scanned(op, *arrays, **params)
    if isinstance(op, Predicate):
        x, where = arrays
        x, where = (x, None) if where is None else da.broadcast_arrays(x, where)
        return _blockwise(op, [x, where], params, dtypes.BOOL)
    if op in (EMPTY_LIKE, FULL_LIKE):
        return _like(op, *arrays, **params)
    if op is UNIQUE:
        return sets.unique(*arrays, **params)
    if op is ISIN:
        return sets.isin(*arrays, **params)
    raise TypeError(f"{op.name} doesn't take dask arrays: call compute() first")


def _like(op: Op, prototype: Any, *fill: Any, dtype: np.dtype, order: str, shape: Any) -> Any:
    op.infer(*map(spec_of, (prototype, *fill)), dtype=dtype, order=order, shape=shape)
    # A blank has the prototype's chunks, and doesn't make anyone compute them.
    blank = da.empty_like(da.asarray(prototype), dtype=dtype, shape=shape)
    arrays = [blank, *[aligned(value, blank.chunks) for value in fill]]
    return _blockwise(op, arrays, {"dtype": dtype, "order": order, "shape": None}, dtype)


def _blockwise(op: Op, arrays: list[Any], params: dict[str, Any], dtype: np.dtype) -> Any:
    graph, run = Graph(op.name, arrays, params), functools.partial(op.cpu, **params)
    keys = {
        block: graph.add("chunk", run, *[key_of(array, block) for array in arrays])
        for block in np.ndindex(arrays[0].numblocks)
    }
    return graph.array("result", keys, arrays[0].chunks, dtype)
