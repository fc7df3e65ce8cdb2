"""Any array, read in place as a sequence of 64-bit keys; and keys turned back into values.

Another thread may rewrite the caller's array at any time, so two passes over it need not agree.
A later pass must stay within its arrays whatever an earlier one found, and must write every
position that it returns. Where it can't, the call raises `modified()`.
"""

import functools
from collections.abc import Callable
from itertools import chain

import numpy as np

from numbaops._core import dtypes, keys, layout
from numbaops._core.plans import planner
from numbaops._cpu.compile import jit, pointer_intrinsics
from numbaops._cpu.compile.intrinsics import CACHE_LINE, call_address, data_of, prefetch
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.compile.typesystem import INT64, pointer_type
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split

# Keys are read this many at a time. That hides the cost of the call, and the processor can still
# prefetch all of the next block's cache lines at once.
BLOCK = 128
# `read` and `write` prefetch this many elements ahead, which hides latency and fits in L1.
_AHEAD = 512
# A read of fewer keys is a sample or a tail, and what follows it isn't prefetched.
_STREAMED = 16
LARGEST_KEY = (1 << 64) - 1

key_block = pointer_intrinsics.on_stack(np.uint64, BLOCK + 1)
index_block = pointer_intrinsics.on_stack(np.int64, BLOCK + 1)

# The words that describe a source. From _LOOPS on, each loop's length and stride, innermost first.
_READER, ARRAY, _DEPTH, _LOOPS = range(4)
# The dtype whose elements are read as their addresses.
_ADDRESSED = np.dtype("V1")


def modified() -> RuntimeError:
    """The error for two passes over an array that disagree."""
    return RuntimeError(
        "an input array was modified while it was being read: "
        "pass a copy if another thread or process writes to it"
    )


class Source:
    """The keys of `array`, cast to `dtype` if given, in C order. A complex value has two keys."""

    __slots__ = ("array", "size", "words")

    def __init__(self, array: np.ndarray, dtype: np.dtype | None = None) -> None:
        # `words` refers to the array by its address, so this reference keeps it alive.
        self.array, stored = array, array.dtype
        dtype = stored if dtype is None else dtype
        self.size = array.size * (2 if dtype.kind == "c" else 1)
        if array.ndim == 1:
            # Vectors come in many lengths, and a plan for each would cost more than it saves.
            reader = _reader_address(stored, dtype, _reader)
            self.words = np.array(
                (reader, id(array), 2, len(array), *array.strides, 1, 0), np.int64
            )
        else:
            self.words = describe(array.shape, array.strides, stored, dtype).copy()
            self.words[ARRAY] = id(array)


class Addresses:
    """For `read`, the address of each element of `array` in C order, in place of its key."""

    __slots__ = ("array", "words")

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.words = describe(array.shape, array.strides, _ADDRESSED, _ADDRESSED).copy()
        self.words[ARRAY] = id(array)


class Scattered:
    """The keys of a 1-d `array`, cast to `dtype`, for `read_at`. Each value has `width` of them."""

    __slots__ = ("array", "width", "words")

    def __init__(self, array: np.ndarray, dtype: np.dtype) -> None:
        self.array, self.width = array, 2 if dtype.kind == "c" else 1
        reader = _reader_address(array.dtype, dtype, _scattered_reader)
        self.words = np.array((reader, id(array), 1, array.size, *array.strides), np.int64)


@planner
def describe(
    shape: tuple[int, ...], strides: tuple[int, ...], stored: np.dtype, compared: np.dtype
) -> np.ndarray:
    """The words of a source, to be copied and given the address of an array."""
    nest = layout.loops(shape, [strides], (), range(len(shape))[::-1])
    loops = [(loop.length, *loop.strides) for loop in nest]
    # The reader has two loops of its own.
    loops += [(1, 0)] * (2 - len(loops))
    return np.array(
        (_reader_address(stored, compared, _reader), 0, len(loops), *chain(*loops)), np.int64
    )


@jit.helper
def read(source: Pointer, start: int, count: int, out: Pointer) -> None:
    """Write `count` keys from position `start` on. For complex values, both must be even."""
    call_address(source[_READER], address_of(source), start, count, address_of(out))


@jit.helper
def prefetch_key(source: Pointer, position: int) -> None:
    """Start to load the real value at `position`."""
    address, last = data_of(source[ARRAY]), _LOOPS + 2 * source[_DEPTH] - 2
    for loop in range(_LOOPS, last, 2):
        position, index = divmod(position, source[loop])
        address += index * source[loop + 1]
    prefetch(address + position * source[last + 1])


@jit.helper
def read_at(scattered: Pointer, places: Pointer, count: int, out: Pointer) -> None:
    """Write the keys of the values at `count` places."""
    reader = scattered[_READER]
    call_address(reader, address_of(scattered), address_of(places), count, address_of(out))


@jit.helper
def write(block: Pointer, count: int, out: Pointer, start: int) -> None:
    """Copy `count` numbers to a long array, whose next blocks the caller is going to write too."""
    for i in range(count):
        out[start + i] = block[i]
    # A store that misses the cache holds up every store after it, even those to the stack.
    ahead = address_of(advance(out, start + _AHEAD))
    for offset in range(0, address_of(advance(out, count)) - address_of(out), CACHE_LINE):
        prefetch(ahead + offset)


@jit.helper
def key_range(block: Pointer, count: int) -> tuple[Key, Key]:
    """The smallest and the largest of `count` keys, at least one."""
    low = high = block[0]
    for i in range(count):
        low, high = min(low, block[i]), max(high, block[i])
    return low, high


def keys_of(source: Source) -> np.ndarray:
    """All of the keys, in an array."""
    out = np.empty(source.size, np.uint64)
    # In blocks, so that no chunk starts between the two keys of a complex number.
    blocks = split(-(-source.size // BLOCK), weight=BLOCK)
    _read_all([min(block * BLOCK, source.size) for block in blocks], source.words, out)
    return out


@Kernel
def _read_all(chunk: int, start: int, stop: int, source: Pointer, out: Pointer) -> int:
    read(source, start, stop - start, advance(out, start))
    return 0


def decode(encoded: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The values of a real `dtype` that have the keys `encoded`, which may be overwritten."""
    if dtype.kind == "b":
        return encoded.astype(dtype)
    unsigned, launch = _decoding(encoded.dtype, dtype, encoded.size)
    bits = encoded if encoded.dtype == unsigned else np.empty(encoded.size, unsigned)
    launch(encoded, bits)
    return bits.view(dtype)


@planner
def _decoding(stored: np.dtype, dtype: np.dtype, size: int) -> tuple[np.dtype, Callable[..., int]]:
    unsigned, kernel = keys.key_dtype(dtype), _decoder(_plain(dtype), not dtype.isnative)
    return unsigned, kernel.planned(split(size), f"{stored} {unsigned}")


def _plain(dtype: np.dtype) -> np.dtype:
    """The native dtype whose kernels serve `dtype`. All times have the same keys."""
    return np.dtype("m8[s]") if dtype.kind in "mM" else dtypes.native(dtype)


@planner
def _reader_address(stored: np.dtype, compared: np.dtype, build: Callable[..., object]) -> int:
    words = pointer_type(np.int64)
    where = INT64 if build is _reader else words
    signature = words, where, INT64, pointer_type(np.uint64)
    recipe = _plain(stored), _plain(compared), not stored.isnative
    return jit.address(build, signature, *recipe)


@jit.helper
def _write_address(address: int, offset: int, out: Pointer) -> None:
    out[0] = address + offset


def _reader(stored: np.dtype, compared: np.dtype, swapped: bool) -> Callable[..., int]:
    encode = (
        _write_address
        if stored == _ADDRESSED
        else pointer_intrinsics.encoder(stored, compared, swapped)
    )
    itemsize, width = stored.itemsize, 2 if compared.kind == "c" else 1

    def reader(source: Pointer, start: int, count: int, out: Pointer) -> int:
        length, stride = source[_LOOPS], source[_LOOPS + 1]
        position, left = start // width, count // width
        while left:
            run, column = divmod(position, length)
            rest, row = divmod(run, source[_LOOPS + 2])
            address = data_of(source[ARRAY]) + row * source[_LOOPS + 3]
            for loop in range(2, source[_DEPTH]):
                rest, index = divmod(rest, source[_LOOPS + 2 * loop])
                address += index * source[_LOOPS + 2 * loop + 1]
            # The second loop advances without those divisions, which matters if runs are short.
            while left and row < source[_LOOPS + 2]:
                steps = min(left, length - column)
                if stride == itemsize:
                    for i in range(steps):
                        encode(address, (column + i) * itemsize, advance(out, i * width))
                    # The processor's own prefetching stops while the caller works on these keys.
                    ahead = address + (column + _AHEAD) * itemsize
                    for offset in range(0, steps * itemsize * (count >= _STREAMED), CACHE_LINE):
                        prefetch(ahead + offset)
                else:
                    for i in range(steps):
                        encode(address, (column + i) * stride, advance(out, i * width))
                out = advance(out, steps * width)
                position, left = position + steps, left - steps
                address, row, column = address + source[_LOOPS + 3], row + 1, 0
        return 0

    return reader


def _scattered_reader(stored: np.dtype, compared: np.dtype, swapped: bool) -> Callable[..., int]:
    encode = pointer_intrinsics.encoder(stored, compared, swapped)
    width = 2 if compared.kind == "c" else 1

    def reader(source: Pointer, places: Pointer, count: int, out: Pointer) -> int:
        address, stride = data_of(source[ARRAY]), source[_LOOPS + 1]
        # Prefetching first makes the cache misses overlap.
        for i in range(count):
            prefetch(address + places[i] * stride)
        for i in range(count):
            encode(address, pointer_intrinsics.fetch(places, i) * stride, advance(out, i * width))
        return 0

    return reader


@functools.cache
def _decoder(dtype: np.dtype, swapped: bool) -> Kernel:
    to_bits = pointer_intrinsics.decoder(dtype, swapped)

    def decode_chunk(chunk: int, start: int, stop: int, encoded: Pointer, out: Pointer) -> int:
        # The copy through a block lets the compiler vectorise, although `out` may be `encoded`.
        block = key_block()
        for at in range(start, stop, BLOCK):
            count = min(BLOCK, stop - at)
            for i in range(count):
                block[i] = to_bits(encoded[at + i])
            for i in range(count):
                out[at + i] = block[i]
        return 0

    return Kernel(decode_chunk, dtype, swapped)
