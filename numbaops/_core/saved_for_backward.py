"""Copies of the NumPy arrays that a backward pass will read, which the caller may change first."""

import math
import mmap
import weakref
from collections.abc import Hashable

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from numbaops._core.types import Argument

# Up to this size, a new copy costs less than looking for an earlier one.
_SMALL_BYTES = 1 << 12
# Memory is compared by this many words, so that the temporary stays in the cache.
_COMPARED_WORDS = 1 << 16

# The copies that some record still holds, by the address and layout of the original. An array that
# a loop uses a thousand times is thus kept once.
_copies: weakref.WeakValueDictionary[Hashable, np.ndarray] = weakref.WeakValueDictionary()


def of(value: Argument) -> Argument:
    """`value`, with each NumPy array in it replaced by one that the caller can't change.

    Arrays are found within plain tuples, lists and dicts. Anything else is left as it is.
    """
    if type(value) is np.ndarray:
        return _of_array(value)
    if type(value) in (tuple, list):
        return type(value)(map(of, value))
    if type(value) is dict:
        return {name: of(item) for name, item in value.items()}
    return value


def _of_array(array: np.ndarray) -> np.ndarray:
    if array.nbytes <= _SMALL_BYTES or array.dtype.hasobject:
        return array.copy("K")
    if is_read_only(array):
        return array
    key, source = (array.ctypes.data, array.shape, array.strides, array.dtype), array
    if not array.flags.forc:
        low, high = byte_bounds(array)
        # A view with gaps is packed. Any other keeps its strides, so a broadcast one stays small.
        source = array.copy("K") if high - low > array.nbytes else array
    memory, offset = _memory_of(source)
    kept = _copies.get(key)
    if kept is None or not _are_equal(kept, memory):
        kept = _copies[key] = memory.copy()
    return np.ndarray(source.shape, source.dtype, kept, offset, source.strides)


def is_read_only(array: np.ndarray) -> bool:
    """Whether neither `array` nor what owns its memory can be written."""
    owner: object = array
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if isinstance(owner, mmap.mmap):
        return memoryview(owner).readonly
    return owner is None or isinstance(owner, bytes)


def _memory_of(array: np.ndarray) -> tuple[np.ndarray, int]:
    """The memory that `array` spans as unsigned words, and the offset of its first element."""
    if array.flags.forc:
        return array.ravel("K").view(f"u{math.gcd(array.nbytes, 8)}"), 0
    low, high = byte_bounds(array)
    lowest = array[tuple(slice(-1, None) if step < 0 else slice(1) for step in array.strides)]
    raw = as_strided(lowest.reshape(1).view(np.uint8), (high - low,), (1,))
    return raw.view(f"u{math.gcd(high - low, 8)}"), array.ctypes.data - low


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    pieces = (slice(at, at + _COMPARED_WORDS) for at in range(0, first.size, _COMPARED_WORDS))
    return all(np.array_equal(first[piece], second[piece]) for piece in pieces)
