"""`isin`: put one array's keys into a table, and look up the other's."""

from typing import NamedTuple

import numpy as np

from numbaops._core import keys
from numbaops._core.factors import Wanted
from numbaops._cpu.grouping import hashing, surveys, table
from numbaops._cpu.grouping.factorizing import factorize
from numbaops._cpu.pointers.source import Source, keys_of
from numbaops._cpu.sets import pairs

# A direct table may have this many bytes per element and test element: clearing it takes time.
_TABLE_BYTES_PER_ELEMENT = 2
# Or this many per test element, which a hash table would take anyway.
_TABLE_BYTES_PER_MEMBER = 32
# Up to this many test elements, room for them all costs less than estimating how many differ.
_SURVEY_ABOVE = 1 << 14
# With this many distinct test elements per element, a table of the elements weeds them out first.
_LOPSIDED = 8


class Members(NamedTuple):
    """Test elements, ready for any number of look-ups, in this process or after pickling."""

    # What both sides are cast to, and the key above which nothing matches.
    dtype: np.dtype
    ceiling: int
    invert: bool
    # An answer per key `within` a range, a hash table, or the sorted keys of complex numbers.
    # None if there are no test elements.
    entries: np.ndarray | hashing.KeySet | None = None
    within: table.Range | None = None


def isin(element: np.ndarray, test_elements: np.ndarray, *, invert: bool) -> np.ndarray:
    """Whether each element equals some test element; or, with `invert`, none."""
    if not element.size:
        return np.full(element.shape, invert)
    return look_up(element, tabulate(test_elements, element.dtype, element.size, invert, element))


def tabulate(
    test_elements: np.ndarray,
    element_dtype: np.dtype,
    size: int,
    invert: bool,
    element: np.ndarray | None = None,
) -> Members:
    """The table that suits arrays of about `size` elements; or that `element` alone, if given."""
    if not test_elements.size:
        return Members(element_dtype, 0, invert)
    dtype, ceiling = keys.common(element_dtype, test_elements.dtype)
    if dtype.kind == "c":
        distinct = factorize(test_elements.astype(dtype, copy=False), Wanted()).values
        return Members(dtype, ceiling, invert, keys_of(Source(distinct)))
    test_elements = _in_unit(test_elements, dtype)
    members = Source(test_elements, dtype)
    if direct := _direct_table(members, size, ceiling, invert):
        return Members(dtype, ceiling, invert, *direct)

    expected = members.size
    if members.size > _SURVEY_ABOVE:
        expected = surveys.survey(members).distinct
        if element is not None and expected > max(_SURVEY_ABOVE, _LOPSIDED * size):
            members = Source(test_elements[isin(test_elements, element, invert=False)], dtype)
            expected = size
    return Members(dtype, ceiling, invert, hashing.key_set(members, expected))


def look_up(element: np.ndarray, members: Members) -> np.ndarray:
    """`isin`, given the table of the test elements."""
    dtype, ceiling, invert, entries, within = members
    if entries is None or not element.size:
        return np.full(element.shape, invert)
    source, found = Source(_in_unit(element, dtype), dtype), np.empty(element.shape, bool)
    out = found.reshape(-1).view(np.uint8)
    if isinstance(entries, hashing.KeySet):
        hashing.contains(entries, source, ceiling, invert, out)
    elif within:
        table.look_up(source, entries, within, out)
    else:
        pairs.contains(entries, source, ceiling, invert, out)
    return found


def _in_unit(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Only NumPy's calendar can convert between units of time."""
    same = array.dtype.kind not in "mM" or np.datetime_data(array.dtype) == np.datetime_data(dtype)
    return array if same else array.astype(dtype)


def _direct_table(
    members: Source, size: int, ceiling: int, invert: bool
) -> tuple[np.ndarray, table.Range] | None:
    """The answer for each key in the members' range, unless that range is large."""
    low, span = table.range_of(members)
    if span > _TABLE_BYTES_PER_ELEMENT * size + _TABLE_BYTES_PER_MEMBER * members.size:
        return None
    # The entry after the range is the one that all other keys get.
    within = table.Range(low, span + 1)
    tallied = table.tally(members, Wanted(), within)
    if tallied is None:
        return None
    marks = tallied[0]
    marks[max(0, min(ceiling + 1 - low, span)) :] = 0
    if invert:
        marks ^= 1
    return marks, within
