"""Columns whose nulls, zones, order or labels are easily lost."""

import datetime

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr
from astropy.table import Column
from numpy import nan
from numpy.testing import assert_array_equal

import numbaops as nbo

pytestmark = pytest.mark.draft_kernels

SPANS = np.array([2, "NaT", 7, 0], "m8[us]")
TOKYO = pd.Series(pd.to_datetime(["2020-01-01 10:00"]).tz_localize("Asia/Tokyo"))
NAIVE = pd.to_datetime(["2020-01-01 05:00"])
FIELD = xr.DataArray([[1.0, 2], [2, 1], [4, 0]], dims=("t", "x"), coords={"t": [10, 20, 30]})


def dictionaries(*chunks, ordered=False):
    make = pa.DictionaryArray.from_arrays
    return pa.chunked_array([make(pa.array(k, pa.int8()), x, ordered=ordered) for k, x in chunks])


def masked(times):
    return np.ma.array(np.where(np.isnat(times), times[0], times), mask=np.isnat(times))


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, xr.DataArray, masked])
def test_nan_functions_skip_the_gaps_of_times(make):
    for column in map(make, (SPANS, SPANS + np.datetime64("2020-01-01"))):
        assert (nbo.nanargmin(column), nbo.nanargmax(column)) == (3, 2)
    with pytest.raises(ValueError, match="All-NaN"):
        nbo.nanargmax(make(SPANS[1:2]))
    column = make(SPANS)
    assert nbo.nansum(column, min_count=3) == np.timedelta64(9, "us")
    assert np.isnat(nbo.nansum(column, min_count=4))
    if make is not masked:
        assert nbo.nanmean(column) == np.timedelta64(3, "us")
        assert nbo.nanmean(column, where=pl.Series([True, True, None, True])) == SPANS[0] / 2
        assert nbo.nancumsum(column).astype(int).tolist() == [2, 2, 9, 9]


def test_a_masked_string_is_not_true():
    with nbo.strict(False):
        assert nbo.count_nonzero(np.ma.array(["a", "b", ""], mask=[0, 1, 0])) == 1


def test_a_quantile_that_picks_a_value_rounds_no_id():
    ids = pl.Series([2**60 + 1, None, 2**60 + 3])
    with pytest.raises(ValueError, match="rounded"):
        nbo.nanquantile(ids, 0, method="lower")
    with pytest.raises(ValueError, match="rounded"):
        nbo.move_quantile(ids, 2, 0, 1, method="lower")


@pytest.mark.parametrize(
    ("column", "count", "nonzero"),
    [
        (pc.run_end_encode(pa.array([True, None, None, False])), 2, 1),
        (pc.run_end_encode(pa.chunked_array([[7, None], [None, 0]]))[1:], 1, 0),
        (pl.Series([[True, None], None, [False, True]], dtype=pl.Array(pl.Boolean, 2)), 3, 2),
        (pl.Series([[[1, None]], None, [[0, 3]]], dtype=pl.Array(pl.Int64, (1, 2))), 3, 2),
        (pl.Series([None, None], dtype=pl.Array(pl.Int64, 2)), 0, 0),
        (pl.Series([{"a": 0, "b": True}, None, {"a": 5, "b": None}]), 3, 2),
    ],
)
def test_nulls_within_encoded_and_nested_columns(column, count, nonzero):
    assert (nbo.nancount(column), nbo.count_nonzero(column)) == (count, nonzero)


def test_nested_and_extended_columns_keep_their_ids():
    rows = pl.Series([[2**60 + 1, 5], None, [None, 6]], dtype=pl.Array(pl.Int64, 2))
    assert nbo.ffill(rows, axis=0).tolist() == [[2**60 + 1, 5], [2**60 + 1, 5], [2**60 + 1, 6]]
    tagged = pa.array([2**60 + 1, None]).cast(pa.opaque(pa.int64(), "id", "shop"))
    assert int(nbo.nanmax(tagged)) == 2**60 + 1


def test_chunks_with_dictionaries_of_their_own():
    column = dictionaries(([0, 1], ["a", None]), ([0, 1, None], ["b", "a"]))
    assert nbo.Labels(column).codes.tolist() == [0, -1, 1, 0, -1]
    assert nbo.nancount(column) == 3
    wide = dictionaries(*[(range(100), np.arange(100) + first) for first in (0, 100)])
    assert_array_equal(nbo.unique(wide), np.arange(200))


def test_ordered_dictionaries_keep_one_order_or_are_refused():
    few, many = ([1, 0], ["lo", "hi"]), ([1, None, 2], ["lo", "mid", "hi"])
    column = dictionaries(few, many, ordered=True)
    assert nbo.Labels(column).codes.tolist() == [2, 0, 1, -1, 2]
    assert nbo.nanmax(column) == "hi"
    assert nbo.nanmax(dictionaries(([0, 1, 2], [2.0, 1.0, nan]), ordered=True)) == 1
    for chunks in (
        [few, ([0], ["hi", "lo"])],
        [few, ([0], ["lo", "mid"])],
        [([0], ["a", "b", "a"])],
    ):
        with pytest.raises(ValueError, match="one order"):
            nbo.sort(dictionaries(*chunks, ordered=True))


def test_a_table_of_text_numbers_and_times_keeps_its_gaps_and_times():
    instants = pd.to_datetime([1, None], unit="ns")
    table = pd.DataFrame(
        {"a": ["x", None], "b": [1.5, nan], "c": instants, "d": TOKYO.reindex([0, 1])}
    )
    assert nbo.nancount(table, axis=1).tolist() == [4, 0]
    assert nbo.ffill(table, axis=0)[1].tolist() == ["x", 1.5, instants[0], TOKYO[0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: nbo.nanmax(pd.DataFrame({"a": TOKYO, "b": NAIVE}), axis=1),
        lambda: nbo.nanmax([TOKYO, pd.Series(NAIVE)]),
        lambda: nbo.isin(pd.DataFrame({"a": NAIVE}), TOKYO),
        lambda: nbo.histogram(TOKYO, NAIVE.repeat(2)),
        lambda: nbo.histogram2d([0], TOKYO, [[0, 1], NAIVE.repeat(2)]),
        lambda: nbo.nanmax(TOKYO, initial=datetime.datetime(2020, 1, 1)),
    ],
)
def test_times_with_a_zone_are_never_compared_with_times_without(call):
    with pytest.raises(TypeError, match="give both a zone"):
        call()


def test_times_in_several_zones_are_instants():
    later = TOKYO.dt.tz_convert("UTC") + pd.Timedelta(1, "ns")
    assert nbo.nanmax(pd.DataFrame({"a": TOKYO, "b": later})) == later[0]
    assert nbo.nanmax(TOKYO.dt.as_unit("ns"), initial=later[0]) == later[0]
    edges = [later[0] + pd.Timedelta(hours, "h") for hours in (-1, 0, 1)]
    assert nbo.histogram(TOKYO, edges)[0].tolist() == [1, 0]


def test_the_unit_of_a_column_is_not_dropped_beside_another():
    lengths, edges = Column([1.0, 2], unit="km"), Column([0, 1500, 3000], unit="m")
    assert nbo.histogram2d(lengths, [0, 0], [edges, 1])[0].tolist() == [[1], [1]]
    with pytest.raises(TypeError, match="has the unit"):
        nbo.histogram(lengths, edges.quantity)
    with pytest.raises(TypeError, match="has the unit"):
        nbo.move_sum([lengths, [1, 2] * u.m], 2, axis=0)


def test_a_list_of_coordinates_is_not_rounded():
    assert nbo.move_sum([1, 2, 4], 2, x=[2**63 - 1, 2**63, 2**63 + 1]).tolist() == [1, 3, 6]


def test_a_series_must_agree_with_the_one_axis_that_has_labels():
    series = pd.Series([4.0, 2, 1], index=[30, 20, 10])
    with pytest.raises(ValueError, match="labels of b differ"):
        nbo.nancorr(FIELD, series, axis=0)
    assert nbo.nancorr(FIELD, series.sort_index(), axis=0)[0] == 1
    table = pl.DataFrame({"a": [1.0, 2, 3], "b": [10.0, 20, 30]})
    with pytest.raises(ValueError, match="labels of weights differ"):
        nbo.nanmean(table, axis=1, weights=pd.Series({"b": 1, "a": 0}))
    assert nbo.nanmean(table, axis=0, weights=pd.Series([0, 0, 1])).tolist() == [3, 30]


def test_a_condition_on_the_rows_of_a_square_frame_is_not_taken_for_one_on_its_columns():
    frame = pd.DataFrame([[1.0, 2], [3, 4]])
    with pytest.raises(ValueError, match="several axes"):
        nbo.nanmean(frame, axis=0, where=frame[0] > 2)


def test_a_labelled_coordinate_must_lie_along_the_axis():
    assert nbo.move_sum(FIELD, 15, x=FIELD.t, axis=0)[:, 0].tolist() == [1, 3, 6]
    with pytest.raises(ValueError, match="along axis 1"):
        nbo.move_sum(FIELD, 15, x=FIELD.t)


def test_a_list_of_text_does_not_spell_out_its_other_items():
    with nbo.strict(False):
        assert nbo.Labels(["nan", nan, "a"]).codes.tolist() == [1, -1, 0]
        assert nbo.index_in([1, "a"], ["1", "a", 1]).tolist() == [2, 1]
