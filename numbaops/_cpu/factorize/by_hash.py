"""For few distinct keys: each thread numbers those of its part of the input in a hash table."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize.groups import Groups, Parts, new_codes
from numbaops._cpu.hashtable import build
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import Bounds, running_total


def group_parts(
    source: Source, wanted: Wanted, bounds: Bounds, expected: int, limit: int
) -> tuple[Groups, Parts] | None:
    """The groups of each part in first-seen order, one part after another. See `per_part`."""
    codes = new_codes(wanted, source.size)
    tables = build.per_part(source, wanted, bounds, expected, limit, codes)
    if tables is None:
        return None

    def joined(rows: np.ndarray) -> np.ndarray:
        used = [row[:count] for row, count in zip(rows, tables.filled.tolist(), strict=False)]
        return np.concatenate(used) if used else rows

    groups = Groups(joined(tables.keys), joined(tables.first), codes, joined(tables.counts))
    return groups, Parts(bounds, running_total(tables.filled))
