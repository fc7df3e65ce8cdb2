"""How kernels walk their operands: in packs of neighbouring elements, through a nest of loops.

A *cursor* has the address of each operand; a scalar has its bits there instead. A `lane` has each
operand's stride within a pack. The size of a pack depends on shapes and strides alone, so where an
array starts changes the instructions that load it, but no result.

A *shifted* pack is cut from the two aligned ones that it straddles. So that those lie within the
array, a kernel reaches the first pack and the last by `unshifted` accesses.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout, Loop, Strides
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import BLOCK
from numbaops._cuda.device import arrays, driver
from numbaops._cuda.device.arrays import Operand, View

WARP = 32
# The widest load and store.
PACK_BYTES = 16
# A thread asks for this much before it uses any: more hides latency, and takes registers.
_BYTES_IN_FLIGHT = 64
# The code of a step grows with these, and with it the time to compile.
_MOST_PACKS, _MOST_ELEMENTS = 8, 32
# In a shorter row, too many packs are at an edge for shifting to gain.
_SHIFTED_FROM = 32

Cursor = tuple[Any, ...]


class Placed(NamedTuple):
    """All that a plan needs to know of an operand, apart from its strides."""

    dtype: np.dtype
    # "index" stands for the element's own position, which is counted as an address is.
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
    arguments: tuple[Any, ...]

    def __call__(self, *operands: Operand | int) -> None:
        self.at(origin(operands))

    def at(self, first: Cursor) -> None:
        """Queue it, given the first cursor."""
        kernel, threads, arguments = self
        block = BLOCK if threads >= BLOCK else max(WARP, power_above(threads))
        run(kernel, -(-threads // block), block, first, *arguments)


def run(kernel: Callable[..., None], blocks: int, threads: int, *arguments: Any) -> None:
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


def describe(operand: Operand) -> Described:
    """An operand without its address."""
    if isinstance(operand, View):
        return layout.of(operand), Placed(operand.dtype, "memory", operand.address % PACK_BYTES)
    return layout.of(operand), Placed(operand.dtype.newbyteorder("="), "scalar")


def origin(operands: Sequence[Operand | int]) -> Cursor:
    """The cursor at the first element. An index starts at the given number."""
    return tuple(
        [x.address if type(x) is View else x if isinstance(x, int) else _bits(x) for x in operands]
    )


def _bits(scalar: Any) -> tuple[int, ...]:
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
    """The way to each operand, when packs of `width` lie along the first of `loops`."""

    def way(operand: Placed, lane: int, *outer: int) -> Any:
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
    """The accesses for packs that may start anywhere."""
    return tuple(x._replace(way="strided") if x.way == "packed" else x for x in ways)


def shifted(ways: Accesses, loops: Sequence[Loop], width: int) -> Accesses:
    """The first operands' accesses, with two loads for each unaligned pack of four or more."""

    def shifts(access: Access, lane: int, *outer: int) -> bool:
        is_full = access.way == "strided" and lane == access.dtype.itemsize == PACK_BYTES // width
        return is_full and all(stride >= PACK_BYTES for stride in outer)

    if width < 4 or loops[0].length <= _SHIFTED_FROM:
        return ways
    columns = zip(ways, *[loop.strides for loop in loops], strict=False)
    return tuple(x[0]._replace(way="shifted") if shifts(*x) else x[0] for x in columns)


def unshifted(ways: Accesses) -> Accesses:
    """The accesses that read nothing beside a pack."""
    return tuple(x._replace(way="strided") if x.way == "shifted" else x for x in ways)


def with_parts(loops: Sequence[Loop], parts: int, added: Sequence[Placed], at: int) -> list[Loop]:
    """`loops` inside one over `parts`, with `added` operands before the one numbered `at`.

    Those in memory have a dense row per part, with the slices in the order of the loops.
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


# The rest runs within the steps of kernels.


def advance(cursor: Cursor, strides: Sequence[Any], count: Any) -> Cursor:
    """The cursor, `count` strides further on."""
    pairs = zip(cursor, strides, strict=True)
    return tuple([at if isinstance(at, tuple) else at + stride * count for at, stride in pairs])


def seek(cursor: Cursor, loops: Sequence[Any], position: Any) -> Cursor:
    """The cursor at a flat position in a `nest`."""
    for length, strides in loops[:-1]:
        position, within = instructions.divide(position, length)
        cursor = advance(cursor, strides, within)
    return advance(cursor, loops[-1][1], position) if loops else cursor


def load(access: Access, at: Any, stride: Any, width: int) -> tuple[Any, ...]:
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


def _straddling(at: Any) -> list[Any]:
    """The two words at an address of any alignment."""
    starts = at & -PACK_BYTES, (at + (PACK_BYTES - 1)) & -PACK_BYTES
    words = [x for start in starts for x in instructions.load(start, np.dtype(np.uint64), 2)]
    words = [np.where(at & 8 != 0, high, low) for low, high in itertools.pairwise(words)]
    bits = ((at & 7) << 3).astype(np.uint64)
    return [low >> bits | high << 1 << (63 - bits) for low, high in itertools.pairwise(words)]


def load_all(inputs: Accesses, cursor: Cursor, lane: Sequence[Any], width: int) -> list[Any]:
    """For each element of a pack, its value in each of the first operands."""
    packs = [load(*place, width) for place in zip(inputs, cursor, lane, strict=False)]
    return list(zip(*packs, strict=True)) if packs else [()] * width


def store(access: Access, at: Any, stride: Any, values: Sequence[Any]) -> None:
    """Write a pack."""
    if access.way == "packed":
        instructions.store(at, values)
    else:
        for k, value in enumerate(values):
            instructions.store(at + stride * k, [value])


def store_all(outputs: Accesses, cursor: Cursor, lane: Sequence[Any], rows: Sequence[Any]) -> None:
    """Write, for each element of a pack, its value in each of the last operands."""
    last = slice(-len(outputs), None)
    for place in zip(outputs, cursor[last], lane[last], zip(*rows, strict=True), strict=True):
        store(*place)
