"""`nancorrmatrix` and `nancovmatrix`. Their oracle is the statistic of each pair on its own."""

import pickle

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops._cpu import pair_matrix
from numbaops.autograd import gradcheck
from tests.conftest import drafts
from tests.support.op_table import LAYOUTS, sample
from tests.support.strategies import given, st

pytestmark = pytest.mark.draft_kernels

X = sample((2, 4, 20), "f8", gaps=0.2)


@pytest.fixture(scope="module")
def products():
    """Small tables take the method of large ones, and are cut into slabs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_matrix, "_FEWEST_PRODUCTS", 0)
        patch.setattr(pair_matrix, "_SLAB", 200)
        yield


def check(x, rtol=1e-12, **options):
    first, second = x[..., :, None, :], x[..., None, :, :]
    corr = nbo.nancorrmatrix(x, min_count=options.get("min_count", 0))
    assert_array_equal(corr, corr.swapaxes(-1, -2))
    assert not (abs(corr) > 1).any()
    assert set(np.nan_to_num(corr.diagonal(0, -1, -2), nan=1).flat) == {1}
    want = nbo.nancorr(first, second, -1, min_count=options.get("min_count", 0))
    assert_allclose(corr, want, 0, rtol, strict=True)
    want = nbo.nancov(first, second, -1, **options)
    assert_allclose(nbo.nancovmatrix(x, **options), want, rtol * 1e3, strict=True)


def test_each_pair_has_its_own_places():
    assert nbo.nancorrmatrix([[0, 2, nan, 6, 20], [0, 4, 9, 12, nan]])[0, 1] == 1
    check(X, ddof=0, min_count=13)


@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 0.6, 0.97]), st.sampled_from([0, 1, 30]))
def test_products_agree_with_the_pairs_on_awkward_rows(products, seed, gaps, min_count):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((19, 333))
    x[:3] += [[1e12], [-1e6], [0.1]]
    x[3:6] *= [[1e140], [1e-140], [0]]
    x[6], x[7], x[8] = 0.7, nan, np.arange(333) ** 3
    x[9:12, rng.integers(333)] = 1e9, inf, -1e15
    x[12, 30:] = x[13, :300] = nan
    x[rng.random(x.shape) < gaps] = nan
    check(x[rng.permutation(19)], ddof=seed % 2, min_count=min_count)


@pytest.mark.parametrize(
    ("dtype", "layout"), [("f4", "fortran"), ("i8", "reversed"), ("M8[s]", "c")]
)
def test_other_dtypes_and_layouts(products, dtype, layout):
    x = sample((2, 13, 40), dtype, gaps=0.1)
    check(LAYOUTS[layout](x // 2**50 + 2**62 if dtype == "i8" else x), 1e-7)


def test_compiled_products_are_pandas_and_have_the_same_bits_on_any_threads(threads):
    x, results = sample((50, 500), "f8", gaps=0.2) + 100, []
    with drafts(False):
        for count in (1, 3):
            threads(count)
            results.append(nbo.nancorrmatrix(x))
    assert_array_equal(*results)
    assert_array_equal(nbo.nancorrmatrix(x), results[0])
    assert_allclose(results[0], pytest.importorskip("pandas").DataFrame(x.T).corr(), 0, 1e-12)


def test_many_rows_are_taken_in_bands(products, monkeypatch):
    sizes, real = [], pair_matrix._matrix
    monkeypatch.setattr(pair_matrix, "_MOST_ROWS", 14)
    monkeypatch.setattr(pair_matrix, "_matrix", lambda *x: sizes.append(len(x[1])) or real(*x))
    check(sample((19, 333), "f8", gaps=0.2))
    assert max(sizes) <= 14


def test_ordinary_pairs_need_no_second_pass(products, monkeypatch):
    calls, real = [], pair_matrix.results
    monkeypatch.setattr(pair_matrix, "results", lambda *x: calls.append(x) or real(*x))
    nbo.nancovmatrix(sample((19, 333), "f8", gaps=0.3) + 1e9)
    assert len(calls) == 1


def test_on_each_back_end(place):
    want = nbo.nancov(X[..., None, :], X[:, None], -1)
    assert_allclose(nbo.to_host(nbo.nancovmatrix(place(X))), want, 1e-13)


@pytest.mark.parametrize("chunks", [(1, 4, 20), (2, 3, 12)])
def test_dask(chunks):
    da = pytest.importorskip("dask.array")
    lazy = pickle.loads(pickle.dumps(nbo.nancorrmatrix(da.from_array(X, chunks), min_count=13)))
    assert_allclose(lazy.compute(), nbo.nancorrmatrix(X, min_count=13), 1e-13, strict=True)


def test_graph():
    x = graph.placeholder("x", (2, None, 20), float)
    result = nbo.nancovmatrix(x)
    assert result.shape == (2, None, None)
    assert_array_equal(graph.run(result, {x: X}), nbo.nancovmatrix(X))


@pytest.mark.parametrize("function", [nbo.nancovmatrix, nbo.nancorrmatrix])
def test_gradients(function):
    assert gradcheck(function, X[:, :3, :10])


def test_empty_tables_and_bad_input():
    assert nbo.nancovmatrix(np.empty((0, 5))).shape == (0, 0)
    assert np.isnan(nbo.nancovmatrix(np.empty((2, 0)))).all()
    with pytest.raises(ValueError, match="a row for each variable"):
        nbo.nancorrmatrix([1, 2, 3])
    with pytest.raises(TypeError, match="not complex"):
        nbo.nancorrmatrix(X * 1j)


def test_masked_values_are_gaps():
    hidden = np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X))
    assert_array_equal(nbo.nancovmatrix(hidden), nbo.nancovmatrix(X))
