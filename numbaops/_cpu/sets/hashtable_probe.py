"""The hash table of `grouping.hashing`, searched for where each key first occurred."""

import numpy as np

from numbaops._core.factors import Wanted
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
from numbaops._cpu.factorize import by_hash
from numbaops._cpu.factorize.by_hash import (
    AHEAD,
    LANES,
    MAX_NUMBERED,
    NUMBERS,
    OVERFLOWED,
    STATE,
    find_homes,
    line_block,
    next_line,
)
from numbaops._cpu.pointers import hashing as mixing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read, write
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Key, Pointer, given, signed, split
from numbaops._cpu.sets import hashtable_parallel_build


def build(source: Source, expected: int) -> tuple[by_hash.KeySet, np.ndarray]:
    """A table of about `expected` distinct keys; and -1, followed by each one's first position.

    The latter is empty if their numbers are their positions.
    """
    if keys := hashtable_parallel_build.build(source, expected):
        return keys, NO_INDICES
    limit = min(source.size, MAX_NUMBERED)
    tables = by_hash.build(source, Wanted(first=True), (0, source.size), expected, limit)
    if tables is None:
        raise ValueError(f"a table can't hold more than {MAX_NUMBERED} distinct keys")
    (count,) = tables.filled
    positions = NO_INDICES if count == source.size else np.append(-1, tables.first[0, :count])
    return by_hash.KeySet(tables.lines, mixing.SEED), positions


def look_up(
    keys: by_hash.KeySet, positions: np.ndarray, source: Source, ceiling: int, out: np.ndarray
) -> None:
    """Write each key's position, or -1 if it is absent or above `ceiling`."""
    scalars = ceiling, keys.lines.size // LINE_KEYS, keys.seed
    _look_up(split(source.size), source.words, keys.lines, positions, out, *scalars)


@Kernel
def _look_up(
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
) -> int:
    block, homes, found = key_block(), line_block(), index_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        find_homes(block, count, homes, lines, length, seed)
        for i in range(count):
            prefetch(address_of(advance(lines, homes[i + AHEAD])))
            line = advance(lines, homes[i])
            while True:
                lanes = (matches(line, block[i]) | OVERFLOWED) & signed(as_halves(line)[STATE])
                if lanes != OVERFLOWED:
                    break
                line = next_line(lines, line, length)
            # A match may be a toss-up, so a miss reads a number too, and has all its bits set.
            number = signed(as_halves(line)[NUMBERS + lowest_bit(lanes | 1 << LANES)])
            found[i] = number | (lanes - 1) >> 63
        for i in range(count):
            found[i] |= -signed(block[i] > ceiling)
        if given(positions):
            for i in range(count):
                found[i] = fetch(positions, found[i] + 1)
        write(found, count, out, at)
    return 0
