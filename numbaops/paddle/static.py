"""Paddle's static programs, over `numbaops.graph`."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from numbaops import graph
from numbaops._core.dispatch import setting
from numbaops._core.types import Argument
from numbaops.paddle._context import PlaceLike, is_static, place_of, put
from numbaops.paddle._tensors import Tensor, Variable
from numbaops.paddle._types import dtype_of, from_numpy, to_numpy

__all__ = [
    "Executor",
    "Program",
    "Variable",
    "data",
    "default_main_program",
    "default_startup_program",
    "program_guard",
]


class Program:
    """The inputs that `data` has declared, by name. Variables remember their own ops."""

    def __init__(self) -> None:
        self._inputs: dict[str, Variable] = {}

    def _input(self, name: str) -> Variable:
        if name not in self._inputs:
            raise ValueError(f"the program has no data named {name!r}, only {[*self._inputs]}")
        return self._inputs[name]


# All threads share these two, as they do in Paddle.
_DEFAULTS = Program(), Program()
_programs = ContextVar("numbaops.paddle.programs", default=_DEFAULTS)


def default_main_program() -> Program:
    """The program to which `data` adds inputs, and which an executor runs by default."""
    return _programs.get()[0]


def default_startup_program() -> Program:
    """The program that would initialise parameters. There are none, so running it does nothing."""
    return _programs.get()[1]


def _program(name: str, program: Argument) -> Program:
    if not isinstance(program, Program):
        raise TypeError(f"{name} must be a Program, not {type(program).__name__}")
    return program


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Static mode, with these as the default programs, within a block."""
    startup = default_startup_program() if startup_program is None else startup_program
    programs = _program("main_program", main_program), _program("startup_program", startup)
    with setting(_programs, programs), setting(is_static, True):
        yield


def data(
    name: str, shape: Sequence[int | None], dtype: Argument = None, lod_level: int = 0
) -> Variable:
    """Declare an input of the default program, float32 by default. -1 or None is any length."""
    if not is_static.get():
        raise RuntimeError("static.data needs static mode: use enable_static() or program_guard()")
    if lod_level:
        raise ValueError(f"lod_level must be 0, not {lod_level}: there are no ragged tensors")
    lengths = [None if length == -1 else length for length in shape]
    symbol = graph.placeholder(name, lengths, dtype_of("float32" if dtype is None else dtype))
    variable = default_main_program()._inputs[name] = Variable._of(symbol._node)
    variable.stop_gradient = True
    return variable


class Executor:
    """Runs programs on `place`: by default the CPU, or the place given to `disable_static`."""

    def __init__(self, place: PlaceLike = None) -> None:
        self.place = place_of(place)

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Any = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Compute the variables in `fetch_list`, and only what they need.

        `feed` has an array or a tensor for each input needed, by name. The results are NumPy
        arrays, or tensors if `return_numpy` is False. The other arguments have no effect.
        """
        program = default_main_program() if program is None else _program("program", program)
        fed = {
            name: self._placed(value, program._input(name)) for name, value in (feed or {}).items()
        }
        if not isinstance(fetch_list, list | tuple):
            fetch_list = [] if fetch_list is None else [fetch_list]
        fetches = [program._input(x) if isinstance(x, str) else x for x in fetch_list]
        computed = iter(graph.run([x for x in fetches if not isinstance(x, Tensor)], fed))
        results = [x.data if isinstance(x, Tensor) else next(computed) for x in fetches]
        return [to_numpy(result) if return_numpy else Tensor(result) for result in results]

    def _placed(self, value: Argument, variable: Variable) -> Any:
        if type(value) in (list, tuple, int, float, complex):
            value = graph.run(variable, {variable: value})
        return put(from_numpy(value), self.place)
