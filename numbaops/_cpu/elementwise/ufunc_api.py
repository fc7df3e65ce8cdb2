"""Making `np.ufunc` objects through NumPy's C API."""

import ctypes
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import _UFUNC_API

from numbaops._core.formulas import Formula
from numbaops._cpu.compile import jit, typesystem
from numbaops._cpu.elementwise import ufunc_loops
from numbaops._cpu.threads.pool import immortal, python_api

# Places in the API's table, which are part of NumPy's ABI.
_CLEAR_FLAGS, _FROM_FUNCTIONS_AND_SIGNATURE = 27, 31
_NO_IDENTITY = -1
_LOOP = typesystem.words(4)

# Gets its own row of `relay` data, and then the addresses of the pointers, lengths and strides.
_Callback = Callable[[Any, int, int, int], None]
# The dtypes of a loop's inputs, and then of its output.
_Kinds = tuple[np.dtype, ...]


def elementwise(name: str, doc: str, formula: Formula, sources: Sequence[np.dtype]) -> np.ufunc:
    """A ufunc with a native loop for each of `sources`, compiled when it is first reached."""

    def callback(source: np.dtype) -> _Callback:
        def compile_and_run(data: Any, *addresses: int) -> None:
            data[0] = jit.address(ufunc_loops.elementwise, _LOOP, formula, source)
            ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(data[0])(*addresses, 0)

        return compile_and_run

    return _create(
        name, doc, None, [((source, formula.result), callback(source)) for source in sources]
    )


def generalised(
    name: str, doc: str, signature: str, run: Callable[..., Any], kinds: Sequence[_Kinds]
) -> np.ufunc:
    """A gufunc of one core dimension `n`, with a loop for each tuple of its operands' dtypes.

    The loops call `run` with a view of each operand. NumPy hands a loop many slices at once, so
    they reach the parallel kernels as one table.
    """
    has_core = ["n" in operand for operand in signature.replace("->", ",").split(",")]

    def callback(own: _Kinds) -> _Callback:
        def run_on_views(data: Any, pointers: int, lengths: int, strides: int) -> None:
            shape, steps = _words(lengths, 2), _words(strides, len(own) + sum(has_core))
            views, core_steps = [], iter(steps[len(own) :])
            for k, address in enumerate(_words(pointers, len(own))):
                own_steps = (steps[k], next(core_steps)) if has_core[k] else (steps[k],)
                views.append(_view(address, shape[: len(own_steps)], own_steps, own[k]))
            run(*views)

        return run_on_views

    return _create(name, doc, signature, [(own, callback(own)) for own in kinds])


def api_table() -> Sequence[int]:
    """The addresses of the functions in NumPy's C API for ufuncs."""
    table = ctypes.POINTER(ctypes.c_void_p)
    open_capsule = python_api("PyCapsule_GetPointer", table, ctypes.py_object, ctypes.c_char_p)
    return open_capsule(_UFUNC_API, None)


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
    name: str, doc: str, signature: str | None, rows: Sequence[tuple[_Kinds, _Callback]]
) -> np.ufunc:
    pointer, text, api = ctypes.c_void_p, ctypes.c_char_p, api_table()

    # NumPy copies none of what it is given, and a ufunc can outlive this module.
    data = immortal([(ctypes.c_int64 * 3)(0, 0, api[_CLEAR_FLAGS]) for _ in rows])
    for words, (_, callback) in zip(data, rows, strict=True):
        words[1] = id(immortal(functools.partial(callback, words)))
    functions = (pointer * len(rows))(*[jit.address(ufunc_loops.relay, _LOOP)] * len(rows))
    addresses = (pointer * len(rows))(*map(ctypes.addressof, data))
    codes = bytes(dtype.num for kinds, _ in rows for dtype in kinds)
    tables = immortal((functions, addresses, codes))
    texts = immortal((name.encode(), doc.encode(), signature and signature.encode()))

    parameters = pointer, pointer, text, *[ctypes.c_int] * 4, text, text, ctypes.c_int, text
    create = ctypes.PYFUNCTYPE(ctypes.py_object, *parameters)
    return create(api[_FROM_FUNCTIONS_AND_SIGNATURE])(
        *tables, len(rows), len(rows[0][0]) - 1, 1, _NO_IDENTITY, *texts[:2], 0, texts[2]
    )
