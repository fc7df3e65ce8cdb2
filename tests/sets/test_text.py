"""Strings of a fixed width, in the set routines and as labels."""

import ctypes
import itertools
import mmap
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._cpu.pointers import strings
from tests.support.key_cases import check_index_in, words
from tests.support.op_table import LAYOUTS
from tests.support.set_cases import assert_same, check_unique, spy, threads

DTYPES = ["S1", "S3", "S8", "S13", "S24", "S70", "U1", "U2", "U5", ">U3", "U70"]


def test_a_zero_within_a_string_counts():
    assert nbo.unique(["k\0a", "k\0b", "k"]).tolist() == ["k", "k\0a", "k\0b"]
    assert nbo.unique([b"k\0a", b"k\0b", b"k", b"k "]).size == 4
    assert nbo.isin(["k\0a", "k\0b", "k"], "k").tolist() == [False, False, True]
    assert nbo.index_in("k\0b", ["k", "k\0a", "k\0b"]) == 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("size", "distinct"), [(1, 1), (300, 40), (20_000, 500), (20_000, 90_000)])
def test_unique(dtype, size, distinct):
    x = words(size, dtype, distinct)
    check_unique(x)
    check_unique(x, sorted=False)


@pytest.mark.parametrize("flags", [*itertools.product([False, True], repeat=3)], ids=str)
@pytest.mark.parametrize("sorted", [True, False])
def test_each_choice_of_results(flags, sorted):
    check_unique(words(400, "U3", 30), flags, sorted=sorted)


@pytest.mark.parametrize("count", [1, 5])
def test_large_arrays_at_any_thread_count(count):
    with threads(count):
        for x in (
            words(120_000, "S12", 9000),
            np.arange(70_000).astype("U6"),
            np.full(70_000, "a"),
        ):
            check_unique(x)
            assert_same(nbo.isin(x, x[:50]), np.isin(x, x[:50]))
            assert_same(nbo.unique_consecutive(np.sort(x)), np.unique(x))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["S5", "U3"])
def test_layouts(layout, dtype):
    plain = words((7, 5, 9), dtype, 30)
    x = LAYOUTS[layout](plain)
    check_unique(x)
    check_index_in(x, plain[2])
    check_index_in(plain, x[2])
    assert_array_equal(nbo.unique_consecutive(x), [k for k, _ in itertools.groupby(plain.flat)])


@pytest.mark.parametrize("dtype", ["S2", "S8", "U1"])
@pytest.mark.parametrize("axis", [0, 1])
def test_slices_along_an_axis(dtype, axis):
    x = np.moveaxis(words((60, 3), dtype, 3), 0, axis)
    check_unique(x, axis=axis)
    runs = [row for row, _ in itertools.groupby(np.moveaxis(x, axis, 0).tolist())]
    assert np.moveaxis(nbo.unique_consecutive(x, axis=axis), axis, 0).tolist() == runs


@given(st.sampled_from("SU"), st.integers(1, 20), st.integers(1, 20), st.integers(0, 99))
def test_two_widths_are_compared_by_their_strings(kind, width, other, seed):
    pool = words(40, f"{kind}20", 25, seed)
    values, keys = pool.astype(f"{kind}{width}"), pool[::2].astype(f"{kind}{other}")
    check_index_in(values, keys)
    assert_same(nbo.isin(values, keys, invert=True), ~(values[:, None] == keys).any(1))


def test_empty_and_scalar():
    for x in (np.array([], "U2"), np.empty((2, 0), "S3"), np.array("ab")):
        check_unique(x)
        assert_same(nbo.isin(x, ["ab"]), np.full(x.shape, bool(x.size)))
        assert_same(nbo.isin(x, []), np.zeros(x.shape, bool))
        assert nbo.unique_consecutive(x).tolist() == x.ravel().tolist()


def test_memory_mapped(tmp_path):
    x = np.memmap(tmp_path / "words", "S4", "w+", shape=3)
    x[:] = ["b", "a", "b"]
    assert_same(nbo.unique(x), np.array(["a", "b"], "S4"))


def blind_at_first(attempts):
    """Fingerprints that ignore all but the first eight bytes, so many times."""
    real, seeds = strings._weights, {}

    def weights(seed, count):
        is_blind = seeds.setdefault(seed, len(seeds)) < attempts
        return real(seed, count) * (np.arange(count) == 0 if is_blind else True)

    return mock.patch.object(strings, "_weights", weights)


TWINS = np.array(["prefix: a", "prefix: b", "other"] * 200, "S")


@pytest.mark.parametrize("sorted", [True, False])
def test_strings_that_share_a_fingerprint_stay_apart(sorted):
    with blind_at_first(2), spy(strings, "confirm") as confirm:
        check_unique(TWINS, sorted=sorted)
    assert confirm.call_count == 3
    with blind_at_first(2):
        check_index_in(TWINS, TWINS[1:])
    with blind_at_first(1):
        check_index_in(TWINS, TWINS[1:3])


def test_the_attempts_are_bounded():
    with blind_at_first(99), pytest.raises(RuntimeError, match="modified"):
        nbo.unique(TWINS)


def test_patterned_strings_have_fingerprints_of_their_own():
    # Only the highest bit of each word varies, which a plain product would push out.
    x = np.zeros((1 << 16, 16, 8), np.uint8)
    x[..., 7] = (np.arange(1 << 16)[:, None] >> np.arange(16) & 1) << 7
    for each in (x.reshape(-1).view("S128"), np.arange(1 << 16).astype("U5")):
        assert np.unique(strings.fingerprints(each, b"seed")).size == each.size


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_nothing_is_read_past_either_end():
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * page), "u1")
    protect = ctypes.CDLL(None).mprotect
    for guard in (0, 2 * page):
        assert protect(ctypes.c_void_p(pages.ctypes.data + guard), ctypes.c_size_t(page), 0) == 0
    middle = pages[page : 2 * page]
    middle[:] = 97
    for width in range(1, 20):
        for x in (middle[: 3 * width].view(f"S{width}"), middle[-3 * width :].view(f"S{width}")):
            assert nbo.unique(x, sorted=False).size == nbo.unique_consecutive(x).size == 1
            assert nbo.isin(x.astype("S30"), x).all()
            assert nbo.isin(x, x.astype("S30")).all()


def test_labels():
    city, year = np.array(["Oslo", "Bern", "Oslo", "Oslo"]), [24, 24, 25, 24]
    totals, groups = nbo.reduce_by([1.0, 2, 4, 8], city, "sum")
    assert (totals.tolist(), groups.tolist()) == ([2, 13], ["Bern", "Oslo"])
    labels = nbo.Labels((city.astype("S"), year))
    assert labels.codes.tolist() == [1, 0, 2, 1]
    assert labels.groups[0].tolist() == [b"Bern", b"Oslo", b"Oslo"]
    assert nbo.Labels(city, ["Oslo", "Berne", "Ber"]).codes.tolist() == [0, -1, 0, 0]


@pytest.mark.parametrize("other", [[b"1"], [1]])
def test_strings_of_another_kind_are_left_to_numpy(other):
    with pytest.raises(nbo.FallbackError, match="comparing <U1 with"):
        nbo.isin(["1"], other)
