"""Feeding a program's results to a fold, with the bits that the fold gives on a stored array.

A fold's bits depend on how its driver groups the elements. So each function here follows the plan
for the stored array, and declines if the program's own arrays don't allow that.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from numbaops._core import exact_rules, layout
from numbaops._core.fold import OUT_OF_RANGE, Fold
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._core.mapped_folds import Mapped
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.programs import Producer, Program
from numbaops._cpu import scans
from numbaops._cpu.compile.intrinsics import CACHE_LINE
from numbaops._cpu.fusion import emit, slabs
from numbaops._cpu.reductions import reduce
from numbaops._cpu.threads import pool

Arrays = Sequence[np.ndarray]

# Storing the results of NumPy's loops is quicker than a fold by label with fewer columns than this,
# with shorter runs, or with fewer elements for each group and thread.
_FEWEST_COLUMNS, _SHORTEST_RUN, _FEWEST_PER_GROUP = 16, 128, 12
# An operand that is read this many times over repays a copy in a better layout.
_PACKED_RATIO = 256


@planner
def reduce_plan(
    producer: Producer,
    fold: Fold,
    others: tuple[Layout, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    keepdims: bool,
    in_any_order: bool = False,
) -> reduce.Plan | None:
    """As a plain plan, which takes the program's arrays and environment for its first input.

    With `in_any_order` it never declines, and its bits may then differ from the plain plan's.
    """
    call = (producer.result, *others), settings, axes, keepdims
    model, outputs = reduce.job_of(fold, *call)
    program, sources = producer.program, (*producer.inputs, emit.ENVIRONMENT)
    job, _ = reduce.job_of(_mapped(fold, program), *call, sources=sources)
    packed = _packed(producer, model, axes)
    if packed != producer.inputs:
        other, _ = reduce.job_of(job.fold, *call, sources=(*packed, emit.ENVIRONMENT))
        if _reduced(other.loops) == _reduced(model.loops):
            rest = fold, others, *call[1:], in_any_order
            return _packing(packed, reduce_plan(producer._replace(inputs=packed), *rest))
    is_narrow = fold.commutes and reduce.is_narrow_table(model.loops)
    if _reduced(job.loops) == _reduced(model.loops) and (
        not is_narrow or reduce.is_narrow_table(job.loops)
    ):
        # More than two lines of each intermediate value would spill, but NumPy's loops need many.
        lanes = 64 if emit.borrowed(program) else max(2 * CACHE_LINE // program.widest, 16)
        run = reduce.job_plan(job._replace(model=model, most_lanes=lanes), outputs)
    elif _is_exact(fold):
        run = reduce.job_plan(job, outputs)
    else:
        try:
            run = _in_slabs(producer, model, outputs)
        except slabs.TooLarge:
            if not in_any_order:
                return None
            run = reduce.job_plan(job, outputs)

    def retry_if_out_of_range(*arrays: np.ndarray) -> tuple[Any, ...]:
        found = run(*arrays)
        if found[0] & OUT_OF_RANGE:
            retry: Any = reduce_plan(producer, overflow_safe(fold), others, *call[1:], True)
            return retry(*arrays)
        return found

    return retry_if_out_of_range if fold.scaled_variants() else run


def _packed(producer: Producer, model: reduce.Job, axes: Axes) -> tuple[Layout, ...]:
    """The inputs' layouts, with the small ones transposed if the lanes would gather them."""
    if model.loops[reduce.choose(model)[0]].reduced:
        return producer.inputs
    whole, found = producer.result.shape, []
    for array in producer.inputs:
        shape, strides, dtype = array
        order = [k for k in layout.memory_order(shape, strides) if shape[k] > 1]
        kept = [k for k in order if k + len(whole) - len(shape) not in axes]
        is_small = math.prod(shape) * _PACKED_RATIO <= math.prod(whole)
        if is_small and kept and kept[0] != order[0]:
            order = sorted(range(len(shape)), key=lambda k: k != kept[0])
            array = Layout(shape, layout.dense_strides(shape, dtype.itemsize, order), dtype)
        found.append(array)
    return tuple(found)


def _packing(layouts: tuple[Layout, ...], plan: reduce.Plan | None) -> reduce.Plan | None:
    """`plan`, on copies of those of its first arrays that don't have these `layouts`."""

    def run(*arrays: np.ndarray) -> tuple[Any, ...]:
        given = [*arrays]
        for k, (shape, strides, dtype) in enumerate(layouts):
            if arrays[k].strides != strides:
                given[k] = np.ndarray(shape, dtype, None, 0, strides)
                given[k][...] = arrays[k]
        return plan(*given)  # type: ignore[misc]

    return plan and run


def _in_slabs(producer: Producer, model: reduce.Job, outputs: list[Any]) -> reduce.Plan:
    launcher, own = functools.partial(slabs.launcher, producer.result), len(producer.inputs) + 1
    run = reduce.job_plan(model._replace(launcher=launcher), outputs)
    return lambda *arrays: run(slabs.Source(producer, arrays[:own]), *arrays[own:])


def accumulate(
    producer: Producer, fold: Fold, arrays: Arrays, settings: Arrays, axes: Axes, out: np.ndarray
) -> int | None:
    """Scan the results for `arrays`, which end with the environment, and give the flags.

    If one kernel can't give the plain bits, or would call NumPy's loops on one element at a time,
    the results are stored in `out` and scanned there. None if they don't fit it, or the scan would
    have to start again.
    """
    groups = (producer.result,), tuple(map(layout.of, settings)), (), (layout.of(out),)
    is_exact, segments = _is_exact(fold), scans.segment_count(fold, groups, axes)
    flags: int | None
    if not emit.borrowed(producer.program) and (is_exact or segments == 1):
        fold, inputs = _mapped(fold, producer.program), _spread(producer, arrays)
        if is_exact:
            return scans.accumulate(fold, inputs, settings, axes, [out])
        flags = scans.in_one_piece(fold, inputs, settings, axes, [out])
    elif layout.of(out) == producer.result:
        slabs.kernel(*producer)(*arrays, out)
        operands = fold, [out], settings, axes, [out]
        if segments > 1:
            flags = scans.in_segments(*operands, segments, seamless=True)
        else:
            flags = scans.in_one_piece(*operands)
    else:
        return None
    return None if flags is None or (flags & OUT_OF_RANGE and fold.scaled_variants()) else flags


def can_group(producer: Producer, axes: Axes, groups: int) -> bool:
    """Whether `results_by` would loop over the program's arrays as over a stored result.

    It also declines where storing is quicker.
    """
    shape, stored = producer.result.shape, producer.result.strides
    strides = [layout.broadcast_strides(array, len(shape)) for array in producer.inputs]
    orders = [layout.memory_order(shape, *own) for own in ([stored], strides)]
    nests = [
        [(x.length, x.reduced) for x in layout.loops(shape, own, axes, layout.in_sequence(k, axes))]
        for own, k in zip(([stored], strides), orders, strict=True)
    ]
    long_axes = [[axis for axis in order if shape[axis] > 1] for order in orders]
    is_alike = nests[0] == nests[1] and long_axes[0] == long_axes[1]
    # NumPy's loops need many elements at once, which short rows don't have.
    length, is_reduced = nests[0][0] if nests[0] else (1, True)
    has_lanes = length >= (_SHORTEST_RUN if is_reduced else _FEWEST_COLUMNS)
    # Threads that share out the groups would each call the loops on all elements.
    is_shared = is_reduced and math.prod(shape) < _FEWEST_PER_GROUP * groups * pool.width()
    return is_alike and ((has_lanes and not is_shared) or not emit.borrowed(producer.program))


def results_by(
    producer: Producer,
    fold: Fold,
    arrays: Arrays,
    others: Arrays,
    settings: Arrays,
    axes: Axes,
    coded: Coded,
) -> tuple[Any, ...]:
    """A fold by label of the results for `arrays`, which end with the environment."""
    from numbaops._cpu.labels import reduce as labels

    mapped, inputs = _mapped(fold, producer.program), [*_spread(producer, arrays), *others]
    found = labels.results_by(mapped, inputs, settings, axes, coded)
    if mapped.reads_all and not arrays[-1]["f0"] and labels.may_skip(fold, inputs[0].size, coded):
        # An element in no group can cause a warning too, and a fold without labels reads them all.
        call = tuple(map(layout.of, others)), tuple([x.dtype for x in settings]), axes, False, True
        check: Any = reduce_plan(producer, fold, *call)
        check(*arrays, *others, *settings)
    return found


def _mapped(fold: Fold, program: Program) -> Mapped:
    may_warn = any(exact_rules.may_warn(instruction) for instruction, _ in program.body)
    formula = Formula(emit.run, program.result, (program,))
    return Mapped(fold, formula, program.arrays + 1, may_warn, bool(emit.borrowed(program)))


def _spread(producer: Producer, arrays: Arrays) -> list[np.ndarray]:
    """The drivers take their shape from the first array."""
    return [np.broadcast_to(arrays[0], producer.result.shape), *arrays[1:]]


def _reduced(loops: Sequence[Loop]) -> list[int | None]:
    """The length of each reduced loop, with a None for each group of kept ones."""
    lengths: list[int | None] = []
    for is_reduced, group in itertools.groupby(loops, lambda loop: loop.reduced):
        lengths += [loop.length for loop in group] if is_reduced else [None]
    return lengths


def _is_exact(fold: Fold) -> bool:
    return all(field.dtype.kind in "biu" for field in fold.identity())
