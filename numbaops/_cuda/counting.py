"""Integers of a narrow range are grouped by counting them, in one pass and one wait.

Their range isn't known beforehand, so the counters are centred on the first value. If the counts
then add up to the array's size, no value lay beyond them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numbaops._core.factors import Factors, Wanted
from numbaops._core.types import Value
from numbaops._cuda import dense, tally
from numbaops._cuda.bins import send
from numbaops._cuda.compile.compiler import Words
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import View
from numbaops._cuda.simt import operands

# Fewer values than this are sorted in less time than it takes to fetch the counters.
FEWEST = 4096


def _counted(array: View) -> tuple[int, np.ndarray] | None:
    """The least value and, on the host, how often each from it to the greatest occurs."""
    if array.dtype.kind not in "iu" or array.size < FEWEST:
        return None
    # The value of the first counter follows the counters, so that one copy fetches both.
    bins = tally.SHARED_BINS
    words = arrays.empty([bins + 1], np.int64)
    for_each(_start, words.size, array, words, bins)
    tally.add_counts(words.part([bins], [8]), _From(), [array], [words.part([1], [8], 8 * bins)])
    fetched = arrays.download(words)
    if fetched[:-1].sum() != array.size:
        return None
    first, last = np.flatnonzero(fetched[:-1])[[0, -1]].tolist()
    low = int((fetched[-1:] + first).astype(array.dtype)[0])
    # The subtraction wraps around, which makes neighbours of the least and greatest 64-bit values.
    return (
        (low, fetched[first : last + 1])
        if low + last - first <= np.iinfo(array.dtype).max
        else None
    )


def dense_range(array: View) -> tuple[int, View] | None:
    """The least value and the distinct ones, if counting shows that they fill a range."""
    if (found := _counted(array)) is None or not found[1].all():
        return None
    low, values = found[0], arrays.empty(found[1].shape, array.dtype)
    for_each(_count_up, values.size, values, operands.as_word(low))
    return low, values


def factorize(array: View, wanted: Wanted) -> Factors | None:
    """The groups in ascending order, without their first positions, if counting finds them."""
    if (found := _counted(array)) is None:
        return None
    (low, counts), index = found, wanted.index_dtype
    present, codes = np.flatnonzero(counts), None
    if wanted.codes:
        codes, table = arrays.empty(array.shape, index), np.cumsum(counts > 0, dtype=index) - 1
        start = operands.as_word(low)
        for_each(_look_up, codes.size, dense.items(array), send(table), codes, start, table.size)
    values = present.astype(array.dtype) + array.dtype.type(low)
    sizes = send(counts[present].astype(index)) if wanted.counts else None
    return Factors(send(values) if wanted.values else None, None, codes, sizes)


@dataclass(frozen=True)
class _From(tally.Binner):
    def bin_of(self, values: Sequence[Value], tables: Sequence[Column], numbers: Words) -> Value:
        value = values[0].astype(np.int64)
        return value - tables[0].get(value * 0)


# The steps for `for_each`.


def _start(at: Value, values: Column, words: Column, bins: Value) -> None:
    words.put(at, np.where(at == bins, values.get(at * 0).astype(np.int64) - (bins >> 1), 0))


def _count_up(at: Value, out: Column, start: Value) -> None:
    out.put(at, start + at)


def _look_up(
    at: Value, values: Column, table: Column, codes: Column, start: Value, length: Value
) -> None:
    # A value that has changed since it was counted must not lead outside the table.
    place = np.minimum(np.maximum(values.get(at).astype(np.int64) - start, 0), length - 1)
    codes.put(at, table.get(place))
