"""`numbaops._cuda.compile.instructions` on NumPy arrays, with an element per thread."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import memory
from .memory import WARP
from .threads import batch, only


def as_values(given: Any) -> Any:
    """Python's numbers, in tuples of any depth, as the NumPy scalars that a kernel would have."""
    if isinstance(given, tuple):
        return tuple(map(as_values, given))
    return np.array(given)[()] if isinstance(given, int) else given


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*as_values(arguments))


def constant(value: Any) -> Any:
    return value


def divide(numerator: Any, denominator: Any) -> tuple[Any, Any]:
    quotient = numerator // denominator
    return quotient, numerator - quotient * denominator


def from_words(words: Sequence[Any], dtype: np.dtype, count: int = 1) -> tuple[Any, ...]:
    return tuple(np.stack(np.broadcast_arrays(*words), -1).view(dtype).T[:count])


def load(address: Any, dtype: np.dtype, count: int = 1, shared: Any = None) -> tuple[Any, ...]:
    found = memory.cells(address, dtype, count, shared)
    return tuple(memory.for_all(array[places]) for array, places in found)


def store(address: Any, values: Sequence[Any], guard: Any = None, shared: Any = None) -> None:
    with only(True if guard is None else guard) as some:
        found = memory.cells(address, values[0].dtype, len(values), shared) if some else []
        for (array, places), value in zip(found, values, strict=False):
            array[places] = memory.of_active(value)


def add_to(address: Any, amount: Any) -> None:
    before = memory.counts["bytes"]
    np.add.at(*memory.cells(address, np.dtype(np.int64), 1, None)[0], memory.of_active(amount))
    # Each thread reads and writes, even if its neighbour names the same address.
    memory.counts["bytes"] = before + 16 * memory.of_active(amount).size


def shuffle(values: Sequence[Any], lane: Any) -> tuple[Any, ...]:
    sources = (np.arange(batch.thread.size) & -WARP) + (lane & (WARP - 1))
    return tuple(value[sources] if np.ndim(value) else value for value in values)


def ballot(vote: Any) -> np.ndarray:
    votes = np.packbits(np.broadcast_to(vote, batch.thread.shape), bitorder="little")
    return votes.view("<u4").repeat(WARP)


def peers(value: Any, bits: int) -> Any:
    mask = np.uint32(0xFFFF_FFFF)
    for bit in range(bits):
        is_set = value & (1 << bit) != 0
        mask = mask & (ballot(is_set) ^ (is_set.astype(np.uint32) - np.uint32(1)))
    return mask


def count_bits(mask: Any) -> Any:
    return np.bitwise_count(mask).astype(np.int32)


def sync_warp() -> None:
    """Threads in lockstep never need to wait."""
