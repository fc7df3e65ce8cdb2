"""Reverse-mode gradients of the `numbaops` functions, and of enough arithmetic to write a model."""

from numbaops._autodiff import functions as _functions_of_arrays
from numbaops._autodiff.functions import *  # noqa: F403
from numbaops.autograd._functions import grad, gradcheck, value_and_grad
from numbaops.autograd._tensor import Tensor, no_grad

__all__ = ["Tensor", "grad", "gradcheck", "no_grad", "value_and_grad"]
__all__ += _functions_of_arrays.__all__
