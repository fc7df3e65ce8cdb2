"""Picks how to group keys. A method whose guess proves wrong returns None, and the next runs."""

import numpy as np

from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import by_hash as hashing
from numbaops._cpu.factorize import by_sort as partition
from numbaops._cpu.factorize import cardinality, direct_table, in_cache, repeat_filter, runs
from numbaops._cpu.factorize.cardinality import Survey
from numbaops._cpu.factorize.groups import Groups, for_merge, merge, renumber
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.pointers.launch import NO_KEYS, split
from numbaops._cpu.sorting import bucket_scatter
from numbaops._cpu.threads import pool

# Up to this many keys, sorting them takes less time than deciding not to.
SURVEY_ABOVE = 1 << 14
# A table this short is cheap however few of its entries are used.
_SHORT_TABLE = 1 << 16
# A longer one may have this many entries per distinct key: beyond that, hashing takes less cache.
_ENTRIES_PER_KEY = 16
# A table may have this many entries per element: beyond that, scanning it outweighs a sort.
_ENTRIES_PER_ELEMENT = 2
# A table reaches past the sample by so many entries, and by one part in so many of its range:
# fewer second attempts against a longer scan.
_MARGIN, _MARGIN_PARTS = 1 << 9, 16
# Hashing must leave at most one key in this many to sort, or sorting them all is as quick.
_HASH_REDUCTION = 4
# Tables of more keys outgrow the last cache. They then beat only a sort that tracks positions.
_CACHED_KEYS = 1 << 18
# Tables that are under way go on to this many times as many, rather than waste their work.
_OVERRUN = 2


def group(source: Source, wanted: Wanted, first_seen: bool = False) -> Groups:
    """The groups of `source`: in ascending order, or in the order of their first elements.

    For the latter, `first` must be wanted.
    """
    found = None
    if source.size > SURVEY_ABOVE:
        survey = cardinality.survey(source)
        found = by_runs(source, wanted, survey) or by_table(source, wanted, survey)
        if not found and not (wanted.first or wanted.codes or wanted.counts):
            found = by_sieve(source, wanted, survey)
        if not found and (found := by_hash(source, wanted, survey, first_seen)):
            return found
    found = found or by_sort(source, wanted)
    if not first_seen:
        return found
    # The keys may be as large as the input, and are of no more use.
    found = found._replace(keys=NO_KEYS)
    return in_first_seen_order(found)


def by_runs(source: Source, wanted: Wanted, survey: Survey) -> Groups | None:
    """For sorted input."""
    return runs.group_if_sorted(source, wanted) if survey.is_sorted else None


def by_table(source: Source, wanted: Wanted, survey: Survey) -> Groups | None:
    """For a small range."""
    dense = max(_SHORT_TABLE, _ENTRIES_PER_KEY * survey.distinct)
    longest = min(dense, _ENTRIES_PER_ELEMENT * source.size)

    def attempt(within: direct_table.Range) -> Groups | None:
        fits = within.span <= longest and direct_table.affordable_tables(
            source.size, within.span, wanted
        )
        return direct_table.group(source, wanted, within) if fits else None

    if survey.span > longest:
        return None
    # The sample's range with a margin nearly always holds every key, which spares a pass.
    guess = direct_table.Range(survey.low, survey.span).widened(
        _MARGIN + survey.span // _MARGIN_PARTS
    )
    return attempt(guess) or attempt(direct_table.range_of(source))


def by_sieve(source: Source, wanted: Wanted, survey: Survey) -> Groups | None:
    """For the keys alone, if some are frequent."""
    kept = repeat_filter.sieve(source) if survey.distinct < source.size else None
    if kept is None:
        return None
    rest = Source(kept)
    found = rest.size > SURVEY_ABOVE and by_hash(rest, wanted, survey, first_seen=False)
    return found or by_sort(rest, wanted)


def by_hash(source: Source, wanted: Wanted, survey: Survey, first_seen: bool) -> Groups | None:
    """For few distinct keys. Merging the parts orders their groups, in either way."""
    most = source.size if wanted.first or wanted.codes else _CACHED_KEYS
    if survey.distinct > most:
        return None
    budget = source.size // _HASH_REDUCTION
    threads = pool.width()
    tables = min(threads, budget // survey.distinct)
    # With under half of the threads at work, the sort would win.
    if 2 * tables <= min(threads, len(split(source.size)) - 1):
        return None
    bounds = split(source.size, tables)
    limit = min(budget // (len(bounds) - 1), _OVERRUN * most)
    hashed = hashing.group_parts(source, wanted, bounds, survey.distinct, limit)
    if hashed is None:
        return None
    fine, parts = hashed
    coarse = by_sort(Source(fine.keys), for_merge(wanted))
    return merge(fine, in_first_seen_order(coarse) if first_seen else coarse, parts)


def by_sort(source: Source, wanted: Wanted) -> Groups:
    """For any keys."""
    return (partition if source.size > bucket_scatter.PAYS_ABOVE else in_cache).group(
        source, wanted
    )


def in_first_seen_order(groups: Groups) -> Groups:
    """`groups`, which this uses up, in the order of their first elements and without keys."""
    renumbered = bool(groups.codes.size or groups.counts.size)
    ranks = group(Source(groups.first.view(np.uint64)), Wanted(codes=renumbered))
    codes, counts = renumber(groups, ranks.codes, groups.first.size)
    return Groups(NO_KEYS, ranks.keys.view(np.int64), codes, counts)
