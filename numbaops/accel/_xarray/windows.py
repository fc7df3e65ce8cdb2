"""`rolling`, `rolling_exp`, `ffill` and `bfill`."""

from collections.abc import Callable
from types import FunctionType

import numpy as np
import xarray as xr
from xarray.computation.rolling import DataArrayRolling
from xarray.computation.rolling_exp import RollingExp

from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel._attempts import public_function
from numbaops.accel._declining import Declined
from numbaops.accel._value_checks import largest_magnitude
from numbaops.accel._xarray import inputs, memory_order
from numbaops.accel._xarray.inputs import FLOATS, checked_array, is_lazy, uses

_MOVING = ("sum", "mean", "var", "std", "min", "max", "median")


def rolling(
    self: DataArrayRolling,
    array_agg_func: Callable[..., object] | None,
    bottleneck_move_func: object,
    numbagg_move_func: object,
    rolling_agg_func: Callable[..., object],
    keep_attrs: bool,
    fillna: object,
    kwargs: Params,
) -> xr.DataArray:
    """A statistic of moving windows."""
    name = (array_agg_func or rolling_agg_func).__name__.lstrip("_")
    options = {key: x for key, x in kwargs.items() if key != "sliding_window_view_kwargs"}
    if name not in _MOVING:
        raise Declined(name)
    if others := options.keys() - ({"ddof"} if name in ("var", "std") else set()):
        raise Declined(f"{min(others)}=")
    array, ddof = checked_array(self.obj, inputs.WIDE_NUMBERS_AND_BOOL), options.get("ddof", 0)
    is_bool = array.dtype == np.bool_
    # Without bottleneck, a mean of booleans comes back to us as a sum and a count.
    if is_bool and not (name == "sum" or (name == "mean" and uses("bottleneck"))):
        raise Declined("booleans, in anything but a sum")
    if is_bool and self.center[0] and uses("bottleneck"):
        raise Declined("booleans that xarray pads as objects")
    by_numbagg = bool(numbagg_move_func) and uses("numbagg") and not (is_lazy(array) or is_bool)
    by_numbagg &= name not in ("var", "std") or ddof == 1
    if ddof and uses("bottleneck") and not by_numbagg:
        raise Declined("xarray gives bottleneck no ddof")
    if name in ("min", "max", "median"):
        # xarray rounds large integers to floats here, where our own functions would raise.
        array = array if array.dtype != np.int64 else array.astype(np.float64)
    elif uses("bottleneck") or not is_lazy(array):
        # NumPy warns of an infinity. With the helpers, which subtract, it spoils all later windows.
        inputs.decline_infinities(array)
        if array.dtype == np.int64 and largest_magnitude(array) * self.window[0] >= 2.0**63:
            raise Declined("integers whose sums may wrap around")
    values = _moving(self, f"move_{name}", array, self.min_periods, **options)
    if by_numbagg:
        values = memory_order.like_gufunc(values, array, self.obj.get_axis_num(self.dim[0]))
    else:
        values = _arranged(values, array, is_padded=not uses("bottleneck"))
    return _with_labels(self.obj, values, keep_attrs)


def counts(self: DataArrayRolling, keep_attrs: bool) -> xr.DataArray:
    """The number of values in each window."""
    if not keep_attrs:
        raise Declined("keep_attrs=False")
    array = checked_array(self.obj)
    values = _moving(self, "move_count", array, None).astype(np.intp)
    return _with_labels(self.obj, _arranged(values, array, is_padded=True), keep_attrs)


def _moving(
    rolling: DataArrayRolling, name: str, array: AnyArray, min_count: int | None, **options: int
) -> AnyArray:
    if type(rolling.obj) is not xr.DataArray:
        raise Declined("a subclass")
    if rolling.ndim != 1:
        raise Declined("a window of several dimensions")
    axis, window = rolling.obj.get_axis_num(rolling.dim[0]), rolling.window[0]
    if not rolling.min_periods <= window <= array.shape[axis]:
        raise Declined("a window longer than its dimension, or shorter than min_periods")
    function = public_function(name)
    return function(array, window, min_count, axis=axis, center=rolling.center[0], **options)


def _arranged(values: AnyArray, source: AnyArray, *, is_padded: bool) -> AnyArray:
    """bottleneck gives C order. So does `np.pad`, but for an array in Fortran order."""
    is_fortran = is_padded and memory_order.axes_of(source) == [*range(source.ndim)][::-1]
    return memory_order.arranged(values, range(source.ndim)[::-1] if is_fortran else None)


def _with_labels(like: xr.DataArray, values: AnyArray, keep_attrs: bool) -> xr.DataArray:
    attrs = like.attrs if keep_attrs else {}
    return xr.DataArray(values, like.coords, like.dims, like.name, attrs)


def exponential(original: FunctionType, self: RollingExp, keep_attrs: Argument = True) -> object:
    """A statistic with exponentially decaying weights."""

    def moving(array: AnyArray) -> np.ndarray:
        inputs.decline_infinities(array := checked_array(array, FLOATS))
        values = public_function(f"move_exp_nan{original.__name__}")(array, **self.kwargs)
        return memory_order.like_gufunc(values, array, -1)

    return xr.apply_ufunc(
        moving,
        self.obj,
        input_core_dims=[[self.dim]],
        output_core_dims=[[self.dim]],
        keep_attrs=inputs.keeps_attrs(keep_attrs),
        on_missing_core_dim="copy",
        dask="allowed",
    ).transpose(*self.obj.dims)


def push(array: AnyArray, n: int | None, axis: int, method: str) -> AnyArray:
    """A forward fill."""
    if not (uses("numbagg") or uses("bottleneck")):
        raise Declined("xarray requires numbagg or bottleneck")
    array = checked_array(array, FLOATS)
    # xarray spells "no limit" as the length, and a fill without one needn't count.
    values = public_function("ffill")(array, limit=None if n == array.shape[axis] else n, axis=axis)
    if uses("numbagg"):
        return memory_order.like_gufunc(values, array, axis)
    return memory_order.arranged(values)
