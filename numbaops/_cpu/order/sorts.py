"""Sorts and partitions along an axis: choosing a method, and the kernel that works on lines."""

import numpy as np

from numbaops._core import dtypes, formulas, layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._cpu.compile.native import advance, only_if
from numbaops._cpu.order import coding, finishing, lines, restoring, rows, selecting, short
from numbaops._cpu.order.lines import LENGTH, Slices
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given
from numbaops._cpu.sorting import radix, stable

_NO_Q = np.empty(0)
# With a partition at more than one place in this many, sorting is quicker.
_SPARSE = 64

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
        array = coding.codes(array)[0]
    return _arranged(array, axis, kth, positions=True)


def _arranged(array: np.ndarray, axis: int | None, kth: Kth, positions: bool) -> np.ndarray:
    job = Slices(array, axis, dtypes.INT64 if positions else array.dtype)
    if not array.size:
        return job.result
    if kth is not None and len(kth) > job.length // _SPARSE + 2:
        kth = None
    if axis is not None and (
        by_network := _plan(layout.of(array), axis, job.result.strides, positions)
    ):
        by_network(array, job.result, _NO_Q)
    elif kth is None and job.are_long():
        job.one_by_one(stable.argsort if positions else lambda values: stable.sort(values)[0])
        return job.result
    else:
        native = dtypes.native(array.dtype)
        formula = (
            Formula(formulas.same, dtypes.INT64)
            if positions
            else Formula(finishing.decoded, native, (native,))
        )
        room = job.length * positions if kth is not None else radix.room(job.length, positions)
        ranks = NO_INDICES if kth is None else np.array(kth, np.int64)
        code = radix.address() if kth is None else selecting.address()
        work = job.lines(room)
        _arrange(
            work.bounds,
            *work.arrays,
            job.memory,
            ranks,
            ranks.size,
            positions,
            room,
            code,
            job.writer(formula),
        )
    if not positions:
        restoring.restore(job)
    return job.result


@planner
def _plan(array: Layout, axis: int, strides: tuple[int, ...], positions: bool) -> short.Run | None:
    if positions and array.dtype.itemsize > 4:
        return None
    kept = tuple(0 if k == axis else stride for k, stride in enumerate(strides))
    out = kept, array.shape[axis], strides[axis]
    return short.plan(rows.OrderRows if positions else rows.Rows, None, array, (axis,), out)


@Kernel
def _arrange(
    thread: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    out: Pointer,
    ranks: Pointer,
    wanted: int,
    positions: int,
    room: int,
    code: int,
    writer: int,
) -> int:
    """Sort or, if there are `ranks`, partition, by that `code`."""
    own, length = lines.own(shape, scratch, thread), shape[LENGTH]
    order, group = only_if(positions, own), advance(own, room)
    while True:
        first, size = lines.claim(shape, source, group)
        if not size:
            return 0
        for k in range(size):
            line = advance(group, k * length)
            if given(ranks):
                for i in range(length * positions):
                    order[i] = i
                selecting.select(code, line, length, order, ranks, wanted)
            else:
                radix.sort(code, line, length, order, advance(own, length * positions))
            for i in range(length * positions):
                line[i] = order[i]
        lines.put_back(shape, writer, group, first, size, out)
