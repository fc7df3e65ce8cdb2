"""Robust statistics over any axes: the choice of method, and the two that sort whole slices."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from llvmlite import ir

from numbaops._core import dtypes, formulas, keys, layout
from numbaops._core.fold import EMPTY
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes, Layout
from numbaops._core.loops import repeat
from numbaops._core.plans import planner
from numbaops._core.robust import Statistic
from numbaops._core.sorted_slice import NODE_BITS, SortedSlice, Sums, SumTree, terms
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD, WORD_BYTES, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, only_if
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.order import interpolate, slice_buffers
from numbaops._cpu.order.network import driver, steps
from numbaops._cpu.order.robust import long_slice
from numbaops._cpu.order.slice_buffers import LENGTH, SLICES, SliceJob
from numbaops._cpu.pointers.launch import Kernel, Pointer
from numbaops._cpu.simd.vectors import Access, Vectors
from numbaops._cpu.sorting import radix

# All threads summarize a longer slice in buckets. That avoids a sort, but has a fixed cost.
LONGEST_SORTED = 1 << 19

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
        method = _of_long_slices if is_long else _of_slices
        flags = method(statistic, moved, len(axes), settings, table)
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
    moved = slice_buffers.axes_last(order, axes)
    return moved, (statistic.results, *kept), (gap, *places), by_network


def _of_long_slices(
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
            flags |= _of_slices(statistic, array[index], depth, settings, results)
        table[:, number] = results[:, 0]
    return flags


def _settings(emitter: Vectors, statistic: Statistic, address: ir.Value) -> list[Traced]:
    places = [emitter.builder.add(address, WORD(k * WORD_BYTES)) for k in range(statistic.settings)]
    return [emitter.load(_FLOAT, place, WORD(0)) for place in places]


class _SortedLanes(SortedSlice):
    """Sorted slices in SIMD lanes. Reading all rows is quicker than a search in each lane."""

    def __init__(
        self, emitter: Vectors, row: Access, memory: ir.Value, length: ir.Value, count: Value
    ) -> None:
        super().__init__(emitter.spread_word(length))
        self._emitter, self._row, self._memory, self._count = emitter, row, memory, count
        self._rows = Vectors(emitter.builder).spread_word(length)

    def at(self, place: Value) -> Value:
        dtype = np.dtype(self._row.dtype)
        columns = self._emitter.load(Access(None, None), self._memory, WORD(dtype.itemsize))
        return self._emitter.fetch(dtype, columns + place * CACHE_LINE).astype(np.float64)

    def present(self) -> Value:
        return self.length if self._count is None else self._count.astype(np.int64)

    def within(self, low: Value, high: Value) -> tuple[Value, Value]:
        return self._totals(lambda place, value: (value < low, value <= high), np.int64(0))

    def sums(self, first: Value, last: Value, origin: Value, unit: Value) -> Sums:
        def of_row(place: Value, value: Value) -> Sums:
            return terms(np.where((place >= first) & (place < last), value, origin), origin, unit)

        return self._totals(of_row, np.float64(0))

    def _totals(
        self, of_row: Callable[[Value, Value], tuple[Value, Value]], zero: Value
    ) -> tuple[Value, Value]:
        """The two sums of `of_row(place, value)` over all rows."""
        emitter = self._emitter

        def add(first: Value, second: Value, row: Value) -> tuple[Value, ...]:
            at = emitter.builder.add(self._memory, (row * CACHE_LINE).parts[0])
            value = emitter.load(self._row, at, WORD(0)).astype(np.float64)
            more = of_row(emitter.spread_value(row), value)
            return first + more[0], second + more[1], row + 1

        initial = emitter.lift(zero), zero, self._rows * 0
        first, second, _ = repeat(lambda *x: x[-1] < self._rows, add, *initial)
        return first, second


class _RobustRows(steps.SummaryRows):
    """Writes all the results of a statistic at once."""

    _recipe: Statistic

    @staticmethod
    def result(recipe: Statistic, dtype: np.dtype) -> np.dtype:
        return recipe.dtype

    def write(
        self,
        builder: ir.IRBuilder,
        memory: ir.Value,
        tally: ir.Value,
        k: ir.Value,
        at: ir.Value,
        stride: ir.Value,
        *rest: ir.Value,
    ) -> ir.Value:
        left, first, length, settings, gap = rest
        emitter, memory, count = self._part(builder, memory, tally, first)
        ordered = _SortedLanes(emitter, self._row, memory, length, count if self._has_nan else None)
        is_empty, *found = self._recipe.of(ordered, *_settings(emitter, self._recipe, settings))

        def emit(limit: ir.Value | None) -> ir.Value:
            exist = emitter.first_lanes(limit) if limit else np.True_
            for number, value in enumerate(found):
                target = builder.add(at, builder.mul(gap, WORD(number)))
                emitter.store(value, self._target, target, stride, mask=exist)
            return builder.select(emitter.any(is_empty & exist), WORD(EMPTY), WORD(0))

        return emitter.whole_or_part(left, emit)


class _SortedKeys(SumTree):
    """The sorted keys of a slice's values as float64. The memory before them is for the tree."""

    def __init__(self, emitter: Vectors, address: ir.Value, length: ir.Value) -> None:
        super().__init__(emitter.spread_word(length))
        self._emitter, self._address = emitter, emitter.spread_word(address)

    def at(self, place: Value) -> Value:
        at = (self._address + place * WORD_BYTES).parts[0]
        return keys.decode(self._emitter.load(_KEY, at, WORD(0)), dtypes.FLOAT64)

    def load(self, word: Value) -> Value:
        return self._emitter.load(_FLOAT, self._before(word), WORD(0))

    def store(self, word: Value, value: Value) -> None:
        self._emitter.store(value, _FLOAT, self._before(word), WORD(0))

    def fill(self) -> None:
        """Add up all the nodes, level by level."""

        def add_next(shift: Value, number: Value) -> tuple[Value, Value]:
            self.add_up(shift, number)
            is_last = number + 1 == self.length >> shift
            return np.where(is_last, shift + NODE_BITS, shift), np.where(is_last, 0, number + 1)

        zero = self.length * 0
        repeat(lambda shift, _: self.length >> shift > 0, add_next, zero + NODE_BITS, zero)

    def _before(self, word: Value) -> ir.Value:
        return (self._address - (word + 1) * WORD_BYTES).parts[0]


class _WriteStatistic:
    """The step `(line, length, settings, out, gap)`: write a line's results, and give the flags.

    It overwrites up to `SumTree.words(length)` words before the line.
    """

    def __init__(self, statistic: Statistic) -> None:
        self._statistic = statistic

    def run(
        self,
        builder: ir.IRBuilder,
        line: ir.Value,
        length: ir.Value,
        settings: ir.Value,
        out: ir.Value,
        gap: ir.Value,
    ) -> ir.Value:
        emitter, statistic = Vectors(builder), self._statistic
        given = _settings(emitter, statistic, settings)
        ordered = _SortedKeys(emitter, line, length)
        if statistic.needs_sums:
            ordered.fill()
        is_empty, *found = statistic.of(ordered, *given)
        for number, value in enumerate(found):
            target = builder.add(out, builder.mul(gap, WORD(number)))
            emitter.store(value, Access(statistic.dtype, 1), target, WORD(0))
        return builder.select(emitter.any(is_empty), WORD(EMPTY), WORD(0))


def _of_slices(
    statistic: Statistic, array: np.ndarray, depth: int, settings: np.ndarray, table: np.ndarray
) -> int:
    room = radix.room(array.size // table.shape[1], ordered=False)
    job = SliceJob(array, depth, room, dtype=dtypes.FLOAT64)
    code = radix.address(), interpolate.address(_WriteStatistic, statistic)
    arrays = *job.arrays, settings, table.view(np.uint8)
    return _sort_and_summarize(job.bounds, *arrays, table.itemsize, *code)


@Kernel
def _sort_and_summarize(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    settings: Pointer,
    out: Pointer,
    itemsize: int,
    sorter: int,
    summarizer: int,
) -> int:
    own, group = slice_buffers.chunk_scratch(shape, scratch, chunk)
    length, gap, flags = shape[LENGTH], shape[SLICES] * itemsize, 0
    for at in range(start, stop, slice_buffers.group_elements(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line, target = advance(group, k * length), address_of(out) + (first + k) * itemsize
            radix.sort(sorter, line, length, only_if(False, own), own)
            # The tree overwrites the sort's scratch or an earlier line, and neither is needed now.
            flags |= call_address(
                summarizer, address_of(line), length, address_of(settings), target, gap
            )
    return flags
