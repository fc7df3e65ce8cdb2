"""Telling plain arguments from those that must be read first."""

from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._core.dispatch import MAX_DIMENSIONS, handler_of, operand, spec_of
from numbaops._core.types import Argument

_SCALARS = frozenset([bool, int, float, complex, str, bytes, *np.sctypeDict.values()])
_PLAIN = _SCALARS | {np.ndarray, np.memmap, type(None), type}
# A subclass that replaces one of these, as masked arrays and quantities do, gives its values
# another meaning.
_OVERRIDABLE = ("__array_function__", "__array_ufunc__", "argsort", "mean", "ravel", "sort")


def is_foreign(value: Argument, depth: int = 0) -> bool:
    """Whether `value` is, or is a list of, arrays that neither NumPy itself nor a handler holds."""
    kind = type(value)
    if kind in _PLAIN:
        return False
    if kind is list or kind is tuple:
        if not value or type(value[0]) in _SCALARS or depth == MAX_DIMENSIONS:
            return False
        is_plain = _PLAIN.issuperset(map(type, value))
        return not is_plain and any(is_foreign(item, depth + 1) for item in value)
    is_array = hasattr(kind, "__array__") or is_sparse(value)
    return is_array and not isinstance(value, np.generic) and not handler_of(value)


def is_masked(value: Argument) -> bool:
    """Whether `value` is an array of NumPy's or astropy's masked kinds, or wraps one in a unit."""
    value = value.magnitude if hasattr(type(value), "magnitude") else value
    return isinstance(value, np.ma.MaskedArray) or hasattr(type(value), "unmasked")


def is_sparse(value: object) -> bool:
    """Whether `value` is one of SciPy's sparse arrays or matrices."""
    return hasattr(type(value), "tocsr")


def is_convertible(value: object) -> bool:
    """Whether NumPy's functions would merely convert a foreign array, and not ask it what to do."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return all(getattr(kind, name) is getattr(np.ndarray, name) for name in _OVERRIDABLE)
    return not hasattr(kind, "__array_function__")


def is_several(value: object) -> bool:
    """Whether `value` is a tuple of columns, and not one of scalars."""
    return isinstance(value, tuple) and any(map(_has_axes, value))


def operand_or_text(value: Argument) -> Any:
    """As `operand`, for an op whose CPU kernels take strings too."""
    if isinstance(value, str | bytes) or type(value) is np.memmap:
        value = np.asarray(value)
    is_array = type(value) is np.ndarray or handler_of(value)
    return value if is_array and dtypes.is_text(spec_of(value).dtype) else operand(value)


def _has_axes(value: Argument) -> bool:
    if hasattr(value, "shape"):
        return len(value.shape) > 0
    return isinstance(value, list | tuple | range) or is_foreign(value)
