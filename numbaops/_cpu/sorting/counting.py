"""The stable counting sort by integer code, on all threads.

Each chunk of the input counts its codes, `to_cursors` turns the counts into places in their bins,
and `scatter` moves each element to its place.
"""

import numpy as np

from numbaops._cpu.compile.intrinsics import CACHE_LINE, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read, write
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    NO_KEYS,
    Bounds,
    Kernel,
    Key,
    Pointer,
    given,
    narrowest_index,
    running_total,
    split,
)
from numbaops._cpu.threads import pool, prefault

# A counter takes as long as this many elements, because a thread reads only a few of each row.
_COUNTER_WEIGHT = 2


def sort_by_code(
    codes: Source, low: int, count: int, values: Source | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The keys of `values`, or else the positions, in the order of `codes`; and each code's bounds.

    There are `count` codes, whose keys start at `low`. Elements with other codes are left out.
    """
    # A last bin takes the other codes. A thread's counters must not outnumber its elements.
    bins = count + 1
    bounds = split(codes.size, max(min(pool.width(), codes.size // bins), 1))
    cursors = np.zeros((len(bounds) - 1, bins), np.int64)
    # The second pass reads this copy, so it agrees with the first even if the codes change.
    homes = np.empty(codes.size, np.uint16 if bins <= 1 << 16 else narrowest_index(bins))
    _count(bounds, codes.words, homes, cursors, low, bins)
    edges = running_total(to_cursors(cursors)[:count])
    out = np.empty(codes.size, np.uint64 if values else np.int64)
    keys, positions = (out, NO_INDICES) if values else (NO_KEYS, out)
    scatter(bounds, homes, cursors, edges, values or codes, keys, positions)
    return out[: edges[-1]], edges


def scatter(
    bounds: Bounds,
    homes: np.ndarray,
    cursors: np.ndarray,
    edges: np.ndarray,
    values: Source,
    keys: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Write each value's key and position at its chunk's cursor for its bin, and advance that.

    `homes` has each value's bin, and `edges` where each bin starts. That is first added to the
    cursors. Either of `keys` and `positions` may be empty.
    """
    prefault.populate(keys)
    prefault.populate(positions)
    _scatter(bounds, homes, values.words, cursors, edges, keys, positions, cursors.shape[1])


def to_cursors(sizes: np.ndarray) -> np.ndarray:
    """Replace each chunk's count in each bin by that of the chunks before it. Return the totals."""
    chunks, bins = sizes.shape
    totals = np.empty(bins, np.int64)
    _accumulate_columns(split(bins, weight=_COUNTER_WEIGHT * chunks), sizes, totals, chunks, bins)
    return totals


@Kernel
def _accumulate_columns(
    chunk: int, start: int, stop: int, sizes: Pointer, totals: Pointer, rows: int, bins: int
) -> int:
    own = advance(totals, start)
    for k in range(stop - start):
        own[k] = 0
    for row in range(rows):
        counts = advance(sizes, row * bins + start)
        for k in range(stop - start):
            own[k], counts[k] = own[k] + counts[k], own[k]
    return 0


@Kernel
def _count(
    chunk: int,
    start: int,
    stop: int,
    codes: Pointer,
    homes: Pointer,
    sizes: Pointer,
    low: Key,
    bins: int,
) -> int:
    block, own = key_block(), advance(sizes, chunk * bins)
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(codes, at, count, block)
        for i in range(count):
            block[i] = min(block[i] - low, np.uint64(bins - 1))
        write(block, count, homes, at)
        for i in range(count):
            own[block[i]] += 1
    return 0


@Kernel
def _scatter(
    chunk: int,
    start: int,
    stop: int,
    homes: Pointer,
    values: Pointer,
    cursors: Pointer,
    edges: Pointer,
    keys: Pointer,
    positions: Pointer,
    bins: int,
) -> int:
    block, own = key_block(), advance(cursors, chunk * bins)
    for home in range(bins):
        own[home] += edges[home]
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        if given(keys):
            read(values, at, count, block)
        for i in range(count):
            home, key = homes[at + i], block[i]
            place = own[home]
            own[home] = place + 1
            if given(keys):
                keys[place] = key
                prefetch(address_of(advance(keys, place)) + CACHE_LINE)
            if given(positions):
                positions[place] = at + i
                prefetch(address_of(advance(positions, place)) + CACHE_LINE)
    return 0
