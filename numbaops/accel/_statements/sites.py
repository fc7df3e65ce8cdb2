"""Sites, and the countdowns that turn them off where no large array comes."""

import functools
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from time import monotonic, perf_counter
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, TypeAlias

from numbaops._core.types import Argument
from numbaops.accel import _declining, _frames, _profile
from numbaops.accel._declining import Declined
from numbaops.accel._statements import call_gates
from numbaops.accel._statements.patterns import Description, folded

if TYPE_CHECKING:
    from numbaops.accel._statements.repeats import Repeat

# For each countdown of a module: the number of the one around it, and its site's description.
Entry: TypeAlias = tuple[int | None, Description | None]

# With a number after it, this stands for a countdown in code that isn't linked yet.
PLACEHOLDER = "\0numbaops.accel "

# A countdown starts with so many tries, and gets a few more when a large array is met elsewhere.
_TRIES, _RETRIES, _SECONDS_BETWEEN_RETRIES = 32, 4, 0.1
# A large statement earns a further try for every so much work, which far outweighs that try.
_WORK_PER_TRY, _MOST_TRIES = 50_000, 10_000
# Loading a statement's kernel takes about as long as so many passes over `min_size` elements.
_PASSES_TO_COMPILE = 100
# Making a draft takes about as long as so many. A statement that has cost that much waits for one.
_PASSES_TO_DRAFT = 400

# None while the accelerator is off, or NumPy isn't imported yet.
min_size: int | None = None

_countdowns: list["Countdown"] = []
_next_retry = 0.0


class Countdown:
    """Rewritten statements run in place of the original ones while it is on."""

    __slots__ = ("is_on", "left", "parent")
    tracer = sys.gettrace

    def __init__(self, parent: "Countdown | None") -> None:
        self.is_on, self.left, self.parent = True, _TRIES, parent
        _countdowns.append(self)

    def enter(self, *names: str) -> bool:
        """Count a call of a lambda, and tell whether these variables are bound there."""
        self.left -= 1
        self.is_on = self.left > 0
        frame = sys._getframe(1)
        own = {*frame.f_code.co_varnames, *frame.f_code.co_cellvars, *frame.f_code.co_freevars}
        return all(
            x in frame.f_locals if x in own else x in frame.f_globals or x in frame.f_builtins
            for x in names
        )


class Site(Countdown):
    """One expression or assignment of the program."""

    __slots__ = ("description", "is_folded", "pause", "repeat", "statements", "work")
    unbound = NameError

    def __init__(self, parent: Countdown | None, description: Description) -> None:
        super().__init__(parent)
        self.description, self.work, self.pause = description, 0.0, _declining.Pause()
        self.is_folded = False
        self.repeat: Repeat | None = None
        # The kernels' plans, which `evaluation` keeps here.
        self.statements: dict[object, Argument] = {}

    def attempt(self, *values: object) -> tuple[object] | None:
        """The expression's value in a tuple, given its variables, or None if it is declined."""
        self.left -= 1
        self.is_on = self.left > 0
        if is_traced():
            stop_all()
            return None
        if min_size is None or not _may_be_large(values, min_size):
            return None
        owed: list[str] = []
        try:
            result = self._attempt(values, min_size, owed)
        except Declined as reason:
            _profile.declined(_profile.STATEMENTS, str(reason), sys._getframe(1))
        except (ImportError, AttributeError) as error:
            _declining.give_up(error)
        except (RecursionError, MemoryError):
            pass
        else:
            # The target has been written, so an error from here must not lead to the original.
            for text in owed:
                warn = functools.partial(warnings.warn, text, RuntimeWarning)
                _frames.call_as(sys._getframe(1), warn)
            return result
        return None

    def _attempt(
        self, values: Sequence[object], min_size: int, owed: list[str]
    ) -> tuple[object] | None:
        repeat, self.repeat = self.repeat, None
        if repeat and repeat.min_size == min_size and (run := repeat.bind(values)):
            self._wind_up(repeat.work)
            result = self._timed(run)
            self.repeat = repeat
            return result
        # A signal handler or a finalizer may get here in the middle of one of our imports.
        if _declining.is_called_by_us(sys._getframe(1).f_back):
            return None
        if _declining.import_failure:
            raise Declined(_declining.import_failure)
        from numbaops.accel._statements import operands

        if not self.is_folded:
            self.description, self.is_folded = folded(self.description), True
        root, work = operands.read(self.description, values, min_size)
        if not work:
            return None
        self._wind_up(work)
        self.work += work
        if (
            not _declining.is_worth_loading(work, min_size)
            or self.work < _PASSES_TO_COMPILE * min_size
        ):
            raise Declined(_declining.TOO_LITTLE_WORK)
        from numbaops.accel._statements import evaluation, repeats

        task = evaluation.Evaluation(root, self.statements, min_size, owed)
        run = functools.partial(task.run, waits=self.work >= _PASSES_TO_DRAFT * min_size)
        if (result := self._timed(run)) and (statement := task.only_statement):
            self.repeat = repeats.of(self.description, root, statement, work, min_size)
        return result

    def _wind_up(self, work: float) -> None:
        tries = min(_TRIES + int(work) // _WORK_PER_TRY, _MOST_TRIES)
        countdown: Countdown | None = self
        while countdown:
            countdown.is_on, countdown.left = True, max(countdown.left, tries)
            countdown = countdown.parent
        retry_all()

    def _timed(self, run: Callable[[], object]) -> tuple[object] | None:
        """Run it, unless too much time has lately gone on attempts that were declined."""
        if self.pause.is_on():
            return None
        start = perf_counter()
        try:
            result = run()
        except Declined as reason:
            is_compiling = str(reason) == _declining.COMPILING
            self.pause.extend(0.0 if is_compiling else perf_counter() - start)
            raise
        self.pause.since = 0.0
        return (result,)


def _may_be_large(values: Sequence[object], min_size: int) -> bool:
    """A quick test of the variables. Two arrays may broadcast to the product of their sizes."""
    # A program's tests may hide NumPy, or put a mock in its place.
    if type(numpy := sys.modules.get("numpy")) is not ModuleType:
        return False
    for value in values:
        kind = type(value)
        if kind is numpy.ndarray:
            if value.size >= math.sqrt(min_size):  # type: ignore[attr-defined]
                return True
        elif not (value is numpy or issubclass(kind, (int, float, str, numpy.generic))):
            return True
    return False


def retry_all() -> None:
    """Now that a large array is about, give a few tries to the countdowns that have run out."""
    global _next_retry
    if (now := monotonic()) >= _next_retry and not is_traced():
        _next_retry = now + _SECONDS_BETWEEN_RETRIES
        for countdown in _countdowns:
            if not countdown.is_on:
                countdown.is_on, countdown.left = True, _RETRIES


def is_traced() -> bool:
    """Whether a debugger or a coverage tool is at work, which should see only the original code."""
    if sys.version_info >= (3, 12):
        tools = sys.monitoring
        if tools.get_tool(tools.DEBUGGER_ID) or tools.get_tool(tools.COVERAGE_ID):
            return True
    return sys.gettrace() is not None


def stop_all() -> None:
    """Have only the original statements run, as a debugger should see them."""
    for countdown in _countdowns:
        countdown.is_on = False


def link(code: CodeType, table: Sequence[Entry]) -> CodeType:
    """Rewritten code, with new countdowns and sites in place of their placeholders."""
    made: list[Countdown] = []
    for number, description in table:
        parent = None if number is None else made[number]
        made.append(Site(parent, description) if description else Countdown(parent))

    def linked(constant: Argument) -> Argument:
        if type(constant) is CodeType:
            return constant.replace(co_consts=tuple(map(linked, constant.co_consts)))
        if type(constant) is str and constant == call_gates.PLACEHOLDER:
            return call_gates.Binder
        is_placeholder = type(constant) is str and constant.startswith(PLACEHOLDER)
        return made[int(constant.removeprefix(PLACEHOLDER))] if is_placeholder else constant

    return linked(code)
