"""Groups of equal rows, in lexicographic order.

Each row's keys are packed into as few words as the columns' ranges allow. One word is a key like
any other. Longer rows are sorted a word at a time, after hashing has set aside most repeats.
"""

from itertools import pairwise

import numpy as np

from numbaops._core import keys
from numbaops._cpu.sets import choice, hashing, runs, sampling, sorting
from numbaops._cpu.sets.groups import NO_INDICES, Groups, Parts, Wanted, merge, running_total, take
from numbaops._cpu.sets.launch import Kernel, Key, Pointer, signed, split
from numbaops._cpu.sets.native import advance
from numbaops._cpu.sets.source import BLOCK, LARGEST_KEY, Source, key_block, read

# Rows with more keys are packed at full width: a range per column would take too much memory.
_MEASURED_WIDTH = 64


def group(rows: np.ndarray, wanted: Wanted) -> Groups:
    """The groups, always with `first`, of the items of `rows`. NaNs are equal here."""
    wanted = wanted._replace(first=True)
    packed = _packed(rows)
    if packed.shape[1] == 1:
        return choice.group(Source(packed), wanted)
    if hashed := _by_hash(packed, wanted):
        fine, parts = hashed
        fine = fine if wanted.inverse else fine._replace(inverse=NO_INDICES)
        return merge(fine, _by_sort(packed.take(fine.first, axis=0), wanted.of_merge()), parts)
    return _by_sort(packed, wanted)


def set_apart(groups: Groups, chosen: np.ndarray, wanted: Wanted) -> Groups:
    """`groups`, with one for each element of those `chosen`. It needs the inverse and counts."""
    order, marks, _ = _line_up(groups)
    marks |= np.repeat(chosen, groups.counts)
    return _from_line_up(order, marks, wanted)


def find_runs(rows: np.ndarray, wanted: Wanted) -> Groups:
    """The runs of equal neighbours among the items of `rows`. One with a NaN equals no other."""
    source, marks = Source(rows), np.zeros(len(rows), np.uint8)
    width = source.size // len(rows)
    if width:
        bounds = split(len(rows) - 1, weight=width)
        # The second key of a complex number passes the ceiling only if the first does.
        _mark_changes(bounds, source.words, marks, width, keys.ceiling(rows.dtype))
    marks[0] = 1
    return runs.find(Source(marks), wanted, runs.MARKS)


def _packed(rows: np.ndarray) -> np.ndarray:
    """A row of words per item of `rows`, which orders and compares as the item does."""
    source, count = Source(rows), len(rows)
    width = source.size // count
    if not width:
        return np.zeros((count, 1), np.uint64)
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
    _pack(bounds, source.words, low, shifts, ends, packed, width, packed.shape[1])
    return packed


def _fields(lengths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Per field of so many bits, its shift within its word, and whether it is that word's last."""
    shifts: list[int] = []
    ends, free = [0] * len(lengths), 64
    for field, bits in enumerate(lengths):
        if bits > free:
            ends[field - 1], free = 1, 64
        free -= bits
        shifts.append(free % 64)
    ends[-1] = 1
    return np.array(shifts, np.uint8), np.array(ends, np.uint8)


def _by_hash(packed: np.ndarray, wanted: Wanted) -> tuple[Groups, Parts] | None:
    """The groups of each part of the rows, unless they are many or two share a fingerprint."""
    count, words = packed.shape
    if count <= choice.SURVEY_ABOVE:
        return None
    source = Source(fingerprints(packed))
    hashed = choice.by_hash(source, wanted._replace(inverse=True), sampling.survey(source))
    if hashed is None:
        return None
    fine, parts = hashed
    collided = _differ_from_first(
        parts.bounds, packed, fine.first, fine.inverse, parts.bases, words
    )
    return None if collided else hashed


def fingerprints(packed: np.ndarray) -> np.ndarray:
    """A hash of each row of words."""
    count, words = packed.shape
    hashes = np.empty(count, np.uint64)
    _fingerprint(split(count, weight=words), packed, hashes, words, hashing.SEED)
    return hashes


def _by_sort(packed: np.ndarray, wanted: Wanted) -> Groups:
    count, words = packed.shape
    leading = choice.group(Source(packed[:, 0]), Wanted(inverse=True, counts=True))
    order, marks, edges = _line_up(leading)
    sizes = leading.counts
    del leading
    tasks = list(dict.fromkeys(np.searchsorted(edges, split(count, weight=words)).tolist()))
    largest = [int(sizes[start:stop].max()) for start, stop in pairwise(tasks)]
    shares = running_total(np.array([2 * n + sorting.scratch_words(n) for n in largest]))
    scratch, depths = np.empty(shares[-1], np.uint64), np.ones(count, np.int64)
    _break_ties(edges[tasks].tolist(), packed, order, marks, depths, scratch, shares, words)
    del scratch, depths
    return _from_line_up(order, marks, wanted)


def _line_up(groups: Groups) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The elements' positions group by group; 1 at each group's start; and the groups' edges."""
    size, edges = groups.inverse.size, running_total(groups.counts)
    order, marks = np.empty(size, np.int64), np.zeros(size, np.uint8)
    _deal((0, size), groups.inverse, edges.copy(), order)
    marks[edges[:-1]] = 1
    return order, marks, edges


def _from_line_up(order: np.ndarray, marks: np.ndarray, wanted: Wanted) -> Groups:
    found = runs.find(Source(marks), wanted._replace(first=True), runs.MARKS)
    inverse = wanted.new_inverse(order.size)
    if wanted.inverse:
        _scatter(split(order.size), found.inverse, order, inverse)
    return Groups(found.keys, take(order, found.first), inverse, found.counts)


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
) -> int:
    block, word, position, column = key_block(), np.uint64(0), start * words, 0
    for at in range(start * width, stop * width, BLOCK):
        count = min(BLOCK, stop * width - at)
        read(source, at, count, block)
        for i in range(count):
            packed[position] = word = word | (block[i] - lows[column]) << np.uint64(shifts[column])
            position += signed(ends[column])
            word &= np.uint64(ends[column]) - np.uint64(1)
            column = 0 if column + 1 == width else column + 1
    return 0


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


@Kernel
def _differ_from_first(
    part: int,
    start: int,
    stop: int,
    packed: Pointer,
    first: Pointer,
    inverse: Pointer,
    bases: Pointer,
    words: int,
) -> int:
    difference = np.uint64(0)
    for row in range(start, stop):
        leader = first[bases[part] + inverse[row]]
        for i in range(words):
            difference |= packed[row * words + i] ^ packed[leader * words + i]
    return int(difference != np.uint64(0))


@Kernel
def _deal(
    chunk: int, start: int, stop: int, inverse: Pointer, cursors: Pointer, order: Pointer
) -> int:
    for i in range(start, stop):
        order[cursors[inverse[i]]] = i
        cursors[inverse[i]] += 1
    return 0


@Kernel
def _scatter(
    chunk: int, start: int, stop: int, numbers: Pointer, order: Pointer, out: Pointer
) -> int:
    for i in range(start, stop):
        out[order[i]] = numbers[i]
    return 0


@Kernel
def _break_ties(
    task: int,
    start: int,
    stop: int,
    packed: Pointer,
    order: Pointer,
    marks: Pointer,
    depths: Pointer,
    scratch: Pointer,
    shares: Pointer,
    words: int,
) -> int:
    """Sort each marked stretch by its next word, and mark where that changes, until none is left.

    `depths` holds, at a stretch's start, how many words its rows are known to share.
    """
    column, at = advance(scratch, shares[task]), start
    while at < stop:
        count, depth, members = 1, depths[at], advance(order, at)
        while at + count < stop and not marks[at + count]:
            count += 1
        varies = False
        while count > 1 and depth < words and not varies:
            for i in range(count):
                column[i] = packed[members[i] * words + depth]
                varies |= column[i] != column[0]
            depth += 1
        if not varies:
            at += count
            continue
        moves = advance(column, count)
        sorting.stable_order(column, count, moves, advance(moves, count))
        for i in range(count):
            marks[at + i] = (i == 0) | (column[i] != column[max(i - 1, 0)])
            moves[i], depths[at + i] = members[moves[i]], depth
        for i in range(count):
            members[i] = moves[i]
    return 0


@Kernel
def _mark_changes(
    chunk: int, start: int, stop: int, source: Pointer, marks: Pointer, width: int, ceiling: Key
) -> int:
    before, after, row, column = key_block(), key_block(), start + 1, 0
    for at in range(start * width, stop * width, BLOCK):
        count = min(BLOCK, stop * width - at)
        read(source, at, count, before)
        read(source, at + width, count, after)
        for i in range(count):
            marks[row] |= (before[i] != after[i]) | (after[i] > ceiling)
            column += 1
            row, column = (row + 1, 0) if column == width else (row, column)
    return 0
