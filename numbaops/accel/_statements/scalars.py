"""Which variables of a function or module hold plain numbers, to judge by its assignments.

Arithmetic on those needs no site, so a tight loop over them is left just as it was written. A wrong
guess costs only speed.
"""

import ast
from collections.abc import Iterator, Sequence

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
_NUMBER, _ANYTHING = ast.Constant(0), ast.Constant(None)

# A variable, and a value that it is given.
_Binding = tuple[str, ast.expr]


class Scalars:
    """What is known of one scope's variables."""

    def __init__(self, body: Sequence[ast.AST] = (), parameters: Sequence[str] = ()) -> None:
        bindings = [*[(name, _ANYTHING) for name in parameters], *_bindings(body)]
        self.numbers: set[str] = set()
        seen: set[str] = set()
        for name, value in bindings:
            if name not in seen and self.holds(value):
                self.numbers.add(name)
            seen.add(name)
        # Those that start as numbers, as a running total does, whatever is added to them.
        self.totals = frozenset(self.numbers)
        while others := {x for x, value in bindings if x in self.numbers and not self.holds(value)}:
            self.numbers -= others

    def within(self, clauses: Sequence[ast.comprehension], hidden: frozenset[str]) -> "Scalars":
        """The same inside a comprehension or a lambda, whose own variables are `hidden`."""
        inner = Scalars()
        counters = (pair for x in clauses for pair in _loop_bindings(x.target, x.iter))
        inner.numbers = self.numbers - hidden | {x for x, value in counters if value is _NUMBER}
        return inner

    def holds(self, node: ast.AST) -> bool:
        """Whether an expression gives a number."""
        match node:
            case ast.Name(name):
                return name in self.numbers
            case ast.Constant(value):
                return isinstance(value, int | float | complex)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                return self.holds(left) and self.holds(right)
            case ast.IfExp(_, left, right):
                return self.holds(left) and self.holds(right)
            case ast.UnaryOp(_, operand) | ast.Call(ast.Name("abs"), [operand]):
                return self.holds(operand)
            case ast.Call(ast.Name("len" | "int" | "float") | ast.Attribute(ast.Name("math"))):
                return True
        return False


def _bindings(statements: Sequence[ast.AST]) -> Iterator[_Binding]:
    for node in statements:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    yield from _unpacked(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield from _unpacked(target, value)
            case ast.AugAssign(target, op, value):
                yield from _unpacked(target, ast.BinOp(target, op, value))
            case ast.For(target, values):
                yield from _loop_bindings(target, values)
        for field in () if isinstance(node, _SCOPES) else BLOCK_FIELDS:
            yield from _bindings(getattr(node, field, ()))


def _loop_bindings(target: ast.expr, values: ast.expr) -> Iterator[_Binding]:
    match values:
        case ast.Call(ast.Name("range")):
            return _unpacked(target, _NUMBER)
        case ast.Call(ast.Name("enumerate")):
            return _unpacked(target, ast.Tuple([_NUMBER, _ANYTHING]))
    return _unpacked(target, _ANYTHING)


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[_Binding]:
    match target, value:
        case ast.Name(name), _:
            yield name, value
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            for pair in zip(targets, values, strict=True):
                yield from _unpacked(*pair)
        case ast.Tuple(targets) | ast.List(targets), _:
            for part in targets:
                yield from _unpacked(part, _ANYTHING)
