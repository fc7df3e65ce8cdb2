"""Robust statistics, read off sorted slices by a thread each, with all rounds in one kernel.

A short slice never leaves the block that sorts it. A long one is summed in *runs* first, so that a
round takes its thread about as many steps as the square root of the length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.ascending import Ascending, Sums, added, moved, unit_for
from numbaops._core.layout import Axes
from numbaops._core.robust import Clipping, Statistic
from numbaops._cuda import columns, sorting
from numbaops._cuda.columns import Column
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import cuda, factory
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.folds.operands import Launch
from numbaops._cuda.order import slices, tiles

_FLOAT_BYTES = dtypes.FLOAT64.itemsize


def robust(
    array: View, settings: np.ndarray, *, axes: Axes, statistic: Statistic
) -> tuple[int, list[View]]:
    """No flags, and each result with the reduced axes kept. See `Ordering`."""
    shape = layout.reduced_shape(array.shape, axes, keepdims=True)
    results = [arrays.empty(shape, statistic.dtype) for _ in range(statistic.results)]
    rows = slices.along(array, sorted(axes, key=lambda axis: -abs(array.strides[axis])))
    reading, listed = _Reading(statistic), columns.listed(settings)
    if tiles.fits(reading, rows):
        given = [listed.part((), (), k * _FLOAT_BYTES) for k in range(settings.size)]
        tiles.run(reading, rows, [slices.along(result, axes) for result in results], *given)
        return 0, results

    (values,), length = sorting.sort(rows, waits=False), rows.shape[-1]
    count, run_bits = rows.size // length, math.isqrt(length).bit_length()
    sums = arrays.empty((count, (length >> run_bits) + 1, 2), dtypes.FLOAT64)
    if isinstance(statistic, Clipping):
        runs = sums.size // 2
        Launch(_summing(values.dtype), runs, (runs, length, run_bits))(values, sums)
    launch = Launch(_concluding(statistic, values.dtype), count, (count, length, run_bits))
    launch(values, sums, listed, *results)
    return 0, results


class _Slice(Ascending):
    def __init__(self, length: Any, value: Callable[[Any], Any]) -> None:
        super().__init__(length)
        self._value = value

    def held(self, place: Any) -> Any:
        return self._value(place).astype(np.float64)


@dataclass(frozen=True)
class _Reading(tiles.Reading):
    statistic: Statistic

    def needs_origins(self, dtype: np.dtype) -> bool:
        return False

    def read(self, ordered: tiles.Sorted, index: Any, *given: Any) -> tuple[Any, ...]:
        return self.statistic.of(_Slice(ordered.length, ordered.value), *given)[1:]


class _Runs(_Slice):
    """One of the slices in a dense array, with the sums of each of its runs."""

    def __init__(self, addresses: Any, dtype: np.dtype, row: Any, length: Any, bits: Any) -> None:
        super().__init__(length, Column(addresses[0] + row * length * dtype.itemsize, dtype).get)
        start = addresses[1] + row * ((length >> bits) + 1) * 2 * _FLOAT_BYTES
        self._sums, self._bits = Column(start, dtypes.FLOAT64), bits

    def add_up(self, run: Any) -> None:
        """Write the sums of a run."""
        last = np.minimum(run + 1 << self._bits, self.length)
        for k, total in enumerate(super().sums(run << self._bits, last, *self._scale(run))):
            self._sums.put(2 * run + k, total)

    def sums(self, first: Any, last: Any, origin: Any, unit: Any) -> Sums:
        bits, size = self._bits, 1 << self._bits
        start = np.minimum(first + size - 1 >> bits << bits, last)
        stop = np.maximum(last >> bits << bits, start)

        def of_run(run: Any) -> Sums:
            own = self._sums.get(2 * run), self._sums.get(2 * run + 1)
            return moved(own, size.astype(np.float64), self._scale(run), (origin, unit))

        head, tail = (
            super().sums(first, start, origin, unit),
            super().sums(stop, last, origin, unit),
        )
        middle = added(start >> bits, stop >> bits, of_run)
        return head[0] + middle[0] + tail[0], head[1] + middle[1] + tail[1]

    def _scale(self, run: Any) -> tuple[Any, Any]:
        """The origin and the unit of a run's sums."""
        least = self.value(run << self._bits)
        if self._value(run).dtype != dtypes.FLOAT64:
            return least, np.float64(1)
        return least, unit_for(least, self.value((run + 1 << self._bits) - 1))


def _thread_each(function: Callable[..., None]) -> Any:
    """The kernel that runs the step `function(addresses, number, length, bits)` for each number."""
    step = instructions.step(function)

    @cuda.jit
    def concluding(addresses: Any, count: int, length: int, bits: int) -> None:
        number = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if number < count:
            step(addresses, number, length, bits)

    return concluding


@factory
def _summing(dtype: np.dtype) -> Any:
    @_thread_each
    def add_up(addresses: Any, number: Any, length: Any, bits: Any) -> None:
        row, run = instructions.divide(number, (length >> bits) + 1)
        _Runs(addresses, dtype, row, length, bits).add_up(run)

    return add_up


@factory
def _concluding(statistic: Statistic, dtype: np.dtype) -> Any:
    @_thread_each
    def conclude(addresses: Any, row: Any, length: Any, bits: Any) -> None:
        listed, *outputs = addresses[2:]
        places = [listed + k * _FLOAT_BYTES for k in range(statistic.settings)]
        settings = [instructions.load(place, dtypes.FLOAT64)[0] for place in places]
        _, *found = statistic.of(_Runs(addresses, dtype, row, length, bits), *settings)
        for out, value in zip(outputs, found, strict=True):
            Column(out, statistic.dtype).put(row, value)

    return conclude
