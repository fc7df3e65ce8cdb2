"""Folds by label on NumPy arrays of any layout: choosing a driver, and cutting up its work."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.careful import careful
from numbaops._core.coded import Coded
from numbaops._core.fold import DOUBTFUL, Fold
from numbaops._core.layout import Axes, Loop
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES
from numbaops._cpu.folds import boxes, reduce
from numbaops._cpu.folds.reduce import Job
from numbaops._cpu.folds.steps import state_bytes
from numbaops._cpu.folds.vectors import Access
from numbaops._cpu.labels import drivers, lining
from numbaops._cpu.labels.steps import entry_bytes
from numbaops._cpu.threads import pool

Arrays = Sequence[np.ndarray]

# From this many slices on, listing the groups' members once repays itself.
_SLICES_TO_LIST = 4
# Runs must be this long on average, to repay merging the lanes.
_SHORTEST_RUN = 8
# A box has at least this many elements, and there are no more boxes than is enough for many cores.
_BOX_ELEMENTS, _BOXES = 1 << 15, 256
# A few slices are cut into parts, this many in all, which have so many elements for each group.
_PARTS, _ELEMENTS_PER_GROUP = 64, 12
# The entries of a larger table are prefetched.
_NEAR_BYTES = 256 << 10


def results_by(
    fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, coded: Coded
) -> tuple[Any, ...]:
    """The flags, and then the results of `fold`, with an axis of groups where `axes` began."""
    work = _Work(fold, inputs, settings, axes, coded)
    if not (work.slices and coded.count):
        return 0, *work.allocate()
    first, found = work.loops[0], None
    if work.slices >= _SLICES_TO_LIST and work.depth:
        if not first.reduced and first.length >= _SLICES_TO_LIST:
            found = _by_rows(work)
        elif first.reduced and (runs := lining.line_up_runs(coded, first.length, _SHORTEST_RUN)):
            found = _by_runs(work, *runs)
    found = found or _scattered(work)
    if found[0] & DOUBTFUL and fold.spares():
        return results_by(careful(fold), inputs, settings, axes, coded)
    return found


class _Work:
    """One call. Its `loops` have strides for the fold's inputs, the codes, and the results."""

    def __init__(
        self, fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, coded: Coded
    ) -> None:
        self.fold, self.inputs, self.settings, self.coded = fold, inputs, settings, coded
        shape = inputs[0].shape
        strides = [layout.broadcast_strides(layout.of(array), len(shape)) for array in inputs]
        self.kinds: list[np.dtype | None] = [array.dtype for array in inputs]
        order = layout.in_sequence(layout.memory_order(shape, *strides), axes)
        if fold.indexed:
            strides.append(layout.index_strides(shape, axes))
            self.kinds.append(None)
        of_codes = dict(zip(axes, coded.codes.strides, strict=True))
        strides.append(tuple(of_codes.get(k, 0) for k in range(len(shape))))
        grouped = [
            coded.count if k == axes[0] else 1 if k in axes else n for k, n in enumerate(shape)
        ]
        places = layout.dense_strides(grouped, 1, order)
        strides.append(tuple(0 if k in axes else place for k, place in enumerate(places)))
        self.loops = layout.loops(shape, strides, axes, order)
        if not any(loop.reduced for loop in self.loops):
            self.loops.append(Loop(1, (0,) * len(strides), True))
        self.depth = math.prod(shape[k] for k in axes)
        self.slices = math.prod(loop.length for loop in self.loops if not loop.reduced)
        self._group_place = places[axes[0]]
        shown = [k for k in range(len(shape)) if k not in axes[1:]]
        self.outputs = [
            (
                tuple(grouped[k] for k in shown),
                dtype,
                None,
                0,
                tuple(places[k] * dtype.itemsize for k in shown),
            )
            for dtype in fold.result_dtypes(*[setting.dtype for setting in settings])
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
        loops.insert(at, Loop(self.coded.count, strides, False))
        kinds = [*self.kinds, *[self.coded.codes.dtype] * reads_codes, *[x for x, _ in extras]]
        return Job(self.fold, loops, kinds, [setting.dtype for setting in self.settings])

    def launch(
        self,
        driver: Callable[..., Any],
        job: Job,
        cuts: tuple[int, int, list[int]],
        own: Arrays,
        outputs: Arrays,
    ) -> tuple[Any, ...]:
        """Run `job`, whose `cuts` are the loop of its lanes, their number, and a box's extents."""
        lane, lanes, extents = cuts
        operands, chunks, table = reduce.boxed(job, [x.dtype for x in outputs], lane, extents)
        if lanes == 1:
            operands = tuple(tuple(Access(x.dtype, 0) for x in group) for group in operands)
        recipe = driver, job.fold, operands, len(job.kinds) - len(self.kinds), lanes
        header = pool.header(chunks, self.slices * self.depth, drivers.completed, *recipe)
        arrays = *self.inputs, *own, *self.settings[: len(job.settings)], *outputs
        return pool.launcher()(np.array(header + table, np.int64), *arrays), *outputs


_LISTS = (dtypes.INT64, WORD_BYTES), (dtypes.INT64, 0)


def _extents(job: Job, work: _Work, fixed: dict[int, int]) -> list[int]:
    """Boxes with the `fixed` extents, whole in the other reduced loops, and large enough."""
    extents = [fixed.get(k, max(x.length, 1) if x.reduced else 1) for k, x in enumerate(job.loops)]
    volume = max(_BOX_ELEMENTS, work.slices * work.depth // _BOXES) * work.coded.count
    for k, loop in enumerate(job.loops):
        if k not in fixed and not loop.reduced:
            extents[k] = max(min(loop.length, volume // math.prod(extents)), 1)
    return extents


def _by_rows(work: _Work) -> tuple[Any, ...]:
    (order, edges), job = lining.line_up(work.coded), work.job(1, _LISTS)
    width = job.loops[0].length
    pieces = -(-width // reduce.widest_box(work.fold))
    extents = _extents(job, work, {0: -(-width // (64 * pieces)) * 64 if pieces > 1 else width})
    cuts = 0, reduce.lane_count(work.fold, job.loops[0], work.kinds), extents
    return work.launch(drivers.by_rows, job, cuts, (edges, order), work.allocate())


def _by_runs(work: _Work, runs: np.ndarray, edges: np.ndarray) -> tuple[Any, ...]:
    job = work.job(1, _LISTS)
    cuts = (
        0,
        min(reduce.lane_count(work.fold, job.loops[0], work.kinds), 16),
        _extents(job, work, {}),
    )
    return work.launch(drivers.by_runs, job, cuts, (edges, runs), work.allocate())


def _scattered(work: _Work) -> tuple[Any, ...]:
    """Parts of a slice have tables of their own, and are cut by its shape alone.

    Threads that are left over each take a range of the groups, which changes no group's bits.
    """
    fold, coded, threads = work.fold, work.coded, pool.width()
    job = work.job(0, [(None, 1), (dtypes.INT64, 0)], reads_codes=True)
    job = job._replace(
        offsets=[*[0] * (len(job.kinds) - 2), (coded.offset + 2**63) % 2**64 - 2**63]
    )
    most = min(
        _PARTS // work.slices, work.depth // max(_ELEMENTS_PER_GROUP * coded.count, _BOX_ELEMENTS)
    )
    span, fixed, parts = -(-work.depth >> max(most.bit_length() - 1, 0)), {}, 1
    for k, loop in enumerate(job.loops):
        if loop.reduced:
            fixed[k] = max(min(loop.length, span), 1)
            span, parts = span // fixed[k], parts * max(-(-loop.length // fixed[k]), 1)
    is_large = coded.count * entry_bytes(fold) > _NEAR_BYTES
    ranges = max(threads // (parts * work.slices), 1) if is_large else 1
    groups = fixed[0] = -(-coded.count // ranges)
    extents = _extents(job, work, fixed)

    tables = min(threads, math.prod(boxes.box_counts(job.loops, extents)))
    line = CACHE_LINE // WORD_BYTES
    words = (
        groups * (entry_bytes(fold) + state_bytes(fold.identity())) // CACHE_LINE * line + 3 * line
    )
    first = drivers.SCRATCH_WORDS + tables + line
    scratch = np.empty(first + tables * words, np.int64)
    first -= (scratch.ctypes.data // WORD_BYTES + first) % line
    scratch[: drivers.SCRATCH_WORDS + tables] = (
        tables,
        words * WORD_BYTES,
        first * WORD_BYTES,
        is_large,
        ranges > 1,
        *[0] * tables,
    )
    cuts, own = (0, 1, extents), (coded.codes, scratch)
    if parts == 1:
        return work.launch(drivers.scattered, job, cuts, own, work.allocate())
    states = [np.empty(parts * job.slices, dtype) for dtype in job.fields]
    work.launch(drivers.scattered, job.partial(), cuts, own, states)
    return reduce.staged(job.merging(parts), work.outputs)(*states, *work.settings)
