"""Bringing arguments whose values are compared with each other to one unit and one clock."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from numbaops._calls.intake import units
from numbaops._calls.intake.column import Column
from numbaops._calls.intake.reading import read


def alike(columns: Mapping[str, Column]) -> dict[str, Column]:
    """The named columns in one unit, and with their times in UTC if any has a zone."""
    found = units.in_one_unit(columns)
    if any(x.values.dtype.kind == "M" for x in found.values() if type(x.values) is np.ndarray):
        found = {name: _as_instants(column) for name, column in found.items()}
    zones = {bool(x.zone): name for name, x in found.items() if x.zone is not None}
    if len(zones) > 1:
        raise TypeError(
            f"the times in {zones[True]} have a zone and those in {zones[False]} have none, so "
            "they can't be compared: give both a zone"
        )
    return found


def comparable(**arguments: Any) -> list[Any]:
    """The arguments as plain arrays whose values are equal where theirs are, with NaN in gaps."""
    if all(type(value) is np.ndarray and value.dtype != object for value in arguments.values()):
        return [*arguments.values()]
    columns = alike({name: read(name, value).decoded() for name, value in arguments.items()})
    return [column.with_nan(name) for name, column in columns.items()]


def _as_instants(column: Column) -> Column:
    """Objects that are all datetimes with a zone become datetime64. Others stay as they are."""
    values = column.values
    if type(values) is not np.ndarray or values.dtype != object:
        return column
    present = np.ones(values.shape, bool) if column.gaps is None else ~column.gaps
    times = values[present].tolist()
    if not times or not all(isinstance(time, datetime.datetime) for time in times):
        return column
    # pandas' NaT is a datetime without a zone, and differs from itself.
    if any(time.tzinfo is None and time == time for time in times):
        return column._replace(zone="")
    found = np.array([_in_utc(time) for time in times])
    instants = np.zeros(values.shape, found.dtype)
    instants[present] = found
    return column._replace(values=instants, zone=datetime.UTC)


def _in_utc(time: datetime.datetime) -> np.datetime64:
    # pandas' own type would lose its nanoseconds.
    if hasattr(time, "asm8"):
        return time.asm8
    return np.datetime64(time.astimezone(datetime.UTC).replace(tzinfo=None))
