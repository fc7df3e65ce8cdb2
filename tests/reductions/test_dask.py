"""dask arrays, on the local scheduler and on a real cluster, and xarray on top."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import numbaops as nbo
from tests.support.op_table import ROWS, TABLE, sample

pytestmark = pytest.mark.draft_kernels

# Uneven, with empty chunks, and more along an axis than one task merges.
CHUNKS = ((17, 0, 20), (16, 0, *[17] * 9))
SHAPE = tuple(map(sum, CHUNKS))


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("computed too early")


def lazily(function, *args, **kwargs):
    """The computed results of a call that must itself compute nothing."""
    with dask.config.set(scheduler=refuse_to_compute):
        results = function(*args, **kwargs)
    lazy = results if isinstance(results, tuple) else (results,)
    computed = dask.compute(*lazy, scheduler="sync")
    for promise, value in zip(lazy, computed, strict=True):
        assert isinstance(promise, da.Array)
        assert promise.dtype == value.dtype
        assert all(n == m or np.isnan(n) for n, m in zip(promise.shape, value.shape, strict=True))
    return computed if isinstance(results, tuple) else computed[0]


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_rows(row):
    x = row.sample(SHAPE, "f8")
    if "nan" in row.name:
        x[:17, :16] = np.nan
    for kwargs in row.axes(2)[: 3 if row.name in ("nansum", "nanargmax", "nancumsum") else 1]:
        row.check(lazily(row.function, da.from_array(x, CHUNKS), **kwargs), x, **kwargs)


def test_options_and_second_operands():
    x, mask = sample(SHAPE, "f8", gaps=0.1), sample(SHAPE, bool, seed=1)
    lazy, weights = da.from_array(x, CHUNKS), np.arange(SHAPE[0]) + 1.0
    for name, kwargs in [
        ("nansum", {"initial": 5, "min_count": 20, "keepdims": True}),
        ("nanmean", {"weights": weights, "where": mask}),
    ]:
        function = getattr(nbo, name)
        np.testing.assert_allclose(lazily(function, lazy, 0, **kwargs), function(x, 0, **kwargs))
    got = lazily(nbo.nansum, x, where=da.from_array(mask, 30))
    np.testing.assert_allclose(got, np.nansum(x, where=mask))
    np.testing.assert_array_equal(lazily(nbo.isnan, lazy, where=mask[0]), np.isnan(x) & mask[0])


def test_accuracy_does_not_depend_on_the_chunks():
    for chunks in (3_000_000, 29_999):
        assert lazily(nbo.nansum, da.full(3_000_000, 0.1, dtype="f4", chunks=chunks)) == 300_000
    x = 1e9 + sample((5000,), "f8")
    np.testing.assert_allclose(
        lazily(nbo.nanvar, da.from_array(x, 100)), np.var(x - 1e9), rtol=1e-14
    )


def test_chunks_of_unknown_size():
    x = da.arange(100.0, chunks=30)
    assert lazily(nbo.nanmean, x[x > 49]) == 74.5
    assert lazily(nbo.unique, x[x > 97], return_index=True)[1].tolist() == [0, 1]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nbo.argmax(x[x > 49])
    with pytest.raises(ValueError, match="zero-size"):
        lazily(nbo.max, x[x > 200])


def test_zero_dimensions():
    x = da.from_array(np.array(-2.0))
    assert [lazily(f, x).tolist() for f in (nbo.sum, nbo.signbit, nbo.cumsum, nbo.unique)] == [
        -2,
        True,
        [-2],
        [-2],
    ]


def test_alerts_wait_for_the_data():
    gaps = da.full(40, np.nan, chunks=20)
    mean, position, total = (
        nbo.nanmean(gaps),
        nbo.nanargmax(gaps),
        nbo.sum(da.full(2, 1e308, chunks=1)),
    )
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert np.isnan(mean.compute())
    with pytest.raises(ValueError, match="All-NaN"):
        position.compute()
    with pytest.warns(RuntimeWarning, match="overflow"):
        total.compute()
    assert nbo.sum(da.from_array(np.array([np.inf, 1]), 1)).compute() == np.inf


def test_what_cannot_be_lazy_is_refused():
    x = da.ones(4, chunks=2)
    with pytest.raises(TypeError, match="out"):
        nbo.sum(x, out=np.empty(()))
    with pytest.raises(TypeError, match="dask"):
        nbo.unique_consecutive(x)


def test_masked_chunks_are_never_read_as_plain():
    masked = da.ma.masked_equal(da.arange(4.0, chunks=2), 3)
    with nbo.strict(False):
        assert nbo.sum(masked).compute() == 3
    for call in (lambda: nbo.nansum(masked, min_count=1), lambda: nbo.nanmean([1], weights=masked)):
        with pytest.raises(TypeError, match=r"can't honour .*MaskedArray"):
            call()
    for call in (lambda: nbo.empty_like(masked), lambda: nbo.full_like(np.ones(4), masked)):
        with pytest.raises(nbo.FallbackError, match="MaskedArray"):
            call()
    with pytest.raises(TypeError, match="MaskedArray"):
        nbo.sum(masked.map_blocks(lambda block: block, meta=np.empty(0))).compute()


def _misdeclared(values, dtype):
    """The first chunk has the declared dtype, and the second has that of the values."""
    other = da.from_array(np.array(values)).map_blocks(np.asarray, meta=np.empty(0, dtype))
    return da.concatenate([da.ones(1, dtype=dtype), other])


@pytest.mark.parametrize(
    "call", [nbo.max, nbo.cumsum, nbo.median, nbo.sort, nbo.unique, lambda x: nbo.move_max(x, 3)]
)
def test_chunks_of_another_dtype_are_converted_exactly_or_refused(call):
    for values, dtype in [([1.5, 7.75], "i8"), ([-1, 2], "u8"), ([2**53 + 1, 2], "f8")]:
        with pytest.raises(TypeError, match="declare the right dtype"):
            call(_misdeclared(values, dtype)).compute()
    for values, dtype in [([3.0, 7.0], "i8"), ([3, 7], "f8"), (np.float32([3.5, np.nan]), "f8")]:
        got, want = call(_misdeclared(values, dtype)).compute(), call(np.array([1, *values], dtype))
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("scheduler", ["threads", "executor", "cluster"])
def test_strict_reaches_dasks_threads(scheduler):
    x = da.ones(4, chunks=2, dtype=object)
    lazy = x.map_blocks(nbo.cumsum, meta=x._meta)
    with contextlib.ExitStack() as stack:
        if scheduler == "executor":
            scheduler = stack.enter_context(ThreadPoolExecutor(2))
        elif scheduler == "cluster":
            scheduler = stack.enter_context(
                Client(
                    processes=False,
                    protocol="tcp",
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                )
            )
        with pytest.raises(nbo.FallbackError):
            lazy.compute(scheduler=scheduler)
        with nbo.strict(False):
            assert (x + 0).map_blocks(nbo.cumsum, meta=x._meta).sum().compute(
                scheduler=scheduler
            ) == 6


def test_the_array_expression_back_end_is_named():
    code = "import dask.array as da, numbaops as nbo; nbo.sum(da.ones(4))"
    variables = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    ran = subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, text=True
    )
    assert "array.query-planning to False" in ran.stderr


def test_64_dimensions():
    x = sample((4, 6), "f8").reshape(4, *[1] * 62, 6)
    lazy = da.from_array(x, 3)
    for name in ("nansum", "argmax", "cumsum"):
        np.testing.assert_allclose(lazily(getattr(nbo, name), lazy, 0), getattr(np, name)(x, 0))


def test_new_arrays_do_not_compute_their_prototype():
    prototype = da.ones(SHAPE, chunks=20).map_blocks(refuse_to_compute, meta=np.empty((0, 0)))
    assert lazily(nbo.empty_like, prototype, "i2").shape == SHAPE
    row = np.arange(SHAPE[1])
    np.testing.assert_array_equal(
        lazily(nbo.full_like, prototype, row), np.broadcast_to(row, SHAPE)
    )
    assert lazily(nbo.ones_like, prototype, shape=3).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "options",
    [{}, {"sorted": False}, {"equal_nan": False}, {"axis": 1}, {"index_dtype": "i4"}],
    ids=str,
)
@pytest.mark.parametrize("chunks", [CHUNKS, ((2,) * 18 + (0, 1), -1)], ids=["grid", "slabs"])
def test_unique(chunks, options):
    x = np.round(sample(SHAPE, "f8", gaps=0.01))
    x[:, 100:] = x[:, : SHAPE[1] - 100]
    got = lazily(nbo.unique, da.from_array(x, chunks), True, True, True, **options)
    for part, want in zip(got, nbo.unique(x, True, True, True, **options), strict=True):
        np.testing.assert_array_equal(part, want, strict=True)


def test_isin():
    x, members = sample(SHAPE, "i8") % 50, np.arange(0, 90, 3)
    for element, test in [(da.from_array(x, CHUNKS), members), (x, da.from_array(members, 7))]:
        np.testing.assert_array_equal(
            lazily(nbo.isin, element, test, invert=True), ~np.isin(x, members)
        )


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray_reduce(chunked):
    x = TABLE["nanmean"].sample((48, 37), "f8")
    data, month = xr.DataArray(x, dims=["time", "x"]), ("time", np.arange(48) % 3)
    held = (data.chunk(time=20) if chunked else data).assign_coords(month=month)
    data = data.assign_coords(month=month)
    with dask.config.set(scheduler=refuse_to_compute):
        results = [
            held.reduce(nbo.nanmean, dim="time"),
            held.groupby("month").reduce(nbo.nanmean, dim="time"),
            held.coarsen(time=16).reduce(nbo.nanmean),
        ]
    wanted = [data.mean("time"), data.groupby("month").mean(), data.coarsen(time=16).mean()]
    for got, want in zip(results, wanted, strict=True):
        xr.testing.assert_allclose(got.compute(), want)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_tasks_start_no_threads_of_ours():
    code = """if True:
        import os, dask.array as da, numbaops as nbo
        nbo.set_num_threads(4)
        x = da.ones(4_000_000, chunks=2_000_000)
        before = len(os.listdir("/proc/self/task"))
        assert nbo.sum(x).compute(scheduler="sync") == x.size
        assert len(os.listdir("/proc/self/task")) == before
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def block_after_one_death(marker, block_id=None):
    """Its number in every place. The first worker to reach the middle block dies there."""
    if block_id[0] == 10 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.01)
    return np.full((50, 40), float(block_id[0]))


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.slow
def test_a_cluster_with_cold_caches_survives_the_loss_of_a_worker(tmp_path):
    marker = tmp_path / "died"
    x = da.map_blocks(
        block_after_one_death, marker, chunks=((50,) * 20, (40,)), meta=np.empty((0, 0))
    )
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
        env={"NUMBAOPS_CACHE_DIR": str(tmp_path / "kernels")},
    )
    with cluster, Client(cluster):
        deviation, (values, counts) = dask.compute(
            nbo.nanstd(x, axis=0), nbo.unique(x, return_counts=True)
        )
    assert marker.exists()
    assert any((tmp_path / "kernels").iterdir())
    np.testing.assert_allclose(deviation, np.std(np.arange(20.0)))
    assert (values.tolist(), counts.tolist()) == (list(range(20)), [2000] * 20)
