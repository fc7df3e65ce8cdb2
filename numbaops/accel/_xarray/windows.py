"""`rolling`, `rolling_exp`, `ffill` and `bfill`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from numbaops.accel._gates import Declined, Target, ours, taking
from numbaops.accel._xarray.data import (
    FLOATS,
    REALS,
    WIDE,
    decline_infinities,
    is_lazy,
    keeps_attrs,
    screen,
    screen_holder,
    taken,
    uses,
)

_MOVING = ("sum", "mean", "var", "std", "min", "max", "median")


def targets() -> Iterator[Target]:
    """A `Dataset` rolls each of its arrays, and `bfill` is `ffill` on a reversed view."""
    for label, path, attempt in (
        ("xarray.rolling", "DataArrayRolling._array_reduce", taking(_rolling)),
        ("xarray.rolling.count", "DataArrayRolling._counts", taking(_counts)),
    ):
        yield Target(label, "xarray.computation.rolling", path, "self", screen_holder, attempt)
    for name, decayed in (("sum", _sum), ("mean", _mean), ("var", _var), ("std", _std)):
        where = "xarray.computation.rolling_exp", f"RollingExp.{name}"
        yield Target(f"xarray.rolling_exp.{name}", *where, "self", screen_holder, taking(decayed))
    module = "xarray.core.duck_array_ops"
    yield Target("xarray.ffill", module, "push", "array", screen, taking(_push))


def _rolling(
    self: Any,
    array_agg_func: Any,
    bottleneck_move_func: Any,
    numbagg_move_func: Any,
    rolling_agg_func: Any,
    keep_attrs: bool,
    fillna: Any,
    kwargs: dict[str, Any],
) -> xr.DataArray:
    name = (array_agg_func or rolling_agg_func).__name__.lstrip("_")
    options = {key: x for key, x in kwargs.items() if key != "sliding_window_view_kwargs"}
    if name not in _MOVING:
        raise Declined(name)
    if others := options.keys() - ({"ddof"} if name in ("var", "std") else set()):
        raise Declined(f"{min(others)}=")
    array, ddof = taken(self.obj, WIDE), options.get("ddof", 0)
    by_numbagg = ddof == 1 and uses("numbagg") and not is_lazy(array)
    if ddof and uses("bottleneck") and not by_numbagg:
        raise Declined("xarray gives bottleneck no ddof")
    # These helpers subtract what leaves a window, so an infinity spoils all later ones.
    if name in ("sum", "mean", "var", "std") and (uses("numbagg") or uses("bottleneck")):
        decline_infinities(array)
    values = _moved(self, f"move_{name}", array, self.min_periods, **options)
    return _labelled(self.obj, values, keep_attrs)


def _counts(self: Any, keep_attrs: bool) -> xr.DataArray:
    if not keep_attrs:
        raise Declined("keep_attrs=False")
    counts = _moved(self, "move_count", taken(self.obj, REALS), None)
    return _labelled(self.obj, counts.astype(np.intp), keep_attrs)


def _moved(rolling: Any, name: str, array: Any, min_count: int | None, **options: Any) -> Any:
    if type(rolling.obj) is not xr.DataArray:
        raise Declined("a subclass")
    if rolling.ndim != 1:
        raise Declined("a window of several dimensions")
    axis, (window,), (center,) = (
        rolling.obj.get_axis_num(*rolling.dim),
        rolling.window,
        rolling.center,
    )
    if not rolling.min_periods <= window <= array.shape[axis]:
        raise Declined("a window longer than its dimension, or shorter than min_periods")
    return ours(name)(array, window, min_count, axis=axis, center=center, **options)


def _labelled(like: xr.DataArray, values: Any, keep_attrs: bool) -> xr.DataArray:
    attrs = like.attrs if keep_attrs else {}
    return xr.DataArray(values, like.coords, like.dims, like.name, attrs)


def _sum(self: Any, keep_attrs: bool | None) -> Any:
    return _decayed(self, "move_exp_nansum", keep_attrs)


def _mean(self: Any, keep_attrs: bool | None) -> Any:
    return _decayed(self, "move_exp_nanmean", keep_attrs)


def _var(self: Any) -> Any:
    return _decayed(self, "move_exp_nanvar", True)


def _std(self: Any) -> Any:
    return _decayed(self, "move_exp_nanstd", True)


def _decayed(rolling: Any, name: str, keep_attrs: bool | None) -> Any:
    def moved(array: Any) -> Any:
        if is_lazy(array) and array.numblocks[-1] > 1:
            raise Declined("xarray refuses chunks along the dimension")
        decline_infinities(array := taken(array, FLOATS))
        return ours(name)(array, **rolling.kwargs)

    return xr.apply_ufunc(
        moved,
        rolling.obj,
        input_core_dims=[[rolling.dim]],
        output_core_dims=[[rolling.dim]],
        keep_attrs=keeps_attrs(keep_attrs),
        on_missing_core_dim="copy",
        dask="allowed",
    ).transpose(*rolling.obj.dims)


def _push(array: Any, n: int | None, axis: int, method: str) -> Any:
    if not (uses("numbagg") or uses("bottleneck")):
        raise Declined("xarray requires numbagg or bottleneck")
    array = taken(array, FLOATS)
    # xarray spells "no limit" as the length, and a fill without one needn't count.
    return ours("ffill")(array, limit=None if n == array.shape[axis] else n, axis=axis)
