"""Medians, quantiles, sorts and ranks: by function, shape of slice and pattern, and in memory."""

import contextlib
import functools
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import LIBRARIES, _Timed, function_of, readings, scaled

_FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]
# A function, its arguments after the array, and the array's shape, dtype and share of gaps.
_CASES: dict[str, tuple[str, tuple[Any, ...], tuple[int, ...], str, float]] = {
    "nanmedian of an image stack": ("nanmedian", (0,), (25, 700, scaled(700)), "f4", 0.05),
    "median of a uint16 stack": ("median", (0,), (25, 700, scaled(700)), "u2", 0),
    "median of short rows": ("median", (1,), (scaled(1_000_000), 9), "f8", 0),
    "nanmedian of long rows": ("nanmedian", (1,), (scaled(1000), 10_000), "f8", 0.1),
    "median of a whole array": ("median", (), (scaled(10_000_000),), "f8", 0),
    "quantiles of a whole array": ("quantile", (_FIVE,), (scaled(10_000_000),), "f8", 0),
    "nanquantiles along time": ("nanquantile", (_FIVE, 0), (365, 100, scaled(100)), "f4", 0.1),
    "percentile along time": ("percentile", (90, 0), (365, 100, scaled(100)), "f4", 0),
    "nanpercentile along time": ("nanpercentile", (90, 0), (365, 100, scaled(100)), "f4", 0.1),
    "sort of a whole array": ("sort", (), (scaled(5_000_000),), "f8", 0),
    "sort of short columns": ("sort", (0,), (25, scaled(400_000)), "f4", 0),
    "argsort of a whole array": ("argsort", (), (scaled(5_000_000),), "f8", 0),
    "argsort of rows": ("argsort", (), (scaled(1000), 4000), "f4", 0.1),
    "partition at the middle": ("partition", (10_000,), (scaled(500), 20_000), "f4", 0),
    "argpartition of the top 10": ("argpartition", (-10,), (scaled(500), 20_000), "f4", 0),
}
_PATTERNS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sorted": np.sort,
    "constant": np.ones_like,
    "few values": lambda x: np.floor(x / 8),
    "organ pipe": lambda x: np.concatenate([np.sort(x[::2]), np.sort(x[1::2])[::-1]]),
}


class Functions(_Timed):
    """Each function that NumPy has, on the shapes that it is used for."""

    params = (list(_CASES), LIBRARIES)
    param_names = ("case", "library")

    def setup(self, case: str, library: str) -> None:
        name, args, *data = _CASES[case]
        self.ready(library, functools.partial(function_of(library, name), readings(*data), *args))


class Ranks(_Timed):
    """Of a panel, by row."""

    params = (["rankdata", "nanrankdata"],)
    param_names = ("function",)

    def setup(self, name: str) -> None:
        rank = function_of("numbaops", name)
        self.ready("numbaops", functools.partial(rank, readings((scaled(1000), 4000)), 1))


class Patterns(_Timed):
    """Rows on which a naive selection or sort takes quadratic time."""

    params = (["median", "argsort"], list(_PATTERNS))
    param_names = ("function", "pattern")

    def setup(self, name: str, pattern: str) -> None:
        rows = np.tile(_PATTERNS[pattern](readings((20_000,), gaps=0)), (scaled(200), 1))
        self.ready("numbaops", functools.partial(function_of("numbaops", name), rows, 1))


class Memory:
    """`nanmedian` along time on a float32 cube, which with its result takes 1,518 MB."""

    def setup_cache(self) -> None:
        # This runs in a process of its own, so the compiler's memory isn't counted.
        with contextlib.suppress(NotImplementedError):
            self.setup()
            self.call()

    def setup(self) -> None:
        nanmedian = function_of("numbaops", "nanmedian")
        self.cube = np.empty((365, scaled(720), 1440), np.float32)
        # A row at a time, so that making the data sets no peak of its own.
        self.cube[:] = readings((365, 1, 1440))
        self.call = functools.partial(nanmedian, self.cube, axis=0)

    def peakmem_process(self) -> None:
        """The interpreter and Numba are part of this."""
        self.call()

    def track_peak_over_input_and_output(self) -> float:
        """Of what the call allocates, together with its input. It should stay below 1.05."""
        self.call()
        tracemalloc.start()
        result = self.call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return (self.cube.nbytes + peak) / (self.cube.nbytes + result.nbytes)

    track_peak_over_input_and_output.unit = "ratio"  # type: ignore[attr-defined]
