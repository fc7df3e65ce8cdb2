"""Groups of equal rows, in lexicographic order.

A row that packs into one word is a key like any other. Longer rows are sorted a word at a time,
after repeats have been removed by hashing.
"""

import numpy as np

from numbaops._core import keys
from numbaops._core.factors import Wanted
from numbaops._cpu.compile.pointer_intrinsics import advance, put
from numbaops._cpu.factorize import cardinality, dispatch, row_packing, runs, ties
from numbaops._cpu.factorize.groups import Groups, for_merge, merge, new_codes
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Kernel,
    Key,
    Pointer,
    split,
)
from numbaops._cpu.sorting import counting

# Removing repeats first pays once the average row occurs this often.
_REPEATS = 2
# Detecting so few repeats takes a larger sample than usual.
_SAMPLE_EFFORT = 3


def group(
    rows: np.ndarray, wanted: Wanted, equal_nan: bool = False, *, distinct: bool = False
) -> Groups:
    """The groups, always with `first`, of the items of `rows`.

    NaNs sort last in their column. Unless `equal_nan`, an item that holds one equals no other.
    With `distinct`, the caller knows that few items repeat, so they are sorted at once.
    """
    wanted = wanted._replace(first=True)
    packed, any_nan = row_packing.pack(rows)
    if equal_nan or not any_nan:
        return _group_packed(packed, wanted, distinct)
    found = _group_packed(packed, Wanted(first=True, codes=True, counts=True))
    del packed
    order, edges = counting.sort_by_code(Source(found.codes.view(np.uint64)), 0, found.first.size)
    marks = np.repeat(holds_nan(take(rows, found.first)), found.counts).view(np.uint8)
    marks[edges[:-1]] = 1
    del found, edges
    return _from_marks(order, marks, wanted)


def are_mostly_distinct(fingerprints: Source) -> bool:
    """Whether too few repeat to be worth removing before a sort."""
    return (
        cardinality.estimate_from_sample(fingerprints, _SAMPLE_EFFORT).distinct * _REPEATS
        > fingerprints.size
    )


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
    if count <= dispatch.SAMPLE_ABOVE:
        return None
    source = Source(row_packing.fingerprints(packed))
    if are_mostly_distinct(source):
        return None
    found = dispatch.group(source, wanted._replace(codes=True))
    examples = take(packed, found.first)
    if _differ_from_examples(split(count, weight=words), packed, examples, found.codes, words):
        return None
    if not wanted.codes:
        found = found._replace(codes=NO_INDICES)
    return merge(found, _by_sort(examples, for_merge(wanted)))


def _by_sort(packed: np.ndarray, wanted: Wanted) -> Groups:
    order, marks = ties.sort_column(packed[:, 0])
    if not marks.all():
        ties.break_ties(order, marks, packed, first=1)
    return _from_marks(order, marks[:-1], wanted)


def _from_marks(order: np.ndarray, marks: np.ndarray, wanted: Wanted) -> Groups:
    """The groups, given the rows group by group and a mark at each group's start."""
    if marks.all():
        numbers = np.arange(order.size * wanted.codes)
        found = Groups(NO_KEYS, order, numbers, np.ones(order.size * wanted.counts, np.int64))
    else:
        found = runs.find(Source(marks), wanted._replace(first=True), runs.MARKS)
        found = found._replace(first=take(order, found.first))
    codes = new_codes(wanted, order.size)
    if wanted.codes:
        _scatter(split(order.size), found.codes, order, codes)
    return found._replace(codes=codes)


@Kernel
def _differ_from_examples(
    chunk: int,
    start: int,
    stop: int,
    packed: Pointer,
    examples: Pointer,
    codes: Pointer,
    words: int,
) -> int:
    difference = np.uint64(0)
    for row in range(start, stop):
        example = advance(examples, codes[row] * words)
        for i in range(words):
            difference |= packed[row * words + i] ^ example[i]
    return int(difference != np.uint64(0))


@Kernel
def _scatter(
    chunk: int, start: int, stop: int, numbers: Pointer, order: Pointer, out: Pointer
) -> int:
    for i in range(start, stop):
        put(out, order[i], numbers[i])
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
