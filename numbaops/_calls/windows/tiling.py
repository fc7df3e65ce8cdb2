"""Running a reducer over moving windows, with either back end's kernel for tiles.

The cores of long windows are themselves moving windows, over the states of whole tiles. So the
work doesn't grow with the window, and any tile can be made apart from the others.
"""

import functools
from collections.abc import Sequence

import numpy as np

from numbaops._core import dtypes, layout
from numbaops._core.backend import Backend
from numbaops._core.fold import OUT_OF_RANGE, Fold, State
from numbaops._core.overflow_retry import overflow_safe
from numbaops._core.plans import planner
from numbaops._core.reducers.windows import WindowReducer
from numbaops._core.stages import Partial, of_states
from numbaops._core.types import BackendArray
from numbaops._core.windows import Span, Tiling


def reduce_windows(
    backend: Backend,
    fold: WindowReducer,
    inputs: Sequence[BackendArray],
    settings: tuple[float, ...],
    axis: int,
    span: Span,
) -> list[BackendArray]:
    """A new array for each result of `fold` over the windows of the broadcast inputs."""
    shape = layout.broadcast_shapes(*[array.shape for array in inputs])
    like = next((array for array in inputs if array.shape == shape), inputs[0])
    pads, kinds, attempts = _facts(fold, len(settings) + fold.indexed)
    outputs = [backend.empty_like(like, dtype=x, order="K", shape=shape) for x in kinds]
    if 0 in shape:
        return outputs
    slices = _Slices(backend, outputs[0], axis)
    # A GPU can't report an overflow without a wait, so it always takes the safe variant.
    for folds in attempts[not backend.is_synchronous() :]:
        flags = slices.run(*folds, inputs, pads, shape[axis], span, settings, outputs)
        if not flags & OUT_OF_RANGE:
            break
    return outputs


@planner
def _facts(
    fold: WindowReducer, settings: int
) -> tuple[State, Sequence[np.dtype], list[tuple[Fold, Fold]]]:
    """The pads, the results' dtypes, and the folds to try: plain, and then overflow-safe."""
    plain = fold, fold.most_accurate()
    safe = overflow_safe(plain[0]), overflow_safe(plain[1])
    return fold.pads(), fold.result_dtypes(*[dtypes.FLOAT64] * settings), [plain, safe]


class _Slices:
    """The slices of arrays that differ from `like` only in their length along `axis`."""

    def __init__(self, backend: Backend, like: BackendArray, axis: int) -> None:
        self._backend, self._like, self._axis = backend, like, axis

    def run(
        self,
        fold: Fold,
        accurate: Fold,
        inputs: Sequence[BackendArray],
        pads: State,
        length: int,
        span: Span,
        settings: tuple[float, ...],
        outputs: Sequence[BackendArray],
    ) -> int:
        """Write the windows' results, and give the flags. `accurate` merges the states of tiles."""
        backend, carry = self._backend, []
        size, is_long = backend.tile_for(span.size)
        tiled = functools.partial(backend.tiled, pads=pads, axis=self._axis, length=length)
        extra = span.size - size
        if is_long:
            # The tiles whose states make up the cores are aligned with the prefixes.
            (whole, extra), (ahead, end) = divmod(extra, size), divmod(span.after, size)
            count = -((end - length) // size) + 1
            totals = self._states(fold, count)
            tiling = Tiling(1, size, end - size, size - 1, end - 1)
            tiled(Partial(fold), inputs, (), totals, settings=(), tiling=tiling)
            carry = self._states(fold, -(-outputs[0].shape[self._axis] // size))
            above, cores = of_states(accurate), Span(whole - 1 - ahead, ahead)
            self.run(above, above, totals, fold.identity(), count, cores, (), carry)
        tiling = Tiling(size, size, -span.before, extra, span.after)
        return tiled(fold, inputs, carry, outputs, settings=settings, tiling=tiling)

    def _states(self, fold: Fold, length: int) -> list[BackendArray]:
        shape = *self._like.shape[: self._axis], length, *self._like.shape[self._axis + 1 :]
        return [
            self._backend.empty_like(self._like, dtype=field.dtype, order="K", shape=shape)
            for field in fold.identity()
        ]
