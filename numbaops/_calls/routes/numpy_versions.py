"""Parts of the calls that `routes` gives to NumPy: looking at an array, and getting our bits.

Arrays to be sorted aren't empty, and hold native booleans, integers, float32 or float64.
"""

import math
from typing import Any

import numpy as np
from numpy import count_nonzero, empty, maximum, ndarray, not_equal, subtract

from numbaops._core.dtypes import BOOL
from numbaops._cpu import interface as cpu

# For about so many values, a stable sort of floats costs less than mending, comparisons less than
# radix passes, and Python's set less than a sort.
_FEW = 64
# So many elements in a row, and as many far apart, tell whether a slice is in order.
_GLIMPSE = 12


def length_of(a: ndarray, axis: Any) -> int:
    """That of a slice along one axis or all. It is 0 for any other `axis`, or if `a` is empty."""
    if axis is None:
        return a.size
    try:
        return a.shape[axis] if type(axis) is int and a.size else 0
    except IndexError:
        return 0


def innermost(a: ndarray) -> int:
    """The axis along which elements are closest in memory."""
    return min((abs(gap), k) for k, gap in enumerate(a.strides) if a.shape[k] > 1)[1]


def _line(a: ndarray, axis: int | None) -> Any:
    """A slice in the middle, to be sampled."""
    if a.ndim == 1 or axis is None:
        return a if a.ndim == 1 else a.flat
    index: list[Any] = [n >> 1 for n in a.shape]
    index[axis] = slice(None)
    return a[tuple(index)]


def seems_in_order(a: ndarray, axis: int | None) -> bool:
    """Whether a slice seems to rise or to fall all the way. NaNs are passed over."""
    line = _line(a, axis)
    half = len(line) >> 1
    for part in (line[:: len(line) // _GLIMPSE + 1], line[half : half + _GLIMPSE]):
        values = part.tolist()
        if values != (ascending := sorted(values)) and values[::-1] != ascending:
            return False
    return True


def variety(a: ndarray, axis: int | None, drawn: int) -> float:
    """The share of distinct values among about so many of a slice. NaNs are repeats."""
    line = _line(a, axis)
    sample = line[:: len(line) // drawn + 1]
    return len(set(sample[sample == sample].tolist())) / sample.size


def are_edges(bins: Any) -> bool:
    """Whether these are plain numbers, with no NaN and no integer that float64 would round."""
    if type(bins) is ndarray and bins.size and bins.dtype.char in "bhilqBHIefd":
        # The greatest is a NaN if there is one.
        least = 0 if bins.dtype.kind == "f" else bins.item(bins.argmin())
        return least > -(2**53) and are_edges(bins.item(bins.argmax()))
    if type(bins) in (list, tuple):
        return all(map(are_edges, bins))
    if isinstance(bins, (float, np.float32)):
        return not math.isnan(bins)
    return (type(bins) is int or isinstance(bins, (np.int32, np.int64))) and abs(int(bins)) < 2**53


def weighed(a: ndarray, edges: ndarray, weights: ndarray) -> Any:
    """The histogram of float64 weights, which only takes its bins from NumPy. None if it can't."""
    if edges.size < 2:
        return None
    codes = edges.searchsorted(a, "right") - 1
    codes[a == edges[-1]] = edges.size - 2
    found = cpu.weighted_bincount(codes, weights, edges.size - 1)
    return found and (found[0], edges)


def sort(a: ndarray, axis: int | None) -> ndarray:
    """The stable sort, by whichever of NumPy's is quickest."""
    result, along = (a.flatten(), 0) if axis is None else (a.copy("K"), axis)
    if a.dtype.kind != "f":
        result.sort(along, "stable" if a.itemsize <= 2 and result.shape[along] > _FEW else None)
    elif a.size * result.shape[along] <= 2 * _FEW**2:
        result.sort(along, "stable")
    else:
        result.sort(along)
        cpu.zero_nan_plan(a.shape, a.strides, a.dtype, axis)(result, a)
    return result


def places(edges: ndarray, values: ndarray, side: Any) -> Any:
    """What `digitize` gives, or None unless the edges rise or fall."""
    if count_nonzero(edges[:-1] <= edges[1:]) == edges.size - 1:
        return edges.searchsorted(values, side)
    if count_nonzero(edges[:-1] >= edges[1:]) == edges.size - 1:
        return edges.size - edges[::-1].searchsorted(values, side)
    return None


def among(a: ndarray, tests: ndarray, invert: Any) -> ndarray:
    """`isin`, by comparing with each of `tests` in turn."""
    (first, *others), line = tests.flat, a.ravel()
    found = line == first
    for test in others:
        found |= line == test
    return (~found if invert else found).reshape(a.shape)


def unique(a: ndarray, counted: bool, equal_nan: bool) -> Any:
    """The distinct values; and if they are `counted`, how often each occurs."""
    if a.size <= _FEW and a.dtype.kind != "f" and not counted:
        return np.array(sorted(set(a.ravel().tolist())), a.dtype)
    ascending = sort(a, None)
    if equal_nan and math.isnan(ascending.item(-1)):
        ascending = ascending[: ascending.searchsorted(ascending[-1]) + 1]
    is_first = empty(ascending.size, BOOL)
    is_first[0] = True
    not_equal(ascending[1:], ascending[:-1], is_first[1:])
    if not counted:
        return ascending[is_first]
    (starts,) = is_first.nonzero()
    counts = empty(starts.size, np.intp)
    subtract(starts[1:], starts[:-1], counts[:-1])
    counts[-1] = a.size - starts.item(-1)
    return ascending[starts], counts


def medians(lines: ndarray, by_radix: bool) -> ndarray:
    """The median of each row of a table, which this rearranges."""
    half, is_odd = divmod(lines.shape[1], 2)
    if by_radix:
        lines.sort(1, "stable")
    else:
        lines.partition(half, 1)
    highs = lines[:, half].tolist()
    lows = highs if is_odd else maximum.reduce(lines[:, :half], 1).tolist()
    if lines.dtype.kind != "f":
        return np.array([(low + high) / 2 for low, high in zip(lows, highs, strict=True)])
    tops = maximum.reduce(lines[:, half:], 1).tolist()
    return np.array([*map(_middle, lows, highs, tops)], lines.dtype)


def _middle(low: float, high: float, top: float) -> float:
    if math.isnan(top):
        return math.nan
    total = low + high + 0.0
    return total * 0.5 if math.isfinite(total) else low * 0.5 + high * 0.5
