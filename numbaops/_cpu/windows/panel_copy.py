"""The C functions that copy between an array and a panel's rows.

Each takes `(address, place, lanes, memory, words)`. `address` is that of the first lane's first
value, which lies at `place` along its slice and may be outside the array. `words` is a `Copy`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core.formulas import cast
from numbaops._core.types import Value
from numbaops._core.windows import source_place
from numbaops._cpu.compile.intrinsics import WORD, emit_prefetch
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import LANES, Rows, only_if, repeat, words_at
from numbaops._cpu.simd.vectors import Access, Vectors


class Copy(NamedTuple):
    """Describes the copy of one band of rows. Strides and distances are in bytes."""

    rows: Value
    row_stride: Value
    lane_stride: Value
    # How much further along its slice each lane lies than the one before.
    lane_places: Value
    length: Value
    # The distance from one group of `LANES` lanes to the next, in the panel.
    pitch: Value
    # The distance to the data of the next panel, which is prefetched.
    ahead: Value


def loader(source: Access, pad: np.generic, mode: str | None) -> int:
    """The copy into a panel, as the type of `pad`. That or `mode` gives what is beyond the ends."""
    # The pad is passed as bytes, because NaN doesn't equal itself in a cache's key.
    return emitted_loops.address(_load, source, pad.dtype, pad.tobytes(), mode)


def storer(target: Access) -> int:
    """The copy out of a panel, which skips the places beyond a slice's ends."""
    return emitted_loops.address(_store, target)


def _load(source: Access, dtype: np.dtype, pad: bytes, mode: str | None, *words: Value) -> None:
    def whole(at: Value, stride: Value, row: Rows) -> None:
        row[0] = cast(row.emitter.load(source, at.parts[0], stride.parts[0]), dtype)

    def square(places: Sequence[Value], rows: Rows) -> None:
        emitter, along = rows.emitter, source._replace(step=1)
        lanes = [cast(emitter.load(along, at.parts[0], WORD(0)), dtype) for at in places]
        for k, value in enumerate(emitter.transposed(lanes)):
            rows[k] = value

    def single(at: Value, exists: Value, slot: Value) -> None:
        one, place = at.emitter, (Access(dtype, 1), slot.parts[0], WORD(0))
        one.store(np.frombuffer(pad, dtype)[0], *place)
        with only_if(exists):
            one.store(cast(one.load(source, at.parts[0], WORD(0)), dtype), *place)

    def blank(row: Rows) -> None:
        row[0] = np.frombuffer(pad, dtype)[0]

    _walk(whole, square, single, blank, source, dtype, mode, *words)


def _store(target: Access, *words: Value) -> None:
    assert target.dtype is not None
    dtype = target.dtype

    def whole(at: Value, stride: Value, row: Rows) -> None:
        row.emitter.store(row[0], target, at.parts[0], stride.parts[0])

    def square(places: Sequence[Value], rows: Rows) -> None:
        emitter, along = rows.emitter, target._replace(step=1)
        lanes = emitter.transposed([rows[k] for k in range(LANES)])
        for at, value in zip(places, lanes, strict=True):
            emitter.store(value, along, at.parts[0], WORD(0))

    def single(at: Value, exists: Value, slot: Value) -> None:
        with only_if(exists):
            value = at.emitter.load(target, slot.parts[0], WORD(0))
            at.emitter.store(value, target, at.parts[0], WORD(0))

    _walk(whole, square, single, lambda row: None, target, dtype, None, *words)


def _walk(
    whole: Callable[..., None],
    square: Callable[..., None],
    single: Callable[..., None],
    blank: Callable[[Rows], None],
    access: Access,
    dtype: np.dtype,
    mode: str | None,
    address: Value,
    place: Value,
    lanes: Value,
    memory: Value,
    words: Value,
) -> None:
    """Copy whole vectors where the lanes are all inside or all outside, and else single values.

    If each slice is contiguous, square blocks are loaded along the slices and transposed.
    """
    found, emitter = words_at(words), Vectors(address.emitter.builder)
    copy, row_bytes = Copy(*[next(found) for _ in Copy._fields]), LANES * dtype.itemsize
    groups, shift = (lanes + LANES - 1) >> LANES.bit_length() - 1, LANES.bit_length() - 1
    first = np.minimum(np.maximum(-place, 0), copy.rows)
    last = np.minimum(copy.length - place - (lanes - 1) * copy.lane_places, copy.rows)
    inner, filled = np.maximum(last - first, 0), lanes >> shift
    # Neighbouring slices end together, so their rows beyond the ends are whole vectors too.
    whole_rows = np.where(copy.lane_places == 0, copy.rows, inner)

    def vectors(group: Value, k: Value) -> None:
        row = first + k
        at = address + row * copy.row_stride + group * LANES * copy.lane_stride
        # The rows take turns to prefetch for a lane.
        coming = at + copy.ahead + (row & LANES - 1) * copy.lane_stride
        emit_prefetch(emitter.builder, coming.parts[0], 2)
        whole(at, copy.lane_stride, Rows(memory + group * copy.pitch + row * row_bytes, dtype))

    def squares(k: Value) -> None:
        row = first + k * LANES
        places = [address + row * copy.row_stride + n * copy.lane_stride for n in range(LANES)]
        for at in places:
            emit_prefetch(emitter.builder, (at + copy.ahead).parts[0], 2)
        square(places, Rows(memory + row * row_bytes, dtype))

    def source_row(row: Value, own: Value) -> Value:
        """The row whose values stand in `row`, which lies at the place `own`."""
        if mode and access.dtype is not None:
            return row + source_place(own, copy.length, mode) - own
        return row

    def beyond(k: Value) -> None:
        row = np.where(k < first, k, k + inner)
        at = address + source_row(row, place + row) * copy.row_stride

        def vector(group: Value) -> None:
            slot = Rows(memory + group * copy.pitch + row * row_bytes, dtype)
            if mode:
                whole(at + group * LANES * copy.lane_stride, copy.lane_stride, slot)
            else:
                blank(slot)

        repeat(filled, vector)

    def values(lane: Value) -> None:
        skipped = np.where(lane >> shift < filled, whole_rows, 0)
        start = memory + (lane >> shift) * copy.pitch + (lane & LANES - 1) * dtype.itemsize

        def one(k: Value) -> None:
            row = np.where(k < first, k, k + skipped)
            own = place + lane * copy.lane_places + row
            at = address + source_row(row, own) * copy.row_stride + lane * copy.lane_stride
            exists = lane < lanes
            if not mode:
                exists = exists & (own >= 0) & (own < copy.length)
            single(at, exists, start + row * row_bytes)

        repeat(copy.rows - skipped, one)

    with only_if(filled == 1):
        done: Value = emitter.lift(0)
        if access.dtype is not None and access.step is None:
            done = np.where(copy.row_stride == access.dtype.itemsize, inner & -LANES, 0)
            repeat(done >> shift, squares)
        repeat(inner - done, lambda k: vectors(emitter.lift(0), done + k))
    with only_if(filled > 1):
        repeat(inner, lambda k: repeat(filled, lambda group: vectors(group, k)))
    repeat(whole_rows - inner, beyond)
    with only_if((whole_rows < copy.rows) | (filled < groups)):
        repeat(groups * LANES, values)
