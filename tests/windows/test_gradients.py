"""The gradients of windows and fills."""

import functools

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose

import numbaops as nbo
from numbaops import graph
from tests.order.test_gradients import gradient

pytestmark = pytest.mark.draft_kernels

X, OTHER, UPSTREAM = np.random.default_rng(0).standard_normal((3, 14, 2))
X[[0, 3, 4, 5, 9], 0] = X[[6, 13], 1] = OTHER[8] = nan
WINDOW = {"window": 4, "min_count": 2, "center": True}
CASES = {
    **{f"move_{name}": WINDOW for name in ("sum", "mean", "std", "min", "max", "cov")},
    "move_var": WINDOW | {"ddof": 2},
    "move_corr": {"window": 5, "min_count": 3},
    "move_skew": {"window": 5, "min_count": 2},
    "move_kurt": {"window": 7, "min_count": 2, "center": True},
    "ffill": {"limit": 2},
    "bfill": {},
    "interpolate": {"max_gap": 3},
    **{f"move_exp_nan{name}": {"alpha": 0.3} for name in ("sum", "var", "std")},
    "move_exp_nanmean": {"alpha": 0.3, "min_weight": 0.35},
}


def check(function, place=nbo.to_host):
    """`function(place, x)` against central differences."""
    steps = np.eye(X.size).reshape(-1, *X.shape) * 1e-6
    plain = functools.partial(function, nbo.to_host)
    want = [np.nansum((plain(X + step) - plain(X - step)) * UPSTREAM) / 2e-6 for step in steps]
    got = gradient(functools.partial(function, place), X, UPSTREAM, place)
    assert_allclose(got.ravel(), want, rtol=1e-6, atol=1e-7)
    return got


@pytest.mark.parametrize("name", CASES)
def test_against_differences(name, place):
    def function(place, x):
        arrays = {"move_cov": (x, place(OTHER)), "move_corr": (place(OTHER), x)}.get(name, (x,))
        return getattr(nbo, name)(*arrays, axis=0, **CASES[name])

    got = check(function, place)
    if place is nbo.to_host:
        x = graph.placeholder("x", (None, 2), "f8")
        slope = graph.gradients(function(place, x), x, UPSTREAM)
        assert_allclose(graph.run(slope, {"x": X}), got)


@pytest.mark.parametrize("name", ["move_mean", "move_skew", "move_max", "move_cov"])
@pytest.mark.parametrize(
    "options",
    [
        {"window": 4, "axis": 0, "mode": "reflect"},
        {"window": (3, 2), "axis": (0, 1), "center": True},
        {"window": (2, 5), "axis": (0, 1), "mode": ("nearest", "wrap")},
        {"window": 5, "axis": 0, "x": np.arange(14) ** 2 // 9},
        {"window": 0.4, "axis": 0, "x": np.arange(14) * 0.1, "center": True},
    ],
)
def test_modes_several_axes_and_times(name, options, place):
    def function(place, x):
        arrays = (place(OTHER), x) if name == "move_cov" else (x,)
        own = {"x": place(options["x"])} if "x" in options else {}
        return getattr(nbo, name)(*arrays, min_count=2, **options | own)

    check(function, place)


@pytest.mark.parametrize(
    ("name", "options"), [("ffill", {}), ("interpolate", {"x": np.arange(14) ** 2})]
)
def test_by_label(name, options):
    check(lambda _, x: nbo.scan_by(x, np.arange(14) % 3, name, 0, **options))


@pytest.mark.parametrize("function", [nbo.move_exp_nanmean, nbo.move_exp_nanstd])
def test_unadjusted_exponential_windows(function, place):
    check(lambda _, x: function(x, alpha=0.3, axis=0, adjust=False, min_count=3), place)


def test_a_kurtosis_far_from_zero_and_beside_an_outlier():
    x, upstream = np.array([0.0, 3, 1, 7, 2, 9, 4]), np.ones(8)
    want = gradient(lambda x: nbo.move_kurt(x, 5), x, upstream[:7])
    upstream[7] = 1e-20
    got = gradient(lambda x: nbo.move_kurt(x, 5), np.append(x + 1e9, 1e30), upstream)
    assert_allclose(got[:7], want, rtol=1e-5)


def test_ties_share_and_silent_windows_give_nothing():
    got = gradient(
        lambda x: nbo.move_max(x, 3), np.float32([5, 1, 5, 5, 2]), np.float32([9, 9, 2, 4, 8])
    )
    assert (got.tolist(), got.dtype) == ([1, 0, 7, 6, 0], "f4")
    got = gradient(lambda x: nbo.move_std(x, 2), [inf, 1, 3, 3], [nan, 0, 2, 1])
    assert got.tolist() == [0, -1, 1, 0]


@pytest.mark.parametrize("gap", [60, 2000])
def test_a_variance_across_a_long_gap(gap):
    x = [5] + [nan] * gap + [9]
    got = gradient(lambda x: nbo.move_exp_nanvar(x, alpha=0.5)[-1], x, 1.0)
    assert_allclose(got[[0, -1]], [-4, 4])


def test_what_has_no_gradient_says_so():
    with pytest.raises(NotImplementedError, match="move_median has no gradient"):
        gradient(lambda x: nbo.move_median(x, 1), [1.0], [1.0])
    with pytest.raises(NotImplementedError, match="no gradient in x"):
        gradient(lambda x: nbo.interpolate([1.0], x=x), [1.0], [1.0])
