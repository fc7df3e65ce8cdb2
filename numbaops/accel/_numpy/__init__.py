"""NumPy's functions and array methods, and how a call of one comes to us."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._calls.common import warning
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._core import dtypes
from numbaops.accel._gates import SMALL, Declined, Target, ours, raising_float_errors
from numbaops.accel._numpy import miniatures
from numbaops.accel._numpy.table import FUNCTIONS

# The functions to which the methods of these names hand their work. The other methods are all C.
_METHODS = {"min": "_amin", "max": "_amax"} | {
    name: f"_{name}" for name in ("sum", "prod", "mean", "var", "std", "any", "all")
}
_ALIASES = {"amin": "min", "amax": "max"}
# NumPy reads anything but these, arrays and lists otherwise than we do, or hands it on.
_PLAIN = (type(None), type(NO_VALUE), int, float, complex, str, type, np.generic, np.dtype)
# NumPy converts a list for these with `asarray`, which rounds integers that we would keep exact.
_CONVERTED = ("a", "test_elements", "sorter", "q", "weights", "where", "mean", "y")
# With any of these, NumPy may change its input, trust a false promise, warn or raise.
_LEFT_TO_NUMPY = ("overwrite_input", "assume_unique", "interpolation", "shape")
# These warn once for each slice that is all NaN, where the others warn once for the call.
_WARN_PER_SLICE = ("nanmedian", "nanquantile", "nanpercentile")


def screen(a: object, min_size: int) -> str | None:
    """The reason, if any, for which an argument isn't a large plain array."""
    if type(a) is not ndarray and type(a) is not np.memmap:
        return f"a {type(a).__name__}"
    return SMALL if a.size < min_size or not (a.size and a.ndim) else None


def targets() -> Iterator[Target]:
    """Each function in the table, and each method that we can reach."""
    for name in (*FUNCTIONS, *_ALIASES):
        own = _ALIASES.get(name, name)
        # It is the values sought that a search spends its time on.
        subject = "v" if name == "searchsorted" else ours(own).__code__.co_varnames[0]
        prepare = functools.partial(_attempt, own)
        yield Target(f"np.{name}", "numpy", f"{name}._implementation", subject, screen, prepare)
    for name, path in _METHODS.items():
        prepare = functools.partial(_attempt, name)
        yield Target(f"ndarray.{name}", "numpy._core._methods", path, "a", screen, prepare)


def _attempt(name: str, theirs: FunctionType) -> Callable[..., Any]:
    defaults = {x.name: x.default for x in inspect.signature(theirs).parameters.values()}
    own, answer = inspect.signature(ours(name)).parameters, FUNCTIONS[name].answer

    def attempt(**values: Any) -> Any:
        given = {key: value for key, value in values.items() if value is not defaults[key]}
        for key, value in given.items():
            if key not in own or key in _LEFT_TO_NUMPY:
                raise Declined(f"{key}=")
            _check(key, value)
            if key in _CONVERTED and type(value) in (list, tuple):
                given[key] = np.asarray(value)
        out = given.get("out")
        if out is not None and any(_overlaps(out, x) for key, x in given.items() if key != "out"):
            raise Declined("out overlaps the input")
        with raising_float_errors(), warning.withheld() as withheld:
            found = answer(name, given)
        if out is None:
            found = miniatures.arranged_as_numpys(found, name, theirs, given)
        if withheld:
            _warn_as_numpy(name, theirs, given)
        return found

    return attempt


def _check(name: str, value: object) -> None:
    """Raise unless we read an argument just as NumPy does."""
    if type(value) is list or type(value) is tuple:
        for item in value[:1]:
            _check(name, item)
    elif type(value) is ndarray or type(value) is np.memmap:
        _check_dtype(value.dtype)
    elif not isinstance(value, _PLAIN):
        raise Declined(f"a {type(value).__name__} as {name}")
    elif name == "dtype" and isinstance(value, str | type | np.dtype):
        _check_dtype(np.dtype(value))


def _check_dtype(dtype: np.dtype) -> None:
    # NumPy doesn't know bfloat16's NaNs.
    if dtype.kind == "V" or not (dtypes.has_kernel(dtype) or dtype.kind in "SU"):
        raise Declined(f"dtype {dtype}")


def _overlaps(out: ndarray, value: object) -> bool:
    return isinstance(value, ndarray) and np.may_share_memory(out, value)


def _warn_as_numpy(name: str, theirs: FunctionType, given: dict[str, Any]) -> None:
    """Have NumPy issue its own warning of a slice with too few values, or decline the call."""
    if not name.startswith("nan") or given["a"].dtype.kind not in "fc":
        raise Declined("it warns")
    if name in _WARN_PER_SLICE and _repeated_warnings_show():
        raise Declined("it warns of each slice")
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not theirs.__code__:
        frame = frame.f_back
    if not (frame and frame.f_back):
        raise Declined("it warns")
    miniatures.warn_of_empty_slice(name, theirs, given, frame.f_back)


def _repeated_warnings_show() -> bool:
    """Whether the filters might show a second `RuntimeWarning` with the same words and place."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            if action in ("always", "all"):
                return True
            if not (message or module or line):
                return False
    return False
