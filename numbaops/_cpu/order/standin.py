"""Slow stand-ins, until the kernels land."""

from typing import Any

import numpy as np

from numbaops._core import dtypes


def order_along(array: Any, axis: Any, kth: Any = None) -> Any:
    return np.argsort(
        array.astype("f4") if dtypes.is_bfloat16(array.dtype) else array, axis, stable=True
    )


def sort_along(array: Any, axis: Any, kth: Any = None) -> Any:
    return np.take_along_axis(
        array.ravel() if axis is None else array, order_along(array, axis), axis
    )


def ranks(array: Any, axis: Any, *, ties: Any, skip_nan: bool) -> Any:
    def one(x: Any) -> Any:
        order = order_along(x, 0)
        place, ordered = np.argsort(order), x[order]
        starts = np.r_[True, ordered[1:] != ordered[:-1]][: x.size]
        dense, edges = starts.cumsum()[place], np.r_[np.flatnonzero(starts), x.size]
        low, high = edges[dense - 1] + 1, edges[dense]
        found = dict(  # noqa: C408
            average=(low + high) / 2, min=low, max=high, dense=dense, ordinal=place + 1
        )
        return np.where(skip_nan & (x != x), np.nan, found[ties])

    array = array.ravel() if axis is None else array
    return np.apply_along_axis(one, axis or 0, array) if array.size else np.empty(array.shape)


@np.errstate(all="ignore")
def quantiles(
    array: Any, q: Any, weights: Any = None, *, axes: Any, method: Any, skip_nan: bool, dtype: Any
) -> Any:
    def rows(x: Any) -> Any:
        x = np.moveaxis(np.broadcast_to(x, array.shape), axes, range(-len(axes), 0))
        return x.reshape(
            *x.shape[: x.ndim - len(axes)], int(np.prod(x.shape[x.ndim - len(axes) :]))
        )

    values = rows(array.astype(dtypes.native(array.dtype)))
    order, count, flags = order_along(values, -1), (values == values).sum(-1), 0
    ordered, q = np.take_along_axis(values, order, -1), q.reshape(-1, *[1] * count.ndim)
    lower, upper, share = method.locate(count.astype("f8"), q + 0 * count)
    if weights is not None:
        sums = np.where(
            skip_nan & (ordered != ordered), 0, np.take_along_axis(rows(weights), order, -1)
        ).cumsum(-1, dtype="f8")
        cdf = sums / sums[..., -1:]
        flags = 2 * bool((np.isnan(cdf[..., -1]) & ((count > 0) | (not skip_nan))).any())
        lower = upper = np.minimum(
            ((cdf < q[..., None]) | (cdf == 0)).sum(-1), values.shape[-1] - 1
        )
    low, high = (
        np.take_along_axis(ordered[None], x[..., None], -1)[..., 0] for x in (lower, upper)
    )
    result = np.array(method.between(low, high, share, dtype))
    undefined = count == 0 if skip_nan else count < values.shape[-1]
    if undefined.any():
        result[:, undefined] = "NaT" if dtype.kind in "mM" else np.nan
    return flags | int(skip_nan and undefined.any()), result
