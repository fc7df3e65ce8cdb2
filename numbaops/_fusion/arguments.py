"""Finding the arrays among a call's arguments, and putting deferred ones in their place."""

import operator
import types
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion import escapes, memory
from numbaops._fusion.handles import is_wrappable
from numbaops._fusion.node import Storage
from numbaops._fusion.operations import SCALARS

_INERT = int, float, str, np.number, types.NoneType
# Longer or deeper lists and dicts are passed on as they are, since searching them would be slow.
_MOST_ITEMS, _MOST_DEPTH = 1000, 8
# Rather than compare more pairs of arrays than this, all are taken to overlap.
_MOST_PAIRS = 400


class Arguments:
    """What the arguments of one call hold, within tuples, lists and dicts too."""

    # Whether one is a deferred array of a call that is still running.
    has_deferred = False

    def __init__(self, values: Iterable[Argument]) -> None:
        self.arrays: dict[int, np.ndarray] = {}
        # The lists and dicts that were searched, and whatever else may lead to an array.
        self.containers: dict[int, Any] = {}
        self.others: list[object] = []
        # Each container that the function gets a copy of, the copy, and the copy's first items.
        self._copies: list[tuple[Any, Any, list[object]]] = []
        self.originals: dict[int, Any] = {}
        self._search(values, 0)

    def keep(self, reached: Container[int], compares_identity: bool) -> None:
        """Pass on as they are those that the function can also reach otherwise, by their ids.

        It would see two lists or dicts for one. Two arrays differ only to code that uses `is`.
        """
        for found in (self.containers, self.arrays) if compares_identity else (self.containers,):
            self.others += [found.pop(key) for key in [*found] if key in reached]

    def replaced(self, value: Argument, handles: Mapping[int, object]) -> Argument:
        """An argument with the `handles` in place of the arrays that have those ids.

        A list or a dict is copied, because other threads may be reading the caller's.
        """
        if (handle := handles.get(id(value))) is not None:
            return handle
        if escapes.is_rebuilt(value):
            return escapes.rebuilt(value, [self.replaced(item, handles) for item in value])
        if id(value) not in self.containers:
            return value
        items = value.values() if type(value) is dict else value
        new = [self.replaced(item, handles) for item in items]
        if all(map(operator.is_, new, items)):
            return value
        copy = dict(zip(value, new, strict=True)) if type(value) is dict else new
        self._copies.append((value, copy, _contents(copy)))
        self.originals[id(copy)] = value
        return copy

    def write_back(self, real: Callable[[Argument], Argument]) -> None:
        """Make each change to a copy in the caller's container too, with `real` values.

        The other items are left alone, since other threads may have set or added some.
        """
        while self._copies:
            original, copy, before = self._copies.pop()
            after = _contents(copy)
            if len(after) == len(before) and all(map(operator.is_, after, before)):
                continue
            if type(copy) is dict:
                half = len(before) // 2
                _update_dict(
                    original, dict(zip(before[:half], before[half:], strict=True)), copy, real
                )
            elif len(copy) < len(before):
                original[: len(before)] = map(real, copy)
            else:
                for k, old in enumerate(before):
                    if copy[k] is not old:
                        original[k] = real(copy[k])
                original += map(real, copy[len(before) :])

    def _search(self, values: Iterable[Argument], depth: int) -> None:
        for value in values:
            kind = type(value)
            if is_wrappable(value):
                self.arrays[id(value)] = value
            elif kind in escapes.HANDLES and value._recording.is_open:
                self.has_deferred = True
            elif issubclass(kind, _INERT):
                continue
            elif escapes.is_rebuilt(value):
                self._search(value, depth)
                if kind is not tuple and (attributes := escapes.attributes_of(value)):
                    self.others.append(attributes)
            elif (
                kind in (list, dict)
                and id(value) not in self.containers
                and depth < _MOST_DEPTH
                and len(value) <= _MOST_ITEMS
                and not (kind is list and SCALARS.issuperset(map(type, value)))
            ):
                self.containers[id(value)] = value
                self._search(_contents(value), depth + 1)
            else:
                self.others.append(value)


def storages(arrays: Iterable[np.ndarray]) -> list[Storage]:
    """One for each array. Arrays that may overlap share theirs."""
    groups: dict[int, list[np.ndarray]] = {}
    foreign, owners = [], []
    for array in arrays:
        owners.append(id(owner := memory.owner_of(array)))
        groups.setdefault(owners[-1], []).append(array)
        if memory.is_foreign(owner):
            foreign.append((owners[-1], array))
    if len(foreign) * len(owners) > _MOST_PAIRS:
        return [Storage()] * len(owners)
    found = {owner: Storage() for owner in groups}
    for owner, array in foreign:
        for other, members in groups.items():
            kept, merged = found[owner], found[other]
            if kept is not merged and any(memory.may_overlap(array, x) for x in members):
                found = {key: kept if x is merged else x for key, x in found.items()}
    return [found[owner] for owner in owners]


def _update_dict(
    original: dict[Any, Any],
    before: dict[Any, Any],
    after: dict[Any, Any],
    real: Callable[[Argument], Argument],
) -> None:
    kept = {key: value for key, value in before.items() if key in after}
    if [*after][: len(kept)] != [*kept]:
        # An item was taken out and put back, which has changed the order.
        kept = {}
    for key in before.keys() - kept.keys():
        original.pop(key, None)
    original.update({k: real(x) for k, x in after.items() if k not in kept or kept[k] is not x})


def _contents(container: Any) -> list[object]:
    return [*container, *container.values()] if type(container) is dict else [*container]
