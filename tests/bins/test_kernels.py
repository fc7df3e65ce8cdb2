"""`bincount`, the histograms and the searches against NumPy's, on the CPU."""

import bisect
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.testing import assert_array_equal

import numbaops as nbo
from tests.support.bin_cases import around, check, check_each_function, check_weights
from tests.support.op_table import BF16, LAYOUTS

SEEDS = st.integers(0, 2**32)
SIDES = st.sampled_from(["left", "right"])
# Enough values for a finder to be made.
MANY = 5000


def test_each_function():
    check_each_function(None)
    check_weights(None)


@given(
    st.sampled_from(["f8", "f4", "i8"]),
    st.sampled_from([0, -3, 0.1, 285, -1e3, 1e-3]),
    st.floats(0.5, 1e6),
    st.integers(1, 400),
)
def test_even_bins_on_and_next_to_their_edges(dtype, low, width, count):
    span = low, low + width
    edges = np.histogram_bin_edges(np.zeros(0, dtype), count, span)
    x = around(edges, dtype)
    check("histogram", x, count, span)
    check("histogram", x[(x >= edges[0]) & (x <= edges[-1])], count)
    check("histogram2d", x, x[::-1], (count, 3), (span, span))
    check("digitize", np.resize(x, MANY), edges, bool(count % 2))


@given(st.sampled_from(["f8", "f4", "f2", "i8", "u8", "i1", "M8[s]"]), st.integers(1, 900), SEEDS)
def test_any_edges(dtype, count, seed):
    rng = np.random.default_rng(seed)
    # Even steps, then nearly even ones, then any with repeats.
    steps = [np.full(count, 8), rng.integers(7, 10, count), rng.integers(0, 9, count)][seed % 3]
    pool = around(np.cumsum(steps) - 4 * count, dtype)
    edges = np.sort(pool[:count] if seed % 2 else rng.choice(pool[pool == pool], count))
    x = rng.choice(pool, MANY)
    check("histogram", x, edges)
    if count > 2:
        with np.errstate(all="ignore"):
            check("histogram2d", x, x[::-1], (edges, edges[::2]))
    for side in ("left", "right"):
        check("searchsorted", edges, x, side)


@given(
    st.sampled_from(["f8 f8", "f4 f8", "i8 f8", "i1 i8", "c16 c16", "f8 c16", "M8[D] M8[s]"]),
    st.sampled_from([0, 1, 2, 9, 625, 626, 20_000]),
    st.sampled_from([0, 1, 130, MANY]),
    SIDES,
    SEEDS,
)
def test_searches(kinds, length, size, side, seed):
    rng = np.random.default_rng(seed)

    def drawn(dtype, size):
        if dtype == "c16":
            return rng.choice([nan, -1, 0.0, -0.0, 2, inf], (size, 2)).view(dtype)[:, 0]
        return rng.choice(around(np.arange(-length, length + 2, 2), dtype), size)

    table, values = map(drawn, kinds.split(), (length, size))
    if table.dtype.kind == "M":
        table = np.where(abs(table.view("i8")) < 2**40, table, np.datetime64("NaT", "D"))
    check("searchsorted", np.sort(table), values, side)
    check("searchsorted", table, values, side, np.argsort(table))
    check("searchsorted", np.sort(table), drawn(values.dtype.str[1:], 1)[0], side)


@pytest.mark.parametrize("size", [40, MANY])
@pytest.mark.parametrize("kinds", ["u8 i8", "i8 u8", "i1 u8", "u8 i1", "u8 u8", "i8 i8"])
def test_integers_are_compared_exactly(kinds, size):
    rng, marks = np.random.default_rng(0), np.array([0, -5, 2**53, 2**61, 2**63 - 1, -(2**61)])
    table, values = (around(around(marks, dtype)) for dtype in kinds.split())
    table, values = np.unique(table), rng.choice(values, size)
    entries, shuffle = table.tolist(), rng.permutation(table.size)
    left, right = (
        np.array([find(entries, x) for x in values.tolist()])
        for find in (bisect.bisect_left, bisect.bisect_right)
    )
    assert_array_equal(nbo.searchsorted(table, values), left)
    assert_array_equal(nbo.searchsorted(table[shuffle], values, "right", shuffle.argsort()), right)
    assert_array_equal(nbo.digitize(values, table[::-1]), table.size - right)
    for n in (table.size, table.size // 2):
        places = np.where((right == n) & (left < n), n - 1, right)
        want = np.bincount(places, minlength=n + 1)[1:n]
        assert_array_equal(nbo.histogram(values, table[:n])[0], want)


def test_python_integers_are_compared_exactly():
    assert nbo.searchsorted(2**61 + np.arange(6, dtype="u8"), 2**61 + 4) == 4
    assert nbo.searchsorted([7, 2**63 + 10, 2**63 + 11], [2**63 + 11, 1]).tolist() == [2, 0]
    assert nbo.digitize(2**54, [2**54 + 1, 2**54 - 1]) == 1


def test_large_integers_meet_their_range_exactly_and_the_edges_rounded():
    low, high = 2**60 + 77, 2**60 + 30_077
    check("histogram", np.arange(low - 300, high + 300), 7, (low, high))
    check("histogram", np.arange(low, high), 7)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    rng, laid = np.random.default_rng(0), LAYOUTS[layout]
    x, codes = rng.standard_normal((5, 31, 35)), rng.integers(0, 50, 999)
    check("histogram", laid(x), 9)
    check("searchsorted", laid(np.sort(x[0].ravel())), laid(x))
    check("bincount", laid(codes))
    if layout in ("fortran", "reversed"):
        check("histogram", laid(x), 9, weights=np.round(x * 9))


@pytest.mark.parametrize("dtype", ["?", "i1", "u8"])
def test_bincount_of_each_kind(dtype):
    codes = np.random.default_rng(0).integers(0, 128, 300).astype(dtype)
    for least in (0, 1, 5000):
        check("bincount", codes, minlength=least)
        if dtype != "i1":
            check("bincount", codes, np.ones(300), least)
        check("bincount", codes[:0], np.ones(0), least)


@pytest.mark.parametrize("stray", [1500, 2047, 2048, 10**6, -1])
def test_bincount_finds_a_code_that_its_sample_missed(stray):
    codes = np.arange(70_000) % 1000
    codes[40_001] = stray
    if stray < 0:
        with pytest.raises(ValueError, match="negative"):
            nbo.bincount(codes)
    else:
        check("bincount", codes)


@pytest.mark.parametrize(("dtype", "large"), [("f4", 1e8), ("f8", 1e17), ("c8", 1e8)])
def test_a_large_weight_leaves_other_bins_alone(dtype, large):
    weights = np.array([large, 1], dtype)
    assert_array_equal(
        nbo.histogram([0.5, 1.5], [0, 1, 2], weights=weights)[0], weights, strict=True
    )


def test_weights_accumulate_as_sums_do():
    codes, tenths = np.zeros(400_000, int), np.full(400_000, 0.1)
    assert abs(nbo.bincount(codes, tenths)[0] - math.fsum(tenths)) <= 2 * np.spacing(40_000.0)
    assert nbo.histogram(codes, 1, weights=tenths.astype("f4"))[0] == np.float32(40_000)
    assert nbo.histogram(codes[:2], 1, weights=[2**60, 1])[0] == 2**60 + 1
    assert nbo.histogram2d([0] * 3, [0] * 3, 1, weights=[1e308, 1e308, -1e308])[0] == 1e308
    assert nbo.histogram([0, 1, 5], [0, 1, 2], weights=[nan, 2, inf])[0][1] == 2
    assert not np.signbit(nbo.bincount([1], [1.0])).any()


def test_any_number_of_threads_gives_the_same_bits(threads):
    rng = np.random.default_rng(0)
    x, codes = rng.standard_normal(200_000), rng.integers(0, 3000, 200_000)
    seen = set()
    for count in (1, 2, 5):
        threads(count)
        check("bincount", codes)
        check("searchsorted", np.sort(x), x)
        for bins in (10, 50_000):
            check("histogram", x, bins)
        seen.add(nbo.bincount(codes, x).tobytes() + nbo.histogram(x, weights=x)[0].tobytes())
    assert len(seen) == 1


def test_counting_makes_no_copy():
    x = np.random.default_rng(0).random((1000, 1000)).T[::2]
    codes, table = np.arange(10**6)[::2] % 77, np.arange(10.0**6)[::2]
    for call in (
        lambda: nbo.histogram(x, 99),
        lambda: nbo.histogram2d(table, codes),
        lambda: nbo.bincount(codes),
        lambda: nbo.searchsorted(table, x[0]),
    ):
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.size


def test_bfloat16_has_the_bins_of_float32():
    x = np.linspace(-3, 3, 99).astype(BF16)
    for got, want in zip(nbo.histogram(x, 7), np.histogram(x.astype("f4"), 7), strict=True):
        assert_array_equal(got, want, strict=True)
    assert_array_equal(nbo.digitize(x, x[::9]), np.digitize(x.astype("f4"), x[::9].astype("f4")))


@pytest.mark.parametrize("weights", [None, [0.5, 2.0, 4.0]])
def test_a_sparse_bincount_needs_little_more_than_its_result(weights):
    codes = np.array([3_000_000, 7, 3_000_000], ">i4")
    want = np.bincount(codes, weights)
    assert_array_equal(nbo.bincount(codes, weights), want, strict=True)
    tracemalloc.start()
    nbo.bincount(codes, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * want.nbytes
    assert_array_equal(nbo.bincount(codes[:0], weights and [], 10**6), np.zeros(10**6))
