"""Learning from NumPy's own function, on tiny arrays, how its results look and how it warns.

The memory order and the class of a result, and the line that a warning blames, follow from the
steps inside each function, and change between releases. A miniature of the call takes those same
steps: its arrays have the classes, dtypes and order of strides of the real ones.
"""

import functools
import math
from types import FrameType, FunctionType
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._core.types import AnyArray, Argument, Params
from numbaops.accel import _frames

# From this length of a slice on, `nanmedian` takes other steps.
_LONG_MEDIAN = 600
# These have no bearing on a result's layout, and some wouldn't suit a miniature.
_IGNORED = ("ddof", "correction", "sorter", "initial", "out")
# Only the presence of these matters, so a miniature gives them a value that always fits.
_NEUTRAL = {"kth": 0, "fill_value": 0, "test_elements": 0}


class _Layout(NamedTuple):
    """What a miniature keeps of an array."""

    kind: type[ndarray]
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Form(NamedTuple):
    """The class of a result, and its axes from the outermost in memory to the innermost."""

    kind: type[ndarray]
    axes: tuple[int, ...]


def match_layout(result: AnyArray, name: str, original: FunctionType, given: Params) -> AnyArray:
    """Our result, with each array in the class and the memory order that NumPy would give it."""
    if not isinstance(result, (ndarray, tuple)):
        return result
    is_plain = np.memmap not in map(type, given.values())
    if is_plain and type(result) is ndarray and result.ndim == 1:
        return result if result.flags.owndata else result.copy()
    parts = result if isinstance(result, tuple) else (result,)
    # Histograms are always plain arrays in C order, and a miniature wouldn't suit their bins.
    if name.startswith("histogram") or (is_plain and all(x.ndim < 2 for x in parts)):
        forms = tuple(_Form(ndarray, tuple(range(x.ndim))) for x in parts)
    else:
        forms = _forms(name, original, tuple((key, _cache_key(key, x)) for key, x in given.items()))
    arranged = tuple(map(_with_form, parts, forms))
    if name == "histogram2d" and not given.get("density"):
        # NumPy's counts are the inside of a table that has a border for the outliers.
        return np.pad(arranged[0], 1)[1:-1, 1:-1], *arranged[1:]
    return arranged if isinstance(result, tuple) else arranged[0]


def warn_of_empty_slice(
    name: str, original: FunctionType, given: Params, caller: FrameType
) -> None:
    """Call one of NumPy's `nan` functions on a single all-NaN slice, as if from `caller`."""
    a = given["a"]
    lengths = _miniature_shape(name, a.shape, given.get("axis"))
    reduced = _reduced_axes(a.ndim, given.get("axis"))
    empty = np.full([n if k in reduced else 1 for k, n in enumerate(lengths)], np.nan, a.dtype)
    options = {key: given[key] for key in ("axis", "q") if key in given}
    _frames.call_as(caller, functools.partial(original, empty, **options))


def _with_form(result: ndarray, form: _Form) -> ndarray:
    if not (result.flags.owndata and result.transpose(form.axes).flags.c_contiguous):
        # `empty_like` makes an array that owns its memory, in the order of any prototype.
        prototype = np.empty([2] * result.ndim, bool).transpose(np.argsort(form.axes))
        source, result = result, np.empty_like(prototype, result.dtype, shape=result.shape)
        result[...] = source
    return result if form.kind is ndarray else result.view(form.kind)


def _cache_key(key: str, value: Argument) -> object:
    """An argument as a part of the key under which `_forms` keeps its answer."""
    if key in _NEUTRAL or key in _IGNORED:
        return _NEUTRAL.get(key)
    if key == "q":
        value = np.asarray(value)
    if isinstance(value, ndarray) and (value.ndim or key == "q"):
        return _Layout(type(value), value.dtype, value.shape, value.strides)
    if isinstance(value, ndarray):
        value = value[()]
    return tuple(value) if type(value) is list else value


@functools.lru_cache(maxsize=1024)
def _forms(
    name: str, original: FunctionType, arguments: tuple[tuple[str, Argument], ...]
) -> tuple[_Form, ...]:
    given = {key: value for key, value in arguments if key not in _IGNORED}
    for key, layout in given.items():
        if type(layout) is _Layout:
            shape = _miniature_shape(name if key == "a" else "", layout.shape, given.get("axis"))
            given[key] = _miniature(layout, shape, distinct=name == "unique")
    if "where" in given and not isinstance(given["where"], ndarray):
        given["where"] = True
    with np.errstate(all="ignore"):
        result = original(**given)
    return tuple(
        _Form(type(x), tuple(sorted(range(x.ndim), key=lambda k: -abs(x.strides[k]))))
        for x in (result if isinstance(result, tuple) else (result,))
    )


def _reduced_axes(ndim: int, axis: Argument) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def _miniature_shape(name: str, shape: tuple[int, ...], axis: Argument) -> list[int]:
    lengths = [min(n, 2) for n in shape]
    if name == "nanmedian":
        reduced = _reduced_axes(len(shape), axis)
        if math.prod(shape[k] for k in reduced) >= _LONG_MEDIAN:
            lengths[max(reduced, key=shape.__getitem__)] = _LONG_MEDIAN
    return lengths


def _miniature(layout: _Layout, shape: list[int], *, distinct: bool) -> ndarray:
    """An array of ones, or of distinct values, whose strides compare as those of `layout` do.

    Two axes merge into one without a copy just where they do in the real array.
    """
    steps, step, extent = [0] * len(shape), 1, 1
    last, end = 0, layout.dtype.itemsize
    for k in sorted(range(len(shape)), key=lambda k: abs(layout.strides[k])):
        if not (stride := abs(layout.strides[k])) or layout.shape[k] == 1:
            continue
        if stride != last:
            step = extent if stride == end else extent + 1
        steps[k] = step if layout.strides[k] > 0 else -step
        extent, last, end = step * shape[k], stride, stride * layout.shape[k]
    reach = sum(abs(step) * n for step, n in zip(steps, shape, strict=True))
    values = np.arange(2 * reach + 1) if distinct else np.ones(2 * reach + 1, np.intp)
    memory, size = values.astype(layout.dtype), layout.dtype.itemsize
    array = ndarray(shape, layout.dtype, memory, reach * size, [size * step for step in steps])
    return array.view(layout.kind)
