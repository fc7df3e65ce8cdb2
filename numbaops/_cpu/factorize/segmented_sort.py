"""Sorts each of many consecutive segments of keys separately."""

from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.factorize import dispatch
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.sorting import radix

# A longer segment outgrows one thread's cache, so all threads sort it together.
LONG = 1 << 16


class ShortSegments(NamedTuple):
    """The operands with which a kernel gives each short segment to one thread."""

    tasks: list[int]
    # Segment i runs from edges[i] to edges[i + 1].
    edges: np.ndarray
    # Per segment its size, or zero if it is long.
    sizes: np.ndarray
    scratch: np.ndarray
    # Per task, where its part of the scratch starts.
    starts: np.ndarray


def share_out(edges: np.ndarray, ordered: bool) -> tuple[ShortSegments, list[int]]:
    """The work on the short segments, and the numbers of the long ones."""
    sizes = edges[1:] - edges[:-1]
    long = np.flatnonzero(sizes > LONG)
    sizes[long] = 0
    tasks = radix.share_out(edges, split(int(edges[-1])))
    return ShortSegments(
        tasks, edges, sizes, *radix.share_scratch(sizes, tasks, ordered)
    ), long.tolist()


def count_distinct(keys: np.ndarray, edges: np.ndarray, ceiling: int) -> np.ndarray:
    """Per segment, the number of distinct keys up to `ceiling`. `keys` is overwritten."""
    counts = np.zeros(edges.size - 1, np.intp)
    if keys.size:
        work, long = share_out(edges, ordered=False)
        _count(*work, keys, counts, ceiling, radix.address())
        for k in long:
            found = dispatch.group(Source(keys[edges[k] : edges[k + 1]]), Wanted()).keys
            counts[k] = found.size - (int(found[-1]) > ceiling)
    return counts


@Kernel
def _count(
    task: int,
    start: int,
    stop: int,
    edges: Pointer,
    sizes: Pointer,
    scratch: Pointer,
    starts: Pointer,
    all_keys: Pointer,
    counts: Pointer,
    ceiling: Key,
    sorter: int,
) -> int:
    for segment in range(start, stop):
        keys, size, changes = advance(all_keys, edges[segment]), sizes[segment], 0
        if size:
            radix.sort(sorter, keys, size, only_if(False, keys), advance(scratch, starts[task]))
            for i in range(size - 1):
                changes += keys[i] != keys[i + 1]
            counts[segment] = changes + (keys[size - 1] <= ceiling)
    return 0
