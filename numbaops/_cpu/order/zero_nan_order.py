"""Giving zeros and NaNs their own bits back, in their own order, after a sort that lost them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.fold import State
from numbaops._core.reducers.base import missing
from numbaops._core.reducers.logic import Exists
from numbaops._cpu.compile.pointer_intrinsics import advance
from numbaops._cpu.order.slice_buffers import Slices
from numbaops._cpu.pointers.key_source import BLOCK, Source, key_block, read
from numbaops._cpu.pointers.launch import Kernel, Key, Pointer, split
from numbaops._cpu.reductions.reduce import results


def is_irregular(value: Any) -> Any:
    """Whether a float is -0.0, or a NaN other than NumPy's own."""
    unsigned = keys.key_dtype(value.dtype)
    bits, usual = value.view(unsigned), missing(value.dtype).view(unsigned)
    return (bits == 1 << 8 * unsigned.itemsize - 1) | (np.isnan(value) & (bits != usual))


@dataclass(frozen=True, kw_only=True)
class _AnyIrregular(Exists):
    def step(self, block: State, value: Any, *more: Any) -> State:
        return (block[0] | is_irregular(value),)


def is_needed(array: np.ndarray) -> bool:
    """Whether a sort of `array` loses any bits."""
    if dtypes.kind(dtype := dtypes.native(array.dtype)) != "f":
        return False
    test = _AnyIrregular(dtype, dtypes.BOOL, test="nonzero")
    return bool(results(test, [array], (), tuple(range(array.ndim)))[0])


def restore(job: Slices) -> None:
    """Mend the result of `job`, which has each slice's values in some order."""
    array, dtype = job.moved, dtypes.native(job.moved.dtype)
    unsigned = keys.key_dtype(dtype)
    source, out = (
        Source(array.view(unsigned.newbyteorder(array.dtype.byteorder))),
        job.memory.view(unsigned),
    )
    magnitude, infinity = (
        int(np.iinfo(unsigned).max) >> 1,
        int(np.array(np.inf, dtype).view(unsigned)),
    )
    if not array.dtype.isnative:
        out.byteswap(inplace=True)
    bounds = split(job.count, weight=job.length)
    _restore(bounds, source.words, out, job.length, job.inner, magnitude, infinity)
    if not array.dtype.isnative:
        out.byteswap(inplace=True)


@Kernel
def _restore(
    chunk: int,
    start: int,
    stop: int,
    source: Pointer,
    out: Pointer,
    length: int,
    inner: int,
    magnitude: Key,
    infinity: Key,
) -> int:
    block, zero = key_block(), np.uint64(0)
    for number in range(start, stop):
        outer, column = divmod(number, inner)
        line, zeros, nans = advance(out, outer * length * inner + column), 0, 0
        for at in range(0, length, BLOCK):
            count = min(BLOCK, length - at)
            read(source, number * length + at, count, block)
            for i in range(count):
                # The limits hold even if another thread has changed the input since the sort.
                if block[i] & magnitude == zero:
                    while zeros < length - 1 and line[zeros * inner] & magnitude != zero:
                        zeros += 1
                    line[zeros * inner], zeros = block[i], min(zeros + 1, length - 1)
                elif block[i] & magnitude > infinity:
                    while nans < length - 1 and line[nans * inner] & magnitude <= infinity:
                        nans += 1
                    line[nans * inner], nans = block[i], min(nans + 1, length - 1)
    return 0
