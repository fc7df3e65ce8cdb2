"""Static graphs: build with placeholders and the `numbaops` functions, then feed and fetch."""

import collections
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from numbaops._autodiff import backpropagation, functions
from numbaops._autodiff.arithmetic import array_of
from numbaops._autodiff.clip_cast import dtype_of
from numbaops._autodiff.expression import Expression, data_of, handler, refuse_output
from numbaops._autodiff.functions import *  # noqa: F403
from numbaops._calls.common.arguments import ArrayLike
from numbaops._core import dtypes
from numbaops._core.dispatch import register, spec_of
from numbaops._core.op import Op, Shape, Spec
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import scopes
from numbaops._fusion.node import Node, symbolic
from numbaops._ops.elementwise.creation import full_like

__all__ = ["Symbol", "gradients", "placeholder", "run"]
__all__ += functions.__all__


class Symbol(Expression):
    """An array to be computed. It has NumPy's operators, and `numbaops` functions take it.

    Symbols come from `placeholder` and from ops on other symbols.
    """

    __slots__ = ("_schedule",)
    # That of the last run in which this symbol was the newest of the fetches.
    _schedule: "_Schedule | None"

    def __init__(self) -> None:
        raise TypeError("symbols come from placeholder() and from ops on other symbols")

    @classmethod
    def _of(cls, node: Node) -> Self:
        self = object.__new__(cls)
        self._node, self._schedule = node, None
        return self

    @property
    def name(self) -> str | None:
        """A placeholder's name. Other symbols have None."""
        return None if self._node.op else self._node.params["name"]

    def _constant(self, *args: Argument, **kwargs: Argument) -> NoReturn:
        raise TypeError(f"{self!r} has no values until the graph is run")

    __array__ = __bool__ = __float__ = __int__ = _constant

    def __repr__(self) -> str:
        origin = self._node.op.name if self._node.op else repr(self.name)
        return f"{type(self).__name__}({origin}, shape={self.shape}, dtype={self.dtype})"


def placeholder(name: str, shape: Iterable[int | None], dtype: DTypeLike) -> Symbol:
    """An input of a graph.

    Args:
        name: The key of its array in the feed of `run`.
        shape: The length of each axis, or None for one that each feed may choose.
        dtype: The dtype that its arrays must have.
    """
    if not isinstance(name, str):
        raise TypeError(f"a placeholder's name must be a string, not {type(name).__name__}")
    try:
        lengths = tuple(length if length is None else operator.index(length) for length in shape)
    except TypeError:
        raise TypeError(f"the shape of {name!r} must list integers or None, not {shape}") from None
    if any(length is not None and length < 0 for length in lengths):
        raise ValueError(
            f"the shape {lengths} of {name!r} is negative: None marks an unknown length"
        )
    if not dtypes.has_kernel(kind := dtype_of(dtype)):
        raise TypeError(f"{name!r} can't have the dtype {kind}, which no kernel takes")
    node = symbolic(Spec(lengths, kind))
    node.params, node.requires_grad = {"name": name}, dtypes.is_inexact(kind)
    return Symbol._of(node)


def _apply(op: Op, arrays: tuple[AnyArray, ...], params: dict[str, Any], out: AnyArray) -> AnyArray:
    refuse_output(op.name, out)
    operands = [x._node if isinstance(x, Symbol) else data_of(x) for x in arrays]
    result = scopes.evaluate(op, operands, params)
    wrap = next(array for array in arrays if isinstance(array, Symbol))._of
    return tuple(map(wrap, result)) if type(result) is tuple else wrap(result)


register(handler(Symbol, 50, _apply)._replace(lazy=True))


def _symbols(what: str, given: Symbol | Sequence[Symbol]) -> list[Symbol]:
    symbols: list[AnyArray] = list(given) if isinstance(given, list | tuple) else [given]
    for symbol in symbols:
        if not isinstance(symbol, Symbol):
            raise TypeError(f"{what} must be made of graph symbols, not {type(symbol).__name__}")
    return symbols


@overload
def gradients(output: Symbol, inputs: Symbol, upstream: ArrayLike | None = None) -> Symbol: ...
@overload
def gradients(
    output: Symbol, inputs: Sequence[Symbol], upstream: ArrayLike | None = None
) -> list[Symbol]: ...
def gradients(
    output: Symbol, inputs: Symbol | Sequence[Symbol], upstream: ArrayLike | None = None
) -> AnyArray:
    """Symbols for the gradient of `output`: one for a single input, or a list.

    Args:
        output: A scalar, unless there is an `upstream`.
        inputs: Placeholders or intermediate symbols. One that `output` ignores gets zeros.
        upstream: The gradient that arrives at `output`: a symbol or array that broadcasts to it.
    """
    (output,), targets = _symbols("output", [output]), _symbols("inputs", inputs)
    for symbol in (output, *targets):
        backpropagation.require_real(repr(symbol), symbol)
    for symbol in targets:
        if not symbol._node.requires_grad:
            raise ValueError(f"{symbol!r} is a constant, and has no gradient")
    node = output._node
    seed = (
        backpropagation.unit_seed(node) if upstream is None else full_like(output, upstream)._node
    )
    nodes = backpropagation.ancestry(node)
    found = backpropagation.backpropagate(nodes, seed, [symbol._node for symbol in targets])
    results = [*map(output._of, found)]
    return results if isinstance(inputs, list | tuple) else results[0]


@scopes.fusing()
def run(
    fetches: Symbol | Sequence[Symbol], feed: Mapping[Any, ArrayLike] | None = None
) -> AnyArray:
    """Compute one symbol, or a list of them, and nothing that they don't need.

    Each intermediate array is freed after its last use. The ops run where the fed arrays live.
    On large NumPy arrays, arithmetic is fused as by `numbaops.fuse`.

    Args:
        fetches: What to compute.
        feed: An array for each placeholder needed, under its name or the placeholder itself.
            Arrays must have the placeholder's dtype. Python's lists and numbers are converted.

    Returns:
        An array for one symbol, and a list of arrays for several.
    """
    symbols = _symbols("fetches", fetches)
    nodes, named = [symbol._node for symbol in symbols], _by_name({} if feed is None else feed)
    if not symbols:
        return []
    newest = max(symbols, key=operator.attrgetter("_node.serial"))
    if not ((schedule := newest._schedule) and schedule.fetches == nodes):
        schedule = newest._schedule = _schedule(nodes)
    if missing := {repr(name) for name, _ in schedule.placeholders if name not in named}:
        raise ValueError(f"the feed has no value for {', '.join(sorted(missing))}")
    values = {
        x: scopes.adopted(_fed(name, x.spec, named[name])) for name, x in schedule.placeholders
    }
    for op, node, outputs, expired, is_shared in schedule.steps:
        operands = [values[x] if type(x) is Node else x for x in node.operands]
        for operand in expired:
            del values[operand]
        try:
            result = scopes.evaluate(op, operands, node.params)
        except Exception as error:
            error.add_note(f"while running {op.name} in a graph")
            raise
        if is_shared:
            scopes.share(result)
        for output in outputs:
            value = result[output.number] if type(result) in (tuple, list) else result
            values[output] = scopes.adopted(value)
        del operands, result, value
    results = [scopes.computed(values[node]) for node in nodes]
    return results if isinstance(fetches, list | tuple) else results[0]


class _Step(NamedTuple):
    """One call of an op. `node` is any of its `outputs`, which are the results that are needed."""

    op: Op
    node: Node
    outputs: list[Node]
    # The operands that no later step uses.
    expired: list[Node]
    # Whether several later steps or fetches read the values of its result.
    is_shared: bool


class _Schedule(NamedTuple):
    """What a run of these `fetches` does, whatever it is fed."""

    fetches: list[Node]
    placeholders: list[tuple[str, Node]]
    steps: list[_Step]


def _schedule(fetches: list[Node]) -> _Schedule:
    needed, seen = [*dict.fromkeys(fetches)], set(fetches)
    calls: dict[int, list[Node]] = {}
    for node in needed:
        calls.setdefault(node.serial, []).append(node)
        for operand in node.operands:
            if type(operand) is Node and operand not in seen:
                seen.add(operand)
                needed.append(operand)
    steps, later, reads = [], set(fetches), collections.Counter(fetches)
    for _, outputs in sorted(calls.items(), reverse=True):
        if op := (node := outputs[0]).op:
            operands = {x for x in node.operands if type(x) is Node}
            steps.append(_Step(op, node, outputs, [*operands - later], reads[node] > 1))
            later |= operands
            read = [x for k, x in enumerate(node.operands) if k not in op.shape_only]
            reads.update({x for x in read if type(x) is Node})
    return _Schedule(fetches, [(x.params["name"], x) for x in needed if not x.op], steps[::-1])


def _by_name(feed: Mapping[Any, ArrayLike]) -> dict[Any, ArrayLike]:
    if not isinstance(feed, Mapping):
        raise TypeError(f"the feed must map names to arrays, and is a {type(feed).__name__}")
    named = {}
    for key, value in feed.items():
        name = key.name if isinstance(key, Symbol) else key
        if not isinstance(name, str):
            raise TypeError(f"a feed's keys must be placeholders or their names, not {key!r}")
        if name in named:
            raise ValueError(f"the feed has two values for {name!r}: each needs a name of its own")
        named[name] = value
    return named


def _fed(name: str, spec: Spec, value: ArrayLike) -> AnyArray:
    """`value` as the array that a placeholder describes."""
    shape, dtype = spec
    try:
        array = array_of(data_of(value))
        # Python's numbers have a kind but no precision of their own.
        literal = type(value) in (list, tuple, int, float, complex)
        if literal and (array.size == 0 or dtypes.promote(dtype, array.item(0)) == dtype):
            array = np.asarray(value, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise type(error)(f"the feed for {name!r} can't be used: {error}") from None
    given = spec_of(array)
    if dtypes.native(given.dtype) != dtype:
        raise TypeError(f"the feed for {name!r} has dtype {given.dtype}, not {dtype}")
    if not _fits(given.shape, shape):
        raise ValueError(f"the feed for {name!r} has shape {given.shape}, not {shape}")
    return array


def _fits(shape: Shape, pattern: Shape) -> bool:
    pairs = zip(shape, pattern, strict=False)
    return len(shape) == len(pattern) and all(wanted in (length, None) for length, wanted in pairs)
