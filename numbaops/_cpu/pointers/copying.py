"""Copies between picked places of a large array, and consecutive places of a compact one.

Elements are copied as bytes, so dtype, byte order and alignment don't matter. Axes that are
contiguous in both arrays merge into *items*, each of which is one copy.
"""

import functools
from collections.abc import Container
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from numbaops._cpu.compile import intrinsics
from numbaops._cpu.compile.intrinsics import BYTE, WORD, Intrinsic
from numbaops._cpu.compile.pointer_intrinsics import fetch
from numbaops._cpu.pointers.key_source import BLOCK, Addresses, index_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# Items of these sizes get a kernel of their own. Others are rare, or repay a call of `memcpy`.
_INLINED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# An inner loop over fewer items than this costs more than it gains by writing in order.
_SHORT_LOOP = 8
# Items that lie a multiple of this apart evict each other from the cache, as in a stack of images.
_ALIASING_BYTES = 1 << 12
# Kernels take no negative scalars, so strides are passed modulo this.
WORD_RANGE = 1 << 64


class Slab(NamedTuple):
    """What one pick selects: the first byte of each of its items, in both arrays."""

    large: np.ndarray
    compact: np.ndarray
    item_bytes: int


def first_along(array: np.ndarray, axes: Container[int]) -> np.ndarray:
    """The view at index zero of each of `axes`."""
    key: list[int | slice | EllipsisType] = [
        0 if axis in axes else slice(None) for axis in range(array.ndim)
    ]
    key.append(...)
    return array[tuple(key)]


def slab_of(large: np.ndarray, compact: np.ndarray) -> Slab:
    """The items of two views of one shape, in the memory order of `compact`."""
    order = sorted(
        range(large.ndim), key=lambda k: (-abs(compact.strides[k]), -abs(large.strides[k]))
    )
    large, compact = large.transpose(order).squeeze(), compact.transpose(order).squeeze()
    item_bytes = large.itemsize
    while large.ndim and large.strides[-1] == compact.strides[-1] == item_bytes:
        item_bytes *= large.shape[-1]
        large, compact = large[..., 0], compact[..., 0]
    return Slab(large, compact, item_bytes)


def by_positions(
    positions: np.ndarray,
    length: int,
    stride: int,
    slab: Slab,
    step: int,
    stores: bool,
    origin: int = 0,
) -> bool:
    """Copy a slab from, or if it `stores` to, `origin` bytes plus each position times `stride`.

    The compact slabs lie `step` bytes apart. Return whether all the positions were valid indices
    for an axis of `length`.
    """
    large, compact, items = Addresses(slab.large), Addresses(slab.compact), slab.large.size
    tiles = -(-positions.size // BLOCK) * -(-items // BLOCK)
    tile_bytes = min(positions.size, BLOCK) * min(items, BLOCK) * slab.item_bytes
    bounds = split(tiles, weight=-(-tile_bytes // slab.large.itemsize))
    picks_inside = _has_picks_inside(slab, positions.size, stride, step, stores)
    offsets = [bytes_ % WORD_RANGE for bytes_ in (origin, stride, step)]
    sizes = length, positions.size, items, slab.item_bytes
    kernel = _tile_kernel(inlined_bytes(slab), stores)
    return not kernel(bounds, positions, large.words, compact.words, *offsets, *sizes, picks_inside)


def _has_picks_inside(slab: Slab, picks: int, stride: int, step: int, stores: bool) -> bool:
    """Whether a tile's inner loop is over its picks. That loop should write neighbouring bytes."""
    if slab.large.size < _SHORT_LOOP or picks < _SHORT_LOOP:
        return slab.large.size < _SHORT_LOOP
    if not slab.large.strides[-1] % _ALIASING_BYTES and step % _ALIASING_BYTES:
        return True
    written, between_picks = (slab.large, stride) if stores else (slab.compact, step)
    return 0 < abs(between_picks) < abs(written.strides[-1])


def inlined_bytes(slab: Slab) -> int:
    """The size of item for which its kernel is made, or 0 for any."""
    return slab.item_bytes if slab.item_bytes in _INLINED else 0


def copier(inlined: int, stores: bool) -> Intrinsic:
    """An intrinsic `(large, compact, size)` that copies `inlined` bytes, or else `size`."""

    def emit(builder: ir.IRBuilder, large: ir.Value, compact: ir.Value, size: ir.Value) -> None:
        ends = (large, compact) if stores else (compact, large)
        target, source = [intrinsics.pointer(builder, end, BYTE) for end in ends]
        operands = target, source, WORD(inlined) if inlined else size, ir.IntType(1)(0)
        intrinsics.call(builder, "llvm.memcpy.p0.p0.i64", ir.VoidType(), *operands)

    return intrinsics.on_words(emit)


@functools.cache
def _tile_kernel(inlined: int, stores: bool) -> Kernel:
    copy = copier(inlined, stores)

    def copy_tiles(
        chunk: int,
        start: int,
        stop: int,
        positions: Pointer,
        large: Pointer,
        compact: Pointer,
        origin: Key,
        stride: Key,
        step: Key,
        length: int,
        picks: int,
        items: int,
        item_bytes: int,
        picks_inside: int,
    ) -> int:
        """A tile is a block of picks by a block of items, so that transposing stays in cache."""
        shifts, in_large, in_compact = index_block(), index_block(), index_block()
        held = -1
        for tile in range(start, stop):
            row, column = divmod(tile, (picks + BLOCK - 1) // BLOCK)
            height, width = min(BLOCK, items - row * BLOCK), min(BLOCK, picks - column * BLOCK)
            if row != held:
                read(large, row * BLOCK, height, in_large)
                read(compact, row * BLOCK, height, in_compact)
                held = row
            outside = 0
            for k in range(width):
                index = signed(positions[column * BLOCK + k])
                position = index + (length & index >> 63)
                outside += signed(np.uint64(position) >= np.uint64(length))
                shifts[k] = signed(origin) + position * signed(stride)
            if outside:
                return 1
            first = column * BLOCK * signed(step)
            if picks_inside:
                for i in range(height):
                    one, other = in_large[i], in_compact[i] + first
                    for k in range(width):
                        copy(one + fetch(shifts, k), other + k * signed(step), item_bytes)
            else:
                for k in range(width):
                    one, other = shifts[k], first + k * signed(step)
                    for i in range(height):
                        copy(one + fetch(in_large, i), other + fetch(in_compact, i), item_bytes)
        return 0

    return Kernel(copy_tiles, inlined, stores)
