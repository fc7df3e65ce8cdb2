"""Moving traced values between memory and SIMD registers."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir

from numbaops._core import dtypes
from numbaops._core.trace import Emitter, Traced, element_type
from numbaops._core.types import Value
from numbaops._cpu.compile import processor
from numbaops._cpu.compile.intrinsics import WORD, pointer

# What emits a step, and an emitted int64, pointer or tuple of those.
Builder: TypeAlias = ir.IRBuilder
Word: TypeAlias = ir.Value

_INT32 = ir.IntType(32)
_SCALAR_ZEROS = {str(element_type(x)(0.0)): x for x in (dtypes.FLOAT32, dtypes.FLOAT64)}


class Access(NamedTuple):
    """How a kernel reaches one operand's lanes."""

    # In its own byte order. None is the virtual operand whose address is an element's index.
    dtype: np.dtype | None
    # The stride between lanes in items, if the kernel is compiled for one.
    step: int | None


# The dtype of an operand whose memory the formula reads and writes for itself.
OPAQUE = np.dtype("V1")


class Opaque(NamedTuple):
    """What loading an `OPAQUE` operand gives."""

    emitter: "Vectors"
    address: Word
    # How many lanes exist, or None if all do.
    count: Word | None  # type: ignore[assignment]


class Vectors(Emitter):
    """An emitter that also loads and stores. No access needs alignment, or passes an array's end.

    Where a `count` is given, only that many of the first lanes, at least one, exist.
    """

    def widen_float16(self, value: Traced) -> Traced:
        if not processor.widens_halves():
            return super().widen_float16(value)
        half = self.builder.bitcast(value.parts[0], self.spread(ir.HalfType()))
        return Traced(self, np.float32, self.builder.fpext(half, self.register(dtypes.FLOAT32)))

    def add_floats(self, left: ir.Value, right: ir.Value) -> ir.Value:
        if getattr(right, "opname", None) != "fpext" or not processor.has_feature("fma"):
            return super().add_floats(left, right)
        # Widening and adding compete for the same units on AMD's cores, while the multipliers idle.
        # The fence hides the 1, and the result has the same bits.
        kind = np.dtype(np.float32 if left.type == self.register(dtypes.FLOAT32) else np.float64)
        one = self.math("arithmetic.fence", kind, *self.lift(1, kind).parts)
        return self.math("fma", kind, right, one, left)

    def select(self, test: ir.Value, chosen: ir.Value, otherwise: ir.Value) -> ir.Value:
        dtype = _SCALAR_ZEROS.get(str(otherwise)) if isinstance(otherwise, ir.Constant) else None
        if dtype is None or isinstance(test, ir.Constant):
            return super().select(test, chosen, otherwise)
        # On x86, LLVM selects between scalar floats with a branch, which gaps in the data would
        # mispredict. So zero is selected by masking the bits, and the fence keeps it that way.
        builder, word = self.builder, ir.IntType(8 * dtype.itemsize)
        mask = builder.bitcast(builder.sext(test, word), chosen.type)
        mask = self.math("arithmetic.fence", dtype, mask)
        bits = builder.and_(builder.bitcast(chosen, word), builder.bitcast(mask, word))
        return builder.bitcast(bits, chosen.type)

    def spread_word(self, word: Word) -> Traced:
        """The int64 `word` in each lane."""
        return Traced(self, np.int64, self._splat(word))

    def spread_value(self, value: Value) -> Traced:
        """A real value of one lane in each lane."""
        return Traced(self, value.dtype, self._splat(value.parts[0]))

    def fetch(self, dtype: np.dtype, addresses: Traced) -> Traced:
        """The plain number at each lane's own address."""
        return self.gather(dtype, [self._pick(addresses.parts[0], [k]) for k in range(self.lanes)])

    def gather(self, dtype: np.dtype, addresses: Sequence[Word]) -> Traced:
        """The items at some addresses, one for each lane."""
        items = [Vectors(self.builder).load(Access(dtype, 0), at, WORD(0)) for at in addresses]
        parts = []
        for scalars in zip(*[item.parts for item in items], strict=True):
            parts.append(self.register(dtype)(None))
            for lane, scalar in enumerate(scalars):
                parts[-1] = self.builder.insert_element(parts[-1], scalar, _INT32(lane))
        return Traced(self, dtype, *parts)

    def scatter(self, value: Traced, addresses: Sequence[Word]) -> None:
        """Write the first lanes of `value`, each at its own address."""
        single = Vectors(self.builder)
        for lane, address in enumerate(addresses):
            item = Traced(single, value.dtype, *[self._pick(x, [lane]) for x in value.parts])
            single.store(item, Access(value.dtype, 0), address, WORD(0))

    def in_order(self, first: Value, second: Value) -> list[Value]:
        """The minimum and the maximum of values that aren't NaN. Zeros get either sign."""
        if first.dtype.kind != "f":
            return [np.minimum(first, second), np.maximum(first, second)]
        # LLVM would turn a selection that is stored back into a masked store, which is slow on AMD.
        found = [
            self.math(x, first.dtype, *first.parts, *second.parts) for x in ("minnum", "maxnum")
        ]
        for call in found:
            call.fastmath.update(("nnan", "nsz"))
        return [Traced(self, first.dtype, call) for call in found]

    def first_lanes(self, count: Word) -> Traced:
        """True in each lane below the word `count`."""
        return Traced(self, np.bool, self._below(range(self.lanes), count))

    def any(self, condition: Value) -> ir.Value:
        """One bit: whether `condition` holds in some lane."""
        lanes = self.lift(condition, dtypes.BOOL).parts[0]
        bits = self.builder.bitcast(lanes, ir.IntType(self.lanes))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def halves(self, value: Traced, half: "Vectors") -> list[Traced]:
        """The lower and the upper lanes of `value`, for an emitter with half as many."""
        spans = range(half.lanes), range(half.lanes, self.lanes)
        return [
            Traced(half, value.dtype, *[self._pick(p, span) for p in value.parts]) for span in spans
        ]

    def transposed(self, square: Sequence[Traced]) -> list[Traced]:
        """From a value per lane, the values whose lane `k` comes from the one at `k`."""
        rows, lanes = [value.parts for value in square], range(self.lanes)
        # Each round swaps the off-diagonal blocks of one size.
        for size in [self.lanes >> k for k in range(1, self.lanes.bit_length())]:
            near = [lane + (self.lanes - size if lane & size else 0) for lane in lanes]
            picks = [_constants(_INT32, [lane + shift for lane in near]) for shift in (0, size)]
            for k in [k for k in lanes if not k & size]:
                pairs = list(zip(rows[k], rows[k + size], strict=True))
                rows[k], rows[k + size] = (
                    tuple(self.builder.shuffle_vector(*pair, pick) for pair in pairs)
                    for pick in picks
                )
        return [Traced(self, square[0].dtype, *parts) for parts in rows]

    def load(self, access: Access, address: Word, stride: Word, count: Word = None) -> Value:
        """The items `stride` bytes apart from `address` on."""
        builder, (dtype, step) = self.builder, access
        if dtype is None:
            first, gap = self.spread_word(address), self.spread_word(stride)
            ramp = self.spread(WORD)(list(range(self.lanes)) if self.lanes > 1 else 0)
            return first + gap * Traced(self, np.int64, ramp)
        if dtype.type is OPAQUE.type:
            return Opaque(self, address, count)
        if dtype.kind == "c":
            part = Access(dtypes.real(dtype), step and 2 * step)
            imag = builder.add(address, WORD(dtype.itemsize // 2))
            return self.load(part, address, stride, count).paired(
                self.load(part, imag, stride, count)
            )
        element = ir.IntType(8 * dtype.itemsize)
        if self.lanes == 1 or step == 0:
            bits = self._splat(builder.load(pointer(builder, address, element), align=1))
        elif step is None:
            bits = self._gather(element, address, stride, count)
        else:
            bits = self._load_span(element, address, step, count)
        raw = Traced(self, f"u{dtype.itemsize}", self._in_byte_order(bits, dtype))
        return raw != 0 if dtype.kind == "b" else raw.view(dtypes.native(dtype))

    def store(
        self, value: Value, access: Access, address: Word, stride: Word, *, mask: Value = None
    ) -> None:
        """Write `value`, in the lanes where `mask` holds."""
        builder, (dtype, step) = self.builder, access
        assert dtype is not None
        value = self.lift(value, dtypes.native(dtype))
        size = dtypes.real(dtype).itemsize
        plain = [value.real, value.imag] if dtype.kind == "c" else [value]
        unsigned = [x.astype(np.uint8) if dtype.kind == "b" else x.view(f"u{size}") for x in plain]
        parts = [self._in_byte_order(part.parts[0], dtypes.real(dtype)) for part in unsigned]
        lanes = self.lift(True if mask is None else mask, dtypes.BOOL).parts[0]
        if self.lanes > 1 and step == 1:
            order = [lane + k * self.lanes for lane in range(self.lanes) for k in range(len(parts))]
            bits = builder.shuffle_vector(parts[0], parts[-1], _constants(_INT32, order))
            lanes = self._pick(lanes, [lane % self.lanes for lane in order])
            target = pointer(builder, address, bits.type)
            name = f"llvm.masked.store.{_suffix(bits.type)}.p0"
            self.call(name, ir.VoidType(), bits, target, _INT32(1), lanes)
            return
        for k, bits in enumerate(parts):
            for lane in range(self.lanes):
                offset = builder.add(builder.mul(stride, WORD(lane)), WORD(k * size))
                target = pointer(builder, builder.add(address, offset), ir.IntType(8 * size))
                with builder.if_then(self._pick(lanes, [lane])):
                    builder.store(self._pick(bits, [lane]), target, align=1)

    def whole_or_part(self, count: Word, emit: Callable[[ir.Value], ir.Value]) -> ir.Value:
        """The word, if any, of `emit(None)` if all lanes exist at run time, else `emit(count)`."""
        if self.lanes == 1:
            return emit(None)
        builder, outcomes = self.builder, []
        whole = builder.icmp_signed(">=", count, WORD(self.lanes))
        with builder.if_else(whole, likely=True) as branches:
            for branch, limit in zip(branches, (None, count), strict=True):
                with branch:
                    outcomes.append((emit(limit) or WORD(0), builder.block))
        merged = builder.phi(WORD)
        for outcome in outcomes:
            merged.add_incoming(*outcome)
        return merged

    def _load_span(self, element: ir.Type, address: Word, step: int, count: Word) -> ir.Value:
        """Read all the memory that the lanes span, and pick them out of it."""
        width = abs(step) * self.lanes
        first = 0 if step > 0 else width - 1
        start = self.builder.sub(address, WORD(first * element.width // 8))
        # The lane that must exist for each place to lie inside the array.
        needs = [-(-abs(place - first) // abs(step)) for place in range(width)]
        inside = self._below(needs, WORD(self.lanes) if count is None else count)
        kind = ir.VectorType(element, width)
        source = pointer(self.builder, start, kind)
        span = self.call(
            f"llvm.masked.load.{_suffix(kind)}.p0", kind, source, _INT32(1), inside, kind(None)
        )
        return self._pick(span, [first + lane * step for lane in range(self.lanes)])

    def _gather(self, element: ir.Type, address: Word, stride: Word, count: Word) -> ir.Value:
        # Scalar loads beat the gather instructions of most processors.
        builder, bits = self.builder, self.spread(element)(None)
        for lane in range(self.lanes):
            item = builder.load(pointer(builder, address, element), align=1)
            bits = builder.insert_element(bits, item, _INT32(lane))
            exists = count and builder.icmp_signed(">", count, WORD(lane + 1))
            address = builder.add(
                address, builder.select(exists, stride, WORD(0)) if count else stride
            )
        return bits

    def _in_byte_order(self, bits: ir.Value, dtype: np.dtype) -> ir.Value:
        if dtype.isnative or dtype.itemsize == 1:
            return bits
        return self.call(f"llvm.bswap.{_suffix(bits.type)}", bits.type, bits)

    def _below(self, numbers: Iterable[int], count: Word) -> ir.Value:
        short = ir.IntType(16)
        left = _constants(short, numbers)
        right = self._splat(self.builder.trunc(count, short), left.type.count)
        return self.builder.icmp_signed("<", left, right)

    def _splat(self, item: ir.Value, width: int = 0) -> ir.Value:
        single = self.builder.insert_element(ir.VectorType(item.type, 1)(None), item, _INT32(0))
        return self._pick(single, [0] * (width or self.lanes))

    def _pick(self, register: ir.Value, places: Iterable[int]) -> ir.Value:
        chosen = list(places)
        if not isinstance(register.type, ir.VectorType):
            return register
        if len(chosen) == 1:
            return self.builder.extract_element(register, _INT32(chosen[0]))
        return self.builder.shuffle_vector(register, register, _constants(_INT32, chosen))


def _constants(element: ir.Type, numbers: Iterable[int]) -> ir.Value:
    listed = list(numbers)
    return ir.VectorType(element, len(listed))(listed)


def _suffix(kind: ir.Type) -> str:
    return f"v{kind.count}{kind.element}" if isinstance(kind, ir.VectorType) else str(kind)
