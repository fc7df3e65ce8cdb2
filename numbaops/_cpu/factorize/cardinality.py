"""Estimates from a sample of keys. A wrong estimate costs only time."""

import math
from typing import NamedTuple

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import in_cache
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sorting import sampling

# A sample has this many keys times the square root of the size. Where hashing stops paying, it then
# has about 36 keys twice, whatever the size.
_SAMPLES_PER_ROOT = 3
# A sample is skewed if at most this share of it is distinct, and yet this many keys occur once for
# each that occurs twice. Equally frequent keys can't meet both conditions.
_SKEWED_SHARE, _SKEWED_RATIO = 0.7, 4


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
    sample = sampling.draw(source, effort * _SAMPLES_PER_ROOT * math.isqrt(source.size))
    found = in_cache.group(Source(sample), Wanted(counts=True))
    once, twice = int(np.count_nonzero(found.counts == 1)), int(np.count_nonzero(found.counts == 2))
    # Chao's estimator: the keys seen once or twice tell how many weren't seen at all.
    unseen = once * (once - 1) // (2 * twice + 2)
    return Estimate(
        is_sorted=not np.count_nonzero(sample[sampling.BATCH :] < sample[: -sampling.BATCH]),
        low=int(found.keys[0]),
        span=int(found.keys[-1]) - int(found.keys[0]) + 1,
        distinct=min(found.keys.size + unseen, source.size),
        is_skewed=found.keys.size < _SKEWED_SHARE * sample.size and once > _SKEWED_RATIO * twice,
    )
