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
# A guess reaches past each end of the sample by a margin, plus twice the distance that so many of
# its values at that end span.
_MARGIN, _TAIL = 32, 8
# The length of a guess decides how a fold is cut into parts, and so how it rounds. Every process
# must therefore draw the same sample.
_SEED = 0x9E37_79B9_7F4A_7C15


def likely_range(labels: np.ndarray) -> range | None:
    """A range that probably holds all of some integers, unless it would be too long for a table."""
    # Wide ids nearly always show in any two labels, which saves drawing a sample.
    third = labels.size // 3
    if abs(labels.item(2 * third) - labels.item(third)) * _LABELS_PER_VALUE > labels.size:
        return None
    source, zero, limits = Source(labels), _key_of_zero(labels), np.iinfo(labels.dtype)
    sample = np.sort(sampling.plan(source.size, _SAMPLE, 1, _SEED)[0](source.words))
    tail = min(_TAIL, sample.size - 1)
    low, lower, upper, high = sample[[0, tail, -1 - tail, -1]].tolist()
    if (high - low + 1) * _LABELS_PER_VALUE > source.size:
        return None
    below, above = _MARGIN + 2 * (lower - low), _MARGIN + 2 * (high - upper)
    if below + above > 2 * _MARGIN + (high - low) // 4:
        # The tails are long, so a sample says little about their ends.
        low, span = direct_table.range_of(source)
        is_short = span * _LABELS_PER_VALUE <= source.size
        return range(low - zero, low - zero + span) if is_short else None
    return range(max(low - zero - below, limits.min), min(high - zero + above, limits.max) + 1)


def dense_range(labels: np.ndarray) -> tuple[int, int] | None:
    """The least label and the number of values, if some integers have no gaps."""
    if not (guess := likely_range(labels)):
        return None
    within = direct_table.Range(guess.start + _key_of_zero(labels), len(guess))
    if (tallied := direct_table.tally(Source(labels), Wanted(), within)) is None:
        return None
    marks = tallied[0].view(bool)
    first, count = int(marks.argmax()), int(np.count_nonzero(marks))
    return (guess[first], count) if marks[first : first + count].all() else None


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
