"""Deferring the arithmetic of tensors and graphs, whose arrays nothing else can write to."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray
from numbaops._cpu.compile import jit
from numbaops._fusion import calls
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.handles import is_wrappable
from numbaops._fusion.node import Storage, leaf
from numbaops._fusion.recording import Recording
from numbaops._fusion.statement import Statement

_active: ContextVar[Recording | None] = ContextVar("numbaops.fusion.scope", default=None)
# One operation saves no pass over memory, so it needs this many times the size to gain by threads.
_SINGLE_OPERATION_RATIO = 4


@contextlib.contextmanager
def fusing(has_handlers: bool = False) -> Iterator[None]:
    """Within this block `adopted` defers. What is still held at its end is computed then."""
    if (outer := _active.get()) and outer.is_open:
        yield
        return
    recording = Recording()
    recording.has_handlers = has_handlers
    try:
        with setting(_active, recording):
            yield
    finally:
        with recording.lock:
            recording.close()


def adopted(array: AnyArray) -> AnyArray:
    """A deferred array for a large NumPy array that won't change. Anything else as it is."""
    if type(array) is not np.ndarray or array.size < calls.smallest_size:
        return array
    if not (is_wrappable(array) and (recording := _active.get()) and recording.is_open):
        return array
    node = leaf(array)
    node.storage = Storage()
    return Deferred(node, recording)


def computed(array: AnyArray) -> AnyArray:
    """The NumPy array that a deferred one stands for. Anything else as it is."""
    return array._value("it is a result") if type(array) is Deferred else array


def in_parallel(ufunc: np.ufunc, *arrays: np.ndarray) -> AnyArray:
    """`ufunc(*arrays)`, on all threads if the arrays are large and the kernel is ready."""
    if max(arrays[0].size, arrays[-1].size) >= calls.smallest_size * _SINGLE_OPERATION_RATIO:
        with contextlib.suppress(jit.NotCompiled), setting(jit.has_alternative, True):
            if (result := _statement(ufunc).evaluate(*arrays)) is not None:
                return result
    return ufunc(*arrays)


@functools.cache
def _statement(ufunc: np.ufunc) -> Statement:
    return Statement((ufunc, *range(ufunc.nin)))
