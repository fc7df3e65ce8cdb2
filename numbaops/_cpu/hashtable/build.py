"""Fills one hash table on all threads, and grows it when it gets full.

Each new key gets a number. Chunks reserve numbers from a shared counter in batches, since threads
that took them one by one would queue for its cache line. So a few numbers stay *unused*. Which key
gets which number depends on timing, and no result may show it.
"""

import math
from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
    CACHE_LINE,
    WORD_BYTES,
    atomic_add,
    atomic_load,
    atomic_replace,
    prefetch,
)
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    address_of,
    advance,
    as_halves,
    atomic_min,
    fetch,
    lowest_bit,
    only_if,
)
from numbaops._cpu.hashtable.table import (
    ABSENT,
    AHEAD,
    CACHED_LINES,
    MAX_KEYS,
    NUMBERS,
    HashTable,
    find_homes,
    home_block,
    insert,
    lanes_with,
    lines_for,
)
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read, write
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Bounds,
    Kernel,
    Key,
    Pointer,
    given,
    split,
    widened,
)
from numbaops._cpu.threads import pool

# A full table is rebuilt this much larger, which trades unused memory for fewer rebuilds.
_GROWTH = 4
# If the keys outgrow the estimate, their number is taken to grow with this power of the elements
# read, until two rounds have measured it. A higher power gives up sooner, and more often wrongly.
_DEFAULT_POWER = 0.75
# A chunk reserves one more number for every so many that it has used, up to a limit. Larger
# batches take fewer turns at the counter, and leave more numbers unused.
_USED_PER_RESERVED, _LARGEST_BATCH = 4, BLOCK
# Chunks that meet many new keys take several times as long, so each thread gets many short ones.
_CHUNKS_PER_THREAD, _MOST_EXTRA_CHUNKS, _ELEMENT_WEIGHT = 16, 704, 4

# A chunk follows which first positions are settled, if it has so many elements for each of them.
_ELEMENTS_PER_SETTLED = 8

# The words of a job's progress, in separate cache lines: the counter, the start of the last chunk
# that has begun, and then how far each chunk has read.
COUNTER, _LATEST, READ = range(LINE_KEYS, 4 * LINE_KEYS, LINE_KEYS)


class Numbered(NamedTuple):
    """A table's lines, and what is known of each number. An array that wasn't wanted is empty."""

    lines: np.ndarray
    # An unused number has a copy of another's key.
    keys: np.ndarray
    # Where the key first occurs. For an unused number, -1.
    first: np.ndarray
    # A row for each chunk, with how often the key occurs there. Rows may be longer than `keys`.
    counts: np.ndarray


def chunks_of(size: int) -> Bounds:
    """The bounds that suit `fill`, unless it must count."""
    threads = pool.width()
    chunks = 1 if threads == 1 else min(_CHUNKS_PER_THREAD * threads, threads + _MOST_EXTRA_CHUNKS)
    return split(size, chunks, _ELEMENT_WEIGHT)


def searchable(source: Source, expected: int, *, with_positions: bool) -> HashTable:
    """The table of the keys of `source`, of which about `expected` are distinct."""
    is_long = source.size > MAX_KEYS
    wanted, bounds = Wanted(first=with_positions and is_long, values=False), chunks_of(source.size)
    table = fill(source, wanted, bounds, expected, by_position=with_positions and not is_long)
    if table is None:
        raise ValueError(f"a table can't hold more than {MAX_KEYS} distinct keys")
    positions = np.append(-1, table.first) if wanted.first else NO_INDICES
    return HashTable(table.lines, hashing.SEED, positions)


def fill(
    source: Source,
    wanted: Wanted,
    bounds: Bounds,
    expected: int,
    limit: int | None = None,
    codes: np.ndarray = NO_INDICES,
    by_position: bool = False,
) -> Numbered | None:
    """The table of about `expected` keys, or None once it heads for more than `limit`.

    Unless `codes` is empty, it gets the number of each element's key. With `by_position`, the lines
    hold the position at which each key first occurs, in place of its number.
    """
    size, chunks = source.size, len(bounds) - 1
    most = 2 * size if limit is None else limit + 1
    if wanted.first or wanted.codes or wanted.counts:
        most = min(most, MAX_KEYS)
    capacity, used = min(expected + expected // 2 + BLOCK, size, most), 0
    progress, rounds = np.zeros(READ + chunks, np.int64), []
    lines, keys, first, counts = NO_KEYS, NO_KEYS, NO_INDICES, NO_INDICES
    while True:
        lines = lines_for(capacity, lines)
        keys = widened(keys, capacity) if wanted.values else keys
        first = widened(first, capacity) if wanted.first else first
        counts = widened(counts.reshape(chunks, used), capacity) if wanted.counts else counts
        if settles := wanted.first and _ELEMENTS_PER_SETTLED * capacity * chunks <= size:
            first[used:] = size
        scalars = used, capacity, lines.size // LINE_KEYS, hashing.SEED, by_position, settles
        if not fill_kernel(
            bounds, source.words, lines, keys, first, counts, codes, progress, *scalars
        ):
            used = min(progress.item(COUNTER), capacity)
            return Numbered(lines, keys[:used], first[:used], counts)
        used = progress[COUNTER] = capacity
        done = int(progress[READ:].sum())
        rounds.append((used, max(done, 1)))
        if used >= most or (limit is not None and _extrapolated_keys(rounds, size) > limit):
            return None
        # No chunk reserves more numbers than it has elements left.
        capacity = min(_GROWTH * used, used + size - done, most)


def _extrapolated_keys(rounds: list[tuple[int, int]], size: int) -> float:
    """How many keys `size` elements will have, from the keys and elements read after each round."""
    (keys, done), power = rounds[-1], _DEFAULT_POWER
    if len(rounds) > 1:
        keys_before, done_before = rounds[-2]
        power = min(math.log(keys / keys_before) / max(math.log(done / done_before), 1e-9), 1)
    return keys * (size / done) ** power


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
def fill_kernel(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    memory: Pointer,
    keys: Pointer,
    first: Pointer,
    all_counts: Pointer,
    codes: Pointer,
    progress: Pointer,
    used: int,
    capacity: int,
    length: int,
    seed: Key,
    by_position: int,
    settles: int,
) -> int:
    """Resume where the chunk last stopped. Return whether it ran out of numbers.

    The table starts at the first whole cache line of `memory`. If it `settles`, the unwritten
    entries of `first` must lie beyond the source's end.
    """
    lines = advance(memory, -address_of(memory) % CACHE_LINE // WORD_BYTES)
    block, homes, numbers = key_block(), home_block(), index_block()
    at, counts = start + progress[READ + chunk], advance(all_counts, chunk * capacity)
    for number in range(used, capacity * given(all_counts)):
        counts[number] = 0
    counter, latest = address_of(advance(progress, COUNTER)), address_of(advance(progress, _LATEST))
    seen = atomic_load(latest)
    while seen < start and not atomic_replace(latest, seen, start):
        seen = atomic_load(latest)
    needs_numbers = given(codes) | given(all_counts) | (by_position != 0)
    # The chunk holds the numbers from `fresh` to `end`. The keys of those below `settled` are known
    # to occur before its next block.
    fresh = end = inserted = settled = 0
    while at < stop:
        while settles and settled < capacity and fetch(first, settled) < at:
            settled += 1
        may_be_late = given(first) and atomic_load(latest) > start
        is_numbered = needs_numbers or (may_be_late and atomic_load(counter) > settled)
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        # A loop for each case: a test of these flags per key would take a third of the time.
        if length > CACHED_LINES:
            missed = _look_at_home(lines, homes, block, count, numbers, True)
        elif is_numbered:
            missed = _look_at_home(lines, homes, block, count, numbers, False)
        else:
            missed = _look_at_home(lines, homes, block, count, only_if(False, numbers), False)
        miss = 0
        while miss < missed:
            i, offer = homes[miss], ABSENT
            if fresh < end:
                offer = at + i if by_position else fresh
                # Other threads may lower this as soon as the key is in the table.
                if given(first):
                    first[fresh] = at + i
            numbers[i] = insert(lines, length, seed, block[i], offer, False)
            if numbers[i] == ABSENT:
                batch = min(1 + inserted // _USED_PER_RESERVED, _LARGEST_BATCH, stop - at - i)
                fresh = min(atomic_add(counter, batch), capacity)
                end = min(fresh + batch, capacity)
                if fresh == end:
                    progress[READ + chunk] = at - start
                    return 1
                continue
            if numbers[i] == offer:
                if given(keys):
                    keys[fresh] = block[i]
                fresh, inserted = fresh + 1, inserted + 1
            miss += 1
        # A later chunk may have met these keys sooner.
        if atomic_load(latest) > start:
            if given(first) and min(atomic_load(counter), capacity) > settled:
                # That began during this block, which is read again for its numbers.
                if not is_numbered:
                    continue
                for i in range(count):
                    if fetch(first, numbers[i]) > at + i:
                        atomic_min(first, numbers[i], at + i)
            for i in range(count * by_position):
                if numbers[i] > at + i:
                    insert(lines, length, seed, block[i], at + i, True)
        if given(codes):
            write(numbers, count, codes, at)
        for i in range(count * given(all_counts)):
            counts[numbers[i]] += 1
        at += count
        # Numbers that are held can't settle, so they are given up when new keys stop coming.
        if at == stop or not missed:
            for number in range(fresh, end):
                if given(keys):
                    keys[number] = block[number % count]
                if given(first):
                    first[number] = -1
            fresh = end = inserted = 0
    progress[READ + chunk] = at - start
    return 0
