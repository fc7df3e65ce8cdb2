"""Ids in Python's own collections."""

import numpy as np
import pytest

import numbaops as nbo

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
    for values, dtype in [([-1, TOP - 1], "i8"), ([TOP, TOP + 1], "u8"), ([TOP, 5], "f8")]:
        lazy = da.from_array(np.array(values, dtype))
        same(nbo.isin(lazy, [-1, TOP]).compute(), [True, False], bool)
    same(nbo.isin([-1, TOP], da.arange(-1, 3)).compute(), [True, False], bool)
