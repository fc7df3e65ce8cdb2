"""Putting real arrays in the place of the deferred ones that outlive a fused call."""

import collections
import contextlib
import gc
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.gpu_and_dask import Remote
from numbaops._fusion.reachability import Survey

HANDLES = Deferred, Remote


def is_rebuilt(value: object) -> bool:
    """Whether it is a tuple that `rebuilt` can copy, as all are but those that C code defines."""
    kind = type(value)
    return kind is tuple or (issubclass(kind, tuple) and not hasattr(kind, "n_fields"))


def rebuilt(value: tuple[Any, ...], items: Sequence[object]) -> tuple[Any, ...]:
    """A tuple like `value` with these items. It is `value` itself if they are its own."""
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    result = tuple.__new__(type(value), items)
    if type(value) is not tuple:
        attributes_of(result).update(attributes_of(value))
    return result


def attributes_of(value: object) -> dict[str, Any]:
    """An instance's `__dict__`, without running its `__getattr__`."""
    with contextlib.suppress(AttributeError):
        if isinstance(attributes := object.__getattribute__(value, "__dict__"), dict):
            return attributes
    return {}


def searches(function: object, others: Sequence[object], result: object) -> Iterator[list[object]]:
    """The containers in which a call may have left deferred arrays, the cheaper searches first."""
    yield Survey(None, [result], is_bounded=False).containers
    yield [*others]
    yield (survey := Survey(function, others)).containers
    if not survey.is_complete:
        yield Survey(function, others, is_bounded=False).containers


def recall(containers: Iterable[Any], real: Callable[[Argument], Argument]) -> None:
    """Make the values in `containers` real. A deferred array out of reach acts as its array."""

    def changes(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        return [(key, new) for key, old in pairs if (new := real(old)) is not old]

    for container in containers:
        kind = type(container)
        if kind is types.CellType:
            # An empty cell has no referent.
            for _, array in changes(enumerate(gc.get_referents(container))):
                container.cell_contents = array
        elif kind is types.FunctionType:
            container.__defaults__ = real(container.__defaults__)
        elif issubclass(kind, BaseException):
            object.__setattr__(container, "args", real(container.args))
        elif issubclass(kind, type):
            for name, array in changes([*vars(container).items()]):
                setattr(container, name, array)
        for key, array in changes(_items(container)):
            container[key] = array
        attributes = attributes_of(container)
        attributes.update(changes([*attributes.items()]))
        for slot, array in changes(_slots(container)):
            slot.__set__(container, array)


def _items(container: Any) -> list[tuple[Any, Any]]:
    kind = type(container)
    if issubclass(kind, dict):
        return [*dict.items(container)]
    if issubclass(kind, list | collections.deque):
        return [*enumerate(container)]
    is_writable = kind is np.ndarray and container.dtype == object and container.flags.writeable
    return [*np.ndenumerate(container)] if is_writable else []


def _slots(container: object) -> Iterator[tuple[types.MemberDescriptorType, object]]:
    """The slots that have a value, inherited ones included."""
    for base in type(container).__mro__:
        for slot in vars(base).values() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    yield slot, slot.__get__(container)
