"""Names for recipes, which are the same in every process and differ wherever the code does.

Only the package's own code has a name, since only its source is in the cache's keys. Anything else
can be edited or redefined, or can read a global that has changed, without a sign of it here.
"""

import dataclasses
import enum
import inspect
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np


class Nameless(Exception):
    """A part of a recipe can't be told apart from other code."""


@dataclasses.dataclass(eq=False)
class Closure:
    """A function, whose maker vouches that `recipe` decides all that it closes over."""

    function: Callable[..., Any]
    recipe: tuple[Hashable, ...]


def name_of(part: Any) -> str:
    """The name of a recipe or of a part of one. Raises Nameless."""
    if part is None or type(part) in (bool, int, str, bytes):
        return repr(part)
    if type(part) in (float, complex) or isinstance(part, np.generic):
        # A repr follows NumPy's print options, and omits the sign of a NaN.
        array = np.asarray(part)
        return f"{type(part).__name__}({name_of(array.dtype)}, {array.tobytes().hex()})"
    if isinstance(part, np.dtype):
        # bfloat16's repr omits its byte order.
        return f"{part!r}{part.str}"
    if isinstance(part, np.ufunc) and part is vars(np).get(name := part.__name__):
        return f"numpy.{name}"
    if isinstance(part, Closure):
        return _place(part.function) + name_of(part.recipe)
    if inspect.isfunction(part) or inspect.isclass(part):
        return _global(part)
    if type(part) is tuple:
        return f"({', '.join(map(name_of, part))})"
    if isinstance(part, tuple):
        return _global(type(part)) + name_of(tuple(part))
    if isinstance(part, enum.Enum):
        return f"{_global(type(part))}.{part.name}"
    if dataclasses.is_dataclass(part):
        fields = tuple(getattr(part, field.name) for field in dataclasses.fields(part))
        return _global(type(part)) + name_of(fields)
    raise Nameless(part)


def _global(definition: Any) -> str:
    """Its name must lead back to it, which rules out lambdas, wrappers and factories' products."""
    place, found = _place(definition), sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    if found is not definition:
        raise Nameless(definition)
    return place


def _place(definition: Any) -> str:
    if not str(definition.__module__).startswith("numbaops."):
        raise Nameless(definition)
    return f"{definition.__module__}.{definition.__qualname__}"
