"""Whether the accelerator is on, and what it has diverted."""

import multiprocessing
import sys
import threading
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any

from numbaops._calls.common.warning import warn
from numbaops._core.imports import ImportWatch
from numbaops.accel import _gates, _numpy, _patching
from numbaops.accel._gates import Target
from numbaops.accel._patching import Unexpected

# From about here on, most common calls are level or quicker with us, the gate included.
MIN_SIZE = 100_000

# None while it is off.
min_size: int | None = None
# The reason for each function that was found other than expected.
left_alone: dict[str, str] = {}

_originals: dict[FunctionType, CodeType] = {}
_lock = threading.RLock()


def turn(size: int | None) -> None:
    """Turn it on with this `min_size`, or off."""
    global min_size
    with _lock:
        while _originals:
            function, code = _originals.popitem()
            function.__code__ = code
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in _WATCHES]
        # Every new `Process` takes a copy of this, and one that isn't forked pickles it.
        inherited = vars(multiprocessing.current_process()).get("_config", {})
        inherited.pop(__name__, None)
        min_size = size
        if size is None:
            return
        inherited[__name__] = _Setting(size)
        sys.meta_path[:0] = _WATCHES
        _divert(_numpy.targets())
        if "xarray" in sys.modules:
            _divert_xarray()


def _divert(targets: Iterable[Target]) -> None:
    with _lock:
        known = set(left_alone)
        for target in targets if min_size is not None else ():
            try:
                function = _gates.locate(target)
                if function not in _originals:
                    gate = _gates.gate_for(target, function, min_size or 0)
                    code = _patching.diverted(function, gate)
                    _originals[function], function.__code__ = function.__code__, code
            except Unexpected as cause:
                left_alone[target.label] = str(cause)
        _patching.forget_sources()
    if new := [f"{label}, as {why}" for label, why in left_alone.items() if label not in known]:
        warn(f"numbaops.accel leaves alone {'; '.join(new)}")


def _divert_xarray() -> None:
    from numbaops.accel import _xarray

    _divert(_xarray.targets())


# xarray imports flox only at its first group-by.
_WATCHES = [ImportWatch(name, _divert_xarray) for name in ("xarray", "flox.xarray")]


class _Setting:
    """Turns the accelerator on in the process that unpickles it."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __reduce__(self) -> Any:
        return _inherit, (self._size,)


def _inherit(size: int) -> _Setting:
    turn(size)
    return _Setting(size)
