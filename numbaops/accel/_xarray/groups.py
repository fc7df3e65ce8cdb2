"""`groupby` and `resample` without flox, where xarray would reduce one group at a time."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from numbaops.accel._gates import Declined, Target, taking
from numbaops.accel._xarray import labelled
from numbaops.accel._xarray.data import is_lazy, keeps_attrs, refuse, screen_holder, taken
from numbaops.accel._xarray.reductions import as_alone, is_widened

_NAMES = {"array_any": "any", "array_all": "all"} | {
    name: name
    for name in (
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "median",
        "count",
        "first",
        "last",
    )
}


def targets() -> Iterator[Target]:
    """`resample` inherits both."""
    for kind, attempt in (("DataArray", _of_array), ("Dataset", _of_dataset)):
        where = "xarray.core.groupby", f"{kind}GroupByBase.reduce"
        yield Target(f"xarray.{kind}.groupby", *where, "self", screen_holder, taking(attempt))


class _Reduction:
    """One call's function and groups. Raises `Declined`."""

    def __init__(self, groupby: Any, func: Any, dim: Any, options: dict[str, Any]) -> None:
        theirs = vars(xr.core.duck_array_ops)
        names = [ours for name, ours in _NAMES.items() if theirs.get(name) is func]
        if not names:
            raise Declined("a function of the caller's")
        if groupby._by_chunked:
            raise Declined("lazy labels")
        self.along, self.name, self.options = groupby._group_dim, names[0], options
        if dim not in (None, self.along, [self.along], (self.along,)):
            raise Declined("dim= isn't the grouped dimension")
        (self.dim,) = groupby.encoded.unique_coord.dims
        if self.dim != self.along and self.dim in groupby._obj.dims:
            raise Declined("the groups have a dimension's name")
        self.codes, self.count = _numbered(groupby)

    def of(self, variable: xr.Variable, attrs: Any) -> xr.Variable:
        """Its results, with the groups first."""
        array, axis = taken(variable), variable.get_axis_num(self.along)
        if self.name == "median" and is_lazy(array) and array.ndim == 1:
            raise Declined("dask has no median of a whole array")
        options: dict[str, Any] = {}
        if self.name in ("count", "any", "all"):
            refuse(**self.options)
            func = self.name.replace("count", "nancount")
        else:
            func, options = as_alone(self.name, array, **self.options)
        values = labelled.reduced(array, self.codes, self.count, axis, func, **options)
        if is_widened(func, array, axis):
            values = values.astype(np.float64)
        dims = [self.dim if dim == self.along else dim for dim in variable.dims]
        return xr.Variable(dims, values, attrs).transpose(self.dim, ...)


def _numbered(groupby: Any) -> tuple[np.ndarray, int]:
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


def _of_array(
    self: Any,
    func: Callable[..., Any],
    dim: Any,
    axis: Any,
    keep_attrs: bool | None,
    shortcut: bool,
    kwargs: dict[str, Any],
) -> xr.DataArray:
    refuse(axis=axis, shortcut=None if shortcut else False)
    array, reduction = self._obj, _Reduction(self, func, dim, kwargs)
    variable = reduction.of(array.variable, array.attrs if keeps_attrs(keep_attrs) else None)
    return _finished(self, self._restore_dim_order(array._replace_maybe_drop_dims(variable)))


def _of_dataset(
    self: Any,
    func: Callable[..., Any],
    dim: Any,
    axis: Any,
    keep_attrs: bool | None,
    shortcut: bool,
    kwargs: dict[str, Any],
) -> xr.Dataset:
    def placeholder(data: Any, **options: Any) -> Any:
        if not isinstance(axis := options.get("axis"), int):
            return func(data, **options)
        return np.broadcast_to(0, data.shape[:axis] + data.shape[axis + 1 :])

    refuse(axis=axis)
    options = {key: value for key, value in kwargs.items() if key != "numeric_only"}
    dataset, reduction = self._obj, _Reduction(self, func, dim, options)
    # xarray chooses the variables, and reduces those that lack the dimension.
    one = dataset.reduce(placeholder, [reduction.along], keep_attrs=keep_attrs, **kwargs)
    if reduction.dim in one.variables or not one.data_vars:
        raise Declined("the groups have a variable's name, or there is none")
    variables: dict[Hashable, xr.Variable] = {}
    for name in one.data_vars:
        source, variable = dataset.variables[name], one.variables[name]
        if reduction.along in source.dims:
            variables[name] = reduction.of(source, variable.attrs)
        else:
            variables[name] = xr.Variable.concat([variable] * reduction.count, reduction.dim)
    combined = type(dataset)(variables, one.coords, one.attrs)
    combined.encoding = one.encoding
    return _finished(self, combined)


def _finished(groupby: Any, combined: Any) -> Any:
    """Label the groups, and put in those without members, as after xarray's `concat`."""
    combined = combined.assign_coords(groupby.encoded.coords)
    combined = groupby._maybe_reindex(groupby._maybe_unstack(combined))
    if not hasattr(groupby, "_dim"):
        return combined
    # `resample` groups along a proxy for that dimension.
    (proxy,) = groupby.encoded.unique_coord.dims
    return combined.drop_vars([groupby._dim], errors="ignore").rename({proxy: groupby._dim})
