"""The few names of `paddle.base` that scripts use."""

from numbaops.paddle._context import CPUPlace, CUDAPlace
from numbaops.paddle.base import core, data_feeder, dygraph
from numbaops.paddle.static import Executor

__all__ = ["CPUPlace", "CUDAPlace", "Executor", "core", "data_feeder", "dygraph"]
