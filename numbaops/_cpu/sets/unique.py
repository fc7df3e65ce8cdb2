"""`unique` and `unique_consecutive`."""

import functools
import math
from collections.abc import Callable

import numpy as np

from numbaops._core import factors, keys, layout
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.types import Argument
from numbaops._cpu.factorize import in_cache
from numbaops._cpu.factorize.factors import factorize, find_runs
from numbaops._cpu.pointers.key_source import ARRAY, LARGEST_KEY, describe
from numbaops._cpu.pointers.launch import NO_INDICES, NO_KEYS
from numbaops._cpu.sorting import radix
from numbaops._cpu.threads import pool

# Up to this many elements, tracking first positions costs less than decoding the keys.
TINY = 1024

_Run = Callable[[np.ndarray], tuple[np.ndarray, ...]]

unique_consecutive = functools.partial(factors.unique_consecutive, find_runs)


def unique(array: np.ndarray, **params: Argument) -> tuple[np.ndarray, ...]:
    """The values, then those of the index, inverse and counts that are asked for."""
    return unique_plan(layout.of(array), **params)(array)


@planner
def unique_plan(laid_out: Layout, /, **params: Argument) -> _Run:
    """`unique` for arrays of one layout. The parameters are those of `factors.unique`."""
    is_plain = params["sorted"] and params["axis"] is None and params["index_dtype"].itemsize == 8
    if is_plain and laid_out.dtype.kind not in "cSU" and 0 < math.prod(laid_out.shape) <= TINY:
        asked = params["return_index"], params["return_inverse"], params["return_counts"]
        return _tiny(laid_out, *asked, params["equal_nan"])
    return functools.partial(factors.unique, factorize, **params)


def _tiny(laid_out: Layout, index: bool, inverse: bool, counts: bool, equal_nan: bool) -> _Run:
    """For a few real values, where Python costs more than the sort: one call of one kernel."""
    shape, strides, dtype = laid_out
    size, ceiling = math.prod(shape), LARGEST_KEY if equal_nan else keys.ceiling(dtype)
    words, room = describe(shape, strides, dtype, dtype), radix.room(size, ordered=True)
    arrays = words, NO_KEYS, NO_INDICES, NO_INDICES, NO_INDICES
    launch = pool.launcher()
    job = in_cache.group_kernel.job((0, size), arrays, (ceiling, radix.address()))

    def run(array: np.ndarray) -> tuple[np.ndarray, ...]:
        source = words.copy()
        source[ARRAY] = id(array)
        first = np.empty(size, np.int64)
        codes = np.empty(shape or 1, np.int64) if inverse else NO_INDICES
        tallies = np.empty(size, np.int64) if counts else NO_INDICES
        total = launch(job, source, np.empty(room, np.uint64), first, codes, tallies)
        first = first[:total]
        results = [array.take(first)]
        if index:
            results.append(first.copy())
        if inverse:
            results.append(codes if shape else codes.reshape(()))
        if counts:
            results.append(tallies[:total].copy())
        return tuple(results)

    return run
