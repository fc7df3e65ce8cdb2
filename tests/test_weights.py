"""Which axes `weights` lie along."""

import numpy as np
import pytest

import numbaops as nbo
from numbaops import autograd, graph
from tests.table import sample

SQUARE, CUBE = np.array([[1.0, 2], [3, 4]]), sample((3, 4, 5), "f8")


def weights_for(axis):
    return abs(sample(tuple(np.take(CUBE.shape, np.atleast_1d(axis))), "f8")) + 1


@pytest.mark.parametrize("axis", [0, 1, -1, (1,), (0, 1), (2, 0), (2, 1)], ids=str)
def test_averages_reading_is_taken_if_only_it_fits(axis, place):
    weights = weights_for(axis)
    got = nbo.nanmean(place(CUBE), axis, weights=place(weights))
    np.testing.assert_allclose(nbo.to_host(got), np.average(CUBE, axis, weights))


def test_weights_that_fit_both_readings_broadcast_and_warn():
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"\(1, 2\) for the former, or \(2, 1\)") as caught:
            assert nbo.nanmean(SQUARE, axis=0, weights=[3, 1]).tolist() == [2, 3]
        assert caught[0].filename == __file__


def test_no_warning_without_a_doubt():
    assert nbo.nanmean(SQUARE, axis=0, weights=[[3, 1]]).tolist() == [2, 3]
    assert nbo.nanmean(SQUARE, axis=0, weights=[[3], [1]]).tolist() == [1.5, 2.5]
    assert nbo.nanmean(SQUARE, axis=1, weights=[3, 1]).tolist() == [1.25, 3.25]
    assert nbo.nanmean(SQUARE, axis=0, weights=[2, 2]).tolist() == [2, 3]
    assert nbo.nanmean(SQUARE, weights=[3, 1]) == 2.25


def test_weights_that_fit_neither_reading():
    with pytest.raises(ValueError, match=r"weights .*\(4,\)"):
        nbo.nanmean(CUBE, axis=0, weights=np.ones(4))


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
