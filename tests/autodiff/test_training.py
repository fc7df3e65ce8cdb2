"""What a model needs: more ops, NumPy's spelling, nested parameters and their updates."""

import collections
import inspect

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import autograd, graph, paddle
from numbaops._autodiff import numpy_api
from numbaops._core import composite
from numbaops.autograd import Tensor, grad, gradcheck, no_grad, value_and_grad
from tests.autodiff.test_autograd import leaf
from tests.autodiff.test_ops import check_forward, positive, pull_back
from tests.support.op_table import BF16

pytestmark = pytest.mark.draft_kernels

SPELLED = {
    "clip": lambda x: np.clip(x, 0.9, 1.5) + np.clip(x, None, x[0] + 0.1) + x.clip(min=1.2),
    "nan_to_num": lambda x: np.nan_to_num(np.where(x > 1.5, nan, x), nan=3),
    "concatenate": lambda x: np.concatenate([x, np.ones((2, 1), "f4"), x[:, 1:] * 2], axis=-1),
    "flat": lambda x: np.concatenate((x, x[0]), axis=None),
    "stack": lambda x: np.stack([x, x * x], 1) + np.stack(list(x[0])),
    "shaping": lambda x: np.transpose(np.reshape(x, (3, 2)), (1, 0)),
    "reductions": lambda x: np.sum(x, 0, out=None) + np.amax(x) + np.nanmean(x, axis=0),
    "methods": lambda x: x.sum(0) + x.max() + x.cumsum(1).mean(axis=0, keepdims=True),
}


@pytest.mark.parametrize("name", SPELLED)
def test_numpys_spelling(name):
    check_forward(SPELLED[name], positive(2, 3))
    assert gradcheck(SPELLED[name], positive(2, 3))


def test_every_function_with_numpys_name_is_reached_by_it():
    for name in {*nbo.__all__} & {*np.__all__}:
        function = getattr(np, name)
        assert (
            numpy_api.UFUNCS.get(function) or numpy_api.equivalent(function, (), {})
        ) is getattr(nbo, name)
    assert_array_equal(grad(lambda x: np.sort(x)[0] + np.median(x))([3.0, 1, 2]), [0, 1, 1])


def test_every_reduction_is_a_method():
    functions = {name: getattr(nbo, name) for name in nbo.__all__ if name.islower()}
    reductions = {k for k, f in functions.items() if "keepdims" in inspect.signature(f).parameters}
    assert {"nanmad", "argmax", "nanquantile"} < reductions < {*dir(Tensor)} & {*dir(graph.Symbol)}
    assert leaf().nanquantile(0.75).item() == 2.5


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.linalg.vector_norm, "numpy.linalg.vector_norm is no op"),
        (lambda x: np.vstack([np.ones(3), x]), "numpy.vstack is no op"),
        (lambda x: np.average(np.ones(3), weights=x), "numpy.average is no op"),
        (lambda x: np.array_equal(x, x), "numpy.array_equal is no op"),
        (np.sin, "numpy.sin is no op"),
        (np.add.reduce, "numpy.add.reduce is no op"),
        (lambda x: np.reshape(x, 3, order="F"), "numpy.reshape with these arguments"),
        (lambda x: np.sum(x, out=np.empty(())), "numpy.sum with these arguments"),
    ],
)
def test_other_numpy_calls_are_named_and_take_only_constants(call, name):
    for x in (leaf(), graph.placeholder("x", (3,), float)):
        with pytest.raises(TypeError, match=name):
            call(x)
    assert_array_equal(call(leaf().detach()), call(leaf().data), strict=True)


def test_numpy_reads_attributes_and_writes_to_no_tensor():
    x = leaf()
    assert (np.shape(x), np.ndim(x), np.size(x), np.result_type(x)) == ((3,), 1, 3, float)
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x.detach(), 0)
    with pytest.raises(TypeError, match="never modified"):
        np.sum(np.ones((2, 3)), 0, out=x)
    with pytest.raises(TypeError, match=r"numpy\.vstack"):
        np.vstack(collections.deque([x, x]))


def test_paddles_tensors_stay_plain_to_numpy_and_can_be_rebound():
    x = y = paddle.to_tensor([1.0, 3], stop_gradient=False)
    y += 1
    assert (type(np.mean(x)), np.mean(x), np.mean(y)) == (np.float32, 2, 3)


def test_gradients_at_ties_bounds_and_extremes():
    assert_array_equal(pull_back(np.maximum, [2] * 4, [1, 2, 3, nan], 2)[0], [0, 1, 2, 0])
    assert_array_equal(pull_back(lambda x: x.clip(0, 2), [2] * 4, [-1, 0, 1, 3]), [[0, 1, 2, 0]])
    assert_array_equal(pull_back(np.nan_to_num, [2] * 4, [nan, inf, -inf, 1]), [[0, 0, 0, 2]])
    got = pull_back(np.logaddexp, [2] * 4, [1e4, -1e4, inf, -inf], [0, 0, 0, -inf])
    assert_array_equal(got, [[2, 0, 2, 1], [0, 2, 0, 1]])
    assert_allclose(pull_back(np.expm1, 1, -50), np.exp(-50))


@pytest.mark.parametrize("dtype", ["f2", "f8", "i2"])
def test_nan_to_num_keeps_the_type(dtype):
    x = np.array([1, 2] if dtype == "i2" else [nan, inf, -inf, 1], dtype)
    check_forward(np.nan_to_num, x)
    check_forward(lambda x: np.nan_to_num(x, posinf=5, neginf=-6), x)


def test_astype():
    x = leaf()
    check_forward(lambda x: x.astype("f4") + np.astype(x, np.int8), x.data)
    x.astype("bfloat16").backward([1, 2, 3])
    assert_array_equal(x.grad, x.data, strict=True)
    assert (x.astype(BF16).dtype, x.astype(int).requires_grad) == (BF16, False)


def test_a_graph_joins_unknown_lengths():
    x, y = graph.placeholder("x", (None, 2), float), graph.placeholder("y", (None, None), float)
    joined = np.concatenate([x, np.ones((1, 2)), y])
    assert (joined.shape, np.stack([x, y], -1).shape) == ((None, 2), (None, 2, 2))
    upstream, feed = np.arange(12.0).reshape(6, 2), {x: np.ones((2, 2)), y: np.ones((3, 2))}
    of_x, of_y = graph.run(graph.gradients(joined, [x, y], upstream), feed)
    assert (of_x.tolist(), of_y.tolist()) == (upstream[:2].tolist(), upstream[3:].tolist())
    with pytest.raises(ValueError, match="differ only along axis 0"):
        graph.run(joined, feed | {y: np.ones((3, 1))})


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: autograd.stack([]), ValueError, "at least one array"),
        (lambda: np.stack([leaf(), leaf()[1:]]), ValueError, r"\(3,\) \(2,\) must be equal"),
        (lambda: np.concatenate([leaf(), leaf()[None]]), ValueError, "differ only along"),
        (lambda: np.concatenate([leaf(1.0)]), ValueError, "zero-dimensional"),
        (lambda: np.concatenate([leaf()], 1), np.exceptions.AxisError, "out of bounds"),
        (lambda: autograd.clip(leaf(), 0, max=1), ValueError, "not both"),
        (lambda: np.nan_to_num(Tensor([1j])), TypeError, "real numbers"),
        (lambda: leaf().astype(str), TypeError, "dtype <U0"),
        (lambda: grad(sum)([np.ones(()), np.ones((), int)]), TypeError, r"0\[1\] must hold real"),
        (lambda: grad(len)({"w": None}), TypeError, r"argument 0\['w'\] can't be used"),
    ],
)
def test_errors_name_their_cause(action, error, message):
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize("ufunc", [np.tanh, np.log1p, np.expm1, np.logaddexp])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_what_a_gpu_composes_from_exp_and_log(ufunc, dtype):
    sizes = np.concatenate([[0, 1, inf, nan], np.geomspace(1e-30, 1e4, 300)]).astype(dtype)
    x = np.concatenate([sizes, -sizes])
    operands = [x] if ufunc.nin == 1 else np.meshgrid(x[::7], x[:4] + 1)
    with np.errstate(all="ignore"):
        got, want = composite.evaluate(ufunc, *operands), ufunc(*operands)
    assert_allclose(got, want, rtol=4 * np.finfo(dtype).eps, strict=True)


@pytest.mark.cuda
def test_gpu_joins_and_activations():
    def function(x, y):
        both = np.stack([np.tanh(x), np.logaddexp(x, y).astype("f4")], 1)
        return np.concatenate([both, np.maximum(both, 0.8)], -1)

    x, y, upstream = positive(3), positive(3, seed=1), positive(3, 4)
    assert_allclose(function(*map(Tensor, map(nbo.to_device, (x, y)))).numpy(), function(x, y))
    got = pull_back(function, upstream, x, y, place=nbo.to_device)
    assert_allclose(got, pull_back(function, upstream, x, y))


def test_gradients_come_in_their_arguments_containers():
    Layer = collections.namedtuple("Layer", "w b")

    def f(params, other):
        (w, b), (v,) = params["layers"]
        return (w * b).sum() + (v * params["scale"] * other).sum()

    w, v = np.ones((2, 3), "f4"), np.ones(2)
    params = {"layers": [Layer(w, 2.0), (v,)], "scale": [3.0, 4.0]}
    got, of_other = grad(f, (0, 1))(params, 1.0)
    layer, (of_v,) = got["layers"]
    assert_array_equal(layer.w, 2 * w, strict=True)
    assert (layer.b, of_v.tolist(), got["scale"].tolist(), of_other) == (6, [3, 4], [1, 1], 7)
    assert params["layers"][0].w is w
    assert gradcheck(f, params, 1.0)
    with pytest.raises(AssertionError, match=r"argument 0\['w'\] at \(0,\)"):
        gradcheck(lambda p: p["w"].detach() * p["w"], {"w": v})


def test_an_update_outside_no_grad_says_so():
    w = leaf()
    w.sum().backward()
    with pytest.raises(RuntimeError, match=r"within `with no_grad\(\):`"):
        w -= 0.1 * w.grad
    assert w.data.tolist() == [1, 2, 3]
    w = w - 0.1 * w.grad
    w.sum().backward()
    with pytest.warns(UserWarning, match=r"op's result.* within `with no_grad\(\):`"):
        assert w.grad is None


def test_a_function_may_rebind_its_own_arguments():
    def f(x, y):
        x += 1
        return x * y

    assert grad(f, (0, 1))(2.0, 5.0) == (5, 3)
    assert gradcheck(f, 2.0, 5.0)


def test_a_small_network_learns_through_gaps():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (60, 1))
    y = np.where(rng.random(60) < 0.2, nan, np.sin(2 * X[:, 0]))
    params = [rng.normal(size=shape) for shape in ((1, 8), (8,), (8,))]

    def loss(params):
        w, b, v = params
        return np.nanmean((np.tanh(X @ w + b) @ v - y) ** 2)

    tensors = [Tensor(x, requires_grad=True) for x in params]
    for _ in range(300):
        value, slopes = value_and_grad(loss)(params)
        params = [x - 0.1 * slope for x, slope in zip(params, slopes, strict=True)]
        loss(tensors).backward()
        with no_grad():
            for tensor in tensors:
                tensor -= 0.1 * tensor.grad
                tensor.grad = None
    assert value < 0.02
    assert_array_equal(tensors[0].data, params[0])
