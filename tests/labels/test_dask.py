"""Functions by label on dask arrays equal those on the arrays in memory."""

import pickle

import numpy as np
import pytest

import numbaops as nbo
from tests.support.label_oracle import assert_close, scattered
from tests.support.op_table import sample

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")
pytestmark = [
    pytest.mark.draft_kernels,
    pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty|Degrees of):RuntimeWarning"),
]

X = sample((3, 14, 5), "f8", gaps=0.2)
CHUNKS = (2, 1), (3, 0, 1, 4, 6), (2, 3)
MAP = scattered((14, 5))


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def lazily(make):
    """What `make` gives, computed from its pickle. Making it must compute nothing."""
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("it isn't lazy")):
        result = make()
    found = pickle.loads(pickle.dumps(result)).compute()
    assert (found.shape, found.dtype) == (result.shape, result.dtype)
    return found


@pytest.mark.parametrize(
    ("func", "options"),
    [
        *[(name, {}) for name in ("nanvar", "argmax", "nanlast", "nunique")],
        ("nanmean", {"weights": np.arange(5.0)}),
        ("nanquantile", {"q": [0.2, 0.5]}),
    ],
)
def test_any_chunking(func, options):
    x = da.from_array(X, CHUNKS)
    got = lazily(lambda: nbo.reduce_by(x, MAP, func, (1, 2), **options).values)
    assert_close(got, nbo.reduce_by(X, MAP, func, (1, 2), **options).values)


@pytest.mark.parametrize("func", ["nanvar", "nanmedian"])
def test_lazy_labels_and_a_group_without_members(func):
    columns, options = (MAP, X[0] > 0), {"groups": ([0, 99, -10], [True] * 3), "fill_value": -1}
    lazy = da.from_array(columns[0], 4), columns[1]
    want = nbo.reduce_by(X, columns, func, (1, 2), **options).values
    for x in (X, da.from_array(X, CHUNKS)):
        assert_close(lazily(lambda x=x: nbo.reduce_by(x, lazy, func, (1, 2), **options)[0]), want)
    with pytest.raises(ValueError, match="lazy labels need groups="):
        nbo.Labels(lazy)


def test_errors_and_overflow_appear_when_computed():
    x = da.from_array(np.array([1e308, 1e308, 1, -1e308] + [0] * 8), 1)
    assert nbo.reduce_by(x, [0, 0, 1, 0] + [1] * 8, "sum").values.compute().tolist() == [1e308, 1]
    with pytest.warns(RuntimeWarning, match="overflow"):
        nbo.reduce_by(x, [0, 0] + [1] * 10, "sum").values.compute()
    with pytest.raises(ValueError, match="fill_value"):
        nbo.reduce_by(x, [0] * 12, "argmax", groups=[0, 1]).values.compute()


def test_labels_that_differ_give_different_tasks():
    x = da.ones(2)
    found = [nbo.reduce_by(x, [0, 1], "sum", groups=[0, 2], fill_value=k)[0] for k in (3, 4)]
    assert [values.tolist() for values in dask.compute(*found)] == [[1, 3], [1, 4]]


def test_scan_and_expand():
    x, line = da.from_array(X, CHUNKS), MAP[:, 0]
    want = nbo.scan_by(X, line, "nancumsum", 1)
    assert_close(lazily(lambda: nbo.scan_by(x, line, "nancumsum", 1)), want)
    labels, values = nbo.Labels(MAP), X[:, :4, 0]
    want, lazy = labels.expand(values, 1), nbo.Labels(da.from_array(MAP, 4), labels.groups)
    assert_close(lazily(lambda: labels.expand(da.from_array(values, 2), 1)), want)
    assert_close(lazily(lambda: lazy.expand(values, 1)), want)


def test_an_array_that_was_filtered_down_to_nothing():
    line, table = da.ones(8, chunks=2), da.ones((2, 6), chunks=2)
    line, table = line[line > 5].compute_chunk_sizes(), table[:, table[0] > 5].compute_chunk_sizes()
    assert nbo.reduce_by(line, np.zeros(0, int), "sum", groups=[1])[0].compute().tolist() == [0]
    assert nbo.reduce_by(table, [0, 1], "sum", 0, where=table > 0)[0].compute().shape == (2, 0)
    assert nbo.cumsum(table).compute().shape == (0,)


@pytest.mark.parametrize("func", ["nanmean", "nanmedian"])
def test_means_and_medians_of_datetimes(func):
    days = da.from_array(np.array(["2024-01-01", "NaT", "2024-01-03"], "M8[D]"), chunks=2)
    found = nbo.reduce_by(days, [0, 0, 0], func).values.compute()
    np.testing.assert_array_equal(found, np.array(["2024-01-02"], "M8[D]"), strict=True)
