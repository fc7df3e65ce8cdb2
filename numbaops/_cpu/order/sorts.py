"""Sorts and partitions along an axis: the choice of method, and the kernel for one slice each."""

import numpy as np

from numbaops._core import dtypes, formulas, layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.types import Value
from numbaops._cpu.compile.pointer_intrinsics import advance, only_if
from numbaops._cpu.order import complex_ranks, interpolate, slice_buffers
from numbaops._cpu.order.network import driver, steps
from numbaops._cpu.order.select import quickselect
from numbaops._cpu.order.slice_buffers import LENGTH, Slices
from numbaops._cpu.pointers.launch import NO_INDICES, Kernel, Pointer, given
from numbaops._cpu.sorting import radix, stable, zero_nan_bits
from numbaops._cpu.threads import prefault

_NO_Q = np.empty(0)
# If more than one index in this many is a `kth`, sorting is quicker than partitioning.
_SPARSE = 64
_HALF_WORD_BITS = 32

Kth = tuple[int, ...] | None


def sort_along(array: np.ndarray, axis: int | None, kth: Kth = None) -> np.ndarray:
    """Each slice in ascending order or, with `kth`, partitioned there."""
    if array.dtype.kind == "c":
        values = array.reshape(-1) if axis is None else array
        return np.take_along_axis(values, order_along(array, axis, kth), axis or 0)
    return _sorted(array, axis, kth, positions=False)


def order_along(array: np.ndarray, axis: int | None, kth: Kth = None) -> np.ndarray:
    """Where in its slice each value that `sort_along` could give came from."""
    if array.dtype.kind == "c" and array.size:
        array = complex_ranks.codes(array)[0]
    return _sorted(array, axis, kth, positions=True)


def _sorted(array: np.ndarray, axis: int | None, kth: Kth, positions: bool) -> np.ndarray:
    job = Slices(array, axis, dtypes.INT64 if positions else array.dtype, as_copy=not positions)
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
        _per_slice(job, kth, positions)
        lost_bits = not positions and zero_nan_bits.has_irregular(array)
    if lost_bits:
        zero_nan_bits.restore(job.result, array, job.length, job.inner, is_sorted=kth is None)
    return job.result


@planner
def _plan(array: Layout, axis: int, strides: tuple[int, ...], positions: bool) -> driver.Run | None:
    if positions and array.dtype.itemsize > 4:
        return None
    kept = tuple(0 if k == axis else stride for k, stride in enumerate(strides))
    out = kept, array.shape[axis], strides[axis]
    return driver.plan(steps.OrderRows if positions else steps.Rows, None, array, (axis,), out)


def _per_slice(job: Slices, kth: Kth, positions: bool) -> None:
    native = dtypes.native(job.moved.dtype)
    packs = positions and native.itemsize <= 4 and job.length <= 1 << _HALF_WORD_BITS
    has_payload = positions and not packs
    if positions:
        formula = Formula(_low_half if packs else formulas.same, dtypes.INT64)
    else:
        formula = Formula(interpolate.decoded, native, (native,))
    if kth is None:
        ranks, room, code = NO_INDICES, radix.room(job.length, has_payload), radix.address()
    else:
        ranks, room, code = np.array(kth, np.int64), job.length * has_payload, quickselect.address()
    work, scalars = job.lines(room), (ranks.size, packs, has_payload, code, job.writer(formula))
    _sort_slices(work.bounds, *work.arrays, job.memory, ranks, *scalars)


def _low_half(word: Value) -> Value:
    return word & (1 << _HALF_WORD_BITS) - 1


@Kernel
def _sort_slices(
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
    has_payload: int,
    code: int,
    writer: int,
) -> int:
    """Sort each slice or, if there are `ranks`, partition it. `code` is that routine's address.

    For an argsort, each index either shares one word with its key, if `packs`, or moves along with
    it in a second array, if `has_payload`.
    """
    own, group = slice_buffers.chunk_scratch(shape, scratch, chunk)
    length, order = shape[LENGTH], only_if(has_payload, own)
    for at in range(start, stop, slice_buffers.group_elements(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line = advance(group, k * length)
            for i in range(length * packs):
                line[i] = line[i] << np.uint64(_HALF_WORD_BITS) | np.uint64(i)
            if given(ranks):
                for i in range(length * has_payload):
                    order[i] = i
                quickselect.select(code, line, length, order, ranks, wanted)
            else:
                radix.sort(code, line, length, order, advance(own, length * has_payload))
            for i in range(length * has_payload):
                line[i] = order[i]
        slice_buffers.write_group(shape, writer, group, first, size, out)
    return 0
