"""Bisection of a sorted table, by one thread."""

import functools
from typing import Any

import numpy as np

from numbaops._core import bins
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import cuda
from numbaops._cuda.dense import Column


@functools.cache
def counting_before(dtype: np.dtype) -> Any:
    """A device function: how many entries of a dense table of `dtype` precede a value.

    Equal ones do if they are among the first `ties`. It reads no further than `length`, even in a
    table that isn't sorted.
    """

    @instructions.step
    def precedes(table: Any, position: Any, value: Any, ties: Any) -> Any:
        return bins.precedes(Column(table, dtype).get(position), value, position < ties)

    @cuda.jit(device=True)
    def count_before(table: int, length: int, value: Any, ties: int) -> int:
        found, left = 0, length
        while left:
            half = (left + 1) >> 1
            if precedes(table, found + half - 1, value, ties):
                found += half
            left -= half
        return found

    return count_before
