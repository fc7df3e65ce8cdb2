"""Running a reducer over moving windows, with either back end's kernel for tiles.

The cores of long windows are themselves moving windows, over the states of whole tiles. So the
work doesn't grow with the window, and any tile can be made apart from the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

from numbaops._core.backend import Backend
from numbaops._core.fold import Fold, State
from numbaops._core.stages import Partial, of_states
from numbaops._core.types import BackendArray
from numbaops._core.windows import Extent, Span, Tiling


class Job(NamedTuple):
    """A fold over windows of the broadcast `inputs`. `Windowing.tiled` describes the fields."""

    backend: Backend
    fold: Fold
    # The variant of the fold that merges large states, and merges many of them.
    accurate: Fold
    inputs: Sequence[BackendArray]
    pads: State
    settings: tuple[float, ...]
    outputs: Sequence[BackendArray]

    def new_states(self, axis: int, length: int) -> list[BackendArray]:
        """An array for each field of a state, like the outputs but for its length along `axis`."""
        like = self.outputs[0]
        shape = *like.shape[:axis], length, *like.shape[axis + 1 :]
        return [
            self.backend.empty_like(like, dtype=field.dtype, order="K", shape=shape)
            for field in self.fold.identity()
        ]

    def narrowed(
        self, arrays: Sequence[BackendArray], axis: int, start: int, stop: int
    ) -> list[BackendArray]:
        """A view of these places of each array."""
        return [self.backend.narrow(array, axis, start, stop) for array in arrays]

    def to_states(self, outputs: Sequence[BackendArray]) -> "Job":
        """The job that writes the windows' states, in place of their results."""
        return self._replace(fold=Partial(self.fold), settings=(), outputs=outputs)

    def between_states(
        self, inputs: Sequence[BackendArray], outputs: Sequence[BackendArray]
    ) -> "Job":
        """The job that merges windows of states into further states."""
        fold = of_states(self.accurate)
        return Job(self.backend, fold, fold, inputs, fold.identity(), (), outputs)

    def run_tiles(
        self,
        axis: int,
        length: int,
        tiling: Tiling,
        mode: str | None = None,
        carry: Sequence[BackendArray] = (),
    ) -> int:
        """Run the back end's kernel, and return its flags."""
        backend, fold, _, inputs, pads, settings, outputs = self
        return backend.tiled(
            fold,
            inputs,
            carry,
            outputs,
            pads=pads,
            settings=settings,
            axis=axis,
            length=length,
            tiling=tiling,
            mode=mode,
        )


def along_axis(job: Job, extent: Extent, length: int) -> int:
    """Write the results of windows along one axis, and return the flags.

    The inputs have `length` places along it. The outputs may have fewer.
    """
    axis, span, mode = extent
    size, is_long = job.backend.tile_for(span.size)
    extra, carry = span.size - size, []
    if is_long:
        # The tiles whose states make up the cores are aligned with the prefixes.
        (whole, extra), (ahead, end) = divmod(extra, size), divmod(span.after, size)
        tiles = -(-job.outputs[0].shape[axis] // size)
        low, high = ahead + 1 - whole, ahead + tiles
        if mode is None:
            low, high = max(low, 0), min(high, -((end - length) // size) + 1)
        totals, carry = job.new_states(axis, high - low), job.new_states(axis, tiles)
        job.to_states(totals).run_tiles(
            axis, length, Tiling.of_blocks(end + (low - 1) * size, size), mode
        )
        cores = Extent(axis, Span(whole - 1 - ahead, ahead).shifted(-low))
        along_axis(job.between_states(totals, carry), cores, high - low)
    tiling = Tiling(size, size, -span.before, extra, span.after)
    return job.run_tiles(axis, length, tiling, mode, carry)
