"""The window driver for windows with bounds of their own, such as those by time.

A thread computes one result, from the values at its window's ends and the tree of states between.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, layout, loops
from numbaops._core.fold import Fold, State
from numbaops._core.formulas import cast
from numbaops._core.types import Value
from numbaops._core.window_bounds import (
    Bounds,
    Interval,
    bisect,
    comparable,
    merge_leaves,
    precedes,
)
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, cuda, factory, holding
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise.creation import on_device
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import Cursor, Launch

# A leaf has `2 ** _LEAF_BITS` values. Larger ones make the tree smaller, and threads read more.
_LEAF_BITS = 3
_LEAF = 1 << _LEAF_BITS


def leaf_size() -> int:
    """How many values each leaf of the tree for `bounded` covers."""
    return _LEAF


def window_bounds(x: View, axis: int, interval: Interval, start: int, stop: int) -> Bounds:
    """The bounds of the windows of the places from `start` up to `stop`."""
    shape = *x.shape[:axis], stop - start, *x.shape[axis + 1 :]
    starts, stops = (arrays.empty(shape, dtypes.INT64) for _ in range(2))
    numbers = math.prod(shape[axis + 1 :]), shape[axis], start, x.shape[axis], *interval.words()
    dense.for_each(
        _Search(interval.is_mirrored), starts.size, dense.items(x), starts, stops, *numbers
    )
    return Bounds(start, starts, stops)


@dataclass(frozen=True)
class _Search:
    is_mirrored: bool

    def __call__(
        self, at: Value, x: Column, starts: Column, stops: Column, *numbers: Value
    ) -> None:
        inner, count, first, length, *reach = numbers
        item, column = instructions.divide(at, inner)
        outer, number = instructions.divide(item, count)

        def coordinate(place: Value) -> Value:
            return comparable(x.get((outer * length + place) * inner + column))

        def bound(is_stop: bool) -> Value:
            how = tuple(reach), is_stop, self.is_mirrored
            return bisect(lambda place: precedes(coordinate(place), own, *how), length)

        own = coordinate(first + number)
        starts.put(at, bound(False))
        stops.put(at, bound(True))


def bounded(
    folds: tuple[Fold, Fold],
    inputs: Sequence[Operand],
    tree: Sequence[View],
    bounds: Bounds,
    outputs: Sequence[View],
    *,
    pads: State,
    settings: tuple[float, ...],
    axis: int,
    length: int,
) -> int:
    """Write the result of each window. See `Windowing`."""
    # The cursors of the first group stay at the starts of slices, and the others move along them.
    whole, own = [*map(on_device, inputs), *tree], [bounds.starts, bounds.stops, *outputs]
    views, shape = whole + own, outputs[0].shape
    strides = [layout.broadcast_strides(layout.of(view), len(shape)) for view in views]
    along = tuple([x[axis] for x in strides[: len(whole)]])
    strides[: len(whole)] = [(*x[:axis], 0, *x[axis + 1 :]) for x in strides[: len(whole)]]
    nest = layout.loops(shape, strides, (), layout.memory_order(shape, outputs[0].strides))
    kinds = tuple([pad.dtype for pad in pads[: len(inputs)]])
    kernel = _windows(*folds, tuple([view.dtype for view in views]), kinds)
    scalars = tuple(np.array(settings, np.float64).view(np.int64).tolist())
    threads = math.prod(shape)
    Launch(kernel, threads, (threads, operands.nest(nest), along, length, scalars))(*views)
    return 0


@factory
def _windows(
    fold: Fold, accurate: Fold, stored: tuple[np.dtype, ...], kinds: tuple[np.dtype, ...]
) -> Kernel:
    given, whole = len(kinds), len(kinds) + len(fold.identity())

    @instructions.step
    def window(cursor: Cursor, along: Words, length: Value, scalars: Words) -> None:
        def load(part: slice, place: Value) -> State:
            triples = zip(cursor[part], along[part], stored[part], strict=True)
            return tuple(
                instructions.load(at + place * step, dtype)[0] for at, step, dtype in triples
            )

        start, stop = (instructions.load(at, dtypes.INT64)[0] for at in cursor[whole : whole + 2])
        # The values from `left` up to `right` are those of whole leaves.
        left = np.minimum((start + _LEAF - 1) & -_LEAF, stop)
        right = np.maximum(stop & -_LEAF, left)

        def absorb(k: Value, *block: Value) -> State:
            place = np.where(k < left, k, k - left + right)
            values = map(cast, load(slice(given), place), kinds)
            return k + 1, *fold.absorb(block, *values, *[place.astype(np.float64)] * fold.indexed)

        empty = tuple(map(instructions.constant, fold.start()))
        ends = loops.repeat(lambda k, *_: k < left + stop - right, absorb, start, *empty)[1:]
        leaves = left >> _LEAF_BITS, right >> _LEAF_BITS, length >> _LEAF_BITS
        core = merge_leaves(
            accurate, lambda k: load(slice(given, whole), k), *leaves, teams.identity(fold)
        )
        settings = [instructions.from_words([word], dtypes.FLOAT64)[0] for word in scalars]
        settings += [(stop - 1).astype(np.float64)] * fold.indexed
        results = fold.results(fold.merge(core, fold.widen(ends)), *settings)
        for at, value, dtype in zip(cursor[whole + 2 :], results, stored[whole + 2 :], strict=True):
            instructions.store(at, [value.astype(dtype)])

    @cuda.jit
    def windows(
        origin: Cursor, threads: int, nest: Words, along: Words, length: int, scalars: Words
    ) -> None:
        thread = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if thread < threads:
            window(teams.seek(origin, nest, thread), along, length, scalars)

    return holding(windows, 2 * teams.state_bytes(fold))
