"""Time the scripts in `benchmarks/scripts` as whole processes, with and without the accelerator.

    python -m benchmarks.programs [SCRIPT ...]

Each script reads its input from one `.npz` file and writes its answers to another. The command
checks that the answers agree, and prints a Markdown table. It needs xarray and scikit-learn.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .common import readings, scaled

Arrays = dict[str, np.ndarray]

_REPEATS = 2
# NumPy's float32 statistics have errors well within this fraction of the largest answer.
_TOLERANCE = 2e-3


def _scenes(rng: np.random.Generator) -> Arrays:
    shape = 36, 800, scaled(800)
    red = rng.integers(300, 1500, shape, np.int16)
    red[rng.random(shape, np.float32) < 0.3] = 6000
    return {"red": red, "infrared": rng.integers(2000, 5000, shape, np.int16)}


def _web_log(rng: np.random.Generator) -> Arrays:
    size = scaled(6_000_000)
    users, pages = rng.integers(2**60, size=size // 15), rng.integers(2**60, size=20_000)
    return {
        "users": users[(users.size * rng.random(size) ** 2).astype(int)],
        "pages": pages[rng.zipf(1.2, size) % pages.size],
        "seconds": np.sort(rng.integers(86_400, size=size)),
        "latency": rng.lognormal(4, 1, size),
    }


def _daily_maps(rng: np.random.Generator) -> Arrays:
    return {"kelvin": readings((1461, 60, scaled(100)), gaps=0.05)}


def _table_with_gaps(rng: np.random.Generator) -> Arrays:
    X = rng.lognormal(size=(scaled(400_000), 24))
    y = np.log(X) @ rng.standard_normal(24) + rng.logistic(size=len(X)) > 0
    X[rng.random(X.shape) < 0.05] = np.nan
    return {"X": X, "y": y}


# The name of each script, with its description and the function that makes its input.
_PROGRAMS: dict[str, tuple[str, Callable[[np.random.Generator], Arrays]]] = {
    "vegetation": ("NumPy at the top level: a composite of 36 satellite scenes", _scenes),
    "sessions": ("NumPy in functions: sessions in a log of 6 million requests", _web_log),
    "anomalies": ("xarray: anomalies and trends in four years of daily maps", _daily_maps),
    "classifier": ("scikit-learn: impute, scale and fit 400,000 rows", _table_with_gaps),
}


class _Run(NamedTuple):
    seconds: float
    answers: Arrays


def _run(name: str, folder: Path, cache: str | None = None, background: bool = True) -> _Run:
    """Run a script once: under the accelerator if the name of a `cache` folder is given."""
    launcher, settings = [sys.executable], {}
    if cache:
        launcher += ["-m", "numbaops.accel"]
        settings["NUMBAOPS_CACHE_DIR"] = str(folder / cache)
        settings["NUMBAOPS_BACKGROUND_COMPILE"] = str(int(background))
    script, output = Path(__file__).parent / "scripts" / f"{name}.py", folder / "answers.npz"
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(
        [*launcher, script, folder / "input.npz", output], env=os.environ | settings, check=True
    )
    seconds = time.perf_counter() - start
    if cache:
        _wait_for_compiler(folder / cache)
    with np.load(output) as answers:
        return _Run(seconds, dict(answers))


def _wait_for_compiler(cache: Path) -> None:
    """The background compiler may outlive a script, and would slow the next one down."""
    from numbaops._cpu.compile import spawning

    while cache.exists():
        with spawning.vacancy(cache) as lock_file:
            if lock_file:
                return
        time.sleep(0.05)


def check(plain: Arrays, accelerated: list[Arrays]) -> None:
    """Raise unless the accelerated runs equal each other, and the plain run but for rounding."""
    for name, expected in plain.items():
        first, *others = (answers[name] for answers in accelerated)
        is_float = expected.dtype.kind == "f"
        allowed = _TOLERANCE * np.nanmax(np.abs(expected)) if is_float else 0
        np.testing.assert_allclose(first, expected, 0, allowed, err_msg=name, strict=True)
        for other in others:
            np.testing.assert_array_equal(other, first, err_msg=name)


def _measure(name: str) -> list[float]:
    """The best times of plain runs, of first runs and of runs with a full cache."""
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        arrays = _PROGRAMS[name][1](np.random.default_rng(0))
        np.savez(folder / "input.npz", **arrays)
        # This fills a cache, and also brings the libraries and the input into memory.
        _run(name, folder, "full", background=False)
        rounds = [
            [_run(name, folder, cache) for cache in (None, f"empty-{k}", "full")]
            for k in range(_REPEATS)
        ]
    check(rounds[0][0].answers, [run.answers for runs in rounds for run in runs[1:]])
    return [min(run.seconds for run in runs) for runs in zip(*rounds, strict=True)]


def main() -> None:
    """Print a row for each script that is named on the command line, or for all of them."""
    names = sys.argv[1:] or [*_PROGRAMS]
    if not _PROGRAMS.keys() >= set(names):
        sys.exit(f"the scripts are {', '.join(_PROGRAMS)}")
    print("| Script | Plain (s) | First run (s) | Warm (s) | First run's gain | Warm gain |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        plain, first, warm = _measure(name)
        times = f"{plain:.2f} | {first:.2f} | {warm:.2f}"
        gains = f"{plain / first:.1f}x | {plain / warm:.1f}x"
        print(f"| {_PROGRAMS[name][0]} | {times} | {gains} |", flush=True)


if __name__ == "__main__":
    main()
