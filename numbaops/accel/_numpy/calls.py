"""Answering a call of one of NumPy's functions, with its layout and its warnings."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import copy_context
from types import FrameType, FunctionType

import numpy as np
from numpy import ndarray

from numbaops._calls import rehearsal
from numbaops._calls.common import warning
from numbaops._calls.common.arguments import NO_VALUE
from numbaops._calls.routes import blocks, numpy_versions, rules
from numbaops._core import dtypes
from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray, Argument, Params
from numbaops._cpu.compile.jit import NotCompiled, has_alternative
from numbaops.accel._attempts import (
    decline_if_refusal,
    public_function,
    raising_float_errors,
    run_strictly,
)
from numbaops.accel._declining import AS_QUICK, Declined
from numbaops.accel._gates import Repeat
from numbaops.accel._numpy import FUNCTIONS, guards, miniatures, own_name, ties

# NumPy reads anything but these, arrays and lists otherwise than we do, or hands it on.
_PLAIN = (type(None), type(NO_VALUE), int, float, complex, str, type, np.generic, np.dtype)
# NumPy converts a list for these with `asarray`, which rounds integers that we would keep exact.
_CONVERTED = {"a", "ar", "element", "v", "x", "y", "test_elements", "sorter", "q"}
_CONVERTED |= {"weights", "where", "mean"}
# With any of these, NumPy may change its input, trust a false promise, warn or raise.
_LEFT_TO_NUMPY = ("overwrite_input", "assume_unique", "interpolation", "shape")
# These warn once for each slice that is all NaN, where the others warn once for the call.
_WARN_PER_SLICE = ("nanmedian", "nanquantile", "nanpercentile")
# The routes of these functions run the very loops that NumPy's functions do.
_ROUTED_BACK = {"any", "all", "count_nonzero", "min", "max", "nanmin", "nanmax", "argmin", "argmax"}
_ROUTED_BACK |= {"nanargmin", "nanargmax", "zeros_like", "ones_like"}


def answer(original: FunctionType, /, **values: Argument) -> AnyArray:
    """The result of NumPy's function `original`, given all of its parameters."""
    name, defaults = own_name(original.__name__), defaults_of(original)
    given = {key: value for key, value in values.items() if value is not defaults[key]}
    if _is_routed_back(name, given):
        raise Declined(AS_QUICK)
    has_list = type(given.get("a")) in (list, tuple)
    result, warns = evaluate(name, original, given)
    if warns:
        if has_list:
            raise Declined("it warns")
        _warn_as_numpy(name, original, given)
    return result


def repeater(original: FunctionType, /, values: Params, is_exact: bool) -> Repeat | None:
    """`answer` for later calls with an array of the same layout, and the same plain options.

    It leaves out the steps that don't depend on the array's values.
    """
    name, defaults = own_name(original.__name__), defaults_of(original)
    places = {key: k for k, (key, x) in enumerate(values.items()) if x is not defaults[key]}
    if any(type(values[key]) is tuple for key in _CONVERTED & places.keys()):
        return None
    guard, may_stand_in = _guard(name), is_exact and not _repays_drafts(name, values)

    def repeat(values: tuple[Argument, ...]) -> AnyArray:
        given = {key: values[k] for key, k in places.items()}
        try:
            result, warns = copy_context().run(run_strictly, may_stand_in, guard, name, given)
            result = miniatures.match_layout(result, name, original, given)
            if warns:
                _warn_as_numpy(name, original, given)
        except Exception as error:
            if isinstance(error, NotCompiled):
                rehearsal.post(_guarded, [name], given)
            decline_if_refusal(error)
            raise
        return result

    return repeat


def evaluate(
    name: str, original: FunctionType, given: dict[str, Argument]
) -> tuple[AnyArray, bool]:
    """The result, and whether NumPy would warn. Lists in `given` are replaced by arrays."""
    # A list is copied into an array, but NumPy reads the list again if the call is declined later.
    lists = [x for x in given.values() if type(x) in (list, tuple)]
    for key, value in given.items():
        if key not in defaults_of(public_function(name)) or key in _LEFT_TO_NUMPY:
            raise Declined(f"{key}=")
        _check(key, value)
        if key in _CONVERTED and type(value) in (list, tuple):
            given[key] = np.asarray(value)
    out = given.get("out")
    if out is not None:
        others = [x for key, x in given.items() if key != "out"] + [x for y in lists for x in y]
        if any(isinstance(x, ndarray) and np.may_share_memory(out, x) for x in others):
            raise Declined("out overlaps the input")
    try:
        with (
            raising_float_errors(),
            warning.withheld() as withheld,
            setting(has_alternative, False) if _repays_drafts(name, given) else nullcontext(),
        ):
            result = _guarded(name, **given)
    except NotCompiled:
        rehearsal.post(_guarded, [name], given)
        raise
    if out is None:
        result = miniatures.match_layout(result, name, original, given)
    return result, bool(withheld)


def _is_routed_back(name: str, given: Params) -> bool:
    """Whether our function would only add its own steps, and the guard's, to NumPy's work."""
    (_, a), *others = given.items()
    options = dict(others)
    is_usual = type(a) is ndarray and a.dtype in numpy_versions.REALS
    if not (is_usual and options.keys() <= {"axis", "keepdims", "return_counts"}):
        return False
    if name == "sort":
        is_same = a.itemsize > 2 and not blocks.suits(a, options.get("axis", -1))
    else:
        is_same = a.dtype.kind == "f" if name == "unique" else name in _ROUTED_BACK
    return is_same and rules.is_taken(public_function(name), a, options)


def _repays_drafts(name: str, given: Params) -> bool:
    """Whether NumPy would argsort so many values that making and running drafts is quicker."""
    if name == "unique":
        argsorts = given.get("return_inverse") or given.get("return_index")
    else:
        argsorts = name == "argsort" and ties.is_stable(given)
    a = given.get("ar", given.get("a"))
    return bool(argsorts) and a.itemsize > 2 and rules.outlasts_drafts(name, a.size)


def _guard(name: str) -> Callable[[str, Params], AnyArray]:
    return getattr(guards, FUNCTIONS[name].guard)


def _guarded(name: str, **given: Argument) -> AnyArray:
    return _guard(name)(name, given)


@functools.cache
def defaults_of(function: FunctionType) -> dict[str, object]:
    """The default of each parameter."""
    return {x.name: x.default for x in inspect.signature(function).parameters.values()}


def check_options(options: Params) -> None:
    """Decline unless we read each of these arguments just as NumPy does."""
    for name, value in options.items():
        _check(name, value)


def _check(name: str, value: object) -> None:
    """Decline unless we read an argument just as NumPy does."""
    if type(value) is list or type(value) is tuple:
        for item in value if value and isinstance(value[0], ndarray) else value[:1]:
            _check(name, item)
    elif type(value) is ndarray or type(value) is np.memmap:
        _check_dtype(value.dtype)
    elif not isinstance(value, _PLAIN):
        raise Declined(f"a {type(value).__name__} as {name}")
    elif name == "keepdims" and type(value) not in (bool, int, type(NO_VALUE)):
        raise Declined(f"a {type(value).__name__} as keepdims")
    elif name == "dtype" and isinstance(value, str | type | np.dtype):
        _check_dtype(np.dtype(value))


def _check_dtype(dtype: np.dtype) -> None:
    # NumPy doesn't know bfloat16's NaNs.
    if dtype.kind == "V" or not (dtypes.has_kernel(dtype) or dtype.kind in "SU"):
        raise Declined(f"dtype {dtype}")


def _warn_as_numpy(name: str, original: FunctionType, given: Params) -> None:
    """Have NumPy issue its own warning of a slice with too few values, or decline the call."""
    if not name.startswith("nan") or given["a"].dtype.kind not in "fc":
        raise Declined("it warns")
    if name in _WARN_PER_SLICE and _repeated_warnings_show():
        raise Declined("it warns of each slice")
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not original.__code__:
        frame = frame.f_back
    if not (frame and frame.f_back):
        raise Declined("it warns")
    miniatures.warn_of_empty_slice(name, original, given, frame.f_back)


def _repeated_warnings_show() -> bool:
    """Whether the filters might show a second `RuntimeWarning` with the same words and place."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            if action in ("always", "all"):
                return True
            if not (message or module or line):
                return False
    return False
