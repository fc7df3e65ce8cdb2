"""A NumPy array that changes between the forward and the backward pass changes no gradient."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import numbaops as nbo
from numbaops._core import saved_for_backward
from numbaops.autograd import Tensor, grad

pytestmark = pytest.mark.draft_kernels

VALUES = 1.5 ** np.arange(24)
# Each has an operand, and a call on a tensor and that operand.
CALLS = {
    "where": (np.arange(24) < 2, lambda x, mask: nbo.sum(x, where=mask)),
    "weights": (np.arange(24.0), lambda x, weights: nbo.nanmean(x, weights=weights)),
    "values": (np.arange(24.0), lambda x, values: nbo.nanmean(values, weights=x)),
    "labels": (np.arange(24) // 16, lambda x, labels: nbo.reduce_by(x, labels, "mean").values[0]),
    "codes": (np.arange(24) // 16, lambda x, codes: nbo.bincount(codes, x)[0]),
    "q": (np.array([0.1, 0.8]), lambda x, q: nbo.quantile(x, q)[0]),
    "bins": (np.array([0.0, 3, 5]), lambda x, e: nbo.histogram(np.arange(24), e, weights=x)[0][0]),
}


@pytest.fixture(params=["numbaops", "torch"])
def leaf(request):
    if request.param == "torch":
        return lambda: pytest.importorskip("torch").tensor(VALUES, requires_grad=True)
    return lambda: Tensor(VALUES, requires_grad=True)


@pytest.mark.parametrize("name", CALLS)
def test_an_operand_is_reversed_before_the_backward_pass(name, leaf):
    operand, call = CALLS[name]
    untouched, x, changing = leaf(), leaf(), operand.copy()
    call(untouched, operand).backward()
    loss = call(x, changing)
    changing[:] = operand[::-1]
    loss.backward()
    assert_array_equal(x.grad, untouched.grad)


def test_a_buffer_is_reused_within_a_function():
    def loss(w):
        buffer, total = np.empty(1000), 0
        for value in (1, 1, 5):
            buffer[:] = value
            total = total + nbo.sum(w * buffer)
        return total

    assert grad(loss)(1.0) == 7000


def test_a_tensors_own_array_and_an_index_change():
    data, index = VALUES.copy(), np.array([1, 2])
    x = Tensor(data, requires_grad=True)
    loss = nbo.sum(x.reshape(-1) ** 2) + nbo.sum(x[index])
    data[:], index[:] = 0, 0
    loss.backward()
    assert_array_equal(x.grad, 2 * VALUES + np.isin(np.arange(24), [1, 2]))


VIEWS = {
    "dense": lambda x: x,
    "reversed": lambda x: x.reshape(100, -1)[::-1, ::-1].T,
    "with gaps": lambda x: x[::3],
    "broadcast": lambda x: np.broadcast_to(x, (50, x.size)),
    "overlapping": lambda x: sliding_window_view(x, 50),
    "big-endian": lambda x: x.view(">i2")[1:],
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_is_copied_once_however_often_it_is_used(view):
    owner = np.arange(20_000.0)
    array = VIEWS[view](owner)
    want = array.copy()
    tracemalloc.start()
    copies = [saved_for_backward.of(array) for _ in range(20)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.2 * owner.nbytes
    owner += 1
    assert_array_equal(saved_for_backward.of(array), array, strict=True)
    assert_array_equal(copies[-1], want, strict=True)


def test_read_only_memory_is_not_copied(tmp_path):
    x = np.arange(20_000.0)
    np.save(tmp_path / "x.npy", x)
    mapped = np.asarray(np.load(tmp_path / "x.npy", mmap_mode="r"))
    x.flags.writeable = False
    assert saved_for_backward.of(x) is x
    assert saved_for_backward.of(mapped) is mapped


def test_a_recorded_result_is_read_only():
    w = Tensor(np.ones(2), requires_grad=True)
    doubled = w * 2
    total = (doubled * doubled).sum()
    for array in (doubled.data, doubled.numpy(), doubled.detach().data):
        with pytest.raises(ValueError, match="read-only"):
            array[:] = 0
    total.backward()
    assert_array_equal(w.grad, [8, 8])


@pytest.mark.parametrize("size", [2, 40_000])
def test_the_argument_of_grad_may_be_changed_by_the_function(size):
    held = np.ones(size)

    def function(w):
        total = (w * w).sum()
        held[:] = 0
        return total

    assert_array_equal(grad(function)(held), np.full(size, 2))


def test_torch_tensors_are_copied():
    torch = pytest.importorskip("torch")
    w, x = Tensor(torch.ones(2), requires_grad=True), torch.full((2,), 3.0)
    product = w * x
    total = (product * product).sum()
    x.numpy()[:] = w.data[:] = product.data[:] = 0
    total.backward()
    assert w.grad.tolist() == [18, 18]


@pytest.mark.cuda
def test_gpu_arrays_are_copied():
    w, x = Tensor(nbo.to_device(np.ones(2)), requires_grad=True), nbo.to_device(np.full(2, 3.0))
    total = (w * x).sum()
    nbo.cumsum(nbo.to_device(np.zeros(2)), out=x)
    total.backward()
    assert nbo.to_host(w.grad).tolist() == [3, 3]
