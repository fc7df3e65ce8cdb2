"""Statistics of pairs, weights and `min_count`: by label, on dask, in graphs and in gradients."""

import dask.array as da
import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import autograd, graph
from tests.support.exact_fits import check
from tests.support.op_table import sample

pytestmark = pytest.mark.draft_kernels

X, Y = (sample((12, 5), "f8", seed, gaps=0.1) for seed in (1, 2))
WEIGHTS = abs(sample((12, 5), "f8", 3, gaps=0.1)) + 0.1
TIME, LABELS = np.arange(12.0)[:, None], np.arange(12) % 2
# Its rows have 0 to 3 values.
RAGGED = np.array([[nan, nan, nan], [nan, 4, nan], [1, nan, 7], [2, 9, 5]])
COUNTED = [
    ("nanmax", {}),
    ("nanstd", {"ddof": 1}),
    ("nanvar", {"weights": np.ones((4, 3))}),
    ("nancov", {"b": np.ones((4, 3)).cumsum(1), "ddof": 0}),
    ("nanmedian", {}),
    ("nanpercentile", {"q": [30, 60]}),
]


def lazy(array):
    return da.from_array(array, 5)


@pytest.mark.parametrize("hold", [np.asarray, lazy])
def test_lines_by_label(hold):
    options = {"y": hold(Y), "groups": [1, 7, 0], "fill_value": -9}
    fit = nbo.reduce_by(TIME, LABELS, "nanlinregress", 0, **options).values
    want = [nbo.nanlinregress(TIME[k::2], Y[k::2], 0) for k in (1, 0)]
    assert_allclose(np.array(fit)[:, ::2], np.stack(want, 1))
    assert_array_equal(np.array(fit)[:, 1, 0], [-9, -9, -9, -9, 0])
    assert fit.count.dtype == np.intp


def test_chunks_follow_the_lazy_array_and_pass_on_their_doubts():
    y, weights = Y * np.where(TIME > 9, 1e200, 1), np.where(TIME < 5, 0, WEIGHTS)
    fit = nbo.nanlinregress(TIME, da.from_array(y, (5, 3)), 0)
    assert fit.slope.chunks == ((3, 2),)
    check("nanlinregress", TIME, y, 0, weights, place=lazy)


def test_chunks_of_unknown_size_must_match():
    x, y = lazy(TIME[:, 0]), lazy(Y[:, 0])
    assert_allclose(nbo.nancov(x[x > 1], y[x > 1]), nbo.nancov(TIME[2:], Y[2:, :1]))
    with pytest.raises(ValueError, match="don't match"):
        nbo.nancov(x[x > 1], y[x < 10]).compute()


@pytest.mark.parametrize("field", range(4))
def test_gradients_of_a_line(field):
    def fitted(x, y, weights):
        return nbo.nanlinregress(x, y, 0, weights=weights)[field]

    assert autograd.gradcheck(fitted, TIME[:7], Y[:7, :2].copy(), WEIGHTS[:7, :2].copy())


@pytest.mark.parametrize("name", ["nansum", "nanstd"])
def test_gradients_with_weights(name):
    function = getattr(nbo, name)
    assert autograd.gradcheck(lambda a, w: function(a, 0, weights=w, min_count=10), X, WEIGHTS)


def test_gradients_by_label_and_out_of_range():
    def intercepts(y):
        return nbo.reduce_by(TIME, LABELS, "nanlinregress", 0, y=y).values.intercept

    assert autograd.gradcheck(intercepts, Y)
    gradient = autograd.grad(lambda y: nbo.nansum(intercepts(y)))
    assert_allclose(gradient(Y * 1e200), gradient(Y))


def test_a_graph_with_unknown_lengths():
    x, y = graph.placeholder("x", (None, 1), "f8"), graph.placeholder("y", (None, 5), "f8")
    fit = nbo.nanlinregress(x, y, 0)
    assert (fit.stderr.shape, fit.count.dtype) == ((5,), np.intp)
    assert_array_equal(graph.run(list(fit), {x: TIME, y: Y}), nbo.nanlinregress(TIME, Y, 0))
    # Raising every point raises the line as much.
    gradient = graph.run(graph.gradients(fit.intercept, y, 1.0), {x: TIME, y: Y})
    assert_allclose(gradient.sum(0), 1)


@pytest.mark.parametrize(("name", "options"), COUNTED, ids=[name for name, _ in COUNTED])
def test_min_count_blanks_slices_without_a_warning(name, options):
    function = getattr(nbo, name)
    full = {key: x[3:] if np.ndim(x) == 2 else x for key, x in options.items()}
    got = function(RAGGED, axis=1, min_count=3, **options)
    assert np.isnan(got[..., :3]).all()
    assert_allclose(got[..., 3:], function(RAGGED[3:], axis=1, **full))
    assert np.isnan(function(RAGGED, axis=1, min_count=2, **options)).sum(-1).max() == 2


@pytest.mark.parametrize("name", ["nanmax", "nanstd", "nanmedian"])
def test_min_count_silences_gradients(name):
    function = getattr(nbo, name)
    # The gradient that arrives at a NaN isn't zero here.
    x = autograd.Tensor(RAGGED, requires_grad=True)
    function(x, 1, min_count=3).backward(np.ones(4))
    assert_array_equal(x.grad.any(1), [False, False, False, True])


def test_min_count_of_medians_by_label_and_in_chunks():
    rows = np.arange(12) // 3
    for values in (RAGGED.ravel(), RAGGED.reshape(12, 1)):
        got = nbo.reduce_by(values, rows, "nanmedian", 0, min_count=2).values
        assert_array_equal(got.ravel(), [nan, nan, 4, 5])
    got = [nbo.nanmedian(lazy(RAGGED.ravel()), min_count=k) for k in (6, 7)]
    assert_array_equal(da.compute(*got), [4.5, nan])


def test_min_count_of_integers_times_and_nothing():
    assert_array_equal(nbo.nanmin([[3, 1]], 1, min_count=2), np.array([1.0]), strict=True)
    assert np.isnat(nbo.nanmin(np.array([1, "NaT"], "M8[s]"), min_count=2))
    assert np.isnan(nbo.nanquantile([3, 1], 0.5, method="lower", min_count=3))
    for function in (nbo.nanmax, nbo.nanmedian):
        assert_array_equal(function(np.ones((2, 0)), 1, min_count=1), [nan, nan])
