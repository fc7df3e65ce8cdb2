"""Each way in which the order statistics run, at its edges, on the simulator or a GPU."""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, repeating
from tests.cuda.support.device_arrays import hold
from tests.cuda.support.order_oracle import check_quantiles, check_ranks, check_sorted
from tests.support.op_table import EVERY, LAYOUTS, sample

pytestmark = pytest.mark.cuda

Q = [0, 0.3, 0.5, 1]
WEIGHTED = {"method": "inverted_cdf"}


@pytest.fixture
def small_tiles(tune):
    """A block then sorts at most 1,024 values."""
    tune("order.tiles.MOST_PER_THREAD", 4)


@pytest.fixture
def by_radix(monkeypatch):
    monkeypatch.setattr("numbaops._cuda.order.tiles.fits", lambda *_: False)
    monkeypatch.setattr("numbaops._cuda.order.selection.suits", lambda *_: False)


@pytest.fixture
def by_selection(monkeypatch, tune):
    monkeypatch.setattr("numbaops._cuda.order.tiles.fits", lambda *_: False)
    tune("order.selection.SHORTEST", 1)


@pytest.mark.usefixtures("by_radix")
@pytest.mark.filterwarnings("ignore:.*Grid size")
def test_values_that_change_after_they_were_counted_move_as_they_were(tune, monkeypatch):
    from numbaops._cuda.device import driver

    tune("sorting.radix._MOST_PER_THREAD", 2)
    x, launch = (np.arange(700) % 7).astype("u1"), driver.launch
    held = nbo.to_device(x)

    def launch_and_rewrite(kernel, *rest):
        launch(kernel, *rest)
        if kernel.__name__ == "counting":
            held.copy_to_device(np.full_like(x, 255))

    monkeypatch.setattr(driver, "launch", launch_and_rewrite)
    assert_same_bits(nbo.to_host(nbo.argsort(held)), np.argsort(x, kind="stable"))
    assert nbo.to_host(held).min() == 255


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_every_dtype(dtype):
    check_sorted(repeating((2, 19), dtype), 1)
    x = sample((7, 3), dtype, gaps=0.2)
    check_ranks(x, 0, "average")
    if dtype.kind == "M":
        check_quantiles(x, 0, Q, method="lower")
    else:
        check_quantiles(x, 0)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [1, 2, 4, 5, 16, 17, 32, 33, 64, 65, 129])
def test_lengths_around_a_thread_and_a_team(length, axis, launches):
    x = np.moveaxis(sample((3, length), "f4", length, gaps=0.2), 1, axis).copy()
    check_sorted(x, axis, [nbo.argsort])
    assert launches == ["tiling"]
    check_quantiles(x, axis, Q)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(("shape", "axis"), [((4, 300), 0), ((33, 35), 0), ((130, 5), 1)], ids=str)
def test_slices_span_warps_and_blocks(shape, axis):
    check_quantiles(sample(shape, "u2"), axis, Q)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(("length", "kernel"), [(1024, "tiling"), (1025, "moving")])
def test_the_longest_slice_of_a_block(length, kernel, launches):
    check_quantiles(sample((length,), "i1"), 0, np.linspace(0, 1, 99), method="lower")
    assert kernel in launches


def test_the_largest_keys_stay_ahead_of_the_padding():
    check_sorted(np.uint8([255, 3, 255, 0, 255]), 0)
    check_quantiles(np.uint8([255, 3, 255, 0, 255]), 0, Q)


@pytest.mark.parametrize("layout", ["fortran", "rotated", "reversed", "cropped"])
def test_layouts_and_axes(layout):
    x = LAYOUTS[layout](sample((2, 3, 5), "f4", gaps=0.2))
    for axis in (None, 0, 1, 2):
        check_sorted(x, axis, [nbo.argsort])
    check_ranks(x, 1, "min")
    for axis in (None, 1, (0, 2), (1, 2)):
        check_quantiles(x, axis, Q)


def test_a_view_is_read_in_place(launches):
    x = np.broadcast_to(sample((5, 1, 8), "f4")[::-1, :, ::2], (5, 3, 4))
    check_sorted(x, 0)
    assert launches == ["tiling"] * 2
    check_quantiles(x, 1)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)], ids=str)
def test_nothing_to_sort(shape):
    x = np.empty(shape, "f4")
    for axis in (None, -1):
        check_sorted(x, axis)
        assert nbo.rankdata(hold(x), axis).shape == np.sort(x, axis).shape


def test_long_rows_share_their_launches_and_stay_apart(launches):
    x = sample((2, 8193), "u1")
    check_sorted(x, 1, [nbo.sort])
    assert launches.count("moving") == 1


@pytest.mark.usefixtures("by_radix")
def test_every_function_by_radix():
    x = repeating((9, 2), "i1")
    check_sorted(x, 0)
    check_ranks(x, 0, "dense")
    check_quantiles(sample((9, 2), "f2", gaps=0.3), 0, Q)


@pytest.mark.usefixtures("by_selection", "either_order")
def test_selection_follows_two_ranks_that_part_at_any_digit(launches):
    one = np.float32(1)
    for low in (-one, one - 2.0**-10, np.nextafter(one, 0)):
        check_quantiles(np.float32([7, np.nan, one, -9, low]), 0)
    assert launches.count("tallying") == launches.count("narrowing") == 9
    assert "moving" not in launches


@pytest.mark.usefixtures("by_selection")
@pytest.mark.parametrize("skip_nan", [False, True])
def test_selection_keeps_slices_and_their_gaps_apart(skip_nan):
    x = sample((30, 3), "f2")
    x[::4, 1], x[:, 2] = np.nan, np.nan
    check_quantiles(x, 0, [0.3], skip_nan)


@pytest.mark.usefixtures("by_selection")
def test_selection_of_several_quantiles_and_of_the_largest_key():
    check_quantiles(np.uint8([255, 3, 255, 0, 255, 9])[::-1], 0, [1, 0.1, 0.5])
    check_quantiles(np.array([5, "NaT", -(2**40), 6], "m8[s]"), 0, [0.5], method="lower")


@pytest.mark.parametrize("method", ["average", "min", "max", "dense", "ordinal"])
def test_runs_of_ties_end_with_their_slice(method):
    x = np.float32([[1, 0, 1, -0.0, 1], [1, 1, np.nan, 2, np.nan], [5, 5, 5, 5, 5]])
    for function in (nbo.rankdata, nbo.nanrankdata):
        check_ranks(x, 1, method, function)


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "m8[s]"])
def test_every_count_of_gaps(dtype, skip_nan):
    x = sample((17, 16), dtype)
    x[np.tri(17, 16, -1, bool)] = "NaT" if x.dtype.kind == "m" else np.nan
    check_quantiles(x, 1, Q, skip_nan, method="higher")


@pytest.mark.parametrize("count", [16, 17, 501])
def test_many_quantiles(count):
    check_quantiles(sample((2, 9), "f8"), 1, np.linspace(0, 1, count), method="lower")


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize(
    ("axis", "shape"), [(1, (2, 3, 4)), ((0, 2), (2, 3, 4)), (2, (4,))], ids=str
)
def test_weights(axis, shape, skip_nan):
    x, weights = sample((2, 3, 4), "f4"), np.resize(np.int16([0, 2, 1, 5, 3]), shape)
    x[0, 1, 2] = np.nan
    check_quantiles(np.asfortranarray(x), axis, Q, skip_nan, weights, **WEIGHTED)


@pytest.mark.parametrize("weight", [0, np.nan, np.inf])
def test_weights_without_a_sum_matter_only_where_there_are_values(weight):
    x, weights = np.array([[1, 2], [np.nan, np.nan]]), np.array([[1, 1], [weight, weight]], "f8")
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        got = nbo.nanquantile(hold(x), 1, 1, weights=hold(weights), **WEIGHTED)
    assert_same_bits(got, np.array([2, np.nan]))
    with pytest.raises(ValueError, match="Weights included"):
        nbo.nanquantile(hold(x[::-1]), 1, 1, weights=hold(weights), **WEIGHTED)


def test_a_host_scalar_into_a_device_array():
    assert_same_bits(nbo.median(3.0, out=nbo.to_device(np.zeros(()))), np.array(3.0))


@pytest.mark.parametrize("route", ["small_tiles", "by_radix", "by_selection"])
def test_nothing_waits_for_the_device(route, request, monkeypatch):
    from numbaops._cuda.device import driver

    request.getfixturevalue(route)
    held = nbo.to_device(sample((2, 9), "u1"))
    for name in ("download", "upload"):
        monkeypatch.delattr(driver, name)
    nbo.quantile(held, np.linspace(0, 1, 4), 1), nbo.rankdata(held, 1), nbo.partition(held, 3)
