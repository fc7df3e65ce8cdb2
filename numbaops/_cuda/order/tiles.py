"""Sorting each short slice within one block of threads, which then writes the slice's results.

A team takes each slice, padded to a power of two. Every member sorts its share in registers, and
bitonic merges in shared memory do the rest. In each merge step, a member takes the entries whose
indices differ in a few adjacent bits, and orders them by all of those bits.
"""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core import keys, layout
from numbaops._core.fold import select
from numbaops._core.layout import Layout, Loop
from numbaops._core.plans import planner
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Kernel, SharedArray, Words, cuda, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device.arrays import View
from numbaops._cuda.order import network
from numbaops._cuda.order.network import Entry
from numbaops._cuda.simt import operands, teams
from numbaops._cuda.simt.operands import WARP, Cursor, Launch
from numbaops._cuda.simt.teams import Seating

# The entries of one thread. More of them save merge steps, but take registers and compile time.
MOST_PER_THREAD = 32
_FEWEST_PER_THREAD = 4
# Registers for a thread's entries. A block's then also fit in 48 KB of shared memory.
_ENTRY_WORDS = 48
# Along a row, this many members keep a warp's accesses to whole sectors of memory.
_TEAM_ALONG = 8
_BANK_BITS = 5

_ORIGIN, _INT32 = np.dtype(np.uint16), np.dtype(np.int32)


class SliceOutput(ABC):
    """What to write for each sorted slice. Subclasses are frozen dataclasses that key kernels."""

    @abstractmethod
    def needs_origins(self, dtype: np.dtype) -> bool:
        """Whether it needs each value's original index, to write it or to keep the bits."""

    @abstractmethod
    def read(self, ordered: "Sorted", index: Value, *given: Value) -> tuple[Value, ...]:
        """The element at `index` of each output, from that of each given array."""


class Tile(NamedTuple):
    """Shared memory, with a column for each field of the entries."""

    fields: tuple[np.dtype, ...]
    each: int

    def starts(self) -> list[int]:
        """The first byte of each column, and the end."""
        rows = BLOCK * self.each + (BLOCK * self.each >> _BANK_BITS)
        return list(itertools.accumulate([rows * x.itemsize for x in self.fields], initial=0))

    def get(self, shared: SharedArray, slot: Value) -> Entry:
        return tuple([column.get(at) for column, at in self._cells(shared, slot)])

    def put(self, shared: SharedArray, slot: Value, entry: Entry) -> None:
        for (column, at), field in zip(self._cells(shared, slot), entry, strict=True):
            column.put(at, field)

    def slots(self, thread: Value, bit: Value) -> list[Value]:
        """A thread's slots: its own number, with each entry's number inserted at `bit`."""
        thread, bit = thread.astype(_INT32), bit.astype(_INT32)
        below = thread & ((1 << bit) - 1)
        first = (thread - below) * self.each + below
        return [first + (k << bit) for k in range(self.each)]

    def _cells(self, shared: SharedArray, slot: Value) -> list[tuple[Column, Value]]:
        # Without gaps, slots that are a power of two apart would share a bank.
        at = slot + (slot >> _BANK_BITS)
        return [(Column(*x, shared), at) for x in zip(self.starts(), self.fields, strict=False)]


class Sorted(NamedTuple):
    """A slice in a tile, within a step."""

    tile: Tile
    shared: SharedArray
    first_slot: Value
    spacing_bits: Value
    dtype: np.dtype
    address: Value
    stride: Value
    length: Value

    def value(self, place: Value) -> Value:
        """The value at a place. Without origins, zeros and NaNs come out positive."""
        if len(self.tile.fields) == 1:
            return keys.decode(self._entry(place)[0], self.dtype)
        return instructions.load(self.address + self.origin(place) * self.stride, self.dtype)[0]

    def origin(self, place: Value) -> Value:
        """Where in the slice the value at a place came from."""
        return self._entry(place)[-1].astype(np.int64)

    def _entry(self, place: Value) -> Entry:
        return self.tile.get(self.shared, self.first_slot + (place << self.spacing_bits))


def fits(output: SliceOutput, array: View) -> bool:
    """Whether the slices along the last axis are short enough."""
    return array.shape[-1] <= BLOCK * _most_per_thread(_fields(output, array.dtype))


def run(output: SliceOutput, array: View, outputs: Sequence[View], *given: View) -> None:
    """Sort each slice along the last axis, and write what is read off it.

    The outputs have one shape, which may differ from the array's in its last axis. The `given`
    arrays broadcast to it.
    """
    if outputs[0].size:
        views = array, *given, *outputs
        _plan(output, tuple(map(layout.of, views)), len(outputs))(*views)


@functools.cache
def _fields(output: SliceOutput, dtype: np.dtype) -> tuple[np.dtype, ...]:
    """The keys, and the origin, which also makes the sort stable. Complex keys can't be decoded."""
    if dtype.kind == "c":
        return keys.key_dtype(dtype), keys.key_dtype(dtype), _ORIGIN
    return keys.key_dtype(dtype), *[_ORIGIN] * output.needs_origins(dtype)


def _most_per_thread(fields: Sequence[np.dtype]) -> int:
    words = sum(-(-field.itemsize // 4) for field in fields)
    return min(MOST_PER_THREAD, operands.power_below(_ENTRY_WORDS // words))


@planner
def _plan(output: SliceOutput, layouts: tuple[Layout, ...], outputs: int) -> Launch:
    *kept, length = layouts[0].shape
    strides = [layout.broadcast_strides(x, len(kept) + 1) for x in layouts]
    loops = layout.loops(kept, strides, (), layout.memory_order(kept, strides[0][:-1]))
    loops = loops or [Loop(1, (0,) * len(layouts), False)]
    lane = tuple([own[-1] for own in strides])
    across = 0 < abs(loops[0].strides[0]) < abs(lane[0])

    fields, padded = _fields(output, layouts[0].dtype), operands.power_above(length)
    each = max(padded if across else padded // _TEAM_ALONG, _FEWEST_PER_THREAD)
    each = min(each, _most_per_thread(fields))
    size = max(padded // each, 1)
    spacing = min(WARP, BLOCK // size, operands.power_above(loops[0].length)) if across else 1
    seating, slices = Seating(size, spacing), math.prod(kept)
    kinds = tuple([x.dtype for x in layouts])
    counts = slices, length, layouts[-1].shape[-1]
    return Launch(
        _tile_kernel(output, Tile(fields, each), kinds, outputs),
        seating.threads(slices),
        (lane, operands.nest(loops), counts, seating.exponents()),
    )


@factory
def _tile_kernel(
    output: SliceOutput, tile: Tile, kinds: tuple[np.dtype, ...], outputs: int
) -> Kernel:
    """The operands are the array, the given ones, and the outputs.

    In a slot's number, the bits of its place lie above those that tell spaced teams apart.
    """
    words, half, own_bits = tile.starts()[-1] // 8, tile.each // 2, tile.each.bit_length() - 1
    padding = tuple([~field.type(0) for field in tile.fields])

    @instructions.step
    def take(
        shared: SharedArray,
        address: Value,
        stride: Value,
        length: Value,
        thread: Value,
        seat: Words,
    ) -> None:
        member, size, spacing_bits = seat
        origins = [member + size * k for k in range(tile.each)]
        # Past the end the last value is read again, so that no load awaits a branch.
        places = [address + np.minimum(origin, length - 1) * stride for origin in origins]
        values = [instructions.load(at, kinds[0])[0] for at in places]
        entries = [
            select(at < length, (*keys.encode(x), at.astype(_ORIGIN))[: len(padding)], padding)
            for x, at in zip(values, origins, strict=True)
        ]
        for pair in zip(tile.slots(thread, spacing_bits), network.sort(entries), strict=True):
            tile.put(shared, *pair)

    @instructions.step
    def merge_step(
        shared: SharedArray, thread: Value, spacing_bits: Value, bit: Value, is_first: Value
    ) -> None:
        """A merge's first step reads the upper run backwards, which makes the two bitonic."""
        slots = tile.slots(thread, spacing_bits + bit)
        read, written = (
            np.where(is_first, ((count << bit) - 1) << spacing_bits, 0).astype(_INT32)
            for count in (half, 1)
        )
        # The slots are the same in another order, so no other thread has any of them.
        taken = [tile.get(shared, x) for x in slots[:half] + [x ^ read for x in slots[half:]]]
        slots[half:] = [slot ^ written for slot in slots[half:]]
        for pair in zip(slots, network.sort_bitonic(taken), strict=True):
            tile.put(shared, *pair)

    @instructions.step
    def write(
        shared: SharedArray,
        cursor: Cursor,
        lane: Words,
        length: Value,
        thread: Value,
        seat: Words,
        index: Value,
    ) -> None:
        member, _, spacing_bits = seat
        first_slot = tile.slots(thread - (member << spacing_bits), spacing_bits)[0]
        ordered = Sorted(
            tile, shared, first_slot, spacing_bits, kinds[0], cursor[0], lane[0], length
        )
        places = list(zip(operands.advance(cursor, lane, index), kinds, strict=True))
        given = [instructions.load(*place)[0] for place in places[1:-outputs]]
        found = output.read(ordered, index, *given)
        for (at, dtype), value in zip(places[-outputs:], found, strict=True):
            instructions.store(at, [value.astype(dtype)])

    @cuda.jit
    def tiling(origin: Cursor, lane: Words, kept: Words, counts: Words, seating: Words) -> None:
        shared = cuda.shared.array(words, np.int64)
        slices, length, wanted = counts
        thread, size = cuda.threadIdx.x, 1 << seating[0]
        team, member = teams.seat(cuda.blockIdx.x * cuda.blockDim.x + thread, seating)
        busy, seat = team < slices, (member, size, seating[1])
        cursor = teams.seek(origin, kept, team)
        if busy:
            take(shared, cursor[0], lane[0], length, thread, seat)
        cuda.syncthreads()
        for top in range(1, seating[0] + 1):
            # The last step may come to bits that are in order already, and leaves them so.
            bit = top
            while bit > -own_bits:
                if busy:
                    merge_step(shared, thread, seating[1], max(bit, 0), bit == top)
                cuda.syncthreads()
                bit -= own_bits
        while busy and member < wanted:
            write(shared, cursor, lane, length, thread, seat, member)
            member += size

    return tiling
