"""Order statistics of windows of any length, in time that grows with its logarithm.

A stretch is sorted once. The window is then a set of bits, one per place in that order, and a
tree over their words counts those below any place, or finds the place of any rank.
"""

from typing import Any

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.windows import Order, Span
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

# A stretch has results for this many windows' lengths, and at least so many. More spreads the cost
# of its overlap with the next one, and sorts in a slower cache.
_WINDOWS, _FEWEST = 3, 1024
# About the scratch that a thread needs for each value of its stretch.
_BYTES_PER_VALUE = 33

# The words of a job's `shape`.
_LENGTH, _INNER, _ITEMSIZE, _BEFORE, _AFTER, _RESULTS, _STRETCHES, _HELD, _ROOM, _SHARE = range(10)
_as_words = pointer_to(np.int64)


def run(array: np.ndarray, order: Order, axis: int, span: Span, settings: Any) -> np.ndarray:
    """The results, given the settings `q` and `min_count`."""
    job = Slices(array, axis, order.result)
    threads, results = _share_out(job, span.size)
    stretches, held = -(-job.length // results), min(results + span.size, job.length)
    room = max(radix.room(held, ordered=True), 3 * held)
    share = held + room + 2 * (held // 64 + 16) * 2
    words = job.length, job.inner, order.result.itemsize, *span, results, stretches, held, room
    bounds = split(job.count * stretches, threads, results)
    ranks = NO_INDICES
    if order.method:
        counts = np.arange(min(span.size, job.length) + 1, dtype=np.float64)
        ranks = np.stack(order.method.locate(counts, settings[0])[:2], axis=1)
    source, finish = (
        Source(job.moved),
        emitted_loops.address(_finish, order, dtypes.native(array.dtype)),
    )
    _stretches(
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


def _share_out(job: Slices, window: int) -> tuple[int, int]:
    """How many threads work, and how many results a stretch has.

    Where memory is short, stretches of two windows get the most results from it in a given time.
    """
    input_bytes = job.moved.nbytes
    threads = affordable_threads(min(2 * window, job.length) * _BYTES_PER_VALUE, input_bytes)
    affordable = max(scratch_budget(input_bytes) // (threads * _BYTES_PER_VALUE) - window, window)
    # Even the longest windows are shared out, though each stretch then sorts nearly all.
    even = max(-(-job.length // -(-threads // job.count)), window // 4)
    return threads, min(max(min(_WINDOWS * window, even, affordable), _FEWEST), job.length)


def _finish(order: Order, dtype: np.dtype, *words: Any) -> None:
    """Write a result, from two keys or else from a lead and whether the last value is a gap."""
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
    """A node counts the bits under its left child. Gaps sort last, and count for nothing."""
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
        rank, word, place = (
            rank - (lower & passes),
            word >> (width & passes),
            place + (width & passes),
        )
        width >>= 1
    return place


@Kernel
def _stretches(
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
    order = advance(line, shape[_HELD])
    ascending, origins = _as_words(line), _as_words(order)
    places, ends = advance(origins, shape[_HELD]), advance(origins, 2 * shape[_HELD])
    bits, levels = advance(origins, shape[_ROOM]), 0
    while 64 << levels <= shape[_HELD]:
        levels += 1
    tree, is_rank = advance(bits, 1 << levels), address_of(ranks) == 0
    for unit in range(start, stop):
        number, stretch = divmod(unit, shape[_STRETCHES])
        first = stretch * shape[_RESULTS]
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
