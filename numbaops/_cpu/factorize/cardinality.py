"""Estimates from a sample of keys. A wrong estimate costs only time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numbaops._core.plans import planner
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import Source, key_range
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, signed
from numbaops._cpu.sorting import sampling

# A sample has this many keys times the square root of the size. Where hashing stops paying, it then
# has about 36 keys twice, whatever the size.
_SAMPLES_PER_ROOT = 3
# A sample is skewed if at most this share of it is distinct, and yet this many keys occur once for
# each that occurs twice. Equally frequent keys can't meet both conditions.
_SKEWED_SHARE, _SKEWED_RATIO = 0.7, 4
# A slot has a key's position in the sample, and in its low bits a count that stops at their limit.
_COUNT_BITS, _MOST_COUNTED = 2, 3
# At least so many slots per key. More take longer to clear, and mispredict fewer branches.
_SLOTS_PER_KEY = 4


class Estimate(NamedTuple):
    """What a sample suggests about a whole source."""

    is_sorted: bool
    # The keys cover at least `span` values, from `low` up.
    low: int
    span: int
    distinct: int
    # Whether a few keys fill much of the source, and many others are rare.
    is_skewed: bool = False


def estimate_from_sample(source: Source, effort: int = 1) -> Estimate:
    """Draw a sample, of a size in proportion to `effort`, and describe it."""
    draw, summarize, drawn, slots = _plan(source.size, effort)
    summary = np.empty(6, np.uint64)
    summarize(draw(source.words), np.empty(slots, np.uint32), summary)
    low, high, descents, seen, once, twice = summary.tolist()
    # Chao's estimator: the keys seen once or twice tell how many weren't seen at all.
    unseen = once * (once - 1) // (2 * twice + 2)
    is_skewed = seen < _SKEWED_SHARE * drawn and once > _SKEWED_RATIO * twice
    return Estimate(not descents, low, high - low + 1, min(seen + unseen, source.size), is_skewed)


@planner
def _plan(size: int, effort: int) -> tuple[sampling.Draw, Callable[..., int], int, int]:
    draw, drawn = sampling.plan(size, effort * _SAMPLES_PER_ROOT * math.isqrt(size))
    bits = (_SLOTS_PER_KEY * drawn).bit_length()
    return draw, _summarize.planned((0, drawn), "u8 u4 u8", bits, hashing.SEED), drawn, 1 << bits


@Kernel
def _summarize(
    chunk: int,
    start: int,
    size: int,
    sample: Pointer,
    slots: Pointer,
    summary: Pointer,
    bits: int,
    seed: Key,
) -> int:
    """Count the sample's keys in a table with linear probing, which is quicker than a sort."""
    descents = seen = repeated = frequent = 0
    for i in range(size - sampling.BATCH):
        descents += sample[i + sampling.BATCH] < sample[i]
    for slot in range(1 << bits):
        slots[slot] = 0
    for i in range(size):
        slot = signed(hashing.mix(sample[i], seed) >> np.uint64(64 - bits))
        # An empty slot points to the key itself, so that one rare branch serves for both tests.
        entry = signed(slots[slot]) or i << _COUNT_BITS
        while sample[entry >> _COUNT_BITS] != sample[i]:
            slot = slot + 1 & (1 << bits) - 1
            entry = signed(slots[slot]) or i << _COUNT_BITS
        count = entry & _MOST_COUNTED
        slots[slot] = entry + (count < _MOST_COUNTED)
        seen += count == 0
        repeated += count == 1
        frequent += count == 2
    summary[0], summary[1] = key_range(sample, size)
    summary[2], summary[3] = descents, seen
    summary[4], summary[5] = seen - repeated, repeated - frequent
    return 0
