"""NumPy code as a step of a kernel, and the GPU instructions that such code can use."""

import contextlib
from collections.abc import Callable, Sequence
from contextvars import ContextVar

import numpy as np
from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.core.base import BaseContext
from numba.cuda.descriptor import cuda_target
from numba.cuda.extending import core_models, intrinsic, register_model

from numbaops._core import dtypes
from numbaops._core.trace import Emitter, Traced, element_type
from numbaops._core.types import Value
from numbaops._cuda.compile.compiler import SharedArray

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_WORD_AND_FLAG = ir.LiteralStructType([_WORD, ir.IntType(1)])
_EVERY_LANE, _LAST_LANE = _WORD(-1), _WORD(31)
# The modes of NVVM's shuffle and vote.
_BY_INDEX, _BALLOT = _WORD(0), _WORD(3)
_GLOBAL_MEMORY = 1
_WIDEST_ACCESS = 16
# Kernels compute with these two. They pass any other value on without looking inside.
_NATIVE = {dtypes.INT64: types.int64, dtypes.BOOL: types.boolean}


class _Gpu(Emitter):
    def math(self, name: str, dtype: np.dtype, *registers: ir.Value) -> ir.Value:
        return self.call(f"__nv_{name}{'f' * (dtype.itemsize == 4)}", registers[0].type, *registers)

    def multiply_floats(self, left: ir.Value, right: ir.Value) -> ir.Value:
        # Fused into a sum, a plain product isn't rounded, and so no longer cancels its negative.
        name = "__nv_fmul_rn" if left.type == ir.FloatType() else "__nv_dmul_rn"
        return self.call(name, left.type, left, right)

    def widen_float16(self, value: Traced) -> Traced:
        kind = ir.FunctionType(ir.FloatType(), [value.parts[0].type])
        wide = self.builder.asm(kind, "cvt.f32.f16 $0, $1;", "=f,h", value.parts, False)
        return Traced(self, dtypes.FLOAT32, wide)


_emitter: ContextVar[_Gpu] = ContextVar("numbaops.cuda.emitter")


class _Opaque(types.Type):
    def __init__(self, dtype: np.dtype) -> None:
        self.held = dtype
        super().__init__(name=f"Opaque({dtype})")


@register_model(_Opaque)
class _OpaqueModel(core_models.PrimitiveModel):
    def __init__(self, manager: object, kind: _Opaque) -> None:
        parts = [element_type(kind.held)] * _part_count(kind.held)
        super().__init__(manager, kind, ir.LiteralStructType(parts))


def step(function: Callable[..., Value]) -> Callable[..., Value]:
    """`function` as something that a kernel can call, with its body traced in line.

    It takes and gives values, and tuples of them to any depth. Integers arrive as int64. It may
    also take a shared array, to pass to `load` and `store`.
    """

    def emit(
        context: BaseContext, builder: ir.IRBuilder, kinds: types.Type, packed: ir.Value
    ) -> tuple[types.Type, ir.Value]:
        token = _emitter.set(_Gpu(builder))
        try:
            return _to_numba(context, function(*_from_numba(context, kinds, packed)))
        finally:
            _emitter.reset(token)

    def typer(typing_context: object, *arguments: types.Type) -> Value:
        kinds = types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])
        # Tracing into a function that is then dropped tells the type of the result.
        context = cuda_target.target_context
        scratch = ir.FunctionType(ir.VoidType(), [context.get_value_type(kinds)])
        host = ir.Function(ir.Module(), scratch, "scratch")
        result, _ = emit(context, ir.IRBuilder(host.append_basic_block()), kinds, host.args[0])
        return result(kinds), lambda context, builder, _, args: emit(
            context, builder, kinds, *args
        )[1]

    return intrinsic(typer)


def _from_numba(context: BaseContext, kind: types.Type, value: ir.Value) -> Value:
    emitter = _emitter.get()
    builder = emitter.builder
    if isinstance(kind, types.BaseTuple):
        items = cgutils.unpack_tuple(builder, value, len(kind))
        return tuple(_from_numba(context, *pair) for pair in zip(kind, items, strict=True))
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, _Opaque):
        return Traced(emitter, kind.held, *cgutils.unpack_tuple(builder, value))
    dtype = dtypes.BOOL if isinstance(kind, types.Boolean) else dtypes.INT64
    return Traced(emitter, dtype, context.cast(builder, value, kind, _NATIVE[dtype]))


def _to_numba(context: BaseContext, result: Value) -> tuple[types.Type, ir.Value]:
    builder = _emitter.get().builder
    if result is None:
        return types.none, context.get_dummy_value()
    if isinstance(result, tuple):
        pairs = [_to_numba(context, item) for item in result]
        kind = types.BaseTuple.from_types([kind for kind, _ in pairs])
        return kind, context.make_tuple(builder, kind, [value for _, value in pairs])
    value = constant(result)
    if value.dtype in _NATIVE:
        return _NATIVE[value.dtype], value.parts[0]
    return _Opaque(value.dtype), cgutils.make_anonymous_struct(builder, value.parts)


def constant(value: Value) -> Value:
    """A NumPy scalar as a value."""
    return _emitter.get().lift(value)


def divide(numerator: Value, denominator: Value) -> tuple[Value, Value]:
    """`divmod` of two int64s that aren't negative."""
    emitter = _emitter.get()
    whole = emitter.builder.udiv(numerator.parts[0], denominator.parts[0])
    quotient = Traced(emitter, dtypes.INT64, whole)
    return quotient, numerator - quotient * denominator


def from_words(words: Sequence[Value], dtype: np.dtype, count: int = 1) -> tuple[Value, ...]:
    """The `count` values whose bytes begin those of two 64-bit integers."""
    return _split([word.parts[0] for word in words], dtype, count)


def load(
    address: Value, dtype: np.dtype, count: int = 1, shared: SharedArray = None
) -> tuple[Value, ...]:
    """`count` neighbouring values from global memory, or from a byte of a `shared` array.

    One value must be aligned as NumPy aligns it. Several must be aligned to their total size, or
    to 16 bytes if that is less.
    """
    builder = _emitter.get().builder
    unit, pointers, alignment = _accesses(address, dtype, count, shared)
    units = []
    for pointer in pointers:
        loaded = builder.load(pointer, align=alignment)
        if loaded.type == unit:
            units.append(loaded)
        else:
            units += [builder.extract_element(loaded, _WORD(k)) for k in range(loaded.type.count)]
    return _split(units, dtype, count)


def store(
    address: Value, values: Sequence[Value], guard: Value = None, shared: SharedArray = None
) -> None:
    """Write what `load` would read, unless a `guard` is false."""
    builder, values = _emitter.get().builder, [constant(value) for value in values]
    unit, pointers, alignment = _accesses(address, values[0].dtype, len(values), shared)
    units = iter(_joined(values, unit))
    with contextlib.nullcontext() if guard is None else builder.if_then(guard.parts[0]):
        for pointer in pointers:
            kind = pointer.type.pointee
            stored = next(units) if kind == unit else kind(ir.Undefined)
            for k in range(0 if kind == unit else kind.count):
                stored = builder.insert_element(stored, next(units), _WORD(k))
            builder.store(stored, pointer, align=alignment)


def add_to(address: Value, amount: Value) -> None:
    """Add to an int64 in global memory, atomically."""
    builder, word = _emitter.get().builder, amount.parts[0]
    pointer = builder.inttoptr(address.parts[0], word.type.as_pointer(_GLOBAL_MEMORY))
    builder.atomic_rmw("add", pointer, word, "monotonic")


def shuffle(values: Sequence[Value], lane: Value) -> tuple[Value, ...]:
    """The `values` of another lane. All 32 lanes of the warp must call this together."""
    emitter = _emitter.get()
    source = emitter.builder.trunc(lane.parts[0], _WORD)

    def fetch(word: ir.Value) -> ir.Value:
        operands = _EVERY_LANE, _BY_INDEX, word, source, _LAST_LANE
        pair = emitter.call("llvm.nvvm.shfl.sync.i32", _WORD_AND_FLAG, *operands)
        return emitter.builder.extract_value(pair, 0)

    return tuple(
        _split([fetch(word) for word in _joined([value], _WORD)], value.dtype, 1)[0]
        for value in values
    )


def ballot(vote: Value) -> Value:
    """The uint32 mask of the lanes whose `vote` is true. All 32 lanes must call this together."""
    emitter = _emitter.get()
    pair = emitter.call("llvm.nvvm.vote.sync", _WORD_AND_FLAG, _EVERY_LANE, _BALLOT, *vote.parts)
    return Traced(emitter, np.uint32, emitter.builder.extract_value(pair, 0))


def peers(value: Value, bits: int) -> Value:
    """The uint32 mask of the lanes whose `value` has the same lowest `bits`. All must call this."""
    mask = np.uint32(0xFFFF_FFFF)
    # `match.any` would be one instruction, but its time grows with the number of distinct values.
    for bit in range(bits):
        voters = ballot(is_set := value & (1 << bit) != 0)
        mask = mask & np.where(is_set, voters, ~voters)
    return mask


def count_bits(mask: Value) -> Value:
    """How many bits of a uint32 are set, as an int32."""
    emitter = _emitter.get()
    return Traced(emitter, np.int32, emitter.call("llvm.ctpop.i32", _WORD, *mask.parts))


def sync_warp() -> None:
    """Wait for the whole warp, and for its writes."""
    _emitter.get().call("llvm.nvvm.bar.warp.sync", ir.VoidType(), _EVERY_LANE)


def _part_count(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "c" else 1


def _accesses(
    address: Value, dtype: np.dtype, count: int, shared: SharedArray
) -> tuple[ir.Type, list[ir.Value], int]:
    """The integer type in which values travel, a pointer per instruction, and their alignment."""
    builder, size = _emitter.get().builder, count * dtype.itemsize
    width = dtypes.real(dtype).itemsize if count == 1 else min(size, _WIDEST_ACCESS)
    # As vectors of narrower integers, they would be taken apart into several instructions.
    unit = ir.IntType(8 * min(width, max(dtypes.real(dtype).itemsize, 4)))
    kind = unit if unit.width == 8 * width else ir.VectorType(unit, 8 * width // unit.width)
    starts = [(address + offset).parts[0] for offset in range(0, size, width)]
    if shared is None:
        pointers = [builder.inttoptr(at, kind.as_pointer(_GLOBAL_MEMORY)) for at in starts]
    else:
        base = builder.bitcast(shared, _BYTE.as_pointer())
        pointers = [builder.bitcast(builder.gep(base, [at]), kind.as_pointer()) for at in starts]
    return unit, pointers, width


def _regrouped(pieces: Sequence[ir.Value], target: ir.Type) -> list[ir.Value]:
    """The same little-endian bits as integers of another width, padded with zeros."""
    builder, source = _emitter.get().builder, pieces[0].type
    if source.width >= target.width:
        shifts = range(0, source.width, target.width)
        return [builder.trunc(builder.lshr(x, source(k)), target) for x in pieces for k in shifts]
    groups: list[ir.Value] = []
    for k, piece in enumerate(pieces):
        shift = k * source.width % target.width
        placed = builder.shl(builder.zext(piece, target), target(shift))
        groups.append(builder.or_(groups.pop(), placed) if shift else placed)
    return groups


def _split(units: Sequence[ir.Value], dtype: np.dtype, count: int) -> tuple[Traced, ...]:
    emitter, element = _emitter.get(), element_type(dtype)
    builder, each = emitter.builder, _part_count(dtype)
    parts = [
        builder.icmp_unsigned("!=", bits, _BYTE(0))
        if dtype.kind == "b"
        else builder.bitcast(bits, element)
        for bits in _regrouped(units, ir.IntType(8 * dtypes.real(dtype).itemsize))[: count * each]
    ]
    return tuple(Traced(emitter, dtype, *parts[k * each : (k + 1) * each]) for k in range(count))


def _joined(values: Sequence[Traced], unit: ir.Type) -> list[ir.Value]:
    builder, dtype = _emitter.get().builder, values[0].dtype
    convert = builder.zext if dtype.kind == "b" else builder.bitcast
    bits = ir.IntType(8 * dtypes.real(dtype).itemsize)
    return _regrouped([convert(part, bits) for value in values for part in value.parts], unit)
