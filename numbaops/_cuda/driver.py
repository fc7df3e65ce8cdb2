"""All that is asked of the CUDA driver. A device is its number, and a stream is its handle."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from numbaops._cuda.compiler import cuda

# Numba warns of a smaller grid. Blocks beyond a kernel's work leave at once.
FEWEST_BLOCKS = 128

# CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_DEVICE_ORDINAL = 9


@functools.cache
def require_gpu() -> None:
    """Raise unless kernels can run."""
    if cuda.config.ENABLE_CUDASIM:
        raise RuntimeError(
            "Numba's simulator has no warps, which the kernels need: unset NUMBA_ENABLE_CUDASIM"
        )
    if not cuda.is_available():
        raise RuntimeError(
            "no usable GPU: install NVIDIA's driver so that `nvidia-smi` lists one, "
            "and the compiler with `pip install 'numbaops[cuda]'`"
        )


def device_names() -> list[str]:
    """What each device is called."""
    return [device.name for device in cuda.gpus]


def current_device() -> int:
    """The device that this thread last used."""
    device = cuda.gpus.current
    return 0 if device is None else device.id


def device_of(address: int) -> int:
    """The device that holds `address`. The null of an empty array is on the current one."""
    if not address:
        return current_device()
    driver = cuda.cudadrv.driver
    attribute = driver.binding.CUpointer_attribute(_DEVICE_ORDINAL)
    with using(current_device()):
        return int(driver.driver.cuPointerGetAttribute(attribute, address))


def using(device: int) -> AbstractContextManager[None]:
    """Make `device` current, within a block. The functions below need that."""
    return cuda.gpus[device]


def numba_stream(stream: int) -> Any:
    """The stream as Numba's functions take it."""
    return _external_stream(stream) if stream else 0


# Numba caches a launch's configuration by the identity of this object.
@functools.lru_cache(maxsize=256)
def _external_stream(stream: int) -> Any:
    return cuda.external_stream(stream)


def launch(
    kernel: Callable[..., None], blocks: int, threads: int, stream: int, arguments: tuple[Any, ...]
) -> None:
    """Queue a `@cuda.jit` kernel."""
    kernel[blocks, threads, numba_stream(stream)](*arguments)  # type: ignore[index]


def order(earlier: int, later: int) -> None:
    """Have the stream `later` wait for what is queued on `earlier`. The host doesn't wait."""
    event = cuda.event(timing=False)
    event.record(numba_stream(earlier))
    event.wait(numba_stream(later))


def download(host: np.ndarray, address: int, stream: int) -> None:
    """Fill a dense array from device memory, and wait for it."""
    driver = cuda.cudadrv.driver.driver
    driver.cuMemcpyDtoHAsync(host.ctypes.data, address, host.nbytes, stream)
    driver.cuStreamSynchronize(stream)


def upload(host: np.ndarray, address: int, stream: int) -> None:
    """Copy a dense array to device memory, and wait for it."""
    driver = cuda.cudadrv.driver.driver
    driver.cuMemcpyHtoDAsync(address, host.ctypes.data, host.nbytes, stream)
    driver.cuStreamSynchronize(stream)
