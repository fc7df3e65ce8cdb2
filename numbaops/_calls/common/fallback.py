"""Handing NumPy a call that no kernel takes, and forbidding that."""

import contextlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from numbaops._calls.common.functions import Function
from numbaops._core.dispatch import NoKernel, handler_of, setting
from numbaops._core.types import Argument

# Arguments that NumPy can't be made to honour, where its function lacks them.
_EXTRAS = ("min_count", "weights", "default", "descending")

# Whether fallbacks raise in this thread or task, or None if it has no setting of its own.
is_forbidden: ContextVar[bool | None] = ContextVar("numbaops.strict", default=None)
# The setting of each block that is open, in any thread, from the oldest on.
_open: dict[object, bool] = {}


class FallbackError(RuntimeError):
    """Raised under `strict` by a call that no kernel takes."""

    __module__ = "numbaops"


def fall_back(
    cause: NoKernel, op: Function, required: Sequence[Argument], given: Mapping[str, Any]
) -> Any:
    """Hand a public function's call to NumPy, unless that is impossible or forbidden."""
    if name := unknown_to_numpy(op, given):
        a = required[0]
        dtype = a.dtype if hasattr(a, "dtype") else np.asarray(a).dtype
        raise TypeError(f"{op.name} can't honour {name}= on {dtype}: no kernel takes {cause}")
    for value in (*required, *given.values()):
        for array in value if type(value) is tuple else (value,):
            if (handler := handler_of(array)) and handler.no_fallback:
                raise TypeError(f"{op.name} has no kernel for {cause} {handler.no_fallback}")
    if _is_strict():
        raise FallbackError(f"{op.name} has no kernel for {cause}, and would be left to NumPy")
    return op.by_numpy(*required, **given)


def unknown_to_numpy(op: Function, given: Mapping[str, Any]) -> str | None:
    """The name of a given argument that the op's NumPy function lacks, if there is one."""
    for name in _EXTRAS:
        if name in given and name not in inspect.signature(op.reference).parameters:
            return name
    return None


def refuse_dask(name: str, *arrays: Argument) -> None:
    """NumPy would pass them on to dask's own routines, which lack its options and drop masks."""
    for array in arrays:
        if hasattr(array, "numblocks"):
            raise TypeError(
                f"{name} can't take a dask array with {type(array._meta).__name__} chunks of dtype "
                f"{array.dtype} here: convert the chunks, or call compute() first"
            )


@contextlib.contextmanager
def strict(enabled: bool = True) -> Iterator[None]:
    """Raise `FallbackError`, within this block, where a call would otherwise go to NumPy.

    Other threads and asyncio tasks keep their own setting. dask's worker threads in this process
    follow the caller's, or else the newest block that is open.

    Args:
        enabled: With False, allow fallbacks again within an outer block.

    Example:
        >>> with nbo.strict():
        ...     nbo.max(["a", "b"])
        Traceback (most recent call last):
        numbaops.FallbackError: max has no kernel for dtype <U1, and would be left to NumPy
    """
    block = object()
    try:
        _open[block] = enabled
        with setting(is_forbidden, bool(enabled)):
            yield
    finally:
        del _open[block]


def _is_strict() -> bool:
    own, blocks = is_forbidden.get(), [*_open.values()]
    if own is None and not blocks:
        return False
    # Users' own tasks go through no code of ours, so only the stack tells that dask runs them.
    stack = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
    # A cluster's threads have the context in which it was started. Others may have been given none.
    if "distributed.worker" in stack or (own is None and "dask.local" in stack):
        return bool(blocks and blocks[-1])
    return bool(own)
