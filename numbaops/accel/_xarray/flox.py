"""`groupby` and `resample` with flox, at the function to which it brings each array."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel._answering import decline_options
from numbaops.accel._declining import Declined
from numbaops.accel._xarray import by_codes, memory_order
from numbaops.accel._xarray.inputs import (
    FLOATS,
    WIDE_NUMBERS_AND_BOOL,
    checked_array,
    is_lazy,
)
from numbaops.accel._xarray.reductions import translate

_ORDERED = ("median", "quantile")
_NAMES = ["sum", "prod", "mean", "var", "std", "min", "max", "first", "last", "count", *_ORDERED]
_NAMES += ["any", "all"]


def groupby_reduce(
    array: AnyArray,
    by: Sequence[Argument],
    func: object,
    expected_groups: Argument,
    sort: bool,
    isbin: Argument,
    axis: Argument,
    fill_value: object,
    dtype: object,
    min_count: int | None,
    method: str | None,
    engine: str | None,
    reindex: object,
    finalize_kwargs: Params | None,
) -> tuple[object, ...]:
    if not isinstance(func, str) or (name := func.removeprefix("nan")) not in _NAMES:
        raise Declined(str(getattr(func, "name", func)))
    decline_options(dtype=dtype, engine=engine, reindex=reindex, isbin=np.any(isbin) or None)
    decline_options(method=None if name == "median" and method == "blockwise" else method)
    array, codes = checked_array(array, WIDE_NUMBERS_AND_BOOL), _group_codes(by, expected_groups)
    first, shape = array.ndim - codes.ndim, tuple(map(len, expected_groups))
    axes = range(first, array.ndim) if axis is None else np.atleast_1d(axis) % array.ndim
    if sorted(axes) != list(range(first, array.ndim)):
        raise Declined("dim= lacks a grouped dimension")
    if name in ("any", "all") and array.dtype != np.bool_:
        raise Declined(f"{name} of dtype {array.dtype}")
    if array.shape[first:] != codes.shape:
        codes = by_codes.broadcast(codes, array, array.shape[first:])
    if name in _ORDERED and is_lazy(array) and not _is_blockwise(array, codes, method):
        raise Declined("flox refuses groups across chunks")

    count, given = math.prod(shape), dict(finalize_kwargs or {})
    options: dict[str, Argument] = (
        {"q": np.asarray(given.pop("q"), np.float64)} if name == "quantile" else {}
    )
    func, own = translate(name, array, func != name, **given)
    options |= own
    # With as many values as `ddof`, some of flox's engines give an infinity.
    decline_options(ddof=None if own.get("ddof", 0) in (0, 1) else own["ddof"])
    if name == "count":
        func = "nancount"
    if name == "quantile" and func != name and is_lazy(array):
        options["min_count"] = 1
    if fill_value is None:
        decline_options(min_count=min_count or None)
        if not np.bincount(codes.reshape(-1) + 1, minlength=count + 1)[1:].all():
            raise Declined("an empty group without a fill_value")
    else:
        options |= _fill_options(func, array, fill_value, min_count)
    values = by_codes.reduce_groups(array, codes, count, first, func, **options)
    if name == "count" and fill_value is not None:
        values = np.where(values > 0, values, np.nan)
    values = memory_order.arranged(values)
    return values.reshape(values.shape[:-1] + shape), *expected_groups


def _group_codes(by: Sequence[Argument], expected_groups: Argument) -> np.ndarray:
    """xarray gives flox the group numbers of each grouper. These are those of their product."""
    for labels, groups in zip(by, expected_groups, strict=True):
        if type(labels) is not np.ndarray:
            raise Declined("lazy labels")
        is_range = (getattr(groups, "start", None), getattr(groups, "step", None)) == (0, 1)
        if not is_range or labels.dtype.kind != "i":
            raise Declined("labels that aren't xarray's")
    codes: AnyArray = np.intp(0)
    for labels, groups in zip(by, expected_groups, strict=True):
        is_member = (codes >= 0) & (labels >= 0) & (labels < len(groups))
        codes = np.where(is_member, codes * len(groups) + labels, -1)
    return codes


def _is_blockwise(array: AnyArray, codes: np.ndarray, method: str | None) -> bool:
    """Whether each group lies in one chunk, or flox would see to that."""
    if codes.ndim == 1 and array.numblocks[-1] == 1:
        return True
    if not by_codes.is_sorted(codes):
        return False
    cuts = np.cumsum(array.chunks[-1])[:-1]
    return method == "blockwise" or bool(
        (codes[cuts] > np.maximum.accumulate(codes)[cuts - 1]).all()
    )


def _fill_options(
    func: str, array: AnyArray, fill_value: object, min_count: int | None
) -> dict[str, Argument]:
    """The options that give NaN to a group with too few values."""
    is_nan = isinstance(fill_value, float) and math.isnan(fill_value)
    if not (is_nan or fill_value is sys.modules["flox.xrdtypes"].NA):
        raise Declined("fill_value=")
    if array.dtype not in FLOATS:
        raise Declined(f"dtype {array.dtype} with empty groups")
    if func in ("nansum", "nanprod"):
        return {"fill_value": np.nan, "min_count": 1 if min_count is None else min_count}
    if min_count not in (None, 1) and (func, min_count) != ("sum", 0):
        raise Declined("min_count=")
    return {} if func == "nancount" else {"fill_value": np.nan}
