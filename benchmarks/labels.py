"""Reductions and scans by label: by shape of work, and in memory."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .common import _Timed, function_of, readings, scaled


def _column(count: int, arrange: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Any:
    size = scaled(5_000_000)
    labels = np.random.default_rng(0).integers(0, min(count, size), size)
    return readings((size,), "f8"), arrange(labels), 0


def _cube(axis: Any) -> Any:
    x = readings((730, 150, scaled(200)))
    regions = np.add.outer(np.arange(150) // 19 * 8, np.arange(x.shape[2]) // 27)
    return x, regions if axis else np.arange(730) % 365 * 12 // 365, axis


# Each gives the values, the labels and the axis.
_CASES: dict[str, Callable[[], Any]] = {
    "100 codes": lambda: _column(100),
    "1e5 sorted codes": lambda: _column(100_000, np.sort),
    "3e5 wide ids": lambda: _column(300_000, lambda codes: codes * 1_000_000_007),
    "5e6 codes": lambda: _column(5_000_000),
    "months": lambda: _cube(0),
    "regions": lambda: _cube((1, 2)),
}


class Reductions(_Timed):
    """Finding the groups is part of each call."""

    params = (list(_CASES), ["nanmean", "nanmedian"])
    param_names = ("labels", "func")

    def setup(self, case: str, func: str) -> None:
        reduce_by, (x, labels, axis) = function_of("numbaops", "reduce_by"), _CASES[case]()
        # A group of nothing but gaps would warn.
        self.ready("numbaops", functools.partial(reduce_by, np.nan_to_num(x), labels, func, axis))

    def peakmem_call(self, *params: Any) -> None:
        self.call()


class Scans(_Timed):
    params = (["100 codes", "months"], ["nancumsum", "rank", "shift", "move_mean"])
    param_names = ("labels", "func")

    def setup(self, case: str, func: str) -> None:
        options = {"window": 20} if func == "move_mean" else {}
        scan_by, (x, labels, axis) = function_of("numbaops", "scan_by"), _CASES[case]()
        self.ready("numbaops", functools.partial(scan_by, x, labels, func, axis, **options))
