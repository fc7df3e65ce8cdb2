"""A draft's control flow: branches that meet, and loops. Variables stay in registers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from llvmlite import ir

from numbaops._cpu.compile.draft.arithmetic import Scalar, Value, cast, common_type, type_of
from numbaops._cpu.compile.typesystem import Type, llvm_type

Variables = dict[str, Value]


class Edge(NamedTuple):
    """A block that still lacks its closing jump, and the variables at its end."""

    block: ir.Block
    variables: Variables


def join(builder: ir.IRBuilder, edges: Sequence[Edge]) -> Variables | None:
    """Continue in a block to which all `edges` lead. Gives its variables, or None without edges.

    A variable survives if every edge defines it, with types that have a common one.
    """
    if not edges:
        return None
    first, *others = edges
    builder.position_at_end(first.block)
    if not others:
        return dict(first.variables)
    agreed = {
        name: value
        for name, value in first.variables.items()
        if all(edge.variables.get(name) is value for edge in others)
    }
    block = builder.append_basic_block()
    phis = _phis(builder, block, _common_types(first.variables.keys() - agreed.keys(), edges))
    _jump(builder, edges, block, phis)
    builder.position_at_end(block)
    return agreed | phis


def loop(
    builder: ir.IRBuilder,
    variables: Variables,
    assigned: Iterable[str],
    emit_pass: Callable[[Variables], list[Edge]],
) -> None:
    """Emit a loop that may change the variables named in `assigned`.

    `emit_pass` emits one pass from the variables at its top, and gives the edges that lead back
    there. If a pass widens a variable's type, it is thrown away and emitted again for that type.
    """
    entry, blocks = Edge(builder.block, variables), builder.function.blocks
    before, changing = len(blocks), variables.keys() & assigned
    fixed = {name: value for name, value in variables.items() if name not in changing}
    kinds = _common_types(changing, [entry])
    while True:
        top = builder.append_basic_block()
        phis = _phis(builder, top, kinds)
        back = emit_pass(fixed | phis)
        widened = _common_types(phis, [Edge(top, phis), *back])
        if widened == kinds:
            return _jump(builder, [entry, *back], top, phis)
        kinds = widened
        del blocks[before:]


def _common_types(names: Iterable[str], edges: Sequence[Edge]) -> dict[str, Type]:
    kinds = {}
    for name in sorted(names):
        kind: Type | None = type_of(edges[0].variables[name])
        for edge in edges[1:]:
            value = edge.variables.get(name)
            kind = None if kind is None or value is None else common_type(kind, type_of(value))
        if kind is not None:
            kinds[name] = kind
    return kinds


def _phis(builder: ir.IRBuilder, block: ir.Block, kinds: Mapping[str, Type]) -> Variables:
    def phi(kind: Type) -> Value:
        if isinstance(kind, tuple):
            return tuple(map(phi, kind))
        return Scalar(kind, builder.phi(llvm_type(kind)))

    builder.position_at_end(block)
    return {name: phi(kind) for name, kind in kinds.items()}


def _jump(builder: ir.IRBuilder, edges: Sequence[Edge], block: ir.Block, phis: Variables) -> None:
    for edge in edges:
        builder.position_at_end(edge.block)
        for name, phi in phis.items():
            value = cast(builder, edge.variables[name], type_of(phi))
            for node, incoming in zip(_scalars(phi), _scalars(value), strict=True):
                node.register.add_incoming(incoming.register, edge.block)
        builder.branch(block)


def _scalars(value: Value) -> list[Scalar]:
    return [x for item in value for x in _scalars(item)] if isinstance(value, tuple) else [value]
