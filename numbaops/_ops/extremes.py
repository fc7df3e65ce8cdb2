"""Minima and maxima, and where they are."""

import functools
import operator
from typing import Any

import numpy as np

from numbaops._calls.arguments import NO_VALUE, ArrayLike, AxisLike, scalar
from numbaops._calls.reduction import Task, Types, call, reduction
from numbaops._core import dtypes
from numbaops._core.reducers.extremes import Extreme, Position
from numbaops._gradients import folds as gradients

_ALL_NAN = "All-NaN slice encountered"


def _bind_value(largest: bool, types: Types, initial: Any = None) -> Task:
    settings = () if initial is None else (scalar(initial, types.result),)
    return Task(types.make(Extreme, largest=largest), settings, RuntimeWarning(_ALL_NAN))


def _bind_position(largest: bool, types: Types, default: int | None = None) -> Task:
    reducer = types.make(Position, largest=largest)
    if default is not None:
        return Task(reducer, (scalar(default, dtypes.INT64),))
    return Task(reducer, (), ValueError(_ALL_NAN) if types.skip_nan else None)


_least, _most = (functools.partial(_bind_value, largest) for largest in (False, True))
_at_least, _at_most = (functools.partial(_bind_position, largest) for largest in (False, True))

MIN = reduction(np.min, _least, needs_values=True, gradients=gradients.MINIMUM)
MAX = reduction(np.max, _most, needs_values=True, gradients=gradients.MAXIMUM)
NANMIN = reduction(np.nanmin, _least, needs_values=True, skips="fcmM", gradients=gradients.MINIMUM)
NANMAX = reduction(np.nanmax, _most, needs_values=True, skips="fcmM", gradients=gradients.MAXIMUM)
ARGMIN = reduction(np.argmin, _at_least, needs_values=True)
ARGMAX = reduction(np.argmax, _at_most, needs_values=True)
NANARGMIN = reduction(np.nanargmin, _at_least, needs_values=True, skips="fc")
NANARGMAX = reduction(np.nanargmax, _at_most, needs_values=True, skips="fc")


def min(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """The smallest value over `axis`, or NaN if there is one, as `numpy.min` gives it."""
    return call(MIN, a, axis, out, keepdims, where, initial=initial)


def max(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """The largest value over `axis`, or NaN if there is one, as `numpy.max` gives it."""
    return call(MAX, a, axis, out, keepdims, where, initial=initial)


def nanmin(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """The smallest value over `axis`, skipping NaN and NaT, as `numpy.nanmin` gives it."""
    return call(NANMIN, a, axis, out, keepdims, where, initial=initial)


def nanmax(
    a: ArrayLike,
    axis: AxisLike = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """The largest value over `axis`, skipping NaN and NaT, as `numpy.nanmax` gives it."""
    return call(NANMAX, a, axis, out, keepdims, where, initial=initial)


def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Any:
    """The first index of the smallest value, or of a NaN, as `numpy.argmin` gives it."""
    return call(ARGMIN, a, axis, out, keepdims, NO_VALUE)


def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Any:
    """The first index of the largest value, or of a NaN, as `numpy.argmax` gives it."""
    return call(ARGMAX, a, axis, out, keepdims, NO_VALUE)


def nanargmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = NO_VALUE,
    default: int | None = None,
) -> Any:
    """The first index of the smallest value that isn't NaN, as `numpy.nanargmin` gives it.

    A slice without such a value gives `default`, or raises ValueError if that is None.
    """
    default = default if default is None else operator.index(default)
    return call(NANARGMIN, a, axis, out, keepdims, NO_VALUE, default=default)


def nanargmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = NO_VALUE,
    default: int | None = None,
) -> Any:
    """The first index of the largest value that isn't NaN, as `numpy.nanargmax` gives it.

    A slice without such a value gives `default`, or raises ValueError if that is None.
    """
    default = default if default is None else operator.index(default)
    return call(NANARGMAX, a, axis, out, keepdims, NO_VALUE, default=default)
