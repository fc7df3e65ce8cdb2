"""Statistics of a block of columns: reductions, positions, quantiles, ranks and running results."""

from collections.abc import Callable
from types import FunctionType

import numpy as np

from numbaops._core.types import Argument
from numbaops.accel import _value_checks
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import common
from numbaops.accel._pandas.common import plain, rehearsed, require

RANK_METHODS = {"first": "ordinal"} | {x: x for x in ("average", "min", "max", "dense")}
_SCANS = {
    np.cumsum: "nancumsum",
    np.cumprod: "nancumprod",
    np.maximum.accumulate: "nancummax",
    np.minimum.accumulate: "nancummin",
}
_FILLS = {"pad": "ffill", "backfill": "bfill"}
# pandas' names for the reductions that have others here, and the options that they imply.
RENAMED = {
    "nanskew": ("nanskew", {"bias": False, "min_count": 3}),
    "nankurt": ("nankurtosis", {"bias": False, "min_count": 4}),
}


def reduce_before_bottleneck(
    original: FunctionType,
    values: np.ndarray,
    axis: int | None,
    skipna: bool,
    kwds: dict[str, Argument],
    alt: object,
    bn_func: object,
    bn_name: str,
    self: Argument,
) -> Argument:
    """The answer to the wrapper that would choose between bottleneck and pandas' own function."""
    return _reduce(original, bn_name, values, axis, {"skipna": skipna} | self.kwargs | kwds)


def reduce_before_rows(
    original: FunctionType,
    values: np.ndarray,
    axis: int | None,
    kwargs: dict[str, Argument],
    func: FunctionType,
) -> Argument:
    """The answer to the wrapper that would reduce long rows one by one."""
    return _reduce(original, func.__name__, values, axis, kwargs)


def _reduce(
    original: FunctionType, name: str, values: np.ndarray, axis: int | None, given: Argument
) -> Argument:
    options = dict(given)
    is_extreme = name in ("nanmin", "nanmax")
    plain(values, "f" if is_extreme or name == "nansum" else "iuf", options.pop("mask", None))
    require(options.pop("skipna", True), "skipna=False")
    require(all(type(x) is int and x >= 0 for x in options.values()), "an unusual option")
    name, implied = RENAMED.get(name, (name, {}))
    result = rehearsed(_reduced, values, name, axis, *(options | implied).items())

    # The result's type depends on whether bottleneck is installed, so pandas is asked for it.
    miniature = np.arange(4**values.ndim, dtype=values.dtype).reshape((4,) * values.ndim)
    model = original(miniature, axis=axis, skipna=True)
    if isinstance(model, np.ndarray):
        return result.astype(model.dtype, copy=False)
    require(np.isfinite(result), "too few values, or infinities")
    return type(model)(result)


def _reduced(values: np.ndarray, name: str, axis: int | None, *options: Argument) -> np.ndarray:
    result = public_function(name)(values, axis, **dict(options))
    if name in ("nanmin", "nanmax", "nanmedian") and not result.all():
        common.require_one_zero(values)
    if name not in ("nanmin", "nanmax"):
        common.require_moderate(values, None if name in ("nanskew", "nankurtosis") else result)
    return result


def position(
    original: FunctionType, values: np.ndarray, axis: int | None, skipna: bool, mask: object
) -> np.ndarray | np.intp:
    """Where the first extreme is, for `idxmin`, `idxmax`, `argmin` and `argmax`."""
    require(skipna, "skipna=False")
    return rehearsed(_position, plain(values, "f", mask), original.__name__, axis)


def _position(values: np.ndarray, name: str, axis: int | None) -> np.ndarray | np.intp:
    places = public_function(name)(values, axis)
    if axis is None:
        extremes = values.flat[places]
    else:
        extremes = np.take_along_axis(values, np.expand_dims(places, axis), axis)
    # Versions of pandas differ in whether a gap ties with an infinity.
    require(np.isfinite(extremes).all(), "infinities")
    return places


def quantiles(
    original: FunctionType,
    values: np.ndarray,
    qs: np.ndarray,
    na_value: object,
    mask: np.ndarray,
    interpolation: str,
) -> np.ndarray:
    """The quantiles of each row. Without gaps pandas calls `np.quantile`, which is diverted."""
    plain(values, "f")
    require(mask.any(), "no gaps")
    require(interpolation in common.INTERPOLATIONS, "an unknown interpolation")
    require(np.array_equal(mask, np.isnan(values)), "a masked dtype")
    common.require_moderate(values)
    fractions = qs / 100 if original.__name__ == "_nanpercentile" else qs
    result = rehearsed(_quantiles, values, fractions, interpolation)
    if not result.all():
        common.require_one_zero(values)
    return np.asfortranarray(result, values.dtype)


def _quantiles(values: np.ndarray, qs: np.ndarray, method: str) -> np.ndarray:
    return public_function("nanquantile")(values, qs, 1, method=method)


def rank(
    values: Argument,
    axis: int,
    method: str,
    na_option: str,
    ascending: bool,
    pct: bool,
    mask: np.ndarray | None = None,
) -> np.ndarray:
    """The ranks along an axis."""
    require(na_option == "keep" and values.ndim < 3, "na_option=, or three axes")
    options = RANK_METHODS[method], bool(ascending), bool(pct)
    return rehearsed(_ranks, plain(values, "iuf", mask), axis if values.ndim > 1 else 0, *options)


def _ranks(
    values: np.ndarray, axis: int, method: Argument, ascending: bool, pct: bool
) -> np.ndarray:
    ranked = values if ascending else opposite(values)
    # pandas keeps each ranked slice together in memory.
    slices = np.ascontiguousarray(ranked if axis else ranked.T)
    ranks = public_function("nanrankdata")(slices, -1, method=method)
    if pct:
        ranks /= public_function("nanmax" if method == "dense" else "nancount")(
            ranks, -1, keepdims=True
        )
    return ranks if axis else ranks.T


def opposite(values: np.ndarray) -> np.ndarray:
    """Values in the opposite order, with the same ties and gaps."""
    return -values if values.dtype.kind == "f" else ~values


def accumulate(values: np.ndarray, accum_func: Callable[..., object], skipna: bool) -> np.ndarray:
    """A cumulative method of floats, which leaves the gaps where they are."""
    require(skipna, "skipna=False")
    return rehearsed(_accumulated, plain(values, "f"), _SCANS[accum_func])


def _accumulated(values: np.ndarray, name: str) -> np.ndarray:
    if name in ("nancummax", "nancummin"):
        common.require_one_zero(values)
    result = public_function(name)(values, 0, out=np.empty(values.shape, values.dtype))
    if name in ("nancumsum", "nancumprod"):
        # We recover from a step that overflows or underflows, and pandas doesn't.
        require(np.isfinite(_value_checks.largest_magnitude(result, skip_nan=False)), "infinities")
    if name == "nancumprod":
        require(
            public_function("min")(result) >= np.finfo(values.dtype).tiny,
            "products that aren't positive",
        )
    if _value_checks.has_nan(values):
        np.putmask(result, np.isnan(values), np.nan)
    return result


def fill(
    values: np.ndarray, method: str, axis: int, limit: int | None, limit_area: str | None
) -> None:
    """`ffill` or `bfill` in place. The axis 0 means along each row."""
    require(limit_area is None and plain(values, "f").flags.writeable, "limit_area=")
    require(limit is None or (type(limit) is int and limit > 0), "an unusual limit")
    require(values.ndim == 2 and min(values.shape) > 1, "one column, for which pandas is as quick")
    values[...] = rehearsed(_filled, values, method, limit, -1 - axis)


def _filled(values: np.ndarray, method: str, limit: int | None, axis: int) -> np.ndarray:
    return public_function(_FILLS[method])(values, limit=limit, axis=axis)
