"""Calling NumPy's own inner loops from a kernel, which gives its SIMD code and its bits.

This is the only module that uses the API that NumPy offers to compilers, which may still change.
"""

import ctypes
import functools
from collections.abc import Sequence

from llvmlite import ir

from numbaops._core import programs
from numbaops._core.programs import Instruction
from numbaops._core.trace import Traced
from numbaops._cpu.compile.intrinsics import (
    BYTE,
    CACHE_LINE,
    WORD,
    WORD_BYTES,
    allocate,
    pointer,
    read_word,
)
from numbaops._cpu.elementwise.ufunc_api import api_table
from numbaops._cpu.simd.vectors import Access, Vectors, Word
from numbaops._cpu.threads.pool import immortal, python_api

_INT = ir.IntType(32)
# The place of `PyUFunc_getfperr` in the API's table, and its bits for all but underflow.
_TAKE_FLAGS, _ERROR_BITS = 28, 1 | 2 | 8


class _CallInfo(ctypes.Structure):
    _fields_ = (
        ("loop", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
        ("data", ctypes.c_void_p),
        ("needs_python", ctypes.c_bool),
    )


@functools.cache
def address(instruction: Instruction) -> int | None:
    """That of four words: the loop, its context, its data, and the function that takes the flags.

    None if NumPy has no loop for the instruction that runs without Python.
    """
    ufunc, kinds = programs.ufunc_of(instruction), instruction.inputs + instruction.outputs
    open_capsule = python_api(
        "PyCapsule_GetPointer", ctypes.POINTER(_CallInfo), ctypes.py_object, ctypes.c_char_p
    )
    try:
        resolved, capsule = ufunc._resolve_dtypes_and_context(kinds)  # type: ignore[attr-defined]
        ufunc._get_strided_loop(capsule)  # type: ignore[attr-defined]
        info = open_capsule(immortal(capsule), b"numpy_1.24_ufunc_call_info").contents
    except (AttributeError, TypeError, ValueError):
        return None
    if info.needs_python or resolved != kinds:
        return None
    words = info.loop, info.context, info.data, api_table()[_TAKE_FLAGS]
    return ctypes.addressof(immortal((ctypes.c_void_p * len(words))(*words)))


def buffers_for(emitter: Vectors, instructions: Sequence[Instruction]) -> list[Word]:
    """Emit stack memory for the operands and results of any one of these instructions."""
    kinds = [instruction.inputs + instruction.outputs for instruction in instructions]
    # Old versions of NumPy take adjacent buffers to overlap, and then leave out their SIMD code.
    size = emitter.lanes * max(x.itemsize for own in kinds for x in own) + CACHE_LINE
    memory = [allocate(emitter.builder, BYTE, size) for _ in range(max(map(len, kinds)))]
    return [emitter.builder.ptrtoint(buffer, WORD) for buffer in memory]


def call(
    emitter: Vectors,
    loop: Word,
    buffers: Sequence[Word],
    instruction: Instruction,
    operands: Sequence[Traced],
    are_scalar: Sequence[bool],
    count: Word | None,
) -> Traced:
    """Emit the instruction on the first `count` lanes, by the loop at that `address`.

    Some loops take a shortcut with other bits for an operand that doesn't advance, so a scalar is
    passed as NumPy passes it.
    """
    builder, kinds = emitter.builder, instruction.inputs + instruction.outputs
    places = [(Access(x, 1), at, WORD(x.itemsize)) for x, at in zip(kinds, buffers, strict=False)]
    for operand, place in zip(operands, places, strict=False):
        emitter.store(operand, *place)
    steps = [0 if x else dtype.itemsize for x, dtype in zip(are_scalar, kinds, strict=False)]
    steps += [dtype.itemsize for dtype in instruction.outputs]
    lists = buffers[: len(kinds)], [count or WORD(emitter.lanes)], [*map(WORD, steps)]
    function, context, data = (read_word(builder, loop, k * WORD_BYTES) for k in range(3))
    arguments = [context, *[_in_memory(builder, words) for words in lists], data]
    builder.call(pointer(builder, function, ir.FunctionType(_INT, [WORD] * 5)), arguments)
    return emitter.load(*places[len(operands) + instruction.output], count)


def take_flags(emitter: Vectors, loop: Word) -> ir.Value:
    """Emit one bit: whether this thread's flags showed an error. They are then cleared."""
    builder = emitter.builder
    function = read_word(builder, loop, 3 * WORD_BYTES)
    flags = builder.call(pointer(builder, function, ir.FunctionType(_INT, [])), [])
    return builder.icmp_unsigned("!=", builder.and_(flags, _INT(_ERROR_BITS)), _INT(0))


def _in_memory(builder: ir.IRBuilder, words: Sequence[Word]) -> Word:
    memory = builder.ptrtoint(allocate(builder, WORD, len(words)), WORD)
    for k, word in enumerate(words):
        builder.store(word, pointer(builder, builder.add(memory, WORD(k * WORD_BYTES))))
    return memory
