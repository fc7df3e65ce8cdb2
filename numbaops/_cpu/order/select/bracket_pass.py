"""One SIMD pass that counts an array's values against some brackets, and collects those inside."""

import functools
import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir

from numbaops._core import dtypes, keys, layout
from numbaops._core.layout import Layout
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import (
    CACHE_LINE,
    WORD,
    WORD_BYTES,
    atomic_add,
    emit_prefetch,
    load,
    stack_memory,
    store,
)
from numbaops._cpu.compile.pointer_intrinsics import count_bits, lowest_bit
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.order.interpolate import decoded
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.boxes import KEPT, sizes_memory, walker
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.threads import pool, workers

# Each bracket costs comparisons on every value. With more, other methods are quicker.
MOST_BRACKETS = 6
# A lane for each bit of a word.
_LANES, _LAST_LANE = 64, -1 << 63
# Most steps have at most this many values inside a bracket.
_UNROLLED = 3
# A thread appends its keys to the output in batches of this many, since each costs an atomic add.
_FLUSH_KEYS = 256
# Values are prefetched this many bytes ahead.
_AHEAD_BYTES = 4 << 10

# A job's tallies: the number of brackets, the room for keys, the keys and the NaNs that were found,
# and then the counts below and inside each bracket. The names with an underscore count bytes.
NUMBER, ROOM, FILLED, NANS, COUNTS = range(5)
_BRACKETS, _ROOM, _FILLED, _NANS = range(0, COUNTS * WORD_BYTES, WORD_BYTES)
_KEY = Access(np.dtype(np.uint64), 0)

_block_memory = stack_memory(_LANES * WORD_BYTES)
_held_memory = stack_memory((_FLUSH_KEYS + _LANES) * WORD_BYTES)
_counts_memory = stack_memory((1 + 2 * MOST_BRACKETS) * WORD_BYTES)
_take, _below, _above, _keep = map(step, ("take", "below", "above", "keep"))


def plan(array: Layout) -> Callable[..., int]:
    """The pass `(values, pairs, tallies, kept)`. It keeps keys only while there is room.

    A bracket is the keys of two values other than NaN. If they are equal, its keys aren't kept.
    """
    shape, strides, dtype = array
    nowhere = (0,) * len(shape)
    loops = layout.loops(shape, [strides, *[nowhere] * 3], (), layout.memory_order(shape, strides))
    lane = min(range(len(loops)), key=lambda k: boxes.lane_cost(loops[k], [dtype]))
    extents = boxes.cut(loops, lane, dtype.itemsize, depth=1)
    chunks = math.prod(boxes.box_counts(loops, extents))
    source = boxes.access(dtype, loops[lane].strides[0])
    header = pool.header(chunks, math.prod(shape), _completed, source)
    words = np.array(header + boxes.table(loops, extents, lane), np.int64)
    return functools.partial(pool.launcher(), words)


class _Steps:
    """A `block` holds the values of one step. Encoding them as keys first would be slower."""

    def __init__(self, source: Access) -> None:
        self._source, self._dtype = source, dtypes.native(np.dtype(source.dtype))
        self._own = Access(self._dtype, 1)

    def take(
        self,
        builder: ir.IRBuilder,
        block: ir.Value,
        at: ir.Value,
        stride: ir.Value,
        count: ir.Value,
    ) -> ir.Value:
        """Fill the block, and return a mask with a bit for each NaN."""
        emitter = Vectors(builder, _LANES)
        step = self._source.step or 0
        for offset in range(0, abs(step) * _LANES * self._dtype.itemsize, CACHE_LINE):
            emit_prefetch(builder, builder.add(at, WORD(step * _AHEAD_BYTES + offset)), 2)

        def emit(limit: ir.Value | None) -> ir.Value:
            values = emitter.load(self._source, at, stride, limit)
            emitter.store(values, self._own, block, WORD(0))
            return self._bits(emitter, np.isnan(values))

        return emitter.whole_or_part(count, emit)

    def below(self, builder: ir.IRBuilder, block: ir.Value, key: ir.Value) -> ir.Value:
        """A bit for each value below the one whose key is at the address `key`."""
        return self._compared(builder, np.less, block, key)

    def above(self, builder: ir.IRBuilder, block: ir.Value, key: ir.Value) -> ir.Value:
        """A bit for each value above it."""
        return self._compared(builder, np.greater, block, key)

    def keep(
        self, builder: ir.IRBuilder, block: ir.Value, lane: ir.Value, target: ir.Value
    ) -> None:
        """Write the key of one lane."""
        emitter, offset = Vectors(builder), builder.mul(lane, WORD(self._dtype.itemsize))
        (key,) = keys.encode(emitter.load(self._own, builder.add(block, offset), WORD(0)))
        emitter.store(key, _KEY, target, WORD(0))

    def _compared(
        self, builder: ir.IRBuilder, comparison: np.ufunc, block: ir.Value, key: ir.Value
    ) -> ir.Value:
        emitter = Vectors(builder, _LANES)
        bound = emitter.spread_value(
            decoded(Vectors(builder).load(_KEY, key, WORD(0)), self._dtype)
        )
        return self._bits(emitter, comparison(emitter.load(self._own, block, WORD(0)), bound))

    def _bits(self, emitter: Vectors, condition: Value) -> ir.Value:
        return emitter.builder.bitcast(condition.parts[0], WORD)


def _completed(source: Access) -> Completed:
    return Completed(_driver, (), _Steps(source))


def _driver() -> workers.Kernel:
    enter, measure, seek, _ = walker((True,) * 4)

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, _ = enter(arguments, chunk, sizes_memory())
        length, lane, runs = measure(box, KEPT)
        _, pairs, tallies, kept = corner
        block, held, counts, found = _block_memory(), _held_memory(), _counts_memory(), 0
        pair_bytes = 2 * WORD_BYTES * load(tallies + _BRACKETS)
        for offset in range(0, WORD_BYTES + pair_bytes, WORD_BYTES):
            store(counts + offset, 0)
        keeps = False
        for offset in range(0, pair_bytes, 2 * WORD_BYTES):
            keeps |= load(pairs + offset) != load(pairs + offset + WORD_BYTES)
        for run in range(runs):
            start = seek(box, KEPT, corner, run)[0]
            for first in range(0, length, _LANES):
                left, hits = length - first, 0
                exist = -1 if left >= _LANES else (1 << left) - 1
                nans = _take(block, start + first * lane[0], lane[0], min(left, _LANES)) & exist
                store(counts, load(counts) + count_bits(nans))
                for offset in range(0, pair_bytes, 2 * WORD_BYTES):
                    low, high = pairs + offset, pairs + offset + WORD_BYTES
                    own = counts + offset + WORD_BYTES
                    below = _below(block, low) & exist
                    within = exist & ~(nans | below | _above(block, high))
                    store(own, load(own) + count_bits(below))
                    store(own + WORD_BYTES, load(own + WORD_BYTES) + count_bits(within))
                    hits |= 0 if load(low) == load(high) else within
                # A few lanes are kept without a branch, which would be mispredicted in most steps.
                for _ in range(_UNROLLED if keeps else 0):
                    _keep(block, lowest_bit(hits | _LAST_LANE), held + found * WORD_BYTES)
                    found, hits = found + (hits != 0), hits & hits - 1
                while hits:
                    _keep(block, lowest_bit(hits), held + found * WORD_BYTES)
                    found, hits = found + 1, hits & hits - 1
                if found >= _FLUSH_KEYS or (left <= _LANES and run == runs - 1):
                    place = atomic_add(tallies + _FILLED, found)
                    for i in range(min(found, load(tallies + _ROOM) - place)):
                        store(kept + (place + i) * WORD_BYTES, load(held + i * WORD_BYTES))
                    found = 0
        for offset in range(0, WORD_BYTES + pair_bytes, WORD_BYTES):
            atomic_add(tallies + _NANS + offset, load(counts + offset))
        return 0

    return kernel
