"""The kernel of one pass of a fold. `reduce.plan_pass` gives it its arguments."""

import functools

import numpy as np

from numbaops._core.fold import Fold, State
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, cuda, factory, holding
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Accesses, Cursor


@factory
def kernel(
    fold: Fold,
    inputs: Accesses,
    settings: Accesses,
    outputs: Accesses,
    across: bool,
    width: int,
    rounds: int,
    is_short: bool,
    overlaps: bool,
) -> Kernel:
    """The reduction kernel. If packs lie `across` slices, a thread has a state for each element.

    A slice that `is_short` takes one thread one round, so the loops and merges compile away. If the
    fold commutes, a team's members take packs in turn. Otherwise each takes a contiguous range.
    """
    slots, interleaves = width if across else 1, fold.commutes
    if (state_bytes := teams.state_bytes(fold)) > teams.MOST_STATE_BYTES:
        raise ValueError(
            f"{type(fold).__name__} has a state of {state_bytes} bytes, but a GPU's shared memory "
            f"allows {teams.MOST_STATE_BYTES}: split it into several folds"
        )
    words = teams.PAIRS * slots * state_bytes // 8
    ragged = width > slots and not is_short
    at_edges = operands.unshifted(inputs)
    shifts = at_edges != inputs

    def take(
        ways: Accesses,
        states: tuple[State, ...],
        cursor: Cursor,
        lane: Words,
        loops: Words,
        first: Value,
        gap: Value,
        end: Value,
    ) -> tuple[State, ...]:
        # A pack past the end is replaced by the first one, so that no load waits for a branch.
        counted = [first + gap * k < end for k in range(1, rounds)]
        places = [np.where(flag, first + gap * k, first) for k, flag in enumerate(counted, 1)]
        cursors = [operands.seek(cursor, loops, place) for place in (first, *places)]
        packs = [operands.load_all(ways, at, lane, width) for at in cursors]
        shares = [[pack[k::slots] for pack in packs] for k in range(slots)]
        return tuple([teams.include(fold, *x, counted) for x in zip(states, shares, strict=True)])

    take_round, take_edge = (
        instructions.step(functools.partial(take, ways)) for ways in (inputs, at_edges)
    )

    @instructions.step
    def overlap_last_pack(
        cursor: Cursor, lane: Words, kept: Words, team: Value, overlap: Value
    ) -> Cursor:
        is_last = instructions.divide(team + 1, kept[0][0])[1] == 0
        return operands.advance(cursor, lane, np.where(is_last, -overlap, 0))

    @instructions.step
    def take_element(
        states: tuple[State, ...], cursor: Cursor, lane: Words, position: Value
    ) -> tuple[State, ...]:
        element = operands.load_all(at_edges, operands.advance(cursor, lane, position), lane, 1)
        return teams.include(fold, states[0], [element]), *states[1:]

    @instructions.step
    def undecided(states: tuple[State, ...]) -> Value:
        decided = [fold.decided(state) for state in states]
        return np.True_ if decided[0] is None else ~functools.reduce(np.bitwise_and, decided)

    @instructions.step
    def finish(states: tuple[State, ...], cursor: Cursor, lane: Words) -> None:
        (scalars,) = operands.load_all(settings, cursor[len(inputs) :], lane, 1)
        operands.store_all(outputs, cursor, lane, [fold.results(x, *scalars) for x in states])

    start = instructions.step(lambda: (teams.identity(fold),) * slots)
    merge = instructions.step(
        lambda ours, theirs: tuple(map(functools.partial(teams.merge, fold), ours, theirs))
    )

    @cuda.jit
    def folding(
        origin: Cursor, lane: Words, kept: Words, reduced: Words, counts: Words, seating: Words
    ) -> None:
        shared = cuda.shared.array(words, np.int64)
        slices, parts, part_packs, packs, leftover, overlap = counts
        exponents, thread = (0, 0) if is_short else seating, cuda.threadIdx.x
        size, spacing = 1 << exponents[0], 1 << exponents[1]
        team, member = teams.seat(cuda.blockIdx.x * cuda.blockDim.x + thread, exponents)
        busy, cursor, states = team < slices * parts, teams.seek(origin, kept, team), start()

        if busy:
            if overlaps:
                cursor = overlap_last_pack(cursor, lane, kept, team, overlap)
            part, pack, end, turn = 0, 0, rounds, size if interleaves else 1
            if not is_short:
                part = teams.part_of(team, slices)
                pack, end = part * part_packs + member, min((part + 1) * part_packs, packs)
                if not interleaves:
                    share = (part_packs + size - 1) >> exponents[0]
                    pack = part * part_packs + member * share
                    end = min(pack + share, end)
            while pack < end and undecided(states):
                if shifts and (
                    (team == part * slices and pack == 0)
                    or (team >= (part + 1) * slices - 2 and pack + turn * rounds >= packs)
                ):
                    states = take_edge(states, cursor, lane, reduced, pack, turn, end)
                else:
                    states = take_round(states, cursor, lane, reduced, pack, turn, end)
                pack += turn * rounds
            extra = member if interleaves else 0 if member == size - 1 else leftover
            while ragged and part == parts - 1 and extra < leftover:
                states = take_element(states, cursor, lane, packs * width + extra)
                extra += turn

        # Idle threads take part too, since a shuffle needs the whole warp and a barrier the block.
        gap = spacing
        while gap < spacing * size:
            if gap < WARP:
                others = teams.shuffle(states, (thread ^ gap) % WARP)
            else:
                # Threads `gap` apart share a place, and the later one passes its states on.
                pair = (thread >> 1) & -gap | thread & (gap - 1)
                if thread & gap:
                    teams.publish(states, shared, pair)
                cuda.syncthreads()
                others = teams.published(states, shared, pair)
                cuda.syncthreads()
            if busy and thread & (2 * gap - spacing) == 0:
                states = merge(states, others)
            gap *= 2
        if busy and member == 0:
            finish(states, cursor, lane)

    return holding(folding, state_bytes)
