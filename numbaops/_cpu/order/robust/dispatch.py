"""Robust statistics over any axes: choosing a method, and the two that sort whole slices."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from numbaops._core import dtypes, formulas, keys, layout
from numbaops._core.fold import EMPTY
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes, Layout
from numbaops._core.loops import repeat
from numbaops._core.plans import planner
from numbaops._core.robust import Statistic
from numbaops._core.sorted_slice import NODE_BITS, Ascending, Sums, SumTree, terms
from numbaops._core.trace import Traced
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, WORD_BYTES, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, only_if
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.order import interpolate, slice_buffers
from numbaops._cpu.order.network import driver, steps
from numbaops._cpu.order.robust import long_slice
from numbaops._cpu.order.slice_buffers import LENGTH, SLICES, Lines
from numbaops._cpu.pointers.launch import Kernel, Pointer
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.sorting import radix

# A longer slice is surveyed by all threads. That saves sorting it, at a cost for each slice.
LONGEST_SORTED = 1 << 18

_KEY, _FLOAT = Access(np.dtype(np.uint64), 0), Access(dtypes.FLOAT64, 0)


def robust(
    array: np.ndarray, settings: np.ndarray, *, axes: Axes, statistic: Statistic
) -> tuple[int, list[np.ndarray]]:
    """The flags, and each result with the reduced axes kept. See `Ordering`."""
    order, shape, strides, by_network = _plan(statistic, layout.of(array), axes)
    found = np.ndarray(shape, statistic.dtype, strides=strides)
    if by_network:
        flags = by_network(array, found, settings)
    else:
        moved, table = array.transpose(order), found.ravel("K").reshape(statistic.results, -1)
        is_long = array.size // table.shape[1] > LONGEST_SORTED
        flags = (_one_by_one if is_long else _of_lines)(
            statistic, moved, len(axes), settings, table
        )
    return flags, [found[k, ...] for k in range(statistic.results)]


@planner
def _plan(
    statistic: Statistic, array: Layout, axes: Axes
) -> tuple[list[int], tuple[int, ...], tuple[int, ...], driver.Run | None]:
    """The results lie one after the other, each in the order in which the slices are taken."""
    order, itemsize = layout.memory_order(array.shape, array.strides), statistic.dtype.itemsize
    kept = layout.reduced_shape(array.shape, axes, keepdims=True)
    places, gap = layout.dense_strides(kept, itemsize, order), math.prod(kept) * itemsize
    out = tuple(0 if k in axes else x for k, x in enumerate(places)), 1, gap
    by_network = driver.plan(_RobustRows, statistic, array, axes, out)
    return (
        slice_buffers.axes_last(order, axes),
        (statistic.results, *kept),
        (gap, *places),
        by_network,
    )


def _one_by_one(
    statistic: Statistic, array: np.ndarray, depth: int, settings: np.ndarray, table: np.ndarray
) -> int:
    wide, slices = replace(statistic, dtype=dtypes.FLOAT64), array.shape[: array.ndim - depth]
    flags, narrowed = 0, Formula(formulas.same, statistic.dtype)
    for number, index in enumerate(np.ndindex(slices)):
        results = np.empty((statistic.results, 1), statistic.dtype)
        if found := long_slice.of(wide, array[index], settings):
            flags |= EMPTY if found[0] else 0
            evaluate(narrowed, np.array(found[1:]), out=results[:, 0])
        else:
            flags |= _of_lines(statistic, array[index], depth, settings, results)
        table[:, number] = results[:, 0]
    return flags


def _settings(emitter: Vectors, statistic: Statistic, address: Any) -> list[Traced]:
    places = [emitter.builder.add(address, WORD(k * WORD_BYTES)) for k in range(statistic.settings)]
    return [emitter.load(_FLOAT, place, WORD(0)) for place in places]


class _Lanes(Ascending):
    """Neighbouring slices in sorted rows. A walk over all rows beats a search in each lane."""

    def __init__(self, emitter: Vectors, row: Access, memory: Any, length: Any, count: Any) -> None:
        super().__init__(emitter.spread_word(length))
        self._emitter, self._row, self._memory, self._count = emitter, row, memory, count
        self._rows = Vectors(emitter.builder).spread_word(length)

    def held(self, place: Any) -> Any:
        dtype = np.dtype(self._row.dtype)
        columns = self._emitter.load(Access(None, None), self._memory, WORD(dtype.itemsize))
        return self._emitter.fetch(dtype, columns + place * CACHE_LINE).astype(np.float64)

    def present(self) -> Any:
        return self.length if self._count is None else self._count.astype(np.int64)

    def within(self, low: Any, high: Any) -> tuple[Any, Any]:
        return self._totals(lambda place, value: (value < low, value <= high), np.int64(0))

    def sums(self, first: Any, last: Any, origin: Any, unit: Any) -> Sums:
        def of_row(place: Any, value: Any) -> Sums:
            return terms(np.where((place >= first) & (place < last), value, origin), origin, unit)

        return self._totals(of_row, np.float64(0))

    def _totals(self, of_row: Callable[[Any, Any], tuple[Any, Any]], zero: Any) -> tuple[Any, Any]:
        """The two sums of `of_row(place, value)` over all rows."""
        emitter = self._emitter

        def add(first: Any, second: Any, row: Any) -> tuple[Any, ...]:
            at = emitter.builder.add(self._memory, (row * CACHE_LINE).parts[0])
            value = emitter.load(self._row, at, WORD(0)).astype(np.float64)
            more = of_row(emitter.spread_value(row), value)
            return first + more[0], second + more[1], row + 1

        initial = emitter.lift(zero), zero, self._rows * 0
        first, second, _ = repeat(lambda *x: x[-1] < self._rows, add, *initial)
        return first, second


class _RobustRows(steps.SummaryRows):
    """Gives all the results of a statistic at once."""

    _recipe: Statistic

    @staticmethod
    def result(recipe: Any, dtype: np.dtype) -> np.dtype:
        return recipe.dtype

    def give(
        self, builder: Any, memory: Any, tally: Any, k: Any, at: Any, stride: Any, *rest: Any
    ) -> Any:
        left, first, length, settings, gap = rest
        emitter, memory, count = self._part(builder, memory, tally, first)
        ordered = _Lanes(emitter, self._row, memory, length, count if self._has_gaps else None)
        is_empty, *found = self._recipe.of(ordered, *_settings(emitter, self._recipe, settings))

        def emit(limit: Any) -> Any:
            exist = emitter.first_lanes(limit) if limit else np.True_
            for number, value in enumerate(found):
                target = builder.add(at, builder.mul(gap, WORD(number)))
                emitter.store(value, self._target, target, stride, mask=exist)
            return builder.select(emitter.any(is_empty & exist), WORD(EMPTY), WORD(0))

        return emitter.whole_or_part(left, emit)


class _Line(SumTree):
    """The sorted keys of a slice's values as float64. The memory before them is for the tree."""

    def __init__(self, emitter: Vectors, address: Any, length: Any) -> None:
        super().__init__(emitter.spread_word(length))
        self._emitter, self._address = emitter, emitter.spread_word(address)

    def held(self, place: Any) -> Any:
        at = (self._address + place * WORD_BYTES).parts[0]
        return keys.decode(self._emitter.load(_KEY, at, WORD(0)), dtypes.FLOAT64)

    def load(self, word: Any) -> Any:
        return self._emitter.load(_FLOAT, self._before(word), WORD(0))

    def store(self, word: Any, value: Any) -> None:
        self._emitter.store(value, _FLOAT, self._before(word), WORD(0))

    def fill(self) -> None:
        """Add up all the nodes, level by level."""

        def add_next(shift: Any, number: Any) -> tuple[Any, Any]:
            self.add_up(shift, number)
            is_last = number + 1 == self.length >> shift
            return np.where(is_last, shift + NODE_BITS, shift), np.where(is_last, 0, number + 1)

        zero = self.length * 0
        repeat(lambda shift, _: self.length >> shift > 0, add_next, zero + NODE_BITS, zero)

    def _before(self, word: Any) -> Any:
        return (self._address - (word + 1) * WORD_BYTES).parts[0]


class _Concluding:
    """The step `(line, length, settings, out, gap)`: write a line's results, and give the flags.

    It overwrites up to `SumTree.words(length)` words before the line.
    """

    def __init__(self, statistic: Statistic) -> None:
        self._statistic = statistic

    def run(self, builder: Any, line: Any, length: Any, settings: Any, out: Any, gap: Any) -> Any:
        emitter, statistic = Vectors(builder), self._statistic
        given = _settings(emitter, statistic, settings)
        ordered = _Line(emitter, line, length)
        if statistic.needs_sums:
            ordered.fill()
        is_empty, *found = statistic.of(ordered, *given)
        for number, value in enumerate(found):
            target = builder.add(out, builder.mul(gap, WORD(number)))
            emitter.store(value, Access(statistic.dtype, 1), target, WORD(0))
        return builder.select(emitter.any(is_empty), WORD(EMPTY), WORD(0))


def _of_lines(
    statistic: Statistic, array: np.ndarray, depth: int, settings: np.ndarray, table: np.ndarray
) -> int:
    room = radix.room(array.size // table.shape[1], ordered=False)
    job = Lines(array, depth, room, dtype=dtypes.FLOAT64)
    code = radix.address(), interpolate.address(_Concluding, statistic)
    arrays = *job.arrays, settings, table.view(np.uint8)
    return _conclude_lines(job.bounds, *arrays, table.itemsize, room, *code)


@Kernel
def _conclude_lines(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    settings: Pointer,
    out: Pointer,
    itemsize: int,
    room: int,
    sorter: int,
    concluder: int,
) -> int:
    own, length, flags = slice_buffers.own(shape, scratch, chunk), shape[LENGTH], 0
    group, gap = advance(own, room), shape[SLICES] * itemsize
    for at in range(start, stop, slice_buffers.pace(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line, target = advance(group, k * length), address_of(out) + (first + k) * itemsize
            radix.sort(sorter, line, length, only_if(False, own), own)
            # Before the line lies the sort's scratch or an earlier line, and both are done with.
            flags |= call_address(
                concluder, address_of(line), length, address_of(settings), target, gap
            )
    return flags
