"""Arithmetic, shaping and indexing: their values, inference and gradients."""

import operator

import numpy as np
import pytest
from llvmlite import ir
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import autograd, graph
from numbaops._autodiff import arithmetic
from numbaops._core import derivatives
from numbaops._core.formulas import Formula
from numbaops._core.trace import Emitter
from numbaops._gradients import backward
from numbaops.autograd import Tensor, grad, gradcheck
from tests.support.op_table import BF16, FLOATS, INTEGERS
from tests.support.strategies import given, st

BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
BINARY += [np.maximum, np.minimum, np.logaddexp]
UNARY = {
    operator.neg: np.negative,
    abs: np.absolute,
    autograd.sign: np.sign,
    autograd.exp: np.exp,
    autograd.log: np.log,
    autograd.sqrt: np.sqrt,
    autograd.tanh: np.tanh,
    autograd.log1p: np.log1p,
    autograd.expm1: np.expm1,
    np.square: np.square,
}
COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]
LOGIC = [operator.and_, operator.or_, operator.xor, lambda x, y: ~x]


def positive(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 2, shape)


def pull_back(function, upstream, *values, place=np.asarray):
    leaves = [Tensor(place(np.asarray(value, float)), requires_grad=True) for value in values]
    with np.errstate(all="ignore"):
        result = function(*leaves)
    result.backward(place(np.asarray(upstream, float)))
    return [nbo.to_host(leaf.grad) for leaf in leaves]


def check_forward(function, *values, reference=None):
    """Tensors and symbols both give NumPy's result, and the symbols foresee its shape and type."""
    want = np.asarray((reference or function)(*values))
    assert_array_equal(function(*map(Tensor, values)).numpy(), want, strict=True)
    symbols = [graph.placeholder(str(k), x.shape, x.dtype) for k, x in enumerate(values)]
    result = function(*symbols)
    assert (result.shape, result.dtype) == (want.shape, want.dtype)
    assert_array_equal(graph.run(result, dict(zip(symbols, values, strict=True))), want)


def test_every_rule_is_listed_here():
    assert sum(bool(op.gradients) for op in arithmetic.OPS.values()) == len(BINARY) + len(UNARY)


@pytest.mark.parametrize("function", BINARY)
def test_binary(function):
    x, y = positive(3, 1), positive(4, seed=1)
    check_forward(function, x, y)
    check_forward(function, x.astype("f4"), np.arange(1, 5, dtype="i2"))
    assert gradcheck(function, x, y)
    assert gradcheck(lambda x: function(x, y), x)
    assert gradcheck(lambda y: function(x, y), y)
    assert gradcheck(lambda x: function(1.5, x) + function(x, 3) + function(np.float32(2), x), x)


@pytest.mark.parametrize("function", UNARY)
def test_unary(function):
    x = positive(2, 3) * (
        1 if function in (autograd.log, autograd.log1p, autograd.sqrt) else [1, -1, 1]
    )
    check_forward(function, x, reference=UNARY[function])
    assert gradcheck(function, x)
    assert gradcheck(UNARY[function], x)


@pytest.mark.parametrize("function", COMPARISONS + LOGIC)
def test_masks(function):
    x, y = np.array([[0.0], [1], [nan]]), np.array([0.0, 1, 2])
    values = (x, y) if function in COMPARISONS else (x > 0, y > 0)
    check_forward(function, *values)
    assert_array_equal(function(values[0][0], Tensor(values[1])), function(values[0][0], values[1]))
    assert not (Tensor(x, requires_grad=True) > 0).requires_grad


def test_integers_compare_beyond_their_range():
    x = np.uint8([0, 255])
    check_forward(lambda x: (x < 300) & (x != -1), x)
    with pytest.raises(OverflowError):
        Tensor(x) + 300


def test_broadcast_to_nothing_gives_a_plain_zero():
    (got,) = pull_back(lambda x: x + np.ones((0, 3)), np.ones((0, 3)), np.ones(3))
    assert got.tobytes() == np.zeros(3).tobytes()


@pytest.mark.parametrize("dtype", ["f2", BF16, "f4"], ids=str)
def test_python_numbers_keep_the_type(dtype):
    x = Tensor(np.array([1, 2], dtype), requires_grad=True)
    row = x[None] @ np.eye(2, dtype=dtype)
    result = autograd.where(x > 1.5, 2.0 / x, 1) + row[0] ** 2 * 0.5
    result.backward([1, 1])
    assert result.dtype == x.grad.dtype == dtype
    assert x.grad.tolist() == [1, 1.5]


def test_gradient_takes_the_type_of_its_tensor():
    assert grad(lambda x: x * np.float64(3))(np.float32(2)).dtype == np.float32


def test_where():
    condition, x, y = np.array([[True], [False], [True]]), positive(3, 4), positive(4, seed=1)
    check_forward(autograd.where, condition, x.astype("f4"), y, reference=np.where)
    assert gradcheck(autograd.where, condition, x, y)


def test_branch_not_taken_does_no_harm():
    def guarded(x):
        return autograd.where(x > 0, autograd.log(x) + autograd.sqrt(x) + 1 / x, 0)

    assert_array_equal(pull_back(guarded, [1, 1, 1], [-1, 0, 1]), [[0, 0, 0.5]])


@pytest.mark.parametrize("function", [*BINARY, *UNARY])
def test_zero_upstream_is_immune(function):
    specials = [0, -1, inf, -inf, nan]
    values = np.meshgrid(specials, specials)[: 1 + (function in BINARY)]
    assert_array_equal(pull_back(function, np.zeros((5, 5)), *values), 0)


def test_otherwise_ieee_arithmetic_applies():
    assert_array_equal(pull_back(operator.mul, [1, inf], [2, 2], [nan, 0])[0], [nan, nan])
    assert_array_equal(pull_back(autograd.sqrt, [1], [0]), [[inf]])
    assert_array_equal(pull_back(abs, [1, 1], [0, nan]), [[0, nan]])


def test_power_at_zero():
    assert_array_equal(pull_back(operator.pow, [1] * 3, [0] * 3, [0, 1, 2])[0], [0, 1, 0])
    assert_array_equal(pull_back(operator.pow, [1], [0], [2])[1], [0])


def every_elementwise_rule(x, y):
    chosen = autograd.where(x > 1, autograd.exp(-x) ** y, abs(x - y) ** 2)
    return chosen * autograd.log(x) / autograd.sqrt(y)


def test_large_arrays_get_the_same_gradients_from_kernels(monkeypatch):
    values = positive(40), positive(40, seed=1)
    values[0][:3] = nan, inf, 0
    upstream = np.arange(40) >= 3
    want = pull_back(every_elementwise_rule, upstream, *values)
    monkeypatch.setattr(backward, "_KERNEL_SIZE", 0)
    assert_array_equal(pull_back(every_elementwise_rule, upstream, *values), want)


def emitted_dtype(formula, *operands):
    """Emit `formula` as a kernel would. The simulator skips that, and compiling is slow."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "formula")
    emitter = Emitter(ir.IRBuilder(function.append_basic_block()))
    return formula(*[emitter.lift(np.ones((), x.dtype)) for x in operands]).dtype


@pytest.mark.parametrize("ufunc", arithmetic.OPS, ids=lambda ufunc: ufunc.__name__)
def test_kernels_can_compute_each_op(ufunc):
    takes_floats, takes_integers = "d" in "".join(ufunc.types), ufunc is not np.power
    for dtype in FLOATS * takes_floats + INTEGERS[1:] * takes_integers:
        operands = [np.ones((), dtype)] * ufunc.nin
        want = arithmetic.elementwise(ufunc, *operands).dtype
        assert emitted_dtype(Formula(ufunc, want), *operands) == want


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_kernels_can_compute_each_rule(dtype, monkeypatch):
    seen = set()

    def evaluate(formula, *operands):
        assert emitted_dtype(formula, *operands) == formula.result
        seen.update([formula.function, *formula.constants])
        return formula(*operands)

    monkeypatch.setattr(backward, "_KERNEL_SIZE", 0)
    monkeypatch.setattr(backward.cpu, "evaluate", evaluate)
    # A GPU's kernels compute these too.
    monkeypatch.setattr(derivatives, "TRANSCENDENTAL", frozenset())
    x = Tensor(positive(2, 2).astype(dtype), requires_grad=True)
    y = np.maximum(np.tanh(x), np.logaddexp(np.log1p(x), np.expm1(x)))
    with np.errstate(invalid="ignore"):
        result = every_elementwise_rule(x, y) @ np.array([[1, inf], [2, 3]], dtype)
    result.backward(np.ones((2, 2)))
    assert {derivatives.of_exponent, derivatives.of_choice, derivatives.with_nonfinite_terms} < seen


def check_gpu_arithmetic_and_shaping(dtype):
    def function(x, y):
        return every_elementwise_rule(x.T.reshape(2, 4) + 0.5, y)

    def place(x):
        return nbo.to_device(x.astype(dtype))

    x, y, upstream = (positive(2, 4, seed=seed) for seed in range(3))
    tolerance = 200 * np.finfo(dtype).eps
    got = pull_back(function, upstream, x, y, place=place)
    assert_allclose(got, pull_back(function, upstream, x, y), rtol=tolerance, atol=tolerance)
    (got,) = pull_back(lambda row: row + place(x), upstream, y[0], place=place)
    assert_allclose(got, upstream.sum(0), rtol=tolerance)


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_gpu_arithmetic_and_shaping(dtype):
    check_gpu_arithmetic_and_shaping(dtype)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.reshape(4, -1),
        lambda x: x.reshape((24,)),
        lambda x: x.T.reshape(-1),
        lambda x: x.transpose(1, -1, 0),
        lambda x: x.transpose([2, 0, 1]),
        lambda x: x.transpose(),
        lambda x: x[0, 0, :1].reshape(()),
    ],
)
def test_shaping(function):
    check_forward(function, positive(2, 3, 4))
    assert gradcheck(function, positive(2, 3, 4))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x.reshape(4), ValueError),
        (lambda x: x.reshape(4, -1), ValueError),
        (lambda x: x.reshape(-1, -1), ValueError),
        (lambda x: x.reshape(1.5, 4), TypeError),
        (lambda x: x.transpose(0, 0), ValueError),
        (lambda x: x.transpose(0), ValueError),
        (lambda x: x @ x, ValueError),
        (lambda x: x @ 2, ValueError),
        (lambda x: x + np.ones(2), ValueError),
        (lambda x: x & x, TypeError),
        (lambda x: x[2], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[..., ...], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x[::0], ValueError),
        (lambda x: x[[True] * 3], IndexError),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError),
    ],
)
def test_errors_are_numpys(function, error):
    x = np.ones((2, 3))
    for kind in (x, Tensor(x), graph.placeholder("x", x.shape, x.dtype)):
        with pytest.raises(error):
            function(kind)


INDEXED = np.arange(81.0).reshape(3, 3, 3, 3)
ENTRIES = st.one_of(
    st.integers(-3, 2),
    st.slices(3),
    st.sampled_from([None, ..., True, [0, 0], [[2], [-1]], [], np.array(1), np.uint8([1, 1])]),
    st.sampled_from(
        [np.array([True, False, True]), np.eye(3, dtype=bool)[::-1] & [True, True, False]]
    ),
)
KEYS = st.lists(ENTRIES, max_size=4).map(tuple)


def scattered(key, upstream):
    places = INDEXED[key].astype(int)
    return np.bincount(places.ravel(), upstream.ravel(), INDEXED.size).reshape(INDEXED.shape)


@given(KEYS)
def test_indexing(key):
    symbol = graph.placeholder("x", INDEXED.shape, float)
    try:
        want = INDEXED[key]
    except IndexError:
        with pytest.raises(IndexError):
            graph.run(symbol[key], {"x": INDEXED})
        return
    assert_array_equal(Tensor(INDEXED)[key].numpy(), want, strict=True)
    has_mask = any(np.asarray(entry).dtype == bool for entry in key)
    for inferred, length in zip(symbol[key].shape, want.shape, strict=True):
        assert inferred == length or (has_mask and inferred is None)
    upstream = positive(*want.shape)
    assert_allclose(pull_back(lambda x: x[key], upstream, INDEXED)[0], scattered(key, upstream))


def test_tensors_index_and_iterate():
    x = np.array([1.0, nan, 3])
    assert_array_equal(pull_back(lambda x: x[~nbo.isnan(x)], [5, 7], x), [[5, 0, 7]])
    assert_array_equal(pull_back(lambda x: x[nbo.nanargmax(x)], 2, x), [[0, 0, 2]])
    assert_array_equal(pull_back(sum, 2, x), [[2, 2, 2]])


def test_repeated_indices_add_up_in_half_floats():
    x = Tensor(np.ones(1, "f2"), requires_grad=True)
    x[np.zeros(4000, int)].backward(np.ones(4000))
    assert x.grad.tolist() == [4000]
