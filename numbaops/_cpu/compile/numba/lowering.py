"""Numba's typed statements to LLVM instructions, with its variables in registers.

Numba gives most variables a place on the stack, where it can count their references, and LLVM then
takes them out again. That is over half of the code that both would handle.
"""

from typing import Any

from numba import types
from numba.core import analysis, cgutils, ir, lowering


class Lower(lowering.Lower):
    """For a function in single-assignment form. Only the values of phi nodes go by the stack."""

    def init(self) -> None:
        self._values: dict[str, Any] = {}

    def emit_environment_object(self) -> None:
        pass

    def loadvar(self, name: str) -> Any:
        return self._values[name]

    def lower_function_body(self) -> Any:
        builder, entry = self.builder, self.builder.block
        # Each definition comes before its uses, other than those of phi nodes.
        order = analysis.compute_cfg_from_blocks(self.func_ir.blocks).topo_order()
        self.blkmap.update({label: self.function.append_basic_block() for label in sorted(order)})
        phis = {label: list(filter(_is_phi, self.blocks[label].body)) for label in order}
        # LLVM splits a tuple that passes through the stack, and would keep a phi node's whole.
        places = {
            name: builder.alloca(self.context.get_value_type(self.typeof(name)))
            for name in (phi.target.name for label in order for phi in phis[label])
        }
        for label in order:
            *statements, last = self.blocks[label].body
            builder.position_at_end(self.blkmap[label])
            for statement in statements:
                self.loc = statement.loc
                if not isinstance(statement, ir.Assign):
                    self.lower_inst(statement)
                elif (name := statement.target.name) in places:
                    self._values[name] = builder.load(places[name])
                else:
                    self._values[name] = self.lower_assign(self.typeof(name), statement)
            for target in last.get_targets():
                for phi in phis[target]:
                    builder.store(_incoming(self, phi, label), places[phi.target.name])
            self.lower_inst(last)
        return entry

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op in ("pair_first", "pair_second"):
            pair = self.loadvar(expr.value.name)
            return self.builder.extract_value(pair, int(expr.op == "pair_second"))
        if expr.op == "getiter" and resty == types.range_iter64_type:
            emit: Any = _enter_range
        elif expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            emit = _next_in_range
        else:
            return super().lower_expr(resty, expr)
        return cgutils.make_anonymous_struct(
            self.builder, emit(self.builder, self.loadvar(expr.value.name))
        )


def _is_phi(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "phi"


def _incoming(lower: Lower, phi: Any, label: int) -> Any:
    """The value that `phi` takes when it is reached from the block `label`."""
    kind = lower.typeof(phi.target.name)
    source = phi.value.incoming_values[phi.value.incoming_blocks.index(label)]
    if source is ir.UNDEFINED:
        return lower.context.get_constant_null(kind)
    return lower._cast_var(source, kind)


def _enter_range(builder: Any, bounds: Any) -> list[Any]:
    """The fields of Numba's iterator. Loops that count their steps down optimise best."""
    start, stop, step = cgutils.unpack_tuple(builder, bounds, 3)
    zero, one = step.type(0), step.type(1)
    sign = builder.select(builder.icmp_signed("<", step, zero), step.type(-1), one)
    span, stride = builder.mul(builder.sub(stop, start), sign), builder.mul(step, sign)
    runs = builder.and_(*[builder.icmp_signed(">", x, zero) for x in (span, stride)])
    divisor = builder.select(builder.icmp_signed(">", stride, zero), stride, one)
    count = builder.select(
        runs, builder.add(builder.udiv(builder.sub(span, one), divisor), one), zero
    )
    place, left = (cgutils.alloca_once_value(builder, x) for x in (start, count))
    return [place, stop, step, left]


def _next_in_range(builder: Any, iterator: Any) -> list[Any]:
    """The next number, and whether there is one."""
    place, _, step, left = cgutils.unpack_tuple(builder, iterator, 4)
    number, count = builder.load(place), builder.load(left)
    builder.store(builder.add(number, step), place)
    builder.store(builder.sub(count, count.type(1), flags=["nsw"]), left)
    return [number, builder.icmp_signed(">", count, count.type(0))]
