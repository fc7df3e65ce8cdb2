"""A pytest plugin that lets Numba's simulator run the production kernels.

    NUMBA_ENABLE_CUDASIM=1 python -m pytest -p tests.cuda.plugins.warp_simulator

It adds warps, checked memory and a driver, and takes from the simulator's arrays what real ones
lack. It can't see a race between blocks.
"""

import os
import sys
from ctypes import c_void_p
from types import SimpleNamespace

import numpy as np
import pytest

if os.environ.get("NUMBA_ENABLE_CUDASIM") != "1":
    raise pytest.UsageError("tests.cuda.plugins.warp_simulator needs NUMBA_ENABLE_CUDASIM=1")

from numba.cuda.simulator import kernel, kernelapi
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

import numbaops._cuda.compile.compiler  # noqa: F401 # isort: split
from tests.cuda.simulated import driver, instructions, memory, threads

_ARITHMETIC = "eq ne lt le gt ge add sub mul floordiv truediv mod pow"
_REAL_ATTRIBUTES = ("dtype", "flags", "ndim", "size", "squeeze", "strides")


def _attribute(array, name):
    if name not in _REAL_ATTRIBUTES:
        raise AttributeError(f"a device array has no attribute {name!r}")
    return getattr(array._ary, name)


def _interface(array):
    host = array._ary
    return {
        "shape": host.shape,
        "strides": None if host.flags.c_contiguous else host.strides,
        "data": (host.ctypes.data if host.size else 0, False),
        "typestr": host.dtype.str,
        "stream": getattr(array.stream, "handle", None),
        "version": 3,
    }


def _device_array(device, shape, strides, dtype, stream):
    host = np.ndarray(shape, dtype, strides=strides)
    host.ravel("K").view(np.uint8)[:] = memory.POISON
    return FakeCUDAArray(host, stream)


for _name in _ARITHMETIC.split():
    delattr(FakeCUDAArray, f"__{_name}__")
FakeCUDAArray.__hash__ = object.__hash__
FakeCUDAArray.__getattr__ = _attribute
FakeCUDAArray.__array__ = lambda array, dtype=None, copy=None: np.array(array._ary, dtype)
FakeCUDAArray.__cuda_array_interface__ = property(_interface)
FakeCUDAArray.device_ctypes_pointer = property(lambda x: c_void_p(_interface(x)["data"][0]))
FakeCUDAArray.gpu_data = property(lambda x: SimpleNamespace(size=x._ary.nbytes))
driver.numba_array = _device_array

kernel.BlockManager = threads.Block
for _name, _member in threads.KERNEL_API.items():
    setattr(kernelapi.FakeCUDAModule, _name, _member)

sys.modules["numbaops._cuda.device.driver"] = driver
sys.modules["numbaops._cuda.compile.instructions"] = instructions
memory.watch_views()
