"""Scatters keys into buckets that fit in cache, which threads can then sort independently."""

from typing import NamedTuple

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import NO_INDICES, Bounds, Kernel, Pointer, split
from numbaops._cpu.sorting import buckets, counting, radix
from numbaops._cpu.threads import pool

# Up to this many keys, one thread sorts them in less time than it takes to choose buckets.
PAYS_ABOVE = 3 << 14
# Keys per bucket: small buckets sort in L1, but scattering into many of them thrashes the cache.
_BUCKET_SIZE, _MAX_BUCKETS = 2048, 700
# Each task has scratch for one bucket, so this trades the threads at work against memory.
_BUCKETS_PER_TASK = 12
# Buckets may be this many times smaller, if some threads would have no task otherwise.
_MOST_SHRINKAGE = 4
# Classifying or scattering a key takes as long as this many elements of a plain pass.
_KEY_WEIGHT = 4


class Bucketed(NamedTuple):
    """Keys, bucket by bucket. Within a bucket they have the input's order."""

    # As uint64, or as uint32 if the input has four-byte items.
    keys: np.ndarray
    # Bucket i runs from edges[i] to edges[i + 1].
    edges: np.ndarray
    # Per bucket, its size; or zero, if its range is a single key and so it needs no sorting.
    unsorted: np.ndarray
    # The buckets that each task is to sort.
    tasks: list[int]
    # Where each task's scratch for `sort_bucket` starts, and then the length of all of it.
    shares: np.ndarray


class Destinations(NamedTuple):
    """What a second pass over the input needs, to find where each key was scattered to."""

    bounds: Bounds
    # Per key, its bucket.
    homes: np.ndarray
    # Per chunk and bucket, where the first of those keys went. The first chunk has the last row.
    cursors: np.ndarray


def distribute(
    source: Source, ordered: bool, origins: np.ndarray = NO_INDICES
) -> tuple[Bucketed, Destinations]:
    """Scatter the keys. Unless `origins` is empty, write there where each key came from.

    `ordered` is what `sort_bucket` is going to be given.
    """
    size, bounds = source.size, split(source.size, weight=_KEY_WEIGHT)
    fewest = size // _BUCKET_SIZE
    number = max(fewest, min(_BUCKETS_PER_TASK * pool.width(), _MOST_SHRINKAGE * fewest), 2)
    finder, limits = buckets.choose(source, min(number, _MAX_BUCKETS))
    homes, number = np.empty(size, buckets.BUCKET), limits.size + 1
    cursors = buckets.count(source, bounds, finder, number, homes)

    most = min(len(cursors), 2 + number // _BUCKETS_PER_TASK)
    # Tasks are about equal, so a few left over would keep most threads waiting.
    most -= most % min(pool.width(), most)
    unsorted, edges = counting.to_cursors(cursors), np.empty(number + 1, np.int64)
    tasks, shares = np.empty(most + 1, np.int64), np.empty(most + 1, np.int64)
    stop = 1 + _share_out((0, number), unsorted, limits, edges, tasks, shares, size, most, ordered)
    if size >= radix.MOST_KEYS:
        radix.room(int(unsorted.max()), ordered)

    # Equal keys stay in the input's order.
    keys = np.empty(size, np.uint32 if source.array.itemsize == 4 else np.uint64)
    counting.scatter(bounds, homes, cursors, edges, source, keys, origins)
    # Each chunk's cursors have advanced to where the next one's started.
    cursors[-1] = edges[:-1]
    bucketed = Bucketed(keys, edges, unsorted, tasks[:stop].tolist(), shares[:stop])
    return bucketed, Destinations(bounds, homes, cursors)


@Kernel
def _share_out(
    chunk: int,
    start: int,
    number: int,
    sizes: Pointer,
    limits: Pointer,
    edges: Pointer,
    tasks: Pointer,
    shares: Pointer,
    size: int,
    most: int,
    ordered: int,
) -> int:
    """Fill the fields of `Bucketed`, with `sizes` as `unsorted`. Return the number of tasks."""
    task = largest = 0
    edges[0], tasks[0], shares[0] = 0, 0, 0
    lowest = np.uint64(0)
    for bucket in range(number):
        edges[bucket + 1] = edges[bucket] + sizes[bucket]
        is_last = bucket + 1 == number
        if not is_last:
            sizes[bucket] *= limits[bucket] > lowest
            lowest = limits[bucket] + np.uint64(1)
        largest = max(largest, sizes[bucket])
        if is_last or (task + 1 < most and edges[bucket + 1] * most >= size * (task + 1)):
            tasks[task + 1] = bucket + 1
            shares[task + 1] = shares[task] + radix.words_for(largest, ordered)
            task, largest = task + 1, 0
    return task


@jit.helper
def sort_bucket(
    sorter: int, stored: Pointer, count: int, scratch: Pointer, ordered: bool
) -> Pointer:
    """Sort `count` keys, at least one, in place. `scratch` needs their `radix.room`.

    It is left with a copy of them. Return where each came from if `ordered`, or else null.
    """
    for i in range(count):
        scratch[i] = stored[i]
    order = only_if(ordered, advance(scratch, count))
    radix.sort(sorter, scratch, count, order, advance(scratch, count + count * ordered))
    for i in range(count):
        stored[i] = scratch[i]
    return order
