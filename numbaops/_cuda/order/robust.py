"""Robust statistics, read off sorted slices by a thread each, with all rounds in one kernel.

A short slice never leaves the block that sorts it. A long one gets a tree of sums first, a launch
for each level.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.layout import Axes
from numbaops._core.robust import Statistic
from numbaops._core.sorted_slice import NODE_BITS, SortedSlice, SumTree
from numbaops._core.types import Value
from numbaops._cuda import dense
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.order import slices, tiles
from numbaops._cuda.simt.operands import Launch
from numbaops._cuda.sorting import radix

_FLOAT_BYTES = dtypes.FLOAT64.itemsize


def robust(
    array: View, settings: np.ndarray, *, axes: Axes, statistic: Statistic
) -> tuple[int, list[View]]:
    """No flags, and each result with the reduced axes kept. See `Ordering`."""
    shape = layout.reduced_shape(array.shape, axes, keepdims=True)
    results = [arrays.empty(shape, statistic.dtype) for _ in range(statistic.results)]
    rows = slices.along(array, sorted(axes, key=lambda axis: -abs(array.strides[axis])))
    output, listed = _StatisticOutput(statistic), dense.listed(settings)
    if tiles.fits(output, rows):
        given = [listed.part((), (), k * _FLOAT_BYTES) for k in range(settings.size)]
        tiles.run(output, rows, [slices.along(result, axes) for result in results], *given)
        return 0, results

    (values,), length = radix.sort(rows, waits=False), rows.shape[-1]
    count = rows.size // length
    sums = arrays.empty((count, SumTree.words(length) + 1), dtypes.FLOAT64)
    for shift in range(NODE_BITS, length.bit_length(), NODE_BITS) if statistic.needs_sums else ():
        nodes = count * (length >> shift)
        Launch(_sum_tree_kernel(values.dtype), nodes, (nodes, length, shift))(values, sums)
    launch = Launch(_statistic_kernel(statistic, values.dtype), count, (count, length, 0))
    launch(values, sums, listed, *results)
    return 0, results


class _Slice(SortedSlice):
    def __init__(self, length: Value, value: Callable[[Value], Value]) -> None:
        super().__init__(length)
        self._value = value

    def at(self, place: Value) -> Value:
        return self._value(place).astype(np.float64)


@dataclass(frozen=True)
class _StatisticOutput(tiles.SliceOutput):
    statistic: Statistic

    def needs_origins(self, dtype: np.dtype) -> bool:
        return False

    def read(self, ordered: tiles.Sorted, index: Value, *given: Value) -> tuple[Value, ...]:
        return self.statistic.of(_Slice(ordered.length, ordered.value), *given)[1:]


class _Tree(_Slice, SumTree):
    """One of the slices in a dense array, and its row in the array of sums."""

    def __init__(self, addresses: Words, dtype: np.dtype, row: Value, length: Value) -> None:
        super().__init__(length, Column(addresses[0] + row * length * dtype.itemsize, dtype).get)
        start = addresses[1] + row * (self.words(length) + 1) * _FLOAT_BYTES
        self._sums = Column(start, dtypes.FLOAT64)

    def load(self, word: Value) -> Value:
        return self._sums.get(word)

    def store(self, word: Value, value: Value) -> None:
        self._sums.put(word, value)


@factory
def _sum_tree_kernel(dtype: np.dtype) -> Kernel:
    @dense.per_thread
    def add_up(addresses: Words, number: Value, length: Value, shift: Value) -> None:
        row, node = instructions.divide(number, length >> shift)
        _Tree(addresses, dtype, row, length).add_up(shift, node)

    return add_up


@factory
def _statistic_kernel(statistic: Statistic, dtype: np.dtype) -> Kernel:
    @dense.per_thread
    def conclude(addresses: Words, row: Value, length: Value, unused: Value) -> None:
        listed, *outputs = addresses[2:]
        places = [listed + k * _FLOAT_BYTES for k in range(statistic.settings)]
        settings = [instructions.load(place, dtypes.FLOAT64)[0] for place in places]
        _, *found = statistic.of(_Tree(addresses, dtype, row, length), *settings)
        for out, value in zip(outputs, found, strict=True):
            Column(out, statistic.dtype).put(row, value)

    return conclude
