"""The loops of a fold by label, which all its drivers share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import layout
from numbaops._core.fold import Fold
from numbaops._core.layout import Axes, Layout, Loop
from numbaops._cpu.reductions.reduce import Job
from numbaops._cpu.threads import pool

Arrays = Sequence[np.ndarray]
# From the fold's inputs, the driver's own arrays and the settings, to the flags and the results.
Run = Callable[[Arrays, Arrays, Arrays], tuple[Any, ...]]

# A box has at least this many elements, and there are no more boxes than is enough for many cores.
BOX_ELEMENTS, _BOXES = 1 << 15, 256


class Work:
    """The work of all calls with one layout. `loops` has strides for inputs, codes and results."""

    def __init__(
        self,
        fold: Fold,
        inputs: tuple[Layout, ...],
        settings: tuple[np.dtype, ...],
        axes: Axes,
        codes: Layout,
        count: int,
        offset: int,
    ) -> None:
        self.fold, self.settings, self.axes = fold, settings, axes
        self.codes, self.count, self.offset = codes, count, offset
        shape = inputs[0].shape
        self.input_bytes = math.prod(shape) * inputs[0].dtype.itemsize
        strides = [layout.broadcast_strides(array, len(shape)) for array in inputs]
        self.kinds: list[np.dtype | None] = [array.dtype for array in inputs]
        order = layout.in_sequence(layout.memory_order(shape, *strides), axes)
        if fold.indexed:
            strides.append(layout.index_strides(shape, axes))
            self.kinds.append(None)
        of_codes = dict(zip(axes, codes.strides, strict=True))
        strides.append(tuple(of_codes.get(k, 0) for k in range(len(shape))))
        grouped = [count if k == axes[0] else 1 if k in axes else n for k, n in enumerate(shape)]
        places = layout.dense_strides(grouped, 1, order)
        strides.append(tuple(0 if k in axes else place for k, place in enumerate(places)))
        self.loops = layout.loops(shape, strides, axes, order)
        if not any(loop.reduced for loop in self.loops):
            self.loops.append(Loop(1, (0,) * len(strides), True))
        self.depth = math.prod(shape[k] for k in axes)
        self.slices = math.prod(loop.length for loop in self.loops if not loop.reduced)
        self._group_place = places[axes[0]]
        shown = [k for k in range(len(shape)) if k not in axes[1:]]
        lengths, steps = tuple(grouped[k] for k in shown), [places[k] for k in shown]
        self.outputs: list[tuple[Any, ...]] = [
            (lengths, dtype, None, 0, tuple(step * dtype.itemsize for step in steps))
            for dtype in fold.result_dtypes(*settings)
        ]

    def job(
        self, at: int, extras: Sequence[tuple[np.dtype | None, int]], reads_codes: bool = False
    ) -> Job:
        """The job whose loop number `at` is over the groups.

        The driver's own operands are the codes if it reads them, and `extras`: each a dtype, and
        its stride from group to group.
        """
        count = len(self.kinds) + reads_codes
        loops = [
            loop._replace(strides=(*loop.strides[:count], *[0] * len(extras), loop.strides[-1]))
            for loop in self.loops
        ]
        strides = (*[0] * count, *[stride for _, stride in extras], self._group_place)
        loops.insert(at, Loop(self.count, strides, False))
        kinds = [*self.kinds, *[self.codes.dtype] * reads_codes, *[x for x, _ in extras]]
        return Job(self.fold, loops, kinds, self.settings)

    def extents(self, job: Job, fixed: dict[int, int]) -> list[int]:
        """Boxes with the `fixed` extents, whole in the other reduced loops, and large enough."""
        extents = [
            fixed.get(k, max(x.length, 1) if x.reduced else 1) for k, x in enumerate(job.loops)
        ]
        volume = max(BOX_ELEMENTS, self.slices * self.depth // _BOXES) * self.count
        for k, loop in enumerate(job.loops):
            if k not in fixed and not loop.reduced:
                extents[k] = max(min(loop.length, volume // math.prod(extents)), 1)
        return extents


def launcher(job: list[int], outputs: Sequence[Any]) -> Run:
    """The function that allocates the outputs, and has the pool run the job with these words."""
    words, launch = np.array(job, np.int64), pool.launcher()

    def run(inputs: Arrays, own: Arrays, settings: Arrays) -> tuple[Any, ...]:
        results = [np.ndarray(*output) for output in outputs]
        return launch(words, *inputs, *own, *settings, *results), *results

    return run
