"""The cost of a call of each function, on 10 x 10 elements."""

import functools
from typing import Any

import numpy as np

from .common import LIBRARIES, function_of, readings
from .functions import TABLE
from .windows import _OPTIONS as _WINDOWS

_X = readings((10, 10), gaps=0) / np.float32(285)
_ROW, _CODES = np.sort(_X[0]), np.arange(100) % 7
_UNIQUES = [
    "unique",
    *(f"unique_{x}" for x in ("all", "counts", "inverse", "values", "consecutive")),
]
_OF_ONE_ARRAY = ["median", "nanmedian", "sort", "argsort", "rankdata", "nanrankdata", "histogram"]

# Each function's arguments, by position and by name.
_CALLS: dict[str, tuple[tuple[Any, ...], dict[str, Any]]] = {
    **{name: ((_X,), options) for name, options in TABLE.items()},
    **{name: ((_X,), {}) for name in _OF_ONE_ARRAY + _UNIQUES},
    **{a + b: ((_X, 0.9), {}) for a in ("", "nan") for b in ("quantile", "percentile")},
    **{name: ((_X, 3), {}) for name in ("partition", "argpartition")},
    **{name: ((_X, _ROW), {}) for name in ("isin", "digitize")},
    **{name: ((_X,), {}) for name in ("nanmad", "sigma_clip", "sigma_clipped_stats")},
    **{name: ((_X,), {}) for name in ("nancovmatrix", "nancorrmatrix")},
    **{
        name: ((_X.ravel(),) * (2 if name[5:] in ("cov", "corr") else 1), options)
        for name, options in _WINDOWS.items()
    },
    "searchsorted": ((_ROW, _X), {}),
    **{name: ((_X, _X.T), {}) for name in ("nancov", "nancorr", "nanlinregress")},
    "index_in": ((_X, _ROW), {}),
    "lexsort": ((_X,), {}),
    "bincount": ((_CODES,), {}),
    "histogram2d": ((_X[0], _X[1]), {}),
    "reduce_by": ((_X.ravel(), _CODES, "nansum"), {}),
    "scan_by": ((_X.ravel(), _CODES, "nancumsum"), {}),
    "sum, with where": ((_X,), {"where": _X > 1}),
    "sum, with out": ((_X, 0), {"out": np.empty(10, np.float32)}),
    "sum, of a list": ((_X.tolist(),), {}),
    "max, with initial": ((_X,), {"initial": 1}),
}


class Tiny:
    """Repeated, so that any plan is waiting."""

    params = (list(_CALLS), LIBRARIES)
    param_names = ("function", "library")

    def setup(self, case: str, library: str) -> None:
        arguments, options = _CALLS[case]
        function = function_of(library, case.partition(",")[0])
        self.call = functools.partial(function, *arguments, **options)
        self.call()

    def time_call(self, *params: Any) -> None:
        self.call()
