"""NumPy's reductions, predicates and set routines, as parallel Numba kernels."""

from numbaops._core.dispatch import FallbackError, strict
from numbaops._cpu.pool import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = [
    "FallbackError",
    "get_num_threads",
    "set_num_threads",
    "strict",
]
