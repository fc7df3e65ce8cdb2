"""A model of how far many cores could speed a call up, which needs only one.

    python -m benchmarks.scaling

The call is split as for 64 threads, and its chunks are run one by one on a CPU clock. Its critical
path is all the time outside the pool, plus each job's span when its chunks are shared as the pool
shares them. The gain is the time on one thread over that path, so work that splitting adds counts
against it. Memory bandwidth and the waking of workers are left out: a real machine gains less.
"""

import contextlib
import ctypes
import functools
import heapq
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from .common import function_of, readings, scaled

Call = Callable[[], Any]
CORES = 64
_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 3)


class Phase(NamedTuple):
    """The seconds outside the pool, and then those of each chunk of the next job, if any."""

    serial: float
    chunks: np.ndarray
    # The threads that the pool would call.
    crew: int


def span(chunks: np.ndarray, crew: int) -> float:
    """When the last chunk ends, if each thread takes its own share first and then helps others."""
    shares = [list(share[::-1]) for share in np.array_split(chunks, crew)] if crew else []
    free = [(0.0, thread) for thread in range(crew)]
    for _ in chunks:
        now, thread = free[0]
        share = next(filter(None, shares[thread:] + shares[:thread]))
        heapq.heapreplace(free, (now + share.pop(), thread))
    return max(free, default=(0.0,))[0]


class _Recorder:
    """Stands in for the pool's launcher."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.room = np.zeros(1 << 16, np.uint8)

    def restart(self) -> None:
        self.phases: list[Phase] = []
        self.resumed = time.thread_time()

    def end_phase(self, chunks: int = 0, fed: int = 0) -> np.ndarray:
        serial, crew = time.thread_time() - self.resumed, min(chunks, max(fed, 1), self.threads)
        self.phases.append(Phase(serial, np.empty(chunks), crew))
        return self.phases[-1].chunks

    def __call__(self, words: np.ndarray, *arrays: np.ndarray) -> int:
        seconds, flags = self.end_phase(*words[1:3].tolist()), 0
        kernel, room = _KERNEL(int(words[0])), (self.room.ctypes.data + 63) & -64
        arguments = (ctypes.c_void_p * (len(arrays) + 1))(id(words), *map(id, arrays))
        for chunk in range(len(seconds)):
            start = time.thread_time()
            flags |= kernel(arguments, chunk, flags, room)
            seconds[chunk] = time.thread_time() - start
        self.resumed = time.thread_time()
        return flags


def _same(value: Any) -> Any:
    return value


@contextlib.contextmanager
def _recording(threads: int) -> Iterator[_Recorder]:
    # Plans hold the launcher.
    forget = function_of("numbaops._core.plans", "forget")
    set_threads = function_of("numbaops", "set_num_threads")
    before, recorder = function_of("numbaops", "get_num_threads")(), _Recorder(threads)
    try:
        with (
            mock.patch("numbaops._cpu.threads.pool.launcher", functools.partial(_same, recorder)),
            mock.patch("numbaops._cpu.threads.cores.allowed", return_value=threads),
        ):
            set_threads(threads)
            forget()
            yield recorder
    finally:
        set_threads(before)
        forget()


def phases(call: Call, threads: int, repeat: int = 4) -> list[Phase]:
    """The phases of `call` when it is split for `threads`. Each time is the least that was seen."""
    runs = []
    with _recording(threads) as recorder:
        for _ in range(repeat):
            recorder.restart()
            result = call()
            recorder.end_phase()
            runs.append(recorder.phases)
            del result
    # A first call may take another course, to make its plan.
    shapes = [[len(phase.chunks) for phase in run] for run in runs]
    alike = [run for run, shape in zip(runs, shapes, strict=True) if shape == shapes[-1]]
    return [
        Phase(min(x.serial for x in same), np.min([x.chunks for x in same], axis=0), same[0].crew)
        for same in zip(*alike, strict=True)
    ]


def seconds(call: Call, cores: int) -> float:
    """The modelled time of `call` on so many cores."""
    return sum(phase.serial + span(phase.chunks, phase.crew) for phase in phases(call, cores))


def _ids(distinct: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.choice(rng.integers(2**62, size=distinct), scaled(5_000_000))


def _cube() -> np.ndarray:
    return readings((365, 180, scaled(360)))


def _line() -> np.ndarray:
    return readings((scaled(8_000_000),), "f8", gaps=0)


# Each gives a function's arguments.
_TASKS: dict[str, Callable[[], tuple[Any, ...]]] = {
    "nanstd, float32 365 x 180 x 360, along time": lambda: (_cube(), 0),
    "cumsum, 4 x 8 million, along rows": lambda: (np.tile(_line(), (4, 1)), 1),
    "cumsum, 1000 x 32,000, down columns": lambda: (readings((scaled(1000), 32_000), "f8"), 0),
    "nanmedian, float32 365 x 180 x 360, whole": lambda: (_cube(),),
    "sort, 8 million float64": lambda: (_line(),),
    "unique, 5 million int64 drawn from 2,000": lambda: (_ids(2000),),
    "unique, 5 million int64 drawn from 200,000": lambda: (_ids(200_000),),
    "isin, 5 million int64 in 100,000": lambda: (ids := _ids(500_000), ids[: scaled(100_000)]),
    "reduce_by, sums of 5 million int64 by 200,000 ids": lambda: (ids := _ids(200_000), ids, "sum"),
    "histogram, 8 million float64": lambda: (_line(), 256),
    "move_mean, 8 million float64, by 500": lambda: (_line(), 500),
}


def _call(task: str) -> Call:
    function, arguments = function_of("numbaops", task.partition(",")[0]), _TASKS[task]()
    return lambda: function(*arguments)


class Model:
    """The modelled time on 64 cores."""

    params = (list(_TASKS),)
    param_names = ("task",)
    unit = "share of one thread's time"

    def setup(self, task: str) -> None:
        function_of("numbaops._cpu.threads.cores", "allowed")
        self.call = _call(task)

    def track_critical_path(self, task: str) -> float:
        return seconds(self.call, CORES) / seconds(self.call, 1)


def main() -> None:
    """Print a Markdown table."""
    print("| Task | One thread (ms) | Model of 16 cores | Model of 64 |\n|---|--:|--:|--:|")
    for task in _TASKS:
        call = _call(task)
        one, some, many = (seconds(call, cores) for cores in (1, 16, CORES))
        print(f"| {task} | {one * 1e3:.0f} | {one / some:.0f}x | {one / many:.0f}x |", flush=True)


if __name__ == "__main__":
    main()
