"""Kernels over pointers, and how their work is split between threads."""

import functools
import importlib
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Any

import numpy as np

from numbaops._core import recipe_names
from numbaops._cpu.compile import jit, pointer_intrinsics
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES, data_of, load
from numbaops._cpu.compile.typesystem import INT64, UINT64
from numbaops._cpu.threads import pool, workers

# Points to the elements of a contiguous array. An empty array gives null, which means "not wanted".
Pointer = Annotated[Any, "pointer"]
# A uint64. Numba compares or unifies one with a signed integer as floats, so never mix the two.
Key = Annotated[Any, "uint64"]
# The cast that makes an index of a key, or widens a narrow one.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# Chunk i runs from bounds[i] to bounds[i + 1].
Bounds = Sequence[int]

# What a kernel is given for an array that isn't wanted.
NO_KEYS = np.empty(0, np.uint64)
NO_INDICES = np.empty(0, np.int64)

# The fewest elements that repay waking a thread.
_MIN_CHUNK = 1 << 14
# More chunks than threads even out a slow core, but one thread must combine their results.
_CHUNKS_PER_THREAD, _MOST_EXTRA_CHUNKS = 4, 64
# The scratch of all threads together may take this many times the input's bytes, and any job may
# have this much. More would put more threads to work on a few long slices.
_SCRATCH_PER_INPUT_BYTE, _LEAST_SCRATCH_BUDGET = 4, 64 << 20
# So many lists of bounds are kept. With many threads, making one takes as long as a small job.
_KEPT_BOUNDS = 128
# In a job's words, this stands in place of the first bound if only the last one follows.
_EVEN = 1 << 62

_dtype_of = operator.attrgetter("dtype")


def scratch_budget(input_bytes: int) -> int:
    """How many bytes of scratch all threads together may take for an input of this size."""
    return max(_SCRATCH_PER_INPUT_BYTE * input_bytes, _LEAST_SCRATCH_BUDGET)


def affordable_threads(scratch_bytes: int, input_bytes: int) -> int:
    """How many threads may each have `scratch_bytes`. Two always may, if the pool has two."""
    return min(pool.width(), max(scratch_budget(input_bytes) // scratch_bytes, 2))


class _Even(list[int]):
    """Even bounds, which a kernel works out from the last one. Callers share these lists."""


@functools.lru_cache(_KEPT_BOUNDS)
def _even(size: int, chunks: int) -> _Even:
    return _Even([size * chunk // chunks for chunk in range(chunks + 1)])


def split(size: int, most: int | None = None, weight: int = 1) -> list[int]:
    """The bounds of at most `most` even chunks of `size` items. An item costs `weight` elements."""
    if size * weight < 2 * _MIN_CHUNK:
        return [0, size]
    if not most:
        threads = pool.width()
        most = min(_CHUNKS_PER_THREAD * threads, threads + max(threads, _MOST_EXTRA_CHUNKS))
    return _even(size, min(most, size, size * weight // _MIN_CHUNK))


class Kernel(recipe_names.Closure):
    """Decorates `function(chunk, start, stop, *pointers, *scalars) -> flags`.

    Calling it with `(bounds, *arrays, *scalars)` runs each chunk on the pool, and returns the flags
    or-ed together. Scalars aren't negative. It is compiled once for each set of array dtypes.
    """

    def __init__(self, function: Callable[..., int], *recipe: Hashable) -> None:
        super().__init__(function, recipe)
        operands = list(function.__annotations__.values())[3:-1]
        self._arrays = operands.count(Pointer)
        self.scalars = tuple(UINT64 if kind == Key else INT64 for kind in operands[self._arrays :])
        self._entries: dict[tuple[object, ...], int] = {}

    def __reduce__(self) -> tuple[Callable[..., "Kernel"], tuple[object, ...]]:
        """A kernel that a factory made is pickled as a call of that factory with its recipe."""
        name, is_product, _ = self.function.__qualname__.partition(".")
        return _unpickled, (self.function.__module__, name, self.recipe if is_product else None)

    def __call__(self, bounds: Bounds, *operands: Any) -> int:
        arrays = operands[: self._arrays]
        return pool.launcher()(self.job(bounds, arrays, operands[self._arrays :]), *arrays)

    def planned(self, bounds: Bounds, kinds: str, *scalars: int) -> Callable[..., int]:
        """This kernel as a function of its arrays alone, whose dtypes `kinds` lists.

        It checks nothing and runs no Python, so it suits the small steps between large jobs.
        """
        arrays = [np.empty(0, kind) for kind in kinds.split()]
        return functools.partial(pool.launcher(), self.job(bounds, arrays, scalars))

    def job(
        self, bounds: Bounds, arrays: Sequence[np.ndarray], scalars: Sequence[int]
    ) -> np.ndarray:
        """The words with which the pool's launcher runs this kernel on arrays of these dtypes."""
        entry = self._entries.get(key := (jit.drafting, *map(_dtype_of, arrays)))
        if entry is None:
            entry = self._entries[key] = pool.header(1, 0, _entry, self, key[1:])[0]
        chunks = len(bounds) - 1
        useful_threads = chunks if chunks > 1 else 1 + (bounds[-1] >= _MIN_CHUNK)
        listed = (_EVEN, bounds[-1]) if type(bounds) is _Even else bounds
        return np.array((entry, chunks, useful_threads, *scalars, *listed), np.uint64)


def _unpickled(module: str, name: str, recipe: tuple[Hashable, ...] | None) -> Kernel:
    found = getattr(importlib.import_module(module), name)
    return found if recipe is None else found(*recipe)


def _entry(kernel: Kernel, kinds: tuple[np.dtype, ...]) -> Callable[..., int]:
    unpack = pointer_intrinsics.unpack_operands(kinds, kernel.scalars, workers.HEADER_WORDS)
    first_bound = workers.HEADER_WORDS + len(kernel.scalars)
    function = jit.helper(kernel.function)

    def entry(arguments: int, chunk: int, flags: int, room: int) -> int:
        words = data_of(load(arguments))
        bounds = words + first_bound * WORD_BYTES
        if load(bounds) == _EVEN:
            size, chunks = load(bounds + WORD_BYTES), load(words + workers.CHUNKS)
            start, stop = size * chunk // chunks, size * (chunk + 1) // chunks
        else:
            start, stop = load(bounds + chunk * WORD_BYTES), load(bounds + (chunk + 1) * WORD_BYTES)
        return function(chunk, start, stop, *unpack(arguments))

    return entry


@jit.helper
def given(pointer: Pointer) -> bool:
    """Whether `pointer` isn't null."""
    return pointer_intrinsics.address_of(pointer) != 0


def aligned_lines(count: int) -> np.ndarray:
    """`count` cache lines of zeroed keys."""
    room = np.empty((count + 1) * pointer_intrinsics.LINE_KEYS, np.uint64)
    start = _clear(split(room.size), room)
    return room[start : start + count * pointer_intrinsics.LINE_KEYS]


@Kernel
def _clear(chunk: int, start: int, stop: int, room: Pointer) -> int:
    """Return where the first whole cache line starts."""
    for i in range(start, stop):
        room[i] = 0
    return -pointer_intrinsics.address_of(room) % CACHE_LINE // WORD_BYTES


def narrowest_index(size: int) -> np.dtype:
    """int32 if it can count to `size`, which halves the cache that scratch arrays take."""
    return np.dtype(np.int32 if size < 1 << 31 else np.int64)


def indices(size: int, wanted: bool) -> np.ndarray:
    """An array for `size` positions or counts, if they are wanted."""
    return np.empty(size, np.int64) if wanted else NO_INDICES


def widened(rows: np.ndarray, length: int) -> np.ndarray:
    """A copy of `rows` in longer rows, whose ends are uninitialised."""
    wider = np.empty((*rows.shape[:-1], length), rows.dtype)
    if rows.size:
        wider[..., : rows.shape[-1]] = rows
    return wider


def running_total(counts: np.ndarray) -> np.ndarray:
    """Zero, then the sum of the first count, of the first two, and so on to all of them."""
    totals = np.zeros(counts.size + 1, np.int64)
    np.add.accumulate(counts, out=totals[1:])
    return totals
