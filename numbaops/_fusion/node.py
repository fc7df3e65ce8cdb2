"""The one record of `fuse`, tensors and graphs: arrays, and the operations that give them."""

import itertools
import math
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from numbaops._core import dtypes, exact_rules
from numbaops._core.layout import Layout
from numbaops._core.op import Op, Spec
from numbaops._core.programs import Instruction
from numbaops._core.types import AnyArray

if TYPE_CHECKING:
    from numbaops._fusion.sites import Site

_serial_numbers = itertools.count()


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
    """An array, and the `operands` that it comes from.

    A node is in one of three states. It is *computed* if it has its `value`. It is *pending* if a
    kernel can run its `operation` at any time. It is *symbolic* if it waits for a graph's feed.
    """

    value: np.ndarray | None = None
    is_symbolic = False
    # Those of a pending node are all nodes and scalars. Otherwise a constant can be a plain array.
    operands: "Sequence[Node | Scalar | AnyArray]" = ()

    # What a kernel needs.
    layout: Layout
    operation: Operation
    storage: Storage
    # Where the operation was written, for as long as it may still owe a warning.
    site: "Site | None" = None
    # The deferred array or tensor that stands for it, and how many operations have used it.
    holder: weakref.ref | None = None
    uses = 0
    # A bound on the number of operations and arrays that computing it involves.
    weight = 1
    # Whether one of those operations takes longer than storing and loading a result.
    is_costly = False
    # Whether `special_values` has yet to see its operands' values.
    needs_check = False
    # Whether NumPy would make it from a copy of an `np.memmap`, as it does for a cast.
    copies_map = False
    # A bound on the magnitudes of its elements, once one has been needed.
    magnitude: float | None = None

    # What tensors and graphs need. Their arrays may be on a GPU, or have lengths not yet known.
    spec: Spec
    # The op of which it is result `number`, for as long as a graph or a backward pass needs that.
    op: Op | None = None
    params: dict[str, Any]
    number = 0
    # The results of one call share a serial number, which is higher than those of their operands.
    serial = -1
    # The nodes to which it passes gradients, each with its position among the operands. The operand
    # in that position is a copy, if the user can write to the node's array.
    sources: "Sequence[tuple[int, Node]]" = ()
    requires_grad = False
    # A parameter's `grad`, and whether a backward pass has taken a result's op and sources away.
    gradient: AnyArray = None
    is_freed = False
    # Whether it is a result that may be a view of an array which wasn't copied.
    is_borrowed = False

    @property
    def is_held(self) -> bool:
        """Whether the user's code can still refer to it."""
        return self.holder is not None and self.holder() is not None

    @property
    def is_map(self) -> bool:
        """Whether its array is an `np.memmap`."""
        return self.copies_map if self.value is None else type(self.value) is np.memmap

    def settle(self, value: np.ndarray) -> None:
        """Take the value, and let go of the operands unless a backward pass needs them."""
        self.value, self.weight, self.is_costly = value, 1, False
        if self.op is None:
            self.operands = ()

    def __getstate__(self) -> dict[str, object]:
        if self.op:
            raise TypeError(
                f"the record of {self.op.name} can't be pickled or deep-copied: "
                "detach() a tensor first, and build a graph where it will run"
            )
        return {name: value for name, value in vars(self).items() if name in _PICKLED}


_PICKLED = "value", "is_symbolic", "spec", "params", "requires_grad", "gradient", "is_freed"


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


def record(
    results: Sequence[Node],
    op: Op,
    operands: Sequence[Node | AnyArray],
    params: dict[str, Any],
    sources: Sequence[tuple[int, Node]],
) -> None:
    """Note in the nodes of an op's results how they came about. Only floats get gradients."""
    serial = next(_serial_numbers)
    for number, node in enumerate(results):
        if sources and number < op.differentiable and dtypes.is_inexact(node.spec.dtype):
            node.sources, node.requires_grad = sources, True
        if node.requires_grad or node.is_symbolic:
            node.op, node.params, node.number, node.serial = op, params, number, serial
            # A pending node has the same operands already, in the form that its kernel takes.
            node.operands = node.operands or operands


def sources_of(op: Op, operands: Sequence[Node | AnyArray]) -> list[tuple[int, Node]]:
    """The operands that require a gradient and in which `op` has one, with their positions."""
    sources = []
    for position, rule in enumerate(op.gradients[: len(operands)]):
        if rule and type(node := operands[position]) is Node and node.requires_grad:
            sources.append((position, node))
    return sources


def symbolic(spec: Spec) -> Node:
    """The node of an array that only a run of its graph will give."""
    node = Node()
    node.spec, node.is_symbolic = spec, True
    return node
