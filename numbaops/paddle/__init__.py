"""Our ops under PaddlePaddle's names and conventions: `import numbaops.paddle as paddle`."""

import numpy as _np

from numbaops._core import dtypes as _dtypes
from numbaops.paddle import base, fluid, static, tensor
from numbaops.paddle._array_functions import empty_like, sign
from numbaops.paddle._context import (
    CPUPlace,
    CUDAPlace,
    XPUPlace,
    disable_static,
    enable_static,
    in_dynamic_mode,
)
from numbaops.paddle._functions import nansum, signbit, sum, unique
from numbaops.paddle._tensors import Tensor, to_tensor

bool = _np.dtype("bool")
uint8 = _np.dtype("uint8")
int8 = _np.dtype("int8")
int16 = _np.dtype("int16")
int32 = _np.dtype("int32")
int64 = _np.dtype("int64")
float16 = _np.dtype("float16")
float32 = _np.dtype("float32")
float64 = _np.dtype("float64")
complex64 = _np.dtype("complex64")
complex128 = _np.dtype("complex128")
# Made on first use, since `ml_dtypes` is slow to import.
bfloat16: _np.dtype


def __getattr__(name: str) -> _np.dtype:
    if name != "bfloat16":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _dtypes.bfloat16()


__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Tensor",
    "XPUPlace",
    "base",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "disable_static",
    "empty_like",
    "enable_static",
    "float16",
    "float32",
    "float64",
    "fluid",
    "in_dynamic_mode",
    "int8",
    "int16",
    "int32",
    "int64",
    "nansum",
    "sign",
    "signbit",
    "static",
    "sum",
    "tensor",
    "to_tensor",
    "uint8",
    "unique",
]
