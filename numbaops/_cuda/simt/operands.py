"""Addressing a kernel's operands: vector loads and stores, through a nest of loops.

A *pack* is the neighbouring elements that one vector instruction loads. A *cursor* holds the
address of each operand, or the bits of a scalar. A `lane` holds each operand's stride within a
pack. A pack's width depends only on shapes and strides, so alignment never changes a result.

A *shifted* pack is unaligned, and is cut from the two aligned packs that it straddles. Those may
reach outside the array at its ends, so kernels use `unshifted` accesses there.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout, Loop, Strides
from numbaops._core.types import BackendArray, Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK, Words
from numbaops._cuda.device import arrays, driver
from numbaops._cuda.device.arrays import Operand, View

WARP = 32
# The widest load and store.
PACK_BYTES = 16
# A thread loads this much before it uses any. More hides latency better, but takes registers.
_BYTES_IN_FLIGHT = 64
# These limit how far a step is unrolled, and so how long it takes to compile.
_MOST_PACKS, _MOST_ELEMENTS = 8, 32
# In a shorter row, so many packs lie at an edge that shifted loads gain nothing.
_SHIFTED_FROM = 32

Cursor = tuple[Value, ...]


class Placed(NamedTuple):
    """All that a plan needs to know of an operand, apart from its strides."""

    dtype: np.dtype
    # An "index" operand is the element's own position, which advances as an address does.
    source: Literal["memory", "scalar", "index"] = "memory"
    # The address, modulo `PACK_BYTES`. That of a new array is 0.
    offset: int = 0


class Access(NamedTuple):
    """How a kernel reaches the elements of one operand's pack."""

    dtype: np.dtype
    way: Literal["packed", "shifted", "strided", "repeated", "scalar", "index"]


Accesses = tuple[Access, ...]
Described = tuple[Layout, Placed]


class Launch(NamedTuple):
    """A kernel with its grid. It takes the first cursor, and then the `arguments`."""

    kernel: Callable[..., None]
    threads: int
    arguments: Words

    def __call__(self, *operands: Operand | int) -> None:
        self.at(origin(operands))

    def at(self, first: Cursor) -> None:
        """Queue the kernel, given the cursor at the first element."""
        kernel, threads, arguments = self
        block = BLOCK if threads >= BLOCK else max(WARP, power_above(threads))
        run(kernel, -(-threads // block), block, first, *arguments)


def run(kernel: Callable[..., None], blocks: int, threads: int, *arguments: int | Words) -> None:
    """Queue `kernel`, unless there is no work."""
    if blocks:
        device, stream, _, _ = arrays.queue.get()
        driver.launch(kernel, blocks, threads, device, stream, arguments)


def power_above(count: int) -> int:
    """The least power of two that is no less than `count`."""
    return 1 << max(count - 1, 0).bit_length()


def power_below(count: int) -> int:
    """The greatest power of two that is no more than `count`, or 1."""
    return 1 << max(count, 1).bit_length() - 1


def as_word(number: int) -> int:
    """The int64 with the bits of an int64 or a uint64, which is how kernels take it."""
    return number - (number >= 1 << 63) * (1 << 64)


def describe(operand: Operand) -> Described:
    """The layout, dtype and alignment of an operand, on which plans depend."""
    if isinstance(operand, View):
        return layout.of(operand), Placed(operand.dtype, "memory", operand.address % PACK_BYTES)
    return layout.of(operand), Placed(operand.dtype.newbyteorder("="), "scalar")


def origin(operands: Sequence[Operand | int]) -> Cursor:
    """The cursor at the first element. An index starts at the given number."""
    return tuple(
        [x.address if type(x) is View else x if isinstance(x, int) else _bits(x) for x in operands]
    )


def _bits(scalar: BackendArray) -> tuple[int, ...]:
    data = scalar.astype(scalar.dtype.newbyteorder("=")).tobytes().ljust(PACK_BYTES, b"\0")
    return tuple(np.frombuffer(data, np.int64).tolist())


def pack_width(loop: Loop, operands: Sequence[Placed], ragged: bool) -> int:
    """The elements in a pack along `loop`. If `ragged`, some may be left over at its end."""
    sizes = [
        operand.dtype.itemsize
        for operand, stride in zip(operands, loop.strides, strict=False)
        if operand.source == "memory" and stride == operand.dtype.itemsize
    ]
    width = PACK_BYTES // max(sizes, default=PACK_BYTES)
    while width > 1 and (loop.length < width if ragged else loop.length % width):
        width //= 2
    return width


def packs_per_step(inputs: Sequence[Placed], width: int) -> int:
    """How many packs a thread loads at once."""
    size = width * sum(x.dtype.itemsize for x in inputs if x.source == "memory")
    return power_below(min(_BYTES_IN_FLIGHT // max(size, 1), _MOST_PACKS, _MOST_ELEMENTS // width))


def accesses(operands: Sequence[Placed], loops: Sequence[Loop], width: int) -> Accesses:
    """How to access each operand, when packs of `width` lie along the first of `loops`."""

    def way(operand: Placed, lane: int, *outer: int) -> Value:
        if operand.source != "memory":
            return operand.source
        if width == 1 or lane not in (0, operand.dtype.itemsize):
            return "strided"
        if not lane:
            return "repeated"
        alignment = min(width * lane, PACK_BYTES)
        return "strided" if any(x % alignment for x in (operand.offset, *outer)) else "packed"

    columns = zip(operands, *[loop.strides for loop in loops], strict=True)
    return tuple(Access(column[0].dtype, way(*column)) for column in columns)


def unpacked(ways: Accesses) -> Accesses:
    """The same accesses without vector loads, for packs that may have any alignment."""
    return tuple(x._replace(way="strided") if x.way == "packed" else x for x in ways)


def shifted(ways: Accesses, loops: Sequence[Loop], width: int) -> Accesses:
    """The inputs' accesses, with shifted loads for unaligned packs of four or more elements."""

    def shifts(access: Access, lane: int, *outer: int) -> bool:
        is_full = access.way == "strided" and lane == access.dtype.itemsize == PACK_BYTES // width
        return is_full and all(stride >= PACK_BYTES for stride in outer)

    if width < 4 or loops[0].length <= _SHIFTED_FROM:
        return ways
    columns = zip(ways, *[loop.strides for loop in loops], strict=False)
    return tuple(x[0]._replace(way="shifted") if shifts(*x) else x[0] for x in columns)


def unshifted(ways: Accesses) -> Accesses:
    """The same accesses without shifted loads, so that nothing outside a pack is read."""
    return tuple(x._replace(way="strided") if x.way == "shifted" else x for x in ways)


def with_parts(loops: Sequence[Loop], parts: int, added: Sequence[Placed], at: int) -> list[Loop]:
    """`loops` and an outer loop over `parts`, with the `added` operands inserted at index `at`.

    An added array has one dense row for each part, with the slices in the order of the loops.
    """
    sizes = [operand.dtype.itemsize * (operand.source == "memory") for operand in added]
    spread, row = [], 1
    for loop in [*loops, Loop(parts, (0,) * (len(loops[0].strides) if loops else at), False)]:
        places = [0 if loop.reduced else row * size for size in sizes]
        spread.append(loop._replace(strides=(*loop.strides[:at], *places, *loop.strides[at:])))
        row *= 1 if loop.reduced else loop.length
    return spread


def nest(loops: Sequence[Loop], width: int = 1) -> tuple[tuple[int, Strides], ...]:
    """`loops` as a kernel's argument, with the first one counting packs."""
    scales = [width, *[1] * len(loops)]
    return tuple(
        (loop.length // scale, tuple(scale * stride for stride in loop.strides))
        for loop, scale in zip(loops, scales, strict=False)
    )


# The functions below are traced into kernels.


def advance(cursor: Cursor, strides: Sequence[Value], count: Value) -> Cursor:
    """The cursor, `count` strides further on."""
    pairs = zip(cursor, strides, strict=True)
    return tuple([at if isinstance(at, tuple) else at + stride * count for at, stride in pairs])


def seek(cursor: Cursor, loops: Sequence[Words], position: Value) -> Cursor:
    """The cursor at a flat position in a `nest`."""
    for length, strides in loops[:-1]:
        position, within = instructions.divide(position, length)
        cursor = advance(cursor, strides, within)
    return advance(cursor, loops[-1][1], position) if loops else cursor


def load(access: Access, at: Value, stride: Value, width: int) -> tuple[Value, ...]:
    """The values of a pack."""
    if access.way == "scalar":
        return instructions.from_words(at, access.dtype) * width
    if access.way == "index":
        return tuple([at + stride * k for k in range(width)])
    if access.way == "repeated":
        return instructions.load(at, access.dtype) * width
    if access.way == "packed":
        return instructions.load(at, access.dtype, width)
    if access.way == "shifted":
        return instructions.from_words(_straddling(at), access.dtype, width)
    return tuple([instructions.load(at + stride * k, access.dtype)[0] for k in range(width)])


def _straddling(at: Value) -> list[Value]:
    """The two words at an address of any alignment."""
    starts = at & -PACK_BYTES, (at + (PACK_BYTES - 1)) & -PACK_BYTES
    words = [x for start in starts for x in instructions.load(start, np.dtype(np.uint64), 2)]
    words = [np.where(at & 8 != 0, high, low) for low, high in itertools.pairwise(words)]
    bits = ((at & 7) << 3).astype(np.uint64)
    return [low >> bits | high << 1 << (63 - bits) for low, high in itertools.pairwise(words)]


def load_all(inputs: Accesses, cursor: Cursor, lane: Sequence[Value], width: int) -> list[Value]:
    """For each element of a pack, its value in each of the first operands."""
    packs = [load(*place, width) for place in zip(inputs, cursor, lane, strict=False)]
    return list(zip(*packs, strict=True)) if packs else [()] * width


def store(access: Access, at: Value, stride: Value, values: Sequence[Value]) -> None:
    """Write a pack."""
    if access.way == "packed":
        instructions.store(at, values)
    else:
        for k, value in enumerate(values):
            instructions.store(at + stride * k, [value])


def store_all(
    outputs: Accesses, cursor: Cursor, lane: Sequence[Value], rows: Sequence[Value]
) -> None:
    """Write, for each element of a pack, its value in each of the last operands."""
    last = slice(-len(outputs), None)
    for place in zip(outputs, cursor[last], lane[last], zip(*rows, strict=True), strict=True):
        store(*place)
