"""The columns of table libraries, which are known by NumPy's protocols alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numbaops._calls.functions import Function, registered
from numbaops._core import dtypes
from numbaops._core.dispatch import NoKernel, handler_of, host_array, operand, spec_of

# A subclass that replaces one of these, as masked arrays and quantities do, gives its values
# another meaning.
_MEANING = ("__array_function__", "__array_ufunc__", "argsort", "mean", "ravel", "sort")

# NumPy's functions hand over to a method of their own name if ndarray has one, apart from these.
_IN_PLACE = {"sort", "partition"}
# Without such a method, these reduce with a ufunc.
_BY_UFUNC = {"sum", "prod", "min", "max", "any", "all"}

_REARRANGING = {"unique", "unique_consecutive", "sort", "argsort", "partition", "argpartition"}
_ESTIMATING = {nan + name for nan in ("", "nan") for name in ("median", "quantile", "percentile")}
# These tell ids apart, so they refuse a column that loses some on its way to an array.
_EXACT = {*_REARRANGING, "isin", "lexsort", "searchsorted", "rankdata", "nanrankdata"}
# The first result of these has the class of the input. Other functions of a subclass may have it
# too, and are left to NumPy unless they are known not to.
_KEEPING_CLASS = _REARRANGING | _ESTIMATING
_DROPPING_CLASS = (_EXACT - _REARRANGING) | {"bincount", "digitize", "histogram", "histogram2d"}


def is_foreign(value: Any) -> bool:
    """Whether `value` is an array of a kind that neither NumPy itself nor a handler holds."""
    kind = type(value)
    if kind in (np.ndarray, np.memmap) or not hasattr(kind, "__array__"):
        return False
    return not isinstance(value, np.generic) and not handler_of(value)


def is_column(value: Any) -> bool:
    """Whether a foreign array is no more than its values, to a function that converts it."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return all(getattr(kind, name) is getattr(np.ndarray, name) for name in _MEANING)
    return not hasattr(kind, "__array_function__")


def is_several(value: Any) -> bool:
    """Whether `value` is a tuple of columns, and not one of scalars."""
    return isinstance(value, tuple) and any(map(_has_axes, value))


def array_of(name: str, value: Any) -> Any:
    """`value` as a plain NumPy array of any dtype, or as it is if a handler takes it."""
    if type(value) is np.ndarray:
        return value
    if handler := handler_of(value):
        try:
            handler.spec(value)
        except NoKernel as cause:
            raise TypeError(f"no kernel takes {cause} as {name}") from None
        return value
    if isinstance(value, np.ndarray) and is_foreign(value) and not is_column(value):
        raise TypeError(f"{name} can't be a {type(value).__name__}: convert it to a plain array")
    array = host_array(value)
    if array.dtype == dtypes.FLOAT64 and any(map(_is_rounded, _integer_parts(value, array))):
        raise ValueError(
            f"{name} has integers of 2**53 or more, which would be rounded, since nulls or other "
            "columns make it a float64 array: drop or fill the nulls, and pass columns one by one"
        )
    return array


def exact_operand(value: Any) -> Any:
    """As `operand`, for an op that tells ids apart. A column is left to `with_arrays` to check."""
    if is_foreign(value):
        raise NoKernel(f"arrays of type {type(value).__name__}")
    return operand(value)


def operand_or_text(value: Any) -> Any:
    """As `exact_operand`, for an op whose CPU kernels take strings too."""
    if isinstance(value, str | bytes) or type(value) is np.memmap:
        value = np.asarray(value)
    is_array = type(value) is np.ndarray or handler_of(value)
    return value if is_array and dtypes.is_text(spec_of(value).dtype) else exact_operand(value)


def with_arrays(op: Function, required: Sequence[Any], given: Mapping[str, Any]) -> Any:
    """The result of a public call, with each column as an array.

    None if there are no columns, or NumPy would do more with some argument than convert it.
    """
    arguments = dict(zip(op.defaults, required, strict=False)) | dict(given)
    foreign = {name: value for name, value in arguments.items() if is_foreign(value)}
    if not foreign or "out" in foreign or not all(map(is_column, foreign.values())):
        return None
    data = required[0]
    if is_foreign(data) and _decides(data, op):
        return None
    for name, value in foreign.items():
        arguments[name] = array_of(name, value) if op.name in _EXACT else np.asarray(value)
    leading = [arguments.pop(name) for name in [*op.defaults][: len(required)]]
    result = registered(type(op))[op.name].function(*leading, **arguments)
    is_subclass = isinstance(data, np.ndarray) and is_foreign(data)
    if is_subclass and op.name in _KEEPING_CLASS and "out" not in given:
        # NumPy's median ends in a mean, for which the class says what becomes of a scalar.
        if op.name in ("median", "nanmedian") and isinstance(result, np.generic):
            return _in_class_of(data, np.reshape(result, 1)).mean()
        return _in_class_of(data, result)
    return result


def _decides(data: Any, op: Function) -> bool:
    """Whether a column has a say in what NumPy's twin of `op` makes of it."""
    method = getattr(np.ndarray, op.name, None)
    if isinstance(data, np.ndarray):
        is_replaced = method and getattr(type(data), op.name) is not method
        return is_replaced or op.name not in _KEEPING_CLASS | _DROPPING_CLASS
    if isinstance(op.reference, np.ufunc) or op.name in _BY_UFUNC:
        hooks = [op.name, "__array_wrap__", "__array_ufunc__"]
    elif method and op.name not in _IN_PLACE:
        hooks = [op.name, "__array_wrap__"]
    else:
        return False
    return any(hasattr(type(data), hook) for hook in hooks)


def _in_class_of(model: np.ndarray, result: Any) -> Any:
    if isinstance(result, tuple):
        return _in_class_of(model, result[0]), *result[1:]
    return np.ndarray.__array_wrap__(model, result) if type(result) is np.ndarray else result


def _has_axes(value: Any) -> bool:
    if hasattr(value, "shape"):
        return len(value.shape) > 0
    return isinstance(value, list | tuple | range) or is_foreign(value)


def _integer_parts(value: Any, array: np.ndarray) -> list[np.ndarray]:
    """The column, or those of a table, whose own type is said to be of integers."""
    kind = getattr(value, "dtype", None) if hasattr(type(value), "dtype") else None
    if kind is not None or hasattr(type(value), "type"):
        return [array] if _is_integer(value.type if kind is None else kind) else []
    if array.ndim != 2 or not hasattr(type(value), "columns"):
        return []
    kinds = value.dtypes if hasattr(type(value), "dtypes") else value.schema.types
    return [part for part, kind in zip(array.T, kinds, strict=False) if _is_integer(kind)]


def _is_integer(kind: Any) -> bool:
    """Of any library's type. Those that hold codes for their values are taken for the latter."""
    kind = kind.categories.dtype if hasattr(kind, "categories") else kind
    name = str(kind).lower()
    return "int" in name and "float" not in name and "double" not in name


def _is_rounded(floats: np.ndarray) -> bool:
    reach = np.fmax.reduce(floats, None, initial=0), -np.fmin.reduce(floats, None, initial=0)
    return bool(max(reach) >= 2**53)
