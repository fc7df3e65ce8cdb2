"""A simulated GPU that runs the production kernels on millions of elements, and counts their work.

The threads of many blocks advance together, one statement at a time, with each variable held in a
NumPy array. That is fast, and gives the true results, but a missing barrier can't show: the warp
simulator in `tests/cuda` is for that.
"""

import importlib
import os
import sys


def install() -> None:
    """Put the simulated GPU below `numbaops._cuda`, for the rest of this process."""
    # Numba's own simulator supplies a `cuda.jit` that compiles nothing.
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    importlib.import_module("numba").config.reload_config()
    from . import driver, instructions

    sys.modules["numbaops._cuda.device.driver"] = driver
    sys.modules["numbaops._cuda.compile.instructions"] = instructions
