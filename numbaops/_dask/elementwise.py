"""The ops that need only one block at a time."""

import functools
from typing import Any

import dask.array as da
import numpy as np

from numbaops._core import dtypes
from numbaops._core.dispatch import spec_of
from numbaops._core.op import Op
from numbaops._dask.tasks import Graph, aligned, key_of


def tested(op: Op, x: Any, where: Any, **params: Any) -> Any:
    """A predicate of each block."""
    x, where = (x, None) if where is None else da.broadcast_arrays(x, where)
    return _blockwise(op, [x, where], params, dtypes.BOOL)


def created(op: Op, prototype: Any, *fill: Any, dtype: np.dtype, order: str, shape: Any) -> Any:
    """A new array, block by block."""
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
