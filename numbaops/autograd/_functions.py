"""Gradients of functions of plain arrays."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numbaops._autodiff import backpropagation, pytrees
from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.devices import is_on_gpu, to_device, to_host
from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import scopes
from numbaops._fusion.reachability import Survey
from numbaops._ops.elementwise.creation import full_like
from numbaops.autograd._tensor import Tensor, enclosing, no_grad, recording, snapshot

# A function can bend within the first step: `log` near zero, or `std` of data far from it.
_STEP_SCALES = (1, 1e-2, 1e-4, 1e-6)
# Copying a smaller argument is quicker than finding out whether the function can change it.
_SURVEYED_BYTES = 1 << 18


def value_and_grad(
    f: Callable[..., AnyArray], argnums: int | Sequence[int] = 0
) -> Callable[..., tuple[AnyArray, Any]]:
    """The function that gives both the scalar `f(*args)` and its gradient, as plain arrays.

    Args:
        f: Is called with a tensor in place of each argument that `argnums` names. Such an
            argument may also be a list, tuple or dict of arrays, nested to any depth.
        argnums: The position of one argument, or several positions for a tuple of gradients.

    Returns:
        A function with the arguments of `f`, which returns `(value, gradient)`. Each gradient has
        its array's shape, dtype and device, and stands in the same containers.
    """

    @functools.wraps(f)
    def evaluate(*args: Argument, **kwargs: Argument) -> tuple[AnyArray, Any]:
        positions = _positions(argnums, len(args))
        constants = [arg for k, arg in enumerate(args) if k not in positions]
        survey = functools.cache(lambda: Survey(f, [*constants, kwargs]))
        with scopes.fusing(has_handlers=True):
            value, found = _value_and_gradients(f, args, kwargs, positions, survey)
        gradients = [_on_each_array(lambda *_: next(found), args[k], k) for k in positions]
        return value, tuple(gradients) if np.ndim(argnums) else gradients[0]

    return evaluate


def _value_and_gradients(
    f: Callable[..., AnyArray],
    args: Sequence[Argument],
    kwargs: dict[str, Argument],
    positions: Sequence[int],
    survey: Callable[[], Survey],
) -> tuple[AnyArray, Iterator[AnyArray]]:
    """The record ends with this call, so that what it has deferred needn't be computed."""
    leaves: list[Tensor] = []

    def as_leaf(value: ArrayLike, name: str) -> Tensor:
        leaves.append(leaf := _argument(value, name))
        # Records don't copy these leaves, so each is copied here, unless `f` can't change it.
        node, array = leaf._node, leaf._array
        if type(array) is np.ndarray and array.nbytes <= _SURVEYED_BYTES:
            node.value = array.copy("K")
        elif type(array) is not np.ndarray or survey().obstacle or survey().may_reach(array):
            node.value = snapshot(array)
        return leaf

    with setting(recording, True):
        passed = {k: _on_each_array(as_leaf, args[k], k) for k in positions}
        output = _result(f, [passed.get(k, arg) for k, arg in enumerate(args)], kwargs, leaves)
    nodes = backpropagation.ancestry(output._node)
    if enclosing.get().intersection(nodes):
        raise NotImplementedError("gradients of gradients are not supported")
    seed = backpropagation.unit_seed(output._node)
    found = backpropagation.backpropagate(nodes, seed, [leaf._node for leaf in leaves])
    value = output.data
    return np.array(value)[()] if isinstance(value, np.ndarray) else value, iter(found)


def _on_each_array(
    function: Callable[[Any, str], Any], argument: Argument, position: int
) -> Argument:
    """The argument with `function(array, name)` in place of each of its arrays."""
    return pytrees.mapped(function, argument, f"argument {position}", pytrees.is_literal)


def _result(
    f: Callable[..., AnyArray],
    args: Sequence[AnyArray],
    kwargs: dict[str, Any],
    leaves: Iterable[Tensor],
) -> Tensor:
    """What `f` gives for arguments that hold the `leaves`."""
    with setting(enclosing, enclosing.get().union([leaf._node for leaf in leaves])):
        output = f(*args, **kwargs)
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


def _argument(value: ArrayLike, name: str) -> Tensor:
    if isinstance(value, Tensor) and value._node in enclosing.get():
        raise NotImplementedError("gradients of gradients are not supported")
    try:
        leaf = Tensor(value)
    except TypeError as error:
        raise TypeError(f"{name} can't be used: {error}") from None
    backpropagation.require_real(name, leaf)
    leaf.requires_grad = True
    return leaf


def grad(f: Callable[..., AnyArray], argnums: int | Sequence[int] = 0) -> Callable[..., AnyArray]:
    """The function that gives the gradient of the scalar `f(*args)`. See `value_and_grad`."""
    evaluate = value_and_grad(f, argnums)

    @functools.wraps(f)
    def gradient(*args: Argument, **kwargs: Argument) -> AnyArray:
        return evaluate(*args, **kwargs)[1]

    return gradient


def gradcheck(
    f: Callable[..., AnyArray],
    *args: Argument,
    eps: float = 1e-6,
    rtol: float = 1e-5,
    atol: float = 1e-7,
) -> bool:
    """Compare the gradients of `f(*args)` with central differences, in float64.

    Each array that holds floats is checked, at two calls of `f` per element, and again with
    shorter steps where those disagree. A result with several elements is projected on a fixed
    random direction, leaving out its NaNs and infs.

    Args:
        f: A function of tensors that returns one.
        *args: Its arguments: arrays, or lists, tuples and dicts of them. They stay on their
            device, and those that hold no floats are passed as they are.
        eps: The step of the differences, relative to an element's size where that is above 1.
        rtol: The relative tolerance.
        atol: The absolute tolerance.

    Returns:
        True.

    Raises:
        AssertionError: If a gradient differs. It names the argument and the element.
        ValueError: If the result has nothing but NaNs and infs, which would check nothing.
    """
    given: dict[str, Any] = {}
    for position, argument in enumerate(args):
        _on_each_array(lambda array, name: given.update({name: array}), argument, position)
    points = {name: point for name, x in given.items() if (point := _floats(x)) is not None}
    if not points:
        raise TypeError("gradcheck needs an argument that holds floats")

    def result(tensors: dict[str, Tensor]) -> Tensor:
        passed = [
            _on_each_array(lambda x, name: tensors.get(name, x), arg, k)
            for k, arg in enumerate(args)
        ]
        return _result(f, passed, {}, tensors.values())

    @no_grad()
    def values_at(name: str, index: AnyArray, value: float) -> np.ndarray:
        moved = points[name].copy()
        moved[index] = value
        return _values(result(leaves | {name: Tensor(_on_device_of(given[name], moved))}))[counted]

    def slopes(name: str, index: AnyArray, value: float) -> Iterator[float]:
        if not np.isfinite(value):
            yield 0.0
            return
        for scale in _STEP_SCALES:
            step = scale * eps * max(1, abs(value))
            ends = value + step, value - step
            with np.errstate(all="ignore"):
                above, below = (values_at(name, index, end) for end in ends)
                slope = (above - below) @ direction[counted] / (ends[0] - ends[1])
            yield slope

    leaves = {
        name: Tensor(_on_device_of(given[name], point), True) for name, point in points.items()
    }
    with setting(recording, True):
        output = result(leaves)
    counted = np.isfinite(_values(output))
    if counted.size and not counted.any():
        raise ValueError("gradcheck has nothing to compare: the result has no finite value")
    direction = np.where(counted, np.random.default_rng(0).uniform(0.5, 1.5, counted.shape), 0)
    nodes, targets = backpropagation.ancestry(output._node), [x._node for x in leaves.values()]
    seed = output._like(_on_device_of(output, direction))
    gradients = map(to_host, backpropagation.backpropagate(nodes, seed, targets))
    for (name, point), gradient in zip(points.items(), gradients, strict=True):
        for index, value in np.ndenumerate(point):
            estimates = slopes(name, index, value)
            expected = next(estimates)
            # A step that is too short to move the result would agree with a missing gradient.
            candidates = itertools.chain([expected], filter(None, estimates))
            if not any(
                abs(gradient[index] - x) <= atol + rtol * abs(x) < np.inf for x in candidates
            ):
                raise AssertionError(
                    f"the gradient in {name} at {index} is {gradient[index]}, "
                    f"but finite differences give {expected}"
                )
    return True


def _values(value: Argument) -> np.ndarray:
    return to_host(value.data if isinstance(value, Tensor) else value)


def _on_device_of(like: AnyArray, values: np.ndarray) -> AnyArray:
    """`values`, as an array of the same library if `like` is on a GPU."""
    like = like.data if isinstance(like, Tensor) else like
    return full_like(like, to_device(values), values.dtype) if is_on_gpu(like) else values


def _floats(value: Argument) -> np.ndarray | None:
    """`value` in float64, if it holds real floats."""
    array = _values(value)
    return array.astype(np.float64) if dtypes.kind(array.dtype) == "f" else None
