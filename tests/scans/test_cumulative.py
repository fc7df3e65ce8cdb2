"""Running products, extremes and run lengths, beyond their rows in the op table."""

import itertools
import operator
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops._cpu import scans
from numbaops.autograd import grad
from tests.support.op_table import TABLE
from tests.support.strategies import given, st

pytestmark = pytest.mark.draft_kernels


def rounded(number):
    return float(number) if abs(number) < 2**1024 - 2**970 else inf if number > 0 else -inf


@given(st.lists(st.sampled_from([1e200, -1e-200, 1e-120, 3.0, 0.0, nan]), min_size=12, max_size=12))
def test_only_a_product_that_is_out_of_range_overflows_or_underflows(values):
    factors = [Fraction(x if x == x else 1) for x in values]
    want = [*map(rounded, itertools.accumulate(factors, operator.mul))]
    with np.errstate(over="ignore"):
        assert_allclose(nbo.nancumprod(values), want, 2e-15, 5e-324)
        lazy = nbo.nancumprod(da.from_array(np.array(values), 5))
        assert_allclose(lazy.compute(scheduler="sync"), want, 2e-15, 5e-324)


@pytest.mark.parametrize(("dtype", "large"), [("f8", 1e200), ("f4", 1e30)])
def test_an_overflow_warns_even_if_later_products_recover(dtype, large):
    with pytest.warns(RuntimeWarning, match="overflow encountered in accumulate"):
        assert_allclose(
            nbo.cumprod(np.array([large, large, 1 / large], dtype))[1:], [inf, large], 1e-6
        )
    assert_array_equal(nbo.cumprod(np.array([2, inf, nan], dtype)), [2, inf, nan])


@pytest.mark.parametrize("returns", [False, True])
def test_a_product_that_fades_for_good_takes_one_pass(returns, monkeypatch):
    retries, retry = [], scans.overflow_safe
    monkeypatch.setattr(scans, "overflow_safe", lambda fold: retries.append(fold) or retry(fold))
    x = np.array([1e-300, *[-0.75] * 400, nan, *[1e20 if returns else 0.75] * 2])
    factors = [Fraction(x if x == x else 1) for x in x]
    want = [*map(rounded, itertools.accumulate(factors, operator.mul))]
    got = nbo.nancumprod(x)
    assert_allclose(got, want, 1e-14, 5e-324)
    assert (bool(got[-1]), bool(retries)) == (returns, returns)


def test_a_long_float64_product_has_numpys_bits(threads):
    threads(3)
    x = 1 + np.random.default_rng(0).standard_normal(100_000) / 1000
    assert_array_equal(nbo.cumprod(x), np.cumprod(x))


@pytest.mark.parametrize("name", ["nancummax", "run_length"])
def test_segments_and_chunks_carry_their_state(name, threads):
    threads(3)
    x = np.random.default_rng(0).standard_normal(100_000).cumsum()
    x[:40_000], x[70_000] = nan, 0
    TABLE[name].check(TABLE[name].function(x), x)
    TABLE[name].check(TABLE[name].function(da.from_array(x, 9000)).compute(), x)


def test_the_longest_spell_of_each_year():
    hot = np.array([1, 1, 0, 1, 1, 1, 0, 0], bool)
    year = np.arange(8) // 4
    assert nbo.reduce_by(nbo.run_length(hot), year, "max").values.tolist() == [2, 3]
    assert nbo.reduce_by(nbo.scan_by(hot, year, "run_length"), year, "max")[0].tolist() == [2, 2]


def test_out_and_the_fallback():
    x, out = np.array([[3, 1], [2, 5]]), np.empty(4)
    assert nbo.cummax(x, out=out) is out
    assert out.tolist() == [3, 3, 3, 5]
    with nbo.strict(False):
        assert nbo.cummin(x.astype(object), 0).tolist() == [[3, 1], [2, 1]]
        assert nbo.run_length(np.array([1, 2, None, 3], object)).tolist() == [1, 2, 0, 1]


@pytest.mark.parametrize(
    ("function", "x", "want"),
    [
        (nbo.cumprod, [2, 0, 3, 0], [1, 8, 0, 0]),
        (nbo.nancumprod, [2, nan, 3, 4], [17, 0, 10, 6]),
        (nbo.cummax, [1, 2, 2, 0], [1, 2, 1, 0]),
        (nbo.cummax, [1, nan, 2, 0], [1, 3, 0, 0]),
        (nbo.nancummin, [nan, 2, nan, 1], [0, 2, 0, 1]),
    ],
)
def test_gradients_at_zeros_ties_and_gaps(function, x, want):
    assert_array_equal(grad(lambda x: function(x).sum())(np.array(x, float)), want)
