"""What both back ends need to know of torch. It is never imported: a tensor's owner has done so."""

import functools
import sys

import numpy as np

from numbaops._core import dtypes
from numbaops._core.op import Spec
from numbaops._core.types import AnyArray


def is_tensor(value: object) -> bool:
    """Whether `value` is a torch tensor."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def spec(tensor: AnyArray) -> Spec:
    """The shape and dtype. This raises unless kernels can stand in for torch's own operations."""
    torch = sys.modules["torch"]
    if tensor.requires_grad:
        raise RuntimeError(
            "the tensor requires grad, which this would cut off: pass `tensor.detach()`"
        )
    refuse_tangent(tensor)
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("only dense tensors are supported: convert this one with `to_dense()`")
    if not (tensor.is_cuda or tensor.is_cpu):
        raise TypeError(f"no kernel runs on {tensor.device}: move the tensor to the CPU or to CUDA")
    return Spec(tuple(tensor.shape), numpy_dtype(tensor.dtype))


def refuse_tangent(tensor: AnyArray) -> None:
    """Raise if torch carries a forward derivative along with the tensor."""
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise RuntimeError(
            "the tensor requires grad in forward mode, and numbaops has only backward passes"
        )


def resolved(tensor: AnyArray) -> AnyArray:
    """`tensor`, or a copy if torch has put off conjugating or negating it."""
    return tensor.resolve_conj().resolve_neg()


@functools.cache
def numpy_dtype(dtype: object) -> np.dtype:
    """NumPy's name for a torch dtype."""
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return dtypes.bfloat16()
    if name not in {np.dtype(code).name for code in "?bhiqBHIQefdFD"}:
        raise TypeError(f"no kernel takes {dtype}: convert the tensor with `to()`")
    return np.dtype(name)


@functools.cache
def torch_dtype(dtype: np.dtype) -> object:
    """torch's name for a NumPy dtype."""
    if not dtype.isnative or dtypes.kind(dtype) not in "biufc" or not dtypes.has_kernel(dtype):
        raise TypeError(f"a torch tensor can't hold {dtype}")
    return getattr(sys.modules["torch"], dtype.name)


def to_numpy(tensor: AnyArray) -> np.ndarray:
    """The memory of a CPU tensor as an array."""
    dtype, tensor = numpy_dtype(tensor.dtype), resolved(tensor)
    if dtypes.is_bfloat16(dtype):
        return tensor.view(sys.modules["torch"].int16).numpy().view(dtype)
    return tensor.numpy()


def from_numpy(array: AnyArray) -> AnyArray:
    """The memory of an array, or a scalar, as a CPU tensor. A reversed view is copied."""
    array = np.asarray(array)
    if min(array.strides, default=0) < 0:
        array = array.copy()
    dtype = torch_dtype(array.dtype)
    # By name, since torch refuses NumPy's second type of 64-bit integers.
    plain = array.view(np.int16 if dtypes.is_bfloat16(array.dtype) else array.dtype.name)
    return sys.modules["torch"].from_numpy(plain).view(dtype)


def claim(out: AnyArray) -> None:
    """Raise unless writing to a tensor's memory sets its elements, and tell torch of the write."""
    repeats = any(n > 1 and not step for n, step in zip(out.shape, out.stride(), strict=True))
    if out.is_conj() or out.is_neg() or (repeats and out.numel()):
        raise ValueError("out is an expanded, conjugated or negated view: pass a plain tensor")
    # A backward pass that needed the old values will now raise.
    sys.modules["torch"].autograd.graph.increment_version(out)
