"""The parts of other libraries that the back end uses, over the simulator's memory."""

import ctypes
from types import SimpleNamespace

import numpy as np

from numbaops._cuda.device.dlpack import _capsule_name, _capsule_pointer, _Tensor, _Versioned

CUDA, MANAGED = 2, 13


def cupy_module(streams):
    """CuPy, whose current stream on each device is that in `streams`."""
    current = [0]

    class Device:
        def __init__(self, number):
            self.id = number

        def __enter__(self):
            current.append(self.id)

        def __exit__(self, *error):
            current.pop()

    class ndarray:
        def __init__(self, host, device):
            self.host, self.device = host, Device(device)
            self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
            self.data = SimpleNamespace(ptr=host.ctypes.data)

        def __dlpack_device__(self):
            return CUDA, self.device.id

        def transpose(self, axes):
            return ndarray(self.host.transpose(axes), self.device.id)

    def get_current_stream(device_id=-1):
        return SimpleNamespace(ptr=streams[current[-1] if device_id == -1 else device_id])

    return SimpleNamespace(
        ndarray=ndarray,
        empty=lambda shape, dtype: ndarray(np.empty(shape, dtype), current[-1]),
        cuda=SimpleNamespace(get_current_stream=get_current_stream),
    )


def patch_torch(torch, monkeypatch, streams):
    """Give torch GPUs, with these current streams. Returns what moves a CPU tensor to one."""

    class OnGpu(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl
        is_cuda, is_cpu, device = True, False, None

        def detach(self):
            return move(super().detach(), self.device.index)

        def to(self, target):
            return self if target == self.device else super().to(target)

    def move(tensor, device):
        tensor = tensor.as_subclass(OnGpu)
        tensor.device = torch.device("cuda", device)
        return tensor

    def empty_strided(size, stride, *, dtype, device, allocate=torch.empty_strided):
        return move(allocate(size, stride, dtype=dtype), device.index)

    def current_stream(device):
        return SimpleNamespace(cuda_stream=streams[device.index])

    monkeypatch.setattr(torch, "empty_strided", empty_strided)
    monkeypatch.setattr(torch.cuda, "current_stream", current_stream)
    return move


class Packed:
    """An array that offers only DLPack. NumPy or torch makes the capsules for its `host` array."""

    def __init__(self, host, device=0, memory=CUDA):
        self.host, self.place, self.streams = host, (memory, device), []

    def __dlpack_device__(self):
        return self.place

    def __dlpack__(self, *, stream, max_version=None):
        self.streams.append(stream)
        return self.host.__dlpack__(max_version=max_version)


class Unversioned(Packed):
    """From before DLPack 1.0."""

    def __dlpack__(self, *, stream):
        return super().__dlpack__(stream=stream)


class Terse(Unversioned):
    """Leaves out the strides of a dense array, and gives its address as a base and an offset."""

    def __dlpack__(self, *, stream):
        capsule = super().__dlpack__(stream=stream)
        tensor = _Tensor.from_address(_capsule_pointer(capsule, _capsule_name(capsule)))
        tensor.strides = ctypes.POINTER(ctypes.c_int64)()
        tensor.data, tensor.byte_offset = tensor.data - 256, 256
        return capsule


class Future(Packed):
    """Answers with a major version that we don't know."""

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        _Versioned.from_address(_capsule_pointer(capsule, _capsule_name(capsule))).major = 2
        return capsule
