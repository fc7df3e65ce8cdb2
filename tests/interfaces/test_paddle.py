"""The Paddle layer's functions: each eager and static, on each place."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import numbaops.paddle as paddle
from numbaops import graph
from numbaops.paddle.base import core
from numbaops.paddle.base.data_feeder import convert_dtype
from tests.support.op_table import BF16

pytestmark = pytest.mark.draft_kernels

EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}
# Paddle holds bfloat16 in NumPy arrays as its bits.
BITS = "uint16"


def encoded(values, dtype):
    values = np.asarray(values)
    return values.astype(BF16).view(BITS) if dtype == BITS else values.astype(dtype)


def decoded(array):
    return (array.view(BF16) if array.dtype == BITS else array).astype(float)


def integers(shape, low=0, high=100):
    return np.random.default_rng(0).integers(low, high, shape)


class Eager:
    def __init__(self, place):
        self.place = place

    def __call__(self, function, x):
        """What `function` makes of a tensor of `x`, as a list of arrays."""
        with paddle.base.dygraph.guard(self.place):
            results = function(paddle.to_tensor(x))
        results = results if isinstance(results, tuple) else [results]
        on_host = isinstance(self.place, paddle.CPUPlace)
        assert all(type(result) is paddle.Tensor for result in results)
        assert all(isinstance(result.data, np.ndarray) == on_host for result in results)
        return [result.numpy() for result in results]

    def gradient(self, function, x, upstream):
        tensor = paddle.to_tensor(x, place=self.place)
        tensor.stop_gradient = False
        function(tensor).backward(paddle.to_tensor(upstream, place=self.place))
        assert tensor.grad.shape == tensor.shape
        return tensor.grad.numpy()


class Static:
    def __init__(self, place):
        self.place = place

    def __call__(self, function, x, shape=None, **feed):
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup):
            results = function(paddle.static.data("x", shape or x.shape, x.dtype))
        results = results if isinstance(results, tuple) else [results]
        executor = paddle.static.Executor(self.place)
        assert executor.run(startup) == []
        arrays = executor.run(main, feed={"x": x, **feed}, fetch_list=results)
        for result, array in zip(results, arrays, strict=True):
            assert convert_dtype(result.dtype) == array.dtype
            assert all(n in (m, -1) for n, m in zip(result.shape, array.shape, strict=True))
        return arrays

    def gradient(self, function, x, upstream):
        def build(variable):
            variable.stop_gradient = False
            arriving = paddle.static.data("upstream", upstream.shape, upstream.dtype)
            return graph.gradients(function(variable), variable, arriving)

        return self(build, x, upstream=upstream)[0]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return paddle.CUDAPlace(0) if request.param == "cuda" else paddle.CPUPlace()


@pytest.fixture(params=[Eager, Static])
def run(request, device):
    return request.param(device)


def assert_all_equal(got, want):
    for pair in zip(got, want, strict=True):
        assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_nansum(run, dtype):
    def totals(x):
        return (
            paddle.nansum(x),
            paddle.nansum(x, axis=0),
            x.nansum(axis=-1),
            paddle.nansum(x, axis=1, keepdim=True),
        )

    x = np.array([[4, nan, 1, 8], [-nan, nan, 6, 2]], dtype)
    want = 21, [4, 0, 7, 10], [13, 8], [[13], [8]]
    assert_all_equal(run(totals, x), [np.array(values, dtype) for values in want])


def test_nansum_of_nothing(run):
    x = np.empty((2, 0, 3), "float32")
    assert_all_equal(run(paddle.nansum, x), [np.float32(0)])
    gradient = run.gradient(lambda x: paddle.sum(paddle.nansum(x)), x, np.ones((), "float32"))
    assert_array_equal(gradient, x, strict=True)


# An empty list of axes is what Paddle's operator calls `reduce_all`.
CUBE_SUMS = [((5, 6, 10), axis, keepdim) for axis in ([0], [1]) for keepdim in (False, True)]
CUBE_SUMS += [((5, 6, 10), [], False), ((5, 6, 10), None, False)]
LONG_SUMS = [((8192,), [0], False), ((1, 8192), [1], False)]
LONG_SUMS += [((rows, 1), [0], False) for rows in (224, 334, 338)]


@pytest.mark.parametrize("dtype", ["float32", "float16", BITS, "int32", "int64", "uint8"])
def test_sum_and_its_gradient(run, dtype):
    # Long rows have kernels of their own, for which three of the types stand.
    for shape, axis, keepdim in CUBE_SUMS + LONG_SUMS * (dtype in (BITS, "float32", "int64")):

        def total(x, axis=axis, keepdim=keepdim):
            return paddle.sum(x, axis, keepdim=keepdim)

        is_float = dtype == BITS or "float" in dtype
        # Eighths add up exactly, so that only the result is rounded.
        x = encoded(integers(shape, -8, 9) / 8 if is_float else integers(shape, 1), dtype)
        kept = decoded(x).sum(tuple(axis) if axis else None, keepdims=True)
        want = kept if keepdim else kept.squeeze(tuple(axis) if axis else None)
        assert_all_equal(run(total, x), [encoded(want, dtype if is_float else "int64")])
        if is_float:
            upstream = encoded(integers(kept.shape, 1), dtype)
            got = run.gradient(total, x, upstream.reshape(want.shape))
            assert_array_equal(got, np.broadcast_to(upstream, shape), strict=True)


def test_sum_in_another_type(run):
    x = np.float16([[60_000, 60_000], [1, 2]])
    assert_all_equal(run(lambda x: x.sum((0, -1), "float32"), x), [np.float32(120_003)])
    assert_all_equal(run(lambda x: (x > 1).sum(), x), [np.int64(3)])


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "uint8", "int8", "int16", "int32", "int64"]
)
def test_signbit_and_sign(run, dtype):
    x = integers((12, 20, 2), -10, 10).astype(dtype)
    x[0, 0] = -0.0, 0.0
    got = run(lambda x: (paddle.signbit(x), x.signbit(), paddle.tensor.math.sign(x)), x)
    assert_all_equal(got, [np.signbit(x), np.signbit(x), np.sign(x)])
    assert got[0][0, 0].tolist() == ["float" in dtype, False]


LIKES = [(name, None) for name in ("float32", "float64", "int32", "int64", "bool")]
LIKES += [(name, "float32") for name in ("float64", "int32", "int64", "bool")]
LIKES += [("float32", "bool"), ("float64", np.dtype("float64"))]


@pytest.mark.parametrize(("source", "dtype"), LIKES, ids=str)
def test_empty_like(run, source, dtype):
    x = np.ones((200, 3), source)
    (got,) = run(lambda x: paddle.empty_like(x, dtype), x)
    assert (got.shape, convert_dtype(got.dtype)) == (x.shape, dtype or source)


def test_empty_like_takes_an_array(device):
    x = np.ones((200, 3), "int64")
    (got,) = Eager(device)(lambda _: paddle.empty_like(x, "float32"), 0)
    assert (got.shape, got.dtype) == (x.shape, "float32")


def test_unknown_lengths(device):
    x = integers((3, 20, 3), high=9).astype("float32")
    like, *found = Static(device)(
        lambda x: (paddle.empty_like(x), paddle.unique(x), paddle.unique(x=x)), x, [-1, 20, 3]
    )
    assert (like.shape, like.dtype) == (x.shape, x.dtype)
    assert_all_equal(found, [np.unique(x)] * 2)


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        ([7, 4, 4, 9, 1, 4], int(core.VarDesc.VarType.INT32)),
        ([7], int(core.VarDesc.VarType.INT32)),
        (integers(150), int(core.VarDesc.VarType.INT64)),
    ],
    ids=["few", "one", "many"],
)
def test_unique_in_the_order_first_seen(run, x, dtype):
    x = np.array(x, "int64")
    seen = list(dict.fromkeys(x))
    inverse = np.array([seen.index(value) for value in x], convert_dtype(dtype))
    got = run(lambda x: paddle.unique(x, return_inverse=True, dtype=dtype, sorted=False), x)
    assert_all_equal(got, [np.array(seen), inverse])


def expected_unique(x, axis, index_dtype):
    values, *indices = np.unique(x, axis=axis, **EVERYTHING)
    return [values, *[array.ravel().astype(index_dtype) for array in indices]]


@pytest.mark.parametrize("dtype", ["float64", "float16", BITS])
@pytest.mark.parametrize(
    ("shape", "axis"), [((6,), None), ((4, 3, 5), None), ((2, 1, 8), -1), ((2, 8, 1), 1)], ids=str
)
def test_sorted_unique_with_every_output(run, shape, axis, dtype):
    x = encoded(integers(shape, high=30), dtype)
    x[..., -1] = x[..., 0]
    got = run(lambda x: paddle.unique(x, axis=axis, dtype="int32", **EVERYTHING), x)
    assert_all_equal(got, expected_unique(x, axis, "int32"))


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_unique_rows(run, dtype):
    got = run(
        lambda x: x.unique(return_inverse=True, return_counts=True, axis=0),
        np.array([[5, 2], [1, 8], [5, 2]], dtype),
    )
    assert_all_equal(
        got, [np.array([[1, 8], [5, 2]], dtype), np.int64([1, 0, 1]), np.int64([1, 2])]
    )


def test_unique_with_the_default_types(run):
    x = np.float32([[5, 2], [1, 8], [5, 2]])
    got = run(lambda x: paddle.unique(x, axis=0, **EVERYTHING), x)
    assert_all_equal(got, expected_unique(x, 0, "int64"))
    got = run(lambda x: (paddle.unique(x, sorted=True), paddle.unique(x, sorted=True, axis=1)), x)
    assert_all_equal(got, [np.unique(x), x[:, ::-1]])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_unique_of_nothing_keeps_the_shape(run, axis):
    x = np.empty((0, 2), "int64")
    assert_all_equal(run(lambda x: paddle.unique(x, axis=axis), x), [x])
    got = run(lambda x: paddle.unique(x, axis=axis, **EVERYTHING), x)
    assert_all_equal(got, [x, *[np.empty(0, "int64")] * 3])


def test_tensors_have_the_operators(run):
    def function(x):
        return paddle.sum(abs(-(x**2)) / 4 + 1 - 3 * x)

    x = np.float32([2, 4])
    assert_allclose(run(function, x), [-11])
    assert_allclose(run.gradient(function, x, np.ones((), "float32")), [-2, -1])


@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [
        (lambda x: paddle.unique([10]), "int64", "must be a Tensor or a Variable, not list"),
        (lambda x: paddle.signbit(np.ones(2)), "int64", "not ndarray"),
        (lambda x: paddle.nansum(np.ones(2)), "int64", "not ndarray"),
        (lambda x: paddle.tensor.math.sign(12), "int64", "not int"),
        (paddle.unique, "int16", "must be one of.*not int16"),
        (lambda x: paddle.unique(x, return_index=0), "float64", "return_index"),
        (lambda x: paddle.unique(x, return_inverse="s"), "float64", "return_inverse"),
        (lambda x: paddle.unique(x, return_counts=3), "float64", "return_counts"),
        (lambda x: paddle.unique(x, axis="12"), "float64", "axis"),
        (lambda x: paddle.unique(x, dtype="float64"), "float64", "int32 or int64"),
        (lambda x: paddle.empty_like(x, dtype="uint8"), "float64", "uint8"),
        (lambda x: paddle.empty_like(np.ones(2), dtype="uint8"), "float64", "uint8"),
        (lambda x: paddle.sum(x, axis=0.5), "float64", "axis"),
        (lambda x: paddle.sum(x, dtype="uint32"), "int32", "no dtype uint32"),
        (lambda x: setattr(x, "stop_gradient", False), "int32", "real floats"),
    ],
)
def test_type_errors(run, function, dtype, message):
    with pytest.raises(TypeError, match=message):
        run(function, np.ones((10, 10), dtype))
