"""Windows and fills of dask arrays."""

import dask.array as da
import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from tests.reductions.test_dask import lazily
from tests.support.window_table import RUNNING, WINDOWS, hostile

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


@pytest.mark.parametrize("row", RUNNING, ids=str)
def test_gaps_longer_than_chunks(row):
    x = np.random.default_rng(0).standard_normal(SHAPE)
    x[3:17, 0] = x[:6, 1] = x[18:, 2] = nan
    own = {"bfill": {"limit": 12}, "interpolate": {"x": np.arange(SHAPE[0]) ** 2}}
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
    with pytest.raises(ValueError, match="longer than the axis"):
        nbo.move_sum(x, 7)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nbo.move_sum(x[x > 0], 2)
