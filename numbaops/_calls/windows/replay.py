"""The passes of a window along one axis on the CPU, worked out once for a layout."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._calls.windows.tiling import Job, along_axis
from numbaops._core import layout
from numbaops._core.backend import Backend
from numbaops._core.fold import Fold
from numbaops._core.types import Argument
from numbaops._core.windows import Extent


class _Recorder:
    """Stands in for the back end, and notes each pass with the arrays that it takes."""

    def __init__(self) -> None:
        self.tile_for, self.empty_like = cpu.tile_for, cpu.empty_like
        self.passes: list[tuple[Callable[..., int], list[np.ndarray]]] = []

    def tiled(self, fold: Fold, *groups: Sequence[np.ndarray], **how: Argument) -> int:
        arrays = [array for group in groups for array in group]
        self.passes.append((cpu.plan_tiled(fold, *groups, **how), arrays))
        return 0


def plan(job: Job, extent: Extent) -> Callable[..., tuple[int, list[np.ndarray]]]:
    """`along_axis`, as a function from inputs like the job's to the flags and new outputs."""
    # Arrays are told apart by identity, and the caller may have passed one twice.
    recorder, inputs = _Recorder(), [array.view() for array in job.inputs]
    recorded = job._replace(backend=cast(Backend, recorder), inputs=inputs)
    along_axis(recorded, extent, job.outputs[0].shape[extent.axis])
    used = [array for _, arrays in recorder.passes for array in arrays]
    every = {id(array): array for array in (*inputs, *job.outputs, *used)}
    passes = [(run, [[*every].index(id(x)) for x in arrays]) for run, arrays in recorder.passes]
    made = [layout.of(array) for array in every.values()][len(inputs) :]
    outputs = slice(len(inputs), len(inputs) + len(job.outputs))

    def replay(*given: np.ndarray) -> tuple[int, list[np.ndarray]]:
        arrays, flags = [*given], 0
        for shape, strides, dtype in made:
            arrays.append(np.ndarray(shape, dtype, None, 0, strides))
        for run, places in passes:
            # Only the last pass makes results, so only its flags count.
            flags = run(*map(arrays.__getitem__, places))
        return flags, arrays[outputs]

    return replay
