"""What every method finds: the groups of equal keys. Also, merging groups into larger ones."""

import math
from typing import Any, NamedTuple

import numpy as np

from numbaops._cpu.compile.intrinsics import prefetch
from numbaops._cpu.compile.native import address_of, advance, fetch
from numbaops._cpu.pointers.launch import Bounds, Kernel, Pointer, split

# From this many items on, a kernel that copies them repays its launch.
_PARALLEL_TAKE = 1 << 12
# Scattered items are prefetched this many places ahead, which hides the latency of memory.
_AHEAD = 32

NO_KEYS = np.empty(0, np.uint64)
NO_INDICES = np.empty(0, np.int64)


class Groups(NamedTuple):
    """Groups of the elements of an input that isn't empty. An array that wasn't wanted is empty."""

    # Per group, its key: as uint64, or as uint32 if the input has four-byte items.
    keys: np.ndarray
    # Per group, the position of its first element.
    first: np.ndarray
    # Per element, the number of its group.
    inverse: np.ndarray
    # Per group, how many elements it has.
    counts: np.ndarray


class Wanted(NamedTuple):
    """Which arrays of `Groups`, beyond the keys, a caller needs."""

    first: bool = False
    inverse: bool = False
    counts: bool = False
    inverse_dtype: Any = np.int64

    def new_inverse(self, size: int) -> np.ndarray:
        """Room for the inverse of `size` elements, if it is wanted."""
        return np.empty(size, self.inverse_dtype) if self.inverse else NO_INDICES

    def of_merge(self) -> "Wanted":
        """What `merge` needs to know about the groups of groups."""
        return Wanted(first=self.first, inverse=self.inverse or self.counts)


def indices(size: int, wanted: bool) -> np.ndarray:
    """Room for `size` positions or counts, if they are wanted."""
    return np.empty(size, np.int64) if wanted else NO_INDICES


def running_total(counts: np.ndarray) -> np.ndarray:
    """Zero, then the sum of the first count, of the first two, and so on to all of them."""
    totals = np.zeros(counts.size + 1, np.int64)
    np.add.accumulate(counts, out=totals[1:])
    return totals


class Parts(NamedTuple):
    """Stretches of the input that were grouped apart, each numbering its groups from zero."""

    bounds: Bounds
    # Per part, how many groups the parts before it have.
    bases: np.ndarray


def merge(fine: Groups, coarse: Groups, parts: Parts | None = None) -> Groups:
    """The groups of elements, given that `coarse` groups the groups `fine`, which this uses up."""
    total = max(coarse.keys.size, coarse.first.size)
    inverse, counts = renumber(fine, coarse.inverse, total, parts)
    first = take(fine.first, coarse.first) if fine.first.size else NO_INDICES
    return Groups(coarse.keys, first, inverse, counts)


def renumber(
    groups: Groups, numbers: np.ndarray, total: int, parts: Parts | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse, changed in place, and the counts, with the groups renumbered below `total`."""
    inverse, counts = groups.inverse, groups.counts
    if inverse.size:
        bounds = parts.bounds if parts else split(inverse.size)
        bases = parts.bases if parts else np.zeros(len(bounds), np.int64)
        _renumber(bounds, inverse, numbers, bases)
    if counts.size:
        # Threads may share the work only if no two groups get the same number.
        bounds = split(counts.size, None if counts.size == total else 1)
        counts = np.zeros(total, np.int64)
        _add_up(bounds, groups.counts, numbers, counts)
    return inverse, counts


def take(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`table[positions]`, for a table of any dtype and layout. It must have at least one axis."""
    if positions.size < _PARALLEL_TAKE or not (table.flags.c_contiguous and table.size):
        return table[positions]
    out = np.empty((positions.size, *table.shape[1:]), table.dtype)
    item_bytes = table.nbytes // len(table)
    unit = math.gcd(item_bytes, table.ctypes.data, 8)
    words = [array.reshape(-1).view(f"u{unit}") for array in (table, out)]
    width = item_bytes // unit
    _take(split(positions.size, weight=width), positions, *words, width)
    return out


@Kernel
def _take(
    chunk: int, start: int, stop: int, positions: Pointer, table: Pointer, out: Pointer, width: int
) -> int:
    for i in range(start, stop):
        prefetch(address_of(advance(table, positions[min(i + _AHEAD, stop - 1)] * width)))
        item, copy = advance(table, positions[i] * width), advance(out, i * width)
        for word in range(width):
            copy[word] = item[word]
    return 0


@Kernel
def _renumber(
    chunk: int, start: int, stop: int, inverse: Pointer, numbers: Pointer, bases: Pointer
) -> int:
    own = advance(numbers, bases[chunk])
    for i in range(start, stop):
        inverse[i] = fetch(own, inverse[i])
    return 0


@Kernel
def _add_up(
    chunk: int, start: int, stop: int, counts: Pointer, numbers: Pointer, totals: Pointer
) -> int:
    for i in range(start, stop):
        totals[numbers[i]] += counts[i]
    return 0
