"""Warnings that depend on the data, issued as NumPy issues them."""

import os
import sys
import warnings
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from numpy import count_nonzero

from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._core.fold import may_be_float_error

ALL_NAN = "All-NaN slice encountered"

# The accelerator calls us from within NumPy's functions.
_PACKAGES = str(Path(__file__).parents[2]) + os.sep, str(Path(np.__file__).parent) + os.sep
_LARGEST, _OPPOSED = np.full(2, np.finfo(np.float64).max), np.array([np.inf, -np.inf])

# If this is a list, `warn` adds this thread's messages to it and issues nothing.
diverted_to: ContextVar[list[str] | None] = ContextVar("numbaops.withheld", default=None)


def withheld() -> setting[list[str]]:
    """A block whose warnings are only added to the list that it gives."""
    return setting(diverted_to, [])


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the line that called into this package."""
    if (messages := diverted_to.get()) is not None:
        messages.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def wants_float_errors() -> bool:
    """Whether `np.errstate` would do anything about them."""
    modes = np.geterr()
    return not modes["over"] == modes["invalid"] == modes["divide"] == "ignore"


def report_float_errors(result: np.ndarray, peak: np.ndarray, method: str) -> None:
    """Report each inf and NaN that the arithmetic made, given the largest magnitude it was fed.

    NumPy's `method`, which is "reduce", "accumulate" or "divide", is made to commit the same error,
    so the wording and `np.errstate` are its own.
    """
    if dtypes.is_inexact(result.dtype):
        overflowed = bool(count_nonzero(np.isinf(result) & np.isfinite(peak)))
        gaps = np.isnan(result)
        invalid = (
            count_nonzero(gaps) and (gaps & may_be_float_error(result) & ~np.isnan(peak)).any()
        )
    else:
        overflowed, invalid = False, not (peak < 2.0**63).all()
    if overflowed:
        overflow(method)
    if invalid:
        np.divide(0.0, 0.0) if method == "divide" else getattr(np.add, method)(_OPPOSED)


def overflow(method: str) -> None:
    """Report an infinity that the arithmetic made, as NumPy's `method` would."""
    np.divide(1.0, 0.0) if method == "divide" else getattr(np.add, method)(_LARGEST)
