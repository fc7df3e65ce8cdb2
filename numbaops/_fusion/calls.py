"""The calls on deferred arrays that can be fused: elementwise ones, writes and reductions."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

import numpy as np
from numpy import ndarray

from numbaops._calls.common.functions import Entry
from numbaops._calls.entry import call
from numbaops._core.dispatch import apply, handler_of
from numbaops._core.op import Op
from numbaops._core.types import Argument
from numbaops._fusion import (
    bytecode,
    effects,
    elision,
    expression,
    handles,
    operations,
    reductions,
    sites,
)
from numbaops._fusion.handles import Handle, unfused
from numbaops._fusion.node import Node, Storage
from numbaops._fusion.operations import NUMBERS, SCALARS, Function
from numbaops._fusion.reductions import Consumer

# With fewer elements, NumPy is done before a kernel has been looked up.
smallest_size = 1 << 16


def elementwise(
    owner: Handle,
    frame: FrameType,
    function: Function,
    operands: Sequence[Argument],
    are_unnamed: Sequence[bool] = (),
) -> Any:
    """An operator's or a ufunc's result. `are_unnamed` tells which operands may be temporaries."""
    values, size = _stored(operands)
    if size < smallest_size and not (
        size >= elision.FEWEST_ELEMENTS and any(map(elision.may_matter, values, are_unnamed))
    ):
        result = sites.call(frame, function, values)
        if type(result) is ndarray and result.dtype.type in NUMBERS:
            return owner._beside(result, Storage())
        return result
    if (result := deferred(owner, frame, function, operands, are_unnamed)) is not None:
        return result
    return unfused(owner, frame, function, operands, {}, may_write=False)


def is_large(value: Argument) -> bool:
    """Whether it is a real array whose operations are worth deferring."""
    return handles.is_wrappable(value) and value.size >= smallest_size


def is_small(operands: Sequence[Argument]) -> bool:
    """Whether the operands are stored arrays and scalars, with a result too small to defer."""
    return _stored(operands)[1] < smallest_size


def _stored(operands: Sequence[Argument]) -> tuple[list[Argument], float]:
    """The values, and a bound on the size of a result that is infinite if one isn't at hand."""
    values, shape, size = [], None, 1
    for value in operands:
        if (kind := type(value)) not in SCALARS:
            if kind is not ndarray and not (
                issubclass(kind, Handle) and type(value := value._node.value) is ndarray
            ):
                return [], math.inf
            if value.shape != shape:
                shape, size = value.shape, size * value.size
        values.append(value)
    return values, size


def deferred(
    owner: Handle,
    frame: FrameType,
    function: Function,
    operands: Sequence[Argument],
    are_unnamed: Sequence[bool] = (),
) -> Handle | None:
    """The handle of a call that `operations` knows, or None if it is left to NumPy."""
    recording = owner._recording
    if not recording.is_open:
        return None
    with recording.lock:
        nodes = [*map(owner._node_of, operands)]
        if (node := operations.record(function, *nodes)) is None:
            recording.note(f"not fused: no kernel takes {function.__name__} of these operands")
            return None
        plain = node.operation
        if True in are_unnamed and elision.reuse_matters(node):
            owns = [type(x) is Node and recording.owns_memory(x) for x in nodes]
            facts = zip(are_unnamed, bytecode.computed_operands(frame), owns, strict=True)
            node = elision.with_reuse(function, node, [*map(all, facts)])
        # NumPy can't reuse an array that a handle holds, so even a small result is then ours.
        if plain.size < smallest_size and node.operation is plain:
            return None
        return type(owner)(node, recording) if recording.defer(node, frame) else None


def two_outputs(
    owner: Handle, frame: FrameType, ufunc: np.ufunc, operands: Sequence[Argument]
) -> Any:
    """The results of `divmod`, `modf` or `frexp`."""
    recording, results = owner._recording, []
    with recording.lock:
        for output in range(2) if recording.is_open and operations.is_elementwise(ufunc) else ():
            node = operations.instruction(ufunc.__name__, [*map(owner._node_of, operands)], output)
            if node and node.operation.size >= smallest_size and recording.defer(node, frame):
                results.append(type(owner)(node, recording))
            else:
                break
    return tuple(results) or unfused(owner, frame, ufunc, operands, {}, may_write=False)


def update(
    target: Handle, frame: FrameType, in_place: Function, other: Argument, is_unnamed: bool
) -> Any:
    """`target += other` and its like. `is_unnamed` tells whether `other` may be a temporary."""
    values, size = _stored((target, other))
    if size < math.inf and not target._recording.pending:
        sites.call(frame, in_place, values)
        return target
    if is_unnamed:
        _let_go(other, frame)
    if write(target, target, frame, operations.IN_PLACE[in_place], (target, other)):
        return target
    return unfused(target, frame, in_place, (target, other), {}, may_write=True)


def write(
    owner: Handle,
    target: Argument,
    frame: FrameType,
    function: Function,
    operands: Sequence[Argument],
) -> bool:
    """Do `function(*operands, out=target)` if that can be fused, and tell whether it could."""
    if not any(isinstance(x, Handle) and x._node.value is None for x in operands):
        return False
    if isinstance(target, Handle):
        owner = target
    elif not handles.is_wrappable(target):
        return False
    with (recording := owner._recording).lock:
        old = target._node if owner is target else recording.plain(target)
        if recording.has_aliases(old) or old.is_map:
            recording.compute(old, "it is updated, and has a view or is a memmap")
        # Deferring may compute the old node, whose other readers then still need its value.
        if (stored := old.value) is not None and not _is_writable(stored):
            return False
        node = operations.record(function, *map(owner._node_of, operands))
        wanted = old.layout if stored is None else stored
        if not node or (node.layout.shape, node.layout.dtype) != (wanted.shape, wanted.dtype):
            return False
        # A target of its own can change which axis is innermost.
        node.needs_check |= function is np.power and target is not operands[0]
        if stored is None:
            node = operations.in_layout(node, old.layout)
        if not (recording.is_open and recording.defer(node, frame, may_wait=stored is None)):
            return False
        if stored is None:
            # Nothing is a view of the old array, which doesn't exist yet.
            old.holder = None
            Handle.__init__(target, node, recording)
        else:
            recording.assign(node, stored, old.storage)
    return True


def set_item(
    target: Handle, frame: FrameType, key: Argument, value: Argument, is_unnamed: bool
) -> None:
    """`target[key] = value`. `is_unnamed` tells whether `value` may be a temporary."""
    recording, array = target._recording, target._value("it is assigned to")
    if is_basic(key):
        values, size = _stored((value,))
        if size < math.inf and not recording.pending:
            return sites.call(frame, operator.setitem, (array, key, *values))
        if isinstance(value, Handle) and value._recording is recording:
            with recording.lock:
                view, node = array[key], value._node
                can_fuse = isinstance(view, ndarray) and node.value is None
                if can_fuse and (view.shape, view.dtype) == node.layout[::2] and _is_writable(view):
                    if is_unnamed:
                        _let_go(value, frame)
                    return recording.assign(node, view, target._node.storage)
    unfused(target, frame, operator.setitem, (target, key, value), {}, may_write=True)


def _let_go(temporary: Argument, frame: FrameType) -> None:
    """Note that nothing can use a pending result after the statement that `frame` is running."""
    if isinstance(temporary, Handle) and bytecode.computed_operands(frame)[1]:
        temporary._node.holder = None


def is_basic(key: Argument) -> bool:
    """Whether indexing by `key` gives a view or a scalar."""
    return _BASIC.issuperset(map(type, key)) if type(key) is tuple else type(key) in _BASIC


_BASIC = frozenset([int, slice, type(None), type(...)])


def _is_writable(array: ndarray) -> bool:
    return array.flags.writeable and expression.has_distinct_elements(array)


def reduction(
    array: Handle,
    frame: FrameType,
    entry: Entry,
    args: Sequence[Argument],
    kwargs: Mapping[str, Argument],
) -> Any:
    """Our reduction or scan of an array, for NumPy's function or method of the same name."""
    node, array._recording.is_idle = array._node, False
    if node.value is None:
        # Only a mask or weights can be an array, and those are read as they are.
        options = {
            name: _only_read(x, entry.op.name) for name, x in kwargs.items() if name != "out"
        }
        has_output = kwargs.get("out") is not None
        if not has_output and (
            consumer := reductions.consumer_of(entry, node.layout, args, options)
        ):
            return entry.op.deliver(_consumed(array, frame, consumer))
    elif len(args) < 2 and _SIMPLE.issuperset(map(type, (*args, *kwargs.values()))):
        result = entry.function(node.value, *args, **kwargs)
        return result if type(result) in NUMBERS else _wrapped(array, result)
    may_write = effects.call_may_write(entry.function, 1 + len(args), kwargs)
    return unfused(array, frame, entry.function, (array, *args), kwargs, may_write)


_SIMPLE = frozenset([int, bool, type(None), type])


def named_options(op: Any, options: Sequence[Argument]) -> dict[str, Argument]:
    """By name, those arguments of a public function after the first that aren't defaults."""
    pairs = zip(op.names, options, strict=False)
    return {name: value for name, value in pairs if value is not op.defaults[name]}


def intercept(owner: Handle, op: Any, first: Argument, options: tuple[Argument, ...]) -> Any:
    """A call of one of our public functions."""
    frame, function = sites.user_frame(), functools.partial(call, op)
    given = named_options(op, options)
    if first is owner and (entry := reductions.entry_for(op.name)) and entry.op is op:
        return reduction(owner, frame, entry, (), given)
    if first is owner and not given and isinstance(op.reference, np.ufunc):
        return elementwise(owner, frame, op.reference, [owner])
    function.__name__ = op.name  # type: ignore[attr-defined]
    return unfused(owner, frame, function, (first, *options), {}, may_write="out" in given)


def apply_op(op: Op, arrays: tuple[Any, ...], params: dict[str, Any], out: Argument) -> Any:
    """The handler of ops that are applied directly, as by `reduce_by`."""
    frame, (first, *others) = sites.user_frame(), arrays or (None,)
    if isinstance(first, Handle) and first._node.value is None and out is None:
        are_on_host = all(isinstance(x, Handle) or not handler_of(x) for x in others)
        if are_on_host and reductions.is_consumer(op):
            operands = [_only_read(x, op.name) for x in others]
            return _consumed(first, frame, Consumer(op, operands, params))

    def run(*operands: Any) -> Any:
        return apply(op, operands[:-1], params, operands[-1])

    run.__name__ = op.name
    owner = next(x for x in (*arrays, out) if isinstance(x, Handle))
    return unfused(owner, frame, run, (*arrays, out), {}, may_write=out is not None)


def _only_read(value: Argument, name: str) -> Argument:
    return value._value(f"{name} needs it") if isinstance(value, Handle) else value


def _consumed(array: Handle, frame: FrameType, consumer: Consumer) -> Any:
    def is_named() -> bool:
        return any(value is array for value in frame.f_locals.values())

    with array._recording.lock:
        return _wrapped(array, array._recording.consume(array._node, consumer, is_named))


def _wrapped(owner: Handle, result: Any) -> Any:
    """Handles for the new arrays that a reduction has given."""
    if isinstance(result, tuple):
        make: Callable[..., Any] = getattr(result, "_make", tuple)
        return make(_wrapped(owner, x) for x in result)
    return owner._owning(result) if handles.is_wrappable(result) else result
