"""Moving windows, fills and exponential windows of dask arrays."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import dask.array as da
import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._calls.reductions.tasks import Task
from numbaops._calls.windows.grid import grid_of, per_axis
from numbaops._calls.windows.moving import Windowed, values_among
from numbaops._calls.windows.scans import Running, check_monotonic
from numbaops._calls.windows.timeline import check_coordinate
from numbaops._core import dtypes
from numbaops._core.fold import Fold
from numbaops._core.reducers.base import Reducer
from numbaops._core.types import AnyArray, Argument, Params
from numbaops._core.window_bounds import Interval
from numbaops._core.windows import Extent, source_place
from numbaops._dask import scans
from numbaops._dask.task_graph import Block, Graph, Key, aligned, key_of, require_known


class _Piece(NamedTuple):
    """Some places of a block along one axis. None stands for all of them."""

    block: int
    places: np.ndarray | None


class _Halos(NamedTuple):
    """How an axis is cut, and for each chunk the places that its windows read."""

    cuts: tuple[int, ...]
    reads: list[tuple[int, int]]
    mode: str | None = None

    def pieces(self, block: int) -> list[_Piece]:
        """Where the values of the places that a block reads come from, in order."""
        edges, (start, stop) = np.cumsum([0, *self.cuts]), self.reads[block]
        found = []
        for places in np.arange(start, edges[block]), np.arange(edges[block + 1], stop):
            if self.mode:
                places = source_place(places, edges[-1], self.mode)
            blocks = np.searchsorted(edges, places, "right") - 1
            runs = itertools.pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)), len(blocks)])
            found.append([_Piece(int(blocks[i]), places[i:j] - edges[blocks[i]]) for i, j in runs])
        return [*found[0], _Piece(block, None), *found[1]]

    def own(self, block: int) -> slice:
        """A block's own places, among those that it reads."""
        first = sum(self.cuts[:block]) - self.reads[block][0]
        return slice(first, first + self.cuts[block])


def moving(op: Windowed, *arrays: AnyArray, **params: Argument) -> AnyArray:
    """Run each block with a halo from its neighbours. Blocks shorter than that are joined first."""
    given = values_among(arrays, params)
    x, dtype = None if given is arrays else arrays[-1], op.dtype(*given)
    values = da.broadcast_arrays(*given) if len(given) > 1 else [da.asarray(given[0])]
    axes, shape, chunks = per_axis(params["axis"]), values[0].shape, values[0].chunks
    require_known(op.name, shape if x is not None else [shape[axis] for axis in axes])
    op.infer(*values, *arrays[len(given) :], **params)
    if 0 in shape:
        return da.empty(shape, dtype=dtype, chunks=chunks)
    if x is None:
        windows = grid_of(shape, *[params[name] for name in ("window", "axis", "center", "mode")])
        halos = {
            extent.axis: _fixed_halos(chunks[extent.axis], extent) for extent in windows.extents
        }
    else:
        halos = {axes[0]: _halos_by_time(chunks[axes[0]], x, axes[0], params["window"])}
    values = [array.rechunk({axis: halo.cuts for axis, halo in halos.items()}) for array in values]
    if x is not None:
        values.append(aligned(x, values[0].chunks))
    graph, results = Graph(op.name, values, params), {}
    # The halos hold what a mode puts beyond the ends.
    params |= {
        "min_count": op.min_count_for(params),
        "mode": (None,) * len(axes) if axes[1:] else None,
    }
    pieces = [[halo.pieces(k) for k in range(len(halo.cuts))] for halo in halos.values()]
    for block in np.ndindex(values[0].numblocks):
        grid = [own[block[axis]] for axis, own in zip(axes, pieces, strict=True)]
        keys = [
            _key(graph, array, block, dict(zip(axes, piece, strict=True)))
            for array in values
            for piece in itertools.product(*grid)
        ]
        kept = tuple(halos[k].own(n) if k in halos else slice(None) for k, n in enumerate(block))
        run = functools.partial(_of_block, op, params, (len(values), *map(len, grid)), kept)
        results[block] = graph.add("chunk", run, *keys)
    found = graph.array("result", results, values[0].chunks, dtype)
    return found.rechunk({axis: chunks[axis] for axis in axes})


def _fixed_halos(cuts: Sequence[int], extent: Extent) -> _Halos:
    (before, after), cuts = extent.span, _at_least(cuts, max(*extent.span, 1))
    edges = itertools.pairwise(itertools.accumulate(cuts, initial=0))
    reads = [(start - before, stop + after) for start, stop in edges]
    if not extent.mode:
        reads = [(max(start, 0), min(stop, sum(cuts))) for start, stop in reads]
    return _Halos(cuts, reads, extent.mode)


def _halos_by_time(cuts: Sequence[int], x: AnyArray, axis: int, interval: Interval) -> _Halos:
    """How far windows reach depends on the values of `x`. If it is lazy, the axis is one chunk."""
    if isinstance(x, da.Array):
        return _Halos((sum(cuts),), [(0, sum(cuts))])
    check_coordinate(cpu, x, axis)

    def read_by(start: int, stop: int) -> tuple[int, int]:
        first, last = (cpu.window_bounds(x, axis, interval, k, k + 1) for k in (start, stop - 1))
        return int(first.starts.min()), int(last.stops.max())

    joined, reads, start = [], [], 0
    for stop in itertools.accumulate(cut for cut in cuts if cut):
        low, high = read_by(start, stop)
        if stop - start >= max(start - low, high - stop) or stop == x.shape[axis]:
            joined.append(stop - start)
            reads.append((low, high))
            start = stop
    return _Halos(tuple(joined), reads)


def _at_least(cuts: Sequence[int], least: int) -> tuple[int, ...]:
    """`cuts`, joined until all but the last have `least` elements."""
    joined = [0]
    for cut in cuts:
        if joined[-1] >= least and cut:
            joined.append(0)
        joined[-1] += cut
    return tuple(joined)


def _key(graph: Graph, array: da.Array, block: Block, pieces: dict[int, _Piece]) -> Key | None:
    """The key of the part of `array` that is these `pieces` along their axes, beside `block`."""
    key = key_of(array, tuple(pieces[k].block if k in pieces else n for k, n in enumerate(block)))
    places = {axis: piece.places for axis, piece in pieces.items() if piece.places is not None}
    return graph.add("halo", functools.partial(_taken, places), key) if places else key


def _taken(places: dict[int, np.ndarray], block: np.ndarray) -> np.ndarray:
    for axis, own in places.items():
        block = cpu.pick(block, own, axis)
    return block


def _of_block(
    op: Windowed,
    params: Params,
    counts: tuple[int, ...],
    kept: tuple[slice, ...],
    *parts: np.ndarray,
) -> np.ndarray:
    """The parts are in C order of their array, and then of their position along each axis."""
    for axis, count in zip(per_axis(params["axis"])[::-1], counts[::-1], strict=False):
        runs = [parts[first : first + count] for first in range(0, len(parts), count)]
        parts = tuple(np.concatenate(run, axis) if count > 1 else run[0] for run in runs)
    return op.cpu(*parts, **params)[kept]


def _checked(x: AnyArray, axis: int) -> AnyArray:
    """The coordinate of an interpolation. A lazy one is checked when it is computed."""
    check = functools.partial(check_monotonic, cpu, axis=axis)
    if not isinstance(x, da.Array):
        return check(x)
    return x.rechunk({axis: -1}).map_blocks(check, meta=x._meta)


def scanned(op: Running, a: AnyArray, *others: AnyArray, **params: Argument) -> AnyArray:
    """Run the op's scans, each of which passes its state from block to block."""

    def scan(
        fold: Fold, *inputs: AnyArray, settings: Sequence[float] = (), backwards: bool = False
    ) -> Sequence[AnyArray]:
        scalars = tuple(np.array(setting, np.float64) for setting in settings)
        # A pass that reports no warnings needs only what any fold has.
        how = scans.Pass(Task(cast(Reducer, fold), scalars), params["axis"], backwards)
        return scans.prefixes(op.name, how, *inputs)

    checked = [_checked(x, params["axis"]) for x in others if x is not None]
    found = op.scanned(scan, da.asarray(a), *checked, **params)
    return found.astype(dtypes.native(found.dtype))
