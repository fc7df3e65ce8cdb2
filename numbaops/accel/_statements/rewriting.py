"""Putting sites into a syntax tree.

Statements that define nothing are kept twice, behind a countdown. So once that has run out, code
that meets no large array pays for one test per run of statements:

    if not BLOCK.is_on or BLOCK.tracer():
        y = a * b + 1
    else:
        BLOCK.left -= 1
        BLOCK.is_on = BLOCK.left > 0
        try:
            if [a, b]: pass
        except SITE.unbound:
            SITE.is_on = False
        y = (SITE.is_on and SITE.attempt(a, b) or (a * b + 1,))[0]

`BLOCK` and `SITE` are constants of the code, so no variable is added. They are compiled as strings,
which `sites.link` replaces. The original comes first, so that local variables keep their order.
"""

import ast
import itertools
from collections.abc import Container
from typing import Any, TypeVar

from numbaops.accel._statements import patterns
from numbaops.accel._statements.patterns import Description
from numbaops.accel._statements.scalars import BLOCK_FIELDS, Scalars
from numbaops.accel._statements.sites import PLACEHOLDER, Entry

_Node = TypeVar("_Node", bound=ast.AST)

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# A scope may not hold these twice, or would get two code objects for one function.
_UNIQUE = (*_FUNCTIONS, ast.ClassDef, ast.Global, ast.Nonlocal)
# The field of each kind of statement that may get sites.
_EXPRESSION_FIELD: dict[type, str] = {
    **dict.fromkeys((ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr), "value"),
    ast.If: "test",
    ast.While: "test",
    ast.For: "iter",
}
_LOAD, _STORE = ast.Load(), ast.Store()


class Rewriter:
    """Rewrites one module or function. The tree that it is given stays as it was."""

    def __init__(self, lambda_lines: Container[int] = ()) -> None:
        """Only the lambdas that start on these lines get sites."""
        self.table: list[Entry] = []
        self._lambda_lines, self._scalars = lambda_lines, Scalars()
        # Of the statement in hand: its sites, the variables that they read, and its place.
        self._sites: list[int] = []
        self._reads: dict[str, None] = {}
        self._place: dict[str, Any] = {}

    def scope(self, node: _Node) -> _Node:
        """A module, a cell, a function or a class, with its sites."""
        body = vars(node)["body"]
        if isinstance(node, ast.ClassDef):
            # The namespace of a class may be any mapping, so only its methods are rewritten.
            is_scope = (*_FUNCTIONS, ast.ClassDef)
            return _with(node, body=[self.scope(x) if isinstance(x, is_scope) else x for x in body])
        outer, self._scalars = self._scalars, Scalars(body, _parameters(node))
        node = _with(node, body=self._block(body, None))
        self._scalars = outer
        return node

    def _block(
        self, statements: list[ast.stmt], parent: int | None, is_loop: bool = False
    ) -> list[ast.stmt]:
        """Each run of statements that may be repeated gets a countdown."""
        result: list[ast.stmt] = []
        for is_unique, group in itertools.groupby(statements, _is_unique):
            if is_unique:
                result += [self._unique(statement, parent) for statement in group]
                continue
            run, number = list(group), len(self.table)
            self.table.append((parent, None))
            copies = self._with_sites(run, number)
            if len(self.table) == number + 1:
                self.table.pop()
                result += run
                continue
            at = self._place = _place_of(run[0])
            tick = ast.AugAssign(self._member(number, "left", _STORE), ast.Sub(), self._of(1), **at)
            has_more = ast.Compare(self._member(number, "left"), [ast.Gt()], [self._of(0)], **at)
            update = ast.Assign([self._member(number, "is_on", _STORE)], has_more, **at)
            is_off = ast.UnaryOp(ast.Not(), self._is_open(number), **at)
            if is_loop and run[-1] is statements[-1]:
                # This spares the original a jump over the copy. A tracer sees no line for it.
                run.append(ast.Continue(**dict.fromkeys(at, -1)))
            result.append(ast.If(is_off, run, [tick, update, *copies], **at))
        return result

    def _unique(self, node: _Node, parent: int | None) -> _Node:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            return self.scope(node)
        blocks: dict[str, object] = {}
        for field, block in _blocks_of(node):
            is_clauses = field in ("handlers", "cases")
            blocks[field] = (
                [self._unique(x, parent) for x in block]
                if is_clauses
                else self._block(block, parent)
            )
        return _with(node, **blocks)

    def _with_sites(self, statements: list[ast.stmt], parent: int) -> list[ast.stmt]:
        return [new for old in statements for new in self._statement(old, parent)]

    def _statement(self, node: ast.stmt, parent: int) -> list[ast.stmt]:
        original, changes = node, dict[str, object]()
        for field, block in _blocks_of(node):
            if field in ("handlers", "cases"):
                changes[field] = [_with(x, body=self._with_sites(x.body, parent)) for x in block]
            elif field == "body" and isinstance(node, _LOOPS):
                changes[field] = self._block(block, parent, is_loop=True)
            else:
                changes[field] = self._with_sites(block, parent)
        self._sites, self._reads, self._place = [], {}, _place_of(node)
        if field := _EXPRESSION_FIELD.get(type(node), ""):
            changes[field] = self._field(node, field, parent, frozenset(), None)
        node = _with(node, **changes)
        names: dict[str, int] = {}
        try:
            description = patterns.describe_store(original, names, self._scalars)
        except patterns.Unknown:
            pass
        else:
            attempt = self._attempt(description, names, parent, frozenset())
            node = ast.If(ast.UnaryOp(ast.Not(), attempt, **self._place), [node], [], **self._place)
        return [self._probe(), node] if self._sites else [node]

    def _field(
        self, node: ast.AST, field: str, parent: int, local: frozenset[str], within: ast.AST | None
    ) -> object:
        """The expression or the expressions in one field of a node, with their sites."""
        is_negation = isinstance(getattr(node, "op", None), ast.Not)
        is_condition = field in ("test", "ifs") or isinstance(node, ast.BoolOp) or is_negation

        def rewritten(part: Any) -> object:
            # A condition is one truth value, so its operators aren't those of large arrays.
            is_scalar = is_condition and patterns.is_elementwise(part)
            return self._expression(part, parent, local, part if is_scalar else within)

        value = getattr(node, field)
        return [*map(rewritten, value)] if isinstance(value, list) else rewritten(value)

    def _expression(
        self, node: Any, parent: int, local: frozenset[str], within: ast.AST | None = None
    ) -> Any:
        """A part of an expression, with its sites.

        Args:
            node: The part.
            parent: The number of the countdown around it.
            local: The variables of the comprehensions around it.
            within: The expression of which it is an operand, if a site covers that.
        """
        if not isinstance(node, ast.expr | ast.keyword | ast.comprehension):
            return node
        if isinstance(node, ast.Name | ast.Constant | ast.JoinedStr):
            return node
        if isinstance(node, ast.Lambda):
            return self._lambda(node, parent) if node.lineno in self._lambda_lines else node
        original: Any = node
        outer, attempt = self._scalars, None
        if isinstance(node, _COMPREHENSIONS):
            parts = [x for clause in node.generators for x in ast.walk(clause.target)]
            local |= (own := frozenset(x.id for x in parts if isinstance(x, ast.Name)))
            self._scalars = outer.within(node.generators, own)
        if isinstance(node, ast.expr) and _needs_site(node, within, outer):
            names: dict[str, int] = {}
            try:
                description = patterns.describe(node, names)
                attempt = self._attempt(description, names, parent, local) if names else None
            except patterns.Unknown:
                within = None
        within = node if attempt or within else None
        fields = [name for name in node._fields if name != "target"]
        node = _with(node, **{x: self._field(node, x, parent, local, within) for x in fields})
        self._scalars = outer
        if attempt is None:
            return node
        at, (is_on, call) = self._place, attempt.values
        either = ast.BoolOp(
            ast.Or(), [call if local else attempt, ast.Tuple([node], _LOAD, **at)], **at
        )
        # An error of the operation that takes this operand may be reported at the operand's place.
        node = ast.copy_location(ast.Subscript(either, self._of(0), _LOAD), node)
        # A comprehension goes on for long after its site is off, so that must cost only a test.
        return ast.copy_location(ast.IfExp(is_on, node, original), node) if local else node

    def _lambda(self, node: ast.Lambda, parent: int) -> ast.Lambda:
        """`lambda: WITH_SITES if BLOCK.is_on and BLOCK.enter(VARIABLES) else ORIGINAL`."""
        outer, number = (self._sites, self._reads, self._place, self._scalars), len(self.table)
        self.table.append((parent, None))
        self._sites, self._reads, self._place = [], {}, _place_of(node.body)
        self._scalars = self._scalars.within([], frozenset(_parameters(node)))
        body = self._expression(node.body, number, frozenset())
        if len(self.table) > number + 1:
            at, names = self._place, [*map(self._of, self._reads)]
            enter = ast.Call(self._member(number, "enter"), [*names], [], **at)
            test = ast.BoolOp(ast.And(), [self._is_open(number), enter], **at)
            node = _with(node, body=ast.IfExp(test, body, node.body, **at))
        else:
            self.table.pop()
        self._sites, self._reads, self._place, self._scalars = outer
        return node

    def _attempt(
        self, description: Description, names: dict[str, int], parent: int, local: frozenset[str]
    ) -> ast.BoolOp:
        """A new site, and the expression `SITE.is_on and SITE.attempt(...)`."""
        number, at = len(self.table), self._place
        self.table.append((parent, description))
        self._sites.append(number)
        self._reads |= dict.fromkeys(name for name in names if name not in local)
        values: list[ast.expr] = [ast.Name(name, _LOAD, **at) for name in names]
        call = ast.Call(self._member(number, "attempt"), values, [], **at)
        return ast.BoolOp(ast.And(), [self._member(number, "is_on"), call], **at)

    def _probe(self) -> ast.stmt:
        """Turns the statement's sites off if a variable is unbound, so its error comes in turn."""
        at = self._place
        reads = ast.List([ast.Name(name, _LOAD, **at) for name in self._reads], _LOAD, **at)
        switches: list[ast.expr] = [self._member(k, "is_on", _STORE) for k in self._sites]
        turn_off = ast.Assign(switches, self._of(False), **at)
        handler = ast.ExceptHandler(self._member(self._sites[0], "unbound"), None, [turn_off], **at)
        # An interactive cell would print the value of an expression statement.
        return ast.Try([ast.If(reads, [ast.Pass(**at)], [], **at)], [handler], [], [], **at)

    def _is_open(self, number: int) -> ast.expr:
        """`BLOCK.is_on and not BLOCK.tracer()`. A debugger may start long after the code's load."""
        at = self._place
        is_untraced = ast.UnaryOp(
            ast.Not(), ast.Call(self._member(number, "tracer"), [], [], **at), **at
        )
        return ast.BoolOp(ast.And(), [self._member(number, "is_on"), is_untraced], **at)

    def _member(self, number: int, name: str, context: ast.expr_context = _LOAD) -> ast.Attribute:
        return ast.Attribute(self._of(f"{PLACEHOLDER}{number}"), name, context, **self._place)

    def _of(self, value: int | str) -> ast.Constant:
        return ast.Constant(value, **self._place)


def _needs_site(node: ast.expr, within: ast.AST | None, scalars: Scalars) -> bool:
    """A part of an expression that has a site needs its own only if it might succeed alone."""
    if within and isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Name):
        return False
    is_fused = within and patterns.is_elementwise(node) and patterns.is_elementwise(within)
    return not is_fused and patterns.is_candidate(node, scalars)


def _parameters(scope: ast.AST) -> list[str]:
    parts = ast.iter_child_nodes(arguments) if (arguments := getattr(scope, "args", None)) else ()
    return [x.arg for x in parts if isinstance(x, ast.arg)]


def _is_unique(node: ast.AST) -> bool:
    """Whether it is or holds a definition, a declaration, a docstring or a future import."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    inner = (x for _, block in _blocks_of(node) for x in block if not isinstance(x, ast.Expr))
    return isinstance(node, _UNIQUE) or any(map(_is_unique, inner))


def _blocks_of(node: ast.AST) -> list[tuple[str, list[Any]]]:
    return [(field, block) for field in BLOCK_FIELDS if (block := getattr(node, field, None))]


def _place_of(node: ast.stmt | ast.expr) -> dict[str, Any]:
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


def _with(node: _Node, **fields: object) -> _Node:
    result = type(node).__new__(type(node))
    vars(result).update(vars(node), **fields)
    return result
