"""Questions about the values of an array in memory, which decide whether a call may come to us."""

import functools

import numpy as np

from numbaops._calls import rehearsal
from numbaops._calls.common.backends import cpu
from numbaops._core import dtypes
from numbaops._core.reducers.extremes import MaxMagnitude
from numbaops._ops.reductions import extremes, logic


def largest_magnitude(a: np.ndarray, *, skip_nan: bool = True) -> float:
    """The largest absolute value, found in one pass. NumPy stands in until that is compiled."""
    if a.dtype.char not in "fd":
        return _largest_by_kernel(a, skip_nan)
    with rehearsal.without_waiting(_largest_by_kernel, (a, skip_nan), {}):
        return _largest_by_kernel(a, skip_nan)
    with np.errstate(invalid="ignore"):
        return float(np.maximum.reduce(abs(a), None, initial=0, where=a == a if skip_nan else True))


def _largest_by_kernel(a: np.ndarray, skip_nan: bool) -> float:
    source = dtypes.native(a.dtype)
    reducer = MaxMagnitude(source, dtypes.FLOAT64, skip_nan and source.kind in "fc", False)
    return float(cpu.results(reducer, [a], (), tuple(range(a.ndim)))[0].item())


def has_nan(a: np.ndarray) -> bool:
    """Whether there is a NaN or a NaT."""
    return a.dtype.kind in "fcmM" and bool(logic.anynan(a))


def has_negative_zero(a: np.ndarray) -> bool:
    """Whether real floats include -0.0, whose bits are those of the least signed integer."""
    bits = _bits(a)
    return bool(extremes.min(bits) == np.iinfo(bits.dtype).min)


def has_ties_that_differ(a: np.ndarray) -> bool:
    """Whether floats that a sort takes as equal may come out of NumPy's with other bits than ours.

    Its unstable sort puts zeros of both signs in any order, and may replace each NaN by its own.
    """
    if has_negative_zero(a):
        return True
    return has_nan(a) and bool((_bits(a)[np.isnan(a)] != _sorted_nan(a.dtype)).any())


def _bits(a: np.ndarray) -> np.ndarray:
    return a.view(a.dtype.str.replace("f", "i"))


@functools.cache
def _sorted_nan(dtype: np.dtype) -> int | None:
    """The bits of `np.nan`, or None if NumPy's sort changes them on this processor."""
    values = np.full(1000, np.nan, dtype)
    usual, values[::2] = _bits(values).item(-1), 1
    values.sort()
    return usual if _bits(values).item(-1) == usual else None
