"""A fold's SIMD steps, and the extra steps that a table of groups needs.

A table has an *entry* per group, which holds a block. A *slot* is an entry's number.
"""

import itertools

import numpy as np
from llvmlite import ir

from numbaops._core.dtypes import FLOAT64
from numbaops._core.fold import Fold, State, select
from numbaops._core.mapped_folds import Mapped
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES, pointer, read_word
from numbaops._cpu.compile.typesystem import pack, unpack
from numbaops._cpu.simd.steps import Accesses, FoldSteps, FormulaSteps, state_bytes
from numbaops._cpu.simd.vectors import Access, Builder, Vectors, Word

# How many entries are updated at once. More would often hold the same entry twice.
TABLE_LANES = 4
# How many codes one step turns into slots.
CODES_PER_STEP = 2 * TABLE_LANES
# Codes are tested as many at a time as a word has bits.
CODES_PER_MASK = 64
# How many elements a formula that needs batches gets at once.
FORMULA_LANES = 64

_SLOTS = Access(np.dtype(np.int64), 1)
# The even lanes of two registers in turn, and their odd lanes.
_INTERLEAVED = [0, 4, 2, 6], [1, 5, 3, 7]
_LANE_NUMBER = ir.IntType(32)


def entry_bytes(fold: Fold) -> int:
    """The size of an entry: the block's, rounded up so that the next one's fields are aligned."""
    unit = min(max(field.dtype.itemsize for field in fold.start()), WORD_BYTES)
    return -(-state_bytes(fold.start()) // unit) * unit


def spills(fold: Fold) -> bool:
    """Whether the fold's entries need a second table, for their older elements."""
    return fold.is_due(fold.start()) is not None


class LabelSteps(FoldSteps):
    """The last `extras` of the inputs are the driver's own, and the fold doesn't see them."""

    def __init__(
        self, fold: Fold, operands: tuple[Accesses, ...], extras: int, lanes: int, collapse: bool
    ) -> None:
        super().__init__(fold, operands, lanes, collapse)
        self._fetched -= extras


class TableSteps(LabelSteps):
    """Each lane has an entry. The first of the extras is the codes."""

    def __init__(self, fold: Fold, operands: tuple[Accesses, ...], extras: int) -> None:
        super().__init__(fold, operands, extras, TABLE_LANES, collapse=False)
        sizes = [dtype.itemsize for dtype in self._block.fields]
        self._offsets = list(itertools.accumulate(sizes, initial=0))[:-1]

    def entry_size(self, builder: Builder) -> Word:
        """`entry_bytes`."""
        return WORD(entry_bytes(self._fold))

    def number(
        self,
        builder: Builder,
        slots: Word,
        codes: Word,
        stride: Word,
        count: Word,
        low: Word,
        groups: Word,
        apart: Word,
    ) -> None:
        """Write the slots of `CODES_PER_STEP` codes.

        The code `low` has slot 0. Codes without a group get the spare slots that follow the
        `groups`, and so that they seldom meet, each lane has its own. The lanes' tables lie `apart`
        slots from each other, which is 0 if they share one.
        """
        emitter = Vectors(builder, CODES_PER_STEP)
        ramp = Traced(emitter, np.int64, emitter.spread(WORD)([*range(TABLE_LANES)] * 2))
        limit, starts = emitter.spread_word(groups), ramp * emitter.spread_word(apart)

        def emit(exist: Word) -> None:
            group: Value = self._groups(emitter, codes, stride, exist, low)
            found = np.where(group < limit.view(np.uint64), group.view(np.int64), limit + ramp)
            emitter.store(found + starts, _SLOTS, slots, WORD(WORD_BYTES))

        emitter.whole_or_part(count, emit)

    def among(
        self, builder: Builder, codes: Word, stride: Word, count: Word, low: Word, groups: Word
    ) -> Word:
        """A bit for each of up to `CODES_PER_MASK` codes that is in `range(low, low + groups)`."""
        emitter = Vectors(builder, CODES_PER_MASK)

        def emit(exist: Word) -> Word:
            limit = emitter.spread_word(groups).view(np.uint64)
            found = self._groups(emitter, codes, stride, exist, low) < limit
            found = found & emitter.first_lanes(exist) if exist else found
            return builder.bitcast(found.parts[0], WORD)

        return emitter.whole_or_part(count, emit)

    def group(self, builder: Builder, code: Word, low: Word) -> Word:
        """The number of one code's group, given its address."""
        return self._groups(Vectors(builder), code, WORD(0), None, low).parts[0]

    def _groups(
        self, emitter: Vectors, codes: Word, stride: Word, count: Word, low: Word
    ) -> Traced:
        loaded = emitter.load(self.accesses[self._fetched], codes, stride, count)
        return (loaded.astype(np.int64) - emitter.spread_word(low)).view(np.uint64)

    def differ(self, builder: Builder, slots: Word) -> Word:
        """Whether the lanes' slots, at that address, are all different."""
        emitter = Vectors(builder, TABLE_LANES)
        own = emitter.load(_SLOTS, slots, WORD(WORD_BYTES))
        # Two rotations bring each pair of the four lanes together.
        first, second = (
            Traced(emitter, own.dtype, _shuffled(builder, own.parts[0], own.parts[0], order))
            for order in ([1, 2, 3, 0], [2, 3, 0, 1])
        )
        return builder.zext(builder.not_(emitter.any((own == first) | (own == second))), WORD)

    def match(self, builder: Builder, slots: Word, others: Word) -> Word:
        """Whether the lanes' slots at two addresses are the same."""
        emitter = Vectors(builder, TABLE_LANES)
        left, right = (emitter.load(_SLOTS, x, WORD(WORD_BYTES)) for x in (slots, others))
        return builder.zext(builder.not_(emitter.any(left != right)), WORD)

    def open(self, builder: Builder, block: Word, entries: Word) -> None:
        """Set each lane of the block to its entry, given a tuple of their addresses."""
        self._block.write(builder, block, self._load(builder, unpack(builder, entries)))

    def _load(self, builder: Builder, addresses: list[Word]) -> State:
        emitter = Vectors(builder, TABLE_LANES)
        fields: list[Traced] = []
        for offset, kinds in self._pieces():
            places = [builder.add(address, WORD(offset)) for address in addresses]
            if len(kinds) == 1:
                fields.append(emitter.gather(kinds[0], places))
                continue
            pair = ir.VectorType(WORD, 2)
            a, b, c, d = (builder.load(pointer(builder, x, pair), align=1) for x in places)
            even, odd = (_shuffled(builder, *two, [0, 1, 2, 3]) for two in ((a, c), (b, d)))
            for kind, order in zip(kinds, _INTERLEAVED, strict=True):
                fields.append(
                    Traced(emitter, "i8", _shuffled(builder, even, odd, order)).view(kind)
                )
        return tuple(fields)

    def close(self, builder: Builder, block: Word, entries: Word) -> None:
        """The reverse of `open`."""
        self._store(builder, self._block.read(builder, block), unpack(builder, entries))

    def close_one(self, builder: Builder, block: Word, entry: Word) -> None:
        """Keep the first lane of the block in an entry."""
        self._store(builder, self._block.read(builder, block), [entry])

    def _store(self, builder: Builder, block: State, addresses: list[Word]) -> None:
        emitter, fields = Vectors(builder, TABLE_LANES), iter(block)
        for offset, kinds in self._pieces():
            places = [builder.add(address, WORD(offset)) for address in addresses]
            if len(kinds) == 1:
                emitter.scatter(next(fields), places)
                continue
            first, second = (next(fields).view(np.float64).parts[0] for _ in kinds)
            # The fence keeps LLVM from halving the registers first, which takes more shuffles.
            sides = [
                emitter.math("arithmetic.fence", FLOAT64, _shuffled(builder, first, second, order))
                for order in _INTERLEAVED
            ]
            for lane, place in enumerate(places):
                side = sides[lane % 2]
                pair = _shuffled(builder, side, side, [lane & 2, lane | 1])
                builder.store(pair, pointer(builder, place, pair.type), align=1)

    def open_one(self, builder: Builder, block: Word, entry: Word) -> None:
        """Set every lane of the block to one entry."""
        emitter = Vectors(builder, TABLE_LANES)
        fields = [
            emitter.load(Access(dtype, 0), builder.add(entry, WORD(offset)), WORD(0))
            for dtype, offset in zip(self._block.fields, self._offsets, strict=True)
        ]
        self._block.write(builder, block, tuple(fields))

    def absorb_one(self, builder: Builder, block: Word, cursor: Word) -> None:
        """Take the one element at the cursor into every lane of the block.

        Scalar code would do less, but LLVM selects between scalar floats with branches, which gaps
        in the data would mispredict.
        """
        emitter = Vectors(builder, TABLE_LANES)
        places = zip(self.accesses[: self._fetched], unpack(builder, cursor), strict=False)
        values = [emitter.load(access._replace(step=0), at, WORD(0)) for access, at in places]
        before = self._block.read(builder, block, emitter)
        self._block.write(builder, block, self._fold.absorb(before, *values))

    def spill(self, builder: Builder, block: Word, entries: Word, distance: Word) -> None:
        """Merge each lane of the block that `is_due` into its older state, and start it afresh.

        The older states lie in a second table, in the first fields of its entries. The word at the
        address `distance` says how far on that table is.
        """
        fold, recent = self._fold, self._block.read(builder, block)
        if (is_due := fold.is_due(recent)) is None:
            return
        with builder.if_then(Vectors(builder, TABLE_LANES).any(is_due), likely=False):
            gap, count = read_word(builder, distance), len(fold.identity())
            places = [builder.add(entry, gap) for entry in unpack(builder, entries)]
            older = self._load(builder, places)
            both = fold.merge(older[:count], fold.widen(recent)) + older[count:]
            self._store(builder, select(is_due, both, older), places)
            self._block.write(builder, block, select(is_due, fold.start(), recent))

    def recall(self, builder: Builder, state: Word, entries: Word) -> None:
        """Take the older states in these entries into the state."""
        if spills(self._fold):
            earlier = self._state.read(builder, state)
            later = self._load(builder, unpack(builder, entries))[: len(earlier)]
            self._state.write(builder, state, self._fold.merge(earlier, later))

    def _pieces(self) -> list[tuple[int, list[np.dtype]]]:
        """The offset and the fields of each load or store. Two words in a row move together.

        Stores must be cut as loads are, or the processor can't forward one to the other.
        """
        pieces: list[tuple[int, list[np.dtype]]] = []
        for dtype, offset in zip(self._block.fields, self._offsets, strict=True):
            last = pieces[-1][1] if pieces else []
            if len(last) == 1 and all(x.itemsize == 8 and x.kind != "c" for x in (*last, dtype)):
                last.append(dtype)
            else:
                pieces.append((offset, [dtype]))
        return pieces


class BatchedSteps(TableSteps):
    """The fold's first input is a buffer, which has the formula of `mapped` for some elements."""

    def __init__(
        self, mapped: Mapped, fold: Fold, operands: tuple[Accesses, ...], extras: int
    ) -> None:
        inputs, buffer = operands[0], Access(mapped.formula.result, 1)
        super().__init__(fold, ((buffer, *inputs[1:]), *operands[1:]), extras)
        accesses = *inputs[: mapped.count], buffer
        self._stride = WORD(mapped.formula.result.itemsize)
        self._formula = FormulaSteps(mapped.formula, accesses, False, FORMULA_LANES)

    def buffer_stride(self, builder: Builder) -> Word:
        """The size of a result of the formula."""
        return self._stride

    def fill(self, builder: Builder, buffer: Word, cursor: Word, lane: Word, count: Word) -> None:
        """Write the formula of up to `FORMULA_LANES` elements to `buffer`."""
        sources = len(self._formula.accesses) - 1
        cursor, lane = (
            pack(builder, [*unpack(builder, words)[:sources], last])
            for words, last in ((cursor, buffer), (lane, self._stride))
        )
        self._formula.apply(builder, cursor, lane, count)


def _shuffled(builder: Builder, left: Word, right: Word, order: list[int]) -> Word:
    return builder.shuffle_vector(left, right, ir.VectorType(_LANE_NUMBER, len(order))(order))
