"""Building the task graph of one call."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from numbaops._core.op import Spec
from numbaops._core.types import AnyArray, Params
from numbaops._cpu.threads import pool

Key = tuple[Any, ...]
Block = tuple[int, ...]
# The lengths of the chunks along each axis. An unknown length is NaN.
Chunks = Sequence[Any]

# How many parts one task merges. More means fewer tasks, but more partial results in memory.
FAN_IN = 8


class Graph:
    """Tasks over the blocks of some dask arrays, and the arrays that those tasks make."""

    def __init__(self, name: str, arrays: Sequence[da.Array | None], params: Params) -> None:
        self._name, self._token = name, tokenize(name, arrays, params)
        self._layers: dict[str, Any] = {}
        self._dependencies: dict[str, set[str]] = {}
        # Which layer holds each input array, by its name, and each finished task, by its key.
        self._layer_of: dict[str | Key, str] = {}
        for array in arrays:
            if array is not None:
                self._layers |= array.dask.layers
                self._dependencies |= array.dask.dependencies
                (self._layer_of[array.name],) = array.__dask_layers__()
        self._tasks: dict[Key, Any] = {}
        self._numbers = itertools.count()

    def add(self, stage: str, function: Callable[..., object], *keys: Key | None) -> Key:
        """The key of `function` called on the values of `keys`."""
        key = (f"{self._name}-{stage}-{self._token}", next(self._numbers))
        self._tasks[key] = (functools.partial(_run, function), *keys)
        return key

    def per_block(
        self, function: Callable[..., object], blocks: Block, *arrays: da.Array | None
    ) -> dict[Block, Key]:
        """A task for each block of a grid, which takes that block of each array."""
        keys = {block: [key_of(x, block) for x in arrays] for block in np.ndindex(blocks)}
        return {block: self.add("chunk", function, *own) for block, own in keys.items()}

    def merged(self, merge: Callable[..., object], parts: Sequence[Key]) -> Sequence[Key]:
        """Merge `parts` in a tree, until few enough are left for one task, and return those."""
        while len(level := groups(parts)) > 1:
            parts = [self.add("merge", merge, *group) for group in level]
        return parts

    def array(
        self, label: str, blocks: Mapping[Block, Key], chunks: Chunks, dtype: np.dtype
    ) -> da.Array:
        """The dask array whose blocks are the values of these keys. Each needs its own `label`.

        dask assumes that layers with the same name are equal, and keeps any one of them. So the
        tasks added since the last array become a new layer, which never changes afterwards.
        """
        name = f"{self._name}-{label}-{self._token}"
        own = f"{self._name}-{label}-tasks-{self._token}"
        tasks, self._tasks = self._tasks, {}
        self._layers[own] = tasks
        self._layer_of |= dict.fromkeys(tasks, own)
        used = [key for _, *keys in tasks.values() for key in keys if key is not None]
        self._dependencies[own] = self._layers_of(used) - {own}
        aliases = {(name, *block): key for block, key in blocks.items()}
        graph = HighLevelGraph(
            self._layers | {name: aliases},
            self._dependencies | {name: self._layers_of(blocks.values())},
        )
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def arrays(
        self, blocks: Mapping[Block, Key], chunks: Chunks, kinds: Sequence[np.dtype]
    ) -> list[da.Array]:
        """One dask array for each of the `kinds`, from blocks that are tuples of as many."""
        results = []
        for number, dtype in enumerate(kinds):
            pick = operator.itemgetter(number)
            own = {place: self.add("pick", pick, key) for place, key in blocks.items()}
            results.append(self.array(f"result{number}", own, chunks, dtype))
        return results

    def single(self, label: str, key: Key, spec: Spec) -> da.Array:
        """The dask array whose only block is the value of `key`."""
        chunks = tuple((math.nan if length is None else length,) for length in spec.shape)
        return self.array(label, {(0,) * len(chunks): key}, chunks, spec.dtype)

    def _layers_of(self, keys: Iterable[Key]) -> set[str]:
        return {self._layer_of.get(key) or self._layer_of[key[0]] for key in keys}


def groups(parts: Sequence[Any]) -> list[Sequence[Any]]:
    """One level of a tree: runs of neighbours that are merged together."""
    return [parts[first : first + FAN_IN] for first in range(0, len(parts), FAN_IN)]


def key_of(array: da.Array | None, block: Block) -> Key | None:
    """The key of the block of `array`, if there is one, that broadcasts against `block`."""
    if array is None:
        return None
    own = zip(block[len(block) - array.ndim :], array.numblocks, strict=True)
    return (array.name, *[place if count > 1 else 0 for place, count in own])


def aligned(array: AnyArray, chunks: Chunks) -> da.Array:
    """`array` as a dask array with these `chunks` along every axis that isn't broadcast."""
    if array is None:
        return None
    array = da.asarray(array)
    pairs = zip(array.shape, chunks[len(chunks) - array.ndim :], strict=True)
    return array.rechunk(tuple((1,) if length == 1 else cuts for length, cuts in pairs))


def require_known(name: str, lengths: Sequence[float]) -> None:
    """Raise unless dask knows these lengths."""
    if any(map(math.isnan, lengths)):
        raise ValueError(f"{name} needs the sizes of the chunks: call compute_chunk_sizes() first")


def _run(function: Callable[..., object], *values: object) -> object:
    # A task that reduces to a single number gives a scalar, and kernels take only arrays.
    arrays = [np.asarray(x) if isinstance(x, np.generic | int | float) else x for x in values]
    # dask already runs a task on each core, so the kernels use one thread.
    with pool.alone():
        return function(*arrays)
