"""Sorting networks on a thread's registers.

An *entry* is a tuple of unsigned integers, and entries are compared lexicographically.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from numbaops._core.fold import select
from numbaops._core.sorting_network import comparators
from numbaops._core.types import Value

Entry = tuple[Value, ...]


def sort(entries: Sequence[Entry]) -> list[Entry]:
    """The entries in ascending order."""
    return _exchanged(entries, comparators(len(entries)).tolist())


def sort_bitonic(entries: Sequence[Entry]) -> list[Entry]:
    """The same in fewer steps, for entries that rise and then fall, or a rotation of such."""
    count = len(entries)
    gaps = [count >> k for k in range(1, count.bit_length())]
    return _exchanged(entries, [(k, k + gap) for gap in gaps for k in range(count) if not k & gap])


def _exchanged(entries: Sequence[Entry], pairs: Iterable[tuple[int, int]]) -> list[Entry]:
    entries = list(entries)
    for low, high in pairs:
        entries[low], entries[high] = _in_order(entries[low], entries[high])
    return entries


def _in_order(first: Entry, second: Entry) -> tuple[Entry, Entry]:
    if len(first) == 1:
        return (np.minimum(*first, *second),), (np.maximum(*first, *second),)
    swaps = first[-1] > second[-1]
    for ours, theirs in zip(first[-2::-1], second[-2::-1], strict=True):
        swaps = (ours > theirs) | ((ours == theirs) & swaps)
    return select(swaps, second, first), select(swaps, first, second)
