"""Panels: stretches of slices, copied side by side into the cache and padded beyond their ends.

A routine that works on panels sees whole vectors of one type, and no edges. So it is compiled once
for all layouts, and gives each the same bits. Lanes are neighbouring slices or, if those are few,
successive stretches of one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout, Loop
from numbaops._cpu.compile.intrinsics import CACHE_LINE, call_address, data_of
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.pointers.launch import Kernel, Pointer, split
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.windows import panel_copy
from numbaops._cpu.windows.emitted_loops import LANES
from numbaops._cpu.windows.panel_copy import Move

# A panel takes this much of each row of neighbouring slices. More suits memory, and less the cache.
_ROW_BYTES = 512
# The places of a stretch where lanes are loaded, and where they are gathered. More spreads the cost
# of its overlap with the next one, and of starting it.
_LOADED_PLACES, _GATHERED_PLACES = 32, 256

# A job's words: these, the loops' lengths, and a record per band.
_ROUTINE, _LOOPS, _BANDS, _INPUTS, _LANE_LOOP, _LANE_COUNT, _WIDTH, _PITCH, _LENGTHS = range(9)
# A band's record: these, a `Move`, and then a stride and a number of places per loop.
_MOVER, _ARRAY, _START, _PLACE, _OFFSET, _MOVE = range(6)
_STRIDES = _MOVE + len(Move._fields)


class Buffer(NamedTuple):
    """Rows in a panel, which are filled from an array or are written to one."""

    # Which of the job's arrays it is. None stands for the places themselves, or for no array.
    array: int | None
    # For an input, the value beyond the slices' ends. Otherwise just a value of the rows' type.
    pad: Any
    # The first place and the number of each *band* of rows, in a slice's first stretch.
    bands: tuple[tuple[int, int], ...]
    # The places from one stretch to the next, and in the whole slice.
    step: int = 0
    length: int = 0


class Shape(NamedTuple):
    """How slices are cut. A stretch has `units` of whatever a routine makes at a time."""

    units: int
    stretches: int
    # Which kept loop fills the lanes, or None if stretches do.
    lane: int | None
    loops: list[Loop]
    is_loaded: bool


def shape_for(arrays: Sequence[Layout], axis: int, units: int, places: int, overlap: int) -> Shape:
    """For slices of `units`, each of so many `places`, if a stretch reads `overlap` more."""
    full = arrays[-1].shape
    strides = [layout.broadcast_strides(array, len(full)) for array in arrays]
    order = layout.memory_order(full, strides[-1])
    loops = layout.loops(full, strides, (), [k for k in order if k != axis])
    is_long = units * places >= LANES * max(overlap, places, 4)
    lane = max(range(len(loops)), key=lambda k: min(loops[k].length, 4 * LANES), default=None)
    if lane is not None and is_long and loops[lane].length < 4 * LANES:
        lane = None if loops[lane].length % LANES else lane
    is_loaded = lane is not None and loops[lane].strides[-1] == arrays[-1].dtype.itemsize
    wanted = max(_LOADED_PLACES, 2 * overlap) if is_loaded else max(_GATHERED_PLACES, 4 * overlap)
    together = LANES if lane is None else 1
    stretches = -(-units // (together * -(-wanted // places))) * together
    each = -(-units // stretches)
    return Shape(each, -(-units // each), lane, loops, is_loaded)


def plan(
    routine: int,
    numbers: Sequence[int],
    arrays: Sequence[Layout],
    axis: int,
    shape: Shape,
    inputs: Sequence[Buffer],
    outputs: Sequence[Buffer],
    work: Sequence[Buffer] = (),
) -> Callable[..., int]:
    """The job `(settings, *arrays) -> flags`. The last array is an output.

    `routine(memory, words, settings)` gets a group of lanes. Its words are the offset of each
    buffer in that memory, and then `numbers`.
    """
    buffers = [*inputs, *outputs, *work]
    sizes = [sum(n for _, n in x.bands) * LANES * x.pad.dtype.itemsize for x in buffers]
    *offsets, pitch = np.cumsum([0, *[-(-n // CACHE_LINE) * CACHE_LINE for n in sizes]]).tolist()
    # An odd number of cache lines spreads the groups over the cache's sets.
    pitch |= CACHE_LINE
    nest: list[Loop | None] = list(shape.loops)
    # Stretches take their axis' place in memory, unless they are the lanes' neighbours.
    along = abs(arrays[-1].strides[axis])
    nest.insert(sum(abs(loop.strides[-1]) < along for loop in shape.loops), None)
    lane = nest.index(None if shape.lane is None else shape.loops[shape.lane])
    lengths = [loop.length if loop else shape.stretches for loop in nest]
    count = lengths[lane]
    width = _ROW_BYTES // arrays[-1].dtype.itemsize if shape.is_loaded else LANES
    width = min(width, -(-count // LANES) * LANES)
    lengths[lane] = -(-count // width)

    records, slots = [], []
    for number, (buffer, offset) in enumerate(zip([*inputs, *outputs], offsets, strict=False)):
        k, ndim = buffer.array, len(arrays[-1].shape)
        down = 1 if k is None else layout.broadcast_strides(arrays[k], ndim)[axis]
        steps = [
            (0 if k is None else x.strides[k], 0) if x else (buffer.step * down, buffer.step)
            for x in nest
        ]
        across, lane_places = steps[lane]
        steps[lane] = width * across, width * lane_places
        dtype = None if k is None else arrays[k].dtype
        access = Access(dtype, 1 if dtype and across == dtype.itemsize else None)
        mover = (
            panel_copy.loader(access, buffer.pad)
            if number < len(inputs)
            else panel_copy.storer(access)
        )
        ahead = next((step for (step, _), n in zip(steps, lengths, strict=True) if n > 1), 0)
        for first, rows in buffer.bands:
            move = Move(rows, down, across, lane_places, buffer.length, pitch, ahead)
            records += [[mover, 0, first * down, first, offset, *move, *sum(steps, ())]]
            slots.append(k)
            offset += rows * LANES * buffer.pad.dtype.itemsize

    loaded = sum(len(buffer.bands) for buffer in inputs)
    head = [routine, len(nest), len(records), loaded, lane, count, width, pitch, *lengths]
    table = np.array([*head, *[x for record in records for x in record], *offsets, *numbers], "i8")
    named = [
        (len(head) + j * len(records[0]) + _ARRAY, k) for j, k in enumerate(slots) if k is not None
    ]
    panels, share = math.prod(lengths), width // LANES * pitch + CACHE_LINE
    weight = max(math.prod(array.shape) for array in arrays) // panels + 1

    def run(settings: Sequence[float], *given: np.ndarray) -> int:
        words, bounds = table.copy(), split(panels, weight=weight)
        for slot, k in named:
            words[slot] = id(given[k])
        scratch = np.empty(len(bounds) * share, np.uint8)
        return _panels(bounds, words, np.array(settings, np.float64), scratch, share)

    return run


@Kernel
def _panels(
    chunk: int,
    start: int,
    stop: int,
    job: Pointer,
    settings: Pointer,
    scratch: Pointer,
    share: int,
) -> int:
    loops, width, flags = job[_LOOPS], job[_WIDTH], 0
    memory = (address_of(scratch) + chunk * share + CACHE_LINE) & -CACHE_LINE
    size, records = _STRIDES + 2 * loops, advance(job, _LENGTHS + loops)
    words = address_of(advance(records, job[_BANDS] * size))
    for panel in range(start, stop):
        lanes = width
        for band in range(job[_BANDS]):
            if band == job[_INPUTS]:
                for group in range((lanes + LANES - 1) // LANES):
                    own = memory + group * job[_PITCH]
                    flags |= call_address(job[_ROUTINE], own, words, address_of(settings), 0, 0)
            record = advance(records, band * size)
            at, place, rest = record[_START], record[_PLACE], panel
            if record[_ARRAY]:
                at += data_of(record[_ARRAY])
            for loop in range(loops):
                rest, index = divmod(rest, job[_LENGTHS + loop])
                at += index * record[_STRIDES + 2 * loop]
                place += index * record[_STRIDES + 2 * loop + 1]
                if loop == job[_LANE_LOOP]:
                    lanes = min(width, job[_LANE_COUNT] - index * width)
            move = address_of(advance(record, _MOVE))
            call_address(record[_MOVER], at, place, lanes, memory + record[_OFFSET], move)
    return flags
