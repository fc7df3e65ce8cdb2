"""Groups of equal strings: repeats are removed by hashing, and the rest are sorted as rows."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import dispatch, rows
from numbaops._cpu.factorize.groups import Groups, for_merge, merge
from numbaops._cpu.pointers import strings
from numbaops._cpu.pointers.gather import take_flat
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import NO_INDICES


def group(array: np.ndarray, wanted: Wanted, first_seen: bool) -> Groups:
    """The groups, always with `first`, in ascending order or in that of their first elements."""
    wanted = wanted._replace(first=True)
    for seed in strings.seeds():
        source = Source(strings.fingerprints(array, seed))
        if not first_seen and rows.are_mostly_distinct(source):
            del source
            return rows.group(strings.as_numbers(array.reshape(-1)), wanted, distinct=True)
        found = dispatch.group(source, wanted._replace(codes=True), first_seen)
        del source
        examples = take_flat(array, found.first)
        if strings.confirm(array, examples, found.codes):
            break
    if not wanted.codes:
        found = found._replace(codes=NO_INDICES)
    if first_seen:
        return found
    return merge(found, rows.group(strings.as_numbers(examples), for_merge(wanted), distinct=True))
