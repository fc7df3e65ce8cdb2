"""The import of numba-cuda, and the options with which it compiles kernels."""

import importlib
import warnings
from typing import Any

import numpy as np

from numbaops._core import interrupts

try:
    with interrupts.deferred(), warnings.catch_warnings():
        # numba-cuda makes a timedelta without a unit, which NumPy 2.5 deprecates.
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"numba\.cuda")
        from numba import config, cuda

    if not config.ENABLE_CUDASIM:
        # Numba has a deprecated target of its own, under the same name.
        importlib.import_module("numba_cuda")
except ImportError as error:
    raise ImportError(
        "GPU arrays need numba-cuda: install it with `pip install 'numbaops[cuda]'`"
    ) from error

if not config.ENABLE_CUDASIM and not hasattr(np, "row_stack"):
    # The first compilation imports this module, which names a function that NumPy 2.5 removed.
    vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
    try:
        with interrupts.deferred():
            importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]

__all__ = ["BLOCK", "STATE_BYTES", "cuda", "holding", "specialise"]

# The threads of a full block.
BLOCK = 256
# A kernel whose threads hold more state than this would spill if two blocks shared the registers.
STATE_BYTES = 64


def holding(kernel: Any, state_bytes: int) -> Any:
    """`kernel`, to be compiled for threads that each keep this much state."""
    kernel.resident_blocks = 1 if state_bytes > STATE_BYTES else 2
    return kernel


@interrupts.deferred()
def specialise(kernel: Any, nesting: tuple[Any, ...]) -> Any:
    """The code of a `@cuda.jit` kernel for the current device, and an int64 for each None."""
    # Left to aim for many blocks on a multiprocessor, the assembler spreads a step's loads out,
    # or spills, to save registers. Without link-time optimisation, the PTX is the code that runs.
    bounds = BLOCK, getattr(kernel, "resident_blocks", 2)
    own = cuda.jit(kernel.py_func, launch_bounds=bounds, lto=False, debug=False, opt=True)
    return own.compile(tuple(map(_type_of, nesting))).library


def _type_of(nesting: tuple[Any, ...] | None) -> Any:
    if nesting is None:
        return cuda.types.int64
    return cuda.types.BaseTuple.from_types([_type_of(item) for item in nesting])
