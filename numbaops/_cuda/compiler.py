"""The one import of numba-cuda."""

import importlib

import numpy as np

try:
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
        importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]

__all__ = ["cuda"]
