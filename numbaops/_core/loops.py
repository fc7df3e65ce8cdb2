"""A loop for maths that is written once: NumPy's scalars run it, and traced values emit it."""

from collections.abc import Callable

from llvmlite import ir

from numbaops._core.fold import State
from numbaops._core.trace import Traced
from numbaops._core.types import Value


def repeat(goes_on: Callable[..., Value], step: Callable[..., State], *state: Value) -> State:
    """Replace `state` by `step(*state)` for as long as `goes_on(*state)`, and give the last.

    With SIMD, all lanes step while any goes on, so a step must leave the finished ones as they are.
    Each field keeps its dtype. Constants get the lanes of the first traced field.
    """
    emitter = next((field.emitter for field in state if isinstance(field, Traced)), None)
    if emitter is None:
        while goes_on(*state):
            state = step(*state)
        return state

    builder, initial = emitter.builder, [emitter.lift(field) for field in state]
    before = builder.block
    head, body, after = (builder.append_basic_block(name) for name in ("head", "body", "after"))
    builder.branch(head)
    builder.position_at_end(head)
    current = [Traced(x.emitter, x.dtype, *[builder.phi(p.type) for p in x.parts]) for x in initial]
    test = goes_on(*current)
    lanes = builder.bitcast(test.parts[0], ir.IntType(test.emitter.lanes))
    builder.cbranch(builder.icmp_unsigned("!=", lanes, lanes.type(0)), body, after)

    builder.position_at_end(body)
    for field, first, following in zip(current, initial, step(*current), strict=True):
        value = field.emitter.lift(following, field.dtype)
        for phi, entering, returning in zip(field.parts, first.parts, value.parts, strict=True):
            phi.add_incoming(entering, before)
            phi.add_incoming(returning, builder.block)
    builder.branch(head)
    builder.position_at_end(after)
    return tuple(current)
