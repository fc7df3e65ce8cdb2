"""Running folds on NumPy arrays of any layout."""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import Fold, Merged, Partial
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.plans import planner
from numbaops._cpu.folds import boxes, drivers
from numbaops._cpu.folds.reduce import reduce, widest_box
from numbaops._cpu.threads import pool

# With fewer boxes than this, long slices are cut into segments, at the price of a second read.
_FEWEST_BOXES = 4
_SEGMENTS = 64
_SEGMENT_SIZE = 1 << 16


def scan(
    fold: Fold, array: np.ndarray, axes: Axes, out: np.ndarray, carry: Sequence[np.ndarray] = ()
) -> int:
    """Write the result of every prefix, in the C order of `axes`, and return the flags.

    `axes` is one axis or all of them, and `out` has the array's shape. `carry` is the state before
    the first element, as `Partial` gives it with `keepdims`.
    """
    axis = axes[0] if axes else 0
    segments = min(_SEGMENTS, array.size // _SEGMENT_SIZE, array.shape[axis] // 256) if axes else 0
    words, chunks = _plan(fold, *_layouts([array], carry, [out]), axes)
    if chunks >= _FEWEST_BOXES or segments < 2:
        return pool.launcher()(words, array, *carry, out)

    (body, rest), (out_body, out_rest) = (_segmented(x, axis, segments) for x in (array, out))
    inner = tuple(k + 1 for k in axes)
    _, *totals = reduce(Partial(fold), [body], (), inner, keepdims=True)
    seeds = [np.expand_dims(field, axis) for field in carry] or fold.identity()
    states = [
        np.concatenate([np.broadcast_to(seed, total.take([0], axis).shape), total], axis)
        for seed, total in zip(seeds, totals, strict=True)
    ]
    _launch(Merged(Partial(fold)), states, (), states, (axis,))
    before = [state.take(range(segments), axis) for state in states]
    after = [state.take(segments, axis) for state in states]
    return _launch(fold, [body], before, [out_body], inner) | _launch(
        fold, [rest], after, [out_rest], axes
    )


def _segmented(array: np.ndarray, axis: int, segments: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of the equal segments, with `axis` split in two, and of what is left over."""
    length = array.shape[axis] // segments
    body, rest = np.split(array, [segments * length], axis)
    return body.reshape(*array.shape[:axis], segments, length, *array.shape[axis + 1 :]), rest


def _layouts(*groups: Sequence[np.ndarray]) -> list[tuple[Layout, ...]]:
    return [tuple(map(layout.of, group)) for group in groups]


def _launch(
    fold: Fold,
    inputs: Sequence[np.ndarray],
    carry: Sequence[np.ndarray],
    outputs: Sequence[np.ndarray],
    axes: Axes,
) -> int:
    words, _ = _plan(fold, *_layouts(inputs, carry, outputs), axes)
    return pool.launcher()(words, *inputs, *carry, *outputs)


@planner
def _plan(
    fold: Fold,
    inputs: tuple[Layout, ...],
    carry: tuple[Layout, ...],
    outputs: tuple[Layout, ...],
    axes: Axes,
) -> tuple[np.ndarray, int]:
    shape, operands = inputs[0].shape, inputs + carry + outputs
    strides = [layout.broadcast_strides(array, len(shape)) for array in operands]
    in_c_order = iter(sorted(axes, reverse=True))
    order = [next(in_c_order) if k in axes else k for k in layout.memory_order(shape, *strides)]
    loops = layout.loops(shape, strides, axes, order)
    if all(loop.reduced for loop in loops):
        loops.append(Loop(1, (0,) * len(operands), False))

    # Neighbouring slices fill the lanes only if they are also neighbours in memory.
    lane = next(k for k, loop in enumerate(loops) if not loop.reduced)
    lanes = 16 if lane == 0 and loops[0].length > 2 else 1
    depth = math.prod(loop.length for loop in loops if loop.reduced)
    widest = widest_box(fold) if lanes > 1 else 64
    extents = boxes.cut(loops, lane, inputs[0].dtype.itemsize, max(depth, 1), widest, lanes)
    accesses = iter(
        [
            boxes.access(array.dtype, stride if lanes > 1 else 0)
            for array, stride in zip(operands, loops[lane].strides, strict=True)
        ]
    )
    groups = tuple(tuple(next(accesses) for _ in group) for group in (inputs, carry, outputs))
    chunks = math.prod(boxes.box_counts(loops, extents))
    header = pool.header(chunks, math.prod(shape), drivers.scanning, fold, groups, lanes)
    return np.array(header + boxes.table(loops, extents, lane), np.int64), chunks
