"""Expressions under `fuse`, beside the same functions in plain NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, _Timed, function_of, readings, scaled


def _stencil(u: np.ndarray, _: np.ndarray) -> np.ndarray:
    return 0.2 * (u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1])


_CASES: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {
    "ratio": lambda a, b: np.where(a > 280, (a - b) / (a + b), np.nan),
    "stencil": _stencil,
    "bell": lambda a, b: b * np.exp(-((a - 285) ** 2) / 128),
    "rmse": lambda a, b: np.sqrt(np.nanmean((a - b) ** 2, axis=0)),
    "residual": lambda a, b: np.nansum((a - b[0]) ** 2),
    "z-score": lambda a, _: (a - np.nanmean(a, axis=0)) / np.nanstd(a, axis=0),
}


class Fused(_Timed):
    """On two float32 tables with gaps. The small ones show the cost of the decorator."""

    params = (list(_CASES), ["small", "large"], LIBRARIES)
    param_names = ("case", "size", "library")

    def setup(self, case: str, size: str, library: str) -> None:
        a = readings((max(scaled(4000), 30), 4000) if size == "large" else (30, 30))
        function = _CASES[case]
        function = function if library == "numpy" else function_of(library, "fuse")(function)
        self.ready(library, functools.partial(function, a, a[::-1].copy()))

    def peakmem_call(self, *params: Any) -> None:
        self.call()
