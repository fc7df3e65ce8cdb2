"""`fuse` on dask arrays, GPU arrays and tensors, and the same fusion in gradients and graphs."""

import collections
import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbaops as nbo
from numbaops import graph
from numbaops._fusion import expression, scopes
from numbaops.autograd import Tensor, grad
from tests.fusion.comparison import kernels

pytestmark = [pytest.mark.draft_kernels, pytest.mark.usefixtures("default_filters")]

A, B = np.random.default_rng(0).random((2, 12, 20), np.float32)


@pytest.fixture
def programs(monkeypatch):
    """The names of the instructions of each elementwise kernel that runs."""
    found, kernel = [], expression.kernel_if_compiled

    def spy(plan, output):
        found.append([instruction.name for instruction, _ in plan.program.body])
        return kernel(plan, output)

    monkeypatch.setattr(expression, "kernel_if_compiled", spy)
    return found


def bell(a, b):
    return np.where(a > 0.2, b * np.exp(-a * a / 2), 0)


def test_dask_arrays_get_one_task_per_chunk(programs):
    da = pytest.importorskip("dask.array")
    a, b = da.from_array(A, (6, 10)), da.from_array(B, (6, 10))
    result = nbo.fuse(bell)(a, b)
    assert len(result.dask) == len(a.dask) + len(b.dask) + 4
    assert_array_equal(pickle.loads(pickle.dumps(result)).compute(), bell(A, B), strict=True)
    assert [len(names) for names in programs] == [7] * 4


def test_dask_arrays_are_reduced_by_us_and_keep_their_own_methods():
    da = pytest.importorskip("dask.array")

    def function(a, row):
        doubled = a * 2 + row
        a[0] = row[0] = 0
        return (doubled - doubled.mean(axis=0))[1:].rechunk(-1).T, np.sum(a * 2)

    found = nbo.fuse(function)(da.from_array(A.copy(), (6, 10)), B[0].copy())
    doubled = A * 2 + B[0]
    assert_array_equal(found[0].compute(), (doubled - nbo.mean(doubled, 0))[1:].T)
    assert found[1].compute() == nbo.sum(A[1:] * 2)


def test_a_deferred_dask_array_can_be_copied_pickled_and_put_in_any_sequence():
    da = pytest.importorskip("dask.array")

    def function(a):
        doubled = a * 2
        copies = copy.copy(doubled), copy.deepcopy(doubled), pickle.loads(pickle.dumps(doubled))
        pair = collections.namedtuple("Pair", "first second")(a, doubled)
        return *copies, *divmod(doubled, 1), np.stack(pair)

    a = da.from_array(A, (6, 10))
    for found, expected in zip(nbo.fuse(function)(a), function(a), strict=True):
        assert_array_equal(found.compute(), expected.compute(), strict=True)


@pytest.mark.cuda
def test_gpu_arrays_get_one_kernel():
    def rmse(a, b):
        return np.sqrt(np.nanmean((a - np.sin(b)) ** 2, axis=0))

    a, b = nbo.to_device(A), nbo.to_device(B)
    assert_allclose(nbo.to_host(nbo.fuse(bell)(a, b)), bell(A, B), 1e-6, strict=True)
    assert_allclose(nbo.to_host(nbo.fuse(rmse)(a, b)), rmse(A, B), 1e-6, strict=True)
    assert [len(kernels(function, a, b)) for function in (bell, rmse)] == [1, 2]

    def others(a, row):
        return nbo.median(a * 2), (row * 2 > a).sum(1), np.cumsum(a.astype(np.float64) + 1, 1)

    found = nbo.fuse(others)(a, nbo.to_device(B[0]))
    for result, expected in zip(found, others(A, B[0]), strict=True):
        assert_allclose(nbo.to_host(result), expected, 1e-6)


def loss(w, x):
    return np.nanmean(np.tanh(w * x + 1) ** 2)


def slope():
    tanh = np.tanh(A.astype(float) * B + 1)
    return 2 * tanh * (1 - tanh**2) * B / A.size


def test_a_fused_function_of_tensors_has_gradients():
    w, x = Tensor(A, requires_grad=True), B.copy()
    result = nbo.fuse(loss)(w, x)
    x[...] = 0
    result.backward()
    assert_allclose(w.grad, slope(), 1e-5)


@pytest.mark.parametrize("function", [loss, nbo.fuse(loss)])
def test_grad_fuses_both_passes(function, programs, monkeypatch):
    found = grad(function)(A, B)
    assert type(found) is np.ndarray
    assert found.flags.writeable
    assert ["multiply", "add", "tanh"] in programs
    assert programs[-1].count("where") == 3
    monkeypatch.setattr(scopes, "smallest_size", 1000)
    assert_array_equal(found, grad(function)(A, B), strict=True)
    assert_allclose(found, slope(), 1e-5)


def test_a_graph_fuses_its_arithmetic(programs):
    a, b = (graph.placeholder(name, (None, 20), "f4") for name in "ab")
    result = graph.run(bell(a, b), {"a": A, "b": B})
    assert type(result) is np.ndarray
    assert_array_equal(result, bell(A, B), strict=True)
    assert len(programs) == 1
