"""`groupby` and `resample` without flox, where xarray would reduce one group at a time."""

from collections.abc import Callable, Hashable

import numpy as np
import xarray as xr

from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel._answering import decline_options
from numbaops.accel._declining import Declined
from numbaops.accel._xarray import by_codes, memory_order
from numbaops.accel._xarray.inputs import FLOATS, checked_array, is_lazy, keeps_attrs, uses
from numbaops.accel._xarray.reductions import (
    is_widened_by_bottleneck,
    result_axes,
    translate_without_flox,
)

_NAMES = ["sum", "prod", "mean", "var", "std", "min", "max", "median", "count", "first", "last"]
_NAMES += ["array_any", "array_all"]


def _name_of(func: Callable[..., AnyArray]) -> str:
    functions = vars(xr.core.duck_array_ops)
    for name in _NAMES:
        if functions.get(name) is func:
            return name.removeprefix("array_")
    raise Declined("a function of the caller's")


class _Reduction:
    """One call's function and groups. Raises `Declined`."""

    def __init__(self, groupby: Argument, name: str, dim: Argument, options: Params) -> None:
        if groupby._by_chunked:
            raise Declined("lazy labels")
        self.along, self.name, self.options = groupby._group_dim, name, options
        dims = dim if type(dim) in (list, tuple) else [self.along if dim is None else dim]
        if self.along not in dims:
            raise Declined("dim= lacks a grouped dimension")
        # The other dimensions that are reduced with each group.
        self.further = list(dims)
        self.further.remove(self.along)
        if self.further and (groupby._stacked_dim or isinstance(groupby._obj, xr.Dataset)):
            raise Declined("further dimensions of a Dataset, or of stacked groups")
        (self.dim,) = groupby.encoded.unique_coord.dims
        if self.dim != self.along and self.dim in groupby._obj.dims:
            raise Declined("the groups have a dimension's name")
        self.codes, self.count = _group_codes(groupby)

    def apply(self, variable: xr.Variable, attrs: Argument) -> xr.Variable:
        """The result of each group, with the groups first."""
        array, axis = checked_array(variable), variable.get_axis_num(self.along)
        if self.name == "median" and is_lazy(array) and array.ndim == 1:
            raise Declined("dask has no median of a whole array")
        options: Params = {}
        if self.name in ("count", "any", "all"):
            decline_options(**self.options)
            func = self.name.replace("count", "nancount")
        else:
            func, options = translate_without_flox(self.name, array, **self.options)
        values, dims = self.reduced(variable, array, func, **options)
        axes = variable.get_axis_num([self.along, *self.further]) if self.further else axis
        if is_widened_by_bottleneck(func, array, axes):
            values = values.astype(np.float64)
        # xarray stacks the results of the groups.
        place = dims.index(self.dim)
        others = [k + (k >= place) for k in result_axes(func, array, axes)]
        values = memory_order.arranged(values, [place, *others])
        return xr.Variable(dims, values, attrs).transpose(self.dim, ...)

    def reduced(
        self, variable: xr.Variable, array: AnyArray, func: str, **options: Argument
    ) -> tuple[AnyArray, list[Hashable]]:
        """Our function of each group of the variable's checked `array`, and the dimensions left."""
        codes = self.codes
        if self.further:
            variable = variable.transpose(self.along, *self.further, ...)
            codes = codes.reshape(-1, *[1] * len(self.further))
            codes = by_codes.broadcast(codes, array, variable.shape[: codes.ndim])
            array = variable.data
        axis = variable.get_axis_num(self.along)
        values = by_codes.reduce_groups(array, codes, self.count, axis, func, **options)
        dims = [x for x in variable.dims if x not in self.further]
        return values, [self.dim if x == self.along else x for x in dims]


def _group_codes(groupby: Argument) -> tuple[np.ndarray, int]:
    """Each element's place among the groups that have members, or -1, and their number."""
    codes = np.full(groupby.group1d.size, -1)
    groups, members = [x for x in groupby.encoded.group_indices if x], 0
    for code, group in enumerate(groups):
        size = len(range(len(codes))[group] if isinstance(group, slice) else group)
        if not size:
            raise Declined("an empty group")
        codes[group], members = code, members + size
    if members != np.count_nonzero(codes >= 0) or not groups:
        raise Declined("groups that overlap, or none")
    return codes, len(groups)


def of_array(
    self: Argument,
    func: Callable[..., AnyArray],
    dim: Argument,
    axis: Argument,
    keep_attrs: bool | None,
    shortcut: bool,
    kwargs: Params,
    keepdims: bool = False,
) -> xr.DataArray:
    """A reduction of an array's groups. Only some versions of xarray have `keepdims`."""
    decline_options(axis=axis, shortcut=None if shortcut else False, keepdims=keepdims or None)
    array, reduction = self._obj, _Reduction(self, _name_of(func), dim, kwargs)
    variable = reduction.apply(array.variable, array.attrs if keeps_attrs(keep_attrs) else None)
    return _with_group_labels(
        self, self._restore_dim_order(array._replace_maybe_drop_dims(variable))
    )


def of_dataset(
    self: Argument,
    func: Callable[..., AnyArray],
    dim: Argument,
    axis: Argument,
    keep_attrs: bool | None,
    shortcut: bool,
    kwargs: Params,
    keepdims: bool = False,
) -> xr.Dataset:
    """The same for a dataset."""

    def placeholder(data: AnyArray, **options: object) -> AnyArray:
        if not isinstance(axis := options.get("axis"), int):
            return func(data, **options)
        return np.broadcast_to(0, data.shape[:axis] + data.shape[axis + 1 :])

    decline_options(axis=axis, keepdims=keepdims or None)
    options = {key: value for key, value in kwargs.items() if key != "numeric_only"}
    dataset, reduction = self._obj, _Reduction(self, _name_of(func), dim, options)
    # xarray chooses the variables, and reduces those that lack the dimension.
    one = dataset.reduce(placeholder, [reduction.along], keep_attrs=keep_attrs, **kwargs)
    if reduction.dim in one.variables or not one.data_vars:
        raise Declined("the groups have a variable's name, or there is none")
    variables: dict[Hashable, xr.Variable] = {}
    for name in one.data_vars:
        source, variable = dataset.variables[name], one.variables[name]
        if reduction.along in source.dims:
            variables[name] = reduction.apply(source, variable.attrs)
        else:
            variables[name] = xr.Variable.concat([variable] * reduction.count, reduction.dim)
    combined = type(dataset)(variables, one.coords, one.attrs)
    combined.encoding = one.encoding
    return _with_group_labels(self, combined)


def quantile(
    self: Argument,
    q: Argument,
    dim: Argument,
    method: str,
    keep_attrs: bool | None,
    skipna: bool | None,
    interpolation: object,
) -> xr.DataArray:
    """The quantiles of each group of an array in memory, without its NaNs."""
    if method == "linear" and uses("flox"):
        raise Declined("it comes to us as flox's call")
    decline_options(interpolation=interpolation, skipna=None if skipna else skipna)
    decline_options(method=None if method == "linear" else method)
    if not (keeps_attrs(keep_attrs) and keeps_attrs(None)):
        raise Declined("keep_attrs=False")
    array, levels = self._obj, np.asarray(q, np.float64)
    if type(array) is not xr.DataArray or is_lazy(array.data):
        raise Declined("a Dataset, or lazy values")
    if levels.ndim > 1 or "quantile" in {*array.dims, *array.coords}:
        raise Declined("q=")
    reduction, data = _Reduction(self, "quantile", dim, {}), checked_array(array, FLOATS)
    values, dims = reduction.reduced(array.variable, data, "nanquantile", q=levels.reshape(-1))
    variable = xr.Variable(["quantile", *dims], values).transpose(reduction.dim, ..., "quantile")
    if not uses("numbagg"):
        is_empty = np.isnan(variable.data[..., 0])
        # NumPy takes the dtype from each group's first slice, and an all-NaN one keeps the data's.
        if is_empty.reshape(reduction.count, -1)[:, 0].all():
            variable = variable.astype(data.dtype)
        if is_empty.any():
            np.nanquantile(np.array([np.nan]), 0)
    variable = variable.copy(data=memory_order.arranged(variable.data))
    variable.attrs = array.attrs
    variable = variable if levels.ndim else variable.squeeze("quantile")
    # xarray's `quantile` keeps no scalar coordinates.
    scalars = [name for name, coordinate in array.coords.items() if not coordinate.ndim]
    result = array.drop_vars(scalars)._replace_maybe_drop_dims(variable)
    return _with_group_labels(self, self._restore_dim_order(result.assign_coords(quantile=levels)))


def _with_group_labels(groupby: Argument, combined: Argument) -> AnyArray:
    """Label the groups, and put in those without members, as after xarray's `concat`."""
    combined = combined.assign_coords(groupby.encoded.coords)
    combined = groupby._maybe_reindex(groupby._maybe_unstack(combined))
    if not hasattr(groupby, "_dim"):
        return combined
    # `resample` groups along a proxy for that dimension.
    (proxy,) = groupby.encoded.unique_coord.dims
    return combined.drop_vars([groupby._dim], errors="ignore").rename({proxy: groupby._dim})
