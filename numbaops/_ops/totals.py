"""Sums and products."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from numbaops._calls.arguments import NO_VALUE, ArrayLike, AxisLike, count_of, scalar
from numbaops._calls.reduction import Task, Types, call, reduction
from numbaops._core import dtypes
from numbaops._core.reducers.base import Reducer
from numbaops._core.reducers.totals import AtLeast, Product, Sum
from numbaops._gradients import folds as gradients


def _bind(
    kind: type[Reducer], identity: int, types: Types, initial: Any = None, min_count: int = 0
) -> Task:
    start = scalar(identity if initial is None else initial, types.result)
    if not min_count:
        return Task(types.make(kind), (start,))
    result = dtypes.FLOAT64 if types.result.kind in "biu" else types.result
    reducer = types.make(AtLeast, result=result, inner=kind(types.source, types.result))
    return Task(reducer, (start, scalar(min_count, dtypes.INT64)))


_bind_sum = functools.partial(_bind, Sum, 0)
_bind_product = functools.partial(_bind, Product, 1)

SUM = reduction(np.sum, _bind_sum, gradients=gradients.SUM)
NANSUM = reduction(np.nansum, _bind_sum, skips="fc", gradients=gradients.SUM)
PROD = reduction(np.prod, _bind_product, gradients=gradients.PRODUCT)
NANPROD = reduction(np.nanprod, _bind_product, skips="fc", gradients=gradients.PRODUCT)


def sum(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Sum over `axis`, as `numpy.sum` does, but accurately on every axis.

    Floats accumulate in a wider type, or with their rounding error carried along.
    """
    return call(SUM, a, axis, out, keepdims, where, dtype=dtype, initial=initial)


def nansum(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
    *,
    min_count: int = 0,
) -> Any:
    """Sum over `axis`, counting NaN as zero, as `numpy.nansum` does.

    A slice with fewer than `min_count` values gives NaN. Above 0, that makes an integer result
    float64.
    """
    min_count = count_of("min_count", min_count)
    return call(
        NANSUM, a, axis, out, keepdims, where, dtype=dtype, initial=initial, min_count=min_count
    )


def prod(
    a: ArrayLike,
    axis: AxisLike = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: ArrayLike = NO_VALUE,
) -> Any:
    """Multiply over `axis`, as `numpy.prod` does.

    Only a result that is itself out of range overflows or underflows; no partial product does.
    """
    return call(PROD, a, axis, out, keepdims, where, dtype=dtype, initial=initial)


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
) -> Any:
    """Multiply over `axis`, counting NaN as one, as `numpy.nanprod` does.

    `min_count` works as in `nansum`.
    """
    min_count = count_of("min_count", min_count)
    return call(
        NANPROD, a, axis, out, keepdims, where, dtype=dtype, initial=initial, min_count=min_count
    )
