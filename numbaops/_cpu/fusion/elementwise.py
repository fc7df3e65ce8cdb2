"""Storing a program's results."""

import functools
from collections.abc import Callable

from numbaops._core import layout
from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.programs import Program
from numbaops._cpu.compile.intrinsics import CACHE_LINE
from numbaops._cpu.elementwise import evaluate
from numbaops._cpu.fusion import emit
from numbaops._cpu.threads import pool

# A call of one of NumPy's loops costs about as much as a few dozen of its elements. More bytes than
# this per call would only take longer to compile.
_BYTES_PER_CALL, _FEWEST_LANES = 512, 16
# How many times as long as an addition one of those loops takes, roughly.
_LOOP_COST = 8


def plan(program: Program, inputs: tuple[Layout, ...], output: Layout) -> Callable[..., int]:
    """The kernel, as a function of the arrays, an environment and the output."""
    loops = len(emit.borrowed(program))
    # The checks keep every intermediate value alive, so more than a line of each would spill. But
    # the long chain of an inlined `exp` needs a second line to keep the processor busy.
    lines = 2 if any(instruction.is_inlined for instruction, _ in program.body) else 1
    size = _BYTES_PER_CALL if loops else lines * CACHE_LINE
    lanes = size // min(max(program.widest, 4 * bool(loops)), 8)
    # The rest of a row that doesn't fill the lanes takes masked loads and stores, which are slow.
    strides = [layout.broadcast_strides(x, len(output.shape)) for x in (*inputs, output)]
    nest = layout.loops(
        output.shape, strides, (), layout.memory_order(output.shape, output.strides)
    )
    while loops and len(nest) > 1 and lanes > max(nest[0].length, _FEWEST_LANES):
        lanes //= 2
    cost = 1 + len(program.body) // 4 + _LOOP_COST * loops
    formula = Formula(emit.run, program.result, (program,))
    words = evaluate.job(formula, (*inputs, emit.ENVIRONMENT), output, False, lanes, cost)
    return functools.partial(pool.launcher(), words)
