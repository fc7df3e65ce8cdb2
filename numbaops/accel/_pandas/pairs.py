"""Correlations and covariances of whole columns."""

from types import FunctionType

import numpy as np
import pandas as pd

from numbaops._core.types import Argument
from numbaops.accel._attempts import public_function
from numbaops.accel._pandas import common
from numbaops.accel._pandas.common import plain, rehearsed, require


def matrix(
    original: FunctionType, self: pd.DataFrame, numeric_only: bool, **options: Argument
) -> pd.DataFrame:
    """The answer to `DataFrame.corr` and `DataFrame.cov`."""
    require(options.get("method", "pearson") == "pearson", "another method than Pearson's")
    require(type(self) is pd.DataFrame, f"a {type(self).__name__}")
    if original.__name__ == "cov":
        require(self.isna().to_numpy().any(), "no gaps, which suits BLAS")
        # pandas then gives -0.0 for columns without a row in common.
        require(options["min_periods"] is None or options["min_periods"] > 0, "min_periods=0")
    own = common.with_loops(original, "libalgos", nancorr=_matrix)
    return own(self, numeric_only=numeric_only, **options)


def _matrix(mat: np.ndarray, cov: bool = False, minp: int | None = None) -> np.ndarray:
    function = public_function("nancovmatrix") if cov else public_function("nancorrmatrix")
    rows = common.without_infinities(plain(mat, "f").T)
    return np.ascontiguousarray(function(rows, min_count=1 if minp is None else minp))


def pair(
    original: FunctionType, a: np.ndarray, b: np.ndarray, min_periods: int | None, **options: object
) -> np.float64:
    """The answer to `Series.corr` and `Series.cov`."""
    require(options.pop("method", "pearson") == "pearson", "another method than Pearson's")
    require(plain(a, "f").shape == plain(b, "f").shape == (a.size,), "two shapes")
    require(a.dtype == b.dtype == np.float64, "a dtype other than float64")
    for values in a, b:
        common.require_moderate(values)
    function = public_function(original.__name__)
    result = rehearsed(lambda: function(a, b, min_count=min_periods or 0, **options))
    require(np.isfinite(result), "too few values, or equal ones")
    return result


def corrwith(
    self: pd.DataFrame, other: Argument, axis: Argument, method: object, **unused: object
) -> pd.Series:
    """The answer for two frames with the same labels, where pandas would make a dozen passes."""
    require(method == "pearson", "another method than Pearson's")
    require(type(self) is type(other) is pd.DataFrame, "not two plain frames")
    for own, others in zip(self.axes, other.axes, strict=True):
        require(own.identical(others) and own.is_unique, "tables that need aligning")
    require(common.dtypes_of(self, other) == {np.dtype(float)}, "a dtype other than float64")
    arrays, along = (self.to_numpy(), other.to_numpy()), self._get_axis_number(axis)
    for values in arrays:
        common.require_moderate(values)
    result = rehearsed(public_function("nancorr"), *arrays, along)
    return pd.Series(result, self.axes[1 - along], copy=False)
