"""Keys that are Arrow's strings, which are read in place."""

import numpy as np
from pandas.arrays import ArrowExtensionArray, ArrowStringArray

from numbaops._calls import intake
from numbaops._calls.common.backends import cpu
from numbaops._core.dtypes import INTP
from numbaops._core.types import Argument
from numbaops.accel._pandas.common import require


def is_text(values: Argument) -> bool:
    """Whether it is pandas' array of Arrow's strings."""
    is_own = type(values) in (ArrowExtensionArray, ArrowStringArray) and len(values) > 0
    return is_own and str(values._pa_array.type) in ("string", "large_string")


def number(values: ArrowExtensionArray, *, sort: bool) -> tuple[np.ndarray, np.ndarray]:
    """The number of each string, or -1 for a null, and the first row that has each number."""
    text = intake.text_of(values)
    assert text is not None
    return cpu.factorize_strings(text.strings, sorted=sort, index_dtype=INTP)


def factorize(
    values: ArrowExtensionArray, sort: bool, use_na_sentinel: bool, size_hint: int | None
) -> tuple[np.ndarray, ArrowExtensionArray]:
    """The number of each string, and the distinct strings."""
    require(is_text(values), "not Arrow's strings")
    require(use_na_sentinel or not values._hasna, "nulls as a key")
    codes, firsts = number(values, sort=bool(sort))
    return codes, values.take(firsts)


def factorize_array(
    self: ArrowExtensionArray, use_na_sentinel: bool
) -> tuple[np.ndarray, ArrowExtensionArray]:
    """The same for the array's own method."""
    return factorize(self, False, use_na_sentinel, None)


def join_keys(
    left: ArrowExtensionArray, right: ArrowExtensionArray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The numbers of a merge's keys, and their count. Nulls match each other, and come last."""
    both = left._concat_same_type([left, right])
    codes, firsts = number(both, sort=False)
    if both._hasna:
        codes[codes < 0] = len(firsts)
    return codes[: len(left)], codes[len(left) :], len(firsts) + both._hasna
