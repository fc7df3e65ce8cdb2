"""Few distinct keys: each thread numbers those of its part of the input in a hash table.

A table's slots hold only the numbers, so it can be mostly empty, and nearly every key is in the
slot that its hash names. A whole block is looked up there without a branch, which lets the cache
misses overlap; only the keys that weren't found go on to probe.

Number 0 is the part's first key. It takes no slot, so a slot that holds 0 is empty.
"""

import os
from typing import NamedTuple

import numpy as np

from numbaops._cpu import jit
from numbaops._cpu.sets.groups import NO_INDICES, Groups, Parts, Wanted, running_total
from numbaops._cpu.sets.launch import (
    Bounds,
    Kernel,
    Key,
    Pointer,
    given,
    narrowest_index,
    signed,
    split,
)
from numbaops._cpu.sets.native import advance
from numbaops._cpu.sets.source import BLOCK, Source, index_block, key_block, read

# No result depends on it. Being random, it leaves no fixed input that makes every key collide.
SEED = int.from_bytes(os.urandom(8))

# Slots per key that fits: fewer collisions against more cache. Small tables can afford many.
_SLOTS_PER_KEY, _SLOTS_PER_KEY_IF_SMALL, _SMALL_TABLE = 3, 16, 1 << 17
# A full table is rebuilt this much larger: fewer rebuilds against unused memory.
_GROWTH = 4


class Tables(NamedTuple):
    """A hash table per part of an input, in rows."""

    slots: np.ndarray
    keys: np.ndarray
    first: np.ndarray
    inverse: np.ndarray
    counts: np.ndarray
    filled: np.ndarray


def build(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int
) -> Tables | None:
    """Tables for about `expected` keys a part, or None once a part has more than `limit`."""
    parts = len(bounds) - 1
    filled, cursors = np.zeros(parts, np.int64), np.array(bounds, np.int64)
    inverse = wanted.new_inverse(source.size)
    keys: np.ndarray = np.empty((parts, 0), np.uint64)
    first = counts = keys.view(np.int64)
    room = min(expected + expected // 4, limit)
    while True:
        capacity = room + 2 * BLOCK
        keys = _widened(keys, capacity)
        first = _widened(first, capacity) if wanted.first else NO_INDICES
        counts = _widened(counts, capacity) if wanted.counts else NO_INDICES
        least = max(
            _SLOTS_PER_KEY * capacity, min(_SLOTS_PER_KEY_IF_SMALL * capacity, _SMALL_TABLE)
        )
        bits = (least - 1).bit_length()
        slots = np.zeros((parts, 1 << bits), narrowest_index(capacity))
        tables = Tables(slots, keys, first, inverse, counts, filled)
        if not _insert(bounds, source.words, *tables, cursors, capacity, bits, SEED):
            return tables
        if room >= limit:
            return None
        del slots, tables
        room = min(_GROWTH * capacity, limit)


def group_parts(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int
) -> tuple[Groups, Parts] | None:
    """The groups of each part in first-seen order, one part after another. See `build`."""
    tables = build(source, wanted, bounds, expected, limit)
    if tables is None:
        return None

    def joined(rows: np.ndarray) -> np.ndarray:
        used = [row[:count] for row, count in zip(rows, tables.filled.tolist(), strict=False)]
        return np.concatenate(used) if used else rows

    groups = Groups(
        joined(tables.keys), joined(tables.first), tables.inverse, joined(tables.counts)
    )
    return groups, Parts(bounds, running_total(tables.filled))


def contains(tables: Tables, source: Source, ceiling: int, invert: bool, out: np.ndarray) -> None:
    """Write whether each key, if not above `ceiling`, is in the one table; or whether it isn't."""
    bits = tables.slots.size.bit_length() - 1
    operands = source.words, tables.slots, tables.keys, out, ceiling, invert, bits, SEED
    _search(split(source.size), *operands)


def _widened(rows: np.ndarray, length: int) -> np.ndarray:
    wider = np.empty((len(rows), length), rows.dtype)
    wider[:, : rows.shape[1]] = rows
    return wider


@jit.helper
def mix(key: Key, seed: Key) -> Key:
    """A hash whose high bits depend on all of the key's. One multiplication leaves patterns."""
    word = (key ^ seed) * np.uint64(0x9E37_79B9_7F4A_7C15)
    return (word ^ word >> np.uint64(32)) * np.uint64(0xD6E8_FEB8_6659_FD93)


@jit.helper
def _home(key: Key, bits: int, seed: Key) -> int:
    return signed(mix(key, seed) >> np.uint64(64 - bits))


@jit.helper
def _probe(slots: Pointer, known: Pointer, key: Key, bits: int, seed: Key) -> int:
    """The slot of `key`, or the empty one where it belongs."""
    slot = _home(key, bits, seed)
    while slots[slot] != 0 and known[slots[slot]] != key:
        slot = (slot + 1) & ((1 << bits) - 1)
    return slot


@jit.helper
def _guess(
    block: Pointer, count: int, slots: Pointer, numbers: Pointer, bits: int, seed: Key
) -> None:
    """Write the number in each key's home slot."""
    for i in range(count):
        numbers[i] = _home(block[i], bits, seed)
    for i in range(count):
        numbers[i] = slots[numbers[i]]


@Kernel
def _insert(
    part: int,
    start: int,
    stop: int,
    source: Pointer,
    all_slots: Pointer,
    all_keys: Pointer,
    first: Pointer,
    inverse: Pointer,
    counts: Pointer,
    filled: Pointer,
    cursors: Pointer,
    capacity: int,
    bits: int,
    seed: Key,
) -> int:
    """Go on from the part's cursor with empty slots. Return whether the table got full."""
    base, at, total = part * capacity, cursors[part], filled[part]
    slots, known = advance(all_slots, part << bits), advance(all_keys, base)
    block, numbers, missed = key_block(), index_block(), index_block()
    for number in range(1, total if at < stop else 0):
        slots[_probe(slots, known, known[number], bits, seed)] = number
    if total == 0:
        read(source, start, 1, known)
        if given(first):
            first[base] = start
        if given(counts):
            counts[base] = 0
        total = 1

    while at < stop and total + BLOCK <= capacity:
        count, misses, old_total = min(BLOCK, stop - at), 0, total
        read(source, at, count, block)
        _guess(block, count, slots, numbers, bits, seed)
        for i in range(count):
            missed[misses] = i
            misses += known[numbers[i]] != block[i]
        for miss in range(misses):
            i = missed[miss]
            slot = _probe(slots, known, block[i], bits, seed)
            if slots[slot] == 0 and block[i] != known[0]:
                slots[slot], known[total] = total, block[i]
                if given(first):
                    first[base + total] = at + i
                total += 1
            numbers[i] = slots[slot]
        if given(inverse):
            for i in range(count):
                inverse[at + i] = numbers[i]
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
    slots: Pointer,
    known: Pointer,
    out: Pointer,
    ceiling: Key,
    invert: int,
    bits: int,
    seed: Key,
) -> int:
    block, numbers, unsure = key_block(), index_block(), index_block()
    for at in range(start, stop, BLOCK):
        count, doubts = min(BLOCK, stop - at), 0
        read(source, at, count, block)
        _guess(block, count, slots, numbers, bits, seed)
        for i in range(count):
            number = numbers[i]
            numbers[i] = found = known[number] == block[i]
            unsure[doubts] = i
            doubts += (number != 0) > found
        for doubt in range(doubts):
            i = unsure[doubt]
            numbers[i] = known[slots[_probe(slots, known, block[i], bits, seed)]] == block[i]
        for i in range(count):
            out[at + i] = (numbers[i] & (block[i] <= ceiling)) ^ invert
    return 0
