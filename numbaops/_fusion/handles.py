"""What stands for a node in the user's code, and calling NumPy on it when nothing can be fused."""

import functools
import inspect
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, Self

import numpy as np

from numbaops._calls.common.arguments import NO_VALUE
from numbaops._core.layout import Layout
from numbaops._core.types import Argument
from numbaops._fusion import sites
from numbaops._fusion.node import Node, Storage, leaf
from numbaops._fusion.operations import NUMBERS
from numbaops._fusion.recording import Recording

# These write to an operand whatever their other arguments are.
_WRITING = frozenset([
    "at", "byteswap", "copyto", "fill", "fill_diagonal", "partition", "place", "put",
    "put_along_axis", "putmask", "setfield", "sort",
])  # fmt: skip
# So may a function that is given one of these.
_WRITING_PARAMETERS = ("out", "overwrite_input", "copy")
# Values that can't refer to an array's memory.
_INERT = (int, float, complex, str, bytes, slice, type, np.dtype, *map(type, [None, ..., NO_VALUE]))
_new_layout = functools.partial(tuple.__new__, Layout)
_EXPOSED = Storage()
_EXPOSED.is_exposed = True


class Handle:
    """A node of a recording. `Deferred` adds the interface of an array."""

    __slots__ = ("__weakref__", "_node", "_recording")
    # How a survey knows it, without importing this module.
    is_deferred = True

    def __init__(self, node: Node, recording: Recording) -> None:
        self._node, self._recording = node, recording
        if node.value is None:
            node.holder = node.storage.owner = weakref.ref(self)

    def _beside(self, array: np.ndarray, storage: Storage) -> Self | np.ndarray:
        """A handle for an existing array, while the recording lasts."""
        if not self._recording.is_open:
            return array
        # Small arrays spend most of their time here, and never need the node's layout.
        handle, node = object.__new__(type(self)), Node()
        node.value, node.storage = array, storage
        handle._node, handle._recording = node, self._recording
        return handle

    def _owning(self, array: np.ndarray) -> Self | np.ndarray:
        """A handle for an array that a call has just allocated."""
        handle = self._beside(array, storage := Storage())
        storage.owner = weakref.ref(handle)
        return handle

    def _value(self, reason: str) -> np.ndarray:
        """The array, for a use that neither keeps nor changes it."""
        if (value := self._node.value) is None:
            with self._recording.lock:
                return self._recording.compute(self._node, reason)
        return value

    def _exposed(self, reason: str) -> np.ndarray:
        """The array, for any use."""
        with self._recording.lock:
            return self._recording.expose(self._node, reason)

    def _node_of(self, operand: Argument) -> Argument:
        """An operand as `operations` takes it: an array as a node, and anything else as it is."""
        if isinstance(operand, Handle):
            node = operand._node
            if operand._recording is self._recording and not node.storage.is_exposed:
                if (array := node.value) is None:
                    return node
                node.layout = _new_layout((array.shape, array.strides, array.dtype))
                return node if array.ndim else array[()]
            # Even its shape may have changed.
            operand = operand._exposed("another call of a fused function uses it")
        elif type(operand) is list and operand and {*map(type, operand)} <= {int, float}:
            operand = np.asarray(operand)
        if type(operand) is not np.ndarray or operand.dtype.type not in NUMBERS:
            return operand
        if not operand.ndim:
            return operand[()]
        node = leaf(operand)
        node.storage = _EXPOSED
        return node


def is_wrappable(value: object) -> bool:
    """Whether `value` is a plain array of numbers."""
    return type(value) is np.ndarray and value.dtype.type in NUMBERS


def unfused(
    owner: Handle,
    frame: FrameType,
    function: Callable[..., Any],
    args: Sequence[Argument],
    kwargs: Mapping[str, Argument],
    may_write: bool,
) -> Any:
    """Make a call on the arrays that the handles stand for, and give handles for its results.

    `function` must keep no reference to an array, except in its result.
    """
    operands = _Operands(owner, getattr(function, "__name__", "a call"))
    args = [*map(operands.unwrapped, args)]
    kwargs = {key: operands.unwrapped(value) for key, value in kwargs.items()}
    if operands.has_opaque:
        operands.expose()
        return sites.call(frame, function, args, kwargs)
    for handle in operands.handles if may_write else ():
        with handle._recording.lock:
            reason = f"{operands.name} may write to its operand"
            handle._recording.flush(reason, [handle._node.storage])
    return operands.wrapped(sites.call(frame, function, args, kwargs))


class _Operands:
    """The arrays among the arguments of one unfused call, which is named `name`."""

    def __init__(self, owner: Handle, name: str) -> None:
        self.owner, self.name = owner, name
        self.handles: list[Handle] = []
        self.plain: list[np.ndarray] = []
        # Whether a callback or another library's array gets to see them.
        self.has_opaque = False

    def unwrapped(self, value: Argument) -> Argument:
        """An argument with arrays in place of its handles."""
        kind = type(value)
        if kind is np.ndarray:
            self.plain.append(value)
        elif isinstance(value, Handle):
            self.handles.append(value)
            return value._value(f"{self.name} needs it")
        elif kind is tuple or kind is list:
            items = [*map(self.unwrapped, value)]
            return value if all(map(operator.is_, items, value)) else kind(items)
        elif not isinstance(value, (*_INERT, np.generic)):
            self.has_opaque = True
        return value

    def wrapped(self, value: Argument) -> Argument:
        """A result with handles in place of its arrays. A view shares its operand's storage."""
        if is_wrappable(value):
            for handle in self.handles:
                if value is handle._node.value:
                    return handle
            if any(value is x or np.may_share_memory(value, x) for x in self.plain):
                return value
            for handle in self.handles if value.base is not None else ():
                if np.may_share_memory(value, handle._value(self.name)):
                    return handle._beside(value, handle._node.storage)
            return self.owner._owning(value)
        if isinstance(value, tuple) or (type(value) is list and value and is_wrappable(value[0])):
            return getattr(value, "_make", type(value))(map(self.wrapped, value))
        is_fresh = type(value) is np.ndarray and value.base is None and not value.dtype.hasobject
        if not (is_fresh or isinstance(value, (*_INERT, list, np.number, np.bool))):
            self.expose()
        return value

    def expose(self) -> None:
        """Take it that the call's operands can be written to at any time from now on."""
        for handle in self.handles:
            handle._exposed(f"{self.name} may keep it")


def may_write(function: Callable[..., Any], count: int, kwargs: Mapping[str, Argument]) -> bool:
    """Whether a function or method of NumPy may write to one of `count` operands, or `kwargs`."""
    has_option = any(kwargs.get(name) is not None for name in _WRITING_PARAMETERS)
    return has_option or count > _operands_only_read(function)


@functools.cache
def _operands_only_read(function: Callable[..., Any]) -> float:
    """How many positional arguments a function can take before one lets it write."""
    is_function = getattr(np, function.__name__, None) is function
    if function.__name__ in _WRITING and not (is_function and function in (np.sort, np.partition)):
        return 0
    try:
        names = list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return 0
    return min((names.index(x) for x in _WRITING_PARAMETERS if x in names), default=np.inf)
