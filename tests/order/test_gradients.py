"""The gradients of order statistics, on both back ends and in graphs."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops.autograd import Tensor, grad
from tests.support.op_table import BF16
from tests.support.order_table import TABLE

pytestmark = pytest.mark.draft_kernels

# Far enough apart for differences to be exact, up to rounding.
DISTINCT = np.random.default_rng(0).permutation(24).reshape(2, 3, 4).astype(float)


def gradient(function, x, upstream, place=nbo.to_host):
    leaf = Tensor(place(np.asarray(x)), requires_grad=True)
    function(leaf).backward(place(np.asarray(upstream)))
    return nbo.to_host(leaf.grad)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("median", {}),
        ("nanmedian", {"axis": (0, 2), "keepdims": True}),
        ("quantile", {"axis": 1, "method": "hazen"}),
        ("nanquantile", {"axis": 2}),
        ("percentile", {"axis": 0}),
        ("nanpercentile", {"axis": ()}),
        ("sort", {"axis": 1}),
        ("sort", {"axis": None, "descending": True}),
    ],
)
def test_against_differences(name, options, place):
    def function(x):
        return TABLE[name](x, **options)

    result = function(DISTINCT)
    upstream = np.random.default_rng(1).standard_normal(result.shape)
    steps = np.eye(DISTINCT.size).reshape(-1, *DISTINCT.shape) / 4
    want = [4 * np.sum((function(DISTINCT + step) - result) * upstream) for step in steps]
    got = gradient(function, DISTINCT, upstream, place)
    assert_allclose(got.ravel(), want, atol=1e-12)

    x = graph.placeholder("x", (None, 3, 4), "f8")
    slope = graph.gradients(function(x), x, graph.placeholder("up", result.shape, "f8"))
    feed = {"x": place(DISTINCT), "up": place(upstream)}
    assert_array_equal(nbo.to_host(graph.run(slope, feed)), got)


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_ties_share_a_quantiles_gradient_and_gaps_get_none(place):
    x = [[3, 1, nan, 3, 1, 1, 8], [5, 5, 5, 5, nan, nan, nan], [nan] * 7]
    got = gradient(lambda a: nbo.nanmedian(a, axis=1), x, [12.0, 4, inf], place)
    assert got.tolist() == [[3, 2, 0, 3, 2, 2, 0], [1, 1, 1, 1, 0, 0, 0], [0] * 7]
    assert gradient(nbo.median, [1, nan, 2], 1.0, place).tolist() == [0, 0, 0]
    assert gradient(nbo.median, [1, 2, inf], inf, place).tolist() == [0, inf, 0]


def test_a_weighted_quantile_is_constant_in_its_weights(place):
    def function(x, weights):
        return nbo.quantile(x, 0.5, weights=weights, method="inverted_cdf")

    slopes = grad(function, argnums=(0, 1))(place([1.0, 2, 3]), place([1.0, 1, 5]))
    assert [nbo.to_host(x).tolist() for x in slopes] == [[0, 0, 1], [0, 0, 0]]


def test_ties_share_a_sorts_gradient_and_gaps_get_none(place):
    x, upstream = [3, nan, 0.0, 3, -0.0, 2, 3], [1, 3, inf, 10, 20, 60, nan]
    assert gradient(nbo.sort, x, upstream, place).tolist() == [30, 0, 2, 30, 2, inf, 30]


def test_a_run_of_ties_outlasts_the_segments_of_a_scan():
    x, upstream = np.arange(140_000.0) % 3, np.arange(140_000.0)
    means = [upstream[np.sort(x) == value].mean() for value in range(3)]
    assert_array_equal(gradient(nbo.sort, x, upstream), np.take(means, x.astype(int)))


def test_a_partition_passes_its_gradient_to_the_largest(place):
    x, upstream = [[9.0, 1, 7, 3, 7], [1, 2, 3, 5, 4]], [[0, 0, 0, 2, 2]] * 2
    got = gradient(lambda a: nbo.partition(a, -2), x, upstream, place)
    assert got.tolist() == [[2, 0, 1, 0, 1], [0, 0, 0, 2, 2]]


def test_a_gradient_has_its_arrays_dtype():
    for function, upstream, want in [(nbo.median, 1, [0, 0, 1]), (nbo.sort, [1, 2, 3], [3, 1, 2])]:
        got = gradient(function, np.array([3, 1, 2], BF16), upstream)
        assert (got.dtype, got.tolist()) == (BF16, want)


def test_nothing_to_differentiate(place):
    x = np.ones((0, 3))
    assert gradient(nbo.sort, x, x, place).shape == x.shape
    assert gradient(lambda a: nbo.median(a, 1), x, [], place).shape == x.shape
    assert gradient(lambda a: nbo.quantile(a, []), [1.0, 2], [], place).tolist() == [0, 0]


def test_positions_and_ranks_are_constants():
    x = Tensor(DISTINCT, requires_grad=True)
    for name in ("argsort", "argpartition", "rankdata", "nanrankdata"):
        assert not TABLE[name](x).requires_grad
