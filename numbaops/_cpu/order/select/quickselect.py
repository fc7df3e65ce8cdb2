"""Quickselect for several ranks at once, on one thread, with branch-free partitions."""

from collections.abc import Callable

import numpy as np

from numbaops._core.plans import planner
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import call_address
from numbaops._cpu.compile.pointer_intrinsics import (
    LINE_KEYS,
    address_of,
    advance,
    bit_length,
    count_below,
    on_stack,
    only_if,
)
from numbaops._cpu.compile.typesystem import INT64, pointer_type
from numbaops._cpu.pointers.key_source import key_range
from numbaops._cpu.pointers.launch import Key, Pointer, given

# A segment this short is sorted by insertion.
_SHORT = 6
# From this many keys on, a pivot is chosen from a sample of several cache lines.
_LARGE_SAMPLE_FROM, _SAMPLE_LINES = 1024, 4
# Pivots come from samples for twice the depth of an even split. After that each halves the range of
# the keys, which bounds the depth by 64 more, whatever the input.
_DEEPEST = 3 * 64
_FRAME = 5

_frames = on_stack(np.int64, _FRAME * _DEEPEST)
_sample_block = on_stack(np.uint64, _SAMPLE_LINES * LINE_KEYS)


@jit.helper
def _choose_pivot(keys: Pointer, count: int, rank: int) -> Key:
    """A key near `rank`, but towards the middle, which leaves `rank` in the smaller part."""
    lines = _SAMPLE_LINES if count >= _LARGE_SAMPLE_FROM else 1
    sample, size = _sample_block(), lines * LINE_KEYS
    gap = (count << 5) // size
    for i in range(size):
        sample[i] = keys[(2 * i + 1) * gap >> 6]
    place = int((rank + 0.5) * size / count)
    place += (lines + 1 >> 1) * (1 if 2 * place < size else -1)
    pivot = np.uint64(0)
    for i in range(size):
        below = 0
        for line in range(lines):
            below += count_below(advance(sample, line * LINE_KEYS), sample[i])
        pivot = max(pivot, sample[i] * np.uint64(below <= place))
    return pivot


@jit.helper
def _partition(keys: Pointer, count: int, payload: Pointer, bound: Key) -> int:
    """Move the keys up to `bound` to the front, and return how many there are."""
    front = 0
    if given(payload):
        for i in range(count):
            key, item = keys[i], payload[i]
            keys[i], payload[i] = keys[front], payload[front]
            keys[front], payload[front] = key, item
            front += key <= bound
    else:
        for i in range(count):
            key = keys[i]
            keys[i] = keys[front]
            keys[front] = key
            front += key <= bound
    return front


@jit.helper
def _insertion_sort(keys: Pointer, count: int, payload: Pointer) -> None:
    for end in range(1, count):
        for i in range(end, 0, -1):
            left, right = keys[i - 1], keys[i]
            keys[i - 1], keys[i] = min(left, right), max(left, right)
            if given(payload) and right < left:
                payload[i - 1], payload[i] = payload[i], payload[i - 1]


def partition_at(keys: Pointer, count: int, payload: Pointer, ranks: Pointer, wanted: int) -> int:
    """Partition `keys` at the first `wanted` of the ascending `ranks`, moving any `payload` too."""
    frames, depth, one = _frames(), 0, np.uint64(1)
    low, high, first, last, depth_budget = 0, count, 0, wanted, 2 * bit_length(count)
    pivot, strips_minimum = one, False
    while True:
        segment, size = advance(keys, low), high - low
        own_payload = only_if(given(payload), advance(payload, low))
        if first < last and size > _SHORT:
            if not strips_minimum:
                if depth_budget > 0:
                    pivot = _choose_pivot(segment, size, ranks[first + last >> 1] - low)
                else:
                    least, greatest = key_range(segment, size)
                    pivot = greatest - (greatest - least >> one)
                depth_budget, strips_minimum = depth_budget - 1, pivot < one
            cut = low + _partition(
                segment, size, own_payload, pivot - np.uint64(not strips_minimum)
            )
            middle = first
            while middle < last and ranks[middle] < cut:
                middle += 1
            if strips_minimum or cut == low:
                # The pivot is the least key, so the next pass splits off all keys that equal it.
                low, first, strips_minimum = cut, middle, not strips_minimum
            else:
                frame = advance(frames, _FRAME * depth)
                frame[0], frame[1], frame[2], frame[3] = cut, high, middle, last
                frame[4] = depth_budget
                high, last, depth = cut, middle, depth + 1
            continue
        if first < last:
            _insertion_sort(segment, size, own_payload)
        if not depth:
            return 0
        depth -= 1
        frame = advance(frames, _FRAME * depth)
        low, high, first, last, depth_budget = frame[0], frame[1], frame[2], frame[3], frame[4]


def _build() -> Callable[..., int]:
    return partition_at


@planner
def address() -> int:
    """The `selector` that `select` needs. Kernels share its code."""
    words, ranks = pointer_type(np.uint64), pointer_type(np.int64)
    return jit.address(_build, (words, INT64, words, ranks, INT64))


@jit.helper
def select(
    selector: int, keys: Pointer, count: int, payload: Pointer, ranks: Pointer, wanted: int
) -> None:
    """`partition_at`, by the code that `address` gives."""
    call_address(selector, address_of(keys), count, address_of(payload), address_of(ranks), wanted)
