"""One thread's selection of several ranks at once, by partitions that take no branches."""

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

# A stretch this short is sorted by insertion.
_SHORT = 6
# From this many keys on, a pivot is worth a sample of several lines.
_WELL_SAMPLED_FROM, _SAMPLE_LINES = 1024, 4
# Pivots come from samples for twice the depth of an even split. After that each halves the range of
# the keys, which bounds the depth by 64 more, whatever the input.
_DEEPEST = 3 * 64
_FRAME = 5

_frames = on_stack(np.int64, _FRAME * _DEEPEST)
_sample_block = on_stack(np.uint64, _SAMPLE_LINES * LINE_KEYS)


@jit.helper
def _aimed(keys: Pointer, count: int, rank: int) -> Key:
    """A key near `rank`, but towards the middle, which leaves `rank` in the smaller part."""
    lines = _SAMPLE_LINES if count >= _WELL_SAMPLED_FROM else 1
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
def _partition(keys: Pointer, count: int, riders: Pointer, bound: Key) -> int:
    """Move the keys up to `bound` to the front, and return how many there are."""
    front = 0
    if given(riders):
        for i in range(count):
            key, rider = keys[i], riders[i]
            keys[i], riders[i] = keys[front], riders[front]
            keys[front], riders[front] = key, rider
            front += key <= bound
    else:
        for i in range(count):
            key = keys[i]
            keys[i] = keys[front]
            keys[front] = key
            front += key <= bound
    return front


@jit.helper
def _insert_each(keys: Pointer, count: int, riders: Pointer) -> None:
    for end in range(1, count):
        for i in range(end, 0, -1):
            left, right = keys[i - 1], keys[i]
            keys[i - 1], keys[i] = min(left, right), max(left, right)
            if given(riders) and right < left:
                riders[i - 1], riders[i] = riders[i], riders[i - 1]


def settle(keys: Pointer, count: int, riders: Pointer, ranks: Pointer, wanted: int) -> int:
    """Partition `keys` at each of the `wanted` ascending `ranks`. `riders`, if any, move too."""
    frames, depth, one = _frames(), 0, np.uint64(1)
    low, high, first, last, patience = 0, count, 0, wanted, 2 * bit_length(count)
    pivot, peels = one, False
    while True:
        stretch, size = advance(keys, low), high - low
        own_riders = only_if(given(riders), advance(riders, low))
        if first < last and size > _SHORT:
            if not peels:
                if patience > 0:
                    pivot = _aimed(stretch, size, ranks[first + last >> 1] - low)
                else:
                    least, greatest = key_range(stretch, size)
                    pivot = greatest - (greatest - least >> one)
                patience, peels = patience - 1, pivot < one
            cut = low + _partition(stretch, size, own_riders, pivot - np.uint64(not peels))
            middle = first
            while middle < last and ranks[middle] < cut:
                middle += 1
            if peels or cut == low:
                # The pivot is the least key. The next pass takes all that equal it out of the way.
                low, first, peels = cut, middle, not peels
            else:
                frame = advance(frames, _FRAME * depth)
                frame[0], frame[1], frame[2], frame[3], frame[4] = cut, high, middle, last, patience
                high, last, depth = cut, middle, depth + 1
            continue
        if first < last:
            _insert_each(stretch, size, own_riders)
        if not depth:
            return 0
        depth -= 1
        frame = advance(frames, _FRAME * depth)
        low, high, first, last, patience = frame[0], frame[1], frame[2], frame[3], frame[4]


def _build() -> Callable[..., int]:
    return settle


@planner
def address() -> int:
    """The `selector` that `select` needs. Kernels share its code."""
    words, ranks = pointer_type(np.uint64), pointer_type(np.int64)
    return jit.address(_build, (words, INT64, words, ranks, INT64))


@jit.helper
def select(
    selector: int, keys: Pointer, count: int, riders: Pointer, ranks: Pointer, wanted: int
) -> None:
    """`settle`, by the code that `address` gives."""
    call_address(selector, address_of(keys), count, address_of(riders), address_of(ranks), wanted)
