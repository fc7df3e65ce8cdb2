"""Machine operations that Numba lacks, behind plain names. Addresses are int64."""

import functools
import platform
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from numbaops._core.dtypes import FLOAT64
from numbaops._cpu.compile.typesystem import INT64, Type, pointer_type

BYTE, WORD = ir.IntType(8), ir.IntType(64)
WORD_BYTES = 8
# NumPy's ABI fixes an array's first fields: `data`, `nd`, `dimensions`.
_DATA_OFFSET = object.__basicsize__
SHAPE_OFFSET = _DATA_OFFSET + 2 * WORD_BYTES
CACHE_LINE = 64


class Declaration(NamedTuple):
    """An intrinsic for operands of some types, which are first cast to the `parameters`."""

    result: Type
    parameters: tuple[Type, ...]
    # `(builder, *operands)` to the result. None stands for an int64 of zero.
    emit: Callable[..., ir.Value | None]


class Intrinsic:
    """A function that only kernels can call. `declare` takes the types of a call's operands."""

    def __init__(self, declare: Callable[..., Declaration]) -> None:
        self.declare = declare

    def __call__(self, *operands: Any) -> Any:
        raise TypeError("an intrinsic can only be called from compiled code")

    @functools.cached_property
    def _numba_type_(self) -> object:
        """Numba looks for this attribute on a global that it doesn't know."""
        from numbaops._cpu.compile.numba import pipeline

        return pipeline.intrinsic_type(self.declare)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to the C function or LLVM intrinsic `name`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def pointer(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type = WORD) -> ir.Value:
    """Emit `address` as a pointer to `kind`."""
    return builder.inttoptr(address, kind.as_pointer())


def read_word(builder: ir.IRBuilder, address: ir.Value, offset: int = 0) -> ir.Value:
    """Emit a load of the word that lies `offset` bytes past `address`."""
    return builder.load(pointer(builder, builder.add(address, WORD(offset))))


def array_data(builder: ir.IRBuilder, arguments: ir.Value, position: int) -> ir.Value:
    """Emit the data address of the NumPy array at `position` in a C array of Python objects."""
    return read_word(builder, read_word(builder, arguments, position * WORD_BYTES), _DATA_OFFSET)


def operation(result: Type, emit: Callable[..., Any]) -> Intrinsic:
    """The intrinsic that `emit(builder, *operands)` writes. Numbers reach it in 64 bits."""
    return Intrinsic(lambda *kinds: Declaration(result, tuple(map(_in_64_bits, kinds)), emit))


def _in_64_bits(kind: Type) -> Type:
    if isinstance(kind, np.dtype) and kind.kind in "iuf":
        return FLOAT64 if kind.kind == "f" else INT64
    return kind


def on_words(emit: Callable[..., Any]) -> Intrinsic:
    """An intrinsic that gives an int64, which is zero if `emit` returns nothing."""
    return operation(INT64, emit)


@on_words
def load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """The word at `address`."""
    return read_word(builder, address)


@on_words
def store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """Write the word at `address`."""
    builder.store(value, pointer(builder, address))


@on_words
def load_byte(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """The unsigned byte at `address`."""
    return builder.zext(builder.load(pointer(builder, address, BYTE)), WORD)


@on_words
def store_byte(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """Write the lowest byte of `value` at `address`."""
    builder.store(builder.trunc(value, BYTE), pointer(builder, address, BYTE))


@on_words
def atomic_load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """The word at `address`. Like the atomic updates below, it is sequentially consistent."""
    return builder.load_atomic(pointer(builder, address), "seq_cst", WORD_BYTES)


@on_words
def release_store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """Write the word at `address`. A thread that loads it atomically sees all earlier writes."""
    builder.store_atomic(value, pointer(builder, address), "release", WORD_BYTES)


def _atomic_update(name: str) -> Intrinsic:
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
def atomic_replace(
    builder: ir.IRBuilder, address: ir.Value, expected: ir.Value, value: ir.Value
) -> ir.Value:
    """Write `value` if the word is `expected`, and return whether it was."""
    outcome = builder.cmpxchg(pointer(builder, address), expected, value, "seq_cst", "seq_cst")
    return builder.zext(builder.extract_value(outcome, 1), WORD)


@on_words
def pause(builder: ir.IRBuilder) -> None:
    """Idle for some tens of nanoseconds, inside a spin loop."""
    if platform.machine().lower() in ("x86_64", "amd64"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    else:
        call(builder, "llvm.aarch64.isb", ir.VoidType(), ir.IntType(32)(15))


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value, level: int = 1) -> None:
    """Start to load the line at `address`, which need not be valid, into that level of cache."""
    read, keep, data = (ir.IntType(32)(flag) for flag in (0, 4 - level, 1))
    target = pointer(builder, address, BYTE)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), target, read, keep, data)


prefetch = on_words(emit_prefetch)


@on_words
def call_address(builder: ir.IRBuilder, function: ir.Value, *arguments: ir.Value) -> ir.Value:
    """Call the C function at an address, with words for arguments and result."""
    kind = ir.FunctionType(WORD, [WORD] * len(arguments))
    return builder.call(pointer(builder, function, kind), arguments)


@on_words
def data_of(builder: ir.IRBuilder, array: ir.Value) -> ir.Value:
    """The data address of the NumPy array object at the address `array`."""
    return read_word(builder, array, _DATA_OFFSET)


def c_function(name: str) -> Intrinsic:
    """A function of the Python runtime, with words for arguments and result."""
    return on_words(lambda builder, *arguments: call(builder, name, WORD, *arguments))


def allocate(builder: ir.IRBuilder, element: ir.Type, count: int) -> ir.Value:
    """Emit `count` elements in the function's stack frame, aligned to a cache line."""
    block = builder.block
    builder.position_at_start(builder.function.entry_basic_block)
    memory = builder.alloca(element, count)
    builder.position_at_end(block)
    memory.align = CACHE_LINE
    return memory


def stack_memory(size: int) -> Intrinsic:
    """An intrinsic that gives the address of `size` bytes in its caller's stack frame."""
    return on_words(lambda builder: builder.ptrtoint(allocate(builder, BYTE, size), WORD))


def stack_pointer(size: int) -> Intrinsic:
    """`stack_memory` as a pointer, whose contents the optimiser can move into registers."""
    return operation(pointer_type(np.uint8), lambda builder: allocate(builder, BYTE, size))
