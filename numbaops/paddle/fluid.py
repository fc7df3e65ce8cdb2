"""The older name of `base`."""

import sys

from numbaops.paddle.base import CPUPlace, CUDAPlace, Executor, core, data_feeder, dygraph

__all__ = ["CPUPlace", "CUDAPlace", "Executor", "core", "data_feeder", "dygraph"]

# This makes `import numbaops.paddle.fluid.core` work, as `os` does for `os.path`.
sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__ if name.islower()})
