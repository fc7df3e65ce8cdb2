"""Putting imports off: ours until a name is used, and hooks until another library is imported."""

import functools
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any


def on_first_use() -> Callable[[str], Any]:
    """A `__getattr__` for the calling module, which imports each name when it is first used.

    The module writes those as `from ... import` statements under `if TYPE_CHECKING`. So editors,
    type checkers and bundlers see ordinary imports, and there is no second list to keep in step.
    `__all__` has those that are public, apart from submodules.
    """
    frame = sys._getframe(1)
    code, namespace = frame.f_code, frame.f_globals

    def __getattr__(name: str) -> object:
        origins, own = _imports_in(code), namespace["__name__"]
        if name == "__all__":
            return sorted(x for x in origins if x[0] != "_" and origins[x][0] != own)
        if name not in origins:
            raise AttributeError(f"module {own!r} has no attribute {name!r}")
        module, original = origins[name]
        if module == own:
            return importlib.import_module(f"{module}.{original}")
        value = getattr(__import__(module, fromlist=[original]), original)
        return namespace.setdefault(name, value)

    return __getattr__


@functools.cache
def _imports_in(code: CodeType) -> dict[str, tuple[str, str]]:
    """For each name that `code` binds with `from ... import`: the module, and its name there."""
    import dis

    origins, module, original = {}, "", ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
        elif instruction.opname == "IMPORT_FROM":
            original = instruction.argval
        elif instruction.opname == "STORE_NAME" and original:
            origins[instruction.argval], original = (module, original), ""
    return origins


class ImportWatch:
    """On `sys.meta_path`, calls `then` as soon as the package `name` has been imported."""

    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self._name, self._then, self._is_searching = name, then, False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _WatchedLoader(spec.loader, self._loaded)
        return spec

    def _loaded(self) -> None:
        if self in sys.meta_path:
            self._then()


def when_imported(name: str, then: Callable[[], object]) -> None:
    """Call `then` now if the package `name` has been imported, or else as soon as it is."""
    if sys.modules.get(name):
        then()
    else:
        sys.meta_path.insert(0, ImportWatch(name, then))


def import_after(name: str, module: str) -> None:
    """Import `module` now if the package `name` has been imported, or else as soon as it is."""
    when_imported(name, functools.partial(importlib.import_module, module))


class _WatchedLoader:
    """Stands in for a loader until its module runs."""

    def __init__(self, loader: Any, then: Callable[[], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()
