"""A nest of loops cut into boxes, one per chunk: choosing the cuts, and walking a box in a kernel.

Slices are cut by shapes, strides and types alone, never by the number of threads.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from numbaops._core.layout import Loop
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.compile.intrinsics import (
    CACHE_LINE,
    WORD,
    WORD_BYTES,
    Intrinsic,
    array_data,
    data_of,
    load,
    operation,
    read_word,
    stack_memory,
    store,
)
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.threads import pool
from numbaops._cpu.threads.workers import HEADER_WORDS

# A word per operand: its address, or a stride.
Cursor = tuple[int, ...]
# The addresses of the loops' records and of the box's sizes, and where each group of loops starts.
Box = tuple[int, int, tuple[int, int, int]]

# A chunk reads at least this much, a few microseconds' worth; less isn't worth another thread.
_CHUNK_BYTES = 256 << 10
# Enough to balance many cores; more would only add partial results.
_CHUNKS = 256
# A cut leaves contiguous runs of at least this length, for the hardware's prefetcher.
_RUN_BYTES, _SHORTEST_RUN_BYTES = 32 << 10, 2 << 10
# How far ahead of its reading a kernel prefetches: a memory access's worth of streaming.
_AHEAD_BYTES = 4 << 10
# An elementwise job that spans less is likely in a cache, where prefetching only slows it.
_CACHED_BYTES = 8 << 20
# Rows that column drivers read side by side. More saves visits to the states, and needs registers.
ROWS = 8
# Up to this many items apart, lanes are shuffled out of whole vectors instead of gathered.
_LARGEST_STEP = 4

# After the header, a table has two counts, each operand's offset and distance to prefetch at, and a
# record per loop: the kept ones and then the reduced ones, at least one each, the lanes' first.
_KEPT, _LOOPS, _OFFSETS = [(HEADER_WORDS + k) * WORD_BYTES for k in range(3)]
_LENGTH, _EXTENT, _BOXES, _PERIOD, _STRIDES = range(0, 5 * WORD_BYTES, WORD_BYTES)
_MAX_LOOPS = 66
# The two groups of loops, as a walker's `reduced` argument.
KEPT, REDUCED = np.int64(0), np.int64(1)


def access(dtype: np.dtype | None, stride: int) -> Access:
    """How to reach lanes that are `stride` bytes apart."""
    if dtype is None:
        return Access(None, None)
    step, rest = divmod(stride, dtype.itemsize)
    return Access(dtype, step if rest == 0 and -1 <= step <= _LARGEST_STEP else None)


def lane_cost(loop: Loop, kinds: Sequence[np.dtype | None]) -> float:
    """Roughly, the cycles per element if `loop` fills the lanes of the first operands, `kinds`."""
    per_vector = 0
    for dtype, stride in zip(kinds, loop.strides, strict=False):
        step = access(dtype, stride).step
        gather = 16 if abs(stride) <= 64 else 32
        per_vector += 0 if dtype is None else gather if step is None else 2 * max(step, 1)
    return (per_vector * -(-loop.length // 16) + 4) / max(loop.length, 1)


def cut(
    loops: Sequence[Loop],
    lane: int,
    itemsize: int,
    depth: int,
    widest: int | None = None,
    granule: int = 64,
) -> list[int]:
    """A box's extent in each of `loops`, which are innermost first.

    A box spans at least `depth` reduced elements if there are as many, and at most `widest`
    elements of the loop number `lane`, where its extent is a multiple of `granule`.
    """
    lengths = [max(loop.length, 1) for loop in loops]
    limits = [min(n, widest) if widest and k == lane else n for k, n in enumerate(lengths)]
    extents = [1] * len(loops)
    for k, loop in enumerate(loops):
        if loop.reduced:
            extents[k] = min(limits[k], depth)
            depth = -(-depth // extents[k])
    if granule > 1:
        extents[lane] = min(limits[lane], max(extents[lane], _RUN_BYTES // itemsize))
    volume = max(_CHUNK_BYTES // itemsize, math.prod(lengths) // _CHUNKS)
    for k, limit in enumerate(limits):
        room = volume * extents[k] // math.prod(extents)
        extents[k] = min(limit, max(extents[k], room))
    for k, length in enumerate(lengths):
        # A small number of boxes is shared evenly by more thread counts if it is a power of two.
        boxes = length / extents[k]
        boxes = round(boxes) if boxes > 16 else 1 << round(math.log2(boxes))
        extents[k] = -(-length // max(boxes, -(-length // limits[k])))
    extents[lane] = -(-extents[lane] // granule) * granule
    return extents


def narrowed(
    loops: Sequence[Loop], extents: list[int], lane: int, itemsize: int, granule: int = 64
) -> list[int]:
    """`extents`, with fewer slices side by side if many threads would lack boxes.

    Shorter runs are read more slowly, but change no slice's bits.
    """
    if (threads := pool.width()) <= 2 or loops[lane].reduced:
        return extents
    count = max(math.prod(box_counts(loops, extents)), 1)
    pieces = min(-(-2 * threads // count), math.prod(extents) * itemsize // _CHUNK_BYTES)
    extent = max(extents[lane] // max(pieces, 1), _SHORTEST_RUN_BYTES // itemsize)
    extent = min(-(-extent // granule) * granule, extents[lane])
    return [*extents[:lane], extent, *extents[lane + 1 :]]


def subdivided(
    loops: Sequence[Loop],
    kinds: Sequence[np.dtype | None],
    merged: Sequence[Loop],
    lane: int,
    extents: Sequence[int],
) -> tuple[int, list[int]]:
    """The `lane` and `extents` of the `merged` loops, for `loops` that split some of those."""
    found, own_lane = list[int](), 0
    for k, (whole, extent) in enumerate(zip(merged, extents, strict=True)):
        group = [len(found)]
        while math.prod(loops[at].length for at in group) < whole.length:
            group.append(group[-1] + 1)
        found += [1] * len(group)
        if k == lane:
            own_lane = min(group, key=lambda at: lane_cost(loops[at], kinds))
            group.sort(key=lambda at: at != own_lane)
        for at in group:
            found[at] = max(min(extent, loops[at].length), 1)
            extent //= found[at]
    return own_lane, found


def box_counts(loops: Sequence[Loop], extents: Sequence[int]) -> list[int]:
    """How many boxes each loop is cut into. An empty reduced loop still has its one result."""
    pairs = zip(loops, extents, strict=True)
    return [max(-(-loop.length // extent), loop.reduced) for loop, extent in pairs]


def table(
    loops: Sequence[Loop],
    extents: Sequence[int],
    lane: int,
    jumps: Sequence[Sequence[int]] = (),
    offsets: Sequence[int] = (),
    band: int = ROWS,
) -> list[int]:
    """The words that tell a kernel its boxes.

    `jumps` has, for each loop, the bytes from one box to the next in each operand. By default they
    follow from the strides; partial results differ, as they have a place per box. `offsets` has
    the bytes before each operand's first element. A column driver reads a `band` of rows at once.
    """
    counts = box_counts(loops, extents)
    groups: list[list[list[int]]] = [[], []]
    for k in sorted(range(len(loops)), key=lambda k: k != lane):
        loop, extent = loops[k], extents[k]
        jump = jumps[k] if jumps else [extent * stride for stride in loop.strides]
        record = [loop.length, extent, counts[k], math.prod(counts[:k]), *loop.strides, *jump]
        groups[loop.reduced].append(record)
    kept, reduced = (group or [[1] * 4 + [0] * 2 * len(loops[0].strides)] for group in groups)
    return [
        len(kept),
        len(kept) + len(reduced),
        *(offsets or [0] * len(loops[0].strides)),
        *_prefetch_distances(loops, lane, band),
        *[word for loop in kept + reduced for word in loop],
    ]


def _prefetch_distances(loops: Sequence[Loop], lane: int, band: int) -> list[int]:
    """The distance, in each operand, to elements that a kernel will reach a little later."""
    # The first operand may be a coordinate that is broadcast.
    pace = next((abs(stride) for stride in loops[0].strides if stride), 1)
    steps = _AHEAD_BYTES // min(pace, CACHE_LINE)
    rows = next((loop for loop in loops if loop.reduced), None)
    if not rows and loops[-1].length * abs(loops[-1].strides[0]) < _CACHED_BYTES:
        return [0] * len(loops[0].strides)
    if rows and lane == 0 and not loops[0].reduced and rows.length > 2 * band:
        return [max(band, steps // max(loops[0].length, 1)) * stride for stride in rows.strides]
    for loop in loops:
        if steps < loop.length or loop is loops[-1]:
            break
        steps = -(-steps // max(loop.length, 1))
    return [steps * stride for stride in loop.strides]


class Walker(NamedTuple):
    """What kernels call to move about a box."""

    # `(arguments, chunk, sizes_memory()) -> (box, cursor at its corner, distances to prefetch at)`
    enter: Callable[..., tuple[Box, Cursor, Cursor]]
    # `(box, reduced) -> (size, strides)` of the first kept or reduced loop, and the number of
    # places in the other loops of that group.
    measure: Callable[..., tuple[int, Cursor, int]]
    # `(box, reduced, cursor, place) -> cursor` at that one of those places.
    seek: Callable[..., Cursor]
    # `(cursor, strides, steps) -> cursor`
    advance: Intrinsic


sizes_memory = stack_memory(_MAX_LOOPS * WORD_BYTES)


@jit.helper
def whole_width(box: Box) -> int:
    """The length of the first kept loop, of which a box has a part."""
    return load(box[0] + _LENGTH)


@functools.cache
def cursors(operands: int) -> tuple[Intrinsic, Intrinsic]:
    """The intrinsics `words_at(address)` and `advance`, for tuples of a word per operand."""
    kind = typesystem.words(operands)

    def words_at(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        words = [read_word(builder, address, k * WORD_BYTES) for k in range(operands)]
        return typesystem.pack(builder, words)

    def advance(
        builder: ir.IRBuilder, cursor: ir.Value, strides: ir.Value, steps: ir.Value
    ) -> ir.Value:
        pairs = zip(
            *[typesystem.unpack(builder, words) for words in (cursor, strides)], strict=True
        )
        moved = [builder.add(address, builder.mul(stride, steps)) for address, stride in pairs]
        return typesystem.pack(builder, moved)

    return operation(kind, words_at), operation(kind, advance)


@functools.cache
def walker(is_array: tuple[bool, ...]) -> Walker:
    """The walker for a kernel whose operands are arrays, or else the virtual index."""
    operands = len(is_array)
    record_size = _STRIDES + 2 * operands * WORD_BYTES
    words_at, advance = cursors(operands)

    def emit_origins(builder: ir.IRBuilder, arguments: ir.Value) -> ir.Value:
        positions = iter(range(1, operands + 1))
        data = [array_data(builder, arguments, next(positions)) if x else WORD(0) for x in is_array]
        return typesystem.pack(builder, data)

    origins = operation(typesystem.words(operands), emit_origins)

    @jit.helper
    def enter(arguments: int, chunk: int, sizes: int) -> tuple[Box, Cursor, Cursor]:
        words = data_of(load(arguments))
        cursor = advance(origins(arguments), words_at(words + _OFFSETS), 1)
        records = words + _OFFSETS + 2 * operands * WORD_BYTES
        for k in range(load(words + _LOOPS)):
            record = records + k * record_size
            place = chunk // load(record + _PERIOD) % load(record + _BOXES)
            extent = load(record + _EXTENT)
            store(sizes + k * WORD_BYTES, min(extent, load(record + _LENGTH) - place * extent))
            cursor = advance(cursor, words_at(record + _STRIDES + operands * WORD_BYTES), place)
        box = records, sizes, (0, load(words + _KEPT), load(words + _LOOPS))
        return box, cursor, words_at(words + _OFFSETS + operands * WORD_BYTES)

    @jit.helper
    def measure(box: Box, reduced: int) -> tuple[int, Cursor, int]:
        records, sizes, edges = box
        first, places = edges[reduced], 1
        for k in range(first + 1, edges[reduced + 1]):
            places *= load(sizes + k * WORD_BYTES)
        strides = words_at(records + first * record_size + _STRIDES)
        return load(sizes + first * WORD_BYTES), strides, places

    @jit.helper
    def seek(box: Box, reduced: int, cursor: Cursor, place: int) -> Cursor:
        records, sizes, edges = box
        for k in range(edges[reduced] + 1, edges[reduced + 1]):
            size = load(sizes + k * WORD_BYTES)
            cursor = advance(cursor, words_at(records + k * record_size + _STRIDES), place % size)
            place //= size
        return cursor

    return Walker(enter, measure, seek, advance)
