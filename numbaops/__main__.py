"""`python -m numbaops`: what is installed, and a short race against NumPy; or `compile`."""

import argparse
import functools
import math
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np

import numbaops as nbo
from numbaops import _precompile
from numbaops._calls.devices import cuda_status
from numbaops._core import cache
from numbaops._cpu.compile import background

_SECONDS_PER_CONTENDER = 0.15
_BAR_WIDTH = 30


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


def report() -> int:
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


def precompile(names: Sequence[str], kinds: Sequence[np.dtype]) -> int:
    """Fill the cache behind a progress bar, and return 1 if that can't be done."""
    folder = cache.directory()
    try:
        # Elsewhere a cache that can't be written is no error, but here all would be in vain.
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        print(f"can't write to the kernel cache in {folder}: {error}", file=sys.stderr)
        return 1
    jobs = [(name, dtype) for dtype in kinds for name in names or _precompile.functions()]
    start, compiled = time.perf_counter(), set()
    _show_progress(0, len(jobs))
    for done, (name, accepted) in enumerate(_precompile.run(jobs), 1):
        compiled |= {name} if accepted else set()
        _show_progress(done, len(jobs))
    count = f"{len(compiled)} function{'s' * (len(compiled) != 1)}"
    print(f"{count} compiled in {time.perf_counter() - start:.0f} s, into {folder}")
    if refused := [name for name in names if name not in compiled]:
        print(f"{', '.join(refused)}: no kernel for {', '.join(map(str, kinds))}", file=sys.stderr)
    return int(bool(refused) or not compiled)


def _show_progress(done: int, total: int) -> None:
    before, filled = (_BAR_WIDTH * count // total for count in (done - 1, done))
    # A log gets a line only when the bar has grown.
    if sys.stderr.isatty() or filled > before:
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(f"[{'#' * filled:{_BAR_WIDTH}}] {done}/{total}", end=end, file=sys.stderr, flush=True)


def _function(name: str) -> str:
    if name not in _precompile.functions():
        raise argparse.ArgumentTypeError(f"numbaops has no function {name!r} with kernels")
    return name


def _dtype(name: str) -> np.dtype:
    import ml_dtypes  # noqa: F401 (it gives bfloat16 its name)

    try:
        return np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        raise argparse.ArgumentTypeError(f"{name!r} is no dtype") from None


def main(arguments: Sequence[str] = ()) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(
        "python -m numbaops", description="Show what is installed, and race against NumPy."
    )
    command = parser.add_subparsers(dest="command").add_parser(
        "compile", help="fill the kernel cache ahead of time"
    )
    command.add_argument("names", nargs="*", type=_function, metavar="NAME", help="default: all")
    command.add_argument(
        "--dtype",
        nargs="+",
        action="extend",
        type=_dtype,
        help=f"default: {' '.join(map(str, _precompile.DTYPES))}",
    )
    options = parser.parse_args(arguments)
    # Both commands need the optimised kernels.
    background.enabled = False
    if not options.command:
        return report()
    return precompile(options.names, options.dtype or _precompile.DTYPES)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
