"""Device arrays in any layout."""

import numpy as np
from numpy.lib.array_utils import byte_bounds

import numbaops as nbo


class Exported:
    """An array of some other library, which offers only the CUDA Array Interface."""

    def __init__(self, memory, **interface):
        self.memory = memory
        self.__cuda_array_interface__ = memory.__cuda_array_interface__ | interface


def hold(x, shift=0):
    """`x` on the device with the very strides it has, `shift` elements past an aligned address."""
    low, high = byte_bounds(x) if x.size else (x.ctypes.data,) * 2
    offset = x.ctypes.data - low + shift * x.itemsize
    raw = np.zeros(high - low + shift * x.itemsize, np.uint8)
    np.ndarray(x.shape, x.dtype, raw, offset, x.strides)[...] = x
    memory = nbo.to_device(raw)
    address = memory.__cuda_array_interface__["data"][0] + offset
    # bfloat16 has no type string, but NumPy takes a dtype wherever it takes one.
    typestr = x.dtype if x.dtype.kind == "V" else x.dtype.str
    return Exported(
        memory, shape=x.shape, strides=x.strides, typestr=typestr, data=(address, False)
    )
