"""The loop that takes short slices through a sorting network, one in each SIMD lane."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core import layout, sorting_network
from numbaops._core.layout import Axes, Layout, Strides
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES, load, stack_memory
from numbaops._cpu.compile.templates import Completed, step
from numbaops._cpu.order.network.steps import Recipe, Rows
from numbaops._cpu.simd import boxes
from numbaops._cpu.simd.boxes import KEPT, REDUCED, sizes_memory, walker
from numbaops._cpu.threads import pool, workers

# A row takes a cache line, and all rows must fit in a thread's scratch memory.
LONGEST = workers.ROOM_BYTES // CACHE_LINE
# A network's work per element grows with the length, and a gathered lane costs more than a loaded
# one. These are the lengths at which other methods catch up, by the bytes of a lane.
_LONGEST_GATHERED = {1: 256, 2: 256, 4: 192, 8: 64}
_LONGEST_LOADED = {1: LONGEST, 2: LONGEST, 4: LONGEST, 8: 192}
# A box has about this many elements. Smaller ones balance better, but each must be claimed.
_BOX_ELEMENTS = 1 << 15

# Byte offsets in a job's table. Comparators follow as 16-bit offsets of rows, two pairs a word.
_WORDS, _RESULTS, _RESULT_STRIDE, _PAIRS = range(0, 4 * WORD_BYTES, WORD_BYTES)

_tally_memory = stack_memory(2 * CACHE_LINE)
_lanes, _written_lanes = map(step, ("lanes", "written_lanes"))
_clear, _read, _exchange, _write = map(step, ("clear", "read", "exchange", "write"))

# `(array, out, q)` to the flags.
Run = Callable[[np.ndarray, np.ndarray, np.ndarray], int]


def plan(
    steps: Any,
    recipe: Recipe,
    array: Layout,
    axes: Axes,
    out: tuple[Strides, int, int],
    wanted: frozenset[int] | None = None,
) -> Run | None:
    """A function that runs the `steps`, or None if the slices are too long or too few.

    `out` is the output's stride along each of the array's axes, then how many results a slice has,
    and their stride. The results may depend only on the `wanted` ranks.
    """
    (shape, strides, dtype), (out_strides, results, result_stride) = array, out
    length, size = math.prod(shape[axis] for axis in axes), steps.working(dtype).itemsize
    lanes, nowhere = CACHE_LINE // size, (0,) * len(shape)
    order = layout.memory_order(shape, strides)
    loops = layout.loops(shape, [strides, out_strides, nowhere, nowhere], axes, order)
    kept = [k for k, loop in enumerate(loops) if not loop.reduced]
    if not kept or length > LONGEST:
        return None
    lane = min(kept, key=lambda k: boxes.lane_cost(loops[k], [dtype]))
    source = boxes.access(dtype, loops[lane].strides[0])
    longest = (_LONGEST_GATHERED if source.step is None else _LONGEST_LOADED)[size]
    if length > longest * min(loops[lane].length / lanes, 1):
        return None

    pairs = sorting_network.comparators(length, wanted) * CACHE_LINE
    # Putting the last pair in order twice does no harm.
    pairs = np.concatenate([pairs, pairs[len(pairs) - len(pairs) % 2 :]]).astype("<u2")
    table = np.array(
        [len(pairs) // 2, results, result_stride, *pairs.ravel().view("<i8")], np.int64
    )
    widest = max(_BOX_ELEMENTS // length, 4 * lanes)
    extents = boxes.cut(loops, lane, dtype.itemsize, length, widest, lanes)
    target = boxes.access(steps.result(recipe, dtype), loops[lane].strides[1])
    chunks = math.prod(boxes.box_counts(loops, extents))
    header = pool.header(
        chunks, math.prod(shape), _completed, steps, recipe, source, target, cost=4
    )
    words, launch = np.array(header + boxes.table(loops, extents, lane), np.int64), pool.launcher()
    return lambda values, result, q: launch(words, values, result, q, table)


def _completed(steps: type[Rows], *arguments: Recipe) -> Completed:
    return Completed(_driver, (), steps(*arguments))


def _driver() -> workers.Kernel:
    enter, measure, seek, advance = walker((True,) * 4)

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        box, corner, _ = enter(arguments, chunk, sizes_memory())
        width, lane, groups = measure(box, KEPT)
        depth, next_row, runs = measure(box, REDUCED)
        memory, tally, table = room, _tally_memory(), corner[3]
        pairs, length = table + _PAIRS, depth * runs
        for group in range(groups):
            origin = seek(box, KEPT, corner, group)
            for first in range(0, width, _lanes()):
                top, count = advance(origin, lane, first), width - first
                _clear(tally)
                for run in range(runs):
                    at = seek(box, REDUCED, top, run)[0]
                    for row in range(run * depth, (run + 1) * depth):
                        flags |= _read(memory, tally, row, at, lane[0], count)
                        at += next_row[0]
                for k in range(load(table + _WORDS)):
                    word = load(pairs + k * WORD_BYTES)
                    _exchange(memory + (word & 0xFFFF), memory + (word >> 16 & 0xFFFF))
                    _exchange(memory + (word >> 32 & 0xFFFF), memory + (word >> 48))
                at, gap = top[1], load(table + _RESULT_STRIDE)
                for k in range(load(table + _RESULTS)):
                    for part in range(0, min(count, _lanes()), _written_lanes()):
                        out, q = at + part * lane[1], top[2] + k * WORD_BYTES
                        flags |= _write(
                            memory, tally, k, out, lane[1], count - part, part, length, q, gap
                        )
                    at += gap
        return flags

    return kernel
