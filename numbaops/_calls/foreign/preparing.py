"""From the foreign arguments of a call to plain arrays that mean the same to its function."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from numbaops._calls import intake
from numbaops._calls.foreign import roles
from numbaops._calls.foreign.arguments import Arguments
from numbaops._calls.intake import Column
from numbaops._calls.windows.moving import Along
from numbaops._core import dtypes, keys
from numbaops._core.dispatch import handler_of
from numbaops._core.quantiles import DISCRETE

# The elements of these arguments belong to those of the data, so their labels must agree.
_PAIRED = {"b", "x", "y", "weights", "where", "mean"}
# In these arguments, as in the data, NaN means a gap.
_TAKING_NAN = {"b", "x", "y", "weights", "v", "test_elements"}


def read(arguments: Arguments) -> dict[str, Column]:
    """The foreign arguments, and any that must change with them, made to fit each other."""
    op, first = arguments.op, arguments.first
    exact = op.name in roles.EXACT
    if op.name == "isin" and arguments.get("kind") != "table":
        names = roles.COMPARED["isin"]
        if numbers := intake.matched(*[arguments[name] for name in names]):
            return dict(zip(names, numbers, strict=True))
    reader = intake.read_key if op.name in roles.ON_KEYS else intake.read
    columns = {name: reader(name, x, exact) for name, x in arguments.foreign.items()}
    if compared := roles.COMPARED.get(op.name):
        pair = _with_plain_ones(arguments, columns, compared)
        if op.name == "isin":
            pair = {name: column.decoded() for name, column in pair.items()}
        return columns | intake.alike(pair)

    for name in [name for name, column in columns.items() if column.is_table()]:
        if name == "keys":
            raise TypeError("keys can't be a table: pass a tuple of its columns")
        if isinstance(op, Along) and "axis" not in arguments:
            raise TypeError(
                f"{name} is a table, and {op.name} would run across its columns: pass axis=0 to "
                "run down each column, or axis=1 to run along each row"
            )
    paired = {name: x for name, x in columns.items() if arguments.is_data(name) or name in _PAIRED}
    columns |= intake.aligned(paired)
    if isinstance(op, Along) and "x" in columns:
        columns["x"] = _without_repeats(columns["x"])
    for group in (first, "initial"), (first, "y", "bins"), (first, "bins[0]"), ("y", "bins[1]"):
        columns |= _like_their_bounds(arguments, columns, *group)
    if op.name in roles.BINNING:
        columns |= _without_gaps(arguments, columns)
    if op.name in roles.KEEPING_NAT and first in columns:
        columns |= _without_nat(arguments, columns)
    return columns


def as_codes_or_values(arguments: Arguments, name: str, column: Column) -> Column:
    """The column as codes if only its order matters and its values won't do, or else as values."""
    function = arguments.op.name
    # These two arguments hold values, which codes can't stand beside.
    has_values = "initial" in arguments or ("out" in arguments and function in roles.SELECTING)
    if has_values or not arguments.is_data(name) or function not in roles.BY_ORDER:
        if function in roles.ORDERING_VALUES | roles.SELECTING and name != "weights":
            intake.refuse_order(name, column)
        return column.decoded()
    dtype = column.values.dtype
    if column.gaps is None or column.is_rounded or keys.has_nan(dtype):
        return column
    keeps_dtype = column.is_masked and function in roles.REARRANGING
    needs_codes = keeps_dtype or not dtypes.has_kernel(dtype) or column.would_round()
    ordered = function not in roles.IGNORING_ORDER and arguments.get("sorted", True)
    return column.encoded(ordered) if needs_codes else column


def plain(arguments: Arguments, name: str, column: Column) -> Any:
    """The array that stands for the argument `name`."""
    check_unit(arguments, name, column)
    function, is_data = arguments.op.name, arguments.is_data(name)
    picks = function not in roles.APPROXIMATE or arguments.get("method") in DISCRETE
    exact = picks and name != "weights"
    if is_data and function in roles.COUNTING_GAPS and not dtypes.has_kernel(column.values.dtype):
        values = column.with_nan(name, exact)
        return np.where(values != values, np.nan, 0)
    if column.gaps is not None:
        if is_data and function in roles.NEUTRAL:
            return column.filled(roles.NEUTRAL[function])
        if name == "where" or (name == "weights" and function in roles.QUANTILES):
            return column.filled(0)
        if not _takes_nan(arguments, name, column.values.dtype, column.gaps):
            raise arguments.unwanted_gaps(name)
    return column.with_nan(name, exact)


def check_unit(arguments: Arguments, name: str, column: Column) -> None:
    """Refuse a quantity unless its unit cancels, or the result will be given it."""
    function = arguments.op.name
    if name == "weights":
        is_fine = function not in roles.BINNING | {"nansum"}
    elif function in roles.UNITLESS:
        is_fine = arguments.is_data(name) or name in ("b", *roles.COMPARED.get(function, ()))
    else:
        keeps_unit = function in roles.SELECTING | roles.AVERAGING and "out" not in arguments
        is_fine = keeps_unit and arguments.is_data(name)
    if not is_fine:
        intake.refuse_quantity(name, column)


def _takes_nan(arguments: Arguments, name: str, dtype: np.dtype, gaps: np.ndarray) -> bool:
    """Whether the function would treat NaN in these `gaps` of an argument as gaps."""
    function = arguments.op.name
    if function in roles.ORDERING_VALUES | roles.SELECTING and not dtypes.has_kernel(dtype):
        # NaN has no place in the order of objects.
        return function.startswith("nan")
    if (function, name) == ("searchsorted", "a"):
        # Only at the end of the table do gaps stand where a sort puts them.
        return bool(gaps.ravel()[np.argmax(gaps) :].all())
    return arguments.is_data(name) or name in _TAKING_NAN


def _with_plain_ones(
    arguments: Arguments, columns: Mapping[str, Column], names: Iterable[str]
) -> dict[str, Column]:
    """These arguments as columns, whether they are foreign or not."""
    return {name: columns.get(name) or intake.read(name, arguments[name]) for name in names}


def _without_repeats(x: Column) -> Column:
    """A coordinate that isn't broadcast, so that it is refused unless it lies along the axis."""
    if x.gaps is not None or x.values.ndim < 2 or not x.values.size:
        return x
    return x._replace(values=x.values[*[slice(None if step else 1) for step in x.values.strides]])


def _like_their_bounds(
    arguments: Arguments, columns: Mapping[str, Column], *names: str
) -> dict[str, Column]:
    """Samples, and lastly the edges or the value that they are compared with, made `alike`."""
    samples, bounds = [name for name in names[:-1] if name in columns], names[-1]
    if isinstance(arguments.get(bounds), int | str | None):
        return {}
    has_unit = bounds in columns and columns[bounds].unit is not None
    has_unit = has_unit and any(columns[name].unit is not None for name in samples)
    if not (has_unit or any(columns[name].zone is not None for name in samples)):
        return {}
    return intake.alike(_with_plain_ones(arguments, columns, [*samples, bounds]))


def _without_nat(arguments: Arguments, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The data, and any `where`, such that a function that keeps NaT skips a column's gaps."""
    name, function = arguments.first, arguments.op.name
    column = columns[name]
    is_left_to_ma = column.is_masked and function in roles.MASK_AWARE and arguments.is_in_numpy
    if column.values.dtype.kind not in "mM" or is_left_to_ma:
        return {}
    if (gaps := (column := column.with_nan_as_gaps()).gaps) is None:
        return {}
    if function in roles.LOCATING:
        return {name: column.encoded()}
    found = {name: column._replace(values=column.filled(0), gaps=None)}
    if "where" in arguments.op.defaults:
        given = columns.get("where") or intake.read("where", arguments.get("where", True))
        found["where"] = Column(given.filled(0) & ~gaps)
    return found


def _without_gaps(arguments: Arguments, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The samples of a histogram, without the elements at which any of them has a gap."""
    names = [name for name in (arguments.first, "y", "weights") if name in arguments]
    gaps = {name: x.gaps for name, x in columns.items() if name in names and x.gaps is not None}
    if not gaps:
        return {}
    samples = _with_plain_ones(arguments, columns, names)
    if handler_of(*[x.values for x in samples.values()]):
        raise arguments.unwanted_gaps(next(iter(gaps)))
    if len({x.values.shape for x in samples.values()}) > 1:
        raise ValueError(f"{' and '.join(names)} must have the same shape")
    kept = ~functools.reduce(np.logical_or, gaps.values())
    return {name: x._replace(values=x.values[kept], gaps=None) for name, x in samples.items()}
