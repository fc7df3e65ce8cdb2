"""Whose code a stack frame runs, and stand-in frames for warnings to be blamed on."""

import functools
import os
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import TypeVar

_Result = TypeVar("_Result")

_STANDARD_LIBRARY = os.path.dirname(functools.__file__) + os.sep
# A lambda lies on a single line, so renumbering its first line renumbers the call in it.
_CALL = (lambda function: function()).__code__


@functools.cache
def is_programs(path: str) -> bool:
    """Whether a source file is outside the standard library and the installed packages."""
    is_installed = {"site-packages", "dist-packages"} & {*path.split(os.sep)}
    return not (is_installed or path.startswith((_STANDARD_LIBRARY, "<")) or path == "sys")


def called_from(
    filename: str, line: int, namespace: dict[str, object], function: Callable[[], _Result]
) -> Callable[[], _Result]:
    """Wrap `function` so that its caller appears to be this line of a module with these globals."""
    code = _CALL.replace(co_filename=filename, co_firstlineno=line)
    return functools.partial(FunctionType(code, namespace), function)


def call_as(frame: FrameType, function: Callable[[], _Result]) -> _Result:
    """Call `function` as if from the line that `frame` is running."""
    return called_from(frame.f_code.co_filename, frame.f_lineno, frame.f_globals, function)()
