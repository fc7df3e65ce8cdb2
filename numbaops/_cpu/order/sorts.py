"""Sorts and partitions along an axis: choosing a method, and the kernel that works on lines."""

from typing import Any

import numpy as np

from numbaops._core import dtypes, formulas, layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.order import complex_ranks, interpolate, slice_buffers, zero_nan_order
from numbaops._cpu.order.network import driver, steps
from numbaops._cpu.order.select import quickselect
from numbaops._cpu.order.slice_buffers import LENGTH, Slices
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given
from numbaops._cpu.sorting import radix, stable
from numbaops._cpu.threads import prefault

_NO_Q = np.empty(0)
# With a partition at more than one place in this many, sorting is quicker.
_SPARSE = 64
# The bits of half of a word.
_HALF = 32

Kth = tuple[int, ...] | None


def sort_along(array: np.ndarray, axis: int | None, kth: Kth = None) -> np.ndarray:
    """Each slice in ascending order or, with `kth`, partitioned there."""
    if array.dtype.kind == "c":
        values = array.reshape(-1) if axis is None else array
        return np.take_along_axis(values, order_along(array, axis, kth), axis or 0)
    return _arranged(array, axis, kth, positions=False)


def order_along(array: np.ndarray, axis: int | None, kth: Kth = None) -> np.ndarray:
    """Where in its slice each value that `sort_along` could give came from."""
    if array.dtype.kind == "c" and array.size:
        array = complex_ranks.codes(array)[0]
    return _arranged(array, axis, kth, positions=True)


def _arranged(array: np.ndarray, axis: int | None, kth: Kth, positions: bool) -> np.ndarray:
    job = Slices(array, axis, dtypes.INT64 if positions else array.dtype)
    if not array.size:
        return job.result
    if job.inner > 1:
        prefault.populate(job.result)
    if kth is not None and len(kth) > job.length // _SPARSE + 2:
        kth = None
    if axis is not None and (
        by_network := _plan(layout.of(array), axis, job.result.strides, positions)
    ):
        lost_bits = bool(by_network(array, job.result, _NO_Q))
    elif kth is None and job.are_long():
        job.one_by_one(stable.argsort if positions else lambda values: stable.sort(values)[0])
        return job.result
    else:
        _by_lines(job, kth, positions)
        lost_bits = not positions and zero_nan_order.is_needed(array)
    if lost_bits:
        zero_nan_order.restore(job)
    return job.result


@planner
def _plan(array: Layout, axis: int, strides: tuple[int, ...], positions: bool) -> driver.Run | None:
    if positions and array.dtype.itemsize > 4:
        return None
    kept = tuple(0 if k == axis else stride for k, stride in enumerate(strides))
    out = kept, array.shape[axis], strides[axis]
    return driver.plan(steps.OrderRows if positions else steps.Rows, None, array, (axis,), out)


def _by_lines(job: Slices, kth: Kth, positions: bool) -> None:
    native = dtypes.native(job.moved.dtype)
    packs = positions and native.itemsize <= 4 and job.length <= 1 << _HALF
    rides = positions and not packs
    if positions:
        formula = Formula(_low_half if packs else formulas.same, dtypes.INT64)
    else:
        formula = Formula(interpolate.decoded, native, (native,))
    if kth is None:
        ranks, room, code = NO_INDICES, radix.room(job.length, rides), radix.address()
    else:
        ranks, room, code = np.array(kth, np.int64), job.length * rides, quickselect.address()
    work, scalars = job.lines(room), (ranks.size, packs, rides, room, code, job.writer(formula))
    _arrange(work.bounds, *work.arrays, job.memory, ranks, *scalars)


def _low_half(word: Any) -> Any:
    return word & (1 << _HALF) - 1


@Kernel
def _arrange(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    out: Pointer,
    ranks: Pointer,
    wanted: int,
    packs: int,
    rides: int,
    room: int,
    code: int,
    writer: int,
) -> int:
    """Sort or, if there are `ranks`, partition, by that `code`.

    A position that is wanted `packs` into one word with its key, or else `rides` beside it.
    """
    own, length = slice_buffers.own(shape, scratch, chunk), shape[LENGTH]
    order, group = only_if(rides, own), advance(own, room)
    for at in range(start, stop, slice_buffers.pace(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line = advance(group, k * length)
            for i in range(length * packs):
                line[i] = line[i] << np.uint64(_HALF) | np.uint64(i)
            if given(ranks):
                for i in range(length * rides):
                    order[i] = i
                quickselect.select(code, line, length, order, ranks, wanted)
            else:
                radix.sort(code, line, length, order, advance(own, length * rides))
            for i in range(length * rides):
                line[i] = order[i]
        slice_buffers.put_back(shape, writer, group, first, size, out)
    return 0
