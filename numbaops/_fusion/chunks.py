"""The task that runs a program on one chunk of each of its dask arrays."""

from dataclasses import dataclass

import numpy as np

from numbaops._core import programs
from numbaops._core.programs import Program
from numbaops._core.types import AnyArray
from numbaops._cpu.threads import pool
from numbaops._fusion import scopes


@dataclass(frozen=True)
class Task:
    """It can be pickled for a worker."""

    program: Program
    scalars: tuple[np.generic, ...]
    # dask names a task after its function.
    __name__ = "fuse"

    def __call__(self, *blocks: np.ndarray) -> np.ndarray:
        # dask gives each core a chunk.
        with pool.alone(), scopes.fusing():
            return scopes.computed(scopes.traced(self._run, blocks))

    def _run(self, *blocks: np.ndarray) -> np.ndarray:
        values: list[AnyArray] = [*blocks, *self.scalars]
        for instruction, numbers in self.program.body:
            inputs = programs.converted(instruction, [values[k] for k in numbers])
            values.append(programs.numpy_function(instruction)(*inputs))
        return values[-1]
