"""Strings of any length, read in place from Arrow's buffers. No byte outside a string is read.

A *span* is the address and the length of a string. A null has the length `NULL`.
"""

import numpy as np

from numbaops._core.arrow_strings import (
    BUFFERS,
    END,
    FIELDS,
    LARGE_OFFSETS,
    LAYOUT,
    OFFSETS,
    SHIFT,
    VALIDITY,
    VIEWS,
    WIDTH,
    ArrowStrings,
)
from numbaops._cpu.compile import intrinsics, jit
from numbaops._cpu.compile.intrinsics import WORD_BYTES, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.compile.typesystem import UINT64
from numbaops._cpu.pointers.key_source import BLOCK, index_block, key_block, write
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, running_total, signed, split
from numbaops._cpu.pointers.strings import folded_product, load_byte, load_half, load_word, word_at

NULL = -1
# A view takes this many bytes, and itself holds a string of up to so many.
_VIEW_BYTES, _INLINE_BYTES = 16, 12
# A string is taken to cost as much as this many numbers, when work is split between threads.
_WEIGHT = 4
# Up to this many strings stay in cache, where prefetching them would only cost time.
_CACHED_SPANS = 1 << 13
# Scattered strings are prefetched this many places ahead, which hides the latency of memory.
_AHEAD = 16

_byte_swapped = intrinsics.operation(UINT64, lambda builder, word: builder.bswap(word))


def fingerprints(strings: ArrowStrings, seed: bytes) -> np.ndarray:
    """A hash of each string. All nulls have the same one."""
    hashes, factors = np.empty(strings.size, np.uint64), np.frombuffer(seed, np.uint64) | 1
    bounds = split(strings.size, weight=_WEIGHT)
    _fingerprint(bounds, strings.chunks, hashes, len(strings.chunks), *factors.tolist())
    return hashes


def spans_at(strings: ArrowStrings, rows: np.ndarray) -> np.ndarray:
    """The spans of these rows, as an array of pairs."""
    spans = np.empty((rows.size, 2), np.int64)
    _find_spans(split(rows.size, weight=_WEIGHT), strings.chunks, rows, spans, len(strings.chunks))
    return spans


def packed(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the strings with a zero byte after each, and their spans in that copy."""
    starts = running_total(np.maximum(spans[:, 1], 0) + 1)
    data = np.empty(starts[-1], np.uint8)
    _copy(split(len(spans), weight=_WEIGHT), spans, starts, data)
    return data, np.stack([starts[:-1] + data.ctypes.data, spans[:, 1]], axis=1)


def joined(strings: ArrowStrings, rows: np.ndarray) -> tuple[bytes, np.ndarray]:
    """The strings of these rows with a zero byte after each, and their lengths."""
    data, spans = packed(spans_at(strings, rows))
    return data.tobytes(), spans[:, 1]


def confirm(strings: ArrowStrings, spans: np.ndarray, places: np.ndarray) -> bool:
    """Whether each string equals the span at its place. Where it doesn't, write -1.

    A place that is -1 already is skipped. There must be at least one span.
    """
    bounds, is_far = split(strings.size, weight=_WEIGHT), len(spans) > _CACHED_SPANS
    return not _confirm(bounds, strings.chunks, spans, places, len(strings.chunks), is_far)


def sort_keys(spans: np.ndarray, offset: int, words: int) -> np.ndarray:
    """Rows of integers that order the strings by so many words from the byte `offset` on.

    The last column is the length up to there, since padding can't be told from zero bytes.
    """
    table = np.empty((len(spans), words + 1), np.uint64)
    _write_sort_keys(split(len(spans), weight=words + 1), spans, table, offset, words)
    return table


@jit.helper
def _chunk_of(chunks: Pointer, total: int, row: int) -> Pointer:
    low, high = 0, total - 1
    while low < high:
        middle = (low + high) >> 1
        if chunks[middle * FIELDS + END] <= row:
            low = middle + 1
        else:
            high = middle
    return advance(chunks, low * FIELDS)


@jit.helper
def _is_null(chunk: Pointer, slot: int) -> bool:
    bits = 255
    if chunk[VALIDITY]:
        bits = signed(load_byte(chunk[VALIDITY] + (slot >> 3)))
    return (bits >> (slot & 7)) & 1 == 0


@jit.helper
def _buffer(chunk: Pointer, number: int) -> int:
    return signed(load_word(chunk[BUFFERS] + number * WORD_BYTES))


@jit.helper
def _read(chunk: Pointer, row: int, most: int, addresses: Pointer, lengths: Pointer) -> int:
    """Write the spans of `most` rows, or of fewer if the chunk ends. Return their number."""
    count, first, items = min(most, chunk[END] - row), row + chunk[SHIFT], _buffer(chunk, 1)
    if chunk[LAYOUT] == OFFSETS:
        data = _buffer(chunk, 2)
        for i in range(count):
            low = signed(load_half(items + 4 * (first + i)))
            addresses[i] = data + low
            lengths[i] = signed(load_half(items + 4 * (first + i + 1))) - low
    elif chunk[LAYOUT] == LARGE_OFFSETS:
        data = _buffer(chunk, 2)
        for i in range(count):
            low = signed(load_word(items + 8 * (first + i)))
            addresses[i] = data + low
            lengths[i] = signed(load_word(items + 8 * (first + i + 1))) - low
    elif chunk[LAYOUT] == VIEWS:
        for i in range(count):
            view = items + _VIEW_BYTES * (first + i)
            addresses[i], lengths[i] = view + 4, signed(load_half(view))
            # The view of a null may hold anything.
            if lengths[i] > _INLINE_BYTES and not _is_null(chunk, first + i):
                buffer = _buffer(chunk, 2 + signed(load_half(view + 8)))
                addresses[i] = buffer + signed(load_half(view + 12))
                prefetch(addresses[i])
    else:
        for i in range(count):
            addresses[i], lengths[i] = items + chunk[WIDTH] * (first + i), chunk[WIDTH]
    for i in range(count if chunk[VALIDITY] else 0):
        lengths[i] = NULL if _is_null(chunk, first + i) else lengths[i]
    return count


@jit.helper
def _last_word(address: int, length: int) -> Key:
    """The last eight bytes, or all of a shorter string. They may overlap the word before them."""
    if length >= WORD_BYTES:
        return load_word(address + length - WORD_BYTES)
    return word_at(address, 0, length)


@Kernel
def _fingerprint(
    task: int,
    start: int,
    stop: int,
    chunks: Pointer,
    hashes: Pointer,
    total: int,
    length_factor: Key,
    factor: Key,
) -> int:
    addresses, lengths, block = index_block(), index_block(), key_block()
    while start < stop:
        chunk = _chunk_of(chunks, total, start)
        count = _read(chunk, start, min(BLOCK, stop - start), addresses, lengths)
        for i in range(count):
            address, length = addresses[i], lengths[i]
            state = np.uint64(length + 2) * length_factor
            for k in range((length - 1) >> 3):
                state = folded_product(state ^ load_word(address + k * WORD_BYTES), factor)
            block[i] = folded_product(state ^ _last_word(address, length), factor)
        write(block, count, hashes, start)
        start += count
    return 0


@Kernel
def _find_spans(
    task: int, start: int, stop: int, chunks: Pointer, rows: Pointer, spans: Pointer, total: int
) -> int:
    for i in range(start, stop):
        span = advance(spans, 2 * i)
        _read(_chunk_of(chunks, total, rows[i]), rows[i], 1, span, advance(span, 1))
    return 0


@Kernel
def _copy(task: int, start: int, stop: int, spans: Pointer, starts: Pointer, data: Pointer) -> int:
    for i in range(start, stop):
        prefetch(spans[2 * min(i + _AHEAD, stop - 1)])
        address, length, copy = spans[2 * i], max(spans[2 * i + 1], 0), advance(data, starts[i])
        for k in range(length):
            copy[k] = load_byte(address + k)
        copy[length] = 0
    return 0


@jit.helper
def _differ(one: int, other: int, length: int) -> bool:
    difference = _last_word(one, length) ^ _last_word(other, length)
    offset = 0
    while offset + WORD_BYTES < length and difference == np.uint64(0):
        difference = load_word(one + offset) ^ load_word(other + offset)
        offset += WORD_BYTES
    return difference != np.uint64(0)


@Kernel
def _confirm(
    task: int,
    start: int,
    stop: int,
    chunks: Pointer,
    spans: Pointer,
    all_places: Pointer,
    total: int,
    is_far: int,
) -> int:
    addresses, lengths, failures = index_block(), index_block(), 0
    while start < stop:
        chunk, places = _chunk_of(chunks, total, start), advance(all_places, start)
        count = _read(chunk, start, min(BLOCK, stop - start), addresses, lengths)
        if is_far:
            for i in range(count):
                prefetch(address_of(advance(spans, 2 * max(signed(places[i]), 0))))
            for i in range(count):
                prefetch(spans[2 * max(signed(places[i]), 0)])
        for i in range(count):
            if places[i] >= 0:
                span = advance(spans, 2 * signed(places[i]))
                if lengths[i] != span[1] or _differ(addresses[i], span[0], lengths[i]):
                    places[i], failures = -1, 1
        start += count
    return failures


@Kernel
def _write_sort_keys(
    task: int, start: int, stop: int, spans: Pointer, table: Pointer, offset: int, words: int
) -> int:
    for i in range(start, stop):
        address, length, row = spans[2 * i], spans[2 * i + 1], advance(table, i * (words + 1))
        for k in range(words):
            row[k] = _byte_swapped(word_at(address, offset + k * WORD_BYTES, length))
        row[words] = np.uint64(min(length, offset + words * WORD_BYTES) - NULL)
    return 0
