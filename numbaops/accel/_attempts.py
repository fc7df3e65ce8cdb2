"""Trying to answer another library's call, and telling a refusal from the program's own error."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from time import perf_counter
from types import FunctionType

import numpy as np
from numpy._core._multiarray_umath import _extobj_contextvar as _errstate

from numbaops._calls.common import warning
from numbaops._calls.common.fallback import FallbackError, is_forbidden
from numbaops._core.dispatch import setting
from numbaops._core.types import AnyArray, Argument
from numbaops._cpu.compile import jit
from numbaops.accel import _profile
from numbaops.accel._declining import COMPILING, Declined, is_programs_error

# The kinds of error by which a bad call, or a library's changed internals, make themselves known.
_REFUSALS = (
    *(ValueError, TypeError, LookupError, ArithmeticError),
    *(AttributeError, RuntimeError, Warning),
)


class attempt:
    """Turns each refusal within a block into `Declined`. A generator would take four times as long.

    Args:
        label: What `--profile` counts the block as.
        is_exact: Whether the library's answer is ours to the bit, so that it may stand in while a
            kernel is being compiled.
    """

    def __init__(self, label: str, *, is_exact: bool) -> None:
        self._label, self._is_exact = label, is_exact

    def __enter__(self) -> None:
        self._start = _profile.active and (perf_counter(), jit.seconds_spent())
        self._tokens = is_forbidden.set(True), jit.has_alternative.set(self._is_exact)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        is_forbidden.reset(self._tokens[0])
        jit.has_alternative.reset(self._tokens[1])
        if self._start and (profile := _profile.active):
            seconds, compiling = (
                perf_counter() - self._start[0],
                jit.seconds_spent() - self._start[1],
            )
            profile.count(None if error else self._label, seconds, compiling)
        if error:
            decline_if_refusal(error)


def decline_if_refusal(error: BaseException) -> None:
    """Raise `Declined`, unless the error must reach the program."""
    if isinstance(error, jit.NotCompiled):
        raise Declined(COMPILING) from None
    if isinstance(error, FallbackError):
        raise Declined(str(error).split(", and")[0].partition(" has ")[2]) from None
    if isinstance(error, _REFUSALS) and not is_programs_error(error):
        raise Declined(f"it raises {type(error).__name__}") from None


def public_function(name: str) -> Callable[..., AnyArray]:
    """The function of numbaops with this name."""
    return getattr(sys.modules["numbaops"], name)


def raising_float_errors() -> setting[object]:
    """Make each floating-point warning an error, so that the library gets the call."""
    return setting(_errstate, _raising(_errstate.get()))


def run_strictly(
    is_exact: bool, function: Callable[..., AnyArray], *arguments: Argument
) -> tuple[AnyArray, list[str]]:
    """The result and the warnings of a call. Run this in a copy of the context.

    It has the settings of `attempt`, `raising_float_errors` and `warning.withheld`, and takes a
    third of their time because it needn't undo them.
    """
    withheld: list[str] = []
    _errstate.set(_raising(_errstate.get()))
    is_forbidden.set(True)
    jit.has_alternative.set(is_exact)
    warning.diverted_to.set(withheld)
    return function(*arguments), withheld


@functools.lru_cache(maxsize=8)
def _raising(present: object) -> object:
    """The `present` value of NumPy's variable behind `np.errstate`, with errors for warnings."""
    modes = np.geterr()
    if modes["under"] != "ignore" or not {*modes.values()} <= {"ignore", "warn"}:
        raise Declined("np.errstate watches NumPy's own steps")
    raising: dict[str, Argument] = {kind: "raise" for kind, x in modes.items() if x == "warn"}
    with np.errstate(**raising):
        return _errstate.get()


@functools.cache
def load(path: str, original: FunctionType) -> Callable[..., object]:
    """The function that answers for `original`, given as "module:name" within this package."""
    module, name = path.split(":")
    function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    wants_original = "original" in inspect.signature(function).parameters
    return functools.partial(function, original) if wants_original else function
