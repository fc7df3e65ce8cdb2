"""Folds by label over lists of each group's members, which are found by sorting the labels.

A thread takes one group of one slice, so neighbouring threads read neighbouring columns of a row.
Lists that are too long for one thread are cut into chunks. The chunks' states are then folded in
the same way, with each group's chunks as its list.
"""

import math

import numpy as np

from numbaops._core import dtypes, labels, layout
from numbaops._core.fold import State
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.stages import FromStates
from numbaops._core.types import Value
from numbaops._core.window_bounds import bisect
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, cuda, factory, holding
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.elementwise.creation import filled
from numbaops._cuda.labels.job import Job, Steps
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import Cursor, Launch
from numbaops._cuda.sorting.radix import sort

# A list is cut only if it is longer than this, which repays another pass.
SHORTEST_CHUNK = 128
# A thread loads this many bytes at once, or this many members.
_BYTES_IN_FLIGHT, _MOST_ROUNDS = 64, 4

_MAX = Extreme(dtypes.INT64, dtypes.INT64)


def members_by_group(coded: Coded) -> tuple[View, View]:
    """The members' positions and the groups' bounds. The first call waits for the device."""
    return _lists(coded)[:2]


def _lists(coded: Coded) -> tuple[View, View, int]:
    """As `members_by_group`, and then the size of the largest group."""
    if "members_by_group" not in coded.memo:
        size, count = coded.codes.size, coded.count
        numbers = dense.items(evaluate.evaluate(*labels.numbering(coded, count), order="C"))
        numbers, order = sort(numbers, dense.positions(size))
        ends = filled([count + 1], np.int64(0))
        for_each(_mark_end, size, numbers, ends, size - 1, count)
        # A group without members ends where the one before it does.
        edges = scans.scan(_MAX, ends, 0)
        order = dense.items(order, dtype=dtypes.INT64)
        bounds = [edges.part([count], [8], offset) for offset in (8, 0)]
        sizes = evaluate.evaluate(Formula(np.subtract, dtypes.INT64), *bounds)
        found = [edges.part((), (), 8 * count), *reduce.results(_MAX, [sizes], (), (0,))]
        # The wait comes after all the work, since later calls may read the memo on other streams.
        members, largest = dense.download_scalars(found).tolist()
        coded.memo["members_by_group"] = order.part([members], order.strides), edges, largest
    return coded.memo["members_by_group"]


def results(job: Job, coded: Coded) -> list[View]:
    """Each result of each group."""
    order: View | None
    order, edges, largest = _lists(coded)
    fold, members, slices = job.fold, order.size, math.prod(job.grouped(1))
    while largest > (chunk := max(members * slices // teams.BUSY_THREADS, SHORTEST_CHUNK)):
        # The lists are cut at each multiple of `chunk`, so each cut and each group adds a chunk.
        members = members // chunk + coded.count
        firsts, bounds = arrays.empty(edges.shape, np.int64), arrays.empty([members + 1], np.int64)
        for_each(_first_chunk, firsts.size, edges, firsts, chunk)
        for_each(_chunk_start, bounds.size, edges, firsts, bounds, chunk, firsts.size)
        states = _launch(job.partial(), order, bounds)
        job = Job(FromStates(fold), states, job.settings, job.axes[:1])
        order, edges, largest = None, firsts, largest // chunk + 2
    return _launch(job, order, edges)


def _launch(job: Job, order: View | None, bounds: View) -> list[View]:
    """Fold the places in `order` between each pair of bounds. Without an order, places ascend."""
    shape, axes, strides = job.shape, job.axes, job.strides()
    grouped, outputs = job.grouped(bounds.size - 1), job.outputs(bounds.size - 1)
    # Two more operands are the list's bounds, and the position of its result.
    kept = [tuple([0 if axis in axes else x for axis, x in enumerate(own)]) for own in strides]
    kept.append(tuple([8 * (axis == axes[0]) for axis in range(len(shape))]))
    kept.append(layout.index_strides(grouped, tuple(range(len(shape)))))
    nest = layout.loops(grouped, kept, (), layout.memory_order(shape, *strides))
    reduced = layout.loops(shape, strides, axes, axes[::-1])
    threads = math.prod(grouped)
    arguments = threads, operands.nest(nest), operands.nest(reduced)
    Launch(_list_kernel(job.steps(), order is not None), threads, arguments).at(
        (*job.addresses(outputs, bounds, 0), order.address if order else 0)
    )
    return outputs


@factory
def _list_kernel(steps: Steps, has_order: bool) -> Kernel:
    fold, size = steps.fold, sum(access.dtype.itemsize for access in steps.inputs)
    rounds = min(operands.power_below(_BYTES_IN_FLIGHT // size), _MOST_ROUNDS)

    @instructions.step
    def bounds_of(cursor: Cursor) -> tuple[Value, ...]:
        return tuple([instructions.load(cursor[-2] + offset, dtypes.INT64)[0] for offset in (0, 8)])

    @instructions.step
    def take(state: State, cursor: Cursor, reduced: Words, order: Value, span: Words) -> State:
        # Past the end the last member is read again, so that no load awaits a branch.
        first, end = span
        places = [np.minimum(first + k, end - 1) for k in range(rounds)]
        places = [Column(order, dtypes.INT64).get(x) for x in places] if has_order else places
        packs = [[steps.element(operands.seek(cursor[:-2], reduced, x))] for x in places]
        return teams.include(fold, state, packs, [first + k < end for k in range(1, rounds)])

    start, write = instructions.step(lambda: teams.identity(fold)), instructions.step(steps.write)

    @cuda.jit
    def walking(addresses: Words, threads: int, nest: Words, reduced: Words) -> None:
        origin, settings, outputs, order = addresses
        thread = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if thread < threads:
            cursor, state = teams.seek(origin, nest, thread), start()
            first, end = bounds_of(cursor)
            for place in range(first, end, rounds):
                state = take(state, cursor, reduced, order, (place, end))
            write(state, settings, outputs, cursor[-1])

    return holding(walking, teams.state_bytes(fold))


# The steps for `for_each`.


def _mark_end(at: Value, numbers: Column, ends: Column, last: Value, count: Value) -> None:
    number, following = numbers.get(at), numbers.get(np.minimum(at + 1, last))
    ends.put(number + 1, at + 1, guard=((at == last) | (number != following)) & (number < count))


def _first_chunk(group: Value, edges: Column, firsts: Column, chunk: Value) -> None:
    firsts.put(group, instructions.divide(edges.get(group), chunk)[0] + group)


def _chunk_start(
    at: Value, edges: Column, firsts: Column, bounds: Column, chunk: Value, length: Value
) -> None:
    group = bisect(lambda k: firsts.get(k) <= at, length) - 1
    bounds.put(at, np.maximum(edges.get(group), (at - group) * chunk))
