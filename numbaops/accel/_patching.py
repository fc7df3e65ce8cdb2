"""Diverting the calls of another library's Python function, while it stays the same object.

The function's own lines are compiled again with a prologue before its first statement. So it keeps
its identity, signature, line numbers and place on the stack, which its warnings count on.
"""

import __future__

import ast
import contextlib
import functools
import linecache
import re
import zlib
from collections.abc import Callable
from inspect import CO_NESTED, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType

_PLACEHOLDER = "the gate of numbaops.accel"
# The first test lets a small plain array pass without a call of any Python function.
_PROLOGUE = (
    f"if ((_accel_gate := {_PLACEHOLDER!r}).type_of({{0}}) is not _accel_gate.array_type"
    " or {0}.size >= _accel_gate.min_size) and not _accel_gate.screen({0}, _accel_gate.min_size)"
    " and (_accel_result := _accel_gate({1})) is not _accel_gate: return _accel_result"
)
# A function of a module: what comes before its docstring, the docstring, and the rest.
_DOCUMENTED = re.compile(r'''(\n*+(?:@|def )(?>.*?:\n) +)(r?""".*?""")(\n.*)''', re.DOTALL)

# The own code of each function that is diverted.
originals: dict[FunctionType, CodeType] = {}


class Unexpected(Exception):
    """Says why a function isn't as this release expects, and so is left alone."""


def parameters(code: CodeType) -> tuple[str, ...]:
    """The names of its parameters, any `*args` and `**kwargs` last, and of what it closes over."""
    variadic = code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
    count = code.co_argcount + code.co_kwonlyargcount + variadic.bit_count()
    return code.co_varnames[:count] + code.co_freevars


@functools.cache
def fingerprint(code: CodeType) -> str:
    """A checksum of a function's statements. Comments, layout and its docstring don't count."""
    definition = _parse(code)
    statements = definition.body[ast.get_docstring(definition, clean=False) is not None :]
    facts = [
        (type(node).__name__, [x for _, x in ast.iter_fields(node) if type(x) in (str, int, bool)])
        for statement in statements
        for node in ast.walk(statement)
    ]
    return f"{zlib.crc32(repr(facts).encode()):08x}"


def with_gate(code: CodeType, subject: str, gate: object) -> CodeType:
    """Code that has `gate` screen the expression `subject`, and then offers it the call."""
    code = _with_prologue(code, subject)
    constants = [gate if type(x) is str and x == _PLACEHOLDER else x for x in code.co_consts]
    return code.replace(co_consts=tuple(constants))


@functools.cache
def _with_prologue(code: CodeType, subject: str) -> CodeType:
    line = _PROLOGUE.format(subject, ", ".join(parameters(code)))
    # The prologue can take the place of a docstring in the text. That needs no syntax tree, and so
    # takes a third of the time, which every program would pay for NumPy's functions.
    if match := _DOCUMENTED.match(_source(code)):
        text = match[1] + line + "\n" * match[2].count("\n") + match[3]
        with contextlib.suppress(SyntaxError):
            module = compile(text, code.co_filename, "exec", _future_flags(code), dont_inherit=True)
            return _checked(_nested(module)[-1], code)

    def insert(definition: ast.FunctionDef) -> ast.FunctionDef:
        prologue = ast.parse("\n" * (definition.lineno - 1) + line)
        start = ast.get_docstring(definition, clean=False) is not None
        definition.body[start:start] = prologue.body
        return definition

    return recompile(code, insert)


def recompile(code: CodeType, change: Callable[[ast.FunctionDef], ast.FunctionDef]) -> CodeType:
    """A function's code, compiled again with additions to its syntax tree. Raises `Unexpected`."""
    # An enclosing function supplies the variables that it closes over.
    # A global with the function's own name must stay a global.
    is_global = code.co_name in code.co_names and code.co_name not in code.co_freevars
    scope = f"global {code.co_name}" if is_global else "pass"
    module = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): {scope}")
    vars(module.body[0])["body"].append(change(_parse(code)))
    flags = _future_flags(code)
    (enclosing,) = _nested(compile(module, code.co_filename, "exec", flags, dont_inherit=True))
    return _checked(_nested(enclosing)[-1], code)


def _future_flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def _checked(patched: CodeType, code: CodeType) -> CodeType:
    if not _covers(patched, code):
        raise Unexpected("its code isn't that of its source file")
    return _named_as(patched, code)


def _named_as(patched: CodeType, code: CodeType) -> CodeType:
    """The code, and that inside it, as if it had been compiled in the original's place."""
    inner = {(x.co_name, x.co_firstlineno): x for x in _nested(code)}
    return patched.replace(
        co_consts=tuple(
            _named_as(x, inner[x.co_name, x.co_firstlineno]) if type(x) is CodeType else x
            for x in patched.co_consts
        ),
        co_qualname=code.co_qualname,
        co_flags=patched.co_flags & ~CO_NESTED | code.co_flags,
    )


def _source(code: CodeType) -> str:
    """Only the function's own lines, since whole modules would double NumPy's import time."""
    lines, first = linecache.getlines(code.co_filename), code.co_firstlineno - 1
    last = max(line or 0 for _, _, line in code.co_lines())
    if len(lines) < last:
        raise Unexpected("its source isn't installed")
    # Closing brackets and comments may follow the last instruction's line.
    indent = lines[first][: -len(lines[first].lstrip())]
    while last < len(lines) and lines[last].startswith((indent + " ", "\n")):
        last += 1
    # Blank lines put it at its own line number.
    before = "\n" * (first - 1) + "if True:\n" if indent else "\n" * first
    return before + "".join(lines[first:last])


def _parse(code: CodeType) -> ast.FunctionDef:
    try:
        (node,) = ast.parse(_source(code)).body
    except (SyntaxError, ValueError):
        raise Unexpected("its code isn't that of its source file") from None
    definition = node.body[0] if isinstance(node, ast.If) else node
    if not isinstance(definition, ast.FunctionDef):
        raise Unexpected("its code isn't that of its source file")
    return definition


def _nested(code: CodeType) -> list[CodeType]:
    return [x for x in code.co_consts if type(x) is CodeType]


def _covers(patched: CodeType, code: CodeType) -> bool:
    """Whether it has all the names, constants and lines of the original code."""

    def facts(code: CodeType, first: int) -> set[object]:
        # Python 3.14 keeps the first constant even where no instruction loads it.
        constants = [x for x in code.co_consts[first:] if type(x) not in (CodeType, str)]
        lines = [("line", line) for _, _, line in code.co_lines() if line]
        return {*code.co_names, *code.co_varnames, *constants, *lines}

    def places(code: CodeType) -> set[object]:
        return {(x.co_name, x.co_firstlineno) for x in _nested(code)}

    is_alike = parameters(patched) == parameters(code) and facts(code, 1) <= facts(patched, 0)
    return is_alike and places(patched) == places(code)
