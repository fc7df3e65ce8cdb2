"""Covariances, correlations, lines and weighted sums and variances: numbers and arguments."""

import numpy as np
import pytest
import scipy.stats
import xarray as xr
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from examples import trend_map
from tests.conftest import drafts
from tests.support.exact_fits import check
from tests.support.op_table import BF16, LAYOUTS, sample

pytestmark = [pytest.mark.draft_kernels, pytest.mark.filterwarnings("ignore:Degrees of freedom")]

X, Y = (sample((70, 9), "f8", seed, gaps=0.2) for seed in (1, 2))
WEIGHTS = abs(sample((70, 9), "f8", 3, gaps=0.1))
DAYS = np.arange(70.0)[:, None]


def test_lines_are_scipys_on_data_with_gaps_and_outliers():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 50, (2, 70, 200))
    y += x * rng.standard_normal(200) + 1e4 * (rng.random(y.shape) < 0.02)
    x[rng.random(x.shape) < 0.1] = nan
    y[rng.random(y.shape) < np.linspace(0, 0.99, 200)] = nan
    fit = nbo.nanlinregress(x, y, axis=0)
    assert {0, 1, 2} <= set(fit.count)
    for k, present in enumerate(~np.isnan(x + y).T):
        got = [field[k] for field in fit]
        if present.sum() < 2:
            assert_array_equal(got, [nan] * 4 + [present.sum()])
            continue
        line = scipy.stats.linregress(x[present, k], y[present, k])
        want = line.slope, line.intercept, line.rvalue, line.stderr, present.sum()
        assert_allclose(got, want, rtol=1e-9)


@pytest.mark.parametrize("weights", [None, WEIGHTS + 1])
def test_covariances_and_correlations_are_xarrays(weights):
    a, b = xr.DataArray(X), xr.DataArray(Y)
    weights = weights if weights is None else np.nan_to_num(weights, nan=1)
    theirs = {"dim": "dim_0", "weights": weights if weights is None else xr.DataArray(weights)}
    assert_allclose(nbo.nancov(X, Y, 0, weights=weights), xr.cov(a, b, **theirs))
    assert_allclose(nbo.nancorr(X, Y, 0, weights=weights), xr.corr(a, b, **theirs))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_far_from_zero_and_at_the_ends_of_the_range(weights):
    check("nanlinregress", X + 1e12, Y - 1e9, 0, weights)
    scales = 2.0 ** np.array([0, 1000, -1000, 600, -600, 0, -1060, 300, 1])
    check("nanlinregress", X * scales, Y * np.roll(scales, 2), 0, weights)


def test_float32_that_differs_in_its_last_place():
    x, y = (np.sign(sample((1100,), "f4", seed, gaps=0.1)) for seed in (1, 2))
    assert check("nancorr", x * 2**-23 + 1.9, (x + y) * 2**-22 + 2).dtype == "f4"


def test_timestamps_are_exact():
    ticks = np.datetime64("2026-01-01", "ns") + np.arange(70)[:, None] * 3
    ticks[5] = "NaT"
    fit = check("nanlinregress", ticks, (Y + DAYS).astype("f4"), 0)
    assert (fit.slope.dtype, fit.count.dtype) == ("f8", np.intp)


def test_integers_of_any_size():
    check("nancov", sample((70,), "i8"), sample((70,), "i1"))
    assert nbo.nancov(np.uint64([2**64 - 1, 2**64 - 3]), [True, False]) == 1


def test_constant_and_infinite_values():
    for dtype in ("f4", "f8"):
        x, y = np.full(X.shape, 0.1, dtype), Y.astype(dtype)
        assert np.isnan(nbo.nancorr(x, y, 0)).all()
        assert (nbo.nancorr(y, y, 0) == 1).all()
        assert (abs(nbo.nancorr(y, y * -0.3, 0)) <= 1).all()
    assert not nbo.nancov(x, y, 0).any()
    assert np.isnan(nbo.nanlinregress(x, y, 0)[:4]).all()
    assert_array_equal([field[0] for field in nbo.nanlinregress(y, x, 0)[:4]], [0, 0.1, nan, 0])
    x[~np.isnan(y)] = [inf] + [1] * ((~np.isnan(y)).sum() - 1)
    assert np.isnan(nbo.nancov(x, y, 0)).sum() == 1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_weights_of_any_size_and_sign(dtype):
    x, weights = (X + 100).astype(dtype), WEIGHTS.astype(dtype)
    check("nanstd", x, None, 0, weights)
    # Each has a call of its own, since one slice in doubt has all of them run again.
    for factor in (-4e-8, np.finfo(dtype).max / 8, np.finfo(dtype).tiny):
        check("nanstd", x, None, 0, weights * factor)
    check("nanstd", x, None, 0, np.where(Y < -0.7, -1, 1).astype(dtype))
    # A bad reading with a weight to match, and a fill value with none.
    x[0, :2], weights[0, :2] = [1e15, 1e36], [1e-30, 0]
    check("nanstd", x, None, 0, weights)


@pytest.mark.parametrize("shape", [(5, 37), (5, 3, 17)], ids=["along", "across"])
def test_weights_that_are_the_same_along_the_innermost_reduced_axis(shape):
    x = sample(shape, "f4", gaps=0.1) + 300
    weights = np.float32([2, nan, -4e-8, 0, 0.5]).reshape(-1, *[1] * (len(shape) - 1))
    x[3] = 1e36
    check("nanstd", x, None, (0, 1), weights)


def test_a_weighted_variance_takes_numpys_options():
    x, weights = sample((40,), "c8", gaps=0.2), np.arange(40) % 4
    repeated = np.repeat(x[:30], weights[:30])
    got = nbo.nanvar(x, weights=weights, where=np.arange(40) < 30, dtype="c16", keepdims=True)
    assert_allclose(got, [np.nanvar(repeated.astype("c16"))], rtol=1e-12)


def test_a_weighted_variance_warns_as_a_plain_one():
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert np.isnan(nbo.nanstd(X, 0, weights=0 * WEIGHTS)).all()


def test_weighted_sums():
    assert_allclose(nbo.nansum(X, 0, weights=DAYS[:, 0], initial=2), np.nansum(X * DAYS, 0) + 2)
    exact = nbo.nansum([2**60 + 1, 1], weights=np.int8([3, -1]))
    assert_array_equal(exact, np.int64(3 * 2**60 + 2), strict=True)
    assert nbo.nansum([1.5e308, 1.5e308, 7], weights=[2, -1.5, nan]) == pytest.approx(0.75e308)
    got = nbo.nansum([[1, 2], [3, 4]], 1, weights=[[0.5, nan], [0.5, 0]], min_count=2)
    assert_array_equal(got, [nan, 1.5])


def test_both_arrays_broadcast_and_any_axes_are_reduced():
    x, y = sample((4, 1, 6), "f8", gaps=0.1), sample((5, 6), "f8", 1, gaps=0.1)
    for axis in (None, (0, 2), -1, ()):
        check("nancov", x, y, axis, ddof=0)
    assert nbo.nancov(x, y, (0, 2), keepdims=True).shape == (1, 5, 1)
    assert_array_equal(nbo.nancov(np.ones((0, 2)), np.ones((1, 2)), 0), [nan, nan])


def test_other_ways_to_hold_the_values():
    x, y = X.astype("f2"), Y.astype(BF16)
    held = LAYOUTS["big-endian"](x), LAYOUTS["reversed"](y)
    assert check("nancov", *held, 0).dtype == "f4"
    assert nbo.nancov(xr.DataArray(X), Y.tolist()) == nbo.nancov(X, Y)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nbo.nanlinregress(DAYS[:, 0], Y), ValueError, r"x of shape \(70,\) and y of"),
        (lambda: nbo.nancov(X, Y, 2), np.exceptions.AxisError, "axis 2"),
        (lambda: nbo.nancov(X, Y * 1j), TypeError, "complex"),
        (lambda: nbo.nancorr(["a"], [1]), TypeError, "<U1 as a"),
        (lambda: nbo.nancorr(X, Y, weights=np.ones(4)), ValueError, "weights of shape"),
        (lambda: nbo.nancorr(X, Y, weights=1j), TypeError, "weights must be real"),
        (lambda: nbo.nancorr(X, Y, min_count=-1), ValueError, "min_count"),
        (lambda: nbo.nanvar(X, weights=Y, mean=0), ValueError, "mean and weights"),
        (lambda: nbo.nansum(np.ones(1, "m8[s]"), weights=1), TypeError, "must weigh numbers"),
        (lambda: nbo.reduce_by(X, DAYS[:, 0], "nanlinregress", 0), TypeError, "as y="),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_optimised_kernels_give_the_same_bits_on_any_number_of_threads(threads):
    x, y = (sample((3000, 101), "f4", seed, gaps=0.1) + 300 for seed in (1, 2))
    wide = [np.where(np.isnan(x + y), nan, z).astype("f8") for z in (x, y)]
    a, b = (z - np.nanmean(z, 0) for z in wide)
    drafted, found = nbo.nancorr(x, y, 0), set()
    assert_allclose(drafted, np.nanmean(a * b, 0) / np.nanstd(a, 0) / np.nanstd(b, 0), rtol=2e-7)
    with drafts(False):
        for count in (1, 2, 5):
            threads(count)
            found.add(nbo.nancorr(x, y, 0).tobytes())
    assert found == {drafted.tobytes()}


def test_the_trend_map(capsys):
    years, cube, truth = trend_map.observations()
    fit = trend_map.trends(years, cube)
    assert_array_equal(np.isnan(fit.slope), np.isnan(cube).all(0))
    assert 0.9 < nbo.nanstd((fit.slope - truth) / fit.stderr) < 1.1
    trend_map.main()
    assert "K per decade" in capsys.readouterr().out


def test_an_infinity_makes_its_slice_nan_in_any_layout():
    a, b = np.random.default_rng(0).random((2, 32, 40))
    a[22] = np.inf
    assert np.isnan(nbo.nancov(a, b, axis=0)).all()
    assert np.isnan(nbo.nanlinregress(b, a, axis=0).slope).all()
