"""Folds on NumPy arrays of any layout: choosing a driver, and splitting long slices."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import EMPTY, FLOAT_ERROR, OUT_OF_RANGE, Fold
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.stages import FromStates, Partial
from numbaops._cpu.compile import processor
from numbaops._cpu.reductions import short_slices
from numbaops._cpu.simd import boxes, drivers
from numbaops._cpu.simd.steps import Accesses, is_heavy, rows_of, state_bytes
from numbaops._cpu.threads import pool, workers

# Takes the inputs and then the settings. Gives the flags and then the results.
Plan = Callable[..., tuple[Any, ...]]
# The arguments of `np.ndarray` that allocate a result.
_Output = tuple[Any, ...]
# The range of the outermost loop to which a launch is limited, if any. It starts at the edge of a
# box. The first input then starts there too, while the other operands are whole.
_Span = tuple[int, int] | None

# How many rows of a narrow table are read as one.
_JOINED_ROWS = 64
# Slices are split only into parts this many times larger than their partial results.
_PART_RATIO = 128
# A part whose lanes are merged has at least this many elements, to repay that.
_SHORTEST_PART = 2048
# Cycles to merge the lanes of one slice, as `boxes.lane_cost` counts them.
_COLLAPSE_COST = 30
# Cycles per element and pair of fields without SIMD, counted likewise.
_ONE_LANE_COST = 2
# A block of this size keeps several additions in flight, and still fits in the registers: those
# of AVX-512, and the quarter of that which other processors have.
_BLOCK_BYTES, _NARROW_BLOCK_BYTES = 448, 192


def reduce(
    fold: Fold,
    arrays: Sequence[np.ndarray],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool,
    whole: tuple[int, ...] | None = None,
) -> tuple[Any, ...]:
    """The flags, and then the results, of `fold` over `axes`.

    The arrays broadcast to the first one's shape. The settings are 0-d. If the arrays are a block
    of larger ones, whose shape is `whole`, the index counts in those.
    """
    kinds = tuple([setting.dtype for setting in settings])
    flags, *results = plan(fold, tuple(map(layout.of, arrays)), kinds, axes, keepdims, whole)(
        *arrays, *settings
    )
    return flags & (EMPTY | FLOAT_ERROR | OUT_OF_RANGE), *results


def results(
    fold: Fold,
    inputs: Sequence[np.ndarray],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool = False,
) -> Sequence[np.ndarray]:
    """`reduce` without the flags."""
    return reduce(fold, inputs, settings, axes, keepdims)[1:]


@planner
def plan(
    fold: Fold,
    inputs: tuple[Layout, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    keepdims: bool,
    whole: tuple[int, ...] | None = None,
) -> Plan:
    """All the work of `reduce` that the layouts decide."""
    run = job_plan(*job_of(fold, inputs, settings, axes, keepdims, whole))

    def retry_if_out_of_range(*arrays: np.ndarray) -> tuple[Any, ...]:
        found = run(*arrays)
        if found[0] & OUT_OF_RANGE:
            return plan(overflow_safe(fold), inputs, settings, axes, keepdims, whole)(*arrays)
        return found

    return retry_if_out_of_range if _has_scaled_variants(fold) else run


@planner
def _has_scaled_variants(fold: Fold) -> bool:
    return bool(fold.scaled_variants())


def job_of(
    fold: Fold,
    inputs: tuple[Layout, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    keepdims: bool,
    whole: tuple[int, ...] | None = None,
    sources: tuple[Layout, ...] = (),
) -> "tuple[Job, list[_Output]]":
    """The job and its outputs. Any `sources` are read in place of the first input, in its order."""
    shape = inputs[0].shape
    order = layout.memory_order(shape, *[layout.broadcast_strides(x, len(shape)) for x in inputs])
    order = order if fold.commutes else layout.in_sequence(order, axes)
    inputs = (*sources, *inputs[1:]) if sources else inputs
    strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
    kinds: list[np.dtype | None] = [array.dtype for array in inputs]
    if fold.indexed:
        strides.append(layout.index_strides(whole or shape, axes))
        kinds.append(None)
    # The last operand counts results, not bytes: outputs of several types share it.
    kept_shape = layout.reduced_shape(shape, axes, keepdims=True)
    places = layout.dense_strides(kept_shape, 1, order)
    strides.append(tuple(0 if axis in axes else place for axis, place in enumerate(places)))
    loops = layout.loops(shape, strides, axes, order) or [Loop(1, (0,) * len(strides), True)]

    shown = [axis for axis in range(len(shape)) if keepdims or axis not in axes]
    result_shape = tuple(kept_shape[k] for k in shown)
    outputs = [
        (result_shape, dtype, None, 0, tuple(places[k] * dtype.itemsize for k in shown))
        for dtype in fold.result_dtypes(*settings)
    ]
    return Job(fold, loops, kinds, settings), outputs


def job_plan(job: "Job", outputs: list[_Output]) -> Plan:
    """The launches that a job takes."""
    is_narrow = job.fold.commutes and is_narrow_table((job.model or job).loops)
    return (_widened if is_narrow else staged)(job, outputs)


class Job(NamedTuple):
    """A fold over a nest of loops. In their strides, the last operand counts results."""

    fold: Fold
    loops: list[Loop]
    # Of the inputs; None is the virtual index.
    kinds: Sequence[np.dtype | None]
    settings: Sequence[np.dtype]
    # The bytes before each input's first element, if any.
    offsets: Sequence[int] = ()
    # A job with the same reduced loops, whose order of operations, and so whose bits, this one
    # must have. It may have merged kept loops that are apart here.
    model: "Job | None" = None
    # The most slices that it should take side by side, if it has a model.
    most_lanes: int = 64
    # If set, it takes the arguments of `words`, and gives what to call in place of one launch.
    launcher: Callable[..., Callable[..., int]] | None = None

    @property
    def slices(self) -> int:
        return math.prod(loop.length for loop in self.loops if not loop.reduced)

    @property
    def fields(self) -> list[np.dtype]:
        return [field.dtype for field in self.fold.identity()]

    def partial(self) -> "Job":
        """The job that stops at states."""
        model = self.model and self.model.partial()
        return self._replace(fold=Partial(self.fold), settings=(), model=model)

    def merge_plan(self, parts: int, outputs: Sequence[_Output]) -> Plan:
        """What finishes this job from a row of states per part."""
        fold = (self.model or self).fold
        return _merge_plan(fold, (*self.fields,), (*self.settings,), self.slices, parts, *outputs)


@planner
def _merge_plan(
    fold: Fold,
    fields: tuple[np.dtype, ...],
    settings: tuple[np.dtype, ...],
    slices: int,
    parts: int,
    *outputs: _Output,
) -> Plan:
    """It doesn't depend on the length of the slices, so arrays of many shapes share it."""
    sizes = [dtype.itemsize for dtype in fields]
    columns = Loop(slices, (*sizes, 1), False)
    rows = Loop(parts, (*[size * slices for size in sizes], 0), True)
    return staged(Job(FromStates(fold), [columns, rows], fields, settings), [*outputs])


def staged(job: Job, outputs: list[_Output]) -> Plan:
    """One launch if no slice is split between boxes. Otherwise a second merges their states."""
    lane, extents = choose(job)
    counts = zip(boxes.box_counts(job.loops, extents), job.loops, strict=True)
    parts = math.prod(count for count, loop in counts if loop.reduced)
    launcher, allocate = job.launcher or _launcher, np.ndarray

    if parts > 1:
        launch = launcher(job.partial(), job.fields, lane, extents)
        fields, size = job.fields, parts * job.slices
        merge, inputs = job.merge_plan(parts, outputs), _count_arrays(job)

        def in_two_stages(*arrays: np.ndarray) -> tuple[Any, ...]:
            states = [allocate(size, dtype) for dtype in fields]
            launch(*arrays[:inputs], *states)
            return merge(*states, *arrays[inputs:])

        return in_two_stages

    launch = launcher(job, [output[1] for output in outputs], lane, extents)

    def to_one(*arrays: np.ndarray) -> tuple[Any, ...]:
        result = allocate(*outputs[0])
        return launch(*arrays, result), result

    def to_several(*arrays: np.ndarray) -> tuple[Any, ...]:
        results = [allocate(*output) for output in outputs]
        return launch(*arrays, *results), *results

    # The usual case has its own closure because a tiny call is mostly this overhead.
    return to_one if len(outputs) == 1 else to_several


def _launcher(*work: Any) -> Callable[..., int]:
    return functools.partial(pool.launcher(), words(*work))


def is_narrow_table(loops: list[Loop]) -> bool:
    """Whether these are the columns of a long, dense table that is too narrow for the lanes."""
    if [loop.reduced for loop in loops] != [False, True]:
        return False
    columns, rows = loops
    is_dense = rows.strides[:-1] == tuple(columns.length * step for step in columns.strides[:-1])
    return is_dense and 0 < columns.length < _JOINED_ROWS and rows.length >= _JOINED_ROWS * 256


def _wide_and_rest(job: Job) -> list[Job]:
    """A narrow table's rows joined into wide ones, and the rows that are left over."""
    columns, rows = job.loops
    depth, left_over = divmod(rows.length, _JOINED_ROWS)
    wide = [
        columns._replace(length=columns.length * _JOINED_ROWS),
        Loop(depth, tuple(_JOINED_ROWS * stride for stride in rows.strides), True),
    ]
    rest = [columns, rows._replace(length=left_over)]
    offsets = [depth * stride for stride in wide[1].strides[:-1]]
    models = _wide_and_rest(job.model) if job.model else [None, None]
    return [
        job._replace(loops=wide, model=models[0]),
        job._replace(loops=rest, offsets=offsets, model=models[1]),
    ]


def _widened(job: Job, outputs: list[_Output]) -> Plan:
    """Read a narrow table as a wide one, with many rows to a row, and then merge like columns."""
    pieces = [
        staged(piece, [(piece.slices, dtype) for dtype in job.fields])
        for piece in _wide_and_rest(job.partial())
    ]
    merge, inputs = job.merge_plan(_JOINED_ROWS + 1, outputs), _count_arrays(job)

    def run(*arrays: np.ndarray) -> tuple[Any, ...]:
        fields = zip(*[piece(*arrays[:inputs])[1:] for piece in pieces], strict=True)
        return merge(*map(np.concatenate, fields), *arrays[inputs:])

    return run


def _count_arrays(job: Job) -> int:
    return sum(dtype is not None for dtype in job.kinds)


def choose(job: Job) -> tuple[int, list[int]]:
    """The loop that fills the lanes, and the extents of a box."""
    if job.model:
        return boxes.subdivided(job.loops, job.kinds, job.model.loops, *choose(job.model))
    fold, loops, kinds = job[:3]
    depth = math.prod(loop.length for loop in loops if loop.reduced)

    def cost(k: int) -> float:
        if loops[k].reduced and not fold.commutes:
            is_innermost = not any(loop.reduced for loop in loops[:k])
            per_element = _ONE_LANE_COST * max(len(fold.identity()) // 2, 1)
            return per_element * (1 + k) if is_innermost else math.inf
        return boxes.lane_cost(loops[k], kinds) + loops[k].reduced * _COLLAPSE_COST / max(depth, 1)

    # Merging is a small part of any work, so one kernel does it: a lane per slice, however few.
    lane = 0
    if len(loops) > 1:
        is_merge = isinstance(fold, FromStates)
        lane = min(range(len(loops)), key=lambda k: (is_merge and loops[k].reduced, cost(k)))
    itemsize = sum(dtype.itemsize for dtype in kinds if dtype is not None)
    state_size = state_bytes(fold.identity())
    part = (
        depth + 1 if isinstance(fold, FromStates) else _PART_RATIO * max(state_size // itemsize, 2)
    )
    part = max(part, _SHORTEST_PART) if loops[lane].reduced else part
    widest = None if loops[lane].reduced else widest_box(fold)
    extents = boxes.cut(loops, lane, itemsize, part, widest)
    if not fold.commutes:
        # A box must hold a contiguous part of each of its slices.
        reduced = [k for k, loop in enumerate(loops) if loop.reduced]
        first_cut = next((k for k in reduced if extents[k] < loops[k].length), len(loops))
        extents = [1 if k > first_cut and k in reduced else n for k, n in enumerate(extents)]
    return lane, boxes.narrowed(loops, extents, lane, itemsize)


def lane_count(fold: Fold, loop: Loop, kinds: Sequence[np.dtype | None]) -> int:
    """How many lanes suit `fold`. Only where each is a slice may that depend on the processor."""
    if loop.reduced and not fold.commutes:
        # Lanes would interleave the elements of a slice.
        return 1
    if is_heavy(fold):
        return 8 if 8 * state_bytes(fold.start()) <= _BLOCK_BYTES else 4
    pairs = zip(kinds, loop.strides, strict=False)
    is_dense = all(boxes.access(*pair).step in (-1, 0, 1) for pair in pairs if pair[0] is not None)
    if loop.length < 128 or isinstance(fold, FromStates) or not is_dense:
        return 16
    is_wide = loop.reduced or processor.has_feature("avx512f")
    room, fewest = (_BLOCK_BYTES, 16) if is_wide else (_NARROW_BLOCK_BYTES, 8)
    return next((n for n in (64, 32, 16) if n * state_bytes(fold.start()) <= room), fewest)


def _lanes_of(job: Job, fold: Fold, lane: int) -> int:
    if job.model is None:
        return lane_count(fold, job.loops[lane], job.kinds)
    loop = job.model.loops[choose(job.model)[0]]
    lanes = lane_count(fold, loop, job.model.kinds)
    lanes = lanes if loop.reduced else min(lanes, job.most_lanes)
    # The column driver's blocks depend on whether a row is wider than the lanes.
    while job.loops[lane].length <= lanes < loop.length:
        lanes //= 2
    return lanes


def widest_box(fold: Fold) -> int:
    """How many slices' states the drivers can keep at once."""
    return workers.ROOM_BYTES // max(state_bytes(fold.identity()), 4) // 64 * 64


def words(
    job: Job, outputs: Sequence[np.dtype], lane: int, extents: list[int], span: _Span = None
) -> np.ndarray:
    """The header and the table of boxes for one launch."""
    # A block stays within one run of the first reduced loop that the driver takes.
    run = next((loop for loop in (job.loops[lane], *job.loops) if loop.reduced), None)
    fold = (
        job.fold.for_constant_inputs(tuple(not stride for stride in run.strides))
        if run
        else job.fold
    )
    if fold.indexed:
        at = job.kinds.index(None)
        spans = [(loop.length - 1) * loop.strides[at] for loop in job.loops]
        fold = fold.for_increasing_index(sum(spans) + sum(job.offsets[at : at + 1]))
    lanes = _lanes_of(job, fold, lane)
    size = math.prod(loop.length for loop in job.loops)
    operands, chunks, table = boxed(job, outputs, lane, extents, span)
    if job.loops[lane].reduced:
        lone = job.slices == 1 and fold.commutes and fold.decided(fold.identity()) is not None
        header = pool.header(chunks, size, drivers.along, fold, operands, lanes, lone)
    else:
        depths = [loop.length for loop in job.loops if loop.reduced]
        is_short = short_slices.suits(job.loops[lane].length, depths)
        driver = short_slices.across if is_short else drivers.across
        header = pool.header(chunks, size, driver, fold, operands, lanes)
    return np.array(header + table, np.int64)


def boxed(
    job: Job, outputs: Sequence[np.dtype], lane: int, extents: list[int], span: _Span = None
) -> tuple[tuple[Accesses, ...], int, list[int]]:
    """The operands for `FoldSteps`, the number of boxes, and their table.

    Where slices are split, outputs have a row of results per part.
    """
    loops, kinds, settings, offsets = job[1:5]
    counts, row = boxes.box_counts(loops, extents), job.slices
    spread, jumps = [], []
    for loop, extent, count in zip(loops, extents, counts, strict=True):
        *strides, place = loop.strides
        strides += [0] * len(settings)
        spread.append(loop._replace(strides=(*strides, *[place * x.itemsize for x in outputs])))
        jump = row if loop.reduced else extent * place
        jumps.append([extent * x for x in strides] + [jump * x.itemsize for x in outputs])
        row *= count if loop.reduced else 1

    accesses = tuple(map(boxes.access, [*kinds, *settings, *outputs], spread[lane].strides))
    read, written = len(kinds), -len(outputs)
    groups = accesses[:read], accesses[read:written], (), accesses[written:]
    offsets = [*offsets] + [0] * (len(accesses) - len(offsets))
    if span:
        (start, stop), skipped = span, span[0] // extents[-1]
        offsets[1:] = [x + skipped * jump for x, jump in zip(offsets, jumps[-1], strict=True)][1:]
        spread[-1] = spread[-1]._replace(length=stop - start)
        counts = boxes.box_counts(spread, extents)
    table = boxes.table(spread, extents, lane, jumps, offsets, rows_of(job.fold))
    return groups, math.prod(counts), table
