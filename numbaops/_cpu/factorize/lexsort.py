"""The order of a table's rows: sort by the first column, and then only the ties by the next."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, advance, count_below, fetch
from numbaops._cpu.factorize import cardinality, direct_table, dispatch, runs, segmented_sort
from numbaops._cpu.factorize.groups import Groups
from numbaops._cpu.pointers.gather import differences, take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Scattered,
    Source,
    index_block,
    key_block,
    keys_of,
    read,
    read_at,
)
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.sorting import radix, stable

# Up to this many keys, comparing every pair in vectors beats a sort's mispredicted branches.
_FEW = 48

_Field = tuple[Source, direct_table.Range]


def order_of_rows(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The stable order of 1-d columns of one length, of which the first weighs most."""
    size, (leading, *others) = columns[0].size, _real(columns)
    # Each stretch of rows that tie so far starts at a mark, and so does the end.
    marks = np.zeros(size + 1, bool)
    marks[0] = marks[-1] = True
    if size > dispatch.SURVEY_ABOVE and (found := _runs_if_sorted(Source(leading))):
        levels, order = _packed(others), np.arange(size)
        marks[found.first] = True
    else:
        levels = _packed([leading, *others] if size else [])
        if (column := next(levels, None)) is None:
            return np.arange(size)
        keys, order = stable.sort_keys(Source(column), ordered=True)
        differences(np.not_equal, keys, marks[1:-1])
        del keys
    while not marks.all() and (column := next(levels, None)) is not None:
        _break_ties(column, order, marks)
    return order


def _runs_if_sorted(source: Source) -> Groups | None:
    return dispatch.by_runs(source, Wanted(first=True), cardinality.survey(source))


def _real(columns: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for column in columns:
        yield from (
            keys_of(Source(column)).reshape(-1, 2).T if column.dtype.kind == "c" else [column]
        )


def _packed(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Columns that order alike, but are fewer: neighbours share a word if their ranges fit."""
    fields: list[_Field] = []
    span = 1
    for column in columns:
        source = Source(column)
        within = direct_table.range_of(source)
        if span * within.span > 1 << 64:
            yield _joined(fields)
            fields, span = [], 1
        if within.span > 1:
            fields.append((source, within))
            span *= within.span
    if fields:
        yield _joined(fields)


def _joined(fields: Sequence[_Field]) -> np.ndarray:
    (first, _), *others = fields
    if not others:
        return first.array
    words = np.zeros(first.size, np.uint64)
    for source, within in fields:
        _append(split(source.size), source.words, words, *within)
    return words


def _break_ties(column: np.ndarray, order: np.ndarray, marks: np.ndarray) -> None:
    """Sort `order` by `column` from each mark to the next, and mark where that changes."""
    flags, scattered = marks.view(np.uint8), Scattered(column, column.dtype)
    edges = runs.find(Source(flags), Wanted(first=True), runs.MARKS).first
    shares, long = segmented_sort.share_out(edges, ordered=True)
    _sort_ties(*shares, scattered.words, order, flags, radix.address())
    for k in long:
        start, stop = edges[k : k + 2]
        keys, moves = stable.sort_keys(Source(take(column, order[start:stop])), ordered=True)
        order[start:stop] = take(order[start:stop], moves)
        differences(np.not_equal, keys, marks[start + 1 : stop])


@Kernel
def _append(
    chunk: int, start: int, stop: int, source: Pointer, words: Pointer, low: Key, span: Key
) -> int:
    block = key_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for i in range(count):
            words[at + i] = words[at + i] * span + (block[i] - low)
    return 0


@jit.helper
def _sort_few(keys: Pointer, size: int, members: Pointer, marks: Pointer) -> None:
    """Each member moves to the count of the keys below its own, or past the equal ones there."""
    ranks, taken, before = index_block(), index_block(), index_block()
    for i in range(LINE_KEYS):
        keys[size + i] = ~np.uint64(0)
    for i in range(size):
        below = 0
        for line in range(0, size, LINE_KEYS):
            below += count_below(advance(keys, line), keys[i])
        ranks[i], taken[i], before[i] = below, 0, members[i]
    for i in range(size):
        rank = ranks[i]
        members[rank + taken[rank]], marks[rank] = before[i], 1
        taken[rank] += 1


@Kernel
def _sort_ties(
    task: int,
    start: int,
    stop: int,
    edges: Pointer,
    sizes: Pointer,
    scratch: Pointer,
    starts: Pointer,
    column: Pointer,
    order: Pointer,
    marks: Pointer,
    sorter: int,
) -> int:
    # Keys are fetched a block at a time, across stretches, so that their cache misses overlap.
    block, few, low, high = key_block(), key_block(), 0, 0
    for stretch in range(start, stop):
        at, size = edges[stretch], sizes[stretch]
        if size < 2:
            continue
        keys = few if size <= _FEW else advance(scratch, starts[task])
        for i in range(size):
            if at + i >= high:
                low, high = at + i, min(at + i + BLOCK, edges[stop])
                read_at(column, advance(order, low), high - low, block)
            keys[i] = block[at + i - low]
        members, moves = advance(order, at), advance(keys, size)
        if size <= _FEW:
            _sort_few(keys, size, members, advance(marks, at))
            continue
        radix.sort(sorter, keys, size, moves, advance(moves, size))
        for i in range(size):
            moves[i] = fetch(members, moves[i])
        for i in range(size):
            members[i] = moves[i]
        for i in range(1, size):
            marks[at + i] = keys[i] != keys[i - 1]
    return 0
