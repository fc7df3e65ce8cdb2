"""A job that only the pool's workers can bring to an end."""

import ctypes
import threading

import numpy as np

from numbaops._cpu.threads import pool


def meet(count):
    """Whether `count` threads were inside one job at once. Each chunk waits for all the others."""
    barrier = threading.Barrier(count, timeout=60)

    @ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)
    def kernel(arguments, chunk, flags, room):
        barrier.wait()
        return 1 << chunk

    words = np.array([ctypes.cast(kernel, ctypes.c_void_p).value, count, count + 1])
    return pool.launcher()(words) == (1 << count) - 1
