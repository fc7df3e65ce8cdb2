"""Keys that fit in one thread's cache: a single kernel reads, sorts and numbers them."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.factorize.groups import Groups, new_codes
from numbaops._cpu.pointers.key_source import LARGEST_KEY, Source, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, given, indices, signed
from numbaops._cpu.sorting import radix


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order, from one kernel on the caller's thread."""
    size = source.size
    keys = np.empty(radix.room(size, wanted.first or wanted.codes), np.uint64)
    first, counts = indices(size, wanted.first), indices(size, wanted.counts)
    codes = new_codes(wanted, size)
    total = group_kernel(
        (0, size), source.words, keys, first, codes, counts, LARGEST_KEY, radix.address()
    )
    # Copies, so that a few groups don't keep all this memory alive.
    first = first[:total].copy() if wanted.first else first
    counts = counts[:total].copy() if wanted.counts else counts
    return Groups(keys[:total].copy(), first, codes, counts)


@Kernel
def group_kernel(
    chunk: int,
    start: int,
    size: int,
    source: Pointer,
    keys: Pointer,
    first: Pointer,
    codes: Pointer,
    counts: Pointer,
    ceiling: Key,
    sorter: int,
) -> int:
    """Leave the distinct keys at the start of `keys`, which is also scratch. Return how many.

    Each key above `ceiling` is a group of its own.
    """
    order = only_if(given(first) | given(codes), advance(keys, size))
    read(source, 0, size, keys)
    radix.sort(sorter, keys, size, order, advance(keys, size + size * given(order)))
    number, previous, length, earliest = -1, ~keys[0], 0, 0
    for i in range(size):
        key = keys[i]
        is_new = (key != previous) | (key > ceiling)
        number += is_new
        keys[number] = previous = key
        if given(first):
            first[number] = earliest = earliest + (signed(order[i]) - earliest) * is_new
        if given(codes):
            codes[order[i]] = number
        if given(counts):
            counts[number] = length = length * (1 - is_new) + 1
    return number + 1
