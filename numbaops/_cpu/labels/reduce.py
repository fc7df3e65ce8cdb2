"""Folds by label on NumPy arrays of any layout: choosing a driver, and cutting up its work."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import LONG_BLOCK_STEPS, OUT_OF_RANGE, Fold
from numbaops._core.group_codes import PRESENT, Coded, WrongGuess
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.stages import FromStates, unbounded
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES
from numbaops._cpu.labels import drivers, group_index, table_driver
from numbaops._cpu.labels.steps import TABLE_LANES, spills
from numbaops._cpu.labels.table_driver import table_bytes
from numbaops._cpu.pointers.launch import affordable_threads
from numbaops._cpu.reductions import reduce
from numbaops._cpu.reductions.reduce import Job
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.threads import pool, workers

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
# From this many elements a group, two parts are quicker than two threads that share out the groups.
_TO_HALVE = 6
# Scattering an element takes this many times as long as adding it to a plain sum.
_SCATTERED_COST = 8
# The entries of a larger table are prefetched.
_CACHED_TABLE_BYTES = 256 << 10
# Each lane has its own copy of the table if all fit in this, and a part has so many elements for
# each group.
_COPIED_TABLE_BYTES, _ELEMENTS_PER_COPIED_GROUP = 64 << 10, 32


def results_by(
    fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, coded: Coded, *, checked: bool = True
) -> tuple[Any, ...]:
    """The flags, and then the results of `fold`, with an axis of groups where `axes` began."""
    layouts, kinds = tuple(map(layout.of, inputs)), tuple([x.dtype for x in settings])
    work = plan_by(fold, layouts, kinds, axes, layout.of(coded.codes), coded.count, coded.offset)
    return work.results(inputs, settings, coded)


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
        self.fold, self.settings, self.axes = fold, settings, axes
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
        self.outputs: list[tuple[Any, ...]] = [
            (lengths, dtype, None, 0, tuple(step * dtype.itemsize for step in steps))
            for dtype in fold.result_dtypes(*settings)
        ]

    def results(self, inputs: Arrays, settings: Arrays, coded: Coded) -> tuple[Any, ...]:
        """`results_by`, for arrays with this layout."""
        if not (self.slices and self.count):
            return 0, *[np.ndarray(*output) for output in self.outputs]
        first, found = self.loops[0], None
        if self.slices >= _SLICES_TO_LIST and self.depth:
            if not first.reduced and first.length >= _SLICES_TO_LIST:
                found = _by_rows(self)(inputs, group_index.members_by_group(coded)[::-1], settings)
            elif first.reduced and (
                runs := group_index.runs_by_group(coded, first.length, _SHORTEST_RUN)
            ):
                found = _by_runs(self)(inputs, runs[::-1], settings)
        found = found or _scattering(self, coded.is_guess).results(inputs, coded, settings)
        if found[0] & OUT_OF_RANGE and self.fold.scaled_variants():
            return results_by(overflow_safe(self.fold), inputs, settings, self.axes, coded)
        return found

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

    def plan(self, driver: Callable[..., Any], job: Job, lanes: int, extents: list[int]) -> _Run:
        """The function that runs `job` with a driver for lists, whose lanes are the first loop."""
        operands, chunks, table = reduce.boxed(job, [x[1] for x in self.outputs], 0, extents)
        recipe = driver, job.fold, operands, len(job.kinds) - len(self.kinds), lanes
        header = pool.header(chunks, self.slices * self.depth, drivers.completed, *recipe)
        return _launcher([*header, *table], self.outputs)


def _launcher(job: list[int], outputs: Sequence[Any]) -> _Run:
    words, launch = np.array(job, np.int64), pool.launcher()

    def run(inputs: Arrays, own: Arrays, settings: Arrays) -> tuple[Any, ...]:
        results = [np.ndarray(*output) for output in outputs]
        return launch(words, *inputs, *own, *settings, *results), *results

    return run


plan_by = planner(_Work)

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
    lanes = reduce.lane_count(work.fold, job.loops[0], work.kinds)
    return work.plan(drivers.by_rows, job, lanes, extents)


@planner
def _by_runs(work: _Work) -> _Run:
    job = work.job(1, _LISTS)
    lanes = min(reduce.lane_count(work.fold, job.loops[0], work.kinds), 16)
    return work.plan(drivers.by_runs, job, lanes, _extents(job, work, {}))


class _Scattering:
    """The table method. Each part of a slice has its own table, which is merged in order.

    If anything is rounded, the parts depend only on shape. Threads that are left over each take a
    range of the groups, which changes no group's bits.
    """

    def __init__(self, work: _Work, is_guess: bool) -> None:
        fold, count, low = work.fold, work.count, (work.offset + 2**63) % 2**64 - 2**63
        job = work.job(0, [(None, 1), (dtypes.INT64, 0)], reads_codes=True)
        job = job._replace(offsets=[*[0] * (len(job.kinds) - 2), low])
        most = max(
            work.depth // (_ELEMENTS_PER_GROUP * count), 1 + (work.depth >= _TO_HALVE * count)
        )
        if all(x is None or x.kind in "biu" for x in (*work.kinds, *job.fields)):
            # Nothing is rounded, so the parts may follow the threads. Each part costs a table, and
            # each range a pass over the codes, so the best number of parts is a square root.
            balanced = math.isqrt(2 * pool.width() * work.depth // (_TO_HALVE * count))
            most = max(most, min(pool.width(), balanced))
        most = min(most, _PARTS // work.slices, work.depth // _BOX_ELEMENTS)
        span, fixed, parts = -(-work.depth >> max(most.bit_length() - 1, 0)), {}, 1
        has_copies = (
            fold.commutes
            and table_bytes(fold, count, TABLE_LANES) <= _COPIED_TABLE_BYTES
            and span >= _ELEMENTS_PER_COPIED_GROUP * count
        )
        for k, loop in enumerate(job.loops):
            if loop.reduced:
                fixed[k] = max(min(loop.length, span), 1)
                span, parts = span // fixed[k], parts * max(-(-loop.length // fixed[k]), 1)
        copies = TABLE_LANES if has_copies else 1
        is_large = table_bytes(fold, count, 1) > _CACHED_TABLE_BYTES
        ranges = max(pool.width() // (parts * work.slices), 1) if is_large else 1
        fixed[0] = -(-count // ranges)
        extents = _extents(job, work, fixed)

        size = -(-table_bytes(fold, fixed[0], copies) // CACHE_LINE) * CACHE_LINE
        older = size * (spills(unbounded(fold)) and work.depth >= LONG_BLOCK_STEPS)
        size += older
        # Two spare lines keep the threads' prefetchers out of each other's tables.
        size = 0 if size <= workers.ROOM_BYTES else (size // CACHE_LINE + 3) * CACHE_LINE
        threads = affordable_threads(size, work.input_bytes) if size else pool.MAX_THREADS
        tables = min(threads, math.prod(boxes.box_counts(job.loops, extents))) if size else 0
        occupied = (table_driver.SCRATCH_WORDS + tables) * WORD_BYTES
        self._occupied = slice(occupied, first := occupied + count * is_guess)
        header = tables, size, first, older, copies, is_large, low, count, occupied * is_guess
        self._header = np.array([*header, *[0] * tables], np.int64).view(np.uint8)
        self._parts, self._work = parts, work
        self._table_bytes = tables * size

        self._merge, outputs = None, work.outputs
        if parts > 1 or is_guess:
            self._merge = None if is_guess else reduce.staged(job.merging(parts), outputs)
            job, outputs = job.partial(), [(parts * job.slices, dtype) for dtype in job.fields]
        operands, chunks, table = reduce.boxed(job, [x[1] for x in outputs], 0, extents)
        # The lanes are elements of a run when it reads, and groups when it writes.
        run = next(loop for loop in job.loops if loop.reduced)
        read = tuple(map(boxes.access, job.kinds, run.strides))
        written = tuple(x if x.step == 1 else Access(x.dtype, None) for x in operands[-1])
        extras = len(job.kinds) - len(work.kinds)
        # With two ranges, it is quicker to send the other's elements to the spare entries than to
        # skip them. But those entries also show a wrong guess.
        splits = ranges > (1 if is_guess else 2)
        recipe = job.fold, (read, *operands[1:-1], written), extras, splits
        kernel, chunks, fed = pool.header(
            chunks, work.slices * work.depth, table_driver.completed, *recipe, cost=_SCATTERED_COST
        )
        # A job that can feed only one thread keeps the GIL.
        self._launch = _launcher([kernel, chunks, min(fed, max(threads, 2)), *table], outputs)

    def results(self, inputs: Arrays, coded: Coded, settings: Arrays) -> tuple[Any, ...]:
        """The flags and the results."""
        if not (self._merge or coded.is_guess):
            return self._launch(inputs, (coded.codes, self._scratch()), settings)
        flags, *states = self._launch(inputs, (coded.codes, scratch := self._scratch()), ())
        if self._merge:
            return self._merge(*states, *settings)
        if flags & table_driver.STRAY:
            raise WrongGuess
        present = coded.memo[PRESENT] = np.flatnonzero(scratch.view(bool)[self._occupied])
        first, last = present[[0, -1]].tolist()
        rows = [field.reshape(self._parts, -1) for field in states]
        if last - first < present.size:
            rows = [field[:, first : last + 1] for field in rows]
        else:
            rows = [field.take(present, 1) for field in rows]
        return reduce.reduce(FromStates(self._work.fold), rows, settings, (0,), False)

    def _scratch(self) -> np.ndarray:
        """The header, any bytes that say which groups are occupied, and any tables."""
        start = self._occupied.stop
        if not self._table_bytes and start == self._header.nbytes:
            return self._header
        scratch = np.empty(start + CACHE_LINE + self._table_bytes, np.uint8)
        scratch[: self._header.size], scratch[self._occupied] = self._header, 0
        return scratch


_scattering = planner(_Scattering)
