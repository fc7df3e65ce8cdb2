"""What a function can reach other than through its array arguments.

Deferring an operation is right only if we see every write to its operands. A write through a
global, a closure or an attribute goes unseen, so an argument that is also reachable that way has
to be read at once. Some code also needs a real `ndarray`, and can't be given a deferred one.
"""

import contextvars
import dis
import functools
import gc
import itertools
import sys
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

# A search that meets more objects than this, or more numbers and strings, assumes the worst.
_MOST_OBJECTS, _MOST_ITEMS = 2000, 30_000
_COLLECTIONS = list, tuple, dict, set
_ATOMS = frozenset(
    [type(None), bool, int, float, complex, str, bytes, slice, range, np.ufunc, type(np.sum)]
) | frozenset(np.sctypeDict.values())
# These libraries convert their arguments with `np.asarray`, and keep no arrays of the user's.
_TRUSTED = frozenset([*sys.stdlib_module_names, "numpy", "numbaops", "scipy", "ml_dtypes"]) - {
    "__main__",
    *("ctypes", "_ctypes", "hashlib", "_hashlib", "struct", "_struct", "zlib"),
    *("base64", "binascii", "bz2", "gzip", "hmac", "lzma"),
}
# Builtins that see through a deferred array or reach any object, and names that need a buffer.
_REVEALING_GLOBALS = frozenset([
    "type", "memoryview", "bytes", "bytearray", "globals", "eval", "exec",
])  # fmt: skip
_REVEALING_NAMES = frozenset([
    "frombuffer", "nditer", "readinto", "write", "resize", "shuffle", "permuted",
    "__array_interface__", "BytesIO", "sendall",
])  # fmt: skip
# The methods of generators and plain arrays that accept only a real array for `out`.
_FILLING_METHODS = frozenset([
    "random", "standard_normal", "standard_exponential", "standard_gamma",
    "argmax", "argmin", "choose", "compress", "cumprod", "cumsum", "dot", "round", "take", "trace",
])  # fmt: skip
# A masked array keeps the exact type of its data, and later makes views of that type.
_MASKED = "numpy.ma"


class _Code(NamedTuple):
    """Of a function and those defined within it."""

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    has_handlers: bool
    # A name that it uses, and that needs a real array.
    obstacle: str | None


class Survey:
    """The objects that can be reached from a function and from `roots`."""

    def __init__(self, function: object, roots: Iterable[object], is_bounded: bool = True) -> None:
        self.arrays: list[np.ndarray] = []
        # The lists, dicts, cells and instances, in which a deferred array may have been stored.
        self.containers: list[object] = []
        # Whether some code catches exceptions.
        self.has_handlers = False
        # What needs real arrays, if anything does.
        self.obstacle: str | None = None
        self.is_complete = True
        self._home = str(getattr(function, "__module__", "")).partition(".")[0]
        self._seen: dict[int, object] = {}
        seen, stack = self._seen, [function, *roots]
        self._is_bounded = is_bounded
        while stack and (self.is_complete or not is_bounded):
            item = stack.pop()
            if type(item) not in _ATOMS and id(item) not in seen:
                seen[id(item)] = item
                stack += self._visit(item)
                self.is_complete &= len(seen) < _MOST_OBJECTS and len(stack) < _MOST_ITEMS

    def may_reach(self, array: np.ndarray) -> bool:
        """Whether the code may hold a reference to the memory of `array`."""
        owner: object = array
        # The memory may belong to a `bytearray`, an `mmap` or another library's object.
        while isinstance(owner, np.ndarray | memoryview):
            owner = owner.obj if isinstance(owner, memoryview) else owner.base
        if id(owner) in self._seen:
            return True
        return not self.is_complete or any(np.may_share_memory(array, x) for x in self.arrays)

    def _visit(self, item: object) -> Iterable[object]:
        kind = type(item)
        if kind is types.FunctionType:
            return self._in_function(item)  # type: ignore[arg-type]
        if kind is types.ModuleType:
            return self._attributes(item, item.__name__)  # type: ignore[attr-defined]
        if issubclass(kind, type):
            return self._attributes(item, item.__module__, *item.__bases__)  # type: ignore[attr-defined]
        if kind is types.BuiltinFunctionType:
            self._is_users(item.__module__, is_compiled=True)
            return [item.__self__]  # type: ignore[attr-defined]
        if issubclass(kind, np.ndarray):
            self.arrays.append(item)  # type: ignore[arg-type]
            self.is_complete &= not item.dtype.hasobject  # type: ignore[attr-defined]
        elif getattr(kind, "is_deferred", False):
            return [item._node.value]  # type: ignore[attr-defined]
        elif issubclass(kind, weakref.ref):
            return [item()]  # type: ignore[operator]
        elif kind is np.flatiter:
            return [item.base]  # type: ignore[attr-defined]
        elif kind is contextvars.ContextVar:
            return [item.get(None), *gc.get_referents(item)]  # type: ignore[attr-defined]
        elif kind is memoryview:
            self.arrays.append(np.asarray(item))
        elif self._is_bounded and issubclass(kind, _COLLECTIONS) and len(item) > _MOST_ITEMS:  # type: ignore[arg-type]
            self.is_complete = False
            return ()
        self.containers.append(item)
        return [kind, *gc.get_referents(item)]

    def _attributes(self, holder: object, module: str, *bases: type) -> Iterable[object]:
        """What a module or a class holds, if it is the user's."""
        if not self._is_users(module):
            return ()
        self.containers.append(holder)
        return [*vars(holder).values(), *bases]

    def _in_function(self, function: types.FunctionType) -> Iterator[object]:
        yield from function.__closure__ or ()
        namespace = function.__globals__
        if not self._is_users(namespace.get("__name__")):
            return
        code = _inspected(function.__code__)
        self.has_handlers |= code.has_handlers
        self.obstacle = self.obstacle or code.obstacle
        self.containers += namespace, function
        yield from map(namespace.get, code.globals)
        for name in code.imports:
            if self._is_users(name):
                # What it imports for the first time holds none of the caller's arrays yet.
                yield sys.modules.get(name)
        if function.__defaults__ or function.__kwdefaults__ or function.__dict__:
            yield from (function.__defaults__, function.__kwdefaults__, function.__dict__)

    def _is_users(self, module: str | None, is_compiled: bool = False) -> bool:
        """Whether to search a module's code. An untrusted library's becomes the obstacle."""
        package = str(module).partition(".")[0]
        if f"{module}.".startswith(f"{_MASKED}."):
            self.obstacle = self.obstacle or _MASKED
        if package in _TRUSTED or (is_compiled and module is None):
            return False
        if not is_compiled and (package == self._home or not _is_installed(package)):
            return True
        self.obstacle = self.obstacle or package
        return False


def _is_installed(package: str) -> bool:
    file = str(getattr(sys.modules.get(package), "__file__", ""))
    is_standard = package in sys.stdlib_module_names and package != "__main__"
    is_library = (
        "site-packages" in file or "dist-packages" in file or file.endswith((".so", ".pyd"))
    )
    return is_standard or is_library or package.startswith("_cython")


@functools.lru_cache(maxsize=1024)
def _inspected(code: types.CodeType) -> _Code:
    codes = [code]
    for outer in codes:
        codes += [x for x in outer.co_consts if isinstance(x, types.CodeType)]
    steps = [step for own in codes for step in dis.get_instructions(own)]
    loaded = {x.argval for x in steps if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    names = {name for own in codes for name in own.co_names}
    keywords = [x for own in codes for x in own.co_consts if isinstance(x, tuple)]
    obstacles = loaded & _REVEALING_GLOBALS | names & _REVEALING_NAMES
    if any("out" in listed for listed in keywords):
        obstacles |= names & _FILLING_METHODS
    obstacles |= {
        f"ndarray.{second.argval}"
        for first, second in itertools.pairwise(steps)
        if first.argval == "ndarray" and second.opname in ("LOAD_ATTR", "LOAD_METHOD")
    }
    if "ndarray" in names and any("buffer" in listed for listed in keywords):
        obstacles |= {"ndarray"}
    if "ma" in names:
        obstacles |= {_MASKED}
    imports = tuple(x.argval for x in steps if x.opname == "IMPORT_NAME")
    # Comprehensions and generators have entries in the table of handlers too, but catch nothing.
    has_handlers = any(x.opname == "PUSH_EXC_INFO" for x in steps)
    return _Code(tuple(loaded), imports, has_handlers, min(obstacles, default=None))
