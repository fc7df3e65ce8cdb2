"""Masks, outputs, options and edge cases on device arrays."""

import math

import numpy as np
import pytest

import numbaops as nbo
from tests.cuda.support.compare import assert_same_bits, check
from tests.cuda.support.device_arrays import hold
from tests.support.op_table import BF16, FLOATS, ROWS, TABLE, sample

pytestmark = pytest.mark.cuda

X = sample((6, 8), "f8", gaps=0.3)
MASK = sample((6, 8), "?")


def on_device(function, *arrays, **options):
    moved = {k: nbo.to_device(x) if isinstance(x, np.ndarray) else x for k, x in options.items()}
    return nbo.to_host(function(*map(nbo.to_device, arrays), **moved))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nansum", {"where": MASK, "initial": 2.5, "keepdims": True}),
        ("nansum", {"where": MASK[0], "dtype": "f4"}),
        ("nansum", {"where": False}),
        ("nanprod", {"where": MASK[:, :1], "initial": -3}),
        ("nanmax", {"where": MASK, "initial": 0.5}),
        ("nanstd", {"ddof": 1}),
        ("nanvar", {"mean": np.full((1, 1), 0.25)}),
        ("all", {"where": MASK}),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_options_follow_numpy(name, options, axis):
    got = on_device(getattr(nbo, name), X, axis=axis, **options)
    want = getattr(np, name)(X, axis=axis, **options)
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, rtol=1e-6 if got.dtype == "f4" else 1e-13)


def test_our_own_options():
    x = np.array([[1.0, np.nan, 3], [np.nan, np.nan, np.nan], [2, 4, np.nan]])
    equal = np.testing.assert_array_equal
    equal(on_device(nbo.nansum, x, axis=0, min_count=2), [3, np.nan, np.nan])
    equal(on_device(nbo.nanmean, x, axis=1, weights=np.array([3, np.nan, 1])), [1.5, np.nan, 2])
    equal(on_device(nbo.nanargmax, x, axis=1, default=-1), [2, -1, 1])


def test_an_all_nan_slice_is_an_error_where_numpy_raises_and_silent_where_it_warns():
    x, out = nbo.to_device(np.array([[1.0, 2], [np.nan, np.nan]])), nbo.to_device(np.full(2, 7))
    with pytest.raises(ValueError, match="All-NaN slice"):
        nbo.nanargmin(x, axis=1, out=out)
    assert nbo.to_host(out).tolist() == [7, 7]
    np.testing.assert_array_equal(nbo.to_host(nbo.nanmean(x, axis=1)), [1.5, np.nan])


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_zero_dimensions_and_zero_size(row):
    check(row, np.array(-2.5))
    x = np.zeros((0, 3))
    for options in row.axes(2):
        try:
            row.expected(x, **options)
        except ValueError:
            with pytest.raises(ValueError, match=r"zero-size|empty"):
                row.function(nbo.to_device(x), **options)
        else:
            check(row, x, **options)


def test_broadcast_input():
    x = np.broadcast_to(sample((5, 1, 8), "f4"), (5, 7, 8))
    for name in ("sum", "argmin", "cumsum"):
        for options in TABLE[name].axes(3):
            check(TABLE[name], x, hold(x), **options)


@pytest.mark.parametrize(("dtype", "value"), [("f2", 0.1), (BF16, 0.1), ("f4", 0.1), ("f8", 0.1)])
def test_sums_are_correctly_rounded_down_columns_too(dtype, value):
    x = np.full((3000, 2), value, dtype)
    exact = np.array([math.fsum(x[:, 0].astype("f8"))] * 2).astype(dtype)
    assert_same_bits(nbo.sum(nbo.to_device(x), axis=0), exact)


def test_variance_far_from_zero():
    x = 1e9 + np.arange(1000) % 2
    assert on_device(nbo.var, x) == pytest.approx(0.25, rel=1e-14)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_signbit_sees_negative_zero_and_nan(dtype):
    x = np.array([-0.0, 0.0, -np.nan, np.nan, -np.inf]).astype(dtype)
    assert on_device(nbo.signbit, x).tolist() == [True, False, True, False, True]


def test_out_is_returned_converted_and_written_in_place():
    whole = np.full((6, 2), -1, "f4")
    out = hold(whole[:, 1])
    assert nbo.nansum(nbo.to_device(X), axis=1, out=out) is out
    written = nbo.to_host(out.memory).view("f4")
    np.testing.assert_allclose(written[::2], np.nansum(X, axis=1), rtol=1e-6)
    assert not written[1::2].any()


def test_out_may_overlap_the_input():
    x = sample((40, 40), "i8")
    held = nbo.to_device(x)
    nbo.cumsum(held, axis=1, out=held)
    assert_same_bits(held, x.cumsum(axis=1))
    held = nbo.to_device(x)
    assert_same_bits(nbo.sum(held, axis=1, out=held[3]), x.sum(axis=1))
    flags = nbo.to_device(np.arange(-300, 300, dtype="i2"))
    nbo.signbit(flags[:-1], out=flags[1:])
    assert_same_bits(flags, np.array([-300] + [1] * 300 + [0] * 299, "i2"))


def test_a_flat_scan_fills_a_strided_out():
    x, out = sample((3, 5), "i8"), hold(np.zeros(30, "i8")[::-2])
    assert_same_bits(nbo.cumsum(nbo.to_device(x), out=out), x.cumsum())


def test_a_predicate_writes_only_where_it_is_told_to():
    out = np.full(X.shape, 5, "i4")
    got = on_device(nbo.isnan, X, where=MASK[0], out=out)
    np.testing.assert_array_equal(got, np.where(MASK[0], np.isnan(X), 5))
    np.testing.assert_array_equal(on_device(nbo.isnan, X, where=MASK), np.isnan(X) & MASK)


@pytest.mark.parametrize("order", "KCFA")
@pytest.mark.parametrize("shape", [None, (4, 2, 5), (3, 2)])
@pytest.mark.parametrize("layout", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_new_arrays_are_laid_out_as_numpy_lays_them_out(layout, shape, order):
    x = np.zeros((2, 3, 4), "f4").transpose(layout)
    got = nbo.empty_like(nbo.to_device(x), "i2", order, shape=shape)
    want = np.empty_like(x, "i2", order, shape=shape)
    assert (got.shape, got.strides, got.dtype) == (want.shape, want.strides, want.dtype)


def test_fill_values_go_by_value_or_come_from_the_device():
    held = nbo.to_device(X)
    assert_same_bits(nbo.full_like(held, 1 - 2j, "c16"), np.full(X.shape, 1 - 2j))
    assert_same_bits(nbo.full_like(held, -2.5, BF16), np.full(X.shape, -2.5, BF16))
    assert_same_bits(nbo.full_like(held, nbo.to_device(np.arange(8))), np.full_like(X, range(8)))


@pytest.mark.parametrize("dtype", ["?", ">i4", "f2", BF16, ">c16", "M8[D]"], ids=str)
def test_data_survives_the_round_trip(dtype):
    x = sample((4, 6), np.dtype(dtype).newbyteorder("=")).astype(dtype)
    for view in (x, x.T, x[::-1, ::2], x[1, 1, ...], x[:0]):
        assert_same_bits(nbo.to_device(view), view.astype(view.dtype.newbyteorder("=")))
