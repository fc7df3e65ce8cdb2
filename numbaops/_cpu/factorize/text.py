"""Groups of equal strings: repeats are removed by hashing, and the rest are sorted as rows."""

import numpy as np

from numbaops._core.arrow_strings import ArrowStrings
from numbaops._core.factors import Wanted
from numbaops._cpu.compile.intrinsics import WORD_BYTES
from numbaops._cpu.factorize import dispatch, rows
from numbaops._cpu.factorize.groups import Groups, for_merge, merge, renumber
from numbaops._cpu.pointers import arrow_strings, strings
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


def factorize_strings(
    column: ArrowStrings, /, *, sorted: bool, index_dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """The code of each string, or -1 for a null, and the first row of each code.

    The codes ascend as the strings do if `sorted`, and otherwise as their first rows do. The
    column isn't empty.
    """
    wanted = Wanted(first=True, codes=True, index_dtype=index_dtype)
    for seed in strings.seeds():
        found = dispatch.group(Source(arrow_strings.fingerprints(column, seed)), wanted, not sorted)
        # The examples are compared at random, which is quicker in a dense copy.
        _copy, spans = arrow_strings.packed(arrow_strings.spans_at(column, found.first))
        if arrow_strings.confirm(column, spans, found.codes):
            break
    is_present = spans[:, 1] != arrow_strings.NULL
    if not sorted and is_present.all():
        return found.codes, found.first
    if sorted:
        # A null ranks first.
        numbers = _ranks(spans, 0) - int(not is_present.all())
    else:
        numbers = np.where(is_present, np.cumsum(is_present) - 1, -1)
    first = np.empty(len(spans), np.int64)
    first[numbers] = found.first
    return renumber(found, numbers, len(spans))[0], first[: np.count_nonzero(is_present)]


def _ranks(spans: np.ndarray, offset: int) -> np.ndarray:
    """The dense ranks of strings by their bytes from `offset` on.

    They are padded to at most twice their mean length, so one long string costs no more than its
    own bytes. Only the longer ones can still tie, and those are fewer than half.
    """
    left = np.maximum(spans[:, 1] - offset, 0)
    longest = int(left.max())
    words = -(-min(longest, 2 * int(left.mean()) + 2) // WORD_BYTES)
    table = arrow_strings.sort_keys(spans, offset, words)
    _, _, ranks, counts = rows.group(table, Wanted(codes=True, counts=True), distinct=True)
    if counts.size == len(spans) or words * WORD_BYTES >= longest:
        return ranks
    tied = np.flatnonzero(counts[ranks] > 1)
    pairs = np.stack([ranks, np.zeros_like(ranks)], axis=1)
    pairs[tied, 1] = _ranks(spans[tied], offset + words * WORD_BYTES)
    return rows.group(pairs, Wanted(codes=True), distinct=True).codes
