"""The loop that scatters one box's elements into a table, which has a block for each group.

It turns a batch of codes into slots, and then updates four entries at a time in SIMD. If two of
the four slots are equal, it takes those elements one by one, so each entry gets its elements in
order. A small table has a copy for each lane, which rules that out.
"""

from numbaops._core.fold import Fold
from numbaops._core.mapped_folds import split_for_batches
from numbaops._core.stages import unbounded
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
    CACHE_LINE,
    WORD_BYTES,
    atomic_swap,
    load,
    load_byte,
    prefetch,
    stack_memory,
    store,
    store_byte,
)
from numbaops._cpu.compile.pointer_intrinsics import lowest_bit
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.labels.steps import (
    CODES_PER_MASK,
    CODES_PER_STEP,
    FORMULA_LANES,
    TABLE_LANES,
    BatchedSteps,
    TableSteps,
    entry_bytes,
)
from numbaops._cpu.simd.boxes import KEPT, REDUCED, Cursor, cursors, sizes_memory, walker
from numbaops._cpu.simd.steps import Accesses, registers
from numbaops._cpu.threads.workers import Kernel

# A flag beside the fold's own: members are being marked, and some code has no group.
STRAY = 16

# The words that start the scratch. A flag per table follows. Offsets are in bytes from its start.
(
    _TABLES,  # How many tables there are. With none, each thread uses its room.
    _TABLE_BYTES,
    _FIRST_TABLE,  # The tables start at the first whole cache line from here.
    _OLDER,  # How far the table of older entries lies from the recent ones, or 0.
    _COPIES,
    _PREFETCHES,
    _LOW,  # The code of the first group of all.
    _GROUPS,  # The number of all groups.
    _OCCUPIED,  # Where a byte is set for each group with members. It is 0 if that isn't wanted.
    _TAKEN,
) = range(0, 10 * WORD_BYTES, WORD_BYTES)
SCRATCH_WORDS = _TAKEN // WORD_BYTES

# The codes of a batch. Its slots stay in the first-level cache.
_BATCH = 512
# The entries of a table too large for the cache are prefetched this many elements ahead.
_AHEAD = 24
# After a batch in which the lanes' slots clash this often, the next goes one by one throughout.
# That costs less than the branch that the processor keeps guessing wrongly.
_MOST_CLASHES = 32

_slots_memory = stack_memory(_BATCH * WORD_BYTES)
# A batch of the widest results that a formula can have, which are complex.
_results_memory = stack_memory(_BATCH * 2 * WORD_BYTES)
_members_memory = stack_memory(2 * 2 * CODES_PER_MASK * WORD_BYTES)
_fetch, _start, _absorb, _include = map(step, ("fetch", "start", "absorb", "include"))
_reset, _finish, _entry_size, _number = map(step, ("reset", "finish", "entry_size", "number"))
_differ, _match, _open, _close = map(step, ("differ", "match", "open", "close"))
_open_one, _absorb_one, _close_one = map(step, ("open_one", "absorb_one", "close_one"))
_among, _group, _spill, _recall = map(step, ("among", "group", "spill", "recall"))
_fill, _buffer_stride = map(step, ("fill", "buffer_stride"))
_lane_words, _advance_lanes = cursors(TABLE_LANES)


def table_bytes(fold: Fold, groups: int, copies: int) -> int:
    """The size of a table, with its spare entries and a byte per entry to mark it as used."""
    return copies * (groups + TABLE_LANES) * (entry_bytes(unbounded(fold)) + 1)


def completed(fold: Fold, operands: tuple[Accesses, ...], extras: int, splits: bool) -> Completed:
    """The driver, with the steps of `fold`. With `splits`, a box has only some of the groups.

    After the fold's inputs, its operands are the codes, the code of the box's first group, and the
    scratch.
    """
    if parts := split_for_batches(fold):
        steps: TableSteps = BatchedSteps(parts[0], unbounded(parts[1]), operands, extras)
    else:
        steps = TableSteps(unbounded(fold), operands, extras)
    is_array = tuple(access.dtype is not None for access in steps.accesses)
    return Completed(_scattered, (is_array, len(operands[0]) - extras, splits, bool(parts)), steps)


@jit.helper
def _entries(table: int, slots: int) -> Cursor:
    """The address of each lane's entry, given that of their slots."""
    return _advance_lanes((table, table, table, table), _lane_words(slots), _entry_size())


@jit.helper
def _prefetch_entry(table: int, slot: int) -> None:
    size = _entry_size()
    prefetch(table + slot * size)
    if size & (size - 1):
        # It may cross into another cache line.
        prefetch(table + slot * size + size - 1)


@jit.helper
def _prefetch_entries(table: int, slots: int) -> None:
    first, second, third, fourth = _lane_words(slots)
    _prefetch_entry(table, first)
    _prefetch_entry(table, second)
    _prefetch_entry(table, third)
    _prefetch_entry(table, fourth)


@jit.helper
def _mark(marks: int, slots: int) -> None:
    first, second, third, fourth = _lane_words(slots)
    store_byte(marks + first, 1)
    store_byte(marks + second, 1)
    store_byte(marks + third, 1)
    store_byte(marks + fourth, 1)


@jit.helper
def _take_one(table: int, marks: int, slot: int, cursor: Cursor, scratch: int) -> None:
    block, entry = registers(), table + slot * _entry_size()
    if marks:
        store_byte(marks + slot, 1)
    _open_one(block, entry)
    _absorb_one(block, cursor)
    _spill(block, (entry, entry, entry, entry), scratch + _OLDER)
    _close_one(block, entry)


@jit.helper
def _report_marks(marks: int, groups: int, copies: int, occupied: int) -> int:
    """Set the byte at `occupied` of each group that was marked. Give `STRAY` for a spare entry."""
    flags = 0
    for _ in range(copies):
        for group in range(groups):
            # Other threads set these bytes too, and only a store takes their cache line away.
            if load_byte(marks + group) > load_byte(occupied + group):
                store_byte(occupied + group, 1)
        for spare in range(groups, groups + TABLE_LANES):
            flags |= STRAY * load_byte(marks + spare)
        marks += groups + TABLE_LANES
    return flags


def _scattered(is_array: tuple[bool, ...], own: int, splits: bool, is_batched: bool) -> Kernel:
    enter, measure, seek, advance = walker(is_array)

    @jit.helper
    def fetch(cursor: Cursor, ahead: Cursor) -> None:
        _fetch(cursor, ahead)
        prefetch(cursor[own] + ahead[own])

    @jit.helper
    def take_all(
        table: int, marks: int, groups: int, cursor: Cursor, lane: Cursor, length: int
    ) -> None:
        """Take in a run of elements. `marks` is 0 if they aren't wanted."""
        block, slots, low, scratch = registers(), _slots_memory(), cursor[own + 1], cursor[own + 2]
        apart = groups + TABLE_LANES if load(scratch + _COPIES) > 1 else 0
        prefetches, ahead = load(scratch + _PREFETCHES), advance(lane, lane, _BATCH - 1)
        in_simd = True
        for top in range(0, length, _BATCH):
            count = min(_BATCH, length - top)
            for i in range(0, count, CODES_PER_STEP):
                codes = cursor[own] + i * lane[own]
                _number(slots + i * WORD_BYTES, codes, lane[own], count - i, low, groups, apart)
            at, end, clashes = slots, slots + count * WORD_BYTES, 0
            last = end - TABLE_LANES * WORD_BYTES
            for i in range(min(count, _AHEAD) if prefetches else 0):
                _prefetch_entry(table, load(slots + i * WORD_BYTES))
            while at < end:
                while in_simd and at <= last and (apart or _differ(at)):
                    if prefetches and at + _AHEAD * WORD_BYTES <= last:
                        _prefetch_entries(table, at + _AHEAD * WORD_BYTES)
                    entries = _entries(table, at)
                    if marks:
                        _mark(marks, at)
                    fetch(cursor, ahead)
                    _open(block, entries)
                    _absorb(block, cursor, lane, TABLE_LANES)
                    _spill(block, entries, scratch + _OLDER)
                    _close(block, entries)
                    cursor = advance(cursor, lane, TABLE_LANES)
                    at += TABLE_LANES * WORD_BYTES
                if prefetches and at + _AHEAD * WORD_BYTES <= last:
                    _prefetch_entries(table, at + _AHEAD * WORD_BYTES)
                if at < last and _match(at, at + WORD_BYTES):
                    # A run of more than four equal codes stays in registers.
                    slot = load(at)
                    if marks:
                        store_byte(marks + slot, 1)
                    entry = table + slot * _entry_size()
                    _open_one(block, entry)
                    while at < end and load(at) == slot:
                        fetch(cursor, ahead)
                        _absorb_one(block, cursor)
                        _spill(block, (entry, entry, entry, entry), scratch + _OLDER)
                        cursor = advance(cursor, lane, 1)
                        at += WORD_BYTES
                    _close_one(block, entry)
                    continue
                fetch(cursor, ahead)
                clashes += 1 - _differ(at) if at <= last else 0
                stop = min(at + TABLE_LANES * WORD_BYTES, end)
                while at < stop:
                    _take_one(table, marks, load(at), cursor, scratch)
                    cursor = advance(cursor, lane, 1)
                    at += WORD_BYTES
            in_simd = clashes < _MOST_CLASHES

    @jit.helper
    def take_members(
        table: int, marks: int, groups: int, cursor: Cursor, lane: Cursor, length: int
    ) -> None:
        """As `take_all`, if most elements belong to other boxes' groups."""
        low, scratch, gap = cursor[own + 1], cursor[own + 2], lane[own]
        end = members = _members_memory()
        # The box with the first groups also looks for codes that no box takes.
        every = load(scratch + _GROUPS) if marks and low == load(scratch + _LOW) else 0
        for top in range(0, length, CODES_PER_MASK):
            codes, count = cursor[own] + top * gap, min(CODES_PER_MASK, length - top)
            if every and ~_among(codes, gap, count, low, every) << CODES_PER_MASK - count:
                store_byte(marks + groups, 1)
            hits = _among(codes, gap, count, low, groups)
            while hits:
                i, hits = top + lowest_bit(hits), hits & hits - 1
                # The limits hold even if another thread has just changed the code.
                slot = max(min(_group(cursor[own] + i * gap, low), groups - 1), 0)
                _prefetch_entry(table, slot)
                prefetch(cursor[0] + i * lane[0])
                store(end, i)
                store(end + WORD_BYTES, slot)
                end += 2 * WORD_BYTES
            if end - members >= 2 * CODES_PER_MASK * WORD_BYTES or top + count == length:
                for member in range(members, end, 2 * WORD_BYTES):
                    element = advance(cursor, lane, load(member))
                    _take_one(table, marks, load(member + WORD_BYTES), element, scratch)
                end = members

    take_stored = take_members if splits else take_all
    only_first = (1, *[0] * (len(is_array) - 1))

    @jit.helper
    def take_results(
        table: int, marks: int, groups: int, cursor: Cursor, lane: Cursor, length: int
    ) -> None:
        """As `take_stored`, with a formula's results for a batch in place of the first input."""
        buffer, stride = _results_memory(), _buffer_stride()
        buffer_lane = advance(lane, only_first, stride - lane[0])
        for top in range(0, length, _BATCH):
            count, start = min(_BATCH, length - top), advance(cursor, lane, top)
            for i in range(0, count, FORMULA_LANES):
                _fill(buffer + i * stride, advance(start, lane, i), lane, count - i)
            in_buffer = advance(start, only_first, buffer - start[0])
            take_stored(table, marks, groups, in_buffer, buffer_lane, count)

    take = take_results if is_batched else take_stored

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        if flags & STRAY:
            return flags
        box, corner, _ = enter(arguments, chunk, sizes_memory())
        groups, next_group, places = measure(box, KEPT)
        length, lane, runs = measure(box, REDUCED)
        scratch, table, number = corner[own + 2], room, 0
        tables, copies = load(scratch + _TABLES), load(scratch + _COPIES)
        if tables:
            while atomic_swap(scratch + _TAKEN + number * WORD_BYTES, 1):
                number = (number + 1) % tables
            table = (scratch + load(scratch + _FIRST_TABLE) + CACHE_LINE - 1) & -CACHE_LINE
            table += number * load(scratch + _TABLE_BYTES)
        block, state, size, row = registers(), registers(), _entry_size(), groups + TABLE_LANES
        occupied, older = load(scratch + _OCCUPIED), load(scratch + _OLDER)
        marks = table + copies * row * size if occupied else 0
        for slot in range(copies * row if marks else 0):
            store_byte(marks + slot, 0)
        for place in range(places):
            origin = seek(box, KEPT, corner, place)
            _start(block)
            for slot in range(copies * row):
                _close_one(block, table + slot * size)
            for slot in range(copies * row if older else 0):
                _close_one(block, table + older + slot * size)
            for run in range(runs):
                take(table, marks, groups, seek(box, REDUCED, origin, run), lane, length)
            for group in range(0, groups, TABLE_LANES):
                _reset(state)
                for copy in range(copies):
                    entry = table + (copy * row + group) * size
                    entries = entry, entry + size, entry + 2 * size, entry + 3 * size
                    if older:
                        _recall(state, _advance_lanes(entries, (1, 1, 1, 1), older))
                    _open(block, entries)
                    _include(state, block)
                cursor = advance(origin, next_group, group)
                flags |= _finish(state, cursor, next_group, groups - group)
        if marks:
            occupied += scratch + corner[own + 1] - load(scratch + _LOW)
            flags |= _report_marks(marks, groups, copies, occupied)
        if tables:
            atomic_swap(scratch + _TAKEN + number * WORD_BYTES, 0)
        return flags

    return kernel
