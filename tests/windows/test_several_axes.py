"""Moving windows over several axes, and the modes that say what lies beyond the ends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops._core import windows
from tests.support.op_table import LAYOUTS
from tests.support.window_table import TABLE, WINDOWS, hostile

pytestmark = [pytest.mark.draft_kernels, pytest.mark.filterwarnings("ignore:(All-NaN|invalid)")]

SEVERAL = [row for row in WINDOWS if "arg" not in row.name]


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(windows, "_SLABS_PER_BATCH", 1 << 22)


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("turn", range(len(SEVERAL)), ids=[row.name for row in SEVERAL])
def test_each_window_is_of_its_own_values(turn):
    row, mode = SEVERAL[turn], windows.MODES[turn % 4]
    arrays = [hostile((23, 3, 19), "f4", turn + k, wild=0.003) for k in range(row.arrays)]
    row.check(*arrays, window=(4, 3), axis=(2, 0), min_count=5, center=True, mode=(mode, None))
    row.check(*arrays, window=(2, 7), axis=(0, -1), min_count=1)


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("name", ["move_mean", "move_std", "move_quantile", "move_rank"])
def test_large_windows_and_three_axes(name):
    image, cube = hostile((310, 9), wild=1e-4), hostile((9, 8, 7), wild=0.002)
    TABLE[name].check(image, window=(140, 2), axis=(0, 1), min_count=1, center=True)
    TABLE[name].check(image.T, window=(2, 140), axis=(0, 1), min_count=1, mode="wrap")
    TABLE[name].check(cube, window=3, axis=(0, 1, 2), min_count=9, center=True, mode="wrap")


@pytest.mark.parametrize("mode", windows.MODES)
@pytest.mark.parametrize("name", ["move_sum", "move_argmax", "move_median"])
def test_modes_on_one_axis_of_any_length(name, mode):
    for length, window in [(1, 4), (2, 5), (5, 24), (90, 6), (40, 131), (400, 300)]:
        for center in (False, True):
            values = hostile((length,), wild=0.1 / window)
            TABLE[name].check(values, window=window, min_count=1, center=center, mode=mode)


@pytest.mark.parametrize("mode", windows.MODES)
def test_against_scipy(mode):
    ndimage = pytest.importorskip("scipy.ndimage")
    image = np.random.default_rng(0).integers(0, 255, (12, 17), np.uint8)
    filters = {
        "mean": ndimage.uniform_filter,
        "max": ndimage.maximum_filter,
        "median": ndimage.median_filter,
    }
    for name, theirs in filters.items():
        size = (3, 5) if name == "median" else (4, 5)
        got = getattr(nbo, f"move_{name}")(image, size, axis=(0, 1), center=True, mode=mode)
        assert_allclose(got, theirs(image.astype("f8"), size, mode=mode))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    values, options = hostile((3, 20, 35), "f4"), {"axis": (1, 2), "mode": ("wrap", None)}
    for function in (nbo.move_mean, nbo.move_median):
        got = function(LAYOUTS[layout](values), (3, 4), 2, **options)
        assert_array_equal(got, function(values, (3, 4), 2, **options), strict=True)


def test_a_gap_spoils_nothing_and_flat_data_stays_flat():
    for value in (1, 10.01, 1.2e308):
        image = np.full((9, 9), value, "f8")
        image[2, 3] = np.nan
        assert (nbo.move_mean(image, (3, 3), 1, (0, 1), center=True) == value).all()
        assert not nbo.move_var(image, (3, 3), 1, (0, 1), center=True).any()
    assert np.isnan(nbo.move_mean(image, (3, 3), axis=(0, 1), center=True, mode="wrap")).sum() == 9


def test_long_integers():
    ids = 2**62 + np.arange(12).reshape(3, 4) ** 2 % 7
    TABLE["move_std"].check(ids, window=2, axis=(0, 1), min_count=1, mode=(None, "wrap"))
    TABLE["move_rank"].check(ids, window=3, mode="wrap")
    with pytest.raises(ValueError, match="move_rank over several axes"):
        nbo.move_rank(ids, 2, axis=(0, 1))


def test_graphs_and_empty_arrays():
    options, image = {"axis": (0, 1), "mode": "wrap"}, hostile((2, 4), wild=0)
    for function in (nbo.move_sum, nbo.move_median):
        result = function(graph.placeholder("a", (None, 4), "f8"), 3, 1, **options)
        assert (result.shape, result.dtype) == ((None, 4), "f8")
        assert_array_equal(graph.run(result, {"a": image}), function(image, 3, 1, **options))
        assert function(image[:0], 3, **options).shape == (0, 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"window": (2, 2)}, ValueError, "window has 2 entries, so axis must name as many"),
        ({"axis": (1, -1)}, ValueError, "different axes"),
        ({"axis": ()}, ValueError, "one or more"),
        ({"window": (2, 0), "axis": (0, 1)}, ValueError, "at least 1"),
        (
            {"window": (3, 2), "axis": (0, 1)},
            ValueError,
            r"window \(3\) is longer than the axis \(2\)",
        ),
        ({"axis": (0, 1), "min_count": 5}, ValueError, r"from 1 to the window's size \(4\)"),
        ({"mode": "constant"}, ValueError, "mode must be None, for gaps, or one of"),
        ({"mode": ("wrap", None)}, ValueError, "mode has 2 entries"),
        ({"axis": (0, 1)}, ValueError, "move_argmax counts places along one axis"),
    ],
)
def test_errors(options, error, words):
    function = nbo.move_argmax if "argmax" in words else nbo.move_sum
    with pytest.raises(error, match=words):
        function(np.ones((2, 3)), **{"window": 2} | options)
