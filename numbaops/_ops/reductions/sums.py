"""Sums and products."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.common.arguments import NO_VALUE, ArrayLike, AxisLike, Result, count_of, scalar
from numbaops._calls.common.functions import public
from numbaops._calls.entry import call
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import Task, Types, with_min_count
from numbaops._calls.reductions.weights import check_real
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.sums import Product, Sum, WeightedSum
from numbaops._gradients import reductions as gradients
from numbaops._ops.overloads import common
from numbaops._ops.parameters import USUAL_ARGS


def _bind(
    kind: Callable[..., Reducer],
    identity: int,
    types: Types,
    initial: Any = None,
    min_count: int = 0,
) -> Task:
    start = scalar(identity if initial is None else initial, types.result)
    if types.second is not None:
        check_real(types.second, types.source)
        kind = functools.partial(WeightedSum, weights=types.second)
    if min_count:
        return with_min_count(types, kind(types.source, types.result), (start,), min_count)
    return Task(types.make(kind), (start,))


_bind_sum = functools.partial(_bind, Sum, 0)
_bind_product = functools.partial(_bind, Product, 1)

SUM = Reduction(np.sum, _bind_sum, gradients=gradients.SUM)
NANSUM = Reduction(np.nansum, _bind_sum, skips="fc", gradients=gradients.SUM)
PROD = Reduction(np.prod, _bind_product, gradients=gradients.PRODUCT)
NANPROD = Reduction(np.nanprod, _bind_product, skips="fc", gradients=gradients.PRODUCT)

_ARGS = USUAL_ARGS | {
    "initial": "A value to start from.",
    "min_count": "A slice with fewer values gives NaN. Above 0, that makes an integer result "
    "float64.",
}


@common.total
@public(SUM, _ARGS)
def sum(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Sum over `axis`, as `numpy.sum` does, but accurately on every axis.

    Floats accumulate in a wider type, or with their rounding error carried along.

    Example:
        >>> nbo.sum([[1, 2], [3, 4]], axis=0)
        array([4, 6])
    """
    return call(SUM, a, axis, dtype, out, keepdims, initial, where)


@common.total
@public(NANSUM, _ARGS)
def nansum(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    *,
    weights: ArrayLike | None = None,
    min_count: int = 0,
) -> Result:
    """Sum over `axis`, counting NaN as zero, as `numpy.nansum` does.

    Args:
        weights: With one dimension for each of `axis`, they lie along those, as in
            `numpy.average`. Other shapes broadcast against `a`. A NaN weight skips its value.

    Example:
        >>> nbo.nansum([[1, np.nan], [np.nan, np.nan]], axis=1, min_count=1)
        array([ 1., nan])
    """
    min_count = count_of("min_count", min_count)
    return call(NANSUM, a, axis, dtype, out, keepdims, initial, where, weights, min_count)


@common.total
@public(PROD, _ARGS)
def prod(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Result:
    """Multiply over `axis`, as `numpy.prod` does.

    Only a result that is itself out of range overflows or underflows; no partial product does.

    Example:
        >>> nbo.prod([1e200, 1e200, 1e-300])
        np.float64(1e+100)
    """
    return call(PROD, a, axis, dtype, out, keepdims, initial, where)


@common.total
@public(NANPROD, _ARGS)
def nanprod(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    *,
    min_count: int = 0,
) -> Result:
    """Multiply over `axis`, counting NaN as one, as `numpy.nanprod` does.

    Example:
        >>> nbo.nanprod([2, np.nan, 3])
        np.float64(6.0)
    """
    min_count = count_of("min_count", min_count)
    return call(NANPROD, a, axis, dtype, out, keepdims, initial, where, min_count)
