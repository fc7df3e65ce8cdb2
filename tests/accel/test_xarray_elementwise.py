"""xarray's arithmetic, masks, interpolation and counts of booleans reach us, and are unchanged."""

import functools
import operator

import numpy as np
import pytest
import xarray as xr

from numbaops import accel
from tests.accel.differential import steps
from tests.accel.test_xarray import GROUPINGS, check, cube, dataset, grouper  # noqa: F401

pytestmark = pytest.mark.draft_kernels


@pytest.fixture(autouse=True)
def without_numbagg():
    """It would compile its own kernels for the plain calls."""
    with xr.set_options(use_numbagg=False):
        yield


@pytest.fixture(params=["alone", "bottleneck"])
def helper(request):
    if request.param == "bottleneck":
        pytest.importorskip("bottleneck")
    with xr.set_options(use_bottleneck=request.param == "bottleneck"):
        yield request.param


def check_with_layout(call, entry, reason=None, *, is_exact=False):
    check(call, entry, reason)
    want = call()
    with accel.enabled(0):
        got = call()
    assert steps(got.data) == steps(want.data)
    assert not is_exact or got.data.tobytes() == want.data.tobytes()


@pytest.mark.parametrize("name", ["sub", "truediv", "gt", "eq"])
def test_operators(name):
    function, air = getattr(operator, name), cube() / 100
    for other in 2, np.float64(0.5), air.T, air.isel(time=3), air.y:
        check_with_layout(lambda x=other: function(air, x), "arithmetic", is_exact=True)
    check_with_layout(lambda: function(3, air), "arithmetic", is_exact=True)
    check(lambda: function(dataset(air)[["air", "turned"]], 2), "arithmetic")
    check(lambda: function(cube({"time": 17}), 2), "arithmetic", "a Array")


def test_powers():
    for exponent in 2, 0.5, 1.7:
        check_with_layout(lambda x=exponent: cube() ** x, "arithmetic", is_exact=True)


def test_arithmetic_by_groups():
    normal = cube().groupby("time.month").mean()
    check_with_layout(lambda: cube().groupby("time.month") - normal, "arithmetic", is_exact=True)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_where(dtype):
    air = cube(dtype=dtype)
    for call in (
        lambda: air.where(air > 280),
        lambda: air.T.where(air.y > 10, -1),
        lambda: xr.where(air > 280, 1.5, air.T),
        lambda: air.fillna(0),
    ):
        check_with_layout(call, "where", is_exact=True)


@pytest.mark.parametrize("name", ["idxmax", "idxmin"])
def test_coordinates_of_extremes(name):
    want = getattr(cube(), name)("time")
    with accel.enabled(0):
        xr.testing.assert_identical(getattr(cube(), name)("time"), want)
    check(lambda: getattr(cube(), name)("y"), name.replace("idx", "arg"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_attrs": False},
        {"use_coordinate": False},
        {"max_gap": "6D"},
        {"max_gap": 2, "use_coordinate": False},
        {"dim": "y", "max_gap": 20},
        {"dim": "x"},
        {"limit": 1},
        {"limit": 2, "max_gap": "8D"},
    ],
    ids=str,
)
def test_interpolate_na(options, helper):
    if "max_gap" in options and helper == "alone":
        with accel.enabled(0), pytest.raises(RuntimeError, match="requires"):
            cube().interpolate_na(**{"dim": "time"} | options)
        return
    options = {"dim": "time"} | options
    check_with_layout(lambda: cube().interpolate_na(**options), "interpolate_na")
    reason = "axes that aren't in C order" if options.keys() & {"max_gap", "limit"} else None
    check_with_layout(lambda: cube().T.interpolate_na(**options), "interpolate_na", reason)
    check(lambda: cube().to_dataset().interpolate_na(**options), "interpolate_na")


def test_interpolation_that_stays():
    infinite = cube().where(cube() != 3, np.inf)
    reason = "an infinity, or values near it"
    check(lambda: infinite.interpolate_na("time"), "interpolate_na", reason)
    check(lambda: cube().interpolate_na("time", limit=0), "interpolate_na", "limit=")


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("min_periods", [None, 2])
def test_rolling_booleans(name, min_periods, helper):
    for hot in cube() > 280, cube().T > 280:
        rolling = hot.rolling(time=5, min_periods=min_periods)
        check_with_layout(getattr(rolling, name), "rolling")
        if helper == "alone":
            rolling = hot.rolling(time=4, min_periods=min_periods, center=True)
            check_with_layout(getattr(rolling, name), "rolling")


@pytest.mark.parametrize("name", ["sum", "mean", "max", "any", "all", "count", "std"])
def test_groups_of_booleans(name, grouper):  # noqa: F811
    hot = cube() > 280
    check(getattr(hot.groupby("time.month"), name), grouper)
    check(getattr(hot.resample(time="QS"), name), grouper)


@pytest.mark.parametrize("name", ["mean", "median", "max", "count", "quantile"])
def test_groups_over_further_dimensions(name, grouper):  # noqa: F811
    around = cube().rolling(time=5, center=True).construct("window")
    arguments = [[0.1, 0.9]] * (name == "quantile")
    for dims in ["time", "window"], ["window", "y", "time"], ["x", "y", "time", "window"]:
        method = getattr(around.groupby("time.month"), name)
        check(lambda: method(*arguments, dim=dims), grouper)  # noqa: B023
    if name != "quantile":
        check(lambda: getattr(around.resample(time="QS"), name)(["time", "window"]), grouper)


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("grouping", ["gaps", "map", "resample"])
def test_quantiles_of_groups_without_flox(grouping):
    """The dtype depends on whether the first slice of each group has values."""
    with xr.set_options(use_flox=False):
        for air, q in (cube(), 0.3), (cube()[:, :, ::-1], [0.1, 1]), (cube().T, [0.5]):
            groups = GROUPINGS[grouping](air)
            check_with_layout(functools.partial(groups.quantile, q), "quantile.groupby")
        check(lambda: groups.quantile(0.5, keep_attrs=False), "groupby", "keep_attrs=False")
