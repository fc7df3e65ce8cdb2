"""Which of the arrays inside xarray's objects we take."""

import functools
import importlib.util
import math
from collections.abc import Collection

import numpy as np
import xarray as xr

from numbaops._core.dispatch import handler_of
from numbaops._core.types import AnyArray
from numbaops._dask.chunk_checks import as_declared
from numbaops.accel import _value_checks
from numbaops.accel._declining import Declined

# For other floats, the type of xarray's result depends on which of its helpers are installed.
FLOATS: frozenset[np.dtype] = frozenset(map(np.dtype, "fd"))
# For other integers, the same goes for windows and for flox's groups.
WIDE_NUMBERS_AND_BOOL = FLOATS | frozenset(map(np.dtype, ("i4", "i8", "?")))
REALS = FLOATS | frozenset(map(np.dtype, "?" + np.typecodes["AllInteger"]))


def is_lazy(array: AnyArray) -> bool:
    """Whether it is a dask array that our graphs take."""
    return type(getattr(array, "_meta", None)) is np.ndarray and handler_of(array) is not None


def checked_array(
    subject: AnyArray, dtypes: Collection[np.dtype] = REALS, *, as_floats: bool = False
) -> AnyArray:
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


def decline_lazy(*arrays: AnyArray) -> None:
    """Decline dask arrays, for a call whose answer would differ if they held an infinity."""
    if any(map(is_lazy, arrays)):
        raise Declined("lazy values, which may hold an infinity")


def decline_infinities(*arrays: AnyArray) -> None:
    """Decline if there may be an infinity, which each library treats in its own way."""
    decline_lazy(*arrays)
    if any(a.dtype.kind == "f" and _value_checks.largest_magnitude(a) == np.inf for a in arrays):
        raise Declined("an infinity")


@functools.cache
def is_installed(package: str) -> bool:
    """Whether it could be imported."""
    return importlib.util.find_spec(package) is not None


def uses(helper: str) -> bool:
    """Whether xarray would turn to "numbagg", "bottleneck" or "flox"."""
    return bool(xr.get_options()[f"use_{helper}"]) and is_installed(helper)


def keeps_attrs(given: bool | None) -> bool:
    """What a method's `keep_attrs` comes to."""
    return xr.get_options()["keep_attrs"] is not False if given is None else given
