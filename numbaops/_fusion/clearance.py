"""Sparing a call with small arrays its survey, if it reaches only code that an earlier one did.

Such a call copies the operands that may change, so it needs to know only that nothing insists on
real arrays. That depends on which functions and classes are within reach, and not on the data.
"""

import gc
import operator
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numbaops._fusion import calls, origins, reachability, reductions
from numbaops._fusion.reachability import ATOMS, MOST_ITEMS, MOST_OBJECTS, Survey


class Clearance:
    """The code that a survey has met, if it found no obstacle. It holds no argument but code."""

    def __init__(self, survey: Survey) -> None:
        self.compares_identity = survey.compares_identity
        # Code that names no reduction has the same results whether or not it is fused. It runs as
        # it is for sizes that have led to no large result, by their bit lengths' maximum and sum.
        self.may_reduce = any(map(reductions.entry_for, survey.names))
        self.idle_sizes: set[tuple[int, int]] = set()
        searched = {id(x): x for x in survey.containers}
        # The functions, classes and modules by their ids, and the types of all other objects.
        self._code = {key: x for key, x in survey.seen.items() if _is_code(x, searched)}
        kinds = {type(x) for key, x in searched.items() if key not in self._code}
        self._kinds = {x for x in kinds if not issubclass(x, np.ndarray)} | {dict, list, tuple}
        # What the code holds: directly, as a library's callable, and in a namespace.
        self._held: list[object] = []
        self._wrappers: list[object] = []
        self._namespaces: list[Mapping[str, object]] = []
        lookups: list[tuple[Callable[[str], object], str]] = []
        for key, item in self._code.items():
            if type(item) is types.FunctionType:
                self._held += item.__closure__ or ()
                if key in searched:
                    self._held += filter(None, [item.__defaults__, item.__kwdefaults__, vars(item)])
                    names = reachability.reading_of(item.__code__).globals
                    lookups += [(item.__globals__.get, name) for name in names]
            elif key in searched and isinstance(item, type | types.ModuleType):
                self._namespaces.append(namespace := vars(item))
                lookups += [(namespace.get, name) for name in reachability.members(item)]
            elif key in searched or type(item) is types.BuiltinFunctionType:
                self._wrappers.append(item)
        # An instance refers to its class.
        self._code.update({id(x): x for x in self._kinds if x.__module__ != "builtins"})
        self._sizes = [*map(len, self._namespaces)]
        # A name of code must keep its value. That of data is looked up for each call.
        self._of_code, self._of_data = _Lookups(), _Lookups()
        for get, name in lookups:
            value = get(name)
            is_code = value is None or id(value) in self._code or origins.is_numpys(value)
            (self._of_code if is_code else self._of_data).add(get, name)
        self._values = self._of_code.values()
        self._has_data = any([self._held, self._wrappers, self._namespaces, self._of_data.values()])

    def reached(self, function: object, others: list[object]) -> set[int] | None:
        """The ids of the data within reach, or None if there is other code or a large array."""
        if not all(map(operator.is_, self._of_code.values(), self._values)):
            return None
        if not (others or self._has_data) and id(function) in self._code:
            return set()
        if [*map(len, self._namespaces)] != self._sizes:
            return None
        level = [function, *others, *self._held, *self._of_data.values()]
        level += gc.get_referents(*self._wrappers)
        code, kinds, seen = self._code, self._kinds, set[int]()
        while level:
            if len(level) > MOST_ITEMS or len(seen) > MOST_OBJECTS:
                return None
            holders = []
            for item in level:
                if (kind := type(item)) in ATOMS or (key := id(item)) in code or key in seen:
                    continue
                seen.add(key)
                if kind in kinds:
                    holders.append(item)
                elif not (kind is np.ndarray and is_small(item)):
                    return None
            level = gc.get_referents(*holders)
        return seen


# A fused function holds its clearance, through which the code that calls it can reach nothing.
ATOMS.add(Clearance)


class _Lookups:
    """Names, each in its own namespace."""

    def __init__(self) -> None:
        self._getters: list[Callable[[str], object]] = []
        self._names: list[str] = []

    def add(self, get: Callable[[str], object], name: str) -> None:
        self._getters.append(get)
        self._names.append(name)

    def values(self) -> list[object]:
        return [*map(operator.call, self._getters, self._names)]


def is_small(array: Any) -> bool:
    """Whether an array is too small to defer an operation on, and holds no objects."""
    return array.size < calls.smallest_size and not array.dtype.hasobject


def _is_code(item: object, searched: Mapping[int, object]) -> bool:
    """Whether a survey's finding depends on which object it is, and not only on its type."""
    kind = type(item)
    if issubclass(kind, type | types.ModuleType) or reachability.is_dead_end(kind):
        return True
    is_data = id(kind) in searched or issubclass(kind, types.MethodType | weakref.ref)
    return callable(item) and not is_data
