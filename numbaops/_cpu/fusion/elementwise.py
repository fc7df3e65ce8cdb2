"""Storing a program's results."""

import functools
from collections.abc import Callable

from numbaops._core.formulas import Formula
from numbaops._core.layout import Layout
from numbaops._core.programs import Program
from numbaops._cpu.compile.intrinsics import CACHE_LINE
from numbaops._cpu.elementwise import evaluate
from numbaops._cpu.fusion import emit
from numbaops._cpu.threads import pool

# A call of one of NumPy's loops costs about as much as a few dozen of its elements.
_LANES_PER_CALL = 64
# How many times as long as an addition one of those loops takes, roughly.
_LOOP_COST = 8


def plan(program: Program, inputs: tuple[Layout, ...], output: Layout) -> Callable[..., int]:
    """The kernel, as a function of the arrays, an environment and the output."""
    loops = len(emit.borrowed(program))
    widest = max(x.itemsize for step, _ in program.body for x in step.inputs + step.outputs)
    # The checks keep every intermediate value alive, so more lanes would spill.
    lanes = _LANES_PER_CALL if loops else CACHE_LINE // min(widest, 8)
    cost = 1 + len(program.body) // 4 + _LOOP_COST * loops
    formula = Formula(emit.run, program.result, (program,))
    words = evaluate.job(formula, (*inputs, emit.ENVIRONMENT), output, False, lanes, cost)
    return functools.partial(pool.launcher(), words)
