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
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import NO_INDICES, NO_KEYS, Pointer, signed
from numbaops._cpu.sorting import buckets

# A finder's words: the entries that precede every key, and the depth of the tree or else 0. Then,
# for even entries, the keys of the first and the last, and the bits of the entries per unit.
_PASSED, _DEPTH, _LOW, _HIGH, _SCALE = range(5)
# Entries count as even within this share of a step. Anything under a half would do.
_TOLERANCE = 0.25
# Adding this rounds a small float to an integer, which its low bits then hold.
_ROUNDER = 2.0**52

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
    closed, table = closed and within.stop == table.size, table[within].astype(dtype)
    if scale := _entries_per_unit(table) if may_widen or dtype == dtypes.FLOAT64 else 0.0:
        dtype, table = dtypes.FLOAT64, table.astype(np.float64)
    limits = keys.encode(table)[0].astype(np.uint64, copy=False)
    words = np.array([within.start, 0, 0, 0, np.float64(scale).view(np.uint64)], np.uint64)
    if scale:
        words[[_LOW, _HIGH]] = limits[[0, -1]]
    if right:
        lowered = limits[: limits.size - closed]
        # Entries with key zero can't be lowered. They precede every key.
        lowest = np.count_nonzero(lowered == 0)
        lowered -= 1
        words[_PASSED], limits = within.start + lowest, limits[lowest:]
    if not scale:
        (words[_DEPTH],), limits, _ = buckets.tree_of(limits)
    return Source(values, dtype), Finder(words.view(np.int64), limits)


@np.errstate(all="ignore")
def _entries_per_unit(table: np.ndarray) -> float:
    """Zero, unless the entries are evenly spaced, and compare in float64 as in their own type."""
    if table.size < 2 or table.dtype.kind in "mM":
        return 0.0
    entries = table.astype(np.float64)
    if table.dtype.kind in "iu" and max(-entries[0], entries[-1]) >= 2.0**53:
        return 0.0
    scale = (entries.size - 1) / (entries[-1] - entries[0])
    error = abs((entries - entries[0]) * scale - np.arange(entries.size)).max()
    return float(scale) if scale > 0 and error < _TOLERANCE else 0.0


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
