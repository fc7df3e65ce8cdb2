"""`isin`: put one array's keys into a table, and look up the other's."""

from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import cardinality, direct_table
from numbaops._cpu.hashtable import build, probe
from numbaops._cpu.hashtable.table import HashTable
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sets import index_in, table_choice


class Members(NamedTuple):
    """Test elements, ready for any number of look-ups, in this process or after pickling."""

    # What both sides are cast to, and the key above which nothing matches.
    dtype: np.dtype
    ceiling: int
    invert: bool
    # An answer per key `within` a range, a hash table, or the index of strings or complex numbers.
    # None if there are no test elements.
    entries: np.ndarray | HashTable | index_in.Index | index_in.TextIndex | None = None
    within: direct_table.Range | None = None


def isin(element: np.ndarray, test_elements: np.ndarray, *, invert: bool) -> np.ndarray:
    """Whether each element equals some test element; or, with `invert`, none."""
    if not element.size:
        return np.full(element.shape, invert)
    if dtypes.is_text(element.dtype):
        return _answers(index_in.index_in(element, test_elements), invert)
    return look_up(element, tabulate(test_elements, element.dtype, element.size, invert, element))


def tabulate(
    test_elements: np.ndarray,
    element_dtype: np.dtype,
    size: int,
    invert: bool,
    element: np.ndarray | None = None,
) -> Members:
    """The table that suits arrays of about `size` elements. With `element`, it serves no other."""
    if not test_elements.size:
        return Members(element_dtype, 0, invert)
    if {element_dtype.kind, test_elements.dtype.kind} & set("cSU"):
        index = index_in.index_of(test_elements, element_dtype, size)
        return Members(element_dtype, 0, invert, index)
    dtype, ceiling = keys.common(element_dtype, test_elements.dtype)
    test_elements = table_choice.in_unit(test_elements, dtype)
    members = Source(test_elements, dtype)
    if direct := _direct_table(members, size, ceiling, invert):
        return Members(dtype, ceiling, invert, *direct)

    expected = members.size
    if members.size > table_choice.SAMPLE_ABOVE:
        expected = cardinality.estimate_from_sample(members).distinct
        if element is not None and expected > table_choice.most_members(size):
            members = Source(test_elements[isin(test_elements, element, invert=False)], dtype)
            expected = size
    return Members(
        dtype, ceiling, invert, build.searchable(members, expected, with_positions=False)
    )


def look_up(element: np.ndarray, members: Members) -> np.ndarray:
    """`isin`, given the table of the test elements."""
    dtype, ceiling, invert, entries, within = members
    if entries is None or not element.size:
        return np.full(element.shape, invert)
    if isinstance(entries, index_in.Index | index_in.TextIndex):
        return _answers(index_in.locate(element, entries), invert)
    source = Source(table_choice.in_unit(element, dtype), dtype)
    found = np.empty(element.shape, bool)
    out = found.reshape(-1).view(np.uint8)
    if isinstance(entries, HashTable):
        probe.look_up(entries, source, ceiling, out, invert)
    elif within:
        direct_table.look_up(source, entries, within, out)
    return found


def _answers(positions: np.ndarray, invert: bool) -> np.ndarray:
    return np.asarray(positions < 0 if invert else positions >= 0)


def _direct_table(
    members: Source, size: int, ceiling: int, invert: bool
) -> tuple[np.ndarray, direct_table.Range] | None:
    """The answer for each key in the members' range, unless that range is large."""
    within = table_choice.direct_range(members, size, entry_bytes=1)
    if not (within and (tallied := direct_table.tally(members, Wanted(), within))):
        return None
    marks = tallied[0]
    marks[table_choice.unmatched(within, ceiling)] = 0
    if invert:
        marks ^= 1
    return marks, within
