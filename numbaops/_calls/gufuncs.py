"""Gufuncs `(n),()->()`, which take a number with each slice."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from numbaops._core import dtypes
from numbaops._cpu.compile import jit
from numbaops._cpu.folds import loops
from numbaops._cpu.folds import ufunc_api as api
from numbaops._cpu.threads.pool import immortal, python_api


def with_number(
    name: str, doc: str, run: Callable[..., Any], pairs: Sequence[tuple[np.dtype, np.dtype]]
) -> np.ufunc:
    """A gufunc whose loops call `run(rows, numbers, out)`. The numbers are float64."""

    def run_on_views(kinds: Any, pointers: int, lengths: int, strides: int) -> None:
        (rows, numbers, out), shape = api._words(pointers, 3), api._words(lengths, 2)
        steps = api._words(strides, 4)
        run(
            api._view(rows, shape, steps[::3], kinds[0]),
            api._view(numbers, shape[:1], steps[1:2], kinds[1]),
            api._view(out, shape[:1], steps[2:3], kinds[2]),
        )

    pointer, text = ctypes.c_void_p, ctypes.c_char_p
    open_capsule = python_api(
        "PyCapsule_GetPointer", ctypes.POINTER(pointer), ctypes.py_object, text
    )
    table = open_capsule(api._multiarray_umath._UFUNC_API, None)

    # NumPy copies none of what it is given, and a ufunc can outlive this module.
    rows = [(source, dtypes.FLOAT64, result) for source, result in pairs]
    callbacks = immortal([functools.partial(run_on_views, kinds) for kinds in rows])
    data = immortal([(ctypes.c_int64 * 3)(0, id(x), table[api._CLEAR_FLAGS]) for x in callbacks])
    functions = (pointer * len(rows))(*[jit.address(loops.relay, api._LOOP)] * len(rows))
    addresses = (pointer * len(rows))(*map(ctypes.addressof, data))
    tables = immortal((functions, addresses, bytes(x.num for kinds in rows for x in kinds)))
    texts = immortal((name.encode(), doc.encode(), b"(n),()->()"))

    parameters = pointer, pointer, text, *[ctypes.c_int] * 4, text, text, ctypes.c_int, text
    create = ctypes.PYFUNCTYPE(ctypes.py_object, *parameters)
    return create(table[api._FROM_FUNCTIONS_AND_SIGNATURE])(
        *tables, len(rows), 2, 1, api._NO_IDENTITY, *texts[:2], 0, texts[2]
    )
