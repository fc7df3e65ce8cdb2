"""Sorting networks: fixed lists of pairs of rows to put in order."""

import functools

import numpy as np


@functools.lru_cache(maxsize=64)
def comparators(length: int, wanted: frozenset[int] | None = None) -> np.ndarray:
    """Batcher's merge exchange for `length` rows, without the pairs that no `wanted` row needs."""
    rows, layers = np.arange(length), []
    top = 1 << max(length - 1, 1).bit_length() - 1
    bit = top
    while bit:
        reach, side, distance = top, 0, bit
        while True:
            lower = rows[(rows & bit == side) & (rows + distance < length)]
            layers.append(np.stack([lower, lower + distance], axis=1))
            if reach == bit:
                break
            reach, side, distance = reach // 2, bit, reach - bit
        bit //= 2
    if wanted is not None:
        matters = np.zeros(length, bool)
        matters[list(wanted)] = True
        for k in reversed(range(len(layers))):
            layers[k] = layers[k][matters[layers[k]].any(axis=1)]
            matters[layers[k]] = True
    return np.concatenate(layers)
