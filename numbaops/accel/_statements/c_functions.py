"""NumPy's methods and functions that are written in C, and for which `reductions` has no twin."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray

from numbaops._calls import rehearsal
from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray, Argument
from numbaops._cpu.compile import jit
from numbaops.accel import _attempts, _value_checks
from numbaops.accel._declining import SPARE_BYTES, Declined
from numbaops.accel._statements import indexing, reductions
from numbaops.accel._statements.steps import warns_on_write

_RUNNING_EXTREMES = {
    np.maximum.accumulate: "cummax",
    np.minimum.accumulate: "cummin",
    np.fmax.accumulate: "nancummax",
    np.fmin.accumulate: "nancummin",
}
_SILENT_OPTIONS = {"axis", "keepdims", "shift", "axes", "order", "kind", "minlength"}
# Beyond so many positional arguments come `dtype`, `out` or `ddof`.
_SILENT_ARGUMENTS = {"roll": 3, "reshape": 64, "transpose": 64, "take": 3}


def answer(
    function: Argument, arguments: list[Argument], keywords: Mapping[str, Argument], may_write: bool
) -> AnyArray:
    """The result of a call on large arrays. Raises `Declined`."""
    name, (data, *others) = function.__name__, arguments
    if name == "lexsort" and not (others or keywords):
        keys = [data] if type(data) is ndarray else data
        are_numbers = all(type(x) is ndarray and x.dtype.kind in "biuf" for x in keys)
        if are_numbers and np.ndim(data[0]) == 1:
            return _exact("lexsort", data)
    if type(data) is not ndarray or not (data.size and data.ndim):
        raise Declined(f"a {type(data).__name__}")
    if name in ("nonzero", "where", "flatnonzero", "argwhere", "take"):
        return indexing.answer(name, arguments, keywords)
    if function is np.bincount:
        return _bincount(data, *others, **keywords)
    if function in _RUNNING_EXTREMES:
        return _running_extreme(_RUNNING_EXTREMES[function], data, *others, **keywords)
    if name == "sort" and may_write and _may_sort_a_copy(data):
        sort = reductions.Twin("sort", vars(np)["sort"]._implementation)
        if (options := sort.options(others, keywords)).get("axis", -1) is not None:
            data[...] = sort.plain(data, options)
            return None
    raise Declined(f"no kernel takes such a call of {name}")


def answer_gate(
    function: Argument, arguments: tuple[Argument, ...], keywords: Mapping[str, Argument]
) -> AnyArray:
    """The result of a call that `call_gates` has met. Its function may be a bound method."""
    if type(owner := getattr(function, "__self__", None)) is ndarray:
        function, arguments = vars(ndarray)[function.__name__], (owner, *arguments)
    if twin := reductions.twin(function):
        return twin.plain(arguments[0], twin.options(arguments[1:], keywords))
    if function is not np.bincount:
        raise Declined("a function that isn't NumPy's")
    return answer(function, [*arguments], keywords, may_write=False)


def is_silent(
    function: Argument, arguments: list[Argument], keywords: Mapping[str, object]
) -> bool:
    """Whether NumPy's call writes to no argument, and has no warning but of floating point."""
    name, data = function.__name__, arguments[0]
    if type(data) is not ndarray or not data.size or function is ndarray.sort:
        return False
    is_usual = (
        len(arguments) <= _SILENT_ARGUMENTS.get(name, 2) and keywords.keys() <= _SILENT_OPTIONS
    )
    is_deprecated = name == "bincount" or (name in ("nonzero", "where") and not data.ndim)
    return is_usual and not is_deprecated and not name.startswith("nan")


def _may_sort_a_copy(a: ndarray) -> bool:
    """Whether a sort in place may go by way of a copy."""
    is_writable = not warns_on_write(a) and a.flags.writeable and all(a.strides)
    return is_writable and a.nbytes <= SPARE_BYTES


def _bincount(x: ndarray, /, weights: Argument = None, minlength: Argument = 0) -> ndarray:
    if x.dtype.kind not in "iu" or not np.can_cast(x.dtype, np.intp):
        raise Declined(f"dtype {x.dtype}")
    if type(minlength) is not int and not isinstance(minlength, np.integer):
        raise Declined(f"a {type(minlength).__name__} as minlength")
    if weights is None:
        return _exact("bincount", x, minlength=minlength)
    if type(weights) is not ndarray or weights.shape != x.shape:
        raise Declined("weights that aren't a plain array of the same shape")
    if weights.dtype.kind not in "biuf" or not np.can_cast(weights.dtype, float):
        raise Declined(f"dtype {weights.dtype}")
    with setting(jit.has_alternative, False):
        return _own(_attempts.public_function("bincount")(x, weights, minlength))


def _running_extreme(name: str, a: ndarray, /, axis: Argument = 0) -> ndarray:
    if type(axis) is not int or a.dtype.kind not in "biuf" or not a.dtype.isnative:
        raise Declined(f"dtype {a.dtype}, or such an axis")
    if not a.flags.c_contiguous:
        raise Declined("axes that aren't in C order")
    if a.dtype.kind == "f" and _value_checks.has_ties_that_differ(a):
        raise Declined("zeros or NaNs whose bits differ")
    return _exact(name, a, axis)


def _exact(name: str, *arguments: Argument, **keywords: Argument) -> ndarray:
    function = _attempts.public_function(name)
    with rehearsal.without_waiting(function, arguments, keywords):
        return _own(function(*arguments, **keywords))
    raise jit.NotCompiled


def _own(result: ndarray) -> ndarray:
    return result if result.flags.owndata else result.copy()
