"""The calls that a draft emits on the spot: intrinsics, casts, and Python's numeric built-ins."""

import ast
import functools
from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from numbaops._cpu.compile.draft import arithmetic
from numbaops._cpu.compile.draft.arithmetic import Scalar, Value, binary, cast, select
from numbaops._cpu.compile.intrinsics import WORD, Intrinsic, call
from numbaops._cpu.compile.typesystem import Unsupported, llvm_type


def scalar(value: object) -> Scalar:
    """`value`, which must be a number or a pointer. A Python number becomes a constant."""
    value = value if isinstance(value, Scalar | tuple) else arithmetic.constant(value)
    if isinstance(value, tuple):
        raise Unsupported("a tuple in place of a number")
    return value


def emit(builder: ir.IRBuilder, function: object, arguments: Sequence[Value]) -> Value:
    """The result of calling anything but a helper."""
    if isinstance(function, Intrinsic):
        result, parameters, emit_call = function.declare(*map(arithmetic.type_of, arguments))
        operands = [cast(builder, *pair) for pair in zip(arguments, parameters, strict=True)]
        found = emit_call(builder, *[arithmetic.to_register(builder, x) for x in operands])
        return arithmetic.from_register(builder, WORD(0) if found is None else found, result)
    first, *others = map(scalar, arguments)
    if function in (min, max) and others:
        wins = ast.Lt if function is min else ast.Gt
        return functools.reduce(
            lambda best, x: select(builder, binary(builder, wins, x, best), x, best), others, first
        )
    if function is divmod:
        return arithmetic.divide(builder, first, *others)
    if function is abs:
        return _absolute(builder, first)
    if function is int and first.dtype.kind in "iu":
        return first
    if isinstance(function, type) and issubclass(function, int | float | np.number | np.bool):
        return cast(builder, first, np.dtype(function))
    raise Unsupported(f"a call of {function!r}")


def view(builder: ir.IRBuilder, number: Scalar, dtype: np.dtype) -> Scalar:
    """`number.view(dtype)`."""
    return Scalar(dtype, builder.bitcast(number.register, llvm_type(dtype)))


def _absolute(builder: ir.IRBuilder, number: Scalar) -> Scalar:
    dtype, register = number.dtype, number.register
    if dtype.kind == "f":
        name = f"llvm.fabs.f{8 * dtype.itemsize}"
        return Scalar(dtype, call(builder, name, register.type, register))
    is_negative = binary(builder, ast.Lt, number, Scalar(dtype, register.type(0)))
    return select(builder, is_negative, Scalar(dtype, builder.neg(register)), number)
