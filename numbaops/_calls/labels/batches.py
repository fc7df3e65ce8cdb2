"""Groups of equal size, gathered side by side, so that a plain kernel takes many in one call."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.common.backends import cpu, filled
from numbaops._calls.labels import gather
from numbaops._core import dtypes
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes
from numbaops._core.types import AnyArray, Argument


class Batch(NamedTuple):
    """Some groups of one size. Its arrays are on the back end's device."""

    groups: Argument
    # Per group, a row of its members' flat positions among the labelled axes.
    members: AnyArray
    # Each of the inputs, with those two axes where the first labelled axis was.
    arrays: list[AnyArray]


def batches(
    backend: Backend, arrays: Sequence[AnyArray], axes: Axes, coded: Coded
) -> Iterator[Batch]:
    """All groups that have members. The other arrays are None, or broadcast to the first."""
    shape = arrays[0].shape
    if not math.prod(shape):
        return
    order, edges = backend.members_by_group(coded)
    edges = gather.fetched(edges)
    lines = [x if x is None or not x.shape else gather.merged(x, shape, axes) for x in arrays]
    width = math.prod(n for k, n in enumerate(shape) if k not in axes)
    room = backend.batch_elements() // width
    for groups, size in _by_size(np.diff(edges), room):
        steps = edges[groups, None], np.arange(size)
        at = backend.evaluate(
            Formula(np.add, dtypes.INT64), *[backend.send_indices(x) for x in steps]
        )
        members = gather.pick(order, at)
        gathered = [x if x is None or not x.shape else _gather(x, members, axes[0]) for x in lines]
        yield Batch(backend.send_indices(groups), members, gathered)


def mapped(
    backend: Backend,
    function: Callable[[Batch], Any],
    arrays: Sequence[AnyArray],
    axes: Axes,
    coded: Coded,
    dtype: np.dtype,
    otherwise: np.ndarray | None,
) -> AnyArray:
    """Apply `function` to each batch, and scatter its results. The rest gets `otherwise`."""
    shape, first = arrays[0].shape, axes[0]
    after = [n for k, n in enumerate(shape) if k > first and k not in axes]
    whole = (*shape[:first], *[shape[k] for k in axes], *after)
    out = filled(backend, arrays[0], whole, dtype, otherwise)
    flat = gather.merged(out, whole, tuple(range(first, first + len(axes))))
    for batch in batches(backend, arrays, axes, coded):
        gather.put(flat, batch.members, first, function(batch))
    return gather.unmerged(out, axes)


def _by_size(sizes: np.ndarray, room: int) -> Iterator[tuple[np.ndarray, int]]:
    """Each batch's groups and their size. A batch of several has at most `room` members."""
    ranked = cpu.argsort(sizes)
    starts = np.flatnonzero(np.diff(sizes[ranked], prepend=0))
    for start, stop in itertools.pairwise([*starts.tolist(), len(sizes)]):
        size = int(sizes[ranked[start]])
        step = max(room // size, 1)
        for first in range(start, stop, step):
            yield ranked[first : min(first + step, stop)], size


def _gather(line: AnyArray, members: AnyArray, axis: int) -> AnyArray:
    if isinstance(line, np.ndarray):
        first, last = members[0, 0], members[-1, -1]
        if last - first + 1 == members.size and (np.diff(members.ravel()) == 1).all():
            run = line[(slice(None),) * axis + (slice(first, last + 1),)]
            return run.reshape(*line.shape[:axis], *members.shape, *line.shape[axis + 1 :])
    return gather.pick(line, members, axis)
