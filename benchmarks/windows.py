"""Moving windows and fills: by function, by layout and by the window's length."""

import functools
from typing import Any

import numpy as np

from .common import _Timed, function_of, readings, scaled

_WINDOWED = "sum mean count var std skew kurt cov corr min max argmin argmax median quantile rank"
_OPTIONS: dict[str, dict[str, Any]] = {
    **{f"move_{name}": {"window": 20, "min_count": 5} for name in _WINDOWED.split()},
    **{f"move_exp_nan{name}": {"alpha": 0.1} for name in ("sum", "mean", "var", "std")},
    **{name: {} for name in ("ffill", "bfill", "push", "interpolate")},
}
_OPTIONS["move_quantile"]["q"] = 0.9


class Functions(_Timed):
    """Along the time axis of a float32 cube."""

    params = (list(_OPTIONS),)
    param_names = ("function",)

    def setup(self, name: str) -> None:
        arrays = [readings((365, 100, scaled(200)))] * (2 if name[5:] in ("cov", "corr") else 1)
        function = function_of("numbaops", name)
        self.ready("numbaops", functools.partial(function, *arrays, axis=0, **_OPTIONS[name]))


class Series(_Timed):
    """Of one long float64 series, where the time shouldn't grow with the window."""

    params = (["move_std", "move_median"], [10, 100_000])
    param_names = ("function", "window")

    def setup(self, name: str, window: int) -> None:
        series = readings((scaled(5_000_000),), "f8")
        self.ready("numbaops", functools.partial(function_of("numbaops", name), series, window, 5))


class ByTime(_Timed):
    """Of ticks that come in bursts, where the time should hardly grow with the window."""

    params = (["move_mean", "move_max", "move_median"], [5, 50_000])
    param_names = ("function", "seconds")

    def setup(self, name: str, seconds: int) -> None:
        series, rng = readings((scaled(4_000_000),), "f8"), np.random.default_rng(0)
        times = np.cumsum(rng.lognormal(3, 2, series.size).astype("i8")).astype("M8[ms]")
        function, window = function_of("numbaops", name), np.timedelta64(seconds, "s")
        self.ready("numbaops", functools.partial(function, series, window, x=times))


class Filters(_Timed):
    """Square windows over a float32 image."""

    params = (["move_mean", "move_max", "move_median"], [3, 15])
    param_names = ("function", "side")

    def setup(self, name: str, side: int) -> None:
        image, function = readings((scaled(1500), 1500)), function_of("numbaops", name)
        options = {"min_count": 1, "axis": (0, 1), "center": True, "mode": "reflect"}
        self.ready("numbaops", functools.partial(function, image, side, **options))


class Unadjusted(_Timed):
    """The recursive exponential windows, down the columns of a float64 table."""

    params = (["move_exp_nanmean", "move_exp_nanstd"],)
    param_names = ("function",)

    def setup(self, name: str) -> None:
        table, function = readings((2500, scaled(2000)), "f8"), function_of("numbaops", name)
        self.ready("numbaops", functools.partial(function, table, alpha=0.1, axis=0, adjust=False))
