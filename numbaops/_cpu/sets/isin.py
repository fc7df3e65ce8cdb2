"""`isin`: put one array's keys into a table, and look up the other's."""

from typing import NamedTuple

import numpy as np

from numbaops._core import dtypes, keys
from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.hashtable import build
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sets import index_in, table_choice
from numbaops._cpu.sets.index_in import Index


class Members(NamedTuple):
    """Test elements, ready for any number of look-ups, in this process or after pickling."""

    # None if there are no test elements.
    table: Index | index_in.TextIndex | None
    invert: bool
    # Whether the index is one of `index_in`, which gives positions and not the answers themselves.
    has_positions: bool = False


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
    if not test_elements.size or {element_dtype.kind, test_elements.dtype.kind} & set("cSU"):
        index = index_in.index_of(test_elements, element_dtype, size)
        return Members(index, invert, has_positions=True)
    dtype, ceiling = keys.common(element_dtype, test_elements.dtype)
    test_elements = table_choice.in_unit(test_elements, dtype)
    members = Source(test_elements, dtype)
    within = table_choice.direct_range(members, size, entry_bytes=1)
    if within and (tallied := direct_table.tally(members, Wanted(), within)):
        marks = tallied[0]
        marks[table_choice.unmatched(within, ceiling)] = 0
        if invert:
            marks ^= 1
        return Members(Index(dtype, ceiling, within, marks), invert)

    expected = table_choice.expected_distinct(members)
    if element is not None and expected > table_choice.most_members(size):
        members = Source(test_elements[isin(test_elements, element, invert=False)], dtype)
        expected = size
    table = build.searchable(members, expected, with_positions=False)
    return Members(Index(dtype, ceiling, table), invert)


def look_up(element: np.ndarray, members: Members) -> np.ndarray:
    """`isin`, given the table of the test elements."""
    index, invert, has_positions = members
    if index is None or not element.size:
        return np.full(element.shape, invert)
    if has_positions or not isinstance(index, Index):
        return _answers(index_in.locate(element, index), invert)
    found = np.empty(element.shape, bool)
    index_in.find(element, index, found.reshape(-1).view(np.uint8), invert)
    return found


def _answers(positions: np.ndarray, invert: bool) -> np.ndarray:
    return np.asarray(positions < 0 if invert else positions >= 0)
