"""The C functions that copy between an array and a panel's rows.

Each takes `(address, place, lanes, memory, words)`. `address` is that of the first lane's first
value, which lies at `place` along its slice and may be outside the array. `words` is a `Move`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._core.formulas import cast
from numbaops._cpu.compile.intrinsics import WORD, emit_prefetch
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.windows import emitted_loops
from numbaops._cpu.windows.emitted_loops import LANES, Rows, only_if, repeat, words_at


class Move(NamedTuple):
    """Strides and distances are in bytes."""

    rows: Any
    row_stride: Any
    lane_stride: Any
    # How much further along its slice each lane lies than the one before.
    lane_places: Any
    length: Any
    # From one group of `LANES` to the next, in the panel.
    pitch: Any
    # To what the next panel will move.
    ahead: Any


def loader(source: Access, pad: Any) -> int:
    """Converts to the type of `pad`, which fills all beyond a slice's ends and the last lane."""
    # As bytes, since a NaN is no key.
    return emitted_loops.address(_load, source, pad.dtype, pad.tobytes())


def storer(target: Access) -> int:
    """Leaves out what lies beyond them."""
    return emitted_loops.address(_store, target)


def _load(source: Access, dtype: np.dtype, pad: bytes, *words: Any) -> None:
    def whole(at: Any, stride: Any, row: Rows) -> None:
        row[0] = cast(row.emitter.load(source, at.parts[0], stride.parts[0]), dtype)

    def square(places: Sequence[Any], rows: Rows) -> None:
        emitter, along = rows.emitter, source._replace(step=1)
        lanes = [cast(emitter.load(along, at.parts[0], WORD(0)), dtype) for at in places]
        for k, value in enumerate(emitter.transposed(lanes)):
            rows[k] = value

    def single(at: Any, exists: Any, slot: Any) -> None:
        one, place = at.emitter, (Access(dtype, 1), slot.parts[0], WORD(0))
        one.store(np.frombuffer(pad, dtype)[0], *place)
        with only_if(exists):
            one.store(cast(one.load(source, at.parts[0], WORD(0)), dtype), *place)

    _walk(whole, square, single, source, dtype, *words)


def _store(target: Access, *words: Any) -> None:
    assert target.dtype is not None
    dtype = target.dtype

    def whole(at: Any, stride: Any, row: Rows) -> None:
        row.emitter.store(row[0], target, at.parts[0], stride.parts[0])

    def square(places: Sequence[Any], rows: Rows) -> None:
        emitter, along = rows.emitter, target._replace(step=1)
        lanes = emitter.transposed([rows[k] for k in range(LANES)])
        for at, value in zip(places, lanes, strict=True):
            emitter.store(value, along, at.parts[0], WORD(0))

    def single(at: Any, exists: Any, slot: Any) -> None:
        with only_if(exists):
            value = at.emitter.load(target, slot.parts[0], WORD(0))
            at.emitter.store(value, target, at.parts[0], WORD(0))

    _walk(whole, square, single, target, dtype, *words)


def _walk(
    whole: Callable[..., None],
    square: Callable[..., None],
    single: Callable[..., None],
    access: Access,
    dtype: np.dtype,
    address: Any,
    place: Any,
    lanes: Any,
    memory: Any,
    words: Any,
) -> None:
    """Whole vectors go where every lane exists, and single values elsewhere.

    If it is each lane's own values that are neighbours in memory, squares of them are transposed.
    """
    found, emitter = words_at(words), Vectors(address.emitter.builder)
    move, row_bytes = Move(*[next(found) for _ in Move._fields]), LANES * dtype.itemsize
    groups, shift = (lanes + LANES - 1) >> LANES.bit_length() - 1, LANES.bit_length() - 1
    first = np.minimum(np.maximum(-place, 0), move.rows)
    last = np.minimum(move.length - place - (lanes - 1) * move.lane_places, move.rows)
    inner, filled = np.maximum(last - first, 0), lanes >> shift

    def vectors(group: Any, k: Any) -> None:
        row = first + k
        at = address + row * move.row_stride + group * LANES * move.lane_stride
        # The rows take turns to prefetch for a lane.
        coming = at + move.ahead + (row & LANES - 1) * move.lane_stride
        emit_prefetch(emitter.builder, coming.parts[0], 2)
        whole(at, move.lane_stride, Rows(memory + group * move.pitch + row * row_bytes, dtype))

    def squares(k: Any) -> None:
        row = first + k * LANES
        places = [address + row * move.row_stride + n * move.lane_stride for n in range(LANES)]
        for at in places:
            emit_prefetch(emitter.builder, (at + move.ahead).parts[0], 2)
        square(places, Rows(memory + row * row_bytes, dtype))

    def values(lane: Any) -> None:
        skipped = np.where(lane >> shift < filled, inner, 0)
        start = memory + (lane >> shift) * move.pitch + (lane & LANES - 1) * dtype.itemsize

        def one(k: Any) -> None:
            row = np.where(k < first, k, k + skipped)
            own = place + lane * move.lane_places + row
            at = address + row * move.row_stride + lane * move.lane_stride
            single(at, (lane < lanes) & (own >= 0) & (own < move.length), start + row * row_bytes)

        repeat(move.rows - skipped, one)

    with only_if(filled == 1):
        done: Any = emitter.lift(0)
        if access.dtype is not None and access.step is None:
            done = np.where(move.row_stride == access.dtype.itemsize, inner & -LANES, 0)
            repeat(done >> shift, squares)
        repeat(inner - done, lambda k: vectors(emitter.lift(0), done + k))
    with only_if(filled > 1):
        repeat(inner, lambda k: repeat(filled, lambda group: vectors(group, k)))
    with only_if((inner < move.rows) | (filled < groups)):
        repeat(groups * LANES, values)
