"""Letting a function's globals, `np.asarray(x)` and `np.zeros(shape)` give deferred arrays.

NumPy has no protocol for those. So a function that names one runs with a view of its globals, which
has the handles of its captured arrays, and in which NumPy has our version of those functions.
"""

import functools
import sys
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion import calls, reachability, sites
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.handles import unfused
from numbaops._fusion.node import Storage, leaf
from numbaops._fusion.recording import Recording

# The globals that Python reads without asking `__missing__`.
_READ_DIRECTLY = "__builtins__", "__name__", "__package__", "__spec__", "__warningregistry__"


def _convert(name: str, recording: Recording, /, *args: Argument, **kwargs: Argument) -> Any:
    frame, function = sys._getframe(1), getattr(np, name)
    if not args or type(array := args[0]) is not Deferred:
        return sites.call(frame, function, args, kwargs)
    is_simple = len(args) + len(kwargs) <= 2 and kwargs.keys() <= {"dtype"}
    if name in ("asarray", "asanyarray") and is_simple and array.__class__ is np.ndarray:
        given = args[1] if len(args) > 1 else kwargs.get("dtype")
        if (dtype := array.dtype if given is None else np.dtype(given)) is array.dtype:
            return array
        if dtype != array.dtype and not calls.is_small((array,)):
            new = calls.deferred(array, frame, np.astype, (array, dtype))
            if new is not None:
                return new
    return unfused(array, frame, function, args, kwargs, may_write=False)


def _create(name: str, recording: Recording, /, *args: Argument, **kwargs: Argument) -> Any:
    array = sites.call(sys._getframe(1), getattr(np, name), args, kwargs)
    if not (recording.is_open and calls.is_large(array)):
        return array
    node = leaf(array)
    node.storage = Storage()
    node.storage.owner = weakref.ref(handle := Deferred(node, recording))
    return handle


_OURS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("array", "asanyarray", "asarray", "ascontiguousarray"), _convert),
    **dict.fromkeys(("empty", "full", "ones", "zeros"), _create),
}


class _NumPy:
    """The module `numpy`, with our versions of some functions."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def __getattribute__(self, name: str) -> Any:
        if name not in _OURS:
            return getattr(np, name)
        return functools.partial(_OURS[name], name, object.__getattribute__(self, "recording"))


class _Globals(dict[str, Any]):
    """A live view of a module's globals. The code gets the real NumPy if it may hold on to it."""

    def __init__(
        self,
        namespace: dict[str, Any],
        recording: Recording,
        held: frozenset[str],
        handles: Mapping[int, Deferred],
    ) -> None:
        namespace.setdefault("__warningregistry__", {})
        self.update({key: namespace[key] for key in _READ_DIRECTLY if key in namespace})
        self._namespace, self._recording, self._held = namespace, recording, held
        self._handles, self._has_our_numpy = handles, held.isdisjoint(_OURS)
        # This is how a survey reads the globals of a generator expression.
        self.get = namespace.get  # type: ignore[method-assign]

    def __missing__(self, name: str) -> Any:
        value = self._namespace[name]
        if not self._recording.is_open:
            return value
        if self._has_our_numpy and name not in self._held:
            if value is np:
                return _NumPy(self._recording)
            if name in _OURS and value is getattr(np, name):
                return getattr(_NumPy(self._recording), name)
        return self._handles.get(id(value), value)


def with_deferred(
    function: Callable[..., Any], recording: Recording, handles: Mapping[int, Deferred]
) -> Callable[..., Any]:
    """`function`, or if it converts, creates or captures arrays, a copy that has them deferred.

    The `handles` are by the id of a global's array, or of a cell.
    """
    if type(function) is not types.FunctionType:
        return function
    reading = reachability.reading_of(function.__code__)
    if not handles and (reading.names.isdisjoint(_OURS) or reading.listing.needs_own_globals):
        return function
    cells = function.__closure__ and tuple(
        types.CellType(handles[id(x)]) if id(x) in handles else x for x in function.__closure__
    )
    namespace = _Globals(function.__globals__, recording, reading.held, handles)
    return copy_of(function, function.__code__, namespace, cells)


def copy_of(
    function: types.FunctionType,
    code: types.CodeType,
    namespace: dict[str, Any],
    cells: tuple[types.CellType, ...] | None = None,
) -> types.FunctionType:
    """A function with the same name and defaults. It has the same closure, or else the `cells`."""
    copy = types.FunctionType(code, namespace, closure=cells or function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__
    return copy
