"""`python -m numbaops`: what is installed, and a short race against NumPy."""

import functools
import math
import platform
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

import numbaops as nbo
from numbaops._calls.devices import cuda_status
from numbaops._cpu.compile import cache

_SECONDS_PER_CONTENDER = 0.15


def _cases() -> Iterator[tuple[str, str, np.ndarray, dict[str, Any]]]:
    rng = np.random.default_rng(0)
    table = rng.standard_normal((3000, 3000), dtype=np.float32)
    yield "sum", "float32 3000 x 3000", table, {}
    yield "signbit", "float32 3000 x 3000", table, {}
    gaps = np.where(rng.random(table.shape, dtype=np.float32) < 0.1, np.float32(np.nan), table)
    for name in ("nansum", "nanstd"):
        yield name, "float32 3000 x 3000, axis 0", gaps, {"axis": 0}
    yield "unique", "2,000,000 ids, 1,000 distinct", rng.integers(0, 1000, 2_000_000), {}


def _best_time(call: Callable[[], Any]) -> float:
    best, deadline = math.inf, time.perf_counter() + _SECONDS_PER_CONTENDER
    while (start := time.perf_counter()) < deadline:
        call()
        best = min(best, time.perf_counter() - start)
    return best


def _agrees(name: str, array: np.ndarray, options: dict[str, Any]) -> bool:
    """Whether we give NumPy's type, and to the last place the values it gives in float64."""
    got, numpy_function = getattr(nbo, name)(array, **options), getattr(np, name)
    if got.dtype != numpy_function(array[:100], **options).dtype:
        return False
    if got.dtype.kind != "f":
        return np.array_equal(got, numpy_function(array, **options))
    want = numpy_function(array.astype(np.float64), **options)
    return got.shape == want.shape and np.allclose(
        got, want, rtol=np.finfo(got.dtype).eps, atol=1e-9
    )


def main() -> int:
    """Print the report, and return 1 if an answer was wrong."""
    print(f"numbaops {nbo.__version__}, Python {platform.python_version()}, ", end="")
    print(f"NumPy {np.__version__}, Numba {numba.__version__}")
    print(f"CPU back end: {nbo.get_num_threads()} threads, kernel cache in {cache.directory()}")
    print(f"CUDA back end: {cuda_status()}")
    print("\nKernels compile on first use, which the times leave out.\n")
    print(f"{'':40}{'NumPy':>10}{'numbaops':>11}{'speed-up':>10}  answer")
    wrong = False
    for name, label, array, options in _cases():
        agrees = _agrees(name, array, options)
        wrong |= not agrees
        calls = (
            functools.partial(getattr(library, name), array, **options) for library in (np, nbo)
        )
        theirs, ours = map(_best_time, calls)
        times = f"{theirs * 1e3:7.2f} ms{ours * 1e3:8.2f} ms{theirs / ours:9.1f}x"
        print(f"{name:9}{label:31}{times}  {'checked' if agrees else 'WRONG'}", flush=True)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
