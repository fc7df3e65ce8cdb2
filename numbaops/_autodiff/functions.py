"""The array functions that both `numbaops.autograd` and `numbaops.graph` export."""

from numbaops._autodiff.arithmetic import (
    abs,
    exp,
    expm1,
    log,
    log1p,
    logaddexp,
    maximum,
    minimum,
    sign,
    sqrt,
    tanh,
    where,
)
from numbaops._autodiff.clip_cast import astype, clip, nan_to_num
from numbaops._autodiff.concatenate import concatenate, stack
from numbaops._autodiff.reshape import reshape, transpose

__all__ = [
    "abs",
    "astype",
    "clip",
    "concatenate",
    "exp",
    "expm1",
    "log",
    "log1p",
    "logaddexp",
    "maximum",
    "minimum",
    "nan_to_num",
    "reshape",
    "sign",
    "sqrt",
    "stack",
    "tanh",
    "transpose",
    "where",
]
