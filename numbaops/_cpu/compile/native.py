"""The LLVM intrinsics of kernels with scattered access.

Those kernels work on bare pointers: a Numba array tests each signed index for wrapping around,
which costs as much as the scattered access itself, and takes twice as long to compile.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numbaops._core import dtypes, keys, trace
from numbaops._cpu.compile import intrinsics
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, WORD_BYTES

LINE_KEYS = CACHE_LINE // WORD_BYTES

_BYTE = ir.IntType(8)


def _typed(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, values: emit(builder, *values)


@intrinsic
def advance(typing: Any, pointer: Any, count: Any) -> Any:
    """`pointer`, moved on by `count` elements."""
    return _typed(pointer(pointer, types.int64), lambda builder, at, by: builder.gep(at, [by]))


@intrinsic
def only_if(typing: Any, condition: Any, pointer: Any) -> Any:
    """`pointer` if `condition` holds, or else null."""
    return _typed(
        pointer(types.boolean, pointer),
        lambda builder, holds, at: builder.select(holds, at, at.type(None)),
    )


@intrinsic
def address_of(typing: Any, pointer: Any) -> Any:
    """`pointer` as an int64."""
    return _typed(types.int64(pointer), lambda builder, at: builder.ptrtoint(at, WORD))


@intrinsic
def fetch(typing: Any, pointer: Any, index: Any) -> Any:
    """`pointer[index]`, never vectorised: on AMD processors, gathers take several times as long."""

    def emit(builder: Any, at: Any, by: Any) -> Any:
        return builder.load_atomic(builder.gep(at, [by]), "unordered", pointer.dtype.bitwidth // 8)

    return _typed(pointer.dtype(pointer, types.int64), emit)


@intrinsic
def put(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
    """`pointer[index] = value`, never vectorised: scatters are slower still than gathers."""

    def emit(builder: Any, at: Any, by: Any, item: Any) -> None:
        builder.store_atomic(item, builder.gep(at, [by]), "unordered", pointer.dtype.bitwidth // 8)

    return _typed(types.void(pointer, types.int64, pointer.dtype), emit)


def _compare_line(builder: Any, comparison: str, at: Any, word: Any) -> Any:
    """Emit a bit per key of the line at `at`, set if it compares so with `word`."""
    vector = ir.VectorType(WORD, LINE_KEYS)
    line = builder.load(builder.bitcast(at, vector.as_pointer()), align=WORD_BYTES)
    single = builder.insert_element(vector(ir.Undefined), word, WORD(0))
    spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LINE_KEYS)(None))
    lanes = builder.icmp_unsigned(comparison, line, spread)
    return builder.zext(builder.bitcast(lanes, ir.IntType(LINE_KEYS)), WORD)


@intrinsic
def count_below(typing: Any, pointer: Any, key: Any) -> Any:
    """How many of the `LINE_KEYS` keys at `pointer` are below `key`."""
    return _typed(
        types.int64(pointer, types.uint64),
        lambda builder, at, word: builder.ctpop(_compare_line(builder, "<", at, word)),
    )


@intrinsic
def matches(typing: Any, pointer: Any, key: Any) -> Any:
    """A bit for each of the `LINE_KEYS` words at `pointer`, set if it is `key`."""
    return _typed(
        types.int64(pointer, types.uint64),
        lambda builder, at, word: _compare_line(builder, "==", at, word),
    )


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""
    return _typed(
        types.int64(types.int64), lambda builder, word: builder.cttz(word, cgutils.true_bit)
    )


def pointer_to(dtype: Any) -> Any:
    """An intrinsic that gives any pointer as one to `dtype`."""
    kind = trace.element_type(np.dtype(dtype)).as_pointer()
    return intrinsic(
        lambda typing, pointer: _typed(
            pointer_type(dtype)(pointer), lambda builder, at: builder.bitcast(at, kind)
        )
    )


as_halves = pointer_to(np.uint32)


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    """How many bits are set."""
    return _typed(types.int64(types.int64), lambda builder, word: builder.ctpop(word))


@intrinsic
def bit_length(typing: Any, number: Any) -> Any:
    """How many bits `number` needs, as an unsigned word."""

    def emit(builder: Any, word: Any) -> Any:
        return builder.sub(WORD(64), builder.ctlz(word, cgutils.false_bit))

    return _typed(types.int64(types.uint64), emit)


def on_stack(dtype: Any, count: int) -> Any:
    """An intrinsic that points to `count` fresh elements in its caller's stack frame."""
    dtype = np.dtype(dtype)

    def emit(builder: Any) -> Any:
        block = cgutils.alloca_once(builder, trace.element_type(dtype), count)
        block.align = CACHE_LINE
        return block

    return intrinsic(lambda typing: _typed(pointer_type(dtype)(), emit))


def pointer_type(dtype: Any) -> Any:
    """Numba's type for a pointer to `dtype`."""
    return types.CPointer(numba.from_dtype(np.dtype(dtype)))


def unpack_operands(arrays: tuple[np.dtype, ...], scalars: tuple[Any, ...], first: int) -> Any:
    """An intrinsic from a job's arguments to a pointer per array, null if it is empty, and scalars.

    The scalars are the job's words from position `first` on.
    """
    result = types.Tuple([*map(pointer_type, arrays), *scalars])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = []
        for position, dtype in enumerate(arrays, 1):
            array = intrinsics.read_word(builder, values[0], position * WORD_BYTES)
            shape = intrinsics.read_word(builder, array, intrinsics.SHAPE_OFFSET)
            is_empty = builder.icmp_signed("==", intrinsics.read_word(builder, shape), WORD(0))
            data = intrinsics.array_data(builder, values[0], position)
            address = builder.select(is_empty, WORD(0), data)
            items.append(intrinsics.pointer(builder, address, trace.element_type(dtype)))
        words = intrinsics.array_data(builder, values[0], 0)
        for position in range(first, first + len(scalars)):
            items.append(intrinsics.read_word(builder, words, position * WORD_BYTES))
        return context.make_tuple(builder, result, items)

    return intrinsic(lambda typing, arguments: (result(types.int64), generate))


def encoder(stored: np.dtype, compared: np.dtype, swapped: bool) -> Any:
    """An intrinsic `(address, offset, out)`: write the keys of a `stored` value cast to `compared`.

    The value lies `offset` bytes past `address`, at any alignment, with its bytes `swapped` or not.
    """
    part_bytes = dtypes.real(stored).itemsize

    def load(builder: Any, at: Any) -> Any:
        kind = ir.IntType(8 * part_bytes)
        bits = builder.load(builder.bitcast(at, kind.as_pointer()), align=1)
        if stored.kind == "b":
            return builder.icmp_unsigned("!=", bits, kind(0))
        return builder.bitcast(builder.bswap(bits) if swapped else bits, trace.element_type(stored))

    def emit(builder: Any, address: Any, offset: Any, out: Any) -> None:
        at = builder.gep(intrinsics.pointer(builder, address, _BYTE), [offset])
        starts = range(0, stored.itemsize, part_bytes)
        parts = [load(builder, builder.gep(at, [WORD(start)])) for start in starts]
        value = trace.Traced(trace.Emitter(builder), stored, *parts).astype(compared)
        for position, key in enumerate(keys.encode(value)):
            builder.store(key.astype(np.uint64).parts[0], builder.gep(out, [WORD(position)]))

    signature = types.void(types.int64, types.int64, pointer_type(np.uint64))
    return intrinsic(lambda typing, address, offset, out: _typed(signature, emit))


def decoder(dtype: np.dtype, swapped: bool) -> Any:
    """An intrinsic from a key to the bits of its value of `dtype`, which isn't bool."""
    unsigned = keys.key_dtype(dtype)

    def emit(builder: Any, word: Any) -> Any:
        key = trace.Traced(trace.Emitter(builder), np.uint64, word).astype(unsigned)
        bits = keys.decode(key, dtype).view(unsigned).parts[0]
        return builder.bswap(bits) if swapped else bits

    return intrinsic(lambda typing, key: _typed(numba.from_dtype(unsigned)(types.uint64), emit))
