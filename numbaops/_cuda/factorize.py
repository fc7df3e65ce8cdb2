"""Values to codes on a GPU: sort the items, flag where runs start, scan the flags, and compact."""

import numpy as np

from numbaops._core import dtypes
from numbaops._core.factors import Factors, Wanted
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value
from numbaops._cuda import counting, dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column, for_each, take
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.sorting import merge
from numbaops._cuda.sorting.radix import sort


def factorize(
    array: View,
    wanted: Wanted,
    /,
    *,
    axis: int | None = None,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Factors:
    """The groups of equal elements, or of equal slices along `axis`. See `Backend.factorize`."""
    may_count = axis is None and sorted and not wanted.first
    if may_count and (found := counting.factorize(array, wanted)):
        return found
    items = dense.items(array, axis)
    size = items.shape[0]
    if axis is not None:
        origins = _order_of_rows(items)
        ordered = take(items, origins)
    elif wanted.first or wanted.codes or not sorted:
        ordered, origins = sort(items, dense.positions(size), equal_nan=equal_nan)
    else:
        (ordered,) = sort(items, equal_nan=equal_nan)
    # The sort is stable, so each run starts with its first occurrence.
    numbers, starts = _runs(ordered, equal_nan)
    distinct, values, codes = starts.size, None, None
    counts = _lengths(starts, size, wanted.index_dtype) if wanted.counts else None
    if wanted.first or not sorted:
        first = take(origins, starts, arrays.empty([distinct], wanted.index_dtype))
    if not sorted:
        first, runs = sort(first, dense.positions(distinct))
        counts = counts and take(counts, runs)
    if wanted.values:
        values = _values(array, axis, *((ordered, starts) if sorted else (items, first)))
    if wanted.codes:
        codes = _new_codes(array, axis, wanted)
        if not sorted:
            ranks = arrays.empty([distinct], numbers.dtype)
            for_each(_rank, distinct, runs, ranks)
            for_each(_renumber, size, numbers, ranks)
        for_each(_scatter_codes, size, numbers, origins, codes)
    return Factors(values, first if wanted.first else None, codes, counts)


def find_runs(array: View, wanted: Wanted, /, *, axis: int | None = None) -> Factors:
    """As `factorize`, but each run of equal neighbours is a group, and NaNs equal nothing."""
    items, dtype = dense.items(array, axis), wanted.index_dtype
    size, codes = items.shape[0], None
    numbers, starts = _runs(items, equal_nan=False)
    values = _values(array, axis, items, starts) if wanted.values else None
    first = dense.items(starts, dtype=dtype) if wanted.first else None
    if wanted.codes:
        codes = _new_codes(array, axis, wanted)
        for_each(_count_from_zero, size, numbers, codes)
    return Factors(values, first, codes, _lengths(starts, size, dtype) if wanted.counts else None)


def _new_codes(array: View, axis: int | None, wanted: Wanted) -> View:
    return arrays.empty(array.shape if axis is None else [array.shape[axis]], wanted.index_dtype)


def _order_of_rows(rows: View) -> View:
    """The positions of the rows in ascending order. Many are sorted by one column after another."""
    size, width = rows.shape
    if size <= merge.MOST_ROWS and width > 1:
        return merge.order_of_rows(rows)
    order, values = dense.positions(size), arrays.empty([size], rows.dtype)
    for column in reversed(range(width if size > 1 else 0)):
        for_each(_take_column, size, rows, order, values, width, column)
        _, order = sort(values, order)
    return order


def _runs(items: View, equal_nan: bool) -> tuple[View, View]:
    """For each item the number of its run, counted from 1, and for each run its first position."""
    size = items.shape[0]
    heads, tally = arrays.empty([size], dtypes.BOOL), dense.position_dtype(size)
    if len(items.shape) == 1:
        for_each(_flag_values, size, items, heads, int(equal_nan))
    else:
        for_each(_flag_first, size, heads)
        for_each(
            _flag_rows, items.size - items.shape[1] if size else 0, items, heads, items.shape[1]
        )
    numbers = scans.scan(Sum(dtypes.BOOL, tally), heads, 0)
    count = int(arrays.download(numbers.part((), (), (size - 1) * tally.itemsize))) if size else 0
    starts = arrays.empty([count], tally)
    for_each(_compact, size, heads, numbers, starts)
    return numbers, starts


def _lengths(starts: View, size: int, dtype: np.dtype) -> View:
    lengths = arrays.empty(starts.shape, dtype)
    for_each(_run_length, starts.size, starts, lengths, starts.size - 1, size)
    return lengths


def _values(array: View, axis: int | None, items: View, chosen: View) -> View:
    """The `chosen` items, with the dimensions that `array` has around `axis`."""
    if axis is None:
        return take(items, chosen)
    shape = (*array.shape[:axis], chosen.size, *array.shape[axis + 1 :])
    own, *others = arrays.c_strides(dense.to_front(shape, axis), array.dtype.itemsize)
    strides = (*others[:axis], own, *others[axis:])
    return take(items, chosen, arrays.empty(shape, array.dtype, strides))


# The steps for `for_each`.


def _take_column(
    at: Value, rows: Column, order: Column, out: Column, width: Value, column: Value
) -> None:
    out.put(at, rows.get(order.get(at) * width + column))


def _flag_values(at: Value, values: Column, heads: Column, equal_nan: Value) -> None:
    value, before = values.get(at), values.get(np.maximum(at - 1, 0))
    merged = np.isnan(value) & np.isnan(before) & (equal_nan != 0)
    heads.put(at, (at == 0) | ((value != before) & ~merged))


def _flag_first(at: Value, heads: Column) -> None:
    heads.put(at, at == 0)


def _flag_rows(at: Value, rows: Column, heads: Column, width: Value) -> None:
    # Threads may race to a flag, but all of them write the same.
    differs = rows.get(at) != rows.get(at + width)
    heads.put(instructions.divide(at, width)[0] + 1, np.True_, guard=differs)


def _compact(at: Value, heads: Column, numbers: Column, starts: Column) -> None:
    starts.put(numbers.get(at) - 1, at, guard=heads.get(at))


def _run_length(run: Value, starts: Column, lengths: Column, last: Value, size: Value) -> None:
    end = np.where(run == last, size, starts.get(np.minimum(run + 1, last)))
    lengths.put(run, end - starts.get(run))


def _rank(at: Value, runs: Column, ranks: Column) -> None:
    ranks.put(runs.get(at), at + 1)


def _renumber(at: Value, numbers: Column, ranks: Column) -> None:
    numbers.put(at, ranks.get(numbers.get(at) - 1))


def _scatter_codes(at: Value, numbers: Column, origins: Column, codes: Column) -> None:
    codes.put(origins.get(at), numbers.get(at) - 1)


def _count_from_zero(at: Value, numbers: Column, codes: Column) -> None:
    codes.put(at, numbers.get(at) - 1)
