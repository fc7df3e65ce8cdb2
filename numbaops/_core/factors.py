"""What factorising an array gives on either back end, and `unique` in those terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numbaops._core.types import BackendArray


class Factors(NamedTuple):
    """The groups of equal items in an array. A field that wasn't wanted is None."""

    # Per group, its first item, bit for bit. Slices lie along the axis that they came from.
    values: BackendArray
    # Per group, the position of that item: in C order, or along the axis.
    first: BackendArray
    # Per item, the number of its group. For elements it has the array's shape.
    codes: BackendArray
    # Per group, how many items it has.
    counts: BackendArray


class Wanted(NamedTuple):
    """Which fields of `Factors` a caller needs."""

    first: bool = False
    codes: bool = False
    counts: bool = False
    # The type of those three: int32 or int64. The caller must ensure that the item count fits.
    index_dtype: np.dtype = np.dtype(np.intp)
    values: bool = True


def unique(
    factorize: Callable[..., Factors],
    array: BackendArray,
    *,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    equal_nan: bool,
    sorted: bool,
    index_dtype: np.dtype,
) -> tuple[BackendArray, ...]:
    """The values, then those of the index, inverse and counts that are asked for."""
    wanted = Wanted(return_index, return_inverse, return_counts, index_dtype)
    return _present(factorize(array, wanted, axis=axis, equal_nan=equal_nan, sorted=sorted))


def unique_consecutive(
    find_runs: Callable[..., Factors],
    array: BackendArray,
    *,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
) -> tuple[BackendArray, ...]:
    """The first item of each run, then those of the inverse and counts that are asked for."""
    return _present(find_runs(array, Wanted(False, return_inverse, return_counts), axis=axis))


def _present(found: Factors) -> tuple[BackendArray, ...]:
    return tuple([field for field in found if field is not None])
