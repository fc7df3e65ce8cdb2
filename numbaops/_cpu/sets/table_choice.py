"""The choice between a direct table and a hash table, for `isin` and `index_in`."""

import numpy as np

from numbaops._core import times
from numbaops._cpu.factorize import cardinality, direct_table
from numbaops._cpu.pointers.key_source import Source

# Up to this many members, a table with room for all costs less than estimating how many differ.
SAMPLE_ABOVE = 1 << 14
# A direct table may have this many bytes per value and member: clearing it takes time.
_TABLE_BYTES_PER_VALUE = 2
# Or this many per member, which a hash table would take anyway.
_TABLE_BYTES_PER_MEMBER = 32
# With this many members per value, the members are first filtered by a table of the values.
_MEMBERS_PER_VALUE = 8


def most_members(size: int) -> int:
    """The most members that are worth a table, in order to look up `size` values."""
    return max(SAMPLE_ABOVE, _MEMBERS_PER_VALUE * size)


def expected_distinct(members: Source) -> int:
    """For how many distinct members a hash table should have room."""
    is_few = members.size <= SAMPLE_ABOVE
    return members.size if is_few else cardinality.estimate_from_sample(members).distinct


def direct_range(members: Source, size: int, entry_bytes: int) -> direct_table.Range | None:
    """The members' range, unless that is too large, and one more entry for all other keys."""
    low, span = direct_table.range_of(members)
    room = _TABLE_BYTES_PER_VALUE * size + _TABLE_BYTES_PER_MEMBER * members.size
    return direct_table.Range(low, span + 1) if span * entry_bytes <= room else None


def unmatched(within: direct_table.Range, ceiling: int) -> slice:
    """The entries of a direct table that no value may find: the last, and those above `ceiling`."""
    return slice(max(0, min(ceiling + 1 - within.low, within.span - 1)), None)


def in_unit(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`array`, with times in the unit of `dtype`. Any beyond its range is NaT, and equals none."""
    same = array.dtype.kind not in "mM" or np.datetime_data(array.dtype) == np.datetime_data(dtype)
    return array if same else times.or_nat(array, dtype)
