"""The set routines on the simulator or a GPU."""

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, check_unique, comparable, repeating
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import BF16, EVERY, sample

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("dtype", EVERY, ids=str)
def test_unique_of_every_dtype(dtype):
    check_unique(repeating((7, 9), dtype))


@pytest.mark.parametrize(
    ("dtype", "equal_nan", "sorted"),
    [
        ("i2", True, False),
        ("f2", True, False),
        ("f2", False, False),
        ("c8", True, False),
        ("c8", False, True),
    ],
)
def test_nans_and_first_seen_order(dtype, equal_nan, sorted):
    check_unique(repeating(60, dtype), equal_nan=equal_nan, sorted=sorted)


@pytest.mark.parametrize("seed", range(3))
def test_values_alone_keep_the_bits_of_their_first_occurrence(seed):
    x = repeating(40, "f2", seed=seed)
    _, index = np.unique(comparable(x), return_index=True)
    assert_same_bits(nbo.unique(nbo.to_device(x)), x[index])


@pytest.mark.usefixtures("small_device")
@pytest.mark.parametrize(
    ("size", "tile"), [(512, 1024), (513, 1024), (1024, 1024), (2049, 1024), (4097, 4096)]
)
def test_sizes_around_a_tile(size, tile, tune, launches):
    tune("sorting.radix._MOST_PER_THREAD", tile // 256)
    check_unique(sample((size,), "i2", seed=size) % 700 - 350)
    assert launches.count("moving") == 2
    assert ("counting" in launches) == (size > tile)


def test_wide_positions(tune):
    tune("dense.NARROW_UP_TO", 0)
    check_unique(sample((2100,), "u8") % 200 + 2**63, sorted=False)


@pytest.mark.parametrize(
    ("values", "passes"),
    [([7, 7, 7], 0), ([3, -4, 3], 1), ([5 << 40, 1 << 40], 1), ([2**63 - 1, -(2**63), 0], 8)],
)
def test_digits_that_all_keys_share_are_skipped(values, passes, launches):
    check_unique(np.array(values))
    assert launches.count("moving") == passes


@pytest.mark.parametrize("sorted", [True, False])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_slices_along_an_axis(axis, sorted):
    x = np.moveaxis(sample((20, 2, 2), "i1") % 2 - 1, 0, axis)[::-1]
    check_unique(x, hold(x), axis, sorted=sorted)


@pytest.mark.parametrize("dtype", ["f2", "c8"])
def test_rows_that_hold_a_nan_never_merge(dtype):
    rows = [[1, np.nan], [0.0, 2], [1, np.nan], [-0.0, 2], [-1, 3]]
    check_unique(np.array(rows, dtype), axis=0)


@pytest.mark.parametrize(
    ("shape", "axis"), [((), None), ((1,), None), ((0, 3), None), ((0, 3), 0), ((0, 3), 1)]
)
@pytest.mark.parametrize("sorted", [True, False])
def test_next_to_nothing(shape, axis, sorted):
    check_unique(np.ones(shape, "f4"), axis=axis, sorted=sorted)


@pytest.mark.parametrize("ndim", [33, 64])
def test_many_dimensions(ndim):
    plain = repeating((2, 5), "i1", distinct=3).T
    x = np.expand_dims(plain, tuple(range(1, ndim - 1)))
    for call in [
        lambda a: nbo.unique(a, True, True, True),
        lambda a: nbo.unique(a, True, axis=-1),
        lambda a: nbo.unique_consecutive(a, True),
        lambda a: [nbo.isin(a, a)],
    ]:
        for got, want in zip(call(hold(x)), call(x), strict=True):
            assert_same_bits(got, want)


def test_the_named_family_and_index_dtype():
    x = np.array([[2, np.nan], [np.nan, 2]], "f2")
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        got, want = getattr(nbo, name)(nbo.to_device(x)), getattr(np, name)(x)
        assert type(got) is type(want)
        for ours, theirs in zip(got, want, strict=True):
            np.testing.assert_array_equal(nbo.to_host(ours), theirs, strict=True)
    narrow = nbo.unique(nbo.to_device(x), True, True, True, index_dtype="i4", sorted=False)[1:]
    for pair in zip(narrow, ([0, 1], [[0, 1], [1, 0]], [2, 2]), strict=True):
        assert_same_bits(pair[0], np.array(pair[1], "i4"))
    too_many = np.broadcast_to(np.int8(1), 2**31)
    held = hold(too_many[:1])
    held.__cuda_array_interface__ |= {"shape": too_many.shape}
    with pytest.raises(ValueError, match="can't count"):
        nbo.unique(held, return_counts=True, index_dtype="i4")


def test_the_input_stays_as_it_was_and_shares_no_memory():
    x = np.array([1, 1, 1], "i2")
    held = nbo.to_device(x)
    nbo.isnan(held[:1], out=nbo.unique(held))
    assert_same_bits(held, x)


def test_unique_consecutive():
    x = np.array([[-0.0, 0.0, 1], [1, np.nan, np.nan], [1, 1, 2]], "f4")
    got = nbo.unique_consecutive(nbo.to_device(x), True, True)
    want = x.ravel()[[0, 2, 4, 5, 6, 8]], [[0, 0, 1], [1, 2, 3], [4, 4, 5]], [2, 2, 1, 1, 2, 1]
    for array, values in zip(got, want, strict=True):
        assert_same_bits(array, np.array(values))
    columns = np.repeat(np.array([[1, 2, 1], [3, 3, 3]]), [300, 1, 2], axis=1)
    values, counts = nbo.unique_consecutive(nbo.to_device(columns), return_counts=True, axis=1)
    assert nbo.to_host(values).tolist() == [[1, 2, 1], [3, 3, 3]]
    assert nbo.to_host(counts).tolist() == [300, 1, 2]


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "f2", BF16, "c8", "m8[s]"], ids=str)
def test_isin(dtype):
    element, members = repeating((20, 15), dtype).T, repeating(7, dtype)
    want = np.isin(comparable(element), comparable(members))
    assert_same_bits(nbo.isin(nbo.to_device(element), nbo.to_device(members)), want)


@pytest.mark.parametrize(
    ("element", "members", "want"),
    [
        (np.array([-1, 5, 2**62 + 1]), np.array([2**64 - 1, 5, 2**62], "u8"), [False, True, False]),
        (np.array([1, 2, 3], "i1"), np.array([2.5, 3, 257], "f2"), [False, False, True]),
        (np.array([1, 2], "u1"), np.array([], "f4"), [False, False]),
    ],
)
def test_isin_of_mixed_dtypes_and_inverted(element, members, want):
    got = nbo.isin(nbo.to_device(element), nbo.to_device(members), invert=True)
    assert_same_bits(got, ~np.array(want))


def test_isin_takes_a_scalar_on_either_side():
    held = nbo.to_device(np.array([4, 5], "i1"))
    assert_same_bits(nbo.isin(held, 5), np.array([False, True]))
    assert_same_bits(nbo.isin(np.int8(4), held), np.array(True))


@pytest.mark.parametrize("dtype", ["i1", "f4", "c8"])
def test_few_long_rows_take_few_launches(dtype, launches):
    x = repeating((6, 50), dtype)
    x[:, :47] = x[0, :47]
    check_unique(x[np.arange(21) ** 2 % 6], axis=0)
    assert launches.count("merging") == 5
    assert len(launches) < 25


def test_many_rows_are_sorted_a_column_at_a_time(tune, launches):
    tune("sorting.merge.MOST_ROWS", 10)
    check_unique(repeating((30, 3), "f4"), axis=0)
    assert "merging" not in launches
