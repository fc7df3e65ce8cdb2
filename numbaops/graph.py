"""Static graphs: build with placeholders and the `numbaops` functions, then feed and fetch."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from numbaops._autodiff import backpropagation, functions
from numbaops._autodiff.arithmetic import array_of
from numbaops._autodiff.clip_cast import dtype_of
from numbaops._autodiff.expression import (
    Call,
    Expression,
    data_of,
    handler,
    refuse_output,
    sources_of,
)
from numbaops._autodiff.functions import *  # noqa: F403
from numbaops._calls.common.arguments import ArrayLike
from numbaops._core import dtypes
from numbaops._core.dispatch import register, spec_of
from numbaops._core.op import Op, Shape, Spec
from numbaops._core.types import AnyArray, Argument
from numbaops._fusion import scopes
from numbaops._gradients import backward
from numbaops._ops.elementwise.creation import full_like

__all__ = ["Symbol", "gradients", "placeholder", "run"]
__all__ += functions.__all__


class Symbol(Expression):
    """An array to be computed. It has NumPy's operators, and `numbaops` functions take it.

    Symbols come from `placeholder` and from ops on other symbols.
    """

    __slots__ = ("_name",)
    _name: str | None

    def __init__(self) -> None:
        raise TypeError("symbols come from placeholder() and from ops on other symbols")

    @classmethod
    def _of(cls, spec: Spec, call: Call | None, number: int = 0, name: str | None = None) -> Self:
        self = object.__new__(cls)
        self._spec, self._call, self._number, self._name = spec, call, number, name
        varies = call is None or (bool(call.sources) and number < call.op.differentiable)
        self._tracked = varies and dtypes.is_inexact(spec.dtype)
        return self

    @property
    def name(self) -> str | None:
        """A placeholder's name. Other symbols have None."""
        return self._name

    @property
    def _value(self) -> Self:
        return self

    def _constant(self, *args: Argument, **kwargs: Argument) -> NoReturn:
        raise TypeError(f"{self!r} has no values until the graph is run")

    __array__ = __bool__ = __float__ = __int__ = _constant

    def __repr__(self) -> str:
        origin = self._call.op.name if self._call else repr(self._name)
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
    return Symbol._of(Spec(lengths, kind), None, name=name)


def _apply(op: Op, arrays: tuple[AnyArray, ...], params: dict[str, Any], out: AnyArray) -> AnyArray:
    refuse_output(op.name, out)
    arrays = tuple([x if isinstance(x, Symbol) else data_of(x) for x in arrays])
    specs = op.infer(*[x if x is None else spec_of(x) for x in arrays], **params)
    call = Call(op, arrays, params, sources_of(op, arrays))
    wrap = next(array for array in arrays if isinstance(array, Symbol))._of
    if isinstance(specs, Spec):
        return wrap(specs, call)
    return tuple(wrap(spec, call, number) for number, spec in enumerate(specs))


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
        if not symbol._tracked:
            raise ValueError(f"{symbol!r} is a constant, and has no gradient")
    seed = backpropagation.unit_seed(output) if upstream is None else full_like(output, upstream)
    results = backpropagation.backpropagate(backpropagation.ancestry(output), seed, targets)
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
    uses, placeholders = _needs(symbols)
    named = _by_name({} if feed is None else feed)
    if missing := sorted({repr(x._name) for x in placeholders if x._name not in named}):
        raise ValueError(f"the feed has no value for {', '.join(missing)}")
    values: dict[Any, Any] = {x: (_fed(x, named[x._name]),) for x in placeholders}

    def take(symbol: Symbol) -> AnyArray:
        if (call := symbol._call) is None:
            return values[symbol][0]
        uses[call] -= 1
        return (values[call] if uses[call] else values.pop(call))[symbol._number]

    for call in sorted(uses, key=operator.attrgetter("serial")):
        values[call] = _execute(
            call, [take(x) if isinstance(x, Symbol) else x for x in call.arrays]
        )
    results = [scopes.computed(take(symbol)) for symbol in symbols]
    return results if isinstance(fetches, list | tuple) else results[0]


def _needs(symbols: Sequence[Symbol]) -> tuple[dict[Call, int], set[Symbol]]:
    """How often the results of each call that `symbols` need are used, and their placeholders."""
    uses: dict[Call, int] = {}
    placeholders, pending = set(), list(symbols)
    while pending:
        symbol = pending.pop()
        if (call := symbol._call) is None:
            placeholders.add(symbol)
        elif call in uses:
            uses[call] += 1
        else:
            uses[call] = 1
            pending += [array for array in call.arrays if isinstance(array, Symbol)]
    return uses, placeholders


def _execute(call: Call, arrays: list[AnyArray]) -> Sequence[AnyArray]:
    try:
        result = backward.call(call.op, *map(scopes.adopted, arrays), **call.params)
    except Exception as error:
        error.add_note(f"while running {call.op.name} in a graph")
        raise
    return result if type(result) in (tuple, list) else (result,)


def _by_name(feed: Mapping[Any, ArrayLike]) -> dict[Any, ArrayLike]:
    if not isinstance(feed, Mapping):
        raise TypeError(f"the feed must map names to arrays, and is a {type(feed).__name__}")
    named = {}
    for key, value in feed.items():
        name = key._name if isinstance(key, Symbol) else key
        if not isinstance(name, str):
            raise TypeError(f"a feed's keys must be placeholders or their names, not {key!r}")
        if name in named:
            raise ValueError(f"the feed has two values for {name!r}: each needs a name of its own")
        named[name] = value
    return named


def _fed(symbol: Symbol, value: ArrayLike) -> AnyArray:
    """`value` as the array that `symbol` describes."""
    shape, dtype = symbol._spec
    try:
        array = array_of(data_of(value))
        # Python's numbers have a kind but no precision of their own.
        literal = type(value) in (list, tuple, int, float, complex)
        if literal and (array.size == 0 or dtypes.promote(dtype, array.item(0)) == dtype):
            array = np.asarray(value, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise type(error)(f"the feed for {symbol._name!r} can't be used: {error}") from None
    given = spec_of(array)
    if dtypes.native(given.dtype) != dtype:
        raise TypeError(f"the feed for {symbol._name!r} has dtype {given.dtype}, not {dtype}")
    if not _fits(given.shape, shape):
        raise ValueError(f"the feed for {symbol._name!r} has shape {given.shape}, not {shape}")
    return array


def _fits(shape: Shape, pattern: Shape) -> bool:
    pairs = zip(shape, pattern, strict=False)
    return len(shape) == len(pattern) and all(wanted in (length, None) for length, wanted in pairs)
