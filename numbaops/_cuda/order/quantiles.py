"""The median and other quantiles: from sorted slices or, for a few of long ones, by selection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.layout import Axes
from numbaops._core.quantiles import Method
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import Kernel, Words, factory
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise.creation import on_device
from numbaops._cuda.order import selection, slices, sorts, tiles
from numbaops._cuda.reductions import reduce
from numbaops._cuda.reshape import transpose
from numbaops._cuda.simt import operands
from numbaops._cuda.simt.operands import Launch
from numbaops._cuda.sorting import radix


def quantiles(
    array: Operand,
    q: np.ndarray,
    weights: Operand | None = None,
    *,
    axes: Axes,
    method: Method,
    skip_nan: bool,
    dtype: np.dtype,
) -> tuple[int, View]:
    """The flags, and the quantiles of each slice along a first axis. See `Ordering`."""
    array = on_device(array)
    # The order within a slice doesn't matter, and more axes can be merged in memory order.
    axes = tuple(sorted(axes, key=lambda axis: -abs(array.strides[axis])))
    rows = slices.along(array, axes)
    *kept, length = rows.shape
    result = arrays.empty((q.size, *kept), dtype)
    skip_nan = skip_nan and keys.has_nan(array.dtype)
    # Rounded up, so that few lengths need a kernel of their own.
    steps = operands.power_above(length.bit_length()) * (skip_nan or weights is not None)
    output = _Quantile(method, dtype, skip_nan, steps)
    if weights is not None:
        weights = slices.along(slices.broadcast(on_device(weights), array.shape), axes)
        return _weighted(output, rows, weights, dense.listed(q), result), result
    if tiles.fits(output, rows):
        by_slice = transpose(result, axes=(*range(1, len(kept) + 1), 0))
        tiles.run(output, rows, [by_slice], dense.listed(q))
    elif selection.suits(rows, q.size):
        selection.select(rows, q, method, skip_nan, result)
    else:
        _read_all(output, dense.listed(q), result, *radix.sort(rows, waits=False))
    return 0, result


@dataclass(frozen=True)
class _Quantile(tiles.SliceOutput):
    method: Method
    dtype: np.dtype
    skip_nan: bool
    # The number of steps in a bisection, which must be enough for the slice's length.
    steps: int

    def needs_origins(self, dtype: np.dtype) -> bool:
        return False

    def read(self, ordered: tiles.Sorted, index: Value, *given: Value) -> tuple[Value, ...]:
        return (self.of(ordered.length, *given, ordered.value),)

    def of(
        self, length: Value, q: Value, value: Callable[..., Value], *sums: Callable[..., Value]
    ) -> Value:
        """The quantile, given functions from an index to the value and to the cumulative weight."""
        if sums:
            lower = upper = self._weighted_rank(length, q, *sums)
            share = np.float64(0)
        else:
            count = (
                self._count(length, lambda at: ~np.isnan(value(at))) if self.skip_nan else length
            )
            lower, upper, share = self.method.locate(count.astype(np.float64), q)
        low = value(lower)
        found = self.method.between(low, value(upper), share, self.dtype)
        if not keys.has_nan(low.dtype):
            return found
        undefined = np.isnan(low if self.skip_nan else value(length - 1))
        return np.where(undefined, missing(self.dtype), found)

    def _weighted_rank(self, length: Value, q: Value, sums: Callable[..., Value]) -> Value:
        total = sums(length - 1)

        def falls_short(place: Value) -> Value:
            share = sums(place) / total
            return (share < q) | (share == 0)

        return self._count(length - 1, falls_short)

    def _count(self, length: Value, holds: Callable[[Value], Value]) -> Value:
        """For how many of the first `length` indices a condition holds, given that those lead."""
        count = length * 0
        for power in reversed(range(self.steps)):
            more = np.minimum(count + (1 << power), length)
            count = np.where(holds(np.maximum(more - 1, 0)), more, count)
        return count


def _weighted(output: _Quantile, rows: View, weights: View, points: View, result: View) -> int:
    """Write the result, and wait for the flags."""
    values, origins = sorts.with_origins(rows)
    length, sums = rows.shape[-1], arrays.empty(rows.shape, dtypes.FLOAT64)
    count, skip_nan = rows.size // length, int(output.skip_nan)
    for_each(
        _sorted_weight, rows.size, dense.items(weights), values, origins, sums, length, skip_nan
    )
    sums = scans.scan(Sum(sums.dtype, sums.dtype), sums, len(rows.shape) - 1)
    _read_all(output, points, result, values, sums)

    faults = arrays.empty((2, count), dtypes.BOOL)
    for_each(_check_weights, count, values, sums, faults, count, length, skip_nan)
    (found,) = reduce.results(reduce.ANY, [faults], (), (1,))
    return int(arrays.download(found) @ [EMPTY, FLOAT_ERROR])


def _read_all(output: _Quantile, points: View, result: View, *ordered: View) -> None:
    """`ordered` are the values, and any sums of weights, in C order."""
    length, kinds = ordered[0].shape[-1], tuple([x.dtype for x in ordered])
    counts = result.size, ordered[0].size // length, length
    Launch(_quantile_kernel(output, kinds), result.size, counts)(points, result, *ordered)


@factory
def _quantile_kernel(output: _Quantile, kinds: tuple[np.dtype, ...]) -> Kernel:
    """A thread for each quantile of each slice."""

    @dense.per_thread
    def pick(addresses: Words, at: Value, count: Value, length: Value) -> None:
        (points, out, *ordered), (point, row) = addresses, instructions.divide(at, count)
        ways = [
            Column(start + row * length * dtype.itemsize, dtype).get
            for start, dtype in zip(ordered, kinds, strict=True)
        ]
        q = Column(points, dtypes.FLOAT64).get(point)
        Column(out, output.dtype).put(at, output.of(length, q, *ways))

    return pick


# The steps for `for_each`.


def _sorted_weight(
    at: Value,
    weights: Column,
    values: Column,
    origins: Column,
    out: Column,
    length: Value,
    skip: Value,
) -> None:
    weight = weights.get(at - instructions.divide(at, length)[1] + origins.get(at))
    out.put(at, np.where(np.isnan(values.get(at)) & (skip != 0), 0.0, weight.astype(np.float64)))


def _check_weights(
    row: Value,
    values: Column,
    sums: Column,
    faults: Column,
    count: Value,
    length: Value,
    skip: Value,
) -> None:
    is_empty = np.isnan(values.get(row * length)) & (skip != 0)
    total = sums.get((row + 1) * length - 1)
    faults.put(row, is_empty)
    faults.put(count + row, ~is_empty & ~((total > 0) & (total < np.inf)))
