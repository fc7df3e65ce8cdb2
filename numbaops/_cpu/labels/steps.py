"""A fold's SIMD steps, and the extra steps that a table of groups needs."""

import numpy as np
from llvmlite import ir

from numbaops._core.fold import Fold
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.simd.steps import Accesses, FoldSteps, state_bytes
from numbaops._cpu.simd.vectors import Access, Vectors

_TALLY = Access(np.dtype(np.uint16), 0)
# A tally counts a block's elements. This bit of it says that the group has a state too.
HAS_STATE = 1 << 15
# Codes are tested as many at a time as a word has bits.
CODES_PER_MASK = 64


def entry_bytes(fold: Fold) -> int:
    """The size of a group's block and its tally."""
    return -(-(state_bytes(fold.start()) + 2) // WORD_BYTES) * WORD_BYTES


class LabelSteps(FoldSteps):
    """The last `extras` of the inputs are the driver's own, and the fold doesn't see them."""

    def __init__(
        self, fold: Fold, operands: tuple[Accesses, ...], extras: int, lanes: int, collapse: bool
    ) -> None:
        super().__init__(fold, operands, lanes, collapse)
        self._fetched -= extras

    def entry_size(self, builder: ir.IRBuilder) -> ir.Value:
        """`entry_bytes`."""
        return WORD(entry_bytes(self._fold))

    def code(self, builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        """The value at `address` in the first of the extras."""
        code = Vectors(builder).load(self.accesses[self._fetched], address, WORD(0))
        return code.astype(np.int64).parts[0]

    def code_size(self, builder: ir.IRBuilder) -> ir.Value:
        """The bytes of a code."""
        return WORD(np.dtype(self.accesses[self._fetched].dtype).itemsize)

    def among(
        self, builder: ir.IRBuilder, address: ir.Value, low: ir.Value, count: ir.Value
    ) -> ir.Value:
        """A mask of which of `CODES_PER_MASK` adjacent codes are in `range(low, low + count)`."""
        emitter = Vectors(builder, CODES_PER_MASK)
        access = self.accesses[self._fetched]._replace(step=1)
        codes = emitter.load(access, address, self.code_size(builder)).astype(np.int64)
        places, limit = codes - emitter.spread_word(low), emitter.spread_word(count)
        return builder.bitcast((places.view(np.uint64) < limit.view(np.uint64)).parts[0], WORD)

    def open(self, builder: ir.IRBuilder, block: ir.Value, entry: ir.Value) -> ir.Value:
        """Set the block to an entry's, and give its tally."""
        emitter, (*fields, tally) = Vectors(builder), self._entry(builder, entry)
        self._block.write(builder, block, tuple(emitter.load(*place) for place in fields))
        return emitter.load(*tally).astype(np.int64).parts[0]

    def close(
        self, builder: ir.IRBuilder, block: ir.Value, entry: ir.Value, tally: ir.Value
    ) -> None:
        """Keep the block and a tally in an entry."""
        emitter = Vectors(builder)
        values = *self._block.read(builder, block), emitter.spread_word(tally)
        for value, place in zip(values, self._entry(builder, entry), strict=True):
            emitter.store(value, *place)

    def _entry(
        self, builder: ir.IRBuilder, address: ir.Value
    ) -> list[tuple[Access, ir.Value, ir.Value]]:
        places, offset = [], 0
        for access in (*[Access(dtype, 0) for dtype in self._block.fields], _TALLY):
            places.append((access, builder.add(address, WORD(offset)), WORD(0)))
            offset += np.dtype(access.dtype).itemsize
        return places
