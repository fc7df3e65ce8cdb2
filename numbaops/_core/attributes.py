"""Reading an object's attributes only where that runs none of the program's code."""

from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import NamedTuple

from numbaops._core.types import Argument

# The descriptors of slots and of a named tuple's fields only read memory.
_FIELDS = (MemberDescriptorType, type(vars(NamedTuple("Pair", [("first", int)]))["first"]))
_MRO, _NAMESPACE = vars(type)["__mro__"].__get__, vars(type)["__dict__"].__get__
_PLAIN_GETTERS = [vars(x).get("__getattribute__") for x in (object, tuple, SimpleNamespace)]
_PLAIN_SETTERS = [vars(x).get("__setattr__") for x in (object, SimpleNamespace)]
_MISSING = object()


class Computed(Exception):
    """Reading an attribute would run code."""


def read(owner: object, name: str) -> Argument:
    """An attribute that is simply stored. Raises `Computed`."""
    kind = type(owner)
    if kind is ModuleType and name in vars(owner):
        return vars(owner)[name]
    member = type(_in_class(kind, name))
    is_computed = member not in _FIELDS and _in_class(member, "__get__") is not _MISSING
    if is_computed or _in_class(kind, "__getattribute__") not in _PLAIN_GETTERS:
        raise Computed(f"the attribute {name} is computed")
    return object.__getattribute__(owner, name)


def is_own(owner: object, name: str) -> bool:
    """Whether assigning an attribute its present value would have no effect."""
    member = _in_class(type(owner), name)
    is_stored = member is _MISSING or type(member) is MemberDescriptorType
    return is_stored and _in_class(type(owner), "__setattr__") in _PLAIN_SETTERS


def _in_class(kind: type, name: str) -> object:
    """What a class or its bases hold under a name. This calls no method of a metaclass."""
    for base in _MRO(kind):
        if name in (namespace := _NAMESPACE(base)):
            return namespace[name]
    return _MISSING
