"""NumPy's elision of temporaries: in `a * 2 + b`, the sum may be written into the product."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion.node import Node, Operation, Scalar
from numbaops._fusion.operations import OPERATORS, Function, placed

# NumPy reuses a temporary from this size on.
_REUSED_BYTES = 256 << 10
FEWEST_ELEMENTS = _REUSED_BYTES // np.dtype(complex).itemsize


def with_reuse(function: Function, node: Node, are_temporary: Sequence[bool]) -> Node:
    """The `node` of a binary operator, as it is if NumPy writes into an unnamed operand.

    The result then has that operand's layout, and a complex product may swap its factors.
    """
    if function not in OPERATORS or function is operator.pow:
        return node
    for side, is_temporary in enumerate(are_temporary):
        own, other = node.operands[side], node.operands[1 - side]
        if not is_temporary or type(own) is not Node or own.layout.dtype != node.layout.dtype:
            continue
        shape, _, dtype = own.layout
        fits = isinstance(other, Scalar) or other.layout.shape == shape
        kind = other.value.dtype if isinstance(other, Scalar) else other.layout.dtype
        is_large = node.operation.size * dtype.itemsize >= _REUSED_BYTES
        if fits and is_large and _reuses(function, side, dtype, kind):
            node.operation = placed(node.operation.instruction, own.layout)
            node.layout = own.layout
            if side:
                node.operation = _swapped(node.operation)
                node.operands = node.operands[::-1]
            break
    return node


def may_matter(value: Argument, is_unnamed: bool) -> bool:
    """A quick test of one operand, which needs no node. Where orders conflict, C order wins."""
    is_temporary = is_unnamed and type(value) is np.ndarray and value.base is None
    return is_temporary and (value.dtype.kind == "c" or not value.flags.c_contiguous)


def reuse_matters(node: Node) -> bool:
    """Whether `with_reuse` could change anything."""
    _, strides, dtype = node.layout
    for operand in node.operands:
        owns_memory = type(operand) is Node and (
            operand.value is None or operand.value.base is None
        )
        if owns_memory and (dtype.kind == "c" or operand.layout.strides != strides):  # type: ignore[union-attr]
            return len(node.operands) == 2
    return False


def _swapped(operation: Operation) -> Operation:
    step = operation.instruction
    return placed(step._replace(inputs=step.inputs[::-1]), operation.layout)


@functools.cache
def _reuses(function: Function, side: int, own: np.dtype, other: np.dtype) -> bool:
    """Whether NumPy reuses a temporary on this `side`, which depends on the platform too."""
    shape = 2, _REUSED_BYTES // own.itemsize
    names = {"np": np, "shape": shape, "own": own, "other": np.ones(shape, other)}
    sides = ["np.ones(shape, own, 'F')", "other"]
    # Only an operator in bytecode is known to get an operand that has no other reference.
    source = f" {OPERATORS[function][1]} ".join(sides[::-1] if side else sides)
    try:
        return bool(eval(source, names).flags.f_contiguous)
    except TypeError:
        return False
