"""From any argument to its `Column`, or straight to an array."""

from typing import Any

import numpy as np

from numbaops._calls.intake import dataframes, units
from numbaops._calls.intake.axes import aligned
from numbaops._calls.intake.column import Axis, Column, any_or_none
from numbaops._calls.intake.kinds import is_convertible, is_foreign, is_masked, is_sparse
from numbaops._calls.intake.literals import ids, unspelled
from numbaops._calls.intake.stacking import stacked
from numbaops._core.dispatch import NoKernel, handler_of, host_array, operand
from numbaops._core.types import Argument


def read(name: str, value: Argument, exact: bool = True) -> Column:
    """Take the argument `name` apart. If `exact`, Python's collections are read as `ids`."""
    if type(value) is np.ndarray:
        return Column(value)
    if handler := handler_of(value):
        try:
            handler.spec(value)
        except NoKernel as cause:
            raise TypeError(f"no kernel takes {cause} as {name}") from None
        return Column(value)
    if not is_foreign(value):
        return Column(unspelled(value, host_array(ids(value))) if exact else host_array(value))
    if isinstance(value, list | tuple):
        items = {f"{name}[{k}]": read(name, item, exact) for k, item in enumerate(value)}
        hosted = {k: x._replace(values=host_array(x.values)) for k, x in items.items()}
        return stacked([*units.in_one_unit(aligned(hosted)).values()])
    if is_sparse(value):
        raise TypeError(
            f"{name} is a sparse {type(value).__name__}: pass {name}.toarray(), or {name}.data "
            "for the stored values alone"
        )
    library = library_of(value)
    if library == "xarray":
        return _from_xarray(name, value)
    if library == "pint":
        return units.attached(read(name, value.magnitude), value)
    if library:
        return dataframes.READERS[library](value)
    return units.attached(_from_array(name, value), value)


def array_of(name: str, value: Argument, exact: bool = True) -> Any:
    """`value` as a plain array of any dtype, with NaN in its gaps, or as it is for a handler.

    A unit or an order of categories, which the array would lose, is refused. So are integers that
    it would round, if `exact`.
    """
    if type(value) is np.ndarray:
        return value
    column = read(name, value, exact)
    units.refuse_quantity(name, column)
    refuse_order(name, column)
    return column.with_nan(name, exact)


def values_of(name: str, value: Argument, exact: bool = False) -> Any:
    """As `array_of`, for a function that has only its kernels, and none of NumPy's to fall back on.

    Masked and nullable integers are never rounded. Those in a list are, unless `exact`.
    """
    try:
        return operand(array_of(name, value, exact or is_foreign(value)))
    except NoKernel as cause:
        raise TypeError(f"no kernel takes {cause} as {name}: convert the array") from None


def converts_to_masked(value: Argument) -> bool:
    """Whether the `__array__` of `value` gives a masked array, as that of no table does."""
    return not (library_of(value) or is_sparse(value)) and is_masked(np.asanyarray(value))


def refuse_order(name: str, column: Column) -> None:
    """Raise if `column` is ordered otherwise than by its values."""
    if column.categories is not None:
        raise TypeError(
            f"{name} is an ordered categorical, whose order this function can't keep: pass its "
            f"codes, or np.asarray({name}) to order it by its values"
        )


def library_of(value: object) -> str | None:
    """The package of the class of `value`, or of one of its bases, if it has a reader here."""
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((x for x in packages if x in dataframes.READERS or x in ("xarray", "pint")), None)


def _from_xarray(name: str, value: Argument) -> Column:
    if not hasattr(type(value), "data"):
        raise TypeError(f"{name} can't be a {type(value).__name__}: pass one of its variables")
    indexes = getattr(value, "indexes", {})
    column = read(name, value.compute().data if value.chunks else value.data)
    axes = tuple(Axis(dim, indexes.get(dim)) for dim in value.dims)
    return column._replace(values=host_array(column.values), axes=axes)


def _from_array(name: str, value: Argument) -> Column:
    """An array of a subclass, or whatever `__array__` gives, which may be one."""
    if getattr(type(value), "has_masked_values", False) and value.has_masked_values:
        raise TypeError(f"{name} is a table with masked values: pass its columns one by one")
    array: Any = np.asanyarray(value) if is_convertible(value) else value
    if isinstance(array, np.ma.MaskedArray):
        inner, mask = array.data, np.ma.getmask(array)
    elif hasattr(type(array), "unmasked"):
        # astropy's `Masked`.
        inner, mask = array.unmasked, array.mask
    elif (
        isinstance(array, np.ndarray) and not is_convertible(array) and units.unit_of(array) is None
    ):
        raise TypeError(
            f"{name} can't be a {type(array).__name__}, whose values may mean something else than "
            f"an array's: pass np.asarray({name}) if they don't"
        )
    else:
        return Column(host_array(array))
    if mask.dtype.names:
        if np.ascontiguousarray(mask).view(bool).any():
            raise TypeError(f"{name} has records with masked fields: pass the fields one by one")
        mask = np.ma.nomask
    column = Column(np.asarray(inner), any_or_none(np.asarray(mask)), is_masked=True)
    return units.attached(column, inner)
