"""Windows and fills on the GPU."""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import sample
from tests.support.window_table import RUNNING, TABLE, WINDOWS, bursts, hostile

pytestmark = pytest.mark.cuda


def check(row, *arrays, **options):
    def run(*arrays, **options):
        options |= {"x": hold(options["x"])} if "x" in options else {}
        return nbo.to_host(row.function(*map(hold, arrays), **options))

    row.check(*arrays, run=run, **options)


@pytest.mark.parametrize("turn", range(len(WINDOWS)), ids=[row.name for row in WINDOWS])
def test_windows(turn):
    row, dtype = WINDOWS[turn], ("f4", "f8")[turn % 3 == 0]
    arrays = [hostile((19, 2), dtype, seed, wild=0.02)[::-1] for seed in range(row.arrays)]
    check(row, *arrays, window=(3, 6)[turn % 2], min_count=2, axis=0, center=turn % 4 < 2)


@pytest.mark.parametrize(("name", "center"), [("move_std", False), ("move_argmax", True)])
def test_carried_cores(name, center, tune):
    tune("windows.driver._LONGEST_READ", 8)
    check(TABLE[name], hostile((70,), "f4", wild=0.003), window=45, min_count=2, center=center)


@pytest.mark.parametrize("name", ["move_argmin", "move_rank", "move_median"])
@pytest.mark.parametrize("longest", [0, 32])
def test_long_integers(name, longest, tune):
    tune("windows.short_order.LONGEST", longest)
    check(TABLE[name], sample((2, 8), "u8"), window=30, min_count=1, center=name == "move_median")


@pytest.mark.parametrize("name", ["move_quantile", "move_rank"])
def test_order_statistics_of_long_windows(name):
    check(TABLE[name], hostile((40,), "f4", wild=0.02), window=33, min_count=2, mode="reflect")


@pytest.mark.usefixtures("either_order")
@pytest.mark.parametrize(
    ("name", "shape"), [("move_median", (60, 17)), ("move_rank", (1030,))], ids=str
)
def test_short_windows_span_segments_in_one_launch(name, shape, tune, launches):
    tune("windows.short_order.PER_THREAD", 4)
    check(TABLE[name], hostile(shape, "f4", wild=0.02), window=4, min_count=2, axis=0, center=True)
    assert launches == ["sliding"]


@pytest.mark.parametrize("name", ["move_median", "move_rank"])
@pytest.mark.parametrize("mode", [None, "mirror"])
def test_the_greatest_integer_is_no_gap(name, mode):
    x = np.uint8([255, 3, 255, 255, 0, 255])
    check(TABLE[name], x, window=3, min_count=1, center=True, mode=mode)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("move_std", {"window": (3, 2), "axis": (0, 1), "mode": ("reflect", None)}),
        ("move_sum", {"window": 45, "axis": 0, "mode": "mirror", "center": True}),
        ("move_median", {"window": 4, "axis": 0, "mode": "wrap"}),
        ("move_mean", {"window": 60, "axis": 0, "x": np.arange(80) ** 2 // 99}),
        ("move_argmax", {"window": 2.5, "axis": 0, "x": bursts(80) / 2, "center": True}),
    ],
)
def test_modes_several_axes_and_times(name, options):
    check(TABLE[name], hostile((80, 2), "f4", wild=0.002), min_count=1, **options)


@pytest.mark.usefixtures("small_device")
def test_an_unadjusted_exponential_window():
    check(TABLE["move_exp_nanstd"], hostile((150,), wild=0), adjust=False, min_count=3)


def test_what_is_refused():
    with pytest.raises(ValueError, match="rise or fall"):
        nbo.interpolate(hold(np.ones(3)), x=hold(np.array([0, 2, 1])))
    values = hold(np.ones((3, 3)))
    for options in ({"axis": (0, 1)}, {"x": hold(np.arange(3))}):
        with pytest.raises(NotImplementedError, match="don't run on a GPU"):
            nbo.move_median(values, 2, **options)
    with pytest.raises(ValueError, match="falls to 1 at place 2"):
        nbo.move_sum(values, 2, x=hold(np.array([0, 2, 1])))


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize("row", RUNNING, ids=str)
def test_scans(row):
    check(row, hostile((12, 2), "f4", wild=0), axis=0)
    if row.name in ("interpolate", "move_exp_nanmean"):
        check(row, hostile((600,), "f4", wild=0))
