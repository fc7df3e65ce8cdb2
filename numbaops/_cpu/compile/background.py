"""Asking another process to compile, so that the program doesn't wait.

A request is a file in the cache folder, so any process can add one, and what one run leaves undone
the next takes up. A lock file admits one compiling process per folder and machine. While requests
are open, a thread here starts that process if there is none, and collects the results.
"""

import _thread
import atexit
import contextlib
import ctypes
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numbaops._core import cache, plans

# Takes the name of an entry point and its code, or None if it has to compile them itself.
_Callback = Callable[[cache.Code | None], None]

_POLL_SECONDS = 0.05
# Requests are served oldest first. Each poll that finds a draft in use makes its own so much older.
_HEAD_START_SECONDS = 600

# Whether to use a background compiler. It is cleared for good if that fails.
enabled = os.environ.get("NUMBAOPS_BACKGROUND_COMPILE", "1").strip() != "0"
# Guards this module's state and our use of LLVM, which neither a fork nor the exit may interrupt.
lock = threading.RLock()
# The callbacks of kernels that the background compiler failed to deliver.
orphans: list[_Callback] = []

# By the file of each kernel that is awaited: its pickled request, and what to call with it.
_awaited: dict[Path, tuple[bytes, list[_Callback]]] = {}
# By the same files: the flag that each draft sets as it runs, and how often it was found set.
_drafts: dict[Path, tuple[ctypes.c_int64, int]] = {}
_is_watching = False
# Whether we have started a compiler that has yet to deliver a kernel.
_is_on_trial = False


def request(file: Path, function: Callable[..., object], *arguments: Any) -> bool:
    """Have `function(*arguments)` store a kernel in `file`. False if nobody else will call it."""
    with lock:
        if enabled and file not in _awaited:
            _awaited[file] = pickle.dumps((function, arguments)), []
            # The watcher comes first: it makes up for the other steps if Ctrl-C cuts them off.
            _attempt(lambda: _watch() and _post(file) and _keep_compiler_running())
        return enabled


def suggest(function: Callable[..., object], *arguments: Any) -> None:
    """Have the compiler also call `function`, which fills the cache. Nobody waits for that."""
    content = pickle.dumps((function, arguments))
    if awaited := next(iter([*_awaited]), None):
        cache.write(
            cache.file_for(cache.edition_of(awaited), content).with_suffix(cache.REQUEST), content
        )


def when_done(file: Path, callback: _Callback) -> None:
    """Call back with the kernel that was requested for `file`, from another thread."""
    with lock:
        if file in _awaited:
            return _awaited[file][1].append(callback)
    callback(cache.fetch(file))


def watch_use(file: Path, flag: int) -> None:
    """Have a kernel compiled the sooner, the longer its draft sets the word at `flag`."""
    with lock:
        _drafts[file] = ctypes.c_int64.from_address(flag), 0


def adopt_orphans() -> None:
    """Compile here what the background compiler failed to."""
    with contextlib.suppress(IndexError):
        while True:
            orphans.pop()(None)


def _attempt(step: Callable[[], bool]) -> None:
    """Take a step that tells whether it worked. If not, stop using a background compiler."""
    global enabled
    with cache.tolerating_system_errors():
        if not enabled or step():
            return
    enabled = False
    orphans.extend(callback for _, callbacks in _awaited.values() for callback in callbacks)
    _awaited.clear()
    # A call that makes its plan again asks for the pool's launcher, which adopts the orphans.
    plans.forget()


def _post(file: Path) -> bool:
    # A request that an earlier run left keeps its place in the queue.
    request = file.with_suffix(cache.REQUEST)
    return request.exists() or cache.write(request, _awaited[file][0])


def _hasten_busy_drafts() -> None:
    for file, (flag, uses) in [*_drafts.items()]:
        if file not in _awaited:
            del _drafts[file]
        elif flag.value:
            flag.value, _drafts[file] = 0, (flag, uses + 1)
            # Every draft runs once. The compiler may take the request at any moment.
            with contextlib.suppress(OSError):
                posted = (request := file.with_suffix(cache.REQUEST)).stat().st_mtime
                os.utime(request, (posted, posted - _HEAD_START_SECONDS * bool(uses)))


def _keep_compiler_running() -> bool:
    global _is_on_trial
    from numbaops._cpu.compile import spawning

    with spawning.vacancy(cache.directory()) as lock_file:
        # The last compiler may have delivered just before it left.
        if not (lock_file and _collect()):
            return True
        if _is_on_trial or not all(map(_post, _awaited)):
            return False
        _is_on_trial = spawning.start(lock_file, cache.edition_of(next(iter(_awaited))))
        return _is_on_trial


def _collect() -> bool:
    """Pass on the kernels that have arrived, and tell whether any are still awaited."""
    global _is_on_trial
    for file in [*_awaited]:
        if code := cache.fetch(file):
            _is_on_trial = False
            for callback in _awaited.pop(file)[1]:
                callback(code)
    return bool(_awaited)


def _watch() -> bool:
    global _is_watching
    if _awaited and not _is_watching:
        # Python raises this at its shutdown, and when the system has no more threads.
        with contextlib.suppress(RuntimeError):
            # Unlike a `Thread`, this isn't waited for by a program that joins all of its threads.
            _thread.start_new_thread(_poll, ())
            _is_watching = True
    return _is_watching or not _awaited


def _poll() -> None:
    global _is_watching
    while True:
        time.sleep(_POLL_SECONDS)
        with lock:
            _hasten_busy_drafts()
            if _collect():
                _attempt(_keep_compiler_running)
            if not _awaited:
                _is_watching = False
                return


@atexit.register
def _stop_watching() -> None:
    """LLVM must not be in use by that thread while the process tears it down."""
    global enabled
    if _is_watching and lock.acquire(timeout=1):
        enabled = False
        _awaited.clear()
        lock.release()


def _resume_in_child() -> None:
    global _is_watching
    _is_watching = False
    _attempt(_watch)
    lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=_resume_in_child
    )
