"""Folds on NumPy arrays of any layout: choosing a driver, and splitting long slices."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import EMPTY, SUSPECT, Fold, Merged, Partial
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._cpu import boxes, drivers, pool
from numbaops._cpu.steps import state_bytes

# Takes the inputs and then the settings. Gives the flags and then the results.
Plan = Callable[..., tuple[Any, ...]]

# Slices are split only into parts this many times larger than their partial results.
_PART_RATIO = 128
# Cycles to merge the lanes of one slice, as `boxes.lane_cost` counts them.
_COLLAPSE_COST = 30
# A block of this size keeps several additions in flight, and still fits in the registers.
_BLOCK_BYTES = 448


def reduce(
    fold: Fold,
    arrays: Sequence[np.ndarray],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool,
) -> tuple[Any, ...]:
    """The flags, and then the results, of `fold` over `axes`.

    The arrays broadcast to the first one's shape. The settings are 0-d.
    """
    kinds = tuple([setting.dtype for setting in settings])
    flags, *results = plan(fold, tuple(map(layout.of, arrays)), kinds, axes, keepdims)(
        *arrays, *settings
    )
    return flags & (EMPTY | SUSPECT), *results


@functools.lru_cache(maxsize=pool.PLANS)
def plan(
    fold: Fold,
    inputs: tuple[Layout, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    keepdims: bool,
) -> Plan:
    """All the work of `reduce` that the layouts decide."""
    shape = inputs[0].shape
    strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
    order = layout.memory_order(shape, *strides)
    kinds: list[np.dtype | None] = [array.dtype for array in inputs]
    if fold.indexed:
        strides.append(layout.index_strides(shape, axes))
        kinds.append(None)
    # The last operand counts results, not bytes: outputs of several types share it.
    kept_shape = layout.reduced_shape(shape, axes, keepdims=True)
    places = layout.dense_strides(kept_shape, 1, order)
    strides.append(tuple(0 if axis in axes else place for axis, place in enumerate(places)))
    loops = layout.loops(shape, strides, axes, order) or [Loop(1, (0,) * len(strides), True)]

    shown = [axis for axis in range(len(shape)) if keepdims or axis not in axes]
    outputs = [
        (
            tuple(kept_shape[k] for k in shown),
            dtype,
            None,
            0,
            tuple(places[k] * dtype.itemsize for k in shown),
        )
        for dtype in fold.result_dtypes(*settings)
    ]
    return _staged(fold, loops, kinds, settings, outputs)


def _staged(
    fold: Fold,
    loops: list[Loop],
    kinds: Sequence[np.dtype | None],
    settings: tuple[np.dtype, ...],
    outputs: list[tuple[Any, ...]],
) -> Plan:
    """One launch if no slice is split between boxes. Otherwise a second merges their states."""
    lane, lanes, extents = _choose(fold, loops, kinds)
    counts = boxes.box_counts(loops, extents)
    parts = math.prod(count for count, loop in zip(counts, loops, strict=True) if loop.reduced)
    slices = math.prod(loop.length for loop in loops if not loop.reduced)
    launch, allocate = pool.launcher(), np.ndarray

    if parts == 1:
        words = _words(
            fold, loops, kinds, settings, [output[1] for output in outputs], lane, lanes, extents
        )
        if len(outputs) == 1:
            (output,) = outputs
            # The usual case, and worth its own closure: a tiny call is mostly this overhead.
            return lambda *arrays: (launch(words, *arrays, result := allocate(*output)), result)
        return lambda *arrays: (
            launch(words, *arrays, *(results := [allocate(*o) for o in outputs])),
            *results,
        )

    fields = [field.dtype for field in fold.identity()]
    words = _words(Partial(fold), loops, kinds, (), fields, lane, lanes, extents)
    sizes = [dtype.itemsize for dtype in fields]
    merging = [
        Loop(slices, (*sizes, 1), False),
        Loop(parts, (*[size * slices for size in sizes], 0), True),
    ]
    merge = _staged(Merged(fold), merging[slices == 1 :], fields, settings, outputs)
    first_setting = sum(dtype is not None for dtype in kinds)

    def run(*arrays: np.ndarray) -> tuple[Any, ...]:
        states = [allocate(parts * slices, dtype) for dtype in fields]
        launch(words, *arrays[:first_setting], *states)
        return merge(*states, *arrays[first_setting:])

    return run


def _choose(
    fold: Fold, loops: list[Loop], kinds: Sequence[np.dtype | None]
) -> tuple[int, int, list[int]]:
    """The loop that fills the lanes, the number of lanes, and the extents of a box."""
    depth = math.prod(loop.length for loop in loops if loop.reduced)

    def cost(k: int) -> float:
        return boxes.lane_cost(loops[k], kinds) + loops[k].reduced * _COLLAPSE_COST / max(depth, 1)

    lane = min(range(len(loops)), key=cost)
    lanes = lane_count(fold, loops[lane], kinds)
    itemsize = sum(dtype.itemsize for dtype in kinds if dtype is not None)
    state_size = state_bytes(fold.identity())
    part = depth + 1 if isinstance(fold, Merged) else _PART_RATIO * max(state_size // itemsize, 2)
    widest = None if loops[lane].reduced else widest_box(fold)
    return lane, lanes, boxes.cut(loops, lane, itemsize, part, widest)


def lane_count(fold: Fold, loop: Loop, kinds: Sequence[np.dtype | None]) -> int:
    """How many lanes suit `fold`. It is the same on every processor, and so are the results."""
    steps = [
        boxes.access(*pair).step
        for pair in zip(kinds, loop.strides, strict=False)
        if pair[0] is not None
    ]
    if loop.length < 128 or any(step not in (-1, 0, 1) for step in steps):
        return 16
    return next((n for n in (64, 32) if n * state_bytes(fold.start()) <= _BLOCK_BYTES), 16)


def widest_box(fold: Fold) -> int:
    """How many slices' states the drivers can keep at once."""
    return drivers.STATES_BYTES // max(state_bytes(fold.identity()), 4) // 64 * 64


def _words(
    fold: Fold,
    loops: list[Loop],
    kinds: Sequence[np.dtype | None],
    settings: Sequence[np.dtype],
    outputs: Sequence[np.dtype],
    lane: int,
    lanes: int,
    extents: list[int],
) -> np.ndarray:
    """One launch's table. Where slices are split, outputs have a row of results per part."""
    counts = boxes.box_counts(loops, extents)
    slices = row = math.prod(loop.length for loop in loops if not loop.reduced)
    spread, jumps = [], []
    for loop, extent, count in zip(loops, extents, counts, strict=True):
        *strides, place = loop.strides
        strides += [0] * len(settings)
        spread.append(
            loop._replace(strides=(*strides, *[place * dtype.itemsize for dtype in outputs]))
        )
        jump = row if loop.reduced else extent * place
        jumps.append(
            [extent * stride for stride in strides] + [jump * dtype.itemsize for dtype in outputs]
        )
        row *= count if loop.reduced else 1

    accesses = tuple(map(boxes.access, [*kinds, *settings, *outputs], spread[lane].strides))
    groups = accesses[: len(kinds)], accesses[len(kinds) : -len(outputs)], accesses[-len(outputs) :]
    chunks, size = math.prod(counts), math.prod(loop.length for loop in loops)
    if loops[lane].reduced:
        lone = slices == 1 and fold.decided(fold.identity()) is not None
        header = pool.header(chunks, size, drivers.along, fold, *groups, lanes, lone)
    else:
        header = pool.header(chunks, size, drivers.across, fold, *groups, lanes)
    return np.array(header + boxes.table(spread, extents, lane, jumps), np.int64)
