"""Gradients of functions of plain arrays."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._calls.arguments import ArrayLike
from numbaops._calls.devices import is_on_gpu, to_device, to_host
from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._ops.creation import full_like
from numbaops._tracing import backpropagation
from numbaops.autograd._tensor import Tensor, no_grad, recording

# The arguments of the gradient functions that are running.
_enclosing: ContextVar[frozenset[Tensor]] = ContextVar("numbaops.enclosing", default=frozenset())
# A function can bend within the first step: `log` near zero, or `std` of data far from it.
_STEP_SCALES = (1, 1e-2, 1e-4, 1e-6)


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
        gradients = backpropagation.backpropagate(nodes, seed, [*leaves.values()])
        value = output.data[()] if isinstance(output.data, np.ndarray) else output.data
        return value, tuple(gradients) if np.ndim(argnums) else gradients[0]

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
    if isinstance(value, Mapping):
        raise TypeError(f"argument {position} must be one array: list several in argnums")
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
    """Compare the gradients of `f(*args)` with central differences, in float64.

    Each argument that holds floats is checked, at two calls of `f` per element, and again with
    shorter steps where those disagree. A result with several elements is projected on a fixed
    random direction, leaving out its NaNs and infs.

    Args:
        f: A function of tensors that returns one.
        *args: Its arguments, which stay on their device. Those that hold no floats are passed as
            they are.
        eps: The step of the differences, relative to an element's size where that is above 1.
        rtol: The relative tolerance.
        atol: The absolute tolerance.

    Returns:
        True.

    Raises:
        AssertionError: If a gradient differs. It names the argument and the element.
        ValueError: If the result has nothing but NaNs and infs, which would check nothing.
    """
    points = {k: point for k, arg in enumerate(args) if (point := _floats(arg)) is not None}
    if not points:
        raise TypeError("gradcheck needs an argument that holds floats")

    @no_grad()
    def values_at(position: int, index: Any, value: float) -> np.ndarray:
        moved = points[position].copy()
        moved[index] = value
        tensors = leaves | {position: Tensor(_beside(args[position], moved))}
        return _values(_result(f, args, {}, tensors))[counted]

    def slopes(position: int, index: Any, value: float) -> Iterator[float]:
        if not np.isfinite(value):
            yield 0.0
            return
        for scale in _STEP_SCALES:
            step = scale * eps * max(1, abs(value))
            ends = value + step, value - step
            with np.errstate(all="ignore"):
                above, below = (values_at(position, index, end) for end in ends)
                slope = (above - below) @ direction[counted] / (ends[0] - ends[1])
            yield slope

    leaves = {k: Tensor(_beside(args[k], point), True) for k, point in points.items()}
    with setting(recording, True):
        output = _result(f, args, {}, leaves)
    counted = np.isfinite(_values(output))
    if counted.size and not counted.any():
        raise ValueError("gradcheck has nothing to compare: the result has no finite value")
    direction = np.where(counted, np.random.default_rng(0).uniform(0.5, 1.5, counted.shape), 0)
    nodes, seed = backpropagation.ancestry(output), output._like(_beside(output, direction))
    gradients = map(to_host, backpropagation.backpropagate(nodes, seed, [*leaves.values()]))
    for (position, point), gradient in zip(points.items(), gradients, strict=True):
        for index, value in np.ndenumerate(point):
            estimates = slopes(position, index, value)
            expected = next(estimates)
            # A step that is too short to move the result would agree with a missing gradient.
            candidates = itertools.chain([expected], filter(None, estimates))
            if not any(
                abs(gradient[index] - x) <= atol + rtol * abs(x) < np.inf for x in candidates
            ):
                raise AssertionError(
                    f"the gradient in argument {position} at {index} is {gradient[index]}, "
                    f"but finite differences give {expected}"
                )
    return True


def _values(value: Any) -> np.ndarray:
    return to_host(value.data if isinstance(value, Tensor) else value)


def _beside(like: Any, values: np.ndarray) -> Any:
    """`values`, as an array of the same library if `like` is on a GPU."""
    like = like.data if isinstance(like, Tensor) else like
    return full_like(like, to_device(values), values.dtype) if is_on_gpu(like) else values


def _floats(value: Any) -> np.ndarray | None:
    """`value` in float64, if it holds real floats."""
    array = _values(value)
    return array.astype(np.float64) if dtypes.kind(array.dtype) == "f" else None
