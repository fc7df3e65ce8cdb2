"""Turning the accelerator on and off, and diverting each library once the program imports it."""

import atexit
import functools
import importlib
import operator
import sys
import threading
import warnings
from collections.abc import Callable
from importlib.machinery import PathFinder
from types import FunctionType

from numbaops._core.imports import ImportWatch
from numbaops.accel import _frames, _gates, _patching
from numbaops.accel._gates import Gate, Target
from numbaops.accel._patching import Unexpected
from numbaops.accel._statements import call_gates, loading, sites

# From about here on, most common calls are level or quicker with us, the gate included.
MIN_SIZE = 100_000

# Each library's folder here. Its `__init__` lists the `TARGETS`, and imports nothing heavy.
LIBRARIES = {
    "numpy": "_numpy",
    "xarray": "_xarray",
    "numpy.ma": "_masked",
    "astropy": "_astropy",
    "scipy": "_scipy",
    "pandas": "_pandas",
}

_CLOUDPICKLES = ("cloudpickle.cloudpickle", "joblib.externals.cloudpickle.cloudpickle")

# None while the accelerator is off.
min_size: int | None = None
# The installed packages that are rewritten besides the program, or None if nothing is.
included: tuple[str, ...] | None = None
# The reason for each function that was found other than expected.
left_alone: dict[str, str] = {}

_watches: list[object] = []
_lock = threading.RLock()


def turn(size: int | None) -> None:
    """Turn the accelerator on with this `min_size`, or off."""
    global min_size
    with _lock:
        while _patching.originals:
            function, code = _patching.originals.popitem()
            function.__code__ = code
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in _watches]
        _watches.clear()
        min_size = size
        _turn_statements(None)
        if size is None:
            return _pass_to_workers()
        _turn_off_at_exit()
        _watches.append(guard := _ShadowGuard())
        sys.meta_path.insert(0, guard)
        _when_imported("multiprocessing.process", _pass_to_workers)
        if included is not None:
            finder = loading.Finder(included)
            finder.install()
            _watches.append(finder)
            _when_imported("numpy", functools.partial(_turn_statements, size))
            _gates.listeners.add(sites.retry_all)
        for library, folder in LIBRARIES.items():
            _when_imported(library, functools.partial(_divert_library, folder))


def _turn_statements(size: int | None) -> None:
    sites.min_size = size
    call_gates.turn(size)


@functools.cache
def _turn_off_at_exit() -> None:
    """Finalizers run after the exit handlers, when modules are gone and nothing can be imported."""
    atexit.register(turn, None)
    atexit.register(sites.stop_all)


class _ShadowGuard:
    """On `sys.meta_path`, keeps our imports from running a program's own `select.py` or such."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        frame = sys._getframe().f_back if name in sys.stdlib_module_names else None
        while frame and frame.f_globals.get("__name__") not in (_gates.__name__, sites.__name__):
            frame = frame.f_back
        origin = str(spec.origin) if frame and (spec := PathFinder.find_spec(name)) else ""
        if origin.endswith(".py") and _frames.is_programs(origin):
            raise ImportError(f"{origin} hides a module of the standard library")


def _when_imported(module: str, then: Callable[[], None]) -> None:
    if sys.modules.get(module):
        return then()
    _watches.append(watch := ImportWatch(module, then))
    sys.meta_path.insert(0, watch)


def _divert_library(folder: str) -> None:
    """A library may import some of its modules only on first use, so each is awaited."""
    targets = importlib.import_module(f"{__package__}.{folder}").TARGETS
    targets = [target for target in targets if included is not None or not target.is_arithmetic]
    for module in dict.fromkeys(target.module for target in targets):
        own = [target for target in targets if target.module == module]
        _when_imported(module, functools.partial(_divert, own))


def _divert(targets: list[Target]) -> None:
    for target in targets:
        try:
            with _lock:
                function = _locate(target)
                if min_size is not None and function not in _patching.originals:
                    gate = Gate(target, function, min_size)
                    code = _patching.with_gate(function.__code__, gate.subject, gate)
                    _patching.originals[function], function.__code__ = function.__code__, code
        except Unexpected as cause:
            if target.label not in left_alone:
                left_alone[target.label] = str(cause)
                message = f"numbaops.accel leaves alone {target.label}, as {cause}"
                warnings.warn(message, RuntimeWarning, stacklevel=1)


def _locate(target: Target) -> FunctionType:
    try:
        function = operator.attrgetter(target.path)(sys.modules[target.module])
    except AttributeError:
        raise Unexpected(f"there is no {target.module}.{target.path}") from None
    if type(function) is not FunctionType:
        raise Unexpected("it isn't written in Python")
    return function


def _pass_to_workers() -> None:
    """Each new `Process` copies its parent's configuration, and pickles it unless it is forked."""
    if process := sys.modules.get("multiprocessing.process"):
        vars(process.current_process()).get("_config", {})[__name__] = _Inheritance()


class _Inheritance:
    """Sets the accelerator, in the process that unpickles it, as it is in this one."""

    def __reduce__(self) -> tuple[object, ...]:
        return (int, ()) if min_size is None else (_inherit, (min_size, included))


def _inherit(size: int, packages: tuple[str, ...] | None) -> _Inheritance:
    """By now a worker has run the parent's script. Its tasks may also come pickled by value."""
    global included
    included = packages
    turn(size)
    if packages is not None:
        finder = loading.Finder(packages)
        finder.adopt_existing()
        for module in _CLOUDPICKLES:
            _when_imported(module, functools.partial(finder.adopt_unpickled, module))
    return _Inheritance()
