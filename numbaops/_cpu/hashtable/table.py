"""The layout of the hash table, and the insertion of one key.

A key's hash selects its home, a cache line that holds five keys and a number for each. One vector
comparison searches a line, so a look-up costs one cache miss and almost never a mispredicted
branch. A key whose line is full goes to the next line.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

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
)
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK
from numbaops._cpu.pointers.launch import NO_INDICES, Key, Pointer, aligned_lines, signed

# A key's number has 32 bits.
MAX_KEYS = 1 << 31
# A line has its keys, then their numbers, then its state. These offsets count 32-bit halves.
LANES = 5
NUMBERS, STATE = 2 * LANES, 3 * LANES
# The state has a bit for each lane in use, and one that is set if a key went on to the next line.
_FULL, OVERFLOWED = (1 << LANES) - 1, 1 << LINE_KEYS

# Keys per line when a table is full. A higher load takes less cache, and overflows more often.
LOAD = 3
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
def lanes_with(line: Pointer, key: Key) -> int:
    """A bit for the lane of `line` that holds `key`, or zero."""
    return matches(line, key) & signed(as_halves(line)[STATE])


@jit.helper
def next_line(lines: Pointer, line: Pointer, length: int) -> Pointer:
    """The line after `line`, which after the last is the first."""
    following = advance(line, LINE_KEYS)
    is_last = address_of(following) == address_of(advance(lines, length * LINE_KEYS))
    return lines if is_last else following


@jit.helper
def insert_in_line(line: Pointer, key: Key, fresh: int) -> int:
    """The number of `key`, which is inserted as `fresh` if new. -1 if the line is too full."""
    halves, lanes = as_halves(line), lanes_with(line, key)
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
def insert(lines: Pointer, length: int, seed: Key, key: Key, fresh: int) -> int:
    """The number of `key`, which is inserted as `fresh` if it is new."""
    line = advance(lines, home_of(key, length, seed))
    number = insert_in_line(line, key, fresh)
    while number < 0:
        line = next_line(lines, line, length)
        number = insert_in_line(line, key, fresh)
    return number
