"""Groups of equal rows, in lexicographic order.

A row that packs into one word is a key like any other. Longer rows are sorted a word at a time,
after their fingerprints have set the repeats aside.
"""

import numpy as np

from numbaops._core import keys
from numbaops._core.factors import Wanted
from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, put
from numbaops._cpu.factorize import cardinality, dispatch, row_packing, runs
from numbaops._cpu.factorize.groups import Groups, for_merge, merge, new_codes
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Kernel,
    Key,
    Pointer,
    running_total,
    split,
)
from numbaops._cpu.sorting import radix, stable

# Setting repeats aside pays once the average row occurs this often.
_REPEATS = 2
# Telling so few repeats from none takes a larger sample than usual.
_SURVEY_EFFORT = 3
# Tied rows are prefetched this many places ahead, which hides the latency of memory.
_AHEAD = 16


def group(
    rows: np.ndarray, wanted: Wanted, equal_nan: bool = False, *, distinct: bool = False
) -> Groups:
    """The groups, always with `first`, of the items of `rows`.

    NaNs sort last in their column. Unless `equal_nan`, an item that holds one equals no other.
    With `distinct`, few items are known to repeat, and none are set aside.
    """
    wanted = wanted._replace(first=True)
    packed, any_nan = row_packing.pack(rows)
    if equal_nan or not any_nan:
        return _group_packed(packed, wanted, distinct)
    found = _group_packed(packed, Wanted(first=True, codes=True, counts=True))
    del packed
    order, marks = _line_up(found)
    marks |= np.repeat(holds_nan(take(rows, found.first)), found.counts)
    del found
    return _from_line_up(order, marks, wanted)


def are_mostly_distinct(fingerprints: Source) -> bool:
    """Whether too few repeat to be worth setting aside."""
    return cardinality.survey(fingerprints, _SURVEY_EFFORT).distinct * _REPEATS > fingerprints.size


def holds_nan(rows: np.ndarray) -> np.ndarray:
    """Per item of `rows`, whether it holds a NaN or NaT."""
    # Testing a signalling bfloat16 NaN raises the flag.
    with np.errstate(invalid="ignore"):
        return np.isnan(rows).any(axis=tuple(range(1, rows.ndim)))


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


def _group_packed(packed: np.ndarray, wanted: Wanted, distinct: bool = False) -> Groups:
    if packed.shape[1] == 1:
        return dispatch.group(Source(packed), wanted)
    return (None if distinct else _by_fingerprint(packed, wanted)) or _by_sort(packed, wanted)


def _by_fingerprint(packed: np.ndarray, wanted: Wanted) -> Groups | None:
    """Sort one row of each kind. None if few rows repeat, or two kinds share a fingerprint."""
    count, words = packed.shape
    if count <= dispatch.SURVEY_ABOVE:
        return None
    source = Source(row_packing.fingerprints(packed))
    if are_mostly_distinct(source):
        return None
    found = dispatch.group(source, wanted._replace(codes=True))
    leaders = take(packed, found.first)
    if _differ_from_leaders(split(count, weight=words), packed, leaders, found.codes, words):
        return None
    if not wanted.codes:
        found = found._replace(codes=NO_INDICES)
    return merge(found, _by_sort(leaders, for_merge(wanted)))


def _by_sort(packed: np.ndarray, wanted: Wanted) -> Groups:
    count, words = packed.shape
    leading, order = stable.sort_keys(Source(packed[:, 0]), ordered=True)
    marks = np.ones(count, np.uint8)
    np.not_equal(leading[1:], leading[:-1], out=marks[1:].view(bool))
    del leading
    if marks.all():
        codes = new_codes(wanted, count)
        if wanted.codes:
            _scatter(split(count), np.arange(count, dtype=np.int64), order, codes)
        return Groups(NO_KEYS, order, codes, np.ones(count * wanted.counts, np.int64))
    edges = np.append(runs.find(Source(marks), Wanted(first=True), runs.MARKS).first, count)
    tasks = radix.share_out(edges, split(count, weight=words))
    scratch, shares = radix.share_scratch(np.diff(edges), tasks, ordered=True)
    bounds = edges[tasks].tolist()
    del edges
    depths = np.zeros(count, np.int64)
    _break_ties(bounds, packed, order, marks, depths, scratch, shares, words, radix.address())
    del scratch, depths
    return _from_line_up(order, marks, wanted)


def _line_up(groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The elements' positions group by group, and 1 at each group's start."""
    size, edges = groups.codes.size, running_total(groups.counts)
    order, marks = np.empty(size, np.int64), np.zeros(size, np.uint8)
    _deal((0, size), groups.codes, edges.copy(), order)
    marks[edges[:-1]] = 1
    return order, marks


def _from_line_up(order: np.ndarray, marks: np.ndarray, wanted: Wanted) -> Groups:
    found = runs.find(Source(marks), wanted._replace(first=True), runs.MARKS)
    codes = new_codes(wanted, order.size)
    if wanted.codes:
        _scatter(split(order.size), found.codes, order, codes)
    return Groups(found.keys, take(order, found.first), codes, found.counts)


@Kernel
def _differ_from_leaders(
    chunk: int,
    start: int,
    stop: int,
    packed: Pointer,
    leaders: Pointer,
    codes: Pointer,
    words: int,
) -> int:
    difference = np.uint64(0)
    for row in range(start, stop):
        leader = advance(leaders, codes[row] * words)
        for i in range(words):
            difference |= packed[row * words + i] ^ leader[i]
    return int(difference != np.uint64(0))


@Kernel
def _deal(
    chunk: int, start: int, stop: int, codes: Pointer, cursors: Pointer, order: Pointer
) -> int:
    for i in range(start, stop):
        order[cursors[codes[i]]] = i
        cursors[codes[i]] += 1
    return 0


@Kernel
def _scatter(
    chunk: int, start: int, stop: int, numbers: Pointer, order: Pointer, out: Pointer
) -> int:
    for i in range(start, stop):
        put(out, order[i], numbers[i])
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
    sorter: int,
) -> int:
    """Sort each marked stretch by its next word, and mark where that changes, until none is left.

    `depths` holds, at a stretch's start, the last word that its rows are known to share.
    """
    column, at = advance(scratch, shares[task]), start
    while at < stop:
        count, depth, members = 1, depths[at], advance(order, at)
        while at + count < stop and not marks[at + count]:
            count += 1
        for ahead in range(at + _AHEAD, min(at + _AHEAD + min(count, _AHEAD), stop)):
            prefetch(address_of(advance(packed, order[ahead] * words + 1)))
        varies = False
        while count > 1 and depth + 1 < words and not varies:
            depth += 1
            for i in range(count):
                column[i] = packed[members[i] * words + depth]
                varies |= column[i] != column[0]
        if not varies:
            at += count
            continue
        moves = advance(column, count)
        radix.sort(sorter, column, count, moves, advance(moves, count))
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
