"""An interpreter of a kernel's control flow, for many threads at once.

A value is a scalar if all threads agree on it, and otherwise an array with an element per thread.
Both sides of a branch are run, each with a mask of the threads that take it.
"""

import ast
import contextlib
import functools
import inspect
import operator
import textwrap
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

# The blocks that are being run: the number of the first, and for each thread its number within its
# block, its block's within the batch, and whether it takes part in the current statement.
batch = SimpleNamespace(first=0, thread=None, block=None, active=np.True_)

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Not: np.logical_not,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


def _both(first: Any, second: Any) -> Any:
    mask = np.logical_and(first, second)
    return np.True_ if mask.all() else mask if mask.any() else np.False_


@contextlib.contextmanager
def only(condition: Any) -> Iterator[bool]:
    """Leave out the threads for which `condition` is false. Gives whether any is left."""
    before, batch.active = batch.active, _both(batch.active, condition)
    try:
        yield batch.active is not np.False_
    finally:
        batch.active = before


def _blend(new: Any, old: Any) -> Any:
    """`new` for the active threads, and `old` for the others."""
    if old is None or new is old or batch.active is np.True_:
        return new
    if isinstance(new, tuple):
        return tuple(map(_blend, new, old))
    return np.where(batch.active, new, old)


def repeat(goes_on: Callable[..., Any], step: Callable[..., Any], *state: Any) -> Any:
    """`numbaops._core.loops.repeat`, in which each thread stops on its own."""
    going = np.True_
    while True:
        with only(going):
            going = _both(batch.active, goes_on(*state))
        with only(going) as some:
            if not some:
                return state
            state = _blend(tuple(step(*state)), state)


@functools.cache
def _definition(function: Callable[..., Any]) -> tuple[Any, dict[str, Any]]:
    """The syntax tree, and the names that it takes from outside."""
    (tree,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    outside = inspect.getclosurevars(function)
    builtins = {"min": np.minimum, "max": np.maximum}
    return tree, builtins | dict(outside.globals) | dict(outside.nonlocals)


class Call:
    """One call of a kernel or a device function. `cuda` is what that name stands for in it."""

    def __init__(self, function: Callable[..., Any], cuda: Any, *arguments: Any) -> None:
        tree, outside = _definition(function)
        given = zip([x.arg for x in tree.args.args], arguments, strict=True)
        self.names = outside | {"cuda": cuda} | dict(given)
        self.result, self.running = None, np.True_
        self._run(tree.body, np.True_)

    def _run(self, body: list[ast.stmt], condition: Any) -> None:
        for statement in body:
            with only(_both(condition, self.running)) as some:
                if some:
                    self._execute(statement)

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self._value(value)
            case ast.Assign([target], value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, op, value):
                self._assign(target, self._value(ast.BinOp(target, op, value)))
            case ast.If(test, body, orelse):
                condition = self._value(test)
                self._run(body, condition)
                self._run(orelse, np.logical_not(condition))
            case ast.While(test, body):
                going = np.True_
                while going is not np.False_:
                    with only(_both(going, self.running)):
                        going = _both(batch.active, self._value(test))
                    self._run(body, going)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), limits), body):
                given = [self._value(limit) for limit in limits]
                at, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
                while (going := _both(batch.active, at < stop)) is not np.False_:
                    self.names[name] = at
                    self._run(body, going)
                    at = at + step
            case ast.Return(value):
                self.result = value and _blend(self._value(value), self.result)
                self.running = _both(self.running, ~batch.active)
            case _:
                raise SyntaxError(f"the interpreter lacks the statement {ast.unparse(statement)}")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = _blend(value, self.names.get(name))
            case ast.Tuple(items):
                for pair in zip(items, value, strict=True):
                    self._assign(*pair)
            case ast.Subscript(array, index):
                self._value(array)[self._value(index)] = value
            case _:
                raise SyntaxError(f"the interpreter can't assign to {ast.unparse(target)}")

    def _where(self, condition: Any, node: ast.expr, otherwise: Any) -> Any:
        """The value of `node`, which only the threads that meet the condition compute."""
        with only(condition) as some:
            return _blend(self._value(node), otherwise) if some else otherwise

    def _value(self, node: ast.expr) -> Any:
        value = self._value
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.names[name]
            case ast.Attribute(owner, name):
                return getattr(value(owner), name)
            case ast.Subscript(array, index):
                return value(array)[value(index)]
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Compare(first, ops, others):
                terms = [value(term) for term in (first, *others)]
                tests = [_OPERATORS[type(op)](*terms[k : k + 2]) for k, op in enumerate(ops)]
                return functools.reduce(np.logical_and, tests)
            case ast.BoolOp(op, [first, *others]):
                found = value(first)
                for other in others:
                    found = self._where(np.logical_xor(found, type(op) is ast.Or), other, found)
                return found
            case ast.IfExp(test, chosen, otherwise):
                condition = value(test)
                rest = self._where(np.logical_not(condition), otherwise, None)
                return self._where(condition, chosen, rest)
            case ast.Call(callee, arguments, []):
                function, given = value(callee), [value(x) for x in arguments]
                if hasattr(function, "py_func"):
                    return Call(function.py_func, self.names["cuda"], *given).result
                return function(*given)
        raise SyntaxError(f"the interpreter lacks the expression {ast.unparse(node)}")
