"""Strings of a fixed width, read in place a word at a time.

NumPy pads them with zeros, and zero words change nothing here, so two widths can be compared.
"""

import hashlib
import os
from collections.abc import Iterator

import numpy as np
from llvmlite import ir

from numbaops._cpu.compile import intrinsics, jit
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, WORD_BYTES, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of
from numbaops._cpu.compile.typesystem import UINT64
from numbaops._cpu.pointers.key_source import (
    BLOCK,
    Addresses,
    index_block,
    key_block,
    modified,
    read,
    write,
)
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# Among a billion distinct strings, two share a fingerprint under one seed in 40.
_ATTEMPTS = 16
# So much of a string is prefetched. After that, the processor's own prefetcher takes over.
_PREFETCHED_BYTES = 2 * CACHE_LINE


def seeds() -> Iterator[bytes]:
    """Seeds to try, until no two strings that differ share a fingerprint."""
    for _ in range(_ATTEMPTS):
        yield os.urandom(16)
    raise modified()


def fingerprints(strings: np.ndarray, seed: bytes) -> np.ndarray:
    """A hash of each string, in C order."""
    source, hashes = Addresses(strings), np.empty(strings.size, np.uint64)
    weights = _weights(seed, _words(strings))
    bounds = split(strings.size, weight=weights.size)
    _fingerprint(bounds, source.words, weights, hashes, strings.itemsize)
    return hashes


def confirm(strings: np.ndarray, table: np.ndarray, places: np.ndarray) -> bool:
    """Whether each string is at its place in a dense `table`. Where it isn't, write -1.

    A place that is -1 already is skipped. Both arrays of strings have one byte order.
    """
    source, entries = Addresses(strings), table.view(np.uint8)
    bounds = split(strings.size, weight=_words(strings))
    return not _confirm(bounds, source.words, entries, places, strings.itemsize, table.itemsize)


def changes(strings: np.ndarray) -> np.ndarray:
    """In C order, 1 for the first string and for each that differs from the one before, else 0."""
    source, marks = Addresses(strings), np.ones(strings.size, np.uint8)
    bounds = split(strings.size - 1, weight=_words(strings))
    _mark_changes(bounds, source.words, marks, strings.itemsize)
    return marks


def as_numbers(strings: np.ndarray) -> np.ndarray:
    """A view with one more axis, whose rows of integers order and compare as the strings do."""
    if strings.dtype.kind == "U":
        return strings[..., None].view(f"{strings.dtype.byteorder}u4")
    return strings[..., None].view(f">u{np.gcd(strings.itemsize, WORD_BYTES)}")


def _words(strings: np.ndarray) -> int:
    return -(-strings.itemsize // WORD_BYTES)


def _weights(seed: bytes, count: int) -> np.ndarray:
    """Random words, of which the first are the same for any `count`."""
    return np.frombuffer(hashlib.shake_128(seed).digest(count * WORD_BYTES), np.uint64)


def _unaligned(kind: ir.IntType) -> intrinsics.Intrinsic:
    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        return builder.zext(builder.load(intrinsics.pointer(builder, address, kind), align=1), WORD)

    return intrinsics.operation(UINT64, emit)


def _emit_folded_product(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), WORD)


load_byte, load_half, load_word = (_unaligned(ir.IntType(bits)) for bits in (8, 32, 64))
# With only the low half of a product, changes to the high bits of two words would often cancel.
folded_product = intrinsics.operation(UINT64, _emit_folded_product)


@jit.helper
def word_at(address: int, offset: int, width: int) -> Key:
    """Eight bytes of a string, from `offset` on. Those past its `width` are zero, unread."""
    left, word = width - offset, np.uint64(0)
    if left >= WORD_BYTES:
        word = load_word(address + offset)
    elif left > 0 and width >= WORD_BYTES:
        word = load_word(address + width - WORD_BYTES) >> np.uint64(8 * (WORD_BYTES - left))
    elif left >= 4:
        high = load_half(address + width - 4) << np.uint64(8 * (left - 4))
        word = load_half(address + offset) | high
    else:
        for i in range(left):
            word |= load_byte(address + offset + i) << np.uint64(8 * i)
    return word


@jit.helper
def _differ(one: int, width: int, other: int, other_width: int) -> bool:
    difference, shared = np.uint64(0), min(width, other_width) >> 3
    for k in range(shared):
        difference |= load_word(one + k * WORD_BYTES) ^ load_word(other + k * WORD_BYTES)
    for offset in range(shared * WORD_BYTES, max(width, other_width), WORD_BYTES):
        difference |= word_at(one, offset, width) ^ word_at(other, offset, other_width)
    return difference != np.uint64(0)


@Kernel
def _fingerprint(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    weights: Pointer,
    hashes: Pointer,
    width: int,
) -> int:
    block, last = key_block(), (width - 1) >> 3
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count, block)
        for i in range(count):
            address = signed(block[i])
            total = folded_product(word_at(address, last * WORD_BYTES, width), weights[last])
            for k in range(last):
                total += folded_product(load_word(address + k * WORD_BYTES), weights[k])
            block[i] = total
        write(block, count, hashes, at)
    return 0


@Kernel
def _confirm(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    table: Pointer,
    places: Pointer,
    width: int,
    table_width: int,
) -> int:
    block, placed, failures = key_block(), index_block(), 0
    reach = min(table_width, _PREFETCHED_BYTES) - 1
    for at in range(start, stop, BLOCK):
        count, found = min(BLOCK, stop - at), 0
        read(source, at, count, block)
        for i in range(count):
            entry = address_of(table) + max(places[at + i], 0) * table_width
            prefetch(entry)
            prefetch(entry + reach)
            placed[found] = i
            found += places[at + i] >= 0
        for n in range(found):
            i = placed[n]
            entry = address_of(table) + places[at + i] * table_width
            if _differ(signed(block[i]), width, entry, table_width):
                places[at + i], failures = -1, 1
    return failures


@Kernel
def _mark_changes(
    chunk: int, start: int, stop: int, source: Pointer, marks: Pointer, width: int
) -> int:
    block = key_block()
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        read(source, at, count + 1, block)
        for i in range(count):
            marks[at + i + 1] = _differ(signed(block[i]), width, signed(block[i + 1]), width)
    return 0
