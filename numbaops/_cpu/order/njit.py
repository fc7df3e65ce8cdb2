"""A whole-array quantile as code that Numba compiles into a user's own kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from numbaops._core import keys
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import missing
from numbaops._cpu.compile import jit, pointer_intrinsics
from numbaops._cpu.compile.intrinsics import on_words, operation, pointer
from numbaops._cpu.compile.numba import pipeline  # noqa: F401 (It shows Numba our helpers.)
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.compile.typesystem import pointer_type
from numbaops._cpu.order.interpolate import LocateRanks, Quantile, WriteQuantile
from numbaops._cpu.order.select.quickselect import partition_at

_partition_at = jit.helper(partition_at)
_words_at = operation(pointer_type(np.uint64), pointer)
_ranks_block = pointer_intrinsics.on_stack(np.int64, 2)
_q_block = pointer_intrinsics.on_stack(np.float64, 1)


def whole_array(
    method: Method, source: np.dtype, result: np.dtype, skip_nan: bool
) -> Callable[..., Any]:
    """The helper `(a, q)`, which selects in a buffer of keys on its caller's thread."""
    quantile = Quantile(method, source, result, skip_nan)
    encode, itemsize = pointer_intrinsics.encoder(source, source, swapped=False), source.itemsize
    locate, finish = (on_words(steps(quantile).run) for steps in (LocateRanks, WriteQuantile))
    ceiling, nothing = np.uint64(keys.ceiling(source)), missing(result)

    @register_jitable(fastmath=False, error_model="numpy")
    def find(a: np.ndarray, q: float) -> np.generic:
        if not a.size:
            return nothing
        values, buffer = np.ascontiguousarray(a), np.empty(a.size, np.uint64)
        line, ranks, level, count = _words_at(buffer.ctypes.data), _ranks_block(), _q_block(), 0
        for i in range(a.size):
            encode(values.ctypes.data, i * itemsize, advance(line, i))
            count += buffer[i] <= ceiling
        level[0], out = q, np.empty(1, result)
        locate(count, pointer_intrinsics.address_of(level), pointer_intrinsics.address_of(ranks))
        _partition_at(line, a.size, only_if(False, line), ranks, 2 * (count == a.size or skip_nan))
        finish(
            count, pointer_intrinsics.address_of(level), buffer.ctypes.data, a.size, out.ctypes.data
        )
        # Numba frees an array after its last use, which an address is not.
        return out[min(0, buffer.size, values.size)]

    return find
