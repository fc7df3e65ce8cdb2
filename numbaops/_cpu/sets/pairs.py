"""Looks up complex numbers, whose two keys are too wide for a table, by bisection."""

import numpy as np

from numbaops._cpu.compile.native import fetch
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.pointers.source import BLOCK, Source, index_block, key_block, read


def contains(
    pairs: np.ndarray, source: Source, ceiling: int, invert: bool, out: np.ndarray
) -> None:
    """Write whether each pair of keys is among the ascending `pairs`; or whether it isn't.

    One whose first key is above `ceiling` never is.
    """
    length = pairs.size // 2
    bounds = split(out.size, weight=length.bit_length())
    _bisect(bounds, source.words, pairs, out, ceiling, invert, length)


@Kernel
def _bisect(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    pairs: Pointer,
    out: Pointer,
    ceiling: Key,
    invert: int,
    length: int,
) -> int:
    block, places = key_block(), index_block()
    for at in range(start, stop, BLOCK // 2):
        count, left = min(BLOCK // 2, stop - at), length
        read(source, 2 * at, 2 * count, block)
        for i in range(count):
            places[i] = 0
        # Step by step across the block, so that no load waits for the one before it.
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
            out[at + i] = (is_equal & (major <= ceiling)) ^ invert
    return 0
