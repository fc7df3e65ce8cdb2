"""Which axes `weights` lie along."""

from functools import partial

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd, graph
from tests.support.op_table import sample

pytestmark = pytest.mark.draft_kernels

SQUARE, CUBE = np.array([[1.0, 2], [3, 4]]), sample((3, 4, 5), "f8")


def weights_for(axis):
    return abs(sample(tuple(np.take(CUBE.shape, np.atleast_1d(axis))), "f8")) + 1


@pytest.mark.parametrize("axis", [0, 1, -1, (1,), (0, 1), (2, 0), (2, 1)], ids=str)
def test_weights_lie_along_the_axes_as_in_average(axis, place):
    weights = weights_for(axis)
    got = nbo.nanmean(place(CUBE), axis, weights=place(weights))
    np.testing.assert_allclose(nbo.to_host(got), np.average(CUBE, axis, weights))


def test_equal_lengths_change_nothing():
    square = np.arange(9.0).reshape(3, 3)
    np.testing.assert_allclose(nbo.nanmean(square, 0, weights=[3, 1, 1]), [1.8, 2.8, 3.8])
    cube, line, plane = sample((3, 3, 3), "f8"), np.array([3.0, 1, 7]), square + 1
    np.testing.assert_allclose(
        nbo.nanmean(cube, (0, 1), weights=plane), np.average(cube, (0, 1), plane)
    )
    for function in (nbo.nansum, nbo.nanvar, nbo.nanstd, partial(nbo.nancov, b=cube**2)):
        want = function(cube, axis=1, weights=line[:, None])
        np.testing.assert_array_equal(function(cube, axis=1, weights=line), want)


@pytest.mark.parametrize("last", [3, 4])
@pytest.mark.parametrize(
    "function",
    [
        *(nbo.nancov, nbo.nancorr, nbo.nanlinregress),
        *(partial(nbo.move_cov, window=2), partial(nbo.move_corr, window=2)),
        lambda a, b, axis: nbo.reduce_by(a, [0, 0, 0], "nancov", axis, b=b).values,
    ],
)
def test_a_second_array_of_one_dimension_lies_along_the_axis(function, last):
    cube, years = sample((3, 2, last), "f8"), np.array([2000.0, 2001, 2005])
    column = years[:, None, None]
    for _ in range(2):
        np.testing.assert_array_equal(function(years, cube, axis=0), function(column, cube, axis=0))
        np.testing.assert_array_equal(function(cube, years, axis=0), function(cube, column, axis=0))
    with pytest.raises(ValueError, match=r"give it the shape \(1, 1, 3\)"):
        function(cube, years, axis=1)


def test_other_shapes_broadcast():
    assert nbo.nanmean(SQUARE, axis=0, weights=[[3, 1]]).tolist() == [2, 3]
    assert nbo.nanmean(SQUARE, axis=0, weights=[[3], [1]]).tolist() == [1.5, 2.5]
    assert nbo.nanmean(SQUARE, axis=1, weights=[3, 1]).tolist() == [1.25, 3.25]
    assert nbo.nanmean(SQUARE, axis=0, weights=[2, 2]).tolist() == [2, 3]
    cube, rows = sample((3, 3, 3), "f8"), np.array([[3.0], [1], [7]])
    want = nbo.nansum(cube, (0, 1), weights=rows[None])
    np.testing.assert_array_equal(nbo.nansum(cube, (0, 1), weights=rows), want)
    assert nbo.nanmean(SQUARE, weights=[3, 1]) == 2.25


def test_weights_that_do_not_fit_the_axis():
    with pytest.raises(ValueError, match=r"weights .*\(5,\).*\(1, 1, 5\)"):
        nbo.nanmean(CUBE, axis=0, weights=np.ones(5))


@pytest.mark.parametrize("axis", [0, (2, 0)], ids=str)
def test_gradients_graphs_and_chunks(axis):
    weights = weights_for(axis)
    want = np.average(CUBE, axis, weights)
    assert autograd.gradcheck(lambda a, w: nbo.nanmean(a, axis, weights=w), CUBE, weights)
    symbol = graph.placeholder("w", weights.shape, "f8")
    got = graph.run(nbo.nanmean(CUBE, axis, weights=symbol), {"w": weights})
    np.testing.assert_allclose(got, want)
    da = pytest.importorskip("dask.array")
    lazy = nbo.nanmean(da.from_array(CUBE, 2), axis, weights=da.from_array(weights, 3))
    np.testing.assert_allclose(lazy.compute(), want)
