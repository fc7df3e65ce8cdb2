"""Time and peak memory of every function of one array, from one table."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, function_of, readings, scaled

_TWINS = ["sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax"]
_TWINS += ["cumsum", "cumprod", "cummax", "cummin"]
# Each function, with the arguments that follow the array.
TABLE: dict[str, dict[str, Any]] = {
    **{prefix + name: {"axis": 0} for name in _TWINS for prefix in ("", "nan")},
    **{name: {"axis": 0} for name in ("any", "all", "anynan", "allnan")},
    **{name: {"axis": 0} for name in ("count_nonzero", "nancount", "run_length")},
    **{name: {"axis": 0} for name in ("nanskew", "nankurtosis", "logsumexp")},
    **{name: {} for name in ("signbit", "isnan", "isinf", "isfinite")},
    **{name: {} for name in ("empty_like", "zeros_like", "ones_like")},
    "full_like": {"fill_value": 2.5},
}


def _bind(library: str, name: str, array: np.ndarray) -> Callable[[], Any]:
    return functools.partial(function_of(library, name), array, **TABLE[name])


def _centred(shape: tuple[int, int]) -> np.ndarray:
    """Values near 1, whose products stay in range."""
    return readings(shape) / np.float32(285)


class Large:
    """A 3000 x 3000 float32 table with gaps."""

    params = (list(TABLE), LIBRARIES)
    param_names = ("function", "library")

    def setup_cache(self) -> np.ndarray:
        # This runs in a process of its own, so the compiler's memory isn't counted.
        array = _centred((scaled(3000), 3000))
        for name in TABLE:
            with contextlib.suppress(NotImplementedError):
                _bind("numbaops", name, array)()
        return array

    def setup(self, array: np.ndarray, name: str, library: str) -> None:
        self.call = _bind(library, name, array)
        self.call()

    def time_call(self, *params: Any) -> None:
        self.call()

    def peakmem_call(self, *params: Any) -> None:
        self.call()


# A shape, how it is viewed, a dtype and the axes: one case for each driver and way of loading.
_SHAPES: dict[str, tuple[tuple[int, ...], Any, str, Any]] = {
    "whole": ((3000, 3000), ..., "f4", None),
    "whole, ten times as large": ((30_000, 3000), ..., "f4", None),
    "rows": ((3000, 3000), ..., "f4", 1),
    "short rows": ((2_000_000, 4), ..., "f4", 1),
    "few columns": ((2_000_000, 4), ..., "f4", 0),
    "every other column": ((3000, 3000), np.s_[:, ::2], "f4", 0),
    "two axes": ((300, 100, 300), ..., "f4", (0, 2)),
    "float64": ((3000, 3000), ..., "f8", 1),
    "big-endian": ((3000, 3000), ..., ">f4", 1),
}


class Layouts:
    """`nansum`, on each kind of shape."""

    params = (list(_SHAPES), LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        (length, *rest), view, dtype, axis = _SHAPES[case]
        shape = (scaled(length), *rest)
        array = np.resize(readings((100_003,), dtype), shape).astype(dtype, copy=False)[view]
        self.call = functools.partial(function_of(library, "nansum"), array, axis)
        self.call()

    def time_nansum(self, *params: Any) -> None:
        self.call()
