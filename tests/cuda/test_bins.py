"""Searches and histograms on a GPU, or on the simulator."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbaops as nbo
from tests.cuda.support.device_arrays import hold
from tests.support.bin_cases import around, check, check_each_function, check_weights

pytestmark = pytest.mark.cuda

X = np.random.default_rng(0).standard_normal(40)


def test_each_function():
    check_each_function(nbo.to_device)


def test_weights():
    check_weights(nbo.to_device)


@pytest.mark.usefixtures("either_order")
@pytest.mark.parametrize("shared", [0, 8192])
def test_counts_of_several_blocks(shared, tune):
    tune("tally.SHARED_BINS", shared)
    tune("tally.PER_THREAD", 4)
    check("bincount", (np.arange(4200) % 300).astype("i2"), place=nbo.to_device)


@pytest.mark.usefixtures("either_order")
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_values_on_and_beside_even_and_uneven_edges(dtype):
    for edges in (np.linspace(-3, 300, 41), np.array([-np.inf, 0, 0, 1, 2, 3, 250, 1e9])):
        check("histogram", around(edges, dtype), edges, place=nbo.to_device)


def test_edges_that_do_not_fit_in_shared_memory():
    check("histogram", X, 5000, (-1, 1), place=nbo.to_device)


def test_a_histogram_reads_a_view_once_and_sends_its_edges_once(launches):
    x = X.reshape(5, 8).T[::-2]
    check("histogram", x, 256, (-2, 2), place=hold)
    assert launches == ["mapping", "per_number", "tallying", "mapping"]


def test_edges_from_the_sample_or_a_range_on_the_device():
    check("histogram", X.astype("f4"), 5, place=nbo.to_device)
    x = nbo.to_device(X)
    got = nbo.histogram(x, 5, (nbo.min(x), 1.0))
    for ours, theirs in zip(got, np.histogram(X, 5, (X.min(), 1.0)), strict=True):
        assert_array_equal(nbo.to_host(ours), theirs, strict=True)


@pytest.mark.parametrize("side", ["left", "right"])
def test_other_types(side):
    pairs = np.random.default_rng(0).choice([np.nan, 0, 1], (30, 2)).view(complex)[:, 0]
    for x in (pairs, around(np.arange(3), "m8[s]"), around(X[:9], "f2")):
        check("searchsorted", np.sort(x), x, side, place=nbo.to_device)
    large, signed = 2**61 + np.arange(6, dtype="u8"), np.array([-1, 2**61 + 4])
    got = nbo.searchsorted(nbo.to_device(large), nbo.to_device(signed), side)
    assert nbo.to_host(got).tolist() == [0, 4 + (side == "right")]


def test_empty_arrays_and_host_scalars():
    check("histogram", X[:0], 3, place=nbo.to_device)
    check("histogram", X, [0.0], place=nbo.to_device)
    check("bincount", np.zeros(0, int), minlength=2, place=nbo.to_device)
    check("searchsorted", X[:0], X, place=nbo.to_device)
    check("searchsorted", np.sort(X), 0.5, place=nbo.to_device)


def test_errors():
    x, negative = nbo.to_device(X), nbo.to_device([0, -1])
    with pytest.raises(ValueError, match="negative"):
        nbo.bincount(negative)
    with pytest.raises(ValueError, match="out of range"):
        nbo.searchsorted(negative, x, sorter=negative)
    with pytest.raises(ValueError, match="monotonically"):
        nbo.histogram(x, x)
    with pytest.raises(TypeError, match="on the host"):
        nbo.histogram(x, "auto")
