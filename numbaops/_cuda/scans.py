"""Running folds on GPU arrays of any layout.

A team within a warp walks each slice. If that leaves the device idle, slices are cut into parts:
the parts are reduced, their states are scanned, and each part then starts from the one before.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.fold import Fold, State
from numbaops._core.layout import Axes, Loop
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.stages import Partial, of_states, stepwise
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, cuda, factory, holding
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Accesses, Cursor, Described, Launch, Placed
from numbaops._cuda.simt.teams import Seating

# A slice is split only if each thread still gets this many runs, which repays reading it twice.
RUNS_PER_PART = 8
# A run is the packs that a thread scans alone. More saves shuffles, but coalesces worse in a row.
_PACKS_ALONG, _PACKS_ACROSS = 2, 8
# A run is loaded at once, and must fit in registers even if its elements are large states.
_RUN_BYTES = 128


def scan(
    fold: Fold,
    array: Operand,
    axis: int | None,
    settings: Sequence[np.ndarray] = (),
    *,
    out: View | None = None,
) -> View:
    """The result of every prefix along `axis` or, if that is None, of the flattened array."""
    (dtype,), shape = fold.result_dtypes(*[x.dtype for x in settings]), array.shape
    if out is not None and out.dtype == dtype and not arrays.overlap(array, out):
        result = out
    elif axis is None:
        result = arrays.empty([array.size], dtype)
    else:
        order = layout.memory_order(shape, array.strides)
        result = arrays.empty(shape, dtype, layout.dense_strides(shape, dtype.itemsize, order))
    strides = arrays.c_strides(shape, *result.strides) if axis is None else result.strides
    axes = tuple(range(len(shape))) if axis is None else (axis,)
    accumulate(fold, [array], settings, axes, [result.part(shape, strides)])
    return result if out is None or out is result else evaluate.copy(result, out)


def accumulate(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    outputs: Sequence[View],
) -> None:
    """Write the results of every prefix, in the C order of `axes`, which is one or all of them."""
    if inputs[0].size:
        read, written = (tuple(map(operands.describe, group)) for group in (inputs, outputs))
        run = _plan(fold, read, tuple([setting.dtype for setting in settings]), written, axes)
        run([*inputs, *[0] * fold.indexed], settings, outputs)


@planner
def _plan(
    fold: Fold,
    read: tuple[Described, ...],
    settings: tuple[np.dtype, ...],
    written: tuple[Described, ...],
    axes: Axes,
) -> Callable[..., None]:
    fold, shape = overflow_safe(fold), read[0][0].shape
    strides = [layout.broadcast_strides(array, len(shape)) for array, _ in read + written]
    order = layout.in_sequence(layout.memory_order(shape, *strides), axes)
    inputs, outputs = ([place for _, place in group] for group in (read, written))
    if fold.indexed:
        strides.insert(len(inputs), layout.index_strides(shape, axes))
        inputs.append(Placed(dtypes.INT64, "index"))
    loops = layout.loops(shape, strides, axes, order)
    if not any(loop.reduced for loop in loops):
        loops.append(Loop(1, (0,) * len(strides), True))
    scanned = [loop for loop in loops if loop.reduced]
    depth = math.prod(loop.length for loop in scanned)
    slices = math.prod(shape) // depth
    if loops[0].reduced:
        width = operands.pack_width(loops[0], inputs + outputs, ragged=len(scanned) == 1)
        packs, spacing = _PACKS_ALONG, 1
    else:
        width, packs, spacing = 1, _PACKS_ACROSS, min(WARP, operands.power_above(loops[0].length))
    size = width * sum(x.dtype.itemsize for x in inputs)
    packs = operands.power_below(min(packs, _RUN_BYTES // size))
    seating = Seating(min(WARP // spacing, operands.power_above(depth // (packs * width))), spacing)
    # The reduction pass may use wider packs, and a part must hold a whole number of those too.
    unit = max(seating.size * packs * width, operands.PACK_BYTES)
    wanted = max(teams.BUSY_THREADS // (slices * seating.size), 1)
    span = unit * max(-(-depth // (wanted * unit)), RUNS_PER_PART)
    parts = -(-depth // span)

    # The last pass takes the inputs, the settings, each part's starting state, and the outputs.
    scalars = [Placed(dtype, "scalar") for dtype in settings]
    carries = [Placed(field.dtype) for field in fold.identity() if parts > 1]
    spread = operands.with_parts(loops, parts, scalars + carries, len(inputs))
    kept, along = ([loop for loop in spread if loop.reduced == side] for side in (False, True))
    accesses = iter(operands.accesses([*inputs, *scalars, *carries, *outputs], spread, width))
    groups = [tuple(next(accesses) for _ in group) for group in (inputs, scalars, carries, outputs)]
    counts = slices, parts, min(span, depth), depth
    last = Launch(
        _scan_kernel(fold, *groups, width, packs),
        seating.threads(slices * parts),
        (operands.nest(kept), operands.nest(along), counts, seating.exponents()),
    )
    if parts == 1:
        return lambda given, values, results: last(*given, *values, *results)

    unwritten = [loop._replace(strides=loop.strides[: len(inputs)]) for loop in loops]
    first = reduce.plan_pass(Partial(stepwise(fold)), inputs, (), unwritten, span)

    def in_parts(
        given: Sequence[Operand | int], values: Sequence[Operand], results: Sequence[View]
    ) -> None:
        states = [arrays.empty((parts, slices), carry.dtype) for carry in carries]
        first(*given, *states)
        accumulate(of_states(fold), states, (), (0,), states)
        # Each part starts from the row before its own, which the first part never reads.
        last(*given, *values, *[x.address - slices * x.dtype.itemsize for x in states], *results)

    return in_parts


@factory
def _scan_kernel(
    fold: Fold,
    inputs: Accesses,
    settings: Accesses,
    carries: Accesses,
    outputs: Accesses,
    width: int,
    packs: int,
) -> Kernel:
    """The scan kernel. In each round, a team's members take adjacent runs of `packs` packs."""
    run, is_cut = width * packs, bool(carries)

    def walk(
        whole: bool, writes: bool, state: State, cursor: Cursor, loops: Words, first: Value
    ) -> State:
        lane, count = loops[0][1], width if whole else 1
        offsets = range(0, run if whole else 1, width)
        cursors = [operands.seek(cursor, loops, first + offset) for offset in offsets]
        loaded = [operands.load_all(inputs, at, lane, count) for at in cursors]
        if not writes:
            return teams.include(stepwise(fold), state, loaded)
        (scalars,) = operands.load_all(settings, cursor[len(inputs) :], lane, 1)
        for at, pack in zip(cursors, loaded, strict=True):
            rows = []
            for element in pack:
                state = teams.include(fold, state, [[element]])
                rows.append(fold.results(state, *scalars))
            operands.store_all(outputs, at, lane, rows)
        return state

    @instructions.step
    def carried(cursor: Cursor) -> State:
        places = zip(carries, cursor[len(inputs) + len(settings) :], strict=False)
        loaded = [instructions.load(at, carry.dtype)[0] for carry, at in places]
        return tuple(loaded) or teams.identity(fold)

    take_element, write_element, take_run, write_run = (
        instructions.step(functools.partial(walk, whole, writes))
        for whole in (False, True)
        for writes in (False, True)
    )
    start = instructions.step(functools.partial(teams.identity, fold))
    merge = instructions.step(functools.partial(teams.merge, fold))

    @cuda.jit
    def scanning(origin: Cursor, kept: Words, along: Words, counts: Words, seating: Words) -> None:
        slices, parts, span, depth = counts
        size, spacing, lane = 1 << seating[0], 1 << seating[1], cuda.threadIdx.x % WARP
        thread = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if teams.seat(thread - lane, seating)[0] >= slices * parts:
            return
        team, member = teams.seat(thread, seating)
        part, cursor, state = teams.part_of(team, slices), teams.seek(origin, kept, team), start()
        if is_cut and 0 < part < parts:
            state = carried(cursor)

        # A shuffle needs its whole warp, so all lanes make all rounds. Idle ones start at `depth`.
        done = 0
        while done < span:
            first = part * span + done + member * run
            last = min(first + run, depth)
            if size > 1:
                total = start()
                if last == first + run:
                    total = take_run(total, cursor, along, first)
                else:
                    for position in range(first, last):
                        total = take_element(total, cursor, along, position)
                gap = 1
                while gap < size:
                    earlier = teams.shuffle((total,), (lane - gap * spacing) % WARP)[0]
                    if member >= gap:
                        total = merge(earlier, total)
                    gap *= 2
                earlier = teams.shuffle((total,), (lane - spacing) % WARP)[0]
                if member > 0:
                    state = merge(state, earlier)
            if last == first + run:
                state = write_run(state, cursor, along, first)
            else:
                for position in range(first, last):
                    state = write_element(state, cursor, along, position)
            if size > 1:
                state = teams.shuffle((state,), lane + (size - 1 - member) * spacing)[0]
            done += size * run

    return holding(scanning, teams.state_bytes(fold))
