"""The memory, device, stream and allocator of each library's GPU arrays."""

import functools
import sys
import threading
from typing import Any, NamedTuple

import numpy as np

from numbaops._core import torch_tensors
from numbaops._core.layout import Strides
from numbaops._core.op import Spec
from numbaops._core.types import AnyArray
from numbaops._cuda.device import dlpack, driver
from numbaops._cuda.device.arrays import BYTE, Queue, View, c_strides

DEFAULT_STREAM = 0

# Each thread's latest queue of Numba's arrays.
_last = threading.local()


class Export(NamedTuple):
    """What a library says of one of its arrays."""

    view: View
    queue: Queue
    writable: bool = True
    # Whether the library is unknown. Results are then Numba's arrays, on the default stream.
    foreign: bool = False


def spec(array: AnyArray) -> Spec:
    """The shape and dtype of a GPU array."""
    if torch_tensors.is_tensor(array):
        return torch_tensors.spec(array)
    known = array if is_known(array) else export(array).view
    return Spec(tuple(known.shape), known.dtype)


def export(array: AnyArray) -> Export:
    """How to reach a GPU array."""
    driver.require_gpu()
    if _is_numba(array):
        view, stream = _own_view(array, array.device_ctypes_pointer.value or 0), array.stream
        return Export(view, numba_queue(driver.device_of(view.address), int(stream), stream))
    if torch_tensors.is_tensor(array):
        stream = sys.modules["torch"].cuda.current_stream(array.device).cuda_stream
        allocate = functools.partial(_torch_empty, array.device)
        return Export(
            _torch_view(torch_tensors.resolved(array)), Queue(array.device.index, stream, allocate)
        )
    if is_cupy(array):
        stream = sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr
        allocate = functools.partial(_cupy_empty, array.device)
        return Export(_own_view(array, array.data.ptr), Queue(array.device.id, stream, allocate))
    # DLPack comes first: it always orders streams, and it can name bfloat16.
    if hasattr(array, "__dlpack__"):
        device = int(array.__dlpack_device__()[1])
        with driver.using(device):
            view, writable = dlpack.read(array)
        return Export(view, numba_queue(device), writable, foreign=True)
    view, writable, stream = _interface(array)
    return Export(view, numba_queue(driver.device_of(view.address), stream), writable, foreign=True)


def numba_queue(device: int, stream: int = DEFAULT_STREAM, bound: Any = DEFAULT_STREAM) -> Queue:
    """A queue that allocates Numba's arrays, with Numba's stream `bound` as their own."""
    last = getattr(_last, "queue", None)
    if last and last[0] is bound and last[1][:2] == (device, stream):
        return last[1]

    def allocate(shape: tuple[int, ...], dtype: np.dtype, strides: Strides) -> View:
        array = driver.numba_array(device, shape, strides, dtype, bound)
        return View(array.device_ctypes_pointer.value or 0, shape, strides, dtype, array)

    kept: list[View] = []

    def lend(size: int) -> View:
        # `cuda.close()` frees every array, and leaves it with a dead reference.
        try:
            if kept and kept[0].owner.gpu_data.size >= size:
                return kept[0]
        except ReferenceError:
            pass
        kept[:] = [allocate((size,), BYTE, (1,))]
        return kept[0]

    # Numba waits for the device to free memory, so scratch is reused, but not on a foreign stream.
    queue = Queue(device, stream, allocate, lend if stream == int(bound) else None)
    _last.queue = bound, queue
    return queue


def is_known(array: AnyArray) -> bool:
    """Whether a GPU array is torch's, CuPy's or Numba's, whose export has no side effect."""
    return _is_numba(array) or torch_tensors.is_tensor(array) or is_cupy(array)


def is_cupy(array: AnyArray) -> bool:
    """Whether this is a CuPy array. If so, its owner has imported CuPy."""
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _is_numba(array: AnyArray) -> bool:
    return getattr(array, "__cuda_ndarray__", False)


def _interface(array: AnyArray) -> tuple[View, bool, int]:
    """The view, whether it can be written, and the stream, by the CUDA Array Interface."""
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("no GPU kernel takes a masked array: pass its mask as `where`")
    shape, dtype = tuple(map(int, interface["shape"])), np.dtype(interface["typestr"])
    strides = tuple(map(int, interface.get("strides") or c_strides(shape, dtype.itemsize)))
    address, read_only = interface["data"]
    view = View(int(address or 0), shape, strides, dtype, array)
    return view, not read_only, int(interface.get("stream") or DEFAULT_STREAM)


def _own_view(array: AnyArray, address: int) -> View:
    """CuPy's and Numba's interfaces have no name for bfloat16, and can hide a stride of zero."""
    return View(address, tuple(array.shape), tuple(map(int, array.strides)), array.dtype, array)


def _torch_view(tensor: AnyArray) -> View:
    """torch's interface names no stream, and its DLPack export takes several times as long."""
    dtype = torch_tensors.numpy_dtype(tensor.dtype)
    strides = tuple([step * dtype.itemsize for step in tensor.stride()])
    return View(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, tensor)


def _torch_empty(device: Any, shape: tuple[int, ...], dtype: np.dtype, strides: Strides) -> View:
    steps, own = [stride // dtype.itemsize for stride in strides], torch_tensors.torch_dtype(dtype)
    tensor = sys.modules["torch"].empty_strided(shape, steps, dtype=own, device=device)
    return View(tensor.data_ptr(), shape, strides, dtype, tensor)


def _cupy_empty(device: Any, shape: tuple[int, ...], dtype: np.dtype, strides: Strides) -> View:
    outermost_first = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    with device:
        array = sys.modules["cupy"].empty([shape[axis] for axis in outermost_first], dtype)
    if outermost_first != sorted(outermost_first):
        array = array.transpose([outermost_first.index(axis) for axis in range(len(shape))])
    return _own_view(array, array.data.ptr)
