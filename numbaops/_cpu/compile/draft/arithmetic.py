"""Operations on a draft's values, under Numba's type rules.

Integers are computed in 64 bits, unsigned only if both operands are. Comparisons, `min`, `max` and
variables that meet after a branch take NumPy's promoted type.
"""

import ast
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from llvmlite import ir

from numbaops._core.dtypes import BOOL, FLOAT64
from numbaops._cpu.compile import typesystem
from numbaops._cpu.compile.typesystem import INT64, UINT64, PointerTo, Type, Unsupported, llvm_type


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number or a pointer, in a register."""

    kind: np.dtype | PointerTo
    register: ir.Value

    @property
    def dtype(self) -> np.dtype:
        """That of a number."""
        if isinstance(self.kind, PointerTo):
            raise Unsupported("arithmetic on a pointer")
        return self.kind


Value: TypeAlias = Scalar | tuple["Value", ...]

_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.GtE: ">=",
    ast.Gt: ">",
}
_ON_FLOATS: dict[type, str] = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_BITWISE: dict[type, str] = {ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"}
_ON_INTEGERS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.LShift: "shl",
    **_BITWISE,
}


def constant(number: object) -> Value:
    """A Python or NumPy number, or a tuple of them."""
    if isinstance(number, tuple):
        return tuple(map(constant, number))
    if not isinstance(number, int | float | np.bool | np.integer | np.floating):
        raise Unsupported(f"{number!r} as a value")
    array = np.asarray(number)
    return Scalar(array.dtype, llvm_type(array.dtype)(array.item()))


def type_of(value: Value) -> Type:
    """The type of a scalar or a tuple."""
    return tuple(map(type_of, value)) if isinstance(value, tuple) else value.kind


def common_type(first: Type, second: Type) -> Type | None:
    """The type that holds values of both, if there is one."""
    if isinstance(first, np.dtype) and isinstance(second, np.dtype):
        return np.promote_types(first, second)
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        items = [kind for kind in map(common_type, first, second) if kind is not None]
        return tuple(items) if len(items) == len(first) else None
    are_pointers = isinstance(first, PointerTo) and isinstance(second, PointerTo)
    return first if are_pointers and first == second else None


def to_register(builder: ir.IRBuilder, value: Value) -> ir.Value:
    """A value as an intrinsic takes it."""
    if isinstance(value, tuple):
        return typesystem.pack(builder, [to_register(builder, item) for item in value])
    return value.register


def from_register(builder: ir.IRBuilder, register: ir.Value, kind: Type) -> Value:
    """A value as an intrinsic gives it."""
    if isinstance(kind, tuple):
        items = zip(typesystem.unpack(builder, register), kind, strict=True)
        return tuple(from_register(builder, *item) for item in items)
    return Scalar(kind, register)


def cast(builder: ir.IRBuilder, value: Value, kind: Type) -> Value:
    """`value`, converted to another type."""
    if isinstance(value, tuple) and isinstance(kind, tuple):
        return tuple(cast(builder, *item) for item in zip(value, kind, strict=True))
    if isinstance(value, tuple) or isinstance(kind, tuple):
        raise Unsupported("a tuple in place of a number")
    return value if isinstance(kind, PointerTo) else Scalar(kind, convert(builder, value, kind))


def convert(builder: ir.IRBuilder, number: Scalar, dtype: np.dtype) -> ir.Value:
    """The register of `number` as a `dtype`, converted as in C."""
    source, register, target = number.dtype, number.register, llvm_type(dtype)
    if source == dtype:
        return register
    if dtype == BOOL:
        test = builder.fcmp_unordered if source.kind == "f" else builder.icmp_unsigned
        return test("!=", register, register.type(0))
    is_wider = dtype.itemsize > source.itemsize or source == BOOL
    if source.kind == dtype.kind == "f":
        instruction = builder.fpext if is_wider else builder.fptrunc
    elif source.kind == "f":
        instruction = builder.fptosi if dtype.kind == "i" else builder.fptoui
    elif dtype.kind == "f":
        instruction = builder.sitofp if source.kind == "i" else builder.uitofp
    elif is_wider:
        instruction = builder.sext if source.kind == "i" else builder.zext
    else:
        instruction = builder.trunc
    return instruction(register, target)


def binary(builder: ir.IRBuilder, operator: type, left: Scalar, right: Scalar) -> Scalar:
    """The result of an arithmetic, bitwise or comparison `operator`, which is a class of `ast`."""
    if operator in (ast.FloorDiv, ast.Mod):
        return divide(builder, left, right)[operator is ast.Mod]
    kinds = left.dtype.kind + right.dtype.kind
    if operator in _COMPARISONS or "f" in kinds or (kinds == "bb" and operator in _BITWISE):
        dtype = np.promote_types(left.dtype, right.dtype)
    elif operator is ast.Div:
        dtype = FLOAT64
    else:
        is_unsigned = kinds[0] == "u" if operator in (ast.LShift, ast.RShift) else kinds == "uu"
        dtype = UINT64 if is_unsigned else INT64
    operands = convert(builder, left, dtype), convert(builder, right, dtype)

    if operator in _COMPARISONS:
        on_floats = builder.fcmp_unordered if operator is ast.NotEq else builder.fcmp_ordered
        test = {"f": on_floats, "i": builder.icmp_signed}.get(dtype.kind, builder.icmp_unsigned)
        return Scalar(BOOL, test(_COMPARISONS[operator], *operands))
    on_integers: dict[type, str] = {
        ast.RShift: "lshr" if dtype == UINT64 else "ashr",
        **_ON_INTEGERS,
    }
    instruction = (_ON_FLOATS if dtype.kind == "f" else on_integers).get(operator)
    if instruction is None:
        raise Unsupported(f"{operator.__name__} of {dtype}")
    return Scalar(dtype, getattr(builder, instruction)(*operands))


def unary(builder: ir.IRBuilder, operator: type, number: Scalar) -> Scalar:
    """`not number`, `~number` or `-number`."""
    kind = number.dtype.kind
    if operator is ast.Not or (operator is ast.Invert and kind == "b"):
        return Scalar(BOOL, builder.not_(convert(builder, number, BOOL)))
    if operator is ast.USub and kind == "f":
        return Scalar(number.dtype, builder.fneg(number.register))
    if operator is ast.UAdd or kind == "f":
        raise Unsupported(f"{operator.__name__} of {number.dtype}")
    # Numba negates or inverts a narrow integer before it widens it.
    number = Scalar(INT64, convert(builder, number, INT64)) if kind == "b" else number
    instruction = builder.neg if operator is ast.USub else builder.not_
    dtype = UINT64 if kind == "u" else INT64
    return Scalar(
        dtype, convert(builder, Scalar(number.dtype, instruction(number.register)), dtype)
    )


def divide(builder: ir.IRBuilder, left: Scalar, right: Scalar) -> tuple[Scalar, Scalar]:
    """Python's `divmod` of integers, which gives zeros for a divisor of zero, as NumPy's does."""
    kinds = left.dtype.kind + right.dtype.kind
    if "f" in kinds:
        raise Unsupported("floor division of floats")
    dtype = UINT64 if kinds == "uu" else INT64
    dividend, divisor = convert(builder, left, dtype), convert(builder, right, dtype)
    zero, one = divisor.type(0), divisor.type(1)
    by_zero = builder.icmp_signed("==", divisor, zero)
    dividend, divisor = (
        builder.select(by_zero, zero, dividend),
        builder.select(by_zero, one, divisor),
    )
    quotient = (builder.udiv if dtype == UINT64 else builder.sdiv)(dividend, divisor)
    rest = builder.sub(dividend, builder.mul(quotient, divisor))
    if dtype == INT64:
        # The processor rounds towards zero, and Python downwards.
        signs_differ = builder.icmp_signed("<", builder.xor(rest, divisor), zero)
        is_too_high = builder.and_(signs_differ, builder.icmp_signed("!=", rest, zero))
        quotient = builder.sub(quotient, builder.zext(is_too_high, one.type))
        rest = builder.add(rest, builder.select(is_too_high, divisor, zero))
    return Scalar(dtype, quotient), Scalar(dtype, rest)


def select(builder: ir.IRBuilder, condition: Scalar, chosen: Scalar, other: Scalar) -> Scalar:
    """`chosen if condition else other`, for numbers that have both been computed."""
    dtype = np.promote_types(chosen.dtype, other.dtype)
    operands = convert(builder, chosen, dtype), convert(builder, other, dtype)
    return Scalar(dtype, builder.select(condition.register, *operands))
