"""What a few keys tell about the rest. Nothing here is trusted for more than speed."""

import math
from typing import NamedTuple

import numpy as np

from numbaops._cpu.compile.native import advance
from numbaops._cpu.grouping import hashing
from numbaops._cpu.grouping.groups import Wanted
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed, split
from numbaops._cpu.pointers.source import Source, read
from numbaops._cpu.sorting import radix as sorting

# A survey takes this times the root of the size. At the point where hashing stops paying, it then
# sees some 36 keys twice, whatever the size.
_SAMPLES_PER_ROOT = 3
# A batch of keys is a cache miss, and costs as much as this many elements in a row.
_ELEMENTS_PER_BATCH = 128
# Keys per stretch. With only one, the sample would miss the repeats that lie close together.
_BATCH = 8


class Survey(NamedTuple):
    """Guesses about a source."""

    is_sorted: bool
    # The keys cover at least `span` values, from `low` up.
    low: int
    span: int
    distinct: int


def draw(source: Source, count: int) -> np.ndarray:
    """About `count` keys, in a batch from each of some equal stretches of `source`."""
    batch = min(_BATCH, source.size)
    batches = max(1, min(count, source.size) // batch)
    sample = np.empty(batches * batch, np.uint64)
    bounds = split(batches, weight=_ELEMENTS_PER_BATCH)
    _draw(bounds, source.words, sample, batch, source.size // batches, hashing.SEED)
    return sample


def survey(source: Source, effort: int = 1) -> Survey:
    """Guess from a sample, whose size is in proportion to `effort`."""
    sample = draw(source, effort * _SAMPLES_PER_ROOT * math.isqrt(source.size))
    found = sorting.group(Source(sample), Wanted(counts=True))
    once, twice = int(np.count_nonzero(found.counts == 1)), int(np.count_nonzero(found.counts == 2))
    # Chao's estimator: the keys seen once or twice tell how many weren't seen at all.
    unseen = once * (once - 1) // (2 * twice + 2)
    return Survey(
        is_sorted=not np.count_nonzero(sample[_BATCH:] < sample[:-_BATCH]),
        low=int(found.keys[0]),
        span=int(found.keys[-1]) - int(found.keys[0]) + 1,
        distinct=min(found.keys.size + unseen, source.size),
    )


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
        # At random, so that no period of the input hides keys; but no element is drawn twice.
        chance = signed(hashing.mix(np.uint64(i), seed) >> np.uint64(16))
        position = i * length + chance % (length // batch) * batch
        read(source, position, batch, advance(sample, i * batch))
    return 0
