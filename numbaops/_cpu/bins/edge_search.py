"""How many entries of a small sorted table precede each key.

Entries are stored as limits, which precede a key if they are below it. If they are evenly spaced,
arithmetic finds the nearest one, and a single comparison with it decides. Rounding does no harm,
because the arithmetic is monotonic and maps each entry to its own place.
Other tables are searched by the tree of `buckets`.
"""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numbaops._core import bins, dtypes, keys, times
from numbaops._cpu.compile import jit, pointer_intrinsics
from numbaops._cpu.compile.pointer_intrinsics import fetch
from numbaops._cpu.pointers.key_source import Source, read
from numbaops._cpu.pointers.launch import NO_INDICES, NO_KEYS, Kernel, Pointer, signed
from numbaops._cpu.sorting import buckets

# A finder's words: the entries that precede every key, and the depth of the tree or else 0. Then,
# for even entries, the keys of the first and the last, and the bits of the entries per unit.
_PASSED, _DEPTH, _LOW, _HIGH, _SCALE = range(5)
# Entries count as even within this share of a step. Anything under a half would do.
_TOLERANCE = 0.25
# Adding this rounds a small float to an integer, which its low bits then hold.
_ROUNDER = 2.0**52
# From here on, float64 rounds some integers.
_INEXACT = 2.0**53

_bits_of = pointer_intrinsics.decoder(dtypes.FLOAT64, False)


class Finder(NamedTuple):
    """What `find` takes. The limits are in order, or else they are the nodes of a tree."""

    words: np.ndarray = NO_INDICES
    limits: np.ndarray = NO_KEYS


def comparable(table: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.dtype]:
    """The two, in one unit if they are times, and the type to which both are cast for their keys.

    For integers of mixed signs that is the values' kind, so cut the table to what is `reachable`.
    """
    if bins.mixes_signs(table.dtype, values.dtype):
        return table, values, np.dtype(f"{values.dtype.kind}8")
    dtype, _ = keys.common(table.dtype, values.dtype)
    if dtype.kind in "mM" and dtypes.native(table.dtype) != dtypes.native(values.dtype):
        table, values = times.comparable(table, values)
    return table, values, dtype


def reachable(
    table: np.ndarray, dtype: np.dtype, places: Callable[[slice], slice | np.ndarray] | None = None
) -> slice:
    """The entries that `dtype` can hold. In an unsorted table, `places` maps ranks to entries."""
    if not bins.mixes_signs(table.dtype, dtype):
        return slice(0, table.size)
    bounds, ranks = np.iinfo(dtype), range(table.size)

    def entry(rank: int) -> int:
        one = slice(rank, rank + 1)
        return table[places(one) if places else one].item()

    start = bisect.bisect_left(ranks, bounds.min, key=entry)
    return slice(start, bisect.bisect_right(ranks, bounds.max, start, key=entry))


def prepare(
    table: np.ndarray,
    values: np.ndarray,
    *,
    right: bool,
    closed: bool = False,
    may_widen: bool = True,
) -> tuple[Source, Finder]:
    """The keys of real `values`, and their finder. If `closed`, the last entry precedes no tie.

    The keys are those of the `comparable` type or, only if it `may_widen`, those of float64.
    """
    table, values, dtype = comparable(table, values)
    within = reachable(table, dtype)
    closed, table = closed and within.stop == table.size, table[within]
    words = np.array((within.start, 0, 0, 0, 0), np.int64)
    lowered = (table.size - closed) * right
    if table.size > 1 and dtype.kind not in "mM" and (may_widen or dtype == dtypes.FLOAT64):
        limits, entries = np.empty(table.size, np.uint64), Source(table, dtypes.FLOAT64)
        if _prepare_even(
            (0, table.size), entries.words, words, limits, lowered, dtype.kind in "iu"
        ):
            return Source(values, dtypes.FLOAT64), Finder(words, limits)
    limits = keys.encode(table.astype(dtype))[0].astype(np.uint64, copy=False)
    # Entries with key zero can't be lowered. They precede every key.
    lowest = np.count_nonzero(limits[:lowered] == 0)
    limits[:lowered] -= 1
    (words[_DEPTH],), limits, _ = buckets.tree_of(limits[lowest:])
    words[_PASSED] += lowest
    return Source(values, dtype), Finder(words, limits)


@Kernel
def _prepare_even(
    chunk: int,
    start: int,
    size: int,
    entries: Pointer,
    words: Pointer,
    limits: Pointer,
    lowered: int,
    are_integers: int,
) -> int:
    """Fill a finder, and return whether the entries are even, and compare in float64 as they are.

    The first `lowered` entries precede a key that equals them. No float has the key zero.
    """
    read(entries, 0, size, limits)
    first, last = _as_float(_bits_of(limits[0])), _as_float(_bits_of(limits[size - 1]))
    scale, even = (size - 1) / (last - first), 0
    for i in range(size):
        error = (_as_float(_bits_of(limits[i])) - first) * scale - i
        even += (error < _TOLERANCE) & (error > -_TOLERANCE)
    if even < size or not scale > 0 or (are_integers and max(-first, last) >= _INEXACT):
        return 0
    words[_LOW], words[_HIGH] = limits[0], limits[size - 1]
    words[_SCALE] = np.float64(scale).view(np.int64)
    for i in range(lowered):
        limits[i] -= np.uint64(1)
    return 1


@jit.helper
def _as_float(bits: int) -> float:
    return np.uint64(bits).view(np.float64)


@jit.helper
def find(words: Pointer, limits: Pointer, block: Pointer, count: int, found: Pointer) -> int:
    """Write how many entries precede each key, less a constant, which is returned."""
    if words[_DEPTH]:
        buckets.descend(limits, words[_DEPTH], block, count, found)
    else:
        low, high = np.uint64(words[_LOW]), np.uint64(words[_HIGH])
        origin, scale = _as_float(_bits_of(low)), _as_float(words[_SCALE])
        zero = np.float64(_ROUNDER).view(np.int64)
        for i in range(count):
            value = _as_float(_bits_of(min(max(block[i], low), high)))
            found[i] = np.float64((value - origin) * scale + _ROUNDER).view(np.int64) - zero
        for i in range(count):
            found[i] += signed(fetch(limits, found[i]) < block[i])
    return words[_PASSED]
