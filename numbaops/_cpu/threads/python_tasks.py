"""Python functions on the pool's threads, for NumPy's routines that release the GIL."""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from numbaops._cpu.compile.intrinsics import WORD_BYTES, c_function, data_of, load
from numbaops._cpu.threads import pool, workers

_take_gil, _drop_gil = c_function("PyGILState_Ensure"), c_function("PyGILState_Release")
_call, _release = c_function("PyObject_CallNoArgs"), c_function("Py_DecRef")
_fetch_error, _normalise_error = c_function("PyErr_Fetch"), c_function("PyErr_NormalizeException")

# A task's row has the task, and then the type, the value and the traceback of what it raised.
_ROW_WORDS = 4


def run_tasks(tasks: Sequence[Callable[[], object]]) -> None:
    """Call each task, on any thread. Once one raises, no more begin, and that is raised here."""
    rows = np.empty((len(tasks), _ROW_WORDS), object)
    rows[:, 0] = tasks
    kernel, chunks, _ = pool.header(len(tasks), 0, _calling)
    # Each task is worth a thread. But while Python shuts down, no other thread can get the GIL.
    threads = 1 if sys.is_finalizing() else chunks
    pool.launcher()(np.array([kernel, chunks, threads], np.int64), rows)
    for _, _, error, traceback in rows.tolist():
        if error is not None:
            raise error.with_traceback(traceback)


def _calling() -> workers.Kernel:
    """Unlike a ctypes callback, this can't lose an exception, such as a `KeyboardInterrupt`."""

    def kernel(arguments: int, chunk: int, flags: int, room: int) -> int:
        if flags:
            return flags
        row = data_of(load(arguments + WORD_BYTES)) + chunk * _ROW_WORDS * WORD_BYTES
        gil = _take_gil()
        result = _call(load(row))
        if not result:
            _fetch_error(row + WORD_BYTES, row + 2 * WORD_BYTES, row + 3 * WORD_BYTES)
            _normalise_error(row + WORD_BYTES, row + 2 * WORD_BYTES, row + 3 * WORD_BYTES)
        _release(result)
        _drop_gil(gil)
        return 0 if result else 1

    return kernel
