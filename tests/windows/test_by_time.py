"""Moving windows by a coordinate `x`."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from tests.support.op_table import LAYOUTS
from tests.support.window_table import TABLE, WINDOWS, bursts, hostile

pytestmark = [pytest.mark.draft_kernels, pytest.mark.filterwarnings("ignore:(All-NaN|invalid)")]

DAY = np.timedelta64(1, "D")
DAYS = np.array(["2020-01-01", "2020-01-01", "2020-01-03"], "M8[D]")


@pytest.mark.parametrize("row", WINDOWS, ids=str)
def test_each_window_is_of_its_own_values(row):
    for turn, window in enumerate([1, 7, 150, 10**4]):
        arrays = [
            hostile((450,), seed=turn + k, wild=0.02 / (1 + turn**3)) for k in range(row.arrays)
        ]
        options = {"center": turn % 2 == 0, "min_count": (None, 3)[turn == 1]}
        row.check(*arrays, window=window, x=bursts(450, turn), **options)


@pytest.mark.parametrize("name", ["move_mean", "move_argmax", "move_rank"])
def test_many_slices_with_one_coordinate_or_one_each(name):
    values, x = hostile((3, 140, 11), "f4"), bursts(140)
    each = np.stack([bursts(140, seed) for seed in range(3)])[..., None]
    TABLE[name].check(values, window=90, x=x, axis=1)
    TABLE[name].check(values, window=90, x=each, axis=1, center=True)
    TABLE[name].check(values[..., 0], window=90, x=each[..., 0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    values, x = hostile((2, 100, 9), "f4"), bursts(100)
    got = nbo.move_mean(LAYOUTS[layout](values), 90, axis=1, x=LAYOUTS[layout](x))
    assert_array_equal(got, nbo.move_mean(values, 90, axis=1, x=x), strict=True)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(
    ("dtype", "window"),
    [("f8", 2.5), ("i2", 2.5), ("u8", 5), ("M8[s]", np.timedelta64(4500, "ms")), ("m8[h]", DAY)],
)
def test_kinds_of_coordinate(dtype, window, center):
    values, ticks = hostile((130,)), bursts(130)
    width = window / np.ones((), dtype.replace("M", "m")) if dtype[0] in "mM" else window
    want = TABLE["move_sum"].check(values, window=width, x=ticks, center=center)
    assert_array_equal(nbo.move_sum(values, window, x=ticks.astype(dtype), center=center), want)


def test_coordinates_at_the_ends_of_their_range():
    ones, ends = np.ones(4), np.array([-(2**63), -(2**63) + 1, 2**63 - 2, 2**63 - 1])
    for x in ends, ends.view("u8") + np.uint64(2**63):
        assert nbo.move_sum(ones, 2, x=x).tolist() == [1, 2, 1, 2]
        assert nbo.move_sum(ones, 9, x=x, center=True).tolist() == [2, 2, 2, 2]
        assert nbo.move_sum(ones, 2**64 - 1, x=x).tolist() == [1, 2, 3, 3]
        assert nbo.move_sum(ones, inf, x=x).tolist() == [1, 2, 3, 4]
    assert nbo.move_sum(ones, 1e-9, x=[0, 1e17, 1e17, 1e300]).tolist() == [1, 2, 2, 1]
    centuries = np.array(["1700", "1800", "2100", "2200"], "M8[ns]")
    assert nbo.move_sum(ones, 365 * 450 * DAY, x=centuries).tolist() == [1, 2, 3, 3]


def test_equal_times_share_a_window():
    for window in (3 * DAY, datetime.timedelta(3), pd.Timedelta("3D")):
        for x in (DAYS, pd.DatetimeIndex(DAYS, tz="Asia/Tokyo"), pd.Series(DAYS)):
            assert nbo.move_sum([1, 2, 4], window, x=x).tolist() == [3, 3, 7]


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", ["7s", "40s"])
def test_against_pandas(window, center):
    times = (bursts(200) + np.arange(200)).astype("M8[s]")
    series = pd.Series(hostile((200,), wild=0), times)
    for name in ("mean", "max", "median"):
        got = TABLE[f"move_{name}"].function(
            series, pd.Timedelta(window), x=series.index, center=center
        )
        assert_allclose(got, getattr(series.rolling(window, center=center), name)())


def test_flat_data_and_overflow():
    x, signs = bursts(400), np.resize([1.0, 1, -1, -1], 400)
    assert (nbo.move_mean(np.full(400, 10.01), 999, x=x) == 10.01).all()
    assert not nbo.move_var(np.full(400, 10.01), 999, x=x).any()
    assert_allclose(
        nbo.move_mean(signs * 2.0**1023, 999, x=x), nbo.move_mean(signs, 999, x=x) * 2.0**1023
    )


def test_graphs_and_empty_arrays():
    values, x = graph.placeholder("a", (None, 2), "f4"), graph.placeholder("x", (None,), "i8")
    result = nbo.move_sum(values, 2, axis=0, x=x)
    assert (result.shape, result.dtype) == ((None, 2), "f4")
    assert graph.run(result, {"a": np.ones((3, 2), "f4"), "x": np.array([0, 1, 5])})[
        :, 0
    ].tolist() == [1, 2, 1]
    for function in (nbo.move_sum, nbo.move_median):
        assert function(np.ones((2, 0)), 2, x=np.ones(0)).shape == (2, 0)
        assert function(np.ones((0, 2)), 2, x=np.ones(2)).shape == (0, 2)
        assert function([5], 2, x=[1]).tolist() == [5]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"x": [0, 2, 1]}, ValueError, "falls to 1 at place 2"),
        ({"x": [0, nan, 1]}, ValueError, "is nan at place 1"),
        ({"x": [-inf, 0, 1]}, ValueError, "is -inf at place 0"),
        ({"x": np.ma.array([0, 1, 2], mask=[0, 0, 1])}, ValueError, "at place 2"),
        (
            {"x": pd.DatetimeIndex(["2020", None, "2021"]), "window": DAY},
            ValueError,
            "NaT at place 1",
        ),
        ({"x": [[0, 1, 2], [0, 2, 1]]}, ValueError, r"at index \(1, 2\)"),
        ({"x": [0, 1]}, ValueError, r"x of shape \(1, 2\)"),
        ({"x": ["a", "b", "c"]}, TypeError, "dtype <U1 as x"),
        ({"x": DAYS}, TypeError, "window must be a timedelta"),
        ({"x": DAYS, "window": "3D"}, TypeError, "window must be a timedelta"),
        ({"x": DAYS, "window": np.timedelta64(1, "M")}, TypeError, "months differ"),
        ({"x": DAYS, "window": np.timedelta64("NaT", "D")}, ValueError, "above 0"),
        ({"x": [0, 1, 2], "window": DAY}, TypeError, "x must be times"),
        ({"x": [0, 1, 2], "window": 0}, ValueError, "above 0"),
        ({"x": [0, 1, 2], "min_count": 0}, ValueError, "at least 1"),
        ({"x": [0, 1, 2], "mode": "wrap"}, ValueError, "has no mode"),
        ({"x": [0, 1, 2], "axis": (0, 1)}, ValueError, "one axis"),
        ({"window": DAY}, TypeError, "times as x"),
    ],
)
def test_errors(options, error, words):
    with pytest.raises(error, match=words):
        nbo.move_sum(np.ones((2, 3)), **{"window": 2} | options)
