"""The median and other quantiles over any axes: the choice of method, and weighted quantiles."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core import dtypes, keys, layout
from numbaops._core.fold import EMPTY, FLOAT_ERROR
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes, Layout
from numbaops._core.plans import planner
from numbaops._core.quantiles import Method
from numbaops._cpu.compile.intrinsics import call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance, pointer_to
from numbaops._cpu.order import complex_ranks, interpolate, slice_buffers
from numbaops._cpu.order.interpolate import Quantile
from numbaops._cpu.order.network import driver, steps
from numbaops._cpu.order.select import long_slice, per_slice
from numbaops._cpu.order.slice_buffers import LENGTH, SLICES, SliceJob
from numbaops._cpu.pointers.key_source import Source, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer
from numbaops._cpu.sorting import radix

_Method = Callable[..., int] | None

_as_floats = pointer_to(np.float64)


def quantiles(
    array: np.ndarray,
    q: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    axes: Axes,
    method: Method,
    skip_nan: bool,
    dtype: np.dtype,
) -> tuple[int, np.ndarray]:
    """The flags, and the quantiles with an axis for `q` and then the kept axes."""
    if array.dtype.kind == "c":
        return _of_complex(array, q, weights, axes, method, skip_nan, dtype)
    q = np.ascontiguousarray(q, np.float64)
    quantile, order, shape, strides, by_network, of_long_slices = _plan(
        method, dtype, skip_nan, layout.of(array), axes, q.tobytes(), weights is not None
    )
    # The results of one `q` are dense, and lie in the order in which `order` puts the slices.
    result = np.ndarray(shape, dtype, strides=strides)
    if not result.size:
        return 0, result
    if by_network:
        return by_network(array, result, q), result
    moved, table = array.transpose(order), result.ravel("K").reshape(q.size, -1)
    if weights is not None:
        spread = np.broadcast_to(weights, array.shape).transpose(order)
        flags = _weighted(quantile, moved, len(axes), q, spread, table)
    elif of_long_slices:
        flags = of_long_slices(moved, q, table)
    else:
        flags = per_slice.of_slices(quantile, moved, len(axes), q, table)
    return flags, result


@planner
def _plan(
    method: Method,
    dtype: np.dtype,
    skip_nan: bool,
    array: Layout,
    axes: Axes,
    q: bytes,
    weighted: bool,
) -> tuple[Quantile, list[int], tuple[int, ...], tuple[int, ...], _Method, _Method]:
    quantile = Quantile(method, dtypes.native(array.dtype), dtype, skip_nan)
    shape, levels = array.shape, np.frombuffer(q)
    order = layout.memory_order(shape, array.strides)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    kept_shape, itemsize = layout.reduced_shape(shape, axes, True), quantile.result.itemsize
    places = layout.dense_strides(kept_shape, itemsize, order)
    gap, length = math.prod(kept_shape) * itemsize, math.prod(shape[axis] for axis in axes)
    by_network = of_long_slices = None
    if not weighted and length <= driver.LONGEST and gap and levels.size:
        counts = np.arange(1.0, length + 1)[0 if quantile.skip_nan else -1 :, None]
        wanted = frozenset(np.ravel(quantile.method.locate(counts, levels)[:2]).tolist())
        out = tuple(0 if k in axes else x for k, x in enumerate(places)), levels.size, gap
        by_network = driver.plan(steps.QuantileRows, quantile, array, axes, out, wanted)
    moved = slice_buffers.axes_last(order, axes)
    # Weights are summed in the order of the axes, so that the layout doesn't change a result.
    moved = [*moved[: len(kept)], *axes] if weighted else moved
    if not weighted and gap and levels.size and slice_buffers.are_long(length, gap // itemsize):
        lengths, strides = (tuple(each[k] for k in moved) for each in (shape, array.strides))
        transposed = Layout(lengths, strides, array.dtype)
        of_long_slices = long_slice.plan(quantile, transposed, len(axes), levels.size)
    result_shape = levels.size, *[shape[axis] for axis in kept]
    result_strides = gap, *[places[axis] for axis in kept]
    return quantile, moved, result_shape, result_strides, by_network, of_long_slices


def _weighted(
    quantile: Quantile,
    array: np.ndarray,
    depth: int,
    q: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
) -> int:
    length = array.size // table.shape[1]
    room = radix.room(length, ordered=True)
    job, weight_keys = SliceJob(array, depth, room), Source(weights, dtypes.FLOAT64)
    formula = Formula(interpolate.decoded, quantile.result, (quantile.source,))
    arrays = *job.arrays, weight_keys.words, q, table.view(np.uint8)
    scalars = q.size, table.itemsize, keys.ceiling(quantile.source), quantile.skip_nan
    code = radix.address(), slice_buffers.writer(formula, quantile.result, dense=False)
    return _weighted_slices(job.bounds, *arrays, *scalars, *code)


@Kernel
def _weighted_slices(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    shape: Pointer,
    scratch: Pointer,
    weights: Pointer,
    q: Pointer,
    out: Pointer,
    levels: int,
    itemsize: int,
    ceiling: Key,
    skip_nan: int,
    sorter: int,
    writer: int,
) -> int:
    """Take the first value at which the running share of the weights reaches `q`, as NumPy does."""
    order, group = slice_buffers.chunk_scratch(shape, scratch, chunk)
    length, sign, flags = shape[LENGTH], np.uint64(1 << 63), 0
    buffer, sums = advance(order, length), _as_floats(advance(order, 2 * length))
    for at in range(start, stop, slice_buffers.group_elements(shape)):
        first, size = slice_buffers.read_group(shape, source, at, group)
        for k in range(size):
            line, count, total = advance(group, k * length), 0, 0.0
            radix.sort(sorter, line, length, order, buffer)
            read(weights, (first + k) * length, length, buffer)
            # The key of a non-negative float is its bits with the sign bit set.
            for i in range(length):
                buffer[i] ^= sign
                count += line[i] <= ceiling
            counted = count if skip_nan else length
            for i in range(counted):
                sums[i] = total = total + _as_floats(buffer)[order[i]]
            flags |= EMPTY if not counted else 0 if 0 < total < np.inf else FLOAT_ERROR
            for j in range(levels):
                low, high = 0, counted - 1
                while low < high:
                    middle = low + high >> 1
                    share = sums[middle] / total
                    low, high = (low, middle) if share >= q[j] and share else (middle + 1, high)
                chosen = address_of(advance(line, low if count == counted else length - 1))
                target = address_of(out) + (j * shape[SLICES] + first + k) * itemsize
                call_address(writer, chosen, 1, target, 0)
    return flags


def _of_complex(
    array: np.ndarray,
    q: np.ndarray,
    weights: np.ndarray | None,
    axes: Axes,
    method: Method,
    skip_nan: bool,
    dtype: np.dtype,
) -> tuple[int, np.ndarray]:
    codes, distinct = complex_ranks.codes_with_nan(array)
    options: dict[str, Any] = {"axes": axes, "skip_nan": skip_nan, "dtype": dtypes.FLOAT64}
    flags, low = quantiles(codes, q, weights, method=Method(method.name, "lower"), **options)
    _, high = quantiles(codes, q, weights, method=Method(method.name, "upper"), **options)
    ends = [distinct[np.nan_to_num(x).astype(np.intp)] for x in (low, high)]
    with np.errstate(all="ignore"):
        return flags, np.where(np.isnan(low), np.nan, method.between(ends[0], ends[1], 0.5, dtype))
