"""Which of the arrays inside xarray's objects we take."""

import functools
import importlib.util
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from numbaops._core.dispatch import handler_of
from numbaops._dask.chunk_checks import as_declared
from numbaops.accel import _values
from numbaops.accel._gates import SMALL, Declined

# For other floats, the type of xarray's result depends on which of its helpers are installed.
FLOATS: frozenset[np.dtype] = frozenset(map(np.dtype, "fd"))
# The same goes for windows and flox's groups of other integers.
WIDE = FLOATS | frozenset(map(np.dtype, ("i4", "i8")))
REALS = FLOATS | frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"]))


def is_lazy(array: Any) -> bool:
    """Whether it is a dask array that our graphs take."""
    return type(getattr(array, "_meta", None)) is np.ndarray and handler_of(array) is not None


def screen(subject: Any, min_size: int) -> str | None:
    """The reason, if any, to decline an array or an xarray object by its size. It loads nothing."""
    size: Any
    if isinstance(subject, xr.Dataset):
        size = max((x.size for x in subject.variables.values()), default=0)
    else:
        size = getattr(subject, "size", None)
    if not isinstance(size, int | float | np.integer):
        return f"a {type(subject).__name__}"
    return SMALL if size < min_size else None


def screen_holder(holder: Any, min_size: int) -> str | None:
    """The same for what `rolling` or `groupby` returns."""
    return screen(getattr(holder, "_obj" if hasattr(holder, "_obj") else "obj", None), min_size)


def taken(subject: Any, dtypes: Collection[np.dtype] = REALS, *, as_floats: bool = False) -> Any:
    """The NumPy or dask array that `subject` is or holds. Raises `Declined`.

    A lazy array's chunks may turn out to be masked or of another dtype, when it is too late to
    decline. Only floats have room for what such a chunk could hold, with NaN for a masked value.
    So lazy integers are declined, unless the caller would do its work on them `as_floats` anyway.
    """
    if subject.dtype not in dtypes:
        raise Declined(f"dtype {subject.dtype}")
    array = subject.data if isinstance(subject, xr.DataArray | xr.Variable) else subject
    if type(array) not in (np.ndarray, np.memmap) and not is_lazy(array):
        raise Declined(f"a {type(getattr(array, '_meta', array)).__name__}")
    if math.isnan(array.size):
        raise Declined("chunks of unknown size")
    if not (array.size and array.ndim):
        raise Declined("a scalar or an empty array")
    if not is_lazy(array):
        return array
    if array.dtype not in FLOATS:
        if not as_floats:
            raise Declined(f"lazy values of dtype {array.dtype}")
        array = array.astype(np.float64)
    return as_declared(array, masked_as_nan=True)


def decline_infinities(*arrays: Any) -> None:
    """Raise `Declined` if one of the arrays that are in memory holds an infinity."""
    _values.decline_infinities(*[array for array in arrays if not is_lazy(array)])


def refuse(**options: Any) -> None:
    """Raise `Declined` if any of these was given."""
    for name, value in options.items():
        if value is not None:
            raise Declined(f"{name}=")


@functools.cache
def is_installed(package: str) -> bool:
    """Whether it could be imported."""
    return importlib.util.find_spec(package) is not None


def uses(helper: str) -> bool:
    """Whether xarray would turn to "numbagg" or "bottleneck"."""
    return bool(xr.get_options()[f"use_{helper}"]) and is_installed(helper)


def keeps_attrs(given: bool | None) -> bool:
    """What a method's `keep_attrs` comes to."""
    return xr.get_options()["keep_attrs"] is not False if given is None else given
