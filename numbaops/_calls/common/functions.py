"""The ops that stand behind public functions, and their registry."""

import functools
import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from numbaops._core.op import Op, Rule
from numbaops._core.types import Argument, BackendArray


class Request(NamedTuple):
    """The arguments of a public call as its op takes them."""

    arrays: tuple[Any, ...]
    params: dict[str, Any]
    out: Any = None
    # False if reading the arguments can warn, or looks at the values in an array.
    repeatable: bool = True


def converts_quietly(value: Argument, converted: Argument) -> bool:
    """Whether `value` is a real number that became the NumPy scalar `converted` with no warning."""
    if (
        not isinstance(value, int | float | np.integer | np.floating)
        or converted.dtype.kind not in "biuf"
    ):
        return False
    if converted.dtype.kind != "f":
        return bool(converted.item() == np.asarray(value).item())
    return math.isinf(converted) == (value in (math.inf, -math.inf))


class Function(Op, ABC):
    """An op, and how it reads a public function's arguments. Each kind of op is a subclass.

    `reference` is the NumPy function that gives it its name, result types, errors and fallback.
    """

    # The parameters after the first of which a repeatable request reads only an array's layout.
    array_names: tuple[str, ...] = ()
    # Whether the first argument may be a tuple of arrays.
    takes_columns = False
    # Whether a list or a number, as the first argument, means just what its array would.
    converts_literals = False
    # Whether it has a `plan_on_gpu`.
    plans_on_gpu = False

    def __init__(
        self, reference: Callable[..., Any], gradients: tuple[Rule | None, ...] = ()
    ) -> None:
        self.name, self.reference = reference.__name__.lstrip("_"), reference
        self.gradients = gradients
        self.defaults: dict[str, Any] = {}

    def adopt(self, function: Callable[..., Any]) -> None:
        """Learn the signature of the public function that passes its arguments to `call`."""
        self.function = function
        self.defaults = {x.name: x.default for x in inspect.signature(function).parameters.values()}
        # These two leave out the first parameter.
        self.names = [*self.defaults][1:]
        self.array_places = tuple(k for k, x in enumerate(self.names) if x in self.array_names)

    @abstractmethod
    def accept(self, *required: Argument, **given: Argument) -> Request:
        """Check the arguments. Those at their defaults are left out. Raises `NoKernel`."""

    @abstractmethod
    def plan(self, *arrays: BackendArray, **params: Any) -> Callable[..., Any]:
        """`cpu` for arrays of these layouts, which it mustn't keep. Trailing Nones are optional."""

    def cpu(self, *arrays: BackendArray, out: BackendArray = None, **params: Any) -> BackendArray:
        run = self.plan(*arrays, **params)
        return run(*arrays) if out is None else run(*arrays, out=out)

    def plan_on_gpu(self, *arrays: BackendArray, **params: Any) -> Callable[[Any], Any] | None:
        """`cuda` as a function of a view like the first, unless the call has to wait."""
        return None

    def deliver(self, result: Argument) -> Any:
        """What the public function returns for the op's result."""
        return result

    def by_numpy(self, *required: Argument, **given: Argument) -> Any:
        """The result for input that no kernel takes."""
        return self.reference(*required, **given)

    def __reduce__(self) -> Any:
        # Unpickling the function imports its family, which registers the op.
        return op_of, (self.function,)


class Entry(NamedTuple):
    op: Any
    function: Callable[..., Any]


_Public = TypeVar("_Public", bound=Callable[..., Any])
_registry: dict[str, Entry] = {}


def public(op: Function, shared: Mapping[str, str] | None = None) -> Callable[[_Public], _Public]:
    """Register `op` under its name, with the function that passes its arguments to `call`.

    A parameter that the function's docstring doesn't describe gets its description from `shared`.
    """

    def register(function: _Public) -> _Public:
        op.adopt(function)
        _registry[op.name] = Entry(op, function)
        registered.cache_clear()
        if shared and function.__doc__:
            function.__doc__ = _with_all_args(function.__doc__, [*op.defaults], shared)
        return function

    return register


def _with_all_args(docstring: str, names: list[str], shared: Mapping[str, str]) -> str:
    """`docstring` with an entry under "Args" for each name, before "Returns" or "Example"."""
    head, tail = re.split(r"\n(?=Returns:|Example:)", inspect.cleandoc(docstring), maxsplit=1)
    summary, _, listed = head.partition("\nArgs:\n")
    # An entry's further lines are indented more deeply than its first.
    own = dict(re.findall(r"^    (\w+): (.*(?:\n     .*)*)", listed, re.MULTILINE))
    entries = [f"    {name}: {own.get(name) or shared[name]}" for name in names]
    return "\n".join([summary, "Args:", *entries, "", tail])


@functools.cache
def registered(*kinds: type[Function]) -> dict[str, Entry]:
    """The public ops of these kinds, by name. Callers share the dict, and must not change it."""
    return {name: entry for name, entry in _registry.items() if type(entry.op) in kinds}


def op_of(function: Callable[..., Any]) -> Function:
    """The op behind a public function."""
    return next(entry.op for entry in _registry.values() if entry.function is function)
