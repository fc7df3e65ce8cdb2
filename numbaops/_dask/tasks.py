"""Building the task graph of one call."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from numbaops._cpu.threads import pool

Key = tuple[Any, ...]
Block = tuple[int, ...]

# Parts merged by one task. More means fewer tasks, and more partial results in memory at once.
_FAN_IN = 8


class Graph:
    """Tasks over the blocks of some dask arrays, and the arrays that those tasks make."""

    def __init__(self, name: str, arrays: Sequence[Any], params: Mapping[str, Any]) -> None:
        self._name, self._token = name, tokenize(name, arrays, params)
        self._arrays = [array for array in arrays if array is not None]
        self._tasks: dict[Key, Any] = {}

    def add(self, stage: str, function: Callable[..., Any], *keys: Key | None) -> Key:
        """The key of `function` called on the values of `keys`."""
        key = (f"{self._name}-{stage}-{self._token}", len(self._tasks))
        self._tasks[key] = (functools.partial(_run, function), *keys)
        return key

    def array(self, label: str, blocks: Mapping[Block, Key], chunks: Any, dtype: np.dtype) -> Any:
        """The dask array whose blocks are the values of these keys."""
        shared, name = f"{self._name}-{self._token}", f"{self._name}-{label}-{self._token}"
        below = HighLevelGraph.from_collections(shared, dict(self._tasks), self._arrays)
        aliases = {(name, *block): key for block, key in blocks.items()}
        graph = HighLevelGraph(
            {**below.layers, name: aliases}, {**below.dependencies, name: {shared}}
        )
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def groups(parts: Sequence[Any]) -> list[Sequence[Any]]:
    """One level of a tree: runs of neighbours that are merged together."""
    return [parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN)]


def key_of(array: Any, block: Block) -> Key | None:
    """The key of the block of `array`, if there is one, that broadcasts against `block`."""
    if array is None:
        return None
    own = zip(block[len(block) - array.ndim :], array.numblocks, strict=True)
    return (array.name, *[place if count > 1 else 0 for place, count in own])


def aligned(array: Any, chunks: Sequence[tuple[Any, ...]]) -> Any:
    """`array`, or None, as a dask array that is cut as `chunks` wherever it isn't broadcast."""
    if array is None:
        return None
    array = da.asarray(array)
    pairs = zip(array.shape, chunks[len(chunks) - array.ndim :], strict=True)
    return array.rechunk(tuple((1,) if length == 1 else cuts for length, cuts in pairs))


def require_known(name: str, lengths: Sequence[Any]) -> None:
    """Raise unless dask knows these lengths."""
    if any(map(math.isnan, lengths)):
        raise ValueError(f"{name} needs the sizes of the chunks: call compute_chunk_sizes() first")


def _run(function: Callable[..., Any], *values: Any) -> Any:
    for value in values:
        if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
            raise TypeError(f"a chunk is a {type(value).__name__}, unlike its dask array's `meta`")
    arrays = [np.asarray(x) if isinstance(x, np.generic | int | float) else x for x in values]
    # dask runs a task per core already.
    with pool.alone():
        return function(*arrays)
