"""The pool as threadpoolctl sees it. This module is imported as soon as that library is."""

import threadpoolctl

from numbaops._cpu.threads import pool
from numbaops._version import __version__

# Before 3.2 it knew only its own list of libraries.
if hasattr(threadpoolctl, "register"):

    class _Controller(threadpoolctl.LibController):
        user_api = internal_api = "numbaops"
        # It finds a pool by a loaded library, and our kernels are loaded by this one.
        filename_prefixes = ("libllvmlite", "llvmlite")

        def get_num_threads(self) -> int:
            return pool.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            pool.set_num_threads(min(max(num_threads, 1), pool.MAX_THREADS))

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(_Controller)
