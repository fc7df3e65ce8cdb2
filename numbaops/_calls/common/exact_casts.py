"""Widening results to make room for a NaN or a fill value, without changing any of them."""

import numpy as np

from numbaops._core import dtypes, times
from numbaops._core.backend import Backend
from numbaops._core.types import BackendArray

# Why the results become float64, and what the user can do about it.
BY_MIN_COUNT = "min_count", "leave it out, and compare nancount with it instead"
BY_FILL_VALUE = "fill_value", "pass an integer that the results' dtype holds"
BY_NO_GROUP = "a NaN for elements without a group", "pass an integer fill_value for those"


def rounding_error(cause: str, advice: str) -> ValueError:
    """The error for integers that float64 can't tell apart."""
    return ValueError(
        f"integers of 2**53 or more would be rounded, since {cause} makes them float64: {advice}, "
        "or convert the data to float64 if rounding does no harm"
    )


def require_unrounded(backend: Backend, array: BackendArray, why: tuple[str, str]) -> None:
    """Raise if a whole number in `array` is too large for float64. On a GPU this waits."""
    if any(abs(end) >= dtypes.EXACT_BELOW for end in backend.extremes(array).tolist()):
        raise rounding_error(*why)


def storable(
    backend: Backend, array: BackendArray, dtype: np.dtype, why: tuple[str, str]
) -> BackendArray:
    """`array`, ready to be stored in the wider `dtype`. Raises if that would change a value."""
    if dtypes.may_round(array.dtype, dtype) and array.size:
        require_unrounded(backend, array, why)
    if dtype.kind not in "mM" or dtypes.native(array.dtype) == dtype:
        return array
    if not isinstance(array, np.ndarray):
        raise TypeError(f"no GPU kernel converts {array.dtype} to the {dtype} of fill_value")
    return times.converted("the results", array, dtype)
