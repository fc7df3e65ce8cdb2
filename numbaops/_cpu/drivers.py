"""The loops that take any fold or formula through one box. Each function here builds a kernel."""

from collections.abc import Callable
from typing import Any

from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._cpu import jit
from numbaops._cpu.boxes import KEPT, REDUCED, ROWS, cursors, sizes_memory, walker
from numbaops._cpu.intrinsics import stack_memory
from numbaops._cpu.steps import Accesses, FoldSteps, formula_step, prefetcher

Kernel = Callable[[int, int, int], int]

# The states of the columns in work. They stay in the first-level cache, and fit on any stack.
STATES_BYTES = 32 << 10
# A flag beside the fold's own: a chunk has settled the job's only result.
_DECIDED = 4

_states_memory = stack_memory(STATES_BYTES)


def run_folder(fold: Fold, steps: FoldSteps, operands: int, lanes: int) -> Any:
    """The helper `(state, cursor, lane, length, ahead) -> state` that takes in one run."""
    start, absorb, include, undecided = steps.start, steps.absorb, steps.include, steps.undecided
    fetch, advance, block_length = steps.fetch, cursors(operands)[1], fold.block_steps * lanes

    @jit.helper
    def fold_run(state: Any, cursor: Any, lane: Any, length: int, ahead: Any) -> Any:
        while length > 0 and undecided(state, lanes):
            block, left = start(), min(length, block_length)
            length -= left
            while left >= lanes:
                fetch(cursor, ahead)
                block = absorb(block, cursor, lane, lanes)
                cursor = advance(cursor, lane, lanes)
                left -= lanes
            if left:
                fetch(cursor, ahead)
                block = absorb(block, cursor, lane, left)
            state = include(state, block)
        return state

    return fold_run


def along(
    fold: Fold, inputs: Accesses, settings: Accesses, outputs: Accesses, lanes: int, lone: bool
) -> Kernel:
    """The lanes are neighbours in a slice. With `lone`, all boxes are parts of the same one."""
    steps = FoldSteps(fold, inputs, settings, outputs, lanes, collapse=True)
    identity, finish, undecided = steps.identity, steps.finish, steps.undecided
    enter, measure, seek, advance = walker(inputs + settings + outputs)
    fold_run = run_folder(fold, steps, len(inputs + settings + outputs), lanes)

    def kernel(arguments: int, chunk: int, flags: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        slices, next_slice, groups = measure(box, KEPT)
        length, lane, runs = measure(box, REDUCED)
        if lone and flags & _DECIDED:
            runs = 0
        for group in range(groups):
            cursor = seek(box, KEPT, corner, group)
            for _ in range(slices):
                state = identity()
                for run in range(runs):
                    state = fold_run(state, seek(box, REDUCED, cursor, run), lane, length, ahead)
                flags |= finish(state, cursor, lane, lanes)
                if lone and not undecided(state, lanes):
                    flags |= _DECIDED
                cursor = advance(cursor, next_slice, 1)
        return flags

    return kernel


def across(
    fold: Fold, inputs: Accesses, settings: Accesses, outputs: Accesses, lanes: int
) -> Kernel:
    """The lanes are neighbouring slices: the columns of a table, reduced a few rows at a time."""
    steps = FoldSteps(fold, inputs, settings, outputs, lanes, collapse=False)
    start, absorb, include, identity = steps.start, steps.absorb, steps.include, steps.identity
    save, restore, finish, undecided = steps.save, steps.restore, steps.finish, steps.undecided
    enter, measure, seek, advance = walker(inputs + settings + outputs)
    fetch, state_size, block_steps = steps.fetch, steps.state_size, fold.block_steps

    def kernel(arguments: int, chunk: int, flags: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        states, vectors = _states_memory(), (width + lanes - 1) // lanes
        rows = ROWS if vectors > 1 else block_steps
        for group in range(groups):
            origin = seek(box, KEPT, corner, group)
            for vector in range(vectors):
                save(states + vector * state_size, identity())
            for run in range(runs):
                top, left, reading = seek(box, REDUCED, origin, run), depth, True
                while left > 0 and reading:
                    reading = False
                    for vector in range(vectors):
                        cursor, count = advance(top, lane, vector * lanes), width - vector * lanes
                        block = start()
                        for _ in range(min(rows, left)):
                            fetch(cursor, ahead)
                            block = absorb(block, cursor, lane, count)
                            cursor = advance(cursor, next_row, 1)
                        state = include(restore(states + vector * state_size), block)
                        save(states + vector * state_size, state)
                        reading |= undecided(state, count)
                    top = advance(top, next_row, rows)
                    left -= rows
            for vector in range(vectors):
                state, cursor = (
                    restore(states + vector * state_size),
                    advance(origin, lane, vector * lanes),
                )
                flags |= finish(state, cursor, lane, width - vector * lanes)
        return flags

    return kernel


def scanning(
    fold: Fold, inputs: Accesses, carries: Accesses, outputs: Accesses, lanes: int
) -> Kernel:
    """As `across`, with a result for every row. With one lane, it takes one slice at a time."""
    steps = FoldSteps(fold, inputs, carries, outputs, lanes, collapse=False)
    start, absorb, include, carried = steps.start, steps.absorb, steps.include, steps.carried
    save, restore, finish = steps.save, steps.restore, steps.finish_prefix
    enter, measure, seek, advance = walker(inputs + carries + outputs)
    fetch, state_size = steps.fetch, steps.state_size

    def kernel(arguments: int, chunk: int, flags: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        states, vectors = _states_memory(), (width + lanes - 1) // lanes
        rows = ROWS // 2 if vectors > 1 and lanes > 1 else depth
        for group in range(groups):
            origin = seek(box, KEPT, corner, group)
            for vector in range(vectors):
                state = carried(advance(origin, lane, vector * lanes), lane, width - vector * lanes)
                save(states + vector * state_size, state)
            for run in range(runs):
                top, left = seek(box, REDUCED, origin, run), depth
                while left > 0:
                    for vector in range(vectors):
                        cursor, count = advance(top, lane, vector * lanes), width - vector * lanes
                        state, alerts = restore(states + vector * state_size), 0
                        for _ in range(min(rows, left)):
                            fetch(cursor, ahead)
                            state = include(state, absorb(start(), cursor, lane, count))
                            # An inf or a NaN stays in the state, so the last row's alerts suffice.
                            alerts = finish(state, cursor, lane, count)
                            cursor = advance(cursor, next_row, 1)
                        save(states + vector * state_size, state)
                        flags |= alerts
                    top = advance(top, next_row, rows)
                    left -= rows
        return flags

    return kernel


def run_mapper(formula: Formula, accesses: Accesses, masked: bool, lanes: int) -> Any:
    """The helper `(cursor, lane, length, ahead)` that applies `formula` to one run of elements."""
    step, advance = formula_step(formula, accesses, masked, lanes), cursors(len(accesses))[1]
    fetch = prefetcher(accesses[:-1], lanes)

    @jit.helper
    def map_run(cursor: Any, lane: Any, length: int, ahead: Any) -> None:
        while length >= lanes:
            fetch(cursor, ahead)
            step(cursor, lane, lanes)
            cursor = advance(cursor, lane, lanes)
            length -= lanes
        if length:
            step(cursor, lane, length)

    return map_run


def mapping(formula: Formula, accesses: Accesses, masked: bool, lanes: int) -> Kernel:
    """One result per element."""
    map_run = run_mapper(formula, accesses, masked, lanes)
    enter, measure, seek, _ = walker(accesses)

    def kernel(arguments: int, chunk: int, flags: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        length, lane, runs = measure(box, KEPT)
        for run in range(runs):
            map_run(seek(box, KEPT, corner, run), lane, length, ahead)
        return 0

    return kernel
