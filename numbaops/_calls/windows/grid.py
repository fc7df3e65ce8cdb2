"""Windows of a fixed number of places, along one axis or several."""

import functools
import math
from dataclasses import dataclass

from numbaops._calls.windows.tiling import Job, along_axis
from numbaops._core.backend import Backend
from numbaops._core.plans import planner
from numbaops._core.stages import FromStates
from numbaops._core.types import Argument, BackendArray
from numbaops._core.windows import Extent, OrderStatistic, Span, slabs

# Up to this many values, a window's states can be merged without the fold's accurate variant.
_SMALL_WINDOW = 128


@dataclass(frozen=True)
class Grid:
    """A window with an extent along each of some axes, which are in ascending order."""

    extents: tuple[Extent, ...]

    @functools.cached_property
    def size(self) -> int:
        """The most values that a window can have."""
        return math.prod(extent.span.size for extent in self.extents)

    def mirrored(self) -> "Grid":
        """For each place, the results whose windows contain it, if no axis has a mode."""
        return Grid(tuple(Extent(axis, span.mirrored()) for axis, span, _ in self.extents))

    def reduce(self, job: Job) -> int:
        """Write the results, and return the flags.

        Over several axes, each pass merges the states that the one before wrote. That is done a
        slab of the first axis at a time, so that the states take little memory.
        """
        first, *others = self.extents
        shape, axis, flags = job.outputs[0].shape, first.axis, 0
        if not others:
            return along_axis(job, first, shape[axis])
        tile, is_long = job.backend.tile_for(first.span.size)
        rows = first.span.size if is_long else tile
        parts = slabs(shape, axis, job.backend.batch_elements(), rows)
        buffers = [job.new_states(axis, parts[0][1]) for _ in others[:2]]
        merging = FromStates(job.fold if self.size <= _SMALL_WINDOW else job.accurate)
        for start, stop in parts:
            states = [job.narrowed(buffer, axis, 0, stop - start) for buffer in buffers]
            shifted = first._replace(span=first.span.shifted(start))
            along_axis(job.to_states(states[0]), shifted, shape[axis])
            for extent in others[:-1]:
                along_axis(job.between_states(*states), extent, shape[extent.axis])
                states.reverse()
            outputs = job.narrowed(job.outputs, axis, start, stop)
            last = job._replace(
                fold=merging, inputs=states[0], pads=merging.identity(), outputs=outputs
            )
            flags |= along_axis(last, others[-1], shape[others[-1].axis])
        return flags

    def order(
        self, backend: Backend, a: BackendArray, order: OrderStatistic, q: float, min_count: int
    ) -> BackendArray:
        """A new array with an order statistic of each window."""
        return backend.moving_order(a, order, self.extents, q=q, min_count=min_count)


@planner
def grid_of(
    shape: tuple[int, ...],
    window: int | tuple[int, ...],
    axis: int | tuple[int, ...],
    center: bool,
    mode: str | tuple[str | None, ...] | None,
) -> Grid:
    """The windows in an array of this shape. Over several axes, the parameters are tuples."""
    extents = []
    for size, own, beyond in zip(*map(per_axis, (window, axis, mode)), strict=True):
        after = (size - 1) // 2 if center else 0
        # Without a mode, the part of a window that is longer than the axis can't matter.
        reach = size if beyond else shape[own]
        extents.append(Extent(own, Span(min(size - 1 - after, reach), min(after, reach)), beyond))
    return Grid(tuple(extents))


def per_axis(param: Argument) -> tuple[Argument, ...]:
    """The parameter `window`, `axis` or `mode` of a grid, with an entry for each of its axes."""
    return param if type(param) is tuple else (param,)
