"""A mask packed into bits, and the positions of its hits.

Only one pass reads the caller's mask, so later passes agree with its count even if another thread
changes it. They step from one set bit to the next, and so branch per word and not per element.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir

from numbaops._core.dtypes import BOOL
from numbaops._cpu.compile import intrinsics
from numbaops._cpu.compile.intrinsics import BYTE, WORD, data_of
from numbaops._cpu.compile.pointer_intrinsics import advance, count_bits, fetch, lowest_bit
from numbaops._cpu.pointers.key_source import ARRAY, Source, index_block, key_block, read
from numbaops._cpu.pointers.launch import Bounds, Kernel, Pointer, running_total, signed, split

WORD_BITS = 64


class Bitmap(NamedTuple):
    """A bit per element in C order, in chunks of whole words."""

    words: np.ndarray
    bounds: Bounds
    # Per chunk, how many hits come before it; and then their total.
    offsets: np.ndarray

    @property
    def hits(self) -> int:
        """How many bits are set."""
        return self.offsets.item(-1)


def pack(mask: np.ndarray, weight: int = 1) -> Bitmap:
    """The elements of `mask` that aren't zero. In later passes each costs `weight` elements."""
    words = np.empty(-(-mask.size // WORD_BITS), np.int64)
    bounds = split(words.size, weight=WORD_BITS * weight)
    counts, source = np.empty(len(bounds) - 1, np.int64), Source(mask, BOOL)
    is_dense = mask.itemsize == 1 and mask.flags.c_contiguous
    _pack(bounds, source.words, words, counts, mask.size, is_dense)
    return Bitmap(words, bounds, running_total(counts))


def write_coordinates(bitmap: Bitmap, shape: tuple[int, ...], out: np.ndarray) -> None:
    """Write each hit's place in an array of `shape` as a row of `out`, which is C or F ordered."""
    steps = [stride // out.itemsize for stride in out.strides]
    lengths = np.array(shape, np.int64)
    _list_hits(bitmap.bounds, bitmap.words, bitmap.offsets, lengths, out, len(shape), *steps)


def _emit_nonzero_bytes(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    vector = ir.VectorType(BYTE, WORD_BITS)
    loaded = builder.load(intrinsics.pointer(builder, address, vector), align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", loaded, vector(None)), WORD)


_nonzero_bytes = intrinsics.on_words(_emit_nonzero_bytes)


@Kernel
def _pack(
    chunk: int,
    start: int,
    stop: int,
    mask: Pointer,
    words: Pointer,
    counts: Pointer,
    size: int,
    is_dense: int,
) -> int:
    block, hits, address = key_block(), 0, data_of(mask[ARRAY])
    for word in range(start, stop):
        at, bits = word * WORD_BITS, 0
        count = min(WORD_BITS, size - at)
        if is_dense and count == WORD_BITS:
            bits = _nonzero_bytes(address + at)
        else:
            read(mask, at, count, block)
            for i in range(count):
                bits |= signed(block[i]) << i
        words[word] = bits
        hits += count_bits(bits)
    counts[chunk] = hits
    return 0


@Kernel
def _list_hits(
    chunk: int,
    start: int,
    stop: int,
    words: Pointer,
    offsets: Pointer,
    shape: Pointer,
    out: Pointer,
    ndim: int,
    hit_step: int,
    axis_step: int,
) -> int:
    # The coordinates of the current row are kept, so that only a new row takes divisions.
    row, last, length = index_block(), ndim - 1, shape[ndim - 1]
    row_start, hit = -length, advance(out, offsets[chunk] * hit_step)
    for word in range(start, stop):
        bits, at = words[word], word * WORD_BITS
        if bits == -1 and not last:
            for i in range(WORD_BITS):
                hit[i] = at + i
            hit, bits = advance(hit, WORD_BITS), 0
        while bits and not last:
            hit[0] = at + lowest_bit(bits)
            hit, bits = advance(hit, 1), bits & bits - 1
        while bits:
            position = at + lowest_bit(bits)
            if position - row_start >= length:
                rest = position // length
                row_start = rest * length
                for axis in range(1, last):
                    rest, row[last - axis] = divmod(rest, shape[last - axis])
                row[0] = rest
            for axis in range(last):
                hit[axis * axis_step] = fetch(row, axis)
            hit[last * axis_step] = position - row_start
            hit, bits = advance(hit, hit_step), bits & bits - 1
    return 0
