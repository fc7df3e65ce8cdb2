"""What code may do to the arrays that it is given: write to them, or insist on real ones."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from numbaops._fusion.bytecode import Code, Use

# These write to an operand whatever their other arguments are.
_WRITING = frozenset([
    "at", "byteswap", "copyto", "fill", "fill_diagonal", "partition", "place", "put",
    "put_along_axis", "putmask", "setfield", "sort",
])  # fmt: skip
# So may a function that is given one of these.
_WRITING_PARAMETERS = frozenset(["out", "overwrite_input", "copy"])
# Through these, code can get at functions and memory that it doesn't name.
_LOOKUPS = frozenset([
    "getattr", "vars", "attrgetter", "methodcaller", "__dict__", "__getattribute__",
])  # fmt: skip
_INDIRECT = _LOOKUPS | {"setattr"}
_READING_SUBMODULES = "linalg", "random"

# Built-ins that see through a deferred array, need its buffer, or can reach any object.
_REVEALING_BUILTINS = frozenset([
    "type", "id", "memoryview", "bytes", "bytearray", "open", "globals", "eval", "exec",
    "__import__",
])  # fmt: skip
# NumPy's callables that check an argument's C type or need its buffer. A test tries all the others.
_REVEALING_NUMPY = frozenset([
    "ndarray", "recarray", "frombuffer", "byte_bounds", "nditer", "nested_iters", "resize",
    "shuffle", "permuted", "default_rng", "SeedSequence", "MT19937", "PCG64", "PCG64DXSM",
    "Philox", "SFC64", "ctypeslib", "from_dlpack", "__array_interface__", "__array_struct__",
    # A masked array keeps the exact type of its data, and later makes views of that type.
    "ma",
])  # fmt: skip
# The methods of plain arrays and generators that need a real `out`, with its position.
_FILLING_METHODS = {
    **dict.fromkeys(("conj", "conjugate"), 0),
    **dict.fromkeys(("argmax", "argmin", "dot", "round"), 1),
    **dict.fromkeys(("compress", "cumprod", "cumsum", "random", "standard_normal", "take"), 2),
    **dict.fromkeys(("standard_exponential", "standard_gamma"), 3),
    "trace": 4,
    "choose": math.inf,
}
# These methods need the array's buffer, or its only reference, whatever their arguments are.
_REVEALING_METHODS = "from_bytes", "resize"


class Effects(NamedTuple):
    """Of one function's code."""

    # A name that it uses, and that needs a real array.
    obstacle: str | None
    # Whether it may write to a plain array.
    may_write: bool
    # Whether it passes an array to be filled, which SciPy's functions need to be a real one.
    passes_output: bool


def of_code(code: Code, known: Mapping[str, Any]) -> Effects:
    """The effects of `code`. `known` has the globals that are NumPy's modules or functions."""
    obstacles, may_write = set(), code.assigns_in_place
    may_write |= any(hasattr(np.ndarray, name) for name in code.assigned_attributes)
    for use in code.uses:
        is_method = not (use.path and use.path[0] in known)
        if not use.is_attribute and known.get(use.name) is np.ndarray:
            use = use._replace(name="ndarray")
        # An array's `data` is a memoryview, to whose items only a buffer can be assigned.
        is_buffer = use.name == "data" and use.is_attribute and use.path != ("self",)
        if _needs_real_array(use, is_method) or (is_buffer and code.assigns_in_place):
            obstacles.add(use.name)
        may_write = may_write or _may_write(use, is_method, known)
    keywords = {name for use in code.uses if use.call for name in use.call.keywords}
    return Effects(min(obstacles, default=None), may_write, bool(keywords & {"out", "output"}))


def is_revealing(function: object) -> bool:
    """Whether a callable of Python's or NumPy's needs real arrays, under whatever name it goes."""
    name, module = getattr(function, "__name__", ""), str(getattr(function, "__module__", ""))
    if module.startswith("numpy"):
        return name in _REVEALING_NUMPY and function is not np.resize
    return module in ("builtins", "operator") and name in _REVEALING_BUILTINS | _LOOKUPS


def call_may_write(function: Callable[..., Any], count: int, kwargs: Mapping[str, object]) -> bool:
    """Whether a function or method of NumPy may write to one of `count` operands, or `kwargs`."""
    for name, value in kwargs.items():
        if name in _WRITING_PARAMETERS and value is not None:
            return True
    return count > _operands_only_read(function)


def _needs_real_array(use: Use, is_method: bool) -> bool:
    name, call = use.name, use.call
    if name == "ndarray":
        return bool(call) or use.is_in_path or not use.is_as_type
    if name in _LOOKUPS:
        if name == "getattr" and call and call.literal:
            return _needs_real_array(Use(call.literal, True, (), None, False), is_method=True)
        # It may give any function. But a survey has seen all that `self` holds.
        return not (use.path == ("self",) or (call and call.is_on_self))
    if name == "__class__":
        return not (use.is_as_type or use.path == ("self",))
    if name == "str" and call:
        # With an encoding, it reads a buffer.
        return not use.is_attribute and call.positional + len(call.keywords) > 1
    if not use.is_attribute:
        return name in _REVEALING_BUILTINS and not (name == "type" and call and call.is_constant)
    if name in _REVEALING_METHODS:
        return is_method
    if name in _REVEALING_NUMPY:
        return not (call and call.is_constant)
    if is_method and name in _FILLING_METHODS:
        return not call or call.positional > _FILLING_METHODS[name] or "out" in call.keywords
    return False


def _may_write(use: Use, is_method: bool, known: Mapping[str, Any]) -> bool:
    name, call = use.name, use.call
    if name in _INDIRECT or (call and not _WRITING_PARAMETERS.isdisjoint(call.keywords)):
        return True
    count = call.positional if call else math.inf
    if not use.is_attribute:
        function = known.get(name)
        return _is_function(function) and count > _operands_only_read(function)
    if f"numpy.{name}" in sys.modules or name == "fft":
        return name not in _READING_SUBMODULES
    if name.startswith("__"):
        return hasattr(np.ndarray, name) and not hasattr(object, name)
    # What looks like a method may be a function of a module that was passed as an argument.
    function, method = vars(np).get(name), vars(np.ndarray).get(name) if is_method else None
    if not is_method:
        function = known[use.path[0]]
        for part in (*use.path[1:], name):
            function = getattr(function, part, None)
    if callable(method) and (name in _WRITING or not callable(function)):
        return count + 1 > _operands_only_read(method)
    return _is_function(function) and count + callable(method) > _operands_only_read(function)


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type)


@functools.cache
def _operands_only_read(function: Callable[..., Any]) -> float:
    """How many positional arguments a function can take before one lets it write."""
    if isinstance(function, np.ufunc):
        return function.nin
    name = getattr(function, "__name__", "")
    if name in _WRITING and function not in (np.sort, np.partition):
        # Its target may come by keyword.
        return -1
    try:
        parameters = [*inspect.signature(function).parameters.values()]
    except (TypeError, ValueError):
        # Before NumPy 2.4, compiled functions have no signature.
        header = str(function.__doc__).strip().partition("\n\n")[0]
        return math.inf if f"{name}(" in header and "out=" not in header else 0
    places = [
        sys.maxsize if parameter.kind is parameter.KEYWORD_ONLY else place
        for place, parameter in enumerate(parameters)
        if parameter.name in _WRITING_PARAMETERS
    ]
    return min(places, default=math.inf)
