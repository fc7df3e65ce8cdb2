"""Bisection of a sorted table, by one thread."""

import functools

import numpy as np

from numbaops._core import bins
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, cuda
from numbaops._cuda.dense import Column


@functools.cache
def counting_before(dtype: np.dtype) -> Kernel:
    """A device function: how many entries of a dense table of `dtype` precede a value.

    Equal entries count if they are among the first `ties`. It never reads beyond `length`, even if
    the table isn't sorted.
    """

    @instructions.step
    def precedes(table: Value, position: Value, value: Value, ties: Value) -> Value:
        return bins.precedes(Column(table, dtype).get(position), value, position < ties)

    @cuda.jit(device=True)
    def count_before(table: int, length: int, value: Value, ties: int) -> int:
        found, left = 0, length
        while left:
            half = (left + 1) >> 1
            if precedes(table, found + half - 1, value, ties):
                found += half
            left -= half
        return found

    return count_before
