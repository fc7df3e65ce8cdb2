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
from numbaops._autodiff.composed import diff, dot, norm, ravel, squeeze
from numbaops._autodiff.concatenate import concatenate, stack
from numbaops._autodiff.reshape import reshape, transpose

__all__ = [
    "abs",
    "astype",
    "clip",
    "concatenate",
    "diff",
    "dot",
    "exp",
    "expm1",
    "log",
    "log1p",
    "logaddexp",
    "maximum",
    "minimum",
    "nan_to_num",
    "norm",
    "ravel",
    "reshape",
    "sign",
    "sqrt",
    "squeeze",
    "stack",
    "tanh",
    "transpose",
    "where",
]
