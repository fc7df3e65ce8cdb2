"""The Python side of the thread pool: its size, and launching a kernel on it."""

import contextlib
import ctypes
import functools
import math
import operator
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from numbaops._core import plans
from numbaops._cpu.compile import background, jit, typesystem
from numbaops._cpu.threads import cores, workers

MAX_THREADS = 1024
# Waking a thread costs about as much as summing this many elements. A job is quickest when its
# number of threads is the square root of its elements divided by this.
_ELEMENTS_PER_WAKE = 1 << 12
_METH_FASTCALL = 0x80

_Value = TypeVar("_Value")


def _default_threads() -> int:
    chosen = os.environ.get("NUMBAOPS_NUM_THREADS", "").strip()
    if chosen:
        if not chosen.isdecimal() or int(chosen) < 1:
            raise ValueError(f"NUMBAOPS_NUM_THREADS must be a positive integer, not {chosen!r}")
        return min(int(chosen), MAX_THREADS)
    # OpenMP takes a list, one count per level of nesting, and ignores what it can't parse.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(outermost) if outermost.isdecimal() else 0
    return min(cores.affordable(), limit or MAX_THREADS, MAX_THREADS)


def immortal(value: _Value) -> _Value:
    """Keep `value` past the interpreter's shutdown, when native code may still read it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


_memory = immortal(
    np.zeros((workers.FIRST_THREAD + MAX_THREADS * workers.ROW_BYTES) // 8, np.int64)
)
_THREADS, _CORES = workers.THREADS // 8, workers.CORES // 8
_WORKER_ENTRY = workers.WORKER_ENTRY // 8
_memory[_THREADS], _memory[_CORES] = _default_threads(), cores.allowed()
_width = int(min(_memory[_THREADS], _memory[_CORES]))


def python_api(name: str, result: type | None, *arguments: type) -> Callable[..., Any]:
    """A function of CPython's C API, without retyping the one that `ctypes.pythonapi` shares."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


# A thread-local flag that native code can read.
_alone_key = _memory[workers.ALONE_KEY // 8] = python_api("PyThread_tss_alloc", ctypes.c_void_p)()
python_api("PyThread_tss_create", ctypes.c_int, ctypes.c_void_p)(_alone_key)
_set_thread_local = python_api("PyThread_tss_set", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)

# A forked child has none of the workers: it keeps the settings, and starts its own.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _memory[_WORKER_ENTRY + 1 :].fill(0))


def get_num_threads() -> int:
    """Return how many threads a CPU kernel may use, the caller's included.

    Example:
        >>> nbo.get_num_threads() >= 1
        True
    """
    return int(_memory[_THREADS])


def set_num_threads(n: int) -> None:
    """Let CPU kernels use `n` threads, the caller's included, throughout the process.

    Results are the same, bit for bit, for every `n`.

    Args:
        n: From 1 to 1024. No more run at once than the process now has cores for.

    Example:
        >>> nbo.set_num_threads(3)
        >>> nbo.get_num_threads()
        3
    """
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, not {n}")
    global _width
    _memory[_THREADS], _memory[_CORES] = n, cores.allowed()
    before, _width = _width, int(min(_memory[_THREADS], _memory[_CORES]))
    if _width != before:
        # Old plans would give the same bits, but their chunks suit another number of threads.
        plans.forget()


def width() -> int:
    """How many threads can work on a job at once."""
    return _width


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Run this thread's kernels on this thread only, for callers with threads of their own."""
    _set_thread_local(_alone_key, 1)
    try:
        yield
    finally:
        _set_thread_local(_alone_key, 0)


def launcher() -> Callable[..., int]:
    """The built-in `launch(words, *arrays) -> flags`, where `words` starts with a `header`.

    It takes arrays of any type and layout in about 50 ns; Numba's dispatcher would compile again
    for each, and take ten times as long.
    """
    if background.orphans:
        background.adopt_orphans()
    return _launcher()


@functools.cache
def _launcher() -> Callable[..., int]:
    _memory[_WORKER_ENTRY] = jit.address(workers.worker, typesystem.words(1))
    entry = jit.address(workers.launcher, typesystem.words(3))
    name = immortal(ctypes.create_string_buffer(b"launch"))
    method = immortal((ctypes.c_void_p * 4)(ctypes.addressof(name), entry, _METH_FASTCALL, None))
    pointer, value = ctypes.c_void_p, ctypes.py_object
    return python_api("PyCFunction_NewEx", value, pointer, value, pointer)(method, _memory, None)


def header(
    chunks: int, size: int, build: Callable[..., object], *recipe: Hashable, cost: int = 1
) -> list[int]:
    """The first words of a job for the kernel `build(*recipe)`.

    It has `size` elements, each of which takes `cost` times as long as one of a sum.
    """
    kernel = jit.address(build, typesystem.words(4), *recipe)
    wakes = size // _ELEMENTS_PER_WAKE
    return [kernel, chunks, math.isqrt(wakes * cost) if wakes >= 4 else 1]
