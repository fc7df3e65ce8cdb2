"""Native inner loops for NumPy's ufunc machinery: `(pointers, lengths, strides, data)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from numbaops._core.formulas import Formula
from numbaops._cpu.compile.intrinsics import WORD_BYTES, c_function, call_address, load
from numbaops._cpu.compile.templates import inlined
from numbaops._cpu.simd.boxes import cursors
from numbaops._cpu.simd.drivers import run_mapper
from numbaops._cpu.simd.steps import FormulaSteps
from numbaops._cpu.simd.vectors import Access

Loop = Callable[[int, int, int, int], int]

# The words of a `relay`'s data, in order.
_NATIVE, _CALLBACK, _CLEAR_FLAGS = range(0, 3 * WORD_BYTES, WORD_BYTES)

_take_gil = c_function("PyGILState_Ensure")
_drop_gil = c_function("PyGILState_Release")
_failed = c_function("PyErr_Occurred")
_build_tuple = c_function("PyTuple_New")
_set_item = c_function("PyTuple_SetItem")
_python_int = c_function("PyLong_FromLongLong")
_call = c_function("PyObject_CallObject")
_release = c_function("Py_DecRef")


def relay() -> Loop:
    """The loop that NumPy is given. It calls the native loop if there is one yet, or else Python.

    Unlike a ctypes callback, it leaves an exception set for NumPy to raise.
    """

    def loop(pointers: int, lengths: int, strides: int, data: int) -> int:
        if load(data + _NATIVE):
            call_address(load(data + _NATIVE), pointers, lengths, strides, 0)
        else:
            gil = _take_gil()
            if not _failed():
                arguments = _build_tuple(3)
                _set_item(arguments, 0, _python_int(pointers))
                _set_item(arguments, 1, _python_int(lengths))
                _set_item(arguments, 2, _python_int(strides))
                _release(_call(load(data + _CALLBACK), arguments))
                _release(arguments)
            _drop_gil(gil)
        # Lanes whose results are discarded raise floating-point flags that mean nothing.
        return call_address(load(data + _CLEAR_FLAGS))

    return loop


def elementwise(formula: Formula, source: np.dtype) -> Loop:
    """The loop of a formula of one argument."""
    kinds, words_at = (source, formula.result), cursors(2)[0]

    def mapper(step: int | None, lanes: int) -> Any:
        accesses = tuple(Access(dtype, step) for dtype in kinds)
        return run_mapper(2, inlined(FormulaSteps(formula, accesses, False, lanes)))

    dense, strided = mapper(1, 32), mapper(None, 1)
    sizes, ahead = (source.itemsize, formula.result.itemsize), (4096, 0)

    def loop(pointers: int, lengths: int, strides: int, data: int) -> int:
        if load(strides) == sizes[0] and load(strides + WORD_BYTES) == sizes[1]:
            dense(words_at(pointers), sizes, load(lengths), ahead)
        else:
            strided(words_at(pointers), words_at(strides), load(lengths), ahead)
        return 0

    return loop
