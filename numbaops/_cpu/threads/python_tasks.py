"""Python functions on the pool's threads, for NumPy's routines that release the GIL."""

from collections.abc import Callable, Sequence

import numpy as np

from numbaops._cpu.compile.intrinsics import WORD_BYTES, c_function, load
from numbaops._cpu.pointers.launch import Kernel

_take_gil, _drop_gil = c_function("PyGILState_Ensure"), c_function("PyGILState_Release")
_call, _release = c_function("PyObject_CallNoArgs"), c_function("Py_DecRef")
_fetch_error, _normalise_error = c_function("PyErr_Fetch"), c_function("PyErr_NormalizeException")

# A task's row has the task, and then the type, the value and the traceback of what it raised.
_ROW_WORDS = 4


def run_tasks(tasks: Sequence[Callable[[], object]]) -> None:
    """Call each task, on any thread, and then raise the first one's exception, if any."""
    rows = np.empty((len(tasks), _ROW_WORDS), object)
    rows[:, 0] = tasks
    _run(range(len(tasks) + 1), rows.ctypes.data)
    for _, _, error, traceback in rows.tolist():
        if error is not None:
            raise error.with_traceback(traceback)


@Kernel
def _run(chunk: int, start: int, stop: int, rows: int) -> int:
    """Unlike a ctypes callback, this can't lose an exception, such as a `KeyboardInterrupt`."""
    row, gil = rows + chunk * _ROW_WORDS * WORD_BYTES, _take_gil()
    result = _call(load(row))
    if not result:
        _fetch_error(row + WORD_BYTES, row + 2 * WORD_BYTES, row + 3 * WORD_BYTES)
        _normalise_error(row + WORD_BYTES, row + 2 * WORD_BYTES, row + 3 * WORD_BYTES)
    _release(result)
    _drop_gil(gil)
    return 0
