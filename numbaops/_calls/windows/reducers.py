"""Choosing each function's reducer, from the dtypes of its arrays and result, and the window."""

from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes
from numbaops._core.reducers.base import is_double, is_long_integer
from numbaops._core.reducers.fits import Statistic
from numbaops._core.reducers.window_moments import MovingMoment, MovingPair, MovingVariance
from numbaops._core.reducers.windows import (
    MovingArgExtreme,
    MovingCount,
    MovingExtreme,
    MovingMean,
    MovingSum,
    WindowReducer,
)

Sources = tuple[np.dtype, ...]
Bind = Callable[[Sources, np.dtype, int], WindowReducer]


def _floats(source: np.dtype) -> np.dtype:
    """The type in which to read `source`. It has a gap, with which to pad."""
    return source if source.kind in "mM" else dtypes.promote(source, dtypes.FLOAT32)


def _exact(source: np.dtype) -> np.dtype:
    """As `_floats`, but 64-bit integers stay as they are, since it would round them."""
    return source if is_long_integer(source) else _floats(source)


def _counting(source: np.dtype, window: int) -> np.dtype:
    """As `_floats`, for a reducer that also counts in that type. float32 counts to 2**24."""
    return _floats(source) if window < 2**24 else dtypes.widest(source)


def count(sources: Sources, result: np.dtype, window: int) -> WindowReducer:
    """The reducer of the number of values."""
    return MovingCount(_floats(sources[0]), result)


def total(mean: bool) -> Bind:
    """The reducer of the sum, or the mean."""

    def bind(sources: Sources, result: np.dtype, window: int) -> WindowReducer:
        source = _counting(sources[0], window)
        kind = MovingMean if mean and is_double(source) else MovingSum
        return kind(source, result, mean=mean)

    return bind


def variance(root: bool) -> Bind:
    """The reducer of the variance, or its root."""
    return lambda sources, result, _: MovingVariance(_exact(sources[0]), result, root=root)


def moment(order: int) -> Bind:
    """The reducer of the skewness if `order` is 3, and of the kurtosis if it is 4."""
    return lambda sources, result, _: MovingMoment(_exact(sources[0]), result, order=order)


def extreme(largest: bool) -> Bind:
    """The reducer of the maximum, or the minimum."""
    return lambda sources, result, window: MovingExtreme(
        _counting(sources[0], window), result, largest=largest
    )


def arg_extreme(largest: bool) -> Bind:
    """The reducer of the extreme's place."""
    return lambda sources, result, _: MovingArgExtreme(_exact(sources[0]), result, largest=largest)


def paired(kind: Callable[..., Statistic]) -> Bind:
    """The reducer of a statistic of two arrays."""
    return lambda sources, result, _: MovingPair.of(kind, tuple(map(_exact, sources)), result)
