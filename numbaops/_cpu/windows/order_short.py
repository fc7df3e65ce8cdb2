"""Quantiles and ranks of short windows. Each SIMD lane visits its whole window for each result.

A window over several axes has an input for each place of its cross section.
"""

from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import State
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.trace import Traced
from numbaops._core.types import Value
from numbaops._core.windows import Extent, OrderStatistic
from numbaops._cpu.compile.intrinsics import WORD
from numbaops._cpu.simd import emitted_loops
from numbaops._cpu.simd.emitted_loops import LANES, Rows, only_if, repeat, words_at
from numbaops._cpu.simd.vectors import Access
from numbaops._cpu.windows import panels
from numbaops._cpu.windows.panels import Buffer

# Beyond this many bytes in a window, `order_long` is quicker.
_LONGEST_BYTES = 1024


def working_dtype(source: np.dtype) -> np.dtype:
    """The float type to work in. It has NaN to pad with, and SIMD minima on every processor."""
    return dtypes.promote(dtypes.native(source), dtypes.FLOAT32)


@planner
def takes(source: np.dtype, window: int) -> bool:
    """Whether this method is exact, and the quicker."""
    is_rounded = source.kind in "iu" and source.itemsize == 8
    return not is_rounded and window * working_dtype(source).itemsize <= _LONGEST_BYTES


@planner
def plan(order: OrderStatistic, arrays: tuple[Layout, ...], extent: Extent) -> Callable[..., int]:
    """The job `((q, min_count), *inputs, out)`. The inputs have one shape and dtype."""
    (*inputs, out), (axis, span, mode) = arrays, extent
    dtype, count = working_dtype(inputs[0].dtype), len(inputs)
    length, results, gap = inputs[0].shape[axis], out.shape[axis], dtype.type(np.nan)
    shape = panels.cut(arrays, axis, results, 1, span.size)
    # It starts with the window before the first.
    bands = ((-span.before - 1, shape.units + span.size),)
    read = [Buffer(k, gap, bands, shape.units, length, mode) for k in range(count)]
    written = Buffer(count, np.zeros(1, out.dtype)[0], ((0, shape.units),), shape.units, results)
    routine = emitted_loops.address(_quantiles if order.method else _ranks, order, dtype, count)
    buffers = read, [written], [Buffer(None, gap, ((0, count * span.size + 1),))]
    return panels.plan(routine, (span.size,), arrays, axis, shape, *buffers)


class _Panel:
    """The arguments of a routine, for so many `inputs`."""

    def __init__(
        self, order: OrderStatistic, dtype: np.dtype, inputs: int, *arguments: Value
    ) -> None:
        memory, words, scalars, work, self.results = arguments
        found, settings = words_at(words), words_at(scalars, np.float64, LANES)
        # The inputs are evenly spaced, and the output follows them.
        starts = [memory + next(found) for _ in range(inputs + 1)]
        self._first, self._pitch, self._inputs = starts[0], starts[1] - starts[0], inputs
        self.out, self.ascending = Rows(starts[-1], order.result), Rows(work + next(found), dtype)
        self.window = next(found)
        self.q, self.min_count = next(settings), next(settings)
        self.one_q = next(words_at(scalars, np.float64))
        self.size, self.last = self.window * inputs, Rows(starts[inputs - 1], dtype)

    def over_inputs(self, body: Callable[..., State], *state: Value) -> State:
        """Emit `state = body(rows, *state)` for each input."""

        def step(k: Value, *state: Value) -> State:
            return body(Rows(self._first + k * self._pitch, self.last.dtype), *state)

        return repeat(self._first.emitter.lift(self._inputs), step, *state)


def _present(value: Value) -> Value:
    return np.where(np.isnan(value), 0, value.dtype.type(1))


def _nan_as_inf(value: Value) -> Value:
    """Gaps are kept at the top of the sorted window."""
    return np.where(value < np.inf, value, np.inf)


def _quantiles(order: OrderStatistic, dtype: np.dtype, inputs: int, *words: Value) -> None:
    """Each lane keeps its window in order. One pass takes a value out and puts the next in."""
    panel, method = _Panel(order, dtype, inputs, *words), order.method
    ascending, emitter = panel.ascending, panel.ascending.emitter
    assert method

    def insert(value: Value, filled: Value, count: Value) -> State:
        def step(k: Value, rising: Value) -> State:
            ascending[k], rising = emitter.in_order(ascending[k], rising)
            return (rising,)

        (ascending[filled],) = repeat(filled, step, _nan_as_inf(value))
        return filled + 1, count + _present(value)

    def replace(old: Value, new: Value, count: Value) -> State:
        count = count + (_present(new) - _present(old))
        old, new = _nan_as_inf(old), _nan_as_inf(new)

        def step(k: Value, own: Value, below: Value) -> State:
            above = ascending[k + 1]
            staying = np.where(own < old, own, above)
            ascending[k] = emitter.in_order(below, emitter.in_order(staying, new)[0])[1]
            return above, staying

        repeat(panel.size, step, ascending[0], emitter.lift(-np.inf, dtype))
        return (count,)

    def fill(row: Value, *state: Value) -> State:
        return panel.over_inputs(lambda values, *state: insert(values[row], *state), *state)

    def slide(row: Value, count: Value) -> State:
        (count,) = panel.over_inputs(lambda x, n: replace(x[row], x[row + panel.window], n), count)
        has_gaps = Traced(row.emitter, np.bool, emitter.any(count != full))
        with only_if(has_gaps):
            *ranks, share = method.locate(count.astype(np.float64), panel.q)
            columns = emitter.load(
                Access(None, None), ascending.start.parts[0], WORD(dtype.itemsize)
            )
            low, high = (
                emitter.fetch(dtype, columns + x * (LANES * dtype.itemsize)) for x in ranks
            )
            panel.out[row] = order.quantile(low, high, share, count, panel.min_count)
        with only_if(~has_gaps):
            found = ascending[lower], ascending[upper], emitter.spread_value(full_share)
            panel.out[row] = order.quantile(*found, full, panel.min_count)
        return (count,)

    # Full windows all have their quantile at the same ranks.
    full = emitter.spread_value(panel.size.astype(dtype))
    lower, upper, full_share = method.locate(panel.size.astype(np.float64), panel.one_q)
    ascending[panel.size] = np.inf
    _, count = repeat(panel.window, fill, panel.size * 0, emitter.lift(0, dtype))
    repeat(panel.results, slide, count)


def _ranks(order: OrderStatistic, dtype: np.dtype, inputs: int, *words: Value) -> None:
    panel, whole = _Panel(order, dtype, inputs, *words), np.dtype(f"i{dtype.itemsize}")
    window, emitter = panel.window, panel.last.emitter

    def fill(row: Value, count: Value) -> State:
        return panel.over_inputs(lambda values, count: (count + _present(values[row]),), count)

    def slide(row: Value, count: Value) -> State:
        last = panel.last[row + window]

        def visit(values: Rows, count: Value, lead: Value) -> State:
            def compare(k: Value, lead: Value) -> State:
                other = values[row + 1 + k]
                return (lead + (other < last).astype(whole) - (other > last).astype(whole),)

            count = count + (_present(values[row + window]) - _present(values[row]))
            return count, *repeat(window, compare, lead)

        count, lead = panel.over_inputs(visit, count, emitter.lift(0, whole))
        panel.out[row] = order.rank(lead.astype(np.int32), count, np.isnan(last), panel.min_count)
        return (count,)

    repeat(panel.results, slide, *repeat(window, fill, emitter.lift(0, dtype)))
