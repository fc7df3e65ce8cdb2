"""The LLVM intrinsics of kernels with scattered access.

Those kernels work on bare pointers: a Numba array tests each signed index for wrapping around,
which costs as much as the scattered access itself, and takes twice as long to compile.
"""

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from numbaops._core import dtypes, keys, trace
from numbaops._core.dtypes import BOOL
from numbaops._cpu.compile import intrinsics
from numbaops._cpu.compile.intrinsics import (
    BYTE,
    CACHE_LINE,
    WORD,
    WORD_BYTES,
    Declaration,
    Intrinsic,
    on_words,
    operation,
)
from numbaops._cpu.compile.typesystem import (
    INT64,
    PointerTo,
    Type,
    llvm_type,
    pack,
    pointer_type,
)

LINE_KEYS = CACHE_LINE // WORD_BYTES

_FALSE, _TRUE = ir.IntType(1)(0), ir.IntType(1)(1)


@Intrinsic
def advance(pointer: PointerTo, count: Type) -> Declaration:
    """`pointer`, moved on by `count` elements."""
    return Declaration(pointer, (pointer, INT64), lambda builder, at, by: builder.gep(at, [by]))


@Intrinsic
def only_if(condition: Type, pointer: PointerTo) -> Declaration:
    """`pointer` if `condition` holds, or else null."""
    return Declaration(
        pointer,
        (BOOL, pointer),
        lambda builder, holds, at: builder.select(holds, at, at.type(None)),
    )


@on_words
def address_of(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    """`pointer` as an int64."""
    return builder.ptrtoint(pointer, WORD)


@Intrinsic
def fetch(pointer: PointerTo, index: Type) -> Declaration:
    """`pointer[index]`, never vectorised: on AMD processors, gathers take several times as long."""

    def emit(builder: ir.IRBuilder, at: ir.Value, by: ir.Value) -> ir.Value:
        return builder.load_atomic(builder.gep(at, [by]), "unordered", pointer.element.itemsize)

    return Declaration(pointer.element, (pointer, INT64), emit)


@Intrinsic
def put(pointer: PointerTo, index: Type, value: Type) -> Declaration:
    """`pointer[index] = value`, never vectorised: scatters are slower still than gathers."""

    def emit(builder: ir.IRBuilder, at: ir.Value, by: ir.Value, item: ir.Value) -> None:
        builder.store_atomic(item, builder.gep(at, [by]), "unordered", pointer.element.itemsize)

    return Declaration(INT64, (pointer, INT64, pointer.element), emit)


@Intrinsic
def atomic_min(pointer: PointerTo, index: Type, value: Type) -> Declaration:
    """`pointer[index] = min(pointer[index], value)` in one step. Neither may be negative."""

    def emit(builder: ir.IRBuilder, at: ir.Value, by: ir.Value, item: ir.Value) -> None:
        builder.atomic_rmw("umin", builder.gep(at, [by]), item, "monotonic")

    return Declaration(INT64, (pointer, INT64, pointer.element), emit)


def _compare_line(builder: ir.IRBuilder, comparison: str, at: ir.Value, word: ir.Value) -> ir.Value:
    """Emit a bit per key of the line at `at`, set if it compares so with `word`."""
    vector = ir.VectorType(WORD, LINE_KEYS)
    line = builder.load(builder.bitcast(at, vector.as_pointer()), align=WORD_BYTES)
    single = builder.insert_element(vector(ir.Undefined), word, WORD(0))
    spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LINE_KEYS)(None))
    lanes = builder.icmp_unsigned(comparison, line, spread)
    return builder.zext(builder.bitcast(lanes, ir.IntType(LINE_KEYS)), WORD)


@on_words
def count_below(builder: ir.IRBuilder, pointer: ir.Value, key: ir.Value) -> ir.Value:
    """How many of the `LINE_KEYS` keys at `pointer` are below `key`."""
    return builder.ctpop(_compare_line(builder, "<", pointer, key))


@on_words
def matches(builder: ir.IRBuilder, pointer: ir.Value, key: ir.Value) -> ir.Value:
    """A bit for each of the `LINE_KEYS` words at `pointer`, set if it is `key`."""
    return _compare_line(builder, "==", pointer, key)


@on_words
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """The position of the lowest bit that is set. There must be one."""
    return builder.cttz(bits, _TRUE)


@on_words
def count_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """How many bits are set."""
    return builder.ctpop(bits)


@on_words
def bit_length(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """How many bits `number` needs, as an unsigned word."""
    return builder.sub(WORD(64), builder.ctlz(number, _FALSE))


def pointer_to(dtype: DTypeLike) -> Intrinsic:
    """An intrinsic that gives any pointer as one to `dtype`."""
    kind = pointer_type(dtype)
    return operation(kind, lambda builder, at: builder.bitcast(at, llvm_type(kind)))


as_halves = pointer_to(np.uint32)


def on_stack(dtype: DTypeLike, count: int) -> Intrinsic:
    """An intrinsic that points to `count` fresh elements in its caller's stack frame."""
    kind = pointer_type(dtype)
    element = llvm_type(kind.element)
    return operation(kind, lambda builder: intrinsics.allocate(builder, element, count))


def unpack_operands(
    arrays: tuple[np.dtype, ...], scalars: tuple[np.dtype, ...], first: int
) -> Intrinsic:
    """An intrinsic from a job's arguments to a pointer per array, null if it is empty, and scalars.

    The scalars are the job's words from position `first` on.
    """

    def emit(builder: ir.IRBuilder, arguments: ir.Value) -> ir.Value:
        items = []
        for position, dtype in enumerate(arrays, 1):
            array = intrinsics.read_word(builder, arguments, position * WORD_BYTES)
            shape = intrinsics.read_word(builder, array, intrinsics.SHAPE_OFFSET)
            is_empty = builder.icmp_signed("==", intrinsics.read_word(builder, shape), WORD(0))
            data = intrinsics.array_data(builder, arguments, position)
            address = builder.select(is_empty, WORD(0), data)
            items.append(intrinsics.pointer(builder, address, trace.element_type(dtype)))
        words = intrinsics.array_data(builder, arguments, 0)
        for position in range(first, first + len(scalars)):
            items.append(intrinsics.read_word(builder, words, position * WORD_BYTES))
        return pack(builder, items)

    return operation((*map(pointer_type, arrays), *scalars), emit)


def encoder(stored: np.dtype, compared: np.dtype, swapped: bool) -> Intrinsic:
    """An intrinsic `(address, offset, out)`: write the keys of a `stored` value cast to `compared`.

    The value lies `offset` bytes past `address`, at any alignment, with its bytes `swapped` or not.
    """
    part_bytes = dtypes.real(stored).itemsize

    def load(builder: ir.IRBuilder, at: ir.Value) -> ir.Value:
        kind = ir.IntType(8 * part_bytes)
        bits = builder.load(builder.bitcast(at, kind.as_pointer()), align=1)
        if stored.kind == "b":
            return builder.icmp_unsigned("!=", bits, kind(0))
        return builder.bitcast(builder.bswap(bits) if swapped else bits, trace.element_type(stored))

    def emit(builder: ir.IRBuilder, address: ir.Value, offset: ir.Value, out: ir.Value) -> None:
        at = builder.gep(intrinsics.pointer(builder, address, BYTE), [offset])
        starts = range(0, stored.itemsize, part_bytes)
        parts = [load(builder, builder.gep(at, [WORD(start)])) for start in starts]
        value = trace.Traced(trace.Emitter(builder), stored, *parts).astype(compared)
        for position, key in enumerate(keys.encode(value)):
            builder.store(key.astype(np.uint64).parts[0], builder.gep(out, [WORD(position)]))

    return on_words(emit)


def decoder(dtype: np.dtype, swapped: bool) -> Intrinsic:
    """An intrinsic from a key to the bits of its value of `dtype`, which isn't bool."""
    unsigned = keys.key_dtype(dtype)

    def emit(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
        key = trace.Traced(trace.Emitter(builder), np.uint64, word).astype(unsigned)
        bits = keys.decode(key, dtype).view(unsigned).parts[0]
        return builder.bswap(bits) if swapped else bits

    return operation(unsigned, emit)
