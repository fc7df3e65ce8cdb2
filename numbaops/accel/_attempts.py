"""Trying to answer another library's call, and telling a refusal from the program's own error."""

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FunctionType

import numpy as np

from numbaops._calls.common.fallback import FallbackError, forbidden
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


@contextlib.contextmanager
def attempt(label: str, *, is_exact: bool) -> Iterator[None]:
    """Turn each refusal within the block into `Declined`.

    Args:
        label: What `--profile` counts the block as.
        is_exact: Whether the library's answer is ours to the bit, so that it may stand in while a
            kernel is being compiled.
    """
    try:
        with forbidden(), setting(jit.has_alternative, is_exact), _profile.counted(label):
            yield
    except (jit.NotCompiled, FallbackError, *_REFUSALS) as error:
        if isinstance(error, jit.NotCompiled):
            reason = COMPILING
        elif isinstance(error, FallbackError):
            reason = str(error).split(", and")[0].partition(" has ")[2]
        elif is_programs_error(error):
            raise
        else:
            reason = f"it raises {type(error).__name__}"
        # From Python 3.12 on, the traceback is in a cycle, which would keep the callers' arrays.
        error.__traceback__ = None
        raise Declined(reason) from None


def public_function(name: str) -> Callable[..., AnyArray]:
    """The function of numbaops with this name."""
    return getattr(sys.modules["numbaops"], name)


def raising_float_errors() -> np.errstate:
    """Make each floating-point warning an error, so that the library gets the call."""
    modes = np.geterr()
    if modes["under"] != "ignore" or not {*modes.values()} <= {"ignore", "warn"}:
        raise Declined("np.errstate watches NumPy's own steps")
    raising: dict[str, Argument] = {kind: "raise" for kind, x in modes.items() if x == "warn"}
    return np.errstate(**raising)


@functools.cache
def load(path: str, original: FunctionType) -> Callable[..., object]:
    """The function that answers for `original`, given as "module:name" within this package."""
    module, name = path.split(":")
    function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    wants_original = "original" in inspect.signature(function).parameters
    return functools.partial(function, original) if wants_original else function
