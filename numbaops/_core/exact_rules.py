"""The instructions that traced code computes with NumPy's bits, and when NumPy warns of them."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import dtypes, exponential, formulas, programs
from numbaops._core.programs import Instruction
from numbaops._core.types import Value

Rule = Callable[..., Value]


def _with_sign(x: Value, sign: Value) -> Value:
    bits = f"i{x.dtype.itemsize}"
    return (abs(x).view(bits) | (sign.view(bits) & np.iinfo(bits).min)).view(x.dtype)


def _negated(x: Value) -> Value:
    bits = f"i{x.dtype.itemsize}"
    return (x.view(bits) ^ np.iinfo(bits).min).view(x.dtype)


def _shifted(shift: np.ufunc, x: Value, count: Value) -> Value:
    """NumPy shifts all bits out if the count is negative or too large, where LLVM is undefined."""
    last = 8 * x.dtype.itemsize - 1
    fits = count.view(f"u{count.dtype.itemsize}") <= last
    shifted = shift(x, np.where(fits, count, last))
    return (
        shifted if shift is np.right_shift and x.dtype.kind == "i" else np.where(fits, shifted, 0)
    )


def _traced(names: str) -> dict[str, Rule]:
    return {name: getattr(np, name) for name in names.split()}


_ANY: dict[str, Rule] = {
    **_traced("add subtract equal not_equal isnan isinf isfinite conjugate"),
    "positive": lambda x: x,
    "logical_and": lambda x, y: (x != 0) & (y != 0),
    "logical_or": lambda x, y: (x != 0) | (y != 0),
    "logical_xor": lambda x, y: (x != 0) ^ (y != 0),
    "logical_not": lambda x: x == 0,
}
COMPARISONS = _traced("less less_equal equal not_equal greater_equal greater")
_REAL = _ANY | COMPARISONS | _traced("multiply square absolute sign")
_INTEGER: dict[str, Rule] = {
    **_REAL,
    **_traced("negative minimum maximum bitwise_and bitwise_or bitwise_xor invert"),
    **dict.fromkeys(("floor", "ceil", "trunc"), _ANY["positive"]),
    "fmin": np.minimum,
    "fmax": np.maximum,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "left_shift": functools.partial(_shifted, np.left_shift),
    "right_shift": functools.partial(_shifted, np.right_shift),
}
_FLOAT: dict[str, Rule] = {
    **_REAL,
    **_traced("divide sqrt floor rint signbit"),
    "fabs": np.absolute,
    "negative": _negated,
    "reciprocal": lambda x: 1 / x,
    "copysign": _with_sign,
    "ceil": lambda x: _negated(np.floor(_negated(x))),
    "trunc": lambda x: _with_sign(np.floor(abs(x)), x),
}
# Of two equal zeros, NumPy's loops for x86 give the second, as traced code does. Others may not.
_ZEROS = np.array([0.0, -0.0] * 16)
if all(f(_ZEROS, -_ZEROS).tobytes() == (-_ZEROS).tobytes() for f in (np.minimum, np.maximum)):
    _FLOAT |= _traced("minimum maximum")
_COMPLEX = _ANY | {"negative": lambda x: formulas.paired(_negated(x.real), _negated(x.imag))}
_BY_KIND = {"b": _INTEGER, "i": _INTEGER, "u": _INTEGER, "f": _FLOAT, "c": _COMPLEX}

# The float functions that NumPy warns of exactly when they make an infinity or a NaN.
REGULAR = frozenset([
    "add", "subtract", "multiply", "divide", "square", "sqrt", "reciprocal", "power",
    "float_power", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan",
    "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh", "arcsinh", "arccosh",
    "arctanh", "cbrt", "hypot", "degrees", "radians", "deg2rad", "rad2deg",
])  # fmt: skip
# These never give a finite result if that many of their first operands include one that isn't.
_PROPAGATING = dict.fromkeys(("add", "subtract", "multiply"), 2) | dict.fromkeys(
    ("divide", "square", "sqrt", "log", "sin", "cos", "arcsin", "arccos"), 1
)
_SELECTING = frozenset(["clip", "minimum", "maximum", "fmin", "fmax"])


def rule_for(instruction: Instruction) -> Rule | None:
    """What computes an instruction on traced operands of its input dtypes, if anything does."""
    name, dtype = instruction.name, instruction.inputs[0]
    if instruction.is_inlined:
        return exponential.exp
    if name in ("astype", *programs.WITHOUT_UFUNC):
        return programs.numpy_function(instruction)
    return None if dtypes.is_half(dtype) else _BY_KIND[dtype.kind].get(name)


def truncates(instruction: Instruction) -> bool:
    """Whether it converts floats to integers. Out of range, only NumPy knows its result."""
    is_float = instruction.inputs[0].kind == "f"
    return instruction.name == "astype" and is_float and instruction.result.kind in "iu"


def is_checked_by_value(instruction: Instruction) -> bool:
    """Whether it can warn, and `made_error` tells when it does."""
    source, result = instruction.inputs[0], instruction.result
    if instruction.name == "astype":
        narrows = result.kind in "fc" and not np.can_cast(source, result)
        return truncates(instruction) or (narrows and (source.kind in "fc" or result.itemsize == 2))
    is_regular = source.kind == "f" and not dtypes.is_half(source)
    return instruction.name in REGULAR and (is_regular or _is_complex_sum(instruction))


def is_checked_by_flags(instruction: Instruction) -> bool:
    """Whether only the processor's flags, after NumPy's own loop, tell if it warns."""
    if rule_for(instruction) or is_checked_by_value(instruction):
        return False
    return instruction.name not in _SELECTING or instruction.inputs[0].kind == "c"


def may_warn(instruction: Instruction) -> bool:
    """Whether any values make NumPy report a division by zero, an overflow or an invalid value."""
    return is_checked_by_value(instruction) or is_checked_by_flags(instruction)


def propagated(instruction: Instruction) -> int:
    """How many of its first operands are sure to be finite if its result is."""
    return _PROPAGATING.get(instruction.name, 0) if is_checked_by_value(instruction) else 0


def made_error(instruction: Instruction, operands: Sequence[Value], result: Value) -> Value:
    """Where an instruction that `is_checked_by_value` makes NumPy warn."""
    if truncates(instruction):
        limits, wide = np.iinfo(result.dtype), dtypes.promote(operands[0].dtype, dtypes.FLOAT32)
        value = operands[0].astype(wide)
        return ~((value >= float(limits.min)) & (value < float(limits.max + 1)))
    if result.dtype.kind != "c":
        return _made_nonfinite(operands, result)
    real = _made_nonfinite([x.real for x in operands], result.real)
    return real | _made_nonfinite([x.imag for x in operands], result.imag)


def _is_complex_sum(instruction: Instruction) -> bool:
    return instruction.inputs[0].kind == "c" and instruction.name in ("add", "subtract")


def _made_nonfinite(operands: Sequence[Value], result: Value) -> Value:
    are_finite = functools.reduce(operator.and_, map(np.isfinite, operands))
    has_nan = functools.reduce(operator.or_, map(np.isnan, operands))
    return (np.isinf(result) & are_finite) | (np.isnan(result) & ~has_nan)
