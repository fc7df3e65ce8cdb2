"""Moving windows and fills: by function, by layout and by the window's length."""

import functools
from typing import Any

from .common import _Timed, function_of, readings, scaled

_WINDOWED = "sum mean count var std cov corr min max argmin argmax median quantile rank"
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
