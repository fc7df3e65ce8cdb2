"""Inputs on which plain loops, and other libraries, go wrong."""

import math
from fractions import Fraction

import numpy as np
import pytest

import numbaops as nbo
from tests.support.op_table import BF16

EPS = np.finfo("f8").eps


def same(got, want, dtype):
    np.testing.assert_array_equal(got, np.asarray(want, dtype), strict=True)


@pytest.mark.parametrize("function", [nbo.sum, nbo.nansum])
def test_float32_sums_of_millions_round_once(function):
    same(function(np.full(3_000_000, 0.1, "f4")), 300_000, "f4")
    same(function(np.full((3_000_000, 2), 0.1, "f4"), axis=0), [300_000] * 2, "f4")
    same(function(np.full((2, 3_000_000), 0.1, "f4"), axis=1), [300_000] * 2, "f4")


@pytest.mark.parametrize("dtype", ["f2", BF16], ids=str)
def test_half_floats_count_past_their_precision(dtype):
    same(nbo.sum(np.ones((5000, 2), dtype), axis=0), [5000, 5000], dtype)
    same(nbo.nanmean(np.full((400, 2), 290, dtype), axis=0), [290, 290], dtype)
    same(nbo.cumsum(np.ones(5000, dtype))[-1], 5000, dtype)


@pytest.mark.parametrize("shape", [(1_000_000, 1), (500_000, 2), (20_000, 70)])
def test_float64_sums_are_no_worse_than_pairwise_on_any_axis(shape):
    x = np.full(shape, 0.1)
    exact = math.fsum(x[:, 0])
    assert np.all(abs(nbo.sum(x, axis=0) - exact) <= 1.5 * EPS * exact)
    assert np.all(abs(nbo.cumsum(x, axis=0)[-1] - exact) <= EPS * exact)


def test_means_and_deviations_of_constant_data_are_exact():
    same(nbo.nanmean(np.full(4_000_000, 287.25, "f4")), 287.25, "f4")
    same(nbo.nanstd(np.full((500_000, 2), 287.3, "f4"), axis=0), [0, 0], "f4")
    same(nbo.var(np.full(100_000, 0.1)), 0, "f8")


@pytest.mark.parametrize("centre", [1e9, -1e15])
@pytest.mark.parametrize("axis", [0, 1])
def test_variance_far_from_zero(centre, axis):
    x = centre + np.random.default_rng(0).standard_normal((700, 900))
    x[::7, ::3] = np.nan
    np.testing.assert_allclose(nbo.nanvar(x, axis), np.nanvar(x - centre, axis), rtol=1e-14)


def test_variance_after_a_leading_outlier():
    x = np.random.default_rng(0).standard_normal(100_000)
    x[0] = 1e12
    np.testing.assert_allclose(nbo.var(x), np.var(x.astype(np.longdouble)), rtol=1e-14)


def test_variance_of_huge_equal_values_is_zero():
    same(nbo.nanvar(np.array([np.nan, 1e300, 1e300])), 0, "f8")


def test_small_integers_sum_in_64_bits():
    same(nbo.sum(np.full(3, 200, "u1")), 600, "u8")
    same(nbo.sum(np.full((5000, 200), 255, "u1"), axis=0), [255 * 5000] * 200, "u8")
    same(nbo.sum(np.full(1_000_000, -128, "i1")), -128_000_000, "i8")


def test_bytes_other_than_one_are_true():
    same(nbo.sum(np.array([0, 2, 255], "u1").view(bool)), 2, "i8")


def test_integer_means_do_not_overflow():
    same(nbo.nanmean([True, False, False, False]), 0.25, "f8")
    same(nbo.mean(np.full(1000, 2**62)), 2.0**62, "f8")


@pytest.mark.parametrize("sign", [1, -1])
def test_timedelta_means_are_exact_though_the_sum_overflows(sign):
    ticks = sign * np.random.default_rng(0).integers(2**61, 2**63 - 1, (50, 20))
    want = [int(Fraction(sum(map(int, column)), 50)) for column in ticks.T]
    same(nbo.mean(ticks.view("m8[ns]"), axis=0).view("i8"), want, "i8")


def test_partial_products_neither_overflow_nor_underflow():
    same(nbo.prod(np.arange(1e6)), 0, "f8")
    same(nbo.prod(np.arange(1e6)[::-1].copy()), 0, "f8")
    same(nbo.prod(np.tile([2.0**900, 2.0**-900], 50_000)), 1, "f8")
    same(nbo.prod(np.array([5e-324] * 20 + [2.0**537] * 40)), 1, "f8")
    same(nbo.prod(np.array([2.0**-600, 3 * 2.0**-474])), 3 * 5e-324, "f8")


def test_signs_of_zero():
    assert np.signbit(nbo.sum(np.array([-0.0]))) == np.signbit(np.sum(np.array([-0.0])))
    same(np.signbit(nbo.cumsum([-0.0, -0.0, 0.0])), [True, True, False], bool)
    same(np.signbit(nbo.nancumsum([np.nan])), [False], bool)


@pytest.mark.parametrize("dtype", ["f2", BF16, "f4", "f8"], ids=str)
def test_signbit_reads_the_bits(dtype):
    size = np.dtype(dtype).itemsize
    top = 1 << (8 * size - 1)
    # Zero, the smallest subnormal and a NaN, then their negatives.
    bits = np.array([0, 1, top - 1, top, top + 1, 2 * top - 1], f"u{size}")
    same(nbo.signbit(bits.view(dtype)), [False] * 3 + [True] * 3, bool)


def test_signbit_of_a_list():
    same(nbo.signbit([-0.0, 0.0, -5e-324]), [True, False, True], bool)


def test_nat_is_skipped_only_where_numpy_skips_it():
    x = np.array([9, "NaT", 4], "m8[s]")
    same(nbo.nanmin(x), 4, "m8[s]")
    same(nbo.nansum(x), "NaT", "m8[s]")
    assert (nbo.nancount(x), nbo.anynan(x), nbo.allnan(x)) == (2, True, False)


def test_infinities_are_values_and_nans_are_not():
    assert nbo.nanargmax([np.nan, -np.inf]) == 1
    assert nbo.nanargmin([np.nan, np.inf]) == 1


@pytest.mark.parametrize("order", "CF")
def test_ties_go_to_the_first_index(order, threads):
    x = np.zeros((700, 900), order=order)
    x[[650, 3, 3], [1, 899, 450]] = 1
    for count in (1, 3):
        threads(count)
        assert nbo.argmax(x) == 3 * 900 + 450
