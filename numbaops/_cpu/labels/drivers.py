"""The two loops that reduce one box of an array by label, from lists of each group's members.

The groups are one more kept loop. After the fold's inputs, at the position `own`, each driver has
operands of its own.
"""

from collections.abc import Callable

from numbaops._core.fold import Fold
from numbaops._cpu.compile.intrinsics import WORD_BYTES, load
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.labels.steps import LabelSteps
from numbaops._cpu.simd.boxes import KEPT, REDUCED, sizes_memory, walker, whole_width
from numbaops._cpu.simd.drivers import run_folder
from numbaops._cpu.simd.steps import Accesses, registers
from numbaops._cpu.threads.workers import Kernel

# How many rows are read together. More saves loads and stores of the states.
_ROWS = 16

_lanes, _block_steps, _state_size = map(step, ("lanes", "block_steps", "state_size"))
_fetch, _start, _absorb, _include = map(step, ("fetch", "start", "absorb", "include"))
_reset, _save, _restore, _finish = map(step, ("reset", "save", "restore", "finish"))


def completed(
    driver: Callable[..., Kernel],
    fold: Fold,
    operands: tuple[Accesses, ...],
    extras: int,
    lanes: int,
) -> Completed:
    """One of the drivers below, with the steps of `fold`."""
    steps = LabelSteps(fold, operands, extras, lanes, collapse=driver is by_runs)
    is_array = tuple(access.dtype is not None for access in steps.accesses)
    return Completed(driver, (is_array, len(operands[0]) - extras), steps)


def by_rows(is_array: tuple[bool, ...], own: int) -> Kernel:
    """The lanes are neighbouring slices. Its operands come from `members_by_group`."""
    enter, measure, seek, advance = walker(is_array)

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, _ = enter(arguments, chunk, sizes_memory())
        width, lane, places = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        block, state = registers(), registers()
        lanes, state_size, nowhere = _lanes(), _state_size(), advance(lane, lane, -1)
        vectors = (width + lanes - 1) // lanes
        rows = min(_ROWS, _block_steps()) if whole_width(box) > lanes else _block_steps()
        for place in range(places):
            origin = seek(box, KEPT, corner, place)
            first, end, members = load(origin[own]), load(origin[own] + WORD_BYTES), origin[own + 1]
            _reset(state)
            for vector in range(vectors):
                _save(state, room + vector * state_size)
            for top in range(first, end, rows):
                for vector in range(vectors):
                    column, count = advance(origin, lane, vector * lanes), width - vector * lanes
                    _start(block)
                    stop = min(top + rows, end)
                    # Whole vectors have a loop of their own, as in `rows_folder`.
                    whole = stop if runs == 1 and count >= lanes else top
                    for member in range(top, whole):
                        coming = load(members + min(member + _ROWS, end - 1) * WORD_BYTES)
                        _fetch(advance(column, next_row, coming), nowhere)
                        row = load(members + member * WORD_BYTES)
                        _absorb(block, advance(column, next_row, row), lane, lanes)
                    for member in range(whole, stop):
                        row = load(members + member * WORD_BYTES)
                        if runs > 1:
                            cursor = advance(
                                seek(box, REDUCED, column, row // depth), next_row, row % depth
                            )
                        else:
                            coming = load(members + min(member + _ROWS, end - 1) * WORD_BYTES)
                            _fetch(advance(column, next_row, coming), nowhere)
                            cursor = advance(column, next_row, row)
                        _absorb(block, cursor, lane, count)
                    _restore(state, room + vector * state_size)
                    _include(state, block)
                    _save(state, room + vector * state_size)
            for vector in range(vectors):
                cursor, count = advance(origin, lane, vector * lanes), width - vector * lanes
                _restore(state, room + vector * state_size)
                flags |= _finish(state, cursor, lane, count)
        return flags

    return kernel


def by_runs(is_array: tuple[bool, ...], own: int) -> Kernel:
    """The lanes are neighbours in a run. Its operands come from `runs_by_group`."""
    enter, measure, seek, advance = walker(is_array)
    fold_run = run_folder(len(is_array))

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        slices, next_slice, places = measure(box, KEPT)
        _, lane, _ = measure(box, REDUCED)
        state = registers()
        for place in range(places):
            cursor = seek(box, KEPT, corner, place)
            for _ in range(slices):
                _reset(state)
                for number in range(load(cursor[own]), load(cursor[own] + WORD_BYTES)):
                    run = cursor[own + 1] + 3 * number * WORD_BYTES
                    start = advance(
                        seek(box, REDUCED, cursor, load(run)), lane, load(run + WORD_BYTES)
                    )
                    fold_run(state, start, lane, load(run + 2 * WORD_BYTES), ahead)
                flags |= _finish(state, cursor, lane, _lanes())
                cursor = advance(cursor, next_slice, 1)
        return flags

    return kernel
