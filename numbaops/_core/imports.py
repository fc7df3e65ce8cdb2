"""Acting on another library as soon as the program imports it, without importing it."""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any


class ImportWatch:
    """On `sys.meta_path`, calls `then` as soon as the package `name` has been imported."""

    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self._name, self._then, self._is_searching = name, then, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Watched(spec.loader, self._loaded)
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


class _Watched:
    """Stands in for a loader until its module runs."""

    def __init__(self, loader: Any, then: Callable[[], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()
