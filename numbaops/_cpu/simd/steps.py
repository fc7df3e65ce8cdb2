"""A fold or a formula on SIMD registers: the steps of which the drivers are made.

Each public method emits one step, and returns a word or nothing. A *cursor* is a tuple with the
address of each operand, and `lane` a tuple with the stride between each operand's lanes. `count`
is how many elements are left; it may exceed the number of lanes. A `block` or a `state` points to
`registers()`, which steps change in place.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from llvmlite import ir

from numbaops._core import dtypes
from numbaops._core.fold import EMPTY, FLOAT_ERROR, OUT_OF_RANGE, Fold, State, select
from numbaops._core.formulas import Formula
from numbaops._core.trace import Traced
from numbaops._cpu.compile import processor
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, emit_prefetch, stack_pointer
from numbaops._cpu.compile.typesystem import unpack
from numbaops._cpu.simd.boxes import ROWS
from numbaops._cpu.simd.vectors import Access, Builder, Vectors, Word

Accesses = tuple[Access, ...]
# An operand's access, its address, and the stride between its lanes.
_Place = tuple[Access, Word, Word]

# Room for any block or state. It costs nothing: the optimiser keeps what is used in registers.
_REGISTERS_BYTES = 16 << 10
registers = stack_pointer(_REGISTERS_BYTES)
# With this many fields in a state, 16 lanes would spill, and merging costs several steps.
_HEAVY_FIELDS = 6


def state_bytes(state: State) -> int:
    """The size of one lane of a block or a state."""
    return sum(field.dtype.itemsize for field in state)


def is_heavy(fold: Fold) -> bool:
    """Whether arithmetic and registers limit the fold's speed, more than memory does."""
    return len(fold.identity()) >= _HEAVY_FIELDS


def rows_of(fold: Fold) -> int:
    """How many rows of a table to read side by side, between two merges."""
    return min(2 * ROWS, fold.block_steps) if is_heavy(fold) else ROWS


class _FusingProducts(Vectors):
    """For folds that multiply a lot. It turns exact products into FMAs, which changes no bit."""

    def add_floats(self, left: Word, right: Word) -> Word:
        factors = right.operands if getattr(right, "opname", None) == "fmul" else [None]
        are_narrow = all(getattr(factor, "opname", None) == "fpext" for factor in factors)
        if (
            are_narrow
            and right.type == self.register(dtypes.FLOAT64)
            and processor.has_feature("fma")
        ):
            return self.math("fma", dtypes.FLOAT64, *factors, left)
        return self.builder.fadd(left, right)


def _load_all(emitter: Vectors, places: Iterable[_Place], count: Word) -> State:
    return tuple(emitter.load(access, at, stride, count) for access, at, stride in places)


class _Registers:
    """How the fields of a block, or of a state, lie in `registers()`."""

    def __init__(self, example: State, lanes: int) -> None:
        assert state_bytes(example) * lanes <= _REGISTERS_BYTES
        self.fields, self._lanes = [field.dtype for field in example], lanes

    def write(self, builder: Builder, place: Word, state: State) -> None:
        emitter = Vectors(builder, self._lanes)
        for value, (dtype, slots) in zip(state, self._slots(emitter, place), strict=True):
            for part, slot in zip(emitter.lift(value, dtype).parts, slots, strict=True):
                builder.store(part, slot, align=1)

    def read(self, builder: Builder, place: Word, emitter: Vectors | None = None) -> State:
        emitter = emitter or Vectors(builder, self._lanes)
        fields = []
        for dtype, slots in self._slots(emitter, place):
            parts = [builder.load(slot, align=1, typ=emitter.register(dtype)) for slot in slots]
            fields.append(Traced(emitter, dtype, *parts))
        return tuple(fields)

    def _slots(self, emitter: Vectors, place: Word) -> Iterator[tuple[np.dtype, list[Word]]]:
        builder, offset = emitter.builder, 0
        for dtype in self.fields:
            size = dtype.itemsize * self._lanes
            parts = range(offset, offset + size, size // 2 if dtype.kind == "c" else size)
            starts = [builder.gep(place, [WORD(k)], source_etype=ir.IntType(8)) for k in parts]
            yield dtype, [builder.bitcast(x, emitter.register(dtype).as_pointer()) for x in starts]
            offset += size


class _Steps:
    """What every driver needs. The first `fetched` operands are those that it reads."""

    def __init__(self, accesses: Accesses, fetched: int, lanes: int) -> None:
        self.accesses, self._fetched, self._lanes = accesses, fetched, lanes

    def lanes(self, builder: Builder) -> Word:
        """How many elements a step takes."""
        return WORD(self._lanes)

    def fetch(self, builder: Builder, cursor: Word, ahead: Word) -> None:
        """Start to load the inputs' lanes that lie `ahead` bytes further on."""
        for (dtype, step), at, distance in self._places(builder, cursor, ahead)[: self._fetched]:
            if dtype is not None and step:
                for offset in range(0, abs(step) * self._lanes * dtype.itemsize, CACHE_LINE):
                    # In the first level, the coming rows of a table would evict the present ones.
                    emit_prefetch(builder, builder.add(at, builder.add(distance, WORD(offset))), 2)

    def _places(self, builder: Builder, cursor: Word, lane: Word) -> list[_Place]:
        addresses, strides = (unpack(builder, words) for words in (cursor, lane))
        return list(zip(self.accesses, addresses, strides, strict=True))


class FormulaSteps(_Steps):
    """The operands are the inputs, a mask of the places to write if `masked`, and the output."""

    def __init__(self, formula: Formula, accesses: Accesses, masked: bool, lanes: int) -> None:
        super().__init__(accesses, len(accesses) - 1, lanes)
        self._formula, self._masked = formula, masked

    def apply(self, builder: Builder, cursor: Word, lane: Word, count: Word) -> None:
        """Write the formula of the inputs to the output."""
        emitter = Vectors(builder, self._lanes)
        *inputs, output = self._places(builder, cursor, lane)

        def emit(limit: Word) -> None:
            values = list(_load_all(emitter, inputs, limit))
            mask = emitter.first_lanes(limit) if limit else np.True_
            mask = mask & values.pop() if self._masked else mask
            emitter.store(self._formula(*values), *output, mask=mask)

        emitter.whole_or_part(count, emit)


class FoldSteps(_Steps):
    """The `operands` are the inputs, the settings, the state that a scan starts from, the outputs.

    With `collapse`, the lanes are parts of one slice, and are merged for its one result. Without,
    each lane is a slice of its own.
    """

    def __init__(
        self, fold: Fold, operands: tuple[Accesses, ...], lanes: int, collapse: bool
    ) -> None:
        super().__init__(sum(operands, ()), len(operands[0]), lanes)
        self._fold, self._collapse = fold, collapse
        edges = itertools.pairwise(itertools.accumulate(map(len, operands)))
        self._settings, self._carry, self._outputs = itertools.starmap(slice, edges)
        self._block = _Registers(fold.start(), lanes)
        self._state = _Registers(fold.identity(), lanes)

    def block_steps(self, builder: Builder) -> Word:
        """How often a block may absorb."""
        return WORD(self._fold.block_steps)

    def rows(self, builder: Builder) -> Word:
        """`rows_of` the fold."""
        return WORD(rows_of(self._fold))

    def state_size(self, builder: Builder) -> Word:
        """The bytes that `save` needs. It has no padding, which `widest_box` relies on."""
        return WORD(self._lanes * state_bytes(self._fold.identity()))

    def start(self, builder: Builder, block: Word) -> None:
        """Empty the block."""
        self._block.write(builder, block, self._fold.start())

    def reset(self, builder: Builder, state: Word) -> None:
        """Empty the state."""
        self._state.write(builder, state, self._fold.identity())

    def absorb(self, builder: Builder, block: Word, cursor: Word, lane: Word, count: Word) -> None:
        """Take the elements at the cursor into the block."""
        emitter = (_FusingProducts if is_heavy(self._fold) else Vectors)(builder, self._lanes)
        before = self._block.read(builder, block, emitter)
        places = self._places(builder, cursor, lane)[: self._fetched]

        def emit(limit: Word) -> None:
            after = self._fold.absorb(before, *_load_all(emitter, places, limit))
            if limit and self._collapse:
                after = select(emitter.first_lanes(limit), after, before)
            self._block.write(builder, block, after)

        emitter.whole_or_part(count, emit)

    def include(self, builder: Builder, state: Word, block: Word) -> None:
        """Take the block into the state."""
        later = self._fold.widen(self._block.read(builder, block))
        self._state.write(builder, state, self._fold.merge(self._state.read(builder, state), later))

    def undecided(self, builder: Builder, state: Word, count: Word) -> Word:
        """Whether reading on can still change a result."""
        emitter = Vectors(builder, self._lanes)
        decided = self._fold.decided(self._state.read(builder, state))
        if decided is None:
            return WORD(1)
        if self._collapse:
            return builder.zext(builder.not_(emitter.any(decided)), WORD)
        return builder.zext(emitter.any(~decided & emitter.first_lanes(count)), WORD)

    def carry(self, builder: Builder, state: Word, cursor: Word, lane: Word, count: Word) -> None:
        """Set the state to that with which a scan starts."""
        emitter = Vectors(builder, self._lanes)
        places = self._places(builder, cursor, lane)[self._carry]

        def emit(limit: Word) -> None:
            carried = _load_all(emitter, places, limit)
            self._state.write(builder, state, carried or self._fold.identity())

        emitter.whole_or_part(count, emit)

    def save(self, builder: Builder, state: Word, address: Word) -> None:
        """Keep the state at `address`."""
        emitter, fields = Vectors(builder, self._lanes), self._state.read(builder, state)
        for field, slot in zip(fields, self._slots(builder, address), strict=True):
            if field.dtype == dtypes.FLOAT64:
                # The fence keeps LLVM from making a masked store, which is slow on AMD.
                fenced = emitter.math("arithmetic.fence", field.dtype, *field.parts)
                field = Traced(emitter, field.dtype, fenced)
            emitter.store(field, *slot)

    def restore(self, builder: Builder, state: Word, address: Word) -> None:
        """Set the state to the one that `save` kept."""
        kept = _load_all(Vectors(builder, self._lanes), self._slots(builder, address), None)
        self._state.write(builder, state, kept)

    def per_slice(self, builder: Builder, state: Word) -> tuple[Vectors, State]:
        """Not a step: the state's fields with a lane per slice, and an emitter with that many."""
        emitter, fields = Vectors(builder, self._lanes), self._state.read(builder, state)
        while self._collapse and emitter.lanes > 1:
            whole, emitter = emitter, Vectors(builder, emitter.lanes // 2)
            halves = zip(*[whole.halves(field, emitter) for field in fields], strict=True)
            fields = self._fold.merge(*halves)
        return emitter, fields

    def finish(self, builder: Builder, state: Word, cursor: Word, lane: Word, count: Word) -> Word:
        """Write the results at the cursor, and give the flags of their alerts and doubts."""
        emitter, fields = self.per_slice(builder, state)
        places = self._places(builder, cursor, lane)

        def emit(limit: Word) -> Word:
            settings = _load_all(emitter, places[self._settings], limit)
            exist = emitter.first_lanes(limit) if limit else np.True_
            results = self._fold.results(fields, *settings)
            for result, place in zip(results, places[self._outputs], strict=True):
                emitter.store(result, *place, mask=exist)
            answers = (
                *self._fold.warning_flags(fields, *settings),
                self._fold.out_of_range(fields, *settings),
            )
            flags = [
                builder.select(emitter.any(answer & exist), WORD(flag), WORD(0))
                for answer, flag in zip(answers, (EMPTY, FLOAT_ERROR, OUT_OF_RANGE), strict=True)
            ]
            return functools.reduce(builder.or_, flags)

        return emitter.whole_or_part(count, emit)

    def _slots(self, builder: Builder, address: Word) -> Iterator[_Place]:
        """The lanes of each field of a state that is kept at `address`."""
        for dtype in self._state.fields:
            yield Access(dtype, 1), address, WORD(dtype.itemsize)
            address = builder.add(address, WORD(self._lanes * dtype.itemsize))
