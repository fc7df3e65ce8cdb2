"""A model of a GPU's work, which needs no GPU: a call's launches, waits and memory traffic.

    python -m benchmarks.gpu_model [WORD ...]

The real host code makes each call, and `lockstep` runs every thread of every kernel that it
launches. Traffic is the bytes of all loads and stores of global memory, over those of the call's
first array. Each load counts, so an array that is read twice counts twice, and an atomic addition
counts as a load and a store. Neighbouring threads of a warp that name one address count once.
A wait is a copy to or from the host.

The model gives no time. It leaves out caches, the rest of each 32-byte sector that a scattered
access moves, shared memory, arithmetic, idle cores and allocation.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import lockstep
from .common import function_of, readings, scaled
from .lockstep import memory

# The elements of each array. From here on, traffic per element falls only a little.
SIZE = 1 << 22


class Work(NamedTuple):
    """What one call costs."""

    launches: int
    waits: int
    traffic: float


def _line(dtype: str = "f4") -> np.ndarray:
    return readings((scaled(SIZE),), dtype, gaps=0)


def _table() -> np.ndarray:
    return readings((365, scaled(SIZE) // 365))


def _ids(distinct: int, size: int = 0) -> np.ndarray:
    return np.random.default_rng(1).integers(distinct, size=size or scaled(SIZE), dtype=np.int32)


# Each gives the arguments of the function that its name starts with. Values are float32, and labels
# int32, unless the name says otherwise.
TASKS: dict[str, Callable[[], tuple[Any, ...]]] = {
    "nansum, whole": lambda: (_line(),),
    "reduce_by, sums by 1,000 labels": lambda: (_line(), _ids(1000), "sum"),
    "reduce_by, float64 sums by 1,000 labels": lambda: (_line("f8"), _ids(1000), "sum"),
    "reduce_by, sums by 100,000 labels": lambda: (_line(), _ids(100_000), "sum"),
    "reduce_by, nanmean of 365 rows by 12": lambda: (_table(), _ids(12, 365), "nanmean", 0),
    "move_median, by 7 down 365 rows": lambda: (_table(), 7, 1, 0),
    "move_rank, by 7": lambda: (_line(), 7),
    "median, whole": lambda: (_line(),),
    "median, float64, whole": lambda: (_line("f8"),),
    "quantile, three of the whole": lambda: (_line(), (0.25, 0.5, 0.75)),
    "histogram, 256 bins in a range": lambda: (_line(), 256, (253, 317)),
    "histogram, 256 bins": lambda: (_line(), 256),
    "unique, of 1,000 int32": lambda: (_ids(1000),),
    "sort, whole": lambda: (_line(),),
}


def prepared(task: str) -> Callable[[], tuple[Work, Any]]:
    """A function that makes the task's call on the simulated GPU, and gives its work and result."""
    function = function_of("numbaops", task.partition(",")[0])
    lockstep.install()
    to_device, given = function_of("numbaops", "to_device"), TASKS[task]()
    arguments = [to_device(x) if isinstance(x, np.ndarray) else x for x in given]

    def measure() -> tuple[Work, Any]:
        counts = memory.counts
        counts.clear()
        result = function(*arguments)
        return Work(counts["launches"], counts["waits"], counts["bytes"] / given[0].nbytes), result

    return measure


class Model:
    """The model's three numbers for each task."""

    params = (list(TASKS), Work._fields)
    param_names = "task", "count"
    unit = "count, or multiple of the input"

    def setup_cache(self) -> dict[str, tuple[float, ...]]:
        """asv runs this once, in a process of its own. Only `setup` can skip a commit."""
        try:
            function_of("numbaops", "to_device")
            function_of("numbaops._cuda.device", "__name__")
        except NotImplementedError:
            return {}
        return {task: tuple(prepared(task)()[0]) for task in TASKS}

    def setup(self, found: dict[str, tuple[float, ...]], task: str, count: str) -> None:
        if not found:
            raise NotImplementedError("there is no numbaops._cuda.device")

    def track_work(self, found: dict[str, tuple[float, ...]], task: str, count: str) -> float:
        return getattr(Work(*found[task]), count)


def main(*words: str) -> None:
    """Print a Markdown table of the tasks whose names hold one of the words, or of all."""
    print("| Call | Launches | Waits | Traffic |\n|---|--:|--:|--:|")
    for task in TASKS:
        if not words or any(word in task for word in words):
            (launches, waits, traffic), _ = prepared(task)()
            print(f"| {task} | {launches} | {waits} | {traffic:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
