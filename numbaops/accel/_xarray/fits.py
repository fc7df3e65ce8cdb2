"""`cov`, `corr`, `weighted` and a first-degree `polyfit`.

xarray composes the first three of arithmetic, from which their labels, types and layouts follow.
To learn those, its own function is run on the first element along the reduced dimensions.
"""

import copy
import warnings
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType

import numpy as np
import xarray as xr
from xarray.computation.weighted import Weighted

from numbaops._core.types import AnyArray, Argument
from numbaops.accel._answering import decline_options, with_globals
from numbaops.accel._attempts import public_function
from numbaops.accel._declining import Declined
from numbaops.accel._xarray import linear_fit, memory_order
from numbaops.accel._xarray.inputs import (
    FLOATS,
    checked_array,
    decline_infinities,
    decline_lazy,
    is_lazy,
    uses,
)

# Times `rcond`, the least spread of a coordinate for which xarray's matrix surely has full rank.
_WELL_CONDITIONED = 1e3


class _Operands:
    """Aligned arrays in memory, and the dimensions along which they are reduced."""

    def __init__(self, arrays: Sequence[xr.DataArray], dim: Argument, weights: Argument) -> None:
        if xr.get_options()["arithmetic_join"] != "inner":
            raise Declined("arithmetic_join isn't inner")
        self.dims = list(dict.fromkeys(d for array in arrays for d in array.dims))
        if dim is None or dim is ...:
            dim = self.dims
        self.reduced: list[Hashable] = list(dim) if isinstance(dim, list | tuple) else [dim]
        if not self.reduced or not set(self.reduced) <= set(self.dims):
            raise Declined("dim= isn't among the data's")
        if weights is not None and not set(weights.dims) <= set(self.dims):
            raise Declined("the weights have other dimensions")
        given = [*arrays] if weights is None else [*arrays, weights]
        decline_lazy(*[x.data for x in given])
        self.arrays = xr.align(*given, join="inner", copy=False)
        self.data = [checked_array(x.variable.set_dims(self.dims)) for x in self.arrays]
        self.axis = tuple(map(self.dims.index, self.reduced))

    def firsts(self) -> list[xr.DataArray]:
        """The arrays, with a length of 1 along the reduced dimensions."""
        cut = dict.fromkeys(self.reduced, slice(1))
        return [array.isel(cut, missing_dims="ignore") for array in self.arrays]

    def with_labels(self, values: np.ndarray, like: xr.DataArray) -> xr.DataArray:
        """Our values in place of those that xarray found for the `firsts`."""
        # An infinity leaves our result infinite or NaN, and xarray's whatever its steps make of it.
        if not np.isfinite(values).all():
            decline_infinities(*self.data)
        result = xr.Variable([d for d in self.dims if d not in self.reduced], values)
        values = result.transpose(*like.dims).astype(like.dtype, copy=False).data
        axes = memory_order.axes_of(like.data)
        return like.copy(deep=False, data=memory_order.arranged(values, axes))


def _silently(function: Callable[..., AnyArray], *args: object, **options: object) -> AnyArray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return function(*args, **options)


def pair(
    original: FunctionType,
    da_a: xr.DataArray,
    da_b: xr.DataArray,
    weights: xr.DataArray | None,
    dim: Argument,
    ddof: int,
    method: str,
) -> xr.DataArray:
    """`cov` and `corr`."""
    # With fewer pairs than `ddof`, xarray changes the sign.
    decline_options(ddof=None if ddof in (0, 1) else ddof)
    if weights is not None:
        # xarray checks weights, and counts a pair whose weight is 0, or that has none.
        da_a, da_b, weights = xr.align(*[da_a, da_b, weights], join="exact", copy=False)
        if is_lazy(w := checked_array(weights)) or np.isnan(w).any() or (ddof and not w.all()):
            raise Declined("weights that are lazy, NaN or 0")
    operands = _Operands([da_a, da_b], dim, weights)
    a, b, *w = operands.data
    first, second, *rest = operands.firsts()
    # xarray would have numbagg compile kernels for these few values, unless they are complex.
    if uses("numbagg"):
        first, second = (x.astype(np.result_type(x.dtype, np.complex64)) for x in (first, second))
    like = _silently(original, first, second, rest[0] if rest else None, dim, ddof, method)
    like = like.copy(deep=False, data=like.data.real)
    options = {"weights": w[0].astype(like.dtype, copy=False)} if w else {}
    options |= {"ddof": ddof} if method == "cov" else {}
    values = public_function(f"nan{method}")(a, b, axis=operands.axis, **options)
    return operands.with_labels(values, like)


def weighted(
    original: FunctionType, self: Weighted, da: xr.DataArray, dim: Argument, skipna: bool | None
) -> xr.DataArray:
    """A weighted sum, mean or variance."""
    decline_options(skipna=None if skipna else skipna)
    checked_array(da, FLOATS)
    operands = _Operands([da], dim, self.weights)
    shortened: Argument = copy.copy(self)
    first, shortened.weights = operands.firsts()
    like = _silently(original, shortened, first, dim, skipna)
    array, weights = operands.data[0], operands.data[1].astype(like.dtype, copy=False)
    name = original.__name__.replace("_weighted_", "nan")
    options = {"weights": weights, "min_count": int(name != "nansum")}
    values = _silently(public_function(name), array, operands.axis, **options)
    return operands.with_labels(values, like)


def polyfit(
    original: FunctionType, obj: object, dim: Hashable, deg: int, skipna: object, **others: Argument
) -> object:
    """xarray's own `polyfit`, with our solver where it would find its own."""
    decline_options(deg=None if deg == 1 else deg, skipna=None if skipna else skipna)
    decline_options(**{name: None if x is False else x for name, x in others.items()})
    return with_globals(original, least_squares=_least_squares)(obj, dim, deg, True, **others)


def _least_squares(
    lhs: np.ndarray, rhs: AnyArray, rcond: float, skipna: bool
) -> tuple[AnyArray, None]:
    """The coefficients, and no residuals. `lhs` has the coordinate and a constant."""
    x, rhs = lhs[:, 0], checked_array(rhs, as_floats=True)
    if not np.ptp(x) > _WELL_CONDITIONED * rcond * np.abs(x).max():
        raise Declined("the coordinate is nearly constant, or has gaps")
    if not is_lazy(rhs):
        return memory_order.arranged(linear_fit.coefficients(rhs, lhs)), None
    from numbaops._dask.order.per_slice import rechunked

    rhs = rechunked(rhs, (0,))
    chunks, meta = ((2,), *rhs.chunks[1:]), np.empty((0,) * rhs.ndim)
    return rhs.map_blocks(linear_fit.coefficients, lhs=lhs, chunks=chunks, meta=meta), None
