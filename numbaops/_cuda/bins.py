"""Searches and histograms on a GPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core import bins, dtypes, keys, times
from numbaops._core.fold import Fold, FoldTuple, State
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.types import Value
from numbaops._core.window_bounds import bisect
from numbaops._cuda import dense, tally
from numbaops._cuda.compile.compiler import Kernel, Words, factory
from numbaops._cuda.dense import Column
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.elementwise.creation import filled, on_device
from numbaops._cuda.reductions import reduce
from numbaops._cuda.simt.operands import Launch


def fetch(array: Operand, /) -> np.ndarray:
    """A small array on the host. This waits for the queue."""
    if not isinstance(array, View):
        return array
    return arrays.download(dense.items(array)).reshape(array.shape)


def send(host: np.ndarray, /) -> View:
    """A small 1-d host array on the device, for reading. One call sends equal bytes only once."""
    dtype, words = dtypes.native(host.dtype), np.zeros(-(-host.nbytes // 8), np.int64)
    words.view(dtype)[: host.size] = host
    sent, key = arrays.sent.get(), words.tobytes()
    if key not in sent:
        sent[key] = dense.listed(words)
    return sent[key].part(host.shape, [dtype.itemsize], dtype=dtype)


@dataclass(frozen=True)
class _Extremes(FoldTuple):
    dtype: np.dtype

    def parts(self) -> tuple[Fold, ...]:
        return tuple(Extreme(self.dtype, self.dtype, largest=x) for x in (False, True))

    def absorb(self, block: State, *operands: Value) -> State:
        return self.join(part.absorb(own, *operands) for part, own in self.blocks(block))

    def results(self, state: State, *settings: Value) -> State:
        pairs = zip(self.parts(), self.states(state), strict=True)
        return self.join(part.results(own) for part, own in pairs)


def extremes(array: Operand, /) -> np.ndarray:
    """The least and the greatest of some real values, on the host. Both are NaN if any is."""
    axes = tuple(range(len(array.shape)))
    return dense.download_scalars(reduce.results(_Extremes(array.dtype), [array], (), axes))


def search(
    table: View, values: Operand, /, *, right: bool, sorter: View | None = None, back: bool = False
) -> View:
    """How many entries of the sorted `table` precede each value or, if `back`, follow it."""
    table, sought = _comparable(table, values)
    if sorter is not None and sorter.size and values.size:
        # The copy ensures that the indices that are read are the ones that were checked.
        sorter = evaluate.copy(sorter, order="C")
        bins.require_places(extremes(sorter), table.size)
        table = dense.take(table, dense.items(sorter))
    out = arrays.empty(values.shape, np.intp)
    launch = Launch(
        _search_kernel(table.dtype, sought.dtype), out.size, (out.size, int(right), int(back))
    )
    launch(table, table.size, dense.items(sought), out)
    return out


def bin_codes(samples: Sequence[Operand], edges: Sequence[np.ndarray], /) -> View:
    """Each element's bin, numbered in C order. Where it has none, the number of bins."""
    total = math.prod(bins.shape_of(edges))
    if not total:
        return filled(samples[0].shape, bins.code_dtype(total).type(0))
    codes = arrays.empty(samples[0].shape, bins.code_dtype(total))
    tables, values, numbers = _prepared(samples, edges)
    columns = *tables, *map(dense.items, values)
    dense.for_each(_write_code, codes.size, codes, total, *columns, *numbers)
    return codes


def bin_counts(samples: Sequence[Operand], edges: Sequence[np.ndarray], /) -> View:
    """How many elements each bin has, with an axis per sample."""
    counts = filled(bins.shape_of(edges), np.intp(0))
    if counts.size:
        tables, values, numbers = _prepared(samples, edges)
        tally.add_counts(counts, _BetweenEdges(), values, tables, numbers)
    return counts


def code_span(codes: View, /) -> int:
    """One more than the greatest of some integers. Raises if any is negative."""
    view = codes.part(codes.shape, codes.strides, dtype=bins.unsigned(codes.dtype))
    (greatest,) = reduce.results(Extreme(view.dtype, view.dtype), [view], (), (0,))
    return bins.span_of(fetch(greatest), codes.dtype)


def code_counts(codes: View, least: int, /) -> View:
    """How often each of the integers from 0 up occurs, for at `least` so many of them."""
    counts = filled([max(code_span(codes), least) if codes.size else least], np.intp(0))
    tally.add_counts(counts, _ByValue(), [codes])
    return counts


def bin_values(table: View, codes: View, /) -> View:
    """The elements of `table` at `codes` in C order, and zero for a code beyond them."""
    out = arrays.empty(codes.shape, table.dtype)
    if not table.size:
        return evaluate.copy(np.zeros((), table.dtype), out)
    dense.for_each(_pick, out.size, dense.items(table), dense.items(codes), out, table.size)
    return out


def _pick(position: Value, table: Column, codes: Column, out: Column, length: Value) -> None:
    code = codes.get(position).astype(np.int64)
    inside = (code >= 0) & (code < length)
    entry = table.get(np.where(inside, code, 0))
    out.put(position, np.where(inside, entry, np.zeros((), table.dtype)[()]))


def _comparable(table: View, values: Operand) -> tuple[View, View]:
    """Both in one unit if they are times, and the table dense. Kernels convert numbers."""
    dtype, _ = keys.common(table.dtype, values.dtype)
    if dtype.kind in "mM":
        return dense.items(table, dtype=dtype), _in_unit(on_device(values), dtype)
    return dense.items(table), on_device(values)


def _in_unit(values: View, dtype: np.dtype) -> View:
    is_ready = values.dtype == dtype
    return values if is_ready else evaluate.copy(values, arrays.empty(values.shape, dtype))


@factory
def _search_kernel(entries: np.dtype, sought: np.dtype) -> Kernel:
    @dense.per_thread
    def search(words: Words, at: Value, right: Value, back: Value) -> None:
        table, length, values, out = words
        entry, value = Column(table, entries).get, Column(values, sought).get(at)
        found = bisect(lambda place: bins.precedes(entry(place), value, right != 0), length)
        Column(out, dtypes.INT64).put(at, np.where(back != 0, length - found, found))

    return search


def _prepared(
    samples: Sequence[Operand], edges: Sequence[np.ndarray]
) -> tuple[list[View], list[View], Words]:
    """The tables, the samples and the numbers for `_BetweenEdges`. Each axis has some bins."""
    tables, values, numbers = [], [], []
    for sample, cuts in zip(samples, edges, strict=True):
        if sample.dtype.kind in "mM":
            cuts = times.converted("bins", cuts, times.common(cuts.dtype, sample.dtype))
        table, own = _comparable(send(cuts), sample)
        with np.errstate(all="ignore"):
            low, high = cuts[[0, -1]].astype(np.float64)
            line = np.array([low, (cuts.size - 1) / (high - low)])
        tables.append(table)
        values.append(own)
        numbers += [cuts.size - 1, *line.view(np.int64).tolist()]
    return tables, values, tuple(numbers)


@dataclass(frozen=True)
class _ByValue(tally.Binner):
    def bin_of(self, values: Sequence[Value], tables: Sequence[Column], numbers: Words) -> Value:
        return values[0].astype(np.int64)


@dataclass(frozen=True)
class _BetweenEdges(tally.Binner):
    """An axis has three numbers: its bins and, as bits, its first edge and its bins per unit."""

    def bin_of(self, values: Sequence[Value], tables: Sequence[Column], numbers: Words) -> Value:
        code: Value = 0
        for axis, (value, edges) in enumerate(zip(values, tables, strict=True)):
            count, *line = numbers[3 * axis : 3 * axis + 3]
            found = _bin_among(edges, count, value, _guess(value, count, line))
            code = np.where((code >= 0) & (found >= 0) & (found < count), code * count + found, -1)
        return code


def _guess(value: Value, count: Value, line: Sequence[Value]) -> Value:
    """The nearest bin if the edges were evenly spaced. A NaN gets the last."""
    # Most GPUs are far slower in float64.
    dtype = dtypes.FLOAT32 if value.dtype.itemsize <= 4 else dtypes.FLOAT64
    low, scale = (word.view(np.float64).astype(dtype) for word in line)
    number = value.view(np.int64) if value.dtype.kind in "mM" else value
    place, most = (number.astype(dtype) - low) * scale, count.astype(dtype)
    place = np.where(place < most, np.where(place > 0, place, 0), most)
    return np.minimum(place.astype(np.int64), count - 1)


def _bin_among(edges: Column, count: Value, value: Value, guess: Value) -> Value:
    """The value's bin, or -1 or `count` outside them. Only a wrong guess leaves a search to do."""

    def precedes(place: Value) -> Value:
        return bins.precedes(edges.get(place), value, place < count)

    has_left, has_right = precedes(guess), precedes(guess + 1)
    low = np.where(has_right, guess + 2, np.where(has_left, guess + 1, 0))
    high = np.where(has_right, count + 1, np.where(has_left, guess + 1, guess))
    return low + bisect(lambda k: precedes(low + k), high - low) - 1


def _write_code(at: Value, codes: Column, total: Value, *given: Value) -> None:
    """For each axis, `given` has the edges, the sample and three numbers."""
    axes = len(given) // 5
    values = [sample.get(at) for sample in given[axes : 2 * axes]]
    code = _BetweenEdges().bin_of(values, given[:axes], given[2 * axes :])
    codes.put(at, np.where(code < 0, total, code))
