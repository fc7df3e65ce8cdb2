"""`numbaops._cuda.device.driver` for one simulated device. It counts launches and waits."""

import contextlib
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from . import instructions, memory, threads
from .threads import batch

# Longer arrays spread the interpreter's time over more threads, until they leave the cache.
_THREADS_PER_BATCH = 1 << 15

using = contextlib.nullcontext


def require_gpu() -> None:
    """There is always one."""


def hold(owners: list[Any], device: int, stream: int) -> None:
    """The kernels that read these arrays have run already."""


def device_names() -> list[str]:
    return ["lockstep simulator"]


def current_device() -> int:
    return 0


def device_of(address: int) -> int:
    return 0


def numba_array(device: int, *layout: Any) -> memory.DeviceArray:
    return memory.DeviceArray(*layout)


def launch(kernel: Any, blocks: int, size: int, device: int, stream: int, arguments: Any) -> None:
    memory.counts["launches"] += 1
    for first in range(0, blocks, per_batch := _THREADS_PER_BATCH // size):
        batch.block, batch.thread = np.divmod(
            np.arange(min(per_batch, blocks - first) * size), size
        )
        batch.first = first
        cuda = SimpleNamespace(
            threadIdx=SimpleNamespace(x=batch.thread),
            blockIdx=SimpleNamespace(x=batch.block + first),
            blockDim=SimpleNamespace(x=size),
            shared=SimpleNamespace(array=memory.SharedArray),
            atomic=SimpleNamespace(add=memory.SharedArray.add),
            syncthreads=instructions.sync_warp,
        )
        with np.errstate(all="ignore"), mock.patch("numbaops._core.loops.repeat", threads.repeat):
            threads.Call(kernel.py_func, cuda, *instructions.as_values(arguments))


def _copied(host: np.ndarray, address: int) -> tuple[np.ndarray, np.ndarray]:
    memory.counts["waits"] += 1
    data, offset = memory.allocation_at(address)
    return host.ravel("K").view(np.uint8), data[offset : offset + host.nbytes]


def download(host: np.ndarray, address: int, stream: int) -> None:
    np.copyto(*_copied(host, address))


def upload(host: np.ndarray, address: int, stream: int) -> None:
    np.copyto(*_copied(host, address)[::-1])
