"""Proving that a pending node can't warn, from the largest magnitudes of its operands.

Sums and products of real floats warn only if they overflow or meet an infinity. Reading an array to
rule that out is several times quicker than storing a result, and one bound serves a whole chain.
"""

import math
import operator
from collections.abc import Callable

import numpy as np

from numbaops._calls.common.backends import cpu
from numbaops._core import dtypes
from numbaops._core.reducers.extremes import MaxMagnitude
from numbaops._fusion.node import Node, Scalar

# By instruction, a bound on its results from those on its operands.
_BOUNDS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("add", "subtract", "maximum", "minimum"), operator.add),
    **dict.fromkeys(("negative", "absolute", "astype"), operator.pos),
    "multiply": operator.mul,
    "square": lambda x: x * x,
    "where": lambda condition, x, y: x + y,
}


def cannot_warn(node: Node) -> bool:
    """Whether a pending node is sure to meet and make no infinity. No operand may ever change."""
    return math.isfinite(_bound(node))


def _bound(node: Node | Scalar) -> float:
    """A bound on the magnitudes of the elements that aren't NaN, or else inf or NaN."""
    if isinstance(node, Scalar):
        return abs(node.value.item())
    if node.magnitude is None:
        node.magnitude = _derived(node) if node.value is None else _measured(node.value)
    return node.magnitude


def _derived(node: Node) -> float:
    dtype, rule = node.layout.dtype, _BOUNDS.get(node.operation.instruction.name)
    if dtype.kind != "f" or rule is None:
        return math.inf
    bound = rule(*map(_bound, node.operands))
    # Half of the range is left for the roundings on the way.
    return bound if bound < float(np.finfo(dtype).max) / 2 else math.inf


def _measured(array: np.ndarray) -> float:
    dtype = dtypes.native(array.dtype)
    largest = MaxMagnitude(dtype, dtypes.FLOAT64, dtypes.is_inexact(dtype), False)
    return float(cpu.results(largest, [array], (), tuple(range(array.ndim)))[0])
