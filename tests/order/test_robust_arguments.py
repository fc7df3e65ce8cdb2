"""The robust statistics' arguments, and how they run in graphs, on dask and backwards."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops.autograd import grad, gradcheck
from tests.support.op_table import BF16, LAYOUTS
from tests.support.robust_table import CLIP, MAD, READMITTED, READMITTING, ROWS, STATS, observed

pytestmark = [pytest.mark.draft_kernels, pytest.mark.filterwarnings("ignore:All-NaN")]


def listed(result):
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.parametrize("dtype", ["?", "u8", BF16], ids=str)
def test_dtypes(dtype):
    for row in ROWS[:2]:
        row.check(observed((2, 40), dtype), 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_axes(layout):
    x = LAYOUTS[layout](observed((3, 9, 11)))
    for axis in (None, 1, -1, (2, 0)):
        STATS.check(x, axis, sigma=1.9)
    CLIP.check(x, (2, 0), sigma=1.9)


def test_lists_scalars_and_series():
    pd = pytest.importorskip("pandas")
    assert type(nbo.nanmad(np.float32(3))) is np.float32
    assert nbo.nanmad([[1, 2, 4]], (0, 1), keepdims=True).tolist() == [[1]]
    assert nbo.nanmad([1, 2, 4], ()).tolist() == [0, 0, 0]
    assert nbo.sigma_clipped_stats(pd.Series([1, nan, 3])) == (2, 2, 1)
    assert nbo.sigma_clip(5) == 5


def test_empty_arrays():
    x = np.empty((0, 3), "f4")
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert_array_equal(nbo.sigma_clipped_stats(x, 0), np.full((3, 3), nan, "f4"), strict=True)
    assert nbo.nanmad(x, 1).shape == (0,)
    assert nbo.sigma_clip(x, 0).shape == (0, 3)
    assert grad(nbo.nanmad)(x).shape == (0, 3)


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (nbo.nanmad, {"a": [1j]}, TypeError, "real numbers, not complex128"),
        (nbo.nanmad, {"a": ["a"]}, TypeError, "dtype <U1"),
        (nbo.nanmad, {"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        (nbo.nanmad, {"axis": (0, 0)}, ValueError, "repeated"),
        (nbo.nanmad, {"scale": "normal"}, TypeError, "scale must be a real number"),
        (nbo.nanmad, {"min_count": -1}, ValueError, "min_count must not be negative"),
        (nbo.sigma_clip, {"sigma": nan}, ValueError, "sigma must be positive"),
        (nbo.sigma_clip, {"sigma_lower": 0}, ValueError, "sigma_lower must be positive"),
        (nbo.sigma_clip, {"sigma_upper": [1]}, TypeError, "sigma_upper must be a real"),
        (nbo.sigma_clip, {"maxiters": 0}, ValueError, "maxiters must be positive"),
        (nbo.sigma_clip, {"maxiters": 1.5}, TypeError, "maxiters must be an integer"),
        (nbo.sigma_clipped_stats, {"cenfunc": np.mean}, ValueError, "'median' or 'mean'"),
        (nbo.sigma_clipped_stats, {"stdfunc": "mad"}, ValueError, "'std' or 'mad_std'"),
    ],
)
def test_errors_name_their_cause(function, options, error, message):
    with pytest.raises(error, match=message):
        function(**{"a": np.ones(3)} | options)


@pytest.mark.parametrize("row", ROWS, ids=str)
@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_graphs_and_dask_arrays(row, axis):
    da = pytest.importorskip("dask.array")
    x = observed((4, 30, 3))
    want = listed(row.function(x, axis))
    symbols = listed(row.function(graph.placeholder("x", (None, 30, 3), float), axis))
    lazy = listed(row.function(da.from_array(x, (3, 7, 2)), axis))
    for symbol, array, value in zip(symbols, lazy, want, strict=True):
        assert (array.shape, array.dtype, symbol.dtype) == (value.shape, value.dtype, value.dtype)
        assert all(n in (m, None) for n, m in zip(symbol.shape, value.shape, strict=True))
        assert_array_equal(graph.run(symbol, {"x": x}), value, strict=True)
        assert_array_equal(array.compute(), value, strict=True)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_dask_arrays_of_unknown_length(row):
    da = pytest.importorskip("dask.array")
    x = observed(60)
    lazy = da.from_array(x, 25)
    assert_array_equal(da.compute(row.function(lazy[lazy > 57]))[0], row.function(x[x > 57]))


def untied():
    x = np.random.default_rng(0).normal(size=(2, 14))
    x[0, 3], x[1, 5], x[1, 0] = 40, nan, -30
    return x


@pytest.mark.parametrize("axis", [1, None])
def test_gradients_match_finite_differences(axis):
    def all_three(x):
        mean, median, std = nbo.sigma_clipped_stats(x, axis)
        return mean + 2 * median + 3 * std

    assert gradcheck(lambda x: nbo.nanmad(x, axis, scale=2.0), untied())
    assert gradcheck(lambda x: nbo.sigma_clip(x, axis), untied())
    assert gradcheck(all_three, untied())


def test_what_is_not_kept_gets_no_gradient(place):
    def slope(function, x):
        return nbo.to_host(grad(function)(place(np.array(x))))

    mean = slope(lambda x: nbo.sigma_clipped_stats(x, **READMITTING).mean, READMITTED)
    assert_allclose(mean, [0] + [1 / 6] * 6)
    assert slope(nbo.nanmad, [1, 2, nan, 4, 7, 99]).tolist() == [-0.5, 0, 0, 0, 0.5, 0]
    assert not slope(lambda x: nbo.nanmad(x, min_count=3), [1, 2, nan]).any()


def test_a_graph_has_the_gradient_of_each_result():
    x, symbol = untied(), graph.placeholder("x", (2, None), float)
    for name in ("mean", "median", "std"):
        slope = graph.gradients(getattr(STATS.function(symbol), name), symbol)
        want = grad(getattr(nbo, f"nan{name}"))(CLIP.function(x))
        assert_array_equal(graph.run(slope, {"x": x}), want)
    slope = graph.gradients(MAD.function(symbol), symbol)
    assert_array_equal(graph.run(slope, {"x": x}), grad(MAD.function)(x))
