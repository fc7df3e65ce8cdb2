"""The background compiler's process: it serves the requests in the cache folder, oldest first."""

import contextlib
import os
import pickle
import sys
import threading
import time
import traceback

from numbaops._core import cache
from numbaops._cpu.compile import processor

# It leaves after so long without a request. Starting again takes about a second.
_IDLE_SECONDS = 10
_POLL_SECONDS = 0.02


def main() -> None:
    """Serve until the program that started this process has ended, or nobody asks any more."""
    edition, program_ended = sys.argv[1], threading.Event()
    if edition != cache.edition_of(cache.locate(processor.current(), None)):
        sys.exit("the package or its libraries have changed since the program imported them")

    def await_end() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        program_ended.set()

    threading.Thread(target=await_end, daemon=True).start()
    deadline = time.monotonic() + _IDLE_SECONDS
    # One request is served in any case, so that a series of very short runs fills the cache too.
    while time.monotonic() < deadline:
        if has_served := _serve_one(edition):
            deadline = time.monotonic() + _IDLE_SECONDS
        if program_ended.wait(0 if has_served else _POLL_SECONDS):
            break
    os._exit(0)


def _serve_one(edition: str) -> bool:
    # Another machine's compiler may take a request at any moment.
    with contextlib.suppress(FileNotFoundError):
        requests = cache.directory().glob(f"{edition}*{cache.REQUEST}")
        if not (file := min(requests, key=os.path.getmtime, default=None)):
            return False
        content = cache.read(file)
        # Removed first, so that a request that crashes the compiler doesn't do so for ever.
        file.unlink()
        try:
            if content:
                function, arguments = pickle.loads(content)
                function(*arguments)
        except Exception:
            # Into the lock file. Whoever awaits the kernel will compile it, and see the error.
            traceback.print_exc()
    return True
