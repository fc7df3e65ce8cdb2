"""Real codes for complex numbers, which sort in the same order as the numbers do."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import rows
from numbaops._cpu.pointers.gather import take


def codes(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each element's index among the distinct values, and those values. NaNs sort as in NumPy."""
    flat = array.reshape(-1)
    groups = rows.group(flat, Wanted(codes=True), equal_nan=True)
    return groups.codes.reshape(array.shape), take(flat, groups.first)


def codes_with_nan(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`codes` as float64, with NaN for each NaN."""
    numbers, distinct = codes(array)
    return np.where(np.isnan(array), np.nan, numbers), distinct
