"""NumPy's functions and array methods, and which of their calls we take."""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops import _ops
from numbaops._calls.arguments import NO_VALUE
from numbaops._core import dtypes
from numbaops.accel._gates import SMALL, Declined, Target

# The functions to which the methods of these names hand their work. The other methods are all C.
_METHODS = {"min": "_amin", "max": "_amax"} | {
    name: f"_{name}" for name in ("sum", "prod", "mean", "var", "std", "any", "all")
}
_ALIASES = {"amin": "min", "amax": "max"}
# Its order is NumPy's own affair.
_LEFT_OUT = ("unique_values",)
# These read anything but arrays, lists and scalars otherwise than we do, or hand it on.
_PLAIN = (type(None), type(NO_VALUE), int, float, complex, str, type, np.generic, np.dtype)
# NumPy gives the results of functions with these in their names in C order.
_IN_C_ORDER = ("arg", "quantile", "percentile", "unique")


def screen(a: Any, min_size: int) -> str | None:
    """The reason, if any, for which an argument isn't a large plain array."""
    if type(a) is not ndarray and type(a) is not np.memmap:
        return f"a {type(a).__name__}"
    return SMALL if a.size < min_size else None


def targets() -> Iterator[Target]:
    """Each function of ours that NumPy has written in Python, and each method that we can reach."""
    ours = {
        name: function
        for family in _ops.__all__
        for name, function in vars(getattr(_ops, family)).items()
        if inspect.isfunction(function) and function.__module__.endswith(f"_ops.{family}")
    }
    for name, own in [*zip(ours, ours, strict=True), *_ALIASES.items()]:
        theirs = getattr(vars(np).get(name), "_implementation", None)
        is_in_c = inspect.isbuiltin(theirs) or isinstance(vars(np).get(name), np.ufunc)
        if name in np.__all__ and name not in _LEFT_OUT and not is_in_c:
            # It is the values sought that a search spends its time on.
            subject = "v" if name == "searchsorted" else ours[own].__code__.co_varnames[0]
            prepare = functools.partial(_attempt, ours[own])
            yield Target(f"np.{name}", "numpy", f"{name}._implementation", subject, screen, prepare)
    for name, path in _METHODS.items():
        prepare = functools.partial(_attempt, ours[name])
        yield Target(f"ndarray.{name}", "numpy._core._methods", path, "a", screen, prepare)


def _attempt(ours: Callable[..., Any], theirs: FunctionType) -> Callable[..., Any]:
    defaults = {x.name: x.default for x in inspect.signature(theirs).parameters.values()}
    own, name = inspect.signature(ours).parameters, ours.__name__
    positional = [x.name for x in own.values() if x.kind is x.POSITIONAL_ONLY]
    order = "C" if any(part in name for part in _IN_C_ORDER) else "K"

    def attempt(**values: Any) -> Any:
        given = {key: value for key, value in values.items() if value is not defaults[key]}
        for key, value in given.items():
            if key not in own:
                raise Declined(f"{key}=")
            _check(key, value)
        _check_call(name, given)
        found = ours(*[given.pop(key) for key in positional], **given)
        return found if "out" in given else _as_numpys(found, order)

    return attempt


def _as_numpys(found: Any, order: Any) -> Any:
    """A result whose arrays own their memory, and are in that order."""
    if isinstance(found, tuple):
        return getattr(found, "_make", tuple)([_as_numpys(x, order) for x in found])
    if type(found) is not ndarray:
        return found
    return np.array(found, order=order, copy=None if found.flags.owndata else True)


def _check(name: str, value: Any) -> None:
    """Raise unless we read an argument just as NumPy does."""
    if type(value) in (list, tuple):
        for item in value[:1]:
            _check(name, item)
    elif type(value) in (ndarray, np.memmap):
        # NumPy doesn't know bfloat16's NaNs.
        if value.dtype.kind == "V" or not (
            dtypes.has_kernel(value.dtype) or value.dtype.kind in "SU"
        ):
            raise Declined(f"dtype {value.dtype}")
    elif not isinstance(value, _PLAIN):
        raise Declined(f"a {type(value).__name__} as {name}")


def _check_call(name: str, given: dict[str, Any]) -> None:
    """Raise where one of our listed differences could change what a program does."""
    first = next(iter(given.values()))
    modes = np.geterr()
    if modes["under"] != "ignore" or not {*modes.values()} <= {"ignore", "warn"}:
        raise Declined("np.errstate watches NumPy's own steps")
    if (out := given.get("out")) is not None and np.may_share_memory(first, out):
        raise Declined("out overlaps the input")
    if name.startswith("unique") and first.dtype.kind == "c":
        raise Declined("complex values")
    if name == "unique" and not given.get("sorted", True):
        raise Declined("sorted=False")
