"""One thread's radix sort, for keys that fit in its cache.

A counting pass deals the keys into about as many bins as there are keys, by the leading bits of
their own range. Crowded bins are dealt again, which takes at least four bits off their range each
time, so no input takes more than 16 passes. What disorder is left is local, and cheap to mend.
"""

import numpy as np

from numbaops._cpu import jit
from numbaops._cpu.sets.groups import NO_INDICES, Groups, Wanted, indices
from numbaops._cpu.sets.launch import Kernel, Pointer, given, signed
from numbaops._cpu.sets.native import advance, bit_length, fetch
from numbaops._cpu.sets.source import Source, key_range, read

# A bin with more keys is dealt again: set-up per pass against the moves of an insertion sort.
_CROWDED = 16
# More bins mean fewer passes, until the counters no longer fit in cache.
_MAX_BIN_BITS = 16
# Rounds of branch-free exchanges: each spares the insertion sort some mispredicted branches.
_EXCHANGE_ROUNDS = 2


@jit.helper
def scratch_words(count: int) -> int:
    """How many uint64 `sort` needs for `count` keys. `stable_order` needs no more."""
    return count + min(2 * count, 1 << _MAX_BIN_BITS) + 2 * (count // _CROWDED + 1)


@jit.helper
def _descents(keys: Pointer, count: int) -> int:
    descents = 0
    for i in range(count - 1):
        descents += keys[i] > keys[i + 1]
    return descents


@jit.helper
def _deal(
    keys: Pointer, start: int, count: int, spare: Pointer, bins: Pointer, top: Pointer
) -> int:
    """Order a stretch by its leading bits. List its crowded bins at `top`, and return how many."""
    stretch = advance(keys, start)
    low, high = key_range(stretch, count)
    shift = np.uint64(max(0, bit_length(high - low) - min(bit_length(count), _MAX_BIN_BITS)))
    used = signed((high - low) >> shift) + 1
    for b in range(used):
        bins[b] = 0
    for i in range(count):
        spare[i] = stretch[i]
        bins[(stretch[i] - low) >> shift] += np.uint64(1)
    total = crowded = 0
    for b in range(used):
        size = signed(bins[b])
        if size > _CROWDED:
            top[2 * crowded], top[2 * crowded + 1] = start + total, size
            crowded += 1
        bins[b] = total
        total += size
    for i in range(count):
        key = spare[i]
        b = (key - low) >> shift
        position = bins[b]
        bins[b], stretch[position] = position + np.uint64(1), key
    return crowded


@jit.helper
def _mend(keys: Pointer, count: int) -> None:
    """Sort keys that are near their places."""
    for step in range(2 * _EXCHANGE_ROUNDS):
        pairs = advance(keys, step & 1)
        for i in range((count - (step & 1)) >> 1):
            left, right = pairs[2 * i], pairs[2 * i + 1]
            pairs[2 * i], pairs[2 * i + 1] = min(left, right), max(left, right)
    for i in range(1, count):
        key = keys[i]
        if key < keys[i - 1]:
            while i > 0 and key < keys[i - 1]:
                keys[i] = keys[i - 1]
                i -= 1
            keys[i] = key


@jit.helper
def sort(keys: Pointer, count: int, scratch: Pointer) -> None:
    """Put `count` keys in ascending order."""
    bins = advance(scratch, count)
    stack = advance(bins, min(2 * count, 1 << _MAX_BIN_BITS))
    stack[0], stack[1] = 0, count
    depth = int(count > _CROWDED)
    while depth:
        depth -= 1
        top = advance(stack, 2 * depth)
        start, size = signed(top[0]), signed(top[1])
        if _descents(advance(keys, start), size):
            depth += _deal(keys, start, size, scratch, bins, top)
    _mend(keys, count)


@jit.helper
def stable_order(keys: Pointer, count: int, order: Pointer, scratch: Pointer) -> None:
    """Sort up to 2**32 keys, and write where each came from. Equal ones keep their order.

    Each position rides in the low bits of its key. If that pushes out some of the key's bits,
    a stretch that differs only in those, and is out of order, is sorted again by them.
    """
    one = np.uint64(1)
    low, high = key_range(keys, count)
    width = np.uint64(bit_length(count - 1))
    lost = np.uint64(max(0, bit_length(high - low) + bit_length(count - 1) - 64))
    position_mask, lost_mask = (one << width) - one, (one << lost) - one
    for i in range(count):
        order[i] = (keys[i] - low) >> lost << width | np.uint64(i)
    # One call to `sort` serves both rounds, since each call is a copy to compile.
    start, stop, checked = 0, count, 1
    while start < stop:
        sort(advance(order, start), stop - start, scratch)
        start = stop = 0
        while lost and checked < count and start == stop:
            prefix = order[checked] >> width
            before, after = order[checked - 1] & position_mask, order[checked] & position_mask
            if order[checked - 1] >> width == prefix and keys[before] > keys[after]:
                start = stop = checked
                while (
                    start > 0 and (keys[order[start - 1] & position_mask] - low) >> lost == prefix
                ):
                    start -= 1
                while stop < count and order[stop] >> width == prefix:
                    stop += 1
                for i in range(start, stop):
                    position = order[i] & position_mask
                    order[i] = ((keys[position] - low) & lost_mask) << width | position
                checked = stop
            checked += 1
    for i in range(count):
        order[i] &= position_mask
        scratch[i] = fetch(keys, order[i])
    for i in range(count):
        keys[i] = scratch[i]


def group(source: Source, wanted: Wanted) -> Groups:
    """The groups of `source` in ascending order, from one kernel on the caller's thread."""
    size = source.size
    keys = np.empty(2 * size + scratch_words(size), np.uint64)
    first, counts = indices(size, wanted.first), indices(size, wanted.counts)
    inverse = wanted.new_inverse(size)
    if wanted.first or wanted.inverse:
        total = _group_stably((0, size), source.words, keys, first, inverse, counts)
    else:
        total = _group((0, size), source.words, keys, counts)
    # Copies, so that a few groups don't keep the whole scratch space alive.
    first = first[:total].copy() if wanted.first else NO_INDICES
    counts = counts[:total].copy() if wanted.counts else NO_INDICES
    return Groups(keys[:total].copy(), first, inverse, counts)


@jit.helper
def _compact(keys: Pointer, size: int, counts: Pointer) -> int:
    """Keep one of each run of equal keys, and return how many that leaves."""
    last, previous, length = 0, keys[0], 0
    for i in range(size):
        key = keys[i]
        is_new = key != previous
        last += is_new
        keys[last] = previous = key
        if given(counts):
            counts[last] = length = length * (1 - is_new) + 1
    return last + 1


@Kernel
def _group(
    chunk: int, start: int, size: int, source: Pointer, keys: Pointer, counts: Pointer
) -> int:
    read(source, 0, size, keys)
    sort(keys, size, advance(keys, size))
    return _compact(keys, size, counts)


@Kernel
def _group_stably(
    chunk: int,
    start: int,
    size: int,
    source: Pointer,
    keys: Pointer,
    first: Pointer,
    inverse: Pointer,
    counts: Pointer,
) -> int:
    order = advance(keys, size)
    read(source, 0, size, keys)
    stable_order(keys, size, order, advance(order, size))
    number, position = -1, order[0]
    for i in range(size):
        is_new = (i == 0) | (keys[i] != keys[max(i - 1, 0)])
        number += is_new
        position = order[i] if is_new else position
        if given(first):
            first[number] = position
        if given(inverse):
            inverse[order[i]] = number
    return _compact(keys, size, counts)
