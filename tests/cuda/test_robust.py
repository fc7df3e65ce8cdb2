"""Both ways in which the robust statistics run, on the simulator or a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import numbaops as nbo
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import BF16, LAYOUTS
from tests.support.robust_table import OPTIONS, TABLE, Row, observed

pytestmark = pytest.mark.cuda

# The oracle is the CPU in float64, which other tests compare with astropy. A GPU's machine may
# not have astropy.
_, _, STATS = ROWS = [Row(name, getattr(nbo, name)) for name in TABLE]


def sort_by_numpy(monkeypatch):
    """Has all slices count as long. The radix sort is slow to simulate, and has its own tests."""
    from numbaops._cuda.device import arrays
    from numbaops._cuda.elementwise import evaluate

    def sort(rows, waits):
        held = nbo.to_device(np.sort(arrays.download(evaluate.copy(rows, order="C"))))
        address = held.__cuda_array_interface__["data"][0]
        return (arrays.View(address, held.shape, held.strides, held.dtype, held),)

    monkeypatch.setattr("numbaops._cuda.order.tiles.fits", lambda *_: False)
    monkeypatch.setattr("numbaops._cuda.sorting.radix.sort", sort)


@pytest.fixture(params=["tiling", "per_number"])
def kernel(request, monkeypatch, launches):
    if request.param == "per_number":
        sort_by_numpy(monkeypatch)
    yield
    assert request.param in launches


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_slices_are_as_on_the_cpu(row):
    row.check(observed((2, 70), "f4"), 1, hold)


def test_large_integers_are_subtracted_before_they_round():
    x = hold(np.array([[1, 2, 3, 2, 1, 3, 90]]) + 17 * 10**17)
    assert nbo.to_host(nbo.nanmad(x, 1)).tolist() == [1]
    assert np.isnan(nbo.to_host(nbo.sigma_clip(x, 1, stdfunc="mad_std"))).sum() == 1


def test_long_slices_have_sums_of_sums(monkeypatch):
    sort_by_numpy(monkeypatch)
    STATS.check(observed((2, 900)), 1, hold, maxiters=2)


@pytest.mark.parametrize("options", OPTIONS[1:], ids=str)
def test_options(options):
    STATS.check(observed((20, 5)), 0, hold, cenfunc="mean", stdfunc="mad_std", **options)


@pytest.mark.parametrize(("dtype", "axis"), [("u2", None), (BF16, (2, 0)), ("i8", 1)], ids=str)
def test_dtypes_and_axes(dtype, axis):
    STATS.check(LAYOUTS["rotated"](observed((2, 5, 3), dtype)), axis, hold)


@pytest.mark.usefixtures("kernel")
def test_huge_values_and_empty_slices():
    x = np.array([[1e300, 3e300] * 10, [np.nan] * 20])
    got = [nbo.to_host(x) for x in nbo.sigma_clipped_stats(hold(x), 1)]
    assert_allclose(np.transpose(got), [[2e300, 2e300, 1e300], [np.nan] * 3], rtol=1e-15)
    empty = nbo.nanmad(hold(x[:, :0]), 1, min_count=1)
    assert np.isnan(nbo.to_host(empty)).tolist() == [True, True]
