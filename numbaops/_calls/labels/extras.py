"""The reductions that exist only by label. They take no options."""

import functools
from typing import Any

import numpy as np

from numbaops._calls.labels.reducing import no_members
from numbaops._calls.reduction import Reduction
from numbaops._calls.tasks import Task, Types
from numbaops._core import keys
from numbaops._core.reducers.members import End, Size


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


ENDS = {name: _end(name) for name in ("first", "last", "nanfirst", "nanlast")}
FOLDS = ENDS | {"size": Reduction(_size, lambda types: Task(types.make(Size)))}
