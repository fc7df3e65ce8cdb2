"""The order of a table's rows: sort by the first column, and then only the ties by the next."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import cardinality, direct_table, dispatch, ties
from numbaops._cpu.factorize.groups import Groups
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Source,
    key_block,
    keys_of,
    read,
)
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split

_Field = tuple[Source, direct_table.Range]


def order_of_rows(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The stable order of 1-d columns of one length, of which the first is most significant."""
    size, (leading, *others) = columns[0].size, _real_columns(columns)
    if size > dispatch.SAMPLE_ABOVE and (found := _runs_if_sorted(Source(leading))):
        levels, order = _packed(others), np.arange(size)
        marks = np.zeros(size + 1, np.uint8)
        marks[found.first] = marks[-1] = 1
    else:
        levels = _packed([leading, *others] if size else [])
        if (column := next(levels, None)) is None:
            return np.arange(size)
        order, marks = ties.sort_column(column)
    while not marks.all() and (column := next(levels, None)) is not None:
        ties.break_ties(order, marks, column[:, None])
    return order


def _runs_if_sorted(source: Source) -> Groups | None:
    return dispatch.try_runs(source, Wanted(first=True), cardinality.estimate_from_sample(source))


def _real_columns(columns: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for column in columns:
        yield from (
            keys_of(Source(column)).reshape(-1, 2).T if column.dtype.kind == "c" else [column]
        )


def _packed(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Fewer columns with the same order: neighbours share a word if their ranges fit in it."""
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
