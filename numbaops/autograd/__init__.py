"""Reverse-mode gradients of the `numbaops` functions, and of enough arithmetic to write a model."""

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
from numbaops.autograd._functions import grad, gradcheck, value_and_grad
from numbaops.autograd._tensor import Tensor, no_grad

__all__ = [
    "Tensor",
    "abs",
    "astype",
    "clip",
    "concatenate",
    "exp",
    "expm1",
    "grad",
    "gradcheck",
    "log",
    "log1p",
    "logaddexp",
    "maximum",
    "minimum",
    "nan_to_num",
    "no_grad",
    "reshape",
    "sign",
    "sqrt",
    "stack",
    "tanh",
    "transpose",
    "value_and_grad",
    "where",
]
