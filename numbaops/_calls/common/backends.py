"""The two back ends. CUDA's is imported when one of its functions is first called."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

# The cache hashes the source as it is imported, which must be before an upgrade could change it.
from numbaops._core import cache  # noqa: F401
from numbaops._core.backend import Backend
from numbaops._core.formulas import Formula, same
from numbaops._core.types import BackendArray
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

__all__ = ["cpu", "cuda", "filled", "on_both"]


def on_both(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An op's `cpu` and `cuda`, from a function that takes the `Backend` first."""
    backends: tuple[Backend, Backend] = cpu, cuda
    return functools.partial(function, backends[0]), functools.partial(function, backends[1])


def filled(
    backend: Backend, like: BackendArray, shape: Any, dtype: np.dtype, value: BackendArray = None
) -> BackendArray:
    """A new dense array beside `like`. It is uninitialised unless it is given a `value`."""
    out = backend.empty_like(like, dtype=dtype, order="C", shape=shape)
    return out if value is None else backend.evaluate(Formula(same, dtype), value, out=out)
