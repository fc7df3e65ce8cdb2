"""All that is asked of the CUDA driver. A device is its number, and a stream is its handle."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from numbaops._cuda.compile import compiler
from numbaops._cuda.compile.compiler import cuda

if cuda.config.ENABLE_CUDASIM:
    raise RuntimeError(
        "Numba's simulator has no warps, which the kernels need: unset NUMBA_ENABLE_CUDASIM"
    )

from cuda import core
from cuda.bindings.driver import CUevent_flags, CUpointer_attribute

# The driver's functions, which raise where they would return an error code.
_api = cuda.cudadrv.driver.driver
# Its thread starts with the first call of `hold`.
_holder = ThreadPoolExecutor(1, "numbaops-cuda")


@functools.cache
def require_gpu() -> None:
    """Raise unless kernels can run."""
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
    return int(_api.cuCtxGetDevice()) if int(_api.cuCtxGetCurrent()) else 0


def device_of(address: int) -> int:
    """The device that holds `address`. The null of an empty array is on the current one."""
    if not address:
        return current_device()
    ordinal = CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(_api.cuPointerGetAttribute(ordinal, address))


@contextlib.contextmanager
def using(device: int) -> Iterator[None]:
    """Make `device` current, within a block. The functions below need that."""
    # On its first use, Numba's `gpus[device]` would drop the context that the caller had.
    _api.cuCtxPushCurrent(_primary_context(device))
    try:
        yield
    finally:
        _api.cuCtxPopCurrent()


@functools.cache
def _primary_context(device: int) -> Any:
    return _api.cuDevicePrimaryCtxRetain(_api.cuDeviceGet(device))


def launch(
    kernel: Any, blocks: int, threads: int, device: int, stream: int, arguments: tuple[Any, ...]
) -> None:
    """Queue a `@cuda.jit` kernel, whose arguments are int64s and tuples of them to any depth."""
    # Numba's own launch converts each of them in Python, for longer than most kernels run.
    words, nesting = _flattened(arguments[1:])
    first, first_nesting = _flattened(arguments[:1])
    function = _loaded(kernel, first_nesting + nesting, device)
    config = core.LaunchConfig(grid=blocks, block=threads)
    core.launch(core.Stream.from_handle(stream), config, function, *first, *words)


# Only the first argument, which has the addresses, differs between the launches of one plan.
@functools.lru_cache(maxsize=4096)
def _flattened(arguments: tuple[Any, ...]) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The integers in order, and their nesting, with None for each of them."""
    parts = [_flattened(item) if type(item) is tuple else ((item,), None) for item in arguments]
    return tuple([word for words, _ in parts for word in words]), tuple([x for _, x in parts])


@functools.cache
def _loaded(kernel: Any, nesting: tuple[Any, ...], device: int) -> Any:
    """The kernel's machine code on `device`, which is the current one."""
    return compiler.specialise(kernel, nesting).get_cufunc().kernel


def order(earlier: int, later: int) -> None:
    """Have the stream `later` wait for what is queued on `earlier`. The host doesn't wait."""
    event = _event_after(earlier)
    _api.cuStreamWaitEvent(later, event, 0)
    _api.cuEventDestroy(event)


def hold(owners: list[Any], device: int, stream: int) -> None:
    """Keep `owners` alive until what is queued on `stream` has run. The caller doesn't wait."""
    event = _event_after(stream)

    def release() -> None:
        with using(device):
            _api.cuEventSynchronize(event)
            _api.cuEventDestroy(event)
        owners.clear()

    _holder.submit(release)


def _event_after(stream: int) -> Any:
    flags = CUevent_flags.CU_EVENT_DISABLE_TIMING, CUevent_flags.CU_EVENT_BLOCKING_SYNC
    event = _api.cuEventCreate(sum(map(int, flags)))
    _api.cuEventRecord(event, stream)
    return event


def download(host: np.ndarray, address: int, stream: int) -> None:
    """Fill a dense array from device memory, and wait for it."""
    _api.cuMemcpyDtoHAsync(host.ctypes.data, address, host.nbytes, stream)
    _api.cuStreamSynchronize(stream)


def upload(host: np.ndarray, address: int, stream: int) -> None:
    """Copy a dense array to device memory, and wait for it."""
    _api.cuMemcpyHtoDAsync(address, host.ctypes.data, host.nbytes, stream)
    _api.cuStreamSynchronize(stream)
