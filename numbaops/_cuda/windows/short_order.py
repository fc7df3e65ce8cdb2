"""Order statistics of short moving windows, in one launch.

A team loads a segment of a slice into shared memory as keys. For each result, a thread takes the
window's keys into its registers. It sorts them by a network, or for a rank compares them.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import keys, layout
from numbaops._core.layout import Loop
from numbaops._core.types import Value
from numbaops._core.windows import Extent, OrderStatistic, source_place
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Kernel, SharedArray, Words, cuda, factory
from numbaops._cuda.device.arrays import View
from numbaops._cuda.order import network, slices
from numbaops._cuda.order.tiles import Tile
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Cursor, Launch
from numbaops._cuda.simt.teams import Seating

# A longer window doesn't fit in a thread's registers. Each length has a kernel of its own.
LONGEST = 32
# The keys that a thread loads. More make a longer segment, which shares fewer with the next.
PER_THREAD = 16


def moving_order(
    array: View, order: OrderStatistic, extent: Extent, q: float, min_count: int
) -> View:
    """`order` of the values in each window, which has at most `LONGEST` places."""
    axis, span, mode = extent
    result = slices.new_result(array, axis, order.result)
    rows, out = slices.along_one(array, axis), slices.along_one(result, axis)
    (*kept, length), lane = rows.shape, (rows.strides[-1], out.strides[-1])
    # A third operand holds the place of a segment's first result.
    strides = [rows.strides, out.strides, (0,) * len(kept)]
    loops = layout.loops(kept, strides, (), layout.memory_order(kept, rows.strides[:-1]))
    across = bool(loops) and 0 < abs(loops[0].strides[0]) < abs(lane[0])
    spacing = min(WARP, operands.power_above(loops[0].length)) if across else 1
    size = min(BLOCK // spacing, operands.power_above(-(-(length + span.size - 1) // PER_THREAD)))
    step = size * PER_THREAD - (span.size - 1)
    segments = Loop(-(-length // step), (0, 0, step), False)
    loops.insert(across, segments)

    seating, count = Seating(size, spacing), math.prod(kept) * segments.length
    tile = Tile((keys.key_dtype(array.dtype),), PER_THREAD)
    settings = tuple(np.array([q, min_count], np.float64).view(np.int64).tolist())
    Launch(
        _window_kernel(order, array.dtype, tile, span.size, mode),
        seating.threads(count),
        (lane, operands.nest(loops), (count, length, span.before), seating.exponents(), settings),
    )(rows, out, 0)
    return result


def _count(flags: Sequence[Value]) -> Value:
    return functools.reduce(np.add, [flag.astype(np.int32) for flag in flags])


def _chosen(entries: Sequence[network.Entry], place: Value) -> Value:
    """The key at a place. Registers can't be indexed, so each one is considered."""
    (found,), place = entries[0], place.astype(np.int32)
    for k, (key,) in enumerate(entries[1:], 1):
        found = np.where(place == k, key, found)
    return found


@factory
def _window_kernel(
    order: OrderStatistic, source: np.dtype, tile: Tile, window: int, mode: str | None
) -> Kernel:
    # Places beyond the slice get the greatest key, which is that of a NaN, and so sort last.
    words, gap, each = tile.starts()[-1] // 8, ~tile.fields[0].type(0), tile.each

    def slot_of(seat: Words, place: Value) -> Value:
        thread, member, _, spacing_bits = seat
        first = tile.slots(thread - (member << spacing_bits), spacing_bits)[0]
        return first + (place << spacing_bits).astype(np.int32)

    @instructions.step
    def take(shared: SharedArray, cursor: Cursor, lane: Words, counts: Words, seat: Words) -> None:
        (_, length, before), (_, member, size, _) = counts, seat
        own = [member + size * k for k in range(each)]
        places = [cursor[2] - before + at for at in own]
        read = [source_place(place, length, mode or "nearest") for place in places]
        values = [instructions.load(cursor[0] + at * lane[0], source)[0] for at in read]
        for at, place, found, value in zip(own, places, read, values, strict=True):
            (key,) = keys.encode(value)
            tile.put(
                shared, slot_of(seat, at), (key if mode else np.where(place == found, key, gap),)
            )

    @instructions.step
    def write(shared: SharedArray, cursor: Cursor, given: Words, seat: Words, at: Value) -> None:
        lane, (_, length, before), settings = given
        q, min_count = (word.view(np.float64) for word in settings)
        entries = [tile.get(shared, slot_of(seat, at + k)) for k in range(window)]
        start, (last,) = cursor[2] + at - before, entries[-1]
        if keys.has_nan(source):
            count, is_gap = _count([key != gap for (key,) in entries]), last == gap
        elif mode:
            count, is_gap = instructions.constant(np.int32(window)), np.False_
        else:
            count = np.minimum(start + window, length) - np.maximum(start, 0)
            is_gap = start + window > length
        if order.method:
            *ranks, share = order.method.locate(count.astype(np.float64), q)
            ascending = network.sort(entries)
            low, high = (keys.decode(_chosen(ascending, rank), source) for rank in ranks)
            found = order.quantile(low, high, share, count.astype(np.float64), min_count)
        else:
            below = _count([key < last for (key,) in entries])
            # The greatest integer has the key of a gap.
            above = count - np.minimum(_count([key <= last for (key,) in entries]), count)
            found = order.rank(below - above, count.astype(np.float64), is_gap, min_count)
        instructions.store(cursor[1] + (cursor[2] + at) * lane[1], [found.astype(order.result)])

    @cuda.jit
    def sliding(
        origin: Cursor, lane: Words, nest: Words, counts: Words, seating: Words, settings: Words
    ) -> None:
        shared = cuda.shared.array(words, np.int64)
        thread, size = cuda.threadIdx.x, 1 << seating[0]
        team, member = teams.seat(cuda.blockIdx.x * cuda.blockDim.x + thread, seating)
        busy, seat = team < counts[0], (thread, member, size, seating[1])
        cursor = teams.seek(origin, nest, team)
        if busy:
            take(shared, cursor, lane, counts, seat)
        cuda.syncthreads()
        if busy:
            for at in range(member, min(size * each - (window - 1), counts[1] - cursor[2]), size):
                write(shared, cursor, (lane, counts, settings), seat, at)

    return sliding
