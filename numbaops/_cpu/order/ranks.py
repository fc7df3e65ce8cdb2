"""Each value's rank in its slice."""

from typing import get_args

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.formulas import Formula
from numbaops._core.order import Ties
from numbaops._core.types import Value
from numbaops._cpu.compile import jit
from numbaops._cpu.compile.pointer_intrinsics import advance, put
from numbaops._cpu.elementwise.evaluate import evaluate
from numbaops._cpu.factorize.runs import count_starts
from numbaops._cpu.order import complex_ranks, slice_buffers
from numbaops._cpu.order.slice_buffers import LENGTH, Slices
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.sorting import radix, stable

_AVERAGE, _MIN, _MAX, _DENSE, _ORDINAL = range(5)


def ranks(array: np.ndarray, axis: int | None, *, ties: Ties, skip_nan: bool) -> np.ndarray:
    """The ranks from 1, as float64. A NaN gets NaN if `skip_nan`, and else a rank of its own."""
    if array.dtype.kind == "c" and array.size:
        array = complex_ranks.codes_with_nan(array)[0]
    job = Slices(array, axis, dtypes.FLOAT64)
    if not array.size:
        return job.result
    rule = get_args(Ties).index(ties), skip_nan, keys.ceiling(array.dtype)
    if job.are_long():
        job.one_by_one(lambda values: _of_long(values, *rule))
    else:
        work, writer = job.lines(radix.room(job.length, ordered=True)), job.writer(_HALVED)
        _rank_slices(work.bounds, *work.arrays, job.memory, *rule, radix.address(), writer)
    return job.result


def _halved(doubled: Value) -> Value:
    """The rank, from what kernels write: twice the rank, which is an integer, or zero for NaN."""
    number = (doubled | np.float64(2**52).view(np.uint64)).view(np.float64) - 2.0**52
    return np.where(doubled == 0, np.nan, number * 0.5)


_HALVED = Formula(_halved, dtypes.FLOAT64)


@jit.helper
def _write_ranks(
    ascending: Pointer,
    order: Pointer,
    start: int,
    stop: int,
    runs: int,
    out: Pointer,
    rule: tuple[int, int, Key],
) -> None:
    """Write the doubled ranks of whole runs of equal keys, after `runs` earlier ones."""
    ties, skip_nan, ceiling = rule
    first = start
    while first < stop:
        key, end = ascending[first], first + 1
        while end < stop and ascending[end] == key and key <= ceiling and ties != _ORDINAL:
            end += 1
        runs += 1
        low, high = (runs, runs) if ties == _DENSE else (first + 1, end)
        doubled = 2 * low if ties == _MIN else 2 * high if ties == _MAX else low + high
        for i in range(first, end):
            put(out, order[i], 0 if skip_nan and key > ceiling else doubled)
        first = end


@Kernel
def _rank_slices(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    out: Pointer,
    ties: int,
    skip_nan: int,
    ceiling: Key,
    sorter: int,
    writer: int,
) -> int:
    order, group = slice_buffers.chunk_scratch(shape, scratch, chunk)
    length, buffer = shape[LENGTH], advance(order, shape[LENGTH])
    for at in range(start, stop, slice_buffers.group_elements(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line = advance(group, k * length)
            radix.sort(sorter, line, length, order, buffer)
            _write_ranks(line, order, 0, length, 0, buffer, (ties, skip_nan, ceiling))
            for i in range(length):
                line[i] = buffer[i]
        slice_buffers.write_group(shape, writer, group, first, size, out)
    return 0


def _of_long(values: np.ndarray, ties: int, skip_nan: bool, ceiling: int) -> np.ndarray:
    ascending, order = stable.sort_keys(Source(values), ordered=True)
    # No run is cut between two chunks.
    starts = ascending.searchsorted(ascending[split(values.size)[:-1]]).tolist()
    # The chunks must cover all keys, even if a change to the input has left some out of order.
    bounds = sorted({0, *starts, values.size})
    earlier, doubled = np.zeros(len(bounds), np.int64), np.empty(values.size, np.uint64)
    if ties == _DENSE:
        earlier, _ = count_starts(Source(ascending), bounds)
    _rank_chunks(bounds, ascending, order, earlier, doubled, ties, skip_nan, ceiling)
    return evaluate(_HALVED, doubled, out=doubled.view(np.float64))


@Kernel
def _rank_chunks(
    chunk: int,
    start: int,
    stop: int,
    ascending: Pointer,
    order: Pointer,
    runs: Pointer,
    out: Pointer,
    ties: int,
    skip_nan: int,
    ceiling: Key,
) -> int:
    _write_ranks(ascending, order, start, stop, runs[chunk], out, (ties, skip_nan, ceiling))
    return 0
