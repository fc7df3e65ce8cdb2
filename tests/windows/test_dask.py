"""Windows and fills of dask arrays."""

import dask.array as da
import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from tests.reductions.test_dask import lazily
from tests.support.window_table import RUNNING, TABLE, WINDOWS, bursts, hostile

pytestmark = pytest.mark.draft_kernels

CHUNKS = ((4, 0, 1, 1, 9, 2, 2, 3, 0, 11, 1), (2, 1))
SHAPE = tuple(map(sum, CHUNKS))


def chunked(row):
    def run(*arrays, **options):
        held = [da.from_array(x, chunks) for x, chunks in zip(arrays, [CHUNKS, 5], strict=False)]
        result = row.function(*held, **options)
        assert row.arrays > 1 or result.chunks == CHUNKS
        return result.compute(scheduler="sync")

    return run


@pytest.mark.parametrize("turn", range(len(WINDOWS)), ids=[row.name for row in WINDOWS])
def test_windows_longer_than_chunks(turn):
    row = WINDOWS[turn]
    arrays = [hostile(SHAPE, seed=k + 2) for k in range(row.arrays)]
    for window, center in [(1, False), (8, True), ((6, 70)[turn % 2], turn % 4 > 1)]:
        row.check(*arrays, run=chunked(row), window=window, min_count=1, axis=0, center=center)


@pytest.mark.parametrize("name", ["move_mean", "move_cov", "move_rank"])
@pytest.mark.parametrize(
    "options",
    [
        {"window": 6, "axis": 0, "mode": "wrap"},
        {"window": 80, "axis": 0, "mode": "mirror", "center": True},
        {"window": (5, 2), "axis": (0, 1), "center": True},
        {"window": (3, 4), "axis": (0, 1), "mode": ("reflect", "wrap")},
        {"window": 4, "axis": 0, "x": bursts(SHAPE[0], 1), "center": True},
        {"window": 4, "axis": 0, "x": np.stack([np.arange(SHAPE[0]) * k for k in range(3)], 1)},
    ],
)
def test_modes_several_axes_and_times(name, options):
    arrays = [hostile(SHAPE, seed=k + 2) for k in range(TABLE[name].arrays)]
    TABLE[name].check(*arrays, run=chunked(TABLE[name]), min_count=1, **options)


def test_a_coordinate_that_is_lazy_or_falls():
    values, x = da.ones(6, chunks=2), np.array([0, 1, 1, 1, 2, 9])
    for a in (values, np.ones(6)):
        assert_array_equal(nbo.move_sum(a, 2, x=da.from_array(x, 3)), [1, 4, 4, 4, 4, 1])
    x[4] = 0
    with pytest.raises(ValueError, match="at place 4"):
        nbo.move_sum(values, 2, x=x)
    with pytest.raises(ValueError, match="at place 4"):
        nbo.move_sum(values, 2, x=da.from_array(x, 2)).compute()


@pytest.mark.parametrize("row", RUNNING, ids=str)
def test_gaps_longer_than_chunks(row):
    x = np.random.default_rng(0).standard_normal(SHAPE)
    x[3:17, 0] = x[:6, 1] = x[18:, 2] = nan
    own = {"bfill": {"limit": 12}, "interpolate": {"x": np.arange(SHAPE[0]) ** 2}}
    own |= {f"move_exp_nan{x}": {"adjust": False, "min_count": 3} for x in ("mean", "std")}
    for options in ({}, own.get(row.name, {})):
        row.check(x, run=chunked(row), axis=0, **options)


def test_a_limit_across_chunks():
    x = da.from_array(np.array([7, nan, nan, nan, nan, nan, 2, nan]), 2)
    assert_array_equal(lazily(nbo.ffill, x, limit=4), [7, 7, 7, 7, 7, nan, 2, 2])
    labels = [0, 1] * 4
    assert_array_equal(nbo.scan_by(x, labels, "ffill"), [7, nan, 7, nan, 7, nan, 2, nan])


def test_a_deviation_that_overflows_in_one_chunk():
    x = np.array([1, 2, 1e200, 4, 5, 6])
    want = nbo.move_exp_nanstd(x, alpha=0.5)
    assert_allclose(nbo.move_exp_nanstd(da.from_array(x, 2), alpha=0.5), want)


def test_errors_come_at_once():
    x = da.ones(6, chunks=2)
    with pytest.raises(ValueError, match="rise or fall"):
        nbo.interpolate(x, x=da.from_array(np.array([0, 1, 2, 3, 2, 1]), 2)).compute()
    with pytest.raises(ValueError, match="longer than the axis"):
        nbo.move_sum(x, 7)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nbo.move_sum(x[x > 0], 2)
