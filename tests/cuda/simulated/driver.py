"""`numbaops._cuda.device.driver` for two simulated devices. It records what it is asked to do."""

import collections
import contextlib
import threading

import numpy as np

from tests.cuda.simulated import memory

# Each entry is `(action, current device, *details)`.
log = collections.deque(maxlen=10_000)
# The device of an address, if that isn't 0.
placement = {}

_state = threading.local()
# Numba's simulator runs one kernel at a time.
_running = threading.Lock()


def _record(action, *details):
    log.append((action, _state.device, *details))


def _as_int64(arguments):
    if isinstance(arguments, tuple):
        return tuple(map(_as_int64, arguments))
    assert type(arguments) is int, "any other type would compile another kernel"
    return np.int64(arguments)


def require_gpu():
    pass


def device_names():
    return ["simulator 0", "simulator 1"]


def current_device():
    return getattr(_state, "device", None) or 0


def device_of(address):
    return placement.get(address, 0)


@contextlib.contextmanager
def using(device):
    before, _state.device = getattr(_state, "device", None), device
    try:
        yield
    finally:
        _state.device = before


def launch(kernel, blocks, threads, device, stream, arguments):
    assert device == _state.device
    assert 0 < blocks < 2**31
    assert 0 < threads <= 1024
    _record("launch", stream, kernel.__name__, blocks, threads)
    with _running:
        memory.map_live_views()
        kernel[blocks, threads](*_as_int64(arguments))


def order(earlier, later):
    _record("order", earlier, later)


def hold(owners, device, stream):
    _record("hold", stream, len(owners))


def _bytes(host, address):
    with _running:
        memory.map_live_views()
        return host.ravel("K").view(np.uint8), memory.window(address, np.dtype("u1"), host.nbytes)


def download(host, address, stream):
    _record("download", stream, host.nbytes)
    np.copyto(*_bytes(host, address))


def upload(host, address, stream):
    _record("upload", stream, host.nbytes)
    np.copyto(*_bytes(host, address)[::-1])
