"""The set routines on dask arrays: several results, one table for `isin`, and odd chunks."""

import itertools
import pickle
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy import nan

import numbaops as nbo
from numbaops._cpu import interface as cpu
from numbaops._cpu.pointers import hashing
from numbaops._cpu.sets import isin
from tests.support.set_cases import EVERYTHING, assert_same, spy

X = np.arange(30) * 7 % 11 // 2
# More blocks than one task merges, and made by a layer that dask may fuse or cull.
LAZY = da.from_array(X - 1, 3) + 1

SEVERAL = {
    "unique": lambda x: nbo.unique(x, **EVERYTHING),
    "index": lambda x: nbo.unique(x, return_index=True),
    "rows": lambda x: nbo.unique(x.reshape(10, 3), **EVERYTHING, axis=0, sorted=False),
    "unique_all": nbo.unique_all,
    "unique_counts": nbo.unique_counts,
    "unique_inverse": nbo.unique_inverse,
}
# Members that make a direct table, a hash table and sorted pairs.
SCALES = [1, 2**40, 1 + 2j]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", SEVERAL)
def test_results_in_any_order_and_combination(name, optimize):
    lazy, want = SEVERAL[name](LAZY), SEVERAL[name](X)
    for count in range(1, len(lazy) + 1):
        for chosen in itertools.permutations(range(len(lazy)), count):
            results = [lazy[k] for k in chosen]
            got = dask.compute(*results, scheduler="threads", optimize_graph=optimize)
            assert_same(got, tuple([want[k] for k in chosen]))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", SEVERAL)
def test_results_in_one_expression(name, optimize):
    pairs = zip(SEVERAL[name](LAZY), SEVERAL[name](X), strict=True)
    for (a, x), (b, y) in itertools.permutations(pairs, 2):
        for left in (a, a.persist(optimize_graph=optimize)):
            total = left.sum() * b.max()
            assert total.compute(scheduler="threads", optimize_graph=optimize) == x.sum() * y.max()


@pytest.mark.parametrize("name", SEVERAL)
def test_a_layer_has_the_same_tasks_in_every_result(name):
    seen = {}
    for result in SEVERAL[name](LAZY):
        result.dask.validate()
        for label, layer in result.dask.layers.items():
            assert seen.setdefault(label, set(layer)) == set(layer)


def test_values_times_counts():
    values, counts = nbo.unique(da.arange(10, chunks=4) % 3, return_counts=True)
    assert (counts * values).compute().tolist() == [0, 3, 6]


@pytest.mark.parametrize("chunks", [1, 2, 4])
def test_the_first_complex_nan_stands_for_all(chunks):
    x = np.array([complex(5, nan), 2, complex(1, nan), complex(0, nan)])
    lazy = da.from_array(x, chunks)
    assert_same(dask.compute(*nbo.unique(lazy, return_index=True)), (x[[1, 0]], np.array([1, 0])))
    assert_same(nbo.unique(lazy).compute(), x[[1, 0]])


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("chunks", [1, -1])
def test_isin_builds_one_table(scale, chunks):
    members = da.from_array(np.array([[1, 4], [4, 9]]) * scale, chunks)
    with spy(cpu, "isin_table") as tables:
        got = nbo.isin(LAZY * scale, members, invert=True).compute()
    assert_same(got, ~np.isin(X, [1, 4]))
    assert tables.call_count == 1


def test_isin_of_odd_shapes():
    assert nbo.isin(LAZY[LAZY > 3], 5).compute().tolist() == (X[X > 3] == 5).tolist()
    assert nbo.isin(da.from_array(np.array(2)), LAZY).compute()
    assert not nbo.isin(LAZY, LAZY[LAZY > 99]).compute().any()
    assert not nbo.isin(LAZY.astype("M8[s]"), []).compute().any()
    assert nbo.isin(LAZY[:0].astype("M8[s]"), [1]).compute().shape == (0,)


def test_an_unpickled_table_has_its_own_seed_and_whole_cache_lines():
    ids = np.arange(1000) << 40
    stored = pickle.dumps(isin.tabulate(ids[::2], ids.dtype, ids.size, invert=False))
    copies = [pickle.loads(stored) for _ in range(8)]
    assert not any(members.table.table.lines.ctypes.data % 64 for members in copies)
    with mock.patch.object(hashing, "SEED", hashing.SEED ^ 12345):
        assert_same(isin.look_up(ids, copies[0]), np.arange(1000) % 2 == 0)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_table_built_in_one_process_serves_another(tmp_path):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
    )
    with cluster, Client(cluster) as client:
        builder, searcher = client.scheduler_info()["workers"]
        for scale in SCALES:
            graph = dict(nbo.isin(LAZY * scale, np.arange(1, 900, 3) * scale).dask)
            (table,) = [key for key in graph if key[0].startswith("isin-table")]
            blocks = sorted(key for key in graph if key[0].startswith("isin-result"))
            built = client.get(graph, table, workers=[builder], sync=False)
            built.result()
            got = client.get(graph, blocks, workers=[searcher])
            assert set(client.who_has([built])[table]) == {builder, searcher}
            assert_same(np.concatenate(got), X % 3 == 1)


class Subclass(np.ndarray):
    pass


ROUTINES = [
    nbo.unique,
    nbo.unique_counts,
    lambda x: nbo.unique(x, axis=1, sorted=False),
    lambda x: nbo.isin(x, [3]),
    lambda x: nbo.isin([3], x),
]


@pytest.mark.parametrize("kind", [np.ma.MaskedArray, Subclass])
@pytest.mark.parametrize("chunks", [-1, (5, 3), (5, 1)], ids=str)
def test_chunks_of_a_subclass_that_meta_hides_are_refused(kind, chunks):
    x = da.from_array(X.reshape(10, 3), chunks)
    x = x.map_blocks(lambda block: block.view(kind), meta=x._meta)
    for routine in ROUTINES:
        with pytest.raises(TypeError, match=f"a chunk is a {kind.__name__}"):
            dask.compute(routine(x))


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda block: block.view(np.ma.MaskedArray), "MaskedArray chunks"),
        (lambda block: block.view(Subclass), "Subclass chunks"),
        (lambda block: block.astype(object), "dtype object"),
    ],
)
def test_chunks_that_no_kernel_takes_are_refused_at_once(convert, cause):
    x = LAZY.reshape(10, 3)
    x = x.map_blocks(convert, meta=convert(x._meta))
    for routine in [*ROUTINES, nbo.unique_consecutive]:
        with nbo.strict(False), pytest.raises(TypeError, match=rf"{cause}.*compute\(\)"):
            routine(x)
