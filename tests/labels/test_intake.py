"""Masks, nulls, categories, units, zones and axis labels, in the functions by label and joins."""

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo

pytestmark = pytest.mark.draft_kernels

nan = np.nan
ID = 2**60
Quantity = pint.UnitRegistry().Quantity
LABELS = np.array([0, 0, 0, 1, 1, 2])
# The last group is masked entirely.
MASKED = np.ma.array([-999, 2.0, 6, 5, 999, 999], mask=[1, 0, 0, 0, 1, 1])
RANKED = pd.Categorical([2, 1, None, 3, 2], [3, 2, 1], ordered=True)


class Variable:
    """Like NetCDF's, it gives a masked array when it is converted."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


def masked(items):
    return np.ma.array([x or 0 for x in items], mask=[x is None for x in items])


NULLABLE = pytest.mark.parametrize(
    "column",
    [
        masked,
        lambda items: pd.Series(items, dtype="Int64"),
        lambda items: pd.Series(pd.array(items, "Int64"), dtype="category"),
        pl.Series,
        pa.array,
        lambda items: pa.chunked_array([items[:2], items[2:]]).dictionary_encode(),
    ],
    ids=["masked", "pandas", "categorical", "polars", "arrow", "dictionary"],
)


@pytest.mark.parametrize("values", [MASKED, MASKED.astype("i2"), Variable()], ids=type)
@pytest.mark.parametrize(
    ("func", "want"),
    [
        ("sum", [8, 5, nan]),
        ("nansum", [8, 5, 0]),
        ("mean", [4, 5, nan]),
        ("min", [2, 5, nan]),
        ("median", [4, 5, nan]),
        ("nancount", [2, 1, 0]),
        ("nunique", [2, 1, 0]),
        ("size", [3, 2, 1]),
        ("any", [True, True, False]),
    ],
)
def test_masked_values_are_skipped(values, func, want):
    assert_array_equal(nbo.reduce_by(values, LABELS, func).values, want)


@pytest.mark.parametrize("dtype", ["f8", "M8[D]"])
def test_positions_and_ends_pass_over_a_mask(dtype):
    values = MASKED[:5].astype("i8").astype(dtype)
    assert nbo.reduce_by(values, LABELS[:5], "argmax").values.tolist() == [2, 3]
    assert_array_equal(nbo.reduce_by(values, LABELS[:5], "first").values, values.data[[1, 3]])


def test_a_nan_beside_a_mask_is_skipped_only_when_asked():
    values = np.ma.array([nan, 1, 9], mask=[0, 0, 1])
    assert nbo.reduce_by(values, [0, 0, 0], "nansum").values.tolist() == [1]
    with pytest.raises(ValueError, match="use nansum"):
        nbo.reduce_by(values, [0, 0, 0], "sum")
    assert nbo.reduce_by(np.ma.masked_invalid([nan, 1]), [0, 0], "sum").values.tolist() == [1]


def test_scans_and_expand_of_masked_values():
    assert_array_equal(nbo.scan_by(MASKED, LABELS, "cumsum"), [nan, 2, 8, 5, nan, nan])
    assert_array_equal(nbo.scan_by(MASKED, LABELS, "ffill"), [nan, 2, 6, 5, 5, nan])
    assert_array_equal(nbo.Labels([1, 0]).expand(MASKED[:2]), [2, nan])


def test_masked_options_leave_their_elements_out():
    x, labels = np.array([100.0, 1, 5]), [0, 0, 0]
    weights = np.ma.array([9.0, 1, 3], mask=[1, 0, 0])
    assert nbo.reduce_by(x, labels, "nanmean", weights=weights).values.tolist() == [4]
    assert nbo.reduce_by(x, labels, "sum", where=weights > 0).values.tolist() == [6]
    assert_allclose(nbo.reduce_by(x, labels, "nancorr", b=weights).values, [1])
    how = {"q": 1, "method": "inverted_cdf", "weights": weights}
    assert nbo.reduce_by(x, labels, "quantile", **how).values.tolist() == [5]


@NULLABLE
def test_null_labels_have_no_group_and_leave_ids_exact(column):
    labels = column([ID + 1, None, ID, ID + 1])
    values, groups = nbo.reduce_by([1, 10, 100, 1000], labels, "sum")
    assert (values.tolist(), groups.tolist()) == ([100, 1001], [ID, ID + 1])
    assert nbo.Labels(labels, [ID + 1]).codes.tolist() == [0, -1, -1, 0]
    pairs = nbo.Labels((labels, np.array([5, 6, 7, 5])))
    assert [x.tolist() for x in pairs.groups] == [[ID, ID + 1], [7, 5]]
    assert pairs.codes.tolist() == [1, -1, 0, 1]


def test_null_labels_beside_lazy_ones():
    labels = masked([1, None, 2]), da.zeros(3, chunks=2)
    assert nbo.Labels(labels, ([2, 1], [0, 0])).codes.compute().tolist() == [1, -1, 0]


def test_labels_that_are_all_masked_have_no_groups():
    assert nbo.reduce_by([1.0, 2], masked([None, None]), "sum").values.shape == (0,)


def test_a_null_in_an_arrow_dictionary_has_no_group():
    table = pa.table(pd.DataFrame({"k": pd.Categorical(["a", None, "b"])}))
    with nbo.strict(False):
        assert nbo.reduce_by([1, 10, 100], table["k"], "sum").values.tolist() == [1, 100]


@NULLABLE
def test_ids_beside_nulls_stay_exact_as_values(column):
    ids, labels = column([ID + 1, None, ID, ID + 3]), [0, 0, 0, 1]
    assert nbo.reduce_by(ids, labels, "nanmax").values.tolist() == [ID + 1, ID + 3]
    assert nbo.reduce_by(ids, labels, "nunique").values.tolist() == [2, 1]
    assert nbo.reduce_by(ids, labels, "nancount").values.tolist() == [2, 1]
    assert nbo.scan_by(ids, labels, "ffill").tolist() == [ID + 1, ID + 1, ID, ID + 3]
    filled = nbo.reduce_by(ids, labels, "nanmax", groups=[1, 2], fill_value=-1)
    assert filled.values.tolist() == [ID + 3, -1]
    with pytest.raises(ValueError, match="would be rounded"):
        nbo.reduce_by(ids, labels, "nansum")


@NULLABLE
def test_a_join_on_ids_with_nulls(column):
    values, keys = column([ID + 1, None, ID, 0]), column([None, ID, ID + 1])
    assert nbo.index_in(values, keys).tolist() == [2, -1, 1, -1]
    assert nbo.index_in((values, [1, 1, 2, 1]), (keys, [1, 1, 1])).tolist() == [2, -1, -1, -1]


def test_rows_with_a_null_key_survive_deduplication():
    key = np.array([1, 1, 2]), np.array([71, 71, nan])
    first = nbo.index_in(key, key)
    assert ((first == np.arange(3)) | (first < 0)).tolist() == [True, False, True]


def test_nulls_in_booleans_and_text_are_gaps():
    for values in pl.Series([True, None, False]), pd.Series(["b", None, "a"]):
        assert nbo.reduce_by(values, [0, 0, 0], "nancount").values.tolist() == [2]
        assert nbo.reduce_by(values, [0, 0, 0], "nunique").values.tolist() == [2]
    assert nbo.reduce_by(pl.Series([False, None]), [0, 0], "any").values.tolist() == [False]


@pytest.mark.parametrize("ranked", [RANKED, pd.Series(RANKED), pa.array(RANKED)], ids=type)
def test_ordered_categories_keep_their_order(ranked):
    values, groups = nbo.reduce_by([1, 10, 100, 1000, 10_000], ranked, "sum")
    assert (values.tolist(), groups.tolist()) == ([1000, 10_001, 10], [3, 2, 1])
    assert nbo.Labels(ranked, [1, 2]).codes.tolist() == [1, 0, -1, -1, 1]
    assert nbo.Labels((ranked, np.zeros(5))).groups[0].tolist() == [3, 2, 1]

    labels = [0, 0, 1, 1, 1]
    assert nbo.reduce_by(ranked, labels, "nanmax").values.tolist() == [1, 2]
    assert nbo.reduce_by(ranked, labels, "nanargmin").values.tolist() == [0, 3]
    assert nbo.reduce_by(ranked, labels, "nanmin", initial=3).values.tolist() == [3, 3]
    assert nbo.reduce_by(ranked, labels, "nansum").values.tolist() == [3, 5]
    for fill in 3, nan:
        filled = nbo.reduce_by(ranked, labels, "nanmax", groups=[0, 9], fill_value=fill)
        assert_array_equal(filled.values, [1, fill])
    with pytest.raises(ValueError, match="fill_value must be"):
        nbo.reduce_by(ranked, labels, "nanmax", fill_value=0)
    with pytest.raises(TypeError, match="ordered categorical"):
        nbo.reduce_by(ranked, labels, "nanmedian")


@pytest.mark.parametrize("order", [["low", "mid", "high"], ["a", "b", "c"]])
def test_ordered_text_categories(order):
    items = [order[k] for k in (1, 2, 0)]
    for column in (
        pd.Categorical(items, order, ordered=True),
        pl.Series(items, dtype=pl.Enum(order)),
    ):
        assert nbo.reduce_by(column, [0, 0, 1], "max").values.tolist() == [order[2], order[0]]
        with nbo.strict(False):
            assert nbo.Labels(column).groups.tolist() == order


@pytest.mark.parametrize("make", [Quantity, u.Quantity], ids=["pint", "astropy"])
def test_units_are_converted_or_refused(make):
    def assert_is(found, numbers, unit):
        assert type(found) is type(want := make(np.array(numbers), unit))
        assert np.all(found == want)

    km, m = make(np.array([2.0, 4]), "km"), make(np.array([2.0, 2000]), "m")
    assert nbo.index_in(km, m).tolist() == [1, -1]
    assert nbo.searchsorted(km, m).tolist() == [0, 0]
    assert nbo.digitize(m, km).tolist() == [0, 1]
    assert_is(nbo.reduce_by([1, 2], km, "sum").groups, [2, 4], "km")
    assert_is(nbo.Labels(km).groups, [2, 4], "km")
    values, groups = nbo.reduce_by([1, 10], km, "sum", groups=m)
    assert values.tolist() == [0, 1]
    assert_is(groups, [2, 2000], "m")
    assert_is(nbo.reduce_by(km, [0, 0], "mean").values, [3], "km")
    assert_is(nbo.reduce_by(km, [0, 0], "max", groups=[0, 1], fill_value=m[1]).values, [4, 2], "km")
    assert_is(nbo.Labels([1, 0]).expand(km), [4, 2], "km")
    for call in (
        lambda: nbo.reduce_by(km, [0, 0], "var"),
        lambda: nbo.scan_by(km, [0, 0], "cumsum"),
        lambda: nbo.reduce_by(km, [0, 0], "max", initial=5),
        lambda: nbo.reduce_by([1.0, 2], [0, 0], "sum", fill_value=m[0]),
        lambda: nbo.Labels(km, [2.0]),
    ):
        with pytest.raises(TypeError, match="unit"):
            call()


def test_zoned_times_are_instants():
    utc = pd.Series(pd.date_range("2024-01-01", periods=3, tz="UTC", unit="ns"))
    oslo = utc.dt.tz_convert("Europe/Oslo")
    assert nbo.index_in(utc, pl.from_pandas(oslo)).tolist() == [0, 1, 2]
    assert nbo.searchsorted(oslo, pa.array(utc)).tolist() == [0, 1, 2]
    assert nbo.Labels(oslo).groups.tolist() == oslo.tolist()
    for groups in utc[1:], utc[1:].tolist(), pl.from_pandas(utc[1:]):
        assert nbo.Labels(oslo, groups).codes.tolist() == [-1, 0, 1]
    assert nbo.reduce_by(oslo, [0, 0, 0], "mean").values.tolist() == [oslo[1]]
    with pytest.raises(TypeError, match="zone"):
        nbo.Labels(oslo, utc.dt.tz_localize(None))


def test_dimensions_are_matched_by_name():
    x = xr.DataArray([[1.0, 2], [30, 40]], dims=("y", "x"))
    regions = xr.DataArray([[0, 0], [1, 1]], dims=("y", "x"))
    for labels in regions, regions.T, nbo.Labels(regions.T):
        assert nbo.reduce_by(x, labels, "sum").values.tolist() == [3, 70]
    assert nbo.reduce_by(x, regions, "sum", (1, 0)).values.tolist() == [3, 70]
    assert nbo.Labels((regions, regions.T)).codes.tolist() == [[0, 0], [1, 1]]
    assert nbo.Labels((x, x.T)).groups[1].tolist() == [1, 2, 30, 40]
    weights = xr.DataArray([1.0, 0], dims="y")
    assert nbo.reduce_by(x, regions, "nansum", weights=weights).values.tolist() == [3, 0]
    assert_allclose(nbo.reduce_by(x, regions, "nancorr", b=x.T).values, [1, 1])
    with pytest.raises(ValueError, match="dimensions"):
        nbo.reduce_by(x, regions[:, 0], "sum", axis=1)


def test_indexes_that_disagree_are_refused():
    frame = pd.DataFrame({"k": [0, 1], "v": [1.0, nan]})
    k, v = frame["k"], frame["v"]
    assert nbo.reduce_by(v[::-1], k[::-1], "nansum", weights=v[::-1]).values.tolist() == [1, 0]
    for call in (
        lambda: nbo.reduce_by(v, k[::-1], "sum"),
        lambda: nbo.reduce_by(v, nbo.Labels(k[::-1]), "sum"),
        lambda: nbo.reduce_by(v, k, "nansum", weights=v[::-1]),
        lambda: nbo.reduce_by(frame, k, "sum", axis=1),
        lambda: nbo.reduce_by(v, k[::-1], "nancov", 0, b=np.eye(2)),
        lambda: nbo.scan_by(v, k[::-1], "cumsum"),
        lambda: nbo.Labels((k, k[::-1])),
        lambda: nbo.index_in((k, v[::-1]), (k, v)),
    ):
        with pytest.raises(ValueError, match=r"labels of .* differ"):
            call()


def test_a_scan_of_a_frame_needs_its_axis():
    frame = pd.DataFrame({"a": [191, 192], "b": [12, nan]})
    assert nbo.scan_by(frame, [0, 0], "ffill", 0).tolist() == [[191, 12], [192, 12]]
    with pytest.raises(TypeError, match="axis=0"):
        nbo.scan_by(frame, [0, 0], "ffill")


def test_gaps_in_times_are_skipped():
    seconds, labels = np.array([1, 900, 3], "m8[s]"), [0, 0, 0]
    hidden = np.ma.array(seconds, mask=[0, 1, 0])
    for func, want in ("sum", 4), ("mean", 2), ("argmax", 2), ("argmin", 0):
        assert nbo.reduce_by(hidden, labels, func).values.astype(int).tolist() == [want]
        nulls = pd.Series(hidden.filled(np.timedelta64("NaT", "s")))
        assert nbo.reduce_by(nulls, labels, f"nan{func}").values.astype(int).tolist() == [want]
    assert_array_equal(nbo.scan_by(hidden, labels, "cumsum"), np.array([1, "NaT", 4], "m8[s]"))
    filled = nbo.reduce_by(nulls, labels, "nanmax", groups=[1], fill_value=pd.NaT)
    assert np.isnat(filled.values).all()


def test_pythons_times_match_nanoseconds():
    days = pd.date_range("2024-01-01", periods=2, unit="ns")
    for keys in [days[1]], [days[1].to_pydatetime()], [days[1].date()]:
        assert nbo.index_in(days.values, keys).tolist() == [-1, 0]
        assert nbo.Labels(days.values, keys).codes.tolist() == [-1, 0]


def test_one_dimensional_operands_lie_along_the_axis():
    square, labels, line = np.arange(9.0).reshape(3, 3), [0, 0, 0], np.array([3.0, 1, 1])
    means = nbo.reduce_by(square, labels, "nanmean", 0, weights=line).values
    assert_allclose(means, [[1.8, 2.8, 3.8]])
    for a, b in (square, line), (line, square):
        assert_allclose(nbo.reduce_by(a, labels, "nancov", 0, b=b).values, [[-3, -3, -3]])


def test_a_quantile_that_picks_an_id_does_not_round_it():
    ids = pl.Series([ID + 1, None, ID + 3])
    with pytest.raises(ValueError, match="would be rounded"):
        nbo.reduce_by(ids, [0, 0, 0], "nanquantile", q=0, method="lower")
