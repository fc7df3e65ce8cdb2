"""Errors against a longdouble computation."""

import numpy as np

from .common import LIBRARIES, function_of, readings, scaled


class Accuracy:
    """Down the columns of a 200,000 x 4 table, where NumPy's sum isn't pairwise."""

    params = (["nansum", "nanmean", "nanstd", "nancumsum"], ["float32", "float64"], LIBRARIES)
    param_names = ("function", "dtype", "library")
    unit = "units in the last place"

    def setup(self, name: str, dtype: str, library: str) -> None:
        self.function = function_of(library, name)
        # Dividing fills the low bits of a float64.
        self.array = readings((scaled(200_000), 4), dtype) / 3

    def track_worst_error(self, name: str, dtype: str, library: str) -> float:
        got = self.function(self.array, axis=0)
        exact = getattr(np, name)(self.array.astype(np.longdouble), axis=0)
        return float(np.max(abs(got - exact) / np.spacing(got)))
