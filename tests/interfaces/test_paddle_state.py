"""The Paddle layer around its functions: tensors, dtypes, places, modes and programs."""

import importlib
import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbaops as nbo
import numbaops.paddle as paddle
from numbaops.paddle import base, static
from tests.support.op_table import BF16

pytestmark = pytest.mark.draft_kernels


@pytest.fixture(autouse=True)
def own_mode_and_programs():
    with static.program_guard(static.Program(), static.Program()), base.dygraph.guard():
        yield


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (paddle.to_tensor, "data dtype place stop_gradient"),
        (paddle.sum, "x axis dtype keepdim name"),
        (paddle.nansum, "x axis dtype keepdim name"),
        (paddle.signbit, "x name"),
        (paddle.sign, "x name"),
        (paddle.empty_like, "x dtype name"),
        (paddle.unique, "x return_index return_inverse return_counts axis dtype sorted name"),
        (static.data, "name shape dtype lod_level"),
        (static.program_guard, "main_program startup_program"),
    ],
)
def test_signatures_are_paddles(function, parameters):
    assert [*inspect.signature(function).parameters] == parameters.split()


@pytest.mark.parametrize("name", ["core", "data_feeder", "dygraph"])
def test_fluid_is_base(name):
    assert importlib.import_module(f"numbaops.paddle.fluid.{name}") is getattr(base, name)


@pytest.mark.parametrize(
    ("data", "dtype", "want"),
    [
        ([1.5, 2], None, paddle.float32),
        (1j, None, paddle.complex64),
        ([[1]], None, paddle.int64),
        (True, None, paddle.bool),
        (np.float64(1), None, paddle.float64),
        (np.ones(2, ">f4"), None, paddle.float32),
        (np.ones(2), "float16", paddle.float16),
        ([1.5], "bfloat16", paddle.bfloat16),
        (np.ones(2), paddle.int8, paddle.int8),
        (paddle.to_tensor([3]), base.core.VarDesc.VarType.FP64, paddle.float64),
    ],
)
def test_to_tensor_chooses_the_type(data, dtype, want):
    tensor = paddle.to_tensor(data, dtype)
    assert (tensor.dtype, tensor.shape, tensor.stop_gradient) == (want, [*np.shape(data)], True)
    assert_array_equal(np.asarray(tensor), data)


def test_bfloat16_meets_numpy_as_bits():
    tensor = paddle.to_tensor(np.uint16([0x3FC0]))
    assert (tensor.dtype, tensor.item(), float(tensor)) == (BF16, 1.5, 1.5)
    assert_array_equal((tensor * 2).numpy(), np.uint16([0x4040]), strict=True)
    assert base.core.is_bfloat16_supported(paddle.CPUPlace())


def test_tensors_own_their_memory():
    source = np.ones(2)
    tensor = paddle.to_tensor(source)
    source[0] = tensor.numpy()[1] = 5
    assert tensor.numpy().tolist() == [1, 1]


def test_backward_needs_no_scalar_and_grad_is_a_tensor():
    x = paddle.to_tensor([1.0, np.nan], stop_gradient=False)
    assert x.grad is None
    assert_array_equal(np.array(x), [1, np.nan])
    (x * 3).backward()
    loss = nbo.nanmean(x)
    loss.backward()
    assert (type(loss), type(x.grad)) == (paddle.Tensor, paddle.Tensor)
    assert x.grad.numpy().tolist() == [4, 3]
    assert repr(x.grad) == "Tensor(shape=[2], dtype=float32, stop_gradient=True,\n       [4., 3.])"


def test_static_mode_and_the_default_program():
    assert paddle.in_dynamic_mode()
    paddle.enable_static()
    x = static.data(name="x", shape=[-1, None, 2])
    assert (x.shape, x.dtype, x.stop_gradient) == ([-1, -1, 2], paddle.float32, True)
    total, executor = paddle.sum(x, [0, 1]), base.Executor(base.CPUPlace())
    fed = np.ones((3, 1, 2), "float32")
    for value in (fed, fed.tolist(), paddle.to_tensor(fed)):
        assert_array_equal(executor.run(feed={"x": value}, fetch_list=[total]), [[3, 3]])
    (same,) = executor.run(static.default_main_program(), {"x": fed}, "x", return_numpy=False)
    assert_array_equal(same.numpy(), fed)
    paddle.disable_static()
    assert paddle.in_dynamic_mode()


def test_guards_restore_what_they_change():
    outer, inner = static.default_main_program(), static.Program()
    with static.program_guard(inner):
        assert (static.default_main_program(), paddle.in_dynamic_mode()) == (inner, False)
        with base.dygraph.guard():
            assert paddle.in_dynamic_mode()
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(paddle.in_dynamic_mode).result()
        assert not paddle.in_dynamic_mode()
    assert (static.default_main_program(), paddle.in_dynamic_mode()) == (outer, True)


@pytest.mark.cuda
def test_disable_static_chooses_the_place():
    assert base.core.is_compiled_with_cuda()
    paddle.disable_static(paddle.CUDAPlace(0))
    assert type(paddle.to_tensor([1]).data) is type(nbo.to_device([1]))
    assert type(paddle.to_tensor([1], place="cpu").data) is np.ndarray
    assert static.Executor().place == static.Executor("gpu").place == base.core.CUDAPlace(0)


def feed(**values):
    paddle.enable_static()
    return static.Executor().run(feed=values, fetch_list=[paddle.sum(static.data("x", [-1, 2]))])


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: paddle.XPUPlace(0), RuntimeError, "Numba has no XPU target"),
        (lambda: paddle.to_tensor(1, place="xpu:0"), RuntimeError, "no XPU target"),
        (lambda: paddle.to_tensor(1, place="tpu"), ValueError, "unknown place"),
        (lambda: paddle.disable_static(0), TypeError, "a place must be"),
        (lambda: paddle.CUDAPlace(-1), ValueError, "negative"),
        (lambda: paddle.to_tensor(["a"]), TypeError, "no dtype"),
        (lambda: paddle.to_tensor(np.ma.ones(2)), TypeError, "no mask"),
        (lambda: static.data("x", [2]), RuntimeError, "needs static mode"),
        (lambda: static.Executor().run("main"), TypeError, "must be a Program"),
        (feed, ValueError, "no value for 'x'"),
        (lambda: feed(y=1), ValueError, "no data named 'y'"),
        (lambda: feed(x=np.ones((1, 2))), TypeError, "'x' has dtype float64"),
        (lambda: feed(x=np.ones(2, "f4")), ValueError, "'x' has shape"),
    ],
)
def test_errors_name_their_cause(action, error, message):
    with pytest.raises(error, match=message):
        action()
