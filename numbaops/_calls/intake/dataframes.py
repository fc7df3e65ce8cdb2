"""Reading the columns and frames of pandas, Polars and Arrow.

Their own conversions to NumPy round integers beside nulls, make objects of booleans and zoned
times, and in Arrow's chunked dictionaries even give a null some other row's value.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numbaops._calls.intake.column import Axis, Column, any_or_none
from numbaops._calls.intake.stacking import side_by_side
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
        return _arrow_dictionary(value)
    array: Any = getattr(value, "array", value)
    if hasattr(array.dtype, "pyarrow_dtype"):
        return dictionary_of(array.__arrow_array__())
    return Dictionary(array.codes, any_or_none(array.codes < 0), array.categories, array.ordered)


def _arrow_dictionary(value: Argument) -> Dictionary:
    """Each chunk has a dictionary of its own. Arrow can't merge those with nulls or few bits."""
    arrow, is_ordered = sys.modules["pyarrow"], value.type.ordered
    chunks = getattr(value, "chunks", [value]) or [value.combine_chunks()]
    codes, gaps, *_ = from_arrow(arrow.chunked_array([chunk.indices for chunk in chunks]))
    own = [chunk.dictionary for chunk in chunks]
    longest = max(own, key=len)
    is_shared = all(entries is longest or entries.equals(longest) for entries in own)
    if is_shared and not (is_ordered and len(longest.unique()) < len(longest)):
        return Dictionary(codes, gaps, longest, is_ordered)
    starts = np.cumsum([0, *map(len, own[:-1])])
    codes = codes.astype(np.intp) + np.repeat(starts, [*map(len, chunks)])
    codes = Column(codes, gaps).filled(0)
    if not is_ordered:
        return Dictionary(codes, gaps, arrow.chunked_array(own), is_ordered)
    order = {entry: k for k, entry in enumerate(longest.to_pylist())}
    places = [[order.get(entry, -1) for entry in entries.to_pylist()] for entries in own]
    if not all((np.diff([-1, *some]) > 0).all() for some in places):
        raise ValueError(
            "an ordered dictionary repeats an entry, or its chunks don't agree on one order: give "
            "all the chunks one dictionary, or cast the column to the type of its values"
        )
    return Dictionary(np.concatenate(places).astype(np.intp)[codes], gaps, longest, is_ordered)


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
            return _in_numpy(np.asarray(value))._replace(axes=axes)
        return side_by_side([from_pandas(x) for _, x in value.items()])._replace(axes=axes)
    return _pandas_array(value)._replace(axes=axes_of(value))


def _in_numpy(values: np.ndarray) -> Column:
    return Column(values, zone="" if values.dtype.kind == "M" else None)


def _pandas_array(value: Argument) -> Column:
    dtype = value.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _in_numpy(np.asarray(value))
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
    if isinstance(value.dtype, polars.Struct):
        return from_polars(value.struct.unnest())._replace(axes=())
    dtype, gaps = value.dtype, np.asarray(value.is_null()) if value.null_count() else None
    if isinstance(dtype, polars.Array) and len(value):
        return _polars_rows(value, gaps)
    if gaps is not None and (dtype.is_integer() or dtype == polars.Boolean):
        value = value.fill_null(strategy="zero")
    zone = (dtype.time_zone or "") if isinstance(dtype, polars.Datetime) else None
    return Column(np.asarray(value), gaps, zone=zone)


def _polars_rows(value: Argument, nulls: np.ndarray | None) -> Column:
    """A column of arrays of one size, which has an axis more than their items."""
    shape, items = (len(value), value.dtype.size), value.drop_nulls().explode()
    if nulls is not None:
        # The items of a null row come from one null that is added at the end.
        kept = np.repeat(~nulls, shape[1])
        items = items.extend_constant(None, 1).gather(np.where(kept, kept.cumsum() - 1, len(items)))
    column = from_polars(items)
    shape += column.values.shape[1:]
    gaps = None if column.gaps is None else column.gaps.reshape(shape)
    return column._replace(values=column.values.reshape(shape), gaps=gaps)


def from_arrow(value: Argument) -> Column:
    """An array, a chunked array, a table or a record batch."""
    arrow = sys.modules["pyarrow"]
    if isinstance(value, arrow.Table | arrow.RecordBatch):
        return _frame(value, [from_arrow(x) for x in value.columns], value.column_names)
    kind = value.type
    if arrow.types.is_dictionary(kind):
        return _categorical(value, from_arrow)
    if arrow.types.is_run_end_encoded(kind):
        return from_arrow(importlib.import_module("pyarrow.compute").run_end_decode(value))
    if value.null_count and arrow.types.is_integer(getattr(kind, "storage_type", arrow.null())):
        return from_arrow(value.cast(kind.storage_type))
    if arrow.types.is_null(kind):
        return Column(np.full(len(value), np.nan), any_or_none(np.ones(len(value), bool)))
    gaps = np.asarray(value.is_null()) if value.null_count else None
    if gaps is not None and (arrow.types.is_integer(kind) or arrow.types.is_boolean(kind)):
        value = value.fill_null(arrow.scalar(0).cast(kind))
    zone = (kind.tz or "") if arrow.types.is_timestamp(kind) else None
    return Column(np.asarray(value), gaps, zone=zone)


def _categorical(value: Argument, reader: Callable[[Argument], Column]) -> Column:
    """A dictionary-encoded column, which keeps its codes if its order needs them."""
    codes, gaps, entries, is_ordered = dictionary_of(value)
    categories = reader(entries).with_nan_as_gaps()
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


# By the name of the library's package.
READERS: dict[str, Callable[[Any], Column]] = {
    "pandas": from_pandas,
    "polars": from_polars,
    "pyarrow": from_arrow,
}
