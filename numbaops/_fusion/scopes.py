"""Running the ops of tensors and graphs on nodes, whose arrays nothing else can write to.

Large arithmetic on the host becomes pending nodes, which a `Recording` computes as it does those of
`fuse`. A node that may warn can wait only within a *scope*, whose end computes it at the latest.
"""

import contextlib
import functools
import operator
import types
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._core import dtypes
from numbaops._core.dispatch import Handler, apply, register, spec_of
from numbaops._core.layout import Layout
from numbaops._core.op import Op, Spec
from numbaops._core.types import AnyArray
from numbaops._fusion import magnitudes, operations, reductions, sites
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.handles import is_wrappable
from numbaops._fusion.node import Node, Storage, record, sources_of, symbolic
from numbaops._fusion.recording import Recording
from numbaops._fusion.reductions import Consumer
from numbaops._gradients import backward
from numbaops._ops.reductions.sums import SUM

# Each is a node, any kind of array, or None for an optional array that was left out.
Operands = Sequence[Node | AnyArray]

# Where the kernels that run are noted, while `explain` makes a call.
log: ContextVar[list[str] | None] = ContextVar("numbaops.fusion.log", default=None)
_active: ContextVar[Recording | None] = ContextVar("numbaops.fusion.scope", default=None)
# With fewer elements the arrays stay in the cache, and recording takes longer than fusing saves.
smallest_size = 1 << 19
# With more operations and arrays than this, an expression takes longer than a store and a load.
_MOST_REPEATED = 4


@contextlib.contextmanager
def fusing(has_handlers: bool = False) -> Iterator[None]:
    """A scope. What is still held or owes a warning at its end is computed then."""
    if _scope():
        yield
        return
    token = _active.set(recording := _recording(has_handlers))
    try:
        yield
    finally:
        _active.reset(token)
        with recording.lock:
            recording.close()


def evaluate(op: Op, operands: Operands, params: dict[str, Any]) -> AnyArray:
    """What `op` gives: arrays, a pending node, or symbolic nodes if an operand is one."""
    values = []
    for operand in operands:
        value = operand.value if type(operand) is Node else operand
        if operand is not None and (type(value) is not ndarray or value.size >= smallest_size):
            return _evaluate_in_full(op, operands, params)
        values.append(value)
    return op.cpu(*values, **params)


def adopted(array: AnyArray) -> AnyArray:
    """An array that won't change as an operand: a node if it is large, and never a NumPy scalar."""
    if type(array) is ndarray:
        return node_of(array) if array.size >= smallest_size else array
    return np.asarray(array) if isinstance(array, np.generic) else array


def share(operand: Node | AnyArray) -> None:
    """Prepare an operand for several ops: store it now, unless it is cheap to compute again."""
    if _is_pending(operand) and (operand.is_costly or operand.weight > _MOST_REPEATED):
        computed(operand)


def may_wait(node: Node) -> bool:
    """Whether no warning is lost if a new pending node is computed later, or never."""
    if node.site and not _scope() and magnitudes.cannot_warn(node):
        node.site = None
    return not node.site or bool(_scope())


def node_of(result: AnyArray) -> Node:
    """The node of a result of `evaluate`, or of any other array."""
    if type(result) is Node:
        return result
    node = Node()
    node.value = value = np.asarray(result) if isinstance(result, np.generic) else result
    node.spec = spec_of(value)
    return node


def computed(operand: Node | AnyArray) -> AnyArray:
    """The array of a node that isn't symbolic. Anything else as it is."""
    if type(operand) is not Node or operand.is_symbolic:
        return operand
    if operand.value is None:
        with (recording := _recording()).lock:
            recording.compute(operand, "its value is needed")
    return operand.value


def traced(function: Callable[..., AnyArray], operands: Operands) -> Node | AnyArray:
    """Call NumPy code, such as a gradient's formula, on deferred arrays."""
    recording, arrays = _recording(), []
    for operand in operands:
        if _is_fusable(operand) and type(operand := _for_kernel(operand)) is Node:
            # A tensor that stands for the node stays its holder.
            node, holder = operand, operand.holder
            operand, node.holder = Deferred(node, recording), holder
        arrays.append(operand)
    result = function(*arrays)
    return _result(result._node) if type(result) is Deferred else result


def _recording(has_handlers: bool = False) -> Recording:
    """That of the scope, or else a new one."""
    if not (recording := _scope()):
        recording = Recording(log.get())
        recording.has_handlers = has_handlers
    return recording


def _scope() -> Recording | None:
    # A task that was started within a scope inherits it, and may outlive it.
    return recording if (recording := _active.get()) and recording.is_open else None


def _evaluate_in_full(op: Op, operands: Operands, params: dict[str, Any]) -> AnyArray:
    if any(type(x) is Node and x.is_symbolic for x in operands):
        specs = op.infer(*[x if x is None else spec_of(x) for x in operands], **params)
        results = tuple(map(symbolic, [specs] if isinstance(specs, Spec) else specs))
        record(results, op, operands, params, sources_of(op, operands))
        return results[0] if isinstance(specs, Spec) else results
    operands = [_blank(x) if k in op.shape_only else x for k, x in enumerate(operands)]
    if op is backward.SUM_TO and _is_pending(operands[0]):
        return _sum_to(*operands)
    if all(x is None or _is_fusable(x) for x in operands):
        with (recording := _recording()).lock:
            result = _defer(op, operands, params, recording) if op.is_elementwise else None
            if result is not None:
                return result
            if _is_pending(first := operands[0]) and reductions.is_consumer(op):
                consumer = Consumer(op, [*map(computed, operands[1:])], params)
                return recording.consume(first, consumer, lambda: False)
    return apply(op, tuple(map(computed, operands)), params)


def _blank(operand: Node | AnyArray) -> AnyArray:
    """An array like a pending node's. Its memory is never touched, and so costs nothing."""
    if not _is_pending(operand):
        return operand
    shape, strides, dtype = operand.layout
    return ndarray(shape, dtype, None, 0, strides)


def _is_pending(operand: Node | AnyArray) -> bool:
    return type(operand) is Node and operand.value is None and not operand.is_symbolic


def _is_fusable(operand: Node | AnyArray) -> bool:
    return _is_pending(operand) or is_wrappable(computed(operand))


def _defer(op: Op, operands: Operands, params: dict[str, Any], recording: Recording) -> AnyArray:
    """The result of an elementwise op, pending if it may wait, or None if no kernel takes it."""
    if op is backward.FUSED:
        return traced(functools.partial(op.cpu, **params), operands)
    node = operations.instruction(op.name, [*map(_for_kernel, operands)], params.get("dtype", 0))
    return _result(node) if node and recording.defer(node, sites.user_frame()) else None


def _result(node: Node) -> AnyArray:
    """A new node as `evaluate` gives it."""
    if node.value is not None:
        return node.value
    node.spec = Spec(node.layout.shape, node.layout.dtype)
    return node


def _for_kernel(operand: Node | ndarray) -> AnyArray:
    node = node_of(operand)
    if (array := node.value) is not None:
        if not array.ndim:
            return array[()]
        node.layout, node.storage = Layout(array.shape, array.strides, array.dtype), Storage()
    return node


def _sum_to(gradient: Node, like: Node | AnyArray) -> AnyArray:
    """`backward.SUM_TO` of a pending gradient, which isn't stored."""
    whole, (shape, dtype) = spec_of(gradient), spec_of(like)
    if whole == (shape, dtypes.native(dtype)):
        return gradient
    _, initial, axes = backward.summation(whole, Spec(shape, dtype))
    params = {"axis": axes, "keepdims": True, "dtype": initial.dtype, "initial": initial[()]}
    with np.errstate(all="ignore"):
        return evaluate(SUM, (gradient, None, None), params).reshape(shape)


# Gradient rules are written in ops, and so take nodes too. These two cost no Python call.
register(
    Handler(
        38,
        types.MethodType(type.__instancecheck__, Node),
        operator.attrgetter("spec"),
        lambda op, operands, params, out: evaluate(op, operands, params),
    )
)
