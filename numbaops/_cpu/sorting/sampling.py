"""A random sample of a source's keys."""

import numpy as np

from numbaops._cpu.compile.pointer_intrinsics import advance
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import Source, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split

# A batch of keys is a cache miss, and costs as much as this many elements in a row.
_ELEMENTS_PER_BATCH = 128
# Consecutive keys per batch. With only one, a sample would miss repeats that lie close together.
BATCH = 8


def draw(source: Source, count: int, batch: int = BATCH) -> np.ndarray:
    """About `count` keys, as one batch from each of some equal parts of `source`."""
    batch = min(batch, source.size)
    batches = max(1, min(count, source.size) // batch)
    sample = np.empty(batches * batch, np.uint64)
    bounds = split(batches, weight=_ELEMENTS_PER_BATCH)
    _draw(bounds, source.words, sample, batch, source.size // batches, hashing.SEED)
    return sample


@Kernel
def _draw(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    sample: Pointer,
    batch: int,
    length: int,
    seed: Key,
) -> int:
    for i in range(start, stop):
        # A random place keeps periodic input from hiding keys. No element is drawn twice.
        chance = signed(hashing.mix(np.uint64(i), seed) >> np.uint64(16))
        position = i * length + chance % (length // batch) * batch
        read(source, position, batch, advance(sample, i * batch))
    return 0
