"""The reductions that exist only by label, or differ there."""

import functools

import numpy as np

from numbaops._calls.common.arguments import scalar
from numbaops._calls.labels.reduce import no_members
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._calls.reductions.weights import check_real
from numbaops._core import dtypes, keys
from numbaops._core.reducers.groups import FirstOrLast, Size
from numbaops._core.reducers.moments import TimeMean
from numbaops._core.types import AnyArray


def _bind_end(name: str, types: Types) -> Task:
    error = None if keys.has_nan(types.source) else ValueError(no_members(name))
    return Task(types.make(FirstOrLast, result=types.source, last=name.endswith("last")), (), error)


def _end(name: str) -> Reduction:
    def reference(a: AnyArray, axis: int) -> AnyArray:
        return np.take(a, 0, axis)

    reference.__name__, skips = name, "fcmM" if name.startswith("nan") else ""
    return Reduction(reference, functools.partial(_bind_end, name), skips=skips)


def _size(a: AnyArray, axis: int) -> AnyArray:
    return np.ones_like(a, np.intp).sum(axis)


def _bind_time_mean(types: Types, min_count: int = 0) -> Task:
    if types.second is not None:
        check_real(types.second, types.source)
    warning = RuntimeWarning("Mean of empty slice")
    return Task(types.make(TimeMean), (scalar(min_count, dtypes.INT64),), warning)


@functools.cache
def for_times(plain: Reduction) -> Reduction:
    """The op that takes the place of `plain` by label, if the values are datetimes or timedeltas.

    NumPy has no mean of datetimes, and most of its `nan` functions don't skip NaT.
    """
    bind = _bind_time_mean if plain.name in ("mean", "nanmean") else plain.bind
    skips = "mM" if plain.name.startswith("nan") else plain.skips
    return Reduction(plain.reference, bind, skips=skips, needs_values=plain.needs_values)


ENDS = {name: _end(name) for name in ("first", "last", "nanfirst", "nanlast")}
FOLDS = ENDS | {"size": Reduction(_size, lambda types: Task(types.make(Size)))}
