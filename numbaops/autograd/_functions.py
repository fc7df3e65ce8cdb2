"""Gradients of functions of plain arrays."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._ops import backpropagation
from numbaops._ops.arguments import ArrayLike
from numbaops._ops.devices import to_host
from numbaops.autograd._tensor import Tensor, no_grad, recording, separate

# The arguments of the gradient functions that are running.
_enclosing: ContextVar[frozenset[Tensor]] = ContextVar("numbaops.enclosing", default=frozenset())


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0
) -> Callable[..., tuple[Any, Any]]:
    """The function that gives both the scalar `f(*args)` and its gradient, as plain arrays.

    Args:
        f: Is called with a tensor in place of each argument that `argnums` names.
        argnums: The position of one argument, or several positions for a tuple of gradients.

    Returns:
        A function with the arguments of `f`, which returns `(value, gradient)`. Each gradient has
        its argument's shape, dtype and device.
    """

    @functools.wraps(f)
    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))
        outer = _enclosing.get()
        with setting(recording, True):
            leaves = {k: _argument(args[k], k) for k in positions}
            with setting(_enclosing, outer.union(leaves.values())):
                output = _result(f, args, kwargs, leaves)
        nodes = backpropagation.ancestry(output)
        if outer.intersection(nodes):
            raise NotImplementedError("gradients of gradients are not supported")
        seed = backpropagation.unit_seed(output)
        gradients = separate(backpropagation.backpropagate(nodes, seed, [*leaves.values()]))
        value = output.data[()] if isinstance(output.data, np.ndarray) else output.data
        return value, tuple(gradients) if isinstance(argnums, Sequence) else gradients[0]

    return evaluate


def _result(
    f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], tensors: dict[int, Tensor]
) -> Tensor:
    """What `f` gives with the `tensors` in place of the arguments at their positions."""
    output = f(*[tensors.get(k, arg) for k, arg in enumerate(args)], **kwargs)
    if output is None or isinstance(output, tuple | list | dict):
        raise TypeError(f"the function must return one array, not {type(output).__name__}")
    output = output if isinstance(output, Tensor) else Tensor(output)
    backpropagation.require_real("the function's result", output)
    return output


def _positions(argnums: int | Sequence[int], count: int) -> tuple[int, ...]:
    try:
        return normalize_axis_tuple(argnums, count, "argnums")
    except np.exceptions.AxisError:
        raise TypeError(f"argnums is {argnums}, but {count} arguments came by position") from None


def _argument(value: ArrayLike, position: int) -> Tensor:
    if isinstance(value, Tensor) and value in _enclosing.get():
        raise NotImplementedError("gradients of gradients are not supported")
    leaf = Tensor(value)
    backpropagation.require_real(f"argument {position}", leaf)
    leaf.requires_grad = True
    return leaf


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The function that gives the gradient of the scalar `f(*args)`. See `value_and_grad`."""
    evaluate = value_and_grad(f, argnums)

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return evaluate(*args, **kwargs)[1]

    return gradient


def gradcheck(
    f: Callable[..., Any], *args: Any, eps: float = 1e-6, rtol: float = 1e-5, atol: float = 1e-7
) -> bool:
    """Compare the gradients of `f(*args)` with central differences, in float64 on the host.

    Each argument that holds floats is checked, at two calls of `f` per element. A result with
    several elements is projected on a fixed random direction, leaving out its NaNs and infs.

    Args:
        f: A function of tensors that returns one.
        *args: Its arguments. Those that hold no floats are passed as they are.
        eps: The step of the differences, relative to an element's size where that is above 1.
        rtol: The relative tolerance.
        atol: The absolute tolerance.

    Returns:
        True.

    Raises:
        AssertionError: If a gradient differs. It names the argument and the element.
    """
    points = {k: point for k, arg in enumerate(args) if (point := _floats(arg)) is not None}
    if not points:
        raise TypeError("gradcheck needs an argument that holds floats")

    @no_grad()
    def values_at(position: int, index: Any, value: float) -> np.ndarray:
        moved = points[position].copy()
        moved[index] = value
        tensors = {k: Tensor(array) for k, array in (points | {position: moved}).items()}
        return _result(f, args, {}, tensors).data[counted]

    leaves = {k: Tensor(point, requires_grad=True) for k, point in points.items()}
    with setting(recording, True):
        output = _result(f, args, {}, leaves)
    counted = np.isfinite(output.data)
    direction = np.where(counted, np.random.default_rng(0).uniform(0.5, 1.5, counted.shape), 0)
    gradients = backpropagation.backpropagate(
        backpropagation.ancestry(output), output._like(direction), [*leaves.values()]
    )
    for (position, point), gradient in zip(points.items(), gradients, strict=True):
        for index, value in np.ndenumerate(point):
            expected = 0.0
            if np.isfinite(value):
                step = eps * max(1, abs(value))
                above, below = (values_at(position, index, value + h) for h in (step, -step))
                expected = (above - below) @ direction[counted] / (2 * step)
            if not abs(gradient[index] - expected) <= atol + rtol * abs(expected):
                raise AssertionError(
                    f"the gradient in argument {position} at {index} is {gradient[index]}, "
                    f"but finite differences give {expected}"
                )
    return True


def _floats(value: Any) -> np.ndarray | None:
    """`value` in float64, if it holds real floats."""
    array = to_host(value.data if isinstance(value, Tensor) else value)
    return array.astype(np.float64) if dtypes.kind(array.dtype) == "f" else None
