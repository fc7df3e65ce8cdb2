"""A stable radix sort, by the keys of `_core.keys`, from the lowest digit up.

Each pass counts the digits of every tile, scans the counts, and moves each tile's values to their
places. The values themselves move, so each keeps its bits. No tile spans two rows, and the counts
are scanned row after row, so one pass serves all rows and keeps each in its place.

A value that changed between its count and its move could land outside the array. So the first pass
copies the caller's values as it counts them, and moves that copy.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import Fold, State
from numbaops._core.reducers.sums import Sum
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, cuda, factory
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

    def of(self, value: Any) -> Any:
        return keys.encode(value, self.equal_nan)[self.position]


@dataclass(frozen=True)
class _Survey(Fold):
    """The least and the greatest of one of the values' keys, and all of them and-ed and or-ed."""

    source: np.dtype
    key: _Key

    commutes = True

    def start(self) -> State:
        zero = keys.key_dtype(self.source).type(0)
        return ~zero, zero, ~zero, zero

    def absorb(self, block: State, *operands: Any) -> State:
        return self.merge(block, (self.key.of(operands[0]),) * 4)

    def merge(self, earlier: State, later: State) -> State:
        ways = np.minimum, np.maximum, np.bitwise_and, np.bitwise_or
        return tuple(way(*pair) for way, *pair in zip(ways, earlier, later, strict=True))

    def results(self, state: State, *settings: Any) -> State:
        low, high, always, ever = state
        return low, high, ever ^ always


def sort(
    values: View, /, *riders: View, equal_nan: bool = False, waits: bool = True
) -> tuple[View, ...]:
    """An array in ascending order along its last axis, followed by `riders` in the same order.

    The inputs stay as they are, and may be returned. With `equal_nan`, complex NaNs keep their
    order as real ones do. If it `waits` for the device, it can skip the digits that all keys share.
    """
    moved = tuple([_dense(array) for array in (values, *riders)])
    is_private = moved[0] is not values
    is_complex = values.dtype.kind == "c"
    passes = [_Key(1, equal_nan), _Key(0, equal_nan)] if is_complex else [_Key(0, False)]
    for key in passes if values.size > 1 else ():
        low, shifts = 0, range(0, 8 * dtypes.real(values.dtype).itemsize, _DIGIT_BITS)
        if waits:
            found = reduce.results(_Survey(values.dtype, key), [dense.items(moved[0])], (), (0,))
            low, high, varying = (int(arrays.download(x)) for x in found)
            lowest_varying = max((varying & -varying).bit_length() - 1, 0)
            shifts = range(lowest_varying, (high - low).bit_length(), _DIGIT_BITS)
        for shift in shifts:
            digit = int(np.uint64(low).view(np.int64)), shift
            moved, is_private = _sort_by_digit(moved, key, digit, is_private), True
    return moved


def argsort(values: View, /) -> View:
    """Where each value that `sort` gives came from."""
    _, order = sort(values, dense.positions(values.size))
    return (
        order
        if order.dtype == np.intp
        else evaluate.copy(order, arrays.empty(order.shape, np.intp))
    )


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
        counting = _counting(kinds[0], tally, key, each)
        values, *riders = sources
        copy = None if is_private else arrays.empty(shape, values.dtype)
        addresses = values.address, copy.address if copy else 0, counts.address
        operands.run(counting, blocks, BLOCK, *addresses, row, digit)
        sources = copy or values, *riders
        ends = scans.scan(Sum(tally, tally), counts, 0)
    targets = tuple([arrays.empty(shape, dtype) for dtype in kinds])
    places = operands.origin(sources), operands.origin(targets), ends.address if ends else 0
    operands.run(_moving(kinds, tally, key, each), blocks, BLOCK, *places, row, digit)
    return targets


def _digit_of(value: Any, key: _Key, digit: Any) -> Any:
    """`digit` is the least key, and the place of the digit's lowest bit in what exceeds that."""
    bits = key.of(value)
    low, shift = (word.astype(bits.dtype) for word in digit)
    return ((bits - low) >> shift).astype(_INT32) & (BLOCK - 1)


@instructions.step
def _whereabouts(block: Any, thread: Any, row: Any, per_tile: Any) -> tuple[Any, Any, Any]:
    """Where a block's tile starts and its row ends, and where it counts the thread's digit."""
    length, tiles = row
    number, tile = instructions.divide(block, tiles)
    first = number * length
    return first + tile * per_tile, first + length, (number * BLOCK + thread) * tiles + tile


def _tile(array: Any, dtype: np.dtype, top: Any, end: Any, tile_size: int) -> tuple[Column, Any]:
    """The tile that starts at `top`, and its last place. Places within a tile are int32s."""
    last = np.minimum(end - top, tile_size).astype(_INT32) - 1
    return Column(array + top * dtype.itemsize, dtype), last


@factory
def _counting(dtype: np.dtype, tally: np.dtype, key: _Key, each: int) -> Any:
    """The counts have an axis for the rows, one for the digits, and one for a row's tiles.

    Unless the address `copy` is 0, the values that were counted are written there.
    """

    @instructions.step
    def digits_from(source: Any, copy: Any, top: Any, thread: Any, end: Any, digit: Any) -> Any:
        (tile, last), (kept, _) = (_tile(x, dtype, top, end, BLOCK * each) for x in (source, copy))
        places = [thread.astype(_INT32) + k * BLOCK for k in range(each)]
        values = [tile.get(np.minimum(at, last)) for at in places]
        for at, value in zip(places, values, strict=True):
            kept.put(at, value, guard=(copy != 0) & (at <= last))
        return tuple([_digit_of(value, key, digit).astype(np.int64) for value in values])

    @instructions.step
    def write(counts: Any, position: Any, count: Any) -> None:
        Column(counts, tally).put(position, instructions.constant(count))

    @cuda.jit
    def counting(values: int, copy: int, counts: int, row: Any, digit: Any) -> None:
        seen = cuda.shared.array(BLOCK, np.int32)
        thread = cuda.threadIdx.x
        top, end, counter = _whereabouts(cuda.blockIdx.x, thread, row, BLOCK * each)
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
def _moving(kinds: tuple[np.dtype, ...], tally: np.dtype, key: _Key, each: int) -> Any:
    """A tile is first sorted in shared memory, so that neighbouring threads write neighbours."""
    tile_size = BLOCK * each
    # For each digit, how far its values move from the sorted tile, and its count in each warp.
    # Then the count of each warp's digits, and the sorted tile of each array.
    sections: list[tuple[np.dtype, int]]
    sections = [(tally, BLOCK), (_TALLY, _WARPS * BLOCK), (dtypes.INT64, _WARPS)]
    sections += [(dtype, tile_size) for dtype in kinds]
    starts = np.cumsum([0] + [dtype.itemsize * count for dtype, count in sections]).tolist()
    words = starts[-1] // 8

    def carve(shared: Any) -> list[Column]:
        return [Column(at, dtype, shared) for at, (dtype, _) in zip(starts, sections, strict=False)]

    def own_places(thread: Any) -> list[Any]:
        """A warp has a stretch of the tile, which it takes row by row: that keeps the order."""
        lane = thread & (WARP - 1)
        first = ((thread - lane) * each + lane).astype(_INT32)
        return [first + k * WARP for k in range(each)]

    def own_counts(thread: Any) -> Any:
        return (thread - (thread & (WARP - 1))) * _WARPS

    @instructions.step
    def rank(shared: Any, source: Any, top: Any, thread: Any, end: Any, digit: Any) -> Any:
        """Each value, its warp's counter for its digit, and how many it has counted before."""
        tallies, row, lane = carve(shared)[1], own_counts(thread), thread & (WARP - 1)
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
    def total(shared: Any, thread: Any) -> Any:
        """The count of this thread's digit in each warp, and of its own warp's lower digits."""
        _, tallies, warp_totals, *_ = carve(shared)
        counts = [tallies.get(thread + warp * BLOCK).astype(_INT32) for warp in range(_WARPS)]
        lane, own = thread & (WARP - 1), functools.reduce(np.add, counts)
        running = own
        for power in range(WARP.bit_length() - 1):
            (below,) = instructions.shuffle([running], (lane - (1 << power)) & (WARP - 1))
            running = running + below * (lane >= 1 << power)
        warp_totals.put(thread >> (WARP.bit_length() - 1), running, guard=lane == WARP - 1)
        return tuple(counts), running - own

    @instructions.step
    def share_out(shared: Any, thread: Any, totals: Any, destination: Any) -> None:
        """Turn each counter into the place in the sorted tile at which its values start."""
        distances, tallies, warp_totals, *_ = carve(shared)
        counts, start = totals
        for warp in range(_WARPS - 1):
            lower = warp_totals.get(instructions.constant(np.int64(warp)))
            start = start + lower * (thread >= (warp + 1) * WARP)
        distances.put(thread, np.where(destination < 0, 0, destination - start))
        for warp, count in enumerate(counts):
            tallies.put(thread + warp * BLOCK, start)
            start = start + count

    @instructions.step
    def arrange(shared: Any, sources: Any, top: Any, thread: Any, end: Any, ranked: Any) -> None:
        _, tallies, _, *sorted_tiles = carve(shared)
        places = own_places(thread)
        riders = [_tile(*x, top, end, tile_size) for x in zip(sources[1:], kinds[1:], strict=True)]
        loaded = [[tile.get(np.minimum(at, last)) for at in places] for tile, last in riders]
        for (value, counter, before), *others in zip(ranked, *loaded, strict=True):
            place = tallies.get(counter) + before
            for sorted_tile, item in zip(sorted_tiles, (value, *others), strict=True):
                sorted_tile.put(place, item)

    @instructions.step
    def write(shared: Any, targets: Any, thread: Any, left: Any, digit: Any) -> None:
        distances, _, _, *sorted_tiles = carve(shared)
        left = np.minimum(left, tile_size).astype(_INT32)
        for k in range(each):
            place = thread.astype(_INT32) + k * BLOCK
            items = [sorted_tile.get(place) for sorted_tile in sorted_tiles]
            destination = place + distances.get(_digit_of(items[0], key, digit))
            for target, dtype, item in zip(targets, kinds, items, strict=True):
                Column(target, dtype).put(destination, item, guard=place < left)

    end_of = instructions.step(lambda ends, at: Column(ends, tally).get(at).astype(np.int64))

    @cuda.jit
    def moving(sources: Any, targets: Any, ends: int, row: Any, digit: Any) -> None:
        shared = cuda.shared.array(words, np.int64)
        thread = cuda.threadIdx.x
        top, end, counter = _whereabouts(cuda.blockIdx.x, thread, row, tile_size)
        # Where this tile's values of the thread's digit go. A lone tile has no counts: it stays.
        destination = -1
        if ends:
            destination = end_of(ends, counter - 1) if counter else 0
        ranked = rank(shared, sources[0], top, thread, end, digit)
        cuda.syncthreads()
        totals = total(shared, thread)
        cuda.syncthreads()
        share_out(shared, thread, totals, destination)
        cuda.syncthreads()
        arrange(shared, sources, top, thread, end, ranked)
        cuda.syncthreads()
        write(shared, targets, thread, end - top, digit)

    return moving
