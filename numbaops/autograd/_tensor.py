"""Arrays that record the ops applied to them."""

import contextlib
import math
import operator
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self

import numpy as np

from numbaops._autodiff import backpropagation
from numbaops._autodiff.arithmetic import array_of
from numbaops._autodiff.expression import Expression, Kind, data_of, handler, refuse_output
from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.warning import warn
from numbaops._calls.devices import is_on_gpu, to_host
from numbaops._core import derivatives, dtypes, saved_for_backward, torch_tensors
from numbaops._core.dispatch import register, setting, spec_of
from numbaops._core.op import Op
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import scopes
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.node import Node, record, sources_of
from numbaops._gradients import backward

recording = ContextVar("numbaops.autograd.recording", default=True)
# The nodes of the arguments of the gradient functions that are running.
enclosing: ContextVar[frozenset[Node]] = ContextVar("numbaops.enclosing", default=frozenset())

_HOW_TO_UPDATE = "update a parameter within `with no_grad():`, as `w -= step`"

# Threads may add to the gradient of one shared tensor.
_accumulating = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_accumulating.acquire,
        after_in_parent=_accumulating.release,
        after_in_child=_accumulating.release,
    )


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """Record nothing within this `with` block, or decorated function. Other threads still do."""
    with setting(recording, False):
        yield


def _in_place(operate: Callable[[Any, Any], Any]) -> Callable[[Kind, ArrayLike], Kind]:
    """Within `no_grad` it updates a parameter. The name of any other is bound to a new tensor."""

    def update(self: Any, other: ArrayLike) -> AnyArray:
        if not self._is_parameter():
            return operate(self, other)
        if recording.get():
            raise RuntimeError(
                "this would record the update of a tensor that requires a gradient, and leave an "
                f"op's result in its place: {_HOW_TO_UPDATE}"
            )
        # Records hold the old array, which stays as it is.
        node, result = self._node, operate(self, other)
        is_alike = isinstance(result, Tensor) and result._node.spec == node.spec
        node.value = result._node.value if is_alike else self._like(result, "the result")
        return self

    return update


class Tensor(Expression):
    """An array that can have a gradient. It has operators, and `numbaops` functions take it.

    Args:
        data: A NumPy array or what converts to one, a GPU array, or a torch tensor. The tensor
            shares its memory.
        requires_grad: Whether `backward` computes its `grad`. That needs real floats.
    """

    __module__ = "numbaops.autograd"
    __slots__ = ()

    def __init__(self, data: ArrayLike, requires_grad: bool = False) -> None:
        array = array_of(data_of(data))
        self._node = scopes.node_of(np.asarray(array) if type(array) is Deferred else array)
        self.requires_grad = requires_grad

    @classmethod
    def _of(cls, node: Node) -> Self:
        self = object.__new__(cls)
        self._node = node
        if node.value is None:
            node.holder = weakref.ref(self)
        return self

    def _is_result(self) -> bool:
        return self._node.op is not None or self._node.is_freed

    def _is_parameter(self) -> bool:
        node = self._node
        return node.requires_grad and not self._is_result() and node not in enclosing.get()

    @property
    def _array(self) -> AnyArray:
        """Its node's array. That of a recorded result is read-only, and so are views of it."""
        array = scopes.computed(self._node)
        if type(array) is np.ndarray and self._is_result():
            array.flags.writeable = False
        return array

    @property
    def data(self) -> AnyArray:
        """The array that it holds, on whichever device that is.

        Between backward passes, assign to it to update a parameter: `w.data -= 0.1 * w.grad`.
        A backward pass may need a recorded op's result, so that is read-only, or else a copy.
        """
        array = self._array
        if not (self._is_result() or self._node in enclosing.get()):
            return array
        if isinstance(array, np.ndarray):
            return np.broadcast_to(array, array.shape) if array.flags.writeable else array
        return snapshot(array)

    @data.setter
    def data(self, data: ArrayLike) -> None:
        if self._node in enclosing.get():
            raise RuntimeError(
                "the data of an argument can't be replaced while its gradient is being taken: "
                "compute a new tensor from it, or pass other data"
            )
        new = Tensor(data)
        if new._node.spec != self._node.spec:
            raise ValueError(
                f"the new data is {new.dtype} of shape {new.shape}, "
                f"but the tensor is {self.dtype} of shape {self._node.spec.shape}"
            )
        if self._is_result():
            # Later ops have recorded the old node.
            self._node = self.__copy__()._node
        self._node.value = snapshot(new._array) if self._is_result() else new._array
        self._node.magnitude = None

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._node.spec.shape)  # type: ignore[arg-type]

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow into it from the ops that use it from now on."""
        return self._node.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted:
            backpropagation.require_real("a tensor", self)
        self._node.requires_grad = bool(wanted)

    @property
    def grad(self) -> AnyArray:
        """The sum of the gradients from `backward` so far, as a plain array, or None.

        Set it to None to start again. A recorded op's result keeps none, and warns of that.
        """
        if self._node.gradient is None and self._is_result():
            warn(
                "this tensor is an op's result, which keeps no gradient. If it took a parameter's "
                f"place, as after `w = w - step`: {_HOW_TO_UPDATE}",
                UserWarning,
            )
        return self._node.gradient

    @grad.setter
    def grad(self, gradient: AnyArray) -> None:
        self._node.gradient = None if gradient is None else self._like(gradient)

    def backward(self, gradient: ArrayLike | None = None, retain_graph: bool = False) -> None:
        """Add this tensor's gradient to the `grad` of each tensor that requires one.

        Args:
            gradient: The upstream gradient, of this tensor's shape. A scalar needs none.
            retain_graph: Keep the record, for another backward pass. By default it is freed.
        """
        backpropagation.require_real("the output", self)
        if not self._node.requires_grad:
            raise RuntimeError("this tensor was computed from none that requires a gradient")
        nodes = backpropagation.ancestry(self._node)
        if any(node.is_freed for node in nodes):
            raise RuntimeError(
                "an earlier backward pass has freed this record: give that one retain_graph=True, "
                "or detach() what it computed"
            )
        seed = backpropagation.unit_seed(self._node) if gradient is None else self._like(gradient)
        leaves = [node for node in nodes if node.op is None and node.requires_grad]
        gradients = backpropagation.backpropagate(nodes, seed, leaves)
        with _accumulating:
            for leaf, new in zip(leaves, gradients, strict=True):
                leaf.gradient = new if leaf.gradient is None else backward.add(leaf.gradient, new)
        for node in () if retain_graph else nodes:
            if node.op:
                node.op, node.sources, node.is_freed = None, (), True
                if node.value is not None or node.is_held:
                    node.settle(scopes.computed(node))

    def _like(self, values: ArrayLike, what: str = "the gradient") -> AnyArray:
        """A copy of the caller's `values`, in this tensor's dtype and on its device."""
        given, (shape, dtype) = Tensor(values), self._node.spec
        if given.shape != shape:
            raise ValueError(f"{what} has shape {given.shape}, but the tensor has {shape}")
        if dtypes.kind(given.dtype) not in "biuf":
            raise TypeError(f"{what} must hold real numbers, not {given.dtype}")
        return backward.fused(
            derivatives.first_operand, dtypes.native(dtype), given._array, self._array
        )

    def detach(self) -> Self:
        """A constant tensor with the same data."""
        return self._of(scopes.node_of(self.data))

    def numpy(self) -> np.ndarray:
        """The values as a NumPy array. It shares the memory of `data`, unless that is on a GPU."""
        return to_host(self.data)

    def item(self) -> Argument:
        """The only element, as a Python number."""
        return to_host(self._array).item()

    def _constant(self) -> AnyArray:
        if self._node.requires_grad and not self._node.is_freed and recording.get():
            raise TypeError(
                "this would cut off the gradient of a tensor that requires one. Use the functions "
                "of numbaops and numbaops.autograd, or detach(), numpy() or item() if that is meant"
            )
        return self.data

    def __array__(self, dtype: AnyArray = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._constant(), dtype, copy=copy)

    def __float__(self) -> float:
        self._constant()
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"an index must be one integer, not {self.dtype} of shape {self.shape}")
        return self.item()

    def __bool__(self) -> bool:
        return bool(to_host(self._array))

    __iadd__, __isub__ = _in_place(operator.add), _in_place(operator.sub)
    __imul__, __itruediv__ = _in_place(operator.mul), _in_place(operator.truediv)
    __ipow__, __imatmul__ = _in_place(operator.pow), _in_place(operator.matmul)

    def __copy__(self) -> Self:
        scopes.computed(self._node)
        twin = Node()
        vars(twin).update(vars(self._node))
        return self._of(twin)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        return f"Tensor({self._array!r}{', requires_grad=True' * self._node.requires_grad})"


def snapshot(array: AnyArray) -> AnyArray:
    """An array of the same kind and values, which no write to `array` can change."""
    if array is None or type(array) is np.ndarray:
        return saved_for_backward.of(array)
    if torch_tensors.is_tensor(array) and array.is_cpu:
        return torch_tensors.from_numpy(saved_for_backward.of(torch_tensors.to_numpy(array)))
    return backward.copy(array, spec_of(array).dtype) if is_on_gpu(array) else array


def _apply(op: Op, arrays: tuple[AnyArray, ...], params: dict[str, Any], out: AnyArray) -> AnyArray:
    if out is not None:
        refuse_output(op.name, out)
    operands: list[AnyArray] = list(arrays)
    for position, array in enumerate(arrays):
        if isinstance(array, Tensor):
            operands[position], wrap = array._node, array._of
        elif type(array) is Deferred:
            operands[position] = np.asarray(array._value("a tensor's op reads it"))
    sources = sources_of(op, operands) if recording.get() else []
    is_private = bool(sources)
    for position, operand in enumerate(operands):
        if not sources:
            operands[position] = arrays[position]._array if type(operand) is Node else operand
        elif type(operand) is not Node or not (operand.op or operand in enclosing.get()):
            # The op runs on the copies too, since its result may be a view of one.
            array = operand.value if type(operand) is Node else operand
            operands[position] = snapshot(array)
            is_private &= operands[position] is not array
        elif operand.is_borrowed:
            is_private = False
    params = saved_for_backward.of(params) if sources and params else params
    result = scopes.evaluate(op, operands, params)
    if type(result) is Node:
        # The user can write to a constant, and make a read-only operand writable again. And a
        # gradient rule is likely to need the result of a costly function.
        is_lazy = is_private and result.spec.dtype.kind == "f" and not result.is_costly
        result = result if is_lazy and scopes.may_wait(result) else scopes.computed(result)
    is_one = type(result) not in (tuple, list)
    nodes = [scopes.node_of(result)] if is_one else [*map(scopes.node_of, result)]
    if sources:
        record(nodes, op, operands, params, sources)
        for node in () if is_private else nodes:
            node.is_borrowed = getattr(node.value, "base", None) is not None
    return wrap(nodes[0]) if is_one else tuple(map(wrap, nodes))


register(handler(Tensor, 40, _apply))
