"""All that is asked of the CUDA driver. A device is its number, and a stream is its handle."""

import contextlib
import functools
import math
import queue
import threading
from typing import Any

import numpy as np

from numbaops._core import cache
from numbaops._core.types import AnyArray
from numbaops._cuda.compile import compiler
from numbaops._cuda.compile.compiler import Kernel, Words, cuda

if cuda.config.ENABLE_CUDASIM:
    raise RuntimeError(
        "Numba's simulator has no warps, which the kernels need: unset NUMBA_ENABLE_CUDASIM"
    )

from cuda import core
from cuda.bindings import driver as bindings
from cuda.bindings.driver import CUdevice_attribute, CUevent_flags, CUpointer_attribute

# Numba's wrappers raise on an error code, but take twice as long as the bindings. So frequent calls
# use the bindings, and come here only to raise.
_api = cuda.cudadrv.driver.driver
_ORDINAL = CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
# How many of cuda.core's stream and launch objects are cached.
_KEPT = 4096


@functools.cache
def require_gpu() -> None:
    """Raise unless kernels can run."""
    try:
        _api.cuDeviceGet(0)
    except Exception as error:
        raise RuntimeError(
            "no usable GPU: install NVIDIA's driver so that `nvidia-smi` lists one. "
            f"The cause: {_in_one_line(error)}"
        ) from error
    try:
        compiler.versions()
    except Exception as error:
        raise RuntimeError(
            "there is a GPU, but no compiler for it: `pip install 'numbaops[cuda]'` installs one. "
            f"The cause: {_in_one_line(error)}"
        ) from error


def _in_one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(":")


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
    error, device = bindings.cuPointerGetAttribute(_ORDINAL, address)
    return int(_api.cuPointerGetAttribute(_ORDINAL, address) if error else device)


class using:
    """Makes `device` current, within a block. The functions below need that."""

    def __init__(self, device: int) -> None:
        self._context = _primary_context(device)

    def __enter__(self) -> None:
        # On its first use, Numba's `gpus[device]` would drop the context that the caller had.
        if bindings.cuCtxPushCurrent(self._context)[0]:
            _api.cuCtxPushCurrent(self._context)

    def __exit__(self, *error: object) -> None:
        bindings.cuCtxPopCurrent()


@functools.cache
def _primary_context(device: int) -> Any:
    return _api.cuDevicePrimaryCtxRetain(_api.cuDeviceGet(device))


def numba_array(
    device: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, stream: Any
) -> AnyArray:
    """A new dense array of Numba's, from whichever memory manager it has."""
    size = math.prod(shape) * dtype.itemsize
    memory = _numba_context(device).memalloc(size) if size else None
    return cuda.devicearray.DeviceNDArray(shape, strides, dtype, stream, memory)


# Finding it takes as long as allocating does.
@functools.cache
def _numba_context(device: int) -> Any:
    return cuda.current_context()


def launch(
    kernel: Kernel, blocks: int, threads: int, device: int, stream: int, arguments: Words
) -> None:
    """Queue a `@cuda.jit` kernel, whose arguments are int64s and tuples of them to any depth."""
    # Numba's own launch converts each of them in Python, for longer than most kernels run.
    first, first_nesting = _flattened(arguments[0])
    function, config, words = _prepared(
        kernel, blocks, threads, device, first_nesting, arguments[1:]
    )
    core.launch(_stream(stream, device), config, function, *first, *words)


# Only the first argument, which has the addresses, differs between the launches of one plan.
@functools.lru_cache(maxsize=_KEPT)
def _prepared(
    kernel: Kernel, blocks: int, threads: int, device: int, first: Any, others: Words
) -> tuple[Any, Any, tuple[int, ...]]:
    words, nesting = _flattened(others)
    config = core.LaunchConfig(grid=blocks, block=threads)
    return _loaded(kernel, (first, *nesting), device), config, words


@functools.lru_cache(maxsize=_KEPT)
def _stream(handle: int, device: int) -> Any:
    return core.Stream.from_handle(handle)


def _flattened(argument: Any) -> tuple[tuple[int, ...], Any]:
    """The integers in order, and their nesting, with None for each of them."""
    if type(argument) is not tuple:
        return (argument,), None
    if tuple not in map(type, argument):
        return argument, (None,) * len(argument)
    words: tuple[int, ...] = ()
    nesting: Words = ()
    for item in argument:
        own, shape = ((item,), None) if type(item) is not tuple else _flattened(item)
        words, nesting = words + own, nesting + (shape,)  # noqa: RUF005
    return words, nesting


@functools.cache
def _loaded(kernel: Kernel, nesting: Words, device: int) -> Any:
    """The kernel's machine code on `device`, which is the current one."""
    parts = (
        CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    capability = [_api.cuDeviceGetAttribute(part, _api.cuDeviceGet(device)) for part in parts]
    target = capability, _api.cuDriverGetVersion(), compiler.versions()
    make = functools.partial(compiler.machine_code, kernel, nesting)
    name, cubin = cache.stored(target, (kernel.recipe, nesting), make)
    return core.ObjectCode.from_cubin(cubin).get_kernel(name)


def order(earlier: int, later: int) -> None:
    """Have the stream `later` wait for what is queued on `earlier`. The host doesn't wait."""
    event = _event_after(earlier)
    _api.cuStreamWaitEvent(later, event, 0)
    _api.cuEventDestroy(event)


def hold(owners: list[Any], device: int, stream: int) -> None:
    """Keep `owners` alive until what is queued on `stream` has run. The caller doesn't wait."""
    _held().put((owners, device, _event_after(stream)))


@functools.cache
def _held() -> queue.Queue[Any]:
    """The queue of a thread that lets go of owners. An executor would end with the main thread."""
    waiting: queue.Queue[Any] = queue.Queue()

    def release() -> None:
        while True:
            owners, device, event = waiting.get()
            # A failed kernel is done with them too, and the caller's next call reports it.
            with contextlib.suppress(cuda.cudadrv.driver.CudaAPIError), using(device):
                _api.cuEventSynchronize(event)
                _api.cuEventDestroy(event)
            owners.clear()
            waiting.task_done()

    threading.Thread(target=release, name="numbaops-cuda", daemon=True).start()
    return waiting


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
