"""A pytest plugin that puts a stand-in for NVIDIA's driver library below the real numba-cuda.

    python -m pytest -p tests.cuda.plugins.fake_driver tests/cuda/test_driver.py

Everything above that library is what runs on a GPU: the compiler, the linker, cuda.core and the
bindings. Its two devices keep their memory on the host, and `replay` runs their kernels. It needs
Linux and a C compiler.
"""

import atexit
import collections
import ctypes
import inspect
import itertools
import os
import re
import subprocess
import tempfile
import threading
import traceback
from ctypes import c_int, c_int64, c_uint64

import numpy as np

# The bindings ask this one function for all the others.
_SOURCE = """
void *(*lookup)(const char *);
int succeed(void) { return 0; }
int cuGetProcAddress_v2(const char *name, void **found) { *found = lookup(name); return 0; }
int zero(int *out) { *out = 0; return 0; }
int context(long *out) { *out = 0xC0; return 0; }
int address(long *out) { static long next; *out = next += 512; return 0; }
"""
# These do nothing. They are written in C, since no callback can run while Python shuts down.
_IDLE = "Init LibraryUnload DevicePrimaryCtxRelease DevicePrimaryCtxReset"
_IDLE += " MemFree EventDestroy StreamDestroy"
_INVALID_VALUE, _NOT_SUPPORTED, _UNKNOWN = 1, 801, 999
_CONTEXTS = [0xC0, 0xC1]
COMPUTE_CAPABILITY = {75: 9, 76: 0}
_DEVICE_ORDINAL = 9

# Each entry is `(action, current device, *details)`, as in the simulator's log.
log = collections.deque(maxlen=10_000)
# Kernels run at once, but an event counts as reached only while this is set.
device_runs = threading.Event()
device_runs.set()

_handles = itertools.count(0x1000, 0x10)
_allocations, _kernels, _events, _libraries = {}, {}, {}, {}


class _Thread(threading.local):
    def __init__(self):
        self.contexts = []


thread = _Thread()


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", c_uint64),
    )


def _put(address, value, kind=c_uint64):
    kind.from_address(address).value = value


def _device():
    return _CONTEXTS.index(thread.contexts[-1])


def _holder(address, size=1):
    """The device on which these bytes are allocated, or None."""
    for start, (memory, device) in _allocations.items():
        if start <= address and address + size <= start + memory.size:
            return device
    return None


class _Driver:
    """Each function is the driver's `cu<name>`. A parameter has 64 bits, unless it is an int."""

    def DriverGetVersion(out):
        _put(out, 13000, c_int)

    def DeviceGetCount(out):
        _put(out, len(_CONTEXTS), c_int)

    def DeviceGet(out, ordinal: int):
        _put(out, ordinal, c_int)

    def DeviceGetAttribute(out, attribute: int):
        _put(out, COMPUTE_CAPABILITY.get(attribute, 0), c_int)

    def DeviceGetName(out):
        ctypes.memmove(out, b"stand-in\0", 9)

    def DeviceGetUuid(out):
        ctypes.memset(out, 0, 16)

    def DevicePrimaryCtxRetain(out, device: int):
        _put(out, _CONTEXTS[device])

    def CtxGetCurrent(out):
        _put(out, thread.contexts[-1] if thread.contexts else 0)

    def CtxGetDevice(out):
        _put(out, _device(), c_int)

    def CtxSetCurrent(context):
        thread.contexts[-1:] = [context] if context else []

    def CtxPushCurrent(context):
        thread.contexts.append(context)

    def CtxPopCurrent(out):
        context = thread.contexts.pop()
        if out:
            _put(out, context)

    def CtxSynchronize():
        log.append(("wait", _device(), None))

    def MemGetInfo(free, total):
        _put(free, 1 << 32)
        _put(total, 1 << 32)

    def MemAlloc(out, size):
        memory = np.full(size, 0xA5, np.uint8)
        _allocations[memory.ctypes.data] = memory, _device()
        _put(out, memory.ctypes.data)

    def PointerGetAttribute(out, attribute: int, address):
        if attribute != _DEVICE_ORDINAL or _holder(address) is None:
            return _INVALID_VALUE
        _put(out, _holder(address), c_int)

    def MemcpyHtoDAsync(target, source, size, stream):
        assert _holder(target, size) == _device()
        log.append(("upload", _device(), stream, size))
        ctypes.memmove(target, source, size)

    def MemcpyDtoHAsync(target, source, size, stream):
        assert _holder(source, size) == _device()
        log.append(("download", _device(), stream, size))
        ctypes.memmove(target, source, size)

    def MemcpyHtoD(target, source, size):
        _Driver.MemcpyHtoDAsync(target, source, size, 0)

    def MemcpyDtoH(target, source, size):
        _Driver.MemcpyDtoHAsync(target, source, size, 0)

    def MemcpyDtoD(target, source, size):
        ctypes.memmove(target, source, size)

    def StreamCreate(out):
        _put(out, next(_handles))

    def StreamSynchronize(stream):
        log.append(("wait", _device(), stream))

    def EventCreate(out):
        _put(out, next(_handles))

    def EventRecord(event, stream):
        _events[event] = stream

    def EventSynchronize(event):
        device_runs.wait()

    def StreamWaitEvent(stream, event):
        log.append(("order", _device(), _events[event], stream))

    def LibraryLoadData(out, code):
        assert ctypes.string_at(code, 4) == b"\x7fELF"
        _put(out, next(_handles))

    def LibraryGetKernel(out, library, name):
        name = ctypes.string_at(name).decode()
        code = _libraries[name]
        parameters = re.findall(rf"\.param \.\w+ {re.escape(name)}_param_\d+", code.get_asm_str())
        assert parameters
        assert all(re.match(r"\.param \.[ub]64", parameter) for parameter in parameters)
        _put(out, handle := next(_handles))
        _kernels[handle] = ir_replay.Kernel(code), len(parameters)

    def KernelGetAttribute(out):
        _put(out, 0, c_int)

    def LaunchKernelEx(config, function, parameters):
        config, (kernel, count) = _LaunchConfig.from_address(config), _kernels[function]
        assert [*config.grid[1:], *config.block[1:], config.shared_bytes] == [1, 1, 1, 1, 0]
        log.append(("launch", _device(), config.stream))
        pointers = (c_uint64 * count).from_address(parameters)
        words = [c_int64.from_address(pointer).value for pointer in pointers]
        kernel.run(range(config.grid[0]), config.block[0], words)


def do_nothing():
    """Answer at once, in C, what each call asks of the driver. This must precede the first."""
    _callbacks.update(dict.fromkeys(["LaunchKernelEx", "CtxPushCurrent"], _library.succeed))
    _callbacks.update(CtxPopCurrent=_library.succeed, CtxGetCurrent=_library.context)
    _callbacks.update(CtxGetDevice=_library.zero, PointerGetAttribute=_library.zero)
    _callbacks.update(MemAlloc=_library.address)


def _callback(function):
    def call(*arguments):
        try:
            return function(*arguments) or 0
        except Exception:
            traceback.print_exc()
            return _UNKNOWN

    parameters = inspect.signature(function).parameters.values()
    kinds = [c_int if parameter.annotation is int else c_uint64 for parameter in parameters]
    return ctypes.CFUNCTYPE(c_int, *kinds)(call)


_callbacks = {}


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def _lookup(symbol):
    name = symbol.decode().removeprefix("cu")

    def missing():
        print(f"the stand-in has no cu{name}")
        return _NOT_SUPPORTED

    if name not in _callbacks:
        idle = name in _IDLE.split()
        _callbacks[name] = _library.succeed if idle else _callback(getattr(_Driver, name, missing))
    return ctypes.cast(_callbacks[name], ctypes.c_void_p).value


with tempfile.TemporaryDirectory() as _folder:
    _command = f"cc -shared -fPIC -Wl,-soname,libcuda.so.1 -o {_folder}/libcuda.so.1 -xc -"
    subprocess.run(_command.split(), input=_SOURCE.encode(), check=True)
    _library = ctypes.CDLL(f"{_folder}/libcuda.so.1")
ctypes.c_void_p.in_dll(_library, "lookup").value = ctypes.cast(_lookup, ctypes.c_void_p).value

# `replay` needs each kernel to have passed through the compiler in this process.
_cache = tempfile.TemporaryDirectory()
atexit.register(_cache.cleanup)
os.environ["NUMBAOPS_CACHE_DIR"] = _cache.name

# Importing numba-cuda looks for the driver.
from numbaops._cuda.compile.compiler import cuda  # noqa: E402
from tests.cuda.support import ir_replay  # noqa: E402


def _remembering(link):
    def get_cubin(library, cc=None):
        _libraries[library._entry_name] = library
        return link(library, cc)

    return get_cubin


cuda.codegen.CUDACodeLibrary.get_cubin = _remembering(cuda.codegen.CUDACodeLibrary.get_cubin)
