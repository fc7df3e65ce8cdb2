"""The median absolute deviation and sigma clipping, by shape of slice."""

import functools
import warnings
from typing import Any

import numpy as np

from .common import _Timed, function_of, readings, scaled

# The array's shape, and the axis.
_SLICES: dict[str, tuple[tuple[int, ...], int | None]] = {
    "image stack": ((20, 500, scaled(500)), 0),
    "rows": ((scaled(2500), 2000), 1),
    "whole array": ((20, 500, scaled(500)), None),
}
_CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "nanmad": ("nanmad", {}),
    "sigma_clip": ("sigma_clip", {}),
    "sigma_clipped_stats": ("sigma_clipped_stats", {}),
    "sigma_clipped_stats by mad_std": ("sigma_clipped_stats", {"stdfunc": "mad_std"}),
}

# astropy's name for a function, and the options with which it skips gaps.
_IN_ASTROPY = {"nanmad": ("median_absolute_deviation", {"ignore_nan": True})}


class Functions(_Timed):
    """On float32 values, of which one in 100 is a gap and one in 200 an outlier."""

    params = (list(_CALLS), list(_SLICES), ["numbaops", "astropy"])
    param_names = ("call", "slices", "library")

    def setup(self, call: str, slices: str, library: str) -> None:
        (name, options), (shape, axis) = _CALLS[call], _SLICES[slices]
        if library == "astropy":
            library, (name, options) = "astropy.stats", _IN_ASTROPY.get(name, (name, options))
            # Skips the benchmark if astropy is missing. Asking for its submodule would fail.
            function_of("astropy", "__version__")
            warnings.filterwarnings("ignore", "Input data contains invalid values")
        function, values = function_of(library, name), readings(shape, gaps=0.01)
        values[np.random.default_rng(1).random(shape, np.float32) < 0.005] = 6e4
        self.ready(library, functools.partial(function, values, axis=axis, **options))
