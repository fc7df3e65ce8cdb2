"""A fold's steps, with those that a table of groups needs."""

from typing import Any

import numpy as np

from numbaops._core.fold import Fold
from numbaops._cpu.compile.intrinsics import WORD, WORD_BYTES
from numbaops._cpu.simd.steps import Accesses, FoldSteps, state_bytes
from numbaops._cpu.simd.vectors import Access, Vectors

_TALLY = Access(np.dtype(np.uint16), 0)
# A tally counts a block's elements. This bit of it says that the group has a state too.
HAS_STATE = 1 << 15
# Codes are tested as many at a time as a word has bits.
SIFTED = 64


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

    def entry_size(self, builder: Any) -> Any:
        """`entry_bytes`."""
        return WORD(entry_bytes(self._fold))

    def code(self, builder: Any, address: Any) -> Any:
        """The value at `address` in the first of the extras."""
        code = Vectors(builder).load(self.accesses[self._fetched], address, WORD(0))
        return code.astype(np.int64).parts[0]

    def code_size(self, builder: Any) -> Any:
        """The bytes of a code."""
        return WORD(np.dtype(self.accesses[self._fetched].dtype).itemsize)

    def among(self, builder: Any, address: Any, low: Any, count: Any) -> Any:
        """A bit for each of `SIFTED` codes in a row that is one of the `count` from `low` on."""
        emitter, access = Vectors(builder, SIFTED), self.accesses[self._fetched]._replace(step=1)
        codes = emitter.load(access, address, self.code_size(builder)).astype(np.int64)
        places, limit = codes - emitter.spread_word(low), emitter.spread_word(count)
        return builder.bitcast((places.view(np.uint64) < limit.view(np.uint64)).parts[0], WORD)

    def open(self, builder: Any, block: Any, entry: Any) -> Any:
        """Set the block to an entry's, and give its tally."""
        emitter, (*fields, tally) = Vectors(builder), self._entry(builder, entry)
        self._block.write(builder, block, tuple(emitter.load(*place) for place in fields))
        return emitter.load(*tally).astype(np.int64).parts[0]

    def close(self, builder: Any, block: Any, entry: Any, tally: Any) -> None:
        """Keep the block and a tally in an entry."""
        emitter = Vectors(builder)
        values = *self._block.read(builder, block), emitter.spread_word(tally)
        for value, place in zip(values, self._entry(builder, entry), strict=True):
            emitter.store(value, *place)

    def _entry(self, builder: Any, address: Any) -> list[tuple[Access, Any, Any]]:
        places, offset = [], 0
        for access in (*[Access(dtype, 0) for dtype in self._block.fields], _TALLY):
            places.append((access, builder.add(address, WORD(offset)), WORD(0)))
            offset += np.dtype(access.dtype).itemsize
        return places
