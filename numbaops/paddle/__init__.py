"""Our ops under PaddlePaddle's names and conventions: `import numbaops.paddle as paddle`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _np

from numbaops._core import dtypes as _dtypes
from numbaops.paddle import base as base
from numbaops.paddle import fluid as fluid
from numbaops.paddle import static as static
from numbaops.paddle import tensor as tensor
from numbaops.paddle._array_functions import empty_like as empty_like
from numbaops.paddle._array_functions import sign as sign
from numbaops.paddle._context import CPUPlace as CPUPlace
from numbaops.paddle._context import CUDAPlace as CUDAPlace
from numbaops.paddle._context import XPUPlace as XPUPlace
from numbaops.paddle._context import disable_static as disable_static
from numbaops.paddle._context import enable_static as enable_static
from numbaops.paddle._context import in_dynamic_mode as in_dynamic_mode
from numbaops.paddle._functions import nansum as nansum
from numbaops.paddle._functions import signbit as signbit
from numbaops.paddle._functions import sum as sum
from numbaops.paddle._functions import unique as unique
from numbaops.paddle._tensors import Tensor as Tensor
from numbaops.paddle._tensors import to_tensor as to_tensor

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


if not _TYPE_CHECKING:
    __all__ = sorted(name for name in (*globals(), "bfloat16") if not name.startswith("_"))
