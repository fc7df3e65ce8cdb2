"""Ids in Python's own collections."""

import numpy as np
import pytest

import numbaops as nbo

pytestmark = pytest.mark.draft_kernels

TOP = 2**63


def same(got, want, dtype):
    np.testing.assert_array_equal(got, np.array(want, dtype), strict=True)


@pytest.mark.parametrize(
    "hold",
    [
        set,
        frozenset,
        iter,
        dict.fromkeys,
        lambda x: dict.fromkeys(x).keys(),
        lambda x: dict(enumerate(x)).values(),
    ],
)
def test_a_collection_stands_for_its_members(hold):
    same(nbo.isin([5, 6, 7], hold([5, 7])), [True, False, True], bool)
    same(nbo.isin([5], hold([])), [False], bool)
    same(nbo.unique(hold([7, 5])), [5, 7], int)
    with nbo.strict(False):
        same(nbo.isin(["a", "b"], hold(["b"])), [False, True], bool)


def test_integers_are_never_rounded():
    same(nbo.unique([TOP + 10, TOP + 11, 7]), [7, TOP + 10, TOP + 11], "u8")
    same(nbo.unique_consecutive(((TOP, TOP + 1), (1, 1))), [TOP, TOP + 1, 1], "u8")
    same(nbo.unique([np.uint64(2**60), np.uint64(2**60 + 1), -1]), [-1, 2**60, 2**60 + 1], "i8")
    same(nbo.isin([TOP + 10, TOP + 11, 7], {TOP + 11, 8}), [False, True, False], bool)
    with nbo.strict(False):
        same(nbo.unique([TOP + 1, TOP, -1]), [-1, TOP, TOP + 1], object)
        same(nbo.isin([TOP + 1, TOP, -1], [TOP, -1]), [False, True, True], bool)


def test_floats_stay_floats():
    same(nbo.unique([2.0**63, 1]), [1, 2.0**63], "f8")
    same(nbo.unique([TOP, np.nan]), [TOP, np.nan], "f8")


def test_members_are_not_unpacked_or_spelled_out():
    with nbo.strict(False):
        for held in ({(1, 2), (3, 4)}, {1: 2}.items()):
            same(nbo.isin([1, 2], held), [False, False], bool)
        same(nbo.isin([1, 3], {(1, 2), 3, "1"}), [False, True], bool)
        assert nbo.unique({(3, 4), (1, 2)}).tolist() == [(1, 2), (3, 4)]


def test_integers_that_share_no_dtype_where_objects_cannot_go():
    da = pytest.importorskip("dask.array")
    same(nbo.unique([[-1, TOP], [-1, TOP]], axis=0), [[-1, TOP]], "f8")
    with pytest.raises(ValueError, match="would be rounded"):
        nbo.unique([[-1, TOP], [-1, TOP + 1]], axis=0)
    for values, dtype in [([-1, TOP - 1], "i8"), ([TOP, TOP + 1], "u8"), ([TOP, 5], "f8")]:
        lazy = da.from_array(np.array(values, dtype))
        same(nbo.isin(lazy, [-1, TOP]).compute(), [True, False], bool)
    same(nbo.isin([-1, TOP], da.arange(-1, 3)).compute(), [True, False], bool)


IDS = 1_700_000_000_000_000_000 + np.arange(1, 4)


@pytest.mark.parametrize(
    "function",
    [
        *(nbo.unique, nbo.sort, nbo.nanmax, nbo.nanargmin, nbo.nanrankdata, nbo.ffill),
        *(nbo.interpolate, lambda x: nbo.move_max(x, 2), lambda x: nbo.lexsort([x])),
        *(lambda x: nbo.isin(IDS, x), lambda x: nbo.index_in(x, IDS)),
    ],
)
def test_a_nan_in_a_list_rounds_no_id(function):
    with pytest.raises(ValueError, match="1700000000000000001 would be rounded"):
        function([*IDS.tolist(), np.nan])


def test_statistics_of_such_a_list_round_as_ever():
    assert nbo.nanmean([*IDS.tolist(), np.nan]) == 1.7e18


@pytest.mark.parametrize(
    "function",
    [nbo.move_min, nbo.move_max, lambda x, n: nbo.move_quantile(x, n, 0.5, method="lower")],
)
def test_windows_round_no_id(function):
    for ids in (IDS, -IDS, [0, 2**53 + 1], np.uint64([2**64 - 1, 0]), [2**63 - 1, 0]):
        with pytest.raises(ValueError, match="would be rounded"):
            function(ids, 2)
    for whole in ([2**53 + 2, -(2**63), 1_700_000_001 * 10**9], np.uint64([2**64 - 2048, 1])):
        assert function(whole, 1).tolist() == [int(x) for x in whole]


def test_fills_copy_ids():
    for function in (nbo.ffill, nbo.bfill, nbo.push, nbo.interpolate):
        same(function(IDS), IDS, "i8")
        same(function([TOP + 1, 5]), [TOP + 1, 5], "u8")


def test_times_of_several_units_in_a_list_do_not_wrap():
    day, tick = np.datetime64("2020-01-01"), np.datetime64(1, "ns")
    same(nbo.unique([day, tick]), [tick, day], "M8[ns]")
    with pytest.raises(ValueError, match="9999"):
        nbo.max([np.datetime64("9999-01-01"), tick])
