"""Columns that serve as keys, read as integers so that only distinct values become objects.

Categoricals and dictionaries have codes already. Text in Arrow's buffers is factorised in place.
"""

import re
import sys
from typing import NamedTuple

import numpy as np

from numbaops._calls.common import object_keys
from numbaops._calls.common.backends import cpu
from numbaops._calls.intake import arrow_stream, dataframes
from numbaops._calls.intake.column import Column, any_or_none
from numbaops._calls.intake.reading import library_of, read
from numbaops._core import labels
from numbaops._core.arrow_strings import ArrowStrings
from numbaops._core.factors import Wanted
from numbaops._core.types import Argument

# Types by the names that Arrow and pandas give them, and in capitals by those of Polars.
_TEXT = {"string", "large_string", "string_view", "String", "Binary"}
_TEXT |= {"binary", "large_binary", "binary_view", "fixed_size_binary"}
_DICTIONARIES = {"category", "dictionary", "Enum", "Categorical"}


class Text(NamedTuple):
    """A column of text or bytes in Arrow's buffers."""

    strings: ArrowStrings
    is_unicode: bool
    # Whether its library converts it to a `U` array, and not to objects.
    has_fixed_width: bool = False

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The values of these rows, which aren't null."""
        data, lengths = cpu.joined_strings(self.strings, rows)
        items = data.decode().split("\0") if self.is_unicode else data.split(b"\0")
        has_fixed_width = self.has_fixed_width
        if len(items) > rows.size + 1:
            # Some strings hold the zero byte that separates them.
            ends = np.cumsum(lengths + 1) - 1
            parts = [*map(data.__getitem__, map(slice, (ends - lengths).tolist(), ends.tolist()))]
            items = [part.decode() for part in parts] if self.is_unicode else parts
            # A `U` array would drop it from their ends, and make different strings equal.
            has_fixed_width &= not any(part.endswith(b"\0") for part in parts)
        values = np.fromiter(items, object, rows.size)
        return values.astype(str) if has_fixed_width else values


def text_of(value: Argument) -> Text | None:
    """The strings of a column of pandas, Polars or Arrow, if Arrow's buffers hold some."""
    if (kind := _type_name(value)) not in _TEXT or not len(value):
        return None
    if (library := library_of(value)) == "pandas":
        array: Argument = getattr(value, "array", value)
        return text_of(array.__arrow_array__())
    if library == "pyarrow" and not hasattr(value, "chunks"):
        value = sys.modules["pyarrow"].chunked_array([value])
    if not hasattr(value, "__arrow_c_stream__"):
        return None
    return Text(*arrow_stream.strings_of(value), kind == "String" and not value.null_count())


def read_key(name: str, value: Argument, exact: bool = True) -> Column:
    """As `read`, but text and categoricals come as codes, in the order of the column.

    If the result has categories, each of them occurs, and the codes are -1 in the gaps.
    """
    column, kind = None, _type_name(value)
    if text := kind in _TEXT and text_of(value):
        column = _from_text(text)
    elif kind in _DICTIONARIES and len(value):
        is_shared = kind == "Categorical"
        column = _from_polars_categorical(value) if is_shared else _from_dictionary(name, value)
    if column and _has_values(column):
        return column._replace(axes=dataframes.axes_of(value))
    column = read(name, value, exact)
    if column.categories is None or not _has_values(column):
        return column.decoded()
    numbered = column._replace(values=np.arange(len(column.categories)), gaps=None)
    return _expanded(numbered, column.values, column.gaps)


def matched(values: Argument, keys: Argument) -> tuple[Column, Column] | None:
    """Integers for two columns of text, which are equal where the strings are, and never at a gap.

    The result is None unless one column is in Arrow's buffers or a categorical of objects.
    """
    texts = text_of(values), text_of(keys)
    if texts[0] and texts[1] and texts[0].is_unicode == texts[1].is_unicode:
        found, own = cpu.match_strings(texts[0].strings, texts[1].strings)
        return Column(found, axes=dataframes.axes_of(values)), Column(
            own, axes=dataframes.axes_of(keys)
        )
    if not (any(texts) or {_type_name(values), _type_name(keys)} & _DICTIONARIES):
        return None
    columns = read_key("values", values), read_key("keys", keys)
    sought, members = (x.values if x.categories is None else x.categories for x in columns)
    if not (type(sought) is type(members) is np.ndarray and sought.size and members.size):
        return None
    kinds = {sought.dtype.kind, members.dtype.kind}
    if not (kinds <= {*"OSUT"} and ("O" in kinds or len(kinds) == 1)):
        return None
    if columns[1].categories is None and columns[1].gaps is not None:
        members = columns[1].with_nan("keys")
    index = object_keys.index_of(members, sought.dtype, sought.size)
    found, own = object_keys.locate(sought, index), object_keys.locate(members, index)
    # What matches nothing is -1 among the values, so it must be another number among the keys.
    return _per_row(columns[0], found, -1), _per_row(columns[1], np.where(own < 0, -2, own), -2)


def _type_name(value: Argument) -> str:
    """The name of the type of a table's column, without its parameters, or "" for anything else."""
    library = library_of(value)
    if library not in dataframes.READERS or not hasattr(type(value), "__array__"):
        return ""
    attribute = "type" if library == "pyarrow" else "dtype"
    if not hasattr(type(value), attribute):
        return ""
    dtype = getattr(value, attribute)
    if library == "polars":
        return type(dtype).__name__
    if type(dtype).__name__ == "StringDtype":
        return "string" if dtype.storage == "pyarrow" else ""
    return re.split(r"\W", str(getattr(dtype, "pyarrow_dtype", dtype)))[0]


def _has_values(column: Column) -> bool:
    return column.values.size > 0 and (column.gaps is None or not column.gaps.all())


def _per_row(column: Column, numbers: np.ndarray, gap: int) -> Column:
    """A column of the `numbers` that belong to the categories, or else to the values."""
    if column.categories is not None:
        return Column(_looked_up(numbers, column.values, column.gaps, gap), axes=column.axes)
    return Column(Column(numbers, column.gaps).filled(gap), axes=column.axes)


def _from_text(text: Text) -> Column:
    dtype = labels.code_dtype(text.strings.size)
    codes, first = cpu.factorize_strings(text.strings, sorted=True, index_dtype=dtype)
    return Column(codes, any_or_none(codes < 0), text.at(first))


def _from_polars_categorical(value: Argument) -> Column | None:
    """Polars shares categories among columns, so those of this one are fetched from its rows."""
    physical = np.asarray(value.to_physical().cast(int).fill_null(-1))
    _, first, codes, _ = cpu.factorize(physical, Wanted(first=True, codes=True, values=False))
    text = text_of(value.gather(first).cast(str))
    return text and _expanded(_from_text(text._replace(has_fixed_width=False)), codes, None)


def _from_dictionary(name: str, value: Argument) -> Column | None:
    codes, gaps, categories, is_ordered = dataframes.dictionary_of(value)
    entries = (read if is_ordered else read_key)(name, categories)
    if entries.categories is not None:
        return _expanded(entries, codes, gaps)
    # Floats are quick to decode, and their NaNs and signed zeros are no categories.
    if entries.values.dtype.kind in "fc":
        return None
    if is_ordered:
        entries = entries._replace(values=np.arange(len(categories)), categories=entries.values)
        return _expanded(entries, codes, gaps)
    try:
        entries = entries.encoded()
    except TypeError:
        # Objects that have no order may still be compared for equality, or never be used.
        return None
    return _expanded(entries, codes, gaps)


def _expanded(entries: Column, codes: np.ndarray, gaps: np.ndarray | None) -> Column:
    """The column whose `codes` are positions in the encoded `entries`, without unused ones."""
    if codes.dtype.kind == "u":
        codes = codes.astype(labels.code_dtype(len(entries.values)))
    codes, ranks = Column(codes, gaps).filled(-1), entries.filled(-1)
    used, categories = cpu.factorize(codes, Wanted()).values, np.asarray(entries.categories)
    # The last place is that of the rank -1, which null entries have.
    is_kept = np.zeros(len(categories) + 1, bool)
    is_kept[ranks[used[used >= 0]]] = True
    numbers = np.append(np.cumsum(is_kept[:-1]) - 1, -1)[ranks]
    if not np.array_equal(numbers, np.arange(numbers.size)):
        codes = _looked_up(numbers.astype(labels.code_dtype(numbers.size)), codes, gaps, -1)
        gaps = gaps if entries.gaps is None else any_or_none(codes < 0)
    return entries._replace(values=codes, gaps=gaps, categories=categories[is_kept[:-1]])


def _looked_up(
    table: np.ndarray, codes: np.ndarray, gaps: np.ndarray | None, gap: int
) -> np.ndarray:
    """`table[codes]`, with `gap` for the codes of -1 in the `gaps`."""
    if gaps is None:
        return cpu.take(table, codes.ravel()).reshape(codes.shape)
    return np.append(table, table.dtype.type(gap)).take(codes)
