"""Moving windows, fills and exponential windows of dask arrays."""

import functools
import itertools
from collections.abc import Sequence

import dask.array as da
import numpy as np

from numbaops._calls.reductions.tasks import Task
from numbaops._calls.windows.moving import Windowed, span_of
from numbaops._calls.windows.scans import Running
from numbaops._core import dtypes
from numbaops._core.fold import Fold
from numbaops._core.types import AnyArray, Argument
from numbaops._dask import scans
from numbaops._dask.task_graph import Graph, key_of, require_known


def moving(op: Windowed, *arrays: AnyArray, **params: Argument) -> AnyArray:
    """Run each block with a halo from its neighbours. Blocks shorter than that are joined first."""
    axis, dtype = params["axis"], op.dtype(*arrays)
    arrays = da.broadcast_arrays(*arrays) if len(arrays) > 1 else arrays
    require_known(op.name, [length := arrays[0].shape[axis]])
    op.infer(*arrays, **params)
    chunks, span = arrays[0].chunks, span_of(params["window"], params["center"], length)
    params |= {"min_count": op.min_count_for(params["window"], params["min_count"])}
    cuts = _at_least(chunks[axis], max(*span, 1))
    arrays = tuple(array.rechunk({axis: cuts}) for array in arrays)
    graph, results = Graph(op.name, arrays, params), {}
    for block in np.ndindex(arrays[0].numblocks):
        place, keys = block[axis], []
        ends = (place - 1, slice(-span.before, None)), (place + 1, slice(span.after))
        for array, ((other, part), size) in itertools.product(arrays, zip(ends, span, strict=True)):
            neighbour = key_of(array, (*block[:axis], other, *block[axis + 1 :]))
            halo, exists = functools.partial(_end, axis, part), size and 0 <= other < len(cuts)
            keys.append(graph.add("end", halo, neighbour) if exists else None)
        run = functools.partial(_of_block, op, params)
        results[block] = graph.add("chunk", run, *[key_of(x, block) for x in arrays], *keys)
    return graph.array("result", results, arrays[0].chunks, dtype).rechunk({axis: chunks[axis]})


def _at_least(cuts: Sequence[int], least: int) -> tuple[int, ...]:
    """`cuts`, joined until all but the last have `least` elements."""
    joined = [0]
    for cut in cuts:
        if joined[-1] >= least and cut:
            joined.append(0)
        joined[-1] += cut
    return tuple(joined)


def _end(axis: int, part: slice, block: np.ndarray) -> np.ndarray:
    return block[(slice(None),) * axis + (part,)].copy()


def _of_block(op: Windowed, params: dict[str, Argument], *given: AnyArray) -> np.ndarray:
    axis, blocks, ends = params["axis"], given[: len(given) // 3], given[len(given) // 3 :]
    parts = zip(ends[::2], blocks, ends[1::2], strict=True)
    lines = [[x for x in line if x is not None] for line in parts]
    found = op.cpu(*[np.concatenate(x, axis) if x[1:] else x[0] for x in lines], **params)
    first = 0 if ends[0] is None else ends[0].shape[axis]
    return found[(slice(None),) * axis + (slice(first, first + blocks[0].shape[axis]),)]


def scanned(op: Running, a: AnyArray, *others: AnyArray, **params: Argument) -> AnyArray:
    """Run the op's scans, each of which passes its state from block to block."""

    def scan(
        fold: Fold, *inputs: AnyArray, settings: Sequence[float] = (), backwards: bool = False
    ) -> Sequence[AnyArray]:
        scalars = tuple(np.array(setting, np.float64) for setting in settings)
        how = scans.Pass(Task(fold, scalars), params["axis"], backwards)
        return scans.prefixes(op.name, how, *inputs)

    found = op.scanned(scan, da.asarray(a), *others, **params)
    return found.astype(dtypes.native(found.dtype))
