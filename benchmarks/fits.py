"""Statistics of two arrays, weights and `min_count`, on a cube with gaps."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import _Timed, function_of, readings, scaled

_DAYS = np.arange(365)[:, None, None]
_AREA = np.cos(np.linspace(-1.5, 1.5, 150))[:, None]

# Each gives the function's name, its arrays and its options, for a cube.
_CASES: dict[str, Callable[[np.ndarray], Any]] = {
    "nancov": lambda x: ("nancov", [x, x[::-1].copy()], {"axis": (1, 2)}),
    "nancorr": lambda x: ("nancorr", [x, x[::-1].copy()], {"axis": 0}),
    "nanlinregress": lambda x: ("nanlinregress", [_DAYS.astype(x.dtype), x], {"axis": 0}),
    "nancovmatrix": lambda x: ("nancovmatrix", [x[:, :20].reshape(365, -1)], {}),
    "nancorrmatrix": lambda x: ("nancorrmatrix", [x[:, :20].reshape(365, -1)], {}),
    "weighted nansum": lambda x: (
        "nansum",
        [x],
        {"axis": (1, 2), "weights": _AREA.astype(x.dtype)},
    ),
    "weighted nanstd": lambda x: (
        "nanstd",
        [x],
        {"axis": (1, 2), "weights": _AREA.astype(x.dtype)},
    ),
    "counted nanmedian": lambda x: ("nanmedian", [x], {"axis": 0, "min_count": 300}),
}


class Fits(_Timed):
    params = (list(_CASES), ["float32", "float64"])
    param_names = ("case", "dtype")

    def setup(self, case: str, dtype: str) -> None:
        name, arrays, options = _CASES[case](readings((365, 150, scaled(200)), dtype))
        function = function_of("numbaops", name)
        if missing := options.keys() - inspect.signature(function).parameters.keys():
            raise NotImplementedError(f"{name} takes no {missing}")
        self.ready("numbaops", functools.partial(function, *arrays, **options))

    def peakmem_call(self, *params: Any) -> None:
        self.call()
