"""Gates: what a diverted function asks first, to learn whether numbaops answers its call.

Nothing here imports the kernels. `_attempts` does, when the first large call gets that far.
"""

import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import NamedTuple

from numbaops._core.types import Argument
from numbaops.accel import _declining, _patching, _profile
from numbaops.accel._declining import (
    COMPILING,
    LEAST_PASSES,
    SMALL,
    TOO_LITTLE_WORK,
    Declined,
    Pause,
    is_called_by_us,
    is_worth_loading,
)
from numbaops.accel._patching import Unexpected

# Each of these is called when a gate meets a large array.
listeners: set[Callable[[], None]] = set()


class Target(NamedTuple):
    """A function to divert: the attribute `path` of `module`."""

    label: str
    module: str
    path: str
    # The function that answers, as "module:name" within this package. It takes the parameters and
    # closed-over variables by name, and the diverted function too if it has a parameter `original`.
    # It may raise `Declined`. An error about the call also leaves it to the library.
    answer: str
    # An expression for the data, or "" for the first parameter.
    subject: str
    # From the data and `min_size` to a reason to decline at once, if there is one.
    screen: Callable[[Argument, int], str | None]
    # From the arguments to the library's work, in elements of an elementwise pass, if our answer
    # is the library's to the bit. Such a call waits neither for imports nor for the compiler.
    exact_work: Callable[[Mapping[str, Argument]], float | None] = lambda values: None
    # Whether `--no-arithmetic` leaves it alone.
    is_arithmetic: bool = False
    # Its `_patching.fingerprint`, if the answer relies on what the function's own statements do.
    # If versions that mean the same have different ones, they are separated by spaces.
    fingerprint: str = ""
    # Whether it is also diverted when its library calls it in the course of one of our answers.
    nests: bool = False


class Gate:
    """Takes the values of one function's parameters, and returns the result or else itself."""

    def __init__(self, target: Target, function: FunctionType, min_size: int) -> None:
        self.target, self.function, self.min_size = target, function, min_size
        self.names = _patching.parameters(function.__code__)
        self.subject = target.subject or self.names[0]
        if not set(self.subject.strip("()").split(", ")) <= set(self.names):
            raise Unexpected(f"it has no parameter {self.subject}")
        known = target.fingerprint.split()
        if known and (found := _patching.fingerprint(function.__code__)) not in known:
            raise Unexpected(f"its code ({found}) isn't that of a version that this release knows")
        self.type_of, self.array_type = type, sys.modules["numpy"].ndarray
        self.screen, self.pause = target.screen, Pause()
        if _profile.active:
            self.array_type, self.screen = None, self._screen_and_count

    def __call__(self, *values: Argument) -> object:
        caller = sys._getframe(1).f_back
        if is_called_by_us(caller, directly=self.target.nests):
            return self
        for listener in listeners:
            listener()
        named = dict(zip(self.names, values, strict=True))
        work = self.target.exact_work(named)
        try:
            if _declining.import_failure:
                raise Declined(_declining.import_failure)
            if work is not None and work < LEAST_PASSES * self.min_size:
                raise Declined(SMALL)
            if work is not None and not is_worth_loading(work, self.min_size):
                raise Declined(TOO_LITTLE_WORK)
            if work is not None and self.pause.is_on():
                raise Declined(COMPILING)
            from numbaops.accel import _attempts

            with _attempts.attempt(self.target.label, is_exact=work is not None):
                result = _attempts.load(self.target.answer, self.function)(**named)
        except Declined as reason:
            if str(reason) == COMPILING and not self.pause.is_on():
                self.pause.extend()
            _profile.declined(self.target.label, str(reason), caller)
            return self
        except (ImportError, AttributeError) as error:
            _declining.give_up(error)
            return self
        self.pause.since = 0.0
        return result

    def _screen_and_count(self, subject: Argument, min_size: int) -> str | None:
        reason, caller = self.target.screen(subject, min_size), sys._getframe(1).f_back
        if reason and not is_called_by_us(caller):
            _profile.declined(self.target.label, reason, caller)
        return reason
