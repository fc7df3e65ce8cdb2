"""Bringing arguments whose values are compared with each other to one unit and one clock."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from numbaops._calls.common.object_keys import equals_itself
from numbaops._calls.intake import units
from numbaops._calls.intake.column import Column, require_one_clock
from numbaops._calls.intake.literals import of_times
from numbaops._calls.intake.reading import read
from numbaops._core.dispatch import spec_of
from numbaops._core.types import Argument

_TIMES = datetime.date, datetime.timedelta


def alike(columns: Mapping[str, Column]) -> dict[str, Column]:
    """The named columns in one unit, and with their times in UTC if any has a zone."""
    found = units.in_one_unit(columns)
    if any(spec_of(x.values).dtype.kind in "mM" for x in found.values()):
        found = {name: _as_times(column) for name, column in found.items()}
    require_one_clock(found)
    return found


def comparable(**arguments: Argument) -> list[Any]:
    """The arguments as plain arrays whose values are equal where theirs are, with NaN in gaps."""
    if all(type(value) is np.ndarray and value.dtype != object for value in arguments.values()):
        return [*arguments.values()]
    columns = alike({name: read(name, value).decoded() for name, value in arguments.items()})
    return [column.with_nan(name) for name, column in columns.items()]


def _as_times(column: Column) -> Column:
    """Objects that are all dates, or all durations, as NumPy's times. Others stay as they are."""
    values = column.values
    if type(values) is not np.ndarray or values.dtype != object:
        return column
    present = np.ones(values.shape, bool) if column.gaps is None else ~column.gaps
    present[present] = [x is not None and equals_itself(x) for x in values[present].tolist()]
    items = values[present].tolist()
    if not items or not any(all(isinstance(x, kind) for x in items) for kind in _TIMES):
        return column
    zoned = {getattr(item, "tzinfo", None) is not None for item in items}
    if len(zoned) > 1:
        raise TypeError(
            "times with a zone and times without one can't be compared: give all a zone"
        )
    found = of_times([_in_numpy(item) for item in items])
    whole = np.full(values.shape, "NaT", found.dtype)
    whole[present] = found
    return column._replace(values=whole, zone=datetime.UTC if zoned.pop() else "")


def _in_numpy(time: Argument) -> np.datetime64 | np.timedelta64:
    # pandas' own types would lose their nanoseconds.
    if hasattr(time, "asm8"):
        return time.asm8
    if isinstance(time, datetime.timedelta):
        return np.timedelta64(time)
    if getattr(time, "tzinfo", None) is not None:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(time)
