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
