"""xarray's functions that are diverted.

Where it can be, a target is a function of plain arrays, so that labels stay xarray's business.

- `inputs` says which arrays we take, and `memory_order` lays results out as xarray would.
- `reductions`, `windows` and `fits` answer those calls. `linear_fit` is a task of `polyfit`.
- `arithmetic` answers the operators and `where`, and `interpolation` answers `interpolate_na`.
- `groups` and `flox` answer a group-by without and with flox, both through `by_codes`.
"""

import sys
from collections.abc import Mapping

import numpy as np

from numbaops._core.types import Argument
from numbaops.accel._declining import SMALL
from numbaops.accel._gates import Target


def screen(subject: Argument, min_size: int) -> str | None:
    """The reason, if any, to decline an array or an xarray object by its size. It loads nothing."""
    if type(subject) is tuple:
        return screen(subject[0], min_size) and screen(subject[1], min_size)
    if isinstance(subject, sys.modules["xarray"].Dataset):
        size: object = max((x.size for x in subject.variables.values()), default=0)
    else:
        size = getattr(subject, "size", None)
    if not isinstance(size, int | float | np.integer):
        return f"a {type(subject).__name__}"
    return SMALL if size < min_size else None


def _screen_wrapped(wrapper: object, min_size: int) -> str | None:
    """The same for what `rolling` or `groupby` returns."""
    return screen(getattr(wrapper, "_obj" if hasattr(wrapper, "_obj") else "obj", None), min_size)


def _target(label: str, place: str, answer: str, subject: str = "", **fields: Argument) -> Target:
    module, path = place.split(":")
    own_screen = _screen_wrapped if subject == "self" else screen
    return Target(label, module, path, f"_xarray.{answer}", subject, own_screen, **fields)


def _elementwise_work(values: Mapping[str, Argument]) -> float:
    sizes = [getattr(value, "size", 0) for value in values.values()]
    return max(size for size in sizes if type(size) is int)


_OPS, _COMPUTATION = "xarray.core.duck_array_ops", "xarray.computation"
_REDUCTIONS = {"mean": "_mean", "cumsum": "cumsum_1d"} | {
    name: name for name in ("sum", "prod", "var", "std", "min", "max", "argmin", "argmax", "median")
}
_ROLLING = f"{_COMPUTATION}.rolling:DataArrayRolling"
_EXPONENTIAL = f"{_COMPUTATION}.rolling_exp:RollingExp"
_WEIGHTED = f"{_COMPUTATION}.weighted:Weighted._weighted"

# A `Dataset` reduces and rolls each of its arrays, `resample` inherits from `groupby`, `bfill` is
# `ffill` on a reversed view, and a weighted `std` is the root of its `var`.
TARGETS = [
    *[_target(f"xarray.{x}", f"{_OPS}:{y}", "reductions:reduce") for x, y in _REDUCTIONS.items()],
    _target("xarray.count", f"{_OPS}:count", "reductions:count"),
    _target("xarray.quantile", f"{_OPS}:quantile", "reductions:quantile"),
    _target("xarray.nanquantile", "xarray.core.nputils:nanquantile", "reductions:nanquantile"),
    _target("xarray.ffill", f"{_OPS}:push", "windows:push"),
    _target("xarray.rolling", f"{_ROLLING}._array_reduce", "windows:rolling", "self"),
    _target("xarray.rolling.count", f"{_ROLLING}._counts", "windows:counts", "self"),
    *[
        _target(f"xarray.rolling_exp.{x}", f"{_EXPONENTIAL}.{x}", "windows:exponential", "self")
        for x in ("sum", "mean", "var", "std")
    ],
    *[
        _target(f"xarray.{x}.groupby", f"xarray.core.groupby:{x}GroupByBase.reduce", y, "self")
        for x, y in (("DataArray", "groups:of_array"), ("Dataset", "groups:of_dataset"))
    ],
    _target("flox.groupby_reduce", "flox.core:groupby_reduce", "flox:groupby_reduce"),
    _target(
        "xarray.cov, corr", f"{_COMPUTATION}.computation:_cov_corr", "fits:pair", "(da_a, da_b)"
    ),
    *[
        _target(f"xarray.weighted.{x}", f"{_WEIGHTED}_{x}", "fits:weighted", "da")
        for x in ("sum", "mean", "var")
    ],
    _target("xarray.polyfit", f"{_COMPUTATION}.fit:polyfit", "fits:polyfit"),
    _target(
        *("xarray.interpolate_na", "xarray.core.missing:interp_na", "interpolation:interpolate_na"),
        fingerprint="ca6d68eb",
    ),
    _target(
        *("xarray.where", f"{_OPS}:where", "arithmetic:where", "(condition, x)"),
        fingerprint="3a73963e",
        exact_work=_elementwise_work,
    ),
    _target(
        "xarray.arithmetic",
        "xarray.core.variable:Variable._binary_op",
        "arithmetic:binary",
        "(self, other)",
        fingerprint="007b0336",
        exact_work=_elementwise_work,
    ),
]
