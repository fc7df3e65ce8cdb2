"""`unique` and the set routines that are built on it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from numbaops._calls.backends import cpu, cuda
from numbaops._core import dtypes, keys
from numbaops._core.dispatch import NoKernel, apply, fallback, operand, spec_of
from numbaops._core.op import Op, Spec
from numbaops._gradients import sets as first_occurrences
from numbaops._ops import sets_by_numpy

if TYPE_CHECKING:
    from numpy.lib._arraysetops_impl import UniqueAllResult, UniqueCountsResult, UniqueInverseResult
else:
    # NumPy returns these named tuples, but has no public name for them.
    UniqueAllResult = type(np.unique_all(()))
    UniqueCountsResult = type(np.unique_counts(()))
    UniqueInverseResult = type(np.unique_inverse(()))

_INTP = np.dtype(np.intp)


def _infer_unique(
    array: Spec,
    *,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    return_index: bool = False,
    index_dtype: np.dtype = _INTP,
    **order_and_nans: bool,
) -> tuple[Spec, ...]:
    if axis is None:
        values, inverse = Spec((None,), array.dtype), Spec(array.shape, index_dtype)
    else:
        values = Spec((*array.shape[:axis], None, *array.shape[axis + 1 :]), array.dtype)
        inverse = Spec((array.shape[axis],), index_dtype)
    per_value = Spec((None,), index_dtype)
    extras = [per_value] * return_index + [inverse] * return_inverse + [per_value] * return_counts
    if extras:
        sets_by_numpy.require_index_room(math.prod(n or 0 for n in inverse.shape), index_dtype)
    return (values, *extras)


def _with_index_room(kernel: Callable[..., Any]) -> Callable[..., Any]:
    def checked(array: Any, **params: Any) -> Any:
        if params["index_dtype"] is not _INTP:
            _infer_unique(Spec(array.shape, array.dtype), **params)
        return kernel(array, **params)

    return checked


def _infer_isin(element: Spec, test_elements: Spec, *, invert: bool) -> Spec:
    return Spec(element.shape, dtypes.BOOL)


# Both give a tuple: the values, then the arrays asked for. `axis` is None or isn't negative, and
# is None for one-dimensional input. Items along an axis that hold a NaN are never equal.
UNIQUE = Op(
    "unique",
    _infer_unique,
    _with_index_room(cpu.unique),
    _with_index_room(cuda.unique),
    first_occurrences.OF_VALUES,
)
UNIQUE_CONSECUTIVE = Op(
    "unique_consecutive",
    _infer_unique,
    cpu.unique_consecutive,
    cuda.unique_consecutive,
    first_occurrences.OF_RUNS,
)
# Unless an array is empty, `keys.common` says how the two are compared.
ISIN = Op("isin", _infer_isin, cpu.isin, cuda.isin)


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    index_dtype: DTypeLike | None = None,
) -> Any:
    """Find the distinct elements of an array, or its distinct slices along an axis.

    As `numpy.unique`. Each value has the bits of its first occurrence, and -0.0 equals 0.0.

    Args:
        ar: The input.
        return_index: Also return the position of each value's first occurrence.
        return_inverse: Also return the indices into the values that rebuild `ar`.
        return_counts: Also return how often each value occurs.
        axis: The axis whose slices are compared. With None, `ar` is flattened.
        equal_nan: Whether all NaNs, or NaTs, are one value. Slices that hold one never merge.
        sorted: Whether the values ascend. With False they are in the order first seen.
        index_dtype: int32 or int64, for the index, inverse and counts. The default is intp.

    Returns:
        The values, or a tuple of them and the arrays asked for, in the order above.

    Raises:
        ValueError: If `index_dtype` can't count all elements, or slices, of `ar`.
    """
    params: dict[str, Any] = {
        "return_index": bool(return_index),
        "return_inverse": bool(return_inverse),
        "return_counts": bool(return_counts),
        "axis": axis,
        "equal_nan": bool(equal_nan),
        "sorted": bool(sorted),
        "index_dtype": _INTP if index_dtype is None else _index_dtype(index_dtype),
    }
    return _find(UNIQUE, sets_by_numpy.unique, ar, params)


def unique_all(x: ArrayLike) -> "UniqueAllResult[Any]":
    """Return the sorted `values`, and `indices`, `inverse_indices` and `counts`. NaNs differ."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: ArrayLike) -> "UniqueCountsResult[Any]":
    """Return the sorted distinct `values` of `x`, and their `counts`. NaNs differ."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike) -> "UniqueInverseResult[Any]":
    """Return the sorted distinct `values`, and `inverse_indices` that rebuild `x`. NaNs differ."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: ArrayLike) -> Any:
    """Return the sorted distinct values of `x`. NaNs differ."""
    return unique(x, equal_nan=False)


def unique_consecutive(
    a: ArrayLike,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
) -> Any:
    """Keep the first of each run of equal neighbours. A NaN, or NaT, equals nothing.

    Args:
        a: The input.
        return_inverse: Also return the number of the run that each element, or slice, is in.
        return_counts: Also return the length of each run.
        axis: The axis whose slices are compared. With None, `a` is flattened.

    Returns:
        The values, or a tuple of them and the arrays asked for, in the order above.
    """
    params = {
        "return_inverse": bool(return_inverse),
        "return_counts": bool(return_counts),
        "axis": axis,
    }
    return _find(UNIQUE_CONSECUTIVE, sets_by_numpy.unique_consecutive, a, params)


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Literal["sort", "table"] | None = None,
) -> Any:
    """Test whether each element occurs among the test elements.

    As `numpy.isin`. Integers are compared exactly, and a NaN, or NaT, equals nothing.

    Args:
        element: The values to look for.
        test_elements: The values to look among, in any shape.
        assume_unique: Has no effect: repeats cost nothing here.
        invert: Test whether each element is absent instead.
        kind: Is checked as NumPy checks it, but the data picks the method.

    Returns:
        A bool array with the shape of `element`.
    """
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: '{kind}'. Please use None, 'sort' or 'table'.")
    try:
        arrays = operand(element), operand(test_elements)
        specs = spec_of(arrays[0]), spec_of(arrays[1])
        _require_comparable(*specs)
    except NoKernel as cause:
        arguments = element, test_elements, assume_unique, invert
        return fallback(cause, sets_by_numpy.isin, *arguments, kind=kind)
    if kind == "table":
        _require_table(specs, arrays[1])
    return apply(ISIN, arrays, {"invert": bool(invert)})


def _find(op: Op, by_numpy: Any, value: Any, params: dict[str, Any]) -> Any:
    try:
        array = operand(value)
    except NoKernel as cause:
        results = fallback(cause, by_numpy, value, **params)
    else:
        if params["axis"] is not None:
            ndim = len(spec_of(array).shape)
            axis = normalize_axis_index(params["axis"], ndim)
            params["axis"] = None if ndim == 1 else axis
        results = apply(op, (array,), params)
    return results[0] if len(results) == 1 else tuple(results)


def _index_dtype(index_dtype: DTypeLike) -> np.dtype:
    dtype = np.dtype(index_dtype)
    if dtype not in (np.int32, np.int64):
        raise TypeError(f"index_dtype must be int32 or int64, not {dtype}")
    return dtype


def _require_comparable(element: Spec, test_elements: Spec) -> None:
    if 0 not in element.shape and 0 not in test_elements.shape:
        try:
            keys.common(element.dtype, test_elements.dtype)
        except TypeError:
            raise NoKernel(f"comparing {element.dtype} with {test_elements.dtype}") from None


def _require_table(specs: tuple[Spec, Spec], test_elements: Any) -> None:
    """Raise what NumPy does for `kind="table"`. Only host memory is read for that."""
    if any(spec.dtype.kind not in "biu" for spec in specs):
        raise ValueError(
            "The 'table' method is only supported for boolean or integer arrays. "
            "Please select 'sort' or None for kind."
        )
    is_signed = isinstance(test_elements, np.ndarray) and test_elements.dtype.kind == "i"
    if is_signed and test_elements.size:
        span = int(test_elements.max()) - int(test_elements.min())
        if span > np.iinfo(test_elements.dtype).max:
            raise RuntimeError(
                "You have specified kind='table', but the range of values in `test_elements` "
                "exceed the maximum integer of the datatype. Please set `kind` to None or 'sort'."
            )
