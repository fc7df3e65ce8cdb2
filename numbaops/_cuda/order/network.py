"""Sorting networks on a thread's registers.

An *entry* is a tuple of unsigned integers, of which the first weighs most.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from numbaops._core.fold import select

Entry = tuple[Any, ...]


def sort(entries: Sequence[Entry]) -> list[Entry]:
    """A power of two of entries, in ascending order."""
    return _exchanged(entries, _odd_even_sort(range(len(entries))))


def sort_bitonic(entries: Sequence[Entry]) -> list[Entry]:
    """The same in fewer steps, for entries that rise and then fall, or a rotation of such."""
    count = len(entries)
    gaps = [count >> k for k in range(1, count.bit_length())]
    return _exchanged(entries, [(k, k + gap) for gap in gaps for k in range(count) if not k & gap])


def _odd_even_sort(places: range) -> Iterator[tuple[int, int]]:
    """The comparisons of Batcher's network."""
    if half := len(places) // 2:
        yield from _odd_even_sort(places[:half])
        yield from _odd_even_sort(places[half:])
        yield from _odd_even_merge(places)


def _odd_even_merge(places: range) -> Iterator[tuple[int, int]]:
    if len(places) == 2:
        yield places[0], places[1]
    else:
        yield from _odd_even_merge(places[::2])
        yield from _odd_even_merge(places[1::2])
        yield from zip(places[1:-1:2], places[2::2], strict=True)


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
