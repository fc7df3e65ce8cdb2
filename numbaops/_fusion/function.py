"""`fuse`: running a user's function on deferred arrays, and handing back real ones."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

import numpy as np

from numbaops._core.types import Argument
from numbaops._fusion import calls, escapes
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.devices import DEVICES
from numbaops._fusion.gpu_and_dask import RemoteRecording
from numbaops._fusion.handles import is_wrappable
from numbaops._fusion.node import Storage, leaf
from numbaops._fusion.reachability import Survey
from numbaops._fusion.recording import Recording

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result", covariant=True)

_Recording = Recording | RemoteRecording

_SCALARS = int, float, str, np.number, types.NoneType


class Fused(Protocol[_Parameters, _Result]):
    """A function that `fuse` has made."""

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result: ...

    def explain(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> str:
        """Make the call, and say which kernels it ran and what kept them apart."""


def fuse(function: Callable[_Parameters, _Result]) -> Fused[_Parameters, _Result]:
    """Run a function's NumPy arithmetic, and the reductions around it, as few parallel kernels.

    The function runs on every call, so its control flow and the values that it captures work as
    before. Elementwise results have NumPy's bits, and reductions those of their twins here.
    Whatever can't be fused is left to NumPy.

    Args:
        function: Ordinary NumPy code. What it computes from its array arguments is fused.

    Returns:
        A function with the same arguments and results. Its `explain` takes the same arguments too,
        makes the call, and returns a text about the kernels that ran.

    Example:
        >>> @nbo.fuse
        ... def rmse(model, truth):
        ...     return np.sqrt(np.nanmean((model - truth) ** 2, axis=0))
        >>> rmse(np.array([[1.0, 5.0], [3.0, np.nan]]), np.array([2.0, 1.0]))
        array([1., 4.])
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    runner = _Runner(function)

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:
        return runner.run(args, kwargs, None)

    def explain(*args: Any, **kwargs: Any) -> str:
        log: list[str] = []
        runner.run(args, kwargs, log)
        return "\n".join(log) or f"not fused: no result has {calls.smallest_size} elements or more"

    fused.explain = explain  # type: ignore[attr-defined]
    return cast(Fused[_Parameters, _Result], fused)


class _Runner:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.is_suspended = any(
            test(function)
            for test in (
                inspect.isgeneratorfunction,
                inspect.iscoroutinefunction,
                inspect.isasyncgenfunction,
            )
        )
        # From the last survey: what needs real arrays, and whether exceptions are caught.
        self.findings: tuple[str | None, bool] | None = None

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], log: list[str] | None) -> Any:
        arrays: dict[int, np.ndarray] = {}
        others: list[object] = []
        if not _sort_out((*args, *kwargs.values()), arrays, others):
            # Within another fused function, the recording is that one's.
            return self.function(*args, **kwargs)
        if others and (remote := self._run_remote(args, kwargs, others, log)):
            return remote[0]
        recording, survey = Recording(log), None
        is_large = any(array.size >= calls.smallest_size for array in arrays.values())
        if is_large or others or self.findings is None:
            survey = Survey(self.function, others)
            self.findings = (survey.obstacle, survey.has_handlers) if not others else self.findings
        obstacle, recording.has_handlers = (
            (survey.obstacle, survey.has_handlers) if survey else self.findings or (None, True)
        )
        if obstacle or self.is_suspended or not arrays:
            cause = "is a generator" if self.is_suspended else "got no plain array of numbers"
            cause = f"uses {obstacle}, which may need real arrays" if obstacle else cause
            recording.note(f"not fused: the function {cause}")
            return self.function(*args, **kwargs)

        wrap = functools.partial(_handles, arrays.values(), recording, survey)
        return self._record(recording, wrap, args, kwargs, others)

    def _run_remote(
        self, args: Any, kwargs: Any, others: list[object], log: list[str] | None
    ) -> tuple[Any] | None:
        """The result in a tuple, if some arguments are dask's or a GPU's and can be deferred."""
        for device in DEVICES:
            if arrays := [x for x in others if device.holds(x)]:
                rest = [x for x in others if not device.holds(x)]
                # Code that can reach the arrays' own library could write to them unseen.
                survey, recording = Survey(self.function, rest), RemoteRecording(device, log)
                if survey.obstacle or not survey.is_complete or self.is_suspended:
                    return None

                def wrap(arrays: list[object] = arrays, own: Any = recording) -> dict[int, Any]:
                    return {id(array): own.wrap(array) for array in arrays}

                return (self._record(recording, wrap, args, kwargs, rest),)
        return None

    def _record(
        self,
        recording: _Recording,
        wrap: Callable[[], dict[int, Any]],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        others: list[object],
    ) -> Any:
        """Call the function with the handles that `wrap` gives for the ids of arrays."""
        references, handles, result = sys.getrefcount(recording), wrap(), None
        args = _replaced(args, handles)
        kwargs = kwargs and {name: _replaced(value, handles) for name, value in kwargs.items()}
        try:
            result = self.function(*args, **kwargs)
        except BaseException as error:
            with recording.lock:
                recording.close()
            escapes.recall([error], recording)
            result = [error.args, escapes.attributes_of(error)]
            raise
        finally:
            del args, kwargs, handles
            with recording.lock:
                recording.close()
            result = escapes.real(result, recording)
            # Each handle that is still alive holds a reference to the recording.
            if sys.getrefcount(recording) > references:
                for containers in escapes.searches(self.function, others, result):
                    escapes.recall(containers, recording)
                    if sys.getrefcount(recording) == references:
                        break
        return result


def _sort_out(values: Iterable[Any], arrays: dict[int, np.ndarray], others: list[object]) -> bool:
    """Collect the arrays to defer, and what else may lead to one. False if one is deferred."""
    for value in values:
        if is_wrappable(value):
            arrays[id(value)] = value
        elif escapes.is_rebuilt(value):
            if not _sort_out(value, arrays, others):
                return False
            if type(value) is not tuple and (attributes := escapes.attributes_of(value)):
                others.append(attributes)
        elif type(value) in escapes.HANDLES and value._recording.is_open:
            return False
        elif not isinstance(value, _SCALARS):
            others.append(value)
    return True


def _handles(
    arrays: Iterable[np.ndarray], recording: Recording, survey: Survey | None
) -> dict[int, Deferred]:
    """By the id of each array. Those that may overlap share a storage."""
    nodes = [leaf(array) for array in arrays]
    for k, node in enumerate(nodes):
        array: Any = node.value
        node.storage = Storage()
        # Without a survey all arrays are small, and are copied if a large result depends on them.
        node.storage.is_exposed = survey is None or survey.may_reach(array)
        for earlier in nodes[:k] if survey else ():
            if np.may_share_memory(array, earlier.value) and earlier.storage is not node.storage:
                merged = earlier.storage
                node.storage.is_exposed |= merged.is_exposed
                for other in nodes[:k]:
                    other.storage = node.storage if other.storage is merged else other.storage
    return {id(node.value): Deferred(node, recording) for node in nodes}


def _replaced(value: Argument, handles: dict[int, Deferred]) -> Argument:
    if escapes.is_rebuilt(value):
        return escapes.rebuilt(value, [_replaced(item, handles) for item in value])
    return handles.get(id(value), value)
