"""Few distinct keys: each thread numbers those of its part of the input in a hash table.

A key's hash names a cache line, which holds five keys and their numbers. One vector comparison
searches it, so a look-up is one cache miss and almost never a mispredicted branch. A key that
finds its line full goes to the next.
"""

from typing import Any, NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    address_of,
    advance,
    as_halves,
    lowest_bit,
    matches,
    on_stack,
    only_if,
)
from numbaops._cpu.factorize.groups import Groups, Parts, new_codes
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read, write
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Bounds,
    Kernel,
    Key,
    Pointer,
    aligned_lines,
    given,
    running_total,
    signed,
    split,
    widened,
)

# A key's number in its table has 32 bits.
MAX_NUMBERED = 1 << 31
# Counted in 32-bit halves, a line has its keys, then their numbers, then its state. That has a bit
# for each lane in use, and one more if a key had to move on.
LANES = 5
NUMBERS, STATE = 2 * LANES, 3 * LANES
_FULL, OVERFLOWED = (1 << LANES) - 1, 1 << LINE_KEYS

# Keys per line when a table is full: a smaller cache footprint against more overflows.
LOAD = 3
# Up to this many lines stay in cache, so they are loaded lightly and not prefetched.
_CACHED_LINES = 1 << 11
# Lines are prefetched this many keys ahead, which hides the latency of memory.
AHEAD = 32
# A full table is rebuilt this much larger: fewer rebuilds against unused memory.
_GROWTH = 4
# Keys that outgrew the estimate have a long tail: their number grows with a power of the elements
# read, taken as this until two rounds tell it. Higher gives up sooner, and more often wrongly.
_SLOWDOWN = 0.75

line_block = on_stack(np.int64, BLOCK + AHEAD)


class Tables(NamedTuple):
    """A hash table per part of an input, and in rows what is known of each key by its number."""

    lines: np.ndarray
    keys: np.ndarray
    first: np.ndarray
    codes: np.ndarray
    counts: np.ndarray
    filled: np.ndarray


class KeySet(NamedTuple):
    """A table that is only searched. With its seed, it serves in any process."""

    lines: np.ndarray
    seed: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _realigned, tuple(self)


def build(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int
) -> Tables | None:
    """Tables for about `expected` keys a part, or None once a part heads for more than `limit`."""
    parts = len(bounds) - 1
    filled, cursors = np.zeros(parts, np.int64), np.array(bounds, np.int64)
    codes = new_codes(wanted, source.size)
    keys: np.ndarray = np.empty((parts, 0), np.uint64)
    first = counts = keys.view(np.int64)
    room, rounds = min(expected + expected // 2, limit), []
    while True:
        capacity = room + BLOCK
        keys = widened(keys, capacity)
        first = widened(first, capacity) if wanted.first else NO_INDICES
        counts = widened(counts, capacity) if wanted.counts else NO_INDICES
        length = max(capacity // LOAD, min(capacity // 2, _CACHED_LINES))
        tables = Tables(aligned_lines(parts * length), keys, first, codes, counts, filled)
        if not _insert(bounds, source.words, *tables, cursors, capacity, length, hashing.SEED):
            return tables
        progress = np.maximum(cursors[:-1] - bounds[:-1], 1) / np.diff(bounds)
        rounds.append((filled.copy(), progress))
        if room >= limit or (limit < source.size and _foreseen(rounds) > limit):
            return None
        del tables
        room = min(_GROWTH * capacity, limit)


def _foreseen(rounds: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The most keys that a part will end with, given each round's keys and the share read."""
    filled, progress = rounds[-1]
    power: Any = _SLOWDOWN
    if len(rounds) > 1:
        keys, elements = np.log(np.divide(rounds[-1], rounds[-2]))
        power = np.minimum(keys / np.maximum(elements, 1e-9), 1)
    return float((filled / progress**power).max())


def group_parts(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int
) -> tuple[Groups, Parts] | None:
    """The groups of each part in first-seen order, one part after another. See `build`."""
    tables = build(source, wanted, bounds, expected, min(limit, MAX_NUMBERED))
    if tables is None:
        return None

    def joined(rows: np.ndarray) -> np.ndarray:
        used = [row[:count] for row, count in zip(rows, tables.filled.tolist(), strict=False)]
        return np.concatenate(used) if used else rows

    groups = Groups(joined(tables.keys), joined(tables.first), tables.codes, joined(tables.counts))
    return groups, Parts(bounds, running_total(tables.filled))


def key_set(source: Source, expected: int) -> KeySet:
    """The keys of `source`, of which about `expected` differ."""
    tables = build(source, Wanted(), (0, source.size), expected, source.size)
    assert tables is not None
    return KeySet(tables.lines, hashing.SEED)


def contains(keys: KeySet, source: Source, ceiling: int, invert: bool, out: np.ndarray) -> None:
    """Write whether each key, if not above `ceiling`, is among `keys`; or whether it isn't."""
    length = keys.lines.size // LINE_KEYS
    _search(split(source.size), source.words, keys.lines, out, ceiling, invert, length, keys.seed)


def _realigned(lines: np.ndarray, seed: int) -> KeySet:
    """An unpickled array may start anywhere, and a line would then cost two cache misses."""
    aligned = aligned_lines(lines.size // LINE_KEYS)
    aligned[:] = lines
    return KeySet(aligned, seed)


@jit.helper
def home_of(key: Key, length: int, seed: Key) -> int:
    """Where the line of `key` starts, in a table of `length` lines."""
    half = np.uint64(32)
    return signed((hashing.mix(key, seed) >> half) * np.uint64(length) >> half) * LINE_KEYS


@jit.helper
def find_homes(
    block: Pointer, count: int, homes: Pointer, lines: Pointer, length: int, seed: Key
) -> None:
    for i in range(count):
        homes[i] = home_of(block[i], length, seed)
    for i in range(AHEAD):
        homes[count + i] = 0
    for i in range(AHEAD if length > _CACHED_LINES else 0):
        prefetch(address_of(advance(lines, homes[i])))


@jit.helper
def _lanes_with(line: Pointer, key: Key) -> int:
    return matches(line, key) & signed(as_halves(line)[STATE])


@jit.helper
def next_line(lines: Pointer, line: Pointer, length: int) -> Pointer:
    following = advance(line, LINE_KEYS)
    is_last = address_of(following) == address_of(advance(lines, length * LINE_KEYS))
    return lines if is_last else following


@jit.helper
def number_in(line: Pointer, key: Key, fresh: int) -> int:
    """The number of `key` in a line. If it has none it gets `fresh`, or -1 if it must move on."""
    halves, lanes = as_halves(line), _lanes_with(line, key)
    state = signed(halves[STATE])
    if lanes:
        return signed(halves[NUMBERS + lowest_bit(lanes)])
    if state < _FULL:
        lane = lowest_bit(~state)
        line[lane], halves[NUMBERS + lane], halves[STATE] = key, fresh, 2 * state + 1
        return fresh
    halves[STATE] = state | OVERFLOWED
    return -1


@jit.helper
def number_of(lines: Pointer, length: int, seed: Key, key: Key, fresh: int) -> int:
    """The number of `key`. If it has none yet, it gets `fresh`."""
    line = advance(lines, home_of(key, length, seed))
    number = number_in(line, key, fresh)
    while number < 0:
        line = next_line(lines, line, length)
        number = number_in(line, key, fresh)
    return number


@jit.helper
def _look_at_home(
    lines: Pointer, homes: Pointer, block: Pointer, count: int, numbers: Pointer, far: bool
) -> int:
    """Overwrite `homes` with the positions of the keys that aren't at home. Return how many.

    Unless `numbers` is null, write those of the other keys. Lines are prefetched if they are `far`.
    """
    missed = 0
    for i in range(count):
        if far:
            prefetch(address_of(advance(lines, homes[i + AHEAD])))
        line = advance(lines, homes[i])
        lanes = _lanes_with(line, block[i])
        if not lanes:
            homes[missed] = i
            missed += 1
        elif given(numbers):
            numbers[i] = as_halves(line)[NUMBERS + lowest_bit(lanes)]
    return missed


@Kernel
def _insert(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    all_lines: Pointer,
    keys: Pointer,
    first: Pointer,
    codes: Pointer,
    counts: Pointer,
    filled: Pointer,
    cursors: Pointer,
    capacity: int,
    length: int,
    seed: Key,
) -> int:
    """Go on from the part's cursor with empty lines. Return whether the table got full."""
    base, at, total = part * capacity, cursors[part], filled[part]
    lines = advance(all_lines, part * length * LINE_KEYS)
    block, homes, numbers = key_block(), line_block(), index_block()
    for number in range(total if at < stop else 0):
        number_of(lines, length, seed, keys[base + number], number)

    while at < stop and total + BLOCK <= capacity:
        count, old_total = min(BLOCK, stop - at), total
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        # A loop for each case: a test of these flags per key would take a third of the time.
        if length > _CACHED_LINES:
            missed = _look_at_home(lines, homes, block, count, numbers, True)
        elif given(codes) | given(counts):
            missed = _look_at_home(lines, homes, block, count, numbers, False)
        else:
            missed = _look_at_home(lines, homes, block, count, only_if(False, numbers), False)
        for miss in range(missed):
            i = homes[miss]
            numbers[i] = number_of(lines, length, seed, block[i], total)
            if numbers[i] == total:
                keys[base + total] = block[i]
                if given(first):
                    first[base + total] = at + i
                total += 1
        if given(codes):
            write(numbers, count, codes, at)
        if given(counts):
            for number in range(old_total, total):
                counts[base + number] = 0
            for i in range(count):
                counts[base + numbers[i]] += 1
        at += count
    cursors[part], filled[part] = at, total
    return int(at < stop)


@Kernel
def _search(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    lines: Pointer,
    out: Pointer,
    ceiling: Key,
    invert: int,
    length: int,
    seed: Key,
) -> int:
    block, homes, found = key_block(), line_block(), index_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        for i in range(count):
            prefetch(address_of(advance(lines, homes[i + AHEAD])))
            line = advance(lines, homes[i])
            # Overflow is rare and a match may be a toss-up, so only the first decides a branch.
            while True:
                found[i] = (matches(line, block[i]) | OVERFLOWED) & as_halves(line)[STATE]
                if found[i] != OVERFLOWED:
                    break
                line = next_line(lines, line, length)
        for i in range(count):
            out[at + i] = ((found[i] != 0) & (block[i] <= ceiling)) ^ invert
    return 0
