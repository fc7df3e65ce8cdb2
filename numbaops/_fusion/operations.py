"""From a NumPy call to a node, with the dtype and layout that NumPy would give its result.

Rules that vary between versions of NumPy aren't repeated here: NumPy is asked, on tiny arrays.
"""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy._core import umath

from numbaops._calls.common.backends import cpu
from numbaops._core import dtypes, layout, programs
from numbaops._core.layout import Layout
from numbaops._core.programs import Instruction
from numbaops._core.types import Argument
from numbaops._fusion import special_values
from numbaops._fusion.node import Node, Operation, Scalar, pending

Function = Callable[..., Any]

# By operator: its ufunc, its symbol, and its in-place form.
OPERATORS: dict[Function, tuple[np.ufunc, str, Function | None]] = {
    operator.add: (np.add, "+", operator.iadd),
    operator.sub: (np.subtract, "-", operator.isub),
    operator.mul: (np.multiply, "*", operator.imul),
    operator.truediv: (np.divide, "/", operator.itruediv),
    operator.floordiv: (np.floor_divide, "//", operator.ifloordiv),
    operator.mod: (np.remainder, "%", operator.imod),
    operator.pow: (np.power, "**", operator.ipow),
    operator.lshift: (np.left_shift, "<<", operator.ilshift),
    operator.rshift: (np.right_shift, ">>", operator.irshift),
    operator.and_: (np.bitwise_and, "&", operator.iand),
    operator.or_: (np.bitwise_or, "|", operator.ior),
    operator.xor: (np.bitwise_xor, "^", operator.ixor),
    operator.lt: (np.less, "<", None),
    operator.le: (np.less_equal, "<=", None),
    operator.eq: (np.equal, "==", None),
    operator.ne: (np.not_equal, "!=", None),
    operator.ge: (np.greater_equal, ">=", None),
    operator.gt: (np.greater, ">", None),
}
UNARY = operator.neg, operator.pos, operator.invert, operator.abs
IN_PLACE = {in_place: plain for plain, (*_, in_place) in OPERATORS.items() if in_place}
# The name of the ufunc that each function stands for. Those with core dimensions are left out.
_NAMES: dict[Function, str] = {
    **{x: x.__name__ for x in vars(umath).values() if type(x) is np.ufunc and not x.signature},
    **{plain: row[0].__name__ for plain, row in OPERATORS.items()},
    operator.neg: "negative",
    operator.pos: "positive",
    operator.invert: "invert",
    operator.abs: "absolute",
    abs: "absolute",
}
_NAMES = {function: name for function, name in _NAMES.items() if hasattr(umath, name)}

NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdFD")
_WEAK = frozenset([int, float, complex])
SCALARS = NUMBERS | _WEAK | {bool}
_LARGEST = {np.dtype(code): float(np.finfo(code).max) for code in "efdFD"}
# A miniature has two elements along each axis.
_MOST_DIMENSIONS = 12


def is_supported(function: Function) -> bool:
    """Whether `record` knows the function, for some operands at least."""
    if isinstance(function, np.ufunc):
        return is_elementwise(function) and function.nout == 1
    return function in _NAMES or function in _COMPOSED or function in IN_PLACE


def record(function: Function, *operands: Argument) -> Node | None:
    """The node for a call on nodes and scalars, or None if NumPy has to make the call itself.

    That includes every call that raises, or warns whatever the arrays hold.
    """
    if compose := _COMPOSED.get(function):
        return compose(*operands)
    return instruction(name, operands) if (name := _NAMES.get(function)) else None


def instruction(name: str, operands: Sequence[Argument], detail: Hashable = 0) -> Node | None:
    """The node for one instruction. `detail` is a ufunc's output, or the dtype to convert to."""
    kinds: list[Any] = []
    has_scalars = False
    for operand in operands:
        if type(operand) is not Node:
            kinds += type(_plain(operand)), None
            has_scalars = True
        else:
            kinds += operand.layout.dtype.type, operand.layout
    if (operation := _infer(name, detail, *kinds)) is None:
        return None
    taken = list(operands)
    for k, operand in enumerate(operands) if has_scalars else ():
        if type(operand) is not Node:
            if (value := converted(_plain(operand), operation.instruction.inputs[k])) is None:
                return None
            taken[k] = Scalar(value, operand.source) if type(operand) is Scalar else Scalar(value)
    node = pending(operation, tuple(taken))
    if name in ("power", "clip"):
        if (is_safe := special_values.is_safe(node)) is False:
            return None
        node.needs_check = is_safe is None
    return node


def converted(value: Argument, dtype: np.dtype) -> np.generic | None:
    """A scalar as `dtype`, or None if NumPy would warn or raise."""
    try:
        largest = _LARGEST.get(dtype)
        if largest and type(value) in _WEAK and not abs(value) <= largest:
            parts = abs(value.real), abs(value.imag)
            if any(largest < part < math.inf for part in parts):
                return None
        return dtype.type(value)
    except OverflowError:
        return None


def in_layout(node: Node, target: Layout) -> Node:
    """The same `node`, whose result is now to be laid out as `target`."""
    node.operation, node.layout = placed(node.operation.instruction, target), target
    return node


def placed(step: Instruction, result: Layout) -> Operation:
    """The shared `Operation` of an instruction and a layout."""
    return _placed(step, result, result.dtype.char)


@functools.lru_cache(maxsize=1024)
def _placed(step: Instruction, result: Layout, code: str) -> Operation:
    return Operation(step, result)


def is_elementwise(function: Function) -> bool:
    """Whether it is one of NumPy's own ufuncs, and has no core dimensions."""
    return type(function) is np.ufunc and function in _NAMES


def _plain(operand: Argument) -> Argument:
    return operand.value if type(operand) is Scalar else operand


@functools.lru_cache(maxsize=4096, typed=True)
def _infer(name: str, detail: Any, *kinds: Any) -> Operation | None:
    """`kinds` has each operand's scalar type, and then its layout or None.

    The type is in the key because the dtypes of `longlong` and `int64` are equal.
    """
    types, layouts = kinds[::2], kinds[1::2]
    if not (arrays := [*filter(None, layouts)]) or not SCALARS.issuperset(types):
        return None
    try:
        shape = layout.broadcast_shapes(*[array.shape for array in arrays])
        if not 0 < len(shape) <= _MOST_DIMENSIONS or 0 in shape:
            return None
        tiny = [_miniature(x) if x else kind(1) for kind, x in zip(types, layouts, strict=True)]
        step = _typed(name, detail, tiny)
        if step is None or (step := cpu.fused_instruction(step)) is None:
            return None
        with np.errstate(all="ignore"):
            result = programs.numpy_function(step)(*tiny)
    except (AttributeError, TypeError, ValueError):
        return None
    result = result[step.output] if isinstance(result, tuple) else result
    if result.dtype != step.result:
        return None
    order = layout.memory_order(result.shape, result.strides)
    strides = layout.dense_strides(shape, result.itemsize, order)
    return Operation(step, Layout(shape, strides, result.dtype))


def _typed(name: str, detail: Any, tiny: list[Any]) -> Instruction | None:
    kinds = [type(x) if type(x) in _WEAK else dtypes.native(np.asarray(x).dtype) for x in tiny]
    if name == "where":
        choice = np.where(*tiny).dtype
        return Instruction(name, (dtypes.BOOL, choice, choice), (choice,))
    if name in programs.PARTS:
        return Instruction(name, (np.dtype(kinds[0]),), (dtypes.real(np.dtype(kinds[0])),))
    if name == "paired":
        return Instruction(name, (np.dtype(kinds[0]),) * 2, (np.result_type(kinds[0], 1j),))
    if name == "astype":
        source, result = np.dtype(kinds[0]), detail
        drops_part = source.kind == "c" and result.kind not in "cb"
        is_known = result.isnative and not drops_part
        return Instruction(name, (source,), (result,)) if is_known else None
    ufunc = getattr(umath, name)
    loop = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))
    if not all(dtype.type in NUMBERS for dtype in loop):
        return None
    return Instruction(name, loop[: ufunc.nin], loop[ufunc.nin :], detail)


def _miniature(array: Layout) -> np.ndarray:
    """Ones, with at most two along each axis, and strides in the same order."""
    ranks = sorted({abs(stride) for stride in array.strides} - {0})
    strides = [x and array.dtype.itemsize << ranks.index(abs(x)) for x in array.strides]
    memory = np.ones(1 + sum(strides) // array.dtype.itemsize, array.dtype)
    return np.ndarray([min(n, 2) for n in array.shape], array.dtype, memory, 0, strides)


class _Spy(np.ndarray):
    """Gives the ufunc that NumPy calls on it, and the operands."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return ufunc, inputs


def _by_spy(function: Function, array: Argument, *others: Argument) -> Node | None:
    """For a function that chooses its ufunc by the values of its scalar operands."""
    if type(array) is not Node:
        return None
    given = array, *others
    shown = [np.ones(1, x.layout.dtype) if type(x) is Node else _plain(x) for x in given]
    shown[0] = shown[0].view(_Spy)
    try:
        ufunc, inputs = function(*shown)
    except (TypeError, ValueError, OverflowError):
        return None
    operands, pairs = [], iter(zip(shown, given, strict=True))
    for value in inputs:
        # Old versions convert an integer base first, which is then none of the operands.
        if (found := next((own for x, own in pairs if x is value), None)) is None:
            return None
        operands.append(found)
    return instruction(ufunc.__name__, operands)


def _power(base: Argument, exponent: Argument) -> Node | None:
    """`**` has shortcuts for some scalar exponents, which `np.power` lacks."""
    if type(base) is Node and type(value := _plain(exponent)) in SCALARS:
        if type(value) is int and value == 2 and base.layout.dtype.kind == "f":
            return instruction("square", (base,))
        return _by_spy(operator.pow, base, exponent)
    return instruction("power", (base, exponent))


def _clip(*operands: Argument) -> Node | None:
    are_plain = all(type(_plain(x)) in SCALARS | {Node, type(None)} for x in operands)
    return _by_spy(np.ndarray.clip, *operands) if are_plain and len(operands) == 3 else None


def _astype(array: Argument, dtype: Argument) -> Node | None:
    try:
        target = np.dtype(_plain(dtype))
    except TypeError:
        return None
    is_known = target.type in NUMBERS and not target.metadata
    return _copy_of(array, instruction("astype", (array,), target)) if is_known else None


def _copy_of(array: Argument, node: Node | None) -> Node | None:
    """Note that NumPy would start from a copy of `array`, which keeps its class."""
    if node is not None:
        node.copies_map = array.is_map
    return node


def _nan_to_num(
    array: Argument, nan: Argument = 0.0, posinf: Argument = None, neginf: Argument = None
) -> Node | None:
    if type(array) is not Node:
        return None
    dtype = array.layout.dtype
    result = instruction("astype", (array,), dtype)
    if result is not None and dtype.kind == "f":
        result = _made_finite(result, nan, posinf, neginf)
    elif result is not None and dtype.kind == "c":
        parts: Any = [instruction(name, (result,)) for name in programs.PARTS]
        result = instruction("paired", [_made_finite(x, nan, posinf, neginf) for x in parts])
    return _copy_of(array, result)


def _made_finite(array: Node, *replacements: Argument) -> Node | None:
    """For real floats. The `replacements` are those of NaN, inf and -inf."""
    dtype, result = array.layout.dtype, array
    largest = _LARGEST[dtype]
    for special, given, default in zip(
        (None, math.inf, -math.inf), replacements, (None, largest, -largest), strict=True
    ):
        number = default if given is None else given
        if type(number) not in (int, float, dtype.type):
            return None
        test = instruction("equal", (array, special)) if special else instruction("isnan", (array,))
        if (replaced := instruction("where", (test, number, result))) is None:
            return None
        result = replaced
    return result


_COMPOSED: dict[Function, Callable[..., Node | None]] = {
    operator.pow: _power,
    np.where: lambda *operands: instruction("where", operands) if len(operands) == 3 else None,
    np.clip: _clip,
    np.astype: _astype,
    np.nan_to_num: _nan_to_num,
}
