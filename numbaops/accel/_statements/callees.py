"""Telling from the object that an expression calls what step the call is."""

import math
from types import BuiltinFunctionType

import numpy as np
from numpy import ndarray
from numpy._core._multiarray_umath import _ArrayFunctionDispatcher

from numbaops._core.types import Argument
from numbaops.accel._declining import Declined
from numbaops.accel._statements import patterns
from numbaops.accel._statements.steps import (
    INTEGERS,
    OPERATOR_PASSES,
    OTHER_PASSES,
    UFUNC_PASSES,
    Kind,
    Steps,
)

# For each of these, `dtype=` means just that the operands are converted first.
_ARITHMETIC = (np.add, np.subtract, np.multiply, np.divide)
_AS_FUNCTIONS = {"clip": np.clip, "astype": np.astype}
_ARITY = {"where": 3, "clip": 3, "astype": 2, "nan_to_num": 1}
# Our answers to these round floats in their own way, so each call needs a gate.
_ROUNDING = {np.bincount, ndarray.cumsum, ndarray.cumprod}
_ROUNDING |= {np.add.reduce, np.add.accumulate, np.multiply.reduce, np.multiply.accumulate}


def method(name: str) -> Argument:
    """The function that stands for a method of arrays."""
    return _AS_FUNCTIONS.get(name) or vars(ndarray)[name]


def is_numpys_ufunc(function: Argument) -> bool:
    """Other ufuncs may call Python functions, or report errors in their own way."""
    return type(function) is np.ufunc and vars(np).get(function.__name__) is function


def of_function(
    steps: Steps,
    function: Argument,
    arguments: list[Argument],
    keywords: dict[str, Argument],
    has_gate: bool,
) -> Argument:
    """The step for a call of any object, or the result if that is a number. Raises `Declined`."""
    if is_numpys_ufunc(function) and not function.signature:
        return _of_ufunc(steps, function, arguments, keywords)
    if type(function) is not _ArrayFunctionDispatcher and not is_numpys_ufunc(function):
        return _of_builtin(steps, function, arguments, keywords)
    if getattr(np, function.__name__) is not function:
        raise Declined(f"such a call of {function.__name__}")
    return of_numpys(steps, function, arguments, keywords, has_gate)


def of_numpys(
    steps: Steps,
    function: Argument,
    arguments: list[Argument],
    keywords: dict[str, Argument],
    has_gate: bool,
) -> Argument:
    """The same for a function or method of NumPy's, other than an elementwise ufunc."""
    name = function.__name__
    if not arguments:
        raise Declined("data passed by keyword")
    if len(arguments) == _ARITY.get(name) and not keywords:
        return steps.elementwise(function, arguments, UFUNC_PASSES)
    if function in _ROUNDING and not has_gate:
        raise Declined(f"{name} under another name, or with * or ** among its arguments")
    if name in patterns.C_FUNCTIONS or (name, len(arguments)) == ("where", 1):
        return steps.add(Kind.CALL, function, arguments, OTHER_PASSES, keywords)
    if name in patterns.REDUCTIONS:
        data = arguments[0] if name.startswith("nan") else steps.unmapped(arguments[0])
        return steps.add(Kind.CALL, function, [data, *arguments[1:]], OPERATOR_PASSES, keywords)
    if name in patterns.PASSED_THROUGH:
        return steps.add(Kind.CALL, function, arguments, 0, keywords)
    raise Declined(f"such a call of {name}")


def _of_ufunc(
    steps: Steps, ufunc: np.ufunc, operands: list[Argument], keywords: dict[str, Argument]
) -> Argument:
    dtype = keywords.pop("dtype", None)
    if keywords or len(operands) != ufunc.nin or ufunc.nout != 1:
        raise Declined(f"options of {ufunc.__name__}")
    if dtype is not None:
        is_float = issubclass(type(dtype), np.dtype) and dtype.kind == "f"
        is_widening = is_float and all(
            type(x) is ndarray and np.can_cast(x.dtype, dtype) for x in operands
        )
        if ufunc not in _ARITHMETIC or not is_widening:
            raise Declined(f"options of {ufunc.__name__}")
        operands = [steps.elementwise(np.astype, [x, dtype], 0) for x in operands]
    return steps.elementwise(ufunc, operands, UFUNC_PASSES)


def _of_builtin(
    steps: Steps, function: Argument, arguments: list[Argument], keywords: object
) -> Argument:
    kinds = set(map(type, arguments))
    if function is abs and not keywords:
        return steps.elementwise(abs, arguments, OPERATOR_PASSES)
    if function is len and kinds <= {ndarray, np.memmap, list, tuple} and not keywords:
        return len(*arguments)
    is_math = type(function) is BuiltinFunctionType and function.__self__ is math
    is_numeric = is_math or any(function is x for x in (float, int, min, max))
    if is_numeric and kinds <= INTEGERS | {float, np.float32, np.float64} and not keywords:
        return function(*arguments)
    raise Declined("a function that isn't NumPy's")
