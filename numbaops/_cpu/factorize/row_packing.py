"""Rows of keys, packed into as few words as the columns' ranges allow."""

import numpy as np

from numbaops._core import keys
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, LARGEST_KEY, Source, key_block, read, write
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# Rows with more keys are packed at full width: a range per column would take too much memory.
_MEASURED_WIDTH = 64


def pack(rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each row as words that order and compare as it does, and whether any row has a NaN."""
    source, count = Source(rows), len(rows)
    width = source.size // count
    if not width:
        return np.zeros((count, 1), np.uint64), False
    bounds = split(count, weight=width)
    if width <= _MEASURED_WIDTH:
        lows = np.full((len(bounds) - 1, width), LARGEST_KEY, np.uint64)
        highs = np.zeros_like(lows)
        _measure_columns(bounds, source.words, lows, highs, width)
        low = lows.min(axis=0)
        shifts, ends = _fields([span.bit_length() for span in (highs.max(axis=0) - low).tolist()])
    else:
        bits = 8 * keys.key_dtype(rows.dtype).itemsize
        low = np.zeros(width, np.uint64)
        shifts, ends = (
            np.tile(part, width * bits // 64 + 1)[:width] for part in _fields([bits] * (64 // bits))
        )
        ends[-1] = 1
    packed = np.empty((count, np.count_nonzero(ends)), np.uint64)
    sizes = width, packed.shape[1], keys.ceiling(rows.dtype)
    return packed, bool(_pack(bounds, source.words, low, shifts, ends, packed, *sizes))


def fingerprints(packed: np.ndarray) -> np.ndarray:
    """A hash of each row of words."""
    count, words = packed.shape
    hashes = np.empty(count, np.uint64)
    _fingerprint(split(count, weight=words), packed, hashes, words, hashing.SEED)
    return hashes


def _fields(lengths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For fields of these lengths in bits, each one's shift, and whether it ends its word."""
    words: list[list[int]] = [[]]
    for bits in lengths:
        if sum(words[-1]) + bits > 64:
            words.append([])
        words[-1].append(bits)
    # Only a field of no bits can have 64 below it, and any shift will do for that.
    shifts = [sum(word[after:]) % 64 for word in words for after in range(1, len(word) + 1)]
    ends = [field == len(word) - 1 for word in words for field in range(len(word))]
    return np.array(shifts, np.uint8), np.array(ends, np.uint8)


@Kernel
def _measure_columns(
    chunk: int, start: int, stop: int, source: Pointer, lows: Pointer, highs: Pointer, width: int
) -> int:
    # Whole rows at a time, so that a place in the block is always in the same column.
    block, low, high, step = key_block(), key_block(), key_block(), BLOCK // width * width
    for i in range(step):
        low[i], high[i] = ~np.uint64(0), 0
    for at in range(start * width, stop * width, step):
        count = min(step, stop * width - at)
        read(source, at, count, block)
        for i in range(count):
            low[i], high[i] = min(low[i], block[i]), max(high[i], block[i])
    for i in range(min(step, (stop - start) * width)):
        column = chunk * width + i % width
        lows[column], highs[column] = min(lows[column], low[i]), max(highs[column], high[i])
    return 0


@Kernel
def _pack(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    lows: Pointer,
    shifts: Pointer,
    ends: Pointer,
    packed: Pointer,
    width: int,
    words: int,
    ceiling: Key,
) -> int:
    block, word, position, column, nans = key_block(), np.uint64(0), start * words, 0, 0
    for at in range(start * width, stop * width, BLOCK):
        count = min(BLOCK, stop * width - at)
        read(source, at, count, block)
        for i in range(count):
            nans += block[i] > ceiling
        if words == width:
            write(block, count, packed, at)
            continue
        for i in range(count):
            packed[position] = word = word | (block[i] - lows[column]) << np.uint64(shifts[column])
            position += signed(ends[column])
            word &= np.uint64(ends[column]) - np.uint64(1)
            column = 0 if column + 1 == width else column + 1
    return int(nans > 0)


@Kernel
def _fingerprint(
    chunk: int, start: int, stop: int, packed: Pointer, hashes: Pointer, words: int, seed: Key
) -> int:
    for row in range(start, stop):
        state = seed
        for i in range(row * words, (row + 1) * words):
            state = hashing.mix(packed[i], state ^ state >> np.uint64(32))
        hashes[row] = state
    return 0
