"""Panels: segments of slices, copied side by side into the cache and padded beyond their ends.

A routine that works on panels sees whole vectors of one type, and no edges. So it is compiled once
for all layouts, and gives each the same bits. Lanes are neighbouring slices or, if those are few,
successive segments of one.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout, Loop
from numbaops._cpu.compile.intrinsics import CACHE_LINE, call_address, data_of
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.pointers.launch import Kernel, Pointer, split
from numbaops._cpu.simd.emitted_loops import LANES
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.threads import prefault
from numbaops._cpu.windows import panel_copy
from numbaops._cpu.windows.panel_copy import Copy

# A panel takes this much of each row of adjacent slices. Wider ones stream better, but spill.
_ROW_BYTES = 512
# A segment's length if lanes are contiguous, and if they are gathered. Longer ones overlap less.
_CONTIGUOUS_PLACES, _GATHERED_PLACES = 32, 256
# A place takes at least as long as this many elements of a plain pass.
_PLACE_WEIGHT = 4

# A job is an array of words: these fields, the loops' lengths, and then a record per band.
_ROUTINE, _LOOPS, _BANDS, _INPUTS, _LANE_LOOP, _LANE_COUNT, _WIDTH, _PITCH, _LENGTHS = range(9)
# A band's record has these fields, a `Copy`, and a stride and a number of places per loop.
_COPIER, _ARRAY, _START, _PLACE, _OFFSET, _COPY = range(6)
_ROWS, _LENGTH = (_COPY + Copy._fields.index(name) for name in ("rows", "length"))
_STRIDES = _COPY + len(Copy._fields)


class Buffer(NamedTuple):
    """Rows in a panel, which are filled from an array or are written to one."""

    # Which of the job's arrays it is. None stands for the places themselves, or for no array.
    array: int | None
    # For an input, the value beyond the slices' ends. Otherwise just a value of the rows' type.
    pad: np.generic
    # The first place and the number of each *band* of rows, in a slice's first segment.
    bands: tuple[tuple[int, int], ...]
    # The places from one segment to the next, and in the whole slice.
    step: int = 0
    length: int = 0
    # For an input, what lies beyond the slices' ends if it isn't the pad.
    mode: str | None = None


class Segments(NamedTuple):
    """How slices are cut into segments, each of so many `units`: tiles, or single results."""

    units: int
    segments: int
    # Which kept loop fills the lanes, or None if segments do.
    lane: int | None
    loops: list[Loop]
    is_contiguous: bool


def cut(arrays: Sequence[Layout], axis: int, units: int, places: int, overlap: int) -> Segments:
    """Cut slices of `units` of so many `places` each. A segment reads `overlap` more places."""
    full = arrays[-1].shape
    strides = [layout.broadcast_strides(array, len(full)) for array in arrays]
    order = layout.memory_order(full, strides[-1])
    loops = layout.loops(full, strides, (), [k for k in order if k != axis])
    is_long = units * places >= LANES * max(overlap, places, 4)
    lane = max(range(len(loops)), key=lambda k: min(loops[k].length, 4 * LANES), default=None)
    if lane is not None and is_long and loops[lane].length < 4 * LANES:
        lane = None if loops[lane].length % LANES else lane
    is_contiguous = lane is not None and loops[lane].strides[-1] == arrays[-1].dtype.itemsize
    wanted = (
        max(_CONTIGUOUS_PLACES, 2 * overlap)
        if is_contiguous
        else max(_GATHERED_PLACES, 4 * overlap)
    )
    together = LANES if lane is None else 1
    segments = -(-units // (together * -(-wanted // places))) * together
    each = -(-units // segments)
    return Segments(each, -(-units // each), lane, loops, is_contiguous)


def plan(
    routine: int,
    numbers: Sequence[int],
    arrays: Sequence[Layout],
    axis: int,
    shape: Segments,
    inputs: Sequence[Buffer],
    outputs: Sequence[Buffer],
    work: Sequence[Buffer] = (),
) -> Callable[..., int]:
    """The job `(settings, *arrays) -> flags`. The last array is an output.

    `routine(memory, words, settings, work, results)` makes so many results for a group of lanes.
    Its words are the offset of each buffer in its memory, and then `numbers`. All the groups take
    turns with the `work` memory, which therefore stays in the first cache.
    """
    *offsets, pitch = _offsets([*inputs, *outputs])
    *work_offsets, work_size = _offsets(work)
    # An odd number of cache lines spreads the groups over the cache's sets.
    pitch |= CACHE_LINE
    nest: list[Loop | None] = list(shape.loops)
    # None stands for the loop over segments, which is nested as their axis is in memory.
    along = abs(arrays[-1].strides[axis])
    nest.insert(sum(abs(loop.strides[-1]) < along for loop in shape.loops), None)
    lane = nest.index(None if shape.lane is None else shape.loops[shape.lane])
    lengths = [loop.length if loop else shape.segments for loop in nest]
    count = lengths[lane]
    width = _ROW_BYTES // arrays[-1].dtype.itemsize if shape.is_contiguous else LANES
    width = min(width, -(-count // LANES) * LANES)
    lengths[lane] = -(-count // width)

    records, slots = [], []
    for number, (buffer, offset) in enumerate(zip([*inputs, *outputs], offsets, strict=True)):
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
        copier = (
            panel_copy.loader(access, buffer.pad, buffer.mode)
            if number < len(inputs)
            else panel_copy.storer(access)
        )
        ahead = next((step for (step, _), n in zip(steps, lengths, strict=True) if n > 1), 0)
        for first, rows in buffer.bands:
            copy = Copy(rows, down, across, lane_places, buffer.length, pitch, ahead)
            records += [[copier, 0, first * down, first, offset, *copy, *sum(steps, ())]]
            slots.append(k)
            offset += rows * LANES * buffer.pad.dtype.itemsize

    loaded = sum(len(buffer.bands) for buffer in inputs)
    head = [routine, len(nest), len(records), loaded, lane, count, width, pitch, *lengths]
    tail = *offsets, *work_offsets, *numbers
    table = np.array([*head, *[x for record in records for x in record], *tail], np.int64)
    named = [
        (len(head) + j * len(records[0]) + _ARRAY, k) for j, k in enumerate(slots) if k is not None
    ]
    panels, share = math.prod(lengths), width // LANES * pitch + work_size + CACHE_LINE
    weight = _PLACE_WEIGHT * max(math.prod(array.shape) for array in arrays) // panels + 1
    bounds = split(panels, weight=weight)
    written = [x.array for x in outputs if x.array is not None]
    launch, room = _panels.planned(bounds, "i8 f8 u1", share), len(bounds) * share

    def run(settings: Sequence[float], *given: np.ndarray) -> int:
        words = table.copy()
        for slot, k in named:
            words[slot] = id(given[k])
        for k in written:
            prefault.populate(given[k])
        return launch(words, np.array(settings, np.float64), np.empty(room, np.uint8))

    return run


def _offsets(buffers: Sequence[Buffer]) -> list[int]:
    """Where each buffer starts, in whole cache lines, and then where the last one ends."""
    sizes = [sum(n for _, n in x.bands) * LANES * x.pad.dtype.itemsize for x in buffers]
    return np.cumsum([0, *[-(-n // CACHE_LINE) * CACHE_LINE for n in sizes]]).tolist()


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
    work = memory + width // LANES * job[_PITCH]
    for panel in range(start, stop):
        lanes = width
        for band in range(job[_BANDS]):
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
            if band == job[_INPUTS]:
                results = min(record[_ROWS], record[_LENGTH] - place)
                for group in range((lanes + LANES - 1) // LANES):
                    own, routine = memory + group * job[_PITCH], job[_ROUTINE]
                    flags |= call_address(routine, own, words, address_of(settings), work, results)
            copy = address_of(advance(record, _COPY))
            call_address(record[_COPIER], at, place, lanes, memory + record[_OFFSET], copy)
    return flags
