"""Data with little or no spread: means stay in range, and deviations keep their digits."""

import statistics
from fractions import Fraction

import numba
import numpy as np
import pytest
from numpy import inf, nan

import numbaops as nbo
from numbaops import ufuncs
from tests.support.op_table import BF16

pytestmark = pytest.mark.draft_kernels

# Cents have no exact binary form, so most of their sums round.
PRICES = np.random.default_rng(0).integers(1, 100_000, 24) / 100
EXTREMES = [5e-324, 1e-310, 1.7976931348623157e308, -1.1e308, 0.0, inf]
SPREAD = [3, 0, 2047, 2049, 2048, 2050, 7, 7, 7, 7, 1, 2, 3]
IDS = {
    "int64": np.array(SPREAD) + 1_700_000_000_000_000_001,
    "least": np.array(SPREAD) + np.iinfo("i8").min,
    "greatest": np.iinfo("u8").max - np.array(SPREAD, "u8"),
}


def levels(dtype):
    """A value for each of several slices."""
    if np.dtype(dtype).kind == "c":
        return (PRICES - 1j * PRICES[::-1]).astype(dtype)
    return np.append(PRICES, EXTREMES) if dtype == "f8" else PRICES.astype(dtype)


def flat(values, rows=45, gaps=True):
    """A table in which each column holds one of the values. Its first row has no gap."""
    x = np.tile(values, (rows, 1))
    if gaps:
        x[1:][np.random.default_rng(1).random(x[1:].shape) < 0.2] = nan
    return x


def nearly_flat(rows=45):
    """In each column, a few values lie one unit in the last place to one side of the others."""
    x = flat(PRICES, rows)
    moved = np.nextafter(x, np.resize([inf, -inf], len(PRICES)))
    return np.where(np.random.default_rng(2).random(x.shape) < 0.1, moved, x)


def same(got, want):
    got = nbo.to_host(got)
    np.testing.assert_array_equal(got, np.broadcast_to(want, got.shape), strict=True)


def within(got, least, greatest):
    got = nbo.to_host(got)
    assert ((least <= got) & (got <= greatest)).all()


def close(got, want, rtol=1e-14):
    np.testing.assert_allclose(nbo.to_host(got), want, rtol=rtol)


def chunked(x, chunks=7):
    return pytest.importorskip("dask.array").from_array(x, chunks)


def test_the_reported_cases():
    assert nbo.mean(np.full(200_000, 0.1)) == 0.1
    assert nbo.move_mean(np.full(30, 10.01), 20)[-1] == 10.01
    close(nbo.move_std(1_700_000_000_000_000_000 + np.arange(1, 4), 3)[-1], (2 / 3) ** 0.5)


@pytest.mark.parametrize("dtype", ["f2", BF16, "f4", "f8", "c8", "c16"], ids=str)
def test_the_mean_of_equal_values_is_that_value(dtype, place):
    values = levels(dtype)
    same(nbo.nanmean(place(flat(values)), axis=0), values)


@pytest.mark.parametrize("shape", [(3, 2000), (70_000, 3), (1000, 30)])
@pytest.mark.parametrize("order", "CF")
def test_in_every_layout(shape, order):
    values = np.resize(PRICES, shape[1])
    same(nbo.nanmean(np.asarray(flat(values, shape[0]), order=order), axis=0), values)


def test_values_that_are_left_out_do_not_widen_the_range(place):
    x = flat(PRICES)
    absent = np.isnan(x)
    x[absent] = np.resize([1e9, -1e9], absent.sum())
    same(nbo.mean(place(x), axis=0, where=place(~absent)), PRICES)
    same(nbo.nanmean(place(x), axis=0, weights=place(np.where(absent, 0, 0.3))), PRICES)
    same(nbo.nanmean(place(x), axis=0, weights=place(np.where(absent, nan, 0.3))), PRICES)
    same(nbo.mean(np.ma.array(x, mask=absent), axis=0).filled(), PRICES)


def test_a_complex_gap_hides_both_of_its_parts(place):
    values = levels("c16")
    x = flat(values, gaps=False)
    x[1:5] = np.array(
        [complex(nan, 1e9), complex(nan, -1e9), complex(1e9, nan), complex(-1e9, nan)]
    )[:, None]
    same(nbo.nanmean(place(x), axis=0), values)
    same(nbo.move_mean(place(x), 20, 1, axis=0), values)


def test_a_missing_time_spoils_a_mean_unless_it_is_left_out():
    x = np.array([3, "NaT", 3], "m8[s]")
    assert np.isnat(nbo.mean(x))
    assert nbo.mean(x, where=~np.isnat(x)) == x[0]


def test_integers(place):
    values = np.random.default_rng(0).integers(2**50, 2**53, 24)
    same(nbo.mean(place(flat(values, gaps=False)), axis=0), values.astype("f8"))
    same(nbo.move_mean(place(flat(values, gaps=False)), 20, 1, axis=0), values.astype("f8"))


@pytest.mark.parametrize(
    ("dtype", "weights", "result"),
    [("f8", "f8", "f8"), ("f4", "f8", "f8"), ("f4", "f4", "f4"), ("c16", "f8", "c16")],
)
def test_weighted_means(dtype, weights, result, place):
    values = levels(dtype)[: len(PRICES)]
    x, w = place(flat(values)), np.random.default_rng(0).random((45, 1)).astype(weights)
    for signed in (w, -w, w - 0.1):
        same(nbo.nanmean(x, axis=0, weights=place(signed)), values.astype(result))


def test_weights_of_both_signs_may_extrapolate(place):
    assert (
        nbo.to_host(nbo.nanmean(place(np.array([1.0, 2])), weights=place(np.array([-1.0, 2])))) == 3
    )


@pytest.mark.parametrize("order", ["C", "F", "column"])
def test_groups(order, place):
    x = flat(PRICES)
    if order == "column":
        labels = np.tile(np.arange(len(PRICES)), len(x))
        found = nbo.reduce_by(place(x.ravel()), place(labels), "nanmean")
    else:
        x = np.asarray(x, order=order)
        found = nbo.reduce_by(place(x), place(np.arange(45) // 15), "nanmean", axis=0)
    same(found.values, PRICES)


@pytest.mark.parametrize(
    ("dtype", "window"), [("f8", 3), ("f8", 20), ("f8", 140), ("f4", 20), ("f2", 20)]
)
def test_moving_windows(dtype, window, place):
    values = levels(dtype)[-12:]
    x = flat(values, window + 15, gaps=window > 3)
    same(nbo.move_mean(place(x), window, 1, axis=0), values)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("alpha", [0.003, 0.1, 0.9])
def test_exponential_windows(dtype, alpha, place):
    values = levels(dtype)
    same(nbo.move_exp_nanmean(place(flat(values)), alpha=alpha, axis=0), values)


def test_a_long_exponential_window_shows_no_seam():
    same(nbo.move_exp_nanmean(flat(PRICES[:1], 100_000)[:, 0], alpha=1e-4), PRICES[0])


def test_means_stay_within_the_range_of_their_values(place):
    x = nearly_flat()
    least, greatest = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    weights = place(np.random.default_rng(0).random(x.shape))
    within(nbo.nanmean(place(x), axis=0), least, greatest)
    within(nbo.nanmean(place(x), axis=0, weights=weights), least, greatest)
    so_far = np.fmin.accumulate(x), np.fmax.accumulate(x)
    within(nbo.move_exp_nanmean(place(x), alpha=0.1, axis=0), *so_far)
    windows = np.lib.stride_tricks.sliding_window_view(x, 20, axis=0)
    means = nbo.to_host(nbo.move_mean(place(x), 20, 1, axis=0))[19:]
    within(means, np.nanmin(windows, axis=-1), np.nanmax(windows, axis=-1))


def suspended(days):
    """Prices that move for 200 days, and then stand still."""
    moving = PRICES * np.random.default_rng(0).uniform(0.5, 2, (200, len(PRICES)))
    return np.concatenate([moving, flat(PRICES, days, gaps=False)])


@pytest.mark.parametrize("window", [20, 150])
def test_a_suspended_stock_has_no_z_score(window):
    price, still = suspended(300), slice(199 + window, None)
    same(nbo.move_mean(price, window, axis=0)[still], PRICES)
    same(nbo.move_std(price, window, axis=0)[still], 0.0)


def test_an_exponential_mean_settles_on_a_suspended_price_without_crossing_it():
    price = suspended(500)
    gaps = (nbo.move_exp_nanmean(price, alpha=0.1, axis=0) - price)[200:]
    assert (gaps * gaps[0] >= 0).all()
    same(gaps[400:], 0.0)


def test_an_exponential_mean_keeps_the_digits_of_values_far_from_the_last():
    x = np.append(np.full(2000, 0.1), 1e3)
    weights = [Fraction(1023, 1024) ** k for k in range(len(x))][::-1]
    want = (sum(weights[:-1]) * Fraction(0.1) + 1000) / sum(weights)
    close(nbo.move_exp_nanmean(x, alpha=2.0**-10)[-1], float(want))


def test_in_chunks():
    x, weights = chunked(flat(PRICES), (7, 24)), np.linspace(0.1, 1, 45)[:, None]
    for lazy in (
        nbo.nanmean(x, axis=0),
        nbo.nanmean(x, axis=0, weights=weights),
        nbo.reduce_by(x, np.arange(45) // 15, "nanmean", axis=0).values,
        nbo.move_mean(x, 20, 1, axis=0),
        nbo.move_exp_nanmean(x, alpha=0.1, axis=0),
    ):
        same(lazy.compute(), PRICES)


def test_as_a_gufunc_and_in_compiled_code():

    rows = flat(PRICES).T.copy()
    same(ufuncs.nanmean(rows), PRICES)
    compiled = numba.njit(lambda a: nbo.nanmean(a))
    same(np.array([compiled(row) for row in rows]), PRICES)


def test_the_means_within_clipping_and_fits():
    x = flat(PRICES)
    same(nbo.sigma_clipped_stats(x, axis=0).mean, PRICES)
    line = nbo.nanlinregress(np.arange(45.0)[:, None] / 7, x, axis=0)
    same(line.intercept, PRICES)
    same(line.slope, 0.0)


@pytest.mark.parametrize("name", IDS)
def test_large_integers_are_subtracted_before_they_round(name, place):
    ids = IDS[name]
    x, numbers = place(ids), ids.tolist()
    close(nbo.var(x), statistics.pvariance(numbers))
    close(nbo.nanstd(x, ddof=1), statistics.stdev(numbers))
    close(nbo.var(x, mean=ids[0]), sum((k - numbers[0]) ** 2 for k in numbers) / len(ids))
    labels = np.arange(len(ids)) // 10
    want = [statistics.pvariance(numbers[:10]), 2 / 3]
    close(nbo.reduce_by(x, place(labels), "var").values, want)
    want = [statistics.pstdev(numbers[max(k - 2, 0) : k + 1]) for k in range(len(ids))]
    close(nbo.move_std(x, 3, 1), want)


@pytest.mark.parametrize("name", ["int64", "greatest"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: nbo.nanvar(x, weights=np.arange(1.0, 301)),
        lambda x: nbo.nancov(x, x[::-1].copy()),
        lambda x: nbo.nancorr(x, x[::-1].copy()),
        lambda x: nbo.move_var(x, 150, 2, center=True, ddof=1),
        lambda x: nbo.move_cov(x, x[::-1].copy(), 20),
        lambda x: nbo.move_exp_nanstd(x, alpha=0.2),
    ],
    ids=["weighted", "cov", "corr", "long window", "move_cov", "exponential"],
)
def test_a_spread_does_not_depend_on_how_large_the_integers_are(function, name):
    ids = np.resize(IDS[name], 300)
    close(function(ids), function((ids - ids.min()).astype("f8")), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integers_that_span_their_whole_range(dtype):
    ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    x = np.repeat(np.tile(ends, 2), [1, 200, 130, 1])
    close(nbo.var(x), np.var(x.astype("f8")))
    close(nbo.move_std(x, 140, 1), nbo.move_std(x.astype("f8"), 140, 1), rtol=1e-13)


def test_large_integers_in_chunks():
    ids = IDS["int64"]
    x, small = chunked(ids, 4), (ids - ids.min()).astype("f8")
    close(nbo.var(x).compute(), np.var(small))
    close(nbo.move_std(x, 3).compute(), nbo.move_std(small, 3))
    close(nbo.move_exp_nanstd(x, alpha=0.2).compute(), nbo.move_exp_nanstd(small, alpha=0.2))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_weight_that_is_negative_by_rounding_leaves_a_deviation(dtype, place):
    area = np.cos(np.deg2rad(np.linspace(-90, 90, 19, dtype="f4")))[:, None]
    assert area[0] < 0
    x = np.full((19, 8), 287.3, dtype)
    x[0], x[-1] = 220, 250
    for axis in (None, 0):
        same(nbo.nanstd(place(x), axis, weights=place(area)), x.dtype.type(0))
        same(nbo.nanvar(place(x), axis, weights=place(-area)), x.dtype.type(0))


def test_a_truly_negative_weight_can_still_make_a_variance_negative(place):
    close(nbo.nanvar(place(np.array([1.0, 2])), weights=place(np.array([-1.0, 2]))), -2)


@pytest.mark.parametrize("dtype", ["f2", ">f8", "c16", "i1"])
def test_windows_along_rows_equal_those_down_columns(dtype):
    """Rows reach the kernel by transposing, and columns by plain loads."""
    parts = np.random.default_rng(0).integers(0, 100, (2, 35, 45))
    x = (parts[0] + 1j * parts[1] if dtype == "c16" else parts[0]).astype(dtype)
    same(nbo.move_mean(x, 3, 1, axis=1), nbo.move_mean(x.T.copy(), 3, 1, axis=0).T)
