"""The intermediate form of a fused expression: a straight line of elementwise instructions.

A program holds no shapes and no scalar values, so it is the recipe of a kernel that serves them
all. Its values are numbered: first the arrays, then the scalars, then each instruction's result.
"""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy._core import umath

from numbaops._core import formulas
from numbaops._core.layout import Layout
from numbaops._core.types import Value

PARTS = "real", "imag"
# What computes the instructions that aren't ufuncs, but for "astype".
WITHOUT_UFUNC: dict[str, Callable[..., Value]] = {
    "where": np.where,
    "paired": formulas.paired,
    **{name: operator.attrgetter(name) for name in PARTS},
}


class Instruction(NamedTuple):
    """One operation, on values that are first converted to `inputs`."""

    # That of a ufunc, "astype", or a key of `WITHOUT_UFUNC`.
    name: str
    inputs: tuple[np.dtype, ...]
    outputs: tuple[np.dtype, ...]
    # Which of the outputs is its result.
    output: int = 0
    # Whether `exponential` computes it. That depends on NumPy's build, so it is part of the recipe.
    is_inlined: bool = False

    @property
    def result(self) -> np.dtype:
        """The dtype of its result."""
        return self.outputs[self.output]


class Program(NamedTuple):
    """Its result is that of the last instruction."""

    arrays: int
    scalars: tuple[np.dtype, ...]
    # Each instruction, with the numbers of its operands.
    body: tuple[tuple[Instruction, tuple[int, ...]], ...]

    @property
    def result(self) -> np.dtype:
        """The dtype of its result."""
        return self.body[-1][0].result

    @property
    def widest(self) -> int:
        """The size of the largest of its values."""
        return max(x.itemsize for step, _ in self.body for x in step.inputs + step.outputs)

    @property
    def inputs(self) -> int:
        """How many values come before the first instruction's."""
        return self.arrays + len(self.scalars)


class Producer(NamedTuple):
    """A program on arrays of these layouts, and the layout that NumPy would give its result."""

    program: Program
    inputs: tuple[Layout, ...]
    result: Layout


def ufunc_of(instruction: Instruction) -> np.ufunc:
    """The ufunc that an instruction names."""
    return getattr(umath, instruction.name)


def converted(instruction: Instruction, operands: Sequence[Value]) -> list[Value]:
    """The operands, as NumPy's or traced values of the instruction's input dtypes."""
    pairs = zip(operands, instruction.inputs, strict=True)
    return [x if x.dtype == dtype else x.astype(dtype) for x, dtype in pairs]


def numpy_function(instruction: Instruction) -> Callable[..., Value]:
    """What computes an instruction on `converted` operands. It gives a tuple if a ufunc does."""
    if instruction.name == "astype":
        # This adds no frame, so a warning names the line of its caller.
        return operator.methodcaller("astype", instruction.result)
    return WITHOUT_UFUNC.get(instruction.name) or ufunc_of(instruction)


def describe(producer: Producer) -> str:
    """A program as text, with `a0, a1 ...` for its arrays and `s0, s1 ...` for its scalars."""
    program, _, (shape, _, dtype) = producer
    texts = [f"a{k}" for k in range(program.arrays)]
    texts += [f"s{k}" for k in range(len(program.scalars))]
    uses = [number for _, operands in program.body for number in operands]
    shared: list[str] = []
    for instruction, operands in program.body:
        shown = [texts[k] for k in operands]
        shown += [instruction.result.name] * (instruction.name == "astype")
        text = f"{instruction.name}({', '.join(shown)})"
        text += f"[{instruction.output}]" * (len(instruction.outputs) > 1)
        if uses.count(len(texts)) > 1:
            shared.append(f"t{len(shared)} = {text}")
            text = f"t{len(shared) - 1}"
        texts.append(text)
    return "; ".join([*shared, f"{texts[-1]} on {dtype}{[*shape]}"])
