"""Reductions and quantiles, where xarray has come down to an array and its axes."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.common import warning
from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel._answering import decline_options
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import guards
from numbaops.accel._xarray import memory_order
from numbaops.accel._xarray.inputs import (
    FLOATS,
    checked_array,
    is_installed,
    is_lazy,
    uses,
)

_THROUGH_NUMPY = "it comes to us as NumPy's call"
# Those of our functions whose work xarray would give to bottleneck.
_IN_BOTTLENECK = ("nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nanmedian")


def translate(
    name: str, array: AnyArray, skipna: bool | None = None, **given: Argument
) -> tuple[str, dict[str, Argument]]:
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


def translate_without_flox(
    name: str, array: AnyArray, skipna: bool | None = None, **given: Argument
) -> tuple[str, Params]:
    """`translate`, with the type that xarray's helpers give to a reduction outside flox."""
    func, options = translate(name, array, skipna, **given)
    # dask asks for numbagg whatever xarray's options say.
    if func == "nanmedian" and (is_installed if is_lazy(array) else uses)("numbagg"):
        return "nanquantile", options | {"q": np.array(0.5)}
    return func, options


def is_widened_by_bottleneck(func: str, array: AnyArray, axis: Argument) -> bool:
    """Whether bottleneck would reduce float32 values to a scalar, which xarray makes float64."""
    if array.dtype != np.float32 or is_lazy(array) or func not in _IN_BOTTLENECK:
        return False
    # bottleneck takes no tuple of axes, but xarray gives it None for a median along all of them.
    is_whole = axis is None or np.size(axis) == array.ndim
    is_taken = func == "nanmedian" or not isinstance(axis, tuple)
    return is_whole and is_taken and uses("bottleneck") and not uses("numbagg")


def result_axes(func: str, array: AnyArray, axis: Argument) -> list[int]:
    """The memory order of a reduction's axes. It is C order, or else that of the input."""
    order = memory_order.axes_of(array)
    if "cumsum" in func:
        return order
    reduced = normalize_axis_tuple(order if axis is None else axis, array.ndim)
    kept = [k for k in order if k not in reduced]
    by_numbagg = func.startswith("nan") and func != "nanprod" and uses("numbagg")
    by_bottleneck = func in _IN_BOTTLENECK and not isinstance(axis, tuple) and uses("bottleneck")
    if not by_numbagg and (by_bottleneck or "arg" in func):
        kept.sort()
    return [sorted(kept).index(k) for k in kept]


def without_nan_warning(
    function: Callable[..., AnyArray], *args: object, **options: object
) -> AnyArray:
    """Call one of our functions without its warning of an all-NaN slice, which xarray omits."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", warning.ALL_NAN)
        return function(*args, **options)


def reduce(
    values: AnyArray,
    axis: Argument,
    skipna: bool | None,
    kwargs: Params,
    name: str,
    coerce_strings: bool,
    invariant_0d: bool,
) -> AnyArray:
    array, axes = checked_array(values), np.size(axis)
    func, options = translate_without_flox(name, array, skipna, **kwargs)
    is_whole = axis is None or axes == array.ndim
    if axes == 0:
        raise Declined("no dimension is reduced")
    if is_whole and is_lazy(array) and name == "median":
        raise Declined("dask has no median of a whole array")
    if name in ("min", "max", "argmin", "argmax") and is_lazy(array):
        raise Declined("dask picks the value, in the dtype that its chunk really has")
    if func == "nanquantile" and not is_lazy(array):
        guards.check_interpolation(array)
    with raising_float_errors():
        result = without_nan_warning(public_function(func), array, axis=axis, **options)
    if func in ("nanargmin", "nanargmax"):
        guards.check_positions(array, result, axis)
    elif name in ("min", "max"):
        guards.check_zeros(array, result)
    if is_widened_by_bottleneck(func, array, axis):
        return np.float64(result)
    return memory_order.arranged(result, result_axes(func, array, axis))


def count(data: AnyArray, axis: Argument) -> AnyArray:
    return public_function("nancount")(checked_array(data, FLOATS), axis=axis)


def quantile(array: AnyArray, q: Argument, axis: Argument, kwargs: Params) -> AnyArray:
    if not is_lazy(array):
        raise Declined(_THROUGH_NUMPY)
    return public_function("quantile")(checked_array(array), q, **_quantile_options(axis, **kwargs))


def nanquantile(
    values: AnyArray, axis: Argument, kwargs: Params, name: str, npmodule: object
) -> AnyArray:
    array, given = checked_array(values, FLOATS), dict(kwargs)
    q, options = given.pop("q"), _quantile_options(axis, **given)
    if is_lazy(array):
        return public_function(name)(array, q, min_count=1, **options)
    if options["method"] != "linear" or not uses("numbagg"):
        raise Declined(_THROUGH_NUMPY)
    guards.check_interpolation(array)
    result = without_nan_warning(public_function(name), array, q, **options)
    # numbagg puts the quantiles innermost in memory.
    extra = np.ndim(q)
    axes = [k + extra for k in result_axes(name, array, axis)]
    return memory_order.arranged(result, [*axes, *range(extra)])


def _quantile_options(
    axis: Argument, method: str = "linear", **others: object
) -> dict[str, Argument]:
    decline_options(**others)
    if not np.size(axis):
        raise Declined("no dimension is reduced")
    return {"axis": axis, "method": method}
