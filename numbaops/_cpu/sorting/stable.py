"""The stable sort of a one-dimensional array, of any dtype and layout."""

import numpy as np

from numbaops._core import keys
from numbaops._cpu.compile.pointer_intrinsics import advance, fetch
from numbaops._cpu.pointers.gather import take
from numbaops._cpu.pointers.key_source import Source, decode, keys_of
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given, indices
from numbaops._cpu.sorting import bucket_scatter, radix, zero_nan_bits


def sort(values: np.ndarray, /, *payloads: np.ndarray) -> tuple[np.ndarray, ...]:
    """`values` in ascending order, followed by `payloads` in the same order. All are new arrays.

    Equal values keep their order and their own bits. NaN and NaT come last.
    """
    if values.dtype.kind == "c" or not values.size:
        order = argsort(values)
        return tuple([take(array, order) for array in (values, *payloads)])
    ascending, order = sort_keys(Source(values), ordered=bool(payloads))
    # Decoding is quicker than fetching each value, but it loses the bits of zeros and NaNs.
    shared = keys.shared_runs(ascending, values.dtype)
    result = decode(ascending, values.dtype)
    if shared and shared[-1][0] > keys.ceiling(values.dtype):
        result[shared[-1][1]] = np.nan
    if shared and zero_nan_bits.has_irregular(values):
        zero_nan_bits.restore(result, values, values.size, 1, is_sorted=True)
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
        bucketed = bucket_scatter.distribute(source, ordered, order)[0]
    else:
        order = np.arange(size, dtype=np.int64) if ordered else NO_INDICES
        edges, shares = np.array([0, size]), np.array([0, radix.room(size, ordered)])
        bucketed = bucket_scatter.Bucketed(keys_of(source), edges, edges[1:], [0, 1], shares)
    ascending, edges, unsorted, tasks, shares = bucketed
    scratch = np.empty(shares.item(-1), np.uint64)
    _sort_buckets(tasks, ascending, edges, unsorted, scratch, shares, order, radix.address())
    return ascending, order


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
