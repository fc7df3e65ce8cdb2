"""`dtype`, `out`, `initial`, `where`, our extras, and the errors for bad ones."""

import numpy as np
import pytest
from numpy import nan

import numbaops as nbo
from tests.support.op_table import BF16, TABLE, sample

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("both_ways")]

X = sample((20, 18), "f8", gaps=0.2)
WHOLE = sample((20, 18), "f8")
MASK = sample((20, 18), bool, seed=1)


def like_numpy(name, *args, **kwargs):
    got, want = (getattr(library, name)(*args, **kwargs) for library in (nbo, np))
    assert type(got) is type(want)
    rtol = 8 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
    np.testing.assert_allclose(got, want, rtol=rtol, atol=20 * rtol, strict=True)


@pytest.mark.parametrize(
    ("name", "source", "dtype"),
    [
        *[("nansum", "f8", dtype) for dtype in ("f4", "c16", "i8", "u1", bool)],
        *[("sum", "i2", dtype) for dtype in ("i1", "u8", "f8")],
        ("sum", "f2", "f8"),
        ("prod", "i1", bool),
        ("mean", "i2", "i8"),
        ("var", "f8", "f4"),
        ("nancumsum", "f8", "i4"),
    ],
)
def test_dtype(name, source, dtype):
    x = sample((30,), source, gaps=0.2 * name.startswith("nan"))
    like_numpy(name, abs(x) * 9 if dtype in ("u1", "i4") else x, dtype=dtype)


def test_bfloat16_as_dtype():
    assert nbo.sum(np.ones(1000, "f4"), dtype=BF16) == BF16.type(1000)


@pytest.mark.parametrize(
    "where", [MASK, MASK[0], MASK[:, :1], MASK.tolist(), False, np.True_], ids=np.shape
)
def test_where_broadcasts(where):
    like_numpy("nansum", X, axis=1, where=where)


@pytest.mark.parametrize("name", ["prod", "nanmean", "nanstd", "all"])
def test_where(name):
    like_numpy(name, X if "nan" in name else WHOLE, axis=0, where=MASK, keepdims=True)


def test_where_on_a_split_slice():
    x = np.arange(300_000.0)
    assert nbo.sum(x, where=x % 3 == 0) == x[::3].sum()


@pytest.mark.parametrize("name", ["sum", "prod", "max", "nanmin"])
def test_initial(name):
    for initial in (0.5, -3, np.float32(2), np.array(1.5)):
        like_numpy(name, WHOLE, axis=0, initial=initial)
    like_numpy(name, WHOLE[:0], axis=0, initial=2)


def test_initial_counts_once_however_the_work_is_split():
    assert nbo.sum(np.ones(300_000), initial=5) == 300_005


def test_ddof_correction_and_mean():
    like_numpy("nanvar", X, axis=0, ddof=1)
    like_numpy("nanvar", X, axis=0, correction=1.5)
    like_numpy("nanstd", X, axis=0, mean=np.nanmean(X, 0, keepdims=True) + 1)


@pytest.mark.parametrize("name", ["nansum", "nanmean", "nanargmax", "nancumsum"])
def test_out_is_filled_and_returned(name):
    want = getattr(np, name)(X, axis=0)
    out = np.zeros((*want.shape, 2), want.dtype.newbyteorder(">"))[..., 0]
    assert getattr(nbo, name)(X, axis=0, out=out) is out
    np.testing.assert_allclose(out, want, atol=1e-13)


def test_out_sets_the_precision():
    out = np.empty(())
    nbo.sum(np.array([1, 2**-30], "f4"), out=out)
    assert out == 1 + 2**-30
    counts = np.empty((), "i8")
    assert nbo.sum(np.array([2**62 + 1, 2], "i8"), out=counts) == 2**62 + 3


def test_out_may_overlap_the_input():
    x = WHOLE.copy()
    np.testing.assert_allclose(nbo.sum(x, axis=0, out=x[3]), WHOLE.sum(0))
    x = WHOLE.copy()
    np.testing.assert_allclose(nbo.cumsum(x, axis=0, out=x[::-1]), WHOLE.cumsum(0))
    x = sample((5000,), "i1")
    want = x[:-1] < 0
    np.testing.assert_array_equal(nbo.signbit(x[:-1], out=x[1:].view(bool)), want)


@pytest.mark.parametrize("dtype", [bool, "f4"])
def test_predicate_keeps_out_outside_where(dtype):
    got, want = np.ones((2, 2, *X.shape), dtype)
    assert nbo.signbit(X, out=(got,), where=MASK) is got
    np.testing.assert_array_equal(got, np.signbit(X, out=want, where=MASK))


def test_predicate_without_out_is_false_outside_where():
    np.testing.assert_array_equal(nbo.isnan(X[0], where=MASK), np.isnan(X[0]) & MASK)


@pytest.mark.parametrize("order", "CFAK")
def test_predicate_order(order):
    assert nbo.isnan(X.T, order=order).strides == np.isnan(X.T, order=order).strides


def test_min_count():
    x = [[nan, nan], [nan, 2]]
    np.testing.assert_array_equal(nbo.nansum(x, axis=1, min_count=1), [nan, 2])
    np.testing.assert_array_equal(nbo.nansum(x, axis=1, min_count=2, initial=1), [nan, nan])
    np.testing.assert_array_equal(nbo.nanprod(x, axis=1, min_count=1), [nan, 2])
    np.testing.assert_array_equal(nbo.nanmean(x, axis=1, min_count=1), [nan, 2])
    np.testing.assert_array_equal(nbo.nansum([1, 2], min_count=1), np.float64(3), strict=True)
    assert np.isnan(nbo.nansum([1, 2], where=[True, False], min_count=2))
    assert np.isnat(nbo.nansum(np.array([1], "m8[s]"), min_count=2))


def test_weights():
    assert nbo.nanmean([2, nan, 6], weights=[3, 50, 1]) == 3
    assert nbo.nanmean([2.0, 4, 6], weights=[3, nan, 1]) == 3
    weights = abs(WHOLE[:, :1]) + 1
    present = ~np.isnan(X) & MASK
    want = np.average(np.nan_to_num(X), axis=0, weights=weights * present)
    np.testing.assert_allclose(nbo.nanmean(X, axis=0, weights=weights, where=MASK), want)


def test_default():
    got = nbo.nanargmax([[nan, nan], [7, 2]], axis=1, default=-1)
    np.testing.assert_array_equal(got, [-1, 0], strict=True)
    assert nbo.nanargmin(np.empty(0), default=0) == 0


def test_empty_slices_sum_to_zero():
    got = nbo.nansum(np.empty((0, 2), "f4"), axis=0)
    np.testing.assert_array_equal(got, np.zeros(2, "f4"), strict=True)


READ_ONLY = np.broadcast_to(0.0, 18)


@pytest.mark.parametrize(
    ("name", "x", "kwargs"),
    [
        *[
            ("sum", WHOLE, {"axis": axis})
            for axis in (2, -3, (0, 0), (0, 1.0), 1.0, True, [0], "0")
        ],
        ("mean", np.float64(1), {"axis": 0}),
        ("argmax", WHOLE, {"axis": (0,)}),
        ("cumsum", WHOLE, {"axis": 2}),
        ("sum", WHOLE, {"dtype": "nonsense"}),
        ("nanmean", WHOLE, {"dtype": "i8"}),
        ("sum", np.zeros(2, "M8[s]"), {}),
        ("var", np.zeros(2, "m8[s]"), {}),
        ("signbit", np.zeros(2, "c8"), {}),
        ("signbit", WHOLE, {"dtype": "f8"}),
        ("signbit", WHOLE, {"out": np.empty(18, bool)}),
        ("isnan", WHOLE, {"order": "Z"}),
        ("sum", WHOLE, {"axis": 0, "out": np.empty(3)}),
        ("sum", WHOLE, {"axis": 0, "out": np.empty((1, 18))}),
        ("nanmean", WHOLE, {"out": np.empty(18)}),
        ("nanargmax", WHOLE, {"out": np.empty(18, np.intp)}),
        ("sum", WHOLE, {"axis": 0, "out": [0.0] * 18}),
        ("sum", WHOLE, {"axis": 0, "out": READ_ONLY}),
        ("argmax", WHOLE, {"axis": 0, "out": np.empty(18)}),
        ("cumsum", WHOLE, {"out": np.empty(3)}),
        ("sum", WHOLE, {"where": np.ones(18)}),
        ("sum", WHOLE, {"where": np.ones(5, bool)}),
        ("sum", WHOLE[0], {"where": MASK}),
        ("sum", WHOLE, {"initial": [1, 2]}),
        ("sum", WHOLE[:0], {"initial": None}),
        ("max", np.zeros(2, "u1"), {"initial": 300}),
        ("max", WHOLE, {"where": MASK}),
        ("nanmin", WHOLE[:0], {}),
        ("argmin", WHOLE[:0], {"axis": 0}),
        ("nanargmax", np.array([[nan], [1]]), {"axis": 1}),
        ("var", WHOLE, {"ddof": 1, "correction": 1}),
        ("zeros_like", WHOLE, {"shape": -1}),
        ("ones_like", WHOLE, {"order": "Z"}),
        ("ones_like", WHOLE, {"device": "gpu"}),
        ("full_like", WHOLE, {"fill_value": [1, 2]}),
    ],
)
def test_errors_are_numpys(name, x, kwargs):
    with pytest.raises(Exception) as expected:  # noqa: PT011
        getattr(np, name)(x, **kwargs)
    kind = next(k for k in expected.type.__mro__ if not k.__name__.startswith(("_", "UFunc")))
    # A good call first, whose remembered plan must not let the bad one through.
    nbo.sum(WHOLE, axis=1), nbo.sum(WHOLE, axis=(0, 1))
    with pytest.raises(kind):
        getattr(nbo, name)(x, **kwargs)


@pytest.mark.parametrize(
    ("name", "kwargs", "error", "message"),
    [
        ("nansum", {"min_count": -1}, ValueError, "min_count"),
        ("nanprod", {"min_count": 1.5}, TypeError, "min_count"),
        ("nanmean", {"weights": [1, 2]}, ValueError, "weights"),
        ("nanmean", {"weights": 1j}, TypeError, "weights"),
        ("nanargmin", {"default": 0.5}, TypeError, "integer"),
    ],
)
def test_bad_extras(name, kwargs, error, message):
    with pytest.raises(error, match=message):
        TABLE[name].function(X, **kwargs)


def test_an_error_leaves_out_untouched():
    out = np.full(2, 7)
    with pytest.raises(ValueError, match="All-NaN"):
        nbo.nanargmax([[1.0], [nan]], axis=1, out=out)
    assert out.tolist() == [7, 7]
