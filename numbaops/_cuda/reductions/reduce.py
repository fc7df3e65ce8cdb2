"""Folds on GPU arrays of any layout.

A team of threads takes each slice. If that leaves the device idle, slices are cut into parts, and a
second pass merges their states. There are no atomics, so results repeat bit for bit.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import EMPTY, Fold, State
from numbaops._core.layout import Axes, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.reducers.logic import Exists
from numbaops._core.stages import FromStates, Partial
from numbaops._core.types import Value
from numbaops._cuda.compile.compiler import BLOCK, STATE_BYTES
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.reductions import kernel
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Cursor, Described, Launch, Placed, origin
from numbaops._cuda.simt.teams import Seating

# A slice is split only if each thread still gets this many steps, which repays the second pass.
STEPS_PER_PART = 4
# Leftover elements are loaded singly. Up to this length, narrower packs without any are quicker.
_EVENLY_PACKED_UP_TO = 32
# Each field of the partial states starts on a cache line.
_CACHE_LINE = 128

ANY = Exists(dtypes.BOOL, dtypes.BOOL, test="nonzero")


@dataclass(frozen=True)
class Checked(Partial):
    """A fold with one more result, which says whether the slice had too few values."""

    def results(self, state: State, *settings: Value) -> State:
        empty = np.False_ | self.inner.warning_flags(state, *settings)[0]
        return *self.inner.results(state, *settings), empty


def reduce(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool,
    *,
    out: View | None = None,
    checked: bool = False,
) -> tuple[int, View]:
    """The flags and the result of `fold` over `axes`. The inputs broadcast to the first.

    With `checked`, this waits for the device and may flag `EMPTY`, in which case `out` isn't set.
    """
    result, *empty = results(Checked(fold) if checked else fold, inputs, settings, axes, keepdims)
    if checked and arrays.download(*results(ANY, empty, (), tuple(range(len(result.shape))))):
        return EMPTY, result
    return 0, result if out is None else evaluate.copy(result, out)


def results(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool = False,
) -> list[View]:
    """A new array for each result of `fold` over `axes`."""
    return plan(fold, inputs, settings, axes, keepdims)(*inputs)


def plan(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    keepdims: bool,
) -> Callable[..., list[View]]:
    """A function that computes `results` for any inputs with the layout and alignment of these."""
    described = tuple([operands.describe(array) for array in inputs])
    run = _plan(fold, described, tuple([x.dtype for x in settings]), axes, keepdims)
    return functools.partial(run, origin(settings))


@planner
def _plan(
    fold: Fold,
    described: tuple[Described, ...],
    settings: tuple[np.dtype, ...],
    axes: Axes,
    keepdims: bool,
) -> Callable[..., list[View]]:
    fold = overflow_safe(fold)
    shape, inputs = described[0][0].shape, [place for _, place in described]
    strides = [layout.broadcast_strides(array, len(shape)) for array, _ in described]
    order = layout.memory_order(shape, *strides)
    order = order if fold.commutes else layout.in_sequence(order, axes)
    if fold.indexed:
        strides.append(layout.index_strides(shape, axes))
        inputs.append(Placed(dtypes.INT64, "index"))
    loops = layout.loops(shape, strides, axes, order)

    shown = [axis for axis in range(len(shape)) if keepdims or axis not in axes]
    places = layout.dense_strides(layout.reduced_shape(shape, axes, keepdims=True), 1, order)
    result_shape = layout.reduced_shape(shape, axes, keepdims)
    outputs = [
        (result_shape, dtype, tuple(places[axis] * dtype.itemsize for axis in shown))
        for dtype in fold.result_dtypes(*settings)
    ]
    slices, depth = math.prod(result_shape), math.prod(shape[axis] for axis in axes)
    span = _span(fold, inputs, loops) if slices else depth
    index = (0,) * fold.indexed
    if span >= depth:
        launch = plan_pass(fold, inputs, settings, loops, max(depth, 1))

        def in_one_pass(scalars: Cursor, *given: Operand) -> list[View]:
            found = [arrays.queue.get().allocate(*output) for output in outputs]
            launch.at(origin(given) + index + scalars + origin(found))
            return found

        return in_one_pass

    parts, fields = -(-depth // span), [Placed(field.dtype) for field in fold.identity()]
    sizes = tuple(field.dtype.itemsize for field in fields)
    merging = [Loop(slices, sizes, False), Loop(parts, tuple(slices * x for x in sizes), True)]
    first = plan_pass(Partial(fold), inputs, (), loops, span)
    second = plan_pass(FromStates(fold), fields, settings, merging[slices == 1 :], parts)
    # The fields of the states share one allocation.
    field_bytes = [-(-parts * slices * size // _CACHE_LINE) * _CACHE_LINE for size in sizes]
    *starts, total = itertools.accumulate(field_bytes, initial=0)

    def in_two_passes(scalars: Cursor, *given: Operand) -> list[View]:
        scratch = arrays.scratch(total)
        states = tuple([scratch.address + start for start in starts])
        first.at(origin(given) + index + states)
        found = [arrays.queue.get().allocate(*output) for output in outputs]
        second.at(states + scalars + origin(found))
        return found

    return in_two_passes


def _count(loops: Sequence[Loop], reduced: bool) -> int:
    return math.prod(loop.length for loop in loops if loop.reduced == reduced)


def _packing(fold: Fold, inputs: Sequence[Placed], loops: Sequence[Loop]) -> tuple[bool, int, int]:
    """Whether packs lie across slices, their width, and how many make a step."""
    across = bool(loops) and not loops[0].reduced
    if not loops or isinstance(fold, FromStates):
        return across, 1, operands.packs_per_step(inputs, 1)
    ragged = not across and sum(loop.reduced for loop in loops) == 1
    ragged = ragged and loops[0].length > _EVENLY_PACKED_UP_TO
    width = operands.pack_width(loops[0], inputs, ragged)
    if across:
        most = operands.power_below(STATE_BYTES // teams.state_bytes(fold))
        full = operands.pack_width(loops[0], inputs, ragged=True)
        # Where they don't divide a row, the last pack overlaps the one before it.
        overlaps = loops[0].length > _EVENLY_PACKED_UP_TO and 4 <= full <= most
        width = full if overlaps else min(width, most)
    return across, width, operands.packs_per_step(inputs, width)


def _spacing(loops: Sequence[Loop], across: bool, width: int) -> int:
    return min(WARP, operands.power_above(loops[0].length // width)) if across else 1


def _span(fold: Fold, inputs: Sequence[Placed], loops: Sequence[Loop]) -> int:
    """How many elements of a slice make a part."""
    across, width, rounds = _packing(fold, inputs, loops)
    size = BLOCK // _spacing(loops, across, width)
    parts = -(-teams.BUSY_THREADS // (size * _count(loops, False) // (width if across else 1)))
    per_step = size * rounds * (1 if across else width)
    return per_step * max(-(-_count(loops, True) // (parts * per_step)), STEPS_PER_PART)


def plan_pass(
    fold: Fold,
    inputs: Sequence[Placed],
    settings: Sequence[np.dtype],
    loops: Sequence[Loop],
    span: int,
) -> Launch:
    """The launch that folds each `span` elements of each slice. `loops` have the inputs' strides.

    The launch takes the inputs, the settings and the outputs, which have a row for each part.
    `span` must be a whole number of packs, unless it covers the slice.
    """
    across, width, rounds = _packing(fold, inputs, loops)
    scalars = [Placed(dtype, "scalar") for dtype in settings]
    outputs = [Placed(dtype) for dtype in fold.result_dtypes(*settings)]
    depth = _count(loops, True)
    parts = max(-(-depth // span), 1)

    spread = operands.with_parts(loops, parts, scalars + outputs, len(inputs))
    spread = spread if parts > 1 or not loops else spread[:-1]
    kept, reduced = ([loop for loop in spread if loop.reduced == side] for side in (False, True))

    kept_width, reduced_width = (width, 1) if across else (1, width)
    overlap = -kept[0].length % width if across else 0
    if overlap:
        kept[0] = kept[0]._replace(length=kept[0].length + overlap)
    slices = _count(kept, False) // kept_width // parts
    packs, leftover = divmod(depth, reduced_width)
    part_packs = span // reduced_width if parts > 1 else packs
    is_short = parts == 1 and 0 < packs <= rounds and not leftover
    spacing, rounds = _spacing(loops, across, width), packs if is_short else rounds
    size = min(BLOCK // spacing, operands.power_below(part_packs // rounds))
    # Teams within a warp merge without waiting for the block.
    while size * spacing > WARP and slices * parts * size > teams.BUSY_THREADS:
        size //= 2
    seating = Seating(size, spacing)

    accesses = operands.accesses([*inputs, *scalars, *outputs], spread, width)
    accesses = operands.unpacked(accesses) if overlap else accesses
    groups = (
        operands.shifted(accesses[: len(inputs)], loops, width),
        accesses[len(inputs) : -len(outputs)],
        accesses[-len(outputs) :],
    )
    nests = operands.nest(kept, kept_width), operands.nest(reduced, reduced_width)
    counts = slices, parts, part_packs, packs, leftover, overlap
    return Launch(
        kernel.kernel(fold, *groups, across, width, rounds, is_short, bool(overlap)),
        seating.threads(slices * parts),
        (spread[0].strides, *nests, counts, seating.exponents()),
    )
