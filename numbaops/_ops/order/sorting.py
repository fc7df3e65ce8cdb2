"""Sorts, partitions and ranks."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, Result
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.order.sorting import Lexsorting, Partitioning, Ranking, Sorting
from numbaops._core.order import Ties
from numbaops._gradients.order import quantiles as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS

SORT = Sorting(np.sort, gradients=gradients.SORT)
ARGSORT = Sorting(np.argsort, indirect=True)
PARTITION = Partitioning(np.partition, gradients=gradients.SORT)
ARGPARTITION = Partitioning(np.argpartition, indirect=True)
LEXSORT = Lexsorting(np.lexsort)
RANKDATA = Ranking("rankdata")
NANRANKDATA = Ranking("nanrankdata", skip_nan=True)

_ARGS = USUAL_ARGS | {
    "axis": "The axis to work along. With None, `a` is flattened.",
    "kind": "Checked as NumPy checks it, and of no effect.",
    "order": "The fields to compare, for records, which are left to NumPy.",
    "stable": "No effect: equal values always keep their order.",
    "descending": "Put the largest value first. NaN and NaT still come last.",
    "kth": "The place, or places, to partition at. A negative one counts from the end.",
    "method": 'Ties get the "average", "min" or "max" of their ranks. With "dense" they count as '
    'one value, and with "ordinal" they are ranked in the order in which they occur.',
}


@common.rearranged
@public(SORT, _ARGS)
def sort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = NO_VALUE,
) -> Result:
    """A sorted copy, as `numpy.sort` gives it, with NaN and NaT last.

    Example:
        >>> nbo.sort([3, np.nan, 1])
        array([ 1.,  3., nan])
    """
    return call(SORT, a, axis, kind, order, stable, descending)


@common.origins
@public(ARGSORT, _ARGS)
def argsort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: str | Sequence[str] | None = None,
    *,
    stable: bool | None = None,
    descending: bool = NO_VALUE,
) -> Result:
    """The indices that sort `a`, as `numpy.argsort` gives them, but always stably.

    Example:
        >>> nbo.argsort([4, 1, 4, 1])
        array([1, 3, 0, 2])
    """
    return call(ARGSORT, a, axis, kind, order, stable, descending)


@overload
def lexsort(keys: Sequence[NDArray[Any]], axis: SupportsIndex = -1) -> NDArray[np.intp]: ...
@overload
def lexsort(keys: ArrayLike, axis: SupportsIndex = -1) -> Any: ...
@public(LEXSORT)
def lexsort(keys: ArrayLike, axis: SupportsIndex = -1) -> Result:
    """The indices that sort by several keys, as `numpy.lexsort` gives them. The last key leads.

    Rows that tie in every key keep their order. NaN and NaT come last in each key.

    Args:
        keys: A sequence of arrays of one shape and any dtypes, or an array of them.
        axis: The axis of each key to work along.

    Example:
        >>> nbo.lexsort(([0.5, 0.1, 0.2], ["b", "b", "a"]))
        array([2, 1, 0])
    """
    return call(LEXSORT, keys, axis)


@common.rearranged
@public(PARTITION, _ARGS)
def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: str | Sequence[str] | None = None,
) -> Result:
    """A copy with each `kth` value in its sorted place, as `numpy.partition` gives it.

    No value before it is larger, and none after it is smaller. Their order is unspecified.

    Args:
        kind: Only "introselect", which has no effect.

    Example:
        >>> nbo.partition([7, 1, 9, 4], 2)[2:]
        array([7, 9])
    """
    return call(PARTITION, a, kth, axis, kind, order)


@common.origins
@public(ARGPARTITION, _ARGS)
def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: str | Sequence[str] | None = None,
) -> Result:
    """The indices that partition `a` at each `kth`, as `numpy.argpartition` gives them.

    Args:
        kind: Only "introselect", which has no effect.

    Example:
        >>> nbo.argpartition([7, 1, 9, 4], -2)[-2:]
        array([0, 2])
    """
    return call(ARGPARTITION, a, kth, axis, kind, order)


@common.ranks
@public(RANKDATA, _ARGS)
def rankdata(
    a: ArrayLike, axis: SupportsIndex | None = None, *, method: Ties = "average"
) -> Result:
    """Each value's rank, from 1 and as float64, as `bottleneck.rankdata` gives it.

    Each NaN or NaT has a rank of its own, after all other values.

    Example:
        >>> nbo.rankdata([30, 10, 30, 20])
        array([3.5, 1. , 3.5, 2. ])
    """
    return call(RANKDATA, a, axis, method)


@common.ranks
@public(NANRANKDATA, _ARGS)
def nanrankdata(
    a: ArrayLike, axis: SupportsIndex | None = None, *, method: Ties = "average"
) -> Result:
    """As `rankdata`, but the rank of a NaN or NaT is NaN.

    Example:
        >>> nbo.nanrankdata([30, np.nan, 30, 20], method="min")
        array([ 2., nan,  2.,  1.])
    """
    return call(NANRANKDATA, a, axis, method)
