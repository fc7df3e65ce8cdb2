"""Gates for NumPy's C functions that sum or multiply floats, such as `x.cumsum()`.

We round those in our own way, so every large call must come to us, whether or not a site is on.
A C function has no code to put a gate in, so the gate goes where the program calls it:

    x.cumsum(axis=0)    becomes    Binder.bind(x.cumsum, axis=0)()

Unless we answer, the second call is the program's own, made from its own frame.
"""

import ast
import functools
import sys
from collections.abc import Container, Mapping
from types import BuiltinMethodType, CodeType, FunctionType
from typing import cast

from numbaops._core.types import Argument
from numbaops.accel._gates import Gate, Target
from numbaops.accel._statements import patterns

LABEL = "cumsum, cumprod, bincount or a ufunc's method"
# `Binder` is a constant of the rewritten code. Until that is linked, this stands for it.
PLACEHOLDER = "\0numbaops.accel.call_gates"
# Python may turn these into text.
_ANNOTATIONS = ("annotation", "returns")
# NumPy's time for a scan or a count, in elementwise passes.
_PASSES = 3

# None while the accelerator is off, or NumPy isn't imported yet.
_gate: Gate | None = None
_bincount: object = None


def turn(min_size: int | None) -> None:
    """Open the gates, once NumPy is imported, or close them."""
    global _gate, _bincount
    _gate = None
    if min_size is not None:
        from numbaops.accel import _numpy

        answer = "_statements.c_functions:answer_gate"
        target = Target(LABEL, __name__, "_data", answer, "", _numpy.screen, _exact_work)
        _bincount = sys.modules["numpy"].bincount
        _gate = Gate(target, cast(FunctionType, _data), min_size)


class Binder:
    """A class keeps its attributes at exit, when a finalizer may find our globals set to None."""

    partial = functools.partial

    @classmethod
    def bind(cls, function: Argument, /, *arguments: Argument, **keywords: Argument) -> Argument:
        """What gives the result of a call, with no frame of its own if it is the original call."""
        if (gate := _gate) and (type(function) is BuiltinMethodType or function is _bincount):
            is_large = not gate.screen(_data(function, arguments, keywords), gate.min_size)
            if is_large and (result := gate(function, arguments, keywords)) is not gate:
                return lambda: result
        needs_partial = (arguments or keywords) and callable(function)
        return cls.partial(function, *arguments, **keywords) if needs_partial else function


def are_needed(code: CodeType) -> bool:
    """Whether code names one of these functions. That is far quicker to see than in its tree."""
    inner = (x for x in code.co_consts if type(x) is CodeType)
    names = (*code.co_names, *code.co_varnames, *code.co_cellvars)
    return not patterns.ROUNDING.isdisjoint(names) or any(map(are_needed, inner))


def insert(tree: ast.AST, lambda_lines: Container[int]) -> None:
    """Put the gates into a tree, in place. Only the lambdas that start on these lines get any."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Lambda) and node.lineno not in lambda_lines:
            continue
        for field, value in ast.iter_fields(node):
            if field not in _ANNOTATIONS:
                parts = value if type(value) is list else [value]
                pending += [x for x in parts if isinstance(x, ast.AST)]
        if isinstance(node, ast.Call) and patterns.has_gate(node):
            _split(node)


def _split(call: ast.Call) -> None:
    callee = call.func
    module = ast.copy_location(ast.Constant(PLACEHOLDER), call)
    method = ast.copy_location(ast.Attribute(module, "bind", ast.Load()), call)
    call.func = ast.copy_location(ast.Call(method, [callee, *call.args], call.keywords), call)
    call.args, call.keywords = [], []
    # In a chain that spans lines, Python reports a method's call at the method's name.
    if isinstance(callee, ast.Attribute) and callee.end_lineno != call.lineno:
        call.lineno = callee.end_lineno or call.lineno
        call.col_offset = (callee.end_col_offset or 0) - len(callee.attr)


def _data(function: Argument, arguments: tuple[Argument, ...], keywords: object) -> Argument:
    """The array that a call works on. These parameters are also the gate's."""
    if function.__name__ in ("cumsum", "cumprod"):
        return function.__self__
    return arguments[0] if arguments else None


def _exact_work(values: Mapping[str, Argument]) -> float | None:
    function, arguments, keywords = values.values()
    if type(data := _data(function, arguments, keywords)) is not sys.modules["numpy"].ndarray:
        return 0
    if function is _bincount:
        is_exact = [*arguments[1:], keywords.get("weights")][0] is None
    else:
        is_cast = len(arguments) > 1 + (data is not function.__self__) or "dtype" in keywords
        is_exact = data.dtype.kind in "bium" and not is_cast
    return data.size * (1 if function.__name__ == "reduce" else _PASSES) if is_exact else None
