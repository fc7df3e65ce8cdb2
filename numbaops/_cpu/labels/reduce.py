"""Folds by label on NumPy arrays of any layout: choosing a driver, and cutting up its work."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import OUT_OF_RANGE, Fold
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES
from numbaops._cpu.labels import drivers, group_index
from numbaops._cpu.labels.steps import entry_bytes
from numbaops._cpu.pointers.launch import affordable_threads
from numbaops._cpu.reductions import reduce
from numbaops._cpu.reductions.reduce import Job
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.steps import state_bytes
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.threads import pool

Arrays = Sequence[np.ndarray]
# From the fold's inputs, the driver's own arrays and the settings, to the flags and the results.
_Run = Callable[[Arrays, Arrays, Arrays], tuple[Any, ...]]

# From this many slices on, listing the groups' members once repays itself.
_SLICES_TO_LIST = 4
# Runs must be this long on average, to repay merging the lanes.
_SHORTEST_RUN = 8
# A box has at least this many elements, and there are no more boxes than is enough for many cores.
_BOX_ELEMENTS, _BOXES = 1 << 15, 256
# Few slices are split into at most this many parts in all, each with this many elements a group.
_PARTS, _ELEMENTS_PER_GROUP = 64, 12
# Scattering an element takes this many times as long as adding it to a plain sum.
_SCATTERED_COST = 8
# The entries of a larger table are prefetched.
_CACHED_TABLE_BYTES = 256 << 10


def results_by(
    fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, coded: Coded, *, checked: bool = True
) -> tuple[Any, ...]:
    """The flags, and then the results of `fold`, with an axis of groups where `axes` began."""
    layouts, kinds = tuple(map(layout.of, inputs)), tuple([x.dtype for x in settings])
    work = _work(fold, layouts, kinds, axes, layout.of(coded.codes), coded.count, coded.offset)
    if not (work.slices and coded.count):
        return 0, *work.allocate()
    first, found = work.loops[0], None
    if work.slices >= _SLICES_TO_LIST and work.depth:
        if not first.reduced and first.length >= _SLICES_TO_LIST:
            found = _by_rows(work)(inputs, group_index.members_by_group(coded)[::-1], settings)
        elif first.reduced and (
            runs := group_index.runs_by_group(coded, first.length, _SHORTEST_RUN)
        ):
            found = _by_runs(work)(inputs, runs[::-1], settings)
    found = found or _scattered(work)(inputs, [coded.codes], settings)
    if found[0] & OUT_OF_RANGE and fold.scaled_variants():
        return results_by(overflow_safe(fold), inputs, settings, axes, coded)
    return found


class _Work:
    """The work of all calls with one layout. `loops` has strides for inputs, codes and results."""

    def __init__(
        self,
        fold: Fold,
        inputs: tuple[Layout, ...],
        settings: tuple[np.dtype, ...],
        axes: Axes,
        codes: Layout,
        count: int,
        offset: int,
    ) -> None:
        self.fold, self.settings = fold, settings
        self.codes, self.count, self.offset = codes, count, offset
        shape = inputs[0].shape
        self.input_bytes = math.prod(shape) * inputs[0].dtype.itemsize
        strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
        self.kinds: list[np.dtype | None] = [array.dtype for array in inputs]
        order = layout.in_sequence(layout.memory_order(shape, *strides), axes)
        if fold.indexed:
            strides.append(layout.index_strides(shape, axes))
            self.kinds.append(None)
        of_codes = dict(zip(axes, codes.strides, strict=True))
        strides.append(tuple(of_codes.get(k, 0) for k in range(len(shape))))
        grouped = [count if k == axes[0] else 1 if k in axes else n for k, n in enumerate(shape)]
        places = layout.dense_strides(grouped, 1, order)
        strides.append(tuple(0 if k in axes else place for k, place in enumerate(places)))
        self.loops = layout.loops(shape, strides, axes, order)
        if not any(loop.reduced for loop in self.loops):
            self.loops.append(Loop(1, (0,) * len(strides), True))
        self.depth = math.prod(shape[k] for k in axes)
        self.slices = math.prod(loop.length for loop in self.loops if not loop.reduced)
        self._group_place = places[axes[0]]
        shown = [k for k in range(len(shape)) if k not in axes[1:]]
        lengths, steps = tuple(grouped[k] for k in shown), [places[k] for k in shown]
        self.outputs = [
            (lengths, dtype, None, 0, tuple(step * dtype.itemsize for step in steps))
            for dtype in fold.result_dtypes(*settings)
        ]

    def allocate(self) -> list[np.ndarray]:
        return [np.ndarray(*output) for output in self.outputs]

    def job(
        self, at: int, extras: Sequence[tuple[np.dtype | None, int]], reads_codes: bool = False
    ) -> Job:
        """The job whose loop number `at` is over the groups.

        The driver's own operands are the codes if it reads them, and `extras`: each a dtype, and
        its stride from group to group.
        """
        count = len(self.kinds) + reads_codes
        loops = [
            loop._replace(strides=(*loop.strides[:count], *[0] * len(extras), loop.strides[-1]))
            for loop in self.loops
        ]
        strides = (*[0] * count, *[stride for _, stride in extras], self._group_place)
        loops.insert(at, Loop(self.count, strides, False))
        kinds = [*self.kinds, *[self.codes.dtype] * reads_codes, *[x for x, _ in extras]]
        return Job(self.fold, loops, kinds, self.settings)

    def plan(
        self,
        driver: Callable[..., Any],
        job: Job,
        cuts: tuple[int, int, list[int]],
        outputs: Sequence[Any],
        threads: int = pool.MAX_THREADS,
    ) -> _Run:
        """The function for `job`. `cuts` are its lanes' loop, their number, and a box's extents.

        At most `threads` threads work on it at once.
        """
        lane, lanes, extents = cuts
        operands, chunks, table = reduce.boxed(job, [x[1] for x in outputs], lane, extents)
        if lanes == 1:
            operands = tuple(tuple(Access(x.dtype, 0) for x in group) for group in operands)
        recipe = driver, job.fold, operands, len(job.kinds) - len(self.kinds), lanes
        cost = _SCATTERED_COST if lanes == 1 else 1
        *header, fed = pool.header(
            chunks, self.slices * self.depth, drivers.completed, *recipe, cost=cost
        )
        # A job that can feed only one thread keeps the GIL.
        words = np.array([*header, min(fed, max(threads, 2)), *table], np.int64)
        launch = pool.launcher()

        def run(inputs: Arrays, own: Arrays, settings: Arrays) -> tuple[Any, ...]:
            results = [np.ndarray(*output) for output in outputs]
            return launch(words, *inputs, *own, *settings, *results), *results

        return run


_work = planner(_Work)

_LISTS = (dtypes.INT64, WORD_BYTES), (dtypes.INT64, 0)


def _extents(job: Job, work: _Work, fixed: dict[int, int]) -> list[int]:
    """Boxes with the `fixed` extents, whole in the other reduced loops, and large enough."""
    extents = [fixed.get(k, max(x.length, 1) if x.reduced else 1) for k, x in enumerate(job.loops)]
    volume = max(_BOX_ELEMENTS, work.slices * work.depth // _BOXES) * work.count
    for k, loop in enumerate(job.loops):
        if k not in fixed and not loop.reduced:
            extents[k] = max(min(loop.length, volume // math.prod(extents)), 1)
    return extents


@planner
def _by_rows(work: _Work) -> _Run:
    job = work.job(1, _LISTS)
    width = job.loops[0].length
    pieces = -(-width // reduce.widest_box(work.fold))
    extents = _extents(job, work, {0: -(-width // (64 * pieces)) * 64 if pieces > 1 else width})
    cuts = 0, reduce.lane_count(work.fold, job.loops[0], work.kinds), extents
    return work.plan(drivers.by_rows, job, cuts, work.outputs)


@planner
def _by_runs(work: _Work) -> _Run:
    job = work.job(1, _LISTS)
    lanes = min(reduce.lane_count(work.fold, job.loops[0], work.kinds), 16)
    return work.plan(drivers.by_runs, job, (0, lanes, _extents(job, work, {})), work.outputs)


@planner
def _scattered(work: _Work) -> _Run:
    """The table method. Each part of a slice has its own table, and parts depend only on shape.

    Threads that are left over each take a range of the groups, which changes no group's bits.
    """
    fold, count, threads = work.fold, work.count, pool.width()
    job = work.job(0, [(None, 1), (dtypes.INT64, 0)], reads_codes=True)
    job = job._replace(offsets=[*[0] * (len(job.kinds) - 2), (work.offset + 2**63) % 2**64 - 2**63])
    most = min(_PARTS // work.slices, work.depth // max(_ELEMENTS_PER_GROUP * count, _BOX_ELEMENTS))
    span, fixed, parts = -(-work.depth >> max(most.bit_length() - 1, 0)), {}, 1
    for k, loop in enumerate(job.loops):
        if loop.reduced:
            fixed[k] = max(min(loop.length, span), 1)
            span, parts = span // fixed[k], parts * max(-(-loop.length // fixed[k]), 1)
    is_large = count * entry_bytes(fold) > _CACHED_TABLE_BYTES
    ranges = max(threads // (parts * work.slices), 1) if is_large else 1
    groups = fixed[0] = -(-count // ranges)
    extents = _extents(job, work, fixed)

    line = CACHE_LINE // WORD_BYTES
    words = (
        groups * (entry_bytes(fold) + state_bytes(fold.identity())) // CACHE_LINE * line + 3 * line
    )
    affordable = affordable_threads(words * WORD_BYTES, work.input_bytes)
    tables = min(affordable, math.prod(boxes.box_counts(job.loops, extents)))
    lead, cuts = drivers.SCRATCH_WORDS + tables, (0, 1, extents)
    if parts == 1:
        launch, merge = work.plan(drivers.scattered, job, cuts, work.outputs, tables), None
    else:
        states = [(parts * job.slices, dtype) for dtype in job.fields]
        launch = work.plan(drivers.scattered, job.partial(), cuts, states, tables)
        merge = reduce.staged(job.merging(parts), work.outputs)

    def run(inputs: Arrays, own: Arrays, settings: Arrays) -> tuple[Any, ...]:
        scratch = np.empty(lead + line + tables * words, np.int64)
        first = lead + line - (scratch.ctypes.data // WORD_BYTES + lead) % line
        header = tables, words * WORD_BYTES, first * WORD_BYTES, is_large, ranges > 1
        scratch[:lead] = *header, *[0] * tables
        if merge is None:
            return launch(inputs, (*own, scratch), settings)
        return merge(*launch(inputs, (*own, scratch), ())[1:], *settings)

    return run
