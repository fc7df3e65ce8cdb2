"""Whose code a module is, and so what it may do with a deferred array."""

import enum
import functools
import importlib.util
import sys
import types
from typing import Any

import numpy as np

# These take any object, or convert it with `np.asarray`. They keep no arrays of the user's.
_READING_LIBRARIES = frozenset([
    "abc", "argparse", "bisect", "builtins", "cmath", "collections", "collections_abc",
    "concurrent", "contextlib", "contextvars", "copy", "dataclasses", "datetime", "decimal", "enum",
    "fractions", "functools", "itertools", "json", "logging", "math", "ml_dtypes", "numbaops",
    "numbers", "numpy", "pprint", "queue", "reprlib", "statistics", "string", "thread", "threading",
    "time", "types", "typing", "warnings", "weakref", "weakrefset",
])  # fmt: skip
# So do these, but their functions may write to an array.
_WRITING_LIBRARIES = frozenset(["heapq", "operator", "random", "scipy"])
_KNOWN_TYPES = frozenset([types.ModuleType, np.ufunc, type(np.sum)])


class Origin(enum.Enum):
    """Whose code a module is."""

    USER = enum.auto()
    READING = enum.auto()
    WRITING = enum.auto()
    # The rest of the standard library, much of which needs an argument's buffer.
    STANDARD = enum.auto()
    OTHER = enum.auto()


def is_numpys(value: object) -> bool:
    """Whether the code that names a global with this value shows all the effects of using it."""
    return value is np.ndarray or (type(value) in _KNOWN_TYPES and _is_numpys(value))


@functools.lru_cache(maxsize=1024)
def _is_numpys(value: Any) -> bool:
    """Whether a module, a ufunc or a dispatching function is NumPy's or ours, and not `np.ma`'s."""
    if isinstance(value, np.ufunc):
        return vars(np).get(value.__name__) is value
    module = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    return module in ("numpy", "numpy.linalg", "numpy.random", "numbaops")


@functools.lru_cache(maxsize=1024)
def origin_of(module: str | None, home: str | None) -> tuple[Origin, str]:
    """Whose code a module is, and its package. The fused function is defined in `home`."""
    package = str(module).partition(".")[0]
    if f"{module}.".startswith(("numpy.ma.", "numpy.ctypeslib.")):
        return Origin.OTHER, ".".join(str(module).split(".")[:2])
    # The compiled part of a standard module has its name, after an underscore.
    if package.removeprefix("_") in _READING_LIBRARIES and _is_installed(package):
        return Origin.READING, package
    if package.removeprefix("_") in _WRITING_LIBRARIES and _is_installed(package):
        return Origin.WRITING, package
    if package in sys.stdlib_module_names and package != "__main__":
        return Origin.STANDARD, package
    is_users = package == str(home).partition(".")[0] or not _is_installed(package)
    return Origin.USER if is_users else Origin.OTHER, package


def _is_installed(package: str) -> bool:
    if package in ("numbaops", "numpy", "scipy") or package.startswith("_cython"):
        return True
    if package in sys.stdlib_module_names:
        return package != "__main__"
    if package in sys.modules:
        file = str(getattr(sys.modules[package], "__file__", ""))
    else:
        file = str(getattr(package and importlib.util.find_spec(package), "origin", ""))
    return "site-packages" in file or "dist-packages" in file or file.endswith((".so", ".pyd"))
