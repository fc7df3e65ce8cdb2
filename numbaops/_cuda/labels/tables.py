"""Folds by label in one pass, with a table of each group's state in shared memory.

A block is one warp, which takes a contiguous part of a slice, 32 elements at a time. The lanes that
have the same group merge their elements in order, and the first of them merges that into the table.
The parts' tables are then merged as the parts of any reduction are. So the order of all merges
depends on the labels alone, and each group's elements stay in sequence.
"""

import functools
import itertools
import math

import numpy as np

from numbaops._core import layout, loops
from numbaops._core.fold import Fold, State, select
from numbaops._core.group_codes import Coded
from numbaops._core.stages import FromStates
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import (
    SHARED_BYTES,
    Kernel,
    SharedArray,
    Words,
    cuda,
    factory,
    holding,
)
from numbaops._cuda.dense import Column
from numbaops._cuda.device.arrays import View
from numbaops._cuda.labels.job import Job, Steps
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Cursor

# A part has at least this many elements, which repays the second pass.
SHORTEST_PART = 1024
# Up to this many slices may lie between each other. Each reads the whole of every sector.
_MOST_INTERLEAVED = 8
# Up to this many groups share a kernel. Beyond it, each power of two has its own.
_LEAST_ROOM = 64
# A lane loads this many bytes at once, or this many elements. Few warps fit beside large tables,
# so each needs many loads in flight.
_BYTES_IN_FLIGHT, _MOST_ROUNDS = 96, 8


def suits(job: Job, count: int) -> bool:
    """Whether the states fit, and each slice is worth a warp that reads it and a table."""
    depth = math.prod(job.shape[axis] for axis in job.axes)
    if not depth or count > _room(job.fold, count):
        return False
    order = layout.memory_order(job.shape, *job.strides())
    inner = itertools.takewhile(lambda axis: axis in job.axes or job.shape[axis] == 1, order)
    is_along = math.prod(job.shape[axis] for axis in inner) >= WARP and depth >= count
    return is_along or math.prod(job.grouped(1)) <= _MOST_INTERLEAVED


def results(job: Job, coded: Coded) -> list[View]:
    """Each result of each group. This doesn't wait for the device."""
    slices, count = math.prod(job.grouped(1)), coded.count
    depth = coded.codes.size
    # With an element for each byte of its table, a part reads more than its table costs to merge.
    span = max(count * teams.state_bytes(job.fold), SHORTEST_PART)
    span = max(span, slices * depth * WARP // teams.BUSY_THREADS)
    span += -span % (WARP * _MOST_ROUNDS)
    if span >= depth:
        return _launch(job, coded, span, job.outputs(count))
    partial = job.partial()
    states = _launch(partial, coded, span, partial.outputs(count, -(-depth // span)))
    return reduce.results(FromStates(job.fold), states, job.settings, (0,))


def _room(fold: Fold, count: int) -> int:
    """The groups in a table. A multiple of 8 keeps every field aligned."""
    most = SHARED_BYTES // teams.state_bytes(fold) & -8
    return min(max(operands.power_above(count), _LEAST_ROOM), most)


def _launch(job: Job, coded: Coded, span: int, outputs: list[View]) -> list[View]:
    shape, axes, codes = job.shape, job.axes, coded.codes
    strides, grouped = job.strides(), job.grouped(coded.count)
    order = layout.memory_order(shape, *strides)
    order = order if job.fold.commutes else layout.in_sequence(order, axes)
    # Two more operands are the codes, and the position of a slice's first result.
    along = dict(zip(axes, codes.strides, strict=True))
    places = layout.index_strides(grouped, tuple(range(len(shape))))
    strides.append(tuple([along.get(axis, 0) for axis in range(len(shape))]))
    strides.append(tuple([0 if axis in axes else step for axis, step in enumerate(places)]))
    nest = layout.loops(shape, strides, axes, order)
    kept, reduced = (
        operands.nest([x for x in nest if x.reduced == side]) for side in (False, True)
    )
    slices = math.prod(job.grouped(1))
    operands.run(
        _table_kernel(job.steps(), codes.dtype, _room(job.fold, coded.count)),
        slices * -(-codes.size // span),
        WARP,
        job.addresses(outputs, codes, 0),
        kept,
        reduced,
        (slices, span, codes.size, places[axes[0]]),
        (operands.as_word(coded.offset), coded.count),
    )
    return outputs


def _merged_with_peers(fold: Fold, state: State, later: Value) -> State:
    """`state`, merged in order with those of the lanes in the mask `later`. All lanes call this.

    Each lane takes over the state and the successor of its successor, so a chain halves each time.
    """

    def jump(successor: Value, *own: Value) -> State:
        lane = (successor & (WARP - 1)).astype(np.int64)
        beyond, *theirs = instructions.shuffle((successor, *own), lane)
        joined = beyond, *teams.merge(fold, own, tuple(theirs))
        return select(successor < WARP, joined, (successor, *own))

    # The place of the lowest bit that is set, or 32 if none is.
    successor = instructions.count_bits(~later & (later - 1))
    return loops.repeat(lambda x, *_: instructions.ballot(x < WARP) != 0, jump, successor, *state)[
        1:
    ]


@factory
def _table_kernel(steps: Steps, code: np.dtype, room: int) -> Kernel:
    fold, kinds = steps.fold, [field.dtype for field in steps.fold.identity()]
    *starts, total = itertools.accumulate([room * dtype.itemsize for dtype in kinds], initial=0)
    size = code.itemsize + sum(access.dtype.itemsize for access in steps.inputs)
    words, rounds = total // 8, min(operands.power_below(_BYTES_IN_FLIGHT // size), _MOST_ROUNDS)

    def get(shared: SharedArray, group: Value) -> State:
        return tuple([Column(*x, shared).get(group) for x in zip(starts, kinds, strict=True)])

    def put(shared: SharedArray, group: Value, state: State, guard: Value = None) -> None:
        for start, dtype, field in zip(starts, kinds, state, strict=True):
            Column(start, dtype, shared).put(group, field, guard)

    @instructions.step
    def load(cursor: Cursor, reduced: Words, groups: Words, first: Value, end: Value) -> Words:
        """For each round, the lane's group or -1, and then its element."""
        (offset, count), found = groups, []
        for place in [first + k * WARP for k in range(rounds)]:
            at = operands.seek(cursor, reduced, np.minimum(place, end - 1))
            group = instructions.load(at[-2], code)[0].astype(np.int64) - offset
            is_member = (place < end) & (group >= 0) & (group < count)
            found.append((np.where(is_member, group, -1), *steps.element(at)))
        return tuple(found)

    @instructions.step
    def add_first(shared: SharedArray, lane: Value, loaded: Words) -> Words:
        """Add the first round to the table, and move it to the back: registers can't be indexed."""
        group, *element = loaded[0]
        empty = tuple(map(instructions.constant, fold.start()))
        alone = map(instructions.constant, fold.widen(fold.absorb(empty, *element)))
        state = tuple([field.astype(dtype) for field, dtype in zip(alone, kinds, strict=True)])
        peers = instructions.peers(group, (room - 1).bit_length()) & instructions.ballot(group >= 0)
        own = (1 << lane).astype(np.uint32)
        state = _merged_with_peers(fold, state, np.where(group >= 0, peers & ~(own | (own - 1)), 0))
        slot = np.maximum(group, 0)
        state = teams.merge(fold, get(shared, slot), state)
        instructions.sync_warp()
        put(shared, slot, state, guard=(group >= 0) & (peers & (own - 1) == 0))
        instructions.sync_warp()
        return *loaded[1:], loaded[0]

    clear = instructions.step(functools.partial(put, state=fold.identity()))

    @instructions.step
    def write(shared: SharedArray, addresses: Words, group: Value, position: Value) -> None:
        steps.write(get(shared, group), addresses[1], addresses[2], position)

    @cuda.jit
    def grouping(
        addresses: Words, kept: Words, reduced: Words, counts: Words, groups: Words
    ) -> None:
        shared = cuda.shared.array(words, np.int64)
        slices, span, depth, stride = counts
        lane, part = cuda.threadIdx.x, cuda.blockIdx.x // slices
        cursor = teams.seek(addresses[0], kept, cuda.blockIdx.x - part * slices)
        for group in range(lane, groups[1], WARP):
            clear(shared, group)
        cuda.syncthreads()
        # A shuffle needs its whole warp, so all lanes make all rounds.
        end = min((part + 1) * span, depth)
        for first in range(part * span, end, WARP * rounds):
            loaded = load(cursor, reduced, groups, first + lane, end)
            for _ in range(first, min(first + WARP * rounds, end), WARP):
                loaded = add_first(shared, lane, loaded)
        for group in range(lane, groups[1], WARP):
            write(shared, addresses, group, part * slices * groups[1] + cursor[-1] + group * stride)

    return holding(grouping, 2 * teams.state_bytes(fold))
