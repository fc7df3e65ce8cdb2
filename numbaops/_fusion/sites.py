"""Where in the user's code an operation stands, and what a warning would do there."""

import functools
import sys
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy._core import umath

from numbaops._core.types import Argument
from numbaops._fusion import bytecode

_NO_OPTIONS: Mapping[str, Argument] = {}
_OURS = __name__.partition(".")[0] + "."


class Modes(NamedTuple):
    """The modes of `np.errstate`, and what they mean for a kernel."""

    by_error: Mapping[str, Any]
    reports_underflow: bool
    ignores_errors: bool
    only_warns: bool


def modes() -> Modes:
    """Those in force. `np.geterr` would take a third of the time of recording an operation."""
    return _modes(umath._extobj_contextvar.get())


@functools.lru_cache(maxsize=16)
def _modes(state: object) -> Modes:
    """NumPy makes a new, immutable `state` for each change."""
    found = np.geterr()
    return Modes(found, found["under"] != "ignore", ignores_errors(found), only_warns(found))


class Site(NamedTuple):
    """A line of code, and the modes of `np.errstate` at the time."""

    caller: types.CodeType
    namespace: dict[str, Any]
    modes: Mapping[str, Any]

    def warn(self, function: Callable[..., object], operands: Sequence[Argument]) -> None:
        """Have NumPy report the errors of a call as if it were made here."""
        with np.errstate(**self.modes):
            types.FunctionType(self.caller, self.namespace)(function, operands, _NO_OPTIONS)


def user_frame() -> types.FrameType:
    """The innermost frame outside this package."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_OURS):
        frame = frame.f_back
    return frame


def call(
    frame: types.FrameType,
    function: Callable[..., Any],
    args: Sequence[Argument],
    kwargs: Mapping[str, Argument] = _NO_OPTIONS,
) -> Any:
    """Call `function` so that its warnings name the line that `frame` is at, and its module."""
    return types.FunctionType(caller_at(frame), frame.f_globals)(function, args, kwargs)


@bytecode.by_place
def caller_at(frame: types.FrameType) -> types.CodeType:
    """Code that makes a call, and seems to stand in the file and at the line of `frame`."""
    code = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    filename = frame.f_code.co_filename
    return code.replace(co_filename=filename, co_firstlineno=frame.f_lineno or 1, co_name="<fused>")


# Gives the warning filters in force. From Python 3.14 on, they can belong to the context.
filters: Callable[[], Sequence[Any]] = getattr(
    warnings, "_get_filters", functools.partial(getattr, warnings, "filters")
)


def warning_actions() -> set[str]:
    """What the filters may do with a RuntimeWarning, depending on its text and place."""
    actions = set()
    for action, message, category, module, line in filters():
        if issubclass(RuntimeWarning, category):
            actions.add(action)
            if not (message or module or line):
                return actions
    return actions | {warnings.defaultaction}  # type: ignore[attr-defined]


def ignores_errors(modes: Mapping[str, Any]) -> bool:
    """Whether these modes of `np.errstate` say nothing of the errors that kernels detect."""
    return modes["over"] == modes["invalid"] == modes["divide"] == "ignore"


def only_warns(modes: Mapping[str, Any]) -> bool:
    """Whether these modes at most issue warnings."""
    return {"warn", "ignore"}.issuperset(modes.values())
