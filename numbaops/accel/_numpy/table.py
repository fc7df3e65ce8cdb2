"""The NumPy functions that are diverted, and which of them have NumPy's answer to the bit.

`digitize`, `unique_all`, `unique_counts` and `unique_inverse` need no row. NumPy builds them on
`searchsorted` and `unique`, and that call comes to us.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from numbaops.accel._numpy import guards, ties


class Bits(enum.Enum):
    """Which results of a function are NumPy's to the bit. The others differ in their rounding.

    The sign and payload of a NaN that a reduction gives are left open in every case.
    """

    ALL = enum.auto()
    # Those of a call on integers, booleans or times whose result is not a float.
    INTEGERS = enum.auto()
    # Those of a call without weights.
    UNWEIGHTED = enum.auto()
    NONE = enum.auto()


class Diverted(NamedTuple):
    """How the accelerator treats one function."""

    # From the function's name and the arguments given to the result. It may raise `Declined`.
    answer: Callable[[str, dict[str, Any]], Any]
    bits: Bits


FUNCTIONS: dict[str, Diverted] = {
    name: Diverted(answer, bits)
    for names, answer, bits in [
        ("any all count_nonzero argmin argmax", guards.unguarded, Bits.ALL),
        ("zeros_like ones_like full_like", guards.unguarded, Bits.ALL),
        ("min max nanmin nanmax", guards.extreme, Bits.ALL),
        ("nanargmin nanargmax", guards.position, Bits.ALL),
        ("unique", guards.unique, Bits.ALL),
        ("isin", guards.isin, Bits.ALL),
        ("searchsorted", guards.searchsorted, Bits.ALL),
        ("sort", ties.sort, Bits.ALL),
        ("argsort", ties.argsort, Bits.ALL),
        ("partition argpartition", ties.by_numpy, Bits.ALL),
        ("histogram histogram2d", guards.histogram, Bits.UNWEIGHTED),
        ("sum nansum prod nanprod cumsum nancumsum", guards.total, Bits.INTEGERS),
        ("mean nanmean var nanvar std nanstd", guards.moment, Bits.NONE),
        ("median nanmedian", guards.median, Bits.NONE),
        ("quantile nanquantile percentile nanpercentile", guards.quantile, Bits.NONE),
    ]
    for name in names.split()
}
