"""The columns of table libraries, in place of arrays."""

from unittest import mock

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import Column, MaskedColumn
from numpy import nan
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._cpu.factorize import factors

pytestmark = pytest.mark.draft_kernels

IDS, WITH_NULLS = [30, 10, 30, 20, 10, 40], [30, None, 30, 20, None, 40]
BIG = [2**60, None, 2**60 + 1]


def chunked_polars(values):
    parts = [pl.Series(x, dtype=pl.Int64) for x in (values[:2], values[2:])]
    return pl.concat(parts, rechunk=False)


def chunked_arrow(values):
    return pa.chunked_array([values[:2], [], values[2:]], pa.int64())


def sliced(make):
    return lambda values: make([None, *values, 7])[1:-1]


NULLABLE = {
    "pandas Int64": lambda values: pd.Series(values, dtype="Int64"),
    "pandas array, sliced": sliced(lambda values: pd.array(values, "Int64")),
    "pandas category": lambda values: pd.Series(values, dtype="Int64").astype("category"),
    "pandas on Arrow": lambda values: pd.Series(
        pd.arrays.ArrowExtensionArray(chunked_arrow(values))
    ),
    "Polars": pl.Series,
    "Polars, chunked and sliced": sliced(chunked_polars),
    "Arrow": pa.array,
    "Arrow, sliced": sliced(pa.array),
    "Arrow, chunked and sliced": sliced(chunked_arrow),
    "Arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
}
# These hold NumPy's own dtypes, so a null is a NaN.
PLAIN = {
    "pandas": lambda x: pd.Series(x, index=np.arange(len(x))[::-1]),
    "pandas index": pd.Index,
    "xarray": xr.DataArray,
    "xarray, chunked and sliced": lambda x: xr.DataArray(x[::-1]).chunk(2)[::-1],
    "astropy": lambda x: Column(x, "id", unit="m"),
    "astropy, sliced": lambda x: Column(x.repeat(2))[::2],
}
X = np.arange(6.0)
CALLS = {
    "unique": lambda c: nbo.unique(c, True, True, True),
    "unique_all": nbo.unique_all,
    "unique_consecutive": nbo.unique_consecutive,
    "isin": lambda c: (nbo.isin(c, [30]), nbo.isin([30, 5], c), nbo.isin(c, c)),
    "index_in": lambda c: (nbo.index_in(c, c), nbo.index_in((c, X), (c, X))),
    "sort": lambda c: (nbo.sort(c), nbo.partition(c, range(6)), nbo.lexsort((-X, c))),
    "ranks": nbo.nanrankdata,
    "quantiles": lambda c: (nbo.median(c), nbo.nanquantile(c, [0.2, 0.7])),
    "labels": lambda c: (nbo.reduce_by(X, c, "sum").values, nbo.Labels((c, c)).codes),
    "values by label": lambda c: nbo.reduce_by(c, [0, 0, 1, 1, 1, 1], "nansum"),
    "weights": lambda c: nbo.nanmean(X, weights=c),
    "bins": lambda c: (nbo.searchsorted([15, 35], c), nbo.histogram(c, [0, 25, 50])[0]),
}


def as_array(values):
    return np.array(values, float if None in values else int)


@pytest.mark.parametrize("values", [IDS, WITH_NULLS], ids=["full", "nulls"])
@pytest.mark.parametrize("kind", [*NULLABLE, *PLAIN])
def test_a_column_gives_what_its_values_do(kind, values):
    array = as_array(values)
    column = NULLABLE[kind](values) if kind in NULLABLE else PLAIN[kind](array)
    for name, call in CALLS.items():
        got, want = (x if isinstance(x, tuple) else (x,) for x in (call(column), call(array)))
        for ours, plain in zip(got, want, strict=True):
            assert_array_equal(np.asarray(ours), plain, name, strict=True)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, xr.DataArray, Column])
def test_a_column_is_not_copied(make):
    column = make(np.arange(2000))
    with mock.patch.object(factors, "Source", wraps=factors.Source) as source:
        nbo.unique(column, sorted=False)
    assert np.shares_memory(source.call_args_list[0].args[0], np.asarray(column))


@pytest.mark.parametrize("kind", NULLABLE)
def test_nulls_never_merge_ids(kind):
    column = NULLABLE[kind](BIG)
    for call in (
        nbo.unique,
        nbo.sort,
        lambda c: nbo.searchsorted([1], c),
        lambda c: nbo.isin(c, [2**60]),
        lambda c: nbo.isin([2**60], c),
    ):
        with pytest.raises(ValueError, match="nulls"):
            call(column)
    assert nbo.nanmedian(column) == 2.0**60
    assert_array_equal(nbo.nanrankdata(column), [1, nan, 2])
    assert nbo.lexsort([column]).tolist() == [0, 2, 1]
    assert nbo.Labels(column).groups.tolist() == [2**60, 2**60 + 1]
    assert nbo.index_in([2**60 + 1], column).tolist() == [2]
    assert int(nbo.nanmax(column)) == 2**60 + 1
    assert nbo.ffill(column).tolist() == [2**60, 2**60, 2**60 + 1]
    assert nbo.unique(NULLABLE[kind]([2**60 + 1, 2**60])).tolist() == [2**60, 2**60 + 1]


@pytest.mark.parametrize("make", [lambda x: pl.DataFrame(x).to_pandas(), pl.DataFrame, pa.table])
def test_a_table_is_an_array_unless_that_would_round_its_ids(make):
    assert nbo.unique(make({"a": [1, 1], "b": [1e30, 1e30]}), axis=0).tolist() == [[1, 1e30]]
    with pytest.raises(ValueError, match="one by one"):
        nbo.unique(make({"a": [2**60, 2**60 + 1], "b": [0.5, 0.5]}), axis=0)


def test_large_floats_beside_nulls_are_no_ids():
    for column in (pl.Series([1e30, None]), pa.array([1e30, None]).dictionary_encode()):
        assert_array_equal(nbo.unique(column), [1e30, nan])


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("sum", lambda: pd.Series([2, nan])),
        ("cumsum", lambda: pd.Series([2, nan, 1])),
        ("argsort", lambda: pd.Series([2, 1])),
        ("signbit", lambda: pd.Series([2.0])),
        ("mean", lambda: xr.DataArray([2, nan])),
        ("nansum", lambda: Column([2.0])),
        ("median", lambda: [2, 1] * u.m),
        ("cumsum", lambda: MaskedColumn([2, 1, 3], mask=[0, 1, 0])),
    ],
)
def test_an_object_that_decides_numpys_result_still_does(name, make):
    with pytest.raises(nbo.FallbackError, match=type(make()).__name__):
        getattr(nbo, name)(make())
    with nbo.strict(False):
        got, want = getattr(nbo, name)(make()), getattr(np, name)(make())
    assert repr(got) == repr(want)


def test_a_masked_column_is_sorted_as_numpy_sorts_it():
    column = MaskedColumn([2, 1, 3], "depth", mask=[0, 1, 0], unit="m")
    assert repr(nbo.sort(column)) == repr(np.sort(column))


def test_a_subclass_that_replaces_the_method_decides():
    with pytest.raises(nbo.FallbackError, match="Column"):
        nbo.searchsorted(Column([1, 2]), 2)


def test_no_argument_is_converted_beside_one_that_decides():
    length, column = [1] * u.km, Column([1000], unit="m")
    with nbo.strict(False):
        assert nbo.isin(length, column).tolist() == np.isin(length, column).tolist() == [True]


def test_a_subclass_keeps_its_class_as_in_numpy():
    column = Column([3.0, 1, 3], "length", unit="m")
    for got in (nbo.sort(column), nbo.unique(column, True)[0], nbo.quantile(column, [0.5])):
        assert (type(got), got.name, got.unit) == (Column, "length", u.m)
    assert type(nbo.isin(column, [1])) is np.ndarray
    for a in (column, X.view(type("Plain", (np.ndarray,), {}))):
        assert type(nbo.median(a)) is type(np.median(a))
    assert nbo.quantile(column, [0.5], out=(out := np.empty(1))) is out


def test_functions_that_convert_take_columns():
    assert nbo.nansum(pd.Series([2, nan, 5]), min_count=2) == 7
    assert nbo.argsort(pl.Series([2, 1])).tolist() == [1, 0]
    assert nbo.bincount(pa.array([1, 1]), pl.Series([2.0, 3])).tolist() == [0, 5]
    weights = pd.Series([1, 9])
    assert nbo.quantile(X[:2], pa.array([0.5]), method="inverted_cdf", weights=weights) == [1]


def test_columns_of_text():
    names = ["b", "a", "b"]
    for column in (pl.Series(names), Column(names), xr.DataArray(names)):
        assert nbo.unique(column).tolist() == ["a", "b"]
    with nbo.strict(False):
        for make in (pd.Series, pl.Series, pa.array):
            assert nbo.Labels(make([*names, None])).codes.tolist() == [1, 0, 1, -1]
            assert nbo.index_in(make([*names, None]), make(["a"])).tolist() == [-1, 0, -1, -1]


def test_objects_that_have_no_hash_are_labels_too():
    with nbo.strict(False):
        assert nbo.Labels(pd.Series([[2], [1], [2]])).codes.tolist() == [1, 0, 1]


def test_columns_of_different_lengths():
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\)"):
        nbo.Labels((pa.array([1, 2]), pa.chunked_array([[1, 2, 3]])))
