"""For skewed keys: one pass drops those that were seen recently, and leaves few to sort.

Each thread keeps the last key that hashed to each slot of a table that fits in its cache. Unlike a
hash table, that never grows, so a long tail of rare keys passes through and costs no more than the
frequent ones. Positions and counts are lost, so this serves only where neither is wanted.
"""

import math

import numpy as np

from numbaops._cpu.compile.pointer_intrinsics import advance, fetch, lowest_bit
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.threads import pool

# A larger table drops more, until it outgrows the second-level cache.
_MOST_SLOT_BITS = 15
# A table has about one slot for this many elements, since it must be filled first.
_ELEMENTS_PER_SLOT = 8
# Each further table lets the frequent keys through again, which costs as much as filtering this
# many elements. The total time is least when the number of tables is a square root.
_TABLE_COST = 8192
# Keys are tested as many at a time as a word has bits.
_WORD_BITS = 64


def drop_repeats(source: Source) -> np.ndarray:
    """Each key of `source` at least once, in no particular order."""
    bounds = split(source.size, min(pool.width(), math.isqrt(source.size // _TABLE_COST) or 1))
    bits = min(_MOST_SLOT_BITS, (bounds[1] // _ELEMENTS_PER_SLOT | 1).bit_length())
    tables = np.empty((len(bounds) - 1, 1 << bits), np.uint64)
    kept, ends = np.empty(source.size, np.uint64), np.empty(len(tables), np.int64)
    _filter(bounds, source.words, tables, kept, ends, bits, hashing.SEED)
    return np.concatenate([kept[start:end] for start, end in zip(bounds, ends, strict=False)])


@Kernel
def _filter(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    tables: Pointer,
    kept: Pointer,
    ends: Pointer,
    bits: int,
    seed: Key,
) -> int:
    block, table, shift = key_block(), advance(tables, part << bits), np.uint64(64 - bits)
    # No key can mean "empty", so the slots start with one that is kept.
    read(source, start, 1, advance(kept, start))
    first, total = kept[start], start + 1
    for slot in range(1 << bits):
        table[slot] = first
    for at in range(start + 1, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for offset in range(0, count, _WORD_BITS):
            keys, last, fresh = advance(block, offset), min(_WORD_BITS, count - offset) - 1, 0
            # This loop has no store and no branch, so its loads overlap.
            for i in range(last + 1):
                key = fetch(keys, last - i)
                fresh = 2 * fresh + (table[hashing.mix(key, seed) >> shift] != key)
            while fresh:
                key = keys[lowest_bit(fresh)]
                kept[total] = table[hashing.mix(key, seed) >> shift] = key
                total, fresh = total + 1, fresh & fresh - 1
    ends[part] = total
    return 0
