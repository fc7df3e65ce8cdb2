"""Histograms and searches."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, _Timed, function_of, readings, scaled


def _codes(x: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 1000, x.size)


# A function, and its arguments as made from some readings.
_CASES: dict[str, tuple[str, Callable[[np.ndarray], tuple[Any, ...]]]] = {
    "bincount": ("bincount", lambda x: (_codes(x),)),
    "bincount with weights": ("bincount", lambda x: (_codes(x), x)),
    "256 even bins": ("histogram", lambda x: (x, 256, (250, 320))),
    "49 uneven bins with weights": ("histogram", lambda x: (x, np.sort(x[:50]), None, None, x)),
    "100 x 100 bins": ("histogram2d", lambda x: (x, x[::-1], 100)),
    "digitize by 50 edges": ("digitize", lambda x: (x, np.sort(x[:50]))),
    "search in a long table": ("searchsorted", lambda x: (np.sort(x[::5]), x[1::5])),
}


class Functions(_Timed):
    """Each function, on ten million float64 readings or as many codes."""

    params = (list(_CASES), LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        name, arguments = _CASES[case]
        function, x = function_of(library, name), readings((scaled(10_000_000),), "f8", 0)
        self.ready(library, functools.partial(function, *arguments(x)))
