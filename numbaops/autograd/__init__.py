"""Reverse-mode gradients of the `numbaops` functions, and of enough arithmetic to write a loss."""

from numbaops._tracing.arithmetic import abs, exp, log, sign, sqrt, where
from numbaops._tracing.shaping import reshape, transpose
from numbaops.autograd._functions import grad, gradcheck, value_and_grad
from numbaops.autograd._tensor import Tensor, no_grad

__all__ = [
    "Tensor",
    "abs",
    "exp",
    "grad",
    "gradcheck",
    "log",
    "no_grad",
    "reshape",
    "sign",
    "sqrt",
    "transpose",
    "value_and_grad",
    "where",
]
