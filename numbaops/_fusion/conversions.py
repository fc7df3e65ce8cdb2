"""Letting `np.asarray(x)` give a deferred array back, so that fusion goes on after it.

NumPy has no protocol for that: it asks any object for a plain array. So a function that names such
a conversion runs with a view of its globals, in which NumPy has our version of it.
"""

import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion import calls, reachability, sites
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.handles import unfused

# The globals that Python reads without asking `__missing__`.
_READ_DIRECTLY = "__builtins__", "__name__", "__package__", "__spec__", "__warningregistry__"


def _deferring(name: str, keeps_layout: bool) -> Callable[..., Any]:
    """Our version of a conversion. One that `keeps_layout` copies only to change the dtype."""

    def convert(*args: Argument, **kwargs: Argument) -> Any:
        frame, function = sys._getframe(1), getattr(np, name)
        if not args or type(array := args[0]) is not Deferred:
            return sites.call(frame, function, args, kwargs)
        is_simple = len(args) + len(kwargs) <= 2 and kwargs.keys() <= {"dtype"}
        if keeps_layout and is_simple and array.__class__ is np.ndarray:
            dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
            if dtype is None or np.dtype(dtype) is array.dtype:
                return array
            is_new = np.dtype(dtype) != array.dtype
            if (
                is_new
                and (new := calls.deferred(array, frame, np.astype, (array, dtype))) is not None
            ):
                return new
        return unfused(array, frame, function, args, kwargs, may_write=False)

    return convert


_CONVERSIONS = {
    **{name: _deferring(name, True) for name in ("asarray", "asanyarray")},
    **{name: _deferring(name, False) for name in ("array", "ascontiguousarray", "asfortranarray")},
}


class _NumPy:
    """The module `numpy`, with our conversions."""

    def __getattribute__(self, name: str) -> Any:
        return _CONVERSIONS.get(name) or getattr(np, name)


_NUMPY = _NumPy()


class _Globals(dict[str, Any]):
    """A live view of a module's globals."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        namespace.setdefault("__warningregistry__", {})
        self.update({key: namespace[key] for key in _READ_DIRECTLY if key in namespace})
        # This is how a survey reads the globals of a function that was defined within the copy.
        self._namespace, self.get = namespace, namespace.get  # type: ignore[method-assign]

    def __missing__(self, name: str) -> Any:
        value = self._namespace[name]
        if name in _CONVERSIONS and value is getattr(np, name):
            return _CONVERSIONS[name]
        return _NUMPY if value is np else value


def with_conversions(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, or if it converts arrays, a copy whose conversions keep them deferred."""
    if type(function) is not types.FunctionType:
        return function
    reading = reachability.reading_of(function.__code__)
    # An assignment to a global would go to the view.
    if reading.names.isdisjoint(_CONVERSIONS) or reading.listing.assigns_globals:
        return function
    namespace = _Globals(function.__globals__)
    copy = types.FunctionType(function.__code__, namespace, closure=function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy
