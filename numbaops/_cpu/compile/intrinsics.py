"""Machine operations that Numba lacks, behind plain names. Addresses are int64."""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = ir.IntType(64)
WORD_BYTES = 8
# NumPy's ABI fixes an array's first fields: `data`, `nd`, `dimensions`.
_DATA_OFFSET = object.__basicsize__
SHAPE_OFFSET = _DATA_OFFSET + 2 * WORD_BYTES
CACHE_LINE = 64


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to the C function or LLVM intrinsic `name`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def pointer(builder: Any, address: Any, kind: Any = WORD) -> Any:
    """Emit `address` as a pointer to `kind`."""
    return builder.inttoptr(address, kind.as_pointer())


def read_word(builder: Any, address: Any, offset: int = 0) -> Any:
    """Emit a load of the word that lies `offset` bytes past `address`."""
    return builder.load(pointer(builder, builder.add(address, WORD(offset))))


def array_data(builder: Any, arguments: Any, position: int) -> Any:
    """Emit the data address of the NumPy array at `position` in a C array of Python objects."""
    return read_word(builder, read_word(builder, arguments, position * WORD_BYTES), _DATA_OFFSET)


def operation(result: Any, emit: Callable[..., Any]) -> Any:
    """The intrinsic that `emit(builder, *operands)` writes. Numbers reach it in 64 bits."""

    def declare(typing: Any, *operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, *cgutils.unpack_tuple(builder, arguments[0])) or WORD(0)

        kinds = [_in_64_bits(kind) for kind in operands]
        return result(types.StarArgTuple(kinds)), generate

    return intrinsic(declare)


def _in_64_bits(kind: Any) -> Any:
    if isinstance(kind, types.Integer | types.Float):
        return types.int64 if isinstance(kind, types.Integer) else types.float64
    return kind


def on_words(emit: Callable[..., Any]) -> Any:
    """An intrinsic that gives an int64, which is zero if `emit` returns nothing."""
    return operation(types.int64, emit)


@on_words
def load(builder: Any, address: Any) -> Any:
    """The word at `address`."""
    return read_word(builder, address)


@on_words
def store(builder: Any, address: Any, value: Any) -> None:
    """Write the word at `address`."""
    builder.store(value, pointer(builder, address))


@on_words
def atomic_load(builder: Any, address: Any) -> Any:
    """The word at `address`. Like all atomics here, it is sequentially consistent."""
    return builder.load_atomic(pointer(builder, address), "seq_cst", WORD_BYTES)


def _atomic_update(name: str) -> Any:
    return on_words(
        lambda builder, address, value: builder.atomic_rmw(
            name, pointer(builder, address), value, "seq_cst"
        )
    )


# Each takes an address and a value, and returns the word that was there.
atomic_add = _atomic_update("add")
atomic_or = _atomic_update("or")
atomic_swap = _atomic_update("xchg")


@on_words
def atomic_replace(builder: Any, address: Any, expected: Any, value: Any) -> Any:
    """Write `value` if the word is `expected`, and return whether it was."""
    outcome = builder.cmpxchg(pointer(builder, address), expected, value, "seq_cst", "seq_cst")
    return builder.zext(builder.extract_value(outcome, 1), WORD)


@on_words
def pause(builder: Any) -> None:
    """Idle for some tens of nanoseconds, inside a spin loop."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    else:
        call(builder, "llvm.aarch64.isb", ir.VoidType(), ir.IntType(32)(15))


def emit_prefetch(builder: Any, address: Any, level: int = 1) -> None:
    """Start to load the line at `address`, which need not be valid, into that level of cache."""
    read, keep, data = (ir.IntType(32)(flag) for flag in (0, 4 - level, 1))
    target = pointer(builder, address, ir.IntType(8))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), target, read, keep, data)


prefetch = on_words(emit_prefetch)


@on_words
def call_address(builder: Any, function: Any, *arguments: Any) -> Any:
    """Call the C function at an address, with words for arguments and result."""
    kind = ir.FunctionType(WORD, [WORD] * len(arguments))
    return builder.call(pointer(builder, function, kind), arguments)


@on_words
def data_of(builder: Any, array: Any) -> Any:
    """The data address of the NumPy array object at the address `array`."""
    return read_word(builder, array, _DATA_OFFSET)


def c_function(name: str) -> Any:
    """A function of the Python runtime, with words for arguments and result."""
    return on_words(lambda builder, *arguments: call(builder, name, WORD, *arguments))


def _allocate(builder: Any, size: int) -> Any:
    block = cgutils.alloca_once(builder, ir.IntType(8), size)
    block.align = CACHE_LINE
    return block


def stack_memory(size: int) -> Any:
    """An intrinsic that gives the address of `size` bytes in its caller's stack frame."""
    return on_words(lambda builder: builder.ptrtoint(_allocate(builder, size), WORD))


def stack_pointer(size: int) -> Any:
    """`stack_memory` as a pointer, whose contents the optimiser can move into registers."""
    return operation(types.voidptr, lambda builder: _allocate(builder, size))
