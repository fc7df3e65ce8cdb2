"""How `unique` picks its method on large input, changes course, and bounds its memory."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_equal

import numbaops as nbo
from numbaops._core.factors import Wanted
from numbaops._cpu.factorize import (
    by_hash,
    by_sort,
    cardinality,
    direct_table,
    dispatch,
    few_keys,
    repeat_filter,
    row_packing,
    rows,
    runs,
)
from numbaops._cpu.hashtable import build
from numbaops._cpu.pointers import hashing
from numbaops._cpu.pointers.key_source import Source
from numbaops._cpu.sorting import bucket_scatter, buckets, radix
from tests.support.set_cases import (
    EVERYTHING,
    PATTERNS,
    SIZE,
    assert_same,
    check_unique,
    expected_unique,
    forced,
    ids,
    spy,
    threads,
)

VALUES = (False, False, False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def repeatable_choices():
    """The choice of method depends on the number of threads, and on the sample."""
    with threads(2), mock.patch.object(hashing, "SEED", 0x1234_5678_9ABC_DEF0):
        yield


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_at_any_thread_count(pattern, rng):
    x = PATTERNS[pattern](rng)
    want = expected_unique(x)
    for count in (1, 2, 7):
        with threads(count):
            assert_same(nbo.unique(x, **EVERYTHING), want)
            assert_same(nbo.unique(x, return_counts=True), want[::3])
            assert_same(nbo.unique(x), want[0])
    check_unique(x, sorted=False, equal_nan=False)


@pytest.mark.parametrize("pattern", ["clusters", "dominant", "every magnitude", "timestamps"])
def test_skewed_keys_fill_buckets_evenly(pattern, rng):
    bucketed, _ = bucket_scatter.distribute(Source(PATTERNS[pattern](rng)), False)
    assert bucketed.unsorted.max() < 12 * bucket_scatter._BUCKET_SIZE


@pytest.mark.parametrize(
    ("pattern", "by_tree"),
    [
        ("distinct", False),
        ("normal", False),
        ("long tail", True),
        ("dominant", True),
        ("extremes dominate", True),
    ],
)
def test_only_crowded_limits_need_a_search_tree(pattern, by_tree, rng):
    with spy(buckets, "tree_of") as trees, mock.patch.object(dispatch, "SAMPLE_ABOVE", SIZE):
        check_unique(PATTERNS[pattern](rng))
    assert trees.called == by_tree


@pytest.mark.parametrize("shift", [0, 8, 20, 32, 48])
def test_multiples_of_a_power_of_two_spread_over_the_hash_table(shift):
    with np.errstate(over="ignore"):
        hashes = hashing.mix(np.arange(1 << 16, dtype="u8") << shift, np.uint64(hashing.SEED))
    assert np.bincount((hashes >> 49).astype(int)).max() < 20


@pytest.mark.parametrize(
    ("pattern", "module", "name"),
    [
        ("sorted", runs, "group_if_sorted"),
        ("small range", direct_table, "group"),
        ("permutation", direct_table, "group"),
        ("few", few_keys, "plan"),
        ("some", by_hash, "group"),
        ("distinct", by_sort, "group"),
    ],
)
def test_the_data_picks_the_method(pattern, module, name, rng):
    x = PATTERNS[pattern](rng)
    with spy(module, name) as chosen, spy(by_sort, "group") as sorts:
        check_unique(x, VALUES)
    assert chosen.called
    assert sorts.called == (module is by_sort)


@pytest.mark.parametrize("pattern", ["few", "some", "distinct", "long tail"])
@pytest.mark.parametrize("guess", [(True, 0, 1, 1), (False, 0, 2**64, 2000), (False, 0, 1, SIZE)])
def test_wrong_guesses_change_nothing(pattern, guess, rng):
    with mock.patch.object(
        cardinality, "estimate_from_sample", return_value=cardinality.Estimate(*guess)
    ):
        check_unique(PATTERNS[pattern](rng))


def test_only_indices_repay_hash_tables_beyond_the_cache(rng):
    x = PATTERNS["some"](rng)
    for flags in (VALUES, (False, True, False)):
        with mock.patch.object(dispatch, "_CACHED_KEYS", 1000), spy(build, "fill") as hashes:
            check_unique(x, flags)
        assert hashes.called == any(flags)


def test_one_key_that_the_sample_misses(rng):
    for x in (np.arange(SIZE) << 20, rng.integers(0, 100, SIZE)):
        for position in (0, 1, SIZE // 2, SIZE - 1):
            spoilt = x.copy()
            spoilt[position] = -(2**63) if position else 2**63 - 1
            check_unique(spoilt)


def test_a_table_reads_the_range_only_if_the_sample_misjudged_it(rng):
    x = rng.integers(0, 100, SIZE)
    for outlier, misjudged in [(-300, False), (-5000, True), (5000, True)]:
        x[SIZE // 3] = outlier
        with spy(direct_table, "range_of") as passes, spy(build, "fill") as hashes:
            check_unique(x)
        assert (passes.called, hashes.called) == (misjudged, False)


@pytest.mark.parametrize("end", [0, 2**64 - 100])
def test_a_table_does_not_wrap_around(end, rng):
    x = rng.integers(end, end + 100, SIZE, "u8")
    check_unique(x)
    x[SIZE // 3] = ~x[0]
    check_unique(x)


def test_hash_tables_grow(rng):
    x = np.concatenate([ids(rng, 10, SIZE // 2 - 6000), ids(rng, 6000, 6000)] * 2)
    guess = mock.patch.object(
        cardinality, "estimate_from_sample", return_value=cardinality.Estimate(False, 0, 2**64, 10)
    )
    with guess, spy(build, "fill_kernel") as rounds, spy(by_sort, "group") as sorts:
        check_unique(x)
    assert rounds.call_count > 2
    assert not sorts.called


def test_a_table_for_few_keys_gives_way_to_one_that_grows(rng):
    guess = cardinality.Estimate(False, 0, 2**64, 10)
    with mock.patch.object(cardinality, "estimate_from_sample", return_value=guess):
        for distinct in (3000, 6000):
            with spy(by_hash, "group") as general:
                check_unique(ids(rng, distinct), VALUES)
            assert general.called == (distinct == 6000)


def test_hash_tables_give_way_once_two_rounds_show_a_long_tail(rng):
    # This heads for about 27,000 keys. The growth that is assumed at first foresees 12,000.
    source = Source(rng.zipf(1.1, 60_000))
    with spy(build, "fill_kernel") as rounds:
        assert build.fill(source, Wanted(), (0, source.size), 300, 19_000) is None
    assert rounds.call_count == 2


@pytest.mark.parametrize("pattern", ["few", "some", "distinct", "long tail", "dominant"])
def test_only_skewed_keys_are_filtered_for_repeats(pattern, rng):
    with spy(repeat_filter, "drop_repeats") as filters:
        check_unique(PATTERNS[pattern](rng), VALUES)
    assert filters.called == (pattern in ("long tail", "dominant"))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("burst", [0, 40_000, SIZE - 20_000])
def test_the_repeat_filter_meets_new_keys_anywhere(burst, count, rng):
    x = rng.choice(np.array([1 << 40, 1 << 50, 2**64 - 1], "u8"), SIZE)
    x[burst : burst + 20_000] = rng.integers(0, 2**64, 20_000, "u8")
    # An untouched slot would hold this key.
    x[SIZE // 2] = 0
    with threads(count):
        kept = repeat_filter.drop_repeats(Source(x))
    assert_equal(np.unique(kept), np.unique(x))
    assert kept.size < SIZE // 4


def test_useless_limits(rng):
    limits = np.array([5], "u8")
    with mock.patch.object(buckets, "choose", return_value=(buckets.tree_of(limits), limits)):
        check_unique(PATTERNS["near twins"](rng))


ROWS = {
    "mesh": lambda rng: rng.random((3000, 3), "f4")[rng.integers(0, 3000, 20_000)],
    "cloud": lambda rng: rng.random((20_000, 3)),
    "grid": lambda rng: rng.integers(-15, 15, (20_000, 3)) * 0.1,
    "long ties": lambda rng: np.c_[
        rng.choice([0.1, 1e9], (SIZE, 2), p=[0.9, 0.1]), rng.random(SIZE)
    ],
    "edges": lambda rng: rng.integers(0, 300, (80_000, 2)),
    "one-hot": lambda rng: np.eye(200, dtype="u1")[rng.integers(0, 200, 9000)],
    "few and wide": lambda rng: np.eye(3, 9000, 8997)[[2, 0, 1, 0]],
    "gaps": lambda rng: rng.choice([np.nan, 0.5, -1, 1e9], (20_000, 3)),
}


@pytest.mark.parametrize("kind", ROWS)
def test_rows(kind, rng):
    x = ROWS[kind](rng)
    check_unique(x, axis=0)
    check_unique(x.T, VALUES, axis=1, sorted=False)


def test_repeated_rows_are_set_aside_even_when_adjacent(rng):
    x = rng.random((5000, 3)).repeat(6, axis=0)
    with spy(rows, "_by_sort") as sorts:
        check_unique(x, axis=0)
    assert len(sorts.call_args.args[0]) == 5000


def test_rows_with_the_same_fingerprint(rng):
    with mock.patch.object(row_packing, "fingerprints", lambda packed: packed[:, 0].copy()):
        check_unique(ROWS["grid"](rng), axis=0)


def test_ties_too_many_to_order_are_refused(rng):
    refusal = pytest.raises(ValueError, match="the limit is 10")
    with mock.patch.object(radix, "MOST_KEYS", 11), forced("sort"), refusal:
        nbo.unique(ROWS["grid"](rng), axis=0)


def test_many_callers(rng):
    inputs = [PATTERNS[name](rng) for name in ("few", "distinct", "small range", "sorted")]
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda x: nbo.unique(x, **EVERYTHING), inputs * 3))
    for position, x in enumerate(inputs):
        want = expected_unique(x)
        for got in results[position :: len(inputs)]:
            assert_same(got, want)


def extra_memory(x, **options):
    """Peak memory beyond the results, in multiples of the input."""
    nbo.unique(x, **options)
    tracemalloc.start()
    try:
        results = nbo.unique(x, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    results = results if isinstance(results, tuple) else (results,)
    return (peak - sum(result.nbytes for result in results)) / x.nbytes


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("ordered", [True, False])
def test_memory_is_bounded(pattern, ordered, rng):
    x = PATTERNS[pattern](rng)
    for count in (2, 16):
        with threads(count):
            assert extra_memory(x, sorted=ordered) < 3
            assert extra_memory(x, **EVERYTHING, sorted=ordered, equal_nan=False) < 5


def test_memory_is_bounded_when_nans_stay_apart(rng):
    x = np.where(rng.random(SIZE) < 0.95, np.nan, rng.random(SIZE))
    assert extra_memory(x, sorted=False, equal_nan=False) < 3


@pytest.mark.parametrize("index_dtype", ["i4", "i8"])
def test_few_values_take_little_memory_and_no_copy(index_dtype, rng):
    for x in (ids(rng, 1000, 2_000_000), rng.integers(0, 1000, 2_000_000).astype(">f8")[::-1]):
        assert extra_memory(x, **EVERYTHING, index_dtype=index_dtype) < 0.05


@pytest.mark.slow
def test_more_than_2_to_the_31_elements():
    # Untouched pages take no memory.
    x = np.zeros(2**31 + 9, "u1")
    x[-5:-2] = 7
    assert_equal(nbo.unique(x, True, False, True), ([0, 7], [0, 2**31 + 4], [2**31 + 6, 3]))
    assert_equal(nbo.unique_consecutive(x, return_counts=True), ([0, 7, 0], [2**31 + 4, 3, 2]))
