"""Masked arrays: our kernels, with the results of `np.ma`."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops._calls.foreign import masked
from tests.support.op_table import sample

pytestmark = pytest.mark.draft_kernels

NAMES = ["sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax"]
NAMES += [f"nan{name}" for name in NAMES] + ["any", "all", "median"]


def hidden(dtype="f4", shape=(5, 19), seed=0):
    """Its second row is all masked, its third has one value, and wild ones lie under the mask."""
    mask = np.random.default_rng(seed).random(shape) < 0.3
    mask[1:3], mask[2, 4], mask[0] = True, False, False
    data = sample(shape, dtype, seed)
    if data.dtype.kind == "f":
        data[mask] = np.resize([nan, inf, 1e4], mask.sum())
    return np.ma.array(data, mask=mask, fill_value=1)


def assert_same(got, want):
    assert type(got) is type(want)
    if want is np.ma.masked:
        return
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(want))
    assert_allclose(np.ma.filled(got).astype("f8"), np.ma.filled(want).astype("f8"), 2e-5, 1e-6)


def theirs(name, a, **options):
    with warnings.catch_warnings(action="ignore"):
        return (np.ma.median if name == "median" else getattr(np, name))(a, **options)


@pytest.mark.parametrize("turn", range(len(NAMES)), ids=NAMES)
def test_against_numpy(turn):
    name = NAMES[turn]
    for dtype in ("f4", ("f8", "u1", "i2")[turn % 3]):
        a = hidden(dtype)[[0, 2, 3, 4]] if name.startswith("nanarg") else hidden(dtype)
        for options in [{}, {"axis": 1}, {"axis": 0, "keepdims": True}][: 2 + (dtype == "f4")]:
            before = a.data.tobytes(), a.mask.tobytes()
            assert_same(getattr(nbo, name)(a, **options), theirs(name, a, **options))
            assert (a.data.tobytes(), a.mask.tobytes()) == before


@pytest.mark.parametrize("name", ["sum", "mean", "std", "argmax", "median"])
def test_no_mask_and_nothing_but_mask(name):
    data = sample((3, 4), "f4")
    for a in (np.ma.array(data), np.ma.array(data, mask=True)):
        for axis in (None, 1):
            assert_same(getattr(nbo, name)(a, axis), theirs(name, a, axis=axis))


def test_ddof_masks_what_is_too_short():
    assert_same(nbo.std(hidden(), 1, ddof=1), hidden().std(1, ddof=1))


def test_a_masked_value_ties_with_the_worst():
    a = np.ma.array(np.uint8([5, 0]), mask=[True, False])
    assert nbo.argmax(a) == a.argmax() == 0


@pytest.mark.parametrize(("dtype", "greatest"), [("u1", 255), ("f4", nan)])
def test_a_sort_puts_masked_values_after_all_others(dtype, greatest):
    a = np.ma.array([[7, greatest, 3], [2, 1, 0]], dtype, mask=[[1, 0, 0], [0, 1, 1]], fill_value=9)
    got = nbo.sort(a)
    assert got.mask.tolist() == [[False, False, True], [False, True, True]]
    assert_array_equal(got.filled(), np.array([[3, greatest, 9], [2, 9, 9]], dtype), strict=True)
    assert nbo.argsort(a).tolist() == [[2, 1, 0], [0, 1, 2]]
    assert nbo.argsort(a, None).tolist() == [3, 2, 1, 0, 4, 5]
    assert nbo.sort(a, 0).mask.tolist() == [[False] * 3, [True] * 3]


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_position_that_skips_gaps_is_never_that_of_a_masked_value(dtype):
    a = np.ma.array([[5, 0], [1, 2]], dtype, mask=[[1, 0], [1, 1]])
    assert nbo.nanargmax(a[0]) == 1
    assert nbo.nanargmin(a, 1, default=-1).tolist() == [1, -1]
    for function in (nbo.nanargmin, nbo.nanargmax):
        with pytest.raises(ValueError, match="All-NaN slice"):
            function(a, 1)


def test_unmasked_nans():
    a = np.ma.array([[1, nan, 3, 9], [1, 2, 3, 9]], mask=[[0, 0, 0, 1]] * 2)
    for name in ("sum", "max", "nanmean", "median"):
        assert_same(getattr(nbo, name)(a, 1), theirs(name, a, axis=1))
    assert nbo.nanmedian(a, 1).tolist() == [2, 2]
    assert_array_equal(nbo.nanmedian(a, 1, min_count=3), [nan, 2])
    with pytest.raises(nbo.FallbackError, match="results aren't finite"):
        nbo.mean(a, 1)
    with nbo.strict(False):
        assert_same(nbo.std(np.ma.array(a.data), 1), np.ma.array(a.data).std(1))
        assert_same(nbo.mean(a, 1), a.mean(1))
    with pytest.warns(RuntimeWarning, match="overflow"):
        nbo.sum(np.ma.array([1e308, 1e308, nan], mask=[0, 0, 1]))


@pytest.mark.parametrize(("dtype", "method"), [("f4", "linear"), ("i2", "lower")])
def test_quantiles_are_of_the_unmasked_values(dtype, method, monkeypatch):
    monkeypatch.setattr(masked, "_SLAB_SIZE", 40)
    a = hidden(dtype)
    got = nbo.quantile(a, [0.1, 0.5], 1, method=method)
    assert got.mask.tolist() == [[False, True, False, False, False]] * 2
    for row in (0, 2, 3, 4):
        want = nbo.quantile(a[row].compressed(), [0.1, 0.5], method=method)
        assert_array_equal(got[:, row].data, want, strict=True)
    out = np.ma.zeros(5)
    assert nbo.percentile(a, 50, 1, out, method=method) is out
    assert_same(out, got[1].astype("f8"))
    with pytest.raises(ValueError, match="out has shape"):
        nbo.median(a, 1, np.zeros((2, 5)))


def test_weights_and_long_integers():
    a = np.ma.array([1, 2, 3, 2**60 + 1], mask=[0, 1, 0, 0])
    assert nbo.quantile(a, 0.5, weights=[1, 9, 5, 1], method="inverted_cdf") == 3
    with pytest.raises(ValueError, match="would be rounded"):
        nbo.quantile(a, 1, method="lower")


@pytest.mark.parametrize("name", ["std", "median"])
def test_there_is_no_copy_of_the_data_or_the_mask(name, monkeypatch):
    monkeypatch.setattr(masked, "_SLAB_SIZE", 1 << 14)
    a = hidden(shape=(500, 2000))
    getattr(nbo, name)(a, 0)
    tracemalloc.start()
    getattr(nbo, name)(a, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.mask.nbytes / 2
