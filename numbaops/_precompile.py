"""Filling the kernel cache ahead of time, by making each function's common calls.

The calls follow from the signatures. A new function needs a line here only if it requires something
other than arrays of one shape, under a name that `_REQUIRED` lacks.
"""

import contextlib
import inspect
import itertools
import math
import multiprocessing
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Any

import numpy as np

import numbaops as nbo
from numbaops._calls.routes import rules
from numbaops._cpu.compile import background

DTYPES = tuple(map(np.dtype, ("float64", "float32", "int64", "uint16", "uint8", "bool")))

# A line for each size at which some function changes its method.
_LENGTHS = 100, 1000, 5000, 40_000, 1 << 20
# Short and long slices, few and many, which lie either way in memory.
_TABLES = (10, 10), (50, 20), (100, 100), (1000, 1200), (4, 300_000), (20_000, 50), (100_000, 10)
_TRIPLES = (1000, 3), (100_000, 3)
_STACKS = ((25, 200, 200),)
# A matrix has a result for each pair of rows, so taller samples would exhaust the memory.
_MATRIX_ROWS = 1000
# Too wide a range for a direct table of keys, and still one that `bincount` can allocate.
_FAR = 1 << 23
# The methods are those of several threads, whatever the machine that compiles them has.
_THREADS = 4
# On Windows a process pool can have no more.
_MAX_WORKERS = 61

# The values to try for a required parameter, given the first array.
_REQUIRED: dict[str, Callable[[np.ndarray], Sequence[Any]]] = {
    "alpha": lambda a: [0.1],
    "bins": lambda a: [np.sort(a.ravel()[:10]), np.sort(a.ravel()[:100_000])],
    "fill_value": lambda a: [1],
    "func": lambda a: ["sum", "mean", "nansum", "nanmean", "cumsum"],
    "kth": lambda a: [1, range(10)],
    "labels": lambda a: [*_labels(a)],
    "q": lambda a: [0.25, [0.25, 0.75], np.linspace(0, 1, 21)],
    "test_elements": lambda a: [a.ravel()[:10], a.ravel()[:1000], a],
    "window": lambda a: [3, 100, 500, 3000, 10_000, 100_000, 250_000],
}


def _labels(a: np.ndarray) -> Iterator[np.ndarray]:
    """Labels for the first and the last axis, of each kind that has its own method."""
    for length in {a.shape[0], a.shape[-1]}:
        places = np.arange(length)
        # A few groups: dense and taking turns, dense and in runs, and far apart.
        yield from (places % 12, places * 12 // length, places % 12 * _FAR)
    if a.ndim == 1:
        # Many groups: in a range with gaps, and far apart.
        many = np.random.default_rng(0).integers(a.size // 3, size=a.size)
        yield from (many * 2, many * _FAR)


def functions() -> dict[str, Callable[..., Any]]:
    """The public functions that are made of ops, by name."""
    public = {name: getattr(nbo, name) for name in dir(nbo)}
    return {
        name: function
        for name, function in public.items()
        if inspect.isfunction(function) and function.__module__.startswith("numbaops._ops.")
    }


def run(jobs: Sequence[tuple[str, np.dtype]]) -> Iterator[tuple[str, bool]]:
    """Compile functions for dtypes, on all cores. Yields each job's name and result as it ends."""
    # Numba compiles under a lock, so only processes help.
    workers = ProcessPoolExecutor(
        min(nbo.get_num_threads(), len(jobs), _MAX_WORKERS),
        multiprocessing.get_context("spawn"),
        initializer=_prepare_worker,
    )
    try:
        names = {workers.submit(compile_common_calls, *job): job[0] for job in jobs}
        for ended in as_completed(names):
            yield names[ended], ended.result()
    finally:
        workers.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    background.enabled = False
    nbo.set_num_threads(_THREADS)


def compile_common_calls(name: str, dtype: np.dtype) -> bool:
    """Make a function's common calls on arrays of `dtype`. Return whether it took any."""
    function = functions()[name]
    if name in rules.active:
        # Some routes reach further than the samples do, and the kernels are needed beyond.
        with rules.closed():
            _call_all(function, dtype)
    return _call_all(function, dtype)


def _call_all(function: Callable[..., Any], dtype: np.dtype) -> bool:
    accepted = False
    with nbo.strict(), warnings.catch_warnings(action="ignore"):
        for array in _samples(dtype):
            for call in _calls(function, array):
                # Not every function takes every dtype and shape.
                with contextlib.suppress(TypeError, ValueError, nbo.FallbackError):
                    function(*call.args, **call.kwargs)
                    accepted = True
    return accepted


def _samples(dtype: np.dtype) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for shape in (*zip(_LENGTHS), *_TABLES, *_TRIPLES, *_STACKS):
        numbers = rng.integers(1000, size=shape)
        kinds = [numbers]
        if len(shape) == 1:
            # Beside a small range: sorted, few far apart, many repeats, and distinct.
            far = rng.integers(_FAR, size=shape)
            kinds += [np.sort(numbers), far[numbers % far.size], far[far % (far.size // 2)], far]
        yield from (kind.astype(dtype) for kind in kinds)
        if dtype.kind == "f":
            yield np.where(numbers < 100, math.nan, numbers).astype(dtype)


def _calls(function: Callable[..., Any], array: np.ndarray) -> Iterator[inspect.BoundArguments]:
    if function.__name__.endswith("matrix") and len(array) > _MATRIX_ROWS:
        return
    signature = inspect.signature(function)
    _, *others = (
        name
        for name, x in signature.parameters.items()
        if x.default is x.empty and x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
    )
    values = [_REQUIRED[name](array) if name in _REQUIRED else [array] for name in others]
    options: list[dict[str, Any]] = [{}]
    if array.ndim == 1:
        flags = [name for name in signature.parameters if name.startswith("return_")]
        options += [{flag: True} for flag in flags] + [dict.fromkeys(flags, True)] * bool(flags)
    elif "axis" in signature.parameters:
        options += [{"axis": axis} for axis in range(array.ndim)]
        options += [{"axis": (1, 2)}] * (array.ndim == 3)
    for required, chosen in itertools.product(itertools.product(*values), options):
        call = signature.bind_partial(array)
        call.arguments.update(zip(others, required, strict=True), **chosen)
        yield call
