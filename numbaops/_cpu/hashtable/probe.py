"""Searches a hash table for each key of a source."""

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    address_of,
    advance,
    as_halves,
    fetch,
    lowest_bit,
    matches,
)
from numbaops._cpu.hashtable.table import (
    AHEAD,
    LANES,
    NUMBERS,
    OVERFLOWED,
    STATE,
    HashTable,
    find_homes,
    home_block,
    next_line,
)
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read, write
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, given, signed, split


def look_up(
    table: HashTable, source: Source, ceiling: int, out: np.ndarray, invert: bool = False
) -> None:
    """Write each key's first position, or -1 if it is absent or above `ceiling`.

    If `out` is uint8, write only whether the key was found or, with `invert`, whether it wasn't.
    """
    scalars = ceiling, table.lines.size // LINE_KEYS, table.seed, out.dtype == np.uint8, invert
    _probe(split(source.size), source.words, table.lines, table.positions, out, *scalars)


@jit.helper
def _search(
    lines: Pointer,
    length: int,
    homes: Pointer,
    keys: Pointer,
    count: int,
    found: Pointer,
    numbered: bool,
) -> None:
    """Write each key's number or -1; or, unless `numbered`, the bit of its lane or zero."""
    for i in range(count):
        prefetch(address_of(advance(lines, homes[i + AHEAD])))
        line = advance(lines, homes[i])
        # Overflow is rare and a match is unpredictable, so only overflow decides a branch.
        while True:
            lanes = (matches(line, keys[i]) | OVERFLOWED) & signed(as_halves(line)[STATE])
            if lanes != OVERFLOWED:
                break
            line = next_line(lines, line, length)
        if numbered:
            # A miss reads a number too, and then sets all of its bits.
            number = signed(as_halves(line)[NUMBERS + lowest_bit(lanes | 1 << LANES)])
            lanes = number | (lanes - 1) >> 63
        found[i] = lanes


@Kernel
def _probe(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    lines: Pointer,
    positions: Pointer,
    out: Pointer,
    ceiling: Key,
    length: int,
    seed: Key,
    only_presence: int,
    invert: int,
) -> int:
    block, homes, found = key_block(), home_block(), index_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        if only_presence:
            _search(lines, length, homes, block, count, found, False)
            for i in range(count):
                out[at + i] = ((found[i] != 0) & (block[i] <= ceiling)) ^ invert
            continue
        _search(lines, length, homes, block, count, found, True)
        for i in range(count):
            found[i] |= -signed(block[i] > ceiling)
        if given(positions):
            for i in range(count):
                found[i] = fetch(positions, found[i] + 1)
        write(found, count, out, at)
    return 0
