"""Reductions, quantiles and sorts of NumPy's masked arrays, with the results of `np.ma`.

The class, dtype and fill value of a result come from NumPy's function on one element.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from numbaops._calls.common import arguments, warning
from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Function
from numbaops._calls.order.quantiles import Quantile, check_signs
from numbaops._calls.order.sorting import Sorting
from numbaops._calls.reductions.reduction import Reduction
from numbaops._calls.reductions.tasks import with_room_for_nan
from numbaops._core import dtypes, keys, layout
from numbaops._core.dispatch import NoKernel
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.reducers.base import Reducer, missing
from numbaops._core.reducers.logic import Count, Exists
from numbaops._core.types import Argument, Params, Value

# What `np.ma`'s reductions take besides the array.
_OPTIONS = {"axis", "dtype", "keepdims", "ddof"}
# Where these aren't finite, `np.ma` has rules of its own for what it masks.
_DIVIDING = ("mean", "var", "std")
# Quantiles are found in slabs of about this many elements. More means fewer calls, and more memory.
_SLAB_SIZE = 1 << 21


def result(op: Function, required: Sequence[Argument], given: Mapping[str, Any]) -> Any:
    """The result of a public call on a masked array, or None if this module doesn't make it.

    Raises `NoKernel`.
    """
    a, *rest = required
    if type(op) is Sorting and getattr(type(a), op.name) is getattr(np.ma.MaskedArray, op.name):
        return _sorted(op, a, given) if a.ndim else None
    # A subclass, or one within the masked array, may give its values another meaning.
    if type(a) is not np.ma.MaskedArray:
        return None
    if a.baseclass not in (np.ndarray, np.memmap) or not (a.size and a.ndim):
        return None
    if isinstance(op, Quantile):
        return _quantiles(op, a, rest, dict(given))
    is_taken = given.keys() <= _OPTIONS and a.dtype.kind != "V"
    return _reduced(op, a, given) if is_taken and type(op) is Reduction else None


def _sorted(op: Sorting, a: Argument, given: Params) -> Any:
    """Masked values come last. `np.ma` lets them tie with NaN, or with the greatest integer."""
    params = op.accept(np.asarray(a.data), **given).params
    if params["axis"] is None:
        a, params["axis"] = a.ravel(), 0
    axis, mask = params["axis"], np.ma.getmaskarray(a)
    values = np.where(mask, np.zeros((), a.dtype), np.asarray(a.data))
    order = Sorting(np.argsort, indirect=True).cpu(values, **params)
    moves = cpu.order_along(np.take_along_axis(mask, order, axis), axis)
    order = np.take_along_axis(order, moves, axis)
    return order if op.indirect else np.take_along_axis(a, order, axis)


def _stand_in(a: Argument) -> Any:
    """Two elements, with all of the attributes of `a`."""
    one = a[(slice(1),) * a.ndim].repeat(2, axis=0)
    one.data[...] = np.ones((), a.dtype)
    if one.mask is not np.ma.nomask:
        one.mask[...] = False
    return one


def _reduce_unmasked(
    reducer: Reducer, a: Argument, settings: Argument, axes: Axes, keepdims: bool
) -> Any:
    """The flags and the result of `reducer` over what isn't masked."""
    arrays, has_mask = [np.asarray(a.data)], a.mask is not np.ma.nomask
    fold = replace(reducer, masked=has_mask, inverts_mask=has_mask)
    arrays += [a.mask] * has_mask
    kinds = tuple([setting.dtype for setting in settings])
    run = cpu.fold_plan(fold, tuple(map(layout.of, arrays)), kinds, axes, keepdims)
    return run(*arrays, *settings)


def _result_mask(a: Argument, axes: Axes, keepdims: bool, fewest: float = 0) -> Any:
    """Whether each slice has no more than `fewest` unmasked elements."""
    if a.mask is np.ma.nomask:
        return np.ma.nomask
    if fewest <= 0:
        fold = Exists(dtypes.BOOL, dtypes.BOOL, test="zero", negated=True)
        return cpu.results(fold, [a.mask], (), axes, keepdims)[0]
    shown = Count(dtypes.BOOL, dtypes.INT64, test="zero")
    return cpu.results(shown, [a.mask], (), axes, keepdims)[0] <= fewest


def _reduced(op: Reduction, a: Argument, given: Mapping[str, Any]) -> Any:
    params = op.accept(data := np.asarray(a.data), **given).params
    axes, keepdims, skips = params["axis"], params["keepdims"], op.name.startswith("nan")
    model = op.reference(_stand_in(a), **{k: x for k, x in given.items() if k != "ddof"})
    params["dtype"] = dtypes.native(model.dtype)
    task = op.task(data, None, None, **params)
    flags, found = _reduce_unmasked(task.reducer, a, task.settings, axes, keepdims)
    if task.reducer.indexed:
        return found[()]
    hidden = _result_mask(a, axes, keepdims, 0 if skips else params.get("ddof", 0))
    if skips or op.name in _DIVIDING:
        if not (np.isfinite(found) | hidden).all():
            raise NoKernel("masked arrays whose results aren't finite")
    elif flags:
        task.report(flags, found, lambda: _reduce_unmasked(task.peak(), a, (), axes, keepdims)[1])
    return _masked_like(model, found, hidden)


def _masked_like(model: Argument, found: np.ndarray, hidden: Argument) -> Any:
    if not found.ndim:
        return np.ma.masked if hidden else found[()]
    if hidden is not np.ma.nomask:
        hidden = np.broadcast_to(hidden, found.shape).copy()
    wrapped = np.ma.MaskedArray(found, hidden, hard_mask=getattr(model, "hardmask", False))
    if hasattr(model, "fill_value") and model.dtype == found.dtype:
        wrapped.fill_value = model.fill_value
    return wrapped


def _quantiles(op: Quantile, a: Argument, q: Sequence[Argument], given: dict[str, Any]) -> Any:
    """Each slab is copied with NaN for what is masked, so that the kernels pass over it."""
    out, least = given.pop("out", None), given.pop("min_count", 0)
    (data, weights), params, *_ = op.accept(np.asarray(a.data), *q, **given)
    axes, points, dtype = params["axis"], params["q"], params["dtype"]
    if weights is not None:
        check_signs(weights)
    source = dtypes.native(data.dtype)
    with_nan = source if keys.has_nan(source) else dtypes.promote(source, dtypes.FLOAT32)
    how = {"axes": axes, "method": params["method"], "dtype": with_room_for_nan(dtype)}
    kept = layout.reduced_shape(data.shape, axes, keepdims=True)
    found, mask = np.empty((points.size, *kept), how["dtype"]), np.ma.getmask(a)
    for slab in _slabs(data, axes):
        masked = np.broadcast_to(mask, data.shape)[slab]
        values = cpu.evaluate(Formula(_unless_masked, with_nan, (with_nan,)), data[slab], masked)
        own = None if weights is None else np.broadcast_to(weights, data.shape)[slab]
        flags, part = cpu.quantiles(values, points.ravel(), own, skip_nan=True, **how)
        op.report(flags, min_count=1)
        found[:, *slab] = part.reshape(found[:, *slab].shape)

    hidden, gaps = _result_mask(a, axes, True), Exists(source, dtypes.BOOL, test="missing")
    if least:
        present = Count(source, dtypes.INT64, test="present")
        np.copyto(
            found,
            missing(found.dtype),
            where=_reduce_unmasked(present, a, (), axes, True)[1] < least,
        )
    elif op.skip_nan and (np.isnan(found) & ~hidden).any():
        warning.warn(warning.ALL_NAN)
    elif not op.skip_nan and keys.has_nan(source):
        np.copyto(found, missing(found.dtype), where=_reduce_unmasked(gaps, a, (), axes, True)[1])
    if dtype != found.dtype and not least:
        found = _as_integers(np.where(hidden, 0, found), dtype)
    shape = points.shape + layout.reduced_shape(data.shape, axes, params["keepdims"])
    if hidden is not np.ma.nomask:
        hidden = np.broadcast_to(hidden, found.shape).reshape(shape)
    wrapped = _masked_like(None, found.reshape(shape), hidden)
    if out is not None:
        arguments.check_output_shape(out, shape)
        out[...] = wrapped
    return wrapped if out is None else out


def _unless_masked(value: Value, mask: Value, dtype: np.dtype) -> Value:
    return np.where(mask, missing(dtype), value.astype(dtype))


def _as_integers(found: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if (abs(found) >= dtypes.EXACT_BELOW).any():
        raise ValueError("masked integers of 2**53 or more would be rounded: use compressed()")
    return found.astype(dtype)


def _slabs(data: np.ndarray, axes: Axes) -> Iterator[tuple[slice, ...]]:
    """Whole slices, cut along the kept axes from the outermost in."""
    sizes, room = list(data.shape), _SLAB_SIZE
    for k in layout.memory_order(data.shape, data.strides)[::-1]:
        if k not in axes:
            sizes[k] = max(min(sizes[k], room * sizes[k] // math.prod(sizes)), 1)
    counts = [-(-length // size) for length, size in zip(data.shape, sizes, strict=True)]
    for places in np.ndindex(*counts):
        yield tuple(slice(k * size, (k + 1) * size) for k, size in zip(places, sizes, strict=True))
