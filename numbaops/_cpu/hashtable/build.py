"""Fills hash tables, one thread to a table, and grows them as they get full."""

from typing import NamedTuple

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
    only_if,
)
from numbaops._cpu.hashtable import parallel_build
from numbaops._cpu.hashtable.table import (
    AHEAD,
    CACHED_LINES,
    LOAD,
    MAX_KEYS,
    NUMBERS,
    HashTable,
    find_homes,
    home_block,
    insert,
    lanes_with,
)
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
    widened,
)

# A full table is rebuilt this much larger, which trades unused memory for fewer rebuilds.
_GROWTH = 4
# If the keys outgrow the estimate, their number is taken to grow with this power of the elements
# read, until two rounds have measured it. A higher power gives up sooner, and more often wrongly.
_DEFAULT_POWER = 0.75


class Tables(NamedTuple):
    """A hash table per part of an input, with a row per part of what is known of each key."""

    lines: np.ndarray
    keys: np.ndarray
    first: np.ndarray
    counts: np.ndarray
    filled: np.ndarray


def searchable(source: Source, expected: int, *, with_positions: bool) -> HashTable:
    """The table of the keys of `source`, of which about `expected` are distinct."""
    if table := parallel_build.build(source, expected):
        return table
    tables = per_part(source, Wanted(first=with_positions), (0, source.size), expected, source.size)
    if tables is None:
        raise ValueError(f"a table can't hold more than {MAX_KEYS} distinct keys")
    (count,) = tables.filled
    if not with_positions or count == source.size:
        return HashTable(tables.lines, hashing.SEED)
    return HashTable(tables.lines, hashing.SEED, np.append(-1, tables.first[0, :count]))


def per_part(
    source: Source,
    wanted: Wanted,
    bounds: Bounds,
    expected: int,
    limit: int,
    codes: np.ndarray = NO_INDICES,
) -> Tables | None:
    """Tables for about `expected` keys a part, or None once a part heads for more than `limit`.

    Unless `codes` is empty, it gets the number of each element's key in its part's table.
    """
    parts = len(bounds) - 1
    if wanted.first or wanted.codes or wanted.counts:
        limit = min(limit, MAX_KEYS)
    filled, cursors = np.zeros(parts, np.int64), np.array(bounds, np.int64)
    keys: np.ndarray = np.empty((parts, 0), np.uint64)
    first = counts = keys.view(np.int64)
    allowed, rounds = min(expected + expected // 2, limit), []
    while True:
        capacity = allowed + BLOCK
        keys = widened(keys, capacity)
        first = widened(first, capacity) if wanted.first else NO_INDICES
        counts = widened(counts, capacity) if wanted.counts else NO_INDICES
        length = max(capacity // LOAD, min(capacity // 2, CACHED_LINES))
        tables = Tables(aligned_lines(parts * length), keys, first, counts, filled)
        if not _fill(bounds, source.words, *tables, codes, cursors, capacity, length, hashing.SEED):
            return tables
        progress = np.maximum(cursors[:-1] - bounds[:-1], 1) / np.diff(bounds)
        rounds.append((filled.copy(), progress))
        if allowed >= limit or (limit < source.size and _extrapolated_keys(rounds) > limit):
            return None
        del tables
        allowed = min(_GROWTH * capacity, limit)


def _extrapolated_keys(rounds: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The most keys that a part will end with, from the keys and share read after each round."""
    filled, progress = rounds[-1]
    power: float | np.ndarray = _DEFAULT_POWER
    if len(rounds) > 1:
        keys, elements = np.log(np.divide(rounds[-1], rounds[-2]))
        power = np.minimum(keys / np.maximum(elements, 1e-9), 1)
    return float((filled / progress**power).max())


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
        lanes = lanes_with(line, block[i])
        if not lanes:
            homes[missed] = i
            missed += 1
        elif given(numbers):
            numbers[i] = as_halves(line)[NUMBERS + lowest_bit(lanes)]
    return missed


@Kernel
def _fill(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    all_lines: Pointer,
    keys: Pointer,
    first: Pointer,
    counts: Pointer,
    filled: Pointer,
    codes: Pointer,
    cursors: Pointer,
    capacity: int,
    length: int,
    seed: Key,
) -> int:
    """Refill empty lines, and resume at the part's cursor. Return whether the table got full."""
    base, at, total = part * capacity, cursors[part], filled[part]
    lines = advance(all_lines, part * length * LINE_KEYS)
    block, homes, numbers = key_block(), home_block(), index_block()
    for number in range(total if at < stop else 0):
        insert(lines, length, seed, keys[base + number], number)

    while at < stop and total + BLOCK <= capacity:
        count, old_total = min(BLOCK, stop - at), total
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        # A loop for each case: a test of these flags per key would take a third of the time.
        if length > CACHED_LINES:
            missed = _look_at_home(lines, homes, block, count, numbers, True)
        elif given(codes) | given(counts):
            missed = _look_at_home(lines, homes, block, count, numbers, False)
        else:
            missed = _look_at_home(lines, homes, block, count, only_if(False, numbers), False)
        for miss in range(missed):
            i = homes[miss]
            numbers[i] = insert(lines, length, seed, block[i], total)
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
