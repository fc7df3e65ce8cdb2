"""Ops in NumPy, with the bits, dtype and layout that their kernels give.

Each public function here takes an op, its arrays and its parameters, as `Function.plan` does. It
returns a function of the arrays that aren't None, or None if NumPy would differ for these. Where
that shows only in the values, the function that it returns hands the call back to the kernels.
A function that was made for vectors must be right for vectors of any length above one.
"""

import functools
import math
from operator import methodcaller
from typing import Any

import numpy as np

# Bound at import, since a program may put our functions in NumPy's place.
from numpy import bincount, count_nonzero, empty_like, histogram, histogram2d, lexsort, ndarray

from numbaops._calls.call_plans import Run
from numbaops._calls.common.backends import cpu
from numbaops._calls.common.functions import Function
from numbaops._calls.routes import algorithms, blocks
from numbaops._core import dtypes, layout
from numbaops._core.fold import EMPTY
from numbaops._core.group_codes import Coded
from numbaops._core.layout import Axes

INTEGERS = frozenset(map(np.dtype, "?bhilqBHILQ"))
REALS = INTEGERS | frozenset(map(np.dtype, "fd"))
_NUMBERS = REALS | frozenset(map(np.dtype, "eFD"))
# NumPy compares uint64 with signed integers as floats.
_COMPARABLE = REALS - {np.dtype(np.uint64)}
_NO_COUNT = np.intp(0)


def _is_ordinary(dtype: np.dtype) -> bool:
    """Whether NumPy orders `dtype` as kernels do. It misses the NaNs of bfloat16."""
    return dtype.char in "?bhilqBHILQefdFDmM"


def _are_comparable(one: np.dtype, other: np.dtype) -> bool:
    return (one in _COMPARABLE and other in _COMPARABLE) or (one == other and _is_ordinary(one))


def filled(op: Function, a: ndarray, fill: ndarray, **params: Any) -> Run | None:
    """`full_like` and its relatives."""
    dtype, order, shape = params["dtype"], params["order"], params["shape"]

    def run(a: ndarray, fill: ndarray) -> ndarray:
        result = empty_like(a, dtype, order, True, shape)
        result[...] = fill
        return result

    return None if fill.ndim else run


def predicate(
    op: Function, x: ndarray, where: ndarray | None, *, order: str, unwraps: bool, out: Any = None
) -> Run | None:
    """`isnan` and its relatives."""
    test = op.reference
    if x.dtype not in _NUMBERS or order != "K" or not unwraps:
        return None
    if out is not None:
        with_mask = lambda x, where, out: test(x, out, where=where)  # noqa: E731
        return None if out.dtype != dtypes.BOOL else test if where is None else with_mask
    if where is None:
        return test
    if not (x.ndim and where.shape == x.shape and x.flags.c_contiguous):
        return None
    return lambda x, where: test(x, np.zeros(x.shape, bool), where=where)


def _is_plain_reduction(a: ndarray, others: tuple[Any, ...], params: dict[str, Any]) -> bool:
    """Whether a reduction has no mask or options, and a result that NumPy lays out as we do."""
    if any(x is not None for x in others) or params.keys() != {"axis", "keepdims", "dtype"}:
        return False
    return a.size > 0 and _reduces_to_c_order(a, params["axis"])


def _reduces_to_c_order(a: ndarray, axes: Axes) -> bool:
    """Whether a kernel's result is in C order, as NumPy's may be whatever the input's layout."""
    gaps = [abs(a.strides[k]) for k, length in enumerate(a.shape) if k not in axes and length > 1]
    return len(gaps) <= 1 or (gaps == sorted({*gaps}, reverse=True) and 0 not in a.strides)


def count(op: Function, a: ndarray, *others: Any, **params: Any) -> Run | None:
    """`count_nonzero`, `any`, `all`, and their twins that look for NaN."""
    if a.dtype not in _NUMBERS or not _is_plain_reduction(a, others, params):
        return None
    axes, keepdims, ufunc = params["axis"], params["keepdims"], _COUNTING_UFUNCS[op.name]
    if op.name == "count_nonzero" and len(axes) == a.ndim and not keepdims:
        # Older versions of NumPy return an int.
        return lambda a: _NO_COUNT + count_nonzero(a)
    reduce = functools.partial(ufunc.reduce, axis=axes, dtype=params["dtype"], keepdims=keepdims)
    if "nan" in op.name:
        compare = np.equal if op.name == "nancount" else np.not_equal
        return lambda a: reduce(compare(a, a))
    return reduce if a.dtype == dtypes.BOOL else lambda a: reduce(a != 0)


_COUNTING_UFUNCS = {
    **dict.fromkeys(("count_nonzero", "nancount"), np.add),
    **dict.fromkeys(("any", "anynan"), np.logical_or),
    **dict.fromkeys(("all", "allnan"), np.logical_and),
}


def extreme(op: Function, a: ndarray, *others: Any, **params: Any) -> Run | None:
    """`min` and `max`, and their twins that skip NaN."""
    if a.dtype not in REALS or not _is_plain_reduction(a, others, params):
        return None
    ufunc, worst = (np.maximum, -np.inf) if op.name.endswith("max") else (np.minimum, np.inf)
    reduce = functools.partial(ufunc.reduce, axis=params["axis"], keepdims=params["keepdims"])

    def of_floats(a: ndarray) -> Any:
        # `fmax` would forget all that came before a signalling NaN.
        result = reduce(np.where(a == a, a, worst) if op.name.startswith("nan") else a)
        # Which of several zeros or NaNs wins depends on the order in which a kernel meets them.
        is_decided = np.all(np.isfinite(result) & (result != 0))
        return result if is_decided else op.cpu(a, *others, **params)

    return reduce if a.dtype in INTEGERS else of_floats


def position(op: Function, a: ndarray, *others: Any, **params: Any) -> Run | None:
    """`argmin` and `argmax`, and their twins that skip NaN."""
    if a.dtype not in REALS or not _is_plain_reduction(a, others, params):
        return None
    name, axes = op.name.removeprefix("nan"), params["axis"]
    axis, worst = axes[0] if len(axes) == 1 else None, -np.inf if name == "argmax" else np.inf
    find = methodcaller(name, axis, **{"keepdims": True} if params["keepdims"] else {})

    def skipping_nan(a: ndarray) -> Any:
        present = np.where(a == a, a, worst)
        is_decided = (present != worst).any(axis).all()
        return find(present) if is_decided else op.cpu(a, *others, **params)

    return find if name == op.name or a.dtype in INTEGERS else skipping_nan


def _is_sortable(a: ndarray) -> bool:
    # The kernels return complex numbers in C order, and all else in the input's layout.
    keeps_layout = a.dtype.kind != "c" or a.ndim == 1 or a.flags.c_contiguous
    return a.size > 0 and _is_ordinary(a.dtype) and keeps_layout


def sort(op: Function, a: ndarray, *, axis: int | None, descending: bool) -> Run | None:
    """`sort`."""
    if descending or not _is_sortable(a):
        return None
    if axis is None or not blocks.suits(a, axis):
        return algorithms.stable_sorter(a, axis)
    return lambda a: blocks.mapped(
        lambda block: algorithms.stable_sorter(block, axis)(block), a, axis, empty_like(a)
    )


def partition(op: Any, a: ndarray, *, axis: int | None, kth: tuple[int, ...]) -> Run | None:
    """`partition` and `argpartition`. The order between the `kth` places isn't the kernel's."""
    if not kth or a.dtype not in REALS or not _is_sortable(a):
        return None
    places, dtype = kth if len(kth) > 1 else kth[0], dtypes.INTP if op.indirect else a.dtype

    def by_numpy(a: ndarray) -> ndarray:
        if op.indirect:
            return a.argpartition(places, axis)
        result = a.flatten() if axis is None else a.copy("K")
        result.partition(places, axis or 0)
        return result

    if axis is not None and blocks.suits(a, axis):
        return lambda a: blocks.mapped(by_numpy, a, axis, empty_like(a, dtype))
    # NumPy's positions are in C order, and ours are laid out as the input is.
    keeps_layout = not op.indirect or axis is None or a.ndim == 1 or a.flags.c_contiguous
    return by_numpy if keeps_layout else None


def argsort(op: Function, a: ndarray, *, axis: int | None, descending: bool) -> Run | None:
    """`argsort`."""
    if descending or not _is_sortable(a):
        return None
    if axis is not None and a.ndim > 1 and not a.flags.c_contiguous:
        # NumPy's result is in C order, and ours is laid out as the input is.
        order = layout.memory_order(a.shape, a.strides)[::-1]
        along, back = order.index(axis), np.argsort(order).tolist()
        return lambda a: (
            _safe_to_argsort(a.transpose(order)).argsort(along, "stable").transpose(back)
        )
    run = methodcaller("argsort", axis, "stable")
    return run if a.itemsize > 2 else lambda a: run(_safe_to_argsort(a))


def _safe_to_argsort(a: ndarray) -> ndarray:
    """A copy of narrow integers, which another thread can't change between a radix sort's passes.

    NumPy counts the digits and then scatters without checking, so a change could corrupt memory.
    """
    return a.copy() if a.itemsize <= 2 else a


def order_of_keys(op: Function, *keys: ndarray, axis: int, stacked: bool) -> Run | None:
    """`lexsort`."""
    if not all(key.dtype in REALS or dtypes.is_text(key.dtype) for key in keys):
        return None
    if not all(key.ndim == 1 + stacked or key.flags.c_contiguous for key in keys):
        return None
    if stacked:
        return lambda keys: lexsort(_safe_to_argsort(keys), axis)
    return lambda *keys: lexsort([*map(_safe_to_argsort, keys)], axis)


def median(op: Any, a: ndarray, weights: None, *, axis: Axes, **params: Any) -> Run | None:
    """`median` and `nanmedian`. A few long slices need only a partition, and some Python each."""
    if not (a.size and a.dtype in REALS and _reduces_to_c_order(a, axis)):
        return None
    length, shape = slice_length(a, axis), layout.reduced_shape(a.shape, axis, params["keepdims"])
    slices, skips_nan = a.size // length, op.skip_nan and a.dtype.kind == "f"
    if "min_count" in params or slices > (1 if skips_nan else max(length // 4, 1)):
        return quantile(op, a, weights, axis=axis, **params)
    as_lines = _line_maker(a, axis)

    def run(a: ndarray) -> Any:
        lines = a[a == a][None] if skips_nan else as_lines(a)
        if not lines.size:
            return op.cpu(a, None, axis=axis, **params)
        return algorithms.medians(lines).reshape(shape)[()]

    return run


def quantile(op: Any, a: ndarray, weights: ndarray | None, **params: Any) -> Run | None:
    """Quantiles without weights. NumPy sorts the slices, and our own formulas interpolate."""
    axis, q, min_count = params["axis"], params["q"], params.get("min_count", 0)
    if weights is not None or not (a.size and q.size and a.dtype in REALS):
        return None
    if not _reduces_to_c_order(a, axis) or (min_count and a.dtype.kind != "f"):
        return None
    as_lines = _line_maker(a, axis)
    shape = q.shape + layout.reduced_shape(a.shape, axis, params["keepdims"])

    def run(a: ndarray) -> Any:
        lines = as_lines(a)
        result, counts = algorithms.quantiles(lines, q.ravel(), params["method"], params["dtype"])
        if a.dtype.kind == "f":
            result[:, counts < (max(min_count, 1) if op.skip_nan else lines.shape[1])] = np.nan
            op.report(EMPTY * (op.skip_nan and not counts.all()), min_count)
        return result.reshape(shape)[()]

    return run


def _line_maker(a: ndarray, axis: Axes) -> Run:
    """The function that copies an array like `a` into a table, with a row for each slice."""
    order = [*(k for k in range(a.ndim) if k not in axis), *axis]
    slices = a.size // slice_length(a, axis)
    return lambda a: a.transpose(order).flatten().reshape(slices, -1)


def slice_length(a: ndarray, axes: Axes | int | None) -> int:
    """How many elements a slice along one axis, several or all of them has."""
    if axes is None or isinstance(axes, int):
        return a.size if axes is None else a.shape[axes]
    return math.prod(a.shape[k] for k in axes)


def unique(op: Function, a: ndarray, **params: Any) -> Run | None:
    """`unique` of all elements, in ascending order."""
    is_plain = params["sorted"] and params["axis"] is None and params["index_dtype"] == np.intp
    if not (is_plain and a.size and a.ndim and (a.dtype in REALS or dtypes.is_text(a.dtype))):
        return None
    if a.dtype in REALS and not (params["return_index"] or params["return_inverse"]):
        return algorithms.distinct_finder(a, params["return_counts"], params["equal_nan"])
    if a.dtype.kind != "f" or params["return_index"]:
        return lambda a: op.reference(_safe_to_argsort(a), **params)

    def with_stable_sort(a: ndarray) -> tuple[ndarray, ...]:
        # Only if it is asked for the index does NumPy keep the first of equal zeros or NaNs.
        values, _, *others = op.reference(a, **params | {"return_index": True})
        return values, *others

    return with_stable_sort


def isin(op: Function, a: ndarray, tests: ndarray, *, invert: bool) -> Run | None:
    """`isin`."""
    if not (a.size and tests.size):
        return None
    if dtypes.is_text(a.dtype):
        return functools.partial(op.reference, invert=invert)
    return (
        algorithms.member_finder(a, tests, invert)
        if _are_comparable(a.dtype, tests.dtype)
        else None
    )


def searchsorted(
    op: Function, table: ndarray, values: ndarray, sorter: ndarray | None, *, right: bool
) -> Run | None:
    """`searchsorted`."""
    if not _are_comparable(table.dtype, values.dtype) or (
        sorter is not None and sorter.dtype != np.intp
    ):
        return None
    side: Any = "right" if right else "left"
    return lambda table, values, sorter=None: table.searchsorted(values, side, sorter)


def digitize(op: Function, x: ndarray, bins: ndarray | None, **params: Any) -> Run | None:
    """`digitize`."""
    if bins is None or bins.dtype not in REALS or not _are_comparable(bins.dtype, x.dtype):
        return None
    side: Any = "left" if params["right"] else "right"

    def run(x: ndarray, bins: ndarray) -> Any:
        if count_nonzero(bins[:-1] <= bins[1:]) == bins.size - 1:
            return bins.searchsorted(x, side)
        if count_nonzero(bins[:-1] >= bins[1:]) == bins.size - 1:
            return bins.size - bins[::-1].searchsorted(x, side)
        return op.cpu(x, bins, **params)

    return run


def code_counts(op: Function, x: ndarray, weights: ndarray | None, *, least: int) -> Run | None:
    """`bincount` without weights."""
    if weights is not None or x.dtype not in INTEGERS:
        return None
    # NumPy finds the maximum and then counts without checking, so it would write outside its
    # result if another thread raised a value in between.
    return lambda x: bincount(x.copy(), None, least)


def bin_counts(op: Function, *arrays: Any, divisions: tuple[Any, ...], density: bool) -> Run | None:
    """`histogram` and `histogram2d`. With weights, NumPy only finds each element's bin."""
    a, weights, *_ = arrays
    bins = [x.edges if x.bins is None else x.bins for x in divisions]
    ranges = [x.range for x in divisions]
    kinds = [x.dtype for x in (a, *arrays[3::2])]
    is_plain = weights is None and len(kinds) == 1
    if not set(kinds) <= _COMPARABLE or (dtypes.BOOL in kinds and not is_plain):
        return None
    if not all(map(_is_exact_in_floats, bins + ranges)):
        return None

    # NumPy returns the very edges that it is given, which belong to the plan.
    def single(a: ndarray) -> Any:
        # The op has already given NumPy's warning for booleans.
        a = a.astype(np.uint8) if a.dtype == dtypes.BOOL else a
        return histogram(a, _copied(bins[0]), ranges[0], density)

    def joint(x: ndarray, y: ndarray) -> Any:
        counts, *edges = histogram2d(x, y, [*map(_copied, bins)], ranges, density)
        return np.ascontiguousarray(counts), *edges

    if weights is None:
        return single if len(divisions) == 1 else joint
    if density or len(divisions) > 1 or not a.ndim or weights.dtype != dtypes.FLOAT64:
        return None

    from numbaops._calls.bins import histograms

    def weighted(a: ndarray, weights: ndarray) -> Any:
        edges = divisions[0].of(a) if divisions[0].edges is None else divisions[0].edges.copy()
        if edges.size < 2:
            return op.cpu(a, weights, None, divisions=divisions, density=density)
        codes = edges.searchsorted(a, "right") - 1
        codes[a == edges[-1]] = edges.size - 2
        return histograms.sums(cpu, weights, Coded(codes, edges.size - 1), weights.dtype), edges

    return weighted


def _copied(bins: Any) -> Any:
    return bins.copy() if type(bins) is ndarray else bins


def _is_exact_in_floats(given: Any) -> bool:
    """Whether bins or a range have only plain numbers, and no integer that float64 would round."""
    if given is None or isinstance(given, str):
        return True
    numbers = np.asarray(given)
    return numbers.dtype.char in "bhilqBHIefd" and (
        numbers.dtype.kind == "f" or bool((abs(numbers + 0.0) < dtypes.EXACT_BELOW).all())
    )
