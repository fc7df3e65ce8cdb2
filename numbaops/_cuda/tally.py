"""Counting elements by bin, in one pass. Histograms, selection and small integers all use this.

A block counts its share of the elements in shared memory, where contention costs less, and then
adds its counts to the result. All additions are integer atomics, so their order can't show.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from numbaops._core import layout, loops
from numbaops._core.types import Value
from numbaops._cuda.compile import instructions
from numbaops._cuda.compile.compiler import (
    BLOCK,
    SHARED_BYTES,
    Kernel,
    SharedArray,
    Words,
    cuda,
    factory,
)
from numbaops._cuda.dense import Column
from numbaops._cuda.device.arrays import View
from numbaops._cuda.simt import operands

# With more bins than this, each element is added straight to the result.
SHARED_BINS = 8192
# Room in shared memory is a power of two, and at least this, so that few sizes need a kernel.
_LEAST_ROOM = 1024
# A block takes at least this many elements for each of its counters and for each of its threads,
# which repays clearing the counters and adding them up.
_PER_COUNTER, PER_THREAD = 4, 64
# This many blocks fill the largest GPU several times over.
_MOST_BLOCKS = 4096
# The elements that a thread loads at once.
_ROUND = 4


class Binner(ABC):
    """Finds an element's bin. Subclasses are frozen dataclasses that key kernels."""

    @abstractmethod
    def bin_of(self, values: Sequence[Value], tables: Sequence[Column], numbers: Words) -> Value:
        """An int64, given the element's value in each sample. One out of range isn't counted."""


def add_counts(
    counts: View,
    binner: Binner,
    samples: Sequence[View],
    tables: Sequence[View] = (),
    numbers: Words = (),
    rows: int = 1,
) -> None:
    """Add the number of elements in each bin to the dense int64 `counts`.

    The samples have one shape. The dense `tables` and the `numbers` are for the binner. With
    several `rows`, all the arrays are in C order, and each row has its own counts and tables.
    """
    shape, bins = samples[0].shape, counts.size // rows
    length = math.prod(shape) // rows
    if not (length and bins):
        return
    strides = [sample.strides for sample in samples]
    nest = operands.nest(layout.loops(shape, strides, (), layout.memory_order(shape, *strides)))
    lengths = tuple([table.size // rows for table in tables])
    counters, *rooms = (max(operands.power_above(n), _LEAST_ROOM) for n in (bins, *lengths))
    counters *= bins <= SHARED_BINS
    kinds = tuple([table.dtype for table in tables])
    sizes = [room * dtype.itemsize for room, dtype in zip(rooms, kinds, strict=True)]
    staged = tuple(sizes) if 4 * max(counters, 2) + max(sum(sizes), 8) <= SHARED_BYTES else ()
    share = max(counters * _PER_COUNTER, BLOCK * PER_THREAD, rows * length // _MOST_BLOCKS)
    share += -share % (BLOCK * _ROUND)
    tiles = -(-length // share)
    kernel = _tally_kernel(binner, tuple([x.dtype for x in samples]), kinds, staged, counters)
    addresses = operands.origin(samples), operands.origin(tables), counts.address
    extents = length, tiles, share, bins
    operands.run(kernel, rows * tiles, BLOCK, addresses, nest, lengths, extents, numbers)


@factory
def _tally_kernel(
    binner: Binner,
    sources: tuple[np.dtype, ...],
    kinds: tuple[np.dtype, ...],
    staged: tuple[int, ...],
    counters: int,
) -> Kernel:
    """`staged` has the bytes of shared memory for each table, or is empty if they don't fit."""
    *starts, total = itertools.accumulate(staged, initial=0)
    words, room = max(total // 8, 1), max(counters, 2)

    def in_memory(tables: Words, lengths: Words, row: Value) -> list[Column]:
        triples = zip(tables, lengths, kinds, strict=True)
        return [Column(at + row * n * dtype.itemsize, dtype) for at, n, dtype in triples]

    def copies(shared: SharedArray) -> list[Column]:
        return [Column(start, dtype, shared) for start, dtype in zip(starts, kinds, strict=False)]

    def copy(source: Column, target: Column, length: Value, thread: Value) -> None:
        def one(at: Value) -> tuple[Value]:
            target.put(at, source.get(at))
            return (at + BLOCK,)

        loops.repeat(lambda at: at < length, one, thread)

    @instructions.step
    def stage(
        shared: SharedArray, tables: Words, lengths: Words, row: Value, thread: Value
    ) -> None:
        for triple in zip(in_memory(tables, lengths, row), copies(shared), lengths, strict=False):
            copy(*triple, thread)

    @instructions.step
    def bins_from(shared: SharedArray, given: Words, row: Value, first: Value, end: Value) -> Words:
        (origin, tables, _), nest, lengths, numbers = given
        places = [first + k * BLOCK for k in range(_ROUND)]
        # Past the end the first element is read again, so that no load awaits a branch.
        cursors = [operands.seek(origin, nest, np.where(at < end, at, first)) for at in places]
        elements = [
            [instructions.load(*pair)[0] for pair in zip(cursor, sources, strict=True)]
            for cursor in cursors
        ]
        columns = copies(shared) or in_memory(tables, lengths, row)
        found = [binner.bin_of(values, columns, numbers) for values in elements]
        return tuple([np.where(at < end, x, -1) for at, x in zip(places, found, strict=True)])

    add = instructions.step(lambda counts, at, n: instructions.add_to(counts + 8 * at, n))

    @cuda.jit
    def tallying(
        addresses: Words, nest: Words, lengths: Words, extents: Words, numbers: Words
    ) -> None:
        seen = cuda.shared.array(room, np.int32)
        shared = cuda.shared.array(words, np.int64)
        length, tiles, share, bins = extents
        thread, row = cuda.threadIdx.x, cuda.blockIdx.x // tiles
        top = row * length + (cuda.blockIdx.x - row * tiles) * share
        end, private = min(top + share, (row + 1) * length), min(bins, counters)
        stage(shared, addresses[1], lengths, row, thread)
        for code in range(thread, private, BLOCK):
            seen[code] = 0
        cuda.syncthreads()
        for first in range(top + thread, end, BLOCK * _ROUND):
            found = bins_from(shared, (addresses, nest, lengths, numbers), row, first, end)
            for k in range(_ROUND):
                if 0 <= found[k] < private:
                    cuda.atomic.add(seen, found[k], 1)
                elif 0 <= found[k] < bins:
                    add(addresses[2], row * bins + found[k], 1)
        cuda.syncthreads()
        for code in range(thread, private, BLOCK):
            if seen[code]:
                add(addresses[2], row * bins + code, seen[code])

    return tallying
