"""The handlers for GPU arrays and for torch's CPU tensors, and moving data between the two."""

import operator
from typing import Any

import numpy as np

from numbaops._calls.common.arguments import ArrayLike
from numbaops._calls.common.backends import cuda
from numbaops._calls.intake import array_of, is_foreign
from numbaops._core import dtypes, torch_tensors
from numbaops._core.dispatch import Handler, handler_of, register
from numbaops._core.op import Op
from numbaops._core.types import AnyArray, Argument

# DLPack's numbers for a GPU's own memory and for managed memory.
_CUDA_MEMORY = (2, 13)

# The types that have led a call on a GPU. Only arrays of these can have plans there.
gpu_types: set[type] = set()


def is_on_gpu(value: Argument) -> bool:
    """Whether `value` is an array in a GPU's memory."""
    if torch_tensors.is_tensor(value):
        return value.is_cuda
    if isinstance(value, type | np.ndarray | np.generic):
        return False
    # Asking the type first avoids building the interface.
    if hasattr(type(value), "__dlpack_device__"):
        # Arrow's arrays raise here if they have gaps, and JAX's if they span several devices.
        try:
            return value.__dlpack_device__()[0] in _CUDA_MEMORY
        except (TypeError, BufferError):
            return False
    return any(hasattr(x, "__cuda_array_interface__") for x in (type(value), value))


def runs_on_gpu(*arrays: Argument) -> bool:
    """Whether a call on these goes straight to a GPU, and so is neither recorded nor deferred."""
    handler = handler_of(*arrays)
    return handler is not None and handler.accepts is is_on_gpu


def _apply_on_gpu(op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: AnyArray) -> Any:
    if out is not None and not is_on_gpu(out):
        raise _mixed_devices(op, "out")
    operands = [x if x is None or is_on_gpu(x) else _by_value(op, x) for x in arrays]
    if torch_tensors.is_tensor(out):
        torch_tensors.claim(out)
    if operands and is_on_gpu(operands[0]):
        gpu_types.add(type(operands[0]))
    return cuda.apply(op, operands, params, out)


def _by_value(op: Op, value: Argument) -> np.ndarray:
    if np.shape(value):
        raise _mixed_devices(op, f"an array of shape {tuple(np.shape(value))}")
    return to_host(value)


def _mixed_devices(op: Op, culprit: str) -> ValueError:
    return ValueError(
        f"{op.name} got arrays on different devices: {culprit} is on the host, beside a GPU array. "
        "Move one of them, with its own library or with numbaops.to_device or numbaops.to_host"
    )


def _apply_on_tensors(
    op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: AnyArray
) -> Any:
    plain = [to_host(x) if torch_tensors.is_tensor(x) else x for x in arrays]
    if out is None:
        result = op.cpu(*plain, **params)
        several = isinstance(result, tuple)
        return (
            tuple(map(torch_tensors.from_numpy, result))
            if several
            else torch_tensors.from_numpy(result)
        )
    if torch_tensors.is_tensor(out):
        torch_tensors.claim(out)
    op.cpu(*plain, **params, out=to_host(out))
    return out


def to_device(a: ArrayLike, /, device: int | None = None) -> Any:
    """Copy a host array to a GPU, for those who have no GPU array library.

    Args:
        a: The values. An array that is on a GPU already is returned, unless `device` is given.
        device: The number of the GPU. The default is the current one.

    Returns:
        A Numba device array, which every function here takes.

    Example:
        >>> nbo.to_host(nbo.sum(nbo.to_device([1, 2])))  # doctest: +SKIP
        array(3)
    """
    if is_on_gpu(a):
        if device is not None:
            raise ValueError("the array is on a GPU already: move it with its own library")
        return a
    if np.ma.isMaskedArray(a):
        raise TypeError("a GPU array has no mask: fill the gaps with NaN, by `a.filled(np.nan)`")
    host = to_host(a)
    if not dtypes.has_kernel(host.dtype):
        raise TypeError(f"no GPU kernel takes dtype {host.dtype}: convert the array first")
    return cuda.to_device(host, None if device is None else operator.index(device))


def to_host(a: ArrayLike, /) -> np.ndarray:
    """The values of a GPU array as a NumPy array. This waits for the work queued on its stream.

    Args:
        a: Any array. One that is on the host already is not copied, unless it has
            masked or null values, which become NaN.

    Example:
        >>> nbo.to_host([1, 2])
        array([1, 2])
    """
    if torch_tensors.is_tensor(a):
        torch_tensors.spec(a)
    if is_on_gpu(a):
        return cuda.to_host(a)
    if is_foreign(a):
        return array_of("a", a)
    return torch_tensors.to_numpy(a) if torch_tensors.is_tensor(a) else np.asarray(a)


def cuda_status() -> str:
    """The state of the CUDA back end, in one line."""
    try:
        cuda.require_gpu()
    except (ImportError, RuntimeError) as error:
        return f"unavailable ({error})"
    return ", ".join(cuda.device_names())


register(
    Handler(
        10,
        torch_tensors.is_tensor,
        torch_tensors.spec,
        _apply_on_tensors,
        no_fallback="with a torch tensor: pass `tensor.numpy()`, to have NumPy compute it",
    )
)
register(
    Handler(
        20,
        is_on_gpu,
        cuda.spec,
        _apply_on_gpu,
        no_fallback="on a GPU: convert the array, or move it with numbaops.to_host",
    )
)
