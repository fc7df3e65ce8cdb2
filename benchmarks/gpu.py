"""GPU benchmarks. `python -m benchmarks.gpu` also times torch, CuPy and a device-to-device copy."""

import functools
import importlib
import importlib.util
import math
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .common import function_of

# Elements in the largest arrays: twenty times an H100's cache.
SIZE = 1 << 28
# Calls that are queued between two waits for the device.
CALLS = 20
_ROUNDS = 5


class Case(NamedTuple):
    """A call on NumPy's terms. In `shape`, -1 takes up `share` of the elements."""

    function: str
    dtype: str = "f4"
    shape: tuple[int, ...] = (-1,)
    options: tuple[tuple[str, Any], ...] = ()
    share: float = 1
    # Of integers.
    distinct: int = 0
    # Of floats: every so many is NaN.
    gaps_apart: int = 0
    # Whether the array is also the second argument.
    twice: bool = False


_DOWN, _ALONG = (("axis", 0),), (("axis", 1),)
_SUM, _WEEKLY = (("func", "sum"),), (("window", 7), *_DOWN)
_INVERSE = (("return_inverse", True), ("return_counts", True))

CASES = {
    "nansum": Case("nansum"),
    "nansum-f16": Case("nansum", "f2"),
    "nansum-f64": Case("nansum", "f8", share=1 / 2),
    "nansum-rows": Case("nansum", shape=(-1, 1 << 14), options=_ALONG),
    "nansum-odd-rows": Case("nansum", shape=(-1, 10_001), options=_ALONG),
    "nansum-columns": Case("nansum", shape=(-1, 1 << 14), options=_DOWN),
    "nansum-rows-of-4": Case("nansum", shape=(-1, 4), options=_ALONG),
    "nansum-4-columns": Case("nansum", shape=(-1, 4), options=_DOWN),
    "nansum-tiny": Case("nansum", share=1 / (1 << 18)),
    "nansum-4MB": Case("nansum", share=1 / 256),
    "nansum-64MB": Case("nansum", share=1 / 16),
    "nanstd-64MB": Case("nanstd", shape=(-1, 1 << 12), options=_DOWN, share=1 / 16),
    "nansum-odd-columns": Case("nansum", shape=(-1, 10_001), options=_DOWN),
    "nanmean": Case("nanmean"),
    "var": Case("var"),
    "max": Case("max"),
    "argmax": Case("argmax"),
    "cumsum": Case("cumsum"),
    "signbit": Case("signbit"),
    "unique-few": Case("unique", "i8", share=1 / 8, distinct=1000),
    "unique-many": Case("unique", "i8", share=1 / 8, distinct=1 << 62),
    "unique-floats": Case("unique", share=1 / 8),
    "unique-inverse": Case("unique", "i4", options=_INVERSE, share=1 / 8, distinct=1 << 20),
    "nanmedian-stack": Case("nanmedian", shape=(25, -1), options=_DOWN, share=1 / 4, gaps_apart=11),
    "nanmedian-cube": Case("nanmedian", shape=(365, -1), options=_DOWN, share=1 / 4, gaps_apart=11),
    "median": Case("median", share=1 / 8),
    "sort-rows": Case("sort", shape=(-1, 1000), share=1 / 8),
    "argsort-rows": Case("argsort", shape=(-1, 1000), share=1 / 8),
    "sort": Case("sort", share=1 / 8),
    "argsort": Case("argsort", share=1 / 8),
    "unique-rows": Case("unique", "i4", (-1, 50), _DOWN, share=1 / 4096, distinct=2),
    "bincount": Case("bincount", "i8", share=1 / 8, distinct=1000),
    "histogram": Case("histogram", options=(("bins", 256), ("range", (-4, 4))), share=1 / 4),
    "reduce_by": Case("reduce_by", "i4", options=_SUM, share=1 / 8, distinct=1000, twice=True),
    "index_in": Case("index_in", "i4", share=1 / 32, distinct=1 << 20, twice=True),
    "nancorr": Case("nancorr", shape=(365, -1), options=_DOWN, share=1 / 4, twice=True),
    "nanmad": Case("nanmad", shape=(25, -1), options=_DOWN, share=1 / 4, gaps_apart=11),
    "move_mean": Case("move_mean", shape=(365, -1), options=_WEEKLY, share=1 / 4, gaps_apart=11),
    "move_median": Case("move_median", shape=(365, -1), options=_WEEKLY, share=1 / 32),
    "ffill": Case("ffill", shape=(365, -1), options=_DOWN, share=1 / 4, gaps_apart=11),
}


@functools.lru_cache(maxsize=1)
def _normal(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(size, np.float32)


def _sample(case: Case, size: int) -> np.ndarray:
    row = -math.prod(case.shape)
    count = max(int(size * case.share) // row, 1) * row
    if case.distinct:
        ids = np.random.default_rng(0).integers(case.distinct, size=count, dtype=case.dtype)
        return ids.reshape(case.shape)
    values = _normal(size)[:count].astype(case.dtype, copy=bool(case.gaps_apart))
    if case.gaps_apart:
        values[:: case.gaps_apart] = np.nan
    return values.reshape(case.shape)


def _call(library: str, case: Case, array: Any) -> Callable[[], Any]:
    options = dict(case.options)
    if library == "torch" and case.function == "cumsum":
        options["dim"] = 0
    if library == "torch" and case.function == "histogram":
        return functools.partial(array.histc, options["bins"], *options["range"])
    if library == "torch" and case.function == "argsort":
        options["stable"] = True
    if library == "torch" and case.function == "unique" and "axis" in options:
        options["dim"] = options.pop("axis")
    arrays = [array] * (1 + case.twice)
    return functools.partial(function_of(library, case.function), *arrays, **options)


def _wait() -> None:
    importlib.import_module("numba.cuda").synchronize()


def _movers() -> dict[str, Callable[[np.ndarray], Any]]:
    """What puts an array on the GPU, for each peer that is installed."""
    movers = {}
    if (
        importlib.util.find_spec("torch")
        and (torch := importlib.import_module("torch")).version.cuda
    ):
        movers["torch"] = lambda x: torch.from_numpy(x).cuda()
    if importlib.util.find_spec("cupy"):
        movers["cupy"] = importlib.import_module("cupy").asarray
    return movers


class Gpu:
    """One call on a Numba device array, and the wait for it."""

    params = (
        *("nansum", "nansum-columns", "var", "cumsum", "signbit", "unique-many"),
        *("nanmedian-stack", "nanmedian-cube", "argsort-rows", "sort"),
        *("nansum-64MB", "reduce_by", "move_mean"),
    )
    param_names = ("case",)

    def setup(self, name: str) -> None:
        """Skip unless this commit has the function, and this machine a GPU."""
        case, to_device = CASES[name], function_of("numbaops", "to_device")
        try:
            to_device(0)
        except (ImportError, RuntimeError) as missing:
            raise NotImplementedError(str(missing)) from missing
        self.call = _call("numbaops", case, to_device(_sample(case, SIZE)))
        self.time_call(name)

    def time_call(self, name: str) -> None:
        """The call."""
        self.call()
        _wait()


def _seconds(call: Callable[[], Any]) -> float:
    """The median time per call, after one that compiles."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        _wait()
        return (time.perf_counter() - start) / count

    timed(1)
    # Some of CuPy's reductions run in a single block, for too long to repeat.
    if (once := timed(1)) > 0.02:
        return once
    return statistics.median(timed(CALLS) for _ in range(_ROUNDS))


def _bytes(*arrays: Any) -> int:
    return sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)


def compare(names: Iterable[str], size: int = SIZE) -> None:
    """Print a row per case. We take the first peer's arrays, and so share its memory pool."""
    numbaops, movers = importlib.import_module("numbaops"), _movers()
    source = numbaops.to_device(_normal(size))
    copying = _seconds(functools.partial(numbaops.empty_like(source).copy_to_device, source))
    bandwidth = 2 * _bytes(source) / copying
    heads = ["numbaops", "GB/s", "of copy", *[x for peer in movers for x in (peer, "ours/its")]]
    _print_row("microseconds", heads)
    _print_row("copy", [f"{copying * 1e6:.0f}", f"{bandwidth / 1e9:.0f}"])
    for name in names:
        case = CASES[name]
        host = _sample(case, size)
        arrays = {peer: move(host) for peer, move in movers.items()}
        own = next(iter(arrays.values())) if arrays else numbaops.to_device(host)
        call = _call("numbaops", case, own)
        ours, results = _seconds(call), call()
        rate = _bytes(host, *(results if isinstance(results, tuple) else [results])) / ours
        cells = [f"{ours * 1e6:.0f}", f"{rate / 1e9:.0f}", f"{rate / bandwidth:.0%}"]
        for peer, array in arrays.items():
            try:
                theirs = _seconds(_call(peer, case, array))
                cells += [f"{theirs * 1e6:.0f}", f"{ours / theirs:.2f}"]
            except NotImplementedError:
                # The peer lacks the function.
                cells += ["", ""]
        _print_row(name, cells)


def _print_row(name: str, cells: list[str]) -> None:
    print(name.ljust(18), *[cell.rjust(9) for cell in cells], flush=True)


if __name__ == "__main__":
    compare(CASES)
