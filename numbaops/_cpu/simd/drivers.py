"""The loops that take any fold or formula through one box.

Each driver is a template, for operands that `is_array` tells from the virtual index. The public
function before it completes it with the steps.
"""

from collections.abc import Callable, Hashable

from numbaops._core.fold import Fold
from numbaops._core.formulas import Formula
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import Intrinsic
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.boxes import KEPT, REDUCED, ROWS, Cursor, sizes_memory, walker, whole_width
from numbaops._cpu.simd.steps import Accesses, FoldSteps, FormulaSteps, registers
from numbaops._cpu.threads.workers import Kernel

# A flag beside the fold's own: a chunk has settled the job's only result.
_DECIDED = 8

_lanes, _block_steps, _state_size = map(step, ("lanes", "block_steps", "state_size"))
_fetch, _start, _absorb, _include = map(step, ("fetch", "start", "absorb", "include"))
_reset, _carry, _save, _restore = map(step, ("reset", "carry", "save", "restore"))
_rows, _undecided, _finish = map(step, ("rows", "undecided", "finish"))


def _completed(
    driver: Callable[..., Kernel], steps: FoldSteps | FormulaSteps, *recipe: Hashable
) -> Completed:
    is_array = tuple(access.dtype is not None for access in steps.accesses)
    return Completed(driver, (is_array, *recipe), steps)


def run_folder(operands: int, step: Callable[[str], Intrinsic] = step) -> Callable[..., None]:
    """The helper `(state, cursor, lane, length, ahead)` that takes one run into the state."""
    count_lanes, block_steps, undecided = map(step, ("lanes", "block_steps", "undecided"))
    fetch, start, absorb, include = map(step, ("fetch", "start", "absorb", "include"))
    advance = boxes.cursors(operands)[1]

    @jit.helper
    def fold_run(state: int, cursor: Cursor, lane: Cursor, length: int, ahead: Cursor) -> None:
        block, lanes = registers(), count_lanes()
        while length > 0 and undecided(state, lanes):
            start(block)
            left = min(length, block_steps() * lanes)
            length -= left
            while left >= lanes:
                fetch(cursor, ahead)
                absorb(block, cursor, lane, lanes)
                cursor = advance(cursor, lane, lanes)
                left -= lanes
            if left:
                fetch(cursor, ahead)
                absorb(block, cursor, lane, left)
            include(state, block)

    return fold_run


def along(fold: Fold, operands: tuple[Accesses, ...], lanes: int, lone: bool) -> Completed:
    """The lanes are neighbours in a slice. With `lone`, all boxes are parts of the same one."""
    return _completed(_along, FoldSteps(fold, operands, lanes, collapse=True), lone)


def _along(is_array: tuple[bool, ...], lone: bool) -> Kernel:
    enter, measure, seek, advance = walker(is_array)
    fold_run = run_folder(len(is_array))

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        slices, next_slice, groups = measure(box, KEPT)
        length, lane, runs = measure(box, REDUCED)
        state, lanes = registers(), _lanes()
        if lone and flags & _DECIDED:
            runs = 0
        for group in range(groups):
            cursor = seek(box, KEPT, corner, group)
            for _ in range(slices):
                _reset(state)
                for run in range(runs):
                    fold_run(state, seek(box, REDUCED, cursor, run), lane, length, ahead)
                flags |= _finish(state, cursor, lane, lanes)
                if lone and not _undecided(state, lanes):
                    flags |= _DECIDED
                cursor = advance(cursor, next_slice, 1)
        return flags

    return kernel


def across(fold: Fold, operands: tuple[Accesses, ...], lanes: int) -> Completed:
    """The lanes are neighbouring slices: the columns of a table, reduced a few rows at a time.

    The states of the columns in work are kept in the thread's `room`.
    """
    return _completed(_across, FoldSteps(fold, operands, lanes, collapse=False))


def rows_folder(operands: int) -> Callable[..., None]:
    """The helper that takes some rows of `count` neighbouring slices into a block."""
    advance = boxes.cursors(operands)[1]

    @jit.helper
    def fold_rows(
        block: int,
        cursor: Cursor,
        lane: Cursor,
        count: int,
        next_row: Cursor,
        rows: int,
        ahead: Cursor,
    ) -> None:
        # In one loop, LLVM would share the arithmetic between whole and masked loads, and could
        # then no longer convert straight from memory.
        if count >= _lanes():
            for _ in range(rows):
                _fetch(cursor, ahead)
                _absorb(block, cursor, lane, _lanes())
                cursor = advance(cursor, next_row, 1)
        else:
            for _ in range(rows):
                _fetch(cursor, ahead)
                _absorb(block, cursor, lane, count)
                cursor = advance(cursor, next_row, 1)

    return fold_rows


def _across(is_array: tuple[bool, ...]) -> Kernel:
    enter, measure, seek, advance = walker(is_array)
    fold_rows = rows_folder(len(is_array))

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        block, state = registers(), registers()
        lanes, state_size = _lanes(), _state_size()
        vectors = (width + lanes - 1) // lanes
        rows = _rows() if whole_width(box) > lanes else _block_steps()
        for group in range(groups):
            origin = seek(box, KEPT, corner, group)
            _reset(state)
            for vector in range(vectors):
                _save(state, room + vector * state_size)
            for run in range(runs):
                top, left, reading = seek(box, REDUCED, origin, run), depth, 1
                while left > 0 and reading:
                    reading = 0
                    for vector in range(vectors):
                        cursor, count = advance(top, lane, vector * lanes), width - vector * lanes
                        _start(block)
                        fold_rows(block, cursor, lane, count, next_row, min(rows, left), ahead)
                        _restore(state, room + vector * state_size)
                        _include(state, block)
                        _save(state, room + vector * state_size)
                        reading |= _undecided(state, count)
                    top = advance(top, next_row, rows)
                    left -= rows
            for vector in range(vectors):
                cursor, count = advance(origin, lane, vector * lanes), width - vector * lanes
                _restore(state, room + vector * state_size)
                flags |= _finish(state, cursor, lane, count)
        return flags

    return kernel


def scanning(fold: Fold, operands: tuple[Accesses, ...], lanes: int) -> Completed:
    """As `across`, with a result for every row. With one lane, it takes one slice at a time."""
    return _completed(_scanning, FoldSteps(fold, operands, lanes, collapse=False))


def _scanning(is_array: tuple[bool, ...]) -> Kernel:
    enter, measure, seek, advance = walker(is_array)

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        block, state = registers(), registers()
        lanes, state_size = _lanes(), _state_size()
        vectors = (width + lanes - 1) // lanes
        rows = ROWS // 2 if vectors > 1 and lanes > 1 else depth
        for group in range(groups):
            origin = seek(box, KEPT, corner, group)
            for vector in range(vectors):
                _carry(state, advance(origin, lane, vector * lanes), lane, width - vector * lanes)
                _save(state, room + vector * state_size)
            for run in range(runs):
                top, left = seek(box, REDUCED, origin, run), depth
                while left > 0:
                    for vector in range(vectors):
                        cursor, count = advance(top, lane, vector * lanes), width - vector * lanes
                        _restore(state, room + vector * state_size)
                        alerts = 0
                        for _ in range(min(rows, left)):
                            _fetch(cursor, ahead)
                            _start(block)
                            _absorb(block, cursor, lane, count)
                            _include(state, block)
                            # An inf or a NaN stays in the state, so the last row's alerts suffice.
                            alerts = _finish(state, cursor, lane, count)
                            cursor = advance(cursor, next_row, 1)
                        _save(state, room + vector * state_size)
                        flags |= alerts
                    top = advance(top, next_row, rows)
                    left -= rows
        return flags

    return kernel


def run_mapper(operands: int, step: Callable[[str], Intrinsic] = step) -> Callable[..., None]:
    """The helper `(cursor, lane, length, ahead)` that applies a formula to one run of elements."""
    count_lanes, fetch, apply = map(step, ("lanes", "fetch", "apply"))
    advance = boxes.cursors(operands)[1]

    @jit.helper
    def map_run(cursor: Cursor, lane: Cursor, length: int, ahead: Cursor) -> None:
        lanes = count_lanes()
        while length >= lanes:
            fetch(cursor, ahead)
            apply(cursor, lane, lanes)
            cursor = advance(cursor, lane, lanes)
            length -= lanes
        if length:
            apply(cursor, lane, length)

    return map_run


def mapping(formula: Formula, accesses: Accesses, masked: bool, lanes: int) -> Completed:
    """One result per element."""
    return _completed(_mapping, FormulaSteps(formula, accesses, masked, lanes))


def _mapping(is_array: tuple[bool, ...]) -> Kernel:
    enter, measure, seek, _ = walker(is_array)
    map_run = run_mapper(len(is_array))

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, ahead = enter(arguments, chunk, sizes_memory())
        length, lane, runs = measure(box, KEPT)
        for run in range(runs):
            map_run(seek(box, KEPT, corner, run), lane, length, ahead)
        return 0

    return kernel
