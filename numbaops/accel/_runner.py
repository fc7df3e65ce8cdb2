"""Running a script or a module as the interpreter would, with the accelerator on."""

import atexit
import builtins
import functools
import importlib.machinery
import os
import runpy
import sys
import types
from collections.abc import Callable

from numbaops.accel import _frames, _profile, _switch
from numbaops.accel._statements import loading

# A warning whose `stacklevel` reaches past the bottom of the stack is blamed on this place.
_STACK_BOTTOM = ("<sys>", 0) if sys.version_info >= (3, 13) else ("sys", 1)
_STACK_BOTTOM_GLOBALS: dict[str, object] = {"__name__": "sys"}
# So many frames with that place lie between the program and us.
_PADDING = 8


def _options() -> types.SimpleNamespace:
    options = types.SimpleNamespace(
        min_size=_switch.MIN_SIZE, profile=False, is_module=False, program=sys.argv[1:]
    )
    options.include, options.no_arithmetic = [], False
    # The usual command has no options, and needn't wait for the parser to be imported.
    if options.program and os.path.exists(options.program[0]):
        return options
    import argparse

    parser = argparse.ArgumentParser(
        "python -m numbaops.accel",
        usage="%(prog)s [option ...] (script | -m module) [argument ...]",
        description="Run a Python program with its large NumPy and xarray calls on numbaops.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--min-size",
        type=int,
        default=_switch.MIN_SIZE,
        metavar="N",
        help="the fewest elements of an input that numbaops takes (default: %(default)s)",
    )
    parser.add_argument(
        "--profile", action="store_true", help="at the end, print where the time went"
    )
    parser.add_argument(
        "--include",
        action="append",
        metavar="PACKAGE",
        help="also reach the arithmetic and indexing of this installed package (may be repeated)",
    )
    parser.add_argument(
        "--no-arithmetic", action="store_true", help="leave arithmetic and indexing to NumPy"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the program and its arguments")
    parser.parse_args(namespace=options)
    if not options.program:
        parser.error("give a script, or -m and a module")
    if options.min_size < 0:
        parser.error("--min-size must not be negative")
    if options.include and options.no_arithmetic:
        parser.error("--include has no effect with --no-arithmetic: drop one of them")
    if not all(part.isidentifier() for name in options.include for part in name.split(".")):
        parser.error("--include takes one name, as in an import statement, such as sklearn")
    if not (options.is_module or os.path.exists(options.program[0])):
        parser.error(f"can't open {options.program[0]!r}: there is no such file")
    return options


def main() -> None:
    """The command line. The interpreter sees to the program's exit status."""
    options = _options()
    if options.profile:
        profile = _profile.active = _profile.Profile()
        profile.start_sampling()
        atexit.register(lambda: print(profile.report(_switch.left_alone), file=sys.stderr))
    _switch.included = None if options.no_arithmetic else tuple(options.include)
    _switch.turn(options.min_size)
    try:
        run = _prepared(options.program, options.is_module)
        for _ in range(_PADDING):
            run = _frames.called_from(*_STACK_BOTTOM, _STACK_BOTTOM_GLOBALS, run)
        run()
    except BaseException as error:
        own, hook = error.__traceback__, sys.excepthook
        while own and id(own.tb_frame.f_globals) in (id(globals()), id(_STACK_BOTTOM_GLOBALS)):
            own = own.tb_next
        sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(own), own)
        raise


def _prepared(program: list[str], is_module: bool) -> Callable[[], object]:
    """Set up the interpreter for the program, and return the function that runs it."""
    # Unlike `runpy.run_path`, this stays `__main__` for the program's threads and exit handlers.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    if sys.version_info < (3, 14):
        module.__annotations__ = {}
    vars(module)["__builtins__"], sys.argv[:] = builtins, program
    run_module = vars(runpy)["_run_module_as_main"]
    if is_module:
        return functools.partial(run_module, program[0])
    path = os.path.abspath(program[0])
    is_script = os.path.isfile(path) and not path.endswith((".zip", ".pyz"))
    if not (is_script and sys.flags.safe_path):
        first = os.path.dirname(os.path.realpath(path)) if is_script else path
        sys.path[: not sys.flags.safe_path] = [first]
    if not is_script:
        return functools.partial(run_module, "__main__", False)
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None)
    code = compile(source := loader.get_data(path), path, "exec", dont_inherit=True)
    if _switch.included is not None:
        code = loading.rewritten_script(code, source)
    return functools.partial(exec, code, vars(module))
