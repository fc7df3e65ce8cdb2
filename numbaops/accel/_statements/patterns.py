"""Which expressions may be work on arrays, and their descriptions.

A description is nested tuples, so it can be stored beside bytecode. Its first item is its kind:

    ("name", number)    ("constant", value)    ("attribute", base, name)    ("item", base, index)
    ("slice" | "tuple" | "list", *parts)       ("operator", name, *operands)
    ("call", function, arguments, keywords, whether it has a gate)
    ("assign", target, value)                  ("update", name of the operator, target, value)

A function's name only makes a call a candidate. What the name means is checked at each attempt.
"""

import ast
from typing import Any, TypeAlias

from numbaops.accel._statements.scalars import Scalars

Description: TypeAlias = tuple[Any, ...]

# The name in `operator` for each class of the syntax tree.
OPERATORS: dict[type, str] = {
    getattr(ast, pair.partition(":")[0]): pair.partition(":")[2] or pair.lower()
    for pair in """
        Add Sub Mult:mul Div:truediv FloorDiv Mod Pow MatMult:matmul BitAnd:and_ BitOr:or_
        BitXor:xor LShift RShift USub:neg UAdd:pos Invert Eq NotEq:ne Lt LtE:le Gt GtE:ge
    """.split()  # noqa: SIM905
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# NumPy's ufuncs and the like. The last two are usual names for a variable that holds one.
ELEMENTWISE = _names("""
    abs absolute acos acosh add arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh atan
    atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cbrt ceil conj conjugate copysign cos
    cosh deg2rad degrees divide equal exp exp2 expm1 fabs float_power floor floor_divide fmax fmin
    fmod greater greater_equal heaviside hypot invert isfinite isinf isnan left_shift less
    less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or
    logical_xor maximum minimum mod multiply negative nextafter not_equal positive pow power rad2deg
    radians reciprocal remainder right_shift rint sign signbit sin sinh sqrt square subtract tan
    tanh true_divide trunc where clip astype nan_to_num op ufunc
""")
# These have gates, so they need a site only to be fused with an expression.
REDUCTIONS = _names("""
    sum prod mean var std min max amin amax any all count_nonzero nansum nanprod nanmean nanvar
    nanstd nanmin nanmax
""")
# As methods or as functions, these are written in C.
C_FUNCTIONS = _names("""
    argmax argmin argsort sort cumsum cumprod bincount lexsort reduce accumulate nonzero
    flatnonzero argwhere take
""")
# Those of them that may sum or multiply floats.
ROUNDING = _names("cumsum cumprod bincount reduce accumulate")
# NumPy itself computes these within an attempt, so that the arithmetic around them can be fused.
PASSED_THROUGH = _names("roll reshape ravel transpose dot matmul")
_KNOWN = ELEMENTWISE | REDUCTIONS | C_FUNCTIONS | PASSED_THROUGH | {"len", "float", "int"}


class Unknown(Exception):
    """An expression has a part that an attempt could not evaluate without side effects."""


def describe(node: ast.expr | None, names: dict[str, int]) -> Description:
    """The description of an expression. Its variables are numbered in `names`. Raises `Unknown`."""
    match node:
        case ast.Name(id=name):
            return "name", names.setdefault(name, len(names))
        case ast.Constant(value=value) if not isinstance(value, bytes):
            return "constant", value
        case None:
            return "constant", None
        # Inside a class, a name with two leading underscores stands for another.
        case ast.Attribute(value=base, attr=name) if not name.startswith("__"):
            return "attribute", describe(base, names), name
        # These would drop parts of a tuple or a list, with their warnings and errors.
        case ast.Subscript(ast.Tuple() | ast.List()):
            raise Unknown
        case ast.Call(args=[ast.Tuple() | ast.List()]) if _name_of(node) == "len":
            raise Unknown
        case ast.Subscript(value=base, slice=index):
            return "item", describe(base, names), describe(index, names)
        case ast.Slice():
            return "slice", *[describe(x, names) for x in (node.lower, node.upper, node.step)]
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            return type(node).__name__.lower(), *[describe(x, names) for x in parts]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return "constant", -number
        case ast.Call() if _name_of(node) in _KNOWN:
            function = describe(node.func, names)
            arguments = tuple(describe(x, names) for x in node.args)
            keywords = tuple((x.arg, describe(x.value, names)) for x in node.keywords)
            return "call", function, arguments, keywords, has_gate(node)
    if not (operation := _operation(node)):
        raise Unknown
    return "operator", OPERATORS[type(operation[0])], *[describe(x, names) for x in operation[1]]


def describe_store(node: ast.stmt, names: dict[str, int], scalars: Scalars) -> Description:
    """The description of a statement that may write into an array. Raises `Unknown`."""
    match node:
        case ast.AugAssign(target, op, value) if _may_update(node, scalars):
            name = "i" + OPERATORS[type(op)].rstrip("_")
            return "update", name, describe(target, names), describe(value, names)
        case ast.Assign(targets=[ast.Subscript(slice=index) as target], value=value):
            is_row = isinstance(index, ast.Name | ast.BinOp)
            is_fused = is_elementwise(value) and not scalars.holds(value)
            if _may_select(index, scalars) or (is_fused and (is_row or _has_slice(index))):
                return "assign", describe(target, names), describe(value, names)
    raise Unknown


def folded(description: Description) -> Description:
    """The description with its constant slices and tuples made once, which a file couldn't hold.

    A constant index that always gives a view has the kind "slices".
    """
    kind, *parts = description
    if kind in ("name", "constant"):
        return description
    if kind == "call":
        return kind, folded(parts[0]), tuple(map(folded, parts[1])), *parts[2:]
    parts = [folded(part) if type(part) is tuple else part for part in parts]
    if kind in ("slice", "tuple") and all(part[0] in ("constant", "slices") for part in parts):
        values = tuple(part[1] for part in parts)
        if kind == "slice":
            return "slices", slice(*values)
        is_view = slice in map(type, values) and {*map(type, values)} <= {slice, int, type(None)}
        return "slices" if is_view else "constant", values
    return kind, *parts


def has_gate(call: ast.Call) -> bool:
    """Whether `call_gates` takes it. With `*` or `**`, an error's message would name the gate."""
    match call.func:
        case ast.Attribute(owner, "reduce" | "accumulate"):
            is_named = _last_name(owner) in ("add", "multiply")
        case ast.Attribute(_, "cumsum" | "cumprod" | "bincount") | ast.Name("bincount"):
            is_named = True
        case _:
            return False
    is_starred = any(isinstance(x, ast.Starred) for x in call.args)
    return is_named and not is_starred and all(x.arg for x in call.keywords)


def is_elementwise(node: ast.AST) -> bool:
    """Whether its last step may be an elementwise operation on arrays."""
    if isinstance(node, ast.Call):
        return _name_of(node) in ELEMENTWISE
    if not (parts := _operation(node)) or isinstance(parts[0], ast.MatMult):
        return False
    is_text = (isinstance(x, ast.Constant) and isinstance(x.value, str) for x in parts[1])
    return not any(is_text) and not any(isinstance(x, ast.List | ast.Tuple) for x in parts[1])


def is_candidate(node: ast.AST, scalars: Scalars) -> bool:
    """Whether its last step is one that a kernel might take, and that no gate would see."""
    match node:
        case ast.Subscript(slice=index):
            return _may_select(index, scalars)
        # `n - 1` is nearly always a count, and would be a single pass at most.
        case ast.BinOp(ast.Name(), ast.Add() | ast.Sub(), ast.Constant(value=int())):
            return False
    if scalars.holds(node):
        return False
    if isinstance(node, ast.Call) and (_name_of(node) in REDUCTIONS or has_gate(node)):
        return any(map(is_elementwise, [getattr(node.func, "value", node.func), *node.args[:1]]))
    return is_elementwise(node) or (isinstance(node, ast.Call) and _name_of(node) in C_FUNCTIONS)


def _operation(node: ast.AST | None) -> tuple[ast.AST, list[ast.expr]] | None:
    """The operator and its operands, if arrays have that operator."""
    match node:
        case ast.BinOp(left, op, right):
            return op, [left, right]
        case ast.UnaryOp(unary, operand) if type(unary) in OPERATORS:
            return unary, [operand]
        case ast.Compare(left, [comparison], [right]) if type(comparison) in OPERATORS:
            return comparison, [left, right]
    return None


def _name_of(call: ast.Call) -> str | None:
    return _last_name(call.func)


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _parts(index: ast.expr) -> list[ast.expr]:
    return index.elts if isinstance(index, ast.Tuple) else [index]


def _is_slice(node: ast.expr) -> bool:
    return isinstance(node, ast.Slice) or (isinstance(node, ast.Constant) and node.value is ...)


def _has_slice(index: ast.expr) -> bool:
    return any(map(_is_slice, _parts(index)))


def _may_update(node: ast.AugAssign, scalars: Scalars) -> bool:
    """Whether it may be work on a large array, unlike `count += 1` or a running total."""
    if is_elementwise(node.value) and not scalars.holds(node.value):
        return True
    if isinstance(node.target, ast.Subscript):
        return _has_slice(node.target.slice)
    is_count = isinstance(node.op, ast.Add | ast.Sub) and scalars.holds(node.value)
    is_total = isinstance(node.target, ast.Name) and node.target.id in scalars.totals
    is_text = isinstance(node.value, ast.Constant) and not scalars.holds(node.value)
    return not (is_count or is_total or is_text or isinstance(node.value, ast.List | ast.Tuple))


def _may_select(index: ast.expr, scalars: Scalars) -> bool:
    """Whether an index may be a single array among slices."""
    others = [x for x in _parts(index) if not _is_slice(x)]
    if any(map(scalars.holds, others)):
        return False
    match others:
        case [ast.BinOp(op=op)] | [ast.UnaryOp(op=op)]:
            return isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor | ast.Invert)
        case [only]:
            return not isinstance(only, ast.Constant)
    return False
