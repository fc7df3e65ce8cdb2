"""Deferred arrays for data that isn't in NumPy's memory: on a GPU, or in dask's chunks.

These are simpler than the host's. No warning is owed, and nothing is known of what shares memory,
so all that is pending is computed before any call that is left to the arrays' own library.
"""

import collections
import copy
import functools
import math
import operator
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from numbaops._calls.common.functions import Entry
from numbaops._calls.entry import call, interceptors
from numbaops._core import layout, programs, torch_tensors
from numbaops._core.dispatch import Handler, apply, register, spec_of
from numbaops._core.layout import Layout
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import calls, operations, reductions
from numbaops._fusion.deferred import METADATA_FUNCTIONS, positional
from numbaops._fusion.devices import Device
from numbaops._fusion.expression import Expression
from numbaops._fusion.node import Node
from numbaops._fusion.operations import Function

# A kernel's arguments and registers limit the size of an expression.
_MOST_WEIGHT = 48


class RemoteRecording:
    """One call of a fused function on the arrays of a `device`."""

    def __init__(self, device: Device, log: list[str] | None) -> None:
        self.device, self.log, self.lock = device, log, threading.RLock()
        self.is_open = True
        self._pending: list[Node] = []

    def wrap(self, value: Argument) -> Argument:
        """A deferred array for an array of numbers on the device. Anything else as it is."""
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([self.wrap(item) for item in value])
        node = self.is_open and self.device.holds(value) and _leaf(value)
        return Remote(node, self) if node else value

    def record(self, function: Function, operands: Sequence[Argument]) -> "Remote | None":
        """The deferred result of an elementwise call, or None if it can't be fused."""
        nodes, is_urgent = list(operands), False
        for k, operand in enumerate(operands):
            is_ours = type(operand) is Remote and operand._recording is self
            if is_ours and operand._node.value is None:
                nodes[k] = operand._node
            elif is_ours or type(operand) is np.ndarray or self.device.holds(operand):
                array = operand._node.value if is_ours else operand
                constant = self.device.constant(array)
                if constant is None and type(array) is np.ndarray:
                    return None
                is_urgent |= constant is None and not is_ours
                nodes[k] = (
                    operand._node if is_ours else _leaf(array if constant is None else constant)
                )
        node = operations.record(function, *nodes) if self.is_open else None
        if node is None or node.needs_check or not self._supports(function, node):
            return None
        result = Remote(node, self)
        self._pending.append(node)
        if is_urgent or node.weight > _MOST_WEIGHT:
            self.compute(node)
        return result

    def compute(self, node: Node) -> AnyArray:
        """The value of a node."""
        with self.lock:
            if node.value is None:
                whole = Expression(node)
                node.settle(self.device.compute(whole.plan.producer, *whole.values()))
                self._describe(whole, "")
            return node.value

    def reduce(self, array: "Remote", entry: Entry, args: Any, kwargs: Any) -> Any:
        """Our reduction or scan of an array."""
        node = array._node
        consumer = node.value is None and reductions.consumer_of(entry, node.layout, args, kwargs)
        if consumer:
            whole = Expression(node)
            result = self.device.consume(consumer, whole.plan.producer, *whole.values())
            if result is not None:
                self._describe(whole, f"{entry.op.name} of ")
                return self.wrap(entry.op.deliver(result))
        may_write = len(args) > 1 or kwargs.get("out") is not None
        return self.unfused(entry.function, (array, *args), kwargs, may_write)

    def unfused(
        self,
        function: Callable[..., Any],
        args: Sequence[Argument],
        kwargs: Mapping[str, Argument],
        may_write: bool = True,
    ) -> Any:
        """Make a call on the real arrays."""
        given: dict[int, Remote] = {}
        args = _real(tuple(args), given)
        kwargs = {name: _real(value, given) for name, value in kwargs.items()}
        if may_write:
            self.flush()
        result = function(*args, **kwargs)
        return given[id(result)] if id(result) in given else self.wrap(result)

    def flush(self) -> None:
        """Compute all that the user's code can still refer to."""
        pending, self._pending = self._pending, []
        for node in pending:
            if node.is_held:
                self.compute(node)

    def close(self) -> None:
        """Compute what is left, and defer nothing more."""
        self.is_open = False
        self.flush()

    def _supports(self, function: Function, root: Node) -> bool:
        whole = Expression(root)
        if function in operations.OPERATORS and torch_tensors.is_tensor(whole.arrays[0].value):
            # Where NumPy would promote to a new dtype, torch's own operator chooses another.
            kinds = [x.layout.dtype for x in root.operands if isinstance(x, Node)]
            if root.layout.dtype not in (*kinds, np.bool):
                return False
        return all(self.device.supports(node.operation.instruction) for node in whole.nodes)

    def _describe(self, whole: Expression, before: str) -> None:
        if self.log is not None:
            self.log.append(f"kernel: {before}{programs.describe(whole.plan.producer)}")


def _real(value: Argument, given: "dict[int, Remote]") -> Argument:
    """An argument with real arrays in it. The deferred ones are noted in `given`, by those ids."""
    if type(value) is Remote:
        given[id(array := value._recording.compute(value._node))] = value
        return array
    if not isinstance(value, tuple | list | collections.deque):
        return value
    items = [_real(x, given) for x in value]
    if all(map(operator.is_, items, value)):
        return value
    return tuple(items) if isinstance(value, tuple) else items


def _leaf(array: AnyArray) -> Node | None:
    shape, dtype = spec_of(array)
    if dtype.type not in operations.NUMBERS:
        return None
    # Inference needs some strides. The device chooses the result's from the real ones.
    lengths: Any = shape
    strides = layout.dense_strides(lengths, dtype.itemsize, range(len(shape))[::-1])
    node = Node()
    node.value, node.layout = array, Layout(lengths, strides, dtype)
    return node


class Remote:
    """It has the attributes of the array that it stands for."""

    __slots__ = ("__weakref__", "_node", "_recording")
    __hash__ = None  # type: ignore[assignment]
    # CuPy and dask leave an operator to the operand with the higher priority.
    __array_priority__ = 500
    is_deferred = True

    def __init__(self, node: Node, recording: RemoteRecording) -> None:
        self._node, self._recording, node.holder = node, recording, weakref.ref(self)

    shape = property(lambda self: self._node.layout.shape)
    ndim = property(lambda self: len(self.shape))

    def __len__(self) -> int:
        return self.shape[0] if self.shape else len(self._recording.compute(self._node))

    def __getattr__(self, name: str) -> Any:
        recording, node = self._recording, self._node
        stored = node.value if node.value is not None else Expression(node).arrays[0].value
        # torch's attributes of these names have other meanings.
        if not torch_tensors.is_tensor(stored):
            if name in ("dtype", "size"):
                return node.layout.dtype if name == "dtype" else math.prod(self.shape)
            if hasattr(np.ndarray, name) and (entry := reductions.entry_for(name)):
                return functools.partial(self._reduce_or_call, entry, name)
        if name == "astype":
            return lambda *args, **kwargs: self._call(np.astype, (self, *args), kwargs, name)
        if not hasattr(stored, name):
            raise AttributeError(f"{type(stored).__name__!r} object has no attribute {name!r}")
        if name.startswith("__") or name in ("data", "data_ptr"):
            # Another library is about to get at the memory.
            recording.close()
        if callable(attribute := getattr(recording.compute(node), name)):
            return lambda *args, **kwargs: recording.unfused(attribute, args, kwargs)
        return recording.wrap(attribute)

    def _reduce_or_call(self, entry: Entry, name: str, *args: Any, **kwargs: Any) -> Any:
        if kwargs.keys() <= set(entry.op.names):
            return self._recording.reduce(self, entry, args, kwargs)
        return self._recording.unfused(operator.methodcaller(name, *args, **kwargs), [self], {})

    def _call(self, function: Function, args: Any, kwargs: Any, method: str = "") -> Any:
        """An elementwise function, or else what the library makes of it or of the `method`."""
        recording, operands = self._recording, positional(function, args, kwargs)
        with recording.lock:
            if operands and (result := recording.record(function, operands)) is not None:
                return result
            if method:
                function, args, kwargs = (
                    operator.methodcaller(method, *args[1:], **kwargs),
                    [self],
                    {},
                )
            return recording.unfused(function, args, kwargs, may_write=not operands)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc.nout == 1:
            return self._call(ufunc, inputs, options)
        return self._recording.unfused(getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Function, kinds: object, args: Any, kwargs: Any) -> Any:
        if function in METADATA_FUNCTIONS:
            return np.empty(0).__array_function__(function, (), args, kwargs)
        is_reduced = function.__module__ == "numpy" and args and args[0] is self
        if is_reduced and (entry := reductions.entry_for(function.__name__)):
            return self._recording.reduce(self, entry, args[1:], kwargs)
        return self._call(function, args, kwargs)

    def __getitem__(self, key: Argument) -> Any:
        return self._recording.unfused(operator.getitem, (self, key), {}, may_write=False)

    def __deepcopy__(self, memo: dict[int, object]) -> Any:
        return self._recording.unfused(functools.partial(copy.deepcopy, memo=memo), [self], {})

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._recording.compute(self._node).__reduce_ex__(protocol)


def _intercept(owner: Remote, op: Any, first: Argument, options: tuple[Argument, ...]) -> Any:
    given = calls.named_options(op, options)
    if first is owner and (entry := reductions.entry_for(op.name)) and entry.op is op:
        return owner._recording.reduce(owner, entry, (), given)
    return owner._recording.unfused(call, (op, first, *options), {}, may_write="out" in given)


def _apply(op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: Argument) -> Any:
    owner = next(x for x in (*arrays, out) if type(x) is Remote)
    return owner._recording.unfused(apply, (op, tuple(arrays), params, out), {}, out is not None)


def _method(function: Function, is_reflected: bool = False) -> Callable[..., Any]:
    return lambda *args: args[0]._call(function, args[::-1] if is_reflected else args, {})


_function: Any
_BINARY = *operations.OPERATORS, *operations.IN_PLACE, operator.matmul, divmod
for _function in (*_BINARY, *operations.UNARY, operator.setitem, operator.index, copy.copy):
    _name = _function.__name__.rstrip("_")
    setattr(Remote, f"__{_name}__", _method(_function))
    if hasattr(np.ndarray, f"__r{_name}__"):
        setattr(Remote, f"__r{_name}__", _method(_function, is_reflected=True))
for _function in (bool, int, float, complex, str, repr, format):
    setattr(Remote, f"__{_function.__name__}__", _method(_function))

interceptors[Remote] = _intercept
register(Handler(36, lambda x: type(x) is Remote, lambda x: Spec(*x._node.layout[::2]), _apply))
