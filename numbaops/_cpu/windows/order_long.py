"""Quantiles and ranks of windows of any length, in time that grows with the length's logarithm.

A segment of the slice is sorted once. A window is then a bit set over the sorted positions. A
binary tree of counts over the set's words gives the rank of a position, or the position of a rank.
"""

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.types import Value
from numbaops._core.window_bounds import Bounds
from numbaops._core.windows import OrderStatistic, Span
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES, call_address, load
from numbaops._cpu.compile.pointer_intrinsics import (
    address_of,
    advance,
    count_bits,
    lowest_bit,
    pointer_to,
)
from numbaops._cpu.order.interpolate import decoded
from numbaops._cpu.pointers.key_source import Addresses, Source, read
from numbaops._cpu.pointers.launch import (
    NO_INDICES,
    Kernel,
    Key,
    Pointer,
    affordable_threads,
    given,
    scratch_budget,
    split,
)
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.sorting import radix

# A segment spans this many windows, and has at least so many results. Longer segments overlap less,
# but are sorted in a slower cache.
_WINDOWS_PER_SEGMENT, _MIN_RESULTS = 3, 1024
# About the scratch that a thread needs for each value of its segment.
_BYTES_PER_VALUE = 33

# The words of a job's `shape`.
_LENGTH, _RESULTS, _OUT_STRIDE, _BEFORE, _SIZE, _STEP, _STOPS = range(7)
_RUN, _RUNS, _CAPACITY, _ROOM, _SHARE = range(7, 12)
_as_words = pointer_to(np.int64)


def run(
    lines: np.ndarray,
    out: np.ndarray,
    order: OrderStatistic,
    settings: tuple[float, int],
    windows: Span | Bounds,
    step: int = 1,
) -> None:
    """Write the results along the last axis of `out`, given the settings `q` and `min_count`.

    `lines` has the other axes of `out`, and then those of a slice, which is read in C order. Each
    place of a span stands for `step` of its values. Bounds must be contiguous along the last axis.
    """
    count, slices = out.shape[-1], out.size // out.shape[-1]
    length, starts, limits = lines.size // slices, None, [0, 0, 0, 0]
    if isinstance(windows, Span):
        longest = windows.size * step
        limits[:3] = windows.before * step, longest, step
    else:
        longest = max(int((windows.stops - windows.starts).max()), 1)
        starts = Addresses(np.broadcast_to(windows.starts[..., 0], out.shape[:-1]))
        limits[3] = windows.stops.ctypes.data - windows.starts.ctypes.data
    threads, results = _divide_work(lines.nbytes // step, slices, count * step, longest)
    results = -(-results // step)
    runs, capacity = -(-count // results), min(results * step + longest, length)
    room = max(radix.room(capacity, ordered=True), 3 * capacity)
    share = capacity + room + 2 * (capacity // 64 + 16) * 2
    words = length, count, out.strides[-1], *limits, results, runs, capacity, room, share
    chunks = split(slices * runs, threads, results * step)
    ranks = NO_INDICES
    if order.method:
        counts = np.arange((capacity if starts else min(longest, length)) + 1, dtype=np.float64)
        ranks = np.stack(order.method.locate(counts, settings[0])[:2], axis=1)
    source, targets = Source(lines), Addresses(out[..., 0])
    _segments(
        chunks,
        source.words,
        starts.words if starts else NO_INDICES,
        targets.words,
        np.array(words, np.int64),
        np.empty((len(chunks) - 1) * share, np.uint64),
        ranks,
        np.array(settings, np.float64),
        keys.ceiling(lines.dtype),
        radix.address(),
        emitted_loops.address(_finish, order, dtypes.native(lines.dtype)),
    )


def _divide_work(input_bytes: int, slices: int, length: int, window: int) -> tuple[int, int]:
    """How many threads work, and by how many values a window moves in one run of results.

    Where memory is short, segments of two windows make the best use of it.
    """
    threads = affordable_threads((window + min(window, length)) * _BYTES_PER_VALUE, input_bytes)
    affordable = max(scratch_budget(input_bytes) // (threads * _BYTES_PER_VALUE) - window, window)
    # Even the longest windows are shared out, though each segment then sorts nearly all.
    even = max(-(-length // -(-threads // slices)), window // 4)
    moves = min(_WINDOWS_PER_SEGMENT * window, even, affordable)
    return threads, min(max(moves, _MIN_RESULTS), length)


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


@jit.helper
def _window(shape: Pointer, bounds: int, result: int) -> tuple[int, int]:
    """A window's start and stop. `bounds` is the address of the slice's starts, if it has any."""
    start = result * shape[_STEP] - shape[_BEFORE]
    stop = start + shape[_SIZE]
    if bounds:
        at = bounds + result * WORD_BYTES
        start, stop = load(at), load(at + shape[_STOPS])
    return max(start, 0), stop


@jit.helper
def _segment_end(shape: Pointer, bounds: int, first: int, end: int) -> int:
    """Where the results of a segment end. In a burst, they span only a few of their windows."""
    if not bounds:
        return end
    low, stop = _window(shape, bounds, first)
    size = stop - low + max(_WINDOWS_PER_SEGMENT * (stop - low), _MIN_RESULTS)
    last, limit = first + 1, low + min(size, shape[_CAPACITY])
    while last < end and _window(shape, bounds, last)[1] <= limit:
        last += 1
    return last


@Kernel
def _segments(
    thread: int,
    start: int,
    stop: int,
    source: Pointer,
    starts: Pointer,
    targets: Pointer,
    shape: Pointer,
    scratch: Pointer,
    ranks: Pointer,
    settings: Pointer,
    ceiling: Key,
    sorter: int,
    finish: int,
) -> int:
    length, capacity, is_rank = shape[_LENGTH], shape[_CAPACITY], not given(ranks)
    line = advance(scratch, thread * shape[_SHARE])
    order = advance(line, capacity)
    ascending, origins = _as_words(line), _as_words(order)
    places, ends = advance(origins, capacity), advance(origins, 2 * capacity)
    bits = advance(origins, shape[_ROOM])
    for unit in range(start, stop):
        number, run = divmod(unit, shape[_RUNS])
        read(targets, number, 1, line)
        out, bounds = ascending[0], 0
        if given(starts):
            read(starts, number, 1, line)
            bounds = ascending[0]
        first = run * shape[_RUN]
        end = min(first + shape[_RUN], shape[_RESULTS])
        while first < end:
            last = _segment_end(shape, bounds, first, end)
            # These limits also hold if another thread wrote to `x` while its bounds were found.
            low = min(_window(shape, bounds, first)[0], length - 1)
            size = max(min(_window(shape, bounds, last - 1)[1], length) - low, 1)
            read(source, number * length + low, size, line)
            radix.sort(sorter, line, size, order, advance(order, size))
            present = levels = 0
            for i in range(size):
                places[origins[i]] = i
                present += line[i] <= ceiling
            # For ranks, `origins` and `ends` get the bounds of each place's run of equal keys.
            for i in range(size * is_rank):
                j = size - 1 - i
                origins[i] = origins[i - 1] if i and line[i] == line[i - 1] else i
                ends[j] = ends[j + 1] if i and line[j] == line[j + 1] else j + 1
            while 64 << levels <= size:
                levels += 1
            tree = advance(bits, 1 << levels)
            for i in range(2 << levels):
                bits[i] = 0

            count = entered = left = 0
            for i in range(first, last):
                begin, reach = _window(shape, bounds, i)
                while entered < min(reach - low, size):
                    change = (places[entered] - present) >> 63 & 1
                    _toggle(bits, tree, levels, places[entered], change)
                    count, entered = count + change, entered + 1
                while left < min(begin - low, entered):
                    change = (places[left] - present) >> 63 & 1
                    _toggle(bits, tree, levels, places[left], -change)
                    count, left = count - change, left + 1
                one = other = 0
                if count and is_rank:
                    place = places[entered - 1]
                    one = _count_below(bits, tree, levels, origins[place]) - count
                    one += _count_below(bits, tree, levels, ends[place])
                    other = 1 if place >= present or reach > length else 0
                elif count:
                    lower, upper = ranks[2 * count], ranks[2 * count + 1]
                    place = _place_of(bits, tree, levels, lower)
                    one = ascending[place]
                    rest = bits[place >> 6] & -1 << (place & 63) << upper - lower
                    if rest:
                        other = ascending[(place & -64) + lowest_bit(rest)]
                    else:
                        other = ascending[_place_of(bits, tree, levels, upper)]
                target = out + i * shape[_OUT_STRIDE]
                call_address(finish, count, one, other, target, address_of(settings))
            first = last
    return 0
