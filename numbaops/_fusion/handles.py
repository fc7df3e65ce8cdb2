"""What stands for a node in the user's code, and calling NumPy on it when nothing can be fused."""

import functools
import operator
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any, Self

import numpy as np
from numpy import memmap, ndarray

from numbaops._calls.common.arguments import NO_VALUE
from numbaops._core.layout import Layout
from numbaops._core.types import Argument
from numbaops._fusion import sites
from numbaops._fusion.node import Node, Storage
from numbaops._fusion.operations import NUMBERS, SCALARS
from numbaops._fusion.recording import Recording

# Values that can't refer to an array's memory: the common exact types, and the others.
_COMMON = SCALARS | {str, slice, type, *map(type, [None, ..., NO_VALUE])}
_INERT = int, float, complex, str, bytes, type, np.dtype, np.number, np.bool
_new_layout = functools.partial(tuple.__new__, Layout)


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
        if not is_wrappable(operand):
            return operand
        return self._recording.plain(operand) if operand.ndim else operand[()]


def is_wrappable(value: Argument) -> bool:
    """Whether `value` is a plain or a memory-mapped array of numbers."""
    return ((kind := type(value)) is ndarray or kind is memmap) and value.dtype.type in NUMBERS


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
    operands = _Operands(owner, function)
    args = operands.unwrapped(args)
    kwargs = kwargs and dict(zip(kwargs, operands.unwrapped(kwargs.values()), strict=True))
    if operands.has_opaque:
        operands.expose()
        return sites.call(frame, function, args, kwargs)
    for handle in operands.handles if may_write else ():
        if (recording := handle._recording).pending:
            with recording.lock:
                recording.flush(f"{operands.name} may write to its operand", [handle._node.storage])
    result = sites.call(frame, function, args, kwargs)
    return result if type(result) in _COMMON else operands.wrapped(result)


class _Operands:
    """The arrays among the arguments of one unfused call of `function`."""

    # Whether a callback or another library's array gets to see them.
    has_opaque = False

    def __init__(self, owner: Handle, function: Callable[..., Any]) -> None:
        self.owner, self.function = owner, function
        self.handles: list[Handle] = []
        self.plain: list[np.ndarray] = []

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "a call")

    def unwrapped(self, values: Iterable[Argument]) -> list[Argument]:
        """Arguments with arrays in place of their handles."""
        found = []
        for value in values:
            if (kind := type(value)) in _COMMON:
                pass
            elif issubclass(kind, Handle):
                self.handles.append(value)
                array = value._node.value
                value = value._value(f"{self.name} needs it") if array is None else array
            elif kind is ndarray or kind is memmap:
                self.plain.append(value)
            elif kind is tuple or kind is list:
                items = self.unwrapped(value)
                value = value if all(map(operator.is_, items, value)) else kind(items)
            elif not isinstance(value, (*_INERT, np.generic)):
                self.has_opaque = True
            found.append(value)
        return found

    def wrapped(self, value: Argument) -> Argument:
        """A result with handles in place of its arrays. A view shares its operand's storage."""
        if is_wrappable(value):
            base = value.base
            for handle in self.handles:
                if value is handle._node.value:
                    return handle
            for array in self.plain:
                if value is array or (base is not None and np.may_share_memory(value, array)):
                    return value
            for handle in self.handles if base is not None else ():
                operand = handle._node.value
                if base is operand or np.may_share_memory(value, operand):
                    return handle._beside(value, handle._node.storage)
            return self.owner._owning(value)
        if isinstance(value, tuple) or (type(value) is list and value and is_wrappable(value[0])):
            return getattr(value, "_make", type(value))(map(self.wrapped, value))
        is_fresh = type(value) is ndarray and value.base is None and not value.dtype.hasobject
        if not (is_fresh or type(value) in _COMMON or isinstance(value, (*_INERT, list))):
            self.expose()
        return value

    def expose(self) -> None:
        """Take it that the call's operands can be written to at any time from now on."""
        for handle in self.handles:
            handle._exposed(f"{self.name} may keep it")
