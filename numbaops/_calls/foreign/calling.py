"""The steps of a call with foreign input: leave it to the object, or convert it and call again."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from numbaops._calls.common.fallback import fall_back
from numbaops._calls.common.functions import Function
from numbaops._calls.foreign import deferring, masked, preparing, roles
from numbaops._calls.foreign.arguments import Arguments
from numbaops._calls.intake import Column
from numbaops._core.dispatch import NoKernel
from numbaops._core.types import Argument


def call(op: Function, required: Sequence[Argument], given: Mapping[str, Any]) -> Any:
    """The result of a call with some foreign input."""
    arguments = Arguments(op, required, given)
    first, data = arguments.first, arguments[arguments.first]
    if overriding := deferring.overriding(arguments):
        return arguments.leave_to(overriding)
    is_deferred = deferring.data_decides(arguments)
    if is_deferred and len(arguments.foreign) == 1:
        return arguments.leave_to(first)

    columns = preparing.read(arguments)
    takes_mask = op.name in roles.QUANTILES or (
        op.name in roles.MASK_AWARE and arguments.is_in_numpy
    )
    keeps_mask = takes_mask and first in columns and columns[first].is_masked
    for name in columns:
        if name != first or not (is_deferred or keeps_mask):
            columns[name] = preparing.as_codes_or_values(arguments, name, columns[name])
            arguments[name] = preparing.plain(arguments, name, columns[name])

    if is_deferred:
        return arguments.leave_to(first)
    if not keeps_mask:
        result = arguments.call()
    elif op.name in roles.QUANTILES:
        result = _masked_quantiles(arguments, columns[first])
    elif isinstance(data, np.ndarray):
        # A subclass keeps its own class and unit.
        return _with_mask(arguments)
    else:
        preparing.check_unit(arguments, first, columns[first])
        arguments[first] = columns[first].masked()
        result = _with_mask(arguments)

    if "out" in arguments:
        return result
    if type(result) is tuple:
        return _finished(arguments, columns, result[0]), *result[1:]
    return _finished(arguments, columns, result)


def _with_mask(arguments: Arguments) -> Any:
    """A call on a masked array, with the result that `np.ma` gives."""
    try:
        result = masked.result(arguments.op, *arguments.split())
    except NoKernel as cause:
        return fall_back(cause, arguments.op, *arguments.split())
    return arguments.leave_to(arguments.first) if result is None else result


def _masked_quantiles(arguments: Arguments, column: Column) -> Any:
    """NumPy's quantiles ignore a mask, so what our kernels decline gets NaN in its place."""
    name = arguments.first
    preparing.check_unit(arguments, name, column)
    arguments[name] = column.masked()
    with contextlib.suppress(NoKernel):
        if (result := masked.result(arguments.op, *arguments.split())) is not None:
            return result
    arguments[name] = preparing.plain(arguments, name, column)
    return arguments.call()


def _finished(arguments: Arguments, columns: Mapping[str, Column], result: Argument) -> Any:
    """The first result, with the categories, mask, unit, zone or class that belong to it."""
    op, first = arguments.op, arguments.first
    if op.name in ("searchsorted", "digitize"):
        sought = columns[roles.COMPARED[op.name][0]]
        if sought.is_masked and sought.gaps is not None:
            return np.ma.MaskedArray(result, sought.gaps, copy=True)[()]
        return result
    if first in columns and op.name in roles.SELECTING | roles.AVERAGING:
        keeps_mask = columns[first].is_masked and op.name in roles.REARRANGING
        result = columns[first].restored(first, result, keeps_mask)
    return deferring.in_class_of(arguments.foreign.get(first), op, result)
