"""Sorting, selecting and matching out of NumPy's quickest parts, for `numpy_versions`.

No array here is empty.
"""

import functools
import math

import numpy as np
from numpy import empty, isin, maximum, ndarray, not_equal, subtract

from numbaops._calls.call_plans import Run
from numbaops._calls.common.backends import cpu
from numbaops._calls.routes import sampling
from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._core.layout import Strides
from numbaops._core.plans import planner
from numbaops._core.quantiles import Method

# For about so many values, a stable sort of floats costs less than restoring their bits,
# comparisons less than radix passes, and Python's set less than a sort.
FEW_VALUES = 64
# `isin` compares with each of so many test elements in turn: of any kind, and of floats.
MAX_COMPARISONS, MAX_FLOAT_COMPARISONS = 8, 24
# NumPy's `isin` takes as long to set up its table as so many binary searches take.
_MIN_TABLE_LOOKUPS = 512


def stable_sorter(a: ndarray, axis: int | None) -> Run:
    """The stable sort of arrays like `a`, by whichever of NumPy's sorts is quickest."""
    length, dtype, along = a.size if axis is None else a.shape[axis], a.dtype, axis or 0
    loses_bits = dtype.char in "fd" and dtype.isnative and 1 < length > 2 * FEW_VALUES**2 / a.size
    # Equal integers are identical, and a stable sort of narrow ones is a radix sort.
    is_unstable = dtype.kind in "biu" and (dtype.itemsize > 2 or length <= FEW_VALUES)
    kind = None if loses_bits or is_unstable else "stable"

    def run(a: ndarray) -> ndarray:
        result = a.flatten() if axis is None else a.copy("K")
        result.sort(along, kind)  # type: ignore[arg-type]
        if loses_bits:
            _restore_zeros_and_nans(result, a, axis)
        return result

    return run


def _restore_zeros_and_nans(result: ndarray, a: ndarray, axis: int | None) -> None:
    """Give them back the bits and the order that they have in `a`, which a SIMD sort loses."""
    try:
        _compiled_restorer(a.shape, a.strides, a.dtype, axis)(result, a)
    except cpu.NotCompiled:
        _request_restorer(a.dtype)
        if axis is not None:
            result, a = np.moveaxis(result, axis, -1), np.moveaxis(a, axis, -1)
        # A mask selects slice by slice, and each slice has as many before its sort as after.
        result[result == 0], result[result != result] = a[a == 0], a[a != a]


@planner
def _compiled_restorer(
    shape: tuple[int, ...], strides: Strides, dtype: np.dtype, axis: int | None
) -> Run:
    with setting(cpu.has_alternative, True):
        return cpu.zero_nan_plan(shape, strides, dtype, axis)


@functools.cache
def _request_restorer(dtype: np.dtype) -> None:
    """Ask for all the kernels that it needs, since a miss names only the first."""
    cpu.suggest(cpu.zero_nan_plan, (2,), (dtype.itemsize,), dtype, 0)


def distinct_finder(a: ndarray, with_counts: bool, equal_nan: bool) -> Run:
    """The distinct values of real arrays like `a`, and their counts if asked, as a tuple."""
    if a.size <= FEW_VALUES and a.dtype.kind != "f" and not with_counts:
        return lambda a: (np.array(sorted(set(a.ravel().tolist())), a.dtype),)
    sort = stable_sorter(a, None)

    def run(a: ndarray) -> tuple[ndarray, ...]:
        ascending = sort(a)
        if equal_nan and math.isnan(ascending.item(-1)):
            ascending = ascending[: ascending.searchsorted(ascending[-1]) + 1]
        is_first = empty(ascending.size, dtypes.BOOL)
        is_first[0] = True
        not_equal(ascending[1:], ascending[:-1], is_first[1:])
        if not with_counts:
            return (ascending[is_first],)
        (starts,) = is_first.nonzero()
        counts = empty(starts.size, np.intp)
        subtract(starts[1:], starts[:-1], counts[:-1])
        counts[-1] = a.size - starts.item(-1)
        return ascending[starts], counts

    return run


def member_finder(a: ndarray, tests: ndarray, invert: bool) -> Run:
    """`isin` for numbers or times like these."""
    is_float = "f" in (a.dtype.kind, tests.dtype.kind)
    if tests.size <= (MAX_FLOAT_COMPARISONS if is_float else MAX_COMPARISONS):
        return functools.partial(_by_comparing, invert)
    return functools.partial(_by_table_or_search, invert)


def _by_comparing(invert: bool, a: ndarray, tests: ndarray) -> ndarray:
    (first, *others), line = tests.flat, a.ravel()
    found = line == first
    for test in others:
        found |= line == test
    return (~found if invert else found).reshape(a.shape)


def _by_table_or_search(invert: bool, a: ndarray, tests: ndarray) -> ndarray:
    if a.size > _MIN_TABLE_LOOKUPS and fits_table(a, tests):
        return isin(a.ravel(), tests, invert=invert).reshape(a.shape)
    table, line = tests.flatten(), a.ravel()
    table.sort()
    nearest = table.take(table.searchsorted(line), mode="clip")
    return (nearest != line if invert else nearest == line).reshape(a.shape)


def fits_table(a: ndarray, tests: ndarray) -> bool:
    """Whether NumPy's `isin` would use a table. Those have overflowed on two types of integer."""
    if a.dtype != tests.dtype or a.dtype.kind not in "biu":
        return False
    return tests.item(tests.argmax()) - tests.item(tests.argmin()) <= 6 * (a.size + tests.size)


def medians(lines: ndarray) -> ndarray:
    """The median of each row of a table of real numbers, which this rearranges."""
    half, is_odd = divmod(lines.shape[1], 2)
    # NumPy selects among narrow integers without SIMD, which is quick only if they are in order.
    is_narrow = lines.itemsize <= 2 and lines.shape[1] > FEW_VALUES
    if is_narrow and not sampling.seems_in_order(lines, 1):
        lines.sort(1, "stable")
    else:
        lines.partition(half, 1)
    highs = lines[:, half].tolist()
    lows = highs if is_odd else maximum.reduce(lines[:, :half], 1).tolist()
    if lines.dtype.kind != "f":
        return np.array([(low + high) / 2 for low, high in zip(lows, highs, strict=True)])
    tops = maximum.reduce(lines[:, half:], 1).tolist()
    return np.array([*map(_midpoint, lows, highs, tops)], lines.dtype)


def quantiles(
    lines: ndarray, q: ndarray, method: Method, dtype: np.dtype
) -> tuple[ndarray, ndarray]:
    """A row for each `q` of the quantiles of a table's rows without their NaNs, and their counts.

    This sorts the table, which has real numbers.
    """
    lines.sort(1, "stable" if lines.itemsize <= 2 else None)
    counts = lines.shape[1] - np.add.reduce(lines != lines, 1, np.intp)
    *ranks, share = method.locate(counts.astype(np.float64), q[:, None])
    low, high = (lines[np.arange(len(lines)), rank] for rank in ranks)
    with np.errstate(all="ignore"):
        if lines.dtype.kind == "f":
            # The kernels' keys have only one zero.
            low, high = low + 0.0, high + 0.0
        return np.ascontiguousarray(method.between(low, high, share, dtype)), counts


def _midpoint(low: float, high: float, top: float) -> float:
    if math.isnan(top):
        return math.nan
    total = low + high + 0.0
    return total * 0.5 if math.isfinite(total) else low * 0.5 + high * 0.5
