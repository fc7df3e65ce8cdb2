"""The native side of the thread pool: how chunks are dealt, claimed and waited for.

A kernel is a C function `(arguments, chunk, flags) -> flags`. `arguments` is the C array of the
NumPy arrays that Python passed to `launch`; the first holds int64 words that start with a header.
The flags that the kernel returns are or-ed together, and later chunks see them.

A whole job runs in native code, so no Python exception can leave the pool half-way through one.
Threads and locks are CPython's portable ones, which need no GIL.
"""

from collections.abc import Callable

from numbaops._cpu.compile import jit
from numbaops._cpu.compile.intrinsics import (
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

# About 0.1 ms: back-to-back calls find the workers awake, and an idle program burns nothing.
_SPINS = 4000

# The header's words, in order.
_KERNEL, _CHUNKS, _RELEASE_GIL = range(0, 3 * WORD_BYTES, WORD_BYTES)
HEADER_WORDS = 3

# The pool's memory is a row of settings, a row for the running job, and a row per thread. Rows
# are far enough apart not to share cache lines. The first thread is whoever owns the job.
ROW_BYTES = 128
THREADS, ALONE_KEY, WORKER_ENTRY, _STARTED = range(0, 4 * WORD_BYTES, WORD_BYTES)
_BUSY, _ARGUMENTS, _CREW, _PENDING, _FLAGS = range(
    ROW_BYTES, ROW_BYTES + 5 * WORD_BYTES, WORD_BYTES
)
FIRST_THREAD = 2 * ROW_BYTES
_NUMBER, _LOCK, _SIGNALS, _ASLEEP, _UNCLAIMED, _END = range(0, 6 * WORD_BYTES, WORD_BYTES)

_new_lock = c_function("PyThread_allocate_lock")
_acquire = c_function("PyThread_acquire_lock")
_release = c_function("PyThread_release_lock")
_start_thread = c_function("PyThread_start_new_thread")
_thread_local = c_function("PyThread_tss_get")
_drop_gil = c_function("PyEval_SaveThread")
_take_gil = c_function("PyEval_RestoreThread")
_python_int = c_function("PyLong_FromLongLong")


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
        if spins > _SPINS:
            atomic_swap(thread + _ASLEEP, 1)
            # Whoever clears the flag, if not we, releases the lock: that release must be consumed.
            if not (atomic_load(thread + _SIGNALS) and atomic_swap(thread + _ASLEEP, 0)):
                _acquire(load(thread + _LOCK), 1)
    atomic_swap(thread + _SIGNALS, 0)


@jit.helper
def _work(pool: int, number: int) -> None:
    """Run this thread's share of the chunks, then what is left of the others'.

    Shares are contiguous, so threads seldom fault in the same page of a result.
    """
    crew = atomic_load(pool + _CREW)
    turn = done = 0
    while turn < crew:
        owner = pool + FIRST_THREAD + (number + turn) % crew * ROW_BYTES
        left = atomic_load(owner + _UNCLAIMED)
        if left == 0:
            turn += 1
        elif atomic_replace(owner + _UNCLAIMED, left, left - 1):
            # The job is read only now: the claim is what keeps it from ending.
            arguments = load(pool + _ARGUMENTS)
            kernel = load(data_of(load(arguments)) + _KERNEL)
            chunk = load(owner + _END) - left
            flags = call_address(kernel, arguments, chunk, atomic_load(pool + _FLAGS))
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
        _work(pool, number)
    return 0


def _launch(memory: int, arguments: int, count: int) -> int:
    pool = data_of(memory)
    header = data_of(load(arguments))
    chunks = load(header + _CHUNKS)
    crew = min(chunks, load(pool + THREADS))
    # A caller that finds the pool busy runs its job alone.
    shared = crew > 1 and not _thread_local(load(pool + ALONE_KEY))
    shared = shared and atomic_swap(pool + _BUSY, 1) == 0
    while shared and load(pool + _STARTED) < crew:
        number = load(pool + _STARTED)
        thread = pool + FIRST_THREAD + number * ROW_BYTES
        store(thread + _NUMBER, number)
        if not load(thread + _LOCK):
            store(thread + _LOCK, _new_lock())
        _acquire(load(thread + _LOCK), 0)
        if number and _start_thread(load(pool + WORKER_ENTRY), thread) == -1:
            crew = number
        else:
            store(pool + _STARTED, number + 1)

    python_state = _drop_gil() if load(header + _RELEASE_GIL) else 0
    flags = 0
    if shared:
        store(pool + _ARGUMENTS, arguments)
        store(pool + _FLAGS, 0)
        store(pool + _PENDING, chunks)
        atomic_swap(pool + _CREW, crew)
        for number in range(crew):
            thread = pool + FIRST_THREAD + number * ROW_BYTES
            end = chunks * (number + 1) // crew
            store(thread + _END, end)
            atomic_swap(thread + _UNCLAIMED, end - chunks * number // crew)
        for number in range(1, crew):
            _notify(pool + FIRST_THREAD + number * ROW_BYTES)
        _work(pool, 0)
        _wait(pool + FIRST_THREAD)
        flags = load(pool + _FLAGS)
        atomic_swap(pool + _BUSY, 0)
    else:
        for chunk in range(chunks):
            flags |= call_address(load(header + _KERNEL), arguments, chunk, flags)
    if python_state:
        _take_gil(python_state)
    return _python_int(flags)


def worker() -> Callable[[int], int]:
    """A worker thread's whole life, given its row of the pool."""
    return _serve


def launcher() -> Callable[[int, int, int], int]:
    """The body of a METH_FASTCALL built-in whose `self` is the array of the pool's memory."""
    return _launch
