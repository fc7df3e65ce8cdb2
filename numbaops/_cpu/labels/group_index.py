"""The members of each group, listed one group after another."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._core.group_codes import Coded
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import CACHE_LINE, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.factorize import direct_table, runs
from numbaops._cpu.pointers.gather import take_flat
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    given,
    split,
    to_cursors,
)
from numbaops._cpu.sorting import sampling
from numbaops._cpu.threads import pool, prefault

# Labels may be dense if a sample of this many spans no more than a value per so many labels.
_SAMPLE, _LABELS_PER_VALUE = 512, 8
# The range that is tried reaches this far past the sample's, and by one part in so many of it.
_MARGIN, _MARGIN_PARTS = 64, 16


def dense_range(labels: np.ndarray) -> tuple[int, int] | None:
    """The least label and the number of values, if these are integers that leave none out."""
    if labels.dtype.kind not in "iu" or not labels.size:
        return None
    source = Source(labels)
    sample = sampling.draw(source, _SAMPLE)
    low = int(sample.min())
    span = int(sample.max()) - low + 1
    if span * _LABELS_PER_VALUE > source.size:
        return None
    guess = direct_table.Range(low, span).widened(_MARGIN + span // _MARGIN_PARTS)
    if (tallied := direct_table.tally(source, Wanted(), guess)) is None:
        return None
    marks = tallied[0].view(bool)
    first, count = int(marks.argmax()), np.count_nonzero(marks)
    is_dense = marks[first : first + count].all()
    return (guess.low + first - _key_of_zero(labels), int(count)) if is_dense else None


def line_up(coded: Coded) -> tuple[np.ndarray, np.ndarray]:
    """The members' flat positions, group by group and ascending in each, and the groups' bounds."""
    if line_up not in coded.memo:
        order, edges = deal(coded)
        coded.memo[line_up] = order.view(np.int64), edges
    return coded.memo[line_up]


def line_up_runs(coded: Coded, row: int, shortest: int) -> tuple[np.ndarray, np.ndarray] | None:
    """As `line_up`, for the runs of equal codes in rows so long: each a row, a start, a length.

    None if the runs are on average less than `shortest`.
    """
    if (key := (line_up_runs, row, shortest)) not in coded.memo:
        size, found = coded.codes.size, None
        starts = runs.find(Source(coded.codes), Wanted(first=True)).first
        if (starts.size + size // row) * shortest <= size:
            breaks = np.arange(0, size, row)
            starts = np.insert(starts, starts.searchsorted(breaks), breaks)
            order, edges = line_up(Coded(take_flat(coded.codes, starts), coded.count, coded.offset))
            found = (
                np.stack([*np.divmod(starts, row), np.diff(starts, append=size)], 1)[order],
                edges,
            )
        coded.memo[key] = found
    return coded.memo[key]


def deal(coded: Coded, values: Source | None = None) -> tuple[np.ndarray, np.ndarray]:
    """As `line_up`, with the keys of `values`, if given, in place of the positions."""
    source, bins = Source(coded.codes), coded.count + 1
    # The last bin is for what has no group. A thread's counters mustn't outweigh its codes.
    bounds = split(source.size, max(min(pool.width(), source.size // bins), 1))
    low = (_key_of_zero(coded.codes) + coded.offset) % (1 << 64)
    sizes = np.zeros((len(bounds) - 1, bins), np.int64)
    _count(bounds, source.words, sizes, low, coded.count)
    edges = to_cursors(sizes)[:bins]
    # Zeros are valid positions, should another thread change the codes between the passes.
    dealt = np.zeros(source.size, np.uint64)
    prefault.populate(dealt)
    riders = values.words if values else NO_INDICES
    _deal(
        bounds,
        source.words,
        riders,
        sizes,
        dealt,
        low,
        coded.count,
        source.size - 1 if source.size else 0,
    )
    return dealt[: edges[-1]], edges


def _key_of_zero(codes: np.ndarray) -> int:
    return (codes.dtype.kind == "i") << 8 * codes.itemsize - 1


@jit.helper
def _read_bins(source: Pointer, at: int, size: int, block: Pointer, low: Key, last: Key) -> None:
    read(source, at, size, block)
    for i in range(size):
        block[i] = min(block[i] - low, last)


@Kernel
def _count(
    chunk: int, start: int, stop: int, source: Pointer, sizes: Pointer, low: Key, count: int
) -> int:
    block, own = key_block(), advance(sizes, chunk * (count + 1))
    for at in range(start, stop, BLOCK):
        size = min(BLOCK, stop - at)
        _read_bins(source, at, size, block, low, np.uint64(count))
        for i in range(size):
            own[block[i]] += 1
    return 0


@Kernel
def _deal(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    values: Pointer,
    cursors: Pointer,
    dealt: Pointer,
    low: Key,
    count: int,
    last: int,
) -> int:
    block, items, own = key_block(), key_block(), advance(cursors, chunk * (count + 1))
    for at in range(start, stop, BLOCK):
        size = min(BLOCK, stop - at)
        _read_bins(source, at, size, block, low, np.uint64(count))
        if given(values):
            read(values, at, size, items)
        else:
            for i in range(size):
                items[i] = at + i
        for i in range(size):
            place = min(own[block[i]], last)
            own[block[i]], dealt[place] = place + 1, items[i]
            prefetch(address_of(advance(dealt, place)) + CACHE_LINE)
    return 0
