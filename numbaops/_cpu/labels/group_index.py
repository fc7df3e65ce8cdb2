"""The members of each group, listed one group after another."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._core.group_codes import Coded
from numbaops._cpu.factorize import direct_table, runs
from numbaops._cpu.pointers.gather import take_flat
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sorting import counting, sampling

# The size of a sample, and the fewest labels per value in its range for which a table is tried.
_SAMPLE, _LABELS_PER_VALUE = 512, 8
# The range that is tried reaches this far past the sample's, and by one part in so many of it.
_MARGIN, _MARGIN_PARTS = 64, 16


def dense_range(labels: np.ndarray) -> tuple[int, int] | None:
    """The least label and the number of values, if the labels are integers without gaps."""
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


def members_by_group(coded: Coded) -> tuple[np.ndarray, np.ndarray]:
    """The members' flat positions, group by group and ascending in each, and the groups' bounds."""
    if members_by_group not in coded.memo:
        coded.memo[members_by_group] = sort_by_group(coded)
    return coded.memo[members_by_group]


def runs_by_group(coded: Coded, row: int, shortest: int) -> tuple[np.ndarray, np.ndarray] | None:
    """As `members_by_group`, for the runs of equal codes within rows of length `row`.

    Each run is its row, start and length. None if the average run is below `shortest`.
    """
    if (key := (runs_by_group, row, shortest)) not in coded.memo:
        size, found = coded.codes.size, None
        starts = runs.find(Source(coded.codes), Wanted(first=True)).first
        if (starts.size + size // row) * shortest <= size:
            breaks = np.arange(0, size, row)
            starts = np.insert(starts, starts.searchsorted(breaks), breaks)
            codes = take_flat(coded.codes, starts)
            order, edges = sort_by_group(Coded(codes, coded.count, coded.offset))
            table = np.stack([*np.divmod(starts, row), np.diff(starts, append=size)], 1)
            found = table[order], edges
        coded.memo[key] = found
    return coded.memo[key]


def sort_by_group(coded: Coded, values: Source | None = None) -> tuple[np.ndarray, np.ndarray]:
    """As `members_by_group`, with the keys of `values`, if given, in place of the positions."""
    low = (_key_of_zero(coded.codes) + coded.offset) % (1 << 64)
    return counting.sort_by_code(Source(coded.codes), low, coded.count, values)


def _key_of_zero(codes: np.ndarray) -> int:
    return (codes.dtype.kind == "i") << 8 * codes.itemsize - 1
