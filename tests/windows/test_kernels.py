"""The kernels of windows and fills on the CPU: their numbers, layouts and threads."""

import tracemalloc

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops._core import plans
from numbaops._cpu.windows import order_short
from tests.support.op_table import LAYOUTS
from tests.support.window_table import RUNNING, TABLE, WINDOWS, bursts, hostile, windows_of

pytestmark = pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty|Degrees of freedom|invalid)")

# Lanes that are stretches of one slice, neighbours in memory, and gathered.
SHAPES = [((700,), 0), ((150, 37), 0), ((8, 170), 1)]


@pytest.mark.parametrize("row", WINDOWS, ids=str)
def test_each_window_is_of_its_own_values(row):
    for turn, window in enumerate([1, 2, 7, 32, 33, 100, 129, 200, 1000]):
        shape, axis = SHAPES[turn % 3]
        arrays = [hostile(shape, seed=turn + k, wild=0.2 / (window + 5)) for k in range(row.arrays)]
        for center in (False, True):
            row.check(*arrays, window=window, min_count=window // 9 + 1, axis=axis, center=center)


@pytest.mark.parametrize("row", RUNNING, ids=str)
def test_each_scan(row):
    for shape, axis in [((90,), 0), ((40, 19), 0), ((5, 40), 1)]:
        row.check(hostile(shape, wild=0.01 * ("exp" not in row.name)), axis=axis)


@pytest.mark.parametrize("name", ["move_sum", "move_std", "move_argmax", "move_median"])
@pytest.mark.parametrize("window", [4500, 5001])
def test_windows_whose_cores_are_long_too(name, window):
    x = hostile((6000,), wild=0)
    x[[5, 5900]] = 1e17
    for center in (False, True):
        got = TABLE[name].function(x, window, 1, center=center)[::97]
        want = TABLE[name].oracle(windows_of(x.astype("g"), window, center=center)[::97])
        assert_allclose(got, want.astype("f8"), rtol=3e-14)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout):
    x = hostile((5, 150, 35), "f4")
    for name, window, axis in [("move_std", 3, 0), ("move_mean", 140, 1), ("move_median", 9, 2)]:
        got = TABLE[name].function(LAYOUTS[layout](x), window, 2, axis)
        assert_array_equal(got, TABLE[name].function(x, window, 2, axis), strict=True)


@pytest.mark.parametrize("name", ["move_quantile", "move_rank"])
def test_both_methods_of_order_agree(name, monkeypatch):
    x = hostile((3, 5000))
    calls = [{"window": w, "min_count": 1, "center": w == 60} for w in (1, 5, 60)]
    found = [TABLE[name].check(x, **call) for call in calls]
    monkeypatch.setattr(order_short, "_LONGEST_BYTES", 0)
    plans.forget()
    for call, want in zip(calls, found, strict=True):
        assert_array_equal(TABLE[name].check(x, **call), want)
        assert_array_equal(TABLE[name].check(x.T.copy(), axis=0, **call), want.T)
    plans.forget()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("move_sum", {"window": 7}),
        ("move_std", {"window": 50_000, "min_count": 1}),
        ("move_median", {"window": 1001, "min_count": 1}),
        ("move_exp_nanvar", {"alpha": 0.01}),
        ("move_exp_nanmean", {"alpha": 0.01, "adjust": False, "min_count": 5}),
        ("interpolate", {}),
        ("bfill", {"limit": 9}),
    ],
)
def test_a_long_series_has_no_seams_at_any_number_of_threads(name, options, threads):
    x, function = hostile((300_001,), wild=0), TABLE[name].function
    found = []
    for count in (1, 2, 5):
        threads(count)
        found.append(function(x, **options))
    assert len({result.tobytes() for result in found}) == 1
    # These pieces are too short to be cut, and are cut off elsewhere.
    for start in range(0, 200_000, 41_003):
        piece = function(x[start : start + 100_000], **options)[50_000:-100]
        assert_allclose(found[0][start + 50_000 :][: piece.size], piece, rtol=1e-12)


def test_cases_that_other_libraries_get_wrong():
    assert_array_equal(nbo.move_sum([1, inf, 2, 3, 4], 2), [nan, inf, inf, 5, 7])
    assert nbo.move_mean([1, 1e36, 2, 3, 4, 5], 3)[-1] == 4
    assert nbo.move_var([0.3, 91.7, 0.6, 0.1, 0.1, 0.1, 0.1], 3)[-1] == 0
    assert nbo.move_mean([2.0, 4], 5, min_count=1).tolist() == [2, 3]
    for gap in (60, 5000):
        x = [5] + [nan] * gap + [9]
        assert nbo.move_exp_nanvar(x, alpha=0.5)[-1] == 8
        assert nbo.move_exp_nanmean(x, alpha=0.5)[-2:].tolist() == [5, 9]


@pytest.mark.parametrize("window", [3, 40, 300])
def test_nothing_lingers_after_a_wild_stretch(window):
    x = np.concatenate([hostile((400,), wild=0.1), [1.7e308] * 3, np.full(window + 9, 0.1)])
    assert nbo.move_var(x, window)[-10:].tolist() == [0] * 10
    assert nbo.move_std(x, window)[-10:].tolist() == [0] * 10
    x[-window - 9 :] = 0
    assert nbo.move_mean(x, window)[-10:].tobytes() == bytes(80)


@pytest.mark.parametrize("window", [4, 40, 300])
def test_only_a_result_can_leave_the_range(window):
    signs = np.resize([1, 1, -1, -1], 2 * window)
    assert nbo.move_sum(signs * 2.0**1023, window)[window - 1 :].tolist() == [0] * (window + 1)
    assert_allclose(nbo.move_mean(abs(signs) * 1.2e308, window)[-1], 1.2e308, rtol=1e-15)
    assert nbo.move_sum(abs(signs) * 1.2e308, window)[-1] == inf
    for size in (1e160, 1e-170, 1.7e308):
        assert_allclose(nbo.move_std(signs * size, window)[window:], size, rtol=1e-14)
    assert_allclose(nbo.move_var(signs * 1e154, window)[window:], 1e308, rtol=1e-14)


def test_a_correlation_stays_in_range():
    a, b = hostile((2, 300), wild=0)
    for window in (5, 200):
        assert_allclose(
            nbo.move_corr(a * 1e200, b * 1e-200, window, 3),
            nbo.move_corr(a, b, window, 3),
            atol=1e-9,
        )


@pytest.mark.parametrize(("name", "outlier"), [("mean", 1e300), ("sum", 1e300), ("std", 1e160)])
def test_an_outlier_that_has_decayed_never_returns(name, outlier):
    function, x = TABLE[f"move_exp_nan{name}"].function, np.resize([1.0, 2, 4], 200_000)
    x[100:5000] = nan
    want = function(x, alpha=0.5)
    x[[99, 66_660, 133_330]] = outlier
    is_far = np.ones(x.size, bool)
    is_far[99:5001] = is_far[66_660:69_000] = is_far[133_330:136_000] = False
    assert_allclose(function(x, alpha=0.5)[is_far], want[is_far], rtol=1e-14)


def test_exponential_windows_stay_in_range():
    assert_allclose(nbo.move_exp_nanmean([1.2e308] * 99, alpha=0.01), 1.2e308, rtol=1e-14)
    x = np.resize([1.0, 2, 4], 3000)
    assert_allclose(
        nbo.move_exp_nanstd(x * 1e200, alpha=0.5), nbo.move_exp_nanstd(x, alpha=0.5) * 1e200
    )
    for size, adjust in [(1e-170, True), (1e-300, False), (4e307, False)]:
        got, want = (nbo.move_exp_nanstd(x * k, alpha=0.5, adjust=adjust) for k in (size, 1))
        assert_allclose(got, want * size, rtol=1e-14)
    spoilt = np.concatenate([[1e300], x])
    assert_allclose(*[nbo.move_exp_nanvar(y, alpha=0.5)[-1] for y in (spoilt, x)], rtol=1e-14)
    assert nbo.move_exp_nanmean([inf, *x], alpha=0.5)[-1] == inf
    assert nbo.move_exp_nanmean([inf, nan, 2], alpha=1).tolist() == [inf, inf, 2]


@pytest.mark.parametrize(("name", "most"), [("move_std", 1.5), ("move_median", 1.2)])
@pytest.mark.parametrize("window", [9, 2000])
def test_data_is_read_in_place(name, most, window, threads):
    threads(2)
    x = hostile((1_000_000,), wild=0)[::-1]
    TABLE[name].function(x, window)
    tracemalloc.start()
    TABLE[name].function(x, window)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * x.nbytes


@pytest.mark.parametrize(("name", "most"), [("move_std", 1.8), ("move_median", 1.9)])
def test_a_long_series_with_bursts(name, most, threads):
    values, x = hostile((1_200_000,), wild=0), bursts(1_200_000)
    x[500_000:510_000] = x[500_000]
    function, found = TABLE[name].function, []
    for count in (1, 5, 2):
        threads(count)
        found.append(function(values, 300, x=x))
    assert len({result.tobytes() for result in found}) == 1
    for place in range(0, x.size, 4999):
        start, stop = np.searchsorted(x, [x[place] - 300, x[place]], "right")
        if not np.isnan(window := values[start:stop]).all():
            assert_allclose(found[0][place], TABLE[name].oracle(window.astype("g")), rtol=1e-13)
    tracemalloc.start()
    function(values, 300, x=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * values.nbytes


@pytest.mark.parametrize("name", ["move_mean", "move_median"])
def test_a_large_image_takes_little_memory_and_has_no_seams(name, threads):
    image, found = hostile((2000, 1500), "f4", wild=0), []
    options = {"window": (5, 3), "min_count": 1, "axis": (0, 1), "center": True, "mode": "reflect"}
    for count in (1, 5, 2):
        threads(count)
        found.append(TABLE[name].function(image, **options))
    assert len({result.tobytes() for result in found}) == 1
    assert_array_equal(found[0][:, :8], TABLE[name].check(image[:, :9], **options)[:, :8])
    tracemalloc.start()
    TABLE[name].function(image, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * image.nbytes
