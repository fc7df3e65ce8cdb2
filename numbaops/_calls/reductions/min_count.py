"""`min_count` for kernels that keep no count: a second pass counts, and a third blanks results."""

import numpy as np

from numbaops._calls.common import exact_casts
from numbaops._core import dtypes
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula, unless_below
from numbaops._core.quantiles import DISCRETE, Method
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.logic import Count
from numbaops._core.types import AnyArray


def counter(source: np.dtype) -> Count:
    """The reducer that counts the values that aren't NaN or NaT."""
    return Count(dtypes.native(source), dtypes.INT64, test="present")


def blank_below(backend: Backend, results: AnyArray, counts: AnyArray, min_count: int) -> None:
    """Write NaN or NaT over the `results` whose count is less than `min_count`."""
    blank, formula = np.asarray(missing(results.dtype)), Formula(unless_below, results.dtype)
    backend.evaluate(formula, results, counts, np.array(min_count), blank, out=results)


def check_picks(backend: Backend, results: AnyArray, source: np.dtype, method: Method) -> None:
    """Raise if quantiles that are elements of the data were rounded to make room for a NaN."""
    if method.name in DISCRETE and dtypes.may_round(source, results.dtype):
        exact_casts.require_unrounded(backend, results, exact_casts.BY_MIN_COUNT)
