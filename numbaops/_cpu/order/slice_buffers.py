"""Copying slices into a thread's buffer as keys, and back out. A slice there is a *line*."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._core import layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Axes
from numbaops._core.plans import planner
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES, call_address
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.compile.templates import Completed
from numbaops._cpu.pointers.key_source import BLOCK, Source, read
from numbaops._cpu.pointers.launch import Pointer, affordable_threads, split
from numbaops._cpu.simd.drivers import run_mapper
from numbaops._cpu.simd.steps import FormulaSteps
from numbaops._cpu.simd.vectors import Access

# Short slices are read in groups of about this many elements. More saves calls, but takes cache.
_GROUP_ELEMENTS = 2048
# Slices that share cache lines are read together, as long as this many groups are left.
_FEWEST_GROUPS = 32
# One thread takes a whole slice if it is no longer than this, or if there are enough slices.
_LONGEST_PER_THREAD, _ENOUGH_SLICES = 1 << 17, 32

# Chunks with no more scratch than this may outnumber the threads.
_SMALL_SCRATCH = 1 << 16

# The words of a job's `shape`.
LENGTH, SLICES, _GROUP, _ROOM, _SCRATCH_WORDS, _INTERLEAVED, _INNER, _ITEMSIZE = range(8)


def are_long(length: int, slices: int) -> bool:
    """Whether all threads should work on one slice at a time."""
    return length > _LONGEST_PER_THREAD and slices < _ENOUGH_SLICES


def axes_last(order: Sequence[int], axes: Axes) -> list[int]:
    """The transposition that puts `axes` last, and otherwise follows the memory `order`."""
    return [k for is_last in (False, True) for k in order[::-1] if (k in axes) == is_last]


class SliceJob:
    """The slices of `array` over its last `depth` axes, in C order, shared out among threads.

    `bounds` count elements. Each chunk's scratch has `room` words, followed by the lines of a group
    of slices. Their keys are those of the values as `dtype`, if it is given.
    """

    def __init__(
        self,
        array: np.ndarray,
        depth: int,
        room: int,
        out: tuple[int, int] = (1, 0),
        dtype: np.dtype | None = None,
    ) -> None:
        kept = array.ndim - depth
        length, slices = math.prod(array.shape[kept:]), math.prod(array.shape[:kept])
        gaps = [
            abs(step) for n, step in zip(array.shape[:kept], array.strides, strict=False) if n > 1
        ]
        gap, (inner, itemsize) = gaps[-1] if gaps else CACHE_LINE, out
        interleaved = gap < CACHE_LINE and length > BLOCK
        sharing = CACHE_LINE // max(min(gap, itemsize if inner > 1 else gap), 1)
        group = max(_GROUP_ELEMENTS // length, min(sharing, 16, slices // _FEWEST_GROUPS), 1)
        group = min(group, slices)
        # The padding keeps threads out of each other's cache lines.
        share = room + group * length + 2 * CACHE_LINE // WORD_BYTES
        threads = affordable_threads(share * WORD_BYTES, array.nbytes)
        most = None if share <= _SMALL_SCRATCH else threads
        groups = split(-(-slices // group), most, group * length)
        words = length, slices, group, room, share, interleaved, inner, itemsize
        self.bounds = [min(k * group, slices) * length for k in groups]
        self._source = Source(array, dtype)
        self.arrays = (
            self._source.words,
            np.array(words, np.int64),
            np.empty((len(groups) - 1) * share, np.uint64),
        )


class Slices:
    """The slices of `array` along one axis, or the whole of it, and a `result` with as many.

    The result has the array's layout. In its `memory`, `inner` slices are interleaved. That of a
    broadcast array is in C order, or with `as_copy` has those axes innermost, as NumPy's copy does.
    """

    def __init__(
        self, array: np.ndarray, axis: int | None, dtype: np.dtype, *, as_copy: bool = False
    ) -> None:
        if axis is None:
            self.moved, self._depth, self.length, self.inner = array, array.ndim, array.size, 1
            self.result = self._lines = np.empty(array.size, dtype)
        else:
            gaps = tuple([abs(gap) + 1 for gap in array.strides]) if as_copy else array.strides
            order = layout.memory_order(array.shape, gaps)
            strides = layout.dense_strides(array.shape, dtype.itemsize, order)
            self.result = np.ndarray(array.shape, dtype, strides=strides)
            self.length, self._depth = array.shape[axis], 1
            self.inner = math.prod(array.shape[k] for k in order[: order.index(axis)])
            last = axes_last(order, (axis,))
            self.moved, self._lines = array.transpose(last), self.result.transpose(last)
        self.count = array.size // max(self.length, 1)

    @property
    def memory(self) -> np.ndarray:
        """The bytes of the result."""
        return self.result.ravel("K").view(np.uint8)

    def are_long(self) -> bool:
        """Whether all threads should work on one slice at a time."""
        return are_long(self.length, self.count)

    def one_by_one(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        """Make the result from `function` of each slice, which gives a new array."""
        if self.count == 1:
            self.result = function(self.moved.reshape(-1)).reshape(self.result.shape)
            return
        for index in np.ndindex(self.moved.shape[:-1]):
            self._lines[index] = function(self.moved[index])

    def lines(self, room: int) -> SliceJob:
        """The job for a kernel that needs `room` words of scratch."""
        return SliceJob(self.moved, self._depth, room, (self.inner, self.result.itemsize))

    def writer(self, formula: Formula) -> int:
        """The routine with which `write_group` stores `formula` of each word in the result."""
        return writer(formula, self.result.dtype, dense=self.inner == 1)


@jit.helper
def chunk_scratch(shape: Pointer, scratch: Pointer, chunk: int) -> tuple[Pointer, Pointer]:
    """A chunk's `room` words, and the memory for its group of lines."""
    own = advance(scratch, chunk * shape[_SCRATCH_WORDS])
    return own, advance(own, shape[_ROOM])


@jit.helper
def group_elements(shape: Pointer) -> int:
    """The elements in a group."""
    return shape[_GROUP] * shape[LENGTH]


@jit.helper
def read_group(shape: Pointer, source: Pointer, start: int, lines: Pointer) -> tuple[int, int]:
    """Read the group that begins at element `start`. Return its first slice and its size."""
    length, first = shape[LENGTH], start // shape[LENGTH]
    count = min(shape[_GROUP], shape[SLICES] - first)
    if shape[_INTERLEAVED]:
        for at in range(0, length, BLOCK):
            for k in range(count):
                line = advance(lines, k * length + at)
                read(source, (first + k) * length + at, min(BLOCK, length - at), line)
    else:
        read(source, first * length, count * length, lines)
    return first, count


@jit.helper
def write_group(
    shape: Pointer, writer: int, lines: Pointer, first: int, count: int, out: Pointer
) -> None:
    """Write a group's lines to a dense array, in which `inner` slices lie side by side."""
    length, inner, itemsize = shape[LENGTH], shape[_INNER], shape[_ITEMSIZE]
    if inner == 1:
        target = address_of(out) + first * length * itemsize
        call_address(writer, address_of(lines), count * length, target, itemsize)
        return
    for at in range(0, length, BLOCK):
        outer, column = divmod(first, inner)
        for k in range(count):
            target = address_of(out) + ((outer * length + at) * inner + column) * itemsize
            line = address_of(advance(lines, k * length + at))
            call_address(writer, line, min(BLOCK, length - at), target, inner * itemsize)
            outer, column = (outer + 1, 0) if column + 1 == inner else (outer, column + 1)


@planner
def writer(formula: Formula, dtype: np.dtype, dense: bool) -> int:
    """The C function `(words, count, address, stride)` that writes `formula` of uint64s."""
    accesses = Access(np.dtype(np.uint64), 1), Access(dtype, 1 if dense else None)
    return jit.address(_completed, typesystem.words(4), formula, accesses, 16 if dense else 1)


def _completed(formula: Formula, accesses: tuple[Access, ...], lanes: int) -> Completed:
    return Completed(_writing, (), FormulaSteps(formula, accesses, False, lanes))


def _writing() -> Callable[..., int]:
    map_run = run_mapper(2)

    def write(words: int, count: int, address: int, stride: int) -> int:
        map_run((words, address), (WORD_BYTES, stride), count, (0, 0))
        return 0

    return write
