"""Gates: what a diverted function asks first, to learn whether numbaops answers its call.

Nothing here imports the kernels. `_attempts` does, when the first large call gets that far.
"""

import sys
from collections.abc import Callable, Hashable, Mapping
from time import perf_counter
from types import FunctionType
from typing import NamedTuple

from numbaops._core import plans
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
# Planning a kernel for a new layout takes about as long as so many passes over `min_size` elements.
# Less work than that, if it is exact, comes to us only when its layout recurs.
_PASSES_TO_PLAN = 30
_plans = plans.table


# From the values of a function's parameters to its result. It may raise `Declined`.
Repeat = Callable[[tuple[Argument, ...]], object]


def _no_key(values: tuple[Argument, ...]) -> None:
    return None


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
    # From the parameters' values to the key under which its gate keeps a plan, if it may.
    plan_key: Callable[[tuple[Argument, ...]], Hashable] = _no_key
    # If it has keys: what may make a `Repeat` of a call that was answered, given as `answer` is.
    repeater: str = ""


class _Plan:
    """What a gate has learnt of its calls with one layout and one set of options."""

    __slots__ = ("is_exact", "pause", "repeat")

    def __init__(self, is_exact: bool) -> None:
        # Only an exact answer may pause after it is declined, as the others round in our way.
        self.is_exact, self.pause = is_exact, Pause()
        self.repeat: Repeat | None = None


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
        self.screen, self.pause, self._plan_key = target.screen, Pause(), target.plan_key
        if _profile.active:
            self.array_type, self.screen, self._plan_key = None, self._screen_and_count, _no_key

    def __call__(self, *values: Argument) -> object:
        for listener in listeners:
            listener()
        key = self._plan_key(values)
        plan = _plans.get((self, key)) if key else None
        if plan and plan.pause.since and plan.pause.is_on():
            return self
        caller = sys._getframe(1).f_back
        if is_called_by_us(caller, directly=self.target.nests):
            return self
        start = perf_counter()
        try:
            result = plan.repeat(values) if plan and plan.repeat else self._answer(values, key)
        except Declined as reason:
            if plan and plan.is_exact and str(reason) != TOO_LITTLE_WORK:
                plan.pause.extend(0.0 if str(reason) == COMPILING else perf_counter() - start)
            _profile.declined(self.target.label, str(reason), caller)
            return self
        except (ImportError, AttributeError) as error:
            _declining.give_up(error)
            return self
        if plan:
            plan.pause.since = 0.0
        return result

    def _answer(self, values: tuple[Argument, ...], key: Hashable) -> object:
        """Check a call in full and answer it. If it can, keep a plan under `key`."""
        target, named = self.target, dict(zip(self.names, values, strict=True))
        work = target.exact_work(named)
        plan = known = _plans.get((self, key))
        if key and not plan:
            plan = plans.keep((self, key), _Plan(work is not None))
        if _declining.import_failure:
            raise Declined(_declining.import_failure)
        if work is not None:
            if work < LEAST_PASSES * self.min_size:
                raise Declined(SMALL)
            is_unrepaid = plan is not known and work < _PASSES_TO_PLAN * self.min_size
            if not is_worth_loading(work, self.min_size) or is_unrepaid:
                raise Declined(TOO_LITTLE_WORK)
            if self.pause.is_on():
                raise Declined(COMPILING)
        from numbaops.accel import _attempts

        try:
            with _attempts.attempt(target.label, is_exact=work is not None):
                result = _attempts.load(target.answer, self.function)(**named)
        except Declined as reason:
            if str(reason) == COMPILING and not self.pause.is_on():
                self.pause.extend()
            raise
        self.pause.since = 0.0
        if plan:
            plan.repeat = _attempts.load(target.repeater, self.function)(named, plan.is_exact)
        return result

    def _screen_and_count(self, subject: Argument, min_size: int) -> str | None:
        reason, caller = self.target.screen(subject, min_size), sys._getframe(1).f_back
        if reason and not is_called_by_us(caller):
            _profile.declined(self.target.label, reason, caller)
        return reason
