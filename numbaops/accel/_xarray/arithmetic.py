"""Operators and `where`, once xarray has aligned and broadcast their operands."""

import operator
from collections.abc import Callable
from types import FunctionType

import numpy as np
import xarray as xr
from xarray.core import duck_array_ops, nputils

from numbaops._core.types import Argument
from numbaops._fusion.operations import is_supported
from numbaops.accel._answering import fused
from numbaops.accel._attempts import raising_float_errors
from numbaops.accel._declining import Declined

# xarray wraps these two operators, for the sake of arrays that NumPy can't compare.
_UNWRAPPED = {nputils.array_eq: operator.eq, nputils.array_ne: operator.ne}


def _require_numbers(*operands: Argument) -> None:
    """Decline all but real numbers and arrays of them in memory. It loads no file's values."""
    for operand in operands:
        data = operand._data if type(operand) is xr.Variable else operand
        data = operand.data if type(operand) is xr.IndexVariable else data
        is_numpy = type(data) is np.ndarray or isinstance(data, np.generic)
        if not (data.dtype.kind in "biuf" if is_numpy else type(data) in (bool, int, float)):
            raise Declined(f"dtype {data.dtype}" if is_numpy else f"a {type(data).__name__}")


def binary(
    original: FunctionType, self: xr.Variable, other: object, f: Callable, reflexive: bool
) -> xr.Variable:
    """Every binary operator of arrays, datasets and groups comes down to this one of variables."""
    _require_numbers(self, other)
    if not is_supported(function := _UNWRAPPED.get(f, f)):
        raise Declined("an operator without a kernel")
    return original(self, other, lambda *operands: fused((function, 0, 1), *operands), reflexive)


def where(condition: Argument, x: Argument, y: Argument) -> np.ndarray:
    """This also serves `fillna`, and the masking in `idxmin` and `idxmax`."""
    _require_numbers(condition, x, y)
    if np.result_type(condition) != np.bool_:
        raise Declined("a condition that isn't boolean")
    with raising_float_errors():
        x, y = duck_array_ops.as_shared_dtype([x, y], xp=np)
    return fused((np.where, 0, 1, 2), condition, x, y)
