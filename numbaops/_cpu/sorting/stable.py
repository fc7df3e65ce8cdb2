"""The stable sort of a one-dimensional array, of any dtype and layout."""

import numpy as np

from numbaops._core import keys
from numbaops._cpu.compile.pointer_intrinsics import advance, fetch
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Source,
    decode,
    key_block,
    keys_of,
    modified,
    read,
)
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    given,
    indices,
    running_total,
    split,
)
from numbaops._cpu.sorting import bucket_scatter, radix


def sort(values: np.ndarray, /, *payloads: np.ndarray) -> tuple[np.ndarray, ...]:
    """`values` in ascending order, followed by `payloads` in the same order. All are new arrays."""
    if values.dtype.kind == "c" or not values.size:
        order = argsort(values)
        return tuple([take(array, order) for array in (values, *payloads)])
    source = Source(values)
    ascending, order = sort_keys(source, ordered=bool(payloads))
    # Decoding is quicker than fetching each value, but it loses the bits of zeros and NaNs.
    shared = keys.shared_runs(ascending, values.dtype)
    result = decode(ascending, values.dtype)
    for key, places in shared:
        positions = order[places] if payloads else _positions_of(source, key)
        if positions.size != places.stop - places.start:
            raise modified()
        result[places] = take(values, positions)
    return result, *[take(payload, order) for payload in payloads]


def argsort(values: np.ndarray, /) -> np.ndarray:
    """The positions in `values` of the elements that `sort` gives."""
    if not values.size:
        return np.empty(0, np.intp)
    if values.dtype.kind != "c":
        return sort_keys(Source(values), ordered=True)[1]
    major, minor = keys_of(Source(values)).reshape(-1, 2).T
    order = argsort(minor)
    return take(order, argsort(take(major, order)))


def sort_keys(source: Source, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """The keys in ascending order and, if `ordered`, where each came from."""
    size = source.size
    if size > bucket_scatter.PAYS_ABOVE:
        order = indices(size, ordered)
        bucketed = bucket_scatter.distribute(source, order)[0]
    else:
        order = np.arange(size, dtype=np.int64) if ordered else NO_INDICES
        bucketed = bucket_scatter.Bucketed(
            keys_of(source), np.array([0, size]), np.array([size]), [0, 1]
        )
    ascending, edges, unsorted, tasks = bucketed
    scratch, shares = radix.share_scratch(unsorted, tasks, ordered)
    _sort_buckets(tasks, ascending, edges, unsorted, scratch, shares, order, radix.address())
    return ascending, order


def _positions_of(source: Source, key: int) -> np.ndarray:
    bounds = split(source.size)
    counts = np.empty(len(bounds) - 1, np.int64)
    _locate(bounds, source.words, counts, NO_INDICES, NO_INDICES, key)
    offsets = running_total(counts)
    # Zeros are valid positions, should another thread change the input between the passes.
    positions = np.zeros(offsets[-1], np.int64)
    _locate(bounds, source.words, counts, offsets, positions, key)
    return positions


@Kernel
def _sort_buckets(
    task: int,
    start: int,
    stop: int,
    bucketed: Pointer,
    edges: Pointer,
    unsorted: Pointer,
    scratch: Pointer,
    shares: Pointer,
    all_origins: Pointer,
    sorter: int,
) -> int:
    own_scratch, ordered = advance(scratch, shares[task]), given(all_origins)
    for bucket in range(start, stop):
        stored, origins = advance(bucketed, edges[bucket]), advance(all_origins, edges[bucket])
        count = unsorted[bucket]
        if not count:
            continue
        order = bucket_scatter.sort_bucket(sorter, stored, count, own_scratch, ordered)
        if ordered:
            for i in range(count):
                order[i] = fetch(origins, order[i])
            for i in range(count):
                origins[i] = order[i]
    return 0


@Kernel
def _locate(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    counts: Pointer,
    offsets: Pointer,
    positions: Pointer,
    key: Key,
) -> int:
    """Count the elements that have `key`; or, if there are `positions`, list as many as counted."""
    block, found = key_block(), 0
    for at in range(start, stop, BLOCK):
        count, hits = min(BLOCK, stop - at), 0
        read(source, at, count, block)
        for i in range(count):
            hits += block[i] == key
        if not given(positions):
            found += hits
        elif hits:
            for i in range(count):
                if found < counts[chunk]:
                    positions[offsets[chunk] + found] = at + i
                    found += block[i] == key
    counts[chunk] = found
    return 0
