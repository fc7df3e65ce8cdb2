"""Keys that mostly repeat: one pass drops those that were seen lately, and leaves few to group.

Each thread keeps the last key that hashed to each slot of a table that fits in its cache. Unlike a
hash table, that never grows, so a long tail of rare keys passes through and costs no more than the
frequent ones. What is dropped is lost, so this serves only where the keys alone are wanted.
"""

import math

import numpy as np

from numbaops._cpu.compile.pointer_intrinsics import advance, fetch, lowest_bit
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split, widened
from numbaops._cpu.threads import pool

# A larger table drops more, until it outgrows the second-level cache.
_MOST_SLOT_BITS = 15
# A table has about one slot for this many elements, since it must be filled first.
_ELEMENTS_PER_SLOT = 8
# Each further table passes the frequent keys again, which costs the caller about as much as sifting
# so many elements. The sum of that and of a thread's share is least at a square root.
_TABLE_COST = 8192
# A trial has room for one element in so many, and for the keys that pass while the table fills.
_TRIAL_PARTS, _TRIAL_KEYS = 64, 4096
# If a larger share passes, the sieve costs more than it saves.
_WORTH = 0.7
# Rows of up to so many keys are copied together sooner than they are filled up.
_SHORT_ROW = 1 << 12
# Keys are tested as many at a time as a word has bits.
_WORD_BITS = 64


def sieve(source: Source) -> np.ndarray | None:
    """Rows that hold each key of `source` at least once, or None as soon as too many pass."""
    bounds = split(source.size, min(pool.width(), math.isqrt(source.size // _TABLE_COST) or 1))
    parts, length, cursors = len(bounds) - 1, bounds[1] + 1, np.array(bounds[:-1], np.int64)
    bits = min(_MOST_SLOT_BITS, (length // _ELEMENTS_PER_SLOT | 1).bit_length())
    tables, passed = np.empty((parts, 1 << bits), np.uint64), np.zeros(parts, np.int64)
    kept, room = np.empty((parts, 0), np.uint64), length // _TRIAL_PARTS + _TRIAL_KEYS
    while True:
        kept = widened(kept, room + BLOCK)
        if not _sieve(
            bounds, source.words, tables, kept, cursors, passed, room, bits, hashing.SEED
        ):
            break
        foreseen = int((passed / (cursors - bounds[:-1])).max() * length)
        if foreseen > _WORTH * length:
            return None
        # A little more than is foreseen, and enough that a few rounds do whatever comes.
        room = min(max(foreseen + foreseen // 8, 2 * room), length)
    if passed.max() <= _SHORT_ROW:
        return np.concatenate(
            [row[:count] for row, count in zip(kept, passed.tolist(), strict=True)]
        )
    # Repeats fill the shorter rows, which spares copying them all together.
    kept = kept[:, : passed.max()]
    for row, count in zip(kept, passed.tolist(), strict=True):
        row[count:] = np.resize(row[: min(count, row.size - count)], row.size - count)
    return kept


@Kernel
def _sieve(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    tables: Pointer,
    all_kept: Pointer,
    cursors: Pointer,
    passed: Pointer,
    room: int,
    bits: int,
    seed: Key,
) -> int:
    """Go on from the part's cursor. Return whether it ran out of room."""
    table, kept = advance(tables, part << bits), advance(all_kept, part * (room + BLOCK))
    block, shift, at, total = key_block(), np.uint64(64 - bits), cursors[part], passed[part]
    if at == start:
        # No key can mean "empty", so the slots start with one that is kept.
        read(source, at, 1, kept)
        first, at, total = kept[0], at + 1, 1
        for slot in range(1 << bits):
            table[slot] = first
    while at < stop and total < room:
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for offset in range(0, count, _WORD_BITS):
            keys, last, fresh = advance(block, offset), min(_WORD_BITS, count - offset) - 1, 0
            # No store and no branch holds up these loads.
            for i in range(last + 1):
                key = fetch(keys, last - i)
                fresh = 2 * fresh + (table[hashing.mix(key, seed) >> shift] != key)
            while fresh:
                key = keys[lowest_bit(fresh)]
                kept[total] = table[hashing.mix(key, seed) >> shift] = key
                total, fresh = total + 1, fresh & fresh - 1
        at += count
    cursors[part], passed[part] = at, total
    return int(at < stop)
