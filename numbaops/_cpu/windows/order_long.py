"""Quantiles and ranks of windows of any length, in time that grows with the length's logarithm.

A segment of the slice is sorted once. A window is then a bit set over the sorted positions. A
binary tree of counts over the set's words gives the rank of a position, or the position of a rank.
"""

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.types import Value
from numbaops._core.windows import OrderStatistic, Span
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import WORD, call_address
from numbaops._cpu.compile.pointer_intrinsics import (
    address_of,
    advance,
    count_bits,
    lowest_bit,
    pointer_to,
)
from numbaops._cpu.order.interpolate import decoded
from numbaops._cpu.order.slice_buffers import Slices
from numbaops._cpu.pointers.key_source import Source, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    affordable_threads,
    scratch_budget,
    split,
)
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.sorting import radix
from numbaops._cpu.windows import emitted_loops

# A segment spans this many windows, and has at least so many results. Longer segments overlap less,
# but are sorted in a slower cache.
_WINDOWS_PER_SEGMENT, _MIN_RESULTS = 3, 1024
# About the scratch that a thread needs for each value of its segment.
_BYTES_PER_VALUE = 33

# The words of a job's `shape`.
_LENGTH, _INNER, _ITEMSIZE, _BEFORE, _AFTER = range(5)
_RESULTS, _SEGMENTS, _CAPACITY, _ROOM, _SHARE = range(5, 10)
_as_words = pointer_to(np.int64)


def run(
    array: np.ndarray, order: OrderStatistic, axis: int, span: Span, settings: tuple[float, int]
) -> np.ndarray:
    """The results, given the settings `q` and `min_count`."""
    job = Slices(array, axis, order.result)
    threads, results = _divide_work(job, span.size)
    segments, capacity = -(-job.length // results), min(results + span.size, job.length)
    room = max(radix.room(capacity, ordered=True), 3 * capacity)
    share = capacity + room + 2 * (capacity // 64 + 16) * 2
    words = job.length, job.inner, order.result.itemsize, *span, results, segments, capacity, room
    bounds = split(job.count * segments, threads, results)
    ranks = NO_INDICES
    if order.method:
        counts = np.arange(min(span.size, job.length) + 1, dtype=np.float64)
        ranks = np.stack(order.method.locate(counts, settings[0])[:2], axis=1)
    source = Source(job.moved)
    finish = emitted_loops.address(_finish, order, dtypes.native(array.dtype))
    _segments(
        bounds,
        source.words,
        np.array([*words, share], np.int64),
        np.empty((len(bounds) - 1) * share, np.uint64),
        ranks,
        np.array(settings, np.float64),
        job.memory,
        keys.ceiling(array.dtype),
        radix.address(),
        finish,
    )
    return job.result


def _divide_work(job: Slices, window: int) -> tuple[int, int]:
    """How many threads work, and how many results a segment has.

    Where memory is short, segments of two windows make the best use of it.
    """
    input_bytes = job.moved.nbytes
    threads = affordable_threads(min(2 * window, job.length) * _BYTES_PER_VALUE, input_bytes)
    affordable = max(scratch_budget(input_bytes) // (threads * _BYTES_PER_VALUE) - window, window)
    # Even the longest windows are shared out, though each segment then sorts nearly all.
    even = max(-(-job.length // -(-threads // job.count)), window // 4)
    results = min(_WINDOWS_PER_SEGMENT * window, even, affordable)
    return threads, min(max(results, _MIN_RESULTS), job.length)


def _finish(order: OrderStatistic, dtype: np.dtype, *words: Value) -> None:
    """Write a quantile from its two keys, or a rank from its lead and whether it is a gap's."""
    count, first, second, out, scalars = words
    settings, count = emitted_loops.words_at(scalars, np.float64), count.astype(np.float64)
    q, min_count = next(settings), next(settings)
    if order.method:
        low, high = (decoded(key.view(np.uint64), dtype) for key in (first, second))
        if dtype.itemsize < 8:
            low, high = low.astype(np.float64), high.astype(np.float64)
        found = order.quantile(low, high, order.method.locate(count, q)[2], count, min_count)
    else:
        found = order.rank(first, count, second != 0, min_count)
    out.emitter.store(found, Access(order.result, 1), out.parts[0], WORD(0))


@jit.helper
def _toggle(bits: Pointer, tree: Pointer, levels: int, place: int, change: int) -> None:
    """Flip a bit. Each node counts the bits under its left child, apart from those of gaps."""
    bits[place >> 6] ^= 1 << (place & 63)
    node = (place >> 6) + (1 << levels)
    for _ in range(levels):
        tree[node >> 1] += change & ((node & 1) - 1)
        node >>= 1


@jit.helper
def _count_below(bits: Pointer, tree: Pointer, levels: int, place: int) -> int:
    count = count_bits(bits[place >> 6] & ~(-1 << (place & 63)))
    node = (place >> 6) + (1 << levels)
    for _ in range(levels):
        count += tree[node >> 1] & -(node & 1)
        node >>= 1
    return count


@jit.helper
def _place_of(bits: Pointer, tree: Pointer, levels: int, rank: int) -> int:
    node = 1
    for _ in range(levels):
        passes = (tree[node] - 1 - rank) >> 63
        rank -= tree[node] & passes
        node = 2 * node - passes
    place = (node - (1 << levels)) << 6
    word, width = bits[place >> 6], 32
    while width:
        lower = count_bits(word & ~(-1 << width))
        passes = (lower - 1 - rank) >> 63
        rank -= lower & passes
        word >>= width & passes
        place += width & passes
        width >>= 1
    return place


@Kernel
def _segments(
    thread: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    ranks: Pointer,
    settings: Pointer,
    out: Pointer,
    ceiling: Key,
    sorter: int,
    finish: int,
) -> int:
    length, inner, before, after = shape[_LENGTH], shape[_INNER], shape[_BEFORE], shape[_AFTER]
    line = advance(scratch, thread * shape[_SHARE])
    order = advance(line, shape[_CAPACITY])
    ascending, origins = _as_words(line), _as_words(order)
    places, ends = advance(origins, shape[_CAPACITY]), advance(origins, 2 * shape[_CAPACITY])
    bits, levels = advance(origins, shape[_ROOM]), 0
    while 64 << levels <= shape[_CAPACITY]:
        levels += 1
    tree, is_rank = advance(bits, 1 << levels), address_of(ranks) == 0
    for unit in range(start, stop):
        number, segment = divmod(unit, shape[_SEGMENTS])
        first = segment * shape[_RESULTS]
        last = min(first + shape[_RESULTS], length)
        low = max(first - before, 0)
        size = min(last + after, length) - low
        read(source, number * length + low, size, line)
        radix.sort(sorter, line, size, order, advance(order, size))
        present = 0
        for i in range(size):
            places[origins[i]] = i
            present += line[i] <= ceiling
        # For ranks, `origins` and `ends` get the bounds of each place's run of equal keys.
        for i in range(size * is_rank):
            j = size - 1 - i
            origins[i] = origins[i - 1] if i and line[i] == line[i - 1] else i
            ends[j] = ends[j + 1] if i and line[j] == line[j + 1] else j + 1
        for i in range(2 << levels):
            bits[i] = 0

        outer, column = divmod(number, inner)
        count = entered = left = 0
        for i in range(first, last):
            while entered < min(i + after + 1 - low, size):
                change = (places[entered] - present) >> 63 & 1
                _toggle(bits, tree, levels, places[entered], change)
                count, entered = count + change, entered + 1
            if left < i - before - low:
                change = (places[left] - present) >> 63 & 1
                _toggle(bits, tree, levels, places[left], -change)
                count, left = count - change, left + 1
            one = other = 0
            if is_rank:
                place = places[entered - 1]
                one = _count_below(bits, tree, levels, origins[place]) - count
                one += _count_below(bits, tree, levels, ends[place])
                other = 1 if place >= present or i + after >= length else 0
            elif count:
                lower, upper = ranks[2 * count], ranks[2 * count + 1]
                place = _place_of(bits, tree, levels, lower)
                one = ascending[place]
                rest = bits[place >> 6] & -1 << (place & 63) << upper - lower
                if rest:
                    other = ascending[(place & -64) + lowest_bit(rest)]
                else:
                    other = ascending[_place_of(bits, tree, levels, upper)]
            target = address_of(out) + ((outer * length + i) * inner + column) * shape[_ITEMSIZE]
            call_address(finish, count, one, other, target, address_of(settings))
    return 0
