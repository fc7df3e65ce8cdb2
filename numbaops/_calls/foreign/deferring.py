"""When another library's object decides what NumPy's function makes of it, so that we defer too."""

from typing import Any

import numpy as np

from numbaops._calls.common.functions import Function
from numbaops._calls.foreign import roles
from numbaops._calls.foreign.arguments import Arguments
from numbaops._calls.intake import converts_to_masked, is_convertible, is_masked, read, unit_of
from numbaops._core.types import Argument

# NumPy's functions hand over to a method of their own name if ndarray has one, apart from these.
_IN_PLACE = {"sort", "partition"}
# Without such a method, these reduce with a ufunc.
_BY_UFUNC = {"sum", "prod", "min", "max", "any", "all"}
# The first result of these has the class of the input. Other functions of a subclass may have it
# too, and are left to NumPy unless they are known not to.
_KEEPING_CLASS = roles.REARRANGING | roles.QUANTILES | {"argsort", "argpartition"}
_DROPPING_CLASS = roles.BINNING | {*roles.COMPARED, "lexsort"}
# We convert or keep the units in these ourselves, since NumPy's functions can drop them.
_TAKING_UNITS = {*roles.COMPARED, "unique", "lexsort"}


def overriding(arguments: Arguments) -> str | None:
    """The name of an argument with its own version of NumPy's function, which must get the call."""
    function, foreign = arguments.op.name, arguments.foreign
    names = [name for name, x in foreign.items() if _overrides(x, function)]
    if not (names and arguments.is_in_numpy):
        return None
    # But for histograms, NumPy doesn't ask a quantity that isn't the data, and drops its unit.
    is_asked = arguments.first in names or function in roles.BINNING
    if not is_asked and any(unit_of(foreign[name]) is not None for name in names):
        return None
    for name in foreign.keys() - names:
        column = read(name, foreign[name])
        if function in roles.BINNING and column.unit is not None:
            # The quantity would take a table's column for plain numbers.
            return None
        if column.gaps is not None:
            raise arguments.unwanted_gaps(name)
    return names[0]


def _overrides(value: Argument, function: str) -> bool:
    if is_convertible(value) or is_masked(value):
        return False
    return unit_of(value) is None or function not in _TAKING_UNITS


def data_decides(arguments: Arguments) -> bool:
    """Whether NumPy's function would do more than convert the first argument, as by its method."""
    op, data = arguments.op, arguments.foreign.get(arguments.first)
    if data is None or not arguments.is_in_numpy:
        return False
    # Its method would know nothing of the other argument's unit, zone or mask.
    if op.name in roles.COMPARED and len(arguments.foreign) > 1:
        return False
    if is_masked(data) or not is_convertible(data):
        return False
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
    # NumPy would convert an object whose `__array__` is masked, and so lose the mask.
    return any(hasattr(type(data), hook) for hook in hooks) and not converts_to_masked(data)


def in_class_of(data: Argument, op: Function, result: Argument) -> Any:
    """The first `result` of `op`, in the subclass of ndarray that NumPy would keep from `data`."""
    if not (isinstance(data, np.ndarray) and is_convertible(data) and op.name in _KEEPING_CLASS):
        return result
    # NumPy's median ends in a mean, for which the class says what becomes of a scalar.
    if op.name in ("median", "nanmedian") and isinstance(result, np.generic):
        return np.ndarray.__array_wrap__(data, np.reshape(result, 1)).mean()
    return np.ndarray.__array_wrap__(data, result) if type(result) is np.ndarray else result
