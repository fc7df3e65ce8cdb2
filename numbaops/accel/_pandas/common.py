"""What all the answers to pandas' calls share."""

from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import TypeVar

import numpy as np

from numbaops._calls import rehearsal
from numbaops._calls.common import warning
from numbaops._core.types import Argument
from numbaops._cpu.compile import jit
from numbaops.accel import _value_checks
from numbaops.accel._answering import with_globals
from numbaops.accel._attempts import raising_float_errors
from numbaops.accel._declining import Declined

_Result = TypeVar("_Result")

# Sums of the fourth powers of smaller values can't overflow in pandas' own loops.
_SAFE_MAGNITUDE = 1e70
# The same for sums of squares in float32.
_SAFE_SINGLE = 1e14
_FIRST_FEW = 1000
INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")


def rehearsed(function: Callable[..., _Result], *arguments: Argument) -> _Result:
    """Call a function of plain arrays. If a kernel is missing, have all that it needs compiled.

    Our warnings of slices without values are dropped, since pandas has none.
    """
    try:
        with raising_float_errors(), warning.withheld():
            return function(*arguments)
    except jit.NotCompiled:
        rehearsal.post(function, arguments, {})
        raise


def require(condition: object, reason: str) -> None:
    """Decline the call unless the condition holds."""
    if not condition:
        raise Declined(reason)


def plain(values: object, kinds: str, mask: object = None) -> np.ndarray:
    """`values`, if it is an unmasked NumPy array that isn't empty, with a dtype of these kinds."""
    if type(values) is not np.ndarray:
        raise Declined(f"a {type(values).__name__}")
    dtype = values.dtype
    is_usual = dtype.isnative and (dtype.kind != "f" or dtype.char in "fd")
    require(dtype.kind in kinds and is_usual, f"dtype {dtype}")
    require(mask is None, "a masked dtype")
    require(values.size and values.ndim, "no values")
    return values


def column(values: object, kinds: str = "iufmM") -> np.ndarray:
    """The same for an array with one axis."""
    array = plain(values, kinds)
    require(array.ndim == 1, "several axes")
    return array


def dtypes_of(*tables: Argument) -> set[Argument]:
    """The dtypes of all their columns."""
    return {block.dtype for table in tables for block in table._mgr.blocks}


def starts_unsorted(values: Argument) -> bool:
    """Whether one of the first few values is less than the one before it."""
    first = values[:_FIRST_FEW]
    return bool((first[1:] < first[:-1]).any())


def require_one_zero(values: np.ndarray) -> None:
    """Decline -0.0, since pandas may pick the other of two equal zeros."""
    require(values.dtype.kind != "f" or not _value_checks.has_negative_zero(values), "a -0.0")


def require_moderate(values: np.ndarray, result: np.ndarray | None = None) -> None:
    """Decline infinities, and values whose powers may overflow, of which pandas would warn.

    If their sum, mean, median or spread is given and is moderate, the values needn't be read.
    """
    limit = _SAFE_SINGLE if values.dtype == np.float32 else _SAFE_MAGNITUDE
    if result is not None and (abs(result) <= limit).all():
        return
    require(not _value_checks.largest_magnitude(values) > limit, "huge or infinite values")


def without_infinities(values: np.ndarray) -> np.ndarray:
    """The values with gaps in place of infinities, as pandas' windows and matrices read them."""
    largest = _value_checks.largest_magnitude(values)
    if largest == np.inf:
        return without_infinities(np.where(np.isinf(values), np.nan, values))
    require(not largest > _SAFE_MAGNITUDE, "huge values")
    return values


def with_loops(original: FunctionType, module: str, **loops: Argument) -> Callable[..., Argument]:
    """pandas' own function, but with these functions in the global module of this name.

    So pandas checks the arguments and builds the result, and only its compiled loop is replaced.
    """
    own = original.__globals__[module]
    return with_globals(original, **{module: SimpleNamespace(**vars(own) | loops)})
