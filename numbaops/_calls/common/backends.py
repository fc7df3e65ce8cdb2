"""The two back ends. CUDA's is imported when one of its functions is first called."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

# The cache hashes the source as it is imported, which must be before an upgrade could change it.
from numbaops._core import cache  # noqa: F401
from numbaops._core.backend import Backend
from numbaops._cpu import interface as cpu

if TYPE_CHECKING:
    from numbaops._cuda import interface as cuda
else:

    @functools.cache
    def _imported():  # noqa: ANN202
        from numbaops._cuda import interface

        return interface

    class _Deferred:
        def __getattr__(self, name: str) -> Callable[..., Any]:
            def first_call(*arrays: Any, **params: Any) -> Any:
                setattr(self, name, function := getattr(_imported(), name))
                return function(*arrays, **params)

            return first_call

    cuda = _Deferred()

__all__ = ["cpu", "cuda", "on_both"]


def on_both(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An op's `cpu` and `cuda`, from a function that takes the `Backend` first."""
    backends: tuple[Backend, Backend] = cpu, cuda
    return functools.partial(function, backends[0]), functools.partial(function, backends[1])
