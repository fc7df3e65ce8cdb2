"""Our tensors and graph symbols, with Paddle's attributes and methods."""

from typing import Any

import numpy as np

from numbaops import autograd, graph
from numbaops._autodiff import backpropagation
from numbaops._autodiff.expression import Expression, by_numpy
from numbaops._calls.devices import to_host
from numbaops._core import dtypes
from numbaops._core.types import Argument
from numbaops._ops.elementwise.creation import ones_like
from numbaops.autograd._tensor import recording
from numbaops.paddle import _functions
from numbaops.paddle._context import PlaceLike, place_of, put
from numbaops.paddle._types import dtype_of, from_numpy, to_numpy

_DEFAULT_TYPES = {dtypes.FLOAT64: dtypes.FLOAT32, dtypes.COMPLEX128: np.dtype(np.complex64)}


class _Conventions(Expression):
    __slots__ = ()

    nansum = _functions.nansum
    sign = _functions.sign
    signbit = _functions.signbit
    sum = _functions.sum
    unique = _functions.unique

    @property
    def shape(self) -> Any:
        """A list of the lengths, with -1 for one not yet known."""
        return [-1 if length is None else length for length in self._node.spec.shape]

    @property
    def stop_gradient(self) -> bool:
        """Whether the ops that use it from now on take it for a constant."""
        return not self._node.requires_grad

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if not stop:
            backpropagation.require_real("a tensor", self)
        self._node.requires_grad = not stop


class Tensor(_Conventions, autograd.Tensor):
    """An eager tensor, from `to_tensor`. It is a `numbaops.autograd.Tensor` too."""

    __module__ = "numbaops.paddle"
    __slots__ = ()

    @property
    def grad(self) -> Any:
        """The sum of the gradients so far, as a tensor, or None. Set it to None to start again."""
        gradient = self._node.gradient
        return None if gradient is None else type(self)(gradient)

    @grad.setter
    def grad(self, gradient: Argument) -> None:
        self._node.gradient = None if gradient is None else self._like(gradient)

    def backward(self, grad_tensor: Argument = None, retain_graph: bool = False) -> None:
        """Add to the `grad` of each tensor that wants one. `grad_tensor` is ones by default."""
        super().backward(
            ones_like(self._array) if grad_tensor is None else grad_tensor, retain_graph
        )

    def numpy(self) -> np.ndarray:
        """A copy of the values, as a NumPy array. bfloat16 comes as its bits, in uint16."""
        return to_numpy(self._array)

    def _constant(self) -> Any:
        # Paddle lets NumPy and `float` read any tensor.
        return self._array

    def __array_function__(
        self, function: Argument, kinds: Argument, args: Argument, kwargs: Argument
    ) -> Any:
        return by_numpy(function, args, kwargs)

    def _is_parameter(self) -> bool:
        # Paddle lets `x += y` bind any name to a new tensor.
        return super()._is_parameter() and not recording.get()

    def __repr__(self) -> str:
        traits = f"shape={self.shape}, dtype={self.dtype}, stop_gradient={self.stop_gradient}"
        values = np.array2string(to_host(self._array), separator=", ", prefix="Tensor(")
        return f"Tensor({traits},\n       {values})"


class Variable(_Conventions, graph.Symbol):
    """A tensor of a static program. It is a `numbaops.graph.Symbol` too."""

    __module__ = "numbaops.paddle.static"
    __slots__ = ()


def to_tensor(
    data: Argument, dtype: Argument = None, place: PlaceLike = None, stop_gradient: bool = True
) -> Tensor:
    """A new tensor with a copy of `data`.

    Args:
        data: A number, nested lists, a NumPy array or a tensor. uint16 holds the bits of bfloat16.
        dtype: By default that of `data`, except that Python's floats become float32.
        place: By default the CPU, or the place given to `disable_static`.
        stop_gradient: With False, `backward` computes its `grad`.
    """
    array = from_numpy(data)
    if dtype is None:
        is_literal = type(data) in (list, tuple, float, complex)
        dtype = _DEFAULT_TYPES.get(array.dtype, array.dtype) if is_literal else array.dtype
    tensor = Tensor(put(array.astype(dtype_of(dtype)), place_of(place)))
    tensor.stop_gradient = stop_gradient
    return tensor
