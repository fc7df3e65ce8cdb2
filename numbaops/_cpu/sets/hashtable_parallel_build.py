"""A large hash table built by all threads, each of which fills a stretch of its lines.

Every thread hashes all the keys, which takes far less time than inserting them. A key's number is
the position at which it first occurs.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, address_of, advance
from numbaops._cpu.factorize import by_hash
from numbaops._cpu.factorize.by_hash import LANES, home_of, number_in, number_of
from numbaops._cpu.pointers import hashing as mixing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, aligned_lines, signed, split
from numbaops._cpu.threads import pool

# A smaller table is built sooner by one thread, in whose cache it fits.
_FEWEST_KEYS = 1 << 16
# More threads would do little but hash. Likewise if each key has more repeats.
_MOST_THREADS, _MOST_REPEATS = 16, 4
# Room for the keys that run over the end of a stretch, which are usually none.
_STRAYS = 64
# A stretch's list has their count, and then each key with its position.
_LIST = 1 + 2 * _STRAYS


def build(source: Source, expected: int) -> by_hash.KeySet | None:
    """The table of about `expected` distinct keys, or None if one thread had better build it."""
    threads, most = min(pool.width(), _MOST_THREADS), _MOST_REPEATS * expected
    if threads < 2 or expected < _FEWEST_KEYS or source.size > min(most, by_hash.MAX_NUMBERED):
        return None
    length = min(expected + expected // 2, source.size) // by_hash.LOAD + 1
    lines, bounds = aligned_lines(length), split(length, threads, source.size)
    strays = np.zeros((len(bounds) - 1, _LIST), np.uint64)
    if _fill(bounds, source.words, lines, strays, source.size, length, mixing.SEED):
        return None
    _settle((0, len(strays)), lines, strays, length, mixing.SEED)
    return by_hash.KeySet(lines, mixing.SEED)


@Kernel
def _fill(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    lines: Pointer,
    all_strays: Pointer,
    size: int,
    length: int,
    seed: Key,
) -> int:
    """Insert the keys whose homes are among these lines. Return whether they got too full."""
    block, homes, own = key_block(), index_block(), index_block()
    strays, first, end = advance(all_strays, chunk * _LIST), start * LINE_KEYS, stop * LINE_KEYS
    spare = (LANES - 1) * (stop - start)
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
                number, line = number_in(advance(lines, line), key, position), line + LINE_KEYS
            spare -= number == position
            if number < 0:
                listed, j = signed(strays[0]), 0
                while j < listed and strays[1 + 2 * j] != key:
                    j += 1
                if j == _STRAYS:
                    return 1
                if j == listed:
                    strays[0], strays[1 + 2 * j], strays[2 + 2 * j] = j + 1, key, position
        if spare < _STRAYS:
            return 1
    return 0


@Kernel
def _settle(
    chunk: int, start: int, stop: int, lines: Pointer, all_strays: Pointer, length: int, seed: Key
) -> int:
    for stretch in range(stop):
        strays = advance(all_strays, stretch * _LIST)
        for j in range(signed(strays[0])):
            number_of(lines, length, seed, strays[1 + 2 * j], signed(strays[2 + 2 * j]))
    return 0
