"""What the benchmarks share. They run against every commit, so they assume no function exists."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

LIBRARIES = ["numbaops", "numpy"]
# Divides the sizes, for a run that only shows that the benchmarks work.
_SHRINK = int(os.environ.get("NUMBAOPS_BENCH_SHRINK", "1"))

# asv forks each benchmark from a process that has imported the suite, so this is paid only once.
if importlib.util.find_spec("numbaops"):
    importlib.import_module("numbaops")


def function_of(library: str, name: str) -> Callable[..., Any]:
    """The function `name` of the module `library`. Without it, asv skips the benchmark."""
    # A module that exists but can't be imported is a failure, not a skip.
    if not (importlib.util.find_spec(library) and hasattr(importlib.import_module(library), name)):
        raise NotImplementedError(f"there is no {library}.{name}")
    return getattr(sys.modules[library], name)


def scaled(length: int) -> int:
    """`length`, or a fraction of it if the data is to be shrunk."""
    return max(length // _SHRINK, 1)


def readings(shape: tuple[int, ...], dtype: Any = np.float32, gaps: float = 0.1) -> np.ndarray:
    """Seeded values around 285, like temperatures in kelvin, with a share `gaps` of NaNs."""
    rng = np.random.default_rng(0)
    values = 285 + 8 * rng.standard_normal(shape, np.float32)
    values[rng.random(shape, np.float32) < gaps] = np.nan
    return values.astype(dtype, copy=False)


class _Timed:
    """Times the call that `setup` passes to `ready`. asv would run a class with a public name."""

    # One call of NumPy's takes up to seconds, so a few samples must do.
    repeat, rounds = (2, 10, 3.0), 1

    def ready(self, library: str, call: Callable[[], Any]) -> None:
        self.call = call
        if library == "numbaops":
            call()

    def time_call(self, *params: Any) -> None:
        self.call()
