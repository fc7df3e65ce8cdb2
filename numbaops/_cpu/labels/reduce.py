"""Folds by label on NumPy arrays of any layout: the choice of driver, and the plans for lists."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import OUT_OF_RANGE, Fold
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes, Layout
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._cpu.compile.intrinsics import WORD_BYTES
from numbaops._cpu.labels import drivers, group_index
from numbaops._cpu.labels.table_plan import TablePlan, is_large_table
from numbaops._cpu.labels.work import Arrays, Run, Work, launcher
from numbaops._cpu.reductions import reduce
from numbaops._cpu.reductions.reduce import Job
from numbaops._cpu.threads import pool

# From this many slices on, listing the groups' members once repays itself.
_SLICES_TO_LIST = 4
# Runs must be this long on average, to repay merging the lanes.
_SHORTEST_RUN = 8
_LISTS = (dtypes.INT64, WORD_BYTES), (dtypes.INT64, 0)

_table_plan = planner(TablePlan)


def results_by(
    fold: Fold, inputs: Arrays, settings: Arrays, axes: Axes, coded: Coded, *, checked: bool = True
) -> tuple[Any, ...]:
    """The flags, and then the results of `fold`, with an axis of groups where `axes` began."""
    layouts, kinds = tuple(map(layout.of, inputs)), tuple([x.dtype for x in settings])
    run = plan_by(fold, layouts, kinds, axes, layout.of(coded.codes), coded.count, coded.offset)
    return run(inputs, settings, coded)


def may_skip(fold: Fold, size: int, coded: Coded) -> bool:
    """Whether `results_by` may leave some of `size` elements unread, since they are in no group."""
    codes, count = coded.codes, coded.count
    if coded.is_guess or (count and codes.size == size and not is_large_table(fold, count)):
        return False
    return not coded.offset <= int(codes.min()) <= int(codes.max()) < coded.offset + count


@planner
def plan_by(
    fold: Fold,
    inputs: tuple[Layout, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    codes: Layout,
    count: int,
    offset: int,
) -> Callable[[Arrays, Arrays, Coded], tuple[Any, ...]]:
    """`results_by` for these layouts, as a function of the inputs, the settings and the codes."""
    return functools.partial(_results, Work(fold, inputs, settings, axes, codes, count, offset))


def _results(work: Work, inputs: Arrays, settings: Arrays, coded: Coded) -> tuple[Any, ...]:
    if not (work.slices and work.count):
        return 0, *[np.ndarray(*output) for output in work.outputs]
    first, found = work.loops[0], None
    if work.slices >= _SLICES_TO_LIST and work.depth:
        if not first.reduced and first.length >= _SLICES_TO_LIST:
            found = _by_rows(work)(inputs, group_index.members_by_group(coded)[::-1], settings)
        elif first.reduced and (
            runs := group_index.runs_by_group(coded, first.length, _SHORTEST_RUN)
        ):
            found = _by_runs(work)(inputs, runs[::-1], settings)
    found = found or _table_plan(work, coded.is_guess).results(inputs, coded, settings)
    if found[0] & OUT_OF_RANGE and work.fold.scaled_variants():
        return results_by(overflow_safe(work.fold), inputs, settings, work.axes, coded)
    return found


@planner
def _by_rows(work: Work) -> Run:
    job = work.job(1, _LISTS)
    width = job.loops[0].length
    pieces = -(-width // reduce.widest_box(work.fold))
    extents = work.extents(job, {0: -(-width // (64 * pieces)) * 64 if pieces > 1 else width})
    lanes = reduce.lane_count(work.fold, job.loops[0], work.kinds)
    return _listed(work, drivers.by_rows, job, lanes, extents)


@planner
def _by_runs(work: Work) -> Run:
    job = work.job(1, _LISTS)
    lanes = min(reduce.lane_count(work.fold, job.loops[0], work.kinds), 16)
    return _listed(work, drivers.by_runs, job, lanes, work.extents(job, {}))


def _listed(
    work: Work, driver: Callable[..., Any], job: Job, lanes: int, extents: list[int]
) -> Run:
    """The function that runs `job` with a driver for lists, whose lanes are the first loop."""
    operands, chunks, table = reduce.boxed(job, [x[1] for x in work.outputs], 0, extents)
    recipe = driver, job.fold, operands, len(job.kinds) - len(work.kinds), lanes
    header = pool.header(chunks, work.slices * work.depth, drivers.completed, *recipe)
    return launcher([*header, *table], work.outputs)
