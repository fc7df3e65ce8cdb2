"""Order statistics of long moving windows, by a wavelet matrix of the values' ranks.

From the highest bit down, the ranks are partitioned stably by that bit. A window stays one range,
and follows the side that holds the value it seeks. So a slice takes a pass per bit of its length,
whatever the window.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from numbaops._core import dtypes
from numbaops._core.reducers.sums import Sum
from numbaops._core.types import Value
from numbaops._core.windows import Extent, OrderStatistic, Span, source_place
from numbaops._cuda import dense, scans
from numbaops._cuda.compile import instructions
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.gather import pick
from numbaops._cuda.order import ranks, slices, sorts
from numbaops._cuda.windows import short_order


def narrow(array: View, axis: int, start: int, stop: int, /) -> View:
    """A view of the places from `start` up to `stop` along `axis`."""
    shape = *array.shape[:axis], stop - start, *array.shape[axis + 1 :]
    return array.part(shape, array.strides, start * array.strides[axis])


def bounded_order(*operands: object, **params: object) -> NoReturn:
    """There is no kernel for this, nor for windows over several axes."""
    raise NotImplementedError(
        "moving quantiles and ranks by x, or over several axes, don't run on a GPU: move the array "
        "with numbaops.to_host first"
    )


def moving_order(
    array: View, order: OrderStatistic, extents: Sequence[Extent], *, q: float, min_count: int
) -> View:
    """`order` of the values in each window."""
    (axis, span, mode), *others = extents
    if others:
        bounded_order()
    if span.size <= short_order.LONGEST:
        return short_order.moving_order(array, order, extents[0], q, min_count)
    if not mode:
        return _within_slices(array, order, axis, span, q, min_count)
    length = array.shape[axis]
    places = source_place(np.arange(-span.before, length + span.after), length, mode)
    found = _within_slices(pick(array, dense.listed(places), axis), order, axis, span, q, min_count)
    inside = narrow(found, axis, span.before, span.before + length)
    return evaluate.copy(inside, slices.new_result(array, axis, order.result))


def _within_slices(
    array: View, order: OrderStatistic, axis: int, span: Span, q: float, min_count: int
) -> View:
    rows, size, length = slices.along_one(array, axis), array.size, array.shape[axis]
    kind, last = dense.position_dtype(size), len(array.shape) - 1
    # Equal values share a rank, which is their first place in order. Gaps come last.
    codes, flags = arrays.empty([size], kind), arrays.empty([size], dtypes.BOOL)
    ranked = dense.items(ranks.ranks(rows, last, ties="min", skip_nan=True))
    for_each(_encode, size, ranked, codes, flags, length)
    present = scans.scan(Sum(dtypes.BOOL, kind), flags, 0)
    settings = np.array([q, min_count], np.float64).view(np.int64).tolist()
    where: tuple[Value, ...] = present, length, *span, *settings

    # Each search has its range, and the rank that it seeks or else the lead that it has counted.
    searches = [arrays.empty([size], kind) for _ in range(6 if order.method else 4)]
    for_each(_Start(order), size, codes, *where, *searches)
    for bit in reversed(range(length.bit_length())):
        for_each(_flag_zeros, size, codes, flags, bit)
        zeros, parted = scans.scan(Sum(dtypes.BOOL, kind), flags, 0), arrays.empty([size], kind)
        for_each(_Descend(order), size, codes, parted, zeros, bit, size, *searches)
        codes = parted
    found = arrays.empty(rows.shape, order.result)
    ascending = dense.items(sorts.sort_along(rows, last)) if order.method else ranked
    for_each(_Finish(order), size, codes, ascending, found, *where, *searches)
    return slices.as_result(found, array, axis, order.result)


def _before(totals: Column, place: Value) -> Value:
    """How many flags precede `place`, given their running `totals`."""
    return np.where(place > 0, totals.get(np.maximum(place - 1, 0)), 0).astype(np.int64)


class _Window:
    """The window of the result `at`. Places are counted through all the slices."""

    def __init__(self, at: Value, present: Column, *numbers: Value) -> None:
        length, before, after, *settings = numbers
        self.first = at - instructions.divide(at, length)[1]
        self.start = np.maximum(at - before, self.first)
        self.stop = np.minimum(at + after + 1, self.first + length)
        self.is_cut = self.stop <= at + after
        self.count = (_before(present, self.stop) - _before(present, self.start)).astype(np.float64)
        self.q, self.min_count = (instructions.from_words([x], dtypes.FLOAT64)[0] for x in settings)


# The steps for `for_each`.


def _encode(at: Value, ranked: Column, codes: Column, present: Column, length: Value) -> None:
    rank = ranked.get(at)
    code = np.where(rank > 0, rank - 1, 0).astype(np.int64)
    codes.put(at, np.where(np.isnan(rank), length, code))
    present.put(at, ~np.isnan(rank))


def _flag_zeros(at: Value, codes: Column, flags: Column, bit: Value) -> None:
    flags.put(at, codes.get(at) >> bit & 1 == 0)


@dataclass(frozen=True)
class _Start:
    order: OrderStatistic

    def __call__(self, at: Value, codes: Column, *rest: Value) -> None:
        window, searches = _Window(at, *rest[:6]), rest[6:]
        ends = window.start, window.stop
        if method := self.order.method:
            lower, upper, _ = method.locate(window.count, window.q)
            values: tuple[Value, ...] = *ends, lower, *ends, upper
        else:
            values = *ends, np.int64(0), codes.get(window.stop - 1)
        for column, value in zip(searches, values, strict=True):
            column.put(at, value)


@dataclass(frozen=True)
class _Descend:
    order: OrderStatistic

    def __call__(
        self, at: Value, codes: Column, parted: Column, zeros: Column, *rest: Value
    ) -> None:
        bit, size, *searches = rest
        all_zeros, code = zeros.get(size - 1), codes.get(at)

        def moved(place: Value, is_one: Value) -> Value:
            earlier = _before(zeros, place)
            return np.where(is_one, all_zeros + place - earlier, earlier)

        parted.put(moved(at, code >> bit & 1 != 0), code)
        for first in range(0, len(searches) - 2, 3):
            starts, stops, numbers = searches[first : first + 3]
            start, stop, number = starts.get(at), stops.get(at), numbers.get(at)
            inside = _before(zeros, stop) - _before(zeros, start)
            if self.order.method:
                is_one, inside = number >= inside, -inside
            else:
                is_one = searches[3].get(at) >> bit & 1 != 0
            numbers.put(at, number + np.where(is_one, inside, 0))
            starts.put(at, moved(start, is_one))
            stops.put(at, moved(stop, is_one))


@dataclass(frozen=True)
class _Finish:
    order: OrderStatistic

    def __call__(
        self, at: Value, codes: Column, ascending: Column, out: Column, *rest: Value
    ) -> None:
        window, length, (starts, stops, numbers, *more) = _Window(at, *rest[:6]), rest[1], rest[6:]
        if method := self.order.method:
            found = [np.minimum(codes.get(x.get(at)), length - 1) for x in (starts, more[0])]
            low, high = (ascending.get(window.first + code) for code in found)
            share = method.locate(window.count, window.q)[2]
            out.put(at, self.order.quantile(low, high, share, window.count, window.min_count))
        else:
            lead = 2.0 * numbers.get(at) + (stops.get(at) - starts.get(at)) - window.count
            is_gap = window.is_cut | (more[0].get(at) == length)
            out.put(at, self.order.rank(lead, window.count, is_gap, window.min_count))
