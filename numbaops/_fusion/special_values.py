"""The values for which a kernel can't give what NumPy's `power` or `clip` does.

A negative exponent of an integer raises an error. And the loops for floats take shortcuts, with
other bits, where the exponent or both bounds stand still. For an array that is broadcast along the
innermost axis, that depends on how NumPy buffers it. But the shortcuts need one of a few values.
"""

from typing import Any

import numpy as np

from numbaops._core import layout
from numbaops._fusion.node import Node, Scalar

# Those values. For `clip`, the difference is in the sign of a zero.
_WITH_SHORTCUTS = {"power": (-1, 0, 0.5, 1, 2), "clip": (0,)}


def is_safe(node: Node, has_values: bool = False) -> bool | None:
    """Whether a kernel gives NumPy's result for a new node of `power` or `clip`.

    None if that depends on the arrays after the first. With `has_values`, those are read.
    """
    step, others = node.operation.instruction, node.operands[1:]
    arrays = [x for x in others if isinstance(x, Node)]
    known: list[Any] = [x.value for x in others if has_values or isinstance(x, Scalar)]
    if step.result.kind in "biu":
        if step.name == "clip" or any(x.layout.dtype.kind != "i" for x in arrays):
            return True
        return bool(known[0].min() >= 0) if known else None
    if not arrays or not (has_values or all(_stands_still(x, node) for x in arrays)):
        return True
    with np.errstate(all="ignore"):
        converted = [x.astype(step.result, copy=False) for x in known]
    if any((x == special).any() for x in converted for special in _WITH_SHORTCUTS[step.name]):
        return False
    return has_values or None


def _stands_still(operand: Node, node: Node) -> bool:
    """Whether it is broadcast along the innermost axis of the result."""
    shape, strides, _ = node.layout
    own = layout.broadcast_strides(operand.layout, len(shape))
    axes = [axis for axis in layout.memory_order(shape, strides) if shape[axis] > 1]
    return not axes or not own[axes[0]]
