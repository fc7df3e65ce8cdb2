"""`interpolate_na` along straight lines."""

import numbers
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core import missing

from numbaops._core.types import Argument, Params
from numbaops.accel._answering import decline_options, fused, require_c_order
from numbaops.accel._attempts import public_function, raising_float_errors
from numbaops.accel._declining import Declined
from numbaops.accel._numpy import guards
from numbaops.accel._xarray import inputs, memory_order
from numbaops.accel._xarray.inputs import FLOATS, checked_array, uses


def interpolate_na(
    self: xr.DataArray,
    dim: Hashable,
    use_coordinate: Argument,
    method: str,
    limit: Argument,
    max_gap: Argument,
    keep_attrs: bool | None,
    kwargs: Params,
) -> xr.DataArray:
    """A `Dataset` calls this for each of its arrays."""
    decline_options(method=None if method == "linear" else method)
    if kwargs or type(self) is not xr.DataArray:
        raise Declined("options for the interpolator, or a subclass")
    inputs.decline_lazy(array := checked_array(self, FLOATS))
    guards.check_interpolation(array)
    axis, x = self.get_axis_num(dim), missing.get_clean_interp_index(self, dim, use_coordinate)
    if not np.isfinite(x).all():
        raise Declined("a coordinate that isn't finite")
    gap = None if max_gap is None else _gap(self, dim, use_coordinate, max_gap)
    if limit is not None or gap is not None:
        require_c_order(array.ndim, array)
        if not inputs.keeps_attrs(None) or keep_attrs is False:
            raise Declined("limit= or max_gap= without keep_attrs")
    with raising_float_errors():
        values = public_function("interpolate")(array, x=x, max_gap=gap, axis=axis)
    if limit is not None:
        decline_options(limit=None if type(limit) is int and limit > 0 else limit)
        within = public_function("ffill")(array, limit=limit, axis=axis)
        values = fused((np.where, (np.isnan, 0), 1, 2), within, np.nan, values, spare=[values])
    if limit is None and gap is None:
        # xarray works on one line at a time.
        values = memory_order.arranged(values, [*[k for k in range(array.ndim) if k != axis], axis])
    else:
        # Its mask of long gaps then restores the C order.
        values = memory_order.arranged(values)
    return xr.apply_ufunc(lambda _: values, self, keep_attrs=inputs.keeps_attrs(keep_attrs))


def _gap(array: xr.DataArray, dim: Hashable, use_coordinate: Argument, gap: Argument) -> float:
    """`max_gap` in the units of xarray's numeric coordinate. Raises `Declined`."""
    if not (uses("numbagg") or uses("bottleneck")):
        raise Declined("xarray requires numbagg or bottleneck")
    if dim not in array.xindexes:
        raise Declined("max_gap= without an index")
    if not missing.is_scalar(gap) or isinstance(index := array.indexes[dim], pd.MultiIndex):
        raise Declined("max_gap=")
    if use_coordinate and isinstance(index, pd.DatetimeIndex | xr.CFTimeIndex):
        gap = missing.timedelta_to_numeric(gap)
    if not (isinstance(gap, numbers.Real) and float(gap) > 0):
        raise Declined("max_gap=")
    return float(gap)
