"""The groups of equal keys, as every method returns them, and the merging of groups."""

from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile.pointer_intrinsics import fetch
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, split


class Groups(NamedTuple):
    """Groups of the elements of an input that isn't empty. An array that wasn't wanted is empty."""

    # Per group, its key: as uint64, or as uint32 if the input has four-byte items.
    keys: np.ndarray
    # Per group, the position of its first element.
    first: np.ndarray
    # Per element, the number of its group.
    codes: np.ndarray
    # Per group, how many elements it has.
    counts: np.ndarray


def new_codes(wanted: Wanted, size: int) -> np.ndarray:
    """An array for the codes of `size` elements, if they are wanted."""
    return np.empty(size, wanted.index_dtype) if wanted.codes else NO_INDICES


def for_merge(wanted: Wanted) -> Wanted:
    """What `merge` needs to know about the groups of groups."""
    return Wanted(first=wanted.first, codes=wanted.codes or wanted.counts)


def merge(fine: Groups, coarse: Groups) -> Groups:
    """The groups of elements, given groups `coarse` of the groups `fine`. It overwrites `fine`."""
    total = max(coarse.keys.size, coarse.first.size)
    codes, counts = renumber(fine, coarse.codes, total)
    first = take(fine.first, coarse.first) if fine.first.size else NO_INDICES
    return Groups(coarse.keys, first, codes, counts)


def renumber(groups: Groups, numbers: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes, changed in place, and the counts, with the groups renumbered below `total`."""
    codes, counts = groups.codes, groups.counts
    renumber_codes(codes, numbers)
    if counts.size:
        # Threads may share the work only if no two groups get the same number.
        bounds = split(counts.size, None if counts.size == total else 1)
        counts = np.zeros(total, np.int64)
        _add_counts(bounds, groups.counts, numbers, counts)
    return codes, counts


def renumber_codes(codes: np.ndarray, numbers: np.ndarray) -> None:
    """Replace each code by its entry in `numbers`."""
    if codes.size:
        _renumber(split(codes.size), codes, numbers)


@Kernel
def _renumber(chunk: int, start: int, stop: int, codes: Pointer, numbers: Pointer) -> int:
    for i in range(start, stop):
        codes[i] = fetch(numbers, codes[i])
    return 0


@Kernel
def _add_counts(
    chunk: int, start: int, stop: int, counts: Pointer, numbers: Pointer, totals: Pointer
) -> int:
    for i in range(start, stop):
        totals[numbers[i]] += counts[i]
    return 0
