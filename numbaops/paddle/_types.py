"""Paddle's dtypes, and its ways to name them."""

import enum

import numpy as np

from numbaops._calls.devices import to_host
from numbaops._core import dtypes
from numbaops._core.types import Argument
from numbaops.autograd import Tensor


class VarType(enum.IntEnum):
    """The numbers by which Paddle's operators name dtypes."""

    BOOL = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    FP32 = 5
    FP64 = 6
    UINT8 = 20
    INT8 = 21
    BF16 = 22
    COMPLEX64 = 23
    COMPLEX128 = 24


_NAMES = {
    member.value: member.name.lower().replace("fp", "float").replace("bf", "bfloat")
    for member in VarType
}


def dtype_of(name: Argument) -> np.dtype:
    """The dtype that Paddle means by a string, a NumPy type or a `VarType`."""
    name = _NAMES.get(name, name) if isinstance(name, int) else name
    # Paddle has no uint16, and uses that name for bfloat16.
    if (isinstance(name, str) and name == "bfloat16") or np.dtype(name).name == "uint16":
        return dtypes.bfloat16()
    dtype = dtypes.native(np.dtype(name))
    if dtype.name not in _NAMES.values():
        raise TypeError(f"Paddle has no dtype {dtype}")
    return dtype


def convert_dtype(dtype: Argument) -> str:
    """The name of a dtype. As in Paddle, that of bfloat16 is "uint16"."""
    return dtype_of(dtype).name.replace("bfloat16", "uint16")


def from_numpy(data: Argument) -> np.ndarray:
    """`data` as a NumPy array, with uint16 read as the bits of bfloat16."""
    if np.ma.isMaskedArray(data):
        raise TypeError("a tensor has no mask: fill the gaps with NaN, by `a.filled(np.nan)`")
    array = to_host(data.data if isinstance(data, Tensor) else data)
    is_bits = array.dtype.name == "uint16"
    return array.astype(np.uint16, copy=False).view(dtypes.bfloat16()) if is_bits else array


def to_numpy(array: Argument) -> np.ndarray:
    """A copy of `array` on the host, with bfloat16 as its bits in uint16."""
    host = array.copy() if isinstance(array, np.ndarray) else to_host(array)
    return host.view(np.uint16) if dtypes.is_bfloat16(host.dtype) else host
