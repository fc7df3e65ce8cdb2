"""A stable radix sort, by the keys of `_core.keys`, from the lowest digit up.

Each pass counts the digits of every tile, scans the counts, and moves each tile's values to their
places. The values themselves move, so each keeps its bits. No tile spans two rows, and the counts
are scanned row after row, so one pass serves all rows and keeps each in its place.

A value that changed between its count and its move could land outside the array. So the first pass
copies the caller's values as it counts them, and moves that copy.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import Fold, State
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Kernel, SharedArray, Words, cuda, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt import operands
from numbaops._cuda.simt.operands import WARP

# A block has one thread for each digit.
_DIGIT_BITS = BLOCK.bit_length() - 1
_WARPS = BLOCK // WARP
# A larger tile writes longer runs of each digit, and takes registers and shared memory.
_MOST_PER_THREAD, _TILE_BYTES = 16, 32 << 10
# An array that fits one tile of this size gets a kernel that does less.
_FEWEST_PER_THREAD = 2

_TALLY, _INT32, _UINT32 = np.dtype(np.uint16), np.dtype(np.int32), np.dtype(np.uint32)


class _Key(NamedTuple):
    """One of the keys that `keys.encode` gives."""

    position: int
    equal_nan: bool

    def of(self, value: Value) -> Value:
        return keys.encode(value, self.equal_nan)[self.position]


@dataclass(frozen=True)
class _KeyRange(Fold):
    """The least and the greatest key, and a mask of the bits in which the keys differ."""

    source: np.dtype
    key: _Key

    commutes = True

    def start(self) -> State:
        zero = keys.key_dtype(self.source).type(0)
        return ~zero, zero, ~zero, zero

    def absorb(self, block: State, *operands: Value) -> State:
        return self.merge(block, (self.key.of(operands[0]),) * 4)

    def merge(self, earlier: State, later: State) -> State:
        ways = np.minimum, np.maximum, np.bitwise_and, np.bitwise_or
        return tuple(way(*pair) for way, *pair in zip(ways, earlier, later, strict=True))

    def results(self, state: State, *settings: Value) -> State:
        low, high, always, ever = state
        return low, high, ever ^ always


def sort(
    values: View, /, *payload: View, equal_nan: bool = False, waits: bool = True
) -> tuple[View, ...]:
    """An array in ascending order along its last axis, followed by `payload` in the same order.

    The inputs stay as they are, and may be returned. With `equal_nan`, complex NaNs keep their
    order as real ones do. If it `waits` for the device, it can skip the digits that all keys share.
    """
    moved = tuple([_dense(array) for array in (values, *payload)])
    is_private = moved[0] is not values
    is_complex = values.dtype.kind == "c"
    passes = [_Key(1, equal_nan), _Key(0, equal_nan)] if is_complex else [_Key(0, False)]
    for key in passes if values.size > 1 else ():
        low, shifts = 0, range(0, 8 * dtypes.real(values.dtype).itemsize, _DIGIT_BITS)
        if waits:
            found = reduce.results(_KeyRange(values.dtype, key), [dense.items(moved[0])], (), (0,))
            low, high, varying = dense.download_scalars(found).tolist()
            lowest_varying = max((varying & -varying).bit_length() - 1, 0)
            shifts = range(lowest_varying, (high - low).bit_length(), _DIGIT_BITS)
        for shift in shifts:
            digit = operands.as_word(low), shift
            moved, is_private = _sort_by_digit(moved, key, digit, is_private), True
    return moved


def argsort(values: View, /) -> View:
    """Where each value that `sort` gives came from."""
    _, order = sort(values, dense.positions(values.size))
    if order.dtype == np.intp:
        return order
    return evaluate.copy(order, arrays.empty(order.shape, np.intp))


def _dense(array: View) -> View:
    return array if array.is_in_c_order() else evaluate.copy(array, order="C")


def _sort_by_digit(
    sources: tuple[View, ...], key: _Key, digit: tuple[int, int], is_private: bool
) -> tuple[View, ...]:
    size, shape, kinds = sources[0].size, sources[0].shape, tuple([x.dtype for x in sources])
    room = _TILE_BYTES // (BLOCK * sum(dtype.itemsize for dtype in kinds))
    each = operands.power_below(min(room, _MOST_PER_THREAD))
    each = _FEWEST_PER_THREAD if shape[-1] <= BLOCK * _FEWEST_PER_THREAD else each
    tiles, tally = -(-shape[-1] // (BLOCK * each)), dense.position_dtype(size)
    blocks, row = size // shape[-1] * tiles, (shape[-1], tiles)
    ends = None
    if blocks > 1:
        counts = arrays.empty([BLOCK * blocks], tally)
        counting = _count_kernel(kinds[0], tally, key, each)
        values, *payload = sources
        copy = None if is_private else arrays.empty(shape, values.dtype)
        addresses = values.address, copy.address if copy else 0, counts.address
        operands.run(counting, blocks, BLOCK, *addresses, row, digit)
        sources = copy or values, *payload
        ends = scans.scan(Sum(tally, tally), counts, 0)
    targets = tuple([arrays.empty(shape, dtype) for dtype in kinds])
    places = operands.origin(sources), operands.origin(targets), ends.address if ends else 0
    operands.run(_scatter_kernel(kinds, tally, key, each), blocks, BLOCK, *places, row, digit)
    return targets


def _digit_of(value: Value, key: _Key, digit: Words) -> Value:
    """A value's digit. `digit` holds the least key, and the shift of the key's excess over it."""
    bits = key.of(value)
    low, shift = (word.astype(bits.dtype) for word in digit)
    return ((bits - low) >> shift).astype(_INT32) & (BLOCK - 1)


@instructions.step
def _locate_tile(
    block: Value, thread: Value, row: Words, per_tile: Value
) -> tuple[Value, Value, Value]:
    """Where a block's tile starts and its row ends, and where it counts the thread's digit."""
    length, tiles = row
    number, tile = instructions.divide(block, tiles)
    first = number * length
    return first + tile * per_tile, first + length, (number * BLOCK + thread) * tiles + tile


def _tile(
    array: Value, dtype: np.dtype, top: Value, end: Value, tile_size: int
) -> tuple[Column, Value]:
    """The tile that starts at `top`, and its last place. Places within a tile are int32s."""
    last = np.minimum(end - top, tile_size).astype(_INT32) - 1
    return Column(array + top * dtype.itemsize, dtype), last


@factory
def _count_kernel(dtype: np.dtype, tally: np.dtype, key: _Key, each: int) -> Kernel:
    """The counts have an axis for the rows, one for the digits, and one for a row's tiles.

    Unless the address `copy` is 0, the values that were counted are written there.
    """

    @instructions.step
    def digits_from(
        source: Value, copy: Value, top: Value, thread: Value, end: Value, digit: Words
    ) -> Value:
        (tile, last), (kept, _) = (_tile(x, dtype, top, end, BLOCK * each) for x in (source, copy))
        places = [thread.astype(_INT32) + k * BLOCK for k in range(each)]
        values = [tile.get(np.minimum(at, last)) for at in places]
        for at, value in zip(places, values, strict=True):
            kept.put(at, value, guard=(copy != 0) & (at <= last))
        return tuple([_digit_of(value, key, digit).astype(np.int64) for value in values])

    @instructions.step
    def write(counts: Value, position: Value, count: Value) -> None:
        Column(counts, tally).put(position, instructions.constant(count))

    @cuda.jit
    def counting(values: int, copy: int, counts: int, row: Words, digit: Words) -> None:
        seen = cuda.shared.array(BLOCK, np.int32)
        thread = cuda.threadIdx.x
        top, end, counter = _locate_tile(cuda.blockIdx.x, thread, row, BLOCK * each)
        found = digits_from(values, copy, top, thread, end, digit)
        seen[thread] = 0
        cuda.syncthreads()
        for k in range(each):
            if k * BLOCK < end - top - thread:
                cuda.atomic.add(seen, found[k], 1)
        cuda.syncthreads()
        write(counts, counter, seen[thread])

    return counting


@factory
def _scatter_kernel(kinds: tuple[np.dtype, ...], tally: np.dtype, key: _Key, each: int) -> Kernel:
    """A tile is first sorted in shared memory, so that neighbouring threads write neighbours."""
    tile_size = BLOCK * each
    # For each digit, how far its values move from the sorted tile, and its count in each warp.
    # Then the count of each warp's digits, and the sorted tile of each array.
    sections: list[tuple[np.dtype, int]]
    sections = [(tally, BLOCK), (_TALLY, _WARPS * BLOCK), (dtypes.INT64, _WARPS)]
    sections += [(dtype, tile_size) for dtype in kinds]
    starts = np.cumsum([0] + [dtype.itemsize * count for dtype, count in sections]).tolist()
    words = starts[-1] // 8

    def sections_of(shared: SharedArray) -> list[Column]:
        return [Column(at, dtype, shared) for at, (dtype, _) in zip(starts, sections, strict=False)]

    def own_places(thread: Value) -> list[Value]:
        """Each warp takes its own range of the tile row by row, which keeps the order."""
        lane = thread & (WARP - 1)
        first = ((thread - lane) * each + lane).astype(_INT32)
        return [first + k * WARP for k in range(each)]

    def own_counts(thread: Value) -> Value:
        return (thread - (thread & (WARP - 1))) * _WARPS

    @instructions.step
    def rank(
        shared: SharedArray, source: Value, top: Value, thread: Value, end: Value, digit: Words
    ) -> Value:
        """Each value, its warp's counter for its digit, and how many it has counted before."""
        tallies, row, lane = sections_of(shared)[1], own_counts(thread), thread & (WARP - 1)
        places, (tile, last) = own_places(thread), _tile(source, kinds[0], top, end, tile_size)
        values = [tile.get(np.minimum(at, last)) for at in places]
        for k in range(0, BLOCK, WARP):
            tallies.put(row + lane + k, _TALLY.type(0))
        ranked, lower_lanes = [], ((1 << lane) - 1).astype(_UINT32)
        for value, at in zip(values, places, strict=True):
            # What lies past the end takes the last digit, and so stays behind everything else.
            own = np.where(at <= last, _digit_of(value, key, digit), BLOCK - 1)
            peers, counter = instructions.peers(own, _DIGIT_BITS), row.astype(_INT32) + own
            instructions.sync_warp()
            earlier, ahead = tallies.get(counter), instructions.count_bits(peers & lower_lanes)
            instructions.sync_warp()
            tallies.put(counter, earlier + instructions.count_bits(peers), guard=ahead == 0)
            ranked.append((value, counter, earlier + ahead))
        return tuple(ranked)

    @instructions.step
    def total(shared: SharedArray, thread: Value) -> Value:
        """The count of this thread's digit in each warp, and of its own warp's lower digits."""
        _, tallies, warp_totals, *_ = sections_of(shared)
        counts = [tallies.get(thread + warp * BLOCK).astype(_INT32) for warp in range(_WARPS)]
        lane, own = thread & (WARP - 1), functools.reduce(np.add, counts)
        running = own
        for power in range(WARP.bit_length() - 1):
            (below,) = instructions.shuffle([running], (lane - (1 << power)) & (WARP - 1))
            running = running + below * (lane >= 1 << power)
        warp_totals.put(thread >> (WARP.bit_length() - 1), running, guard=lane == WARP - 1)
        return tuple(counts), running - own

    @instructions.step
    def set_offsets(shared: SharedArray, thread: Value, totals: Value, destination: Value) -> None:
        """Turn each counter into the place in the sorted tile at which its values start."""
        distances, tallies, warp_totals, *_ = sections_of(shared)
        counts, start = totals
        for warp in range(_WARPS - 1):
            lower = warp_totals.get(instructions.constant(np.int64(warp)))
            start = start + lower * (thread >= (warp + 1) * WARP)
        distances.put(thread, np.where(destination < 0, 0, destination - start))
        for warp, count in enumerate(counts):
            tallies.put(thread + warp * BLOCK, start)
            start = start + count

    @instructions.step
    def arrange(
        shared: SharedArray, sources: Words, top: Value, thread: Value, end: Value, ranked: Value
    ) -> None:
        _, tallies, _, *sorted_tiles = sections_of(shared)
        places = own_places(thread)
        payload = [_tile(*x, top, end, tile_size) for x in zip(sources[1:], kinds[1:], strict=True)]
        loaded = [[tile.get(np.minimum(at, last)) for at in places] for tile, last in payload]
        for (value, counter, before), *others in zip(ranked, *loaded, strict=True):
            place = tallies.get(counter) + before
            for sorted_tile, item in zip(sorted_tiles, (value, *others), strict=True):
                sorted_tile.put(place, item)

    @instructions.step
    def write(
        shared: SharedArray, targets: Words, thread: Value, left: Value, digit: Words
    ) -> None:
        distances, _, _, *sorted_tiles = sections_of(shared)
        left = np.minimum(left, tile_size).astype(_INT32)
        for k in range(each):
            place = thread.astype(_INT32) + k * BLOCK
            items = [sorted_tile.get(place) for sorted_tile in sorted_tiles]
            destination = place + distances.get(_digit_of(items[0], key, digit))
            for target, dtype, item in zip(targets, kinds, items, strict=True):
                Column(target, dtype).put(destination, item, guard=place < left)

    end_of = instructions.step(lambda ends, at: Column(ends, tally).get(at).astype(np.int64))

    @cuda.jit
    def moving(sources: Words, targets: Words, ends: int, row: Words, digit: Words) -> None:
        shared = cuda.shared.array(words, np.int64)
        thread = cuda.threadIdx.x
        top, end, counter = _locate_tile(cuda.blockIdx.x, thread, row, tile_size)
        # Where the tile's values with this thread's digit go. A single tile is sorted in place.
        destination = -1
        if ends:
            destination = end_of(ends, counter - 1) if counter else 0
        ranked = rank(shared, sources[0], top, thread, end, digit)
        cuda.syncthreads()
        totals = total(shared, thread)
        cuda.syncthreads()
        set_offsets(shared, thread, totals, destination)
        cuda.syncthreads()
        arrange(shared, sources, top, thread, end, ranked)
        cuda.syncthreads()
        write(shared, targets, thread, end - top, digit)

    return moving
