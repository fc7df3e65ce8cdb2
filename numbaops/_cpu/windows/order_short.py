"""Quantiles and ranks of short windows. Each SIMD lane visits its whole window for each result."""

from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.types import Value
from numbaops._core.windows import OrderStatistic, Span
from numbaops._cpu.compile.intrinsics import WORD
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.windows import emitted_loops, panels
from numbaops._cpu.windows.emitted_loops import LANES, Rows, repeat, words_at
from numbaops._cpu.windows.panels import Buffer

# Beyond this many bytes in a window, `order_long` is quicker.
_LONGEST_BYTES = 1024


def _working_dtype(source: np.dtype) -> np.dtype:
    """The float type to work in. It has NaN to pad with, and SIMD minima on every processor."""
    return dtypes.promote(dtypes.native(source), dtypes.FLOAT32)


@planner
def takes(source: np.dtype, window: int) -> bool:
    """Whether this method is exact, and the quicker."""
    is_rounded = source.kind in "iu" and source.itemsize == 8
    return not is_rounded and window * _working_dtype(source).itemsize <= _LONGEST_BYTES


@planner
def plan(
    order: OrderStatistic, array: Layout, out: Layout, axis: int, span: Span
) -> Callable[..., int]:
    """The job `((q, min_count), array, out)`."""
    dtype = _working_dtype(array.dtype)
    length, gap = array.shape[axis], dtype.type(np.nan)
    shape = panels.cut((array, out), axis, length, 1, span.size)
    # It starts with the window before the first.
    read = Buffer(0, gap, ((-span.before - 1, shape.units + span.size),), shape.units, length)
    written = Buffer(1, np.zeros((), out.dtype)[()], ((0, shape.units),), shape.units, length)
    routine = emitted_loops.address(_quantiles if order.method else _ranks, order, dtype)
    buffers = [read], [written], [Buffer(None, gap, ((0, span.size + 1),))]
    return panels.plan(routine, (shape.units, span.size), (array, out), axis, shape, *buffers)


def _operands(order: OrderStatistic, dtype: np.dtype, *arguments: Value) -> State:
    memory, words, scalars, *_ = arguments
    found, settings = words_at(words), words_at(scalars, np.float64, LANES)
    rows = [Rows(memory + next(found), kind) for kind in (dtype, order.result, dtype)]
    return *rows, next(found), next(found), next(settings), next(settings)


def _present(value: Value) -> Value:
    return np.where(np.isnan(value), 0, value.dtype.type(1))


def _nan_as_inf(value: Value) -> Value:
    """Gaps are kept at the top of the sorted window."""
    return np.where(value < np.inf, value, np.inf)


def _quantiles(order: OrderStatistic, dtype: np.dtype, *words: Value) -> None:
    """Each lane keeps its window in order. One pass takes a value out and puts the next in."""
    values, out, ascending, results, window, q, min_count = _operands(order, dtype, *words)
    emitter, method = values.emitter, order.method
    assert method

    def insert(row: Value, count: Value) -> State:
        def step(k: Value, rising: Value) -> State:
            ascending[k], rising = emitter.in_order(ascending[k], rising)
            return (rising,)

        (ascending[row],) = repeat(row, step, _nan_as_inf(values[row]))
        return (count + _present(values[row]),)

    def replace(row: Value, count: Value) -> State:
        old, new = values[row], values[row + window]
        count = count + (_present(new) - _present(old))
        old, new = _nan_as_inf(old), _nan_as_inf(new)

        def step(k: Value, own: Value, below: Value) -> State:
            above = ascending[k + 1]
            staying = np.where(own < old, own, above)
            ascending[k] = emitter.in_order(below, emitter.in_order(staying, new)[0])[1]
            return above, staying

        repeat(window, step, ascending[0], emitter.lift(-np.inf, dtype))
        *ranks, share = method.locate(count.astype(np.float64), q)
        columns = emitter.load(Access(None, None), ascending.start.parts[0], WORD(dtype.itemsize))
        low, high = (emitter.fetch(dtype, columns + x * (LANES * dtype.itemsize)) for x in ranks)
        out[row] = order.quantile(low, high, share, count, min_count)
        return (count,)

    ascending[window] = np.inf
    repeat(results, replace, *repeat(window, insert, emitter.lift(0, dtype)))


def _ranks(order: OrderStatistic, dtype: np.dtype, *words: Value) -> None:
    values, out, _, results, window, _, min_count = _operands(order, dtype, *words)
    whole = np.dtype(f"i{dtype.itemsize}")

    def rank(row: Value, count: Value) -> State:
        last = values[row + window]
        count = count + (_present(last) - _present(values[row]))

        def compare(k: Value, lead: Value) -> State:
            other = values[row + 1 + k]
            return (lead + (other < last).astype(whole) - (other > last).astype(whole),)

        (lead,) = repeat(window - 1, compare, values.emitter.lift(0, whole))
        out[row] = order.rank(lead.astype(np.int32), count, np.isnan(last), min_count)
        return (count,)

    none = values.emitter.lift(0, dtype)
    repeat(results, rank, *repeat(window, lambda k, count: (count + _present(values[k]),), none))
