"""Holding Ctrl-C back while a compiler runs.

Numba imports and registers its parts on first use. Stopped half-way, it never compiles again.
"""

import contextlib
import ctypes
import signal
import sys
from collections.abc import Iterator
from typing import Any

# More than any platform's `struct sigaction`.
_ACTION_BYTES = 512


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Run the handler of any SIGINT that arrives within a block once the block has ended."""
    handler, arrivals = signal.getsignal(signal.SIGINT), list[Any]()
    if not callable(handler):
        yield
        return
    with contextlib.ExitStack() as undo:
        undo.callback(lambda: arrivals and handler(*arrivals[0]))
        # Only the main thread may set a handler, and only it is ever interrupted.
        with contextlib.suppress(ValueError):
            native = ctypes.create_string_buffer(_ACTION_BYTES)
            _native_action(None, native)
            signal.signal(signal.SIGINT, lambda *arrival: arrivals.append(arrival))
            undo.callback(_native_action, native, None)
            undo.callback(signal.signal, signal.SIGINT, handler)
        yield


def _native_action(new: Any, old: Any) -> None:
    # `signal.signal` also evicts any handler that a C library has put in front of Python's.
    if sys.platform != "win32":
        ctypes.CDLL(None).sigaction(signal.SIGINT, new, old)
