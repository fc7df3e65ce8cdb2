"""Running folds on NumPy arrays of any layout."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import EMPTY, FLOAT_ERROR, OUT_OF_RANGE, Fold
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.stages import FromStates, Partial, Stepwise, WithIndexOffset
from numbaops._cpu.reductions.reduce import reduce, widest_box
from numbaops._cpu.simd import boxes, drivers
from numbaops._cpu.threads import pool, prefault

Arrays = Sequence[np.ndarray]
Layouts = tuple[Layout, ...]

# With fewer boxes than this, long slices are cut into segments, at the price of a second read.
_FEWEST_BOXES = 4
# The segments of a long float sum run in gathered lanes, which pays for the second read if the
# data is not in cache. So those sums are cut more readily.
_FEWEST_BOXES_OF_SUMS, _DEEP, _UNCACHED = 32, 512, 1 << 24
_SEGMENTS, _GATHERED = 64, 4
# A state of this many fields takes so much arithmetic that it repays gathering the lanes.
_COSTLY_FIELDS = 4
_SEGMENT_SIZE = 1 << 14
# A long segment has an odd multiple of this many elements, to spread the lanes over the cache.
_STAGGER = 32
# Fewer elements don't repay that read, and the Python between the passes.
_FEWEST_CUT = 1 << 19
# A row that leaves lanes empty needs a masked store, which is slow on AMD. So a table with more
# rows than this takes fewer lanes, if it is narrower than a vector, or narrow and in cache.
_MASKED_ROWS, _NARROW_IN_CACHE, _CACHED = 32, 40, 1 << 19


def accumulate(
    fold: Fold,
    inputs: Arrays,
    settings: Arrays,
    axes: Axes,
    outputs: Arrays,
    seamless: bool = False,
) -> int:
    """Write the results of every prefix, in the C order of `axes`, and return the flags.

    `axes` is one axis or all of them. The outputs have the first input's shape, to which the others
    broadcast. If `seamless`, each segment of a slice goes on from the very result with which the
    one before it ended.
    """
    groups = [tuple(map(layout.of, group)) for group in (inputs, settings, outputs)]
    return plan(fold, groups[0], groups[1], groups[2], axes, seamless)(*inputs, *settings, *outputs)


@planner
def plan(
    fold: Fold, inputs: Layouts, settings: Layouts, outputs: Layouts, axes: Axes, seamless: bool
) -> Callable[..., int]:
    """`accumulate` for these layouts. It takes all their arrays in a row."""
    groups = inputs, settings, (), outputs
    (words, lanes), segments = _plan(fold, groups, axes), segment_count(fold, groups, axes)
    is_large = math.prod(inputs[0].shape) >= _FEWEST_CUT and lanes > _GATHERED
    read, written, launch = len(inputs), len(inputs) + len(settings), pool.launcher()

    def run(*arrays: np.ndarray) -> int:
        flags = None
        for output in arrays[written:] if is_large else ():
            prefault.populate(output)
        if segments > 1:
            operands = arrays[:read], arrays[read:written], axes, arrays[written:]
            flags = in_segments(fold, *operands, segments, seamless)
        if flags is None:
            flags = launch(words, *arrays)
        if flags & OUT_OF_RANGE and fold.scaled_variants():
            # The flags describe only the last prefixes, and an earlier one may have overflowed.
            retry = plan(overflow_safe(fold), inputs, settings, outputs, axes, seamless)
            return FLOAT_ERROR | retry(*arrays)
        return flags & ~EMPTY

    return run


def segment_count(fold: Fold, groups: tuple[Layouts, ...], axes: Axes) -> int:
    """Into how many segments a slice is cut. `groups` has the inputs, settings, carry, outputs."""
    shape, (loops, _, _, lanes, extents) = groups[0][0].shape, _cut_into_boxes(fold, groups, axes)
    size, length = math.prod(shape), shape[axes[0]] if axes else 0
    chunks = math.prod(boxes.box_counts(loops, extents))
    if (
        size < _FEWEST_CUT
        or not fold.splits_seamlessly
        or chunks >= _fewest_boxes(fold, lanes, size)
    ):
        return 1
    most = _SEGMENTS * (_GATHERED if lanes <= _GATHERED else 1)
    return max(min(most, size // _SEGMENT_SIZE, length // 256), 1)


def _is_float_sum(fold: Fold) -> bool:
    """Whether each step waits for an addition, and does little else."""
    fields = fold.identity()
    return len(fields) < _COSTLY_FIELDS and all(x.dtype.kind == "f" and x == 0 for x in fields)


def _fewest_boxes(fold: Fold, lanes: int, size: int) -> int:
    if all(field.dtype.kind in "biu" for field in fold.identity()):
        # Nothing rounds, so the threads may have a say.
        return max(_FEWEST_BOXES, pool.width() // 2)
    is_gathered = lanes <= _GATHERED and size >= _UNCACHED and _is_float_sum(fold)
    return _FEWEST_BOXES_OF_SUMS if is_gathered else _FEWEST_BOXES


def in_one_piece(
    fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, outputs: Arrays, carry: Arrays = ()
) -> int:
    """`accumulate`, strictly one element after another, and from the state `carry` if given."""
    groups = [tuple(map(layout.of, group)) for group in (inputs, settings, carry, outputs)]
    words, _ = _plan(fold, tuple(groups), axes)
    return pool.launcher()(words, *inputs, *settings, *carry, *outputs) & ~EMPTY


def in_segments(
    fold: Fold,
    inputs: Arrays,
    settings: Arrays,
    axes: Axes,
    outputs: Arrays,
    segments: int,
    seamless: bool,
) -> int | None:
    """Reduce each segment, and scan it from the state before it. None if a seam would show."""
    # Axes of length 1 go, which leaves room for one more.
    shape = inputs[0].shape
    shown = [k for k, length in enumerate(shape) if length > 1]
    axes = tuple(shown.index(k) for k in axes if k in shown)
    axis, inner = axes[0], tuple(k + 1 for k in axes)
    bodies, rests = _cut([np.broadcast_to(x, shape).squeeze() for x in inputs], axis, segments)
    out_bodies, out_rests = _cut([x.squeeze() for x in outputs], axis, segments)
    if fold.indexed:
        fold, depth = WithIndexOffset(fold), math.prod(bodies[0].shape[k] for k in inner)
        bodies.append(depth * np.arange(segments).reshape(-1, *[1] * (len(shown) - axis)))
        rests.append(np.array(depth * segments))

    _, *totals = reduce(Partial(Stepwise(fold)), bodies, (), inner, keepdims=True)
    ends = [np.empty_like(total) for total in totals]
    in_one_piece(FromStates(Partial(fold)), totals, (), (axis,), ends)
    starts = [np.roll(end, 1, axis) for end in ends]
    for start, empty in zip(starts, fold.identity(), strict=True):
        start.swapaxes(0, axis)[0] = empty
    flags = in_one_piece(fold, bodies, settings, inner, out_bodies, starts)
    if seamless:
        last = tuple(slice(-1, None) if k in inner else slice(None) for k in range(len(shown) + 1))
        _, *assumed = reduce(FromStates(fold), ends, settings, inner, keepdims=True)
        pairs = zip(assumed, out_bodies, strict=True)
        if not all(np.array_equal(x, out[last], equal_nan=True) for x, out in pairs):
            return None
    carry = [end.take(-1, axis) for end in ends]
    return flags | in_one_piece(fold, rests, settings, axes, out_rests, carry)


def _cut(arrays: Arrays, axis: int, segments: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Views of the equal segments, with `axis` split in two, and of what is left over."""
    shape = arrays[0].shape
    length = shape[axis] // segments
    length -= (length - _STAGGER) % (2 * _STAGGER) * (length > 64 * _STAGGER)
    halves = [np.split(array, [segments * length], axis) for array in arrays]
    split = (*shape[:axis], segments, length, *shape[axis + 1 :])
    return [body.reshape(split) for body, _ in halves], [rest for _, rest in halves]


def _cut_into_boxes(
    fold: Fold, groups: tuple[Layouts, ...], axes: Axes
) -> tuple[list[Loop], list[np.dtype | None], int, int, list[int]]:
    """The loops, the operands' dtypes, the lanes' loop and their number, and a box's extents."""
    inputs, settings, carry, outputs = groups
    shape, arrays = inputs[0].shape, inputs + settings + carry + outputs
    strides = [layout.broadcast_strides(array, len(shape)) for array in arrays]
    kinds: list[np.dtype | None] = [array.dtype for array in arrays]
    order = layout.in_sequence(layout.memory_order(shape, *strides), axes)
    if fold.indexed:
        strides.insert(len(inputs), layout.index_strides(shape, axes))
        kinds.insert(len(inputs), None)
    loops = layout.loops(shape, strides, axes, order)
    if all(loop.reduced for loop in loops):
        loops.append(Loop(1, (0,) * len(kinds), False))

    # Neighbouring slices fill the lanes only if they are also neighbours in memory.
    lane = next(k for k, loop in enumerate(loops) if not loop.reduced)
    lanes = 16 if lane == 0 and loops[0].length > 2 else 1
    depth = math.prod(loop.length for loop in loops if loop.reduced)
    width, is_costly = loops[lane].length, len(fold.identity()) >= _COSTLY_FIELDS
    is_narrow = width < (_NARROW_IN_CACHE if math.prod(shape) < _CACHED else lanes)
    if lanes > 1 and width % lanes and depth > _MASKED_ROWS and is_narrow and not is_costly:
        lanes = 1 if width % 4 else 4
    widest = widest_box(fold) if lanes > 1 else 64
    is_latency_bound = (
        depth >= _DEEP and width >= _GATHERED * _FEWEST_BOXES_OF_SUMS and _is_float_sum(fold)
    )
    if lanes == 1 and (is_costly or is_latency_bound) and width >= _GATHERED:
        lanes = widest = _GATHERED
    extents = boxes.cut(loops, lane, inputs[0].dtype.itemsize, max(depth, 1), widest, lanes)
    return loops, kinds, lane, lanes, extents


@planner
def _plan(fold: Fold, groups: tuple[Layouts, ...], axes: Axes) -> tuple[np.ndarray, int]:
    """The job's words, and its lanes."""
    (inputs, settings, carry, outputs), shape = groups, groups[0][0].shape
    loops, kinds, lane, lanes, extents = _cut_into_boxes(fold, groups, axes)
    accesses = map(boxes.access, kinds, [x if lanes > 1 else 0 for x in loops[lane].strides])
    sizes = len(inputs) + fold.indexed, len(settings), len(carry), len(outputs)
    operands = tuple(tuple(next(accesses) for _ in range(size)) for size in sizes)
    extents = boxes.narrowed(loops, extents, lane, inputs[0].dtype.itemsize, lanes)
    chunks = math.prod(boxes.box_counts(loops, extents))
    widest, fold = widest_box(fold), fold if carry else fold.for_whole_slices()
    assert widest_box(fold) >= widest
    header = pool.header(chunks, math.prod(shape), drivers.scanning, fold, operands, lanes, cost=4)
    return np.array(header + boxes.table(loops, extents, lane), np.int64), lanes
