"""Reducing a program's results a slab at a time, where one kernel can't keep the plain order.

A sum over all of `a[:, 1:] - b` adds across the ends of rows, since the stored result would have
no gaps there. So the plain kernel runs on a few of its boxes at a time, and the part of the result
that those read is computed just before, into a buffer that stays in the cache.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import layout
from numbaops._core.layout import Layout
from numbaops._core.plans import planner
from numbaops._core.programs import Producer
from numbaops._cpu.fusion import elementwise
from numbaops._cpu.reductions import reduce
from numbaops._cpu.reductions.reduce import Job
from numbaops._cpu.threads import pool

# Each thread's share of a slab. Less would be spent mostly in Python, between the launches.
_BYTES_PER_THREAD = 2 << 20


class TooLarge(Exception):
    """A slab would be much of the whole result."""


class Source:
    """The program's arrays and environment. It takes the place of the plain job's first input."""

    def __init__(self, producer: Producer, arrays: Sequence[np.ndarray]) -> None:
        self._producer, self._arrays, self._buffer = producer, arrays, np.empty(0, np.uint8)

    def window(self, start: int, stop: int) -> np.ndarray:
        """Memory that begins with these bytes of the stored result."""
        program, _, (shape, strides, dtype) = self._producer
        axis = _outermost(self._producer.result)
        row = strides[axis]
        first, last = start // row, -(-stop // row)
        if self._buffer.size < (last - first) * row:
            self._buffer = np.empty((last - first + 1) * row, np.uint8)
        if start < stop:
            *arrays, environment = self._arrays
            rows: Any = (..., slice(first, last), *[slice(None)] * (len(shape) - axis - 1))
            place = axis - len(shape)
            arrays = [x[rows] if x.ndim >= -place and x.shape[place] > 1 else x for x in arrays]
            output = Layout((*shape[:axis], last - first, *shape[axis + 1 :]), strides, dtype)
            run = kernel(program, tuple(map(layout.of, arrays)), output)
            run(*arrays, environment, self._buffer)
        return self._buffer[start - first * row :]


kernel = planner(elementwise.plan)


def launcher(
    result: Layout, job: Job, outputs: Sequence[np.dtype], lane: int, extents: list[int]
) -> Callable[..., int]:
    """What launches a plain job on a stored `result`, with a `Source` in its place."""
    outer, extent = job.loops[-1], extents[-1]
    stride, base = outer.strides[0], job.offsets[0] if job.offsets else 0
    wanted, axis = _BYTES_PER_THREAD * pool.width(), _outermost(result)
    step = extent * max(wanted // (extent * stride), 1)
    is_outermost = all(loop.length * loop.strides[0] <= stride for loop in job.loops[:-1])
    largest = max(min(step, outer.length) * stride, result.strides[axis])
    if not is_outermost or largest > max(wanted, result.shape[axis] * result.strides[axis] // 8):
        raise TooLarge
    # The last slab takes the remainder too, since a very short one might get other blocks.
    edges = [*range(0, max(outer.length - step, 0) + 1, step), outer.length]
    job = job._replace(offsets=[0, *job.offsets[1:]])
    slabs = [
        (
            functools.partial(pool.launcher(), reduce.words(job, outputs, lane, extents, span)),
            [base + edge * stride for edge in span],
        )
        for span in itertools.pairwise(edges)
    ]

    def run(source: Source, *others: np.ndarray) -> int:
        flags = 0
        for launch, span in slabs:
            flags |= launch(source.window(*span), *others)
        return flags

    return run


def _outermost(array: Layout) -> int:
    return max(range(len(array.shape)), key=lambda k: (array.shape[k] > 1, array.strides[k]))
