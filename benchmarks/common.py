"""What the benchmarks share. They run against every commit, so they assume no function exists."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

LIBRARIES = ["numbaops", "numpy"]


def function_of(library: str, name: str) -> Callable[..., Any]:
    """The function `name` of the module `library`. Without it, asv skips the benchmark."""
    try:
        return getattr(importlib.import_module(library), name)
    except (ImportError, AttributeError) as missing:
        raise NotImplementedError(f"there is no {library}.{name}") from missing


def readings(shape: tuple[int, ...], dtype: Any = np.float32, gaps: float = 0.1) -> np.ndarray:
    """Seeded values around 285, like temperatures in kelvin, with a share `gaps` of NaNs."""
    rng = np.random.default_rng(0)
    values = 285 + 8 * rng.standard_normal(shape, np.float32)
    values[rng.random(shape, np.float32) < gaps] = np.nan
    return values.astype(dtype, copy=False)
