"""Copies between the hits of a bitmap in a large array, and consecutive places of a compact one."""

import functools

import numpy as np

from numbaops._cpu.compile.intrinsics import data_of
from numbaops._cpu.compile.pointer_intrinsics import lowest_bit
from numbaops._cpu.indexing.bitmap import WORD_BITS, Bitmap
from numbaops._cpu.pointers.copying import WORD_RANGE, Slab, copier, inlined_bytes
from numbaops._cpu.pointers.key_source import ARRAY, Addresses, index_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed


def by_bitmap(
    bitmap: Bitmap, places: np.ndarray, stride: int | None, slab: Slab, step: int, stores: bool
) -> None:
    """Copy a slab of one item from each hit among `places` or, if it `stores`, to each hit.

    The places lie `stride` bytes apart, unless that is None. The compact items lie `step` apart.
    """
    large, compact = Addresses(places), Addresses(slab.compact)
    arrays = bitmap.words, bitmap.offsets, large.words, compact.words
    strides = (stride or 0) % WORD_RANGE, step % WORD_RANGE
    kernel = _bitmap_kernel(inlined_bytes(slab), stores)
    kernel(bitmap.bounds, *arrays, *strides, stride is None, places.size, slab.item_bytes)


@functools.cache
def _bitmap_kernel(inlined: int, stores: bool) -> Kernel:
    copy, copy_word = copier(inlined, stores), copier(WORD_BITS * inlined, stores)

    def copy_hits(
        chunk: int,
        start: int,
        stop: int,
        words: Pointer,
        offsets: Pointer,
        large: Pointer,
        compact: Pointer,
        stride: Key,
        step: Key,
        is_irregular: int,
        size: int,
        item_bytes: int,
    ) -> int:
        addresses, base = index_block(), data_of(large[ARRAY])
        cursor = data_of(compact[ARRAY]) + offsets[chunk] * signed(step)
        for word in range(start, stop):
            bits, at = words[word], word * WORD_BITS
            if is_irregular and bits:
                read(large, at, min(WORD_BITS, size - at), addresses)
                while bits:
                    copy(addresses[lowest_bit(bits)], cursor, item_bytes)
                    cursor, bits = cursor + signed(step), bits & bits - 1
            first = base + at * signed(stride)
            if bits == -1 and signed(stride) == item_bytes and signed(step) == item_bytes:
                copy_word(first, cursor, WORD_BITS * item_bytes)
                cursor, bits = cursor + WORD_BITS * item_bytes, 0
            while bits:
                copy(first + lowest_bit(bits) * signed(stride), cursor, item_bytes)
                cursor, bits = cursor + signed(step), bits & bits - 1
        return 0

    return Kernel(copy_hits, inlined, stores)
