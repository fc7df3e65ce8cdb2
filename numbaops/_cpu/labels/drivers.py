"""The three loops that reduce one box of an array by label, with any fold.

The groups are one more kept loop. After the fold's inputs, at the position `own`, each driver has
operands of its own.
"""

from collections.abc import Callable

from numbaops._core.fold import Fold
from numbaops._core.types import Value
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
    WORD_BYTES,
    atomic_swap,
    load,
    prefetch,
    stack_memory,
    store,
)
from numbaops._cpu.compile.pointer_intrinsics import lowest_bit
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.labels.steps import CODES_PER_MASK, HAS_STATE, LabelSteps
from numbaops._cpu.simd.boxes import KEPT, REDUCED, sizes_memory, walker, whole_width
from numbaops._cpu.simd.drivers import run_folder
from numbaops._cpu.simd.steps import Accesses, registers
from numbaops._cpu.threads.workers import Kernel

# The words that start `scattered`'s scratch. A flag per table follows, and then the tables.
_TABLES, _TABLE_BYTES, _FIRST_TABLE, _PREFETCHES, _SPLITS_GROUPS, _TAKEN = range(
    0, 6 * WORD_BYTES, WORD_BYTES
)
SCRATCH_WORDS = 5
# The entries of a table too large for the cache are prefetched this many elements ahead.
_AHEAD = 24
# How many rows are read together. More saves loads and stores of the states.
_ROWS = 16

# If the groups are split between boxes, each box batches the indices and groups of its elements.
_batch_memory = stack_memory(2 * 2 * CODES_PER_MASK * WORD_BYTES)
_lanes, _block_steps, _state_size = map(step, ("lanes", "block_steps", "state_size"))
_fetch, _start, _absorb, _include = map(step, ("fetch", "start", "absorb", "include"))
_reset, _save, _restore, _finish = map(step, ("reset", "save", "restore", "finish"))
_entry_size, _code, _open, _close = map(step, ("entry_size", "code", "open", "close"))
_code_size, _among = map(step, ("code_size", "among"))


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
                    for member in range(top, min(top + rows, end)):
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


@jit.helper
def _current(state: Value, kept: int, tally: int) -> None:
    if tally & HAS_STATE:
        _restore(state, kept)
    else:
        _reset(state)


@jit.helper
def _add(entries: int, states: int, group: int, cursor: Value) -> None:
    """Take the element at the cursor into its group's block, and a full block into the state."""
    block, entry = registers(), entries + group * _entry_size()
    tally = _open(block, entry) + 1
    _absorb(block, cursor, cursor, 1)
    _close(block, entry, tally)
    if tally & ~HAS_STATE == min(_block_steps(), HAS_STATE - 1):
        state, kept = registers(), states + group * _state_size()
        _current(state, kept, tally)
        _include(state, block)
        _save(state, kept)
        _start(block)
        _close(block, entry, HAS_STATE)


def scattered(is_array: tuple[bool, ...], own: int) -> Kernel:
    """Scatter the elements one by one into a table, which has a block and a state for each group.

    Its operands are the codes, the code of the box's first group, and a table per thread.
    """
    enter, measure, seek, advance = walker(is_array)

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, _ = enter(arguments, chunk, sizes_memory())
        groups, next_group, places = measure(box, KEPT)
        length, lane, runs = measure(box, REDUCED)
        low, scratch, number = corner[own + 1], corner[own + 2], 0
        while atomic_swap(scratch + _TAKEN + number * WORD_BYTES, 1):
            number = (number + 1) % load(scratch + _TABLES)
        entries = scratch + load(scratch + _FIRST_TABLE) + number * load(scratch + _TABLE_BYTES)
        states, batch = entries + groups * _entry_size(), _batch_memory()
        prefetches = load(scratch + _PREFETCHES)
        block, state, splits_groups = registers(), registers(), load(scratch + _SPLITS_GROUPS)
        for place in range(places):
            origin = seek(box, KEPT, corner, place)
            _start(block)
            for group in range(groups):
                _close(block, entries + group * _entry_size(), 0)
            for run in range(runs):
                cursor = seek(box, REDUCED, origin, run)
                if length and not splits_groups:
                    # Codes are read ahead, since a load waits for the addresses of earlier stores.
                    codes, gap, last = cursor[own], lane[own], length - 1
                    first, second = _code(codes), _code(codes + min(1, last) * gap)
                    third = _code(codes + min(2, last) * gap)
                    for i in range(length):
                        if prefetches:
                            coming = _code(codes + min(i + _AHEAD, last) * gap) - low
                            prefetch(entries + coming * _entry_size())
                        group = first - low
                        first, second, third = second, third, _code(codes + min(i + 3, last) * gap)
                        if 0 <= group < groups:
                            _add(entries, states, group, cursor)
                        cursor = advance(cursor, lane, 1)
                end = batch
                for top in range(0, length if splits_groups else 0, CODES_PER_MASK):
                    codes, count = cursor[own] + top * lane[own], min(CODES_PER_MASK, length - top)
                    hits = 0
                    if count == CODES_PER_MASK and lane[own] == _code_size():
                        hits = _among(codes, low, groups)
                    else:
                        for i in range(count):
                            hits |= int(0 <= _code(codes + i * lane[own]) - low < groups) << i
                    while hits:
                        i, hits = top + lowest_bit(hits), hits & hits - 1
                        # The limits hold even if another thread has just changed the code.
                        group = max(min(_code(cursor[own] + i * lane[own]) - low, groups - 1), 0)
                        prefetch(entries + group * _entry_size())
                        prefetch(cursor[0] + i * lane[0])
                        store(end, i)
                        store(end + WORD_BYTES, group)
                        end += 2 * WORD_BYTES
                    if end - batch >= 2 * CODES_PER_MASK * WORD_BYTES or top + count == length:
                        for pair in range(batch, end, 2 * WORD_BYTES):
                            element = advance(cursor, lane, load(pair))
                            _add(entries, states, load(pair + WORD_BYTES), element)
                        end = batch
            for group in range(groups):
                tally = _open(block, entries + group * _entry_size())
                _current(state, states + group * _state_size(), tally)
                _include(state, block)
                flags |= _finish(state, advance(origin, next_group, group), next_group, 1)
        atomic_swap(scratch + _TAKEN + number * WORD_BYTES, 0)
        return flags

    return kernel
