"""Stand-in stack frames, so that a warning is blamed on the line that it would be without us."""

import functools
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import TypeVar

_Result = TypeVar("_Result")

# A lambda lies on a single line, so renumbering its first line renumbers the call in it.
_CALL = (lambda function: function()).__code__


def called_from(
    filename: str, line: int, namespace: dict[str, object], function: Callable[[], _Result]
) -> Callable[[], _Result]:
    """Wrap `function` so that its caller appears to be this line of a module with these globals."""
    code = _CALL.replace(co_filename=filename, co_firstlineno=line)
    return functools.partial(FunctionType(code, namespace), function)


def call_as(frame: FrameType, function: Callable[[], _Result]) -> _Result:
    """Call `function` as if from the line that `frame` is running."""
    return called_from(frame.f_code.co_filename, frame.f_lineno, frame.f_globals, function)()
