"""Making `np.ufunc` objects through NumPy's C API."""

import ctypes
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.types import int64
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from numbaops._core.formulas import Formula
from numbaops._cpu.compile import jit
from numbaops._cpu.folds import loops
from numbaops._cpu.threads.pool import immortal, python_api

# Places in the API's table, which are part of NumPy's ABI.
_CLEAR_FLAGS, _FROM_FUNCTIONS_AND_SIGNATURE = 27, 31
_NO_IDENTITY = -1
_LOOP = int64(int64, int64, int64, int64)

# Gets its own row of `relay` data, and then the addresses of the pointers, lengths and strides.
_Callback = Callable[[Any, int, int, int], None]


def elementwise(name: str, doc: str, formula: Formula, sources: Sequence[np.dtype]) -> np.ufunc:
    """A ufunc with a native loop for each of `sources`, compiled when it is first reached."""

    def callback(source: np.dtype) -> _Callback:
        def compile_and_run(data: Any, *addresses: int) -> None:
            data[0] = jit.address(loops.elementwise, _LOOP, formula, source)
            ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(data[0])(*addresses, 0)

        return compile_and_run

    return _create(
        name, doc, None, [(source, formula.result, callback(source)) for source in sources]
    )


def generalised(
    name: str,
    doc: str,
    scans: bool,
    run: Callable[..., Any],
    pairs: Sequence[tuple[np.dtype, np.dtype]],
) -> np.ufunc:
    """A gufunc `(n)->()`, or `(n)->(n)`, whose loops call `run(rows, axis=1, out=results)`.

    NumPy hands a loop many slices at once, so they reach the parallel kernels as one table.
    """

    def callback(source: np.dtype, result: np.dtype) -> _Callback:
        def run_on_views(data: Any, pointers: int, lengths: int, strides: int) -> None:
            (rows, out), shape, steps = (
                _words(pointers, 2),
                _words(lengths, 2),
                _words(strides, 3 + scans),
            )
            results = _view(out, shape[: 1 + scans], steps[1::2], result)
            run(_view(rows, shape, steps[::2], source), axis=1, out=results)

        return run_on_views

    signature = "(n)->(n)" if scans else "(n)->()"
    return _create(name, doc, signature, [(*pair, callback(*pair)) for pair in pairs])


def _words(address: int, count: int) -> tuple[int, ...]:
    return tuple((ctypes.c_int64 * count).from_address(address))


def _view(
    address: int, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype
) -> np.ndarray:
    if 0 in shape:
        return np.empty(shape, dtype)
    interface = {"data": (address, False), "shape": shape, "strides": strides, "typestr": dtype.str}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface | {"version": 3}))


def _create(
    name: str, doc: str, signature: str | None, rows: Sequence[tuple[np.dtype, np.dtype, _Callback]]
) -> np.ufunc:
    pointer, text = ctypes.c_void_p, ctypes.c_char_p
    open_capsule = python_api(
        "PyCapsule_GetPointer", ctypes.POINTER(pointer), ctypes.py_object, text
    )
    api = open_capsule(_multiarray_umath._UFUNC_API, None)

    # NumPy copies none of what it is given, and a ufunc can outlive this module.
    data = immortal([(ctypes.c_int64 * 3)(0, 0, api[_CLEAR_FLAGS]) for _ in rows])
    for words, (_, _, callback) in zip(data, rows, strict=True):
        words[1] = id(immortal(functools.partial(callback, words)))
    functions = (pointer * len(rows))(*[jit.address(loops.relay, _LOOP)] * len(rows))
    addresses = (pointer * len(rows))(*map(ctypes.addressof, data))
    codes = bytes(dtype.num for source, result, _ in rows for dtype in (source, result))
    tables = immortal((functions, addresses, codes))
    texts = immortal((name.encode(), doc.encode(), signature and signature.encode()))

    create = ctypes.PYFUNCTYPE(
        ctypes.py_object,
        pointer,
        pointer,
        text,
        *[ctypes.c_int] * 4,
        text,
        text,
        ctypes.c_int,
        text,
    )
    return create(api[_FROM_FUNCTIONS_AND_SIGNATURE])(
        *tables, len(rows), 1, 1, _NO_IDENTITY, *texts[:2], 0, texts[2]
    )
