"""Scatters keys into buckets that fit in cache, which threads can then sort independently."""

from typing import NamedTuple

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Bounds,
    Pointer,
    split,
)
from numbaops._cpu.sorting import buckets, counting, radix

# Up to this many keys, one thread sorts them in less time than it takes to choose buckets.
PAYS_ABOVE = 3 << 14
# Each task has scratch for one bucket, so this trades the threads at work against memory.
_BUCKETS_PER_TASK = 12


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


class Destinations(NamedTuple):
    """What a second pass over the input needs, to find where each key was scattered to."""

    bounds: Bounds
    # Per key, its bucket.
    homes: np.ndarray
    # Per chunk and bucket, where the first of those keys went. The first chunk has the last row.
    cursors: np.ndarray


def distribute(source: Source, origins: np.ndarray = NO_INDICES) -> tuple[Bucketed, Destinations]:
    """Scatter the keys. Unless `origins` is empty, write there where each key came from."""
    size, bounds = source.size, split(source.size)
    homes, cursors, limits = buckets.classify(source, bounds)

    # Equal keys stay in the input's order.
    edges = counting.to_cursors(cursors)
    keys = np.empty(size, np.uint32 if source.array.itemsize == 4 else np.uint64)
    counting.scatter(bounds, homes, cursors, source, keys, origins)
    # Each chunk's cursors have advanced to where the next one's started.
    cursors[-1] = edges[:-1]

    unsorted = edges[1:] - edges[:-1]
    unsorted[1:-1] *= limits[1:] - limits[:-1] > 1
    unsorted[0] *= limits[0] > 0
    most = min(len(cursors), 2 + unsorted.size // _BUCKETS_PER_TASK)
    tasks = radix.share_out(edges, split(size, most))
    return Bucketed(keys, edges, unsorted, tasks), Destinations(bounds, homes, cursors)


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
