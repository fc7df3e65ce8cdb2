"""Reading the columns and frames of pandas, Polars and Arrow.

Their own conversions to NumPy round integers beside nulls, make objects of booleans and zoned
times, and in Arrow's chunked dictionaries even give a null some other row's value.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.intake.column import Axis, Column, any_or_none, exceeds_floats
from numbaops._core import dtypes, times
from numbaops._core.types import Argument


class Dictionary(NamedTuple):
    """The parts of a categorical, an enum or a dictionary array."""

    codes: np.ndarray
    gaps: np.ndarray | None
    # A column of the same library.
    categories: Argument
    is_ordered: bool


def dictionary_of(value: Argument) -> Dictionary:
    """The parts of a categorical of pandas, an enum of Polars or a dictionary array of Arrow."""
    if hasattr(type(value), "to_physical"):
        codes = from_polars(value.to_physical())
        return Dictionary(codes.values, codes.gaps, value.dtype.categories, is_ordered=True)
    if hasattr(type(value), "type"):
        whole = value.combine_chunks() if hasattr(value, "chunks") else value
        codes = from_arrow(whole.indices)
        return Dictionary(codes.values, codes.gaps, whole.dictionary, value.type.ordered)
    array: Any = getattr(value, "array", value)
    if hasattr(array.dtype, "pyarrow_dtype"):
        return dictionary_of(array.__arrow_array__())
    return Dictionary(array.codes, any_or_none(array.codes < 0), array.categories, array.ordered)


def axes_of(column: Argument) -> tuple[Axis, ...]:
    """The labels of a column's rows, which only a series of pandas has."""
    pandas = sys.modules.get("pandas")
    is_series = pandas and isinstance(column, pandas.Series)
    return (Axis(labels=column.index),) if is_series else ()


def from_pandas(value: Argument) -> Column:
    """A series, an index, an extension array or a frame."""
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        axes = Axis(labels=value.index), Axis(labels=value.columns)
        kinds = set(value.dtypes)
        if len(kinds) <= 1 and all(isinstance(x, np.dtype) and x.kind != "O" for x in kinds):
            return Column(np.asarray(value), axes=axes)
        return side_by_side([from_pandas(x) for _, x in value.items()])._replace(axes=axes)
    return _pandas_array(value)._replace(axes=axes_of(value))


def _pandas_array(value: Argument) -> Column:
    dtype = value.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Column(np.asarray(value), zone="" if dtype.kind == "M" else None)
    array: Any = value if isinstance(dtype, np.dtype) else getattr(value, "array", value)
    if hasattr(dtype, "categories"):
        return _categorical(value, _pandas_array)
    if hasattr(dtype, "pyarrow_dtype"):
        column = from_arrow(array.__arrow_array__())
    elif hasattr(dtype, "tz"):
        column = Column(np.asarray(array.tz_convert(None)), zone=dtype.tz)
    elif hasattr(dtype, "numpy_dtype") and dtype.kind in "biu":
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        column = Column(values, any_or_none(array.isna()))
    elif hasattr(dtype, "numpy_dtype") and dtype.kind == "f":
        column = Column(array.to_numpy(dtype.numpy_dtype, na_value=np.nan))
        column = column._replace(gaps=any_or_none(array.isna()))
    else:
        values = np.asarray(array)
        column = Column(values, any_or_none(sys.modules["pandas"].isna(values)))
    if column.zone:
        return column._replace(wrap=functools.partial(_as_timestamps, column.zone))
    return column


def _as_timestamps(zone: object, instants: Argument) -> Any:
    """Times in UTC as the objects that NumPy makes of a zoned column of pandas."""
    index = sys.modules["pandas"].DatetimeIndex(np.ravel(instants), tz="UTC").tz_convert(zone)
    return np.asarray(index).reshape(np.shape(instants))[()]


def from_polars(value: Argument) -> Column:
    """A series or a frame."""
    polars = sys.modules["polars"]
    if isinstance(value, polars.DataFrame):
        return _frame(value, [from_polars(x) for x in value.get_columns()], value.columns)
    if isinstance(value.dtype, polars.Enum):
        return _categorical(value, from_polars)
    dtype, gaps = value.dtype, np.asarray(value.is_null()) if value.null_count() else None
    if gaps is not None and (dtype.is_integer() or dtype == polars.Boolean):
        value = value.fill_null(strategy="zero")
    values = np.asarray(value)
    zone = (dtype.time_zone or "") if isinstance(dtype, polars.Datetime) else None
    # A column of fixed-size arrays has two axes, and NaN for its nulls already.
    gaps = gaps if values.ndim == 1 else None
    return Column(values, gaps, zone=zone, is_rounded=_is_rounded(values, dtype))


def from_arrow(value: Argument) -> Column:
    """An array, a chunked array, a table or a record batch."""
    arrow = sys.modules["pyarrow"]
    if isinstance(value, arrow.Table | arrow.RecordBatch):
        return _frame(value, [from_arrow(x) for x in value.columns], value.column_names)
    kind = value.type
    if arrow.types.is_dictionary(kind):
        return _categorical(value, from_arrow)
    if arrow.types.is_null(kind):
        return Column(np.full(len(value), np.nan), any_or_none(np.ones(len(value), bool)))
    gaps = np.asarray(value.is_null()) if value.null_count else None
    if gaps is not None and (arrow.types.is_integer(kind) or arrow.types.is_boolean(kind)):
        value = value.fill_null(arrow.scalar(0).cast(kind))
    zone = (kind.tz or "") if arrow.types.is_timestamp(kind) else None
    values = np.asarray(value)
    return Column(values, gaps, zone=zone, is_rounded=_is_rounded(values, kind))


def _is_rounded(values: np.ndarray, declared: object) -> bool:
    """Whether a nested or run-length encoded column lost digits of its integers for its nulls."""
    name = str(declared).lower()
    if values.dtype != dtypes.FLOAT64 or "int" not in name or "double" in name:
        return False
    return bool((abs(values) >= dtypes.EXACT_BELOW).any())


def _categorical(value: Argument, reader: Callable[[Argument], Column]) -> Column:
    """A dictionary-encoded column, which keeps its codes if its order needs them."""
    codes, gaps, entries, is_ordered = dictionary_of(value)
    categories = reader(entries)
    if categories.gaps is not None:
        gaps = any_or_none(categories.gaps[codes] | (False if gaps is None else gaps))
    column = categories._replace(values=codes, gaps=gaps, categories=categories.values)
    return column if is_ordered and not _ascend(categories.values) else column.decoded()


def _ascend(categories: np.ndarray) -> bool:
    try:
        return bool((categories[:-1] < categories[1:]).all())
    except TypeError:
        return False


def _frame(frame: Argument, columns: Sequence[Column], names: Sequence[str]) -> Column:
    whole = side_by_side(columns) if columns else Column(np.asarray(frame))
    return whole._replace(axes=(Axis(), Axis(labels=names)))


def side_by_side(columns: Sequence[Column]) -> Column:
    """The columns of a table as one array, in which each stays contiguous."""
    whole = stacked(columns)
    return whole._replace(values=whole.values.T, gaps=None if whole.gaps is None else whole.gaps.T)


def stacked(columns: Sequence[Column]) -> Column:
    """Columns of one shape and one unit along a new first axis, in a dtype that holds them all."""
    first = columns[0]
    for column in columns:
        if not np.array_equal(column.categories, first.categories):  # type: ignore[arg-type]
            raise TypeError(
                "an ordered categorical would lose its order in one array with other columns: "
                "pass the columns one by one"
            )
    families = {"f" if x.values.dtype.kind in "biuc" else x.values.dtype.kind for x in columns}
    kinds = {x.values.dtype for x in columns}
    if families in ({"m"}, {"M"}):
        unit = functools.reduce(times.common, kinds)
        values = np.stack([times.converted("a column", x.values, unit) for x in columns])
    else:
        dtype = dtypes.promote(*kinds) if len(families) == 1 else object
        values = np.stack([x.values.astype(dtype, copy=False) for x in columns])
    gaps = None
    if any(x.gaps is not None for x in columns):
        nothing = np.zeros(first.values.shape, bool)
        gaps = np.stack([nothing if x.gaps is None else x.gaps for x in columns])
    is_rounded = values.dtype.kind in "fc" and any(
        x.is_rounded or exceeds_floats(x.values, True if x.gaps is None else ~x.gaps)
        for x in columns
    )
    shared = first if all(x.zone == first.zone for x in columns) else Column(None)
    is_masked = any(x.is_masked for x in columns)
    return shared._replace(
        values=values, gaps=gaps, is_masked=is_masked, axes=(), is_rounded=is_rounded
    )


# By the name of the library's package.
READERS: dict[str, Callable[[Any], Column]] = {
    "pandas": from_pandas,
    "polars": from_polars,
    "pyarrow": from_arrow,
}
