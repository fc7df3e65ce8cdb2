"""One thread's most-significant-digit radix sort, for keys that fit in its cache.

A counting pass scatters the keys into about as many bins as there are keys, by the leading bits of
their own range. Crowded bins get another pass, which takes at least four bits off their range, so
no input needs more than 16. The keys are then near their places, and an insertion sort finishes.
"""

from collections.abc import Callable

import numpy as np

from numbaops._core.plans import planner
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import call_address
from numbaops._cpu.compile.pointer_intrinsics import (
    address_of,
    advance,
    as_halves,
    bit_length,
    fetch,
)
from numbaops._cpu.compile.typesystem import INT64, pointer_type
from numbaops._cpu.pointers.key_source import key_range
from numbaops._cpu.pointers.launch import Bounds, Pointer, given, running_total, signed

# Counters have 32 bits. So must a position, or sorting with positions would need a third round.
MOST_KEYS = 1 << 32
# A bin with more keys gets another pass, whose set-up costs less than an insertion sort would.
_CROWDED = 16
# More bins mean fewer passes, until the counters no longer fit in cache.
_MAX_BIN_BITS = 16
# Rounds of branch-free exchanges: each saves the insertion sort some mispredicted branches.
_EXCHANGE_ROUNDS = 2


def room(count: int, ordered: bool) -> int:
    """How many words `count` keys take with their order, if wanted, and the scratch of `sort`."""
    if count >= MOST_KEYS:
        raise ValueError(f"one thread can't sort {count} items: the limit is {MOST_KEYS - 1}")
    return words_for(count, ordered)


@jit.helper
def words_for(count: int, ordered: int) -> int:
    """`room`, unchecked, for kernels."""
    bins, stack = min(count, 1 << _MAX_BIN_BITS - 1), 2 * (count // _CROWDED + 1)
    return (2 + ordered) * count + bins + stack


@jit.helper
def _descents(keys: Pointer, count: int) -> int:
    descents = 0
    for i in range(count - 1):
        descents += keys[i] > keys[i + 1]
    return descents


@jit.helper
def _counting_pass(
    keys: Pointer, start: int, count: int, scratch: Pointer, bins: Pointer, top: Pointer
) -> int:
    """Order a segment by its leading bits. Push its crowded bins at `top`, and return how many."""
    segment = advance(keys, start)
    low, high = key_range(segment, count)
    shift = np.uint64(max(0, bit_length(high - low) - min(bit_length(count), _MAX_BIN_BITS)))
    used = signed((high - low) >> shift) + 1
    for b in range(used):
        bins[b] = 0
    for i in range(count):
        scratch[i] = segment[i]
        bins[(segment[i] - low) >> shift] += np.uint32(1)
    total = crowded = 0
    for b in range(used):
        size = signed(bins[b])
        if size > _CROWDED:
            top[2 * crowded], top[2 * crowded + 1] = start + total, size
            crowded += 1
        bins[b] = total
        total += size
    for i in range(count):
        key = scratch[i]
        b = (key - low) >> shift
        position = bins[b]
        bins[b], segment[position] = position + np.uint32(1), key
    return crowded


@jit.helper
def _insertion_sort(keys: Pointer, count: int) -> None:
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
def _sort_words(keys: Pointer, count: int, scratch: Pointer) -> None:
    bins = advance(scratch, count)
    stack = advance(bins, min(count, 1 << _MAX_BIN_BITS - 1))
    stack[0], stack[1] = 0, count
    depth = int(count > _CROWDED)
    while depth:
        depth -= 1
        top = advance(stack, 2 * depth)
        start, size = signed(top[0]), signed(top[1])
        if _descents(advance(keys, start), size):
            depth += _counting_pass(keys, start, size, scratch, as_halves(bins), top)
    _insertion_sort(keys, count)


def _sort(keys: Pointer, count: int, order: Pointer, scratch: Pointer) -> int:
    # For `order`, each position is packed into the low bits of its key. If that pushes out some of
    # the key's own bits, a segment that is out of order only in those is sorted again by them.
    one, width = np.uint64(1), np.uint64(bit_length(count - 1))
    low = lost = np.uint64(0)
    if given(order):
        low, high = key_range(keys, count)
        lost = np.uint64(max(0, bit_length(high - low) + bit_length(count - 1) - 64))
        for i in range(count):
            order[i] = (keys[i] - low) >> lost << width | np.uint64(i)
    position_mask, lost_mask = (one << width) - one, (one << lost) - one

    # Every round goes through one call, since helpers are inlined and each copy must be compiled.
    start, stop, checked = 0, count, 1
    while start < stop:
        _sort_words(advance(order if given(order) else keys, start), stop - start, scratch)
        start = stop = 0
        while lost and checked < count and start == stop:
            prefix = order[checked] >> width
            before, after = order[checked - 1] & position_mask, order[checked] & position_mask
            # Both tests share one branch, which is rarely taken. The first alone is unpredictable.
            if (
                max(order[checked - 1] >> width ^ prefix, np.uint64(keys[before] <= keys[after]))
                < one
            ):
                start = stop = checked
                while start and (keys[order[start - 1] & position_mask] - low) >> lost == prefix:
                    start -= 1
                while stop < count and order[stop] >> width == prefix:
                    stop += 1
                for i in range(start, stop):
                    position = order[i] & position_mask
                    order[i] = ((keys[position] - low) & lost_mask) << width | position
                checked = stop
            checked += 1

    if given(order):
        for i in range(count):
            order[i] = position = order[i] & position_mask
            scratch[i] = fetch(keys, position)
        for i in range(count):
            keys[i] = scratch[i]
    return 0


def _build_sort() -> Callable[..., int]:
    return _sort


@planner
def address() -> int:
    """The address of the code behind `sort`. Kernels share it, as it takes long to compile."""
    words = pointer_type(np.uint64)
    return jit.address(_build_sort, (words, INT64, words, words))


@jit.helper
def sort(sorter: int, keys: Pointer, count: int, order: Pointer, scratch: Pointer) -> None:
    """Put `count` keys, at least one, in ascending order, by the `sorter` that `address` gives.

    Unless `order` is null, write there where each key came from. Equal keys then keep their order.
    """
    call_address(sorter, address_of(keys), count, address_of(order), address_of(scratch))


def share_out(edges: np.ndarray, bounds: Bounds) -> list[int]:
    """Near `bounds`, the bounds of tasks that each get whole segments between `edges`."""
    return list(dict.fromkeys(edges.searchsorted(bounds).tolist()))


def share_scratch(sizes: np.ndarray, tasks: Bounds, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """The `room` for each task's largest segment, and where each task's share starts."""
    largest = np.maximum.reduceat(sizes, np.array(tasks[:-1], np.intp)).tolist()
    shares = running_total(np.array([room(size, ordered) for size in largest]))
    return np.empty(shares[-1], np.uint64), shares
