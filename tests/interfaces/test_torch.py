"""torch's CPU tensors run on the CPU kernels, in place, and come back as tensors."""

import numpy as np
import pytest

import numbaops as nbo
from tests.support.op_table import BF16, NUMBERS, TABLE, sample

pytestmark = pytest.mark.draft_kernels

torch = pytest.importorskip("torch")


def tensor_of(x):
    if x.dtype == BF16:
        return torch.from_numpy(x.view("i2")).view(torch.bfloat16)
    return torch.from_numpy(x)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_dtype_is_read_without_a_copy(dtype):
    x = sample((4, 6), dtype)
    tensor = tensor_of(x).T[::2]
    seen = nbo.to_host(tensor)
    assert (seen.dtype, seen.ctypes.data, seen.strides) == (dtype, x.ctypes.data, x.T[::2].strides)
    like = nbo.empty_like(tensor)
    assert (type(like), like.dtype, like.shape) == (torch.Tensor, tensor.dtype, tensor.shape)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("nansum", "f4"), ("nansum", BF16), ("argmax", "f8"), ("cumsum", "f8"), ("signbit", "f4")],
    ids=str,
)
def test_results_are_tensors(name, dtype):
    row = TABLE[name]
    x = row.sample((5, 8), dtype)
    for options in row.axes(2)[:2]:
        result = row.function(tensor_of(x), **options)
        assert type(result) is torch.Tensor
        row.check(nbo.to_host(result), x, **options)


def test_several_results_and_a_numpy_operand():
    tensor = torch.tensor([3, 1, 3])
    found = nbo.unique_all(tensor)
    assert [type(array) for array in found] == [torch.Tensor] * 4
    assert [array.tolist() for array in found] == [[1, 3], [1, 0], [1, 0, 1], [1, 2]]
    assert torch.equal(nbo.isin(np.array([1, 2]), tensor), torch.tensor([True, False]))


def test_a_conjugation_that_torch_put_off_is_honoured():
    tensor = torch.tensor([1 + 2j, 3 - 1j])
    assert nbo.to_host(tensor.conj()).tolist() == [1 - 2j, 3 + 1j]
    assert nbo.sum(tensor.conj().imag) == -1


def test_a_graph_is_never_cut_silently():
    tensor = torch.ones(3, requires_grad=True)
    for call in (nbo.to_host, nbo.to_device, lambda q: nbo.quantile([1, 2], q)):
        with pytest.raises(RuntimeError, match=r"requires grad.*detach"):
            call(tensor)
    with pytest.raises(RuntimeError, match="requires grad"):
        nbo.cumsum(np.ones(3), out=tensor)
    with pytest.raises(RuntimeError, match="requires grad"):
        nbo.max(np.ones(3), initial=tensor[0])
    assert nbo.full_like(np.ones(3), tensor).requires_grad


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_nor_is_a_forward_derivative():
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(RuntimeError, match="requires grad"):
        nbo.nansum(forward.make_dual(torch.ones(3), torch.ones(3)))


def test_writing_to_out_fails_a_backward_pass_that_needed_it():
    out = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * out).sum()
    assert nbo.nansum(torch.ones(3, 2), axis=0, out=out) is out
    assert out.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="expanded"):
        nbo.nansum(torch.ones(3, 2), axis=0, out=torch.ones(1).expand(2))


def test_what_no_kernel_takes_is_named():
    with pytest.raises(TypeError, match=r"torch\.float8_e5m2: convert"):
        nbo.sum(torch.zeros(2, dtype=torch.float8_e5m2))
    with pytest.raises(TypeError, match="no kernel runs on meta"):
        nbo.sum(torch.zeros(2, device="meta"))
    with torch.sparse.check_sparse_tensor_invariants(), pytest.raises(TypeError, match="to_dense"):
        nbo.sum(torch.ones(2).to_sparse())
    with pytest.raises(TypeError, match="can't hold datetime64"):
        nbo.empty_like(torch.ones(2), "M8[s]")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nbo.std(x, dtype=int),
        lambda x: nbo.cumsum(x, dtype=object),
        lambda x: nbo.zeros_like(x, object),
        lambda x: nbo.isin(x, ["a"]),
    ],
)
def test_numpy_is_never_handed_a_tensor(call):
    with nbo.strict(False), pytest.raises(TypeError, match=r"no kernel .* pass `tensor\.numpy"):
        call(torch.ones(2))


def test_a_host_array_that_refuses_dlpack_is_still_read():
    class WithGaps:
        def __dlpack_device__(self):
            raise TypeError("DLPack has no nulls")

        def __array__(self, dtype=None, copy=None):
            return np.array([1, np.nan], "f4")

    assert nbo.nansum(WithGaps()) == 1
