"""`cov`, `corr`, `weighted` and a first-degree `polyfit`.

xarray composes the first three of arithmetic, from which their labels and types follow. To learn
those, its own function is run on the first element along the reduced dimensions.
"""

import copy
import functools
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np
import xarray as xr

from numbaops.accel._gates import Declined, Target, ours, taking
from numbaops.accel._patching import Unexpected
from numbaops.accel._xarray import lines
from numbaops.accel._xarray.data import (
    FLOATS,
    decline_infinities,
    is_lazy,
    refuse,
    screen,
    taken,
    uses,
)

# Times `rcond`, the least spread of a coordinate for which xarray's matrix surely has full rank.
_WELL_CONDITIONED = 1e3


def targets() -> Iterator[Target]:
    """`weighted(...).std` is the root of its `var`."""
    module = "xarray.computation"
    where = f"{module}.computation", "_cov_corr"
    yield Target("xarray.cov, corr", *where, "da_a da_b", _screen_pair, _given(_cov_corr))
    for name in ("sum", "mean", "var"):
        where = f"{module}.weighted", f"Weighted._weighted_{name}"
        prepare = _given(functools.partial(_weighted, name))
        yield Target(f"xarray.weighted.{name}", *where, "da", screen, prepare)
    yield Target("xarray.polyfit", f"{module}.fit", "polyfit", "obj", screen, _prepare_polyfit)


def _screen_pair(pair: tuple[Any, Any], min_size: int) -> str | None:
    return screen(pair[0], min_size) and screen(pair[1], min_size)


def _given(attempt: Callable[..., Any]) -> Callable[[FunctionType], Callable[..., Any]]:
    """`taking`, for an attempt that gets xarray's function first."""
    return lambda theirs: taking(functools.partial(attempt, theirs))(theirs)


class _Operands:
    """Aligned arrays, and the dimensions along which they are reduced."""

    def __init__(self, arrays: Sequence[xr.DataArray], dim: Any, weights: Any) -> None:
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
        self.arrays = xr.align(*given, join="inner", copy=False)
        self.data = [taken(x.variable.set_dims(self.dims), as_floats=True) for x in self.arrays]
        self.axis = tuple(map(self.dims.index, self.reduced))

    def firsts(self) -> list[xr.DataArray]:
        """The arrays, with a length of 1 along the reduced dimensions."""
        cut = dict.fromkeys(self.reduced, slice(1))
        return [array.isel(cut, missing_dims="ignore") for array in self.arrays]

    def labelled(self, values: Any, like: xr.DataArray) -> xr.DataArray:
        """Our values in place of those that xarray found for the `firsts`."""
        # An infinity leaves our result infinite or NaN, and xarray's whatever its steps make of it.
        if not is_lazy(values) and not np.isfinite(values).all():
            decline_infinities(*self.data)
        found = xr.Variable([d for d in self.dims if d not in self.reduced], values)
        found = found.transpose(*like.dims).astype(like.dtype, copy=False)
        return like.copy(deep=False, data=found.data)


def _unheard(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return function(*args, **options)


def _cov_corr(
    theirs: FunctionType, da_a: Any, da_b: Any, weights: Any, dim: Any, ddof: int, method: str
) -> xr.DataArray:
    # With fewer pairs than `ddof`, xarray changes the sign.
    refuse(ddof=None if ddof in (0, 1) else ddof)
    if weights is not None:
        # xarray checks weights, and counts a pair whose weight is 0, or that has none.
        da_a, da_b, weights = xr.align(da_a, da_b, weights, join="exact", copy=False)
        if is_lazy(w := taken(weights)) or np.isnan(w).any() or (ddof and not w.all()):
            raise Declined("weights that are lazy, NaN or 0")
    operands = _Operands([da_a, da_b], dim, weights)
    a, b, *w = operands.data
    firsts: list[Any] = [*operands.firsts(), None]
    # xarray would have numbagg compile kernels for these few values, unless they are complex.
    if avoids_numbagg := uses("numbagg") and not (is_lazy(a) and is_lazy(b)):
        firsts[:2] = [x.astype(np.result_type(x.dtype, np.complex64)) for x in firsts[:2]]
    like = _unheard(theirs, *firsts[:3], dim, ddof, method)
    if avoids_numbagg:
        like = like.copy(deep=False, data=like.data.real)
    options = {"weights": w[0].astype(like.dtype, copy=False)} if w else {}
    options |= {"ddof": ddof} if method == "cov" else {}
    return operands.labelled(ours(f"nan{method}")(a, b, axis=operands.axis, **options), like)


def _weighted(
    name: str, theirs: FunctionType, self: Any, da: Any, dim: Any, skipna: bool | None
) -> xr.DataArray:
    refuse(skipna=None if skipna else skipna)
    taken(da, FLOATS)
    operands, shortened = _Operands([da], dim, self.weights), copy.copy(self)
    first, shortened.weights = operands.firsts()
    like = _unheard(theirs, shortened, first, dim, skipna)
    array, weights = operands.data[0], operands.data[1].astype(like.dtype, copy=False)
    if name == "mean" and like.chunks:
        # xarray doesn't warn where all weights are 0. Nor do our tasks, if no value counts there.
        weights = np.where(weights == 0, np.nan, weights)
    options = {"weights": weights, "min_count": int(name != "sum")}
    return operands.labelled(_unheard(ours(f"nan{name}"), array, operands.axis, **options), like)


def _prepare_polyfit(theirs: FunctionType) -> Callable[..., Any]:
    """xarray's own `polyfit` runs, with our solver where it would find its own."""
    if "least_squares" not in theirs.__code__.co_names:
        raise Unexpected("it doesn't call least_squares")
    polyfit = FunctionType(theirs.__code__, theirs.__globals__ | {"least_squares": _least_squares})

    def attempt(
        obj: Any, dim: Any, deg: Any, skipna: Any, rcond: Any, w: Any, full: Any, cov: Any
    ) -> Any:
        refuse(deg=None if deg == 1 else deg, skipna=None if skipna else skipna)
        refuse(rcond=rcond, w=w, full=full or None, cov=cov or None)
        return polyfit(obj, dim, deg, True, None, None, False, False)

    return taking(attempt)(theirs)


def _least_squares(lhs: np.ndarray, rhs: Any, rcond: float, skipna: bool) -> tuple[Any, None]:
    """The coefficients, and no residuals. `lhs` has the coordinate and a constant."""
    x, rhs = lhs[:, 0], taken(rhs, as_floats=True)
    if not np.ptp(x) > _WELL_CONDITIONED * rcond * np.abs(x).max():
        raise Declined("the coordinate is nearly constant, or has gaps")
    if not is_lazy(rhs):
        return lines.fitted(rhs, lhs), None
    from numbaops._dask.order.per_slice import rechunked

    rhs = rechunked(rhs, (0,))
    chunks, meta = ((2,), *rhs.chunks[1:]), np.empty((0,) * rhs.ndim)
    return rhs.map_blocks(lines.fitted, lhs=lhs, chunks=chunks, meta=meta), None
