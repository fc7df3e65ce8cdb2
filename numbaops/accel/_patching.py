"""Diverting the calls of another library's Python function, while it stays the same object.

The function's own source is compiled again with two statements before its first. So it keeps its
identity, signature, line numbers and place on the stack, at which its warnings aim.
"""

import ast
import functools
import linecache
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

_PLACEHOLDER = "the gate of numbaops.accel"
_PROLOGUE = f"""
_accel_gate = {_PLACEHOLDER!r}
if (_accel_found := _accel_gate({{}})) is not _accel_gate:
    return _accel_found
"""
_VARIADIC = 0b1100


class Unexpected(Exception):
    """Says why a function is left alone."""


def parameters(code: CodeType) -> tuple[str, ...]:
    """The names of its parameters, any `*args` and `**kwargs` last, and of what it closes over."""
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & _VARIADIC).bit_count()
    return code.co_varnames[:count] + code.co_freevars


def diverted(function: FunctionType, gate: Callable[..., Any]) -> CodeType:
    """Code that first calls `gate` with its `parameters`, and goes on if that returns itself."""
    code = _with_prologue(function.__code__)
    constants = [gate if type(x) is str and x == _PLACEHOLDER else x for x in code.co_consts]
    return code.replace(co_consts=tuple(constants))


@functools.cache
def _with_prologue(code: CodeType) -> CodeType:
    module = _parsed(code.co_filename)
    first = [node for node in module.body if _first_line(node) <= code.co_firstlineno][-1:]
    # The compiler treats a name differently if the module imports it.
    imports = [node for node in module.body if _imports(node)]
    piece = ast.Module([*imports, *first], [])
    if _compiled(piece, code) != code:
        raise Unexpected("its code isn't that of its source file")
    (definition,) = (
        node
        for node in ast.walk(first[0])
        if isinstance(node, ast.FunctionDef) and _first_line(node) == code.co_firstlineno
    )
    prologue = ast.parse(_PROLOGUE.format(", ".join(parameters(code)))).body
    for node in ast.walk(ast.Module(prologue, [])):
        vars(node).update(lineno=definition.lineno, end_lineno=definition.lineno)
        vars(node).update(col_offset=0, end_col_offset=0)
    body, start = definition.body, ast.get_docstring(definition) is not None
    definition.body = [*body[:start], *prologue, *body[start:]]
    try:
        return _compiled(piece, code) or code
    finally:
        definition.body = body


@functools.cache
def _parsed(path: str) -> ast.Module:
    if not (lines := linecache.getlines(path)):
        raise Unexpected("its source isn't installed")
    try:
        return ast.parse("".join(lines))
    except SyntaxError:
        raise Unexpected("its source file doesn't parse") from None


def forget_sources() -> None:
    """Free the syntax trees, once all functions have been diverted."""
    _parsed.cache_clear()


def _first_line(node: Any) -> int:
    return min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))


def _imports(node: ast.AST) -> bool:
    if isinstance(node, ast.If | ast.Try | ast.With):
        return any(map(_imports, ast.iter_child_nodes(node)))
    return isinstance(node, ast.Import | ast.ImportFrom)


def _compiled(piece: ast.Module, like: CodeType) -> CodeType | None:
    def nested(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield constant
                yield from nested(constant)

    found = nested(compile(piece, like.co_filename, "exec", dont_inherit=True))
    place = like.co_qualname, like.co_firstlineno
    return next((x for x in found if (x.co_qualname, x.co_firstlineno) == place), None)
