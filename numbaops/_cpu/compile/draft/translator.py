"""Walks a kernel's syntax tree, and emits one LLVM function with every helper inlined."""

import ast
import builtins
import functools
import inspect
import itertools
import linecache
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from llvmlite import ir

from numbaops._core.dtypes import BOOL
from numbaops._cpu.compile import inlined_functions
from numbaops._cpu.compile.draft import arithmetic, calls, flow
from numbaops._cpu.compile.draft.arithmetic import Scalar, Value, convert
from numbaops._cpu.compile.draft.calls import scalar
from numbaops._cpu.compile.draft.flow import Edge, Variables
from numbaops._cpu.compile.intrinsics import WORD
from numbaops._cpu.compile.typesystem import INT64, PointerTo, Unsupported, llvm_type

# The variable that carries a function's or a branch's result. No Python name can clash with it.
_RESULT = "<result>"


def inline(builder: ir.IRBuilder, function: Callable[..., Any], *arguments: Value) -> Value:
    """Emit the body of `function` where the builder stands, and give its result."""
    assert isinstance(function, FunctionType)
    code = function.__code__
    if len(arguments) != code.co_argcount:
        raise Unsupported(f"default or variable arguments of {code.co_qualname}")
    body = _Body(builder, function, dict(zip(code.co_varnames, arguments, strict=False)))
    body.run([*_statements(code), ast.Return(None)])
    variables = flow.join(builder, body.returns)
    if not variables:
        raise Unsupported(f"{code.co_qualname} has no result of one type")
    return variables[_RESULT]


@functools.cache
def _statements(code: CodeType) -> list[ast.stmt]:
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    # The `if` lets the definition keep its indentation.
    source = "if 1:\n" + "".join(f" {line}" for line in inspect.getblock(lines))
    for node in ast.walk(ast.parse(source)) if lines else ():
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            return node.body[ast.get_docstring(node, clean=False) is not None :]
    raise Unsupported(f"the source of {code.co_qualname} isn't installed")


@functools.cache
def _assigned(node: ast.AST) -> set[str]:
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _as_value(found: object) -> Value:
    if isinstance(found, tuple):
        return tuple(map(_as_value, found))
    return found if isinstance(found, Scalar) else arithmetic.constant(found)


class _Body:
    """One call of one function. An expression gives a `Value`, or a constant Python object."""

    def __init__(self, builder: ir.IRBuilder, function: FunctionType, arguments: Variables) -> None:
        self.builder, self.function, self.variables = builder, function, arguments
        self.is_reachable = True
        self.returns: list[Edge] = []
        self.breaks: list[Edge] = []
        self.continues: list[Edge] = []
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self.cells = dict(cells)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.is_reachable:
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, value):
                found = self._value(value)
                for target in targets:
                    self._assign(target, found)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(ast.Subscript(pointer, index), operator, value):
                place = self._element(self._scalar(pointer), index)
                operands = self._load(place), self._scalar(value)
                self._store(place, arithmetic.binary(self.builder, type(operator), *operands))
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._value(ast.BinOp(target, operator, value)))
            case ast.Expr(value):
                self._expression(value)
            case ast.If(test, body, orelse):
                self._branch(
                    self._expression(test),
                    *[functools.partial(self.run, x) for x in (body, orelse)],
                )
            case ast.While(test, body, []):
                self._loop(_assigned(node), lambda: self._expression(test), body)
            case ast.For(target, ast.Call(ast.Name("range"), bounds), body, []):
                self._count(node, target, [self._scalar(x) for x in bounds], body)
            case ast.Return(value):
                result = arithmetic.constant(0) if value is None else self._value(value)
                self.returns += self._leave({_RESULT: result})
            case ast.Break():
                self.breaks += self._leave(self.variables)
            case ast.Continue():
                self.continues += self._leave(self.variables)
            case ast.Pass():
                pass
            case _:
                raise Unsupported(ast.unparse(node))

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Tuple(targets) if isinstance(value, tuple):
                for pair in zip(targets, value, strict=True):
                    self._assign(*pair)
            case ast.Subscript(pointer, index):
                self._store(self._element(self._scalar(pointer), index), scalar(value))
            case _:
                raise Unsupported(f"assignment to {ast.unparse(target)}")

    def _leave(self, variables: Variables) -> list[Edge]:
        """End the current block. Gives its edge, if any path reaches it."""
        was_reachable, self.is_reachable = self.is_reachable, False
        return [Edge(self.builder.block, dict(variables))] if was_reachable else []

    def _enter(self, edges: Sequence[Edge]) -> None:
        variables = flow.join(self.builder, edges)
        self.variables, self.is_reachable = variables or {}, variables is not None

    def _branch(self, test: object, *arms: Callable[[], None]) -> None:
        """Emit the first of two arms where `test` holds, and the second elsewhere."""
        if not isinstance(test, Scalar):
            return arms[not test]()
        blocks, variables, ends = (
            [self.builder.append_basic_block() for _ in arms],
            self.variables,
            [],
        )
        self.builder.cbranch(convert(self.builder, test, BOOL), *blocks)
        for block, arm in zip(blocks, arms, strict=True):
            self._enter([Edge(block, variables)])
            arm()
            ends += self._leave(self.variables)
        self._enter(ends)

    def _choose(self, test: object, *arms: Callable[[], object]) -> object:
        """`_branch`, for arms that have a result."""
        if not isinstance(test, Scalar):
            return arms[not test]()

        def keep(arm: Callable[[], object]) -> None:
            value = _as_value(arm())
            self.variables[_RESULT] = value

        self._branch(test, *[functools.partial(keep, arm) for arm in arms])
        return self.variables.pop(_RESULT)

    def _loop(
        self,
        assigned: set[str],
        test: Callable[[], object],
        body: list[ast.stmt],
        top: Callable[[], None] = lambda: None,
    ) -> None:
        outer, returns = (self.breaks, self.continues), len(self.returns)

        def emit_pass(variables: Variables) -> list[Edge]:
            self.variables, self.is_reachable, self.breaks, self.continues = variables, True, [], []
            del self.returns[returns:]
            self._branch(test(), top, lambda: self._statement(ast.Break()))
            self.run([*body, ast.Continue()])
            return self.continues

        flow.loop(self.builder, self.variables, assigned, emit_pass)
        self._enter(self.breaks)
        self.breaks, self.continues = outer

    def _count(
        self, node: ast.For, target: ast.expr, bounds: list[Scalar], body: list[ast.stmt]
    ) -> None:
        """A loop over `range(*bounds)`."""
        builder, counter = self.builder, f"<counter {id(node)}>"
        # Numba's counter has the type of the bounds, if they agree.
        dtype = bounds[0].dtype if len({x.dtype for x in bounds}) == 1 else INT64
        if dtype not in (np.int32, np.uint64):
            dtype = np.dtype(np.uint64 if dtype == np.uint32 else np.int64)
        words = [convert(builder, x, INT64) for x in bounds]
        start, stop, step = [WORD(0)] * (len(words) == 1) + words + [WORD(1)] * (len(words) < 3)
        self.variables[counter] = Scalar(INT64, start)

        def goes_on() -> Scalar:
            number = scalar(self.variables[counter]).register
            before = builder.icmp_signed("<", number, stop)
            if len(words) == 3:
                falls = builder.and_(
                    builder.icmp_signed("<", step, WORD(0)), builder.icmp_signed(">", number, stop)
                )
                before = builder.select(builder.icmp_signed(">", step, WORD(0)), before, falls)
            return Scalar(BOOL, before)

        def advance() -> None:
            number = scalar(self.variables[counter])
            self._assign(target, arithmetic.cast(builder, number, dtype))
            self.variables[counter] = Scalar(INT64, builder.add(number.register, step))

        self._loop({counter, *_assigned(node)}, goes_on, body, advance)
        self.variables.pop(counter, None)

    def _value(self, node: ast.expr) -> Value:
        return _as_value(self._expression(node))

    def _scalar(self, node: ast.expr) -> Scalar:
        return scalar(self._expression(node))

    def _expression(self, node: ast.expr) -> object:
        match node:
            case ast.Name(name):
                return self._look_up(name)
            case ast.Constant(value):
                return value
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                operands = self._scalar(left), self._scalar(right)
                return arithmetic.binary(self.builder, type(operator), *operands)
            case ast.Compare(left, operators, others):
                # The operand in the middle is evaluated twice, which only a call could notice.
                pairs = zip(itertools.pairwise([left, *others]), operators, strict=True)
                tests: list[ast.expr] = [ast.Compare(a, [test], [b]) for (a, b), test in pairs]
                return self._expression(ast.BoolOp(ast.And(), tests))
            case ast.UnaryOp(sign, operand):
                found = self._expression(operand)
                if isinstance(sign, ast.Not) and not isinstance(found, Scalar):
                    return not found
                return arithmetic.unary(self.builder, type(sign), scalar(found))
            case ast.BoolOp(connective, [first, *others]):
                found, rest = self._expression(first), ast.BoolOp(connective, others)
                arms = (lambda: self._expression(rest)), (lambda: found)
                return (
                    self._choose(found, *(arms if isinstance(connective, ast.And) else arms[::-1]))
                    if others
                    else found
                )
            case ast.IfExp(test, body, orelse):
                choices = [functools.partial(self._expression, x) for x in (body, orelse)]
                return self._choose(self._expression(test), *choices)
            case ast.Tuple(items):
                return tuple(self._values(items))
            case ast.Subscript(container, index):
                return self._item(self._value(container), index)
            case ast.Attribute(owner, name) if inspect.ismodule(module := self._expression(owner)):
                return getattr(module, name)
            case ast.Call(ast.Attribute(number, "view"), [kind], []):
                dtype: Any = self._expression(kind)
                return calls.view(self.builder, self._scalar(number), np.dtype(dtype))
            case ast.Call(callee, arguments, []):
                function: Any = self._expression(callee)
                if function in inlined_functions.known:
                    return inline(self.builder, function, *self._values(arguments))
                return calls.emit(self.builder, function, self._values(arguments))
        raise Unsupported(ast.unparse(node))

    def _values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            value = self._value(node.value if isinstance(node, ast.Starred) else node)
            values += (
                value if isinstance(node, ast.Starred) and isinstance(value, tuple) else [value]
            )
        return values

    def _look_up(self, name: str) -> object:
        if name in self.variables:
            return self.variables[name]
        if name in self.function.__code__.co_varnames:
            raise Unsupported(f"{name} isn't defined on every path in {self.function.__qualname__}")
        if name in self.cells:
            return self.cells[name].cell_contents
        scope = self.function.__globals__
        return scope[name] if name in scope else getattr(builtins, name)

    def _item(self, container: Value, index: ast.expr) -> Value:
        if not isinstance(container, tuple):
            return self._load(self._element(container, index))
        position = self._scalar(index)
        if isinstance(position.register, ir.Constant):
            return container[position.register.constant]
        item = scalar(container[0])
        for k, other in enumerate(container[1:], 1):
            is_chosen = arithmetic.binary(self.builder, ast.Eq, position, scalar(k))
            item = arithmetic.select(self.builder, is_chosen, scalar(other), item)
        return item

    def _element(self, pointer: Scalar, index: ast.expr) -> Scalar:
        offset = convert(self.builder, self._scalar(index), INT64)
        return Scalar(pointer.kind, self.builder.gep(pointer.register, [offset]))

    def _load(self, place: Scalar) -> Scalar:
        assert isinstance(place.kind, PointerTo)
        dtype = place.kind.element
        return Scalar(dtype, self.builder.load(place.register, typ=llvm_type(dtype)))

    def _store(self, place: Scalar, value: Scalar) -> None:
        assert isinstance(place.kind, PointerTo)
        self.builder.store(convert(self.builder, value, place.kind.element), place.register)
