"""The set routines on a GPU: sort the items, flag where runs start, scan the flags, and compact."""

import functools
import math
from typing import Any

import numpy as np

from numbaops._core import dtypes, formulas, keys
from numbaops._core.formulas import Formula
from numbaops._core.reducers.totals import Sum
from numbaops._cuda import columns
from numbaops._cuda.columns import Column, for_each, take
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import cuda
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.folds import elementwise, scan
from numbaops._cuda.folds.operands import Launch
from numbaops._cuda.sorting import sort


def unique(
    array: View,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    equal_nan: bool,
    sorted: bool,
    index_dtype: np.dtype,
) -> tuple[View, ...]:
    """The values, then those of the index, inverse and counts that are asked for."""
    items = compared = _items(array, axis)
    size = items.shape[0]
    if axis is not None:
        origins = _order_of_rows(items)
        ordered = take(items, origins)
    elif return_index or return_inverse or not sorted:
        if equal_nan and not sorted and items.dtype.kind == "c":
            # NaNs must stay in the order seen, but complex ones would sort by their other part.
            compared = elementwise.evaluate(Formula(_one_nan, items.dtype), items)
        ordered, origins = sort(compared, columns.positions(size))
    else:
        (ordered,) = sort(items)
    # The sort is stable, so each run starts with its first occurrence.
    numbers, starts = _runs(ordered, equal_nan)
    distinct = starts.size
    counts = _lengths(starts, size, index_dtype) if return_counts else None
    if return_index or not sorted:
        index = take(origins, starts, arrays.empty([distinct], index_dtype))
    if sorted:
        results = [_values(array, axis, ordered, starts)]
    else:
        index, runs = sort(index, columns.positions(distinct))
        results = [_values(array, axis, items, index)]
        counts = counts and take(counts, runs)
    if return_index:
        results.append(index)
    if return_inverse:
        inverse = arrays.empty(array.shape if axis is None else [size], index_dtype)
        if not sorted:
            ranks = arrays.empty([distinct], numbers.dtype)
            for_each(_rank, distinct, runs, ranks)
            for_each(_renumber, size, numbers, ranks)
        for_each(_return_numbers, size, numbers, origins, inverse)
        results.append(inverse)
    return (*results, counts) if counts else tuple(results)


def unique_consecutive(
    array: View, *, return_inverse: bool, return_counts: bool, axis: int | None
) -> tuple[View, ...]:
    """The first item of each run, then those of the inverse and counts that are asked for."""
    items, intp = _items(array, axis), np.dtype(np.intp)
    size = items.shape[0]
    numbers, starts = _runs(items, equal_nan=False)
    results = [_values(array, axis, items, starts)]
    if return_inverse:
        results.append(arrays.empty(array.shape if axis is None else [size], intp))
        for_each(_count_from_zero, size, numbers, results[-1])
    if return_counts:
        results.append(_lengths(starts, size, intp))
    return tuple(results)


def isin(element: Operand, test_elements: Operand, *, invert: bool) -> View:
    """Whether each element equals some test element; or, with `invert`, none."""
    result = arrays.empty(element.shape, dtypes.BOOL)
    if not (element.size and test_elements.size):
        return elementwise.copy(np.array(invert), result)
    dtype, ceiling = keys.common(element.dtype, test_elements.dtype)
    (members,) = sort(_items(test_elements, None, dtype), waits=False)
    counts = element.size, members.size, int(invert)
    Launch(_searching(dtype, ceiling), element.size, counts)(
        _items(element, None, dtype), members, result
    )
    return result


def _items(array: Operand, axis: int | None, dtype: np.dtype | None = None) -> View:
    """The elements, or a row for each slice along `axis`, densely. It may be `array`'s memory."""
    dtype = array.dtype if dtype is None else dtype
    shape: tuple[int, ...] = (array.size,)
    if axis is not None and isinstance(array, View):
        array = array.part(_to_front(array.shape, axis), _to_front(array.strides, axis))
        shape = array.shape[0], math.prod(array.shape[1:])
    if not (isinstance(array, View) and array.dtype == dtype and array.is_in_c_order()):
        array = elementwise.evaluate(Formula(formulas.same, dtype), array, order="C")
    return array.part(shape, arrays.c_strides(shape, dtype.itemsize))


def _to_front(per_axis: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return per_axis[axis], *per_axis[:axis], *per_axis[axis + 1 :]


def _order_of_rows(rows: View) -> View:
    """The positions of the rows in ascending order, by one stable sort per column."""
    size, width = rows.shape
    order, values = columns.positions(size), arrays.empty([size], rows.dtype)
    for column in reversed(range(width if size > 1 else 0)):
        for_each(_take_column, size, rows, order, values, width, column)
        _, order = sort(values, order)
    return order


def _runs(items: View, equal_nan: bool) -> tuple[View, View]:
    """For each item the number of its run, counted from 1, and for each run its first position."""
    size = items.shape[0]
    heads, tally = arrays.empty([size], dtypes.BOOL), columns.position_dtype(size)
    if len(items.shape) == 1:
        for_each(_flag_values, size, items, heads, int(equal_nan))
    else:
        for_each(_flag_first, size, heads)
        for_each(
            _flag_rows, items.size - items.shape[1] if size else 0, items, heads, items.shape[1]
        )
    numbers = scan.scan(Sum(dtypes.BOOL, tally), heads, 0)
    count = int(arrays.download(numbers.part((), (), (size - 1) * tally.itemsize))) if size else 0
    starts = arrays.empty([count], tally)
    for_each(_compact, size, heads, numbers, starts)
    return numbers, starts


def _lengths(starts: View, size: int, dtype: np.dtype) -> View:
    lengths = arrays.empty(starts.shape, dtype)
    for_each(_measure, starts.size, starts, lengths, starts.size - 1, size)
    return lengths


def _values(array: View, axis: int | None, items: View, chosen: View) -> View:
    """The `chosen` items, with the dimensions that `array` has around `axis`."""
    if axis is None:
        return take(items, chosen)
    shape = (*array.shape[:axis], chosen.size, *array.shape[axis + 1 :])
    own, *others = arrays.c_strides(_to_front(shape, axis), array.dtype.itemsize)
    strides = (*others[:axis], own, *others[axis:])
    return take(items, chosen, arrays.empty(shape, array.dtype, strides))


@functools.cache
def _searching(dtype: np.dtype, ceiling: int) -> Any:
    """Each thread finds, by bisection, the last of the sorted members not above its element."""

    @instructions.step
    def is_above(members: Any, position: Any, value: Any) -> Any:
        ours, theirs = keys.encode(Column(members, dtype).get(position)), keys.encode(value)
        return (ours[0] > theirs[0]) | ((ours[0] == theirs[0]) & (ours[-1] > theirs[-1]))

    @instructions.step
    def answer(out: Any, at: Any, value: Any, members: Any, position: Any, invert: Any) -> None:
        found = (Column(members, dtype).get(position) == value) & (keys.encode(value)[0] <= ceiling)
        Column(out, dtypes.BOOL).put(at, found != (invert != 0))

    read = instructions.step(lambda elements, at: Column(elements, dtype).get(at))

    @cuda.jit
    def searching(addresses: Any, size: int, member_count: int, invert: int) -> None:
        elements, members, out = addresses
        at = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if at < size:
            value, first, left = read(elements, at), 0, member_count
            while left > 1:
                half = left >> 1
                if not is_above(members, first + half, value):
                    first += half
                left -= half
            answer(out, at, value, members, first, invert)

    return searching


def _one_nan(value: Any) -> Any:
    return np.where(np.isnan(value), complex(np.nan, np.nan), value)


# The steps for `for_each`.


def _take_column(
    at: Any, rows: Column, order: Column, out: Column, width: Any, column: Any
) -> None:
    out.put(at, rows.get(order.get(at) * width + column))


def _flag_values(at: Any, values: Column, heads: Column, equal_nan: Any) -> None:
    value, before = values.get(at), values.get(np.maximum(at - 1, 0))
    merged = np.isnan(value) & np.isnan(before) & (equal_nan != 0)
    heads.put(at, (at == 0) | ((value != before) & ~merged))


def _flag_first(at: Any, heads: Column) -> None:
    heads.put(at, at == 0)


def _flag_rows(at: Any, rows: Column, heads: Column, width: Any) -> None:
    # Threads may race to a flag, but all of them write the same.
    differs = rows.get(at) != rows.get(at + width)
    heads.put(instructions.divide(at, width)[0] + 1, np.True_, guard=differs)


def _compact(at: Any, heads: Column, numbers: Column, starts: Column) -> None:
    starts.put(numbers.get(at) - 1, at, guard=heads.get(at))


def _measure(run: Any, starts: Column, lengths: Column, last: Any, size: Any) -> None:
    end = np.where(run == last, size, starts.get(np.minimum(run + 1, last)))
    lengths.put(run, end - starts.get(run))


def _rank(at: Any, runs: Column, ranks: Column) -> None:
    ranks.put(runs.get(at), at + 1)


def _renumber(at: Any, numbers: Column, ranks: Column) -> None:
    numbers.put(at, ranks.get(numbers.get(at) - 1))


def _return_numbers(at: Any, numbers: Column, origins: Column, inverse: Column) -> None:
    inverse.put(origins.get(at), numbers.get(at) - 1)


def _count_from_zero(at: Any, numbers: Column, inverse: Column) -> None:
    inverse.put(at, numbers.get(at) - 1)
