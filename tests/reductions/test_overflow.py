"""Only a result can overflow or underflow, and running sums show no seams: on every back end."""

import functools
from fractions import Fraction

import numba
import numpy as np
import pytest
from numpy import inf, nan

import numbaops as nbo
from numbaops import autograd
from numbaops._core.overflow_retry import OverflowSafe
from numbaops._core.reducers.moments import Mean
from numbaops._core.reducers.sums import Sum
from numbaops._core.reducers.variances import Variance
from tests.support.op_table import BF16

F8 = np.dtype("f8")
BIG = 1.5e308
CASES = [
    ("mean", [1.2e308, 1.4e308], {}, 1.3e308),
    ("nanmean", [-BIG, nan, -BIG, -BIG], {"min_count": 2}, -BIG),
    ("mean", [BIG + 1e-200j, BIG + 1e-200j], {}, BIG + 1e-200j),
    ("mean", np.full(40, 2.0**127, BF16), {}, 2.0**127),
    ("sum", [BIG] * 20 + [-BIG] * 19, {}, BIG),
    ("sum", [BIG, BIG], {"initial": -BIG}, BIG),
    ("nansum", [BIG, nan, BIG, -BIG], {"min_count": 1}, BIG),
    ("sum", [-BIG, -BIG] * 20 + [inf], {}, inf),
    ("std", [1e160, -1e160], {}, 1e160),
    ("std", [BIG, -BIG] * 20, {}, BIG),
    ("std", [1e160j, -1e160j], {}, 1e160),
    ("std", [1e-170, -1e-170], {}, 1e-170),
    ("std", [1e-160, -1e-160] * 20, {}, 1e-160),
    ("nanstd", [0, 5e-324 * 6, nan, -5e-324 * 6], {"ddof": 1}, 5e-324 * 6),
    ("std", [BIG] * 3, {}, 0),
    ("var", [1e154, -1e154] * 20, {}, 1e308),
    ("std", [1e160, -1e160], {"mean": 0}, 1e160),
    ("std", [1e-170, -1e-170], {"mean": 0}, 1e-170),
    ("nanmean", [1e200, 3e200], {"weights": [3e200, 1e200]}, 1.5e200),
    ("nanmean", [1e-200, 3e-200], {"weights": [3e-200, 1e-200]}, 1.5e-200),
    ("nanmean", [1e-200, 3e-200], {"weights": [BIG, BIG]}, 2e-200),
    ("nanmean", [0.0, 0.0], {"weights": [1e-200, 1e-200]}, 0),
    ("nanmean", [1e200, -1e200], {"weights": [1e-50, 1e-50]}, 0),
    ("nanmean", [BIG, BIG], {"weights": [1.0, 1.0]}, BIG),
]
IDS = [f"{name}-{k}" for k, (name, *_) in enumerate(CASES)]


def close(got, want):
    got = nbo.to_host(got).astype("c16")
    np.testing.assert_allclose(got.real, np.real(want), rtol=4e-15)
    np.testing.assert_allclose(got.imag, np.imag(want), rtol=4e-15, atol=1e-310)


@pytest.mark.parametrize(("name", "x", "options", "want"), CASES, ids=IDS)
def test_a_result_in_range_is_right(name, x, options, want, place):
    options = {key: place(v) if key == "weights" else v for key, v in options.items()}
    close(getattr(nbo, name)(place(np.asarray(x)), **options), want)


@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize(
    ("fold", "settings", "want"),
    [(Sum(F8, F8), (), 0), (Mean(F8, F8), (0,), 0), (Variance(F8, F8, root=True), (0,), BIG)],
)
def test_the_sign_of_a_fresh_nan_decides_nothing(fold, settings, want, negative, monkeypatch):
    """A GPU's need not be the host's."""
    monkeypatch.setattr("numbaops._core.fold._FRESH_NAN_IS_NEGATIVE", negative)
    fold, x = OverflowSafe(fold), np.array([BIG, BIG, -BIG, -BIG])
    with np.errstate(all="ignore"):
        for cut in range(4):
            blocks = [
                functools.reduce(fold.absorb, part, fold.start()) for part in np.split(x, [cut])
            ]
            close(fold.results(fold.merge(*map(fold.widen, blocks)), *settings)[0], want)


@pytest.mark.parametrize("chunks", [1, 3])
@pytest.mark.parametrize(("name", "x", "options", "want"), CASES, ids=IDS)
def test_in_chunks(name, x, options, want, chunks):
    da = pytest.importorskip("dask.array")
    close(getattr(nbo, name)(da.from_array(np.asarray(x), chunks), **options).compute(), want)


@pytest.mark.parametrize("shape", [(40, 70), (100_000, 4)])
def test_each_slice_has_its_own_scale(shape):
    x = np.random.default_rng(0).standard_normal(shape) + 3
    scales = np.resize(2.0 ** np.array([0, 1020, -900, -1000]), shape[1])
    for function in (nbo.nanmean, nbo.nanstd):
        close(function(x * scales, axis=0), function(x, axis=0) * scales)


def test_in_users_kernels():
    assert numba.njit(lambda a: nbo.std(a))(np.array([1e-170, -1e-170])) == 1e-170
    assert numba.njit(lambda a: nbo.mean(a))(np.full(3, BIG)) == BIG


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600])
def test_gradients(scale, place):
    x, weights = np.array([1.0, 2, 4]), np.array([3.0, 1, 2])
    for function in (nbo.std, lambda a, w=weights * scale: nbo.nanmean(a, weights=place(w))):
        slopes = autograd.grad(function)
        close(slopes(place(x * scale)), nbo.to_host(slopes(place(x))))


def test_a_running_sum_comes_back_into_range(place):
    with np.errstate(over="ignore"):
        close(nbo.cumsum(place(np.array([BIG, BIG, -BIG, -BIG]))), [BIG, inf, BIG, 0])


@pytest.mark.parametrize("chunks", [None, 1, 2])
def test_a_running_sum_warns_only_of_what_shows(chunks):
    def running(values):
        x = np.array(values)
        held = pytest.importorskip("dask.array").from_array(x, chunks) if chunks else x
        return np.asarray(nbo.cumsum(held)).tolist()

    assert running([0, -BIG, BIG, BIG]) == [0, -BIG, 0, BIG]
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert running([BIG, BIG, -BIG]) == [BIG, inf, BIG]


def assert_steady(sums, x):
    """They never fall, and stay put where nothing is added."""
    rises = np.diff(nbo.to_host(sums).astype("f8"), axis=0)
    assert (rises >= 0).all()
    assert not rises[x[1:] == 0].any()


@pytest.mark.parametrize("columns", [(), (3,)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_running_sums_show_no_seam_between_threads(dtype, columns):
    x = np.zeros((140_000, *columns), dtype)
    x[:100] = 0.7
    assert_steady(nbo.cumsum(x, axis=0), x)
    x[::1500] = np.random.default_rng(0).random(x[::1500].shape)
    assert_steady(nbo.nancumsum(x, axis=0), x)


def tie_broken_by_order(size):
    """One by one, float64 drops the crumbs and float32 rounds down. Summed first, they count."""
    x = np.zeros(size, "f4")
    x[:2], x[2:250] = (1, 2.0**-24), 2.0**-54
    return x


def test_a_seam_is_checked_where_the_order_of_additions_matters():
    x = tie_broken_by_order(140_000)
    assert_steady(nbo.cumsum(x), x)


@pytest.mark.parametrize("chunks", [2, 3, 100])
def test_running_sums_show_no_seam_between_chunks(chunks):
    da = pytest.importorskip("dask.array")
    sparse = np.random.default_rng(0).random((300, 5)).round(1) * (np.arange(300) % 2)[:, None]
    for x in (np.array([0.1, 5.8, 0.1, 0.0]), sparse, tie_broken_by_order(400)):
        assert_steady(nbo.cumsum(da.from_array(x, chunks), axis=0).compute(), x)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_running_sums_show_no_seam_within_a_team(dtype, place):
    x = tie_broken_by_order(3000).astype(dtype)
    assert_steady(nbo.cumsum(place(x)), x)
    x[::7] = 0.7
    sums = nbo.cumsum(place(x))
    assert_steady(sums, x)
    assert nbo.to_host(sums)[-1] == x.dtype.type(sum(map(Fraction, x.tolist())))
