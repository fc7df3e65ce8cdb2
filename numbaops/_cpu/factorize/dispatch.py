"""Picks how to group keys. A method whose guess proves wrong returns None, and the next runs."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import (
    by_hash,
    cardinality,
    direct_table,
    few_keys,
    repeat_filter,
    runs,
)
from numbaops._cpu.factorize.by_sort import sort_and_group
from numbaops._cpu.factorize.cardinality import Estimate
from numbaops._cpu.factorize.groups import Groups, renumber
from numbaops._cpu.hashtable import build
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import NO_INDICES, NO_KEYS, split
from numbaops._cpu.threads import pool

# Up to this many keys, sorting them takes less time than choosing a method.
SAMPLE_ABOVE = 1 << 14
# A table this short is cheap however few of its entries are used.
_SHORT_TABLE = 1 << 16
# A longer one may have this many entries per distinct key: beyond that, hashing takes less cache.
_ENTRIES_PER_KEY = 16
# A table may have this many entries per element: beyond that, scanning it outweighs a sort.
_ENTRIES_PER_ELEMENT = 2
# A table extends past the sample's range by so many entries, and by one part in so many of that
# range. A wider margin needs fewer second attempts, and a longer scan.
_MARGIN, _MARGIN_PARTS = 1 << 9, 16
# Hashing must leave at most one key in this many to sort, or sorting them all is as quick.
_HASH_REDUCTION = 4
# A table of more keys outgrows the last cache. It then beats only a sort that tracks positions.
_CACHED_KEYS = 1 << 18
# A table that is being filled may exceed that limit by this factor, rather than waste its work.
_OVERRUN = 2
# All threads together may keep a count for every so many elements.
_PER_COUNT = 2


def group(source: Source, wanted: Wanted, first_seen: bool = False) -> Groups:
    """The groups of `source`: in ascending order, or in the order of their first elements.

    For the latter, `first` must be wanted.
    """
    found = None
    if source.size > SAMPLE_ABOVE:
        estimate = cardinality.estimate_from_sample(source)
        found = try_runs(source, wanted, estimate) or try_table(source, wanted, estimate)
        found = found or try_repeat_filter(source, wanted, estimate)
        if not found and (found := try_hash(source, wanted, estimate, first_seen)):
            return found
    found = found or sort_and_group(source, wanted)
    if not first_seen:
        return found
    # The keys may be as large as the input, and are of no more use.
    found = found._replace(keys=NO_KEYS)
    return in_first_seen_order(found)


def try_runs(source: Source, wanted: Wanted, estimate: Estimate) -> Groups | None:
    """For sorted input."""
    return runs.group_if_sorted(source, wanted) if estimate.is_sorted else None


def try_table(source: Source, wanted: Wanted, estimate: Estimate) -> Groups | None:
    """For a small range."""
    dense = max(_SHORT_TABLE, _ENTRIES_PER_KEY * estimate.distinct)
    longest = min(dense, _ENTRIES_PER_ELEMENT * source.size)

    def attempt(within: direct_table.Range) -> Groups | None:
        fits = within.span <= longest and direct_table.affordable_tables(
            source.size, within.span, wanted
        )
        return direct_table.group(source, wanted, within) if fits else None

    if estimate.span > longest:
        return None
    # The sample's range with a margin nearly always holds every key, which saves a pass.
    guess = direct_table.Range(estimate.low, estimate.span).widened(
        _MARGIN + estimate.span // _MARGIN_PARTS
    )
    return attempt(guess) or attempt(direct_table.range_of(source))


def try_repeat_filter(source: Source, wanted: Wanted, estimate: Estimate) -> Groups | None:
    """For a few frequent keys among many rare ones, if only the keys are wanted."""
    if wanted.first or wanted.codes or wanted.counts or not estimate.is_skewed:
        return None
    return sort_and_group(Source(repeat_filter.drop_repeats(source)), wanted)


def try_hash(source: Source, wanted: Wanted, estimate: Estimate, first_seen: bool) -> Groups | None:
    """For few distinct keys. Their groups come in either order."""
    most = source.size if wanted.first or wanted.codes else _CACHED_KEYS
    limit = min(source.size // _HASH_REDUCTION, _OVERRUN * most)
    if estimate.distinct > min(most, limit):
        return None
    is_plain = not (wanted.first or wanted.codes or wanted.counts)
    is_few = is_plain and estimate.distinct <= few_keys.MOST_EXPECTED
    if is_few and (keys := few_keys.plan(source.size)(source.words)) is not None:
        return Groups(keys, NO_INDICES, NO_INDICES, NO_INDICES)
    bounds = build.chunks_of(source.size)
    if wanted.counts:
        # Threads would queue for the count of a frequent key, so each has counts of its own.
        threads, room = min(pool.width(), len(split(source.size)) - 1), source.size // _PER_COUNT
        rows = min(threads, max(room // estimate.distinct, 1))
        # With under half of the threads at work, the sort would win.
        if 2 * rows <= threads:
            return None
        bounds, limit = split(source.size, rows), limit if rows == 1 else min(limit, room // rows)
    return by_hash.group(source, wanted, bounds, estimate.distinct, limit, first_seen)


def in_first_seen_order(groups: Groups) -> Groups:
    """`groups`, which is overwritten, in the order of their first elements and without keys."""
    renumbered = bool(groups.codes.size or groups.counts.size)
    ranks = group(Source(groups.first.view(np.uint64)), Wanted(codes=renumbered))
    codes, counts = renumber(groups, ranks.codes, groups.first.size)
    return Groups(NO_KEYS, ranks.keys.view(np.int64), codes, counts)
