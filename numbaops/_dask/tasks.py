"""Building the task graph of one call."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from numbaops._cpu.threads import pool

Key = tuple[Any, ...]
Block = tuple[int, ...]

# Parts merged by one task. More means fewer tasks, and more partial results in memory at once.
FAN_IN = 8


class Graph:
    """Tasks over the blocks of some dask arrays, and the arrays that those tasks make."""

    def __init__(self, name: str, arrays: Sequence[Any], params: Mapping[str, Any]) -> None:
        self._name, self._token = name, tokenize(name, arrays, params)
        self._layers: dict[str, Any] = {}
        self._dependencies: dict[str, set[str]] = {}
        # The layer of each input, by its name, and of each task that is in one, by its key.
        self._homes: dict[str | Key, str] = {}
        for array in arrays:
            if array is not None:
                self._layers |= array.dask.layers
                self._dependencies |= array.dask.dependencies
                (self._homes[array.name],) = array.__dask_layers__()
        self._tasks: dict[Key, Any] = {}
        self._numbers = itertools.count()

    def add(self, stage: str, function: Callable[..., Any], *keys: Key | None) -> Key:
        """The key of `function` called on the values of `keys`."""
        key = (f"{self._name}-{stage}-{self._token}", next(self._numbers))
        self._tasks[key] = (functools.partial(_run, function), *keys)
        return key

    def merged(self, merge: Callable[..., Any], parts: Sequence[Key]) -> Sequence[Key]:
        """The last level of a tree over `parts`, which is few enough for one task."""
        while len(level := groups(parts)) > 1:
            parts = [self.add("merge", merge, *group) for group in level]
        return parts

    def array(self, label: str, blocks: Mapping[Block, Key], chunks: Any, dtype: np.dtype) -> Any:
        """The dask array whose blocks are the values of these keys. Each needs its own `label`.

        dask takes layers of one name to be the same, and keeps any one of them. So the tasks added
        since the last array become a layer of their own, which never grows.
        """
        name = f"{self._name}-{label}-{self._token}"
        own = f"{self._name}-{label}-tasks-{self._token}"
        tasks, self._tasks = self._tasks, {}
        self._layers[own] = tasks
        self._homes |= dict.fromkeys(tasks, own)
        used = [key for _, *keys in tasks.values() for key in keys if key is not None]
        self._dependencies[own] = self._layers_of(used) - {own}
        aliases = {(name, *block): key for block, key in blocks.items()}
        graph = HighLevelGraph(
            self._layers | {name: aliases},
            self._dependencies | {name: self._layers_of(blocks.values())},
        )
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _layers_of(self, keys: Iterable[Key]) -> set[str]:
        return {self._homes.get(key) or self._homes[key[0]] for key in keys}


def groups(parts: Sequence[Any]) -> list[Sequence[Any]]:
    """One level of a tree: runs of neighbours that are merged together."""
    return [parts[first : first + FAN_IN] for first in range(0, len(parts), FAN_IN)]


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
    # A task that reduces to a single number gives a scalar, and kernels take only arrays.
    arrays = [np.asarray(x) if isinstance(x, np.generic | int | float) else x for x in values]
    # dask runs a task per core already.
    with pool.alone():
        return function(*arrays)
