"""Whether, and how often, values are nonzero or missing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types
from numbaops._core.reducers.logic import Count, Exists, Test
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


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


ANY = Reduction(np.any, _exists("nonzero"))
ALL = Reduction(np.all, _exists("zero", negated=True))
ANYNAN = Reduction(_anynan, _exists("missing"))
ALLNAN = Reduction(_allnan, _exists("present", negated=True))
COUNT_NONZERO = Reduction(np.count_nonzero, _count("nonzero"))
NANCOUNT = Reduction(_nancount, _count("present"))


@common.truth
@public(ANY, USUAL_ARGS)
def any(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Whether some value over `axis` is nonzero, as `numpy.any` says. It stops when it can.

    Example:
        >>> nbo.any([[0, 0], [0, 3]], axis=1)
        array([False,  True])
    """
    return call(ANY, a, axis, out, keepdims, where)


@common.truth
@public(ALL, USUAL_ARGS)
def all(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Whether every value over `axis` is nonzero, as `numpy.all` says. It stops when it can.

    Example:
        >>> nbo.all([[1, 2], [0, 3]], axis=1)
        array([ True, False])
    """
    return call(ALL, a, axis, out, keepdims, where)


@common.truth
@public(ANYNAN, USUAL_ARGS)
def anynan(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Whether some value over `axis` is NaN or NaT. It stops when it can.

    Example:
        >>> nbo.anynan([1, np.nan])
        np.True_
    """
    return call(ANYNAN, a, axis, out, keepdims, where)


@common.truth
@public(ALLNAN, USUAL_ARGS)
def allnan(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Whether every value over `axis` is NaN or NaT. It stops when it can.

    Example:
        >>> nbo.allnan([[np.nan, np.nan], [np.nan, 1]], axis=1)
        array([ True, False])
    """
    return call(ALLNAN, a, axis, out, keepdims, where)


@common.count
@public(COUNT_NONZERO, USUAL_ARGS)
def count_nonzero(a: ArrayLike, axis: AxisLike = None, *, keepdims: bool = False) -> Result:
    """How many values over `axis` are nonzero, as `numpy.count_nonzero` says.

    Example:
        >>> nbo.count_nonzero([[0, 5], [7, 2]], axis=0)
        array([1, 2])
    """
    return call(COUNT_NONZERO, a, axis, keepdims)


@common.count
@public(NANCOUNT, USUAL_ARGS)
def nancount(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """How many values over `axis` are present: neither NaN nor NaT.

    Example:
        >>> nbo.nancount([1, np.nan, 3])
        np.int64(2)
    """
    return call(NANCOUNT, a, axis, out, keepdims, where)
