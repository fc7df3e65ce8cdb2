"""The calls that go to NumPy because its answer is ours to the bit, and it is quicker.

A route takes a public function's arguments, the first a NumPy array. It gives the result, or None
to leave the call to its kernel. It leaves alone all that would fall back, so `strict` is unchanged.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

# Bound at import: a program may put our functions in NumPy's place.
from numpy import (
    bincount,
    count_nonzero,
    empty_like,
    histogram,
    histogram2d,
    histogram_bin_edges,
    isin,
    lexsort,
    ndarray,
    sort,
    unique,
)

from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.routes import numpy_versions
from numbaops._calls.routes.numpy_versions import length_of
from numbaops._core import layout
from numbaops._core.dispatch import host_array
from numbaops._core.dtypes import is_text
from numbaops._cpu.threads import pool

# The most elements that take a route; in a dict, by their bytes. Beyond each, the kernel is within
# a quarter of NumPy's time on any data, or has drawn ahead.
_FILLED_BYTES, _COUNTED_BYTES, _TESTED = 1 << 22, 1 << 19, 1 << 17
# For work that NumPy does without SIMD, such as masking, or a slice of a few elements at a time.
_SLOWLY = 1 << 11
_LOCATED = {1: 1 << 22, 2: 1 << 21, 4: 1 << 19, 8: 1 << 19}
_SELECTED, _TALLIED, _BINNED = 1 << 18, 1 << 18, 1 << 15
_SORTED = {1: 1 << 22, 2: 1 << 22, 4: 1 << 21, 8: 1 << 19}
_DISTINCT = {1: 1 << 15, 2: 1 << 15, 4: 1 << 20, 8: 1 << 18}
_SORTED_BY_NETWORKS = 1 << 15
_ORDERED, _ORDERED_STABLY, _ORDERED_NARROW = 1536, 1 << 12, 1 << 21
_SEARCHED, _SEARCHED_FORESEEABLY, _SEARCHED_IN_ORDER = 1 << 12, 1 << 16, 1 << 19
_STRINGS = 1 << 10
_SOUGHT, _SOUGHT_IN_TABLE = 1 << 11, 1 << 16
# `isin` compares with each of so many test elements: of any kind, and of floats.
_COMPARED, _COMPARED_FLOATS = 8, 24
# NumPy starts afresh on each slice. That swamps a short one, and a long one repays it.
_SHORT, _LONG = 8, 64
# From this many bytes of an element times threads, the kernel finds a position sooner.
_LOCATING_POWER = 32

# The dtypes that kernels take, but for bfloat16, whose NaNs NumPy misses.
_ORDINARY = "?bhilqBHILQefdFDmM"
_INTEGERS = frozenset(map(np.dtype, "?bhilqBHILQ"))
_REALS = _INTEGERS | frozenset(map(np.dtype, "fd"))
_NUMBERS = _REALS | frozenset(map(np.dtype, "eFD"))
# NumPy compares uint64 with signed integers as floats.
_COMPARABLE = _REALS - {np.dtype(np.uint64)}
_SCALARS = frozenset([bool, int, float, *(dtype.type for dtype in _REALS)])
_FLAGS = frozenset([bool, type(NO_VALUE)])
_KINDS = (None, "quicksort", "heapsort", "mergesort", "stable")
_AS_USUAL = None, None, None, NO_VALUE
_COUNTED = {x: _COUNTED_BYTES // x.itemsize if x in _INTEGERS else _SLOWLY for x in _NUMBERS}
_NO_COUNT = np.intp(0)

_Route = Callable[..., Any]


def _are_comparable(one: np.dtype, other: np.dtype) -> bool:
    return (one in _COMPARABLE and other in _COMPARABLE) or (one == other and one.char in _ORDINARY)


def _blank(a: ndarray, dtype: Any, order: Any, subok: Any, shape: Any, device: Any) -> Any:
    return empty_like(a, dtype, order, subok, shape) if device is None else None


def _filled(
    value: Any, a: ndarray, dtype: Any, order: Any, subok: Any, shape: Any, device: Any
) -> Any:
    is_ordinary = a.dtype.char in _ORDINARY and (dtype is None or np.dtype(dtype).char in _ORDINARY)
    if not is_ordinary or device is not None or type(value) not in _SCALARS:
        return None
    if (result := empty_like(a, dtype, order, subok, shape)).nbytes > _FILLED_BYTES:
        return None
    np.copyto(result, value, "unsafe")
    return result


def _tested(test: np.ufunc) -> _Route:
    # NumPy converts integers for `signbit`.
    limits = dict.fromkeys(_NUMBERS, _SLOWLY)
    limits |= dict.fromkeys(_REALS - _INTEGERS if test is np.signbit else _REALS, _TESTED)

    def route(x: ndarray, out: Any, where: Any, *options: Any) -> Any:
        # float64 equals None.
        is_usual = options == ("same_kind", "K", None, True, None) and options[2] is None
        if not is_usual or x.size > limits.get(x.dtype, -1):
            return None
        if out is not None and (type(out) is not ndarray or out.dtype.kind != "b"):
            return None
        if where is True:
            return test(x, out)
        if type(where) is not ndarray or where.dtype.kind != "b" or x.size > _SLOWLY:
            return None
        if out is None and not (x.ndim and where.shape == x.shape and x.flags.c_contiguous):
            return None
        return test(x, np.zeros(x.shape, bool) if out is None else out, where=where)

    return route


def _counted(a: ndarray, axis: Any, keepdims: Any) -> Any:
    if axis is None and keepdims is False and a.size <= _COUNTED.get(a.dtype, -1):
        # Older NumPys give an int.
        return _NO_COUNT + count_nonzero(a)
    return None


def _decided(ufunc: np.ufunc, a: ndarray, axis: Any, out: Any, keepdims: Any, *rest: Any) -> Any:
    """NumPy leaves a slice of booleans at the first one that decides it."""
    if a.dtype.kind != "b" or out is not None or type(keepdims) not in _FLAGS:
        return None
    if not length_of(a, axis) or any(x is not NO_VALUE for x in rest[:2]) or any(rest[2:]):
        return None
    is_quick = a.size <= _SLOWLY or axis is None or a.shape[numpy_versions.innermost(a)] >= _LONG
    return ufunc.reduce(a, axis, keepdims=keepdims is True) if is_quick else None


def _located(method: _Route, taken: frozenset[np.dtype]) -> _Route:
    def route(a: ndarray, axis: Any, out: Any, keepdims: Any, default: Any = None) -> Any:
        if a.dtype not in taken or out is not None or type(keepdims) not in _FLAGS:
            return None
        if length_of(a, axis) < (1 if a.size <= _SLOWLY else _SHORT):
            return None
        if a.size > _LOCATED[a.itemsize]:
            last = max(k for k, n in enumerate(a.shape) if n > 1) if axis is None else axis % a.ndim
            # NumPy stops at the first boolean that wins.
            power = 0 if a.dtype.kind == "b" else a.itemsize * pool.width()
            if power >= _LOCATING_POWER or numpy_versions.innermost(a) != last:
                return None
        return method(a, axis, keepdims=True) if keepdims is True else method(a, axis)

    return route


def _is_plain_sort(kind: Any, order: Any, stable: Any, descending: Any) -> bool:
    is_one_choice = kind in _KINDS if stable is None else kind is None and type(stable) is bool
    return is_one_choice and order is None and (descending is NO_VALUE or descending is False)


def _sorted(a: ndarray, axis: Any, *how: Any) -> Any:
    if not ((length := length_of(a, axis)) and (how == _AS_USUAL or _is_plain_sort(*how))):
        return None
    if length == 1 and a.dtype.char in _ORDINARY:
        return sort(a, axis, "stable")
    if a.dtype not in _REALS:
        return sort(a, axis, "stable") if a.size <= _SLOWLY and a.dtype.char in _ORDINARY else None
    if a.size > 2 * _SLOWLY:
        is_for_networks = length <= (_LONG if a.itemsize > 2 else 4 * _LONG)
        if length <= _SHORT or (is_for_networks and a.size > _SORTED_BY_NETWORKS):
            return None
        # NumPy's sort is quicker the more values repeat.
        is_large = a.size > _SORTED[a.itemsize] and pool.width() > 1
        if is_large and numpy_versions.variety(a, axis, 512) > 0.9:
            return None
    return numpy_versions.sort(a, axis)


def _safe_to_argsort(a: ndarray) -> ndarray:
    """A copy of narrow integers, which another thread can't change between a radix sort's passes.

    NumPy counts the digits and then scatters without checking, so a change could corrupt memory.
    """
    return a.copy() if a.itemsize <= 2 else a


def _ordered(a: ndarray, axis: Any, kind: Any, order: Any, stable: Any, descending: Any) -> Any:
    length = length_of(a, axis)
    if not (
        length and a.dtype.char in _ORDINARY and _is_plain_sort(kind, order, stable, descending)
    ):
        return None
    if length == 1:
        return a.argsort(axis, "stable")
    if a.dtype not in _REALS:
        return a.argsort(axis, "stable") if a.size <= _SLOWLY else None
    most = _ORDERED_STABLY if stable or kind in _KINDS[-2:] else _ORDERED
    is_small = a.size <= (_ORDERED_NARROW if a.itemsize <= 2 and length > _LONG else most)
    # NumPy's merge sort takes a run that is in order as it is.
    if is_small or (length > _SHORT and numpy_versions.seems_in_order(a, axis)):
        return _safe_to_argsort(a).argsort(axis, "stable")
    return None


def _ordered_by_keys(keys: Any, axis: Any) -> Any:
    if type(keys) not in (tuple, list, ndarray) or type(axis) is not int:
        return None
    for key in (keys,) if type(keys) is ndarray else keys:
        if type(key) is not ndarray or not key.ndim or key.size > _ORDERED_STABLY:
            return None
        if key.dtype not in _REALS and not is_text(key.dtype):
            return None
    if type(keys) is ndarray:
        return lexsort(_safe_to_argsort(keys), axis) if keys.ndim > 1 else None
    return lexsort([*map(_safe_to_argsort, keys)], axis)


def _median(skip_nan: bool, a: ndarray, axis: Any, out: Any, *options: Any) -> Any:
    length, (_, keepdims, *extras) = length_of(a, axis), options
    is_plain = out is None and type(keepdims) in _FLAGS and not any(extras)
    if not (length and is_plain and a.dtype in _REALS):
        return None
    # Networks take many short slices, and each slice here costs some Python.
    if (slices := a.size // length) > min(_LONG, max(length // 4, 1)):
        return None
    # NumPy selects among narrow integers without SIMD, which is quick only if they are in order.
    is_narrow = a.itemsize <= 2 and length > _LONG
    by_radix = is_narrow and not numpy_versions.seems_in_order(a, axis)
    if a.size > (4 * _SELECTED if is_narrow and not by_radix else _SELECTED):
        return None
    if skip_nan and a.dtype.kind == "f":
        if slices > 1 or not (lines := a[a == a][None]).size:
            return None
    else:
        lines = (a if slices == 1 else np.moveaxis(a, axis, -1)).flatten().reshape(slices, length)
    axes = tuple(range(a.ndim)) if axis is None else (axis % a.ndim,)
    shape = layout.reduced_shape(a.shape, axes, keepdims is True)
    return numpy_versions.medians(lines, by_radix).reshape(shape)[()]


def _distinct(a: ndarray, index: Any, inverse: Any, counts: Any, axis: Any, *options: Any) -> Any:
    equal_nan, ordered, index_dtype = options
    if is_text(a.dtype) and a.size <= _STRINGS and axis is index_dtype is None and ordered is True:
        return unique(a, index, inverse, counts) if a.ndim else None
    is_plain = index is inverse is False and axis is index_dtype is None and ordered is True
    if is_plain and a.dtype in _REALS and 0 < a.size <= _DISTINCT[a.itemsize]:
        return numpy_versions.unique(a, counts, equal_nan)
    return None


def _sought(a: ndarray, tests: Any, assume_unique: Any, invert: Any, kind: Any) -> Any:
    tests = host_array(tests) if type(tests) in _SCALARS else tests
    if type(tests) is not ndarray or kind is not None or not (a.size and tests.size):
        return None
    if is_text(a.dtype) and is_text(tests.dtype) and a.dtype.kind == tests.dtype.kind:
        is_quick = a.size + tests.size <= _STRINGS or (tests.size <= 4 and a.size <= 16 * _STRINGS)
        return isin(a, tests, invert=bool(invert)) if is_quick else None
    if not _are_comparable(a.dtype, tests.dtype):
        return None
    is_float, size = "f" in (a.dtype.kind, tests.dtype.kind), a.size + tests.size
    if tests.size <= (_COMPARED_FLOATS if is_float else _COMPARED * (size <= _SOUGHT_IN_TABLE)):
        return numpy_versions.among(a, tests, invert)
    # NumPy's tables have overflowed on integers of two types.
    if a.dtype in _INTEGERS and a.dtype == tests.dtype and size <= _SOUGHT_IN_TABLE:
        span = tests.item(tests.argmax()) - tests.item(tests.argmin())
        if span <= 6 * size:
            return isin(a, tests, invert=bool(invert))
    if size > _SOUGHT:
        return None
    # NumPy drops repeats before it converts to floats. Two large integers that round to the same
    # float would then match each other, although neither is among the test elements.
    common = a.astype(np.promote_types(a.dtype, tests.dtype), copy=False)
    return isin(common, tests, invert=bool(invert), kind="sort")


def _is_quick_search(table: ndarray, values: ndarray, most: int) -> bool:
    if table.ndim != 1 or not _are_comparable(table.dtype, values.dtype):
        return False
    # NumPy would convert the whole table.
    if table.size > _SEARCHED and np.promote_types(table.dtype, values.dtype) != table.dtype:
        return False
    if values.size <= (most if table.size > _SHORT else _SEARCHED_FORESEEABLY):
        return True
    if values.dtype not in _REALS:
        return False
    # Its bisection is quick where the processor foresees the branches.
    if numpy_versions.seems_in_order(values, None):
        return values.size <= _SEARCHED_IN_ORDER or numpy_versions.variety(values, None, 512) < 0.1
    return values.size <= 4 * most and numpy_versions.variety(values, None, 32) < 0.3


def _searched(table: ndarray, values: Any, side: Any, sorter: Any) -> Any:
    is_ranked = sorter is None or (type(sorter) is ndarray and sorter.dtype == np.intp)
    is_plain = type(values) is ndarray and is_ranked
    if is_plain and side in ("left", "right") and _is_quick_search(table, values, _SEARCHED):
        return table.searchsorted(values, side, sorter)
    return None


def _digitized(x: ndarray, bins: Any, right: Any) -> Any:
    is_plain = type(bins) is ndarray and bins.dtype in _REALS and bins.size <= _SEARCHED
    if is_plain and _is_quick_search(bins, x, 2 * _SEARCHED):
        return numpy_versions.places(bins, x, "left" if right else "right")
    return None


def _tallied(x: ndarray, weights: Any, least: Any) -> Any:
    if weights is None and x.size <= _TALLIED and x.dtype in _INTEGERS and type(least) is int:
        # NumPy finds the maximum and then counts without checking, so it would write outside its
        # result if another thread raised a value in between.
        return bincount(x.copy(), None, least)
    return None


def _can_bin(sample: Any, bins: Any, span: Any) -> bool:
    if type(sample) is not ndarray or sample.dtype not in _COMPARABLE or sample.dtype.kind == "b":
        return False
    return (type(bins) is str or numpy_versions.are_edges(bins)) and (
        span is None or numpy_versions.are_edges(span)
    )


def _binned(a: ndarray, bins: Any, span: Any, density: Any, weights: Any) -> Any:
    if not _can_bin(a, bins, span):
        return None
    if weights is not None:
        fit = type(weights) is ndarray and (weights.shape, weights.dtype) == (a.shape, float)
        if not (fit and a.ndim and a.size <= _BINNED // 2) or density or type(bins) is str:
            return None
        return numpy_versions.weighed(a, histogram_bin_edges(a, bins, span), weights)
    # For given edges NumPy sorts the sample.
    is_sorted = a.size > _BINNED and a.itemsize > 2 and type(bins) in (list, ndarray)
    is_quick = a.size <= _BINNED or (is_sorted and numpy_versions.variety(a, None, 64) < 0.3)
    return histogram(a, bins, span, density) if is_quick else None


def _jointly_binned(x: ndarray, y: Any, bins: Any, span: Any, density: Any, weights: Any) -> Any:
    if weights is not None or type(bins) is str:
        return None
    is_plain = _can_bin(x, bins, span) and _can_bin(y, 1, None)
    return histogram2d(x, y, bins, span, density) if is_plain and x.size <= _BINNED // 4 else None


# By the op's name.
active: dict[str, _Route] = {
    "empty_like": _blank,
    "zeros_like": partial(_filled, 0),
    "ones_like": partial(_filled, 1),
    "full_like": lambda a, value, *options: _filled(value, a, *options),
    **{test.__name__: _tested(test) for test in (np.signbit, np.isnan, np.isinf, np.isfinite)},
    "count_nonzero": _counted,
    **dict.fromkeys(("any", "max", "nanmax"), partial(_decided, np.logical_or)),
    **dict.fromkeys(("all", "min", "nanmin"), partial(_decided, np.logical_and)),
    "argmin": _located(ndarray.argmin, _REALS),
    "argmax": _located(ndarray.argmax, _REALS),
    "nanargmin": _located(ndarray.argmin, _INTEGERS),
    "nanargmax": _located(ndarray.argmax, _INTEGERS),
    "sort": _sorted,
    "argsort": _ordered,
    "lexsort": _ordered_by_keys,
    "median": partial(_median, False),
    "nanmedian": partial(_median, True),
    "unique": _distinct,
    "isin": _sought,
    "searchsorted": _searched,
    "digitize": _digitized,
    "bincount": _tallied,
    "histogram": _binned,
    "histogram2d": _jointly_binned,
}


@contextlib.contextmanager
def closed() -> Iterator[None]:
    """Send every call, in any thread, to its kernel: to test or to compile those on small input."""
    before = dict(active)
    active.clear()
    try:
        yield
    finally:
        active.update(before)
