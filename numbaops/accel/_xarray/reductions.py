"""Reductions and quantiles, where xarray has come down to an array and its axes."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from numbaops._calls.common.warning import ALL_NAN
from numbaops.accel._gates import Declined, Target, ours, raising_float_errors, taking
from numbaops.accel._numpy import guards
from numbaops.accel._xarray.data import (
    FLOATS,
    is_installed,
    is_lazy,
    refuse,
    screen,
    taken,
    uses,
)

_MODULE = "xarray.core.duck_array_ops"
_PATHS = {"mean": "_mean", "cumsum": "cumsum_1d"} | {
    name: name for name in ("sum", "prod", "var", "std", "min", "max", "argmin", "argmax", "median")
}
_THROUGH_NUMPY = "it comes to us as NumPy's call"
# Those of our functions whose work xarray would give to bottleneck.
_IN_BOTTLENECK = ("nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nanmedian")


def targets() -> Iterator[Target]:
    """The functions below the methods of `DataArray` and `Dataset`, and of `coarsen`."""
    for name, path in _PATHS.items():
        yield Target(f"xarray.{name}", _MODULE, path, "values", screen, taking(_reduction))
    yield Target("xarray.count", _MODULE, "count", "data", screen, taking(_count))
    yield Target("xarray.quantile", _MODULE, "quantile", "array", screen, taking(_quantile))
    module, attempt = "xarray.core.nputils", taking(_nanquantile)
    yield Target("xarray.nanquantile", module, "nanquantile", "values", screen, attempt)


def translated(
    name: str, array: Any, skipna: bool | None = None, **given: Any
) -> tuple[str, dict[str, Any]]:
    """Our name and options for one of xarray's reductions. Raises `Declined`."""
    is_float = array.dtype in FLOATS
    if skipna and not is_float:
        raise Declined(f"skipna=True on {array.dtype}")
    skips = is_float and (skipna is None or skipna)
    if not skips and is_lazy(array):
        raise Declined("skipna=False on lazy values")
    options = {"ddof": given.pop("ddof", 0)} if name in ("var", "std") else {}
    min_count = given.pop("min_count", None) if name in ("sum", "prod") else None
    if given:
        raise Declined(f"{next(iter(given))}=")
    # xarray doesn't warn of slices without values. Given a `min_count`, nor do we, in any worker.
    if name in ("mean", "var", "std", "min", "max") or (name == "median" and is_lazy(array)):
        min_count = math.floor(max(options.get("ddof", 0), 0)) + 1
    if skips and min_count:
        options["min_count"] = min_count
    return f"nan{name}" if skips else name, options


def as_alone(name: str, array: Any, skipna: bool | None = None, **given: Any) -> tuple[str, Any]:
    """`translated`, with the type that xarray's helpers give to a reduction outside flox."""
    func, options = translated(name, array, skipna, **given)
    # dask asks for numbagg whatever xarray's options say.
    if func == "nanmedian" and (is_installed if is_lazy(array) else uses)("numbagg"):
        return "nanquantile", options | {"q": np.array(0.5)}
    return func, options


def is_widened(func: str, array: Any, axis: Any) -> bool:
    """Whether bottleneck would reduce float32 values to a scalar, which xarray makes float64."""
    if array.dtype != np.float32 or is_lazy(array) or func not in _IN_BOTTLENECK:
        return False
    # bottleneck takes no tuple of axes, but xarray gives it None for a median along all of them.
    is_whole = axis is None or np.size(axis) == array.ndim
    is_taken = func == "nanmedian" or not isinstance(axis, tuple)
    return is_whole and is_taken and uses("bottleneck") and not uses("numbagg")


def quietly(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call it without the warning of an all-NaN slice, to avoid which a median would count."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ALL_NAN)
        return function(*args, **options)


def _reduction(
    values: Any,
    axis: Any,
    skipna: bool | None,
    kwargs: dict[str, Any],
    name: str,
    coerce_strings: bool,
    invariant_0d: bool,
) -> Any:
    array, count = taken(values), np.size(axis)
    func, options = as_alone(name, array, skipna, **kwargs)
    is_whole = axis is None or count == array.ndim
    if count == 0:
        raise Declined("no dimension is reduced")
    if is_whole and is_lazy(array) and name == "median":
        raise Declined("dask has no median of a whole array")
    if name in ("min", "max", "argmin", "argmax") and is_lazy(array):
        raise Declined("dask picks the value, in the dtype that its chunk really has")
    with raising_float_errors():
        found = quietly(ours(func), array, axis=axis, **options)
    if func in ("nanargmin", "nanargmax"):
        guards.check_positions(array, found, axis)
    elif name in ("min", "max"):
        guards.check_zeros(array, found)
    return np.float64(found) if is_widened(func, array, axis) else found


def _count(data: Any, axis: Any) -> Any:
    return ours("nancount")(taken(data, FLOATS), axis=axis)


def _quantile(array: Any, q: Any, axis: Any, kwargs: dict[str, Any]) -> Any:
    if not is_lazy(array):
        raise Declined(_THROUGH_NUMPY)
    return ours("quantile")(taken(array), q, **_quantile_options(axis, **kwargs))


def _nanquantile(values: Any, axis: Any, kwargs: dict[str, Any], name: str, npmodule: Any) -> Any:
    array, given = taken(values, FLOATS), dict(kwargs)
    q, options = given.pop("q"), _quantile_options(axis, **given)
    if is_lazy(array):
        return ours(name)(array, q, min_count=1, **options)
    if options["method"] != "linear" or not uses("numbagg"):
        raise Declined(_THROUGH_NUMPY)
    guards.check_interpolation(array)
    return quietly(ours(name), array, q, **options)


def _quantile_options(axis: Any, method: str = "linear", **others: Any) -> dict[str, Any]:
    refuse(**others)
    if not np.size(axis):
        raise Declined("no dimension is reduced")
    return {"axis": axis, "method": method}
