"""The nodes of an expression: arrays, scalars, and operations that have yet to run."""

import math
import weakref
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from numbaops._core import exact_rules
from numbaops._core.layout import Layout
from numbaops._core.programs import Instruction

if TYPE_CHECKING:
    from numbaops._fusion.sites import Site


class Operation:
    """An instruction with the layout of its result. Like calls share one, so it is its own key."""

    __slots__ = ("instruction", "is_costly", "layout", "may_warn", "size")

    def __init__(self, instruction: Instruction, layout: Layout) -> None:
        self.instruction, self.layout, self.size = instruction, layout, math.prod(layout.shape)
        # A ufunc with two outputs warns once, at the first.
        self.may_warn = exact_rules.may_warn(instruction) and not instruction.output
        self.is_costly = exact_rules.rule_for(instruction) is None


class Scalar(NamedTuple):
    """A scalar operand. A statement notes which of its values it is, to replace it later."""

    value: np.generic
    source: int = -1


class Storage:
    """The memory that an array shares with its views."""

    # Whether code that we don't see may hold a reference to it, and so write to it at any time.
    is_exposed = False
    # The deferred array for which it was allocated, unless it is the caller's.
    owner: weakref.ref | None = None

    @property
    def is_abandoned(self) -> bool:
        """Whether the user's code has let go of its owner, so that NumPy might have freed it."""
        return self.owner is not None and self.owner() is None


class Node:
    """An array. It has its `value`, or else the `operation` on `operands` that will give it."""

    value: np.ndarray | None = None
    layout: Layout
    operation: Operation
    operands: "tuple[Node | Scalar, ...]" = ()
    storage: Storage
    # Where the operation was written, for as long as it may still owe a warning.
    site: "Site | None" = None
    # The deferred array that stands for it, and how many operations have used it.
    holder: weakref.ref | None = None
    uses = 0
    # A bound on the number of operations and arrays that computing it involves.
    weight = 1
    # Whether one of those operations takes longer than storing and loading a result.
    is_costly = False

    @property
    def is_held(self) -> bool:
        """Whether the user's code can still refer to it."""
        return self.holder is not None and self.holder() is not None

    def settle(self, value: np.ndarray) -> None:
        """Take the value, and let go of the operands."""
        self.value, self.operands, self.weight, self.is_costly = value, (), 1, False


def leaf(array: np.ndarray) -> Node:
    """The node of an existing array."""
    node = Node()
    node.value, node.layout = array, Layout(array.shape, array.strides, array.dtype)
    return node


def pending(operation: Operation, operands: "tuple[Node | Scalar, ...]") -> Node:
    """The node of an operation."""
    node = Node()
    node.operation, node.operands, node.layout = operation, operands, operation.layout
    weight, is_costly = 1, operation.is_costly
    for operand in operands:
        if type(operand) is Node:
            operand.uses += 1
            weight += operand.weight
            is_costly |= operand.is_costly
    node.weight, node.is_costly = weight, is_costly
    return node
