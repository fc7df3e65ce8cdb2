"""The reductions that exist only by label."""

import functools
from typing import Any

import numpy as np

from numbaops._calls.arguments import scalar
from numbaops._calls.labels.reducing import no_members
from numbaops._calls.reduction import Reduction
from numbaops._calls.tasks import Task, Types
from numbaops._calls.weighting import check_real
from numbaops._core import dtypes, keys
from numbaops._core.reducers.members import End, Size
from numbaops._core.reducers.moments import TimeMean


def _bind_end(name: str, types: Types) -> Task:
    error = None if keys.has_nan(types.source) else ValueError(no_members(name))
    return Task(types.make(End, result=types.source, last=name.endswith("last")), (), error)


def _end(name: str) -> Reduction:
    def reference(a: Any, axis: int) -> Any:
        return np.take(a, 0, axis)

    reference.__name__, skips = name, "fcmM" if name.startswith("nan") else ""
    return Reduction(reference, functools.partial(_bind_end, name), skips=skips)


def _size(a: Any, axis: int) -> Any:
    return np.ones_like(a, np.intp).sum(axis)


def _bind_date_mean(types: Types, min_count: int = 0) -> Task:
    if types.second is not None:
        check_real(types.second, types.source)
    warning = RuntimeWarning("Mean of empty slice")
    return Task(types.make(TimeMean), (scalar(min_count, dtypes.INT64),), warning)


# NumPy has no mean of datetimes. These stand in for the plain ops, whose options they take.
DATE_MEANS = {
    "mean": Reduction(np.mean, _bind_date_mean),
    "nanmean": Reduction(np.nanmean, _bind_date_mean, skips="M"),
}
ENDS = {name: _end(name) for name in ("first", "last", "nanfirst", "nanlast")}
FOLDS = ENDS | {"size": Reduction(_size, lambda types: Task(types.make(Size)))}
