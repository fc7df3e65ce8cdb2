"""NumPy expressions to LLVM instructions.

The package's maths is written once, as branch-free NumPy code. Given arrays, it computes. Given
`Traced` values, it emits the same computation, with NumPy's type rules, on SIMD registers for the
CPU or on scalars for the GPU. Nothing is reassociated or fused, so arithmetic has NumPy's bits on
both. `exp`, `log` and `power` come from each target's own library, and can differ slightly.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from numbaops._core import composite, dtypes
from numbaops._core.types import Value

_ARITHMETIC: dict[str, dict[np.ufunc, str]] = {
    "f": {np.subtract: "fsub", np.divide: "fdiv"},
    "b": {np.add: "or_", np.multiply: "and_"},
    "i": {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.right_shift: "ashr"},
    "u": {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.right_shift: "lshr"},
}
_BITWISE: dict[np.ufunc, str] = {
    np.bitwise_and: "and_",
    np.bitwise_or: "or_",
    np.bitwise_xor: "xor",
    np.left_shift: "shl",
}
_COMPARISONS = {
    np.less: "<",
    np.less_equal: "<=",
    np.equal: "==",
    np.not_equal: "!=",
    np.greater_equal: ">=",
    np.greater: ">",
}
FLOAT_MATH = {
    np.floor: "floor",
    np.rint: "rint",
    np.absolute: "fabs",
    np.sqrt: "sqrt",
    np.exp: "exp",
    np.log: "log",
    np.power: "pow",
    # Only fused programs on a GPU use the rest.
    **{getattr(np, x): x for x in ("sin", "cos", "tan", "sinh", "cosh", "exp2", "log2", "log10")},
    **{getattr(np, f"arc{x}"): f"a{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    np.arctan2: "atan2",
    np.cbrt: "cbrt",
    np.hypot: "hypot",
    np.fmod: "fmod",
}
_WEAK = (int, float, complex)


class Emitter:
    """An IR builder and the number of lanes in a value. Targets override what they do better."""

    def __init__(self, builder: ir.IRBuilder, lanes: int = 1) -> None:
        self.builder, self.lanes = builder, lanes

    def spread(self, element: ir.Type) -> ir.Type:
        """The LLVM type with an `element` in each lane."""
        return element if self.lanes == 1 else ir.VectorType(element, self.lanes)

    def register(self, dtype: np.dtype) -> ir.Type:
        """The LLVM type of each part of a value."""
        return self.spread(element_type(dtype))

    def lift(self, value: Value, dtype: np.dtype | None = None) -> "Traced":
        """A traced value or a constant, as a traced value of `dtype`."""
        if isinstance(value, Traced):
            return value if dtype is None else value.astype(dtype)
        array = np.asarray(value, dtype)
        element = element_type(array.dtype)
        plain = (
            f"i{array.itemsize}" if isinstance(element, ir.IntType) else dtypes.real(array.dtype)
        )
        numbers = [element(number) for number in array.reshape(1).view(plain).tolist()]
        if self.lanes > 1:
            numbers = [self.spread(element)([number] * self.lanes) for number in numbers]
        return Traced(self, array.dtype, *numbers)

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Emit a call to the function or intrinsic `name`."""
        module = self.builder.module
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(
            module.globals.get(name) or ir.Function(module, kind, name), arguments
        )

    def math(self, name: str, dtype: np.dtype, *registers: ir.Value) -> ir.Value:
        """Emit a function of C's math library."""
        suffix = f"{f'v{self.lanes}' if self.lanes > 1 else ''}f{8 * dtype.itemsize}"
        return self.call(f"llvm.{name}.{suffix}", registers[0].type, *registers)

    def add_floats(self, left: ir.Value, right: ir.Value) -> ir.Value:
        """The sum of two registers."""
        return self.builder.fadd(left, right)

    def multiply_floats(self, left: ir.Value, right: ir.Value) -> ir.Value:
        """The rounded product of two registers. A target that would fuse it must prevent that."""
        return self.builder.fmul(left, right)

    def select(self, test: ir.Value, chosen: ir.Value, otherwise: ir.Value) -> ir.Value:
        """One of two registers, lane by lane."""
        return self.builder.select(test, chosen, otherwise)

    def widen_float16(self, value: "Traced") -> "Traced":
        """float16 to float32."""
        return composite.widen_float16(value)


class Traced(NDArrayOperatorsMixin):
    """A value in registers, that acts as a NumPy array would. A complex one has two parts."""

    def __init__(self, emitter: Emitter, dtype: DTypeLike, *parts: ir.Value) -> None:
        self.emitter, self.dtype, self.parts = emitter, np.dtype(dtype), parts

    def __bool__(self) -> bool:
        raise TypeError("traced code can't branch on a value: use np.where")

    @property
    def real(self) -> "Traced":
        """The real part."""
        return Traced(self.emitter, dtypes.real(self.dtype), self.parts[0])

    @property
    def imag(self) -> "Traced":
        """The imaginary part."""
        if self.dtype.kind != "c":
            return self.emitter.lift(0, self.dtype)
        return Traced(self.emitter, dtypes.real(self.dtype), self.parts[1])

    def paired(self, imag: "Traced") -> "Traced":
        """The complex value with this real part."""
        return Traced(self.emitter, f"c{2 * self.dtype.itemsize}", self.parts[0], imag.parts[0])

    def view(self, dtype: DTypeLike) -> "Traced":
        """The same bits as another type of the same size."""
        return self._converted("bitcast", np.dtype(dtype))

    def astype(self, dtype: DTypeLike) -> "Traced":
        """Convert as NumPy does."""
        source, target = self.dtype, np.dtype(dtype)
        if source == target:
            return self
        if source == dtypes.FLOAT16:
            return self.emitter.widen_float16(self).astype(target)
        if not (_is_primitive(source) and _is_primitive(target)) or target == dtypes.BOOL:
            return composite.convert(self, target)
        grows = target.itemsize > source.itemsize
        if source.kind == "f" and target.kind == "f":
            return self._converted("fpext" if grows else "fptrunc", target)
        if source.kind == "f":
            # Out of range, LLVM's conversions are undefined, where NumPy's are merely arbitrary.
            whole = np.where(
                abs(self) < 2.0**63, self._converted("fptosi", dtypes.INT64), dtypes.NAT
            )
            high = (self >= 2.0**63) & (self < 2.0**64) & (target == np.uint64)
            unsigned = self._converted("fptoui", dtypes.INT64)
            return self.emitter.lift(np.where(high, unsigned, whole), target)
        if target.kind == "f":
            return self._converted("sitofp" if source.kind == "i" else "uitofp", target)
        if grows or source.kind == "b":
            return self._converted("sext" if source.kind == "i" else "zext", target)
        return self._converted("trunc", target)

    def __array_function__(
        self, function: object, types: object, args: tuple[Value, ...], kwargs: object
    ) -> Value:
        if function is not np.where:
            return NotImplemented
        condition, *choices = args
        dtype = dtypes.promote(*[x if type(x) in _WEAK else _dtype_of(x) for x in choices])
        test = self.emitter.lift(condition, dtypes.BOOL).parts[0]
        pairs = zip(*[self.emitter.lift(choice, dtype).parts for choice in choices], strict=True)
        return Traced(self.emitter, dtype, *[self.emitter.select(test, *p) for p in pairs])

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Value, **kwargs: object
    ) -> Value:
        if method != "__call__" or kwargs:
            return NotImplemented
        kinds: list[np.dtype | type] = [
            type(x) if type(x) in _WEAK else _dtype_of(x) for x in inputs
        ]
        *loop, result = dtypes.loop(ufunc, *kinds)
        values = [self.emitter.lift(x, dtype) for x, dtype in zip(inputs, loop, strict=True)]
        if len(set(loop)) == 1 and _is_primitive(loop[0]) and (emit := self._emit(ufunc, loop[0])):
            return Traced(self.emitter, result, emit(*[value.parts[0] for value in values]))
        return self.emitter.lift(composite.evaluate(ufunc, *values), result)

    def _converted(self, instruction: str, dtype: np.dtype) -> Value:
        convert = getattr(self.emitter.builder, instruction)
        return Traced(self.emitter, dtype, convert(self.parts[0], self.emitter.register(dtype)))

    def _emit(self, ufunc: np.ufunc, dtype: np.dtype) -> Callable[..., ir.Value] | None:
        """What emits `ufunc` as one instruction, if there is one."""
        builder = self.emitter.builder
        if ufunc in (np.add, np.multiply) and dtype.kind == "f":
            return self.emitter.add_floats if ufunc is np.add else self.emitter.multiply_floats
        if name := _ARITHMETIC[dtype.kind].get(ufunc) or _BITWISE.get(ufunc):
            return getattr(builder, name)
        if ufunc in _COMPARISONS:
            floats = builder.fcmp_unordered if ufunc is np.not_equal else builder.fcmp_ordered
            compare = {"f": floats, "i": builder.icmp_signed}.get(dtype.kind, builder.icmp_unsigned)
            return lambda left, right: compare(_COMPARISONS[ufunc], left, right)
        if dtype.kind == "f" and ufunc in FLOAT_MATH:
            return lambda *registers: self.emitter.math(FLOAT_MATH[ufunc], dtype, *registers)
        return None


def element_type(dtype: np.dtype) -> ir.Type:
    """The LLVM type of one part in one lane. Half floats are kept as their bits."""
    dtype = dtypes.real(dtype)
    if dtype.kind == "f" and dtype.itemsize > 2:
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def _is_primitive(dtype: np.dtype) -> bool:
    return dtype.kind in "biuf" and not dtypes.is_half(dtype)


def _dtype_of(value: Value) -> np.dtype:
    return dtypes.BOOL if isinstance(value, bool) else value.dtype
