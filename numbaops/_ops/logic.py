"""Whether, and how often, values are nonzero or missing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.arguments import NO_VALUE, ArrayLike, AxisLike
from numbaops._calls.reduction import Task, Types, call, reduction
from numbaops._core.reducers.logic import Count, Exists, Test


def _exists(test: Test, negated: bool = False) -> Callable[[Types], Task]:
    return lambda types: Task(types.make(Exists, test=test, negated=negated))


def _count(test: Test) -> Callable[[Types], Task]:
    return lambda types: Task(types.make(Count, test=test))


# NumPy lacks these three. They define ours, and serve the arrays that no kernel takes.
def _nancount(a: Any, **options: Any) -> Any:
    return np.equal(a, a).sum(**options)


def _anynan(a: Any, **options: Any) -> Any:
    return np.not_equal(a, a).any(**options)


def _allnan(a: Any, **options: Any) -> Any:
    return np.not_equal(a, a).all(**options)


ANY = reduction(np.any, _exists("nonzero"))
ALL = reduction(np.all, _exists("zero", negated=True))
ANYNAN = reduction(_anynan, _exists("missing"))
ALLNAN = reduction(_allnan, _exists("present", negated=True))
COUNT_NONZERO = reduction(np.count_nonzero, _count("nonzero"))
NANCOUNT = reduction(_nancount, _count("present"))


def any(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Whether some value over `axis` is nonzero, as `numpy.any` says. It stops when it can."""
    return call(ANY, a, axis, out, keepdims, where)


def all(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Whether every value over `axis` is nonzero, as `numpy.all` says. It stops when it can."""
    return call(ALL, a, axis, out, keepdims, where)


def anynan(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Whether some value over `axis` is NaN or NaT. It stops when it can."""
    return call(ANYNAN, a, axis, out, keepdims, where)


def allnan(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Whether every value over `axis` is NaN or NaT. It stops when it can."""
    return call(ALLNAN, a, axis, out, keepdims, where)


def count_nonzero(a: ArrayLike, axis: AxisLike = None, *, keepdims: bool = False) -> Any:
    """How many values over `axis` are nonzero, as `numpy.count_nonzero` says."""
    return call(COUNT_NONZERO, a, axis, None, keepdims, NO_VALUE)


def nancount(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """How many values over `axis` are present: neither NaN nor NaT."""
    return call(NANCOUNT, a, axis, out, keepdims, where)
