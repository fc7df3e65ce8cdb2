"""Views of results that are still pending: the same operations, on views of their operands."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from numbaops._core import layout
from numbaops._core.layout import Layout
from numbaops._fusion import operations
from numbaops._fusion.node import Node, Storage, leaf, pending

# Gives a view of an array, or an element.
Viewer = Callable[[np.ndarray], np.ndarray]

# Each view of a longer expression would repeat more work than storing the result takes.
_MOST_WEIGHT = 8


def of_pending(base: Node, viewer: Viewer, part: str | None, fewest: int) -> Node | None:
    """The node of `viewer(base)`, or None if it has under `fewest` elements or would be slow.

    `part` is "real" or "imag" if the view is that part of a complex result.
    """
    shape, strides, dtype = base.layout
    element = np.zeros(1, dtype)
    shown = viewer(np.broadcast_to(element, shape))
    if not (isinstance(shown, np.ndarray) and shown.ndim and shown.size >= fewest):
        return None
    if part:
        node = operations.instruction(part, (base,))
    elif base.is_costly or base.weight > _MOST_WEIGHT:
        return None
    else:
        order = range(shown.ndim)[::-1]

        def viewed(node: Node) -> Node:
            if node.value is not None:
                result = leaf(viewer(np.broadcast_to(node.value, shape)))
                result.storage = node.storage
                return result
            own = node.layout.dtype
            dense = Layout(shown.shape, layout.dense_strides(shown.shape, own.itemsize, order), own)
            operands = tuple(viewed(x) if type(x) is Node else x for x in node.operands)
            result = pending(operations.placed(node.operation.instruction, dense), operands)
            result.storage = Storage()
            return result

        node = viewed(base)
    if node is not None:
        node.storage = base.storage
        # A viewer that gives an array reads no memory.
        operations.in_layout(node, layout.of(viewer(as_strided(element, shape, strides))))
    return node
