"""The loop over slices, and over runs of results within them, for kernels that read in place."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout, Loop
from numbaops._core.types import Value
from numbaops._cpu.compile.intrinsics import CACHE_LINE, WORD_BYTES, call_address, data_of
from numbaops._cpu.compile.pointer_intrinsics import address_of, advance
from numbaops._cpu.pointers.launch import Kernel, Pointer, split
from numbaops._cpu.simd.emitted_loops import LANES, words_at
from numbaops._cpu.simd.vectors import Access, Vectors

# The results of one run. Longer runs spread the cost of starting, and shorter ones let the next
# group of lanes find its values in the cache.
_RUN = 1024

# A job has these fields, the loops' lengths, and for each array its address and its stride in each
# loop. The first loop is that of the lanes.
_ROUTINE, _ARRAYS, _LOOPS, _LANES, _RESULTS, _LENGTHS = range(6)


class Slices(NamedTuple):
    """The loops over the slices of some arrays, the first of which fills `lanes` SIMD lanes."""

    arrays: tuple[Layout, ...]
    axis: int
    lanes: int
    loops: list[Loop]

    @classmethod
    def of(cls, arrays: tuple[Layout, ...], axis: int, shared: int) -> "Slices":
        """The last array has the full shape. Lanes must agree on the array at position `shared`."""
        shape = arrays[-1].shape
        strides = [layout.broadcast_strides(array, len(shape)) for array in arrays]
        order = [k for k in layout.memory_order(shape, strides[-1]) if k != axis]
        loops = layout.loops(shape, strides, (), order)
        alone = Loop(1, (0,) * len(arrays), False)
        usable = [loop for loop in loops if not loop.strides[shared]]
        lane = max([*usable, alone], key=lambda loop: min(loop.length, LANES))
        lanes = 1 << min(lane.length, LANES).bit_length() - 1
        return cls(arrays, axis, lanes, [lane, *[loop for loop in loops if loop is not lane]])

    def accesses(self) -> tuple[Access, ...]:
        """How a routine reaches the lanes of each array."""
        pairs = zip(self.arrays, self.loops[0].strides, strict=True)
        return tuple(Access(x.dtype, {0: 0, x.dtype.itemsize: 1}.get(step)) for x, step in pairs)

    def plan(self, routine: int, results: int, scratch_bytes: int = 0) -> Callable[..., int]:
        """The job `(numbers, *arrays) -> flags`, where the numbers are int64.

        `routine(addresses, words, first, count, scratch)` makes one run of results of a group of
        lanes. It reads its first two arguments with `operands`.
        """
        ndim, lengths = len(self.arrays[-1].shape), [loop.length for loop in self.loops]
        head = [routine, len(self.arrays), len(lengths), self.lanes, results, *lengths]
        records = [[0, *own] for own in zip(*[loop.strides for loop in self.loops], strict=True)]
        table = np.array([*head, *[word for record in records for word in record]], np.int64)
        along = [layout.broadcast_strides(array, ndim)[self.axis] for array in self.arrays]
        strides = [x for pair in zip(along, self.loops[0].strides, strict=True) for x in pair]
        runs = -(-lengths[0] // self.lanes) * math.prod(lengths[1:]) * -(-results // _RUN)
        # The padding keeps threads out of each other's cache lines.
        share = len(self.arrays) + -(-(scratch_bytes + 2 * CACHE_LINE) // WORD_BYTES)

        def run(numbers: Sequence[int], *arrays: np.ndarray) -> int:
            job, bounds = table.copy(), split(runs, weight=min(results, _RUN) * self.lanes)
            job[len(head) :: len(lengths) + 1] = [id(array) for array in arrays]
            words, scratch = (
                np.array([*strides, *numbers], np.int64),
                np.empty(len(bounds) * share, np.int64),
            )
            return _runs(bounds, job, words, scratch, share)

        return run


class Operand(NamedTuple):
    """A group of slices of one array, as a routine sees it. It is indexed by place."""

    emitter: Vectors
    access: Access
    start: Value
    stride: Value
    lane_stride: Value

    def address(self, place: Value) -> Value:
        """Where the first lane's value at `place` lies."""
        return (self.start + place * self.stride).parts[0]

    def load(self, place: Value) -> Value:
        """The lanes' values at `place`."""
        return self.emitter.load(self.access, self.address(place), self.lane_stride.parts[0])

    def store(self, place: Value, value: Value) -> None:
        """Write the lanes' values at `place`."""
        self.emitter.store(value, self.access, self.address(place), self.lane_stride.parts[0])


def operands(
    accesses: Sequence[Access], lanes: int, addresses: Value, words: Value
) -> tuple[list[Operand], Iterator[Value]]:
    """A routine's arrays, and its job's numbers."""
    emitter, starts, found = (
        Vectors(words.emitter.builder, lanes),
        words_at(addresses),
        words_at(words),
    )
    return [Operand(emitter, x, next(starts), next(found), next(found)) for x in accesses], found


@Kernel
def _runs(
    chunk: int, start: int, stop: int, job: Pointer, words: Pointer, scratch: Pointer, share: int
) -> int:
    arrays, loops, lanes, flags = job[_ARRAYS], job[_LOOPS], job[_LANES], 0
    addresses = advance(scratch, chunk * share)
    memory = (address_of(advance(addresses, arrays)) + CACHE_LINE - 1) & -CACHE_LINE
    groups, runs = (job[_LENGTHS] + lanes - 1) // lanes, (job[_RESULTS] + _RUN - 1) // _RUN
    for unit in range(start, stop):
        rest, group = divmod(unit, groups)
        outer, run = divmod(rest, runs)
        # The last group overlaps the one before, so that all of its lanes exist.
        lane = min(group * lanes, job[_LENGTHS] - lanes)
        for k in range(arrays):
            record = advance(job, _LENGTHS + loops + k * (loops + 1))
            at, rest = data_of(record[0]) + lane * record[1], outer
            for loop in range(1, loops):
                rest, index = divmod(rest, job[_LENGTHS + loop])
                at += index * record[1 + loop]
            addresses[k] = at
        first = run * _RUN
        count = min(_RUN, job[_RESULTS] - first)
        flags |= call_address(
            job[_ROUTINE], address_of(addresses), address_of(words), first, count, memory
        )
    return flags
