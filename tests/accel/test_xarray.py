"""xarray's calls reach us, and give what they give without us."""

import contextlib
import functools
import subprocess
import sys
import warnings

import dask.array
import numpy as np
import pytest
import xarray as xr
from xarray.groupers import UniqueGrouper

from numbaops import accel
from numbaops.accel import _profile, _switch
from numbaops.accel._xarray.inputs import uses
from numbaops.accel._xarray.memory_order import axes_of
from tests.accel.differential import counted

pytestmark = pytest.mark.draft_kernels

LAZY = "lazy values, which may hold an infinity"

lazily = pytest.mark.parametrize("chunks", [None, {"time": 17, "y": 2}], ids=["numpy", "dask"])


@pytest.fixture(params=["alone", "flox"])
def grouper(request):
    """The entry that takes a group-by."""
    if request.param == "flox":
        pytest.importorskip("flox")
    with xr.set_options(use_flox=request.param == "flox"):
        yield "flox.groupby_reduce" if request.param == "flox" else "groupby"


def cube(chunks=None, dtype="f4", seed=0):
    """It has gaps, a slice that is all gaps, one with a single value, and a month without days."""
    rng = np.random.default_rng(seed)
    values = (280 + 9 * rng.standard_normal((4, 60, 3))).astype(dtype)
    if values.dtype.kind == "f":
        values[rng.random(values.shape) < 0.2] = values[0, :, 1:] = np.nan
        values[0, 7, 1] = 3
    days = xr.date_range("2020-01-01", periods=80, freq="2D")
    coords = {
        "time": ("time", days[days.month != 3][:60], {"axis": "T"}),
        "y": ("y", [10.0, 20, 30, 40], {"units": "degrees"}),
        "region": (("y", "x"), rng.integers(0, 3, (4, 3)), {"source": "atlas"}),
        "phase": ("time", np.where(np.arange(60) % 7, np.arange(60) % 3, np.nan), {"of": "moon"}),
        "height": 2,
    }
    air = xr.DataArray(values, coords, ("y", "time", "x"), "air", {"units": "K"})
    air.encoding["dtype"] = "int16"
    return air.copy(data=air.chunk(chunks).data) if chunks else air


def dataset(air):
    others = {"fixed": air.isel(time=0, drop=True), "code": ("time", ["a"] * 60), "flag": 1.5}
    return xr.Dataset({"air": air, **others, "turned": air.T}, attrs={"title": "weather"})


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


def outcome(call, context):
    """The result, which is computed outside the context, what was lazy in it, and the warnings."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        with context, dask.config.set(scheduler=refuse_to_compute):
            result = call()
        heard = {(x.category, str(x.message)) for x in heard}
        lazy = [x.chunks is not None for x in variables(result).values()]
        return result.compute(scheduler="sync"), lazy, heard


def variables(result):
    return result.variables if isinstance(result, xr.Dataset) else {0: result, **result.coords}


def check(call, entry, reason=None):
    """The entry takes the call, or declines it for the reason, and the result is xarray's own."""
    profile = _profile.Profile()
    want, *wanted = outcome(call, contextlib.nullcontext())
    got, *found = outcome(call, counted(profile))
    came = sum(count for label, count in profile.calls.items() if label.endswith(entry))
    stayed = [why for label, x in profile.reasons.items() if label.endswith(entry) for why in x]
    assert reason in stayed if reason else came, stayed
    assert not _switch.left_alone
    assert found == wanted
    assert (type(got), got.encoding) == (type(want), want.encoding)
    assert list(variables(got)) == list(variables(want))
    for name, own in variables(want).items():
        ours = variables(got)[name]
        assert (ours.dims, ours.dtype, ours.encoding) == (own.dims, own.dtype, own.encoding)
    xr.testing.assert_allclose(got, want, rtol=2e-4, atol=1e-20)
    if isinstance(want, xr.Dataset):
        xr.testing.assert_identical(got.copy(data={k: x.data for k, x in want.items()}), want)
    else:
        xr.testing.assert_identical(got.copy(data=want.data), want)


@lazily
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("mean", "max", "median", "count", "cumsum")],
        ("sum", {"min_count": 2}),
        ("std", {"ddof": 1}),
        ("mean", {"skipna": False}),
    ],
)
def test_reductions(name, options, chunks):
    reason = None
    if chunks and name == "max":
        reason = "dask picks the value, in the dtype that its chunk really has"
    elif chunks and "skipna" in options:
        reason = "skipna=False on lazy values"
    check(lambda: getattr(cube(chunks), name)("time", **options), f"xarray.{name}", reason)


def test_positions_and_their_error():
    check(lambda: cube()[1:].argmax("time"), "xarray.argmax")
    with accel.enabled(0), pytest.raises(ValueError, match=r"All.NaN"):
        cube().argmax("time")


@lazily
def test_quantiles(chunks):
    # No slice is all gaps, since NumPy would have to warn of each.
    check(lambda: cube(chunks).fillna(1).shift(time=1).quantile([0.1, 0.9], "time"), "nanquantile")
    check(lambda: cube(chunks).quantile(0.3, "time", skipna=False), ".quantile")


def test_a_lazy_mean_is_accurate_and_silent_without_the_accelerator():
    values = np.full((1_000_000, 2), [0.1, np.nan], np.float32)
    with accel.enabled():
        mean = xr.DataArray(values, dims=["time", "x"]).chunk(time=600_000).mean("time")
    np.testing.assert_array_equal(mean.values, values[0])


@lazily
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mean", {}),
        ("max", {"keep_attrs": False}),
        ("std", {"ddof": 1}),
        ("count", {}),
    ],
)
@pytest.mark.parametrize("center", [False, True])
def test_rolling(name, options, center, chunks):
    rolling = cube(chunks).rolling(time=4, min_periods=2, center=center)
    entry = "rolling.count" if name == "count" else "rolling"
    # Its deviations of float32 have one digit.
    with xr.set_options(use_numbagg=name != "std"):
        subtracts = chunks and name in ("mean", "std") and uses("bottleneck")
        check(lambda: getattr(rolling, name)(**options), entry, LAZY if subtracts else None)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
def test_rolling_exp(name):
    pytest.importorskip("numbagg")
    # numbagg's variance of a single value, or of equal ones, is rounding noise.
    air = cube(None, "f8").fillna(xr.DataArray(np.arange(60.0), dims="time"))
    rolling = air.rolling_exp(time=5)
    check(getattr(rolling, name), f"rolling_exp.{name}")


@lazily
def test_fills(chunks):
    pytest.importorskip("bottleneck")
    check(lambda: cube(chunks).ffill("time", limit=1), "ffill")
    check(lambda: cube(chunks).bfill("time"), "ffill")


GROUPINGS = {
    "month": lambda x: x.groupby("time.month"),
    "gaps": lambda x: x.groupby("phase"),
    "map": lambda x: x.groupby("region"),
    "bins": lambda x: x.groupby_bins("y", [0, 25, 27, 35]),
    "two": lambda x: x.groupby(phase=UniqueGrouper(), y=UniqueGrouper()),
    "resample": lambda x: x.resample(time="MS"),
}


@lazily
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_groupings(grouping, grouper, chunks):
    check(lambda: GROUPINGS[grouping](cube(chunks)).mean(), grouper)


@pytest.mark.parametrize("name", ["sum", "std", "max", "median", "count", "last"])
def test_grouped_reductions(name, grouper):
    check(lambda: getattr(cube().groupby("time.month"), name)(keep_attrs=False), grouper)


@lazily
def test_datasets(grouper, chunks):
    weather = dataset(cube(chunks))
    check(lambda: weather.groupby("time.month").mean(), grouper)
    check(lambda: weather.resample(time="MS").mean(), grouper)
    check(lambda: weather.drop_vars("code").rolling(time=3).max(), "rolling")


def test_a_long_lazy_resample_stays_in_chunks(grouper):
    air = cube({"time": 4})
    check(lambda: air.resample(time="3D").mean(), grouper)
    with accel.enabled(0):
        assert max(air.resample(time="3D").mean().chunksizes["time"]) < 20


def test_lazy_groups_that_would_not_fit_a_chunk_stay(grouper):
    with dask.config.set({"array.chunk-size": "64B"}):
        call = cube({"time": 4}).groupby("time.day").mean
        check(call, grouper, "the groups wouldn't fit in a chunk")


@lazily
def test_cov_and_corr(chunks):
    air, index = cube(chunks), cube(seed=1).isel(y=2, x=0, drop=True)[5:].rename("index")
    check(lambda: xr.corr(air, index, "time"), "corr", chunks and LAZY)
    check(lambda: xr.cov(index, air, "time"), "corr", chunks and LAZY)


@lazily
@pytest.mark.parametrize("name", ["sum", "mean", "var"])
def test_weighted(name, chunks):
    air = cube(chunks)
    weighted = air.weighted((air.y * (air.x > 0))[:3] / 7)
    check(lambda: getattr(weighted, name)(("time", "y")), f"weighted.{name}", chunks and LAZY)


@lazily
def test_polyfit(chunks):
    air = cube(chunks, "f8")
    check(lambda: air.polyfit("time", 1), "polyfit")


@pytest.mark.parametrize(
    ("call", "entry", "reason"),
    [
        (lambda x: x.astype("f2").max("time"), "xarray.max", "dtype float16"),
        (lambda x: x.mean("time", dtype="f8"), "xarray.mean", "dtype="),
        (lambda x: x.rolling(time=2, y=2).mean(), "rolling", "a window of several dimensions"),
        (lambda x: x.rolling(time=2).prod(), "rolling", "prod"),
        (lambda x: x.groupby("phase").reduce(np.max), "groupby", "a function of the caller's"),
        (lambda x: xr.cov(x, x, "time", ddof=2), "corr", "ddof="),
        (lambda x: xr.cov(x, x, "y", weights=x.y - 10), "corr", "weights that are lazy, NaN or 0"),
        (lambda x: x.weighted(x.y).mean("y", skipna=False), "weighted.mean", "skipna="),
        (lambda x: x[1:].polyfit("y", 1, full=True), "polyfit", "full="),
    ],
)
def test_what_stays(call, entry, reason):
    check(lambda: call(cube()), entry, reason)


def test_errors_are_xarrays():
    with accel.enabled(0):
        with pytest.raises(NotImplementedError, match="only works along an axis"):
            cube({"time": 17}).median()
        with xr.set_options(use_numbagg=False), pytest.raises(RuntimeError, match="requires"):
            cube().ffill("time")
        with pytest.raises(ValueError, match="cannot contain missing values"):
            xr.corr(cube(), cube(), "time", weights=cube().phase[::-1].fillna(1).shift(time=-1))


def test_either_array_of_a_pair_may_be_the_large_one():
    air, profile = cube(), _profile.Profile()
    with counted(profile, air.size):
        xr.cov(air[1, :, 0], air, "time")
    assert profile.calls["xarray.cov, corr"] == 1


def test_a_worker_that_imports_our_task_before_xarray_is_accelerated():
    script = """
from numbaops import accel
accel.install()
import numbaops.accel._xarray.linear_fit, xarray
assert xarray.core.duck_array_ops.count in accel._patching.originals
"""
    subprocess.run([sys.executable, "-Werror::RuntimeWarning", "-c", script], check=True)


@pytest.mark.parametrize("bottleneck", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (1, 0, 2)])
def test_results_have_xarrays_memory_order(order, bottleneck, grouper):
    if bottleneck:
        pytest.importorskip("bottleneck")
    air = cube(dtype="f8").fillna(1)
    air = air.copy(data=air.data.transpose(order).copy().transpose(np.argsort(order)))
    rolling, months = air.rolling(time=3), air.groupby("time.month")
    calls = [air.mean, air.median, air.argmax, air.cumsum, air.count, air.weighted(air.y).mean]
    calls += [functools.partial(xr.corr, air, air * air), *[air.ffill] * bottleneck]
    calls = [functools.partial(call, "time") for call in calls]
    calls += [rolling.mean, rolling.max, rolling.count, months.mean, air.resample(time="MS").sum]
    with xr.set_options(use_bottleneck=bottleneck, use_numbagg=False):
        want = [axes_of(call().data) for call in calls]
        with accel.enabled(0):
            assert [axes_of(call().data) for call in calls] == want


@pytest.mark.parametrize("name", ["min", "max", "median"])
def test_windows_round_large_integers_as_xarray_does(name):
    call = getattr(xr.DataArray(2**60 + np.arange(9) * 99, dims="x").rolling(x=3), name)
    want = call()
    check(call, "rolling")
    with accel.enabled(0):
        xr.testing.assert_identical(call(), want)


def test_windows_whose_integer_sums_wrap_around_stay():
    with xr.set_options(use_numbagg=False):
        call = xr.DataArray(2**62 + np.arange(9), dims="x").rolling(x=3).sum
        check(call, "rolling", "integers whose sums may wrap around")


def test_groups_with_infinities_or_too_few_values_stay(grouper):
    air = cube(dtype="f8")
    air.data[2, 5:7, 1] = np.inf, -np.inf
    months = air.groupby("time.month")
    with xr.set_options(use_numbagg=False):
        check(months.std, grouper, "an infinity")
        check(months.sum, grouper, "it raises FloatingPointError")
        check(months.median, grouper, "an infinity, or values near it")
        check(air.rolling(time=3).var, "rolling", "an infinity")
        if grouper != "groupby":
            check(functools.partial(cube().groupby("time.day").var, ddof=2), grouper, "ddof=")


def test_small_arrays_stay():
    profile = _profile.Profile()
    with counted(profile, 1000):
        cube().groupby("time.month").mean().std("x").rolling(y=2).max()
    assert not profile.calls


def _hidden(chunk, dtype):
    """Two copies of a chunk, in a dask array that declares plain chunks of this dtype."""
    lazy = dask.array.from_delayed(dask.delayed(chunk), chunk.shape, meta=np.empty(0, dtype))
    values = dask.array.concatenate([lazy, lazy])
    return xr.DataArray(values, {"k": ("x", np.arange(len(values)) % 2)}, ["x"], "depth")


MASKED = np.ma.masked_equal([2.0, -999, 6], -999)


@pytest.mark.parametrize("name", ["max", "min", "argmax", "mean", "std", "count"])
@pytest.mark.parametrize(
    ("chunk", "dtype"),
    [
        (np.array([1.5, 7.75]), "i8"),
        (np.array([0.1, 7.7]), "f4"),
        (np.array([1, 8]), "f8"),
        (MASKED, "f8"),
        (MASKED.astype("i8"), "i8"),
    ],
)
def test_chunks_unlike_their_meta_give_xarrays_answer(name, chunk, dtype):
    reduce = getattr(_hidden(chunk, dtype), name)
    want = reduce("x").compute().item()
    with accel.enabled(0):
        got = reduce("x").compute().item()
    assert got == (pytest.approx(want) if name in ("mean", "std") else want)


def test_a_covariance_reads_floats_that_are_declared_as_integers():
    x = _hidden(np.array([1.5, 7.75]), "i8")
    check(lambda: xr.cov(x, x), "corr", LAZY)


def test_masked_chunks_are_gaps_in_windows_and_groups(grouper):
    hidden, loaded = _hidden(MASKED, "f8"), _hidden(MASKED.filled(np.nan), "f8").compute()
    for call in (
        lambda x: x.rolling(x=2, min_periods=1).max(),
        lambda x: x.groupby("k").mean(),
        lambda x: x.sum(),
    ):
        with accel.enabled(0):
            xr.testing.assert_identical(call(hidden).compute(), call(loaded))


@pytest.mark.parametrize("numbagg", [False, True])
def test_a_whole_float32_field_is_accurate_with_bottleneck(numbagg):
    pytest.importorskip("bottleneck")
    values = (1e4 + np.random.default_rng(0).standard_normal((2000, 500))).astype("f4")
    with xr.set_options(use_bottleneck=True, use_numbagg=numbagg, use_flox=False):
        with accel.enabled():
            assert xr.DataArray(values).std().item() == pytest.approx(values.std(dtype="f8"))
        for dim in (None, ["y", "time", "x"]):
            check(functools.partial(cube().std, dim), "xarray.std")
            check(functools.partial(cube().sum, dim), "xarray.sum")
            if not numbagg:
                check(functools.partial(cube().median, dim), "xarray.median")
        check(cube()[1, :, 0].groupby("time.month").std, "groupby")


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i4"])
def test_cov_and_corr_leave_numbagg_alone(dtype, monkeypatch):
    numbagg = pytest.importorskip("numbagg")
    air, index = cube(dtype=dtype), cube(dtype=dtype, seed=1)[2, :, 0]
    calls = [functools.partial(function, air, index, "time") for function in (xr.corr, xr.cov)]
    with xr.set_options(use_numbagg=False):
        wanted = [call() for call in calls]
    for name in ("nanmean", "nanstd", "nansum"):
        monkeypatch.setattr(numbagg, name, refuse_to_compute)
    for call, want in zip(calls, wanted, strict=True):
        with accel.enabled(air.size):
            got = call()
        assert (got.dtype, got.name, got.attrs) == (want.dtype, want.name, want.attrs)
        xr.testing.assert_allclose(got, want, rtol=1e-3)


@pytest.mark.parametrize(
    ("call", "entry"),
    [
        (lambda x: x.rolling(time=3).mean(), "rolling"),
        (lambda x: xr.cov(x, x.time.dt.day, "time"), "corr"),
        (lambda x: x.weighted(x.y).var("y"), "weighted.var"),
        (lambda x: x[1:].argmax("time"), "xarray.argmax"),
    ],
)
def test_infinities_stay_with_xarray(call, entry):
    pytest.importorskip("bottleneck")
    air = cube(dtype="f8")
    air[2, 5, 1] = np.inf
    with xr.set_options(use_bottleneck=True):
        check(lambda: call(air), entry, "an infinity")
