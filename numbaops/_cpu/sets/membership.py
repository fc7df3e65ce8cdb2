"""`isin`: put one array's keys into a table, direct or hashed, and look up the other's."""

import numpy as np

from numbaops._core import keys
from numbaops._cpu.grouping import hashing, rows, sampling, table
from numbaops._cpu.grouping.groups import Wanted
from numbaops._cpu.pointers.source import Source

# A direct table may have this many bytes per element and test element: clearing it takes time.
_TABLE_BYTES_PER_ELEMENT = 2
# Or this many per test element, which a hash table would take anyway.
_TABLE_BYTES_PER_MEMBER = 32
# Up to this many test elements, room for them all costs less than estimating how many differ.
_SURVEY_ABOVE = 1 << 14
# With this many distinct test elements per element, a table of the elements weeds them out first.
_LOPSIDED = 8


def isin(element: np.ndarray, test_elements: np.ndarray, *, invert: bool) -> np.ndarray:
    """Whether each element equals some test element; or, with `invert`, none."""
    if not (element.size and test_elements.size):
        return np.full(element.shape, invert)
    dtype, ceiling = keys.common(element.dtype, test_elements.dtype)
    if dtype.kind == "c":
        both = np.concatenate([element, test_elements], axis=None, dtype=dtype)
        numbers = rows.group(both, Wanted(inverse=True)).inverse
        return isin(
            numbers[: element.size].reshape(element.shape), numbers[element.size :], invert=invert
        )
    if dtype.kind in "mM":
        element, test_elements = (_in_unit(array, dtype) for array in (element, test_elements))
    source, members = Source(element, dtype), Source(test_elements, dtype)
    found = np.empty(element.shape, bool)
    out = found.reshape(-1).view(np.uint8)
    if _by_table(source, members, ceiling, invert, out):
        return found

    expected = members.size
    if members.size > _SURVEY_ABOVE:
        expected = sampling.survey(members).distinct
        if expected > max(_SURVEY_ABOVE, _LOPSIDED * source.size):
            members = Source(test_elements[isin(test_elements, element, invert=False)], dtype)
            expected = source.size
    tables = hashing.build(members, Wanted(), (0, members.size), expected, members.size)
    assert tables is not None
    hashing.contains(tables, source, ceiling, invert, out)
    return found


def _in_unit(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Only NumPy's calendar can convert between units of time."""
    same = array.dtype.kind not in "mM" or np.datetime_data(array.dtype) == np.datetime_data(dtype)
    return array if same else array.astype(dtype)


def _by_table(source: Source, members: Source, ceiling: int, invert: bool, out: np.ndarray) -> bool:
    """Write the answers if the members' range is small, and return whether it is."""
    low, span = table.range_of(members)
    if span > _TABLE_BYTES_PER_ELEMENT * source.size + _TABLE_BYTES_PER_MEMBER * members.size:
        return False
    # The entry after the range is the one that all other keys get.
    tallied = table.tally(members, Wanted(), table.Range(low, span + 1))
    if tallied is None:
        return False
    marks = tallied[0]
    marks[max(0, min(ceiling + 1 - low, span)) :] = 0
    if invert:
        marks ^= 1
    table.look_up(source, marks, table.Range(low, span + 1), out)
    return True
