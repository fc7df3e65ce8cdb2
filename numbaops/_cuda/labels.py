"""Folds by label on a GPU: sort the positions by group, gather, and scan with a restart at each.

There are no atomics, so results repeat bit for bit, and the launches don't grow with the groups.
"""

import math
from collections.abc import Sequence

import numpy as np

from numbaops._core import dtypes, labels
from numbaops._core.fold import EMPTY, Fold
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.reducers.extremes import Extreme
from numbaops._core.types import BackendArray, Value
from numbaops._cuda import dense, gather, scans
from numbaops._cuda.dense import Column, for_each
from numbaops._cuda.device import arrays
from numbaops._cuda.device.arrays import Operand, View
from numbaops._cuda.elementwise import evaluate
from numbaops._cuda.reductions import reduce
from numbaops._cuda.sorting.radix import sort

_RUNNING_MAX = Extreme(dtypes.INT64, dtypes.INT64)


def members_by_group(coded: Coded) -> tuple[View, View]:
    """The members' positions and the groups' bounds. The first call waits for the device."""
    if "members_by_group" not in coded.memo:
        size, count = coded.codes.size, coded.count
        numbers = dense.items(evaluate.evaluate(*labels.numbering(coded, count), order="C"))
        numbers, order = sort(numbers, dense.positions(size))
        ends = _filled([count + 1], np.int64(0))
        for_each(_mark_end, size, numbers, ends, size - 1, count)
        # A group without members ends where the one before it does.
        edges = scans.scan(_RUNNING_MAX, ends, 0)
        order = dense.items(order, dtype=dtypes.INT64)
        # The wait comes after all the work, since later calls may read the memo on other streams.
        members = int(arrays.download(edges.part((), (), 8 * count)))
        coded.memo["members_by_group"] = order.part([members], order.strides), edges
    return coded.memo["members_by_group"]


def results_by(
    fold: Fold,
    inputs: Sequence[Operand],
    settings: Sequence[np.ndarray],
    axes: Axes,
    coded: Coded,
    *,
    checked: bool = False,
) -> tuple[BackendArray, ...]:
    """The flags, and then the results of each group. See `Backend.results_by`.

    Only if `checked` does this wait for the device, and flag `EMPTY`.
    """
    fold = reduce.Checked(overflow_safe(fold)) if checked else overflow_safe(fold)
    with np.errstate(all="ignore"):
        blanks = fold.results(fold.identity(), *[setting[()] for setting in settings])
    (order, edges), axis, shape = members_by_group(coded), axes[0], inputs[0].shape
    after = [n for k, n in enumerate(shape) if k > axis and k not in axes]
    grouped = (*shape[:axis], coded.count, *after)
    if order.size and math.prod(grouped):
        heads = _filled(order.shape, np.False_)
        lasts, vacant = arrays.empty([coded.count], np.int64), arrays.empty([coded.count], np.int8)
        for_each(_bound, coded.count, edges, heads, lasts, vacant)
        gathered = [_gathered(array, shape, axes, order) for array in inputs]
        gathered += [_along(x, len(after)) for x in [order] * fold.indexed + [heads]]
        prefixes = [arrays.empty(gathered[0].shape, blank.dtype) for blank in blanks]
        scans.accumulate(labels.Restarting(fold), gathered, settings, (axis,), prefixes)
        found = [gather.pick(prefix, lasts, axis) for prefix in prefixes]
        for result, blank in zip(found, blanks, strict=True):
            operands = result, _along(vacant, len(after)), np.array(1, np.int8), np.asarray(blank)
            evaluate.evaluate(Formula(labels.if_member, result.dtype), *operands, out=result)
    else:
        found = [_filled(grouped, blank) for blank in blanks]
    every = tuple(range(len(grouped)))
    is_empty = checked and arrays.download(*reduce.results(reduce.ANY, [found.pop()], (), every))
    return EMPTY if is_empty else 0, *found


def _filled(shape: Sequence[int], value: Value) -> View:
    return evaluate.copy(np.asarray(value), arrays.empty(shape, value.dtype))


def _along(line: View, after: int) -> View:
    """A 1-d array that broadcasts along the axis with this many others after it."""
    return line.part((*line.shape, *[1] * after), (*line.strides, *[0] * after))


def _gathered(array: Operand, shape: tuple[int, ...], axes: Axes, order: View) -> Operand:
    if not isinstance(array, View):
        return array
    return gather.pick(gather.merged(array, shape, axes), order, axes[0])


def _mark_end(at: Value, numbers: Column, ends: Column, last: Value, count: Value) -> None:
    number, following = numbers.get(at), numbers.get(np.minimum(at + 1, last))
    ends.put(number + 1, at + 1, guard=((at == last) | (number != following)) & (number < count))


def _bound(group: Value, edges: Column, heads: Column, lasts: Column, vacant: Column) -> None:
    start, stop = edges.get(group), edges.get(group + 1)
    heads.put(start, np.True_, guard=start < stop)
    lasts.put(group, np.maximum(stop - 1, 0))
    vacant.put(group, start == stop)
