"""A large hash table built by all threads, each of which fills a range of its lines.

Every thread hashes all the keys, which takes far less time than inserting them. A key's number is
the position at which it first occurs.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, address_of, advance
from numbaops._cpu.hashtable.table import (
    LANES,
    LOAD,
    MAX_KEYS,
    HashTable,
    home_of,
    insert,
    insert_in_line,
)
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, aligned_lines, signed, split
from numbaops._cpu.threads import pool

# A smaller table is built sooner by one thread, in whose cache it fits.
_FEWEST_KEYS = 1 << 16
# With more threads, or more repeats of each key, the threads would do little but hash.
_MOST_THREADS, _MOST_REPEATS = 16, 4
# How many keys may spill over the end of a range. Usually none does.
_MAX_SPILLED = 64
# A range's list of spilled keys has their count, and then each key with its position.
_LIST_WORDS = 1 + 2 * _MAX_SPILLED


def build(source: Source, expected: int) -> HashTable | None:
    """The table of about `expected` distinct keys, or None if one thread would build it as fast."""
    threads, most = min(pool.width(), _MOST_THREADS), _MOST_REPEATS * expected
    if threads < 2 or expected < _FEWEST_KEYS or source.size > min(most, MAX_KEYS):
        return None
    length = min(expected + expected // 2, source.size) // LOAD + 1
    lines, bounds = aligned_lines(length), split(length, threads, source.size)
    spilled = np.zeros((len(bounds) - 1, _LIST_WORDS), np.uint64)
    if _fill(bounds, source.words, lines, spilled, source.size, length, hashing.SEED):
        return None
    _insert_spilled((0, len(spilled)), lines, spilled, length, hashing.SEED)
    return HashTable(lines, hashing.SEED)


@Kernel
def _fill(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    lines: Pointer,
    all_spilled: Pointer,
    size: int,
    length: int,
    seed: Key,
) -> int:
    """Insert the keys whose homes are among these lines. Return whether they got too full."""
    block, homes, own = key_block(), index_block(), index_block()
    spilled = advance(all_spilled, chunk * _LIST_WORDS)
    first, end = start * LINE_KEYS, stop * LINE_KEYS
    free = (LANES - 1) * (stop - start)
    for at in range(0, size, BLOCK):
        count, found = min(BLOCK, size - at), 0
        read(source, at, count, block)
        for i in range(count):
            homes[i] = home_of(block[i], length, seed)
        for i in range(count):
            own[found] = i
            found += (homes[i] >= first) & (homes[i] < end)
        for k in range(found):
            prefetch(address_of(advance(lines, homes[own[k]])))
        for k in range(found):
            key, position, line, number = block[own[k]], at + own[k], homes[own[k]], -1
            while number < 0 and line < end:
                number, line = insert_in_line(advance(lines, line), key, position), line + LINE_KEYS
            free -= number == position
            if number < 0:
                listed, j = signed(spilled[0]), 0
                while j < listed and spilled[1 + 2 * j] != key:
                    j += 1
                if j == _MAX_SPILLED:
                    return 1
                if j == listed:
                    spilled[0], spilled[1 + 2 * j], spilled[2 + 2 * j] = j + 1, key, position
        if free < _MAX_SPILLED:
            return 1
    return 0


@Kernel
def _insert_spilled(
    chunk: int, start: int, stop: int, lines: Pointer, all_spilled: Pointer, length: int, seed: Key
) -> int:
    for part in range(stop):
        spilled = advance(all_spilled, part * _LIST_WORDS)
        for j in range(signed(spilled[0])):
            insert(lines, length, seed, spilled[1 + 2 * j], signed(spilled[2 + 2 * j]))
    return 0
