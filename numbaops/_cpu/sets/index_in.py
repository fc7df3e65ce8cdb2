"""`index_in`: a table from each key to where it first occurs, in which values are looked up."""

from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.arrow_strings import ArrowStrings
from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.factorize.factors import factorize
from numbaops._cpu.hashtable import build, probe
from numbaops._cpu.hashtable.table import HashTable
from numbaops._cpu.pointers import arrow_strings, strings
from numbaops._cpu.pointers.gather import take_flat
from numbaops._cpu.pointers.key_source import Source, keys_of
from numbaops._cpu.pointers.launch import NO_INDICES
from numbaops._cpu.sets import complex_search, table_choice

# An entry of a direct table, unless there are billions of keys.
_ENTRY_BYTES = 4


class Index(NamedTuple):
    """Keys, ready for any number of look-ups, in this process or after pickling."""

    # What both sides are cast to, and the key above which nothing matches.
    dtype: np.dtype
    ceiling: int
    # A hash table, the range of a direct table, or the sorted keys of complex numbers.
    table: HashTable | direct_table.Range | np.ndarray
    # An answer for each key in the range, or -1 followed by a position for each complex number.
    entries: np.ndarray = NO_INDICES


class TextIndex(NamedTuple):
    """Strings, and an index of their fingerprints, which differ wherever the strings do."""

    strings: np.ndarray
    seed: bytes
    fingerprints: Index


def index_in(values: np.ndarray, members: np.ndarray, /) -> np.ndarray:
    """The flat position among `members` of each value's first occurrence, or -1."""
    if members.size <= table_choice.most_members(values.size):
        return locate(values, index_of(members, values.dtype, values.size))
    kept = np.flatnonzero(index_in(members, values) >= 0)
    found = locate(values, index_of(take_flat(members, kept), values.dtype, values.size))
    return np.append(kept, -1)[found.reshape(-1)].reshape(values.shape)


def index_of(members: np.ndarray, dtype: np.dtype, size: int, /) -> Index | TextIndex | None:
    """The index that suits about `size` values of `dtype`, or None if there are no members."""
    if not members.size:
        return None
    if dtypes.is_text(dtype):
        return _of_text(members, dtype, size)
    return _of_numbers(members, dtype, size)


def locate(values: np.ndarray, index: Index | TextIndex | None, /) -> np.ndarray:
    """`index_in`, given the index of the members."""
    if index is None or not values.size:
        return np.full(values.shape, -1, np.intp)
    if isinstance(index, TextIndex):
        return _find_text(values, index).reshape(values.shape)
    return find(values, index, np.empty(values.size, np.intp)).reshape(values.shape)


def match_strings(values: ArrowStrings, members: ArrowStrings, /) -> tuple[np.ndarray, np.ndarray]:
    """`index_in` of the values, whose nulls match nothing, and of the members themselves.

    Neither column is empty.
    """
    spans = arrow_strings.spans_at(members, np.arange(members.size))
    for seed in strings.seeds():
        hashes = arrow_strings.fingerprints(members, seed)
        index = _of_numbers(hashes, hashes.dtype, values.size)
        if arrow_strings.confirm(members, spans, own := find(hashes, index, hashes.view(np.intp))):
            break
    # No value has this length, not even a null.
    spans[spans[:, 1] == arrow_strings.NULL, 1] = arrow_strings.NULL - 1
    hashes = arrow_strings.fingerprints(values, seed)
    arrow_strings.confirm(values, spans, found := find(hashes, index, hashes.view(np.intp)))
    return found, own


def _of_numbers(members: np.ndarray, dtype: np.dtype, size: int) -> Index:
    dtype, ceiling = keys.common(dtype, members.dtype)
    if dtype.kind == "c":
        distinct, first, _, _ = factorize(members.astype(dtype, copy=False), Wanted(first=True))
        return Index(dtype, ceiling, keys_of(Source(distinct)), np.append(-1, first))
    source = Source(table_choice.in_unit(members, dtype), dtype)
    within = table_choice.direct_range(source, size, _ENTRY_BYTES)
    if within and (tallied := direct_table.tally(source, Wanted(first=True), within)):
        marks, first, _ = tallied
        first[marks == 0] = first[table_choice.unmatched(within, ceiling)] = -1
        return Index(dtype, ceiling, within, first)
    expected = table_choice.expected_distinct(source)
    return Index(dtype, ceiling, build.searchable(source, expected, with_positions=True))


def find(values: np.ndarray, index: Index, out: np.ndarray, invert: bool = False) -> np.ndarray:
    """Write each value's answer to a flat `out`, which may be the memory of `values`.

    `invert` is for a hash table of `isin`. A direct table has the final answers already.
    """
    dtype, ceiling, table, entries = index
    source = Source(table_choice.in_unit(values, dtype), dtype)
    if isinstance(table, HashTable):
        probe.look_up(table, source, ceiling, out, invert)
    elif isinstance(table, direct_table.Range):
        direct_table.look_up(source, entries, table, out)
    else:
        complex_search.look_up(table, entries, source, ceiling, out)
    return out


def _of_text(members: np.ndarray, dtype: np.dtype, size: int) -> TextIndex:
    dense = np.ascontiguousarray(members, _in_byte_order_of(dtype, members.dtype)).reshape(-1)
    for seed in strings.seeds():
        hashes = strings.fingerprints(dense, seed)
        index = _of_numbers(hashes, hashes.dtype, size)
        if strings.confirm(dense, dense, find(hashes, index, hashes.view(np.intp))):
            break
    return TextIndex(dense, seed, index)


def _find_text(values: np.ndarray, index: TextIndex) -> np.ndarray:
    values = values.astype(_in_byte_order_of(index.strings.dtype, values.dtype), copy=False)
    hashes = strings.fingerprints(values, index.seed)
    found = find(hashes, index.fingerprints, hashes.view(np.intp))
    strings.confirm(values, index.strings, found)
    return found


def _in_byte_order_of(model: np.dtype, dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isnative == model.isnative else dtype.newbyteorder()
