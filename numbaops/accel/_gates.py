"""Gates: what a diverted function asks first, to learn whether its call is one for us."""

import functools
import inspect
import operator
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from numbaops import _ops
from numbaops._calls.common.fallback import FallbackError, forbidden
from numbaops.accel import _patching, _profile
from numbaops.accel._patching import Unexpected

SMALL = "under min_size"

# The kinds of error by which a bad call, or a library's changed internals, make themselves known.
_REFUSALS = (
    *(ValueError, TypeError, LookupError, ArithmeticError),
    *(AttributeError, RuntimeError, Warning),
)
# The packages whose code an attempt runs.
_LIBRARIES = {"numbaops", "numpy", "xarray", "pandas", "dask", "flox", *sys.stdlib_module_names}


class Declined(Exception):
    """Says why a call stays with its own library."""


class Target(NamedTuple):
    """A function to divert: the attribute `path` of a `module` that has been imported.

    `attempt` takes its parameters and closed-over variables by name. It gives the result, or raises
    `Declined`. An error about the call also leaves it to the library, which then raises its own.
    """

    label: str
    module: str
    path: str
    # The parameter that holds the data, and a quick reason to decline that, given `min_size`.
    # Several parameters, with spaces between them, are screened as a tuple.
    subject: str
    screen: Callable[[Any, int], str | None]
    # From the function to its `attempt`. It raises `Unexpected` if the function has changed.
    prepare: Callable[[FunctionType], Callable[..., Any]]


@functools.cache
def ours(name: str) -> Callable[..., Any]:
    """The public function of this name."""
    families = map(vars, _ops.import_all())
    return next(x[name] for x in families if inspect.isfunction(x.get(name)))


def raising_float_errors() -> np.errstate:
    """Make each floating-point warning an error, so that the library gets the call."""
    modes = np.geterr()
    if modes["under"] != "ignore" or not {*modes.values()} <= {"ignore", "warn"}:
        raise Declined("np.errstate watches NumPy's own steps")
    raising: dict[str, Any] = {kind: "raise" for kind, mode in modes.items() if mode == "warn"}
    return np.errstate(**raising)


def taking(attempt: Callable[..., Any]) -> Callable[[FunctionType], Callable[..., Any]]:
    """The `prepare` that expects a function with just the parameters that `attempt` has."""

    def prepare(function: FunctionType) -> Callable[..., Any]:
        theirs = _patching.parameters(function.__code__)
        if set(theirs) != set(inspect.signature(attempt).parameters):
            raise Unexpected(f"it takes ({', '.join(theirs)})")
        return attempt

    return prepare


def locate(target: Target) -> FunctionType:
    """The function. Raises `Unexpected`."""
    try:
        function = operator.attrgetter(target.path)(sys.modules[target.module])
    except (KeyError, AttributeError):
        raise Unexpected(f"there is no {target.module}.{target.path}") from None
    if type(function) is not FunctionType:
        raise Unexpected("it isn't written in Python")
    if not set(target.subject.split()) <= set(_patching.parameters(function.__code__)):
        raise Unexpected(f"it has no parameter {target.subject}")
    return function


def gate_for(target: Target, function: FunctionType, min_size: int) -> Callable[..., Any]:
    """It gives the call's result, or itself."""
    names, attempt = _patching.parameters(function.__code__), target.prepare(function)
    subject = operator.itemgetter(*map(names.index, target.subject.split()))
    screen, label = target.screen, target.label

    def gate(*values: Any) -> Any:
        reason = screen(subject(values), min_size)
        if reason and _profile.active is None:
            return gate
        caller = sys._getframe(2) if sys._getframe(1).f_back else None
        if _is_ours(caller):
            return gate
        if not reason:
            try:
                with forbidden():
                    return _profile.timed(label, attempt, dict(zip(names, values, strict=True)))
            except Declined as cause:
                reason = str(cause)
            except FallbackError as cause:
                reason = str(cause).split(", and")[0].partition(" has ")[2]
            except _REFUSALS as error:
                if _is_foreign(error):
                    raise
                reason = f"it raises {type(error).__name__}"
        _profile.stayed(label, reason, caller)
        return gate

    return gate


def _is_foreign(error: Exception) -> bool:
    """Whether the program's own code raised it, as a signal handler does in the midst of a call."""
    modules = (x.f_globals.get("__name__") for x, _ in traceback.walk_tb(error.__traceback__))
    return any(str(name).partition(".")[0] not in _LIBRARIES for name in modules)


def _is_ours(frame: Any) -> bool:
    """Whether the call comes, however indirectly, from our own code or from the compiler."""
    while frame:
        package, _, rest = str(frame.f_globals.get("__name__")).partition(".")
        if package == "numba" or (package == "numbaops" and rest != "accel._running"):
            return True
        frame = frame.f_back
    return False
