"""Reductions and quantiles, where xarray has come down to an array and its axes."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from numbaops._calls.alerts import ALL_NAN
from numbaops.accel._gates import Declined, Target, taking
from numbaops.accel._xarray.data import (
    FLOATS,
    is_installed,
    is_lazy,
    ours,
    refuse,
    screen,
    taken,
    uses,
)

_MODULE = "xarray.core.duck_array_ops"
_PATHS = {"mean": "_mean", "cumsum": "cumsum_1d"} | {
    name: name for name in ("sum", "prod", "var", "std", "min", "max", "argmin", "argmax", "median")
}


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
    if is_whole and array.dtype == np.float32 and not is_lazy(array) and uses("bottleneck"):
        raise Declined("bottleneck widens a scalar")
    return quietly(ours(func), array, axis=axis, **options)


def _count(data: Any, axis: Any) -> Any:
    return ours("nancount")(taken(data, FLOATS), axis=axis)


def _quantile(array: Any, q: Any, axis: Any, kwargs: dict[str, Any]) -> Any:
    return ours("quantile")(taken(array), q, **_quantile_options(axis, **kwargs))


def _nanquantile(values: Any, axis: Any, kwargs: dict[str, Any], name: str, npmodule: Any) -> Any:
    array, given = taken(values, FLOATS), dict(kwargs)
    q, options = given.pop("q"), _quantile_options(axis, **given)
    if is_lazy(array):
        return ours(name)(array, q, min_count=1, **options)
    if options["method"] == "linear" and uses("numbagg"):
        return quietly(ours(name), array, q, **options)
    return ours(name)(array, q, **options)


def _quantile_options(axis: Any, method: str = "linear", **others: Any) -> dict[str, Any]:
    refuse(**others)
    if not np.size(axis):
        raise Declined("no dimension is reduced")
    return {"axis": axis, "method": method}
