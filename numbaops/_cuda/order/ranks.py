"""Ranks: sort the slices, number the runs of equal values, and send each rank to its origin."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes
from numbaops._core.order import Ties
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.order import slices, sorts


def ranks(array: View, axis: int | None, *, ties: Ties, skip_nan: bool) -> View:
    """Each value's rank in its slice. See `Ordering`."""
    if not array.size:
        return slices.new_result(array, axis, dtypes.FLOAT64)
    values, origins = sorts.with_origins(slices.along_one(array, axis))
    runs = () if ties == "ordinal" else _runs(values)
    found = arrays.empty(values.shape, dtypes.FLOAT64)
    for_each(_Rank(ties, skip_nan), found.size, values, origins, found, found.shape[-1], *runs)
    return slices.as_result(found, array, axis, found.dtype)


def _runs(values: View) -> tuple[View, View]:
    """For each value the number of its run, from 1 and through all slices, and the runs' edges."""
    size = values.size
    heads, tally = arrays.empty([size], dtypes.BOOL), dense.position_dtype(size)
    for_each(_flag_heads, size, values, heads, values.shape[-1])
    numbers = scans.scan(Sum(dtypes.BOOL, tally), heads, 0)
    # Room for the most runs that there can be, since counting them would mean a wait.
    edges = arrays.empty([size + 1], tally)
    for_each(_mark_edges, size, heads, numbers, edges, size)
    return numbers, edges


# The steps for `for_each`.


def _flag_heads(at: Value, values: Column, heads: Column, length: Value) -> None:
    differs = values.get(at) != values.get(np.maximum(at - 1, 0))
    heads.put(at, differs | (instructions.divide(at, length)[1] == 0))


def _mark_edges(at: Value, heads: Column, numbers: Column, edges: Column, size: Value) -> None:
    number = numbers.get(at)
    edges.put(number - 1, at, guard=heads.get(at))
    edges.put(number, size, guard=at == size - 1)


@dataclass(frozen=True)
class _Rank:
    ties: Ties
    skip_nan: bool

    def __call__(
        self, at: Value, values: Column, origins: Column, out: Column, length: Value, *runs: Column
    ) -> None:
        first = at - instructions.divide(at, length)[1]
        rank = self._rank(at, first, *runs).astype(np.float64)
        if self.skip_nan:
            rank = np.where(np.isnan(values.get(at)), np.nan, rank)
        out.put(first + origins.get(at), rank)

    def _rank(self, at: Value, first: Value, *runs: Column) -> Value:
        if self.ties == "ordinal":
            return at - first + 1
        numbers, edges = runs
        number = numbers.get(at)
        if self.ties == "dense":
            return number - numbers.get(first) + 1
        low, high = edges.get(number - 1) - first + 1, edges.get(number) - first
        return {"min": low, "max": high, "average": (low + high) * 0.5}[self.ties]
