"""The plain functions that kernels may call. Numba hears of them only once it is imported."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Each helper, and whether Numba has been told of it.
known: dict[Callable[..., Any], bool] = {}
_tell: Callable[[Callable[..., Any]], object] | None = None


def helper(function: _Function) -> _Function:
    """Make `function` callable from kernels, which get a copy of it inlined."""
    known.setdefault(function, False)
    if _tell and not known[function]:
        known[function] = True
        _tell(function)
    return function


def announce(tell: Callable[[Callable[..., Any]], object]) -> None:
    """Call `tell` with each helper, those to come included."""
    global _tell
    _tell = tell
    for function in [*known]:
        helper(function)
