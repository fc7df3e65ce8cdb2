"""The distinct keys of a source that has few, in ascending order.

The table has a fixed size, so both jobs can be planned. On many threads, the Python of the general
way would take as long as the pass over the keys.
"""

from collections.abc import Callable

import numpy as np

from numbaops._core.plans import planner
from numbaops._cpu.compile.pointer_intrinsics import LINE_KEYS, advance, only_if
from numbaops._cpu.hashtable import build
from numbaops._cpu.hashtable.table import CACHED_LINES
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer
from numbaops._cpu.sorting import radix

_CAPACITY = 2 * CACHED_LINES
# For more keys than this, the table would too often be full.
MOST_EXPECTED = 2 * _CAPACITY // 3


@planner
def plan(size: int) -> Callable[[np.ndarray], np.ndarray | None]:
    """The function from the words of a source of this size to its keys, or None if too many."""
    bounds, unwanted = build.chunks_of(size), (NO_INDICES,) * 3
    scalars = 0, _CAPACITY, CACHED_LINES, hashing.SEED, False, False
    fill = build.fill_kernel.planned(bounds, "i8 u8 u8 i8 i8 i8 i8", *scalars)
    sort = _sort_distinct.planned((0, _CAPACITY), "u8 i8", radix.address())
    room, words = radix.room(_CAPACITY, False), build.READ + len(bounds)

    def run(source: np.ndarray) -> np.ndarray | None:
        lines = np.zeros((CACHED_LINES + 1) * LINE_KEYS, np.uint64)
        keys, progress = np.empty(room, np.uint64), np.zeros(words, np.int64)
        if fill(source, lines, keys, *unwanted, progress):
            return None
        return keys[: sort(keys, progress)].copy()

    return run


@Kernel
def _sort_distinct(
    chunk: int, start: int, capacity: int, keys: Pointer, progress: Pointer, sorter: int
) -> int:
    """Sort the keys, drop the copies that unused numbers have, and return how many are left."""
    used, last = min(progress[build.COUNTER], capacity), 0
    radix.sort(sorter, keys, used, only_if(False, keys), advance(keys, capacity))
    for i in range(1, used):
        key = keys[i]
        last += key != keys[i - 1]
        keys[last] = key
    return last + 1
