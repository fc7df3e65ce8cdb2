"""Whole programs that never name numbaops, with and without the accelerator.

    python -m benchmarks.programs

That prints their times, and then the size from which a diverted call gains. asv tracks the first.
"""

import contextlib
import functools
import importlib.util
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import _Timed, function_of, readings, scaled

Program = Callable[[], Any]


def _calibration() -> Program:
    frames = readings((24, 600, scaled(600)), gaps=0.01)

    def run() -> Any:
        flat = np.nanmedian(frames, axis=0)
        ratios = frames / flat
        return np.nanstd(ratios, axis=0), np.nanpercentile(ratios, [5, 95])

    return run


def _orders() -> Program:
    rng = np.random.default_rng(0)
    customers = rng.choice(rng.integers(2**60, size=250_000), scaled(4_000_000))
    amounts = rng.lognormal(size=customers.size)

    def run() -> Any:
        ids, counts = np.unique(customers, return_counts=True)
        loyal = np.isin(customers, ids[counts > np.median(counts)])
        return np.quantile(amounts[loyal], [0.5, 0.9]), np.argsort(amounts)[-10:]

    return run


def _seasons() -> Program:
    days = function_of("xarray", "date_range")("2001-01-01", periods=730)
    values = readings((days.size, 100, scaled(150)))
    air = function_of("xarray", "DataArray")(values, {"time": days}, ("time", "lat", "lon"))

    def run() -> Any:
        weekly = air.rolling(time=7, min_periods=3).mean()
        monthly = weekly.groupby("time.month").mean()
        return monthly.std("month"), air.median("time"), air.polyfit("time", 1)

    return run


_PROGRAMS = {
    "NumPy: flatten 24 frames, and measure their noise": _calibration,
    "NumPy: the spending of loyal customers in 4 million orders": _orders,
    "xarray: smooth, group and fit two years of daily maps": _seasons,
}


class Accelerated(_Timed):
    """With the accelerator on."""

    params = (list(_PROGRAMS),)
    param_names = ("program",)

    def setup(self, name: str) -> None:
        function_of("numbaops.accel", "install")()
        self.ready("numbaops", _PROGRAMS[name]())

    def teardown(self, name: str) -> None:
        function_of("numbaops.accel", "uninstall")()


def _seconds(call: Program, repeat: int, min_size: int | None = None) -> list[float]:
    """The best time without the accelerator, and with it."""
    enabled = function_of("numbaops.accel", "enabled")
    found = []
    for setting in (contextlib.nullcontext(), enabled() if min_size is None else enabled(min_size)):
        with setting:
            found.append(min(timeit.repeat(call, number=1, repeat=repeat)))
    return found


def main() -> None:
    """Print two Markdown tables."""
    warnings.simplefilter("ignore")
    print("| Program | Alone (ms) | Accelerated (ms) | Gain |\n|---|--:|--:|--:|")
    for name, make in _PROGRAMS.items():
        if importlib.util.find_spec(name.partition(":")[0].lower()):
            alone, ours = _seconds(make(), 4)
            print(f"| {name} | {alone * 1e3:.0f} | {ours * 1e3:.0f} | {alone / ours:.1f}x |")
    names = "sum", "max", "nanmean", "std", "median", "sort", "unique"
    print(f"\n| float64 values | {' | '.join(names)} |\n|--:|{'--:|' * len(names)}")
    for size in (1000, 10_000, 100_000, 1_000_000):
        values = readings((size,), "f8", gaps=0)
        times = [_seconds(functools.partial(getattr(np, x), values), 30, 0) for x in names]
        print(f"| {size:,} | {' | '.join(f'{alone / ours:.1f}x' for alone, ours in times)} |")


if __name__ == "__main__":
    main()
