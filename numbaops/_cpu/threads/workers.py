"""The native side of the thread pool: how chunks are shared out, claimed and waited for.

A kernel is a C function `(arguments, chunk, flags, room) -> flags`. `arguments` is the C array of
the NumPy arrays that Python passed to `launch`; the first holds int64 words that start with a
header. The flags that the kernel returns are or-ed together, and later chunks see them. `room` is
the address of the thread's own `ROOM_BYTES`, for what would overflow a small stack.

A whole job runs in native code, so no Python exception can leave the pool half-way through one.
Threads and locks are CPython's portable ones, which need no GIL.
"""

import sys
from collections.abc import Callable

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
    CACHE_LINE,
    WORD_BYTES,
    atomic_add,
    atomic_load,
    atomic_or,
    atomic_replace,
    atomic_swap,
    c_function,
    call_address,
    data_of,
    load,
    pause,
    store,
)

Kernel = Callable[[int, int, int, int], int]

# Each thread's scratch memory, which is small enough to stay in the first-level cache.
ROOM_BYTES = 32 << 10
# About 0.1 ms: back-to-back calls find the workers awake, and an idle program uses no CPU.
_SPINS = 4000
# After so many spins a thread offers its core to others. That takes as long as ten of them.
_SPINS_PER_YIELD = 128
# Each thread that joins a job wakes this many more. Waking one takes microseconds, so the job's
# owner doesn't wake them all. If no core is free, few threads join and so few are woken.
_WAKES = 3

# The header's words, in order. `_USEFUL_THREADS` is how many threads the job has work for.
_KERNEL, CHUNKS, _USEFUL_THREADS = range(0, 3 * WORD_BYTES, WORD_BYTES)
HEADER_WORDS = 3

# The pool's memory is a row of settings, a row for the running job, and a row per thread. Rows
# are far enough apart not to share cache lines. The first thread is whoever owns the job.
ROW_BYTES = 128
THREADS, CORES, ALONE_KEY, WORKER_ENTRY, _STARTED, _UNUSED_ROOM = range(
    0, 6 * WORD_BYTES, WORD_BYTES
)
_BUSY, _ARGUMENTS, _TEAM, _PENDING, _FLAGS, _WOKEN = range(
    ROW_BYTES, ROW_BYTES + 6 * WORD_BYTES, WORD_BYTES
)
FIRST_THREAD = 2 * ROW_BYTES
_NUMBER, _LOCK, _SIGNALS, _ASLEEP, _UNCLAIMED, _END, _ROOM = range(0, 7 * WORD_BYTES, WORD_BYTES)

_new_lock = c_function("PyThread_allocate_lock")
_acquire = c_function("PyThread_acquire_lock")
_release = c_function("PyThread_release_lock")
_start_thread = c_function("PyThread_start_new_thread")
_thread_local = c_function("PyThread_tss_get")
_drop_gil = c_function("PyEval_SaveThread")
_take_gil = c_function("PyEval_RestoreThread")
_python_int = c_function("PyLong_FromLongLong")
_memory_error = c_function("PyErr_NoMemory")
# Python's own allocators may be traced, and then take the GIL.
_allocate, _free = c_function("malloc"), c_function("free")
_yield = c_function("SwitchToThread" if sys.platform == "win32" else "sched_yield")


@jit.helper
def _notify(thread: int) -> None:
    atomic_add(thread + _SIGNALS, 1)
    if atomic_swap(thread + _ASLEEP, 0):
        _release(load(thread + _LOCK))


@jit.helper
def _wait(thread: int) -> None:
    """Spin, then sleep, until `thread` is notified."""
    spins = 0
    while not atomic_load(thread + _SIGNALS):
        spins += 1
        pause()
        if spins % _SPINS_PER_YIELD == 0:
            _yield()
        if spins > _SPINS:
            atomic_swap(thread + _ASLEEP, 1)
            # If another thread clears the flag, it releases the lock, which we must then acquire.
            if not (atomic_load(thread + _SIGNALS) and atomic_swap(thread + _ASLEEP, 0)):
                _acquire(load(thread + _LOCK), 1)
    atomic_swap(thread + _SIGNALS, 0)


@jit.helper
def _aligned(block: int) -> int:
    return (block + CACHE_LINE - 1) & -CACHE_LINE


@jit.helper
def _wake_others(pool: int) -> None:
    team = load(pool + _TEAM)
    if atomic_load(pool + _WOKEN) < team:
        first = atomic_add(pool + _WOKEN, _WAKES)
        for number in range(first, min(first + _WAKES, team)):
            _notify(pool + FIRST_THREAD + number * ROW_BYTES)


@jit.helper
def _work(pool: int, number: int, room: int) -> None:
    """Run this thread's share of the chunks, then what is left of the others'.

    Shares are contiguous, so threads seldom fault in the same page of a result.
    """
    team = atomic_load(pool + _TEAM)
    turn = done = 0
    while turn < team:
        owner = pool + FIRST_THREAD + (number + turn) % team * ROW_BYTES
        left = atomic_load(owner + _UNCLAIMED)
        if left == 0:
            turn += 1
        elif atomic_replace(owner + _UNCLAIMED, left, left - 1):
            # The job is read only now: the claim is what keeps it from ending.
            if not done:
                _wake_others(pool)
            arguments = load(pool + _ARGUMENTS)
            kernel = load(data_of(load(arguments)) + _KERNEL)
            chunk = load(owner + _END) - left
            flags = call_address(kernel, arguments, chunk, atomic_load(pool + _FLAGS), room)
            # Every write to the job's row costs the other threads a cache miss.
            if flags & ~atomic_load(pool + _FLAGS):
                atomic_or(pool + _FLAGS, flags)
            done += 1
    if done and atomic_add(pool + _PENDING, -done) == done:
        _notify(pool + FIRST_THREAD)


def _serve(thread: int) -> int:
    number = load(thread + _NUMBER)
    pool = thread - FIRST_THREAD - number * ROW_BYTES
    while number:
        _wait(thread)
        _work(pool, number, _aligned(load(thread + _ROOM)))
    return 0


@jit.helper
def _borrow_room(pool: int) -> int:
    """Scratch memory for a caller, or null. Allocating it each time would slow a tiny call."""
    return atomic_swap(pool + _UNUSED_ROOM, 0) or _allocate(ROOM_BYTES + CACHE_LINE)


@jit.helper
def _return_room(pool: int, block: int) -> None:
    if not atomic_replace(pool + _UNUSED_ROOM, 0, block):
        _free(block)


@jit.helper
def _start_worker(pool: int, thread: int) -> bool:
    if not load(thread + _ROOM):
        store(thread + _ROOM, _allocate(ROOM_BYTES + CACHE_LINE))
    # C's long has 32 bits on Windows.
    return bool(load(thread + _ROOM)) and (
        _start_thread(load(pool + WORKER_ENTRY), thread) & 0xFFFF_FFFF != 0xFFFF_FFFF
    )


def _launch(memory: int, arguments: int, count: int) -> int:
    """Run a job. One too small for a second thread keeps the GIL, which is slow to win back."""
    pool = data_of(memory)
    header = data_of(load(arguments))
    chunks = load(header + CHUNKS)
    team = min(chunks, load(header + _USEFUL_THREADS), load(pool + THREADS), load(pool + CORES))
    block = _borrow_room(pool)
    if not block:
        return _memory_error()
    # A caller that finds the pool busy runs its job alone.
    shared = team > 1 and not _thread_local(load(pool + ALONE_KEY))
    shared = shared and atomic_swap(pool + _BUSY, 1) == 0
    while shared and load(pool + _STARTED) < team:
        number = load(pool + _STARTED)
        thread = pool + FIRST_THREAD + number * ROW_BYTES
        store(thread + _NUMBER, number)
        if not load(thread + _LOCK):
            store(thread + _LOCK, _new_lock())
        _acquire(load(thread + _LOCK), 0)
        if number and not _start_worker(pool, thread):
            team = number
        else:
            store(pool + _STARTED, number + 1)

    python_state = _drop_gil() if load(header + _USEFUL_THREADS) > 1 else 0
    flags = 0
    if shared:
        store(pool + _ARGUMENTS, arguments)
        store(pool + _FLAGS, 0)
        store(pool + _PENDING, chunks)
        store(pool + _WOKEN, 1)
        atomic_swap(pool + _TEAM, team)
        for number in range(team):
            thread = pool + FIRST_THREAD + number * ROW_BYTES
            end = chunks * (number + 1) // team
            store(thread + _END, end)
            atomic_swap(thread + _UNCLAIMED, end - chunks * number // team)
        _work(pool, 0, _aligned(block))
        _wait(pool + FIRST_THREAD)
        flags = load(pool + _FLAGS)
        atomic_swap(pool + _BUSY, 0)
    else:
        for chunk in range(chunks):
            flags |= call_address(load(header + _KERNEL), arguments, chunk, flags, _aligned(block))
    _return_room(pool, block)
    if python_state:
        _take_gil(python_state)
    return _python_int(flags)


def worker() -> Callable[[int], int]:
    """A worker thread's main function, which takes its row of the pool's memory."""
    return _serve


def launcher() -> Callable[[int, int, int], int]:
    """The body of a METH_FASTCALL built-in whose `self` is the array of the pool's memory."""
    return _launch
