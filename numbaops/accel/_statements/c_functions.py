"""NumPy's methods and functions that are written in C.

A site may be off, so only answers that are NumPy's to the bit are given here. Floats are summed by
NumPy's own routine, with whole slices on each thread.
"""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray
from numpy.lib.array_utils import normalize_axis_index

from numbaops._calls import rehearsal
from numbaops._core.types import AnyArray, Argument
from numbaops._cpu.compile.jit import NotCompiled
from numbaops.accel import _attempts, _numpy
from numbaops.accel._declining import SPARE_BYTES, Declined
from numbaops.accel._numpy import ties
from numbaops.accel._statements import indexing, operands, reductions

# NumPy's function for each method of a ufunc.
_TWINS = {
    np.add.reduce: np.sum,
    np.multiply.reduce: np.prod,
    np.minimum.reduce: np.min,
    np.maximum.reduce: np.max,
    np.logical_or.reduce: np.any,
    np.logical_and.reduce: np.all,
    np.add.accumulate: np.cumsum,
} | {vars(ndarray)[name]: vars(np)[name] for name in ("argmax", "argmin", "argsort", "cumsum")}
_SILENT_OPTIONS = {"axis", "keepdims", "shift", "axes", "order", "kind", "minlength"}
# Beyond so many positional arguments come `dtype`, `out` or `ddof`.
_SILENT_ARGUMENTS = {"roll": 3, "reshape": 64, "transpose": 64, "take": 3}


def answer(
    function: Argument, arguments: list[Argument], keywords: Mapping[str, Argument], may_write: bool
) -> AnyArray:
    """The result of a call on large arrays. Raises `Declined`."""
    name, data = function.__name__, arguments[0]
    if name == "lexsort" and len(arguments) == 1 and not keywords:
        keys = [data] if type(data) is ndarray else data
        if (
            all(type(x) is ndarray and x.dtype.kind in "biuf" for x in keys)
            and np.ndim(data[0]) == 1
        ):
            return _twin("lexsort", data)
    if type(data) is not ndarray or not (data.size and data.ndim):
        raise Declined(f"a {type(data).__name__}")
    if name in ("nonzero", "where", "flatnonzero", "take"):
        return indexing.answer(name, arguments, keywords)
    if name == "bincount" and len(arguments) == 1 and keywords.keys() <= {"minlength"}:
        if data.dtype.kind not in "iu" or not np.can_cast(data.dtype, np.intp):
            raise Declined(f"dtype {data.dtype}")
        return _twin("bincount", data, **keywords)
    if name == "sort" and may_write and _may_sort_a_copy(data):
        sort = _gated(np.sort)
        if (options := sort.options(arguments[1:], keywords)).get("axis", -1) is not None:
            data[...] = sort.plain(data, options)
            return None
    if function not in _TWINS:
        raise Declined(f"no kernel takes such a call of {name}")
    twin = _gated(_TWINS[function])
    if name in ("reduce", "accumulate") and len(arguments) == 1:
        keywords = {"axis": 0} | dict(keywords)
    options = twin.options(arguments[1:], keywords)
    if (
        options.keys()
        - {"axis", "kind", "stable"}
        - ({"keepdims"} if name != "accumulate" else set())
    ):
        raise Declined(f"options of {name}")
    if name == "accumulate" and "axis" not in options:
        raise Declined("it raises ValueError")
    if _numpy.exact_work(twin.name, {"a": data}):
        return twin.plain(data, options)
    return _on_threads(function, twin.name, data, options)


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
    is_writable = not operands.warns_on_write(a) and a.flags.writeable and all(a.strides)
    return is_writable and a.nbytes <= SPARE_BYTES


def _gated(function: Argument) -> reductions.Gated:
    return reductions.Gated(function.__name__, function._implementation)


def _twin(name: str, *arguments: Argument, **keywords: Argument) -> ndarray:
    function = _attempts.public_function(name)
    with rehearsal.without_waiting(function, arguments, keywords):
        result = function(*arguments, **keywords)
        return result if result.flags.owndata else result.copy()
    raise NotCompiled


def _on_threads(function: Argument, name: str, a: ndarray, options: dict[str, Argument]) -> ndarray:
    """NumPy's sums and products of floats along the last axis, which don't depend on other rows."""
    axis = options.get("axis")
    is_last = type(axis) is int and normalize_axis_index(axis, a.ndim) == a.ndim - 1
    is_native = a.dtype in (np.dtype(np.float32), np.dtype(np.float64))
    if not (is_last and is_native and a.flags.c_contiguous and a.flags.aligned and a.ndim > 1):
        raise Declined("NumPy's rounding, other than along rows")
    is_scan, keepdims = name == "cumsum", options.get("keepdims", False)
    if type(keepdims) is not bool:
        raise Declined("keepdims=")
    result = np.empty(a.shape if is_scan else a.shape[:-1] + (1,) * keepdims, a.dtype)

    def work(block: tuple[slice, ...]) -> None:
        function(a[block], out=result[block[:-1]], **options)

    with _attempts.raising_float_errors():
        ties.share_out(work, a, a.ndim - 1)
    return result
