"""Fusing each expression on its own, in a function whose variables must hold real arrays.

The function's source is compiled again, and `a[i] * self.b` becomes, in effect,

    evaluate(lambda a, i, b: a[i] * b, [a, i, self.b]) if has_large(a[i], self.b) else a[i] * self.b

The lambda is fused like any function, and returns a real array. So nothing else in the function
ever meets a deferred one, whatever it calls.
"""

import __future__

import ast
import copy
import linecache
from collections.abc import Callable, Container, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from numbaops._core import attributes, sources
from numbaops._core.types import Argument
from numbaops._fusion import calls, origins, reachability, reductions
from numbaops._fusion.operations import SCALARS

# A variable, and the attributes that are read from it in turn.
_Path = tuple[str, ...]
# Calls a fused version of a function with these arguments.
_Evaluate = Callable[[FunctionType, list[Argument]], Argument]

# With a number after it, this constant stands for a `_Site` until the code has been compiled.
_PLACEHOLDER = "\0numbaops.fuse "
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_OPERATIONS = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call
_NOT_ELEMENTWISE = ast.Is, ast.IsNot, ast.In, ast.NotIn
_LOAD = ast.Load()
_METHODS = "astype", "clip", "conj", "ravel", "reshape", "transpose"
_ARRAYS, _COLLECTIONS = (np.ndarray, np.memmap), (tuple, list, dict)
_DTYPES = [type(np.dtype(code)) for code in np.typecodes["All"]]
# The types of the operands for which `_is_inert` can hold.
_KNOWN = frozenset([*reachability.ATOMS, *_ARRAYS, *_COLLECTIONS, *_DTYPES, type, ModuleType])


class _Site:
    """One expression. Its methods take the variable that each of its `paths` starts from."""

    def __init__(self, paths: list[_Path], evaluate: _Evaluate) -> None:
        self._attributes, self._evaluate = [path[1:] for path in paths], evaluate

    def has_large(self, inputs: Callable[..., Iterator[Argument]], *variables: Argument) -> bool:
        """Whether one of the `inputs` is a large array, and the operands can all be read early."""
        if SCALARS.issuperset(map(type, variables)):
            return False
        try:
            values = self._operands(variables)
            is_large = _KNOWN.issuperset(map(type, values)) and any(
                map(calls.is_large, inputs(*values))
            )
            return is_large and all(map(_is_inert, values))
        except Exception:
            # The original expression will raise it, unless it is `attributes.Computed`.
            return False

    def evaluate(self, expression: FunctionType, *variables: Argument) -> Argument:
        return self._evaluate(expression, self._operands(variables))

    def _operands(self, variables: tuple[Argument, ...]) -> list[Argument]:
        values = []
        for value, names in zip(variables, self._attributes, strict=True):
            for name in names:
                is_array = type(value) in _ARRAYS
                value = getattr(value, name) if is_array else attributes.read(value, name)
            values.append(value)
        return values


def _is_inert(value: Argument) -> bool:
    """Whether using it runs none of the program's code, which might assign to another operand."""
    if (kind := type(value)) in _COLLECTIONS:
        items = value.values() if kind is dict else value
        return SCALARS.issuperset(map(type, items)) or all(map(_is_inert, items))
    if kind is type or kind is ModuleType:
        return value in SCALARS or origins.is_numpys(value)
    return kind in _KNOWN and not (kind in _ARRAYS and value.dtype.hasobject)


def rewritten(function: FunctionType, evaluate: _Evaluate) -> CodeType | None:
    """The function's new code, or None if it has no such expression or its source isn't at hand."""
    if not (known := reachability.reading_of(function.__code__).rewritten):
        known.append(_from_source(function, evaluate))
    return known[0]


def _from_source(function: FunctionType, evaluate: _Evaluate) -> CodeType | None:
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    flags = code.co_flags & __future__.annotations.compiler_flag

    def compiled(tree: ast.Module) -> list[CodeType]:
        return [*sources.all_codes(compile(tree, code.co_filename, "exec", flags, True))]

    try:
        with sources.without_syntax_warnings():
            whole = ast.parse(source)
            places = [(x, top) for top in whole.body for x in ast.walk(top) if _may_define(x, code)]
            if len(places) != 1:
                return None
            # IPython compiles each statement alone, which can give other bytecode.
            ((definition, statement),) = places
            trees = ast.Module([statement], []), whole
            # The file may have been edited since it was loaded.
            if not (tree := next((x for x in trees if code in compiled(x)), None)):
                return None
            rewriter, body = _Rewriter(function), vars(definition)["body"]
            is_block = isinstance(body, list)
            vars(definition)["body"] = (
                [*map(rewriter.visit, body)] if is_block else rewriter.visit(body)
            )
            codes = compiled(ast.fix_missing_locations(tree))
    except (SyntaxError, ValueError, RecursionError):
        return None
    sites = {f"{_PLACEHOLDER}{k}": _Site(x, evaluate) for k, x in enumerate(rewriter.sites)}
    place = code.co_qualname, code.co_firstlineno
    own = next(x for x in codes if (x.co_qualname, x.co_firstlineno) == place)
    return _linked(own, sites) if sites else None


def _may_define(node: ast.AST, code: CodeType) -> bool:
    if not isinstance(node, _DEFINITIONS):
        return False
    first = [*getattr(node, "decorator_list", ()), node][0]
    return (getattr(node, "name", "<lambda>"), first.lineno) == (code.co_name, code.co_firstlineno)


def _linked(constant: Any, sites: dict[str, _Site]) -> Any:
    if type(constant) is CodeType:
        return constant.replace(co_consts=tuple(_linked(x, sites) for x in constant.co_consts))
    return sites.get(constant, constant) if type(constant) is str else constant


class _Rewriter(ast.NodeTransformer):
    """Replaces each largest expression that calls nothing but NumPy."""

    def __init__(self, function: FunctionType) -> None:
        # The paths that each of those expressions reads.
        self.sites: list[list[_Path]] = []
        code = function.__code__
        own = {
            x for inner in sources.all_codes(code) for x in inner.co_varnames + inner.co_cellvars
        }
        self._globals = {"abs": abs} | function.__globals__
        for name in own.union(code.co_freevars):
            self._globals.pop(name, None)

    def visit(self, node: ast.AST) -> Any:
        # Numba or pickle may be given a function that is defined here.
        if isinstance(node, (*_DEFINITIONS, ast.ClassDef, ast.JoinedStr, ast.Slice)):
            return node
        if not (isinstance(node, _OPERATIONS) and self._is_plain(node)):
            return self.generic_visit(node)
        paths: dict[_Path, None] = {}
        body = self._on_parameters(copy.deepcopy(node), paths)
        if not paths:
            return node
        site = ast.Constant(f"{_PLACEHOLDER}{len(self.sites)}")
        self.sites.append([*paths])
        variables: list[ast.expr] = [ast.Name(path[0], _LOAD) for path in paths]
        names = [*map(".".join, paths)]
        parameters = ast.arguments([], [*map(ast.arg, names)], None, [], [], None, [])

        def call(method: str, result: ast.expr) -> ast.Call:
            callee = ast.Attribute(site, method, _LOAD)
            return ast.Call(callee, [ast.Lambda(parameters, result), *variables], [])

        # This lambda is a generator, so a large key is found before it is used.
        inputs = ast.Tuple([ast.Yield(x) for x in _inputs(body, names)], _LOAD)
        test, fused = call("has_large", inputs), call("evaluate", body)
        return ast.copy_location(ast.IfExp(test, fused, node), node)

    def _is_plain(self, node: ast.AST | None) -> bool:
        """Whether a lambda can evaluate it."""
        parts: list[Any]
        match node:
            case ast.Constant() | None:
                return True
            case ast.Name(name):
                return not name.startswith("__")
            case ast.Call(callee, arguments, keywords) if self._is_numpys(callee):
                parts = [*arguments, *[x.value for x in keywords]]
            case ast.Call(ast.Attribute(array, method), arguments, keywords) if (
                method in _METHODS or reductions.entry_for(method)
            ):
                parts = [array, *arguments, *[x.value for x in keywords]]
            # A chain of comparisons may stop before it has read all its variables.
            case ast.Compare(left, [test], [right]) if not isinstance(test, _NOT_ELEMENTWISE):
                parts = [left, right]
            case ast.BinOp() | ast.UnaryOp() | ast.Attribute() | ast.Subscript() | ast.Slice():
                parts = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
            case ast.Tuple(parts) | ast.List(parts):
                pass
            case _:
                return False
        return all(map(self._is_plain, parts))

    def _on_parameters(self, node: Any, paths: dict[_Path, None]) -> Any:
        """Put a parameter in the place of each path, but for NumPy's, and add it to `paths`."""
        if not isinstance(node, ast.AST):
            return [self._on_parameters(x, paths) for x in node] if type(node) is list else node
        if path := _path_of(node):
            if origins.is_numpys(self._globals.get(path[0])):
                return node
            paths[path] = None
            return ast.copy_location(ast.Name(".".join(path), _LOAD), node)
        for field, child in ast.iter_fields(node):
            if field != "func":
                setattr(node, field, self._on_parameters(child, paths))
            elif not self._is_numpys(child):
                # A method's name is no part of its array's path.
                child.value = self._on_parameters(child.value, paths)
        return node

    def _is_numpys(self, callee: ast.expr) -> bool:
        """Whether it names `abs`, a function of ours, or one that NumPy lets an array override."""
        value = self._value_of(callee)
        owner = self._value_of(callee.value) if isinstance(callee, ast.Attribute) else None
        is_ours = type(owner) is ModuleType and owner.__name__ == "numbaops"
        is_ours |= type(value) is FunctionType and str(value.__module__).startswith("numbaops")
        return value is abs or is_ours or origins.is_numpys(value)

    def _value_of(self, node: ast.expr) -> object:
        """That of a global, or of a module's attribute."""
        if isinstance(node, ast.Attribute):
            owner = self._value_of(node.value)
            return vars(owner).get(node.attr) if type(owner) is ModuleType else None
        return self._globals.get(node.id) if isinstance(node, ast.Name) else None


def _inputs(node: ast.AST, parameters: Container[str]) -> Iterator[ast.expr]:
    """The parameters that an expression reads whole, and the items that it reads of the others."""
    match node:
        case ast.Name(name) if name in parameters:
            yield node
        case ast.Subscript(ast.Name(), key) if ast.Call not in map(type, ast.walk(key)):
            yield from (*_inputs(key, parameters), node)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _inputs(child, parameters)


def _path_of(node: ast.AST) -> _Path:
    # Within a class, a name with two leading underscores stands for another.
    if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
        return (path := _path_of(node.value)) and (*path, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()
