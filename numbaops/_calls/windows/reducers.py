"""Each window's fold, from the arrays' dtypes, the result's, and the window's length."""

from collections.abc import Callable

import numpy as np

from numbaops._core import dtypes
from numbaops._core.reducers.base import is_double, is_long_integer
from numbaops._core.reducers.fits import Statistic
from numbaops._core.reducers.windows import (
    Best,
    BoundedMean,
    Count,
    Moving,
    Paired,
    Place,
    Spread,
    Total,
)

Sources = tuple[np.dtype, ...]
Bind = Callable[[Sources, np.dtype, int], Moving]


def _floats(source: np.dtype) -> np.dtype:
    """The type in which to read `source`. It has a gap, with which to pad."""
    return source if source.kind in "mM" else dtypes.promote(source, dtypes.FLOAT32)


def _exact(source: np.dtype) -> np.dtype:
    """The same, but for integers that it would round."""
    return source if is_long_integer(source) else _floats(source)


def _counting(source: np.dtype, window: int) -> np.dtype:
    """The same, for a fold that counts in it too. float32 can count to 2**24."""
    return _floats(source) if window < 2**24 else dtypes.widest(source)


def count(sources: Sources, result: np.dtype, window: int) -> Moving:
    """Of the number of values."""
    return Count(_floats(sources[0]), result)


def total(mean: bool) -> Bind:
    """Of the sum, or the mean."""

    def bind(sources: Sources, result: np.dtype, window: int) -> Moving:
        source = _counting(sources[0], window)
        kind = BoundedMean if mean and is_double(source) else Total
        return kind(source, result, mean=mean)

    return bind


def spread(root: bool) -> Bind:
    """Of the variance, or its root."""
    return lambda sources, result, _: Spread(_exact(sources[0]), result, root=root)


def best(largest: bool) -> Bind:
    """Of the maximum, or the minimum."""
    return lambda sources, result, window: Best(
        _counting(sources[0], window), result, largest=largest
    )


def place(largest: bool) -> Bind:
    """Of where that lies."""
    return lambda sources, result, _: Place(_exact(sources[0]), result, largest=largest)


def paired(kind: Callable[..., Statistic]) -> Bind:
    """Of a statistic of two arrays."""
    return lambda sources, result, _: Paired.of(kind, tuple(map(_exact, sources)), result)
