"""Looks up complex numbers, whose two keys are too wide for a table, by bisection."""

import numpy as np

from numbaops._cpu.compile.pointer_intrinsics import fetch
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split


def look_up(
    pairs: np.ndarray, positions: np.ndarray, source: Source, ceiling: int, out: np.ndarray
) -> None:
    """For each pair of keys, write the entry of `positions` after its place among sorted `pairs`.

    One that is absent, or whose first key is above `ceiling`, gets the first entry.
    """
    length = pairs.size // 2
    bounds = split(out.size, weight=length.bit_length())
    _bisect(bounds, source.words, pairs, positions, out, ceiling, length)


@Kernel
def _bisect(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    pairs: Pointer,
    positions: Pointer,
    out: Pointer,
    ceiling: Key,
    length: int,
) -> int:
    block, places = key_block(), index_block()
    for at in range(start, stop, BLOCK // 2):
        count, left = min(BLOCK // 2, stop - at), length
        read(source, 2 * at, 2 * count, block)
        for i in range(count):
            places[i] = 0
        # All searches of the block take each step together, so that their loads overlap.
        while left > 1:
            step = left >> 1 << 1
            for i in range(count):
                major, minor = fetch(pairs, places[i] + step), fetch(pairs, places[i] + step + 1)
                is_tied = (major == block[2 * i]) & (minor <= block[2 * i + 1])
                places[i] += step * ((major < block[2 * i]) | is_tied)
            left -= left >> 1
        for i in range(count):
            major, minor = fetch(pairs, places[i]), fetch(pairs, places[i] + 1)
            is_equal = (major == block[2 * i]) & (minor == block[2 * i + 1])
            out[at + i] = fetch(positions, ((places[i] >> 1) + 1) * (is_equal & (major <= ceiling)))
    return 0
