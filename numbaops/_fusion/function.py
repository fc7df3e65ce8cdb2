"""`fuse`: running a user's function on deferred arrays, and handing back real ones."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from numbaops._core.dispatch import setting
from numbaops._core.types import Argument
from numbaops._fusion import arguments, calls, clearance, escapes, namespaces, rewriting, scopes
from numbaops._fusion.arguments import Arguments
from numbaops._fusion.captured import Captured
from numbaops._fusion.clearance import Clearance
from numbaops._fusion.deferred import Deferred
from numbaops._fusion.devices import DEVICES, Device
from numbaops._fusion.gpu_and_dask import RemoteRecording
from numbaops._fusion.node import Node, Storage
from numbaops._fusion.reachability import Survey
from numbaops._fusion.recording import Recording

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result", covariant=True)

_SUSPENDED = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
_NOTHING = Captured(None)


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

    def explain(*args: Any, **kwargs: Any) -> str:
        log: list[str] = []
        with setting(scopes.log, log):
            runner.wrapper(log)(*args, **kwargs)
        return "\n".join(log) or f"not fused: no result has {calls.smallest_size} elements or more"

    fused = runner.wrapper(None)
    if runner.is_suspended and type(function) is types.FunctionType:
        # Frameworks ask whether a function is a generator or a coroutine, which a wrapper hides.
        code = rewriting.rewritten(function, _evaluate) or function.__code__
        fused = namespaces.copy_of(function, code, function.__globals__)
    functools.update_wrapper(fused, function)
    fused.explain = explain  # type: ignore[attr-defined]
    return cast(Fused[_Parameters, _Result], fused)


class _Runner:
    """What the calls of one fused function share."""

    def __init__(self, function: Callable[..., Any], may_rewrite: bool = True) -> None:
        self.function = function
        self._may_rewrite = may_rewrite and type(function) is types.FunctionType
        self.is_suspended = any(test(function) for test in _SUSPENDED)
        # What spares small calls their survey, and how many in a row have needed one.
        self._clearance: Clearance | None = None
        self._misses = 0

    def __getstate__(self) -> dict[str, object]:
        # cloudpickle sends a script's functions by value. A clearance holds ids and whole modules.
        return vars(self) | {"_clearance": None, "_misses": 0}

    def wrapper(self, log: list[str] | None) -> Callable[..., Any]:
        """The fused function. Only its own frame is added to each level of a recursion."""

        def fused(*args: Any, **kwargs: Any) -> Any:
            if type(call := self._begin(args, kwargs, log)) is not _Call:
                return call(*args, **kwargs)
            try:
                call.result = call.function(*call.args, **call.kwargs)
            except BaseException as error:
                call.end(error)
                raise
            return call.end()

        return fused

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any], log: list[str] | None) -> Any:
        """The `_Call` on deferred arrays, or else the function to call with the real ones."""
        given = Arguments((*args, *kwargs.values()) if kwargs else args)
        if given.has_deferred:
            # Within another fused function, the recording is that one's.
            return self.function
        device, remote = _take_remote(given) if given.others else (None, [])
        sizes = [x.size.bit_length() for x in given.arrays.values()]
        scale = max(sizes, default=0), sum(sizes)
        is_small = not remote and 1 << scale[0] <= calls.smallest_size
        survey, captured = None, _NOTHING
        cleared = self._cleared(given) if is_small and sizes else None
        if not cleared:
            captured = captured if remote else Captured(self.function)
            given.arrays |= captured.arrays
            is_small &= not captured.arrays
            survey = self._survey(given, captured, is_small) if given.arrays or remote else None
        elif scale in cleared.idle_sizes and log is None:
            return self.function
        if cause := self._obstacle(survey, bool(remote), bool(given.arrays)):
            rewritten = not (remote or (is_small and given.arrays)) and self._with_real_arrays()
            if log is not None:
                outcome = "each expression is fused on its own" if rewritten else "not fused"
                log.append(f"{outcome}: the function {cause}")
            return rewritten or self.function
        if device:
            call = _Call(self.function, RemoteRecording(device, log), given)
            return call.taking(args, kwargs, {id(x): call.recording.wrap(x) for x in remote})
        call = _Call(self.function, Recording(log, survey), given)
        if cleared and not cleared.may_reduce:
            call.if_idle = functools.partial(cleared.idle_sizes.add, scale)
        handles = _handles(given, call.recording, survey)
        deferred = captured.deferred(handles, survey) if survey else {}
        call.function = namespaces.with_deferred(self.function, call.recording, deferred)
        return call.taking(args, kwargs, handles)

    def _with_real_arrays(self) -> Callable[..., Any] | None:
        """A version of the function that fuses each expression on its own, if one can be made."""
        function: Any = self.function
        code = rewriting.rewritten(function, _evaluate) if self._may_rewrite else None
        return code and namespaces.copy_of(function, code, function.__globals__)

    def _cleared(self, given: Arguments) -> Clearance | None:
        last = self._clearance
        if not last or (reached := last.reached(self.function, given.others)) is None:
            return None
        self._misses = 0
        if reached:
            given.keep(reached, last.compares_identity)
        return last

    def _survey(self, given: Arguments, captured: Captured, is_small: bool) -> Survey:
        survey = Survey(self.function, given.others, True, captured.ids)
        if is_small:
            self._clearance, self._misses = None, self._misses + 1
            # Where each call brings new code, such as a lambda, clearances get ever rarer.
            is_due = self._misses.bit_count() == 1 and survey.is_complete and not survey.obstacle
            if is_due and all(map(clearance.is_small, survey.arrays)):
                self._clearance = Clearance(survey)
        reached = survey.seen if survey.is_complete else {*survey.seen, *given.containers}
        given.keep(reached, survey.compares_identity)
        return survey

    def _obstacle(self, survey: Survey | None, is_remote: bool, has_arrays: bool) -> str | None:
        if self.is_suspended:
            return "is a generator"
        if survey and survey.obstacle:
            return f"uses {survey.obstacle}, which may need real arrays"
        if is_remote:
            # Code that can reach the arrays' own library could write to them unseen.
            return None if survey and survey.is_complete else "reaches too many objects"
        return None if has_arrays else "got no plain array of numbers"


def _evaluate(expression: types.FunctionType, values: list[Argument]) -> Argument:
    """One expression of a rewritten function."""
    return _Runner(expression, may_rewrite=False).wrapper(scopes.log.get())(*values)


class _Call:
    """One call on deferred arrays."""

    result: Any = None
    # What to call at the end if the function might as well have had the real arrays.
    if_idle: Callable[[], None] | None = None

    def __init__(self, function: Callable[..., Any], recording: Any, given: Arguments) -> None:
        self.function = self._original = function
        self.recording, self._given = recording, given

    def taking(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], handles: dict[int, Any]
    ) -> "_Call":
        """Set the arguments, with the `handles` in place of the arrays that have those ids."""
        replaced = self._given.replaced
        self.args = [replaced(x, handles) for x in args]
        self.kwargs = kwargs and {name: replaced(x, handles) for name, x in kwargs.items()}
        return self

    def end(self, error: BaseException | None = None) -> Any:
        """Compute what is left, and give the result with real arrays in it."""
        del self.function, self.args, self.kwargs
        try:
            with self.recording.lock:
                self.recording.close()
            if self.if_idle and self.recording.is_idle and error is None:
                self.if_idle()
        finally:
            self._given.write_back(self._real)
            self.result = result = self._real(self.result)
            if error is not None:
                escapes.recall([error], self._real)
                result = [error.args, escapes.attributes_of(error)]
            # Each handle that is still alive holds a reference to the recording.
            if sys.getrefcount(self.recording) > _UNSHARED:
                roots = [*self._given.others, *self._given.containers.values()]
                for containers in escapes.searches(self._original, roots, result):
                    escapes.recall(containers, self._real)
                    if sys.getrefcount(self.recording) == _UNSHARED:
                        break
        return self.result

    def _real(self, value: Argument) -> Argument:
        """An array for a deferred one, and the caller's container for its copy, in tuples too."""
        kind = type(value)
        if kind in escapes.HANDLES:
            return value._node.value if value._recording is self.recording else value
        if kind is list or kind is dict:
            return self._given.originals.get(id(value), value)
        is_tuple = escapes.is_rebuilt(value)
        return escapes.rebuilt(value, [*map(self._real, value)]) if is_tuple else value


def _count_of_unshared() -> int:
    """The reference count of an object that only one attribute holds."""
    call = _Call(print, object(), Arguments(()))
    return sys.getrefcount(call.recording)


_UNSHARED = _count_of_unshared()


def _take_remote(given: Arguments) -> tuple[Device | None, list[object]]:
    """The device that holds some of the other arguments, and those, which are taken out."""
    for device in DEVICES:
        if remote := [x for x in given.others if device.holds(x)]:
            given.others = [x for x in given.others if not device.holds(x)]
            return device, remote
    return None, []


def _handles(given: Arguments, recording: Recording, survey: Survey | None) -> dict[int, Deferred]:
    """By the id of each array."""
    handles, may_write = {}, survey is not None and survey.may_write
    shared = iter(arguments.storages(given.arrays.values())) if may_write else None
    for key, array in given.arrays.items():
        node = Node()
        node.value, node.storage = array, next(shared) if shared else Storage()
        # Without a survey all arrays are small, and are copied if a large result depends on them.
        if survey is None or (may_write and survey.may_reach(array)):
            node.storage.is_exposed = True
        handles[key] = Deferred(node, recording)
    return handles
