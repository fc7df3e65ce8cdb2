"""Minima and maxima, and where they are."""

import functools
import operator
from typing import Any

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result, count_of, scalar
from numbaops._calls.common.functions import public
from numbaops._calls.common.warning import ALL_NAN
from numbaops._calls.entry import call
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types, with_min_count
from numbaops._core import dtypes
from numbaops._core.reducers.extremes import ArgExtreme, Extreme
from numbaops._gradients import reductions as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


def _bind_value(largest: bool, types: Types, initial: Any = None, min_count: int = 0) -> Task:
    settings = () if initial is None else (scalar(initial, types.result),)
    reducer = types.make(Extreme, largest=largest)
    if min_count:
        return with_min_count(types, reducer, settings, min_count)
    return Task(reducer, settings, RuntimeWarning(ALL_NAN))


def _bind_position(largest: bool, types: Types, default: int | None = None) -> Task:
    reducer = types.make(ArgExtreme, largest=largest)
    if default is not None:
        return Task(reducer, (scalar(default, dtypes.INT64),))
    return Task(reducer, (), ValueError(ALL_NAN) if types.skip_nan else None)


_min, _max = (functools.partial(_bind_value, largest) for largest in (False, True))
_argmin, _argmax = (functools.partial(_bind_position, largest) for largest in (False, True))

MIN = Reduction(np.min, _min, needs_values=True, gradients=gradients.MINIMUM)
MAX = Reduction(np.max, _max, needs_values=True, gradients=gradients.MAXIMUM)
NANMIN = Reduction(np.nanmin, _min, needs_values=True, skips="fcmM", gradients=gradients.MINIMUM)
NANMAX = Reduction(np.nanmax, _max, needs_values=True, skips="fcmM", gradients=gradients.MAXIMUM)
ARGMIN = Reduction(np.argmin, _argmin, needs_values=True)
ARGMAX = Reduction(np.argmax, _argmax, needs_values=True)
NANARGMIN = Reduction(np.nanargmin, _argmin, needs_values=True, skips="fc")
NANARGMAX = Reduction(np.nanargmax, _argmax, needs_values=True, skips="fc")

_ARGS = USUAL_ARGS | {
    "initial": "A value that competes too, and stands in for an empty slice.",
    "min_count": "A slice with fewer values gives NaN, without a warning. Above 0, that makes an "
    "integer result float64, and one of 2**53 or more raises `ValueError`.",
    "default": "The index for a slice that has only NaNs. With None, that raises ValueError.",
}


@common.choice
@public(MIN, _ARGS)
def min(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """The smallest value over `axis`, or NaN if there is one, as `numpy.min` gives it.

    Example:
        >>> nbo.min([[4, 1], [2, 3]], axis=0)
        array([2, 1])
    """
    return call(MIN, a, axis, out, keepdims, initial, where)


@common.choice
@public(MAX, _ARGS)
def max(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """The largest value over `axis`, or NaN if there is one, as `numpy.max` gives it.

    Example:
        >>> nbo.max([[4, 1], [2, 3]], axis=1)
        array([4, 3])
    """
    return call(MAX, a, axis, out, keepdims, initial, where)


@common.choice
@public(NANMIN, _ARGS)
def nanmin(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    *,
    min_count: int = 0,
) -> Result:
    """The smallest value over `axis`, skipping NaN and NaT, as `numpy.nanmin` gives it.

    Example:
        >>> nbo.nanmin([np.nan, 5, 2])
        np.float64(2.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANMIN, a, axis, out, keepdims, initial, where, min_count)


@common.choice
@public(NANMAX, _ARGS)
def nanmax(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    *,
    min_count: int = 0,
) -> Result:
    """The largest value over `axis`, skipping NaN and NaT, as `numpy.nanmax` gives it.

    Example:
        >>> nbo.nanmax([np.nan, 5, 2])
        np.float64(5.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANMAX, a, axis, out, keepdims, initial, where, min_count)


@common.count
@public(ARGMIN, _ARGS)
def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Result:
    """The first index of the smallest value, or of a NaN, as `numpy.argmin` gives it.

    Args:
        axis: The axis to search. With None, the index is into the flattened array.

    Example:
        >>> nbo.argmin([3, 1, 1])
        np.int64(1)
    """
    return call(ARGMIN, a, axis, out, keepdims)


@common.count
@public(ARGMAX, _ARGS)
def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Result:
    """The first index of the largest value, or of a NaN, as `numpy.argmax` gives it.

    Args:
        axis: The axis to search. With None, the index is into the flattened array.

    Example:
        >>> nbo.argmax([[1, 9], [7, 2]], axis=1)
        array([1, 0])
    """
    return call(ARGMAX, a, axis, out, keepdims)


@common.count
@public(NANARGMIN, _ARGS)
def nanargmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = NO_VALUE,
    default: int | None = None,
) -> Result:
    """The first index of the smallest value that isn't NaN, as `numpy.nanargmin` gives it.

    Args:
        axis: The axis to search. With None, the index is into the flattened array.

    Example:
        >>> nbo.nanargmin([np.nan, 5, 2])
        np.int64(2)
    """
    default = default if default is None else operator.index(default)
    return call(NANARGMIN, a, axis, out, keepdims, default)


@common.count
@public(NANARGMAX, _ARGS)
def nanargmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = NO_VALUE,
    default: int | None = None,
) -> Result:
    """The first index of the largest value that isn't NaN, as `numpy.nanargmax` gives it.

    Args:
        axis: The axis to search. With None, the index is into the flattened array.

    Example:
        >>> nbo.nanargmax([[np.nan, np.nan], [7, 2]], axis=1, default=-1)
        array([-1,  0])
    """
    default = default if default is None else operator.index(default)
    return call(NANARGMAX, a, axis, out, keepdims, default)
