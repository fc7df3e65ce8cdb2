"""The layout of the hash table, its allocation, and the insertion of one key.

A key's hash selects its home, a cache line that holds five keys and a number for each. One vector
comparison searches a line, so a look-up costs one cache miss and almost never a mispredicted
branch. A key whose line is full goes to the next line.

Any number of threads may insert at once. A writer locks the line, and marks its lane as used only
once the key and the number are there. Keys never move, so a reader needs no lock.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
    atomic_load,
    atomic_or,
    atomic_replace,
    pause,
    prefetch,
    release_store,
)
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    address_of,
    advance,
    as_halves,
    atomic_min,
    count_bits,
    lowest_bit,
    matches,
    on_stack,
)
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    aligned_lines,
    signed,
    split,
)

# A key's number has 32 bits.
MAX_KEYS = 1 << 31
# A line has its keys, then their numbers, then its state. These offsets count 32-bit halves.
LANES = 5
NUMBERS, STATE = 2 * LANES, 3 * LANES
# The state has a bit for each lane in use, one that is set if a key went on to the next line, and
# one for the lock. It is the upper half of the line's last word.
_FULL, OVERFLOWED, _LOCKED = (1 << LANES) - 1, 1 << LINE_KEYS, 2 << LINE_KEYS
_STATE_SHIFT = 32
# In place of a number, for a key that isn't in the table.
ABSENT = -1

# Keys per line when a table is full. A higher load takes less cache, and overflows more often.
_LOAD = 3
# Up to this many lines stay in cache, so they are loaded lightly and not prefetched.
CACHED_LINES = 1 << 11
# Lines are prefetched this many keys ahead, which hides the latency of memory.
AHEAD = 32

home_block = on_stack(np.int64, BLOCK + AHEAD)


class HashTable(NamedTuple):
    """A finished table. It keeps its hash's seed, so that other processes can search it."""

    lines: np.ndarray
    seed: int
    # -1, then the first position of each key by its number. Empty if numbers are positions.
    positions: np.ndarray = NO_INDICES

    def __reduce__(self) -> tuple[Callable[..., "HashTable"], tuple[object, ...]]:
        return _realigned, tuple(self)


def _realigned(lines: np.ndarray, seed: int, positions: np.ndarray) -> HashTable:
    """An unpickled array may start anywhere, and a line would then cost two cache misses."""
    aligned = aligned_lines(lines.size // LINE_KEYS)
    aligned[:] = lines
    return HashTable(aligned, seed, positions)


def lines_for(capacity: int, old: np.ndarray) -> np.ndarray:
    """The lines of a table for `capacity` keys, with the keys and numbers of the `old` lines."""
    # A tiny table is nearly empty, so that none of its lines overflows.
    capacity += BLOCK
    length = max(capacity // _LOAD, min(capacity // 2, CACHED_LINES))
    lines = aligned_lines(length)
    if old.size:
        _rehash(split(old.size // LINE_KEYS, weight=LINE_KEYS), old, lines, length, hashing.SEED)
    return lines


@jit.helper
def home_of(key: Key, length: int, seed: Key) -> int:
    """Where the line of `key` starts, in a table of `length` lines."""
    half = np.uint64(32)
    return signed((hashing.mix(key, seed) >> half) * np.uint64(length) >> half) * LINE_KEYS


@jit.helper
def find_homes(
    block: Pointer, count: int, homes: Pointer, lines: Pointer, length: int, seed: Key
) -> None:
    """Write the home of each key, and prefetch the first few."""
    for i in range(count):
        homes[i] = home_of(block[i], length, seed)
    for i in range(AHEAD):
        homes[count + i] = 0
    for i in range(AHEAD if length > CACHED_LINES else 0):
        prefetch(address_of(advance(lines, homes[i])))


@jit.helper
def _last_word(line: Pointer) -> int:
    return address_of(advance(line, LINE_KEYS - 1))


@jit.helper
def lanes_with(line: Pointer, key: Key) -> int:
    """A bit for the lane of `line` that holds `key`, or zero."""
    # The state must be read before the keys for which it vouches.
    state = atomic_load(_last_word(line)) >> _STATE_SHIFT
    return matches(line, key) & state


@jit.helper
def next_line(lines: Pointer, line: Pointer, length: int) -> Pointer:
    """The line after `line`, which after the last is the first."""
    following = advance(line, LINE_KEYS)
    is_last = address_of(following) == address_of(advance(lines, length * LINE_KEYS))
    return lines if is_last else following


@jit.helper
def insert(lines: Pointer, length: int, seed: Key, key: Key, offer: int, lowers: bool) -> int:
    """The number of `key`. A new key gets the number `offer`, or stays out if that is `ABSENT`.

    If it `lowers`, the offer also replaces a higher number.
    """
    line = advance(lines, home_of(key, length, seed))
    while True:
        halves, word = as_halves(line), atomic_load(_last_word(line))
        state = word >> _STATE_SHIFT
        lanes = matches(line, key) & state
        if lanes:
            if lowers:
                atomic_min(halves, NUMBERS + lowest_bit(lanes), offer)
            return signed(halves[NUMBERS + lowest_bit(lanes)])
        if state & OVERFLOWED:
            line = next_line(lines, line, length)
        elif offer == ABSENT:
            return ABSENT
        elif state & _LOCKED:
            pause()
        elif state == _FULL:
            atomic_or(_last_word(line), OVERFLOWED << _STATE_SHIFT)
        elif atomic_replace(_last_word(line), word, word | _LOCKED << _STATE_SHIFT):
            lane = count_bits(state)
            line[lane], halves[NUMBERS + lane] = key, offer
            word = (2 * state + 1) << _STATE_SHIFT | signed(halves[STATE - 1])
            release_store(_last_word(line), word)
            return offer


@Kernel
def _rehash(
    chunk: int, start: int, stop: int, old: Pointer, lines: Pointer, length: int, seed: Key
) -> int:
    """Homes have the same order in tables of any length, so both are visited in sequence."""
    for at in range(start * LINE_KEYS, stop * LINE_KEYS, LINE_KEYS):
        halves = as_halves(advance(old, at))
        for lane in range(count_bits(signed(halves[STATE]) & _FULL)):
            insert(lines, length, seed, old[at + lane], signed(halves[NUMBERS + lane]), False)
    return 0
