"""The gradient rules of the reductions, scans and set routines."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops.autograd import Tensor, grad, gradcheck
from tests.support.op_table import BF16, FLOATS, ROWS
from tests.support.strategies import given, st

# Every test uses few shapes, because each way of walking the operands is a kernel to compile.
SHAPE = (3, 16)
FAMILY = ("sum", "prod", "mean", "var", "std", "min", "max", "skew", "kurtosis", "logsumexp")
FAMILY += ("cumsum", "cumprod", "cummax", "cummin")
DIFFERENTIABLE = [row for row in ROWS if row.name.removeprefix("nan") in FAMILY]
MASK = np.random.default_rng(1).random(SHAPE) < 0.7


def data(name="", shape=SHAPE, seed=0):
    """Distinct values near ±1, with gaps for the functions that skip them."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)
    return np.where(rng.random(shape) < 0.2, nan, x) if "nan" in name else x


def gradient(function, x, upstream=None, place=nbo.to_host, **options):
    tensor = Tensor(place(np.asarray(x)), requires_grad=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = function(tensor, **options)
    tensor_upstream = np.ones(result.shape) if upstream is None else np.asarray(upstream, float)
    result.backward(place(tensor_upstream))
    return nbo.to_host(tensor.grad)


def rows(*heads, fill):
    """An array of `SHAPE` whose rows begin with `heads`."""
    x = np.full(SHAPE, fill, float)
    for row, head in zip(x, heads, strict=False):
        row[: len(head)] = head
    return x


def by_row(function, x, upstream=None, **options):
    return gradient(function, x, upstream, axis=1, **options)


@pytest.mark.parametrize("row", DIFFERENTIABLE, ids=str)
def test_rule_matches_finite_differences(row):
    assert gradcheck(lambda x: row.function(x, axis=1), data(row.name))


@pytest.mark.parametrize("row", [row for row in ROWS if row not in DIFFERENTIABLE], ids=str)
def test_other_functions_are_constants(row):
    x = data(row.name)
    result = row.function(Tensor(x, requires_grad=True))
    assert not result.requires_grad
    row.check(result.numpy(), x)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (1, 2), ()], ids=str)
def test_any_axes(axis, keepdims):
    x = data("nan", (2, 3, 16))
    upstream = data(shape=np.sum(x, axis, keepdims=True).shape, seed=2)
    given = upstream.reshape(np.sum(x, axis, keepdims=keepdims).shape)
    got = gradient(nbo.nansum, x, given, axis=axis, keepdims=keepdims)
    assert_array_equal(got, np.where(np.isnan(x), 0, upstream))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nansum", {"where": MASK, "initial": 2.0}),
        ("nanprod", {"where": MASK, "initial": -3.0, "min_count": 9}),
        ("mean", {"where": MASK}),
        ("nanmean", {"min_count": 13}),
        ("nanstd", {"ddof": 1.5, "keepdims": True}),
        ("var", {"where": MASK, "correction": 1}),
        ("max", {"where": MASK, "initial": 1.3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_options(name, options):
    assert gradcheck(lambda x: getattr(nbo, name)(x, axis=1, **options), data(name))


def test_spread_down_columns():
    assert gradcheck(lambda x: nbo.std(x, axis=0), data())


def test_weights_have_a_gradient_and_their_gaps_skip_values():
    weights = abs(data("nan", SHAPE[1:], seed=3))
    assert np.isnan(weights).any()
    assert gradcheck(lambda x, w: nbo.nanmean(x, axis=1, weights=w), data("nan"), weights)


def test_given_mean_has_a_gradient():
    centre = data(shape=(3, 1), seed=4)
    assert gradcheck(lambda x, m: nbo.nanstd(x, axis=1, ddof=1, mean=m), data("nan"), centre)


@pytest.mark.parametrize("axis", [None, 0])
def test_scan_axes(axis):
    assert gradcheck(lambda x: nbo.cumsum(x, axis), data())


@pytest.mark.parametrize("dtype", [*FLOATS[:2], np.dtype(">f8")], ids=str)
def test_gradient_has_the_type_of_the_data(dtype):
    x = data("nan").astype(dtype)
    got = grad(nbo.nansum)(x)
    assert got.dtype == dtype.newbyteorder("=")
    assert_array_equal(got.astype(float), ~np.isnan(x.astype(float)))


def test_half_floats_do_not_overflow_on_the_way():
    x = np.tile(np.float16([0, 600]), 40_000)
    want = (x.astype(float) - 300) * 2 / x.size
    assert_array_equal(grad(lambda x: nbo.var(x, dtype="f4"))(x), want.astype("f2"))


@pytest.mark.parametrize("shape", [(2, 0, 3), (0,), ()], ids=str)
@pytest.mark.parametrize("function", [nbo.nansum, nbo.cumsum])
def test_degenerate_shapes(function, shape):
    got = gradient(function, np.ones(shape))
    assert got.shape == shape
    assert (got == 1).all()


@pytest.mark.parametrize("row", [row for row in DIFFERENTIABLE if "nan" in row.name], ids=str)
def test_all_nan_slice_gets_zero_whatever_arrives(row):
    x = data(row.name)
    x[1] = nan
    upstream = np.ones(SHAPE if row.kind == "scan" else 3)
    upstream[1] = nan
    got = by_row(row.function, x, upstream)
    assert np.isfinite(got).all()
    assert_array_equal(got[1], 0)
    assert got[0].any()


@pytest.mark.parametrize("row", DIFFERENTIABLE, ids=str)
def test_zero_upstream_is_immune(row):
    x = data()
    x[0, :2], x[1, :2] = (nan, 1), (inf, -inf)
    upstream = np.zeros(SHAPE if row.kind == "scan" else 3)
    upstream[2] = 1
    got = by_row(row.function, x, upstream)
    assert_array_equal(got[:2], 0)
    assert_array_equal(got[2], by_row(row.function, data())[2])


@pytest.mark.parametrize("function", [nbo.std, nbo.nanstd, nbo.var, nbo.nanvar])
@pytest.mark.parametrize("value", [0.0, 0.1, 287.3, 1e300])
def test_constant_data_has_no_spread_gradient(function, value):
    assert_array_equal(by_row(function, np.full(SHAPE, value)), 0)


def test_too_few_values_make_a_constant():
    x = rows([1], [1, 2], [1, 2, 4], fill=nan)
    assert_array_equal(by_row(nbo.nanstd, x, [nan] * 3, ddof=2)[:2], 0)
    assert_array_equal(by_row(nbo.nansum, x, min_count=2), rows([], [1, 1], [1, 1, 1], fill=0))
    weights = np.resize([1.0, -1.0], 16)
    assert_array_equal(by_row(nbo.nanmean, x, weights=weights)[1], 0)


def test_spread_is_accurate_far_from_zero():
    steps = np.random.default_rng(0).integers(0, 8, SHAPE).astype(float)
    steps[:, 0] = nan
    assert_allclose(by_row(nbo.nanstd, steps + 2.0**50), by_row(nbo.nanstd, steps), atol=1e-15)


def test_gaps_spread_where_they_are_not_skipped():
    x = rows([nan], fill=1)
    assert np.isnan(by_row(nbo.var, x)[0]).all()
    assert_array_equal(by_row(nbo.sum, x), 1)


@pytest.mark.parametrize(("function", "sign"), [(nbo.nanmax, 1), (nbo.nanmin, -1)])
def test_ties_share_evenly(function, sign):
    x = sign * rows([5, 5, 1], [0.0, -0.0, -1, 0.0, 0.0], [-inf, -inf], fill=nan)
    want = rows([0.5, 0.5], [0.25, 0.25, 0, 0.25, 0.25], [0.5, 0.5], fill=0)
    assert_array_equal(by_row(function, x), want)


def test_extreme_shares_with_initial_and_follows_a_nan():
    x = rows([2, 1], [1, 1], [3, nan], fill=0)
    got = by_row(nbo.max, x, where=np.ones(SHAPE, bool), initial=2.0)
    assert_array_equal(got, rows([0.5], [], [0, 1], fill=0))


FACTORS = [0.0, -0.0, 2.0, -3.0, 0.1, 1e200, -1e-200, 1e300, 5e-324, inf, -inf, nan]


def exact_product(factors):
    special = [x for x in factors if x == 0 or not np.isfinite(x)]
    if special:
        return np.prod([x if x in special or x != x else np.sign(x) for x in factors])
    product = np.prod([Fraction(x) for x in factors])
    return float(product) if abs(product) < 2**1024 else inf if product > 0 else -inf


@given(st.lists(st.sampled_from(FACTORS), min_size=2, max_size=6))
def test_product_gradient_is_the_product_of_the_others(factors):
    with np.errstate(invalid="ignore"):
        want = [exact_product(factors[:k] + factors[k + 1 :]) for k in range(len(factors))]
    got = by_row(nbo.prod, rows(factors, fill=1))[0, : len(factors)]
    assert_allclose(got, want, rtol=1e-14, atol=5e-324)


def test_unique_passes_gradients_to_first_occurrences(place):
    x = np.float32([[6, 2, 6], [2, 1, nan]])
    assert_array_equal(gradient(nbo.unique, x, [1, 2, 3, 4], place), [[3, 2, 0], [0, 1, 4]])
    got = gradient(nbo.unique, x, [1, 2, 3, 4], place, sorted=False)
    assert_array_equal(got, [[1, 2, 0], [0, 3, 4]])
    got = gradient(nbo.unique, np.float32([[4, 2, 4], [1, 9, 1]]), [[1, 2], [3, 4]], place, axis=1)
    assert_array_equal(got, [[2, 1, 0], [4, 3, 0]])
    got = gradient(nbo.unique_consecutive, np.float32([5, 5, 1, 5]), [1, 2, 3], place)
    assert_array_equal(got, [1, 0, 2, 3])


def test_unique_notices_that_its_input_has_changed(place):
    # A record copies the caller's arrays, so the change has to be planted in it.
    values = nbo.unique(Tensor(place(np.float32([3, 1, 2])), requires_grad=True))
    values._node.operands = (place(np.float32([1, 1, 2])),)
    with pytest.raises(RuntimeError, match="modified before the backward pass"):
        values.backward(place(np.ones(3)))


def test_only_the_values_of_unique_have_a_gradient():
    x = Tensor([3.0, 1, 2], requires_grad=True)
    assert [part.requires_grad for part in nbo.unique_all(x)] == [True, False, False, False]
    assert not nbo.isin(x, [1.0]).requires_grad
    assert not nbo.empty_like(x).requires_grad
    assert gradcheck(nbo.unique_values, x)


def test_fill_value_has_a_gradient():
    assert gradcheck(lambda fill: nbo.full_like(np.empty(SHAPE), fill), data(shape=(3, 1)))


def differences(function, x, upstream, step=1e-6):
    """The gradient of a NumPy function, by central differences."""
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [np.nansum(upstream * (function(x + h) - function(x - h))) for h in moves]
    return np.reshape(slopes, x.shape) / (2 * step)


def mean_of_enough(x, axis, min_count):
    return np.where(np.sum(~np.isnan(x), axis) >= min_count, np.nanmean(x, axis), nan)


def weighted_mean(x, axis, weights):
    return np.nansum(x * weights, axis) / np.sum(weights, axis, where=~np.isnan(x))


GPU_CASES = [
    ("nansum", "f2", {"axis": 0, "where": MASK}),
    ("sum", BF16, {}),
    ("nanmean", "f4", {"axis": 1, "min_count": 13}),
    ("nanmean", "f8", {"axis": 1, "weights": abs(data(seed=5))}),
    ("nanstd", "f4", {"axis": 1, "ddof": 1}),
    ("var", "f8", {"axis": 0, "mean": np.ones((1, 16))}),
    ("nanprod", "f8", {"axis": 1}),
    ("nanmax", "f4", {"axis": 1, "keepdims": True}),
    ("nancumsum", "f4", {"axis": 0}),
    ("cumsum", "f8", {}),
]
on_gpu_cases = pytest.mark.parametrize(
    ("name", "dtype", "options"),
    GPU_CASES,
    ids=lambda value: "-".join(value) if isinstance(value, dict) else str(value),
)


def check_gpu_gradient(name, dtype, options):
    extras = {"min_count": mean_of_enough, "weights": weighted_mean}
    oracle = next((extras[key] for key in options if key in extras), getattr(np, name))
    x = data(name).astype(dtype)
    upstream = data(shape=np.shape(oracle(x.astype(float), **options)), seed=6).astype(dtype)
    moved = {k: nbo.to_device(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    got = gradient(getattr(nbo, name), x, upstream, nbo.to_device, **moved)
    want = differences(lambda x: oracle(x, **options), x.astype(float), upstream.astype(float))
    assert got.dtype == dtype
    assert_allclose(got.astype(float), want, rtol=1e-6, atol=1e-8)


@pytest.mark.cuda
@on_gpu_cases
def test_gpu_gradients(name, dtype, options):
    check_gpu_gradient(name, dtype, options)
