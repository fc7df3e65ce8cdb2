"""Reductions of dask arrays. Tasks pass each other the reducers' states, at full precision."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from numbaops._calls.common.arguments import broadcasts
from numbaops._calls.reductions.matrices import PairMatrix
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, inputs, packed
from numbaops._core import layout
from numbaops._core.dispatch import spec_of
from numbaops._core.fold import FLOAT_ERROR, OUT_OF_RANGE, Fold
from numbaops._core.layout import Axes
from numbaops._core.overflow_retry import OverflowSafe
from numbaops._core.stages import FromStates, Partial, WithIndexOffset
from numbaops._core.types import AnyArray, Argument
from numbaops._cpu import interface as cpu
from numbaops._dask.task_graph import Block, Chunks, Graph, Key, aligned, key_of, require_known

_State = Sequence[np.ndarray]


class Part(NamedTuple):
    """The partial result of some blocks."""

    # The reduced axes are kept at length 1. The next field says which variant of the fold made it.
    state: _State
    is_overflow_safe: bool
    # The largest magnitude in the blocks that may have overflowed.
    peak: np.ndarray | float
    # How many elements of each slice they hold.
    depth: int


def leader(op: Reduction, a: AnyArray, second: AnyArray) -> da.Array:
    """`Reduction.leader` as a dask array, chunked like the larger of the lazy operands."""
    shape = op.leader(spec_of(a), second if second is None else spec_of(second)).shape
    if isinstance(a, da.Array) and spec_of(a).shape == shape:
        return a
    require_known(op.name, [math.nan if n is None else n for n in shape])
    chunks: list[Any] = ["auto"] * len(shape)
    for array in sorted([x for x in (a, second) if isinstance(x, da.Array)], key=lambda x: x.size):
        for k in range(-array.ndim, 0):
            chunks[k] = array.chunks[k] if array.shape[k] == shape[k] else chunks[k]
    cuts = da.core.normalize_chunks(tuple(chunks) if all(shape) else -1, shape, dtype=a.dtype)
    return da.broadcast_to(aligned(a, cuts), shape, cuts)


def arrays_of(
    graph: Graph, blocks: dict[Block, Key], chunks: Chunks, kinds: Sequence[np.dtype]
) -> AnyArray:
    """The dask array of these blocks or, if each is a tuple of several `kinds`, one for each."""
    if len(kinds) == 1:
        return graph.array("result", blocks, chunks, kinds[0])
    return tuple(graph.arrays(blocks, chunks, kinds))


def check_blocks(a: np.ndarray, *others: np.ndarray | None) -> None:
    """Raise unless the blocks broadcast. With unknown chunk sizes, only a task can check that."""
    for block in others:
        if block is not None and not broadcasts(block.shape, a.shape):
            raise ValueError(
                f"chunks of shapes {a.shape} and {block.shape} don't match: "
                "call compute_chunk_sizes() on the arrays first"
            )


def reduced(op: Reduction, a: AnyArray, *others: AnyArray, **params: Any) -> AnyArray:
    """Reduce each block to a state, merge the states in a tree, and finish the last one."""
    axes, keepdims, a = params["axis"], params["keepdims"], leader(op, a, others[1])
    task = op.task(*[x if x is None else spec_of(x) for x in (a, *others)], **params)
    if not task.reducer.commutes and len(axes) > 1:
        # The fold depends on order, so the blocks must be in the order of their elements.
        a = a.rechunk(dict.fromkeys(axes[1:], -1))
    arrays = [a, *[aligned(x, a.chunks) for x in others]]
    graph = Graph(op.name, arrays, params)
    whole, terms = None, {}
    if task.reducer.indexed:
        require_known(op.name, [a.shape[axis] for axis in axes])
        whole = tuple(a.shape[k] if k in axes else 1 for k in range(a.ndim))
        steps = layout.index_strides(whole, axes)
        terms = {
            k: [steps[k] * x for x in itertools.accumulate(a.chunks[k], initial=0)] for k in axes
        }

    slices: dict[Block, list[Key]] = defaultdict(list)
    for block in np.ndindex(a.numblocks):
        first = sum(term[block[k]] for k, term in terms.items())
        start = functools.partial(_start, task, axes, first, whole)
        place = tuple(
            0 if k in axes else i for k, i in enumerate(block) if keepdims or k not in axes
        )
        slices[place].append(graph.add("chunk", start, *[key_of(x, block) for x in arrays]))

    merge = functools.partial(merged, task.reducer)
    finish = functools.partial(_finish, task, axes, keepdims, op.refuses_empty(params))
    results = {
        place: graph.add("finish", finish, *graph.merged(merge, parts))
        for place, parts in slices.items()
    }
    chunks = [
        (1,) if cuts == 1 else cuts for cuts in layout.reduced_shape(a.chunks, axes, keepdims)
    ]
    return arrays_of(graph, results, tuple(chunks), task.reducer.output_dtypes)


def attempt(fold: Fold, run: Callable[..., Sequence[Any]], *parts: Any) -> tuple[int, _State, bool]:
    """The flags and results of `run(fold, *states)`, and whether it had to be overflow-safe."""
    if not any(part.is_overflow_safe for part in parts):
        flags, *found = run(fold, *[part.state for part in parts])
        if not (flags & OUT_OF_RANGE and fold.scaled_variants()):
            return flags, found, False
    overflow_safe = OverflowSafe(fold)
    states = [
        x.state if x.is_overflow_safe else overflow_safe.from_plain(tuple(x.state)) for x in parts
    ]
    flags, *found = run(overflow_safe, *states)
    return flags, found, True


def peak_of(task: Task, flags: int, arrays: Sequence[np.ndarray], axes: Axes) -> np.ndarray | float:
    return cpu.reduce(task.peak(), arrays, (), axes, True)[1] if flags & FLOAT_ERROR else 0.0


def pair_matrix(op: PairMatrix, a: da.Array, **params: Argument) -> da.Array:
    """A task for each chunk of whole tables. Other chunks take the reduction of each pair."""
    require_known(op.name, a.shape)
    if a.numblocks[-2:] == (1, 1):
        graph, run = Graph(op.name, [a], params), functools.partial(op.cpu, **params)
        keys = {at: graph.add("chunk", run, key_of(a, at)) for at in np.ndindex(a.numblocks)}
        return graph.array("result", keys, (*a.chunks[:-1], a.chunks[-2]), params["dtype"])
    rows = a[..., :, None, :], None, a[..., None, :, :], None
    found = reduced(op.pair, *rows, axis=(a.ndim,), keepdims=False, **params)
    return da.minimum(found, found.swapaxes(-1, -2))


def _start(
    task: Task,
    axes: Axes,
    first: int,
    whole: tuple[int, ...] | None,
    a: np.ndarray,
    where: np.ndarray | None = None,
    *others: np.ndarray | None,
) -> Part:
    """Reduce a block that starts at the flat index `first` of slices whose shape is `whole`."""
    check_blocks(a, where, *others)

    def run(fold: Fold) -> Sequence[Any]:
        stage, arrays = placed(fold, first, inputs(a, where, *others))
        return cpu.reduce(Partial(stage), arrays, (), axes, True, whole)

    flags, state, is_overflow_safe = attempt(task.reducer, run)
    depth = math.prod(a.shape[axis] for axis in axes)
    return Part(state, is_overflow_safe, peak_of(task, flags, inputs(a, where), axes), depth)


def placed(fold: Fold, first: int, arrays: list[np.ndarray]) -> tuple[Fold, list[np.ndarray]]:
    return (WithIndexOffset(fold), [*arrays, np.array(first)]) if fold.indexed else (fold, arrays)


def together(
    fold: Fold, settings: Sequence[np.ndarray] | None, parts: Sequence[Part]
) -> tuple[int, Part]:
    """Merge parts into final results if there are `settings`, and otherwise into a state."""

    def merge(fold: Fold, *states: _State) -> Sequence[Any]:
        fields = [np.stack([x.squeeze() for x in field]) for field in zip(*states, strict=True)]
        stage = FromStates(Partial(fold) if settings is None else fold)
        flags, *found = cpu.reduce(stage, fields, settings or (), (0,), keepdims=False)
        return flags, *[x.reshape(states[0][0].shape) for x in found]

    flags, found, is_overflow_safe = attempt(fold, merge, *parts)
    peak = functools.reduce(np.maximum, [part.peak for part in parts])
    return flags, Part(found, is_overflow_safe, peak, sum(part.depth for part in parts))


def merged(fold: Fold, *parts: Part) -> Part:
    return together(fold, None, parts)[1]


def _finish(task: Task, axes: Axes, keepdims: bool, needs_values: bool, *parts: Part) -> AnyArray:
    flags, (results, _, peak, depth) = together(task.reducer, task.settings, parts)
    if needs_values and depth == 0:
        raise ValueError("zero-size array to a reduction operation which has no identity")
    task.report(flags, results[0], lambda: np.asarray(peak))
    return packed([result if keepdims else result.squeeze(axes)[()] for result in results])
