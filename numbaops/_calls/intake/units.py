"""The units of astropy and pint."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from numbaops._calls.intake.column import Column
from numbaops._core.types import Argument


def unit_of(value: Argument) -> Any:
    """The unit of `value`, or None."""
    # Attributes of the instance don't count: a NetCDF variable's `units` is just text.
    unit = value.units if hasattr(type(value), "magnitude") else None
    unit = value.unit if hasattr(type(value), "unit") else unit
    return None if isinstance(unit, str) else unit


def attached(column: Column, value: Argument) -> Column:
    """`column` with the unit of the `value` from which it was read, if that has one."""
    if (unit := unit_of(value)) is None:
        return column
    kind = type(value)
    if hasattr(kind, "magnitude"):
        return column._replace(unit=unit, is_quantity=True, wrap=lambda x: kind(x, unit))
    if hasattr(kind, "to_value"):
        return column._replace(unit=unit, is_quantity=True, wrap=partial(_in_astropy, unit))
    return column._replace(unit=unit)


def _in_astropy(unit: Argument, result: Argument) -> Any:
    """A quantity of astropy would drop NumPy's mask, so it gets NaN there."""
    if np.ma.is_masked(result):
        result = np.ma.filled(result.astype(np.result_type(result, np.float32)), np.nan)
    return np.asarray(result) << unit


def refuse_quantity(name: str, column: Column) -> None:
    """Raise if the result would need the unit of `column`."""
    if column.is_quantity:
        raise TypeError(
            f"{name} has the unit '{column.unit}', which the result would lose: pass the numbers "
            "in a unit of your choice, as .to_value(unit) or .m_as(unit) gives them"
        )


def in_one_unit(columns: Mapping[str, Column]) -> dict[str, Column]:
    """The named columns, converted to the first unit among them."""
    model = next((x for x in columns.values() if x.unit is not None), None)
    if model is None:
        return dict(columns)
    is_strict = any(x.is_quantity for x in columns.values())
    return {name: _converted(name, x, model, is_strict) for name, x in columns.items()}


def _converted(name: str, column: Column, model: Column, is_strict: bool) -> Column:
    """Plain numbers are in the unit of a table's column, but beside a quantity they have none."""
    unit = model.unit
    if column.unit is unit or (column.unit is None and not is_strict):
        return column
    values, own = column.values, unit**0 if column.unit is None else column.unit
    try:
        if own != unit and hasattr(unit, "physical_type"):
            values = own.to(unit, values)
        elif own != unit:
            values = type(1 * unit**0)(values, own).m_as(unit)
    except (TypeError, ValueError, AttributeError) as error:
        has = "no unit" if column.unit is None else f"the unit '{column.unit}'"
        raise TypeError(f"{name} has {has}, and can't be converted to '{unit}'") from error
    return column._replace(values=np.asarray(values), unit=unit, wrap=model.wrap)
