"""What a function can reach other than through its array arguments.

Deferring an operation is right only if we see every write to its operands. A write through a
global, a closure or an attribute goes unseen, so if any code within reach may write, an operand
that is reachable that way has to be read at once. Some code also needs a real `ndarray`, and can't
be given a deferred one. Every library counts as such code, unless `origins` lists it.
"""

import contextvars
import gc
import sys
import types
import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from numbaops._fusion import bytecode, effects, memory
from numbaops._fusion.effects import Effects
from numbaops._fusion.origins import Origin, is_numpys, origin_of

# A search that meets more objects than this, or more numbers and strings, assumes the worst.
MOST_OBJECTS, MOST_ITEMS = 2000, 30_000
_COLLECTIONS = list, tuple, dict, set
# The types whose instances lead nowhere.
ATOMS = {type(None), bool, int, float, complex, str, slice, range, *np.sctypeDict.values()}
_ANNOTATIONS = (
    "__annotations__",
    "__annotations_cache__",
    "__annotate_func__",
    "__dataclass_fields__",
)
# With these, code can map the file of an argument a second time.
_MAPPING_FILES = frozenset(["load", "memmap", "open_memmap"])
_MOST_CODES = 1024


class _Reading(NamedTuple):
    """All that a survey needs of a code object."""

    # It is held so that its id stays its own.
    code: types.CodeType
    listing: bytecode.Code
    globals: tuple[str, ...]
    # Its globals and the attributes that it loads.
    names: frozenset[str]
    # Those of them whose values it may pass on or compare.
    held: frozenset[str]
    makes_bytes: bool
    # By the values of those globals that are NumPy's.
    effects: dict[tuple[object, ...], Effects]
    # What `rewriting` has made of it, once that has been tried.
    rewritten: list[types.CodeType | None]


_readings: dict[int, _Reading] = {}


class Survey:
    """The objects that can be reached from a function and from `roots`.

    The function's own references to the objects with the `skipped` ids aren't followed.
    """

    # Whether some code catches exceptions, and whether some may write to a plain array.
    has_handlers = may_write = False
    # Whether some may tell a deferred array from its array by `is`.
    compares_identity = False
    # What needs real arrays, if anything does.
    obstacle: str | None = None
    is_complete = True
    _passes_output = _has_scipy = False

    def __init__(
        self,
        function: Any,
        roots: Iterable[object],
        is_bounded: bool = True,
        skipped: Collection[int] = (),
    ) -> None:
        self.arrays: list[np.ndarray] = []
        # The lists, dicts, cells and instances, in which a deferred array may have been stored.
        self.containers: list[object] = []
        self.seen: dict[int, object] = {}
        self._home, self._is_bounded = getattr(function, "__module__", None), is_bounded
        # The types whose methods may need a buffer, and the names that each code uses.
        self._suspects: list[type] = []
        self._names: list[Iterable[str]] = []
        # The nearest objects come first, so a long list doesn't hide a helper function.
        seen, queue = self.seen, [function, *roots]
        if skipped:
            # It isn't marked as seen, because a recursive call would have those references.
            queue[:1] = [x for x in self._in_function(function) if id(x) not in skipped]
        for item in queue:
            if (kind := type(item)) not in ATOMS and id(item) not in seen:
                seen[id(item)] = item
                queue += _VISITORS.get(kind, Survey._in_instance)(self, item)
                if self.obstacle or len(seen) > MOST_OBJECTS or len(queue) > MOST_ITEMS:
                    self.is_complete = False
                    if is_bounded:
                        break
        self.may_write |= not self.is_complete
        for kind in self._suspects:
            for name in self.names:
                if callable(getattr(kind, name, None)) and not name.startswith("__"):
                    self._meet(f"{kind.__name__}.{name}")
        if self._has_scipy and self._passes_output:
            self._meet("scipy with an output array")

    @property
    def names(self) -> set[str]:
        """The globals and attributes that any of the code loads."""
        return {name for names in self._names for name in names}

    def may_reach(self, array: np.ndarray) -> bool:
        """Whether the code may hold a reference to the memory of `array`."""
        if not self.is_complete or id(owner := memory.owner_of(array)) in self.seen:
            return True
        if memory.is_foreign(owner) and not _MAPPING_FILES.isdisjoint(self.names):
            return True
        return any(memory.may_overlap(array, other) for other in self.arrays)

    def _meet(self, obstacle: str | None) -> None:
        self.obstacle = self.obstacle or obstacle

    def _is_users(self, module: str | None, is_compiled: bool = False) -> bool:
        """Whether to search a module's code. If it is a library's, what that may do is noted."""
        origin, package = origin_of(module, self._home)
        if origin is Origin.WRITING:
            self.may_write = True
            self._has_scipy |= package == "scipy"
        elif origin is not Origin.READING:
            if origin is Origin.USER and not is_compiled:
                return True
            self._meet(package)
        return False

    def _in_function(self, function: types.FunctionType) -> Iterable[object]:
        found: list[object] = [*function.__closure__] if function.__closure__ else []
        namespace = function.__globals__
        if not self._is_users(module := namespace.get("__name__")):
            # A fused function only calls the one in its closure.
            if module != "numbaops._fusion.function":
                self._note_callable(function, module)
            return found
        _, listing, names, all_names, _, makes_bytes, cases, _ = reading_of(function.__code__)
        known: list[object] = []
        for value in map(namespace.get, names):
            is_known = is_numpys(value)
            known.append(value if is_known else None)
            found.append(None if is_known else value)
        if (own := cases.get(key := tuple(known))) is None:
            values = {name: x for name, x in zip(names, known, strict=True) if x is not None}
            own = cases[key] = effects.of_code(listing, values)
        self.obstacle = self.obstacle or own.obstacle
        self.may_write |= own.may_write
        self._passes_output |= own.passes_output
        self.has_handlers |= listing.has_handlers
        self.compares_identity |= listing.compares_identity
        self._names.append(all_names)
        self.containers += namespace, function
        if makes_bytes:
            self._suspects.append(bytes)
        for name in listing.imports:
            self.may_write = True
            if self._is_users(name):
                # The code of a module that is yet to be imported can't be seen.
                self._meet(None if name in sys.modules else f"an import of {name or '.'}")
                found.append(sys.modules.get(name))
        if function.__defaults__ or function.__kwdefaults__ or function.__dict__:
            found += function.__defaults__, function.__kwdefaults__, function.__dict__
        return found

    def _in_module(self, module: types.ModuleType) -> Iterable[object]:
        if not self._is_users(module.__name__):
            return ()
        self.containers.append(module)
        return map(vars(module).get, members(module))

    def _in_class(self, kind: type) -> Iterable[object]:
        if not self._is_users(kind.__module__):
            self._meet(kind.__name__ if effects.is_revealing(kind) else None)
            return ()
        self.containers.append(kind)
        return [*map(vars(kind).get, members(kind)), *kind.__bases__]

    def _in_builtin(self, function: types.BuiltinFunctionType) -> Iterable[object]:
        if function.__module__ is None:
            self._names.append([function.__name__])
            self.may_write |= not isinstance(function.__self__, (type, str, *_COLLECTIONS))
        else:
            self._is_users(function.__module__, is_compiled=True)
        self._note_callable(function, function.__module__)
        return [function.__self__]

    def _in_cell(self, cell: types.CellType) -> Iterable[object]:
        self.containers.append(cell)
        return gc.get_referents(cell)

    def _in_instance(self, item: Any) -> Iterable[object]:
        kind = type(item)
        if issubclass(kind, type):
            return self._in_class(item)
        if issubclass(kind, np.ndarray | memoryview):
            self.arrays.append(np.asarray(item) if kind is memoryview else item)
            self.is_complete &= not self.arrays[-1].dtype.hasobject
        elif getattr(kind, "is_deferred", False):
            return [item._node.value]
        elif issubclass(kind, weakref.ref):
            return [item()]
        elif kind is np.flatiter:
            return [item.base]
        elif kind is contextvars.ContextVar:
            return [item.get(None), *gc.get_referents(item)]
        elif is_dead_end(kind):
            return ()
        elif self._is_bounded and issubclass(kind, _COLLECTIONS) and len(item) > MOST_ITEMS:
            self.is_complete = False
            return ()
        self.containers.append(item)
        found = [x for x in gc.get_referents(item) if x is not kind]
        if callable(item):
            if kind in _DESCRIPTORS:
                self._meet(item.__qualname__ if item.__objclass__ is np.ndarray else None)
            self.may_write |= kind is types.MethodWrapperType
            self._note_callable(item, kind.__module__)
        elif kind in (bytes, bytearray, memoryview) or (
            origin_of(kind.__module__, self._home)[0] is Origin.STANDARD
        ):
            # Only a call of one of its methods can do harm.
            self._suspects.append(kind)
            return found
        return [*found, kind] if self._is_users(kind.__module__) else found

    def _note_callable(self, function: object, module: str | None) -> None:
        """Note a library's function that is held as a value, so that its calls can't be told."""
        if effects.is_revealing(function):
            self._meet(getattr(function, "__name__", None))
        self.may_write |= str(module).startswith(("numpy", "numbaops"))


_DESCRIPTORS = types.MethodDescriptorType, types.WrapperDescriptorType
_VISITORS: dict[type, Callable[[Survey, Any], Iterable[object]]] = {
    types.FunctionType: Survey._in_function,
    types.ModuleType: Survey._in_module,
    types.BuiltinFunctionType: Survey._in_builtin,
    types.CellType: Survey._in_cell,
}


def reading_of(code: types.CodeType) -> _Reading:
    """What a code object does. Hashing one takes longer than the rest of a survey."""
    if (reading := _readings.get(id(code))) is None:
        if len(_readings) >= _MOST_CODES:
            _readings.clear()
        listing = bytecode.read(code)
        own = tuple({x.name: None for x in listing.uses if not x.is_attribute})
        names = frozenset(x.name for x in listing.uses)
        makes_bytes = bytes in map(type, listing.constants) or bool(names & {"encode", "tobytes"})
        held = frozenset(x.name for x in listing.uses if not (x.call or x.is_in_path))
        reading = _Reading(code, listing, own, names, held, makes_bytes, {}, [])
        _readings[id(code)] = reading
    return reading


def members(owner: type | types.ModuleType) -> list[str]:
    """The names of what a survey follows in a class or a module."""
    if isinstance(owner, type):
        return [name for name in vars(owner) if name not in _ANNOTATIONS]
    return [name for name in vars(owner) if not name.startswith("__")]


def is_dead_end(kind: type) -> bool:
    """Whether its instances are annotations, or loggers, which lead to all others and to files."""
    return kind is types.GenericAlias or kind.__module__ in ("logging", "typing")
