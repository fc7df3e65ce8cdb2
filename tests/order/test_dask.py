"""Order statistics of dask arrays."""

import itertools
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from numpy import nan
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._dask.order import whole_quantile
from tests.reductions.test_dask import lazily
from tests.support.op_table import BF16, sample
from tests.support.order_table import ROWS, TABLE

pytestmark = pytest.mark.draft_kernels

CHUNKS = ((4, 0, 5), (3, 0, 2, 2, 1))
SHAPE = tuple(map(sum, CHUNKS))
SIZE = 60_000


def unsized(x):
    return x[da.ones(x.shape[0], dtype=bool, chunks=x.chunks[:1])]


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_rows(row):
    x = row.sample(SHAPE, "f8")
    lazy = da.from_array(x, CHUNKS)
    for held, axis in itertools.product([lazy, unsized(lazy)], [None, 0, 1]):
        row.check(lazily(row, held, axis=axis), x, axis=axis)


def test_keepdims_tuples_and_weights():
    x, weights = sample((*SHAPE, 3), "f8", gaps=0.1), np.arange(SHAPE[0]) + 1.0
    lazy = da.from_array(x, (*CHUNKS, 2))
    weighted = {"axis": 0, "method": "inverted_cdf"}
    for options in [
        {"axis": (2, 0), "keepdims": True},
        {"keepdims": True},
        {"weights": weights, **weighted},
        {"weights": da.from_array(weights, 4), **weighted},
        {"weights": abs(lazy) + 1, "method": "inverted_cdf"},
    ]:
        want = nbo.nanquantile(x, [0.2, 0.5], **dask.compute(options, scheduler="sync")[0])
        assert_array_equal(lazily(nbo.nanquantile, lazy, [0.2, 0.5], **options), want, strict=True)


def test_whole_slices_make_chunks_no_larger():
    x = da.ones((400, 60, 50), chunks=(20, 60, 50))
    with dask.config.set({"array.chunk-size": "1kB"}):
        for result in (nbo.sort(x, axis=0), nbo.sort(unsized(x), axis=0)):
            assert 400 * np.prod(result.chunksize[1:]) <= np.prod(x.chunksize)
    assert nbo.sort(x, axis=1).chunks == x.chunks


PATTERNS = {
    "random": lambda rng: rng.standard_normal(SIZE),
    "sorted": lambda rng: np.arange(SIZE) * 1.0,
    "constant": lambda rng: np.ones(SIZE),
    "few values": lambda rng: rng.integers(0, 4, SIZE) * 1.0,
    "one dominant value": lambda rng: rng.standard_normal(SIZE) * (rng.random(SIZE) < 0.4),
    "alike in each chunk": lambda rng: np.arange(SIZE) % 700 + rng.random(SIZE),
    "gaps": lambda rng: np.where(np.arange(SIZE) % 5000 < 2000, nan, rng.random(SIZE)),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_whole_array_is_exact_and_mostly_left_where_it_is(pattern, monkeypatch):
    x, held, finish = PATTERNS[pattern](np.random.default_rng(0)), [], whole_quantile._finish
    joined = whole_quantile._joined

    def watched_finish(*args):
        held.append(sum(x.inside.size for x in args if type(x) is whole_quantile._Counts))
        return finish(*args)

    def watched_join(sketches):
        held.append(sum(sketch.values.size for sketch in sketches))
        return joined(sketches)

    monkeypatch.setattr(whole_quantile, "_finish", watched_finish)
    monkeypatch.setattr(whole_quantile, "_joined", watched_join)
    lazy = da.from_array(x, ((0, 1, 10_999, *[700] * 70),))
    for q in ([0.5], np.linspace(0, 1, 9)):
        held.clear()
        assert_array_equal(lazily(nbo.nanquantile, lazy, q), nbo.nanquantile(x, q))
        assert 0 < max(held) < 12 * np.sqrt(len(q) * SIZE)


def test_every_rank_is_bracketed():
    rng = np.random.default_rng(0)
    for x in (rng.permutation(900), np.arange(900), rng.integers(0, 200, 900)):
        sketches = [
            whole_quantile._sketch(0.5, part) for part in np.split(x, [1, 1, 300, 340, 700])
        ]
        sketches[:3] = [whole_quantile._compressed(0.5, *sketches[:3])]
        q, method = np.linspace(0, 1, 1799), whole_quantile.Method("linear")
        start, end = whole_quantile._brackets(method, q, *sketches)
        assert (start <= np.quantile(x, q, method="lower")).all()
        assert (end >= np.quantile(x, q, method="higher")).all()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*[("nanmedian", x) for x in ("?", BF16, "c16")], *[("quantile", x) for x in ("u8", "M8[s]")]],
    ids=str,
)
def test_dtypes_of_a_whole_array(name, dtype):
    x = TABLE[name].sample((300,), dtype)
    TABLE[name].check(lazily(TABLE[name], da.from_array(x, 70)), x)


def test_a_whole_array_without_values():
    gaps = da.full(9, nan, chunks=4)
    assert np.isnan(lazily(nbo.median, da.concatenate([gaps, da.ones(20)])))
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(lazily(nbo.nanquantile, gaps, [0.1, 0.2])).all()
    with pytest.warns(RuntimeWarning, match="Mean of empty"):
        assert np.isnan(lazily(nbo.nanmedian, gaps[gaps > 0]))
    with pytest.raises(IndexError):
        lazily(nbo.quantile, gaps[gaps > 0], 0.5)


def test_chunks_are_not_held_between_the_passes():
    made, most = [], []

    def read(number):
        most.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(chunk := np.arange(100.0) * 40 + number))
        return chunk

    parts = [da.from_delayed(dask.delayed(read)(k), (100,), float) for k in range(40)]
    assert lazily(nbo.median, da.concatenate(parts)[::-1]) == 1999.5
    assert len(made) == 80
    assert max(most) < 10


def test_chunks_that_change_between_the_passes_are_noticed():
    shifts = itertools.count()
    x = da.arange(40.0, chunks=10).map_blocks(lambda x: x + 100 * next(shifts), meta=np.empty(0))
    with pytest.raises(RuntimeError, match="persist"):
        lazily(nbo.median, x)


def test_what_dask_would_only_approximate_is_refused():
    with nbo.strict(False), pytest.raises(TypeError, match="compute"):
        nbo.percentile(da.ones(9, dtype=np.longdouble, chunks=4), 50)
    with pytest.raises(TypeError, match="q must be plain numbers"):
        nbo.quantile(da.ones(9), da.ones(1))


def test_on_a_cluster():
    x = sample((40, 30), "f8")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with Client(n_workers=1, dashboard_address="127.0.0.1:0", **local) as client:
        lazy = da.from_array(x, (7, 30))
        scattered = da.from_delayed(client.scatter(x), x.shape, x.dtype).rechunk(7)
        for held in (lazy, lazy.persist(), lazy.rechunk((40, 4), method="p2p"), scattered):
            assert nbo.median(held).compute() == nbo.median(x)
            assert nbo.median(held + 0).compute() == nbo.median(x)
        assert_array_equal(nbo.median(lazy, axis=0).compute(), nbo.median(x, axis=0))


def test_xarray_reduces_along_a_chunked_dimension():
    data = xr.DataArray(sample(SHAPE, "f8", gaps=0.1), dims=["time", "x"])
    got = data.chunk(time=4).reduce(nbo.nanquantile, dim="time", q=0.9)
    np.testing.assert_allclose(got, data.quantile(0.9, "time"))
