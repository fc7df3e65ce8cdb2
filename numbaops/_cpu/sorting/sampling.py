"""A random sample of a source's keys."""

from collections.abc import Callable

import numpy as np

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import BLOCK, Source, index_block, prefetch_key, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# A batch of keys is a cache miss, and costs as much as this many elements in a row.
_ELEMENTS_PER_BATCH = 128
# Consecutive keys per batch. With only one, a sample would miss repeats that lie close together.
BATCH = 8
# So many batches are prefetched at once, which makes their cache misses overlap.
_TOGETHER = BLOCK // 4

Draw = Callable[[np.ndarray], np.ndarray]


def draw(source: Source, count: int) -> np.ndarray:
    """About `count` keys, as one batch from each of some equal parts of `source`."""
    return plan(source.size, count)[0](source.words)


def plan(size: int, count: int, batch: int = BATCH, seed: int | None = None) -> tuple[Draw, int]:
    """`draw`, as a function of the words of any source of this size; and how many it draws.

    Without a `seed`, each process draws from other places.
    """
    seed = hashing.SEED if seed is None else seed
    batch = min(batch, size)
    batches = max(1, min(count, size) // batch)
    bounds = split(batches, weight=_ELEMENTS_PER_BATCH)
    launch = _draw_all.planned(bounds, "i8 u8", batch, size // batches, seed)

    def run(words: np.ndarray) -> np.ndarray:
        launch(words, sample := np.empty(batches * batch, np.uint64))
        return sample

    return run, batches * batch


@Kernel
def _draw_all(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    sample: Pointer,
    batch: int,
    length: int,
    seed: Key,
) -> int:
    draw_batches(source, start, stop, sample, batch, length, seed)
    return 0


@jit.helper
def draw_batches(
    source: Pointer, start: int, stop: int, sample: Pointer, batch: int, length: int, seed: Key
) -> None:
    """Write a batch of keys from each of these parts of `source`, which have `length` keys."""
    positions, half = index_block(), np.uint64(32)
    for first in range(start, stop, _TOGETHER):
        count = min(_TOGETHER, stop - first)
        for i in range(count):
            # A random place keeps periodic input from hiding keys. No element is drawn twice.
            chance = hashing.mix(np.uint64(first + i), seed) >> half
            place = signed(chance * np.uint64(length // batch) >> half)
            positions[i] = (first + i) * length + place * batch
            prefetch_key(source, positions[i])
            prefetch_key(source, positions[i] + batch - 1)
        for i in range(count):
            read(source, positions[i], batch, advance(sample, (first + i) * batch))
