"""Cutting up the work of `table_driver`, and merging its parts."""

import math
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import LONG_BLOCK_STEPS, Fold
from numbaops._core.group_codes import PRESENT, Coded, WrongGuess
from numbaops._core.stages import FromStates, unbounded
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES
from numbaops._cpu.labels import table_driver
from numbaops._cpu.labels.steps import TABLE_LANES, spills
from numbaops._cpu.labels.table_driver import table_bytes
from numbaops._cpu.labels.work import BOX_ELEMENTS, Arrays, Work, launcher
from numbaops._cpu.pointers.launch import affordable_threads
from numbaops._cpu.reductions import reduce
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.threads import pool, workers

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


def is_large_table(fold: Fold, groups: int) -> bool:
    """Whether it exceeds the cache, so that threads may share out its groups."""
    return table_bytes(fold, groups, 1) > _CACHED_TABLE_BYTES


class TablePlan:
    """The table method. Each part of a slice has its own table, which is merged in order.

    If anything is rounded, the parts depend only on shape. Threads that are left over each take a
    range of the groups, which changes no group's bits.
    """

    def __init__(self, work: Work, is_guess: bool) -> None:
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
        most = min(most, _PARTS // work.slices, work.depth // BOX_ELEMENTS)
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
        is_large = is_large_table(fold, count)
        ranges = max(pool.width() // (parts * work.slices), 1) if is_large else 1
        fixed[0] = -(-count // ranges)
        extents = work.extents(job, fixed)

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
            self._merge = None if is_guess else job.merge_plan(parts, outputs)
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
        self._launch = launcher([kernel, chunks, min(fed, max(threads, 2)), *table], outputs)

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
