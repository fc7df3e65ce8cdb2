"""A program as traced code alone, for a GPU, which has no loops of NumPy's to call."""

import numpy as np

from numbaops._core import dtypes, exact_rules, programs, trace
from numbaops._core.programs import Instruction, Program
from numbaops._core.types import Value

# Their last bits are those of the GPU's own maths library.
_APPROXIMATE = {ufunc.__name__ for ufunc in trace.FLOAT_MATH}
_APPROXIMATE |= {"log1p", "expm1", "tanh", "logaddexp", "minimum", "maximum"}
# What traced code has for half floats and complex numbers too.
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "square", "negative", "isnan"}


def rule_for(instruction: Instruction) -> exact_rules.Rule | None:
    """What computes an instruction on traced operands of its input dtypes, if anything does."""
    name, dtype = instruction.name, instruction.inputs[0]
    if rule := exact_rules.rule_for(instruction._replace(is_inlined=False)):
        return rule
    if name == "clip" and dtype.kind == "f":
        return lambda x, low, high: np.minimum(np.maximum(x, low), high)
    if dtypes.is_half(dtype):
        # Traced code computes these in float32 and rounds the result, as NumPy does.
        is_known = name in _APPROXIMATE or name in _ARITHMETIC or name in exact_rules.COMPARISONS
    else:
        is_known = name in (_APPROXIMATE if dtype.kind == "f" else _ARITHMETIC)
    return programs.ufunc_of(instruction) if is_known and dtype.kind in "fc" else None


def run(*operands: Value) -> Value:
    """A program's result. The operands are its arrays' and scalars' values, and the program."""
    *values, program = operands
    assert isinstance(program, Program)
    for instruction, numbers in program.body:
        rule = rule_for(instruction)
        assert rule is not None
        values.append(rule(*programs.converted(instruction, [values[k] for k in numbers])))
    return values[-1]
