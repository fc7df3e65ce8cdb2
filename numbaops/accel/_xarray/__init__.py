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

# Most operators only move memory, so our threads gain on them only once the arrays leave the cache.
_QUICK_PASS = 0.2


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


def _target(label: str, place: str, answer: str, fingerprint: str, subject: str = "") -> Target:
    module, path = place.split(":")
    own_screen = _screen_wrapped if subject == "self" else screen
    target = Target(label, module, path, f"_xarray.{answer}", subject, own_screen)
    work = _elementwise_work if answer.startswith("arithmetic") else target.exact_work
    return target._replace(exact_work=work, fingerprint=fingerprint)


def _elementwise_work(values: Mapping[str, Argument]) -> float:
    sizes = [getattr(value, "size", 0) for value in values.values()]
    is_quick = getattr(values.get("f"), "__name__", "pow") not in ("pow", "mod", "floordiv")
    return max(size for size in sizes if type(size) is int) * (_QUICK_PASS if is_quick else 1)


_OPS, _GROUPBY = "xarray.core.duck_array_ops", "xarray.core.groupby"
_COMPUTATION = "xarray.computation"
_REDUCTIONS = {"mean": "_mean", "cumsum": "cumsum_1d"} | {
    name: name for name in ("sum", "prod", "var", "std", "min", "max", "argmin", "argmax", "median")
}
_ROLLING = f"{_COMPUTATION}.rolling:DataArrayRolling"
_EXPONENTIAL = f"{_COMPUTATION}.rolling_exp:RollingExp"
_WEIGHTED = f"{_COMPUTATION}.weighted:Weighted._weighted"

# Each row has the label, the place, the answer, the fingerprints and any subject.
# A `Dataset` reduces and rolls each of its arrays, `resample` inherits from `groupby`, `bfill` is
# `ffill` on a reversed view, and a weighted `std` is the root of its `var`.
# fmt: off
_ROWS: list[tuple[str, ...]] = [
    *[(f"xarray.{x}", f"{_OPS}:{y}", "reductions:reduce", "39edf15a 9a4b1c4c")
      for x, y in _REDUCTIONS.items()],
    ("xarray.count", f"{_OPS}:count", "reductions:count", "03f8d542"),
    ("xarray.quantile", f"{_OPS}:quantile", "reductions:quantile", "e1f12a38"),
    ("xarray.nanquantile", "xarray.core.nputils:nanquantile", "reductions:nanquantile", "1d919f18"),
    ("xarray.ffill", f"{_OPS}:push", "windows:push", "400d1492"),
    ("xarray.rolling", f"{_ROLLING}._array_reduce", "windows:rolling", "5481116d 71132c2c", "self"),
    ("xarray.rolling.count", f"{_ROLLING}._counts", "windows:counts", "820ce8da", "self"),
    ("xarray.rolling_exp.sum", f"{_EXPONENTIAL}.sum", "windows:exponential", "f9563255", "self"),
    ("xarray.rolling_exp.mean", f"{_EXPONENTIAL}.mean", "windows:exponential", "ab65d793", "self"),
    ("xarray.rolling_exp.var", f"{_EXPONENTIAL}.var", "windows:exponential", "dc6f12c9", "self"),
    ("xarray.rolling_exp.std", f"{_EXPONENTIAL}.std", "windows:exponential", "560027ae", "self"),
    ("xarray.DataArray.groupby", f"{_GROUPBY}:DataArrayGroupByBase.reduce", "groups:of_array",
     "3e53adb8 ead62103", "self"),
    ("xarray.Dataset.groupby", f"{_GROUPBY}:DatasetGroupByBase.reduce", "groups:of_dataset",
     "f4c237d1 d882b669", "self"),
    ("xarray.quantile.groupby", f"{_GROUPBY}:GroupBy.quantile", "groups:quantile",
     "a3289901", "self"),
    ("flox.groupby_reduce", "flox.core:groupby_reduce", "flox:groupby_reduce", "d8f5c151"),
    ("xarray.cov, corr", f"{_COMPUTATION}.computation:_cov_corr", "fits:pair",
     "a9a3a398 8b564357", "(da_a, da_b)"),
    ("xarray.weighted.sum", f"{_WEIGHTED}_sum", "fits:weighted", "b10fc8a9", "da"),
    ("xarray.weighted.mean", f"{_WEIGHTED}_mean", "fits:weighted", "9a5f22d0", "da"),
    ("xarray.weighted.var", f"{_WEIGHTED}_var", "fits:weighted", "d8009491", "da"),
    ("xarray.polyfit", f"{_COMPUTATION}.fit:polyfit", "fits:polyfit", "78f76c7e"),
    ("xarray.interpolate_na", "xarray.core.missing:interp_na", "interpolation:interpolate_na",
     "ca6d68eb"),
    ("xarray.where", f"{_OPS}:where", "arithmetic:where", "3a73963e", "(condition, x)"),
    ("xarray.arithmetic", "xarray.core.variable:Variable._binary_op", "arithmetic:binary",
     "007b0336", "(self, other)"),
]
# fmt: on
TARGETS = [_target(*row) for row in _ROWS]
