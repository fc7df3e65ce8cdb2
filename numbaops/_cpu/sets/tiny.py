"""`unique` of a few real values, where Python costs more than the sort: a cached plan, one call."""

import math
from collections.abc import Callable

import numpy as np

from numbaops._core import keys
from numbaops._core.plans import planner
from numbaops._cpu.grouping.groups import NO_INDICES, NO_KEYS
from numbaops._cpu.pointers.source import ARRAY, LARGEST_KEY, describe
from numbaops._cpu.sorting import radix as sorting
from numbaops._cpu.threads import pool

# Up to this many elements, tracking first positions costs less than decoding the keys.
LIMIT = 1024


def unique(
    array: np.ndarray, index: bool, inverse: bool, counts: bool, equal_nan: bool
) -> tuple[np.ndarray, ...]:
    """The sorted values, then those of the other three that are asked for, as int64."""
    launch, job, source, room = _plan(array.dtype, array.shape, array.strides, equal_nan)
    source = source.copy()
    source[ARRAY] = id(array)
    first = np.empty(array.size, np.int64)
    numbers = np.empty(array.shape or 1, np.int64) if inverse else NO_INDICES
    tallies = np.empty(array.size, np.int64) if counts else NO_INDICES
    total = launch(job, source, np.empty(room, np.uint64), first, numbers, tallies)
    first = first[:total]
    results = [array.take(first)]
    if index:
        results.append(first.copy())
    if inverse:
        results.append(numbers if array.ndim else numbers.reshape(()))
    if counts:
        results.append(tallies[:total].copy())
    return tuple(results)


@planner
def _plan(
    dtype: np.dtype, shape: tuple[int, ...], strides: tuple[int, ...], equal_nan: bool
) -> tuple[Callable[..., int], np.ndarray, np.ndarray, int]:
    size, ceiling = math.prod(shape), LARGEST_KEY if equal_nan else keys.ceiling(dtype)
    source = describe(shape, strides, dtype, dtype)
    arrays = source, NO_KEYS, NO_INDICES, NO_INDICES, NO_INDICES
    job = sorting.group_in_one.job((0, size), arrays, (ceiling, sorting.sorter()))
    return pool.launcher(), job, source, sorting.room(size, ordered=True)
