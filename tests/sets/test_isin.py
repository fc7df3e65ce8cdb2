"""`isin`."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._cpu.factorize import direct_table
from numbaops._cpu.hashtable import build, probe
from numbaops._cpu.sets import table_choice
from tests.support.op_table import BF16, EVERY, LAYOUTS
from tests.support.set_cases import (
    arrays,
    assert_same,
    comparable,
    edge_values,
    mixed_values,
    spy,
    threads,
)


def check(element, test_elements):
    """Compare with NumPy's `==`, which is exact where its `isin` sometimes isn't."""
    with np.errstate(invalid="ignore"):
        pairs = comparable(element)[..., None] == comparable(test_elements).reshape(-1)
    want = np.asarray(pairs.any(axis=-1))
    assert_same(nbo.isin(element, test_elements), want)
    assert_same(nbo.isin(element, test_elements, invert=True), np.asarray(~want))


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_every_dtype(dtype):
    x = mixed_values((40, 30), dtype, 200)
    check(x, x[:3])
    for value in edge_values(dtype)[:20]:
        check(x, np.array([value]))


@given(arrays(st.lists(st.integers(0, 9), max_size=3).map(tuple)), st.integers(0, 5))
def test_any_shape_by_either_method(x, step):
    x = np.asarray(x)
    members = x.reshape(-1)[:: step + 1] if step else x.reshape(-1)[:0]
    check(x, members)
    with mock.patch.multiple(table_choice, _TABLE_BYTES_PER_VALUE=0, _TABLE_BYTES_PER_MEMBER=0):
        check(x, members)


@pytest.mark.parametrize(
    "pair",
    [
        ("i1", "u1"),
        ("i8", "u8"),
        ("i1", "u8"),
        ("?", "i8"),
        ("i8", "f8"),
        ("f4", "f8"),
        ("f2", BF16),
        ("f4", "c8"),
        ("i8", "m8[s]"),
    ],
    ids=str,
)
def test_mixed_dtypes(pair):
    shared = np.array([0, 1, 2, 100, 127])
    first, second = (np.concatenate([edge_values(np.dtype(t)), shared.astype(t)]) for t in pair)
    for element, test_elements in [(first, second), (second, first)]:
        with np.errstate(invalid="ignore"):
            check(element, test_elements)
            for position in range(min(test_elements.size, 20)):
                check(element, test_elements[position : position + 1])


def test_signed_and_unsigned_64_bit_integers_are_not_rounded():
    signed = 2**62 + np.arange(100)
    assert_array_equal(nbo.isin(signed, np.append(signed[::2], 0).astype("u8")), signed % 2 == 0)


def test_units_of_time():
    days = np.array(["2020-01-01", "2020-02-02", "NaT"], "M8[D]")
    for unit in ("M8[M]", "M8[h]"):
        check(days, days.astype(unit))
        check(days.astype(unit), days)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    x = LAYOUTS[layout](mixed_values((30, 7, 5), "f8", 300))
    check(x, x[:4, ::2])


@pytest.mark.parametrize(
    ("scale", "module", "name"), [(1, direct_table, "look_up"), (2**40, probe, "look_up")]
)
@pytest.mark.parametrize("members", [10, 5000, 100_000])
def test_large(scale, module, name, members):
    rng = np.random.default_rng(0)
    x, wanted = (rng.integers(-100_000, 100_000, n) for n in (200_000, members))
    want = np.isin(x, wanted)
    for count in (1, 5):
        with threads(count), spy(module, name) as calls:
            assert_same(nbo.isin(x * scale, wanted * scale), want)
        assert calls.called


def test_many_more_members_than_the_sample_suggests():
    members = np.random.default_rng(0).zipf(1.2, 100_000) << 20
    x = np.concatenate([members[::3], members[::3] + 1])
    assert_same(nbo.isin(x, members), np.arange(x.size) < x.size // 2)


@pytest.mark.parametrize("shared", [0, 50])
@pytest.mark.parametrize("ndim", [2, 64])
def test_few_elements_weed_out_many_members(shared, ndim):
    members = np.random.default_rng(0).integers(-(2**62), 2**62, (500, 200))
    x = np.concatenate([members[:shared, 7], members[0, :20] + 1])
    with spy(build, "fill") as builds:
        check(x, np.expand_dims(members.T, tuple(range(2, ndim))))
    assert max(call.args[0].size for call in builds.call_args_list) == x.size


def test_scalars_and_lists():
    assert_same(nbo.isin(3, [1, 3]), np.array(True))
    assert nbo.isin([[1, 2.5]], 2.5).tolist() == [[False, True]]
    assert nbo.isin(np.array([1], "u1"), [257, -255]).tolist() == [False]
    assert nbo.isin(np.array([1], "M8[s]"), []).tolist() == [False]


def test_kind_is_checked_as_numpy_checks_it():
    for kind in (None, "sort", "table"):
        assert nbo.isin([1, 2], [2], assume_unique=True, kind=kind).tolist() == [False, True]
    with pytest.raises(ValueError, match="Invalid kind"):
        nbo.isin([1], [1], kind="hash")
    with pytest.raises(ValueError, match="only supported for boolean or integer"):
        nbo.isin([1.0], [1], kind="table")
    with pytest.raises(RuntimeError, match="exceed the maximum integer"):
        nbo.isin([1], np.array([-100, 100], "i1"), kind="table")


@pytest.mark.parametrize(
    ("element", "test_elements", "cause"),
    [
        (np.array(["a", "b"], "T"), ["b"], "dtype"),
        ([1, 2], [2, None], "dtype object"),
        (np.array([1, 2], "M8[s]"), [2], "comparing datetime64"),
        (np.array([1, 2], "M8[s]"), np.array([2], "m8[s]"), "comparing datetime64"),
    ],
)
def test_fallback(element, test_elements, cause):
    with pytest.raises(nbo.FallbackError, match=f"isin has no kernel for {cause}"):
        nbo.isin(element, test_elements)
    with nbo.strict(False):
        assert_same(nbo.isin(element, test_elements), np.isin(element, test_elements))
