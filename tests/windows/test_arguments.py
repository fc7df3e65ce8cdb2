"""What surrounds the kernels of windows and fills: dtypes, options, errors, graphs and labels."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from tests.support.op_table import BF16, sample
from tests.support.window_table import RUNNING, TABLE, WINDOWS, hostile

pytestmark = pytest.mark.draft_kernels

X = np.array([1.0, 2, 3])
DAYS = np.array(["2020-01-01", "2020-01-02", "2020-01-05", "2020-01-06"], "M8[D]")


def options_of(row):
    return row.options | ({"window": 5, "min_count": 2} if row in WINDOWS else {})


@pytest.mark.parametrize("turn", range(len(TABLE)), ids=list(TABLE))
def test_dtypes(turn):
    row, kinds = list(TABLE.values())[turn], ["f4", "i8", "f2", "u1", BF16, "?", ">f8"]
    for dtype in (kinds[turn % 7], kinds[(turn + 3) % 7]):
        arrays = [sample((23,), dtype, seed, gaps=0.2) for seed in range(row.arrays)]
        if dtype == "i8":
            # Extremes refuse integers that their float results would round.
            arrays = [array >> 11 << 11 for array in arrays]
        row.check(*arrays, **options_of(row))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("move_mean", "c8"), ("move_count", "M8[s]"), ("bfill", "m8[s]"), ("interpolate", "c16")],
)
def test_complex_numbers_and_times(name, dtype):
    TABLE[name].check(sample((23,), dtype, gaps=0.3), **options_of(TABLE[name]))


def test_integers_that_float64_would_round():
    x = 2**62 + np.array([3, 1, 2, 0])
    assert nbo.move_argmax(x, 3)[2:].tolist() == [2, 1]
    assert nbo.move_rank(x, 3)[2:].tolist() == [0, -1]
    assert nbo.move_corr(x, x - 2**62, 3)[2:].tolist() == [1, 1]
    stamps = (2**62 + np.array([0, 0, 4])).astype("M8[ns]")
    stamps[1] = "NaT"
    assert nbo.interpolate(stamps)[1].view("i8") == 2**62 + 2
    assert nbo.interpolate([0, nan, 3], x=2**62 + np.array([0, 1, 3]))[1] == 1


@pytest.mark.parametrize("window", [4, 5])
def test_against_pandas(window):
    x, y = hostile((2, 60), wild=0)
    rolling = pd.Series(x).rolling(window, min_periods=2, center=True)
    assert_allclose(nbo.move_mean(x, window, 2, center=True), rolling.mean())
    want = rolling.cov(pd.Series(y))
    assert_allclose(nbo.move_cov(x, y, window, 2, center=True), want, atol=1e-8)
    want = rolling.quantile(0.3, "lower")
    assert_array_equal(nbo.move_quantile(x, window, 0.3, 2, method="lower", center=True), want)
    for name in ("sum", "mean", "var"):
        want = getattr(pd.Series(x).ewm(alpha=1 / window), name)()
        assert_allclose(TABLE[f"move_exp_nan{name}"].function(x, alpha=1 / window), want, atol=1e-9)
    assert_allclose(nbo.move_skew(x, window, 2, center=True), rolling.skew(), atol=1e-4)
    assert_allclose(nbo.move_kurt(x, window, 2, center=True), rolling.kurt(), atol=1e-2)
    for name in ("mean", "var"):
        want = getattr(pd.Series(x).ewm(alpha=1 / window, adjust=False, min_periods=3), name)()
        got = TABLE[f"move_exp_nan{name}"].function(x, alpha=1 / window, adjust=False, min_count=3)
        assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize("name", ["move_skew", "move_kurt"])
@pytest.mark.parametrize("window", [6, 200])
def test_higher_moments_at_any_scale_and_offset(name, window):
    function, x = TABLE[name].function, np.random.default_rng(0).poisson(3, 300)
    want = function(x.astype("f8"), window, 1)
    for same in (x * 2.0**1000, x * 2.0**-1000, x + 1e15, x + 2**62):
        assert_allclose(function(same, window, 1), want, atol=1e-13)
    assert np.isnan(function(np.full(300, 0.7), window)).all()


@pytest.mark.parametrize("function", [nbo.move_exp_nanmean, nbo.move_exp_nanstd])
def test_an_unadjusted_window_forgets_an_outlier_and_keeps_flat_data(function):
    x = np.array([1e300, *[nan] * 9000, *[10.01] * 50])
    assert (
        function(x, alpha=0.1, adjust=False)[-49:] == 10.01 * (function is nbo.move_exp_nanmean)
    ).all()
    assert np.isnan(function([nan, nan], alpha=0.1, adjust=False)).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("move_var", {"window": 4, "min_count": 1, "ddof": 2}),
        ("move_count", {"window": 99}),
        ("move_rank", {"window": 99, "min_count": 1, "center": True}),
        ("ffill", {"limit": 0}),
        ("bfill", {"limit": 1}),
        ("push", {"n": 2}),
        ("interpolate", {"max_gap": 2}),
        ("interpolate", {"x": -(np.arange(30.0) ** 2), "max_gap": 70}),
        ("move_exp_nanmean", {"min_weight": 0.55}),
        ("move_exp_nansum", {"alpha": 1}),
        ("move_exp_nansum", {"min_count": 3}),
        ("move_exp_nanmean", {"adjust": False}),
        ("move_exp_nanmean", {"adjust": False, "alpha": 1}),
        ("move_exp_nanstd", {"adjust": False, "min_count": 4, "alpha": 0.9}),
        ("move_exp_nanvar", {"alpha": 1}),
    ],
)
def test_options(name, options):
    TABLE[name].check(sample((30, 2), "f8", gaps=0.4), axis=0, **options)


def test_a_window_of_any_length_takes_no_more_memory():
    assert nbo.move_sum(X, 10**15, 1).tolist() == [1, 3, 6]
    assert nbo.move_median(X, 10**15, 1, center=True).tolist() == [2, 2, 2]
    assert nbo.move_argmin(X, 10**15 + 1, 1, center=True)[0] == 10**15 // 2


def test_times_as_the_coordinate():
    x = [0, nan, 4, 5]
    assert nbo.interpolate(x, x=DAYS, max_gap=np.timedelta64(96, "h"))[1] == 1
    assert np.isnan(nbo.interpolate(x, x=DAYS, max_gap=pd.Timedelta(hours=95))[1])
    assert nbo.interpolate(x, x=pd.DatetimeIndex(DAYS))[1] == 1


def test_coordinates_further_apart_than_int64_counts():
    x, centuries = [0, nan, 5], np.array(["1700", "2000", "2200"], "M8[ns]")
    got = nbo.interpolate(x, x=centuries, max_gap=np.timedelta64(365_000, "D"))
    assert_allclose(got[1], 3, rtol=1e-5)
    assert nbo.interpolate(x, x=np.uint64([0, 3 << 62, 2**64 - 1]))[1] == 3.75
    ticks = np.array([0, 1, 5], "m8[ns]")
    assert nbo.interpolate(x, x=ticks, max_gap=pd.Timedelta(5, "ns"))[1] == 1


def test_two_arrays_broadcast():
    a, b = hostile((30, 1), wild=0), hostile((4,), wild=0) * hostile((30, 4), seed=1, wild=0)
    TABLE["move_cov"].check(a, b, window=6, min_count=2, axis=0)
    TABLE["move_corr"].check(b.T, a[:, 0], window=6, min_count=2)


@pytest.mark.parametrize("row", TABLE.values(), ids=str)
def test_graphs_and_empty_arrays(row):
    x, options = hostile((9, 2), wild=0), options_of(row) | {"axis": 0}
    symbol = graph.placeholder("x", (None, 2), "f8")
    result = row.function(*[symbol] * row.arrays, **options)
    assert (result.shape, result.dtype) == ((None, 2), "f8")
    assert_array_equal(graph.run(result, {"x": x}), row.function(*[x] * row.arrays, **options))
    for shape in [(0, 2), (9, 0)]:
        assert row.function(*[np.zeros(shape)] * row.arrays, **options).shape == shape


def test_a_fill_without_gaps_is_still_a_copy():
    x = np.arange(3)
    assert not np.shares_memory(nbo.ffill(x), x)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nbo.move_sum(X, 0), ValueError, "window must be at least 1"),
        (lambda: nbo.move_sum(X, 4), ValueError, r"window \(4\) is longer than the axis \(3\)"),
        (lambda: nbo.move_sum(X, 2.0), TypeError, "window must be an integer"),
        (lambda: nbo.move_sum(X, 2, 0), ValueError, "min_count must be from 1"),
        (lambda: nbo.move_sum(X, 2, 3), ValueError, "min_count must be from 1"),
        (lambda: nbo.move_sum(X, 2, axis=None), TypeError, "axis must be an integer"),
        (lambda: nbo.move_sum(X, 2, axis=1), ValueError, "out of bounds"),
        (lambda: nbo.move_sum(1.0, 1), ValueError, "at least one axis"),
        (lambda: nbo.move_sum(["a"], 1), TypeError, "dtype <U1"),
        (lambda: nbo.move_sum(np.eye(2).view(np.matrix), 1), TypeError, "matrix"),
        (lambda: nbo.move_max(X + 1j, 1), TypeError, "complex128"),
        (lambda: nbo.move_var(X, 2, ddof=0.5), TypeError, "ddof must be an integer"),
        (lambda: nbo.move_cov(X, X[:2], 2), ValueError, "broadcast"),
        (lambda: nbo.move_quantile(X, 2, 1.5), ValueError, "q must be in the range"),
        (lambda: nbo.move_quantile(X, 2, [0.5]), TypeError, "q must be one real number"),
        (lambda: nbo.move_quantile(X, 2, 0.5, method="best"), ValueError, "not a valid method"),
        (lambda: nbo.move_exp_nansum(X, alpha=0), ValueError, "alpha must be above 0"),
        (lambda: nbo.move_exp_nansum(X, alpha=nan), ValueError, "alpha must be above 0"),
        (lambda: nbo.move_exp_nansum(X, alpha=1, min_weight=-1), ValueError, "min_weight"),
        (lambda: nbo.move_exp_nansum(X, alpha=1, min_count=-1), ValueError, "min_count"),
        (lambda: nbo.move_exp_nanvar(X, alpha=1, min_weight=1, adjust=False), ValueError, "add up"),
        (lambda: nbo.push(X, -1), ValueError, "n must not be negative"),
        (lambda: nbo.ffill(X, limit=1.0), TypeError, "limit must be an integer"),
        (lambda: nbo.interpolate(X, x=[1, 2]), ValueError, r"x of shape \(2,\)"),
        (lambda: nbo.interpolate(X, x=[1, 3, 2]), ValueError, "rise or fall"),
        (lambda: nbo.interpolate(X, x=[1, 2, np.inf]), ValueError, "finite"),
        (lambda: nbo.interpolate(X, max_gap=-1), ValueError, "max_gap must not be negative"),
        (lambda: nbo.interpolate(X, x=DAYS[:3], max_gap=2), TypeError, "must be a timedelta"),
        (lambda: nbo.interpolate(X, max_gap=DAYS[1] - DAYS[0]), TypeError, "one real number"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("row", RUNNING[:6], ids=str)
def test_scans_by_label(row):
    x, labels = sample((40, 2), "f8", gaps=0.4), np.arange(40) ** 2 % 5
    own = {"ffill": {"limit": 1}, "interpolate": {"x": np.arange(40) ** 2}}.get(row.name, {})
    got = nbo.scan_by(x, labels, row.name, axis=0, **row.options | own)
    for members in [labels == label for label in set(labels)]:
        options = row.options | ({"x": own["x"][members]} if "x" in own else own)
        assert_array_equal(got[members], row.function(x[members], axis=0, **options))
