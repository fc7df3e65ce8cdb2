"""Every public function, on masks, nulls, units, categories, zones and labels: right or refused."""

import datetime
import inspect
import warnings
from functools import partial

import astropy.units as u
import netCDF4
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import scipy.sparse
import xarray as xr
from astropy.nddata import CCDData
from astropy.table import Column, MaskedColumn, Table
from astropy.utils.masked import Masked
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import autograd
from numbaops._calls.foreign import roles

pytestmark = pytest.mark.draft_kernels

Quantity = pint.UnitRegistry().Quantity
VALUES = np.array([3, 0, 1, 4, 0, 1, 6, 2])
GAPS = VALUES == 0
WITH_NAN, OTHER = np.where(GAPS, nan, VALUES), np.array([2.0, 7, 1, 8, 2, 9, 4, 5])
NULLS = [int(x) or None for x in VALUES]
HIDDEN = np.ma.array(np.where(GAPS, 99, VALUES), mask=GAPS)

NOT_OF_VALUES = {"FallbackError", "strict", "get_num_threads", "set_num_threads", "to_device"}
NOT_OF_VALUES |= {"to_host", "fuse", "Labels", "reduce_by", "scan_by", *roles.CREATING}
# The matrices take no single column.
NAMES = sorted({*nbo.__all__} - NOT_OF_VALUES - {"nancovmatrix", "nancorrmatrix"})
# What each function is given for its other required parameters, by their names.
REQUIRED = {"window": 3, "alpha": 0.5, "q": 0.4, "kth": range(8), "b": OTHER, "y": OTHER}
REQUIRED |= {"test_elements": [1.0, 99], "keys": [1.0, 99]}


def run(name, x, scale=1):
    """The function `name` of `x`. `scale` is the unit of any values that `x` is compared with."""
    function, edges = getattr(nbo, name), np.array([0.5, 2.5, 100]) * scale
    if name == "lexsort":
        return function((OTHER, x))
    if name == "searchsorted":
        return function(edges, x)
    if name in ("digitize", "histogram"):
        return function(x, edges)
    if name in ("isin", "index_in"):
        return function(x, np.array([1.0, 99]) * scale)
    _, *parameters = inspect.signature(function).parameters.values()
    options = {p.name: REQUIRED[p.name] for p in parameters if p.default is p.empty}
    has_window = "window" in options and name != "move_count"
    return function(x, **options, **{"min_count": 2} if has_window else {})


def floats(result):
    """Each array of a result, with NaN for what is masked or null."""
    if isinstance(result, tuple):
        return [x for part in result for x in floats(part)]
    if isinstance(result, Masked):
        result = np.ma.array(result.unmasked, mask=result.mask)
    if isinstance(result, pd.Series | pl.Series):
        result = [nan if x is None or x is pd.NA else x for x in result.to_list()]
    return [np.ma.filled(np.ma.array(result, float, subok=False), nan)]


def are_equal(first, second):
    pairs = zip(floats(first), floats(second), strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, equal_nan=True) for a, b in pairs)


@pytest.fixture(autouse=True)
def _numpy_may_answer():
    with nbo.strict(False):
        yield


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return HIDDEN


def netcdf():
    dataset = netCDF4.Dataset(f"{id(object())}.nc", "w", diskless=True)
    dataset.createDimension("time", VALUES.size)
    variable = dataset.createVariable("depth", "i2", ("time",), fill_value=-999)
    variable[:], variable.units = HIDDEN, "m"
    return variable


@pytest.fixture(scope="module")
def masks():
    variable = netcdf()
    yield {
        "integers": HIDDEN,
        "floats": HIDDEN.astype(float),
        "subclass": HIDDEN.view(type("Subclass", (np.ma.MaskedArray,), {})),
        "MaskedColumn": MaskedColumn(HIDDEN, unit="m"),
        "Masked": Masked(HIDDEN.data, GAPS),
        "CCDData": CCDData(HIDDEN.data, mask=GAPS, unit="adu"),
        "__array__": Wrapper(),
        "NetCDF": variable,
    }
    variable.group().close()


def dictionary(values):
    return pa.chunked_array([pa.array(x).dictionary_encode() for x in (values[:3], values[3:])])


NULLABLE = {
    "pandas Int64": pd.Series(NULLS, dtype="Int64"),
    "pandas Float64": pd.Series(NULLS, dtype="Float64"),
    "pandas categories": pd.Categorical(NULLS),
    "Polars": pl.Series(NULLS, dtype=pl.Int8),
    "Arrow": pa.array(NULLS),
    "Arrow's chunked dictionary": dictionary(NULLS),
    "Arrow's dictionary with a null": pa.array(NULLS).dictionary_encode(null_encoding="encode"),
}


CUMULATIVE = "cumsum", "nancumsum", "cumprod", "nancumprod"


def with_gaps(name):
    """The result in which NaN stands for each gap, or which leaves the gaps out."""
    if name == "run_length":
        return run(name, ~GAPS)
    if name in roles.BINNING | {*roles.NEUTRAL}:
        kept = VALUES[~GAPS]
        return nbo.histogram2d(kept, OTHER[~GAPS]) if name == "histogram2d" else run(name, kept)
    return run(name, WITH_NAN)


@pytest.mark.parametrize("name", NAMES)
def test_masks_are_gaps(name, masks):
    skips = name in roles.MASK_AWARE | roles.QUANTILES and f"nan{name}" in NAMES
    want = with_gaps(f"nan{name}" if skips else name)
    if name in roles.PREDICATES | {*CUMULATIVE, "searchsorted", "digitize"}:
        want = np.where(GAPS, nan, want)
    for kind, x in masks.items():
        if (name, kind) == ("bincount", "floats"):
            continue
        with warnings.catch_warnings(action="ignore"):
            got = run(name, x)
        if kind == "Masked" and name in ("sum", "prod", *CUMULATIVE):
            # In astropy's own arithmetic a mask spreads, as NaN does.
            assert are_equal(got, run(name, WITH_NAN))
            continue
        if name == "argsort":
            got, want = WITH_NAN[np.asarray(got)], np.sort(WITH_NAN)
        assert are_equal(got, want), (kind, got, want)


@pytest.mark.parametrize("name", NAMES)
def test_nulls_are_gaps(name):
    want = with_gaps(name)
    for kind, x in NULLABLE.items():
        if (name, kind) == ("bincount", "pandas Float64"):
            continue
        try:
            with nbo.strict():
                got = run(name, x)
        except nbo.FallbackError:
            # NumPy leaves this call to the column's own method.
            assert name in roles.MASK_AWARE | {"argpartition"}, kind
        else:
            assert are_equal(got, want), (kind, got, want)


def test_gaps_in_other_arguments(masks):
    for x in (*masks.values(), *NULLABLE.values()):
        for function in (nbo.nansum, nbo.nanmean, nbo.nanstd, partial(nbo.nancov, b=OTHER**2)):
            assert function(OTHER, weights=x) == function(OTHER, weights=WITH_NAN)
        assert_array_equal(nbo.to_host(x), WITH_NAN)
        assert nbo.nancorr(OTHER, x) == nbo.nancorr(OTHER, WITH_NAN)
        assert_array_equal(nbo.move_cov(OTHER, x, 3, 2), nbo.move_cov(OTHER, WITH_NAN, 3, 2))
        assert nbo.isin([99, 0, 4], x).tolist() == [False, False, True]
        assert nbo.index_in([99, 0, 4], x).tolist() == [-1, -1, 3]
        assert nbo.histogram(OTHER, [0, 10], weights=x)[0] == [17]
        assert nbo.bincount([0] * 8, x) == [17]
        assert nbo.quantile(OTHER, 0.9, weights=x, method="inverted_cdf") == 8
        for call in (
            partial(nbo.searchsorted, x, pl.Series([2])),
            partial(nbo.digitize, OTHER, x),
            partial(nbo.histogram, OTHER, x),
            partial(nbo.percentile, OTHER, x),
            partial(nbo.full_like, OTHER, x),
        ):
            with pytest.raises(ValueError, match="masked or null"):
                call()
        with pytest.raises(ValueError, match="be finite"):
            nbo.interpolate(OTHER, x=x)
    assert nbo.sum(OTHER[:3], where=np.ma.array([True] * 3, mask=[0, 1, 0])) == 3
    assert nbo.sum(OTHER[:3], where=pl.Series([True, None, True])) == 3


def test_our_own_options_take_masks(masks):
    for x in masks.values():
        assert nbo.nanmean(x, weights=OTHER) == nbo.nanmean(WITH_NAN, weights=OTHER)
        assert np.isnan(nbo.nansum(x, min_count=7))
        assert nbo.nanargmax(x, default=-1) == 6
        assert are_equal(nbo.sort(x, descending=True), [6, 4, 3, 2, 1, 1, nan, nan])


def test_reported_masks():
    image = CCDData([[4, 6, 500]], mask=[[0, 0, 1]], unit="adu")
    assert nbo.sigma_clipped_stats(image).mean == 5
    sample = np.ma.array([0.5, 1.5, 1.6], mask=[0, 1, 0])
    assert nbo.histogram(sample, [0, 1, 2])[0].tolist() == [1, 1]
    assert nbo.nancount(np.ma.masked_all((2, 2)), axis=0).tolist() == [0, 0]


def test_a_list_of_masked_arrays_keeps_its_masks():
    frames = [OTHER, HIDDEN]
    assert_array_equal(nbo.nanmean(frames, 0), np.where(GAPS, OTHER, (OTHER + VALUES) / 2))
    assert nbo.max([frames, frames]) == 9
    assert nbo.nancount(frames) == 14


def test_rearranged_values_keep_their_mask_and_dtype():
    found = nbo.unique(np.ma.array(np.uint8([255, 7, 255, 255]), mask=[0, 0, 1, 0]))
    assert (found.tolist(), found.dtype) == ([7, 255, None], np.uint8)
    assert nbo.unique(np.ma.array([2**60 + 1, 2**60, 0], mask=[0, 0, 1])).tolist() == [
        *(2**60, 2**60 + 1, None)
    ]
    assert nbo.unique(np.ma.array(["b", "x", "a"], mask=[0, 1, 0])).tolist() == ["a", "b", None]


def test_masked_records_are_refused():
    table = Table({"a": MaskedColumn([1, 2], mask=[0, 1])})
    for records in (table, table.as_array()):
        with pytest.raises(TypeError, match="one by one"):
            nbo.unique(records)


DAY = datetime.datetime(2024, 1, 1)
PRESENT = [True, "a", b"a", DAY, DAY.date(), DAY.replace(tzinfo=datetime.UTC), DAY - DAY, 1.5, 7]


def on_arrow(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)))


@pytest.mark.parametrize("make", [pd.Series, pd.array, on_arrow, pl.Series, pa.array, dictionary])
def test_nulls_of_every_type(make):
    for value in PRESENT:
        column = make([value, None, value, value])
        assert (nbo.nancount(column), nbo.anynan(column), nbo.allnan(column)) == (3, True, False)
        assert nbo.index_in(column, column).tolist() == [0, -1, 0, 0]
        assert_array_equal(nbo.nanrankdata(column), [2, nan, 2, 2])
        assert nbo.unique(column, return_counts=True)[1].tolist() == [3, 1]
        assert nbo.nancount(nbo.ffill(column) if value == 7 else make([value] * 4)) == 4


def test_objects_beside_nulls_need_no_order():
    column = pd.Series(["b", None, 1, "b"])
    assert nbo.ffill(column).tolist() == ["b", "b", 1, "b"]
    assert nbo.unique(column, sorted=False, return_counts=True)[1].tolist() == [2, 1, 1]


def test_columns_of_nothing_but_nulls():
    for column in (pa.array([None] * 2), pl.Series([None] * 2), pd.Categorical([None] * 2)):
        assert nbo.nancount(column) == 0
    assert nbo.nancount(pa.chunked_array([], pa.dictionary(pa.int8(), pa.int64()))) == 0


def frames(columns):
    table = pl.DataFrame(columns)
    return table, table.to_arrow(), table.to_pandas(), table.to_pandas().convert_dtypes()


def test_frames_with_nulls():
    for frame in frames({"a": [1.5, None, 2.5], "b": [None, 4, 6]}):
        with nbo.strict():
            assert nbo.nanmean(frame, 0).tolist() == [2, 5]


@pytest.mark.parametrize(
    "name", [x for x in NAMES if "move" in x or "fill" in x] + ["push", "interpolate"]
)
def test_a_frame_needs_its_axis(name):
    for frame in frames({"a": [191, 192], "b": [12, None]}):
        with pytest.raises(TypeError, match="pass axis=0"):
            run(name, frame)


def test_a_frame_is_filled_down_its_columns():
    for frame in frames({"a": [191, 192], "b": [12, None]}):
        assert nbo.ffill(frame, axis=0).tolist() == [[191, 12], [192, 12]]


def test_dimensions_are_matched_by_name():
    x = xr.DataArray(OTHER[:4].reshape(2, 2), dims=("y", "x"), coords={"y": [10, 20]})
    weights = xr.DataArray([3.0, 1], dims="y", coords={"y": [10, 20]})
    assert_allclose(nbo.nancorr(x, x.T), 1)
    assert_allclose(nbo.nanmean(x, weights=weights), x.weighted(weights).mean())
    assert_allclose(nbo.nanmean(x, 1, weights=weights), x.mean("x"))
    assert_allclose(nbo.nancov(weights, x, 0), xr.cov(weights, x, "y"))
    assert nbo.nansum(x, where=(x > 5).T) == 15
    assert nbo.histogram(x, [0, 5, 10], weights=x.T)[0].tolist() == [3, 15]
    with pytest.raises(ValueError, match="broadcast them first"):
        nbo.nancorr(x, x.rename(y="z"))
    with pytest.raises(ValueError, match="align them first"):
        nbo.nanmean(x, 0, weights=weights[::-1])


def test_indexes_must_agree():
    series = pd.Series(OTHER)
    for call in (
        nbo.nancorr,
        nbo.nanlinregress,
        nbo.histogram2d,
        partial(nbo.move_cov, window=2),
        lambda a, b: nbo.nanmean(a, weights=b),
        lambda a, b: nbo.lexsort((a, b)),
        lambda a, b: nbo.nanmean([a, b], axis=0),
        lambda a, b: nbo.nancov(a.to_frame(), b, axis=0),
    ):
        call(series, series * 2)
        with pytest.raises(ValueError, match="align them first"):
            call(series, series.sort_values())
    frame = pd.DataFrame({"a": [1.0, 2], "b": [5.0, 3]})
    assert nbo.nansum(frame, weights=pd.Series([1.0, 0])) == 6
    assert nbo.nansum(frame, weights=pd.Series({"a": 1.0, "b": 0})) == 3
    for table in frames(frame.to_dict("list")):
        with pytest.raises(ValueError, match="align them first"):
            nbo.nancorr(table, frame[["b", "a"]], axis=0)
    assert nbo.isin(series, series[::-1]).all()


UNITS = {
    "astropy": u.Quantity,
    "pint": Quantity,
    "pint in xarray": lambda values, unit: xr.DataArray(Quantity(values, unit)),
}


def in_metres(result):
    if isinstance(result, tuple):
        return tuple(map(in_metres, result))
    result = result.data if isinstance(result, xr.DataArray) else result
    if isinstance(result, u.Quantity):
        return result.si.value
    return result.to_base_units().magnitude if isinstance(result, Quantity) else result


@pytest.mark.parametrize("name", NAMES)
def test_no_result_depends_on_the_unit(name):
    for kind, make in UNITS.items():
        if "xarray" in kind and name in ("argmin", "argmax", "cumprod"):
            # NumPy hands these to methods that can't take its arguments, or that mislay the unit.
            continue
        metre = (u.Quantity if kind == "astropy" else Quantity)(1, "m")
        try:
            with warnings.catch_warnings(action="ignore"):
                got = run(name, make(OTHER / 1000, "km"), metre * 1.001)
        except (TypeError, u.UnitsError):
            assert name not in roles.UNITLESS - {*roles.NEUTRAL} - roles.MASK_AWARE - {
                "argpartition"
            }, kind
        else:
            assert are_equal(in_metres(got), run(name, OTHER, 1.001)), kind


@pytest.mark.parametrize("make", [*UNITS.values(), lambda values, unit: Column(values, unit=unit)])
def test_units_are_converted_to_compare(make):
    far, table = make(np.array([2.0]), "km"), make(np.array([2.0, 2000]), "m")
    assert nbo.index_in(far, table).tolist() == [1]
    assert nbo.isin(table, far).tolist() == [False, True]
    assert (
        nbo.searchsorted(table, far, "right").tolist() == nbo.digitize(far, table).tolist() == [2]
    )
    with pytest.raises(TypeError, match="can't be converted"):
        nbo.index_in(far, make(np.array([2.0]), "s"))


@pytest.mark.parametrize("make", [u.Quantity, Quantity])
def test_a_unit_in_another_argument_cancels_or_is_refused(make):
    lengths = make(OTHER, "m")
    assert nbo.nanmean(OTHER, weights=lengths) == nbo.nanmean(OTHER, weights=OTHER)
    assert in_metres(nbo.nanmean([lengths, make(OTHER / 1000, "km")], 0)) == pytest.approx(OTHER)
    for call in (
        partial(nbo.nansum, OTHER, weights=lengths),
        partial(nbo.nancov, OTHER, lengths),
        partial(nbo.full_like, OTHER, lengths[0]),
        partial(nbo.nanmax, OTHER, initial=lengths[0]),
        partial(nbo.isin, OTHER, lengths),
    ):
        with pytest.raises(TypeError, match="unit"):
            call()


SIZES = ["small", "medium", "large"]
CODES = np.array([1, 2, nan, 0, 2, 0, 1, 1])


def ordered(categories):
    codes = np.nan_to_num(CODES, nan=-1).astype(int)
    column = pd.Categorical.from_codes(codes, categories, ordered=True)
    return [column, pd.Series(column), pa.array(column), pa.chunked_array([pa.array(column)])]


@pytest.mark.parametrize("name", sorted(roles.LOCATING | roles.SELECTING | roles.ORDERING_VALUES))
def test_ordered_categories_keep_their_order(name):
    enum = pl.Series(ordered(SIZES)[2]).cast(pl.Enum(SIZES))
    cases = [(x, kinds) for kinds in (SIZES, [30, 20, 10]) for x in ordered(kinds)]
    for column, categories in [*cases, (enum, SIZES)]:
        if name in roles.ORDERING_VALUES:
            with pytest.raises(TypeError, match="ordered categorical"):
                run(name, column)
            continue
        try:
            with nbo.strict():
                got = run(name, column)
        except nbo.FallbackError:
            # The column's own method has the last word.
            assert name in roles.MASK_AWARE | {"argpartition"}
            continue
        if name in roles.SELECTING:
            got = np.reshape(
                [categories.index(x) if x == x else nan for x in np.ravel(got).tolist()],
                np.shape(got),
            )
        assert are_equal(got, run(name, CODES))


def test_zoned_times_compare_as_instants():
    oslo = pd.Series(pd.to_datetime(["2024-01-01 01:00", "2024-06-01 02:00"])).dt.tz_localize(
        "Europe/Oslo"
    )
    utc = oslo.dt.tz_convert("UTC")
    instants = np.array(["2024-01-01", "2024-06-01"], "M8[ns]")
    kinds = oslo, utc, pl.from_pandas(oslo), pa.array(utc), oslo.astype("category"), [*oslo]
    for first in kinds:
        for second in (*kinds[:5], instants):
            assert nbo.index_in(first, second).tolist() == [0, 1]
            assert nbo.isin(first, second).all()
    assert nbo.searchsorted(oslo, pl.from_pandas(utc), "right").tolist() == [1, 2]
    assert [str(x) for x in nbo.sort(oslo[::-1])] == [str(x) for x in oslo]
    assert str(nbo.nanmax(oslo)) == str(oslo[1])
    for naive in (pd.Series(instants), pl.Series(instants), [DAY]):
        with pytest.raises(TypeError, match="give both a zone"):
            nbo.isin(oslo, naive)


def test_pythons_times_match_numpys():
    for value, array in [(DAY, np.array([DAY], "M8[ns]")), (DAY - DAY, np.zeros(1, "m8[ns]"))]:
        assert nbo.index_in(array, [None, value]).tolist() == [1]
        assert nbo.isin(array, [value]).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_sparse_matrix_is_refused_unless_it_has_the_method(name):
    matrix = scipy.sparse.csr_array(np.eye(2))
    if name in ("sum", "mean", "min", "max", "argmin", "argmax"):
        assert run(name, matrix) == getattr(np, name)(np.eye(2))
    else:
        with pytest.raises(TypeError, match="toarray"):
            run(name, matrix)


def test_what_only_converts_refuses_a_mask():
    with pytest.raises(TypeError, match="masked values"):
        autograd.Tensor(OTHER) + Wrapper()


def test_a_mask_beside_a_unit():
    for x in (Quantity(HIDDEN, "km"), Masked(HIDDEN.data * u.km, GAPS)):
        assert in_metres(nbo.median(x)) == 2500
        assert_array_equal(in_metres(nbo.ffill(x)), nbo.ffill(WITH_NAN) * 1000)
    with pytest.raises(ValueError, match="masked or null values in weights"):
        nbo.histogram(OTHER * u.m, weights=HIDDEN)


def test_nested_nulls_round_no_id():
    ids = [2**60 + 1, None]
    for column in (pl.Series([ids], dtype=pl.Array(pl.Int64, 2)), pc.run_end_encode(pa.array(ids))):
        with pytest.raises(ValueError, match="would be rounded"):
            nbo.unique(column)


def test_a_dataset_is_refused():
    with pytest.raises(TypeError, match="one of its variables"):
        nbo.nanmean(xr.Dataset({"a": ("x", OTHER)}))
