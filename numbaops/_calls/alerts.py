"""Warnings that depend on the data, issued as NumPy issues them."""

import os
import sys
import warnings
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.fold import is_suspect

ALL_NAN = "All-NaN slice encountered"

# The accelerator calls us from within NumPy's functions.
_PACKAGES = tuple(os.path.dirname(x) + os.sep for x in (os.path.dirname(__file__), np.__file__))
_LARGEST = np.finfo(np.float64).max


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def wants_float_errors() -> bool:
    """Whether `np.errstate` would do anything about them."""
    modes = np.geterr()
    return any(modes[error] != "ignore" for error in ("over", "invalid", "divide"))


def report_float_errors(result: np.ndarray, peak: np.ndarray, method: str) -> None:
    """Report each inf and NaN that the arithmetic made, given the largest magnitude it was fed.

    NumPy's `method`, which is "reduce", "accumulate" or "divide", is made to commit the same error,
    so the wording and `np.errstate` are its own.
    """
    if dtypes.is_inexact(result.dtype):
        made = is_suspect(result)
        overflow = (made & np.isinf(result) & np.isfinite(peak)).any()
        invalid = (made & np.isnan(result) & ~np.isnan(peak)).any()
    else:
        overflow, invalid = False, not (peak < 2.0**63).all()
    commit: Any = getattr(np.add, method, None)
    if overflow:
        commit(np.full(2, _LARGEST)) if commit else np.divide(1.0, 0.0)
    if invalid:
        commit(np.array([np.inf, -np.inf])) if commit else np.divide(0.0, 0.0)
